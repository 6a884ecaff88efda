//! What Create, Update and Delete share: calling a handler, and turning a step into a progress event.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use cfn_resource_schema::{Action, Identifier, Trait};
use serde_json::{Value, json};

use super::claims::Claims;
use crate::{
    Changes, Cx, Error, ErrorCode, Progress, ReadCx, Resource, Result, TagPlan,
    call::{Call, guard, millis},
    context::{
        documents::{Attempt, Outcome, Peers, Record},
        ledger::Held,
    },
    model::{from_json, to_json},
    wire::{
        request::MAX_PAYLOAD_BYTES,
        response::{Response, presentable},
        state::{Phase, State},
    },
};

/// How long transient errors may follow one another before the operation fails.
const RETRY_FOR: Duration = Duration::from_secs(10 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An operation gives up this long before its timeout, after which CloudFormation would not listen.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(10);

/// How an invocation ends, unless with an error.
pub(super) enum Step {
    /// With what Read last saw, if there is a resource.
    Done(Option<Value>),
    /// With the reason to give if the operation's time runs out.
    Wait(Duration, String),
    /// A failure that retrying cannot change, whatever its code.
    Refuse(Error),
}

pub(super) struct Operation<R: Resource> {
    pub(super) call: Rc<Call<R>>,
    /// The request's model, coerced.
    pub(super) input: Value,
    pub(super) state: State,
    pub(super) record: Option<Held<Record>>,
    pub(super) attempt: Option<Held<Attempt>>,
    pub(super) claims: Claims,
    peers: BTreeMap<String, Held<Peers>>,
    /// What the handler passed to `Cx::created`.
    pub(super) created: Option<Identifier>,
}

impl<R: Resource> Operation<R> {
    pub(super) fn new(call: Rc<Call<R>>, input: Value, state: State) -> Self {
        Self {
            call,
            input,
            state,
            record: None,
            attempt: None,
            claims: Claims::default(),
            peers: BTreeMap::new(),
            created: None,
        }
    }

    pub(super) fn action(&self) -> Action {
        self.call.request.action
    }

    /// From here on the operation may call back, and a failed Create is rolled back.
    pub(super) fn set_id(&mut self, id: Option<Identifier>) {
        if let (Action::Create, Some(watch)) = (self.action(), self.call.watch) {
            watch.made(self.call.schema(), id.as_ref());
        }
        self.state.id = id;
    }

    /// Drops read-only values, which are not the user's to set, and checks the rest.
    pub(super) fn validate_input(&mut self) -> Result<()> {
        let schema = self.call.schema();
        schema.strip(Trait::ReadOnly, &mut self.input);
        schema.validate_input(&self.input).map_err(|violation| Error::invalid(format!("the property {violation}")))?;
        self.call.definition.tagging.iter().try_for_each(|tagging| tagging.validate(&self.input))?;
        self.call.definition.refuse_ignored_keys(&self.input)?;
        if !self.call.definition.may_drop_input {
            return Ok(());
        }
        // Serde passes over what belongs to another variant, and the handler would never see it.
        let is_blank = |value: &Value| [json!(""), json!([]), json!({}), json!(false), json!(0)].contains(value);
        let mut changes = schema.changes(&self.input, &self.understood()?).into_iter();
        match changes.find(|change| change.new.is_none() && !change.old.iter().all(is_blank)) {
            Some(lost) => Err(Error::invalid(format!("the property {} does not go with those beside it", lost.path))),
            None => Ok(()),
        }
    }

    /// The input as the model's Rust type spells it.
    pub(super) fn understood(&self) -> Result<Value> {
        to_json(&from_json::<R::Model>(&self.input, ErrorCode::InvalidRequest)?)
    }

    /// The desired state, with the identifier if there is one yet.
    pub(super) fn want(&mut self) -> Result<R::Model> {
        if let Some(id) = &self.state.id {
            self.call.schema().set_identifier(id, &mut self.input);
        }
        from_json(&self.input, ErrorCode::InvalidRequest)
    }

    /// Calls a Create, Update or Delete handler; `have` is what an Update changes. Returns the wait that it asked
    /// for, or moves on to settling.
    pub(super) async fn act(
        &mut self,
        have: Option<&Value>,
        handler: impl AsyncFnOnce(&R, &mut Cx<R>) -> Result<Progress<R>>,
    ) -> Result<Option<Step>> {
        let of_record = self.record.as_ref().map(|record| &record.value.context);
        let context = of_record.or(self.attempt.as_ref().map(|attempt| &attempt.value.context));
        let read = ReadCx { is_acting: true, ..ReadCx::new(&self.call, context.and_then(Option::as_ref))? };
        let callback = self.state.callback.as_deref().map(serde_json::from_str).transpose();
        let callback = callback
            .map_err(|_| Error::internal("the callback context is from another version of this resource type"))?;
        let all = have.map(|have| self.to_do(have)).unwrap_or_default();
        let changes = Changes { all, definition: Rc::clone(&self.call.definition) };
        let tags = if self.action() == Action::Delete { TagPlan::default() } else { self.tag_plan(have) };
        let mut cx = Cx {
            read,
            callback,
            changes,
            tags,
            record: self.record.take(),
            attempt: self.attempt.take(),
            peers: std::mem::take(&mut self.peers),
            created: None,
        };
        let progress = guard(self.call.deadlines.acting, handler(&self.call.resource, &mut cx)).await;
        (self.record, self.attempt, self.peers, self.created) = (cx.record, cx.attempt, cx.peers, cx.created);
        match progress? {
            Progress::Done => {
                self.state =
                    State { phase: Phase::Settle, callback: None, have: None, ..std::mem::take(&mut self.state) };
                Ok(None)
            }
            Progress::Wait { delay, callback } => {
                self.state.callback = Some(serde_json::to_string(&callback)?);
                Ok(Some(Step::Wait(delay, "the handler was still at work".into())))
            }
        }
    }

    pub(super) async fn conclude(mut self, step: Result<Step>) -> Response {
        self.state.uncertain |= self.state.phase == Phase::Checked && step.as_ref().is_err_and(Error::is_ambiguous);
        let mut step = self.within_budgets(step);
        if let Err(error) = guard(self.call.deadlines.releasing, self.release(&step)).await {
            tracing::warn!("could not write to the context table: {error}");
            // Success must be on record, or a late duplicate would act again. Other leases end by themselves.
            if matches!(step, Step::Done(_)) {
                step = self.within_budgets(Err(error));
            }
        }
        // The registry has been given a chosen identifier by now, and must get it again.
        let made_nothing = self.call.request.is_custom && self.state.has_made_nothing();
        let made = self.state.id.as_ref().filter(|_| self.action() == Action::Create && !made_nothing);
        let made = made.map(|id| self.call.schema().model_of(id));
        let secrets = std::sync::Arc::clone(&self.call.secrets);
        self.respond(step).unwrap_or_else(|error| Response::failed(&error, &secrets, made))
    }

    /// Turns a transient error into a wait, and a wait into a failure once the time for it is used up.
    fn within_budgets(&mut self, step: Result<Step>) -> Step {
        let now = self.call.clock.now();
        let timeout = self.call.schema().timeout(self.action());
        let time_left = (self.state.started + millis(timeout - TIMEOUT_MARGIN)).saturating_sub(now);
        let time_left = Duration::from_millis(time_left);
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
            Err(error) if error.code.is_retriable() && self.state.id.is_some() => {
                let failing_for = elapsed(&mut self.state.failing_since, now);
                if failing_for >= RETRY_FOR || time_left.is_zero() {
                    return Step::Refuse(error);
                }
                tracing::warn!("will try again: {error}");
                Step::Wait(backoff(failing_for).min(time_left), error.message)
            }
            Err(error) => Step::Refuse(error),
        }
    }

    /// Records a final outcome, and ends every lease.
    async fn release(&mut self, step: &Step) -> Result<()> {
        let call = Rc::clone(&self.call);
        let Some(ledger) = &call.ledger else { return Ok(()) };
        let outcome = match step {
            Step::Done(_) => Some(Outcome::Succeeded),
            Step::Refuse(error) if !error.code.is_retriable() => {
                Some(Outcome::failed(presentable(error, &call.secrets)))
            }
            _ => None,
        };
        let mut released = Ok(());
        if let Some(mut attempt) = self.attempt.take() {
            // An open intent may yet be recovered by the same token.
            let made_nothing =
                self.state.id.is_none() && attempt.value.intent.is_none() && self.claims.intent(&call.token).is_none();
            if let (Some(Outcome::Failed(error)), true) = (&outcome, made_nothing) {
                attempt.value = Attempt::refused(error.clone());
            }
            released = ledger.release(attempt).await;
        }
        released = released.and(self.claims.release(ledger).await);
        if let Some(mut record) = self.record.take() {
            outcome.into_iter().for_each(|outcome| record.value.finish(outcome));
            record.value.changed = Some(call.clock.now());
            released = released.and(ledger.release(record).await);
        }
        while let Some((_, peers)) = self.peers.pop_first() {
            released = released.and(ledger.release(peers).await);
        }
        released
    }

    fn respond(mut self, step: Step) -> Result<Response> {
        let schema = self.call.schema();
        if let Some(id) = &self.state.id {
            schema.set_identifier(id, &mut self.input);
        }
        match step {
            Step::Refuse(error) => Err(error),
            Step::Done(_) if self.action() == Action::Delete => Ok(Response::Success { resource_model: None }),
            Step::Done(seen) => {
                if let Some(mut seen) = seen {
                    // The answer repeats the resource's own tags, without the stack's or anyone else's.
                    self.call.definition.tagging.iter().for_each(|tagging| tagging.strip(&mut seen));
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

/// How long it has been `since`, which is set to `now` the first time.
pub(super) fn elapsed(since: &mut Option<u64>, now: u64) -> Duration {
    Duration::from_millis(now.saturating_sub(*since.get_or_insert(now)))
}

/// Grows with the time already spent, so it needs no count of attempts.
pub(crate) fn backoff(spent: Duration) -> Duration {
    (spent / 2).clamp(Duration::from_secs(1), LONGEST_PAUSE)
}
