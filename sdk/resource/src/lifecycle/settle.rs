//! After Create and Update: waits until Read shows what was asked.

use std::time::Duration;

use cfn_resource_schema::{Action, Identifier};

use super::{
    difference::{lingering, shortfall},
    observe::{Reach, Seen, look},
    operation::{Operation, Step},
};
use crate::{
    Error, ErrorCode, Result,
    call::Call,
    clock::backoff,
    mark::Mark,
    model::IdentifierKind,
    wire::state::{Patience, Stage},
};

pub(super) async fn settle(op: &mut Operation, id: Identifier, mut patience: Patience) -> Result<Step> {
    let is_trusted = op.trusts_reads();
    let seen = look(op, &id, Reach::KnownNames).await?;
    let lack = match seen {
        None => Lack::Absent,
        Some(seen) if seen.is_pending => Lack::Pending,
        Some(seen) if is_overwritten(op, &seen, is_trusted)? => Lack::Absent,
        Some(seen) => {
            // A value that outlasts the lag is what the service gives any resource, unless the schema knows better.
            let mut lingering = lingering(op, &seen.json);
            lingering.retain(|change| !is_trusted || op.call.schema().knows_default(&change.path));
            let Some(paths) = shortfall(op, &seen.json, lingering) else { return Ok(settled(op, seen)) };
            Lack::Differs(paths)
        }
    };
    let (delay, reason) = wait_out(&op.call, &mut patience, lack)?;
    Ok(op.wait_in(Stage::Settling { id, patience }, delay, reason))
}

fn settled(op: &mut Operation, seen: Seen) -> Step {
    let names = op.call.names_of(&seen.json);
    if let Some(record) = op.record_mut() {
        record.names = names;
    }
    Step::Done(Some(seen.json))
}

/// On a service that overwrites, two Creates of one name can both succeed. The mark shows whose write lasted.
/// That is an error once the read `is_trusted`, and before that may be an earlier resource of the same name.
pub(super) fn is_overwritten(op: &Operation, seen: &Seen, is_trusted: bool) -> Result<bool> {
    let call = &op.call;
    let is_another = |mark: &Mark| *mark != Mark::new(call.owner(), &call.token);
    if op.action() == Action::Create
        && call.definition.identifier == IdentifierKind::Chosen
        && seen.mark.as_ref().is_some_and(is_another)
        && !op.record().is_some_and(|record| record.adopted)
    {
        let message = format!("another Create has made the {} at the same time", call.describe(&seen.id));
        return if is_trusted { Err(Error::new(ErrorCode::AlreadyExists, message)) } else { Ok(true) };
    }
    Ok(false)
}

/// Why a resource has not settled.
pub(super) enum Lack {
    Absent,
    Pending,
    Differs(String),
}

/// The next wait and its reason. A pending resource gets the operation's whole timeout. One that claims to be ready,
/// or is not there, does not.
pub(super) fn wait_out(call: &Call, patience: &mut Patience, lack: Lack) -> Result<(Duration, String)> {
    let delay = backoff(call.clock.since(patience.since));
    let reason = match lack {
        Lack::Pending => {
            patience.differing_since = patience.differing_since.map(|_| call.clock.after(delay));
            return Ok((delay, "the resource was still pending".into()));
        }
        Lack::Absent => "the service does not show the resource".into(),
        Lack::Differs(paths) => format!("the resource differs from what was asked at {paths}"),
    };
    let Some(differing_since) = patience.differing_since else { return Ok((delay, reason)) };
    let limit = call.definition.settle_within.max(call.definition.read_lag);
    match limit.saturating_sub(call.clock.since(differing_since)) {
        left if left.is_zero() => {
            Err(Error::new(ErrorCode::NotStabilized, format!("after {} seconds {reason}", limit.as_secs())))
        }
        left => Ok((delay.min(left), reason)),
    }
}
