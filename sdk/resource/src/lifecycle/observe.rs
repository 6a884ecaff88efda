//! Looks at one resource through the author's Read, with what the store knows about it.

use std::rc::Rc;

use cfn_resource_schema::Identifier;
use serde_json::Value;

use super::minting;
use crate::{
    Error, ErrorCode, Key, ReadCx, Resource, Result, Role,
    call::{Call, guard},
    context::{Stored, documents::Record},
    model::{IdentifierKind, TypedKey, to_json},
};

/// Whether an identifier that none of its known names leads to is worth a search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Everywhere,
    /// The names were just verified.
    KnownNames,
}

pub(super) struct Seen<R: Resource> {
    pub(super) id: Identifier,
    pub(super) model: R::Model,
    pub(super) json: Value,
    pub(super) is_pending: bool,
    pub(super) hint: Option<Stored>,
}

/// The resource with the primary identifier `id`.
pub(super) async fn observe<R: Resource>(
    call: &Rc<Call<R>>,
    id: &Identifier,
    record: Option<&Record>,
    reach: Reach,
) -> Result<Option<Seen<R>>> {
    let context = record.and_then(|record| record.context.as_ref());
    if call.definition.role == Role::Truth && !record.is_some_and(Record::is_live) {
        return minting::check_absence(call, id).await.map(|()| None);
    }
    if call.definition.identifier == IdentifierKind::Assigned {
        let names = record.iter().flat_map(|record| &record.names);
        for name in names.flat_map(|name| call.schema().additional_identifiers(name)) {
            // The name may have passed to another resource.
            if let Some(seen) = look_up(call, &name, context, false).await?.filter(|seen| seen.id == *id) {
                return Ok(Some(seen));
            }
        }
    }
    look_up(call, id, context, reach == Reach::Everywhere && record.is_none_or(Record::is_live)).await
}

/// The resource that has the additional identifier `name`.
pub(super) async fn observe_name<R: Resource>(call: &Rc<Call<R>>, name: &Identifier) -> Result<Option<Seen<R>>> {
    look_up(call, name, None, true).await
}

async fn look_up<R: Resource>(
    call: &Rc<Call<R>>,
    asked: &Identifier,
    context: Option<&Stored>,
    may_search: bool,
) -> Result<Option<Seen<R>>> {
    let schema = call.schema();
    let key = Key::<R>::from_identifier(asked).ok_or_else(|| {
        Error::invalid(format!("{} cannot exist: the identifier has the wrong type", call.describe(asked)))
    })?;
    let cx = ReadCx { may_search, ..ReadCx::new(call, context)? };
    let found =
        guard(call.deadlines.looking, call.resource.read(&cx, &key)).await.map_err(|error| match error.code {
            ErrorCode::NotFound => Error::new(
                ErrorCode::GeneralServiceException,
                format!(
                    "{} (if this means that the resource is gone, the type's `read` must return None, with `.found()`)",
                    error.message
                ),
            ),
            _ => error,
        })?;
    let Some(model) = found else { return Ok(None) };

    let mut json = to_json(&model)?;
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
    let hint = cx.hint.take().filter(|_| call.definition.role == Role::Hint);
    Ok(Some(Seen { id, model, json, is_pending: cx.is_pending.get(), hint }))
}
