//! Finds any number of strings in a text, in one pass.

use std::{collections::BTreeSet, ops::Bound};

/// A longer string is kept in pieces, which bounds the work at each place in a text.
const PIECE: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Needles {
    sorted: BTreeSet<Vec<u8>>,
    /// A bit for how each begins, which rules out most places at a glance.
    starts: [u64; 32],
}

impl Needles {
    pub(crate) fn insert(&mut self, text: &str) {
        // The last piece overlaps the one before it, so that it is not short enough to turn up by chance.
        let last = text.floor_char_boundary(text.len().saturating_sub(PIECE));
        let mut start = 0;
        while start < last {
            let end = text.floor_char_boundary(start + PIECE);
            self.insert_piece(&text.as_bytes()[start..end]);
            start = end;
        }
        self.insert_piece(&text.as_bytes()[last..]);
    }

    fn insert_piece(&mut self, piece: &[u8]) {
        let Some(first) = piece.first() else { return };
        self.starts[usize::from(first % 32)] |= piece.get(1).map_or(u64::MAX, |second| 1 << (second % 64));
        self.sorted.insert(piece.to_vec());
    }

    /// Each needle in `text`, with where it starts, in order. They may overlap.
    pub(crate) fn find<'n>(&'n self, text: &'n str) -> impl Iterator<Item = (usize, &'n [u8])> {
        let text = if self.sorted.is_empty() { &[] } else { text.as_bytes() };
        let may_start = |at: &usize| {
            let second = text.get(at + 1).unwrap_or(&0);
            self.starts[usize::from(text[*at] % 32)] >> (second % 64) & 1 == 1
        };
        (0..text.len()).filter(may_start).flat_map(move |at| {
            let shorter = |found: &&[u8]| self.longest_prefix(&found[..found.len() - 1]);
            std::iter::successors(self.longest_prefix(&text[at..]), shorter).map(move |found| (at, found))
        })
    }

    fn longest_prefix(&self, mut text: &[u8]) -> Option<&[u8]> {
        loop {
            // A prefix sorts before the text, and whatever sorts between the two begins with that prefix too.
            let nearest = self.sorted.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            if text.starts_with(nearest) {
                return Some(nearest);
            }
            text = &text[..nearest.iter().zip(text).take_while(|(a, b)| a == b).count()];
        }
    }

    pub(crate) fn remove_those_in(&mut self, text: &str) {
        let mut found = BTreeSet::new();
        found.extend(self.find(text).map(|(_, needle)| needle.to_vec()));
        self.sorted.retain(|needle| !found.contains(needle));
    }
}
