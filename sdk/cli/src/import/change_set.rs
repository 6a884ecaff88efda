//! The IMPORT change set.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use aws_sdk_cloudformation::types::{ChangeAction, ChangeSetType, Parameter, ResourceChange, ResourceToImport, Stack};
use cfn_resource_schema::url_suffix;
use cfn_resource_testkit::{Handler, Misuse, template::MAX_INLINE_BYTES};

use super::draft::Draft;
use crate::{
    aws::{
        Session,
        stacks::{Stacks, token},
        upload::Object,
    },
    output, submit,
};

/// Puts a template that is too long for a request in a bucket, and gives its URL.
pub async fn upload_if_long(
    session: &Session,
    handler: &Handler,
    bucket: Option<&str>,
    template: &str,
) -> Result<Option<String>> {
    if template.len() <= MAX_INLINE_BYTES {
        return Ok(None);
    }
    let bucket = match bucket {
        Some(bucket) => Some(bucket.into()),
        None => submit::existing_bucket(session, handler).await?,
    };
    let Some(bucket) = bucket else {
        bail!(Misuse(format!(
            "the template has {} bytes, and past {MAX_INLINE_BYTES} it must go through S3; pass --bucket",
            template.len()
        )));
    };
    let (object, region) = (Object::new(&handler.schema, template.as_bytes(), "yaml"), &session.region);
    object.upload(session, &bucket).await?;
    Ok(Some(format!("https://s3.{region}.{}/{bucket}/{}", url_suffix(region), object.key)))
}

pub struct ChangeSet<'a> {
    pub stack_name: &'a str,
    pub existing: Option<&'a Stack>,
    pub draft: &'a Draft,
    pub template_url: Option<String>,
    pub parameters: &'a BTreeMap<String, String>,
}

impl ChangeSet<'_> {
    /// Gives its ID once CloudFormation has worked it out. Tags, role and topics are left out, and so stay.
    pub async fn create(self, stacks: &Stacks) -> Result<String> {
        let key = |key: &str| Parameter::builder().parameter_key(key);
        let kept = self.existing.into_iter().flat_map(Stack::parameters).filter_map(Parameter::parameter_key);
        let kept = kept.map(|name| key(name).use_previous_value(true).build());
        let added = self.parameters.iter().map(|(name, value)| key(name).parameter_value(value).build());
        let resources = self.draft.entries.iter().map(|(entry, _)| {
            (ResourceToImport::builder().resource_type(&entry.resource_type))
                .logical_resource_id(&entry.logical_resource_id)
                .set_resource_identifier(Some(entry.resource_identifier.clone().into_iter().collect()))
                .build()
        });
        let name = self.stack_name;
        let created = (stacks.client.create_change_set().change_set_type(ChangeSetType::Import))
            // By ID, so that the template goes to the stack that it came from.
            .stack_name(self.existing.and_then(Stack::stack_id).unwrap_or(name))
            .change_set_name(format!("import-{}", token()))
            .client_token(token())
            .set_template_body(self.template_url.is_none().then(|| self.draft.template.clone()))
            .set_template_url(self.template_url)
            .set_parameters(Some(kept.chain(added).collect()))
            .set_capabilities(self.existing.and_then(|stack| stack.capabilities.clone()))
            .set_resources_to_import(Some(resources.collect()))
            .send()
            .await;
        let id = created.with_context(|| format!("cannot import into the stack {name}"))?.id.unwrap_or_default();
        match stacks.refusal_of(&id).await? {
            Some(reason) => bail!("cannot import into the stack {name}: {reason}"),
            None => Ok(id),
        }
    }
}

/// Prints the changes, and fails if one is not an import.
pub async fn show(stacks: &Stacks, id: &str) -> Result<()> {
    let pages = stacks.client.describe_change_set().change_set_name(id).into_paginator();
    let changes = pages.items().send().try_collect().await.context("cannot read the change set")?;
    let changes: Vec<ResourceChange> = changes.into_iter().filter_map(|change| change.resource_change).collect();
    for change in &changes {
        let action = change.action().map_or("", ChangeAction::as_str);
        let [logical_id, physical_id] = [change.logical_resource_id(), change.physical_resource_id()];
        super::print_change(action, logical_id.unwrap_or_default(), physical_id.unwrap_or_default())?;
    }
    output::status("Created", format!("change set {id}"));
    let only_imports = changes.iter().all(|change| change.action() == Some(&ChangeAction::Import));
    ensure!(only_imports, "the change set does more than import, so it was not executed");
    Ok(())
}
