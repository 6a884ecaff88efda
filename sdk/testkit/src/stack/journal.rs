//! A stack's file: one line with its format and a whole state, then one line for each step since.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::state::{Entry, State};
use crate::Misuse;

const FORMAT: u32 = 1;
const MAX_NAME_LENGTH: usize = 128;

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Snapshot<S> {
    format: u32,
    state: S,
}

/// The right to change one stack.
pub(super) struct Journal {
    path: PathBuf,
    /// Open once this command has written.
    file: Option<File>,
    _lock: File,
}

impl Journal {
    pub fn lock(dir: &Path, name: &str) -> Result<Self> {
        let path = path_of(dir, name)?;
        let lock = create_lock(dir, &path.with_extension("lock"))
            .map_err(|error| Misuse(format!("cannot keep stacks in {}: {error}", dir.display())))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, file: None, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("stack {name} is locked: another command is using it"),
            Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock stack {name}")),
        }
    }

    /// The folder that has every stack's file.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Saves a step, and only then takes it.
    pub fn record(&mut self, state: &mut State, entry: Entry) -> Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            // This also drops the half line that a kill or a failed write may have left.
            None => self.rewrite(state)?,
        };
        (&file).write_all(&line(&entry)?).with_context(|| format!("cannot write {}", self.path.display()))?;
        self.file = Some(file);
        state.apply(entry);
        Ok(())
    }

    /// Folds the steps into the state, so that values which the stack no longer holds leave the disk.
    pub fn compact(&mut self, state: &State) -> Result<()> {
        self.file = None;
        self.rewrite(state).map(drop)
    }

    pub fn remove(&mut self) -> Result<()> {
        self.file = None;
        fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }

    fn rewrite(&self, state: &State) -> Result<File> {
        let draft = self.path.with_extension("new");
        let write = || -> Result<File> {
            let mut file = File::options().create(true).write(true).truncate(true).mode(0o600).open(&draft)?;
            file.write_all(&line(&Snapshot { format: FORMAT, state })?)?;
            file.sync_all()?;
            fs::rename(&draft, &self.path)?;
            Ok(file)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The stack as of its last whole line, or `None` if there is no such stack. Needs no lock.
pub(super) fn read(dir: &Path, name: &str) -> Result<Option<State>> {
    let path = path_of(dir, name)?;
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let first = lines.next().unwrap_or_default();
    let Version { format } = parse(&path, 1, first)?;
    ensure!(format <= FORMAT, "{} has format {format}, which needs a newer cargo-cfn", path.display());
    let Snapshot::<State> { mut state, .. } = parse(&path, 1, first)?;
    for (number, line) in (2..).zip(lines.filter(|line| line.ends_with(b"\n"))) {
        state.apply(parse(&path, number, line)?);
    }
    Ok(Some(state))
}

/// The parser's own message is left out, since it may quote a secret.
fn parse<T: DeserializeOwned>(path: &Path, number: usize, line: &[u8]) -> Result<T> {
    serde_json::from_slice(line).map_err(|_| anyhow!("{} is damaged at line {number}", path.display()))
}

fn line(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}

/// Refuses a name that CloudFormation would refuse.
pub fn check_name(name: &str) -> Result<()> {
    let is_valid = name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    let rule = format!("that starts with a letter, and has at most {MAX_NAME_LENGTH} letters, digits and hyphens");
    ensure!(is_valid, Misuse(format!("{name:?} is no stack name: {rule}")));
    Ok(())
}

fn path_of(dir: &Path, name: &str) -> Result<PathBuf> {
    check_name(name)?;
    Ok(dir.join(format!("{name}.jsonl")))
}

/// The folder is ours alone, so it is made private and ignored even if it was there.
fn create_lock(dir: &Path, lock: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    fs::set_permissions(dir, Permissions::from_mode(0o700))?;
    let ignore = dir.join(".gitignore");
    if !fs::read_to_string(&ignore).is_ok_and(|rules| rules.lines().any(|rule| rule == "*")) {
        File::options().create(true).append(true).mode(0o600).open(ignore)?.write_all(b"\n*\n")?;
    }
    File::options().create(true).append(true).mode(0o600).open(lock)
}
