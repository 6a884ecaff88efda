//! The folder in which local state lasts between commands.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::Misuse;

const LOCK_WAIT: Duration = Duration::from_secs(30);

/// Holds the context store, the clock, and the service's and the handler's files, for one host at a time.
pub struct StateDir {
    path: PathBuf,
    guard: Guard,
}

enum Guard {
    Lasting { _lock: File },
    Temporary { _dir: TempDir },
}

impl StateDir {
    /// Empty state that is removed when dropped.
    pub fn temporary() -> Result<Self> {
        let dir = TempDir::with_prefix("cfn-").context("cannot create a temporary folder")?;
        Ok(Self { path: dir.path().into(), guard: Guard::Temporary { _dir: dir } })
    }

    /// Opens or creates lasting state. If another host has it, calls `on_wait` and waits a while.
    pub async fn open(path: &Path, on_wait: impl FnOnce()) -> Result<Self> {
        let name = path.display();
        let lock = create(path).map_err(|error| Misuse(format!("cannot keep state in {name}: {error}")))?;
        let (mut on_wait, deadline) = (Some(on_wait), Instant::now() + LOCK_WAIT);
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path: path.canonicalize()?, guard: Guard::Lasting { _lock: lock } }),
                Err(TryLockError::Error(error)) => return Err(error).context(format!("cannot lock {name}")),
                Err(TryLockError::WouldBlock) => {}
            }
            ensure!(Instant::now() < deadline, "another command uses {name}; end it, or choose another --state-dir");
            if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Makes the folder unless it exists. A service may save write-only values, so it is private and ignored by git.
    pub(crate) fn prepare(path: &Path) -> io::Result<()> {
        if !path.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            fs::write(path.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// The place for a file that matters only if the state lasts.
    pub(super) fn lasting_file(&self, name: &str) -> Option<PathBuf> {
        matches!(self.guard, Guard::Lasting { .. }).then(|| self.path.join(name))
    }

    pub(super) fn service_dir(&self) -> Result<PathBuf> {
        self.folder("service")
    }

    pub(super) fn handler_dir(&self) -> Result<PathBuf> {
        self.folder("handler")
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let dir = self.path.join(name);
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(dir)
    }
}

/// Returns the lock file.
fn create(path: &Path) -> io::Result<File> {
    StateDir::prepare(path)?;
    File::options().create(true).append(true).open(path.join("lock"))
}
