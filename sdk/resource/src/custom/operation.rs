//! Plays the registry's part for one operation: builds its requests, and waits out its callbacks.

use std::time::{Duration, SystemTime};

use cfn_resource_schema::{Action, ErrorCode, Schema};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Event, Setback};
use crate::{
    Error, Invocation, Provider, Resource, Result, Role,
    call::Watch,
    lifecycle::backoff,
    model::{IdentifierKind, definition::Definition},
    net::variable,
    wire::{
        request::{Credentials, Request, RequestData},
        response::Response,
        state::State,
    },
};

/// A self-hosted function has no `SetTypeConfiguration`.
const CONFIGURATION_VARIABLE: &str = "CFN_TYPE_CONFIGURATION";

/// The lifecycle cannot call back before it has an identifier, so such failures are retried here. This outlasts the
/// lease of a delivery that crashed.
const RETRY_FOR: Duration = Duration::from_secs(120);
/// No invocation starts with less time than this.
const SHORTEST_INVOCATION: Duration = Duration::from_millis(500);

pub(super) struct Operations<'a, R> {
    pub(super) provider: &'a Provider<R>,
    pub(super) event: &'a Event,
    pub(super) watch: &'static dyn Watch,
    pub(super) deadline: Instant,
}

impl<R: Resource> Operations<'_, R> {
    pub(super) fn schema(&self) -> &Schema {
        &self.provider.definition.schema
    }

    /// Returns the final model, which is null after a Delete.
    pub(super) async fn run(&self, action: Action, mut model: Value, previous: &Value) -> Result<Value, Setback> {
        let (started, mut context, mut made) = (Instant::now(), Value::Null, None);
        let identify = |model: &Value| self.schema().identify(model).filter(|_| action == Action::Create);
        loop {
            let request = self.request(action, model.clone(), previous.clone(), context.clone())?;
            let time_left = self.deadline.saturating_duration_since(Instant::now());
            let invocation = Invocation { now: SystemTime::now(), time_left };
            let (delay, if_too_late) = match self.provider.answer(request, invocation, Some(self.watch)).await {
                Response::InProgress { callback_context, callback_delay_seconds, resource_model } => {
                    let made_nothing = State::decode(&callback_context, self.schema(), 0)?.has_made_nothing();
                    made = identify(&resource_model).filter(|_| !made_nothing);
                    (context, model) = (callback_context, resource_model);
                    (Duration::from_secs(callback_delay_seconds), too_slow())
                }
                Response::Failed { error_code, message, resource_model } => {
                    let error = Error::new(error_code, message);
                    let is_early = context.is_null() && resource_model.is_none() && started.elapsed() < RETRY_FOR;
                    if !(is_early && self.may_repeat(action, &error)) {
                        return Err(Setback::leaving(resource_model.as_ref().and_then(identify), error));
                    }
                    (backoff(started.elapsed()), error)
                }
                Response::Success { resource_model } => return Ok(resource_model.unwrap_or_default()),
                Response::Page { .. } | Response::Command { .. } => return Ok(Value::Null),
            };
            if delay + SHORTEST_INVOCATION > self.deadline.saturating_duration_since(Instant::now()) {
                return Err(Setback::leaving(made, if_too_late));
            }
            sleep(delay).await;
        }
    }

    /// As [`Self::run`], for an action to which a missing resource is no failure.
    pub(super) async fn run_if_present(&self, action: Action, model: Value) -> Result<Option<Value>, Setback> {
        match self.run(action, model, &Value::Null).await {
            Err(setback) if setback.error.code == ErrorCode::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// A Create that may have taken effect is repeated only if it would find what it made.
    fn may_repeat(&self, action: Action, error: &Error) -> bool {
        let Definition { role, identifier, .. } = *self.provider.definition;
        let is_safe = action != Action::Create
            || R::CREATE_IS_IDEMPOTENT
            || role != Role::None
            || identifier == IdentifierKind::Chosen;
        error.code.is_retriable() && (is_safe || !error.is_ambiguous())
    }

    fn request(&self, action: Action, model: Value, previous: Value, context: Value) -> Result<Request> {
        let (region, account) = self.event.place()?;
        Ok(Request {
            action,
            // Lambda repeats it when it delivers the event again.
            token: self.event.request_id.clone(),
            account: account.into(),
            region: region.into(),
            stack_id: Some(self.event.stack_id.clone()),
            callback_context: context,
            next_token: None,
            // A Delete with a real identifier is never for a Create that was turned away: that reports the marker.
            rollback: (action == Action::Delete).then_some(false),
            is_custom: true,
            command: Value::Null,
            data: RequestData {
                resource_properties: model,
                previous_resource_properties: previous,
                type_configuration: configuration()?,
                logical_resource_id: Some(self.event.logical_resource_id.clone()),
                // The function is the user's own, and so is its role.
                caller_credentials: Some(Credentials {
                    access_key_id: variable("AWS_ACCESS_KEY_ID"),
                    secret_access_key: variable("AWS_SECRET_ACCESS_KEY"),
                    session_token: variable("AWS_SESSION_TOKEN"),
                }),
                ..RequestData::default()
            },
        })
    }
}

fn configuration() -> Result<Value> {
    serde_json::from_str(variable(CONFIGURATION_VARIABLE).as_deref().unwrap_or("null")).map_err(|error| {
        Error::new(ErrorCode::InvalidTypeConfiguration, format!("{CONFIGURATION_VARIABLE} is not JSON: {error}"))
    })
}

fn too_slow() -> Error {
    let message = "the operation did not finish within the function's timeout, or the template's ServiceTimeout";
    Error::new(ErrorCode::NotStabilized, message)
}
