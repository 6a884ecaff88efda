//! Writes into `--out`, and loses nothing that was there.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::output;

/// Writes a file that only its owner can read, since a stack's template may hold secrets.
///
/// What was there is kept under a numbered name, unless it is `text` already or `is_spent`.
pub fn write(folder: &Path, name: &str, text: &str, is_spent: impl FnOnce(&[u8]) -> bool) -> Result<()> {
    let path = folder.join(name);
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        match fs::read(&path) {
            Ok(old) if old == text.as_bytes() => return Ok(()),
            Ok(old) if !is_spent(&old) => {
                let kept = unused_name(folder, name);
                fs::rename(&path, &kept)?;
                output::status("Kept", format!("the earlier {name} as {}", kept.display()));
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        Ok(file.persist(&path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    output::status("Wrote", path.display());
    Ok(())
}

fn unused_name(folder: &Path, name: &str) -> PathBuf {
    let mut names = (1_u64..).map(|number| folder.join(format!("{name}.{number}.bak")));
    names.find(|path| path.symlink_metadata().is_err()).expect("the numbers do not run out")
}
