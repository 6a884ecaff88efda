//! Scenarios for what a real stack does to a handler: repeats, rollbacks, replacements and cold starts.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{
    Action::{Create, Delete, Read, Update},
    Change,
    ErrorCode::{AlreadyExists, NotFound},
    Identifier, Replacement, Trait,
};
use serde_json::Value;

use super::{
    Inputs, Trial,
    Verdict::{self, Passed, Skipped},
    is_gone,
    suite::spare_strangers,
    trial::expect_none,
    warns,
};
use crate::{
    ContextKind, IdentifierKind, Origin, ProgressEvent, Request, Status, Step, driver::Course, key_of, with_identifier,
};

const STACK_TAG: &str = "contract-check-stack-tag";

pub(super) async fn create_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (schema, input) = (trial.schema, &trial.inputs.create);
    let (id, _) = trial.create().await?;
    let origin = Origin { logical_id: "Second".into(), ..Origin::default() };
    let second = trial.attempt(Request { origin: origin.clone(), ..trial.create_request() }).await?;
    let reported: BTreeSet<_> = trial.latest()?.identifiers(schema).collect();
    let is_refused = second.failed_with(AlreadyExists);
    ensure!(
        is_refused || (second.status == Status::Success && !reported.contains(&id)),
        "a second CREATE must fail with AlreadyExists or make another resource, but gave {second}"
    );
    ensure!(!reported.contains(&id), "the second CREATE reported {id}, so a rollback would delete the first resource");
    let undone = match reported.first() {
        Some(other) => Some(with_identifier(schema, input, other)),
        // A handler from another SDK has nothing to tell a Delete that names the first resource from a real one.
        None if trial.host().handler().proofs.is_none() && key_of(schema, input).is_some() => None,
        None => Some(input.clone()),
    };
    if let Some(model) = undone {
        roll_back(trial, Request { origin, ..Request::new(Delete, model) }).await?;
    }
    trial.own([id.clone()]);
    trial.read_back(&id, input, "the second CREATE or its rollback harmed the first resource").await?;
    Ok(Passed)
}

pub(super) async fn create_redelivered(trial: &mut Trial<'_>) -> Result<Verdict> {
    let handler = trial.host().handler();
    let is_chosen = handler.identifier == IdentifierKind::Chosen;
    if handler.proofs.is_some_and(|it| !(it.mark || it.record || it.search || it.token && !is_chosen)) {
        return Ok(Skipped("the type has no proof by which to know what an earlier delivery made".into()));
    }
    let event = deliver_twice(trial, trial.create_request()).await;
    let operation = trial.latest()?;
    let reported: BTreeSet<_> = operation.identifiers(trial.schema).collect();
    let made = operation.events().filter(|event| event.status != Status::Failed);
    // The repeat may have run into what the first delivery made.
    let made: Vec<_> = made.filter_map(|event| trial.schema.identify(event.model()?)).collect();
    trial.own(made);
    let event = event?;
    // Only Update could make sure of a write-only value, so without one the stack is left to roll back.
    let has_secret =
        trial.schema.pointers(Trait::WriteOnly).iter().any(|it| !it.select(&trial.inputs.create).is_empty());
    let cannot_finish = has_secret && !trial.schema.has_handler(Update) && event.model().is_some();
    ensure!(event.status == Status::Success || cannot_finish, "a redelivered CREATE must succeed, but gave {event}");
    ensure!(reported.len() == 1, "one CREATE token made {} resources", reported.len());
    for id in &reported {
        trial.read_back(id, &trial.inputs.create, "READ's result differs from the redelivered CREATE's input").await?;
    }
    Ok(Passed)
}

pub(super) async fn create_late_duplicate(trial: &mut Trial<'_>) -> Result<Verdict> {
    if trial.host().context_kind() == ContextKind::None {
        return Ok(Skipped("a type without a context cannot recognise a late duplicate".into()));
    }
    let request = trial.create_request();
    let (id, _) = trial.create_by(request.clone()).await?;
    let (again, _) = trial.create_by(request).await.context("with the token of a finished CREATE")?;
    ensure!(again == id, "one CREATE token made both {id} and {again}");
    Ok(Passed)
}

