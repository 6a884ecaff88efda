//! Answers for a handler that blocks the runtime's only thread, where no timeout can fire.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use cfn_resource_schema::{Identifier, Secrets};
use lambda_runtime_api_client::{Client, build_request};
use serde_json::Value;

use super::output;
use crate::{
    clock::out_of_time,
    net::{Connections, Failure},
    report::Report,
    wire::response::Response,
};

/// Looking now and then costs an invocation nothing, where waking the thread for each would.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Who must hear how an invocation ended, besides Lambda.
pub(super) enum Audience {
    Owner(Arc<Report>),
    #[cfg(feature = "custom-resource")]
    Stack(Arc<crate::custom::Event>),
}

struct Watched {
    request_id: String,
    audience: Option<Audience>,
    last_moment: Option<Instant>,
    /// What a failed Create would report, also as a model.
    made: Option<(Identifier, Value)>,
}

static WATCHED: Mutex<Watched> =
    Mutex::new(Watched { request_id: String::new(), audience: None, last_moment: None, made: None });

fn watched() -> MutexGuard<'static, Watched> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn expect(request_id: String, audience: Option<Audience>) {
    *watched() = Watched { request_id, audience, last_moment: None, made: None };
}

pub(super) fn arm(last_moment: Instant) {
    watched().last_moment = Some(last_moment);
}

pub(super) fn report(made: Option<(Identifier, Value)>) {
    watched().made = made;
}

/// Never returns if the watchdog has begun to answer, so an invocation is answered once.
pub(super) fn stand_down() {
    watched().last_moment = None;
}

/// The one thread also empties `pipe`, since starting a thread is a good part of a cold start.
pub(super) fn start(pipe: output::Pipe) -> std::io::Result<()> {
    let watch = move || {
        loop {
            let mut watched = watched();
            let left =
                watched.last_moment.map_or(LOOK_EVERY, |moment| moment.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                tracing::error!(
                    identifier = watched.made.as_ref().map(|(id, _)| id.to_string()),
                    outcome = out_of_time().code.as_str(),
                    "the handler blocked its thread until the deadline; use async calls or spawn_blocking"
                );
                if let Err(failure) =
                    super::runtime().map_err(Failure::from).and_then(|it| it.block_on(answer(&mut watched)))
                {
                    tracing::error!("could not answer: {failure}");
                }
                // The handler must not go on to act after its lease has ended.
                std::process::exit(1);
            }
            drop(watched);
            pipe.attend(left.min(LOOK_EVERY));
        }
    };
    std::thread::Builder::new().name("watchdog".into()).spawn(watch).map(drop)
}

async fn answer(watched: &mut Watched) -> Result<(), Failure> {
    // The usual connections belong to the thread that is blocked.
    let (connections, error, lines) = (Connections::new(), out_of_time(), output::finish());
    match &watched.audience {
        Some(Audience::Owner(report)) => report.deliver(&connections, lines, Some(error.code)).await,
        #[cfg(feature = "custom-resource")]
        Some(Audience::Stack(event)) => {
            use crate::custom::{Failed, Reply};
            let failed = Failed::leaving(watched.made.clone().map(|(id, _)| id), error.clone());
            let deadline = tokio::time::Instant::now() + crate::provider::LEASE_GRACE;
            Reply::failure(event, failed).send(&connections, deadline).await?;
        }
        None => {}
    }
    let made = watched.made.take().map(|(_, model)| model);
    let body = serde_json::to_vec(&Response::failed(&error, &Secrets::default(), made))?;
    let path = format!("/2018-06-01/runtime/invocation/{}/response", watched.request_id);
    let request = build_request().method("POST").uri(path).body(body.into())?;
    Client::builder().build()?.call(request).await.map(drop)
}
