//! The process's outgoing HTTP: for AWS clients, for logs and metrics, and for answers to custom resources.

mod trust;

use std::{error::Error as StdError, sync::OnceLock, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};

use rustls::crypto::ring;

pub(crate) type Failure = Box<dyn StdError + Send + Sync>;
pub(crate) type Body = UnsyncBoxBody<Bytes, Failure>;

pub(crate) const ENDPOINT_VARIABLE: &str = "AWS_ENDPOINT_URL";

/// The connections of the runtime that handlers run on. They outlive an invocation.
pub(crate) static CONNECTIONS: Connections = Connections::new();

pub(crate) struct Connections {
    client: OnceLock<Client<HttpsConnector<HttpConnector>, Body>>,
}

impl Connections {
    pub(crate) const fn new() -> Self {
        Self { client: OnceLock::new() }
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        Ok(self.client.get_or_init(client).request(request).await?)
    }

    /// Sends a whole body and reads the whole answer.
    pub(crate) async fn exchange(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let request = request.map(|body| Full::new(body).map_err(Failure::from).boxed_unsync());
        let (head, body) = self.send(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}

fn client() -> Client<HttpsConnector<HttpConnector>, Body> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(3)));

    #[allow(deprecated, reason = "the provider with post-quantum key exchange is far larger, and slow to start")]
    let mut provider = ring::default_provider();
    // The first is offered at once, and P-384 would take a millisecond.
    provider.kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1, ring::kx_group::SECP384R1];
    let roots = trust::SystemRoots::new(provider.signature_verification_algorithms);
    let tls = rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let tls = tls.expect("ring has the default versions").dangerous().with_custom_certificate_verifier(roots);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth()).https_or_http();

    // A connection that sat through a long freeze is probably dead at the other end.
    (Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(20)))
        .build(connector.enable_http1().wrap_connector(tcp))
}

/// Whether the handshake failed, over a certificate for instance.
#[cfg(feature = "aws")]
pub(crate) fn is_tls_refusal(failure: &Failure) -> bool {
    use std::io::Error;
    // An I/O error leaves what it wraps out of its causes, and the connector wraps twice.
    let wrapped =
        causes(&**failure).filter_map(|cause| cause.downcast_ref::<Error>()?.get_ref()?.downcast_ref::<Error>());
    wrapped.filter_map(Error::get_ref).any(|inner| inner.is::<rustls::Error>())
}

/// A variable that is set to something.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// What `AWS_ENDPOINT_URL_<SERVICE>` says, for a service ID such as `CloudWatch Logs`.
pub(crate) fn service_endpoint(service_id: &str) -> Option<String> {
    variable(&format!("{ENDPOINT_VARIABLE}_{}", service_id.to_uppercase().replace([' ', '-'], "_")))
}

pub(crate) fn causes<'e>(error: &'e (dyn StdError + 'static)) -> impl Iterator<Item = &'e (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// An error with all its causes.
pub(crate) fn explain(error: &(dyn StdError + 'static)) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
