//! The HTTP side: AWS's JSON 1.1 protocol, routed to a service by `X-Amz-Target`.

use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use uuid::Uuid;

use crate::codecommit::CodeCommit;
use crate::service::{Call, Fault, MESSAGE, Service};
use crate::ssoadmin::SsoAdmin;

const CLOCK_OFFSET: &str = "x-cfn-clock-offset-ms";

/// The stand-ins, listening on 127.0.0.1 until this is dropped.
pub struct Server {
    url: String,
    cloud: Shared,
    task: JoinHandle<std::io::Result<()>>,
}

impl Server {
    /// Starts empty, in memory, on a free port.
    ///
    /// # Panics
    /// If no port is free.
    pub async fn start() -> Self {
        Self::bind(0, None).await.expect("the stand-ins start")
    }

    /// Starts on `port` (0 picks a free one). With a `state_dir`, state is loaded from there and kept there.
    pub async fn bind(port: u16, state_dir: Option<&Path>) -> anyhow::Result<Self> {
        let services: Vec<Box<dyn Service>> =
            vec![Box::new(CodeCommit::open(state_dir)?), Box::new(SsoAdmin::open(state_dir)?)];
        let now = services.iter().map(|service| service.last_change()).max().unwrap_or_default();
        let cloud = Arc::new(Mutex::new(Cloud { services, calls: Vec::new(), now }));

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let url = format!("http://{}", listener.local_addr()?);
        // This fails only on a connection that is already closed.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let router = axum::Router::new().fallback(respond).with_state(Arc::clone(&cloud));
        Ok(Self { url, cloud, task: tokio::spawn(axum::serve(listener, router).into_future()) })
    }

    /// The endpoint for AWS clients: `http://127.0.0.1:<port>`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Acts as someone in the console would: without HTTP, and unseen by [`take_calls`](Self::take_calls).
    ///
    /// The call is made at the latest time seen, meets no limit, and takes effect at once.
    /// `target` is a whole `X-Amz-Target`, such as `CodeCommit_20150413.GetApprovalRuleTemplate`.
    pub fn call(&self, target: &str, input: Value) -> Result<Value, Fault> {
        lock(&self.cloud).answer(target, &input, None)
    }

    /// The operations requested over HTTP since this was last called, in order, refused ones included.
    pub fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.cloud).calls)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

type Shared = Arc<Mutex<Cloud>>;

fn lock(cloud: &Shared) -> MutexGuard<'_, Cloud> {
    cloud.lock().expect("no stand-in has panicked")
}

struct Cloud {
    services: Vec<Box<dyn Service>>,
    calls: Vec<String>,
    /// The latest time seen.
    now: Duration,
}

impl Cloud {
    /// A call without a `clock_offset` is by hand.
    fn answer(&mut self, target: &str, input: &Value, clock_offset: Option<Duration>) -> Result<Value, Fault> {
        let (prefix, operation) = split(target);
        let service = self.services.iter_mut().find(|service| service.target_prefix() == prefix);
        let service = service.ok_or_else(|| Fault::unknown_operation(target))?;
        let now = UNIX_EPOCH.elapsed().context("the clock is before 1970")? + clock_offset.unwrap_or_default();
        self.now = self.now.max(now);
        service.answer(&Call { operation, input, now: self.now, by_hand: clock_offset.is_none() })
    }

