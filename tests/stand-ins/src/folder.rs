//! State on disk: one file a record, so that a write costs the same however many there are.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

pub(crate) struct Folder {
    path: PathBuf,
    /// Records are read once, so a second process would not see this one's writes.
    _lock: File,
}

impl Folder {
    pub fn open(path: PathBuf) -> Result<Self> {
        let lock = fs::create_dir_all(&path)
            .and_then(|()| File::create(path.join("lock")))
            .with_context(|| format!("cannot keep state in {}", path.display()))?;
        lock.try_lock().with_context(|| format!("cannot lock {}: is another stand-in using it?", path.display()))?;
        Ok(Self { path, _lock: lock })
    }

    pub fn load<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let read = |path: &Path| -> Result<T> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
        let mut records = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                records.push(read(&path).with_context(|| format!("cannot read {}", path.display()))?);
            }
        }
        Ok(records)
    }

    /// A process killed here leaves the old record or the new one, never a part of either.
    pub fn save(&self, id: &str, record: &impl Serialize) -> Result<()> {
        let write = || -> Result<()> {
            let mut draft = NamedTempFile::new_in(&self.path)?;
            draft.write_all(&serde_json::to_vec(record)?)?;
            draft.persist(self.file(id))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.file(id).display()))
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        fs::remove_file(self.file(id)).with_context(|| format!("cannot remove {}", self.file(id).display()))
    }

    fn file(&self, id: &str) -> PathBuf {
        self.path.join(format!("{id}.json"))
    }
}
