//! What a Create writes to the store, so that every delivery of it finds the same resource.
//!
//! The order is: the lease on the token, the note for its rollback, the leases on the names, the intent, the creating
//! call, the record, the token's tie to it, and the end of the claims. A crash between any two of these leaves
//! something that leads a retry, a rollback or a person to the resource. Without a store, these functions do nothing.

use std::rc::Rc;

use cfn_resource_schema::{Action, Identifier};
use serde_json::Value;

use super::rolled_back;
use crate::{
    Error, Result, Role,
    call::Call,
    clock::millis,
    context::{
        documents::{Attempt, Claim, Intent, LatestCreate, Outcome, Record, Standing, Turn},
        ledger::{Access, Ledger, Patience, busy},
    },
    digest::digest,
    lifecycle::{input, observe::peek, operation::Operation, turn},
    model::IdentifierKind,
};

pub(super) enum Opened {
    /// The token has its resource, and the record knows.
    Bound(Identifier),
    /// `create` passed this to `cx.created`, and was then interrupted.
    Made(Identifier),
    /// An earlier delivery ended without a resource, or the stack has rolled this Create back.
    Refused(Error),
    Open,
}

/// Takes the lease on the token, unless an earlier delivery has settled what comes of it.
pub(super) async fn open(op: &mut Operation) -> Result<Opened> {
    let call = Rc::clone(&op.call);
    let ledger = call.ledger()?;
    let prepare = |attempt: Option<Attempt>| {
        let attempt = attempt.unwrap_or_default();
        let is_open = attempt.result().is_none();
        Ok((attempt, is_open))
    };
    let attempt = match ledger.acquire(&call.token, Patience::Brief, prepare).await? {
        Access::Held(attempt) => attempt,
        Access::Declined(attempt) => {
            let Some(id) = attempt.bound_id() else { return attempt.refusal.map(Opened::Refused).ok_or_else(busy) };
            close_claims(&call, &op.input, |token| token == call.token).await?;
            return Ok(Opened::Bound(id));
        }
    };
    let made = attempt.value.made_id();
    op.leases.attempt = Some(attempt);
    if op.state.stage.id().is_none()
        && call.request.stack_id.is_some()
        && !note_for_rollback(&call, ledger, &op.input).await?
    {
        return Ok(Opened::Refused(rolled_back()));
    }
    Ok(made.map_or(Opened::Open, Opened::Made))
}

/// A rollback that has no identifier finds this Create by its stack and logical ID. False if one has come already.
async fn note_for_rollback(call: &Call, ledger: &Ledger, input: &Value) -> Result<bool> {
    let (owner, request) = (call.owner(), request_digest(call, input));
    let note = LatestCreate { token: call.token.clone(), request, at: call.clock.now(), ..LatestCreate::default() };
    if ledger.insert(owner.as_str(), &note).await? {
        return Ok(true);
    }
    let read = ledger.get::<LatestCreate>(owner.as_str()).await?;
    match &read.value {
        Some(latest) if latest.token == call.token => Ok(!latest.is_cancelled),
        _ => ledger.replace(&read, &note).await?.then_some(true).ok_or_else(busy),
    }
}

/// What a Create and its rollback have in common.
pub(in crate::lifecycle) fn request_digest(call: &Call, input: &Value) -> String {
    let chosen = input::chosen(call, input).map(|id| id.unambiguous()).unwrap_or_default();
    digest(&[&input::fingerprint(call, input), &chosen])
}

pub(in crate::lifecycle) fn claim_key(call: &Call, name: &Identifier) -> String {
    // Another crate in the build may have made JSON objects keep their order.
    let mut model = call.schema().model_of(name);
    model.sort_all_objects();
    model.to_string()
}

/// Leases the names in the input, so that no other Create looks at them or acts on them meanwhile.
pub(in crate::lifecycle) async fn claim_names(op: &mut Operation) -> Result<()> {
    for name in input::names(&op.call, &op.input) {
        let mut claim = op.call.ledger()?.hold::<Claim>(&claim_key(&op.call, &name), Patience::Brief).await?;
        claim.value.name = op.call.schema().model_of(&name);
        claim.value.turned_away.retain(|refused| refused.until > op.call.clock.now());
        op.leases.claims.push(claim);
    }
    Ok(())
}

