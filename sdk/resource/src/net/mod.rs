//! The process's outgoing HTTP: for AWS clients, for logs and metrics, and for answers to custom resources.

use std::{
    error::Error as StdError,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, uri::Scheme};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Builder, Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};

pub(crate) type Failure = Box<dyn StdError + Send + Sync>;
pub(crate) type Body = UnsyncBoxBody<Bytes, Failure>;

pub(crate) const ENDPOINT_VARIABLE: &str = "AWS_ENDPOINT_URL";

/// The connections of the runtime that handlers run on. They outlive an invocation.
pub(crate) static CONNECTIONS: Connections = Connections::new();

pub(crate) struct Connections {
    plain: OnceLock<Client<HttpConnector, Body>>,
    /// Made for the first HTTPS call, since it reads the root certificates.
    tls: OnceLock<Result<Client<HttpsConnector<HttpConnector>, Body>, String>>,
}

impl Connections {
    pub(crate) const fn new() -> Self {
        Self { plain: OnceLock::new(), tls: OnceLock::new() }
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let sent = if request.uri().scheme() == Some(&Scheme::HTTP) {
            self.plain.get_or_init(|| pool().build(tcp())).request(request)
        } else {
            let tls = || tls().map(|connector| pool().build(connector)).map_err(|error| explain(&error));
            self.tls.get_or_init(tls).as_ref().map_err(String::as_str)?.request(request)
        };
        Ok(sent.await?)
    }

    /// Sends a whole body and reads the whole answer.
    pub(crate) async fn exchange(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let request = request.map(|body| Full::new(body).map_err(Failure::from).boxed_unsync());
        let (head, body) = self.send(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}

fn pool() -> Builder {
    let mut pool = Client::builder(TokioExecutor::new());
    // A connection that sat through a long freeze is probably dead at the other end.
    pool.pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(20));
    pool
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(Duration::from_secs(3)));
    tcp
}

fn tls() -> std::io::Result<HttpsConnector<HttpConnector>> {
    #[allow(deprecated, reason = "the provider with post-quantum key exchange is far larger, and slow to start")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.map_err(std::io::Error::other)?.with_root_certificates(roots).with_no_client_auth();
    Ok(HttpsConnectorBuilder::new().with_tls_config(config).https_only().enable_http1().wrap_connector(tcp()))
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
