//! Each operation around a fault, what a stack does next, and what must be true then.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{
    Action::{Delete, List, Read},
    ErrorCode, Identifier,
};
use serde_json::Value;

use super::{
    case::{Scenario, Sequel},
    pilot::wrote_to_store,
    stage::{Stage, listing},
};
use crate::{
    ContextKind, Contexts, Driver, IdentifierKind, Operation, Request, Status,
    contract::{Trial, is_gone},
    key_of,
};

const LATE: &str = "after a late duplicate of the first event";

impl Stage<'_> {
    /// Plays the case and, if it passes, leaves nothing behind. `outsider` has a context table of its own.
    pub(super) async fn play(&mut self, outsider: &Driver<'_>) -> Result<()> {
        self.note_bystanders().await?;
        match self.case.scenario {
            Scenario::Create => self.play_create().await?,
            Scenario::CreateTaken => self.play_create_taken(outsider).await?,
            Scenario::Update => self.play_update().await?,
            Scenario::Delete => self.play_delete().await?,
        }
        self.expect_inputs_free().await
    }

    async fn play_create(&mut self) -> Result<()> {
        let operation = self.disturb(self.trial.create_request()).await?;
        if self.case.strike.is_none() {
            let event = operation.conclusion()?;
            ensure!(event.status == Status::Success, "CREATE must succeed, but gave {event}");
        }
        let reported = self.reported(&operation)?;
        if let Some(id) = reported.as_ref().filter(|_| self.stands(&operation)) {
            self.expect_survivor(id, &self.inputs.create).await?;
            if self.create_late(&operation).await?.is_some() {
                self.expect_survivor(id, &self.inputs.create).await.context(LATE)?;
            }
            return self.remove(id).await;
        }
        self.roll_back_create(&operation, None).await
    }

    async fn play_create_taken(&mut self, outsider: &Driver<'_>) -> Result<()> {
        // A stranger's resource has no record, unless it exists only as one.
        let owner = if self.handler.context == ContextKind::Hint { outsider } else { self.driver };
        let mut stranger = Trial::new(owner, self.inputs);
        let (id, _) = stranger.create().await?;
        let read = stranger.by_id(Read, &id);
        let before = stranger.model_from(read.clone()).await?;

        let operation = self.disturb(self.trial.create_request()).await?;
        let is_refused = operation.outcome.as_ref().is_ok_and(|event| event.failed_with(ErrorCode::AlreadyExists));
        if self.case.strike.is_none() && !is_refused && key_of(self.schema, &self.inputs.create).is_none() {
            // Two resources may have the same input, so there is no name to take.
            self.findings.points.clear();
            return self.clean_up().await;
        }
        ensure!(!succeeded(&operation), "CREATE succeeded, although {id} had its name");
        ensure!(self.reported(&operation)?.as_ref() != Some(&id), "CREATE reported {id}, which it did not make");
        self.roll_back_create(&operation, Some(&id)).await?;

        let after = stranger.model_from(read).await.with_context(|| format!("{id} had the name first"))?;
        let complaint = format!("{id} had the name first, and was changed");
        stranger.expect_match(&before, &after, &complaint)?;
        ensure!(before == after, complaint);
        stranger.succeed(stranger.by_id(Delete, &id)).await.map(drop)
    }

    async fn play_update(&mut self) -> Result<()> {
        let (old, new) = (&self.inputs.create, &self.inputs.update);
        let id = self.create(old).await?;
        let operation = self.disturb(self.trial.update_request(&id)).await?;
        ensure!(self.case.strike.is_some() || succeeded(&operation), "UPDATE must succeed without a fault");
        let (wanted, unwanted) = if self.stands(&operation) {
            (new, old)
        } else {
            let Request { model, previous, .. } = operation.request.clone();
            let rollback = Request { rollback: true, ..Request::update(model, previous.unwrap_or_default()) };
            let (event, _) = self.follow(rollback).await?;
            ensure!(event.status == Status::Success, "the rollback's UPDATE must succeed, but gave {event}");
            (old, new)
        };
        self.expect_updated(&id, wanted, unwanted).await?;
        if self.is_remembered(&operation) {
            self.deliver_late(&operation).await?;
            self.expect_updated(&id, wanted, unwanted).await.context(LATE)?;
        }
        self.remove(&id).await
    }

    async fn play_delete(&mut self) -> Result<()> {
        let id = self.create(&self.inputs.create).await?;
        let operation = self.disturb(self.trial.by_id(Delete, &id)).await?;
        // Nothing rolls a Delete back: the user deletes the stack again.
        if !operation.outcome.as_ref().is_ok_and(is_gone) {
            self.delete(self.trial.by_id(Delete, &id)).await?;
        }
        self.expect_only(&[]).await?;
        if self.is_remembered(&operation) {
            let successor = self.create(&self.inputs.create).await.context("after the DELETE")?;
            self.deliver_late(&operation).await?;
            self.expect_survivor(&successor, &self.inputs.create).await.context(LATE)?;
            self.remove(&successor).await?;
        }
        Ok(())
    }

    /// Rolls a Create back, after which only `stranger` may exist.
    async fn roll_back_create(&mut self, create: &Operation, stranger: Option<&Identifier>) -> Result<()> {
        let rollback = |model| Request { rollback: true, ..Request::new(Delete, model) };
        let (reported, expected) = (self.reported(create)?, Vec::from_iter(stranger));
        match &reported {
            Some(id) => self.delete(rollback(self.schema.model_of(id))).await?,
            // Such a type cannot tell this Delete from a real one.
            None if self.handler.identifier == IdentifierKind::Chosen && !self.has_context() => {}
            None => self.delete(rollback(create.request.model.clone())).await?,
        }
        let mut orphans = BTreeSet::new();
        if reported.is_none() && self.gave_up() {
            orphans = self.strays(&expected).await?;
            ensure!(orphans.len() <= 1, "doubled: one CREATE made {}", listing(&orphans));
            if let Some(orphan) = orphans.first().filter(|_| self.has_context()) {
                self.expect_intent(orphan).await?;
            }
        } else {
            self.expect_only(&expected).await?;
        }

        let late = self.create_late(create).await?;
        if reported.is_none() {
            // A Create that never got to report may still do its work, but only once.
            if let Some(id) = late.clone().flatten() {
                ensure!(Some(&id) != stranger, "{LATE}: CREATE reported {id}, which it did not make");
                ensure!(orphans.iter().all(|it| *it == id), "{LATE}: doubled: {} and {id}", listing(&orphans));
                orphans.insert(id);
            }
            for id in &orphans {
                self.delete(rollback(self.schema.model_of(id))).await?;
            }
        }
        if late.is_some() {
            self.expect_only(&expected).await.context(LATE)?;
        } else if !orphans.is_empty() {
            self.expect_only(&expected).await.context("after a DELETE of the orphan")?;
        }
        Ok(())
    }

    /// The case has its own table, so any intent is its Create's.
    async fn expect_intent(&self, orphan: &Identifier) -> Result<()> {
        let listed = Contexts::new(self.driver).list().await?;
        // Killed after its last write, a Create leaves just what one that answered leaves, and that has no intent.
        let is_finished = (listed.records.iter())
            .any(|record| record.id == *orphan && record.standing == "live" && record.unfinished.is_none());
        ensure!(is_finished || !listed.intents.is_empty(), "leaked: {orphan} exists, and no intent is listed");
        Ok(())
    }

    /// Delivers a Create late if the type must bear that, and returns what it reported then.
    async fn create_late(&mut self, first: &Operation) -> Result<Option<Option<Identifier>>> {
        if !self.has_context() {
            return Ok(None);
        }
        let late = self.deliver_late(first).await?;
        let (before, after) = (self.reported(first)?, self.reported(&late)?);
        // With no identifier there was no Delete to overtake it, so a conflict is a lease.
        let is_locked_out = before.is_none() && late.conclusion()?.failed_with(ErrorCode::ResourceConflict);
        ensure!(!is_locked_out, "{LATE}: CREATE was still locked out");
        if let (Some(before), Some(after)) = (&before, &after) {
            ensure!(before == after, "{LATE}: doubled: one CREATE reported {before} and {after}");
        }
        Ok(Some(after))
    }

    async fn deliver_late(&mut self, first: &Operation) -> Result<Operation> {
        self.pilot.outwait_leases()?;
        let late = self.pilot.deliver_late(first).await?;
        self.record(&late);
        late.conclusion().context(LATE)?;
        Ok(late)
    }

    /// Whether the stack keeps what the operation did.
    fn stands(&self, operation: &Operation) -> bool {
        self.case.sequel == Sequel::Redeliver && succeeded(operation)
    }

    /// An event that left no trace in the store looks new when it comes late.
    fn is_remembered(&self, operation: &Operation) -> bool {
        self.has_context() && operation.calls().any(wrote_to_store)
    }

    /// Also requires that what only `unwanted` sets is gone, unless it stays without a fault too.
    async fn expect_updated(&mut self, id: &Identifier, wanted: &Value, unwanted: &Value) -> Result<()> {
        let model = self.expect_survivor(id, wanted).await?;
        for (name, value) in self.driver.as_received(unwanted).as_object().into_iter().flatten() {
            if wanted.get(name).is_none() && model.get(name) == Some(value) {
                if self.case.strike.is_none() {
                    self.findings.lasting.insert(name.clone());
                }
                ensure!(self.findings.lasting.contains(name), "{id} still has {name}, which its input leaves out");
            }
        }
        Ok(())
    }

    async fn remove(&mut self, id: &Identifier) -> Result<()> {
        self.pilot.outwait_leases()?;
        self.delete(self.trial.by_id(Delete, id)).await
    }

    /// Where List cannot show what is left in the service, a new Create meets it.
    async fn expect_inputs_free(&mut self) -> Result<()> {
        let is_blind = self.handler.context == ContextKind::Truth || !self.schema.has_handler(List);
        let inputs = match self.case.scenario {
            Scenario::Update if is_blind => vec![&self.inputs.create, &self.inputs.update],
            // That scenario has just done so.
            Scenario::Delete if self.case.sequel == Sequel::Redeliver && self.has_context() => vec![],
            _ if is_blind => vec![&self.inputs.create],
            _ => vec![],
        };
        for input in inputs {
            self.pilot.outwait_leases()?;
            let id = self.create(input).await.context("leaked: the same input cannot be created again")?;
            self.remove(&id).await?;
        }
        Ok(())
    }
}

fn succeeded(operation: &Operation) -> bool {
    operation.outcome.as_ref().is_ok_and(|event| event.status == Status::Success)
}
