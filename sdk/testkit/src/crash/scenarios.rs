//! Each operation around a disturbance, what a stack does next, and what must be true then.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{
    Action::{Delete, List},
    ErrorCode, Identifier,
};
use serde_json::Value;

use super::{
    case::{Intruder, Scenario, Sequel},
    cause::Cause,
    pilot::wrote_to_store,
    stage::{Stage, from_another_stack, listing, succeeded},
};
use crate::{
    ContextKind, Contexts, Operation, Request,
    contract::{is_gone, warns},
    custom::Delivery,
    key_of, with_identifier,
};

const LATE: &str = "after a late duplicate of the first event";

/// A resource that another stack or a stranger has, and what Read showed of it.
struct Theirs {
    id: Identifier,
    model: Value,
}

impl Stage<'_> {
    /// Plays the case and, if it passes, leaves nothing behind.
    pub(super) async fn play(&mut self) -> Result<()> {
        self.note_bystanders().await?;
        match self.case.scenario {
            Scenario::Create => self.play_create().await?,
            Scenario::CreateTaken => self.play_create_taken().await?,
            Scenario::CreateRollback => self.play_create_rollback().await?,
            Scenario::Update | Scenario::UpdateRollback => self.play_update().await?,
            Scenario::Delete => self.play_delete().await?,
        }
        self.expect_inputs_free().await
    }

    async fn play_create(&mut self) -> Result<()> {
        let create = self.disturb(self.trial.create_request(), Delivery::default()).await?;
        if self.case.is_rehearsal() {
            ensure!(succeeded(&create), "CREATE must succeed, but gave {}", create.conclusion()?);
        }
        if let Some(delete) = self.intrusion.take_if(|_| self.case.intruder() == Some(Intruder::Cancellation)) {
            expect_undone(&delete)?;
            return self.expect_nothing_unreported(&create, None).await;
        }
        let reported = self.reported(&create)?.filter(|_| self.stands(&create));
        let Some(id) = reported else {
            let (rollback, delivery) = self.rollback_of(&create)?;
            expect_undone(&self.follow(rollback, delivery).await?)?;
            let theirs = self.intruders_resource().await?;
            return self.expect_nothing_unreported(&create, theirs).await;
        };
        let theirs = self.intruders_resource().await?;
        let is_shared = theirs.as_ref().is_some_and(|theirs| theirs.id == id);
        Cause::Harmed.unless(!is_shared, format!("two CREATEs succeeded, and both have {id}"))?;
        let expected: Vec<&Identifier> = theirs.iter().map(|theirs| &theirs.id).chain([&id]).collect();
        self.expect_intact(&id, &self.inputs.create).await?;
        self.expect_only(&expected).await?;

        let late = self.deliver_late(&create).await?;
        let again = self.reported(&late)?.unwrap_or_else(|| id.clone());
        Cause::Doubled.unless(again == id, format!("one CREATE reported {id} and {again}")).context(LATE)?;
        self.expect_intact(&id, &self.inputs.create).await.context(LATE)?;
        self.expect_only(&expected).await.context(LATE)?;
        self.delete(self.delete_request(&id)).await?;
        self.expect_spared(theirs).await
    }

    async fn play_create_taken(&mut self) -> Result<()> {
        // A stranger's resource has no record, unless it exists only as one.
        let owner = if self.handler.context == ContextKind::Hint { self.outsider } else { self.driver };
        self.intrusion = Some(owner.run(self.trial.create_request().through_cloud_control()).await?);
        let theirs = self.intruders_resource().await?.context("the first CREATE must succeed")?;

        let create = self.disturb(self.trial.create_request(), Delivery::default()).await?;
        let is_refused = create.outcome.as_ref().is_ok_and(|event| event.failed_with(ErrorCode::AlreadyExists));
        if self.case.is_rehearsal() && !is_refused && key_of(self.schema, &self.inputs.create).is_none() {
            // Two resources may have the same input, so there is no name to take.
            (self.findings.points, self.findings.callbacks) = (Vec::new(), 0);
            return self.clean_up().await;
        }
        let id = &theirs.id;
        Cause::Harmed.unless(!succeeded(&create), format!("CREATE succeeded, although {id} had its name"))?;
        let is_claimed = self.reported(&create)?.as_ref() == Some(id);
        Cause::Harmed.unless(!is_claimed, format!("CREATE reported {id}, which it did not make"))?;
        let (rollback, delivery) = self.rollback_of(&create)?;
        expect_undone(&self.follow(rollback, delivery).await?)?;
        self.expect_nothing_unreported(&create, Some(theirs)).await
    }

    async fn play_create_rollback(&mut self) -> Result<()> {
        let create = self.abandon(self.trial.create_request()).await?;
        let (rollback, delivery) = self.rollback_of(&create)?;
        expect_undone(&self.disturb(rollback, delivery).await?)?;
        self.expect_nothing_unreported(&create, None).await
    }

    async fn play_update(&mut self) -> Result<()> {
        let (old, new) = (&self.inputs.create, &self.inputs.update);
        let id = self.create(self.trial.create_request()).await?;
        let request = self.trial.update_request(&id);
        let previous = request.previous.clone().unwrap_or_default();
        let rollback = Request { rollback: true, ..Request::update(request.model.clone(), previous) };

        let (update, rollback) = if self.case.scenario == Scenario::UpdateRollback {
            (self.abandon(request).await?, Some(self.disturb(rollback, Delivery::default()).await?))
        } else {
            let update = self.disturb(request, Delivery::default()).await?;
            ensure!(!self.case.is_rehearsal() || succeeded(&update), "UPDATE must succeed without a fault");
            match self.stands(&update) {
                true => (update, None),
                false => (update, Some(self.follow(rollback, Delivery::default()).await?)),
            }
        };
        if let Some(rollback) = &rollback {
            let problem = format!("the rollback's UPDATE must succeed, but gave {}", rollback.conclusion()?);
            Cause::Stuck.unless(succeeded(rollback), problem)?;
        }
        let (wanted, unwanted) = if rollback.is_some() { (old, new) } else { (new, old) };
        let theirs = self.intruders_resource().await?;
        let expected: Vec<&Identifier> = theirs.iter().map(|theirs| &theirs.id).chain([&id]).collect();
        self.expect_updated(&id, wanted, unwanted).await?;
        if rollback.is_none() || is_remembered(&update) {
            self.deliver_late(&update).await?;
            self.expect_updated(&id, wanted, unwanted).await.context(LATE)?;
        }
        self.expect_only(&expected).await?;
        self.pilot.end_faults();
        self.delete(Request::new(Delete, with_identifier(self.schema, wanted, &id))).await?;
        self.expect_spared(theirs).await
    }

    async fn play_delete(&mut self) -> Result<()> {
        let id = self.create(self.trial.create_request()).await?;
        let delete = self.disturb(self.trial.by_id(Delete, &id), Delivery::default()).await?;
        // Nothing rolls a Delete back: the user deletes the stack again.
        if !delete.outcome.as_ref().is_ok_and(is_gone) {
            self.delete(self.trial.by_id(Delete, &id)).await?;
        }
        let theirs = match self.intruders_resource().await? {
            Some(theirs) => Some(theirs),
            None => {
                self.expect_only(&[]).await?;
                self.pilot.end_faults();
                self.pilot.outwait_leases()?;
                self.intrusion = Some(self.driver.run(from_another_stack(&self.inputs.create)).await?);
                Some(
                    self.intruders_resource()
                        .await?
                        .context("its input cannot be created again")
                        .context(Cause::Leaked)?,
                )
            }
        };
        self.deliver_late(&delete).await?;
        self.expect_spared(theirs).await.context(LATE)
    }

    /// The Delete that a stack sends for a Create that it does not keep.
    fn rollback_of(&self, create: &Operation) -> Result<(Request, Delivery)> {
        let model = match self.reported(create)? {
            Some(id) => self.delete_request(&id).model,
            None => create.request.model.clone(),
        };
        let rollback = Request { rollback: true, ..Request::new(Delete, model) };
        let delivery = match create.outcome.as_ref().ok().and_then(|event| event.json["physicalResourceId"].as_str()) {
            Some(id) => Delivery { physical_id: Some(id.into()), loses_answer: false },
            None => Delivery::with_made_up_id(&rollback),
        };
        Ok((rollback, delivery))
    }

    /// Like a stack's: the template's properties, with the identifier.
    fn delete_request(&self, id: &Identifier) -> Request {
        Request::new(Delete, with_identifier(self.schema, &self.inputs.create, id))
    }

    /// After the rollback of `create`, at most one resource is left of it, and only one that someone was told of.
    async fn expect_nothing_unreported(&mut self, create: &Operation, theirs: Option<Theirs>) -> Result<()> {
        let expected: Vec<&Identifier> = theirs.iter().map(|theirs| &theirs.id).collect();
        let mut orphans = self.strays(&expected).await.context(Cause::Harmed)?;
        Cause::Doubled.unless(orphans.len() <= 1, format!("one CREATE made {}", listing(&orphans)))?;
        if let Some(orphan) = orphans.first() {
            let remark = self.account_for(orphan, create).await?;
            self.remarks.push(format!("a resource was left: {remark}"));
        }

        if is_remembered(create) {
            // A Create that never got to report may still do its work, but only once.
            let late = self.deliver_late(create).await?;
            let before = self.reported(create)?;
            let has_conflict = late.conclusion()?.failed_with(ErrorCode::ResourceConflict);
            // One that its rollback has overtaken gets a conflict too, but reports what it had made.
            let is_locked_out = self.reported(&late)?.is_none() && has_conflict;
            Cause::Stuck.unless(!is_locked_out, "CREATE was still locked out").context(LATE)?;
            if let Some(id) = self.reported(&late)?.filter(|_| before.is_none() && !has_conflict) {
                Cause::Harmed.unless(!expected.contains(&&id), format!("{LATE}, CREATE reported {id}"))?;
                orphans.insert(id);
                Cause::Doubled.unless(orphans.len() == 1, format!("{LATE}, one CREATE made {}", listing(&orphans)))?;
            }
        }
        for id in &orphans {
            self.remove(id).await?;
        }
        let spared = self.expect_spared(theirs).await;
        if is_remembered(create) { spared.context(LATE) } else { spared }
    }

    /// How a person would come to know of `orphan`.
    async fn account_for(&self, orphan: &Identifier, create: &Operation) -> Result<&'static str> {
        if self.has_warned {
            return Ok("an answer said so");
        }
        let is_unanswered = self.gave_up() && self.reported(create)?.is_none() && create.outcome.is_err();
        let leaked = format!("{orphan} exists, no stack has it, and no answer says so");
        Cause::Leaked.unless(is_unanswered, &leaked)?;
        if self.handler.context == ContextKind::None {
            return Ok("its Create was killed, never sent again, and had no store to write to");
        }
        // The case has its own table, so whatever is in it is its Create's.
        let listed = Contexts::new(self.driver).list().await?;
        let is_listed = !listed.intents.is_empty() || listed.records.iter().any(|record| record.id == *orphan);
        Cause::Leaked.unless(is_listed, leaked).map(|()| "its Create never answered, and `context list` shows it")
    }

    /// What the intruder's Create has. One that failed is rolled back, as its stack would.
    async fn intruders_resource(&mut self) -> Result<Option<Theirs>> {
        let Some(create) = self.intrusion.take() else { return Ok(None) };
        self.record(&create);
        let reported = self.reported(&create)?;
        if let Some(id) = reported.clone().filter(|_| succeeded(&create)) {
            let model = self.expect_intact(&id, &create.request.model).await.context(Cause::Harmed)?;
            return Ok(Some(Theirs { id, model }));
        }
        if create.request.in_stack {
            let Request { model, origin, .. } = create.request;
            let model = reported.map_or(model.clone(), |id| with_identifier(self.schema, &model, &id));
            let rollback = self.driver.run(Request { rollback: true, origin, ..Request::new(Delete, model) }).await?;
            self.record(&rollback);
            expect_undone(&rollback)?;
        }
        Ok(None)
    }

    /// Requires that `theirs` is as it was and all that exists, and then removes it.
    async fn expect_spared(&mut self, theirs: Option<Theirs>) -> Result<()> {
        let Some(Theirs { id, model }) = theirs else { return self.expect_only(&[]).await };
        let now = self.read(&id).await?.with_context(|| format!("{id} was another's, and is gone"));
        let now = now.context(Cause::Harmed)?;
        let complaint = format!("{id} was another's, and was changed");
        self.trial.expect_match(&model, &now, &complaint).context(Cause::Harmed)?;
        Cause::Harmed.unless(model == now, complaint)?;
        self.expect_only(&[&id]).await?;
        self.remove(&id).await
    }

    async fn deliver_late(&mut self, first: &Operation) -> Result<Operation> {
        self.pilot.end_faults();
        self.pilot.outwait_leases()?;
        let late = self.pilot.deliver_late(first).await?;
        self.record(&late);
        late.conclusion().context(LATE).context(Cause::Stuck)?;
        Ok(late)
    }

    /// Whether the stack keeps what the operation did.
    fn stands(&self, operation: &Operation) -> bool {
        self.case.sequel == Sequel::Redeliver && succeeded(operation)
    }

    /// Also requires that what only `unwanted` sets is gone, unless it stays without a fault too.
    async fn expect_updated(&mut self, id: &Identifier, wanted: &Value, unwanted: &Value) -> Result<()> {
        let model = self.expect_intact(id, wanted).await?;
        for (name, value) in self.driver.as_received(unwanted).as_object().into_iter().flatten() {
            if wanted.get(name).is_none() && model.get(name) == Some(value) {
                if self.case.is_rehearsal() {
                    self.findings.lasting.insert(name.clone());
                }
                let problem = format!("{id} still has {name}, which its input leaves out");
                Cause::Differs.unless(self.findings.lasting.contains(name), problem)?;
            }
        }
        Ok(())
    }

    /// Where List cannot show what is left in the service, a new Create meets it.
    async fn expect_inputs_free(&mut self) -> Result<()> {
        let is_blind = self.handler.context == ContextKind::Truth || !self.schema.has_handler(List);
        let inputs = match self.case.scenario {
            _ if !is_blind => vec![],
            Scenario::Update | Scenario::UpdateRollback => vec![&self.inputs.create, &self.inputs.update],
            // That scenario has just done so.
            Scenario::Delete => vec![],
            _ => vec![&self.inputs.create],
        };
        for input in inputs {
            self.pilot.outwait_leases()?;
            self.driver.host().set_lag(Duration::ZERO);
            let created = self.trial.create_by(from_another_stack(input)).await;
            let (id, _) = created.context("the same input cannot be created again").context(Cause::Leaked)?;
            self.remove(&id).await?;
        }
        Ok(())
    }
}

/// A rollback's Delete removes what there is, or fails and says what may be left.
fn expect_undone(delete: &Operation) -> Result<()> {
    let event = delete.conclusion()?;
    let problem = format!("the rollback's DELETE must succeed or give NotFound, but gave {event}");
    Cause::Stuck.unless(is_gone(event) || warns(event), problem)
}

/// An event that left no trace in a store looks new when it comes after its stack has moved on.
fn is_remembered(operation: &Operation) -> bool {
    operation.calls().any(wrote_to_store)
}
