//! Gets a Create its resource: by making it, or by finding what an earlier call made.
//!
//! No identifier has been reported yet, so there are no callbacks here, and every wait is inside the invocation.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Identifier, MAY_BE_LEFT};

use super::{
    adopt,
    inquiry::{Doubt, Finding, Inquiry, LONGEST_PAUSE},
    journal,
};
use crate::{
    Error, ErrorCode, Result,
    call::Call,
    clock::backoff,
    handlers::Work,
    lifecycle::{
        act::{Acted, act},
        input,
        observe::Seen,
        operation::Operation,
    },
    wire::state::{Patience, Stage},
};

/// A resource that is provably this Create's.
pub(super) struct Made {
    pub(super) id: Identifier,
    pub(super) is_adopted: bool,
    pub(super) next: Stage,
    /// The wait before `next`.
    pub(super) pause: Option<Duration>,
    /// What stopped the handler after it had made the resource.
    pub(super) failure: Option<Error>,
}

impl Made {
    pub(super) fn interrupted(op: &Operation, id: Identifier, failure: Option<Error>) -> Self {
        let next = Stage::Finishing { id: id.clone(), callback: None, patience: Patience::new(op.call.clock.now()) };
        // The name that is taken is our own.
        let failure = failure.filter(|error| error.code != ErrorCode::AlreadyExists);
        Self { id, is_adopted: false, next, pause: None, failure }
    }

    fn by(op: &Operation, id: Identifier, acted: Acted) -> Self {
        let (next, pause) = match acted.result {
            Ok(None) => (Stage::Settling { id: id.clone(), patience: acted.patience }, None),
            Ok(Some(pause)) => (Stage::Creating { id: id.clone(), callback: Some(pause.callback) }, Some(pause.delay)),
            // An error that says a name is taken must not be passed over here: the handler knows what it made.
            Err(error) => return Self { failure: Some(error), ..Self::interrupted(op, id, None) },
        };
        Self { id, is_adopted: false, next, pause, failure: None }
    }
}

/// Looks, and calls `create` if that shows it to be safe. After a failure it looks again, since the call may have
/// taken effect, or may not have been the handler's first.
pub(super) async fn make(op: &mut Operation, mut doubt: Doubt) -> Result<Made> {
    let call = Rc::clone(&op.call);
    let (inquiry, started) = (Inquiry::new(op, &call.token)?, call.clock.now());
    let mut failure: Option<Error> = None;
    loop {
        let will_call = failure.as_ref().is_none_or(|error| error.code.is_retriable());
        let may_repeat = will_call && inquiry.may_repeat(&call, doubt);
        let finding = match may_repeat {
            true => inquiry.find_obstacle(op, doubt).await,
            false => inquiry.find(op, doubt).await,
        };
        match finding.map_err(|error| inquiry.unresolved(&call, doubt, error))? {
            Finding::Ours(id) => return Ok(Made::interrupted(op, id, failure)),
            Finding::Taken { name, seen, is_disproved } => {
                if is_disproved {
                    journal::withdraw(op, &call.token);
                }
                // If this may be what the handler's first call made, the error of its second says more.
                if let Some(error) =
                    failure.filter(|it| !is_disproved && !will_call && it.code != ErrorCode::AlreadyExists)
                {
                    return Err(inquiry.unresolved(&call, doubt, error));
                }
                let note = match doubt {
                    _ if is_disproved => None,
                    Doubt::Redelivery => {
                        Some(format!("If this event was delivered before, it {MAY_BE_LEFT} from then"))
                    }
                    _ => Some(inquiry.may_be_left(&call)),
                };
                return take_or_refuse(op, &name, &seen, note).await;
            }
            Finding::Nothing => {
                journal::withdraw(op, &call.token);
                doubt = Doubt::None;
            }
            Finding::Unknown if may_repeat => {}
            Finding::Unknown => return Err(inquiry.give_up(&call, failure)),
        }
        if let Some(error) = failure.take() {
            // The next round looks once more after the pause, so that the names are free right before the call.
            if will_call && call.pause(backoff(call.clock.since(started)).min(LONGEST_PAUSE)).await {
                tracing::warn!("will try again: {error}");
                continue;
            }
            return Err(inquiry.unresolved(&call, doubt, error));
        }
        if journal::must_look_again(op, started).await? {
            continue;
        }

        // A crash from here on leaves an intent, by which a retry knows to look and a person finds an orphan.
        journal::intend(op, doubt.is_open()).await?;
        let mut acted = call_create(op, &inquiry, None).await;
        let known = acted.created.take().or_else(|| acted.result.as_ref().ok().and(input::chosen(&call, &op.input)));
        match (known, &acted.result) {
            (Some(id), _) => return Ok(Made::by(op, id, acted)),
            (None, Ok(_)) => return Ok(Made::by(op, inquiry.identify(op).await?, acted)),
            (None, Err(error)) => {
                doubt = doubt.after(&call, error);
                failure = Some(error.clone());
            }
        }
    }
}

pub(super) async fn call_create(op: &mut Operation, inquiry: &Inquiry, callback: Option<&str>) -> Acted {
    let mut acted = act(op, Work::Create { want: &inquiry.want, tags: inquiry.tags.clone() }, callback).await;
    // What is missing is something that the input refers to.
    acted.result = acted.result.map_err(|error| error.not_found_as(ErrorCode::InvalidRequest));
    acted
}

/// Something has one of the wanted names, and nothing proves that this Create made it.
async fn take_or_refuse(op: &Operation, name: &Identifier, seen: &Seen, note: Option<String>) -> Result<Made> {
    let mut refusal = already_exists(&op.call, name);
    if op.call.definition.adopts {
        match adopt::obstacle(op, seen).await? {
            None => return Ok(Made { is_adopted: true, ..Made::interrupted(op, seen.id.clone(), None) }),
            Some(obstacle) => refusal.message += &format!(". It cannot be adopted: {obstacle}"),
        }
    }
    if let Some(note) = note {
        refusal.message += &format!(". {note}");
    }
    Err(refusal)
}

pub(super) fn already_exists(call: &Call, name: &Identifier) -> Error {
    let advice =
        "choose another name or, unless this is a custom resource, bring it in with a change set of type IMPORT";
    Error::new(ErrorCode::AlreadyExists, format!("{} already exists; {advice}", call.describe(name)))
}
