//! Scenarios in which every event arrives once, and nothing goes wrong.

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{
    Action::{Create, Delete, List, Read, Update},
    ErrorCode::NotFound,
    Pointer, Schema, Trait,
};
use serde_json::Value;

use super::{
    Trial,
    Verdict::{self, Passed, Skipped},
};
use crate::{Request, Status};

/// How many listed resources are read. An account may hold thousands.
const MAX_READS: usize = 100;

pub(super) async fn create_delete(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, created) = trial.create().await?;
    trial.expect_input(&trial.inputs.create, &created, "CREATE's result differs from its input")?;
    trial.succeed(trial.by_id(Delete, &id)).await?;
    Ok(Passed)
}

pub(super) async fn create_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, created) = trial.create().await?;
    let read = trial.model_from(trial.by_id(Read, &id)).await?;
    trial.expect_input(&trial.inputs.create, &read, "READ's result differs from CREATE's input")?;
    trial.expect_match(&created, &read, "READ's result differs from CREATE's result")?;
    Ok(Passed)
}

pub(super) async fn create_list(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    ensure!(trial.is_listed(&id).await?, "LIST does not include {id}");
    trial.succeed(trial.by_id(Read, &id)).await?;
    Ok(Passed)
}

pub(super) async fn create_taggable(trial: &mut Trial<'_>) -> Result<Verdict> {
    expect_tags(trial.schema, "taggable", &trial.inputs.create)
}

pub(super) async fn update_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    let updated = trial.model_from(trial.update_request(&id)).await?;
    trial.expect_input(&trial.inputs.update, &updated, "UPDATE's result differs from its input")?;
    let read = trial.model_from(trial.by_id(Read, &id)).await?;
    trial.expect_input(&trial.inputs.update, &read, "READ's result differs from UPDATE's input")?;
    Ok(Passed)
}

pub(super) async fn update_list(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    trial.succeed(trial.update_request(&id)).await?;
    ensure!(trial.is_listed(&id).await?, "LIST does not include {id} after UPDATE");
    Ok(Passed)
}

pub(super) async fn update_tag_updatable(trial: &mut Trial<'_>) -> Result<Verdict> {
    expect_tags(trial.schema, "tagUpdatable", &trial.inputs.update)
}

