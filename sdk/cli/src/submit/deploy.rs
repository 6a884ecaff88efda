//! Brings one of our stacks from whatever state an earlier run left to the one that its template asks for.

use anyhow::{Context, Result, bail, ensure};
use aws_sdk_cloudformation::types::{Capability, ChangeSetType, Parameter, Stack, StackStatus};

use super::templates::{MARK, Template};
use crate::{
    aws::stacks::{Stacks, TOKEN_PREFIX, is, is_busy, parameter_of, says, started, token},
    output,
};

/// A template's parameters. One without a value keeps the stack's, or else has the template's default.
pub type Parameters<'a> = [(&'a str, Option<&'a str>)];

impl Stacks {
    /// The template's stack, if there is one. Fails if its name is taken by someone else's.
    pub async fn own(&self, template: &Template) -> Result<Option<Stack>> {
        let name = &template.stack;
        let Some(stack) = self.find(name).await? else { return Ok(None) };
        let is_ours = if is(&stack, &StackStatus::ReviewInProgress) {
            // Such a stack has no template yet.
            let listed = self.client.list_change_sets().stack_name(name).into_paginator().items();
            let change_sets = listed.send().try_collect().await?;
            change_sets.iter().all(|it| it.change_set_name().is_some_and(|name| name.starts_with(TOKEN_PREFIX)))
        } else if let Some(description) = stack.description().filter(|description| !description.is_empty()) {
            description.starts_with(MARK)
        } else {
            // Emulators leave it out for a stack that a change set made.
            let summary = self.client.get_template_summary().set_stack_name(stack.stack_id.clone()).send().await;
            let summary = summary.with_context(|| format!("cannot look at the stack {name}"))?;
            summary.description().is_some_and(|description| description.starts_with(MARK))
        };
        ensure!(is_ours, "a stack named {name} exists, and is not from `cargo cfn submit`; it was left as it is");
        Ok(Some(stack))
    }

    /// Creates or updates a stack that belongs to one type.
    pub async fn deploy(&self, template: &Template, parameters: &Parameters<'_>) -> Result<Stack> {
        let earlier = self.own(template).await?;
        let Some(stack) = self.usable(template).await? else {
            // A first attempt that failed still says what the user chose, except for what it hides.
            let recalled = |key| parameter_of(earlier.as_ref()?, key).filter(|value| *value != "****");
            let parameters: Vec<_> = parameters.iter().map(|(key, value)| (*key, value.or(recalled(key)))).collect();
            return self.create(template, &parameters).await;
        };
        let name = &template.stack;
        let update = self.client.update_stack().stack_name(name).template_body(&template.body);
        let update = update.set_parameters(Some(to_request(parameters, Some(&stack))));
        match update.capabilities(Capability::CapabilityIam).client_request_token(token()).send().await {
            Err(error) if says(&error, "No updates are to be performed") => {
                output::status("Unchanged", format!("stack {name}"));
                Ok(stack)
            }
            answer => {
                started(answer).with_context(|| format!("cannot update the stack {name}"))?;
                output::status("Updating", format!("stack {name}"));
                self.finish(name).await
            }
        }
    }

    /// Creates a stack that all types share, unless it is there.
    pub async fn share(&self, template: &Template) -> Result<Stack> {
        match self.reuse(template).await? {
            Some(stack) => Ok(stack),
            None => self.create(template, &[]).await,
        }
    }

    /// As [`Self::share`], for a retained resource with a fixed name: one that outlived its stack is taken back.
    pub async fn share_retained(&self, template: &Template) -> Result<()> {
        if self.reuse(template).await?.is_some() {
            return Ok(());
        }
        let name = &template.stack;
        output::status("Creating", format!("stack {name}"));
        let create = self.client.create_change_set().stack_name(name).template_body(&template.body);
        let create = create.change_set_name(token()).client_token(token()).change_set_type(ChangeSetType::Create);
        let created = create.import_existing_resources(true).send().await;
        let change_set = created.with_context(|| format!("cannot create the stack {name}"))?.id.unwrap_or_default();
        match self.refusal_of(&change_set).await? {
            None => {
                // First, because a later run leaves the finished stack alone.
                self.protect(name, true).await?;
                self.execute(&change_set, name).await.map(drop)
            }
            Some(reason) if reason.contains("already exists in stack") => {
                output::status("Reusing", reason);
                self.remove(name).await
            }
            Some(reason) => bail!("cannot create the stack {name}: {reason}"),
        }
    }

