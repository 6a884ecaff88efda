//! Ends a command, and its child processes, when a signal asks for it.

use std::{fmt, process::ExitCode};

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signal that ended a command.
#[derive(Debug)]
pub struct Interrupted(SignalKind);

impl Interrupted {
    /// What a shell reports for a process that this signal killed.
    pub fn exit_code(&self) -> ExitCode {
        u8::try_from(128 + self.0.as_raw_value()).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Runs `work` until it ends or a signal asks us to. Either way it is dropped, which ends its child processes.
///
/// `work` must not block on standard input, or Ctrl-C would go unnoticed.
pub fn until_signal<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    with_signals(async |signals| signals.or(work).await)
}

/// Runs `work`, which decides for itself what a signal means.
pub fn with_signals<T>(work: impl AsyncFnOnce(&mut Signals) -> Result<T>) -> Result<T> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut signals = Signals {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
        };
        work(&mut signals).await
    })
}

/// The signals that ask a command to end.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
}

impl Signals {
    /// The result of `work`, or [`Interrupted`] if a signal comes first.
    pub async fn or<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let kind = tokio::select! {
            biased;
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
            _ = self.hangup.recv() => SignalKind::hangup(),
            result = work => return result,
        };
        Err(Interrupted(kind).into())
    }
}
