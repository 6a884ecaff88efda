//! Plays the registry's part for one operation: builds its requests, and waits out its callbacks.
//!
//! It knows no more than the registry would: the callback context is passed on unread.

use std::time::Duration;

use cfn_resource_schema::{Action, ErrorCode, Schema};
use serde_json::Value;

use super::{Event, Failed};
use crate::{
    Error, Result,
    call::Watch,
    clock::{Clock, backoff},
    net::variable,
    provider::Responder,
    wire::{
        request::{Credentials, Request, RequestData},
        response::Response,
    },
};

/// A self-hosted function has no `SetTypeConfiguration`.
const CONFIGURATION_VARIABLE: &str = "CFN_TYPE_CONFIGURATION";

/// The lifecycle cannot call back before it has an identifier, so such failures are retried here. This outlasts the
/// lease of a delivery that crashed.
const RETRY_FOR: Duration = Duration::from_secs(300);
/// No invocation starts with less time than this.
const SHORTEST_INVOCATION: Duration = Duration::from_millis(500);

/// What is asked of the lifecycle.
#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    Create,
    Read,
    Update {
        previous: &'a Value,
    },
    Delete,
    /// Stop the Create that the stack no longer waits for, and delete what it made.
    Cancel,
}

pub(super) struct Operations<'a> {
    pub(super) responder: &'a Responder,
    pub(super) event: &'a Event,
    pub(super) watch: Option<&'static dyn Watch>,
    pub(super) clock: Clock,
    pub(super) deadline: u64,
}

impl Operations<'_> {
    pub(super) fn schema(&self) -> &Schema {
        &self.responder.definition.schema
    }

    /// Returns the final model, which is null after a Delete.
    pub(super) async fn run(&self, task: Task<'_>, mut model: Value) -> Result<Value, Failed> {
        let (clock, started) = (&self.clock, self.clock.now());
        let (mut context, mut made) = (Value::Null, None);
        let identify = |model: &Value| self.schema().identify(model).filter(|_| matches!(task, Task::Create));
        loop {
            let request = self.request(task, model.clone(), context.clone())?;
            let answer = self.responder.answer(request, clock.clone(), clock.until(self.deadline), self.watch).await;
            let (delay, if_too_late) = match answer {
                Response::InProgress { callback_context, callback_delay_seconds, resource_model } => {
                    made = identify(&resource_model);
                    (context, model) = (callback_context, resource_model);
                    (Duration::from_secs(callback_delay_seconds), too_slow())
                }
                Response::Failed { error_code, message, resource_model } => {
                    let error = Error::new(error_code, message);
                    let is_early = context.is_null() && resource_model.is_none() && clock.since(started) < RETRY_FOR;
                    if !(is_early && error_code.is_retriable()) {
                        return Err(Failed::leaving(resource_model.as_ref().and_then(identify), error));
                    }
                    (backoff(clock.since(started)), error)
                }
                Response::Success { resource_model } => return Ok(resource_model.unwrap_or_default()),
                Response::Page { .. } | Response::Command { .. } => return Ok(Value::Null),
            };
            if delay + SHORTEST_INVOCATION > clock.until(self.deadline) {
                return Err(Failed::leaving(made, if_too_late));
            }
            clock.sleep(delay).await;
        }
    }

    /// As [`Self::run`], for a task to which a missing resource is no failure.
    pub(super) async fn run_if_present(&self, task: Task<'_>, model: Value) -> Result<Option<Value>, Failed> {
        match self.run(task, model).await {
            Err(failed) if failed.error.code == ErrorCode::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    fn request(&self, task: Task, model: Value, context: Value) -> Result<Request> {
        let (region, account) = self.event.place()?;
        let (action, previous, rollback) = match task {
            Task::Create => (Action::Create, Value::Null, None),
            Task::Read => (Action::Read, Value::Null, None),
            Task::Update { previous } => (Action::Update, previous.clone(), None),
            // A Delete with a real identifier is never for a Create that made nothing: that reports the marker.
            Task::Delete => (Action::Delete, Value::Null, Some(false)),
            Task::Cancel => (Action::Delete, Value::Null, Some(true)),
        };
        Ok(Request {
            action,
            // Lambda repeats it when it delivers the event again.
            token: self.event.request_id.clone(),
            account: account.into(),
            region: region.into(),
            stack_id: Some(self.event.stack_id.clone()),
            callback_context: context,
            next_token: None,
            rollback,
            cancels_create: matches!(task, Task::Cancel),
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
