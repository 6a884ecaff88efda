//! One run of one case: the moves that scenarios are made of, and what Read and List must show.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{Action, ErrorCode, Identifier, Schema};
use serde_json::Value;

use super::{
    Job,
    case::{Case, Point, Points, Sequel},
    pilot::Pilot,
};
use crate::{
    ContextKind, Driver, Handler, Operation, ProgressEvent, Request, Status,
    contract::{Inputs, Trial, is_gone},
    key_of,
};

/// What a rehearsal learns about a scenario.
#[derive(Clone, Default)]
pub(super) struct Findings {
    pub(super) points: Vec<Point>,
    /// Properties that keep their value when an Update leaves them out.
    pub(super) lasting: BTreeSet<String>,
}

pub(super) struct Stage<'a> {
    pub(super) case: &'a Case,
    pub(super) handler: &'a Handler,
    pub(super) schema: &'a Schema,
    pub(super) inputs: &'a Inputs,
    pub(super) driver: &'a Driver<'a>,
    pub(super) trial: Trial<'a>,
    pub(super) pilot: Pilot<'a>,
    pub(super) findings: Findings,
    /// What List showed before the case, which is not ours to judge or delete.
    bystanders: Option<BTreeSet<Identifier>>,
    /// Every identifier that the case has met.
    known: BTreeSet<Identifier>,
}

impl<'a> Stage<'a> {
    pub(super) fn new(job: &'a Job<'a>, handler: &'a Handler, driver: &'a Driver<'a>) -> Self {
        let (case, inputs, findings) = (&job.case, job.inputs, job.findings.clone());
        let (trial, pilot) = (Trial::new(driver, inputs), Pilot::new(driver));
        let (schema, known) = (&handler.schema, BTreeSet::new());
        Self { case, handler, schema, inputs, driver, trial, pilot, findings, bystanders: None, known }
    }

    pub(super) fn has_context(&self) -> bool {
        self.handler.context != ContextKind::None
    }

    pub(super) async fn note_bystanders(&mut self) -> Result<()> {
        self.bystanders = Some(self.present().await?);
        Ok(())
    }

    /// Runs the operation that the case is about. An answer may be missing, but none may break a wire rule.
    pub(super) async fn disturb(&mut self, request: Request) -> Result<Operation> {
        let operation = self.pilot.disturb(request, self.case.strike.clone(), self.case.sequel).await?;
        let mut points = Points::default();
        self.findings.points = operation.calls().map(|call| points.add(call)).collect();
        self.record(&operation);
        operation.keeps_wire_rules()?;
        if !self.gave_up() {
            operation.conclusion()?;
        }
        Ok(operation)
    }

    /// Whether the fault struck and nothing was redelivered.
    pub(super) fn gave_up(&self) -> bool {
        self.pilot.has_struck && self.case.sequel == Sequel::GiveUp
    }

    /// Runs an operation that must come to an end, and may succeed or fail.
    pub(super) async fn follow(&mut self, request: Request) -> Result<(ProgressEvent, Operation)> {
        let operation = self.pilot.follow(request).await?;
        self.record(&operation);
        Ok((operation.conclusion()?.clone(), operation))
    }

    pub(super) async fn create(&mut self, input: &Value) -> Result<Identifier> {
        let (event, operation) = self.follow(Request::new(Action::Create, input.clone())).await?;
        ensure!(event.status == Status::Success, "CREATE must succeed, but gave {event}");
        self.reported(&operation)?.context("CREATE gave no primary identifier")
    }

    /// Runs a Delete, which a stack also takes for done if it gives `NotFound`.
    pub(super) async fn delete(&mut self, request: Request) -> Result<()> {
        let which = if request.rollback { "the rollback's DELETE" } else { "DELETE" };
        let (event, _) = self.follow(request).await?;
        ensure!(is_gone(&event), "{which} must succeed or give NotFound, but gave {event}");
        Ok(())
    }

