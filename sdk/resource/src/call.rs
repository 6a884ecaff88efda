//! What one invocation knows, shared by the lifecycle and the handlers' contexts.

use std::{
    panic::AssertUnwindSafe,
    rc::Rc,
    sync::Arc,
    time::{Duration, SystemTime},
};

use cfn_resource_schema::{Action, Identifier, Schema, Secrets};
use futures_util::FutureExt;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::{
    Context, Error, ErrorCode, Model, Resource, Result,
    context::{Stored, ledger::Ledger},
    model::definition::Definition,
    wire::request::Request,
};

pub(crate) type Configuration<R> = <<R as Resource>::Model as Model>::Configuration;

pub(crate) struct Call<R: Resource> {
    pub(crate) resource: Rc<R>,
    pub(crate) definition: Rc<Definition>,
    pub(crate) request: Request,
    pub(crate) configuration: Configuration<R>,
    /// Stands for the bearer token wherever one is needed, so that the real one goes nowhere.
    pub(crate) token: String,
    pub(crate) clock: Clock,
    pub(crate) deadlines: Deadlines,
    pub(crate) secrets: Arc<Secrets>,
    /// The secrets that a context must not hold.
    pub(crate) unstorable: Secrets,
    pub(crate) ledger: Option<Ledger>,
    pub(crate) watch: Option<&'static dyn Watch>,
    #[cfg(feature = "aws")]
    pub(crate) aws: [std::cell::OnceCell<aws_types::SdkConfig>; 2],
}

/// Follows an invocation from outside, to redact its output and to answer if it hangs.
pub(crate) trait Watch {
    fn begin(&self, secrets: Arc<Secrets>, last_moment: std::time::Instant);

    /// What a failure of this Create would have to report.
    fn made(&self, schema: &Schema, id: Option<&Identifier>);

    /// The invocation has its answer.
    fn end(&self);

    /// Whether `cargo cfn` hosts this process, and not Lambda.
    fn is_local(&self) -> bool;
}

impl<R: Resource> Call<R> {
    pub(crate) fn schema(&self) -> &Schema {
        &self.definition.schema
    }

    pub(crate) fn ledger(&self) -> Result<&Ledger> {
        self.ledger.as_ref().ok_or_else(|| Error::internal("this resource type has no context"))
    }

    /// The additional identifiers of `model`, as a record keeps them.
    pub(crate) fn names_of(&self, model: &Value) -> Vec<Value> {
        self.schema().additional_identifiers(model).iter().map(|name| self.schema().model_of(name)).collect()
    }

    /// Such as `Example::Test::Widget with Name blue`.
    pub(crate) fn describe(&self, identifier: &Identifier) -> String {
        let pointers = self.schema().identifiers().get(identifier.index).into_iter().flatten();
        let names: Vec<String> = pointers.map(|pointer| pointer.segments().join("/")).collect();
        format!("{} with {} {identifier}", self.schema().type_name(), names.join("|"))
    }

    pub(crate) fn not_found(&self, identifier: &Identifier) -> Error {
        Error::new(ErrorCode::NotFound, format!("there is no {}", self.describe(identifier)))
    }

    pub(crate) fn no_identifier(&self) -> Error {
        let names: Vec<String> =
            self.schema().identifiers()[0].iter().map(|pointer| pointer.segments().join("/")).collect();
        Error::new(ErrorCode::NotFound, format!("the request names no resource: it has no {}", names.join(" and ")))
    }

    pub(crate) fn storable(&self, context: &impl Context) -> Result<Stored> {
        let stored = Stored::new(context)?;
        if self.unstorable.appear_in(&stored.value) {
            return Err(Error::internal("the handler tried to save a write-only value or a credential in its context"));
        }
        Ok(stored)
    }
}

/// 128 bits of SHA-256, in hex.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    format!("{:032x}", hasher.finalize().iter().take(16).fold(0_u128, |sum, byte| sum << 8 | u128::from(*byte)))
}

/// The time that leases and budgets count, which a local host may have moved ahead.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub(crate) started: Instant,
    pub(crate) epoch_ms_at_start: u64,
}

impl Clock {
    pub(crate) fn now(self) -> u64 {
        self.epoch_ms_at_start + millis(self.started.elapsed())
    }
}

pub(crate) fn epoch_ms(time: SystemTime) -> u64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Each stage stops in time for the next to tidy up after it.
#[derive(Clone, Copy)]
pub(crate) struct Deadlines {
    /// For Create, Update and Delete handlers.
    pub(crate) acting: Instant,
    /// For Read and List handlers, which also look after an action ran out of time.
    pub(crate) looking: Instant,
    pub(crate) lifecycle: Instant,
    /// For ending leases.
    pub(crate) releasing: Instant,
    /// For the watchdog, when a handler blocks the thread.
    pub(crate) last_moment: Instant,
    pub(crate) total: Duration,
}

impl Deadlines {
    pub(crate) fn new(started: Instant, action: Action, time_left: Duration) -> Self {
        let total = time_left.min(action.time_limit());
        let reserve = (total / 4).min(Duration::from_secs(8));
        let before_end = |eighths: u32| started + total - reserve * eighths / 8;
        Self {
            acting: before_end(8),
            looking: before_end(4),
            lifecycle: before_end(3),
            releasing: before_end(2),
            last_moment: before_end(1),
            total,
        }
    }
}

/// Turns a panic, or running past `deadline`, into an error.
pub(crate) async fn guard<T>(deadline: Instant, work: impl Future<Output = Result<T>>) -> Result<T> {
    // A timeout polls once before it looks at the clock, and that could send a request.
    if Instant::now() >= deadline {
        return Err(out_of_time());
    }
    match tokio::time::timeout_at(deadline, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(panic)) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = message.unwrap_or("no message");
            Err(Error::internal(format!(
                "the handler crashed, which is a bug to report to the type's author: {message}"
            )))
        }
        Err(_) => Err(out_of_time()),
    }
}

pub(crate) fn out_of_time() -> Error {
    Error::new(ErrorCode::NetworkFailure, "the handler ran out of time, perhaps waiting for a service; try again")
}
