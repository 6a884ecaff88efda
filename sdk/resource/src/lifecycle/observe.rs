//! Looks at one resource through the author's Read, with what the store knows about it.

use std::rc::Rc;

use cfn_resource_schema::Identifier;
use serde_json::Value;

use super::{minting, operation::Operation};
use crate::{
    Error, ErrorCode, Result, Role,
    call::Call,
    clock::guard,
    context::{Stored, documents::Record},
    handlers::{Found, Typed},
    mark::Mark,
    model::IdentifierKind,
    scope::{Scope, Search},
};

/// Whether an identifier that none of its known names leads to is worth a search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Everywhere,
    /// The names on record, if there are any, were just verified.
    KnownNames,
}

pub(super) struct Seen {
    pub(super) id: Identifier,
    /// As `read` returned it.
    pub(super) model: Typed,
    /// Without the mark.
    pub(super) json: Value,
    pub(super) mark: Option<Mark>,
    pub(super) is_pending: bool,
    pub(super) hint: Option<Stored>,
}

/// Looks at the operation's resource, and notes in the record what it saw.
pub(super) async fn look(op: &mut Operation, id: &Identifier, reach: Reach) -> Result<Option<Seen>> {
    let mut seen = observe(&op.call, id, op.record(), reach).await?;
    if let (Some(seen), Some(record)) = (&mut seen, &mut op.leases.record) {
        record.value.seen_as(op.call.names_of(&seen.json));
        record.value.context = seen.hint.take().or(record.value.context.take());
    }
    Ok(seen)
}

/// The record of `id`, without its lease.
pub(super) async fn peek(call: &Call, id: &Identifier) -> Result<Option<Record>> {
    let Some(ledger) = &call.ledger else { return Ok(None) };
    Ok(ledger.get(&id.unambiguous()).await?.value)
}

/// The resource with the primary identifier `id`.
pub(super) async fn observe(
    call: &Rc<Call>,
    id: &Identifier,
    record: Option<&Record>,
    reach: Reach,
) -> Result<Option<Seen>> {
    let context = record.and_then(|record| record.context.as_ref());
    if call.definition.role == Role::Truth && !record.is_some_and(Record::is_live) {
        return minting::check_absence(call, id, record).await.map(|()| None);
    }
    let names = record.iter().filter(|_| call.definition.identifier == IdentifierKind::Assigned);
    let names: Vec<_> =
        names.flat_map(|it| &it.names).flat_map(|it| call.schema().additional_identifiers(it)).collect();
    for name in &names {
        // The name may have passed to another resource.
        if let Some(seen) = look_up(call, name, context, Search::Allowed).await?.filter(|seen| seen.id == *id) {
            return Ok(Some(seen));
        }
    }
    let is_answered = reach == Reach::KnownNames && !names.is_empty() || record.is_some_and(Record::is_gone);
    look_up(call, id, context, if is_answered { Search::Answered } else { Search::Allowed }).await
}

/// The resource that has `name`, which may be any of the identifiers.
pub(super) async fn observe_name(call: &Rc<Call>, name: &Identifier) -> Result<Option<Seen>> {
    if !name.is_primary() {
        return look_up(call, name, None, Search::Allowed).await;
    }
    let record = peek(call, name).await?;
    if call.definition.role == Role::Truth && !record.as_ref().is_some_and(Record::is_live) {
        return Ok(None);
    }
    look_up(call, name, record.as_ref().and_then(|record| record.context.as_ref()), Search::Allowed).await
}

async fn look_up(
    call: &Rc<Call>,
    asked: &Identifier,
    context: Option<&Stored>,
    search: Search,
) -> Result<Option<Seen>> {
    let schema = call.schema();
    let scope = Rc::new(Scope { search, ..Scope::new(call, context) });
    let found = guard(call.deadlines.looking, call.handlers.read(Rc::clone(&scope), asked)).await;
    let Some(Found { model, mut json }) = found.map_err(explain_not_found)? else { return Ok(None) };

    let id = match schema.identify(&json) {
        None if asked.is_primary() => asked.clone(),
        None => return Err(Error::internal("the type's `read` returned a model without its primary identifier")),
        Some(id) if !asked.is_primary() || id == *asked => id,
        Some(id)
            if call.definition.identifier == IdentifierKind::Chosen
                && schema.unmet(&schema.model_of(asked), &json).is_empty() =>
        {
            tracing::debug!("the service spells {asked} as {id}");
            asked.clone()
        }
        Some(id) => return Err(Error::internal(format!("the type's `read` was asked for {asked} and returned {id}"))),
    };
    schema.set_identifier(&id, &mut json);
    let mark = call.definition.take_mark(&mut json);
    let hint = scope.hint.take().filter(|_| call.definition.role == Role::Hint);
    Ok(Some(Seen { id, model, json, mark, is_pending: scope.is_pending.get(), hint }))
}

fn explain_not_found(error: Error) -> Error {
    if error.code != ErrorCode::NotFound {
        return error;
    }
    let advice = "if this means that the resource is gone, the type's `read` must return None, with `.found()`";
    Error::new(ErrorCode::GeneralServiceException, format!("{} ({advice})", error.message))
}