pub(super) async fn create_rollback(trial: &mut Trial<'_>) -> Result<Verdict> {
    // A Create may be given up at any callback. The first and the second differ most: before and after the write.
    for callbacks in 1..=2 {
        let mut seen = 0;
        let mut give_up = |step: &Step| {
            seen += usize::from(is_in_progress(step));
            if seen == callbacks { Course::Stop } else { Course::Follow }
        };
        let event = trial.steer(trial.create_request(), &mut give_up).await?;
        ensure!(event.status != Status::Failed, "CREATE must succeed, but gave {event}");
        let id = identifier_in(trial, &event)?;
        roll_back(trial, Request::new(Delete, with_identifier(trial.schema, &trial.inputs.create, &id))).await?;
        trial.own([id.clone()]);
        if !trial.host().handler().can_roll_back() {
            return Ok(Skipped("the type has no mark and no context, so its rollback leaves the resource".into()));
        }
        trial.fail(trial.by_id(Read, &id), NotFound).await.context("after the rollback")?;
        if event.status == Status::Success {
            break;
        }
    }
    Ok(Passed)
}

pub(super) async fn create_replacement(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (schema, old) = (trial.schema, trial.inputs);
    let replaces = |new: &&Inputs| {
        let changes = schema.replacements(&old.create, &new.create, None);
        let shares = |index| {
            let [old, new] = [old, new].map(|inputs| schema.identify_by(index, &inputs.create));
            old.is_some() && old == new
        };
        let is_forced = changes.iter().any(|(_, replacement)| *replacement == Replacement::Always);
        is_forced && !(0..schema.identifiers().len()).any(shares)
    };
    let Some(new) = trial.sets.iter().find(replaces) else {
        return Ok(Skipped("no other create input differs in a create-only property and in its identifiers".into()));
    };
    trial.inputs = new;
    spare_strangers(trial).await?;
    let (old_id, _) = trial.create_by(Request::new(Create, old.create.clone())).await?;
    let (new_id, _) = trial.create().await.context("while the old resource exists")?;
    ensure!(new_id != old_id, "the replacement has the old resource's identifier, {old_id}");
    trial.read_back(&old_id, &old.create, "creating the replacement harmed the old resource").await?;
    trial.succeed(Request::new(Delete, with_identifier(schema, &old.create, &old_id))).await?;
    trial.read_back(&new_id, &new.create, "deleting the old resource harmed its replacement").await?;
    Ok(Passed)
}

pub(super) async fn callback_fresh_process(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (host, mut restarts) = (trial.host(), 0);
    let mut restart = |step: &Step| {
        // Later callbacks only poll, and a cold start for each would be slow.
        if is_in_progress(step) && restarts < 2 {
            restarts += 1;
            host.restart();
        }
        Course::Follow
    };
    let event = trial.steer(trial.create_request(), &mut restart).await?;
    ensure!(event.status == Status::Success, "CREATE must succeed, but gave {event}");
    let id = identifier_in(trial, &event)?;
    trial.read_back(&id, &trial.inputs.create, "READ's result differs from CREATE's input").await?;
    Ok(if restarts == 0 { Skipped("CREATE asked for no callback".into()) } else { Passed })
}

pub(super) async fn read_fresh_process(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    trial.host().restart();
    trial.read_back(&id, &trial.inputs.create, "a fresh process does not see what was created").await?;
    Ok(Passed)
}

