//! Matches the items of two unordered lists without trying every pair.

use std::{
    cell::Cell,
    cmp::Reverse,
    collections::{HashMap, HashSet, VecDeque},
};

use serde_json::Value;

use super::{
    fingerprint::{Feature, features, fingerprint, hash},
    index::Index,
    place::Place,
};

/// How many look-alikes are weighed before one is called the changed item.
const CANDIDATES: usize = 8;

/// How many pairs may be tried in a list, and for each of its items. Only items that no value tells apart need many.
const TRIES: usize = 200_000;
const TRIES_PER_ITEM: usize = 4;

/// The features of each item of a list.
type Features = [Vec<Feature>];

/// Which item of `new` each item of `old` became.
pub(super) struct Pairing {
    pub(super) partner_of_old: Vec<Option<usize>>,
    pub(super) partner_of_new: Vec<Option<usize>>,
    /// The items of `old` whose partner only resembles them.
    pub(super) changed: Vec<usize>,
}

fn single(partners: &[Option<usize>]) -> Vec<usize> {
    (0..partners.len()).filter(|i| partners[*i].is_none()).collect()
}

/// One hash for several features, which is rare even where each of them is common.
fn combined<'f>(features: impl Iterator<Item = &'f Feature>) -> u64 {
    hash(features.map(|feature| feature.hash).fold(0, u64::wrapping_add))
}

impl Pairing {
    /// `agree` says whether two items leave nothing to report. With `loose`, items that are not the same may agree.
    pub(super) fn new(
        place: Place,
        old: &[Value],
        new: &[Value],
        loose: bool,
        agree: impl Fn(usize, usize) -> bool,
    ) -> Self {
        let mut this =
            Self { partner_of_old: vec![None; old.len()], partner_of_new: vec![None; new.len()], changed: vec![] };
        this.pair_twins(place, old, new, &agree);
        if this.is_settled() {
            return this;
        }
        // Twins stay in play when loose: `{}` is the twin of an item that spells out a default, yet asks for less.
        let [old, new] = [(old, &this.partner_of_old), (new, &this.partner_of_new)].map(|(items, partners)| {
            let describe = |(item, partner): (_, &Option<usize>)| match loose || partner.is_none() {
                true => features(place, item),
                false => Vec::new(),
            };
            items.iter().zip(partners).map(describe).collect::<Vec<_>>()
        });
        if loose {
            this.pair_agreeing(&old, &new, &agree);
        }
        if !this.is_settled() {
            this.pair_similar(&old, &new);
        }
        this
    }

    fn is_settled(&self) -> bool {
        !self.partner_of_old.contains(&None) || !self.partner_of_new.contains(&None)
    }

    fn pair(&mut self, i: usize, j: usize) {
        self.partner_of_old[i] = Some(j);
        self.partner_of_new[j] = Some(i);
    }

    fn pair_twins(&mut self, place: Place, old: &[Value], new: &[Value], agree: &impl Fn(usize, usize) -> bool) {
        let sorted = |items: &[Value]| {
            let mut prints: Vec<(u64, usize)> = items.iter().map(|item| fingerprint(place, item)).zip(0..).collect();
            prints.sort_unstable();
            prints
        };
        let mut new = sorted(new).into_iter().peekable();
        for (print, i) in sorted(old) {
            while new.next_if(|(other, _)| *other < print).is_some() {}
            if let Some((_, j)) = new.next_if(|(other, j)| *other == print && agree(i, *j)) {
                self.pair(i, j);
            }
        }
    }

    /// A service may add defaults to items, so one observed item can fulfil several that were asked for.
    fn pair_agreeing(&mut self, old: &Features, new: &Features, agree: &impl Fn(usize, usize) -> bool) {
        // Items that agree have the same values at the paths that every asked item sets.
        let mut common: Vec<u64> = old[0].iter().filter_map(|feature| feature.path).collect();
        common.sort_unstable();
        for item in old {
            let mut paths: Vec<u64> = item.iter().filter_map(|feature| feature.path).collect();
            paths.sort_unstable();
            common.retain(|path| paths.binary_search(path).is_ok());
        }
        let keys = |item: &[Feature]| {
            let is_common = |feature: &&Feature| feature.path.is_some_and(|path| common.binary_search(&path).is_ok());
            let others = item.iter().filter(|feature| !is_common(feature)).map(|feature| feature.hash);
            others.chain([combined(item.iter().filter(is_common))]).collect::<Vec<_>>()
        };
        let mut index = Index::new(new.iter().map(|item| keys(item)).enumerate());
        let rarest: Vec<u64> = old.iter().map(|item| index.rarest(keys(item)).unwrap_or_default()).collect();
        self.pair_extended(old, new, agree);

        // Once the tries are used up, the items that are left count as changed.
        let tries = Cell::new(TRIES + TRIES_PER_ITEM * old.len());
        let has_all = |i: usize, j: usize| {
            old[i].iter().all(|asked| new[j].binary_search_by_key(&asked.hash, |feature| feature.hash).is_ok())
        };
        let agree = |i, j| tries.replace(tries.get().saturating_sub(1)) > 0 && has_all(i, j) && agree(i, j);
        for i in single(&self.partner_of_old).into_iter().take_while(|_| tries.get() > 0) {
            let free = index.free(rarest[i], &self.partner_of_new).find(|j| agree(i, *j));
            free.into_iter().for_each(|j| self.pair(i, j));
        }
        self.make_room(|i| (rarest[i], if tries.get() > 0 { index.all(rarest[i]) } else { &[] }), &agree);
    }

