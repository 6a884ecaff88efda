//! Sends a handler what a stack sends it.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use cfn_resource_schema::{Action, Identifier, stringify};
use serde_json::{Value, json};

use crate::{
    Host, Operation, ProgressEvent, Request, Status, Step,
    custom::{self, Delivery},
    rules,
};

/// The waits before each retry of a retriable failure. The last outlasts any lease of a dead invocation.
const RETRY_SECONDS: [u64; 3] = [5, 15, 70];

/// Where a List that keeps making up tokens is given up.
const MAX_PAGES: usize = 10_000;

/// What to do after an invocation.
#[derive(Clone, Copy)]
pub(crate) enum Course {
    /// What its answer calls for.
    Follow,
    /// The same, but with this wait.
    FollowAfter(Duration),
    /// Send the same event again at once.
    Redeliver,
    /// End the operation with this answer, even if it is not final.
    Stop,
}

pub(crate) type Steering<'s> = &'s mut (dyn FnMut(&Step) -> Course + Send);

/// Runs operations on a host, skipping their waits on its clock.
pub struct Driver<'a> {
    host: &'a Host,
    type_configuration: Option<Value>,
    observe: Box<dyn Fn(&Step) + Send + Sync + 'a>,
}

impl<'a> Driver<'a> {
    /// A driver that sends `type_configuration` with every event.
    pub fn new(host: &'a Host, type_configuration: Option<Value>) -> Self {
        Self { host, type_configuration, observe: Box::new(|_| {}) }
    }

    /// Shows `observe` each step as soon as it ends.
    pub fn observed_by(self, observe: impl Fn(&Step) + Send + Sync + 'a) -> Self {
        Self { observe: Box::new(observe), ..self }
    }

