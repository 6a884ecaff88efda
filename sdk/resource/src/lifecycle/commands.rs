//! What `cargo cfn context` asks of a handler binary, which alone knows the record format.

use cfn_resource_schema::Action;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    act::act,
    create,
    difference::{paths, unmet},
    input,
    observe::{Reach, look},
    operation::{Operation, Step},
};
use crate::{
    Error, Result, Role,
    call::Call,
    clock::guard,
    context::{
        documents::{Attempt, Bookmark, Claim, Document, FORMAT, LatestCreate, Peers, Record, StoreIdentity},
        ledger::{busy, open},
        newer,
        store::Item,
    },
    handlers::Work,
    page::CONCURRENCY,
    wire::{response::Response, state::Stage},
};

const PAGE_SIZE: u16 = 1000;

#[derive(Deserialize)]
#[serde(tag = "name", rename_all = "camelCase")]
enum Command {
    Scan {
        after: Option<String>,
    },
    /// Each of the two goes through only while the table holds what the user was shown.
    Forget {
        item: Exported,
    },
    Restore {
        items: Vec<Replacement>,
    },
}

#[derive(Deserialize)]
struct Replacement {
    old: Option<Exported>,
    new: Exported,
}

/// An item without what belongs to one table's history.
#[derive(PartialEq, Serialize, Deserialize)]
struct Exported {
    key: String,
    format: u32,
    body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<u64>,
}

impl From<&Item> for Exported {
    fn from(item: &Item) -> Self {
        Self { key: item.key.clone(), format: item.format, body: item.body.clone(), expires: item.expires }
    }
}

pub(super) async fn run(call: &Call) -> Result<Response> {
    let ledger = call.ledger()?;
    let (store, partition) = (&ledger.store, &ledger.partition);
    let command = Command::deserialize(&call.request.command)
        .map_err(|error| Error::invalid(format!("cannot read the command: {error}")))?;
    let result = match command {
        Command::Scan { after } => {
            let (items, next) = store.list(partition, "", after.as_deref(), PAGE_SIZE).await?;
            let entry = |item| {
                let mut entry = summarize(call, item).unwrap_or_else(|error| json!({ "unreadable": error.message }));
                entry["item"] = json!(Exported::from(item));
                entry
            };
            json!({ "scope": partition, "entries": items.iter().map(entry).collect::<Vec<_>>(), "next": next })
        }
        Command::Forget { item } => {
            // Writing first makes the item ours, and only its last writer can remove it.
            replace(call, Some(&item), &item).await?;
            json!(store.delete(partition, &item.key, &ledger.writer).await?.then_some(()).ok_or_else(busy)?)
        }
        Command::Restore { items } => {
            for Replacement { new, .. } in &items {
                summarize(call, &item(call, new)?).map_err(|error| Error::invalid(error.message))?;
            }
            // Once the identity is back, a missing record means "deleted", so it goes last.
            let (identity, others): (Vec<_>, Vec<_>) = items.iter().partition(|it| it.new.key == StoreIdentity::PREFIX);
            for group in [others, identity] {
                let writes = group.into_iter().map(async |Replacement { old, new }| {
                    let amended = with_all_peers(old.as_ref(), new).or_else(|| with_unknown_input(call, new));
                    replace(call, old.as_ref(), amended.as_ref().unwrap_or(new)).await
                });
                stream::iter(writes).buffer_unordered(CONCURRENCY).try_collect::<()>().await?;
            }
            Value::Null
        }
    };
    Ok(Response::Command { result })
}

/// Records newer than an export stay, so they must stay among their peers.
fn with_all_peers(old: Option<&Exported>, new: &Exported) -> Option<Exported> {
    let old = old.filter(|old| old.key.starts_with(Peers::PREFIX))?;
    let (mut all, restored): (Peers, Peers) =
        (serde_json::from_str(&old.body).ok()?, serde_json::from_str(&new.body).ok()?);
    let missing: Vec<_> = restored.members.into_iter().filter(|member| !all.members.contains(member)).collect();
    all.members.extend(missing);
    Some(Exported { key: new.key.clone(), body: serde_json::to_string(&all).ok()?, ..*new })
}

/// A record that lists no input is believed by a Delete. One from a backup may be out of date, and must not be.
fn with_unknown_input(call: &Call, new: &Exported) -> Option<Exported> {
    let mut record: Record = serde_json::from_str(&new.body).ok().filter(|_| new.key.starts_with(Record::PREFIX))?;
    if call.definition.role != Role::Truth || !record.is_live() || !record.inputs.is_empty() {
        return None;
    }
    record.was_asked_for("unknown".into());
    Some(Exported { key: new.key.clone(), body: serde_json::to_string(&record).ok()?, ..*new })
}

