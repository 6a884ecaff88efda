//! The one way out for a handler's AWS calls.

use std::{
    fmt, future, io, mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use axum::{
    Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::stream;
use serde_json::json;
use tokio::sync::{Notify, oneshot};

use super::{
    Call,
    clock::Clock,
    lag::{Answer, Lag, Question},
    lock,
};
use crate::http::Server;

/// Lets a stand-in service share the simulated clock.
const CLOCK_HEADER: &str = "x-cfn-clock-offset-ms";

/// Where a handler posts the milliseconds of a wait inside an invocation, to have it skipped.
const WAIT_PATH: &str = "/.cfn/wait";

/// What can go wrong with one AWS call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call has no effect and gets this error.
    Reject {
        /// The HTTP status.
        status: u16,
        /// The AWS error code, such as `ThrottlingException`.
        code: String,
    },
    /// The call takes effect, but the connection breaks before the answer.
    LoseResponse,
    /// The handler is killed, and the call has no effect.
    KillBefore,
    /// The call takes effect, and the handler is killed before the answer.
    KillAfter,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reject { code, .. } => code,
            Self::LoseResponse => "the response was lost",
            Self::KillBefore => "killed before the call",
            Self::KillAfter => "killed after the call",
        })
    }
}

pub(super) type FaultHook = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

/// What becomes of a wait inside an invocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waits {
    Skipped,
    Slept,
}

/// A place at which an operation can be held up.
pub(crate) enum Moment<'a> {
    /// Before this call.
    Call(&'a Call),
    /// Before a wait, be it inside an invocation or between two.
    Wait,
}

/// A receiver holds the operation until its sender is dropped.
pub(super) type HoldHook = Box<dyn FnMut(Moment) -> Option<oneshot::Receiver<()>> + Send>;

pub(super) struct Gateway {
    client: reqwest::Client,
    store_url: String,
    service_url: Option<String>,
    pub(super) clock: Arc<Clock>,
    pub(super) fault_hook: Mutex<FaultHook>,
    pub(super) hold_hook: Mutex<HoldHook>,
    pub(super) lag: Mutex<Lag>,
}

impl Gateway {
    pub(super) fn new(store_url: String, service_url: Option<String>, clock: Arc<Clock>) -> Result<Self> {
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self {
            client,
            store_url,
            service_url,
            clock,
            fault_hook: Mutex::new(Box::new(|_| None)),
            hold_hook: Mutex::new(Box::new(|_| None)),
            lag: Mutex::default(),
        })
    }

    pub(super) async fn skip(&self, wait: Duration) -> Result<()> {
        self.pass(Moment::Wait).await;
        self.clock.advance(wait)
    }

    async fn pass(&self, moment: Moment<'_>) {
        let hold = lock(&self.hold_hook)(moment);
        if let Some(hold) = hold {
            let _released = hold.await;
        }
    }

    async fn forward(&self, call: &Call, request: &Parts, body: Bytes) -> Response {
        let name = format!("{}:{}", call.service, call.operation);
        let upstream = if call.is_context_store { Some(&self.store_url) } else { self.service_url.as_ref() };
        // Both refusals are client errors, since retrying would not help.
        let message = match upstream {
            Some(url) => match self.ask(url, call, request, body).await {
                Ok((status, headers, body)) => return (status, headers, Body::from(body)).into_response(),
                Err(error) => format!("{name} got no answer from {url}: {}", error.root_cause()),
            },
            None => format!(
                "{name} was refused, because a local run never reaches AWS or another real service. \
                 Pass --endpoint-url, or name a `service` command in [package.metadata.cfn]"
            ),
        };
        aws_error(request, StatusCode::BAD_REQUEST, "NoLocalEndpoint", &message)
    }

    /// The context store's reads are consistent, and only the service's lag.
    async fn ask(&self, url: &str, call: &Call, request: &Parts, body: Bytes) -> Result<Answer> {
        if call.is_context_store {
            return self.send(url, request, body).await;
        }
        let (question, now) = (Question::of(call, request, &body), self.clock.now());
        if let Some(answer) = lock(&self.lag).stale_answer(&question, now) {
            return Ok(answer);
        }
        let answer = self.send(url, request, body).await?;
        lock(&self.lag).note(question, &answer, now);
        Ok(answer)
    }

    async fn send(&self, url: &str, request: &Parts, body: Bytes) -> Result<Answer> {
        let mut headers = request.headers.clone();
        for per_connection in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::EXPECT] {
            headers.remove(per_connection);
        }
        headers.insert(CLOCK_HEADER, self.clock.offset_ms().into());
        let url = format!("{url}{}", request.uri.path_and_query().map_or("/", |path| path.as_str()));
        let response = self.client.request(request.method.clone(), url).headers(headers).body(body).send().await?;
        let (status, mut headers) = (response.status(), response.headers().clone());
        headers.remove(header::CONNECTION);
        headers.remove(header::TRANSFER_ENCODING);
        Ok((status, headers, response.bytes().await?))
    }
}