    async fn reuse(&self, template: &Template) -> Result<Option<Stack>> {
        let stack = self.usable(template).await?;
        Ok(stack.inspect(|_| output::status("Reusing", format!("stack {}", template.stack))))
    }

    /// The stack once it is at rest, after removing one whose creation never got anywhere.
    async fn usable(&self, template: &Template) -> Result<Option<Stack>> {
        use StackStatus::{CreateFailed, DeleteFailed, ReviewInProgress, RollbackComplete, RollbackFailed};
        let name = &template.stack;
        let Some(found) = self.own(template).await? else { return Ok(None) };
        if is_busy(&found) {
            output::status("Waiting", format!("for stack {name}, which is already changing"));
        }
        // By ID, so that what is awaited and perhaps removed is the stack that was checked.
        let id = found.stack_id.unwrap_or_else(|| name.clone());
        let Some(stack) = self.settled(&id).await? else { return Ok(None) };
        match stack.stack_status() {
            Some(RollbackComplete | ReviewInProgress) => {
                output::status("Replacing", format!("stack {name}, whose creation did not finish"));
                self.remove(&id).await.map(|()| None)
            }
            Some(CreateFailed | RollbackFailed | DeleteFailed | StackStatus::ImportRollbackFailed) => {
                bail!("{}; delete the stack, and run this again", self.failure(&stack).await)
            }
            Some(StackStatus::UpdateRollbackFailed) => {
                bail!("{}; run `aws cloudformation continue-update-rollback` on it", self.failure(&stack).await)
            }
            _ => Ok(Some(stack)),
        }
    }

    async fn create(&self, template: &Template, parameters: &Parameters<'_>) -> Result<Stack> {
        let name = &template.stack;
        output::status("Creating", format!("stack {name}"));
        let create = self.client.create_stack().stack_name(name).template_body(&template.body);
        let create = create.set_parameters(Some(to_request(parameters, None))).capabilities(Capability::CapabilityIam);
        let answer = create.enable_termination_protection(true).client_request_token(token()).send().await;
        started(answer).with_context(|| format!("cannot create the stack {name}"))?;
        self.finish(name).await
    }

    async fn remove(&self, name: &str) -> Result<()> {
        if self.find(name).await?.is_some_and(|stack| stack.enable_termination_protection() == Some(true)) {
            self.protect(name, false).await?;
        }
        let deleted = self.client.delete_stack().stack_name(name).send().await;
        deleted.with_context(|| format!("cannot delete the stack {name}"))?;
        match self.settled(name).await? {
            Some(stack) => bail!("{}", self.failure(&stack).await),
            None => Ok(()),
        }
    }

    async fn protect(&self, name: &str, is_protected: bool) -> Result<()> {
        let update = self.client.update_termination_protection().stack_name(name);
        let updated = update.enable_termination_protection(is_protected).send().await;
        updated.map(drop).with_context(|| format!("cannot set the termination protection of the stack {name}"))
    }
}

fn to_request(parameters: &Parameters, existing: Option<&Stack>) -> Vec<Parameter> {
    let one = |(key, value): &(&str, Option<&str>)| {
        let parameter = Parameter::builder().parameter_key(*key);
        match value {
            Some(value) => Some(parameter.parameter_value(*value).build()),
            None => parameter_of(existing?, key).map(|_| parameter.use_previous_value(true).build()),
        }
    };
    parameters.iter().filter_map(one).collect()
}
