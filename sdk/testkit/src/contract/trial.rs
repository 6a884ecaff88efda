//! The moves that scenarios are made of.

use std::{collections::BTreeSet, mem};

use anyhow::{Context, Result, bail, ensure};
use cfn_resource_schema::{Action, ErrorCode, Identifier, Schema};
use serde_json::Value;

use super::Inputs;
use crate::{Driver, Operation, ProgressEvent, Request, Status, with_identifier};

/// One run of one scenario. It remembers what it made, so that it can delete it.
pub(crate) struct Trial<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) inputs: &'a Inputs,
    driver: &'a Driver<'a>,
    operations: Vec<Operation>,
    made: BTreeSet<Identifier>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(driver: &'a Driver<'a>, inputs: &'a Inputs) -> Self {
        Self { schema: driver.host().schema(), inputs, driver, operations: Vec::new(), made: BTreeSet::new() }
    }

    pub(crate) fn take_operations(&mut self) -> Vec<Operation> {
        mem::take(&mut self.operations)
    }

    /// Takes note of an operation that has run.
    pub(crate) fn record(&mut self, operation: Operation) {
        self.track(&operation);
        self.operations.push(operation);
    }

    pub(crate) fn has_made(&self, id: &Identifier) -> bool {
        self.made.contains(id)
    }

    /// Runs an operation that must keep the wire rules, and may succeed or fail.
    pub(crate) async fn attempt(&mut self, request: Request) -> Result<ProgressEvent> {
        let operation = self.driver.run(request).await?;
        let conclusion = operation.conclusion().cloned();
        self.record(operation);
        conclusion
    }

    pub(crate) async fn succeed(&mut self, request: Request) -> Result<ProgressEvent> {
        let action = request.action.as_str();
        let event = self.attempt(request).await?;
        ensure!(event.status == Status::Success, "{action} must succeed, but gave {event}");
        Ok(event)
    }

    pub(crate) async fn fail(&mut self, request: Request, code: ErrorCode) -> Result<ProgressEvent> {
        let action = request.action.as_str();
        let event = self.attempt(request).await?;
        ensure!(event.failed_with(code), "{action} must fail with {}, but gave {event}", code.as_str());
        Ok(event)
    }

    /// Runs an operation that must succeed, and returns its model.
    pub(crate) async fn model_from(&mut self, request: Request) -> Result<Value> {
        self.succeed(request).await?.model().cloned().context("the result has no model")
    }

    /// Creates the create input, and returns the identifier and the result.
    pub(crate) async fn create(&mut self) -> Result<(Identifier, Value)> {
        let model = self.model_from(self.create_request()).await?;
        Ok((self.schema.identify(&model).context("CREATE gave no primary identifier")?, model))
    }

    /// Creates a resource and deletes it again.
    pub(crate) async fn create_and_delete(&mut self) -> Result<Identifier> {
        let (id, _) = self.create().await?;
        self.succeed(self.by_id(Action::Delete, &id)).await?;
        Ok(id)
    }

    pub(crate) async fn is_listed(&mut self, id: &Identifier) -> Result<bool> {
        Ok(self.listed(&with_identifier(self.schema, &self.inputs.create, id)).await?.contains(id))
    }

    /// What List shows beside a resource like `model`.
    pub(crate) async fn listed(&mut self, model: &Value) -> Result<BTreeSet<Identifier>> {
        let event = self.succeed(Request::new(Action::List, self.list_filter(model))).await?;
        Ok(event.models().iter().filter_map(|model| self.schema.identify(model)).collect())
    }

    pub(crate) fn create_request(&self) -> Request {
        Request::new(Action::Create, self.inputs.create.clone())
    }

    /// Like a stack's: the old and the new template's properties, each with the identifier.
    pub(crate) fn update_request(&self, id: &Identifier) -> Request {
        let Inputs { create, update, .. } = self.inputs;
        Request::update(with_identifier(self.schema, create, id), with_identifier(self.schema, update, id))
    }

    pub(crate) fn by_id(&self, action: Action, id: &Identifier) -> Request {
        Request::new(action, self.schema.model_of(id))
    }

    /// Requires `observed` to have all that `input` asked for, as a stack would have sent it.
    pub(crate) fn expect_input(&self, input: &Value, observed: &Value, complaint: &str) -> Result<()> {
        self.expect_match(&self.driver.as_received(input), observed, complaint)
    }

    pub(crate) fn expect_match(&self, expected: &Value, observed: &Value, complaint: &str) -> Result<()> {
        let show = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), Value::to_string);
        let differences: String = (self.schema.unmet(expected, observed).iter())
            .map(|change| format!("\n  {}: expected {}, found {}", change.path, show(&change.old), show(&change.new)))
            .collect();
        if !differences.is_empty() {
            bail!("{complaint}:{differences}");
        }
        Ok(())
    }

    /// Deletes what is left, and returns what went wrong.
    pub(crate) async fn clean_up(&mut self) -> Vec<String> {
        let mut problems = Vec::new();
        for id in mem::take(&mut self.made) {
            match self.attempt(self.by_id(Action::Delete, &id)).await {
                Ok(event) if is_gone(&event) => {}
                Ok(event) => problems.push(format!("could not clean up {id}: DELETE gave {event}")),
                Err(error) => problems.push(format!("could not clean up {id}: {error:#}")),
            }
        }
        problems
    }

    /// The model's values for the properties that List requires.
    fn list_filter(&self, model: &Value) -> Value {
        let required = self.schema.document()["handlers"]["list"]["handlerSchema"]["required"].as_array();
        let names = required.into_iter().flatten().filter_map(Value::as_str);
        Value::Object(names.filter_map(|name| Some((name.into(), model.get(name)?.clone()))).collect())
    }

    fn track(&mut self, operation: &Operation) {
        let outcome = operation.outcome.as_ref();
        let reported = operation.identifiers(self.schema);
        match operation.request.action {
            // What was there before is not ours to delete, whatever the handler reported.
            Action::Create if outcome.is_ok_and(|event| event.failed_with(ErrorCode::AlreadyExists)) => {}
            Action::Create => self.made.extend(reported),
            // Scenarios update only what they made or saw to be absent, so this catches an upsert.
            Action::Update if outcome.is_ok_and(|event| event.status == Status::Success) => self.made.extend(reported),
            Action::Delete if outcome.is_ok_and(is_gone) => {
                let deleted = self.schema.identify(&operation.request.model);
                self.made.retain(|id| Some(id) != deleted.as_ref());
            }
            _ => {}
        }
    }
}

pub(crate) fn is_gone(event: &ProgressEvent) -> bool {
    event.status == Status::Success || event.failed_with(ErrorCode::NotFound)
}
