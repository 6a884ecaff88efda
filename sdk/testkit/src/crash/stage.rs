//! One run of one case: the moves that scenarios are made of, and what Read and List must show.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{Action, Identifier, Schema};
use serde_json::Value;

use super::{
    Job,
    case::{Case, Disturbance, Intruder, Point, Points, Scenario, Sequel, World},
    cause::Cause,
    intrusion::interleave,
    pilot::Pilot,
};
use crate::{
    Driver, Handler, Operation, Origin, Request, Status, Step,
    contract::{Inputs, Trial, is_gone, warns},
    custom::Delivery,
    driver::Course,
    key_of,
};

/// What a rehearsal learns about a scenario.
#[derive(Clone, Default)]
pub(super) struct Findings {
    pub(super) points: Vec<Point>,
    pub(super) callbacks: usize,
    /// Properties that keep their value when an Update leaves them out.
    pub(super) lasting: BTreeSet<String>,
}

pub(super) struct Stage<'a> {
    pub(super) case: &'a Case,
    pub(super) handler: &'a Handler,
    pub(super) schema: &'a Schema,
    pub(super) inputs: &'a Inputs,
    pub(super) driver: &'a Driver<'a>,
    /// Has a context table of its own.
    pub(super) outsider: &'a Driver<'a>,
    pub(super) trial: Trial<'a>,
    pub(super) pilot: Pilot<'a>,
    pub(super) findings: Findings,
    /// What the case's intruder did.
    pub(super) intrusion: Option<Operation>,
    /// Whether an answer has said that something may be left.
    pub(super) has_warned: bool,
    pub(super) remarks: Vec<String>,
    /// What List showed before the case, which is not ours to judge or delete.
    bystanders: Option<BTreeSet<Identifier>>,
    /// Every identifier that the case has met.
    known: BTreeSet<Identifier>,
}

impl<'a> Stage<'a> {
    pub(super) fn new(job: &'a Job<'a>, handler: &'a Handler, driver: &'a Driver, outsider: &'a Driver) -> Self {
        Self {
            case: &job.case,
            handler,
            schema: &handler.schema,
            inputs: job.inputs,
            driver,
            outsider,
            trial: Trial::new(driver, job.inputs),
            pilot: Pilot::new(driver, &job.case),
            findings: job.findings.clone(),
            intrusion: None,
            has_warned: false,
            remarks: Vec::new(),
            bystanders: None,
            known: BTreeSet::new(),
        }
    }

    pub(super) async fn note_bystanders(&mut self) -> Result<()> {
        self.bystanders = Some(self.present().await?);
        Ok(())
    }

    /// Has reads show the present, and from then on lag as the case's world has it: for half the type's bound.
    pub(super) fn catch_up(&self) {
        let lag = if self.case.world == World::Tidy { Duration::ZERO } else { self.handler.read_lag / 2 };
        self.driver.host().set_lag(lag);
    }

    /// Runs the operation that the case is about. An answer may be missing, but none may break a wire rule.
    pub(super) async fn disturb(&mut self, request: Request, delivery: Delivery) -> Result<Operation> {
        let operation = match &self.case.disturbance {
            Disturbance::Intrusion { point, intruder } => {
                let intrusion = intrude(*intruder, self.case, self.inputs, self.driver, self.outsider);
                let subject = self.pilot.disturb(request, delivery);
                let (operation, intrusion) = interleave(self.driver.host(), point, subject, intrusion).await?;
                self.pilot.has_struck = intrusion.is_some();
                self.intrusion = intrusion;
                operation
            }
            _ => self.pilot.disturb(request, delivery).await?,
        };
        let mut points = Points::default();
        self.findings.points = operation.calls().map(|call| points.add(call)).collect();
        self.findings.callbacks = operation.events().filter(|event| event.status == Status::InProgress).count();
        self.record(&operation);
        if let Some(intrusion) = self.intrusion.clone() {
            self.record(&intrusion);
            intrusion.conclusion().context("the intruder's operation").context(Cause::Stuck)?;
        }
        operation.keeps_wire_rules()?;
        if !self.gave_up() {
            operation.conclusion().context(Cause::Stuck)?;
        }
        Ok(operation)
    }

    /// Whether the disturbance happened and nothing was redelivered.
    pub(super) fn gave_up(&self) -> bool {
        self.pilot.has_struck && self.case.sequel == Sequel::GiveUp
    }

    /// Runs an operation that must come to an end, and may succeed or fail.
    pub(super) async fn follow(&mut self, request: Request, delivery: Delivery) -> Result<Operation> {
        let operation = self.pilot.follow(request, delivery).await?;
        self.record(&operation);
        operation.conclusion().context(Cause::Stuck)?;
        Ok(operation)
    }

    /// Runs an operation as a stack that gives up on it: at the answer that follows its first call to the service.
    pub(super) async fn abandon(&mut self, request: Request) -> Result<Operation> {
        let mut course = |step: &Step| {
            let has_acted = step.invocation.calls.iter().any(|call| !call.is_context_store);
            if has_acted { Course::Stop } else { Course::Follow }
        };
        let operation = self.pilot.send(request, Delivery::default(), &mut course).await?;
        self.record(&operation);
        operation.conclusion()?;
        Ok(operation)
    }

