//! The simulated clock: real time plus every wait that was skipped.

use std::{
    fs,
    path::PathBuf,
    sync::Mutex,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result};

use super::lock;

pub(super) struct Clock {
    offset_ms: Mutex<u64>,
    file: Option<PathBuf>,
}

impl Clock {
    /// Resumes from `file`: leases in a lasting store were dated by this clock, so it must never go back.
    pub(super) fn open(file: Option<PathBuf>) -> Result<Self> {
        let offset_ms = match &file {
            Some(file) if file.exists() => {
                let damaged = || format!("cannot read the clock from {}", file.display());
                fs::read_to_string(file).with_context(damaged)?.trim().parse().with_context(damaged)?
            }
            _ => 0,
        };
        Ok(Self { offset_ms: Mutex::new(offset_ms), file })
    }

    pub(super) fn offset_ms(&self) -> u64 {
        *lock(&self.offset_ms)
    }

    /// The time since the epoch.
    pub(super) fn now(&self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default() + Duration::from_millis(self.offset_ms())
    }

    pub(super) fn advance(&self, wait: Duration) -> Result<()> {
        let mut offset_ms = lock(&self.offset_ms);
        let advanced = u64::try_from(u128::from(*offset_ms) + wait.as_millis()).context("the clock overflowed")?;
        if let Some(file) = &self.file {
            let draft = file.with_extension("new");
            fs::write(&draft, format!("{advanced}\n"))
                .and_then(|()| fs::rename(&draft, file))
                .with_context(|| format!("cannot save the clock to {}", file.display()))?;
        }
        *offset_ms = advanced;
        Ok(())
    }
}