    /// The host that it drives.
    pub fn host(&self) -> &'a Host {
        self.host
    }

    /// What a handler can know of `model` once a stack has sent it.
    ///
    /// Scalars travel as strings, and those that the schema gives no type stay strings.
    pub fn as_received(&self, model: &Value) -> Value {
        let mut model = stringified(model);
        self.host.schema().coerce(&mut model);
        model
    }

    /// Follows a request through its callbacks, retries and pages, within the schema's timeout.
    ///
    /// A failure of the handler is part of the [`Operation`]; an error is the host's own.
    pub async fn run(&self, request: Request) -> Result<Operation> {
        self.steer(request, &mut |_| Course::Follow).await
    }

    /// As [`Self::run`], but asks `steering` after each invocation, other than those of a List.
    pub(crate) async fn steer(&self, request: Request, steering: Steering<'_>) -> Result<Operation> {
        let mut steps = Vec::new();
        let outcome = match request.action {
            Action::List => self.follow_pages(&request, &mut steps).await?,
            _ => self.follow_callbacks(&request, &mut steps, steering).await?,
        };
        Ok(Operation { request, steps, outcome })
    }

    /// As [`Self::steer`], for the handler as the function behind a `Custom::` resource.
    pub(crate) async fn steer_custom(
        &self,
        request: Request,
        delivery: Delivery,
        steering: Steering<'_>,
    ) -> Result<Operation> {
        custom::run(self.host, self.type_configuration.as_ref(), request, delivery, steering).await
    }

    /// As [`Self::run`], for a List whose caller turns the pages.
    pub(crate) async fn run_one_page(&self, request: Request) -> Result<Operation> {
        let mut steps = Vec::new();
        let outcome = self.follow_callbacks(&request, &mut steps, &mut |_| Course::Follow).await?;
        Ok(Operation { request, steps, outcome })
    }

    async fn follow_pages(&self, request: &Request, steps: &mut Vec<Step>) -> Result<Result<ProgressEvent, String>> {
        let (mut request, mut models, mut tokens) = (request.clone(), Vec::new(), HashSet::new());
        while tokens.len() < MAX_PAGES {
            let mut page = match self.follow_callbacks(&request, steps, &mut |_| Course::Follow).await? {
                Ok(page) if page.status == Status::Success => page,
                failure => return Ok(failure),
            };
            models.extend_from_slice(page.models());
            let Some(token) = page.json["nextToken"].as_str().filter(|token| !token.is_empty()) else {
                page.json["resourceModels"] = models.into();
                return Ok(Ok(page));
            };
            if !tokens.insert(token.to_owned()) {
                return Ok(Err("the handler repeated a `nextToken`, so its pages never end".into()));
            }
            request = Request { next_token: Some(token.into()), token: Request::new_token(), ..request };
        }
        Ok(Err(format!("the handler's pages did not end after {MAX_PAGES}")))
    }

    async fn follow_callbacks(
        &self,
        request: &Request,
        steps: &mut Vec<Step>,
        steering: Steering<'_>,
    ) -> Result<Result<ProgressEvent, String>> {
        let (schema, action) = (self.host.schema(), request.action);
        let mut identifier = match action {
            Action::Create | Action::List => None,
            _ => schema.identify(&self.as_received(&request.model)),
        };
        let (mut model, mut context) = (request.model.clone(), request.callback_context.clone());
        let mut retries = RETRY_SECONDS.into_iter();
        let (started, mut skipped, timeout) = (Instant::now(), Duration::ZERO, schema.timeout(action));
        loop {
            let step = self.step(&self.event(request, &model, &context), action, identifier.as_ref()).await?;
            let (event, course) = (step.event.clone(), steering(&step));
            steps.push(step);
            let set_wait = match course {
                Course::Follow => None,
                Course::FollowAfter(wait) => Some(wait),
                Course::Redeliver => continue,
                Course::Stop => return Ok(event),
            };
            let Ok(event) = event else { return Ok(event) };
            identifier = identifier.or_else(|| schema.identify(event.model()?));

            let wait = match event.status {
                Status::InProgress if !action.mutates() => {
                    return Ok(Err("the handler asked for a callback".into()));
                }
                Status::InProgress => {
                    model = event.model().cloned().unwrap_or(model);
                    context = event.json["callbackContext"].clone();
                    // No callback is instant, so a handler that asks for no delay reaches the timeout too.
                    Some(event.delay_seconds().max(1))
                }
                Status::Failed if event.error_code().is_some_and(|code| code.is_retriable()) => retries.next(),
                Status::Failed | Status::Success => None,
            };
            let Some(wait) = wait.map(Duration::from_secs) else { return Ok(Ok(event)) };
            let wait = set_wait.unwrap_or(wait);
            skipped = skipped.saturating_add(wait);
            if skipped.saturating_add(started.elapsed()) > timeout {
                return Ok(match event.status {
                    Status::InProgress => Err(format!("it outlasted `timeoutInMinutes` ({})", timeout.as_secs() / 60)),
                    _ => Ok(event),
                });
            }
            self.host.wait(wait).await?;
        }
    }

    async fn step(&self, event: &Value, action: Action, identifier: Option<&Identifier>) -> Result<Step> {
        let mut step = Step::from(self.host.invoke(event.to_string().into()).await?);
        if let Ok(answer) = &step.event {
            step.violations = rules::violations(self.host.schema(), action, identifier, answer);
        }
        (self.observe)(&step);
        Ok(step)
    }

    /// As in production, scalars in models are strings and unused fields are null.
    pub(crate) fn event(&self, request: &Request, model: &Value, context: &Value) -> Value {
        let (region, account) = (self.host.region(), self.host.account_id());
        let (origin, stack_id) = (&request.origin, request.origin.stack_id(region, account));
        let system_tags = request.in_stack.then(|| {
            json!({
                "aws:cloudformation:logical-id": origin.logical_id,
                "aws:cloudformation:stack-id": stack_id,
                "aws:cloudformation:stack-name": origin.stack_name,
            })
        });
        let sent = |model: &Value| if request.native_scalars { model.clone() } else { stringified(model) };
        let tags = |tags: &BTreeMap<String, String>| (!tags.is_empty()).then(|| json!(tags));
        json!({
            "action": request.action.as_str(),
            "awsAccountId": account,
            "bearerToken": request.token,
            "callbackContext": context,
            "nextToken": request.next_token,
            "region": region,
            "resourceType": self.host.schema().type_name(),
            "resourceTypeVersion": "00000001",
            "rollback": request.rollback.then_some(true),
            "stackId": request.in_stack.then_some(&stack_id),
            "requestData": {
                "callerCredentials": self.host.credentials(),
                "logicalResourceId": request.in_stack.then_some(&origin.logical_id),
                "previousResourceProperties": request.previous.as_ref().map(sent),
                "previousStackTags": tags(&request.previous_stack_tags),
                "previousSystemTags": request.previous.as_ref().and(system_tags.as_ref()),
                "providerCredentials": null,
                "providerLogGroupName": null,
                "resourceProperties": sent(model),
                "stackTags": tags(&request.stack_tags),
                "systemTags": system_tags,
                "typeConfiguration": self.type_configuration,
            },
        })
    }
}

fn stringified(model: &Value) -> Value {
    let mut model = model.clone();
    stringify(&mut model);
    model
}
