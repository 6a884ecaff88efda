//! Finds parts of any number of strings in a text.

use std::{ops::Range, sync::OnceLock};

/// A shorter part turns up by chance, and gives little away.
const LENGTH: usize = 12;
/// Of a longer string only this much at each end is looked for in parts, which bounds the memory.
const END: usize = 2048;

#[derive(Clone, Default)]
pub(crate) struct Fragments {
    strings: Vec<Vec<u8>>,
    /// A hash of each run of [`LENGTH`] bytes, sorted.
    hashes: OnceLock<Vec<u64>>,
}

impl Fragments {
    pub(crate) fn insert(&mut self, text: &str) {
        let bytes = text.as_bytes();
        match bytes.len() {
            ..=LENGTH => return,
            length if length <= 2 * END => self.strings.push(bytes.to_vec()),
            length => self.strings.extend([bytes[..END].to_vec(), bytes[length - END..].to_vec()]),
        }
        self.hashes = OnceLock::new();
    }

    /// Each run of bytes in `text` that is a part of one of the strings. They may overlap, and split a character.
    pub(crate) fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let hashes = self.hashes.get_or_init(|| {
            let mut hashes: Vec<u64> = self.strings.iter().flat_map(|it| it.windows(LENGTH)).map(hash).collect();
            hashes.sort_unstable();
            hashes
        });
        let runs = if hashes.is_empty() { &[] } else { text.as_bytes() }.windows(LENGTH).enumerate();
        runs.filter(|(_, run)| hashes.binary_search(&hash(run)).is_ok()).map(|(at, _)| at..at + LENGTH)
    }
}

/// FNV-1a. A collision only hides a little more.
fn hash(run: &[u8]) -> u64 {
    run.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
}
