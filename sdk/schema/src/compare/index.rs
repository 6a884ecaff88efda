//! Finds the items of a list by hashes of what they hold.

use std::{collections::HashMap, ops::Range};

pub(super) struct Index {
    /// Grouped by key.
    items: Vec<usize>,
    /// Each key's part of `items`, and how much of it is known to be taken.
    groups: HashMap<u64, (Range<usize>, usize)>,
}

impl Index {
    /// From each item's position and keys.
    pub(super) fn new(items: impl Iterator<Item = (usize, impl IntoIterator<Item = u64>)>) -> Self {
        let mut entries: Vec<_> = items.flat_map(|(i, keys)| keys.into_iter().map(move |key| (key, i))).collect();
        entries.sort_unstable();
        let runs = entries.chunk_by(|a, b| a.0 == b.0);
        let (mut groups, mut start) = (HashMap::with_capacity(runs.clone().count()), 0);
        for run in runs {
            groups.insert(run[0].0, (start..start + run.len(), 0));
            start += run.len();
        }
        Self { items: entries.into_iter().map(|(_, i)| i).collect(), groups }
    }

    pub(super) fn all(&self, key: u64) -> &[usize] {
        self.groups.get(&key).map_or(&[], |(range, _)| &self.items[range.clone()])
    }

    pub(super) fn rarest(&self, keys: impl IntoIterator<Item = u64>) -> Option<u64> {
        keys.into_iter().min_by_key(|key| self.all(*key).len())
    }

    /// The items with `key` that have no partner.
    pub(super) fn free<'i>(&'i mut self, key: u64, partners: &'i [Option<usize>]) -> impl Iterator<Item = usize> + 'i {
        let items = &self.items;
        let rest = self.groups.get_mut(&key).map_or(&[][..], |(range, taken)| {
            let group = &items[range.clone()];
            *taken += group[*taken..].iter().take_while(|i| partners[**i].is_some()).count();
            &group[*taken..]
        });
        rest.iter().copied().filter(|i| partners[*i].is_none())
    }
}