    /// The one identifier in an operation's answers.
    pub(super) fn reported(&self, operation: &Operation) -> Result<Option<Identifier>> {
        let mut reported: BTreeSet<_> = operation.identifiers(self.schema).collect();
        ensure!(reported.len() <= 1, "doubled: one CREATE reported {}", listing(&reported));
        Ok(reported.pop_first())
    }

    /// What exists beside `expected` and the bystanders, all of which must exist.
    pub(super) async fn strays(&mut self, expected: &[&Identifier]) -> Result<BTreeSet<Identifier>> {
        let mut present = self.present().await?;
        for id in self.bystanders.iter().flatten().chain(expected.iter().copied()) {
            ensure!(present.remove(id), "vanished: {id} is no longer listed");
        }
        self.known.extend(present.iter().cloned());
        for id in self.known.clone() {
            if !expected.contains(&&id) && !present.contains(&id) && self.read(&id).await?.is_some() {
                present.insert(id);
            }
        }
        Ok(present)
    }

    /// Requires that `expected` exists, and nothing else.
    pub(super) async fn expect_only(&mut self, expected: &[&Identifier]) -> Result<()> {
        let strays = self.strays(expected).await?;
        ensure!(strays.is_empty(), "leaked: {} exists, and no stack has it", listing(&strays));
        Ok(())
    }

    /// Requires that `id` is the only resource, and that it matches `input`. Returns what Read gave.
    pub(super) async fn expect_survivor(&mut self, id: &Identifier, input: &Value) -> Result<Value> {
        let model = self.read(id).await?.with_context(|| format!("vanished: READ of {id} gives NotFound"))?;
        self.trial.expect_input(input, &model, &format!("{id} differs from its input"))?;
        self.expect_only(&[id]).await?;
        Ok(model)
    }

    pub(super) async fn read(&mut self, id: &Identifier) -> Result<Option<Value>> {
        self.read_by(self.schema.model_of(id)).await
    }

    /// Deletes what a failed case has left.
    pub(super) async fn clean_up(&mut self) -> Result<()> {
        self.pilot.outwait_leases()?;
        let Some(bystanders) = self.bystanders.clone() else { return Ok(()) };
        let present = self.present().await?;
        for id in &(&present | &self.known) - &bystanders {
            // Without List, what a refused Create reported may be a stranger's.
            if self.trial.has_made(&id) || self.schema.has_handler(Action::List) {
                self.delete(self.trial.by_id(Action::Delete, &id)).await?;
            }
        }
        self.expect_only(&[]).await
    }

    pub(super) fn record(&mut self, operation: &Operation) {
        self.known.extend(operation.identifiers(self.schema));
        self.trial.record(operation.clone());
    }

    async fn read_by(&mut self, key: Value) -> Result<Option<Value>> {
        let event = self.trial.attempt(Request::new(Action::Read, key)).await?;
        if event.failed_with(ErrorCode::NotFound) {
            return Ok(None);
        }
        ensure!(event.status == Status::Success, "READ must succeed or give NotFound, but gave {event}");
        Ok(event.model().cloned())
    }

    /// What List shows or, for a type without List, what Read finds under the names that the case knows.
    async fn present(&mut self) -> Result<BTreeSet<Identifier>> {
        if self.schema.has_handler(Action::List) {
            return self.trial.listed(&self.inputs.create).await;
        }
        let names = [&self.inputs.create, &self.inputs.update].map(|input| key_of(self.schema, input));
        let ids: Vec<_> = self.known.iter().map(|id| self.schema.model_of(id)).collect();
        let mut present = BTreeSet::new();
        for key in names.into_iter().flatten().chain(ids) {
            present.extend(self.read_by(key).await?.and_then(|model| self.schema.identify(&model)));
        }
        Ok(present)
    }
}

pub(super) fn listing(ids: &BTreeSet<Identifier>) -> String {
    ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
