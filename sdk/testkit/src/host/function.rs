//! One handler process on its own Lambda Runtime API.

use std::{
    ffi::OsString,
    fmt,
    path::PathBuf,
    process::ExitStatus,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use rustix::process::Signal;
use serde_json::json;
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};

use super::{ACCOUNT_ID, PAYLOAD_LIMIT, gateway::Entrance};
use crate::{
    http::Server,
    process::{Capture, Process, command_without_aws, remove_variables},
};

const FUNCTION_NAME: &str = "TypeFunction";

/// How long a process has to ask for an event.
const START_LIMIT: Duration = Duration::from_secs(30);

/// Why an invocation gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InvocationError {
    /// The process ended before it asked for the event.
    NotStarted(ExitStatus),
    /// The process ended while it had the event.
    Crashed(ExitStatus),
    /// An injected [`Fault`](super::Fault) killed the process.
    Killed,
    /// The process did not answer within this time, and was killed.
    TimedOut(Duration),
    /// The process reported this Lambda function error.
    Reported(String),
    /// The result had this many bytes, more than Lambda allows.
    TooLarge(usize),
}

impl fmt::Display for InvocationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStarted(status) => write!(f, "the handler ended before it asked for an event ({status})"),
            Self::Crashed(status) => write!(f, "the handler ended without an answer ({status})"),
            Self::Killed => write!(f, "the handler was killed by an injected fault"),
            Self::TimedOut(limit) => write!(f, "the handler did not answer within {} s", limit.as_secs_f64()),
            Self::Reported(error) => write!(f, "the handler reported a Lambda function error: {error}"),
            Self::TooLarge(size) => write!(f, "the handler's answer has {size} bytes; Lambda allows {PAYLOAD_LIMIT}"),
        }
    }
}

impl std::error::Error for InvocationError {}

/// What the process tells the Runtime API.
enum Message {
    Ready(oneshot::Sender<Response>),
    Answer { request_id: String, body: Bytes },
    Error(Bytes),
}

pub(super) struct Function {
    // Declared before the server, so that the process ends first and logs no broken connection.
    process: Process,
    _server: Server,
    messages: mpsc::UnboundedReceiver<Message>,
    output: Capture,
    arn: String,
    invocations: u64,
}

impl Function {
    /// Starts a process whose AWS clients all lead to `gateway` or, without one, where the user's own would.
    ///
    /// `configuration` is the type configuration of a custom resource's function.
    pub(super) fn start(
        argv: &[OsString],
        region: &str,
        gateway: Option<&Entrance>,
        configuration: Option<&str>,
        files: PathBuf,
    ) -> Result<Self> {
        let (sender, messages) = mpsc::unbounded_channel();
        let server = Server::route(0, runtime_api(sender))?;
        let mut command = command_without_aws(argv)?;
        if let Some(gateway) = gateway {
            remove_variables(&mut command, |name| name.ends_with("_PROXY"));
            command.env("AWS_ENDPOINT_URL", gateway.url()).env("CFN_GATEWAY_URL", gateway.url());
            command.env("CFN_WAIT_URL", gateway.wait_url());
        } else {
            command
                .envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_ENDPOINT_URL")));
        }
        command.envs([
            ("AWS_LAMBDA_RUNTIME_API", server.address.to_string().as_str()),
            ("AWS_LAMBDA_FUNCTION_NAME", FUNCTION_NAME),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
            ("AWS_REGION", region),
            ("AWS_DEFAULT_REGION", region),
            ("CFN_LOCAL", "1"),
        ]);
        command.env("CFN_STATE_DIR", files).envs(configuration.map(|json| ("CFN_TYPE_CONFIGURATION", json)));
        let output = Capture::all_of(&mut command)?;
        let process = Process::spawn(&mut command, Signal::KILL)?;
        let arn = format!("arn:aws:lambda:{region}:{ACCOUNT_ID}:function:{FUNCTION_NAME}");
        Ok(Self { process, _server: server, messages, output, arn, invocations: 0 })
    }

    /// Hands the process one event. The outer error is the host's own.
    pub(super) async fn invoke(
        &mut self,
        event: &Bytes,
        limit: Duration,
        clock_offset_ms: u64,
    ) -> Result<Result<Bytes, InvocationError>> {
        self.invocations += 1;
        let id = format!("request-{}", self.invocations);
        let (mut delivered, mut deadline) = (false, Instant::now() + START_LIMIT);
        loop {
            let message = tokio::select! {
                // An answer counts even if the process has ended since.
                biased;
                Some(message) = self.messages.recv() => message,
                status = self.process.wait() => {
                    let error = if delivered { InvocationError::Crashed } else { InvocationError::NotStarted };
                    return Ok(Err(error(status?)));
                }
                () = sleep_until(deadline) => {
                    return Ok(Err(InvocationError::TimedOut(if delivered { limit } else { START_LIMIT })));
                }
            };
            match message {
                Message::Ready(reply) if !delivered => {
                    delivered = reply.send(self.delivery(&id, event, limit, clock_offset_ms)?).is_ok();
                    deadline = Instant::now() + limit;
                }
                Message::Answer { request_id, body } if request_id == id => {
                    let size = body.len();
                    return Ok(if size > PAYLOAD_LIMIT { Err(InvocationError::TooLarge(size)) } else { Ok(body) });
                }
                Message::Error(body) => {
                    return Ok(Err(InvocationError::Reported(String::from_utf8_lossy(&body).into_owned())));
                }
                // A second answer to an earlier event, or a request for another before this one is answered.
                Message::Ready(_) | Message::Answer { .. } => {}
            }
        }
    }

    /// What the process printed since the last time this was asked.
    pub(super) fn take_output(&mut self) -> Result<String> {
        self.output.take()
    }

    fn delivery(&self, id: &str, event: &Bytes, limit: Duration, clock_offset_ms: u64) -> Result<Response> {
        let deadline = SystemTime::now().duration_since(UNIX_EPOCH)? + limit;
        let client_context = json!({"custom": {"clockOffsetMs": clock_offset_ms.to_string()}});
        let headers = [
            ("content-type", "application/json".to_owned()),
            ("lambda-runtime-aws-request-id", id.to_owned()),
            ("lambda-runtime-deadline-ms", deadline.as_millis().to_string()),
            ("lambda-runtime-invoked-function-arn", self.arn.clone()),
            ("lambda-runtime-client-context", client_context.to_string()),
        ];
        Ok((headers, event.clone()).into_response())
    }
}

type Inbox = State<mpsc::UnboundedSender<Message>>;

fn runtime_api(sender: mpsc::UnboundedSender<Message>) -> Router {
    Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/{id}/response", post(answer))
        .route("/2018-06-01/runtime/invocation/{id}/error", post(error))
        .route("/2018-06-01/runtime/init/error", post(error))
        .layer(DefaultBodyLimit::disable())
        .with_state(sender)
}

async fn next(inbox: Inbox) -> Result<Response, StatusCode> {
    let (reply, event) = oneshot::channel();
    accept(&inbox, Message::Ready(reply));
    event.await.map_err(|_| StatusCode::FORBIDDEN)
}

async fn answer(inbox: Inbox, Path(request_id): Path<String>, body: Bytes) -> StatusCode {
    accept(&inbox, Message::Answer { request_id, body })
}

async fn error(inbox: Inbox, body: Bytes) -> StatusCode {
    accept(&inbox, Message::Error(body))
}

fn accept(inbox: &Inbox, message: Message) -> StatusCode {
    inbox.send(message).map_or(StatusCode::GONE, |()| StatusCode::ACCEPTED)
}
