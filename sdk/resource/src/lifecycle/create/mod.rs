//! Create: makes at most one resource for a token, reports what it made, and never reports what it did not.
//!
//! [`begin`] has a function for each [`Strategy`]. All that follows an identifier is the same for every type.

mod adopt;
mod inquiry;
pub(super) mod journal;
mod make;

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Identifier, MAY_BE_LEFT, Trait};

pub(super) use self::{
    inquiry::{Doubt, Finding, Inquiry},
    journal::close_interrupted,
};
use self::{
    journal::Opened,
    make::{Made, call_create, make},
};
use super::{
    difference::tag_plan,
    have::wait_for_reads,
    input, minting,
    observe::{Reach, look, observe_name},
    operation::{Operation, Step},
    settle::{Lack, is_overwritten, settle, wait_out},
    turn,
    update::call_update,
};
use crate::{
    Error, ErrorCode, Result, Role,
    model::{IdentifierKind, definition::Strategy},
    wire::state::{Patience, Stage, foreign},
};

/// Completes and checks the input, in every invocation.
pub(super) async fn prepare(op: &mut Operation) -> Result<()> {
    input::fill_names(&op.call, &op.call.token, &mut op.input);
    let checked = input::validate(op);
    if checked.is_err() && op.call.ledger.is_some() && op.state.stage.id().is_none() {
        // The rollback of an invalid Create must be recognised too.
        if let Err(error) = journal::open(op).await {
            tracing::debug!("could not record an invalid Create: {error}");
        }
    }
    checked
}

pub(super) async fn step(op: &mut Operation) -> Result<Step> {
    match op.state.stage.clone() {
        Stage::Begin => begin(op).await,
        Stage::Binding { id, is_adopted, then } => bind(op, &id, is_adopted, *then).await,
        Stage::Creating { id, callback } => create_again(op, id, callback).await,
        Stage::Finishing { id, callback, patience } => finish(op, id, callback, patience).await,
        Stage::Settling { id, patience } => settle(op, id, patience).await,
        _ => Err(foreign()),
    }
}

async fn begin(op: &mut Operation) -> Result<Step> {
    match op.call.definition.strategy {
        Strategy::Unrecorded => begin_unrecorded(op).await,
        Strategy::Recorded => begin_recorded(op).await,
        Strategy::RecordFirst => begin_with_the_record(op).await,
    }
}

/// Without a store, nothing says whether this event was delivered before. So every delivery first looks for what an
/// earlier one made, by whatever proof the type has.
async fn begin_unrecorded(op: &mut Operation) -> Result<Step> {
    let made = make(op, Doubt::Redelivery).await?;
    go_on(op, made).await
}

/// With a store, the token and the names are leased, and an intent is written before each creating call. So a later
/// delivery knows whether there can be something to look for.
async fn begin_recorded(op: &mut Operation) -> Result<Step> {
    let call = Rc::clone(&op.call);
    let made = match journal::open(op).await.map_err(unsure)? {
        Opened::Refused(error) => return Ok(Step::Refuse(error)),
        Opened::Bound(id) => return Ok(Step::Enter(Stage::Finishing { id, callback: None, patience: patience(op) })),
        Opened::Made(id) => Made::interrupted(op, id, None),
        Opened::Open => {
            journal::claim_names(op).await.map_err(unsure)?;
            let doubt = journal::intent(op, &call.token).map_or(Doubt::None, |at| Doubt::interrupted(&call, at));
            make(op, doubt).await?
        }
    };
    go_on(op, made).await
}

/// Where the context is the truth, the record is the resource. It is written, and its identifier reported, before the
/// handler first runs, so a rollback always reaches whatever the handler has saved.
pub(super) async fn begin_with_the_record(op: &mut Operation) -> Result<Step> {
    let call = Rc::clone(&op.call);
    let id = match journal::open(op).await.map_err(unsure)? {
        Opened::Refused(error) => return Ok(Step::Refuse(error)),
        Opened::Bound(id) | Opened::Made(id) => id,
        Opened::Open if call.definition.identifier == IdentifierKind::Minted => {
            minting::mint(&call, &call.token).await?
        }
        Opened::Open => {
            let id = input::chosen(&call, &op.input).ok_or_else(|| Error::invalid(call.no_identifier().message))?;
            minting::identity(&call).await?;
            journal::claim_names(op).await?;
            if observe_name(&call, &id).await?.is_some() && !journal::has_recorded(&call, &call.token, &id).await? {
                return Err(make::already_exists(&call, &id));
            }
            id
        }
    };
    let next = Stage::Creating { id: id.clone(), callback: None };
    let made = Made { id, is_adopted: false, next, pause: Some(Duration::ZERO), failure: None };
    go_on(op, made).await
}

/// The resource is this operation's. From here on every answer reports it.
async fn go_on(op: &mut Operation, Made { id, is_adopted, next, pause, failure }: Made) -> Result<Step> {
    if op.call.ledger.is_some() {
        op.enter(Stage::Binding { id: id.clone(), is_adopted, then: Box::new(next.clone()) });
        match bind(op, &id, is_adopted, next).await {
            Ok(Step::Enter(next)) => op.enter(next),
            Ok(answer) => return Ok(answer),
            // The handler's error says more than the store's.
            Err(error) => return Err(failure.unwrap_or(error)),
        }
    } else {
        op.enter(next);
    }
    if id.to_string().chars().count() > Identifier::MAX_LENGTH {
        let message = "the primary identifier is longer than the 1,024 characters that CloudFormation takes";
        return Err(Error::invalid(message));
    }
    match (failure, pause) {
        (Some(error), _) => Err(warn_if_unmarked(op, &id, error).await),
        (None, Some(delay)) => Ok(Step::Wait(delay, "the handler was still at work".into())),
        (None, None) => Ok(Step::Enter(op.state.stage.clone())),
    }
}