pub(super) async fn read_emptied_store(trial: &mut Trial<'_>) -> Result<Verdict> {
    let host = trial.host();
    if host.context_kind() != ContextKind::Hint {
        return Ok(Skipped("the type has no hint context".into()));
    }
    if host.is_in_account() {
        return Ok(Skipped("a real account's store is never emptied".into()));
    }
    let (id, _) = trial.create().await?;
    host.empty_store()?;
    trial.read_back(&id, &trial.inputs.create, "READ needs the hint").await?;
    host.empty_store()?;
    trial.succeed(trial.by_id(Delete, &id)).await.context("DELETE needs the hint")?;
    trial.fail(trial.by_id(Read, &id), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn update_removes_properties(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (schema, Inputs { create, update, .. }) = (trial.schema, trial.inputs);
    let removals = |from: &Value, to: &Value| {
        let is_fixed = |change: &Change| {
            let fixed = [Trait::CreateOnly, Trait::WriteOnly].into_iter().flat_map(|kind| schema.pointers(kind));
            fixed.chain(&schema.identifiers()[0]).any(|pointer| pointer.covers(&change.path))
        };
        let mut changes = schema.changes(&trial.as_received(from), &trial.as_received(to));
        changes.retain(|change| change.new.is_none() && !is_fixed(change));
        changes
    };
    let directions = [(create, update), (update, create)].map(|(from, to)| (from, to, removals(from, to)));
    let Some((from, to, removed)) = directions.into_iter().find(|(.., removed)| !removed.is_empty()) else {
        return Ok(Skipped("the create and update inputs set the same properties".into()));
    };
    let kept = |read: &Value| {
        let mut extras = schema.changes(to, read);
        extras.retain(|extra| removed.iter().any(|it| it.path == extra.path && it.old == extra.new));
        extras
    };
    let (id, _) = trial.create().await?;
    if from != create {
        trial.succeed(trial.update_request(&id)).await?;
    }
    trial.succeed(Request::update(with_identifier(schema, from, &id), with_identifier(schema, to, &id))).await?;
    let mut stale = kept(&trial.model_from(trial.by_id(Read, &id)).await?);
    if !stale.is_empty() {
        // The old value may be the service's default, which a resource that never had one shows too.
        trial.succeed(trial.by_id(Delete, &id)).await?;
        let (fresh, _) = trial.create_by(Request::new(Create, to.clone())).await?;
        let defaults = kept(&trial.model_from(trial.by_id(Read, &fresh)).await?);
        stale.retain(|change| !defaults.contains(change));
    }
    expect_none(stale, "READ still returns what UPDATE left out")?;
    Ok(Passed)
}

pub(super) async fn update_redelivered(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    let event = deliver_twice(trial, trial.update_request(&id)).await?;
    ensure!(event.status == Status::Success, "a redelivered UPDATE must succeed, but gave {event}");
    trial.read_back(&id, &trial.inputs.update, "READ's result differs from the redelivered UPDATE's input").await?;
    Ok(Passed)
}

pub(super) async fn update_rollback(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (schema, Inputs { create, update, .. }) = (trial.schema, trial.inputs);
    let (id, _) = trial.create().await?;
    for (has_applied, what) in [(false, "an UPDATE that changed nothing"), (true, "a finished UPDATE")] {
        if has_applied {
            trial.succeed(trial.update_request(&id)).await?;
        }
        let swapped = Request::update(with_identifier(schema, update, &id), with_identifier(schema, create, &id));
        trial.succeed(Request { rollback: true, ..swapped }).await.with_context(|| format!("rolling back {what}"))?;
        trial.read_back(&id, create, &format!("the rollback of {what} did not restore the resource")).await?;
    }
    Ok(Passed)
}

pub(super) async fn delete_with_properties(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    trial.succeed(Request::new(Delete, with_identifier(trial.schema, &trial.inputs.create, &id))).await?;
    trial.own([id.clone()]);
    trial.fail(trial.by_id(Read, &id), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn delete_without_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    if trial.host().is_in_account() && key_of(trial.schema, &trial.inputs.create).is_none() {
        return Ok(Skipped("the input has no identifier, so nothing shows that it matches no real resource".into()));
    }
    trial.expect_absent().await?;
    trial.fail(Request { rollback: true, ..Request::new(Delete, trial.inputs.create.clone()) }, NotFound).await?;
    Ok(Passed)
}

pub(super) async fn delete_redelivered(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    let event = deliver_twice(trial, trial.by_id(Delete, &id)).await?;
    ensure!(is_gone(&event), "a redelivered DELETE must succeed or fail with NotFound, but gave {event}");
    trial.own([id.clone()]);
    trial.fail(trial.by_id(Read, &id), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn cloud_control(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (schema, Inputs { create, update, .. }) = (trial.schema, trial.inputs);
    let (id, created) = trial.create_by(trial.create_request().through_cloud_control()).await?;
    trial.expect_match(create, &created, "CREATE's result differs from its input")?;
    let read = trial.model_from(trial.by_id(Read, &id).through_cloud_control()).await?;
    trial.expect_match(create, &read, "READ's result differs from CREATE's input")?;
    if schema.has_handler(Update) {
        // Cloud Control's previous state is a Read's result.
        trial.succeed(Request::update(read, with_identifier(schema, update, &id)).through_cloud_control()).await?;
        let read = trial.model_from(trial.by_id(Read, &id).through_cloud_control()).await?;
        trial.expect_match(update, &read, "READ's result differs from UPDATE's input")?;
    }
    trial.succeed(trial.by_id(Delete, &id).through_cloud_control()).await?;
    Ok(Passed)
}

pub(super) async fn stack_tags(trial: &mut Trial<'_>) -> Result<Verdict> {
    let tags = |value: &str| BTreeMap::from([(STACK_TAG.to_owned(), value.to_owned())]);
    let (id, created) = trial.create_by(Request { stack_tags: tags("old"), ..trial.create_request() }).await?;
    let mut results = vec![("CREATE", created)];
    if trial.schema.has_handler(Update) {
        let model = with_identifier(trial.schema, &trial.inputs.create, &id);
        let request = Request::update(model.clone(), model);
        let request = Request { previous_stack_tags: tags("old"), stack_tags: tags("new"), ..request };
        results.push(("UPDATE", trial.model_from(request).await.context("with only the stack's tags changed")?));
    }
    for (action, model) in results {
        trial.expect_input(
            &trial.inputs.create,
            &model,
            &format!("with stack tags, {action}'s result differs from its input"),
        )?;
        let text = model.to_string();
        for key in [STACK_TAG, "aws:cloudformation:stack-id"] {
            ensure!(!text.contains(&format!("\"{key}\"")), "{action}'s result has the stack's tag `{key}`");
        }
    }
    Ok(Passed)
}

/// Sends every event twice and follows the second answer, as if each first one were lost.
async fn deliver_twice(trial: &mut Trial<'_>, request: Request) -> Result<ProgressEvent> {
    let mut is_repeat = false;
    let mut steering = |step: &Step| {
        let is_first = !mem::take(&mut is_repeat);
        is_repeat = is_first && step.event.as_ref().is_ok_and(|event| event.status != Status::Failed);
        if is_repeat { Course::Redeliver } else { Course::Follow }
    };
    trial.steer(request, &mut steering).await
}

async fn roll_back(trial: &mut Trial<'_>, delete: Request) -> Result<()> {
    let event = trial.attempt(Request { rollback: true, ..delete }).await?;
    let says_what_is_left = !trial.host().handler().can_roll_back() && warns(&event);
    ensure!(
        is_gone(&event) || says_what_is_left,
        "a rollback's DELETE must succeed or fail with NotFound, but gave {event}"
    );
    Ok(())
}

fn identifier_in(trial: &Trial<'_>, event: &ProgressEvent) -> Result<Identifier> {
    event.model().and_then(|model| trial.schema.identify(model)).context("CREATE gave no primary identifier")
}

fn is_in_progress(step: &Step) -> bool {
    step.event.as_ref().is_ok_and(|event| event.status == Status::InProgress)
}
