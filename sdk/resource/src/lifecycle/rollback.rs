//! The Delete that undoes a Create which never reported an identifier. It brings that Create's input, whose names
//! may be a stranger's, so it removes only what that Create provably made, and keeps it from making anything later.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Identifier, MAY_BE_LEFT, Trait};

use super::{
    create::{self, Doubt, Finding, Inquiry, journal},
    input, minting,
    observe::{observe_name, peek},
    operation::Operation,
    ownership::not_made_here,
    search::find_marked,
};
use crate::{
    Error, ErrorCode, Result, Role,
    call::Call,
    clock::millis,
    context::{
        documents::{Attempt, Claim, LatestCreate, Record},
        ledger::{Patience, busy},
    },
    digest::digest,
    model::IdentifierKind,
};

/// How long after a failed Create its rollback may come.
const ROLLBACK_WITHIN: Duration = Duration::from_secs(24 * 3600);
/// How long a cancellation waits for a Create that has not begun yet.
const HEAD_START: Duration = Duration::from_secs(10);
/// A stack waits an hour at most for a custom resource, so an older Create is not the one that it cancels.
const CANCELLED_WITHIN: Duration = Duration::from_secs(70 * 60);

/// The resource to delete, or `NotFound`. `given` is the chosen identifier in the input, which stands unless this
/// turns out to be such a Delete.
pub(super) async fn target(op: &mut Operation, given: Option<Identifier>) -> Result<Identifier> {
    let call = Rc::clone(&op.call);
    let nothing = || given.as_ref().map_or_else(|| call.no_identifier(), |id| not_made_here(&call, id));
    let ledger = match &call.ledger {
        Some(ledger) if call.request.stack_id.is_some() => ledger,
        None if call.request.cancels_create => return find_by_mark(op).await?.ok_or_else(nothing),
        _ => return Err(nothing()),
    };
    if let Some(id) = &given
        && was_turned_away(op, id).await?
    {
        return Err(nothing());
    }

    let owner = call.owner();
    let may_be_earlier = |it: &LatestCreate| it.is_undone || !it.is_cancelled && call.clock.since(it.at) > HEAD_START;
    let mut read = ledger.get::<LatestCreate>(owner.as_str()).await?;
    if call.request.cancels_create && read.value.as_ref().is_none_or(may_be_earlier) && call.pause(HEAD_START).await {
        read = ledger.get(owner.as_str()).await?;
    }
    let Some(mut latest) = read.value.clone().filter(|latest| undoes(op, latest)) else {
        return given.clone().ok_or_else(nothing);
    };
    if call.request.cancels_create && !latest.is_cancelled {
        // A Create that is still at work holds its leases nearly all the time, and finds this when it next needs them.
        latest.is_cancelled = true;
        ledger.replace(&read, &latest).await?.then_some(()).ok_or_else(busy)?;
        read = ledger.get(owner.as_str()).await?;
    }

    let bound = ledger.get::<Attempt>(&latest.token).await?.value.and_then(|attempt| attempt.bound_id());
    if let (Some(id), Some(_)) = (&given, &bound) {
        return Ok(id.clone());
    }
    input::fill_names(&call, &latest.token, &mut op.input);
    let answer = match left_by(op, &latest.token).await? {
        Left::Resource(id) => return Ok(id),
        // The stack hears of it once. When its user then tries again, the rollback may go on.
        Left::Unknown(note) if *latest.warned_by.get_or_insert_with(|| call.token.clone()) == call.token => {
            Error::new(ErrorCode::GeneralServiceException, note)
        }
        // One rollback is all that comes, and a later Delete may follow an import.
        Left::Unknown(_) | Left::Nothing => {
            latest.is_undone = true;
            nothing()
        }
    };
    ledger.replace(&read, &latest).await?;
    Err(answer)
}

enum Left {
    Resource(Identifier),
    Nothing,
    /// With what a person has to look for, which no answer has said yet.
    Unknown(String),
}

/// Whether this Delete is the rollback of `create`.
fn undoes(op: &Operation, create: &LatestCreate) -> bool {
    let call = &op.call;
    let within = if call.request.cancels_create { CANCELLED_WITHIN } else { ROLLBACK_WITHIN };
    let is_open = !create.is_undone && call.clock.since(create.at) < within;
    let has_its_input = || {
        let mut input = op.input.clone();
        input::fill_names(call, &create.token, &mut input);
        journal::request_digest(call, &input) == create.request
    };
    is_open && (call.request.cancels_create || has_its_input())
}