/// Without a record, a rollback deletes a chosen identifier only by its mark, which a later call was perhaps to set.
async fn warn_if_unmarked(op: &Operation, id: &Identifier, mut error: Error) -> Error {
    let call = &op.call;
    if call.definition.identifier == IdentifierKind::Chosen
        && call.ledger.is_none()
        && call.definition.carrier.is_some()
        && !error.code.is_retriable()
        && !observe_name(call, id).await.is_ok_and(|seen| seen.is_some_and(|seen| seen.mark.is_some()))
    {
        let note = format!("The {} {MAY_BE_LEFT} by the rollback, if it did not get its mark", call.describe(id));
        error.message = format!("{:.600}. {note}", call.secrets.redact(&error.message));
    }
    error
}

async fn bind(op: &mut Operation, id: &Identifier, is_adopted: bool, then: Stage) -> Result<Step> {
    let token = op.call.token.clone();
    // After a callback, or where only the attempt was read, the rest is still to be leased.
    if op.leases.attempt.is_none()
        && let Opened::Refused(error) = journal::open(op).await?
        && op.call.definition.role == Role::Truth
    {
        // Nothing has been made yet. What a service has made gets its record all the same.
        return Ok(Step::Refuse(error));
    }
    if op.leases.attempt.is_some() && op.leases.claims.is_empty() {
        journal::claim_names(op).await?;
    }
    match journal::bind(op, &token, id, is_adopted).await? {
        None => Ok(Step::Enter(then)),
        Some(record) => turn::repeat_answer(op, &record).await,
    }
}

async fn create_again(op: &mut Operation, id: Identifier, callback: Option<String>) -> Result<Step> {
    let inquiry = Inquiry::new(op, &op.call.token)?;
    let acted = call_create(op, &inquiry, callback.as_deref()).await;
    Ok(match acted.result? {
        None => Step::Enter(Stage::Settling { id, patience: acted.patience }),
        Some(pause) => {
            let stage = Stage::Creating { id, callback: Some(pause.callback) };
            op.wait_in(stage, pause.delay, "the handler was still at work")
        }
    })
}

/// Calling `create` again would meet its own resource, so unless that is safe, `update` does what is left.
async fn finish(op: &mut Operation, id: Identifier, callback: Option<String>, mut patience: Patience) -> Result<Step> {
    let call = Rc::clone(&op.call);
    let is_adopted = op.record().is_some_and(|record| record.adopted);
    if call.definition.proofs.token && !is_adopted {
        return Ok(Step::Enter(Stage::Creating { id, callback }));
    }
    if !call.definition.has_update {
        let mut secrets = call.schema().pointers(Trait::WriteOnly).iter();
        return match secrets.find(|pointer| !is_adopted && !pointer.select(&op.input).is_empty()) {
            // Read shows whether everything else was done.
            None => Ok(Step::Enter(Stage::Settling { id, patience })),
            Some(secret) => Err(cannot_finish(&secret.to_model_path())),
        };
    }
    let is_trusted = op.trusts_reads();
    let seen = match look(op, &id, Reach::KnownNames).await? {
        Some(seen) if !seen.is_pending || callback.is_some() => seen,
        unready => {
            let (delay, reason) = wait_out(&call, &mut patience, unready.map_or(Lack::Absent, |_| Lack::Pending))?;
            return Ok(op.wait_in(Stage::Finishing { id, callback, patience }, delay, reason));
        }
    };
    if is_adopted && tag_plan(op, Some(&seen.json)).is_empty() {
        return Ok(Step::Enter(Stage::Settling { id, patience }));
    }
    if is_overwritten(op, &seen, is_trusted)? {
        return Ok(wait_for_reads(op));
    }
    let mark = if is_adopted { seen.mark.clone() } else { Inquiry::new(op, &call.token)?.mark };
    let acted = call_update(op, &seen, mark.as_ref(), callback.as_deref()).await?;
    Ok(match acted.result.map_err(|error| error.not_found_as(ErrorCode::InvalidRequest))? {
        None => Step::Enter(Stage::Settling { id, patience: acted.patience }),
        Some(pause) => {
            let stage = Stage::Finishing { id, callback: Some(pause.callback), patience };
            op.wait_in(stage, pause.delay, "the handler was still at work")
        }
    })
}

fn patience(op: &Operation) -> Patience {
    Patience::new(op.call.clock.now())
}

/// For a failure of the store that keeps a Create from learning what it has done before.
fn unsure(mut error: Error) -> Error {
    if error.code != ErrorCode::ResourceConflict {
        error.message +=
            &format!(". If this event was delivered before, a resource {MAY_BE_LEFT}; see `cargo cfn context list`");
    }
    error
}

fn cannot_finish(secret: &str) -> Error {
    let message = format!(
        "the resource was made, but its Create was interrupted and may not have set the write-only {secret}. The type \
         has no Update to finish it, so let the stack roll back and try again"
    );
    Error::new(ErrorCode::GeneralServiceException, message)
}

/// What a Create answers once its stack has undone it.
pub(super) fn rolled_back() -> Error {
    Error::new(ErrorCode::GeneralServiceException, "the stack has given up on this Create, and rolled it back")
}
