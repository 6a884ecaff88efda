//! The Read action, and the hints that looking leaves in the store.

use std::rc::Rc;

use cfn_resource_schema::{Identifier, Trait};
use serde_json::Value;

use super::{
    adopt,
    observe::{Reach, observe, observe_name},
};
use crate::{
    Resource, Result, Role,
    call::{Call, guard},
    context::{
        Stored,
        documents::{Record, Standing},
        ledger::Snapshot,
    },
    wire::response::Response,
};

pub(super) async fn read<R: Resource>(call: &Rc<Call<R>>, input: &Value) -> Result<Response> {
    let schema = call.schema();
    let asked = (0..schema.identifiers().len()).find_map(|index| schema.identify_by(index, input));
    let asked = asked.ok_or_else(|| call.no_identifier())?;
    let mut record = None;
    let seen = if asked.is_primary() {
        if let Some(ledger) = &call.ledger {
            record = Some(ledger.get::<Record>(&asked.unambiguous()).await?);
        }
        observe(call, &asked, record.as_ref().and_then(|read| read.value.as_ref()), Reach::Everywhere).await?
    } else {
        observe_name(call, &asked).await?
    };
    let mut seen = seen.ok_or_else(|| call.not_found(&asked))?;
    let is_released = match &record {
        Some(read) => read.value.as_ref().is_some_and(Record::is_released),
        None => adopt::is_released(call, &seen.id).await?,
    };
    if is_released {
        return Err(call.not_found(&asked));
    }
    remember(call, &seen.id, &seen.json, seen.hint, record).await;
    present(call, &mut seen.json);
    Ok(Response::Success { resource_model: Some(seen.json) })
}

/// Makes what a handler read fit to show.
pub(super) fn present<R: Resource>(call: &Call<R>, model: &mut Value) {
    call.schema().strip(Trait::WriteOnly, model);
    call.definition.tagging.iter().for_each(|tagging| tagging.present(call.schema(), &call.request.data, model));
}

/// Best effort: a hint that is not stored costs only a search. Says whether the store is answering.
pub(super) async fn remember<R: Resource>(
    call: &Call<R>,
    id: &Identifier,
    model: &Value,
    hint: Option<Stored>,
    record: Option<Snapshot<Record>>,
) -> bool {
    let (Role::Hint, Some(ledger)) = (call.definition.role, &call.ledger) else { return true };
    let names = call.names_of(model);
    if names.is_empty() && hint.is_none() {
        return true;
    }
    let write = async {
        let read = match record {
            Some(read) => read,
            None => ledger.get(&id.unambiguous()).await?,
        };
        let mut record = read.value.clone().unwrap_or_else(|| Record::new(id, Standing::Live));
        // An unfinished rename may still land, so its names stay.
        if record.unfinished().is_none() {
            record.names.clear();
        }
        record.seen_as(names);
        if let Some(hint) = hint {
            // A newer version's value is never overwritten.
            Stored::open::<R::Context>(record.context.as_ref())?;
            record.context = Some(hint);
        }
        if read.value.as_ref() != Some(&record) {
            ledger.replace(&read, &record).await?;
        }
        Ok(())
    };
    let written = guard(call.deadlines.acting, write).await;
    written.inspect_err(|error| tracing::warn!("could not remember where {id} is: {error}")).is_ok()
}
