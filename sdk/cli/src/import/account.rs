//! The stack in the user's account, as it is before the import.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::{
    error::ProvideErrorMetadata,
    types::{ResourceStatus, Stack, StackStatus, TemplateStage},
};
use cfn_resource_schema::{Identifier, Schema};
use cfn_resource_testkit::template::Document;

use super::choose::Holders;
use crate::aws::stacks::{Stacks, says};

/// The stack to import into, unless the import makes it.
pub async fn existing(stacks: &Stacks, name: &str) -> Result<Option<Stack>> {
    use StackStatus::{CreateComplete, ImportComplete, ImportRollbackComplete, UpdateComplete, UpdateRollbackComplete};
    let Some(stack) = stacks.settled(name).await? else { return Ok(None) };
    match stack.stack_status() {
        // All that it has is a change set, such as an earlier import's.
        Some(StackStatus::ReviewInProgress) => Ok(None),
        Some(CreateComplete | UpdateComplete | UpdateRollbackComplete | ImportComplete | ImportRollbackComplete) => {
            Ok(Some(stack))
        }
        _ => bail!("{}; nothing can be imported into it", stacks.failure(&stack).await),
    }
}

/// The template as it was submitted, before any transform.
pub async fn template_of(stacks: &Stacks, stack: &Stack) -> Result<Document> {
    let name = format!("the template of the stack {}", stack.stack_name().unwrap_or_default());
    let get = stacks.client.get_template().set_stack_name(stack.stack_id.clone());
    let got = get.template_stage(TemplateStage::Original).send().await.with_context(|| format!("cannot get {name}"))?;
    Document::parse(got.template_body().unwrap_or_default(), &name)
}

pub fn tags_of(stack: &Stack) -> BTreeMap<String, String> {
    stack.tags().iter().filter_map(|tag| tag.key.clone().zip(tag.value.clone())).collect()
}

/// Asks CloudFormation whose a resource is, and lists each stack that it meets once.
pub struct StackResources<'a> {
    stacks: &'a Stacks,
    schema: &'a Schema,
    listed: HashSet<String>,
    /// Stacks' names by physical ID.
    holders: HashMap<String, String>,
}

impl<'a> StackResources<'a> {
    pub fn new(stacks: &'a Stacks, schema: &'a Schema) -> Self {
        Self { stacks, schema, listed: HashSet::new(), holders: HashMap::new() }
    }

    pub async fn learn(&mut self, stack_id: &str, name: &str) -> Result<()> {
        if !self.listed.insert(stack_id.into()) {
            return Ok(());
        }
        let pages = self.stacks.client.list_stack_resources().stack_name(stack_id).into_paginator();
        let resources = pages.items().send().try_collect().await;
        let resources = resources.with_context(|| format!("cannot list the resources of the stack {name}"))?;
        let held = resources.into_iter().filter(|it| {
            it.resource_type() == Some(self.schema.type_name())
                && !matches!(it.resource_status(), Some(ResourceStatus::DeleteComplete | ResourceStatus::DeleteSkipped))
        });
        self.holders.extend(held.filter_map(|it| Some((it.physical_resource_id?, name.to_owned()))));
        Ok(())
    }
}

impl Holders for StackResources<'_> {
    async fn holder_of(&mut self, id: &Identifier) -> Result<Option<String>> {
        let physical_id = id.to_string();
        if !self.holders.contains_key(&physical_id) {
            // The answer stops at 100 resources, so it serves only to name the stack.
            match self.stacks.client.describe_stack_resources().physical_resource_id(&physical_id).send().await {
                Ok(found) => {
                    for resource in found.stack_resources() {
                        let name = resource.stack_name().unwrap_or_default();
                        self.learn(resource.stack_id().unwrap_or(name), name).await?;
                    }
                }
                Err(error) if says(&error, "does not exist") => {}
                // The change set fails anyway on a resource of a stack that the user may not see.
                Err(error) if error.code() == Some("AccessDenied") => {}
                Err(error) => return Err(error).context(format!("cannot find out which stack has {physical_id:?}")),
            }
        }
        Ok(self.holders.get(&physical_id).cloned())
    }
}
