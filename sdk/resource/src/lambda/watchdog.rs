//! Answers for a handler that blocks the runtime's only thread, where no timeout can fire.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use cfn_resource_schema::Secrets;
use lambda_runtime_api_client::{Client, build_request};
use serde_json::Value;

use super::{Failure, output};
use crate::{call::out_of_time, wire::response::Response};

/// Looking now and then costs an invocation nothing, where waking the thread for each would.
const LOOK_EVERY: Duration = Duration::from_millis(200);

struct Watched {
    request_id: String,
    last_moment: Option<Instant>,
    made: Option<Value>,
}

static WATCHED: Mutex<Watched> = Mutex::new(Watched { request_id: String::new(), last_moment: None, made: None });

fn watched() -> MutexGuard<'static, Watched> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn expect(request_id: String) {
    *watched() = Watched { request_id, last_moment: None, made: None };
}

pub(super) fn arm(last_moment: Instant) {
    watched().last_moment = Some(last_moment);
}

pub(super) fn report(made: Option<Value>) {
    watched().made = made;
}

/// Never returns if the watchdog has begun to answer, so an invocation is answered once.
pub(super) fn stand_down() {
    watched().last_moment = None;
}

pub(super) fn start() -> std::io::Result<()> {
    let watch = || {
        loop {
            let mut watched = watched();
            let left =
                watched.last_moment.map_or(LOOK_EVERY, |moment| moment.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                tracing::error!("the handler blocked its thread until the deadline; use async calls or spawn_blocking");
                output::drain();
                if let Err(failure) = answer(&mut watched) {
                    tracing::error!("could not answer: {failure}");
                }
                // The handler must not go on to act after its lease has ended.
                std::process::exit(1);
            }
            drop(watched);
            std::thread::sleep(left.min(LOOK_EVERY));
        }
    };
    std::thread::Builder::new().name("watchdog".into()).spawn(watch).map(drop)
}

fn answer(watched: &mut Watched) -> Result<(), Failure> {
    let body = serde_json::to_vec(&Response::failed(&out_of_time(), &Secrets::default(), watched.made.take()))?;
    let path = format!("/2018-06-01/runtime/invocation/{}/response", watched.request_id);
    let request = build_request().method("POST").uri(path).body(body.into())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { Client::builder().build()?.call(request).await.map(drop) })
}
