//! State on disk as a file of events, one a line, for a service with too many records to give each a file.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::folder::Folder;

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    /// Where the last whole line ends.
    length: u64,
    _folder: Folder,
}

impl Journal {
    /// Opens the journal in the folder `dir`, and returns its events, oldest first.
    pub fn open<T: DeserializeOwned>(dir: PathBuf) -> Result<(Self, Vec<T>)> {
        let path = dir.join("journal.jsonl");
        let folder = Folder::open(dir)?;
        let read = || -> Result<_> {
            let file = File::options().append(true).create(true).open(&path)?;
            let bytes = fs::read(&path)?;
            // A line without its end is from a process that was killed before it answered.
            let length = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            let events = serde_json::Deserializer::from_slice(&bytes[..length]).into_iter();
            Ok((file, length as u64, events.collect::<Result<_, _>>()?))
        };
        let (file, length, events) = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok((Self { path, file, length, _folder: folder }, events))
    }

    pub fn append(&mut self, event: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(event)? + "\n";
        // Cutting first drops whatever part of a line a failed write left.
        self.file
            .set_len(self.length)
            .and_then(|()| self.file.write_all(line.as_bytes()))
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.length += line.len() as u64;
        Ok(())
    }
}
