//! Update: never creates, never changes what is create-only, and confirms its work.

use std::rc::Rc;

use cfn_resource_schema::{Change, Identifier, Replacement, Trait};
use serde_json::Value;

use super::{
    act::{Acted, act},
    create::close_interrupted,
    difference::{self, looks_half_done, previous, to_do},
    have::{Have, have, to_keep, wait_for_reads},
    input,
    observe::{Reach, Seen, look},
    operation::{Operation, Step},
    settle::settle,
    turn,
};
use crate::{
    Error, ErrorCode, Result,
    clock::guard,
    handlers::Work,
    mark::{Carrier, Mark},
    model::IdentifierKind,
    scope::Scope,
    wire::state::{Stage, foreign},
};

/// Finds the identifier and checks the input, in every invocation.
pub(super) fn prepare(op: &mut Operation) -> Result<()> {
    let call = Rc::clone(&op.call);
    let schema = call.schema();
    let asked = schema.identify(&op.input);
    // A name alone may be a stranger's.
    let id = op.state.stage.id().cloned().or_else(|| schema.identify(previous(op))).or_else(|| asked.clone());
    let id = id.ok_or_else(|| call.no_identifier())?;
    let is_respelt = |asked: &Identifier| {
        call.definition.identifier == IdentifierKind::Chosen
            && schema.changes(&schema.model_of(&id), &schema.model_of(asked)).is_empty()
    };
    if asked.is_some_and(|asked| asked != id && !is_respelt(&asked)) {
        return Err(not_updatable(schema.identifiers()[0][0].to_model_path()));
    }
    if !call.definition.has_update {
        return Err(Error::new(ErrorCode::NotUpdatable, "this resource type cannot be updated, only replaced"));
    }
    if let Stage::Begin = op.state.stage {
        op.enter(Stage::Queued { id });
    }
    input::validate(op)
}

pub(super) async fn step(op: &mut Operation) -> Result<Step> {
    match op.state.stage.clone() {
        Stage::Queued { id } => turn::begin(op, id).await,
        Stage::Looking { id, is_unsettled } => begin(op, id, is_unsettled).await,
        Stage::Updating { id, callback, have: kept } => {
            let was_trusted = op.trusts_reads();
            match have(op, &id, kept).await? {
                Have::Present(seen) => update(op, &seen, callback, was_trusted).await,
                Have::TooEarly => Ok(wait_for_reads(op)),
                Have::Gone => Err(gone(op, &id)),
            }
        }
        Stage::Settling { id, patience } => settle(op, id, patience).await,
        _ => Err(foreign()),
    }
}

/// Gets a read that can be acted on, and refuses what cannot be done in place before anything has changed.
async fn begin(op: &mut Operation, id: Identifier, is_unsettled: bool) -> Result<Step> {
    let was_trusted = op.trusts_reads();
    // A rollback follows an Update that may have written just now.
    if !was_trusted && (is_unsettled || op.call.request.rollback == Some(true)) {
        return Ok(wait_for_reads(op));
    }
    let seen = match have(op, &id, None).await? {
        Have::Present(seen) if was_trusted || !may_be_the_past(op, &seen) => seen,
        Have::Present(_) | Have::TooEarly => return Ok(wait_for_reads(op)),
        Have::Gone => return Err(gone(op, &id)),
    };
    close_interrupted(op, &seen.json).await?;
    for (pointer, _) in &op.call.definition.generated_names {
        if let (None, Some(name)) = (pointer.select(&op.input).pop(), pointer.select(&seen.json).pop()) {
            pointer.set(&mut op.input, name.clone());
        }
    }
    refuse_replacement(op, &seen.json)?;
    ask_about_conditional_changes(op, &seen).await?;
    op.enter(Stage::Updating { id, callback: None, have: to_keep(op, &seen) });
    update(op, &seen, None, was_trusted).await
}

/// Whether acting on `seen` would go wrong if it were older than the last write.
fn may_be_the_past(op: &Operation, seen: &Seen) -> bool {
    let definition = &op.call.definition;
    // This may be an earlier resource of the same name, and the handler would write the text without our mark.
    let would_lose_mark = definition.identifier == IdentifierKind::Chosen
        && definition.carrier.as_ref().is_some_and(Carrier::is_text)
        && seen.mark.is_none();
    would_lose_mark || looks_half_done(op, &seen.json)
}

