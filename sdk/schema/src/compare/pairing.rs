//! Matches the items of two unordered lists without trying every pair.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::{
    fingerprint::{features, fingerprint},
    place::Place,
};

/// How many look-alikes are weighed before one is called the changed item.
const CANDIDATES: usize = 8;

/// Which item of `new` each item of `old` became.
pub(super) struct Pairing {
    pub(super) partner_of_old: Vec<Option<usize>>,
    pub(super) partner_of_new: Vec<Option<usize>>,
    /// The items of `old` whose partner only resembles them.
    pub(super) changed: Vec<usize>,
}

/// The unpaired items of `new`, by feature.
struct Index {
    features: HashMap<usize, Vec<u64>>,
    having: HashMap<Option<u64>, Vec<usize>>,
    /// How much of each list in `having` is known to be taken.
    skip: HashMap<Option<u64>, usize>,
}

impl Index {
    /// The rarest of `features`. Every item has the feature `None`.
    fn rarest(&self, features: impl Iterator<Item = u64>) -> Option<u64> {
        features.min_by_key(|feature| self.having.get(&Some(*feature)).map_or(0, Vec::len))
    }

    fn all(&self, feature: Option<u64>) -> &[usize] {
        self.having.get(&feature).map_or(&[], Vec::as_slice)
    }

    fn free<'i>(&'i mut self, feature: Option<u64>, taken: &'i [Option<usize>]) -> impl Iterator<Item = usize> + 'i {
        let list = self.having.get(&feature).map_or(&[][..], Vec::as_slice);
        let skip = self.skip.entry(feature).or_default();
        *skip += list[*skip..].iter().take_while(|j| taken[**j].is_some()).count();
        list[*skip..].iter().copied().filter(|j| taken[*j].is_none())
    }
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

        let left = (0..old.len()).filter(|i| this.partner_of_old[*i].is_none());
        let left: Vec<(usize, Vec<u64>)> = left.map(|i| (i, features(place, &old[i]))).collect();
        if left.is_empty() {
            return this;
        }
        let mut index = Index { features: HashMap::new(), having: HashMap::new(), skip: HashMap::new() };
        for j in (0..new.len()).filter(|j| this.partner_of_new[*j].is_none()) {
            let features = features(place, &new[j]);
            features.iter().copied().map(Some).chain([None]).for_each(|f| index.having.entry(f).or_default().push(j));
            index.features.insert(j, features);
        }
        if loose {
            this.pair_agreeing(&left, &mut index, &agree);
        }
        this.pair_similar(&left, &mut index);
        this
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
    fn pair_agreeing(&mut self, left: &[(usize, Vec<u64>)], index: &mut Index, agree: &impl Fn(usize, usize) -> bool) {
        let rarest: HashMap<usize, Option<u64>> =
            left.iter().map(|(i, f)| (*i, index.rarest(f.iter().copied()))).collect();
        for (i, _) in left {
            let free = index.free(rarest[i], &self.partner_of_new).find(|j| agree(*i, *j));
            free.into_iter().for_each(|j| self.pair(*i, j));
        }
        // An item that took another's only match moves to a different one. What a failed search saw stays useless.
        let mut reached_from = HashMap::new();
        for (start, _) in left {
            let mut queue: VecDeque<usize> =
                self.partner_of_old[*start].is_none().then_some(*start).into_iter().collect();
            'search: while let Some(i) = queue.pop_front() {
                for &j in index.all(rarest[&i]) {
                    if reached_from.contains_key(&j) || !agree(i, j) {
                        continue;
                    }
                    reached_from.insert(j, i);
                    let Some(holder) = self.partner_of_new[j] else {
                        let mut next = Some(j);
                        while let Some(j) = next {
                            next = self.partner_of_old[reached_from[&j]];
                            self.pair(reached_from[&j], j);
                        }
                        reached_from.clear();
                        break 'search;
                    };
                    queue.push_back(holder);
                }
            }
        }
    }

    /// Pairs each item that is left with the one that it shares most with, if it shares anything.
    fn pair_similar(&mut self, left: &[(usize, Vec<u64>)], index: &mut Index) {
        let mut offers = Vec::new();
        for (i, features) in left.iter().filter(|(i, _)| self.partner_of_old[*i].is_none()) {
            let shared = features.iter().copied().filter(|feature| index.having.contains_key(&Some(*feature)));
            let Some(feature) = index.rarest(shared) else { continue };
            let candidates: Vec<usize> = index.free(Some(feature), &self.partner_of_new).take(CANDIDATES).collect();
            let own: HashSet<&u64> = features.iter().collect();
            offers.extend(candidates.into_iter().map(|j| {
                let shared = index.features[&j].iter().filter(|feature| own.contains(feature)).count();
                (std::cmp::Reverse(shared), index.all(Some(feature)).len(), *i, j)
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