/// Ends the Create with this token, and returns what it made.
async fn left_by(op: &mut Operation, token: &str) -> Result<Left> {
    let call = Rc::clone(&op.call);
    let ledger = call.ledger()?;
    let attempt = ledger.hold::<Attempt>(token, Patience::Brief).await?;
    if let Some(id) = attempt.value.bound_id() {
        ledger.release(attempt).await?;
        // A stack knows the identifier of a Create that succeeded. If that is the latest on record, this Delete is
        // for a replacement that left no trace, and the resource is the original.
        let has_succeeded = peek(&call, &id).await?.is_some_and(|record| record.has_succeeded(token));
        return Ok(if call.request.cancels_create || !has_succeeded { Left::Resource(id) } else { Left::Nothing });
    }
    // A refusal alone is no warning: a rollback that fails part of the way leaves its own error there.
    let was_reported = !call.request.cancels_create
        && attempt.value.refusal.as_ref().is_some_and(|refusal| refusal.message.contains(MAY_BE_LEFT));
    let mut made = attempt.value.made_id();
    op.leases.attempt = Some(attempt);
    journal::claim_names(op).await?;

    let mut unknown = None;
    if made.is_none() && call.definition.role == Role::Truth {
        made = recorded_by(op, token).await?;
    } else if let (None, Some(at)) = (&made, journal::intent(op, token)) {
        let inquiry = Inquiry::new(op, token)?;
        match inquiry.find(op, Doubt::interrupted(&call, at)).await? {
            Finding::Ours(id) => made = Some(id),
            Finding::Nothing | Finding::Taken { is_disproved: true, .. } => journal::withdraw(op, token),
            Finding::Taken { .. } | Finding::Unknown => unknown = Some(inquiry.may_be_left(&call)),
        }
    }
    match &made {
        Some(id) => drop(journal::bind(op, token, id, false).await?),
        None => journal::refuse(op, create::rolled_back()),
    }
    op.leases.release(ledger).await?;
    Ok(match (made, unknown) {
        (Some(id), _) => Left::Resource(id),
        (None, Some(note)) if !was_reported => Left::Unknown(note),
        (None, _) => Left::Nothing,
    })
}

/// A context that is the truth is written before its token is tied to it.
async fn recorded_by(op: &Operation, token: &str) -> Result<Option<Identifier>> {
    let id = match op.call.definition.identifier {
        IdentifierKind::Minted => Some(minting::mint(&op.call, token).await?),
        _ => input::chosen(&op.call, &op.input),
    };
    let Some(id) = id else { return Ok(None) };
    let is_ours = |record: Record| record.created_by.as_deref() == Some(token);
    Ok(peek(&op.call, &id).await?.is_some_and(is_ours).then_some(id))
}

/// Without a store, only a mark leads to what a cancelled Create made.
async fn find_by_mark(op: &mut Operation) -> Result<Option<Identifier>> {
    let (call, owner) = (Rc::clone(&op.call), op.call.owner());
    // The names that were generated came from the Create's token, which this Delete does not have.
    let is_generated = call.definition.generated_names.iter().any(|(pointer, _)| pointer.select(&op.input).is_empty());
    input::fill_names(&call, &call.token, &mut op.input);
    let names = if is_generated { Vec::new() } else { input::names(&call, &op.input) };
    if names.is_empty() && (call.definition.carrier.is_none() || !call.definition.has_list) {
        return Err(cannot_find(&call));
    }
    // A Create with no name waits out the lag itself before it makes its call.
    let own_wait = if names.is_empty() { call.definition.read_lag } else { Duration::ZERO };
    let certain_at = call.after_lag() + millis(own_wait + HEAD_START);
    loop {
        let is_last_look = call.clock.now() >= certain_at;
        for name in &names {
            match observe_name(&call, name).await? {
                Some(_) if call.definition.carrier.is_none() => return Err(cannot_find(&call)),
                Some(seen) if seen.mark.as_ref().is_some_and(|mark| mark.owner == owner) => return Ok(Some(seen.id)),
                _ => {}
            }
        }
        if names.is_empty()
            && let Some(id) = find_marked(&call, |mark| mark.owner == owner).await?
        {
            return Ok(Some(id));
        }
        if is_last_look {
            return Ok(None);
        }
        if !call.pause(call.clock.until(certain_at)).await {
            return Err(cannot_find(&call));
        }
    }
}

fn cannot_find(call: &Call) -> Error {
    let message = format!(
        "the stack gave up on this resource's Create before it had an answer, and nothing shows what that made. One {} \
         {MAY_BE_LEFT}; look for one with this resource's properties, and delete it if it is yours",
        call.schema().type_name()
    );
    Error::new(ErrorCode::GeneralServiceException, message)
}

/// Whether the claim on `id` lists a Create with this input that did not get the name. Only format 1 wrote those.
async fn was_turned_away(op: &Operation, id: &Identifier) -> Result<bool> {
    let (call, ledger) = (&op.call, op.call.ledger()?);
    let read = ledger.get::<Claim>(&journal::claim_key(call, id)).await?;
    let Some(mut claim) = read.value.clone() else { return Ok(false) };
    let mut input = op.input.clone();
    call.schema().strip(Trait::WriteOnly, &mut input);
    call.schema().strip(Trait::ReadOnly, &mut input);
    input.sort_all_objects();
    let [stack, logical] = [&call.request.stack_id, &call.request.data.logical_resource_id];
    let request =
        digest(&[stack.as_deref().unwrap_or_default(), logical.as_deref().unwrap_or_default(), &input.to_string()]);

    let refused = claim.turned_away.iter().rfind(|it| it.request == request && it.until > call.clock.now());
    let Some(token) = refused.map(|refused| refused.token.clone()) else { return Ok(false) };
    // The name may have become this stack's after all.
    let is_ours = |record: Record| record.created_by == Some(token) || record.owner == Some(call.owner());
    if peek(call, id).await?.is_some_and(is_ours) {
        return Ok(false);
    }
    claim.turned_away.retain(|refused| refused.request != request);
    ledger.replace(&read, &claim).await?;
    Ok(true)
}
