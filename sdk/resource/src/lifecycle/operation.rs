//! One invocation of a Create, Update or Delete: what it holds, and how its last step becomes a progress event.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Action, Trait};
use serde_json::Value;

use crate::{
    Error, ErrorCode, Result,
    call::Call,
    clock::{backoff, guard, millis},
    context::{
        documents::{Outcome, Record},
        leases::Leases,
    },
    wire::{
        request::MAX_PAYLOAD_BYTES,
        response::{Response, presentable},
        state::{Stage, State},
    },
};

/// How long transient errors may follow one another before the operation fails.
const RETRY_FOR: Duration = Duration::from_secs(10 * 60);
/// An operation gives up this long before its timeout, after which CloudFormation would not listen.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(10);

/// What comes of a step, unless it is an error. A transient error is tried again from the same stage.
pub(super) enum Step {
    /// Go on at once.
    Enter(Stage),
    /// With what Read last saw, if there is a resource.
    Done(Option<Value>),
    /// With the reason to give if the operation's time runs out.
    Wait(Duration, String),
    /// A failure that retrying cannot change, whatever its code.
    Refuse(Error),
}

pub(super) struct Operation {
    pub(super) call: Rc<Call>,
    /// The request's model, coerced.
    pub(super) input: Value,
    pub(super) state: State,
    pub(super) leases: Leases,
}

impl Operation {
    pub(super) fn new(call: Rc<Call>, input: Value, state: State) -> Self {
        Self { call, input, state, leases: Leases::default() }
    }

    pub(super) fn action(&self) -> Action {
        self.call.request.action
    }

    /// Once a stage has an identifier, the operation may call back, and a failed Create is rolled back.
    pub(super) fn enter(&mut self, stage: Stage) {
        if let Some(id) = stage.id() {
            self.call.schema().set_identifier(id, &mut self.input);
        }
        if let (Action::Create, Some(watch)) = (self.action(), self.call.watch) {
            watch.made(self.call.schema(), stage.id());
        }
        self.state.stage = stage;
    }

    /// Goes on from `stage` in the next invocation.
    pub(super) fn wait_in(&mut self, stage: Stage, delay: Duration, reason: impl Into<String>) -> Step {
        self.enter(stage);
        Step::Wait(delay, reason.into())
    }

    /// Whether a read that starts now shows every write that the operation knows of.
    pub(super) fn trusts_reads(&self) -> bool {
        self.call.clock.now() >= self.state.trust_at
    }

    pub(super) fn record(&self) -> Option<&Record> {
        self.leases.record.as_ref().map(|held| &held.value)
    }

    pub(super) fn record_mut(&mut self) -> Option<&mut Record> {
        self.leases.record.as_mut().map(|held| &mut held.value)
    }

    /// The resource has been seen to be gone.
    pub(super) fn mark_deleted(&mut self) {
        if let Some(record) = self.record_mut() {
            record.mark_deleted();
        }
    }

    pub(super) async fn conclude(mut self, step: Result<Step>) -> Response {
        let mut step = self.within_budgets(step);
        if let Err(error) = guard(self.call.deadlines.releasing, self.release(&step)).await {
            tracing::warn!("could not write to the context table: {error}");
            // Success must be on record, or a late duplicate would act again. Other leases end by themselves.
            if matches!(step, Step::Done(_)) {
                step = self.within_budgets(Err(error));
            }
        }
        let made = self.state.stage.id().filter(|_| self.action() == Action::Create);
        let made = made.map(|id| self.call.schema().model_of(id));
        let secrets = std::sync::Arc::clone(&self.call.secrets);
        self.respond(step).unwrap_or_else(|error| Response::failed(&error, &secrets, made))
    }

    /// Turns a transient error into a wait, and a wait into a failure once the time for it is used up.
    fn within_budgets(&mut self, step: Result<Step>) -> Step {
        let (clock, timeout) = (&self.call.clock, self.call.schema().timeout(self.action()));
        let time_left = clock.until(self.state.started.saturating_add(millis(timeout - TIMEOUT_MARGIN)));
        match step {
            Ok(Step::Wait(_, reason)) if time_left.is_zero() => {
                let message = format!("gave up after {} minutes: {reason}", timeout.as_secs() / 60);
                Step::Refuse(Error::new(ErrorCode::NotStabilized, message))
            }
            Ok(Step::Wait(delay, reason)) => {
                self.state.failing_since = None;
                Step::Wait(delay.min(time_left), reason)
            }
            Ok(step) => step,
            Err(error) if error.code.is_retriable() && self.state.stage.id().is_some() => {
                let failing_for = clock.since(*self.state.failing_since.get_or_insert(clock.now()));
                if failing_for >= RETRY_FOR || time_left.is_zero() {
                    return Step::Refuse(error);
                }
                tracing::warn!("will try again: {error}");
                // A handler that failed may have made some of its calls, and must see them when it runs again.
                let lag = clock.until(self.state.trust_at).min(self.call.definition.read_lag);
                Step::Wait(backoff(failing_for).max(lag).min(time_left), error.message)
            }
            Err(error) => Step::Refuse(error),
        }
    }

    /// Records a final outcome, and ends every lease.
    async fn release(&mut self, step: &Step) -> Result<()> {
        let Some(ledger) = &self.call.ledger else { return Ok(()) };
        let outcome = match step {
            Step::Done(_) => Some(Outcome::Succeeded),
            Step::Refuse(error) if !error.code.is_retriable() => {
                Some(Outcome::failed(presentable(error, &self.call.secrets)))
            }
            _ => None,
        };
        // Delivered again, a Create that ended without a resource must not make one. An open intent stays listed.
        if let (Some(attempt), Some(Outcome::Failed(error)), None) =
            (&mut self.leases.attempt, &outcome, self.state.stage.id())
        {
            attempt.value.refusal.get_or_insert_with(|| error.clone());
        }
        if let Some(record) = &mut self.leases.record {
            record.value.changed = Some(self.call.clock.now());
            record.value.trust_at = outcome.is_none().then_some(self.state.trust_at);
            if let Some(outcome) = outcome {
                record.value.finish(outcome);
            }
        }
        self.leases.release(ledger).await
    }

    fn respond(mut self, step: Step) -> Result<Response> {
        let schema = self.call.schema();
        match step {
            Step::Refuse(error) => Err(error),
            Step::Enter(_) => Err(Error::internal("the operation stopped between two steps")),
            Step::Done(_) if self.action() == Action::Delete => Ok(Response::Success { resource_model: None }),
            Step::Done(seen) => {
                if let Some(mut seen) = seen {
                    // The answer repeats the resource's own tags, without the stack's or anyone else's.
                    if let Some(tagging) = &self.call.definition.tagging {
                        tagging.strip(&mut seen);
                    }
                    schema.complete(&mut self.input, seen);
                }
                schema.strip(Trait::WriteOnly, &mut self.input);
                Ok(Response::Success { resource_model: Some(self.input) })
            }
            Step::Wait(delay, _) => {
                let callback_context = self.state.encode()?;
                if callback_context.to_string().len() + self.input.to_string().len() > MAX_PAYLOAD_BYTES * 9 / 10 {
                    return Err(Error::internal("the model and the callback context are too large for a 6 MB event"));
                }
                let callback_delay_seconds = millis(delay).div_ceil(1000).max(1);
                // This model is the next invocation's input, so its write-only values stay.
                Ok(Response::InProgress { callback_context, callback_delay_seconds, resource_model: self.input })
            }
        }
    }
}
