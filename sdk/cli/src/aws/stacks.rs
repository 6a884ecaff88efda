//! Follows stacks and change sets, whoever made them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::{
    Client,
    error::ProvideErrorMetadata,
    types::{ChangeSetStatus, ExecutionStatus, Stack, StackEvent, StackStatus},
};
use indicatif::ProgressBar;

use super::{Backoff, Session};

const FIRST_PAUSE: Duration = Duration::from_millis(50);

pub struct Stacks {
    pub client: Client,
}

impl Stacks {
    pub fn new(session: &Session) -> Self {
        Self { client: Client::new(&session.config) }
    }

    /// The stack with this name or ID, unless there is none or it is deleted.
    pub async fn find(&self, name: &str) -> Result<Option<Stack>> {
        match self.client.describe_stacks().stack_name(name).send().await {
            Ok(found) => Ok(found.stacks.into_iter().flatten().find(|it| !is(it, &StackStatus::DeleteComplete))),
            Err(error) if says(&error, "does not exist") => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot look at the stack {name}")),
        }
    }

    /// As [`Self::find`], once no operation is running on the stack.
    pub async fn settled(&self, name: &str) -> Result<Option<Stack>> {
        let mut pauses = Pauses::new();
        loop {
            match self.find(name).await? {
                Some(stack) if is_busy(&stack) => {
                    pauses.next(format!("{} {}", stack.stack_name().unwrap_or(name), status(&stack))).await;
                }
                found => return Ok(found),
            }
        }
    }

    /// Waits for the running operation, and fails with its reason unless it succeeds.
    pub async fn finish(&self, name: &str) -> Result<Stack> {
        use StackStatus::{CreateComplete, ImportComplete, UpdateComplete};
        let stack = self.settled(name).await?.with_context(|| format!("the stack {name} was deleted meanwhile"))?;
        if !matches!(stack.stack_status(), Some(CreateComplete | UpdateComplete | ImportComplete)) {
            bail!("{}", self.failure(&stack).await);
        }
        Ok(stack)
    }

    /// Says what state the stack is in, and what went wrong first in its latest operation.
    pub async fn failure(&self, stack: &Stack) -> String {
        let reason = self.first_failure(stack).await.unwrap_or_else(|error| Some(format!("{error:#}")));
        let reason = reason.as_deref().or(stack.stack_status_reason()).unwrap_or("CloudFormation gave no reason");
        format!("the stack {} is {}: {reason}", stack.stack_name().unwrap_or_default(), status(stack))
    }

    async fn first_failure(&self, stack: &Stack) -> Result<Option<String>> {
        let request = self.client.describe_stack_events().set_stack_name(stack.stack_id.clone());
        let (mut newest_first, mut first) = (request.into_paginator().items().send(), None);
        while let Some(event) = newest_first.try_next().await.context("its events cannot be read")? {
            let status = event.resource_status().map_or("", |status| status.as_str());
            if starts_operation(&event, status) {
                break;
            }
            if let Some(reason) = event.resource_status_reason().filter(|_| status.ends_with("_FAILED")) {
                first = Some(format!("{}: {reason}", event.logical_resource_id().unwrap_or_default()));
            }
        }
        Ok(first)
    }

    /// Waits for the change set with this ID to be worked out. Gives CloudFormation's reason if it cannot be.
    pub async fn refusal_of(&self, change_set: &str) -> Result<Option<String>> {
        let mut pauses = Pauses::new();
        loop {
            let found = self.client.describe_change_set().change_set_name(change_set).send().await?;
            match found.status() {
                Some(ChangeSetStatus::CreateComplete) => return Ok(None),
                Some(ChangeSetStatus::CreatePending | ChangeSetStatus::CreateInProgress) => {
                    pauses.next("working out the changes".into()).await;
                }
                _ => return Ok(Some(found.status_reason.unwrap_or_default())),
            }
        }
    }

    /// Carries out the change set with this ID on the stack `name`, to the end.
    pub async fn execute(&self, change_set: &str, name: &str) -> Result<Stack> {
        let execute = self.client.execute_change_set().change_set_name(change_set).client_request_token(token());
        started(execute.send().await).with_context(|| format!("cannot change the stack {name}"))?;
        // Until the change set starts, the stack still shows its earlier state.
        let (describe, mut pauses) = (self.client.describe_change_set().change_set_name(change_set), Pauses::new());
        while describe.clone().send().await.is_ok_and(|it| it.execution_status() == Some(&ExecutionStatus::Available)) {
            pauses.next(format!("{name} is starting")).await;
        }
        drop(pauses);
        self.finish(name).await
    }
}

/// Names one request, or one change set.
pub fn token() -> String {
    format!("{TOKEN_PREFIX}{:032x}", fastrand::u128(..))
}

/// Whether a request with a [`token`] began. Only the client's own retry can find the token used.
pub fn started<T, E: ProvideErrorMetadata>(answer: Result<T, E>) -> Result<(), E> {
    match answer {
        Err(error) if error.code() != Some("TokenAlreadyExistsException") => Err(error),
        _ => Ok(()),
    }
}

pub const TOKEN_PREFIX: &str = "cargo-cfn-";

pub fn is(stack: &Stack, status: &StackStatus) -> bool {
    stack.stack_status() == Some(status)
}

/// A stack under review is waiting for someone, not for CloudFormation.
pub fn is_busy(stack: &Stack) -> bool {
    status(stack).ends_with("_IN_PROGRESS") && !is(stack, &StackStatus::ReviewInProgress)
}

/// CloudFormation has one code, `ValidationError`, for most of what it refuses.
pub fn says(error: &impl ProvideErrorMetadata, words: &str) -> bool {
    error.code() == Some("ValidationError") && error.message().is_some_and(|message| message.contains(words))
}

pub fn output_of(stack: &Stack, key: &str) -> Result<String> {
    let value = stack.outputs().iter().find(|it| it.output_key() == Some(key)).and_then(|it| it.output_value.clone());
    value.with_context(|| format!("the stack {} has no output {key}", stack.stack_name().unwrap_or_default()))
}

pub fn parameter_of<'s>(stack: &'s Stack, key: &str) -> Option<&'s str> {
    stack.parameters().iter().find(|it| it.parameter_key() == Some(key))?.parameter_value()
}

fn status(stack: &Stack) -> &str {
    stack.stack_status().map_or("", StackStatus::as_str)
}

fn starts_operation(event: &StackEvent, status: &str) -> bool {
    let starts = ["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "IMPORT_IN_PROGRESS", "DELETE_IN_PROGRESS"];
    event.physical_resource_id() == event.stack_id() && starts.contains(&status)
}

/// Pauses with a spinner on a terminal.
struct Pauses {
    backoff: Backoff,
    spinner: ProgressBar,
}

impl Pauses {
    fn new() -> Self {
        Self {
            backoff: Backoff::starting_at(FIRST_PAUSE),
            spinner: ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear),
        }
    }

    async fn next(&mut self, doing: String) {
        self.spinner.set_message(doing);
        self.spinner.enable_steady_tick(Duration::from_millis(100));
        self.backoff.pause().await;
    }
}