/// `was_trusted` says whether `seen` was read after all earlier writes had to show.
async fn update(op: &mut Operation, seen: &Seen, callback: Option<String>, was_trusted: bool) -> Result<Step> {
    let id = seen.id.clone();
    let acted = call_update(op, seen, seen.mark.as_ref(), callback.as_deref()).await?;
    match acted.result {
        Ok(None) => Ok(Step::Enter(Stage::Settling { id, patience: acted.patience })),
        Ok(Some(pause)) => {
            let stage = Stage::Updating { id, callback: Some(pause.callback), have: to_keep(op, seen) };
            Ok(op.wait_in(stage, pause.delay, "the handler was still at work"))
        }
        // The handler may have gone by a name that the resource no longer has.
        Err(error) if error.code == ErrorCode::NotFound && !was_trusted => {
            Ok(Step::Wait(op.call.clock.until(op.state.trust_at), error.message))
        }
        // Either the resource is gone, or something that the input refers to is.
        Err(error) if error.code == ErrorCode::NotFound => match look(op, &id, Reach::Everywhere).await? {
            None => Err(gone(op, &id)),
            Some(_) => Err(error.with_code(ErrorCode::InvalidRequest)),
        },
        Err(error) => Err(error),
    }
}

/// Calls the handler, so that the resource ends up with `mark`, where there is room for it.
pub(super) async fn call_update(
    op: &mut Operation,
    have: &Seen,
    mark: Option<&Mark>,
    callback: Option<&str>,
) -> Result<Acted> {
    let call = Rc::clone(&op.call);
    let (mut changes, mut tags) = (to_do(op, &have.json), difference::tag_plan(op, Some(&have.json)));
    let marked = call.definition.carrier.as_ref().zip(mark);
    let marked =
        marked.filter(|(carrier, mark)| !carrier.is_text() || carrier.has_room(call.schema(), mark, &op.input, &tags));
    if let Some((carrier, mark)) = marked {
        carrier.put_in_changes(mark, &mut changes);
        if have.mark.is_none() {
            carrier.put_in_tags(mark, &mut tags);
        }
    }
    let want = input::want(&call, &op.input, marked.map(|(_, mark)| mark))?;
    Ok(act(op, Work::Update { have: &have.model, want: &want, changes, tags }, callback).await)
}

fn gone(op: &mut Operation, id: &Identifier) -> Error {
    op.mark_deleted();
    op.call.not_found(id)
}

fn refuse_replacement(op: &Operation, have: &Value) -> Result<()> {
    let schema = op.call.schema();
    if schema.pointers(Trait::CreateOnly).is_empty() {
        return Ok(());
    }
    // Whatever the templates say, no handler can mend a create-only value that has drifted.
    let mut changes = difference::unmet(op, have);
    if previous(op).is_object() {
        // Outside a stack the previous state is a Read's, which lacks secrets and has the service's defaults.
        let is_asked_for =
            |change: &Change| op.call.request.stack_id.is_some() || change.old.is_some() && change.new.is_some();
        let want = input::understood(&op.call, &op.input)?;
        let judged = schema.replacements(previous(op), &want, Some(have)).into_iter();
        changes.extend(judged.filter(|(change, it)| *it == Replacement::Always && is_asked_for(change)).map(|it| it.0));
    }
    match schema.touching(Trait::CreateOnly, &changes) {
        Some((pointer, _)) => Err(not_updatable(pointer.to_model_path())),
        None => Ok(()),
    }
}

async fn ask_about_conditional_changes(op: &Operation, have: &Seen) -> Result<()> {
    let call = &op.call;
    if call.schema().pointers(Trait::ConditionalCreateOnly).is_empty() {
        return Ok(());
    }
    let scope = Rc::new(Scope::new(call, op.record().and_then(|record| record.context.as_ref())));
    for change in to_do(op, &have.json) {
        if call.schema().replacement_for(&change) != Replacement::Conditional {
            continue;
        }
        let answer = guard(call.deadlines.looking, call.handlers.can_update(Rc::clone(&scope), &have.model, &change));
        if !answer.await.map_err(|error| error.not_found_as(ErrorCode::GeneralServiceException))? {
            return Err(not_updatable(change.path.to_string()));
        }
    }
    Ok(())
}

fn not_updatable(path: String) -> Error {
    Error::new(ErrorCode::NotUpdatable, format!("{path} cannot be changed without replacing the resource"))
}
