//! The Read action, and the hints that looking leaves in the store.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Identifier, Trait};
use serde_json::Value;

use super::observe::{Reach, observe, observe_name, peek};
use crate::{
    Result, Role,
    call::Call,
    clock::{guard, millis},
    context::{
        Stored,
        documents::{Record, Standing},
        ledger::Snapshot,
    },
    wire::response::Response,
};

pub(super) async fn read(call: &Rc<Call>, input: &Value) -> Result<Response> {
    let schema = call.schema();
    let asked = (0..schema.identifiers().len()).find_map(|index| schema.identify_by(index, input));
    let asked = asked.ok_or_else(|| call.no_identifier())?;
    let mut record = None;
    let seen = if asked.is_primary() {
        if let Some(ledger) = &call.ledger {
            record = Some(ledger.get::<Record>(&asked.unambiguous()).await?);
        }
        let record = record.as_ref().and_then(|read| read.value.as_ref());
        let wait = record.filter(|record| record.is_live()).map_or(Duration::ZERO, |record| lag_left(call, record));
        match observe(call, &asked, record, Reach::Everywhere).await? {
            // `NotFound` means deleted, and an operation has only just had this resource.
            None if !wait.is_zero() && call.pause(wait).await => {
                observe(call, &asked, record, Reach::Everywhere).await?
            }
            seen => seen,
        }
    } else {
        observe_name(call, &asked).await?
    };
    let mut seen = seen.ok_or_else(|| call.not_found(&asked))?;
    let is_released = match &record {
        Some(read) => read.value.as_ref().is_some_and(Record::is_released),
        None => self::is_released(call, &seen.id).await?,
    };
    if is_released {
        return Err(call.not_found(&asked));
    }
    remember(call, &seen.id, &seen.json, seen.hint, record).await;
    present(call, &mut seen.json);
    Ok(Response::Success { resource_model: Some(seen.json) })
}

/// For how much longer a read may miss what the last operation wrote.
fn lag_left(call: &Call, record: &Record) -> Duration {
    let lag = call.definition.read_lag;
    record.changed.map_or(Duration::ZERO, |changed| call.clock.until(changed + millis(lag)).min(lag))
}

/// A resource that was adopted and then released still stands, and must read as deleted all the same.
pub(super) async fn is_released(call: &Call, id: &Identifier) -> Result<bool> {
    Ok(call.definition.adopts && peek(call, id).await?.is_some_and(|record| record.is_released()))
}

/// Makes what a handler read fit to show.
pub(super) fn present(call: &Call, model: &mut Value) {
    call.schema().strip(Trait::WriteOnly, model);
    if let Some(tagging) = &call.definition.tagging {
        tagging.present(call.schema(), &call.request.data, model);
    }
}

/// Best effort: a hint that is not stored costs only a search. Says whether the store is answering.
pub(super) async fn remember(
    call: &Call,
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
        // This may be the past, and must not bring a resource back that was just deleted.
        if record.is_gone() && !lag_left(call, &record).is_zero() {
            return Ok(());
        }
        // An unfinished rename may still land, so its names stay.
        if record.unfinished().is_none() {
            record.names.clear();
        }
        record.seen_as(names);
        if let Some(hint) = hint {
            // A newer version's value is never overwritten.
            call.handlers.check_context(record.context.as_ref())?;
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