/// When the Create with this token set out to make its resource, unless that is known to have had no effect.
pub(in crate::lifecycle) fn intent(op: &Operation, token: &str) -> Option<u64> {
    let mut on_names = op.leases.claims.iter().filter_map(|claim| claim.value.intent.as_ref());
    let on_token = op.leases.attempt.as_ref().and_then(|attempt| attempt.value.intent);
    on_names.find(|intent| intent.token == token).map(|intent| intent.at).or(on_token)
}

pub(super) fn foreign_intent(op: &Operation) -> Option<u64> {
    let intents = op.leases.claims.iter().filter_map(|claim| claim.value.intent.as_ref());
    intents.filter(|intent| intent.token != op.call.token).map(|intent| intent.at).max()
}

/// The names have just been seen free, in an invocation that `started` then. But if the store shows that another
/// operation has written to one of them so lately that a read could have missed it, this waits, and says so.
pub(super) async fn must_look_again(op: &Operation, started: u64) -> Result<bool> {
    let call = &op.call;
    let record = match input::chosen(call, &op.input) {
        Some(id) => peek(call, &id).await?.filter(Record::is_live),
        None => None,
    };
    let lag = millis(call.definition.read_lag);
    let by_intent = foreign_intent(op).map(|at| started.min(at + millis(Action::Create.time_limit())) + lag);
    let by_record = record.as_ref().and_then(|record| match record.unfinished() {
        // Its resource may only not show yet, and it goes on looking for that long.
        Some(Action::Create) => Some(record.changed? + lag.max(millis(call.definition.settle_within))),
        _ => Some(record.changed?.min(started) + lag),
    });
    let wait = call.clock.until(by_intent.max(by_record).unwrap_or(0));
    if !wait.is_zero() {
        return call.pause(wait).await.then_some(true).ok_or_else(busy);
    }
    if let Some(record) = record {
        end_predecessor(call, &record.identifier()).await?;
    }
    Ok(false)
}

/// Ends what is on record of an earlier resource with this chosen identifier, which has been seen to be gone.
async fn end_predecessor(call: &Call, id: &Identifier) -> Result<()> {
    let prepare = |record: Option<Record>| {
        let mut record = record.unwrap_or_else(|| Record::new(id, Standing::Gone));
        match record.unfinished() {
            Some(Action::Delete) => record.finish(Outcome::Succeeded),
            Some(_) => record.finish(Outcome::failed(call.not_found(id))),
            None => {}
        }
        call.handlers.check_context(record.context.as_ref())?;
        record.mark_deleted();
        Ok((record, true))
    };
    match call.ledger()?.acquire(&id.unambiguous(), Patience::Brief, prepare).await? {
        Access::Held(record) => call.ledger()?.release(record).await,
        Access::Declined(_) => Ok(()),
    }
}

/// Writes the intent on each name or, with no name, on the token. It replaces that of any other Create: the names
/// are free, so that one made nothing. `is_repeat` says that an earlier call of this one may have had an effect.
pub(super) async fn intend(op: &mut Operation, is_repeat: bool) -> Result<()> {
    let call = Rc::clone(&op.call);
    let Some(ledger) = &call.ledger else { return Ok(()) };
    let write = async {
        let at = call.clock.now();
        if let (Some(attempt), []) = (&mut op.leases.attempt, &op.leases.claims[..]) {
            attempt.value.intent = Some(at);
            ledger.save(attempt).await?;
        }
        for claim in &mut op.leases.claims {
            claim.value.intent = Some(Intent { token: call.token.clone(), at });
            ledger.save(claim).await?;
        }
        Ok(())
    };
    let written = write.await;
    if written.is_err() && !is_repeat {
        withdraw(op, &call.token);
    }
    written
}

/// The Create with this token is known to have made nothing, or its resource is on record.
pub(in crate::lifecycle) fn withdraw(op: &mut Operation, token: &str) {
    for claim in &mut op.leases.claims {
        claim.value.intent.take_if(|intent| intent.token == token);
    }
    if let Some(attempt) = &mut op.leases.attempt {
        attempt.value.intent = None;
    }
}

/// Keeps the Create whose attempt is held from making anything when it is delivered again.
pub(in crate::lifecycle) fn refuse(op: &mut Operation, error: Error) {
    if let Some(attempt) = &mut op.leases.attempt {
        attempt.value.refusal.get_or_insert(error);
    }
}