    fn message_member(&self, target: &str) -> &'static str {
        let service = self.services.iter().find(|service| service.target_prefix() == split(target).0);
        service.map_or(MESSAGE, |service| service.message_member())
    }

    fn answer_request(&mut self, target: &str, headers: &HeaderMap, body: &[u8]) -> Result<Value, Fault> {
        self.calls.push(split(target).1.to_owned());

        let offset = header(headers, CLOCK_OFFSET).map_or(Ok(0), |millis| millis.parse());
        let offset = offset.map_err(|error| Fault::unreadable(format!("{CLOCK_OFFSET}: {error}")))?;
        let input: Map<_, _> = serde_json::from_slice(body).map_err(|error| Fault::unreadable(error.to_string()))?;
        self.answer(target, &input.into(), Some(Duration::from_millis(offset)))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<Cow<'a, str>> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

/// A target's service prefix and operation.
fn split(target: &str) -> (&str, &str) {
    target.rsplit_once('.').unwrap_or(("", target))
}

async fn respond(State(cloud): State<Shared>, headers: HeaderMap, body: Bytes) -> impl IntoResponse {
    let target = header(&headers, "x-amz-target").unwrap_or_default();
    let mut cloud = lock(&cloud);
    let (status, body) = match cloud.answer_request(&target, &headers, &body) {
        Ok(output) => (StatusCode::OK, output),
        Err(fault) => {
            let status = if fault.is_internal() { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::BAD_REQUEST };
            (status, json!({"__type": fault.code, cloud.message_member(&target): fault.message}))
        }
    };
    let request_id = [("x-amzn-requestid", Uuid::new_v4().to_string())];
    (status, [("content-type", "application/x-amz-json-1.1")], request_id, body.to_string())
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    const CREATE: &str = "CodeCommit_20150413.CreateApprovalRuleTemplate";
    const GET: &str = "CodeCommit_20150413.GetApprovalRuleTemplate";

    async fn post(server: &Server, target: &str, offset: &str, body: &str) -> (u16, Value) {
        let address = server.url().trim_start_matches("http://").to_owned();
        let request = format!(
            "POST / HTTP/1.0\r\nX-Amz-Target: {target}\r\n{CLOCK_OFFSET}: {offset}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let exchange = move || {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).unwrap();
            reply
        };
        let reply = tokio::task::spawn_blocking(exchange).await.unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
    }

    #[tokio::test]
    async fn only_calls_over_http_are_counted() {
        let server = Server::start().await;
        let input = json!({"approvalRuleTemplateName": "missing"});
        let fault = server.call(GET, input.clone()).unwrap_err();
        let reply = post(&server, GET, "0", &input.to_string()).await;
        assert_eq!(reply, (400, json!({"__type": fault.code, "message": fault.message})));
        assert_eq!(server.take_calls(), ["GetApprovalRuleTemplate"]);
        assert!(server.take_calls().is_empty());
    }

    #[tokio::test]
    async fn the_clock_offset_moves_now() {
        let server = Server::start().await;
        let tomorrow = UNIX_EPOCH.elapsed().unwrap().as_secs() + 86_400;
        let input = crate::codecommit::tests::creation("a").to_string();
        let (status, reply) = post(&server, CREATE, "86400000", &input).await;
        assert_eq!(status, 200);
        let created = reply["approvalRuleTemplate"]["creationDate"].as_f64().unwrap() as u64;
        assert!((tomorrow..tomorrow + 86_400).contains(&created));
    }

    #[tokio::test]
    async fn the_clock_goes_back_neither_by_hand_nor_for_a_client_nor_after_a_restart() {
        const GRANT: &str = "SWBExternalService.CreateAccountAssignment";
        let created = |reply: Value| reply["AccountAssignmentCreationStatus"]["CreatedDate"].as_f64().unwrap();
        let dir = tempfile::tempdir().unwrap();
        let server = Server::bind(0, Some(dir.path())).await.unwrap();
        let grant = crate::ssoadmin::tests::grant;
        let tomorrow = created(post(&server, GRANT, "86400000", &grant(1).to_string()).await.1);
        assert_eq!(created(server.call(GRANT, grant(2)).unwrap()), tomorrow);
        let (status, reply) = post(&server, GRANT, "0", &grant(1).to_string()).await;
        assert_eq!((status, &reply["__type"]), (400, &json!("ConflictException")));
        assert!(reply["Message"].is_string());

        let copy = tempfile::tempdir().unwrap();
        std::fs::create_dir(copy.path().join("ssoadmin")).unwrap();
        std::fs::copy(dir.path().join("ssoadmin/journal.jsonl"), copy.path().join("ssoadmin/journal.jsonl")).unwrap();
        let restarted = Server::bind(0, Some(copy.path())).await.unwrap();
        assert_eq!(created(restarted.call(GRANT, grant(3)).unwrap()), tomorrow);
    }

    #[tokio::test]
    async fn a_bad_request_is_refused() {
        let server = Server::start().await;
        for (target, offset, body, code) in [
            ("Other_1.GetApprovalRuleTemplate", "0", "{}", "UnknownOperationException"),
            ("CodeCommit_20150413.GetBlob", "0", "{}", "UnknownOperationException"),
            (GET, "soon", "{}", "SerializationException"),
            (GET, "0", "[]", "SerializationException"),
            (GET, "0", r#"{"approvalRuleTemplateName": 1}"#, "SerializationException"),
        ] {
            let (status, reply) = post(&server, target, offset, body).await;
            assert_eq!((status, &reply["__type"]), (400, &json!(code)), "{target} {offset} {body}");
        }
    }
}