    /// Runs a Create that nothing disturbs.
    pub(super) async fn create(&mut self, request: Request) -> Result<Identifier> {
        self.pilot.end_faults();
        let operation = self.follow(request, Delivery::default()).await?;
        let event = operation.conclusion()?;
        ensure!(event.status == Status::Success, "CREATE must succeed, but gave {event}");
        self.reported(&operation)?.context("CREATE gave no primary identifier")
    }

    /// Runs a Delete, which a stack also takes for done if it gives `NotFound`.
    pub(super) async fn delete(&mut self, request: Request) -> Result<()> {
        let operation = self.follow(request, Delivery::default()).await?;
        let event = operation.conclusion()?;
        Cause::Stuck.unless(is_gone(event), format!("DELETE must succeed or give NotFound, but gave {event}"))
    }

    /// Deletes a resource as a person would, whichever stack made it.
    pub(super) async fn remove(&mut self, id: &Identifier) -> Result<()> {
        self.pilot.outwait_leases()?;
        self.driver.host().set_lag(Duration::ZERO);
        let event = self.trial.attempt(self.trial.by_id(Action::Delete, id).through_cloud_control()).await?;
        Cause::Stuck.unless(is_gone(&event), format!("DELETE must succeed or give NotFound, but gave {event}"))
    }

    /// The one identifier in an operation's answers.
    pub(super) fn reported(&self, operation: &Operation) -> Result<Option<Identifier>> {
        let mut reported: BTreeSet<_> = operation.identifiers(self.schema).collect();
        Cause::Doubled.unless(reported.len() <= 1, format!("one CREATE reported {}", listing(&reported)))?;
        Ok(reported.pop_first())
    }

    /// What exists beside `expected` and the bystanders, all of which must exist.
    pub(super) async fn strays(&mut self, expected: &[&Identifier]) -> Result<BTreeSet<Identifier>> {
        let mut present = self.present().await?;
        for id in self.bystanders.iter().flatten().chain(expected.iter().copied()) {
            Cause::Vanished.unless(present.remove(id), format!("{id} is no longer listed"))?;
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
        Cause::Leaked.unless(strays.is_empty(), format!("{} exists, and no stack has it", listing(&strays)))
    }

    /// Requires that `id` exists and matches `input`. Returns what Read gave.
    pub(super) async fn expect_intact(&mut self, id: &Identifier, input: &Value) -> Result<Value> {
        let model = self.read(id).await?.with_context(|| format!("READ of {id} gives NotFound"));
        let model = model.context(Cause::Vanished)?;
        self.trial.expect_input(input, &model, &format!("{id} differs from its input")).context(Cause::Differs)?;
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
                self.remove(&id).await?;
            }
        }
        self.expect_only(&[]).await
    }

    pub(super) fn record(&mut self, operation: &Operation) {
        self.known.extend(operation.identifiers(self.schema));
        self.has_warned |= operation.outcome.as_ref().is_ok_and(warns);
        self.trial.record(operation.clone());
    }

    async fn read_by(&mut self, key: Value) -> Result<Option<Value>> {
        self.catch_up();
        let event = self.trial.attempt(Request::new(Action::Read, key)).await?;
        if self.trial.is_absent(&event) {
            return Ok(None);
        }
        ensure!(event.status == Status::Success, "READ must succeed or give NotFound, but gave {event}");
        Ok(event.model().cloned())
    }

    /// What List shows or, for a type without List, what Read finds under the names that the case knows.
    async fn present(&mut self) -> Result<BTreeSet<Identifier>> {
        self.catch_up();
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

async fn intrude(
    intruder: Intruder,
    case: &Case,
    inputs: &Inputs,
    driver: &Driver<'_>,
    outsider: &Driver<'_>,
) -> Result<Operation> {
    let input = if case.scenario == Scenario::Update { &inputs.update } else { &inputs.create };
    match intruder {
        Intruder::Stranger => outsider.run(Request::new(Action::Create, input.clone()).through_cloud_control()).await,
        Intruder::Rival => driver.run(from_another_stack(input)).await,
        Intruder::Cancellation => {
            let delete = Request::new(Action::Delete, input.clone());
            let delivery = Delivery::with_made_up_id(&delete);
            driver.steer_custom(delete, delivery, &mut |_| Course::Follow).await
        }
    }
}

pub(super) fn from_another_stack(input: &Value) -> Request {
    let origin = Origin { stack_name: "other".into(), ..Origin::default() };
    Request { origin, ..Request::new(Action::Create, input.clone()) }
}

pub(super) fn succeeded(operation: &Operation) -> bool {
    operation.outcome.as_ref().is_ok_and(|event| event.status == Status::Success)
}

pub(super) fn listing(ids: &BTreeSet<Identifier>) -> String {
    ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}