pub(super) async fn has_recorded(call: &Call, token: &str, id: &Identifier) -> Result<bool> {
    Ok(peek(call, id).await?.is_some_and(|record| record.created_by.as_deref() == Some(token)))
}

/// Writes the record of what `token` made and takes its lease, ties the token to it, and gives up the names.
/// Returns the record instead of its lease if that Create is over.
pub(in crate::lifecycle) async fn bind(
    op: &mut Operation,
    token: &str,
    id: &Identifier,
    is_adopted: bool,
) -> Result<Option<Record>> {
    let call = Rc::clone(&op.call);
    let ledger = call.ledger()?;
    let mut context = None;
    if let Some(attempt) = &mut op.leases.attempt {
        // If the record cannot be written, this goes out with the end of the lease.
        attempt.value.made = (!is_adopted).then(|| id.parts.clone());
        context.clone_from(&attempt.value.context);
    }
    let prepare = |record: Option<Record>| {
        let mut record = record.unwrap_or_else(|| Record::new(id, Standing::Gone));
        match record.turn(token) {
            Turn::Finished(_) | Turn::Overtaken => return Ok((record, false)),
            // Only this Create can have minted it, so a rollback got here first.
            Turn::New if !record.operations.is_empty() && call.definition.identifier == IdentifierKind::Minted => {
                return Ok((record, false));
            }
            Turn::Current => {}
            Turn::New => {
                call.handlers.check_context(record.context.as_ref())?;
                record.pass_to(token, call.owner());
                (record.context, record.adopted) = (context.clone(), is_adopted);
                record.may_become(call.names_of(&op.input));
                if call.definition.role == Role::Truth {
                    record.was_asked_for(input::fingerprint(&call, &op.input));
                }
            }
        }
        turn::hold(&call, record)
    };
    let mut over = None;
    match ledger.acquire(&id.unambiguous(), Patience::None, prepare).await? {
        Access::Held(record) => op.leases.record = Some(record),
        Access::Declined(record) => over = Some(record),
    }
    if let Some(mut attempt) = op.leases.attempt.take() {
        attempt.value = Attempt::bound(id);
        ledger.release(attempt).await?;
    }
    withdraw(op, token);
    while let Some(claim) = op.leases.claims.pop() {
        ledger.release(claim).await?;
    }
    Ok(over)
}

/// Before a resource is renamed or deleted, ends a Create that made it and never got to say so. Delivered again,
/// that Create would find its name free and make a second one.
pub(in crate::lifecycle) async fn close_interrupted(op: &Operation, model: &Value) -> Result<()> {
    let Some(record) = op.record() else { return Ok(()) };
    let create = record.operations.iter().rfind(|logged| logged.action == Action::Create);
    if create.map_or(record.created_by.is_some(), |create| create.outcome == Some(Outcome::Succeeded)) {
        return Ok(());
    }
    if let Some(token) = &record.created_by {
        close_attempt(op.call.ledger()?, token).await?;
    }
    close_claims(&op.call, model, |_| true).await
}

/// Ends the intents on the names of `model` whose token `is_over`, and the Creates that wrote them.
async fn close_claims(call: &Call, model: &Value, is_over: impl Fn(&str) -> bool) -> Result<()> {
    let ledger = call.ledger()?;
    for name in input::names(call, model) {
        let prepare = |claim: Option<Claim>| {
            let claim = claim.unwrap_or_default();
            let is_wanted = claim.intent.as_ref().is_some_and(|intent| is_over(&intent.token));
            Ok((claim, is_wanted))
        };
        let Access::Held(mut claim) = ledger.acquire(&claim_key(call, &name), Patience::None, prepare).await? else {
            continue;
        };
        let token = claim.value.intent.as_ref().map(|intent| intent.token.clone()).unwrap_or_default();
        let closed = close_attempt(ledger, &token).await;
        if closed.is_ok() {
            claim.value.intent = None;
        }
        ledger.release(claim).await?;
        closed?;
    }
    Ok(())
}

async fn close_attempt(ledger: &Ledger, token: &str) -> Result<()> {
    let prepare = |attempt: Option<Attempt>| match attempt.filter(|attempt| attempt.result().is_some()) {
        Some(ended) => Ok((ended, false)),
        None => Ok((Attempt::refused(turn::overtaken()), true)),
    };
    match ledger.acquire(token, Patience::None, prepare).await? {
        Access::Held(attempt) => ledger.release(attempt).await,
        Access::Declined(_) => Ok(()),
    }
}
