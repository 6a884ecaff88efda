//! Delete: acts only on the resource that was meant, and succeeds only once it is gone.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Identifier, MAY_BE_LEFT, Proofs, Trait};

use super::{
    act::act,
    create::close_interrupted,
    difference::{paths, unmet},
    have::{Have, have, to_keep, wait_for_reads},
    input,
    observe::{Reach, Seen, look, observe_name},
    operation::{Operation, Step},
    rollback, turn,
};
use crate::{
    Error, ErrorCode, Result, Role,
    call::Call,
    clock::backoff,
    context::{
        documents::{Attempt, Standing},
        ledger::busy,
    },
    handlers::Work,
    mark::Mark,
    model::IdentifierKind,
    wire::{
        response::presentable,
        state::{Stage, foreign},
    },
};

pub(super) async fn step(op: &mut Operation) -> Result<Step> {
    match op.state.stage.clone() {
        Stage::Begin => Ok(Step::Enter(Stage::Queued { id: target(op).await? })),
        Stage::Queued { id } => turn::begin(op, id).await,
        Stage::Looking { id, is_unsettled } => begin(op, id, is_unsettled).await,
        Stage::Deleting { id, callback, have: kept, mark } => {
            let was_trusted = op.trusts_reads();
            match have(op, &id, kept).await? {
                Have::Present(seen) => match is_another(&op.call, &seen, mark.as_ref()) {
                    Some(false) => delete(op, &seen, callback).await,
                    // The handler has said that there is more to do, and may have begun with the tags.
                    None if callback.is_some() => delete(op, &seen, callback).await,
                    _ if !was_trusted => Ok(wait_for_reads(op)),
                    Some(true) => Ok(deleted(op)),
                    None => Err(lost_its_mark(&op.call, &id)),
                },
                Have::TooEarly => Ok(wait_for_reads(op)),
                Have::Gone => Ok(deleted(op)),
            }
        }
        Stage::Confirming { id, since, mark, missed } => confirm(op, id, since, mark, missed).await,
        _ => Err(foreign()),
    }
}

/// The resource that the request means.
async fn target(op: &mut Operation) -> Result<Identifier> {
    let call = Rc::clone(&op.call);
    let given = call.schema().identify(&op.input).filter(|_| !call.request.cancels_create);
    // Only a chosen identifier is in the input of a Create that failed, and so in that of its rollback.
    let is_certain = call.definition.identifier != IdentifierKind::Chosen
        || call.request.rollback == Some(false)
        || call.request.stack_id.is_none()
        || call.ledger.is_none();
    match (given, &call.ledger) {
        (Some(id), _) if is_certain => Ok(id),
        (_, None) => work_out_target(op, None).await,
        // Delivered again, this Delete must not take whatever the same input means by then.
        (given, Some(ledger)) => {
            let earlier = ledger.get::<Attempt>(&call.token).await?;
            if let Some(result) = earlier.value.as_ref().and_then(Attempt::result) {
                return result;
            }
            let target = work_out_target(op, given.clone()).await;
            let attempt = match &target {
                Ok(id) if given.is_none() => Attempt::bound(id),
                Err(error) if error.code == ErrorCode::NotFound => Attempt::refused(error.clone()),
                _ => return target,
            };
            if ledger.replace(&earlier, &attempt).await? { target } else { Err(busy()) }
        }
    }
}

async fn work_out_target(op: &mut Operation, given: Option<Identifier>) -> Result<Identifier> {
    let call = Rc::clone(&op.call);
    let schema = call.schema();
    let is_create_input = call.request.stack_id.is_some() && schema.validate_input(&op.input).is_ok();
    let name = schema.additional_identifiers(&op.input).into_iter().find(|name| schema.model_of(name) == op.input);
    match name.filter(|_| call.request.rollback != Some(true) && !is_create_input) {
        Some(name) => Ok(observe_name(&call, &name).await?.ok_or_else(|| call.not_found(&name))?.id),
        None => rollback::target(op, given).await,
    }
}

async fn begin(op: &mut Operation, id: Identifier, is_unsettled: bool) -> Result<Step> {
    if let Some(record) = op.record_mut().filter(|record| record.adopted && record.is_live()) {
        record.standing = Standing::Released;
        return Ok(Step::Done(None));
    }
    if is_unsettled && !op.trusts_reads() {
        return Ok(wait_for_reads(op));
    }
    let seen = match have(op, &id, None).await? {
        Have::Present(seen) => seen,
        Have::TooEarly => return Ok(wait_for_reads(op)),
        Have::Gone => {
            op.mark_deleted();
            return Err(op.call.not_found(&id));
        }
    };
    refuse_outdated_record(op, &seen)?;
    close_interrupted(op, &seen.json).await?;
    op.enter(Stage::Deleting { id, callback: None, have: to_keep(op, &seen), mark: seen.mark.clone() });
    delete(op, &seen, None).await
}

