//! Turns the options that commands share into a package, a state folder and a host.

use std::time::Duration;

use anyhow::Result;
use cfn_resource_testkit::{Endpoint, Handler, Host, HostOptions, Package, StateDir};

use crate::{
    args::{BuildArgs, HostArgs, StateArgs},
    output,
};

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
