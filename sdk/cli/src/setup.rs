//! What commands do before their own work.

use std::{fmt, process::ExitCode, time::Duration};

use anyhow::Result;
use cfn_resource_testkit::{Endpoint, Handler, Host, HostOptions, Package, StateDir};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    args::{BuildArgs, HostArgs, StateArgs},
    output,
};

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

impl BuildArgs {
    pub fn find(&self) -> Result<Package> {
        Package::find(self.package.as_deref(), self.manifest_path.as_deref())
    }
}

impl StateArgs {
    pub async fn open(&self, package: &Package) -> Result<StateDir> {
        let path = self.state_dir.clone().unwrap_or_else(|| package.default_state_dir());
        StateDir::open(&path, || output::status("Waiting", format!("for another command in {}", path.display()))).await
    }
}

impl HostArgs {
    pub async fn start(&self, package: &Package, handler: Handler, state: StateDir) -> Result<Host> {
        self.start_with(package.service(), handler, state).await
    }

    /// `--endpoint-url` takes the place of `service`.
    pub async fn start_with(&self, service: Option<Endpoint>, handler: Handler, state: StateDir) -> Result<Host> {
        let endpoint = self.endpoint_url.clone().map(Endpoint::Url).or(service);
        if let Some(Endpoint::Command { argv, .. }) = &endpoint {
            output::status("Starting", format!("`{}`", argv.join(" ")));
        }
        Host::start(handler, state, HostOptions { endpoint, ..self.options() }).await
    }

    pub fn options(&self) -> HostOptions {
        let defaults = HostOptions::default();
        let region = self.region.clone().unwrap_or(defaults.region);
        HostOptions { region, time_limit: self.timeout.map(Duration::from_secs), ..defaults }
    }
}