fn item(call: &Call, exported: &Exported) -> Result<Item> {
    let Exported { key, format, body, expires } = exported;
    let revision = call.ledger()?.next_revision();
    Ok(Item { key: key.clone(), format: *format, revision, body: body.clone(), lease: None, expires: *expires })
}

async fn replace(call: &Call, old: Option<&Exported>, new: &Exported) -> Result<()> {
    let ledger = call.ledger()?;
    let current = ledger.store.get(&ledger.partition, &new.key).await?;
    if let Some(current) = &current {
        let context = open::<Record>(current).ok().and_then(|record| record.context);
        let versions = [(current.format, FORMAT), (context.map_or(0, |c| c.version), call.handlers.context_version())];
        if let Some((stored, known)) = versions.into_iter().find(|(stored, known)| stored > known) {
            return Err(newer(stored, known).context(&new.key));
        }
    }
    let is_leased = current.as_ref().and_then(|item| item.lease).is_some_and(|lease| lease > call.clock.now());
    let is_as_shown = !is_leased && current.as_ref().map(Exported::from).as_ref() == old;
    let expects = current.as_ref().map(|item| &item.revision);
    let is_written = is_as_shown && ledger.store.put(&ledger.partition, item(call, new)?, expects).await?;
    is_written.then_some(()).ok_or_else(|| busy().context(&new.key))
}

/// The item as a record or an intent, if it is either. An error if this version cannot read it.
fn summarize(call: &Call, item: &Item) -> Result<Value> {
    let schema = call.schema();
    let intent =
        |name: Option<Value>, token: &str, at: u64| json!({ "intent": { "name": name, "token": token, "at": at } });
    let summary = if item.key.starts_with(Record::PREFIX) {
        let record: Record = open(item)?;
        call.handlers.check_context(record.context.as_ref())?;
        let (id, unfinished) = (record.identifier(), record.unfinished());
        // A Create may have been killed after it was bound and before it could report the identifier.
        let open = record.created_by.as_deref().filter(|_| record.is_live() && unfinished == Some(Action::Create));
        let mut summary =
            open.map_or(json!({}), |token| intent(Some(schema.model_of(&id)), token, record.changed.unwrap_or(0)));
        summary["record"] =
            json!({ "id": id, "standing": record.standing, "names": record.names, "unfinished": unfinished });
        Some(summary)
    } else if item.key.starts_with(Claim::PREFIX) {
        let claim: Claim = open(item)?;
        claim.intent.map(|open| intent(Some(claim.name), &open.token, open.at))
    } else if let Some(token) = item.key.strip_prefix(Attempt::PREFIX) {
        let attempt: Attempt = open(item)?;
        attempt.intent.map(|at| intent(attempt.made_id().map(|id| schema.model_of(&id)), token, at))
    } else if item.key.starts_with(LatestCreate::PREFIX) {
        open::<LatestCreate>(item).map(|_| None)?
    } else if item.key.starts_with(Bookmark::PREFIX) {
        open::<Bookmark>(item).map(|_| None)?
    } else if item.key.starts_with(Peers::PREFIX) {
        open::<Peers>(item).map(|_| None)?
    } else {
        open::<StoreIdentity>(item).map(|_| None)?
    };
    Ok(summary.unwrap_or_else(|| json!({})))
}

/// A Create in which the author's `record` takes the place of `create`, within one invocation.
pub(super) async fn put(mut operation: Operation) -> Response {
    let step = guard(operation.call.deadlines.lifecycle, record(&mut operation)).await;
    if step.is_err() {
        operation.mark_deleted();
        operation.enter(Stage::Begin);
    }
    operation.conclude(step).await
}

async fn record(operation: &mut Operation) -> Result<Step> {
    if operation.call.definition.role != Role::Truth {
        return Err(Error::invalid(
            "only a resource that exists as its record needs one put; import this one as it is",
        ));
    }
    input::validate(operation)?;
    input::want(&operation.call, &operation.input, None)?;
    create::begin_with_the_record(operation).await?;
    let id = operation.record().ok_or_else(busy)?.identifier();
    let existing = input::want(&operation.call, &operation.input, None)?;
    act(operation, Work::Record { existing: &existing }, None).await.result?;
    let seen = look(operation, &id, Reach::Everywhere).await?.ok_or_else(|| operation.call.not_found(&id))?;
    match &unmet(operation, &seen.json)[..] {
        [] => Ok(Step::Done(Some(seen.json))),
        unmet => {
            Err(Error::invalid(format!("nothing was recorded: what exists differs from the model at {}", paths(unmet))))
        }
    }
}
