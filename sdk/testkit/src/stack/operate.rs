//! Sends one operation to a handler, saving all that it takes to go on after a kill.

use anyhow::{Context, Result};
use cfn_resource_schema::{Action, ErrorCode, Identifier, Schema};
use serde_json::Value;

use super::{
    Stack,
    state::{Callback, Ending, Entry, Pending, Phase, Resource, Verb},
};
use crate::{Operation, Request, Status, Step, driver::Course, with_identifier};

/// Why an operation did not succeed.
pub(super) struct Failure {
    pub reason: String,
    pub is_not_updatable: bool,
}

pub(super) type Outcome = Result<(), Failure>;

impl Stack {
    /// Runs an operation. A failure of the handler is part of the outcome; an error is the stack's own.
    pub(super) async fn operate(&mut self, verb: Verb, resource: Resource, retain_replaced: bool) -> Result<Outcome> {
        let pending = Pending { verb, token: Request::new_token(), resource, retain_replaced, callback: None };
        self.record(Entry::Start(pending.clone()))?;
        self.finish(pending, "").await
    }

    /// Takes an interrupted operation to its end, with the token that it had.
    pub(super) async fn resume(&mut self) -> Result<Outcome> {
        match self.state.pending.clone() {
            Some(pending) => self.finish(pending, "resumed after an interruption").await,
            None => Ok(Ok(())),
        }
    }

    async fn finish(&mut self, pending: Pending, note: &str) -> Result<Outcome> {
        let (verb, action, logical_id) = (pending.verb, pending.verb.action().as_str(), &pending.resource.logical_id);
        self.tell(logical_id, &format!("{action}_IN_PROGRESS"), note);
        let request = self.request(&pending)?;
        let operation = self.follow(request, &pending.resource.type_name).await?;
        let outcome = match operation.conclusion() {
            Ok(event) if event.status == Status::Success => Ok(()),
            Ok(event) if verb == Verb::Delete && event.failed_with(ErrorCode::NotFound) => Ok(()),
            _ => Err(failure(&operation)),
        };
        let resource = &self.state.pending.as_ref().unwrap_or(&pending).resource;
        self.learn(resource);
        let id = resource.shown_id().to_owned();
        let (ending, status, detail) = match &outcome {
            Ok(()) => (Ending::Succeeded, "COMPLETE", &id),
            Err(failure) if failure.is_not_updatable => (Ending::Refused, "FAILED", &failure.reason),
            Err(failure) => (Ending::Failed, "FAILED", &failure.reason),
        };
        self.record(Entry::End(ending))?;
        self.tell(logical_id, &format!("{action}_{status}"), detail);
        Ok(outcome)
    }

    fn request(&self, Pending { verb, token, resource, callback, .. }: &Pending) -> Result<Request> {
        let schema = self.types.schema(&resource.type_name)?;
        let identified = |it: &Resource| anyhow::Ok(with_identifier(schema, &it.properties, &identifier(schema, it)?));
        let mut request = match verb {
            Verb::Create => Request::new(Action::Create, resource.properties.clone()),
            Verb::Delete => Request::new(Action::Delete, identified(resource)?),
            Verb::Update => {
                let previous =
                    self.state.resources.get(&resource.logical_id).context("the stack's state is damaged")?;
                let previous_stack_tags = previous.stack_tags.clone();
                Request { previous_stack_tags, ..Request::update(identified(previous)?, identified(resource)?) }
            }
        };
        if let Some(Callback { model, context }) = callback.clone() {
            (request.model, request.callback_context) = (model, context);
        }
        Ok(Request {
            token: token.clone(),
            rollback: self.state.phase == Phase::RollingBack,
            stack_tags: resource.stack_tags.clone(),
            origin: self.origin(&resource.logical_id),
            ..request
        })
    }

    /// Saves what each answer adds before the next event goes out.
    async fn follow(&mut self, request: Request, type_name: &str) -> Result<Operation> {
        let Self { types, journal, state, secrecy, .. } = self;
        let (schema, mut model, mut saved) = (types.schema(type_name)?, request.model.clone(), Ok(()));
        let mut save = |step: &Step| {
            let Ok(event) = &step.event else { return Ok(()) };
            if let Some(Pending { resource, .. }) =
                state.pending.as_ref().filter(|it| it.resource.physical_id.is_empty())
                && let Some(id) = event.model().and_then(|model| schema.identify(model))
            {
                let physical_id = id.to_physical_id();
                let is_secret = secrecy.is_secret_id(schema, resource, &physical_id);
                journal.record(state, Entry::Identified { physical_id, is_secret })?;
            }
            if event.status == Status::InProgress {
                model = event.model().unwrap_or(&model).clone();
                let context = event.json["callbackContext"].clone();
                journal.record(state, Entry::Progress(Callback { model: model.clone(), context }))?;
            }
            anyhow::Ok(())
        };
        let mut steering = |step: &Step| {
            saved = save(step);
            if saved.is_ok() { Course::Follow } else { Course::Stop }
        };
        let operation = types.driver(type_name)?.steer(request, &mut steering).await?;
        saved.map(|()| operation)
    }

    /// Reads by the identifier alone. `None` is a resource that is gone, and the inner error is why Read failed.
    ///
    /// Stack tags are not sent: a handler hides the tags that equal them, even if the template has them too.
    pub(super) async fn read(&self, resource: &Resource) -> Result<Result<Option<Value>, String>> {
        let schema = self.types.schema(&resource.type_name)?;
        let request = Request::new(Action::Read, schema.model_of(&identifier(schema, resource)?));
        let request = Request { origin: self.origin(&resource.logical_id), ..request };
        let operation = self.types.driver(&resource.type_name)?.run(request).await?;
        Ok(match operation.conclusion() {
            Ok(event) if event.status == Status::Success => Ok(event.model().cloned()),
            Ok(event) if event.failed_with(ErrorCode::NotFound) => Ok(None),
            _ => Err(failure(&operation).reason),
        })
    }
}

fn identifier(schema: &Schema, resource: &Resource) -> Result<Identifier> {
    let Resource { logical_id, type_name, .. } = resource;
    (schema.parse_physical_id(&resource.physical_id))
        .with_context(|| format!("the physical ID of {logical_id} no longer fits the schema of {type_name}"))
}

fn failure(operation: &Operation) -> Failure {
    match operation.conclusion() {
        Ok(event) => Failure {
            reason: ["errorCode", "message"].map(|key| event.json[key].as_str().unwrap_or_default()).join(": "),
            is_not_updatable: operation.request.action == Action::Update && event.failed_with(ErrorCode::NotUpdatable),
        },
        Err(error) => Failure { reason: error.to_string(), is_not_updatable: false },
    }
}