pub(super) async fn update_without_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    let inputs = trial.inputs;
    trial.expect_absent().await?;
    trial.fail(Request::update(inputs.create.clone(), inputs.update.clone()), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn delete_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    trial.fail(trial.by_id(Read, &id), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn delete_update(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    trial.fail(trial.update_request(&id), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn delete_delete(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    trial.fail(trial.by_id(Delete, &id), NotFound).await?;
    Ok(Passed)
}

pub(super) async fn delete_list(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    ensure!(!trial.is_listed(&id).await?, "LIST still includes {id} after DELETE");
    Ok(Passed)
}

pub(super) async fn delete_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    trial.create_and_delete().await?;
    let (_, created) = trial.create().await?;
    trial.expect_input(&trial.inputs.create, &created, "the second CREATE's result differs from its input")?;
    Ok(Passed)
}

pub(super) async fn create_from_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (schema, input) = (trial.schema, &trial.inputs.create);
    let (id, _) = trial.create().await?;
    let mut model = trial.model_from(trial.by_id(Read, &id)).await?;
    trial.succeed(trial.by_id(Delete, &id)).await?;
    // Create may need the write-only values, which only the input has.
    for pointer in schema.pointers(Trait::WriteOnly) {
        // A list is taken whole, as Read may have reordered its items.
        let holder = Pointer::new(pointer.segments().iter().take_while(|segment| *segment != "*"));
        if let (Some(value), false) = (holder.select(input).first(), pointer.select(input).is_empty()) {
            holder.set(&mut model, (*value).clone());
        }
    }
    schema.strip(Trait::ReadOnly, &mut model);
    let complaint = "READ's result is no input for CREATE";
    schema.validate_input(&model).context(complaint)?;
    let (_, created) = trial.create_by(Request::new(Create, model.clone())).await.context(complaint)?;
    trial.expect_input(&model, &created, "CREATE's result differs from the READ result that was its input")?;
    Ok(Passed)
}

pub(super) async fn read_attributes(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, created) = trial.create().await?;
    let read = trial.model_from(trial.by_id(Read, &id)).await?;
    for pointer in trial.schema.pointers(Trait::ReadOnly).iter().filter(|it| it.select(&read).is_empty()) {
        ensure!(pointer.select(&created).is_empty(), "CREATE returned {pointer}, but READ did not");
        let parent = pointer.segments().split_last().map_or(&[][..], |(_, parent)| parent);
        if !Pointer::new(parent).select(&read).is_empty() {
            // A stand-in for a service may lack a value that the service has.
            ensure!(!trial.host().is_in_account(), "READ did not return {pointer}");
            trial.remarks.push(format!("READ did not return {pointer}, so Fn::GetAtt of it would fail"));
        }
    }
    Ok(Passed)
}

pub(super) async fn read_by_each_identifier(trial: &mut Trial<'_>) -> Result<Verdict> {
    if trial.schema.identifiers().len() == 1 {
        return Ok(Skipped("the type has no additional identifier".into()));
    }
    let (id, _) = trial.create().await?;
    let expected = trial.model_from(trial.by_id(Read, &id)).await?;
    let others = trial.schema.additional_identifiers(&expected);
    for other in &others {
        let read = trial.model_from(trial.by_id(Read, other)).await.with_context(|| format!("by {other}"))?;
        ensure!(trial.schema.identify(&read).as_ref() == Some(&id), "READ by {other} found something other than {id}");
        trial.expect_match(&expected, &read, &format!("READ by {other} differs from READ by {id}"))?;
    }
    Ok(if others.is_empty() { Skipped("the resource has no additional identifier".into()) } else { Passed })
}

pub(super) async fn delete_by_each_identifier(trial: &mut Trial<'_>) -> Result<Verdict> {
    let mut verdict = Skipped("the resource has no additional identifier".into());
    for index in 1..trial.schema.identifiers().len() {
        let (id, created) = trial.create().await?;
        let Some(other) = trial.schema.identify_by(index, &created) else {
            trial.succeed(trial.by_id(Delete, &id)).await?;
            continue;
        };
        // Deleting by it is safe only if it leads to what this run made.
        let found = trial.model_from(trial.by_id(Read, &other)).await?;
        ensure!(trial.schema.identify(&found).as_ref() == Some(&id), "{other} leads to something other than {id}");
        trial.succeed(trial.by_id(Delete, &other).through_cloud_control()).await?;
        trial.fail(trial.by_id(Read, &id), NotFound).await.with_context(|| format!("after DELETE by {other}"))?;
        verdict = Passed;
    }
    Ok(verdict)
}

pub(super) async fn list_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    let listed = trial.listed_beside(&id).await?;
    for other in listed.iter().take(MAX_READS) {
        let event = trial.attempt(trial.by_id(Read, other)).await?;
        // Its owner may have deleted it meanwhile.
        let has_left = event.failed_with(NotFound) && !trial.listed_beside(&id).await?.contains(other);
        ensure!(has_left || event.status == Status::Success, "LIST includes {other}, but READ gave {event}");
    }
    if listed.len() > MAX_READS {
        trial.remarks.push(format!("only {MAX_READS} of {} listed resources were read", listed.len()));
    }
    Ok(Passed)
}

pub(super) async fn list_pages(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    let listed = trial.listed_beside(&id).await?;
    let listing = trial.latest()?.clone();
    ensure!(listing.conclusion()?.models().len() == listed.len(), "LIST shows a resource more than once");
    ensure!(listed.contains(&id), "no page of LIST includes {id}");
    let Some((first, token)) = listing.events().find_map(|page| Some((page, page.json["nextToken"].as_str()?))) else {
        return Ok(Passed);
    };
    trial.host().restart();
    let resumed = Request { next_token: Some(token.into()), ..Request::new(List, listing.request.model.clone()) };
    let rest = trial.succeed(resumed).await.context("with a `nextToken` from another process")?;
    let mut all = first.models().iter().chain(rest.models()).filter_map(|model| trial.schema.identify(model));
    ensure!(all.any(|it| it == id), "with a `nextToken` from another process, no page includes {id}");
    Ok(Passed)
}

/// Every handler once, for the checks over the whole run when a filter has left the other scenarios out.
pub(super) async fn tour(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    trial.succeed(trial.by_id(Read, &id)).await?;
    if trial.schema.has_handler(List) {
        trial.listed_beside(&id).await?;
    }
    if trial.schema.has_handler(Update) {
        trial.succeed(trial.update_request(&id)).await?;
        trial.succeed(trial.by_id(Read, &id)).await?;
    }
    Ok(Passed)
}

/// Requires `input` to have the tag property, if the schema's `tagging` has `feature` on.
fn expect_tags(schema: &Schema, feature: &str, input: &Value) -> Result<Verdict> {
    let tagging = &schema.document()["tagging"];
    if tagging["taggable"] != true {
        return Ok(Skipped("the type is not taggable".into()));
    }
    if tagging[feature] == false {
        return Ok(Skipped(format!("`{feature}` is false")));
    }
    let property = tagging["tagProperty"].as_str().unwrap_or("/properties/Tags");
    let path = property.strip_prefix("/properties").unwrap_or(property);
    ensure!(input.pointer(path).is_some(), "the input has no {path}, so nothing tests tagging");
    Ok(Passed)
}
