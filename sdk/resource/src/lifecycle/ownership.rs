//! Whether a stack's Update or Delete may touch what has its identifier now.
//!
//! An identifier that the service or the SDK gave out means one resource for ever, and a Create reports only its own.
//! A chosen one can be anybody's: the stack knows it from the template, and it passes on when a resource is deleted.

use cfn_resource_schema::{Action, Identifier, MAY_BE_LEFT};

use super::{difference::contradicts, observe::Seen, operation::Operation};
use crate::{Error, ErrorCode, Result, call::Call, context::documents::Record, model::IdentifierKind};

/// What the record alone rules out. This comes before the operation's turn, which would overtake the owner's.
pub(super) fn check_record(call: &Call, record: &Record) -> Result<()> {
    if call.definition.identifier != IdentifierKind::Chosen || !record.is_live() {
        return Ok(());
    }
    let (owner, id) = (call.owner(), record.identifier());
    if undoes_a_create(call) && record.owner.as_ref().is_some_and(|maker| *maker != owner) {
        return Err(not_made_here(call, &id));
    }
    if record.has_passed_from(&owner) {
        return Err(passed_on(call, &id, "remove its record with `cargo cfn context forget`"));
    }
    Ok(())
}

/// What the resource's mark rules out, or the lack of any proof.
pub(super) fn check_resource(op: &Operation, seen: &Seen) -> Result<()> {
    let (call, owner) = (&op.call, op.call.owner());
    if call.definition.identifier != IdentifierKind::Chosen || op.record().is_some_and(|record| record.adopted) {
        return Ok(());
    }
    // The look may have found a resource where the record has a tombstone.
    if let Some(record) = op.record() {
        check_record(call, record)?;
    }
    let maker = seen.mark.as_ref().map(|mark| &mark.owner);
    if !undoes_a_create(call) {
        // Without a mark, or with one from no stack, it is an import.
        return match (&call.definition.carrier, maker) {
            (Some(carrier), Some(maker)) if *maker != owner && maker.is_a_stack() && owner.is_a_stack() => {
                Err(passed_on(call, &seen.id, &format!("remove {carrier}")))
            }
            _ => Ok(()),
        };
    }
    let is_ours = match (maker, op.record()) {
        // A replacement that kept the name was refused, and its rollback meets the original, which has our mark too.
        (Some(maker), None) if *maker == owner && contradicts(op, &seen.json) => {
            return Err(unprovable(call, &seen.id, "its create-only values are not those of the Create that failed"));
        }
        (Some(maker), _) => *maker == owner,
        (None, Some(record)) if record.created_by.is_some() && record.owner.is_none() => {
            return Err(unprovable(call, &seen.id, "its record does not say which stack made it"));
        }
        (None, Some(record)) => record.created_by.is_some(),
        (None, None) if call.definition.carrier.is_some() => false,
        (None, None) => return Err(unprovable(call, &seen.id, "its type has no mark and no context to tell")),
    };
    if is_ours { Ok(()) } else { Err(not_made_here(call, &seen.id)) }
}

fn undoes_a_create(call: &Call) -> bool {
    call.request.action == Action::Delete && call.request.rollback == Some(true)
}

/// The stack takes `NotFound` for "deleted", and so finishes its rollback.
pub(super) fn not_made_here(call: &Call, id: &Identifier) -> Error {
    Error::new(ErrorCode::NotFound, format!("this stack did not make the {}, so it is left alone", call.describe(id)))
}

/// An import looks just the same, so this fails where people see it.
fn passed_on(call: &Call, id: &Identifier, remedy: &str) -> Error {
    let message = format!(
        "the {} was made by another stack, under another logical ID or by hand, so it is left alone. If you have \
         imported it, {remedy} and try again. Otherwise this stack's own is gone, and you can retain or skip this resource",
        call.describe(id)
    );
    Error::new(ErrorCode::GeneralServiceException, message)
}

fn unprovable(call: &Call, id: &Identifier, why: &str) -> Error {
    let message = format!(
        "the {} {MAY_BE_LEFT} by the Create that is rolled back, or be another: {why}. So it was not deleted; \
         delete it by hand if nothing needs it",
        call.describe(id)
    );
    Error::new(ErrorCode::GeneralServiceException, message)
}
