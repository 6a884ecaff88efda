//! Deletes resources, each before those that it depends on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::{
    Stack,
    operate::Outcome,
    state::{Entry, Phase, Resource, Verb},
};

impl Stack {
    /// Deletes every resource that its policy does not retain, and then the stack.
    ///
    /// A resource that cannot be deleted stays in the stack, with all that it depends on.
    pub async fn destroy(mut self) -> Result<()> {
        self.delete_all().await.map_err(|error| self.secrecy.error(error))
    }

    async fn delete_all(&mut self) -> Result<()> {
        self.require_existing()?;
        self.start().await?;
        // Whatever it came to is in the state now, and is deleted with the rest.
        let _outcome = self.resume().await?;
        self.record(Entry::Phase(Phase::Deleting))?;
        self.tell_phase("");
        let left = self.clean_up(&BTreeSet::new()).await?;
        if !left.is_empty() {
            self.record(Entry::Phase(Phase::DeleteFailed))?;
            self.tell_phase("");
        }
        ensure!(left.is_empty(), "stack {} still holds {}; destroy it again to retry", self.name, left.join(", "));
        self.journal.remove()?;
        self.tell(&self.name, "DELETE_COMPLETE", "");
        Ok(())
    }

    /// Deletes the retired resources, and those whose logical ID is not `wanted`. Returns what is left of them.
    pub(super) async fn clean_up(&mut self, wanted: &BTreeSet<&str>) -> Result<Vec<String>> {
        let key = |it: &Resource| (it.type_name.clone(), it.physical_id.clone());
        let (kept, unwanted): (Vec<_>, Vec<_>) =
            self.state.resources.values().partition(|it| wanted.contains(it.logical_id.as_str()));
        let kept: BTreeSet<_> = kept.into_iter().map(key).collect();
        let mut doomed: Vec<_> = (unwanted.into_iter().map(|it| (it.clone(), it.is_retained())))
            .chain(self.state.retired.iter().map(|it| (it.resource.clone(), it.retain)))
            .collect();
        // This orders those that depend on each other only through resources that stay.
        doomed.sort_by_key(|(resource, _)| resource.position);

        let (mut left, mut needed) = (Vec::new(), BTreeSet::new());
        for index in dependents_first(&doomed.iter().map(|(resource, _)| resource).collect::<Vec<_>>()) {
            let (resource, retain) = &doomed[index];
            let is_gone = if *retain || kept.contains(&key(resource)) {
                self.let_go(resource, if *retain { "retained by its policy" } else { "still in use" })?;
                true
            } else {
                !needed.contains(&resource.logical_id) && self.delete(resource).await?.is_ok()
            };
            if !is_gone {
                needed.extend(&resource.depends_on);
                left.push(resource.logical_id.clone());
            }
        }
        Ok(left)
    }

    pub(super) async fn delete(&mut self, resource: &Resource) -> Result<Outcome> {
        self.operate(Verb::Delete, resource.clone(), false).await
    }

    fn let_go(&mut self, resource: &Resource, reason: &str) -> Result<()> {
        let Resource { logical_id, physical_id, .. } = resource.clone();
        self.record(Entry::Forget { logical_id, physical_id })?;
        self.tell(&resource.logical_id, "DELETE_SKIPPED", &format!("{} is {reason}", resource.shown_id()));
        Ok(())
    }
}

/// Indices in the order to delete in. Resources of different templates may form a cycle, which is cut anywhere.
fn dependents_first(resources: &[&Resource]) -> Vec<usize> {
    let mut named = BTreeMap::<&str, Vec<usize>>::new();
    resources.iter().enumerate().for_each(|(index, it)| named.entry(&it.logical_id).or_default().push(index));
    let (mut order, mut seen) = (Vec::new(), vec![false; resources.len()]);
    let mut work: Vec<_> = (0..resources.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_expanded)) = work.pop() {
        if is_expanded {
            order.push(index);
        } else if !std::mem::replace(&mut seen[index], true) {
            work.push((index, true));
            let dependencies = resources[index].depends_on.iter().filter_map(|name| named.get(name.as_str()));
            work.extend(dependencies.flatten().map(|index| (*index, false)));
        }
    }
    order.reverse();
    order
}
