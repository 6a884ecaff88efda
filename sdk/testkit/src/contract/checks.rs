//! The scenarios.

use anyhow::{Result, ensure};
use cfn_resource_schema::{
    Action::{self, Delete, List, Read, Update},
    ErrorCode::{AlreadyExists, NotFound},
    Schema,
};
use serde_json::Value;

use super::{
    Check, Trial,
    Verdict::{self, Passed, Skipped},
};
use crate::{Request, key_of};

macro_rules! check {
    ($scenario:ident, $needs:expr, $rule:literal) => {
        Check { name: stringify!($scenario), rule: $rule, needs: &$needs, scenario: |it| Box::pin($scenario(it)) }
    };
}

const ANY_TYPE: [Action; 0] = [];

/// Every check. Each stands alone, so any of them can run in any order.
pub const CHECKS: &[Check] = &[
    check!(create_delete, ANY_TYPE, "Create returns its input, and Delete works from the identifier alone"),
    check!(create_create, ANY_TYPE, "A second Create of one identifier fails, and leaves the first resource alone"),
    check!(create_read, ANY_TYPE, "Read returns what was created, from the identifier alone"),
    check!(create_list, [List], "List includes what was created"),
    check!(create_taggable, ANY_TYPE, "The create input of a taggable type has tags"),
    check!(update_read, [Update], "Update and Read return the update input, under the same identifier"),
    check!(update_list, [Update, List], "List includes what was updated"),
    check!(update_tag_updatable, [Update], "The update input of a type with updatable tags has tags"),
    check!(update_without_create, [Update], "Update of something that never existed gives NotFound"),
    check!(delete_read, ANY_TYPE, "Read after Delete gives NotFound"),
    check!(delete_update, [Update], "Update after Delete gives NotFound"),
    check!(delete_delete, ANY_TYPE, "Delete after Delete gives NotFound"),
    check!(delete_list, [List], "List omits what was deleted"),
    check!(delete_create, ANY_TYPE, "What was deleted can be created again"),
];

async fn create_delete(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, created) = trial.create().await?;
    trial.expect_input(&trial.inputs.create, &created, "CREATE's result differs from its input")?;
    trial.succeed(trial.by_id(Delete, &id)).await?;
    Ok(Passed)
}

async fn create_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    if key_of(trial.schema, &trial.inputs.create).is_none() {
        return Ok(Skipped("the create input has no identifier that could be taken".into()));
    }
    let (id, _) = trial.create().await?;
    let refusal = trial.fail(trial.create_request(), AlreadyExists).await?;
    ensure!(refusal.model().is_none(), "AlreadyExists has a model, so a rollback would delete the first resource");
    trial.succeed(trial.by_id(Read, &id)).await?;
    Ok(Passed)
}

async fn create_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, created) = trial.create().await?;
    let read = trial.model_from(trial.by_id(Read, &id)).await?;
    trial.expect_input(&trial.inputs.create, &read, "READ's result differs from CREATE's input")?;
    trial.expect_match(&created, &read, "READ's result differs from CREATE's result")?;
    Ok(Passed)
}

async fn create_list(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    ensure!(trial.is_listed(&id).await?, "LIST does not include {id}");
    trial.succeed(trial.by_id(Read, &id)).await?;
    Ok(Passed)
}

async fn create_taggable(trial: &mut Trial<'_>) -> Result<Verdict> {
    expect_tags(trial.schema, "taggable", &trial.inputs.create)
}

async fn update_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    let updated = trial.model_from(trial.update_request(&id)).await?;
    trial.expect_input(&trial.inputs.update, &updated, "UPDATE's result differs from its input")?;
    let read = trial.model_from(trial.by_id(Read, &id)).await?;
    trial.expect_input(&trial.inputs.update, &read, "READ's result differs from UPDATE's input")?;
    Ok(Passed)
}

async fn update_list(trial: &mut Trial<'_>) -> Result<Verdict> {
    let (id, _) = trial.create().await?;
    trial.succeed(trial.update_request(&id)).await?;
    ensure!(trial.is_listed(&id).await?, "LIST does not include {id} after UPDATE");
    Ok(Passed)
}

async fn update_tag_updatable(trial: &mut Trial<'_>) -> Result<Verdict> {
    expect_tags(trial.schema, "tagUpdatable", &trial.inputs.update)
}

async fn update_without_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    let inputs = trial.inputs;
    // Behind an endpoint of the user's, the inputs may name a resource that is not ours to change.
    for key in [&inputs.update, &inputs.create].into_iter().filter_map(|input| key_of(trial.schema, input)) {
        trial.fail(Request::new(Read, key), NotFound).await?;
    }
    trial.fail(Request::update(inputs.create.clone(), inputs.update.clone()), NotFound).await?;
    Ok(Passed)
}

async fn delete_read(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    trial.fail(trial.by_id(Read, &id), NotFound).await?;
    Ok(Passed)
}

async fn delete_update(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    trial.fail(trial.update_request(&id), NotFound).await?;
    Ok(Passed)
}

async fn delete_delete(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    trial.fail(trial.by_id(Delete, &id), NotFound).await?;
    Ok(Passed)
}

async fn delete_list(trial: &mut Trial<'_>) -> Result<Verdict> {
    let id = trial.create_and_delete().await?;
    ensure!(!trial.is_listed(&id).await?, "LIST still includes {id} after DELETE");
    Ok(Passed)
}

async fn delete_create(trial: &mut Trial<'_>) -> Result<Verdict> {
    trial.create_and_delete().await?;
    let (_, created) = trial.create().await?;
    trial.expect_input(&trial.inputs.create, &created, "the second CREATE's result differs from its input")?;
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
