//! What the hosts of one state folder share.

use std::sync::{Arc, Weak};

use anyhow::Result;
use tokio::sync::Mutex;

use super::{Endpoint, StateDir, clock::Clock, service::Service, store::Store};

/// A state folder in use: its clock, its context store and the services that keep files in it.
pub(crate) struct Site {
    pub(super) clock: Arc<Clock>,
    services: Mutex<Vec<(Endpoint, Weak<Service>)>>,
    // Fields drop in this order, so the state is released last.
    pub(super) store: Store,
    pub(super) state: StateDir,
}

impl Site {
    pub(crate) fn open(state: StateDir) -> Result<Arc<Self>> {
        let clock = Arc::new(Clock::open(state.lasting_file("clock"))?);
        let store = Store::open(state.lasting_file("context.db").as_deref())?;
        Ok(Arc::new(Self { clock, services: Mutex::default(), store, state }))
    }

    /// Starts a service unless it runs already: two of a kind would write the same files.
    pub(super) async fn service(&self, endpoint: &Endpoint) -> Result<Arc<Service>> {
        let mut services = self.services.lock().await;
        let mut alike = services.iter().filter(|(running, _)| is_same_command(running, endpoint));
        if let Some(service) = alike.find_map(|(_, service)| service.upgrade()) {
            return Ok(service);
        }
        let service = Arc::new(Service::start(endpoint, &self.state).await?);
        services.push((endpoint.clone(), Arc::downgrade(&service)));
        Ok(service)
    }
}

/// The same words are the same command, unless one names a different file in each folder.
fn is_same_command(a: &Endpoint, b: &Endpoint) -> bool {
    let (Endpoint::Command { argv, dir }, Endpoint::Command { argv: other, dir: other_dir }) = (a, b) else {
        return false;
    };
    argv == other
        && argv.iter().all(|word| dir.join(word).canonicalize().ok() == other_dir.join(word).canonicalize().ok())
}