async fn delete(op: &mut Operation, seen: &Seen, callback: Option<String>) -> Result<Step> {
    let (id, mark, is_truth) = (seen.id.clone(), seen.mark.clone(), op.call.definition.role == Role::Truth);
    let missed = match act(op, Work::Delete { have: &seen.model }, callback.as_deref()).await.result {
        Ok(None) if is_truth => return Ok(deleted(op)),
        Ok(None) => None,
        Ok(Some(pause)) => {
            let stage = Stage::Deleting { id, callback: Some(pause.callback), have: to_keep(op, seen), mark };
            return Ok(op.wait_in(stage, pause.delay, "the handler was still at work"));
        }
        // The read may have shown a resource that is gone, or a name that it no longer has.
        Err(error) if error.code == ErrorCode::NotFound && !is_truth => {
            Some(presentable(&error, &op.call.secrets).message)
        }
        Err(error) => return Err(error.not_found_as(ErrorCode::GeneralServiceException)),
    };
    Ok(Step::Enter(Stage::Confirming { id, since: op.call.clock.now(), mark, missed }))
}

/// Waits until Read finds nothing. If the resource outlasts the lag, `delete` gets what is there now.
async fn confirm(
    op: &mut Operation,
    id: Identifier,
    since: u64,
    mark: Option<Mark>,
    missed: Option<String>,
) -> Result<Step> {
    let call = Rc::clone(&op.call);
    let (waited, is_trusted) = (call.clock.since(since), op.trusts_reads());
    let reach = if missed.is_some() { Reach::Everywhere } else { Reach::KnownNames };
    let mut reason = String::from("the resource still exists");
    let seen = match look(op, &id, reach).await? {
        Some(seen) => seen,
        // Our call had no effect, so only a read that can be believed says that there was nothing to delete.
        None if missed.is_some() && !is_trusted => return Ok(wait_for_reads(op)),
        None => return Ok(deleted(op)),
    };
    if !is_trusted || waited < Duration::from_secs(1) || seen.is_pending {
        return Ok(Step::Wait(backoff(waited), reason));
    }
    if is_another(&call, &seen, mark.as_ref()) != Some(false) {
        return Ok(deleted(op));
    }
    // With nothing to tell by, this could be a new resource that another stack has made since our call.
    let Proofs { mark: has_mark, record: has_record, .. } = call.definition.proofs;
    if call.definition.identifier == IdentifierKind::Chosen && !has_mark && !has_record && missed.is_none() {
        return Ok(Step::Wait(backoff(waited), reason));
    }
    match act(op, Work::Delete { have: &seen.model }, None).await.result {
        Ok(None) => {}
        Ok(Some(pause)) => {
            let stage = Stage::Deleting { id, callback: Some(pause.callback), have: None, mark };
            return Ok(op.wait_in(stage, pause.delay, "the handler was still at work"));
        }
        Err(error) if missed.is_some() => return Err(error.not_found_as(ErrorCode::GeneralServiceException)),
        // A service that is still at work on the first call may well refuse the second.
        Err(error) => reason = format!("{reason}, and deleting it again gave {error}"),
    }
    Ok(op.wait_in(Stage::Confirming { id, since, mark, missed: None }, backoff(waited), reason))
}

/// Whether someone has made a new resource under the identifier of the one that had `mark`. `None` if the mark is
/// gone, which a delete in several steps may also have done.
fn is_another(call: &Call, seen: &Seen, mark: Option<&Mark>) -> Option<bool> {
    match (&seen.mark, mark) {
        _ if call.definition.identifier != IdentifierKind::Chosen => Some(false),
        (Some(now), Some(then)) => Some(now != then),
        (Some(now), None) => Some(now.owner != call.owner()),
        (None, Some(_)) => None,
        (None, None) => Some(false),
    }
}

fn lost_its_mark(call: &Call, id: &Identifier) -> Error {
    let message = format!(
        "the {} lost its mark while it was being deleted, so it {MAY_BE_LEFT} by this stack or be someone else's new \
         one. If it is yours, delete the stack again. If not, retain this resource",
        call.describe(id)
    );
    Error::new(ErrorCode::GeneralServiceException, message)
}

fn deleted(op: &mut Operation) -> Step {
    op.mark_deleted();
    if let (Some(record), IdentifierKind::Chosen) = (&mut op.leases.record, op.call.definition.identifier) {
        record.value.add_former_owner(op.call.owner());
    }
    Step::Done(None)
}

/// A record that is the truth decides what is deleted. One from a backup may be older than the stack's template.
fn refuse_outdated_record(op: &Operation, seen: &Seen) -> Result<()> {
    let call = &op.call;
    let Some(record) = op.record().filter(|record| !record.inputs.is_empty()) else { return Ok(()) };
    let mut properties = op.input.clone();
    call.schema().strip(Trait::ReadOnly, &mut properties);
    let is_from_a_template = call.request.stack_id.is_some() && call.schema().validate_input(&properties).is_ok();
    if !is_from_a_template || record.inputs.contains(&input::fingerprint(call, &properties)) {
        return Ok(());
    }
    let contradictions = unmet(op, &seen.json);
    if contradictions.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the record of the {} has never seen the stack's properties, and contradicts them at {}. It may come from an \
         old backup, so nothing was deleted. Restore a newer one with `cargo cfn context restore`, or update the \
         resource so that the two agree. If the record is right, delete it by its identifier through Cloud Control",
        call.describe(&seen.id),
        paths(&contradictions)
    );
    Err(Error::new(ErrorCode::GeneralServiceException, message))
}