    /// Pairs the items that differ only by values which no asked item has, as defaults usually are.
    fn pair_extended(&mut self, old: &Features, new: &Features, agree: &impl Fn(usize, usize) -> bool) {
        let asked: HashSet<u64> = old.iter().flatten().map(|feature| feature.hash).collect();
        let key = |item: &[Feature]| combined(item.iter().filter(|feature| asked.contains(&feature.hash)));
        let mut index = Index::new(single(&self.partner_of_new).into_iter().map(|j| (j, [key(&new[j])])));
        for i in single(&self.partner_of_old) {
            let first = index.free(key(&old[i]), &self.partner_of_new).next();
            first.filter(|j| agree(i, *j)).into_iter().for_each(|j| self.pair(i, j));
        }
    }

    /// An item that took another's only match moves to a different one. What a failed search saw stays useless.
    fn make_room<'i>(
        &mut self,
        candidates: impl Fn(usize) -> (u64, &'i [usize]),
        agree: &impl Fn(usize, usize) -> bool,
    ) {
        let (mut reached_from, mut unreached) = (HashMap::new(), HashMap::new());
        for start in single(&self.partner_of_old) {
            let (mut queue, mut free) = (VecDeque::from([start]), None);
            while let (None, Some(i)) = (free, queue.pop_front()) {
                let (key, all) = candidates(i);
                if all.is_empty() {
                    continue;
                }
                unreached.entry(key).or_insert_with(|| all.to_vec()).retain(|&j| {
                    if free.is_none() && !reached_from.contains_key(&j) && agree(i, j) {
                        reached_from.insert(j, i);
                        match self.partner_of_new[j] {
                            Some(holder) => queue.push_back(holder),
                            None => free = Some(j),
                        }
                    }
                    !reached_from.contains_key(&j)
                });
            }
            if free.is_some() {
                while let Some(j) = free {
                    free = self.partner_of_old[reached_from[&j]];
                    self.pair(reached_from[&j], j);
                }
                (reached_from, unreached) = Default::default();
            }
        }
    }

    /// Pairs each item that is left with the one that it shares most with, if it shares anything.
    fn pair_similar(&mut self, old: &Features, new: &Features) {
        let index_of = |items: &Features, partners| {
            Index::new(single(partners).into_iter().map(|i| (i, items[i].iter().map(|feature| feature.hash))))
        };
        let (in_old, mut in_new) = (index_of(old, &self.partner_of_old), index_of(new, &self.partner_of_new));

        // Two items that have the same of all that both lists have cannot find better partners.
        let kept = |item: &[Feature], other: &Index| {
            let mut kept = item.iter().filter(|feature| !other.all(feature.hash).is_empty()).peekable();
            kept.peek().is_some().then(|| combined(kept))
        };
        let mut alike = Index::new(single(&self.partner_of_new).into_iter().map(|j| (j, kept(&new[j], &in_old))));
        for i in single(&self.partner_of_old) {
            if let Some(j) = kept(&old[i], &in_new).and_then(|key| alike.free(key, &self.partner_of_new).next()) {
                self.pair(i, j);
                self.changed.push(i);
            }
        }

        let mut offers = Vec::new();
        for i in single(&self.partner_of_old) {
            let shared = old[i].iter().map(|feature| feature.hash).filter(|key| !in_new.all(*key).is_empty());
            let Some(key) = in_new.rarest(shared) else { continue };
            let rivals = in_new.all(key).len();
            offers.extend(in_new.free(key, &self.partner_of_new).take(CANDIDATES).map(|j| {
                let shared = new[j].iter().filter(|feature| old[i].binary_search(feature).is_ok()).count();
                (Reverse(shared), rivals, i, j)
            }));
        }
        offers.sort_unstable();
        for (_, _, i, j) in offers {
            if self.partner_of_old[i].is_none() && self.partner_of_new[j].is_none() {
                self.pair(i, j);
                self.changed.push(i);
            }
        }
        self.changed.sort_unstable();
    }
}
