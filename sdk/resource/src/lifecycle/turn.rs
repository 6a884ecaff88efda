//! How operations take turns at a resource's record, so that a late duplicate changes nothing.

use cfn_resource_schema::{Action, Identifier};

use super::{
    input,
    observe::{Reach, observe},
    operation::{Operation, Step},
    ownership,
};
use crate::{
    Error, ErrorCode, Result, Role,
    call::Call,
    clock::millis,
    context::{
        documents::{Outcome, Record, Standing, Turn},
        ledger::{Access, Patience},
    },
    wire::state::Stage,
};

/// The first turn of an Update or a Delete. An unfinished operation before it is overtaken, since CloudFormation has
/// given up on that. What the record says of earlier writes decides from when a read can be trusted.
pub(super) async fn begin(op: &mut Operation, id: Identifier) -> Result<Step> {
    let (call, action) = (&*op.call, op.action());
    let Some(ledger) = &call.ledger else {
        op.state.trust_at = call.after_lag();
        return Ok(Step::Enter(Stage::Looking { id, is_unsettled: false }));
    };
    let unrecorded = if call.definition.role == Role::Truth { Standing::Gone } else { Standing::Live };
    let mut history = (0, false);
    let prepare = |record: Option<Record>| {
        history = recent_writes(call, record.as_ref());
        let mut record = record.unwrap_or_else(|| Record::new(&id, unrecorded));
        match record.turn(&call.token) {
            Turn::Finished(_) | Turn::Overtaken => return Ok((record, false)),
            Turn::Current => {}
            Turn::New => {
                ownership::check_record(call, &record)?;
                record.begin(&call.token, action);
            }
        }
        if action == Action::Update {
            // Both names are on record before a rename, so a crash at any point leaves the resource reachable.
            record.may_become(call.names_of(&op.input));
            if call.definition.role == Role::Truth {
                record.was_asked_for(input::fingerprint(call, &op.input));
            }
        }
        hold(call, record)
    };
    match ledger.acquire(&id.unambiguous(), Patience::None, prepare).await? {
        Access::Held(record) => op.leases.record = Some(record),
        Access::Declined(record) => return repeat_answer(op, &record).await,
    }
    let (trust_at, is_unsettled) = history;
    op.state.trust_at = trust_at;
    Ok(Step::Enter(Stage::Looking { id, is_unsettled }))
}

/// From when reads show all that earlier operations wrote, and whether the last of those stopped half-way.
fn recent_writes(call: &Call, record: Option<&Record>) -> (u64, bool) {
    let Some(record) = record else { return (call.after_lag(), false) };
    let (Some(last), Some(changed)) = (record.operations.last(), record.changed) else { return (0, false) };
    let trust_at = changed.min(call.clock.now()) + millis(call.definition.read_lag);
    match (last.action, &last.outcome) {
        (_, Some(Outcome::Succeeded)) => (trust_at, false),
        (_, Some(Outcome::Failed(_))) if record.is_gone() => (trust_at, false),
        // Its resource may never have shown, on a service that is slower than its type says.
        (Action::Create, _) => (call.after_lag().max(call.clock.after(call.definition.settle_within)), false),
        _ => (trust_at, true),
    }
}

/// Takes the record's lease again in a later invocation. Returns the answer instead if the operation is over.
pub(super) async fn resume(op: &mut Operation) -> Result<Option<Step>> {
    let call = &*op.call;
    let (Some(ledger), Some(id), None) = (&call.ledger, op.state.stage.id(), &op.leases.record) else {
        return Ok(None);
    };
    if matches!(op.state.stage, Stage::Binding { .. } | Stage::Queued { .. }) {
        return Ok(None);
    }
    let unrecorded = if call.definition.role == Role::Truth { Standing::Gone } else { Standing::Live };
    let prepare = |record: Option<Record>| {
        let mut record = record.unwrap_or_else(|| Record::new(id, unrecorded));
        if record.operations.is_empty() {
            // The record was lost or forgotten since the last invocation.
            record.begin(&call.token, call.request.action);
        }
        match record.turn(&call.token) {
            Turn::Current => hold(call, record),
            // A new turn here means that so many operations have come since that this one is forgotten.
            Turn::New | Turn::Finished(_) | Turn::Overtaken => Ok((record, false)),
        }
    };
    match ledger.acquire(&id.unambiguous(), Patience::None, prepare).await? {
        Access::Held(record) => {
            op.state.trust_at = op.state.trust_at.max(record.value.trust_at.unwrap_or(0));
            op.leases.record = Some(record);
        }
        Access::Declined(record) => return repeat_answer(op, &record).await.map(Some),
    }
    Ok(None)
}

/// The record as it is written with the lease. After a crash, it may have changed at any time until that ended.
pub(super) fn hold(call: &Call, mut record: Record) -> Result<(Record, bool)> {
    call.handlers.check_context(record.context.as_ref())?;
    record.changed = Some(call.ledger()?.lease_end);
    Ok((record, true))
}

/// The answer to a duplicate of an operation that is over.
pub(super) async fn repeat_answer(op: &Operation, record: &Record) -> Result<Step> {
    let call = &op.call;
    Ok(match record.turn(&call.token) {
        Turn::Finished(Outcome::Failed(error)) => Step::Refuse(error.clone()),
        Turn::Finished(Outcome::Succeeded) => {
            let is_latest = record.operations.last().is_some_and(|last| last.token == call.token);
            if !is_latest || op.action() == Action::Delete {
                return Ok(Step::Done(None));
            }
            Step::Done(observe(call, &record.identifier(), Some(record), Reach::KnownNames).await?.map(|it| it.json))
        }
        Turn::New | Turn::Current | Turn::Overtaken => Step::Refuse(overtaken()),
    })
}

pub(super) fn overtaken() -> Error {
    Error::new(ErrorCode::ResourceConflict, "a later operation on this resource has taken over from this one")
}