/// One process's entrance to the gateway, so that calls and kills belong to the right invocation.
pub(super) struct Entrance {
    server: Server,
    traffic: Arc<Traffic>,
}

struct Traffic {
    gateway: Arc<Gateway>,
    calls: Mutex<Vec<Call>>,
    kill: Notify,
    waits: Mutex<Waits>,
}

impl Entrance {
    pub(super) fn open(gateway: Arc<Gateway>) -> Result<Self> {
        let traffic = Arc::new(Traffic {
            gateway,
            calls: Mutex::default(),
            kill: Notify::new(),
            waits: Mutex::new(Waits::Skipped),
        });
        let router = Router::new().route(WAIT_PATH, post(skip_wait)).fallback(relay);
        let router = router.layer(DefaultBodyLimit::disable()).with_state(traffic.clone());
        Ok(Self { server: Server::route(0, router)?, traffic })
    }

    pub(super) fn url(&self) -> String {
        self.server.url()
    }

    pub(super) fn set_waits(&self, waits: Waits) {
        *lock(&self.traffic.waits) = waits;
    }

    pub(super) fn wait_url(&self) -> String {
        self.url() + WAIT_PATH
    }

    /// The calls since the last time this was asked, in the order in which they ended.
    pub(super) fn take_calls(&self) -> Vec<Call> {
        mem::take(&mut lock(&self.traffic.calls))
    }

    /// Resolves when an injected fault wants the process dead.
    pub(super) async fn kill_requested(&self) {
        self.traffic.kill.notified().await;
    }
}

async fn skip_wait(State(traffic): State<Arc<Traffic>>, milliseconds: String) -> Result<(), StatusCode> {
    if *lock(&traffic.waits) == Waits::Slept {
        return Err(StatusCode::FORBIDDEN);
    }
    let wait = Duration::from_millis(milliseconds.parse().map_err(|_| StatusCode::BAD_REQUEST)?);
    traffic.gateway.skip(wait).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

async fn relay(State(traffic): State<Arc<Traffic>>, request: Parts, body: Bytes) -> Response {
    let gateway = &traffic.gateway;
    let mut call = Call::of(&request, &body);
    gateway.pass(Moment::Call(&call)).await;
    let fault = lock(&gateway.fault_hook)(&call);
    let response = match &fault {
        None => Some(gateway.forward(&call, &request, body).await),
        Some(Fault::Reject { status, code }) => {
            let status = StatusCode::from_u16(*status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            Some(aws_error(&request, status, code, "injected fault"))
        }
        Some(Fault::KillBefore) => None,
        Some(Fault::LoseResponse | Fault::KillAfter) => {
            gateway.forward(&call, &request, body).await;
            None
        }
    };
    call.status = response.as_ref().map(|response| response.status().as_u16());
    call.fault.clone_from(&fault);
    lock(&traffic.calls).push(call);
    if matches!(fault, Some(Fault::KillBefore | Fault::KillAfter)) {
        traffic.kill.notify_one();
        return future::pending().await;
    }
    // A body that fails makes the server drop the connection.
    let broken = || Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("injected fault"))]));
    response.unwrap_or_else(|| broken().into_response())
}

/// An error as AWS's query protocol or its JSON protocols spell it.
fn aws_error(request: &Parts, status: StatusCode, code: &str, message: &str) -> Response {
    let content_type = request.headers.get(header::CONTENT_TYPE).map(|value| value.as_bytes()).unwrap_or_default();
    let (content_type, body) = if content_type.starts_with(b"application/x-www-form-urlencoded") {
        let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
        let error = format!("<Code>{}</Code><Message>{}</Message>", escape(code), escape(message));
        ("text/xml", format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"))
    } else {
        ("application/json", json!({"__type": code, "message": message}).to_string())
    };
    (status, [("content-type", content_type), ("x-amzn-errortype", code)], body).into_response()
}
