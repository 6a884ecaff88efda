//! Puts resources in dependency order.

use std::collections::{BTreeSet, HashMap};

use super::node::{Checked, refuse};
use super::resource::Resource;

/// Each resource comes after all that it depends on, and otherwise as early as it was written.
pub(super) fn in_dependency_order(resources: Vec<Resource>) -> Checked<Vec<Resource>> {
    let indices: HashMap<_, _> = resources.iter().map(|resource| &resource.logical_id).zip(0..).collect();
    let mut waits_for: Vec<BTreeSet<usize>> =
        resources.iter().map(|resource| resource.dependencies.iter().map(|name| indices[name]).collect()).collect();
    let mut dependents = vec![Vec::new(); resources.len()];
    for (index, dependencies) in waits_for.iter().enumerate() {
        dependencies.iter().for_each(|&dependency| dependents[dependency].push(index));
    }

    let mut ready: BTreeSet<_> = (0..resources.len()).filter(|&index| waits_for[index].is_empty()).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for &dependent in &dependents[next] {
            waits_for[dependent].remove(&next);
            if waits_for[dependent].is_empty() {
                ready.insert(dependent);
            }
        }
    }
    if let Some(cycle) = cycle(&waits_for) {
        let names: Vec<_> = cycle.iter().map(|&index| resources[index].logical_id.as_str()).collect();
        return refuse(resources[cycle[0]].line, format!("circular dependency: {}", names.join(" -> ")));
    }
    let mut unplaced: Vec<_> = resources.into_iter().map(Some).collect();
    Ok(order.into_iter().filter_map(|index| unplaced[index].take()).collect())
}

/// Whatever still waits does so for another that waits, so following them comes round. The start ends it too.
fn cycle(waits_for: &[BTreeSet<usize>]) -> Option<Vec<usize>> {
    let mut current = waits_for.iter().position(|dependencies| !dependencies.is_empty())?;
    let (mut walk, mut seen_at) = (Vec::new(), HashMap::new());
    loop {
        walk.push(current);
        if let Some(start) = seen_at.insert(current, walk.len() - 1) {
            return Some(walk.split_off(start));
        }
        current = *waits_for[current].first()?;
    }
}
