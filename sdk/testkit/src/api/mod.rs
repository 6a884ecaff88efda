//! AWS's own APIs in front of a host, for AWS's own clients.

mod cloud_control;
mod invoke;

use std::sync::Arc;

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use serde_json::Value;

use crate::{Host, Step, host::PAYLOAD_LIMIT, http::Server};

type Observer = Arc<dyn Fn(&Step) + Send + Sync>;

/// Serves the Lambda Invoke API and the Cloud Control API at one URL, until it is dropped.
pub struct Api(Server);

impl Api {
    /// Listens on loopback; port 0 picks a free one. `observe` sees each invocation before it is answered.
    ///
    /// `type_configuration` is for Cloud Control's requests. An Invoke brings its whole event.
    pub fn start(
        host: Arc<Host>,
        port: u16,
        type_configuration: Option<Value>,
        observe: impl Fn(&Step) + Send + Sync + 'static,
    ) -> Result<Self> {
        let observe: Observer = Arc::new(observe);
        let router = invoke::router(host.clone(), observe.clone());
        let router = router.merge(cloud_control::router(host, type_configuration, observe));
        Ok(Self(Server::route(port, router.layer(DefaultBodyLimit::max(PAYLOAD_LIMIT)))?))
    }

    /// The endpoint to give a client.
    pub fn url(&self) -> String {
        self.0.url()
    }
}
