//! The moves that scenarios are made of.

use std::{
    collections::BTreeSet,
    mem,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, bail, ensure};
use cfn_resource_schema::{Action, Change, ErrorCode, Identifier, MAY_BE_LEFT, NEVER_RECORDED, Schema};
use serde_json::Value;

use super::{Failure, Inputs};
use crate::{
    Driver, Host, Operation, ProgressEvent, Request, Status, Step,
    driver::{Course, Steering},
    key_of, with_identifier,
};

/// One run of one scenario. It remembers what it made, so that it can delete it.
pub(crate) struct Trial<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) inputs: &'a Inputs,
    /// Every set of the run, for scenarios that need a second resource.
    pub(super) sets: &'a [Inputs],
    pub(super) cancelled: Option<&'a AtomicBool>,
    pub(super) remarks: Vec<String>,
    driver: &'a Driver<'a>,
    operations: Vec<Operation>,
    made: BTreeSet<Identifier>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(driver: &'a Driver<'a>, inputs: &'a Inputs) -> Self {
        Self {
            schema: driver.host().schema(),
            inputs,
            sets: &[],
            cancelled: None,
            remarks: Vec::new(),
            driver,
            operations: Vec::new(),
            made: BTreeSet::new(),
        }
    }

    pub(super) fn host(&self) -> &'a Host {
        self.driver.host()
    }

    /// The operation that ran last.
    pub(super) fn latest(&self) -> Result<&Operation> {
        self.operations.last().context("no operation has run")
    }

    /// Has the clean-up delete these too.
    pub(super) fn own(&mut self, ids: impl IntoIterator<Item = Identifier>) {
        self.made.extend(ids);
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
        self.steer(request, &mut |_| Course::Follow).await
    }

    /// As [`Self::attempt`], but asks `steering` after each invocation.
    pub(super) async fn steer(&mut self, request: Request, steering: Steering<'_>) -> Result<ProgressEvent> {
        let cancelled = self.cancelled;
        let is_cancelled = || cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed));
        ensure!(!is_cancelled(), "the run was cancelled");
        let mut steering = |step: &Step| if is_cancelled() { Course::Stop } else { steering(step) };
        let operation = self.driver.steer(request, &mut steering).await?;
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
        let is_expected = event.failed_with(code) || code == ErrorCode::NotFound && self.is_absent(&event);
        ensure!(is_expected, "{action} must fail with {}, but gave {event}", code.as_str());
        Ok(event)
    }

    /// Whether an answer says that the resource does not exist, as far as its type can tell.
    ///
    /// A resource that exists only as its record, under a chosen identifier, may be on record in another table.
    pub(crate) fn is_absent(&self, event: &ProgressEvent) -> bool {
        event.failed_with(ErrorCode::NotFound)
            || event.json["message"].as_str().is_some_and(|it| it.contains(NEVER_RECORDED))
    }

    /// Runs an operation that must succeed, and returns its model.
    pub(crate) async fn model_from(&mut self, request: Request) -> Result<Value> {
        self.succeed(request).await?.model().cloned().context("the result has no model")
    }

    /// Creates the create input, and returns the identifier and the result.
    pub(crate) async fn create(&mut self) -> Result<(Identifier, Value)> {
        self.create_by(self.create_request()).await
    }

    pub(crate) async fn create_by(&mut self, request: Request) -> Result<(Identifier, Value)> {
        let model = self.model_from(request).await?;
        Ok((self.schema.identify(&model).context("CREATE gave no primary identifier")?, model))
    }

    /// Reads a resource that must have all that `input` asked for.
    pub(super) async fn read_back(&mut self, id: &Identifier, input: &Value, complaint: &str) -> Result<Value> {
        let read = self.model_from(self.by_id(Action::Read, id)).await.context(complaint.to_owned())?;
        self.expect_input(input, &read, complaint)?;
        Ok(read)
    }

    /// Creates a resource and deletes it again.
    pub(crate) async fn create_and_delete(&mut self) -> Result<Identifier> {
        let (id, _) = self.create().await?;
        self.succeed(self.by_id(Action::Delete, &id)).await?;
        Ok(id)
    }

    pub(crate) async fn is_listed(&mut self, id: &Identifier) -> Result<bool> {
        Ok(self.listed_beside(id).await?.contains(id))
    }

    pub(super) async fn listed_beside(&mut self, id: &Identifier) -> Result<BTreeSet<Identifier>> {
        self.listed(&with_identifier(self.schema, &self.inputs.create, id)).await
    }

    /// Requires Read to find nothing under the names in the inputs.
    pub(super) async fn expect_absent(&mut self) -> Result<()> {
        for key in self.keys() {
            self.fail(Request::new(Action::Read, key), ErrorCode::NotFound).await?;
        }
        Ok(())
    }

    /// The identifiers that the inputs choose.
    pub(super) fn keys(&self) -> Vec<Value> {
        let inputs = [&self.inputs.create, &self.inputs.update];
        let mut keys: Vec<_> = inputs.into_iter().filter_map(|input| key_of(self.schema, input)).collect();
        keys.dedup();
        keys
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
        self.expect_match(&self.as_received(input), observed, complaint)
    }

    pub(super) fn as_received(&self, input: &Value) -> Value {
        self.driver.as_received(input)
    }

    pub(crate) fn expect_match(&self, expected: &Value, observed: &Value, complaint: &str) -> Result<()> {
        let (unmet, reasons) = self.schema.unmet_after_transforms(expected, observed);
        expect_none(unmet, &reasons.iter().fold(complaint.to_owned(), |text, reason| format!("{text}; {reason}")))
    }

    /// Deletes what is left, also after a cancellation, and returns what could not be deleted.
    pub(crate) async fn clean_up(&mut self) -> Vec<String> {
        self.cancelled = None;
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

pub(super) fn expect_none(differences: Vec<Change>, complaint: &str) -> Result<()> {
    if !differences.is_empty() {
        bail!(Failure { message: complaint.into(), differences });
    }
    Ok(())
}

pub(crate) fn is_gone(event: &ProgressEvent) -> bool {
    event.status == Status::Success || event.failed_with(ErrorCode::NotFound)
}

/// Whether an answer says that a resource may be left.
pub(crate) fn warns(event: &ProgressEvent) -> bool {
    // A stack takes `NotFound` for success, and shows nobody the message.
    !is_gone(event) && event.json["message"].as_str().is_some_and(|message| message.contains(MAY_BE_LEFT))
}
