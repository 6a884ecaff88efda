//! The resource as an Update or a Delete may act on it: read late enough to be believed, and the stack's own.

use std::time::Duration;

use cfn_resource_schema::Identifier;
use serde_json::Value;

use super::{
    observe::{Reach, Seen, look},
    operation::{Operation, Step},
    ownership,
};
use crate::{ErrorCode, Result, Role, context::documents::Record};

/// How often a resource that may yet show is looked for.
const LOOK_EVERY: Duration = Duration::from_secs(10);

pub(super) enum Have {
    Present(Box<Seen>),
    Gone,
    /// What the read showed may be the past, and would end the operation.
    TooEarly,
}

/// Reads the resource, unless the operation has `kept` what it read first.
pub(super) async fn have(op: &mut Operation, id: &Identifier, kept: Option<Value>) -> Result<Have> {
    if let Some(json) = kept.filter(|_| op.record().is_some_and(Record::is_live)) {
        let model = op.call.handlers.parse(&json, ErrorCode::InternalFailure)?;
        return Ok(Have::Present(
            Seen { id: id.clone(), model, json, mark: None, is_pending: false, hint: None }.into(),
        ));
    }
    if op.record().is_some_and(Record::is_released) {
        return Ok(Have::Gone);
    }
    // A context that is the truth does not lag, and a tombstone has been seen to be right once.
    let is_absence_certain = op.call.definition.role == Role::Truth || op.record().is_some_and(Record::is_gone);
    let is_trusted = op.trusts_reads();
    let Some(seen) = look(op, id, Reach::Everywhere).await? else {
        return Ok(if is_trusted || is_absence_certain { Have::Gone } else { Have::TooEarly });
    };
    match ownership::check_resource(op, &seen) {
        Ok(()) => Ok(Have::Present(seen.into())),
        // This may be an earlier resource, or one whose mark does not show yet.
        Err(_) if !is_trusted => Ok(Have::TooEarly),
        Err(objection) => Err(objection),
    }
}

/// What to keep of `seen` for later invocations. Where the context is the truth, reading can take as many calls as
/// all the work, so it is done once.
pub(super) fn to_keep(op: &Operation, seen: &Seen) -> Option<Value> {
    (op.call.definition.role == Role::Truth).then(|| seen.json.clone())
}

/// Stays in the same stage, until reads have caught up.
pub(super) fn wait_for_reads(op: &Operation) -> Step {
    let delay = op.call.clock.until(op.state.trust_at).min(LOOK_EVERY);
    Step::Wait(delay, "the service's reads were still catching up".into())
}
