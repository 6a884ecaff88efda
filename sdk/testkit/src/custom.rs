//! Sends a handler what a stack sends the function behind a `Custom::` resource.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use axum::{Router, http::StatusCode, routing::put};
use cfn_resource_schema::{Action, ErrorCode, NOTHING_MADE, Schema, Trait, stringify};
use serde_json::{Value, json};

use crate::{
    Host, Operation, ProgressEvent, Request, Status, Step,
    driver::{Course, Steering},
    host::lock,
    http::Server,
};

/// Lambda delivers an event twice more if the function fails, about a minute and then two minutes later.
const REDELIVERY_SECONDS: [u64; 2] = [65, 120];

/// What only the events of a custom resource have.
#[derive(Clone, Debug, Default)]
pub(crate) struct Delivery {
    /// In place of the identifier in the request's model.
    pub(crate) physical_id: Option<String>,
    /// The first answer does not reach the stack.
    pub(crate) loses_answer: bool,
}

impl Delivery {
    /// For the Delete that a stack sends when it stops waiting for a Create, and so has no physical ID.
    pub(crate) fn with_made_up_id(request: &Request) -> Self {
        let id = format!("{}-{}-1A2B3C4D5E6F", request.origin.stack_name, request.origin.logical_id);
        Self { physical_id: Some(id), loses_answer: false }
    }
}

/// Runs a Create, Update or Delete. Its answer is put as a progress event, which also has `physicalResourceId`.
pub(crate) async fn run(
    host: &Host,
    configuration: Option<&Value>,
    request: Request,
    delivery: Delivery,
    steering: Steering<'_>,
) -> Result<Operation> {
    let inbox = Inbox::open(delivery.loses_answer)?;
    let event = event(host, &request, delivery.physical_id, &inbox.server.url());
    let (mut steps, mut redeliveries) = (Vec::new(), REDELIVERY_SECONDS.into_iter());
    loop {
        let mut invocation = host.invoke_as_custom_resource(&event, configuration).await?;
        invocation.action = Some(request.action);
        let outcome = match (inbox.take(), &invocation.result) {
            (Some(answer), _) => Ok(progress_event(host.schema(), &request, &answer)),
            (None, Ok(_)) => Err("the function ended without answering the stack".into()),
            (None, Err(error)) => Err(error.to_string()),
        };
        let is_over = outcome.is_ok() || invocation.result.is_ok();
        let step = Step { invocation, event: outcome.clone(), violations: Vec::new() };
        let is_stopped = matches!(steering(&step), Course::Stop);
        steps.push(step);
        match redeliveries.next() {
            Some(seconds) if !is_over && !is_stopped => host.wait(Duration::from_secs(seconds)).await?,
            _ => return Ok(Operation { request, steps, outcome }),
        }
    }
}

fn event(host: &Host, request: &Request, physical_id: Option<String>, url: &str) -> Value {
    let schema = host.schema();
    let properties = |model: &Value| {
        let mut properties = model.clone();
        schema.strip(Trait::ReadOnly, &mut properties);
        stringify(&mut properties);
        properties
    };
    let (request_type, physical_id) = match request.action {
        Action::Create => ("Create", None),
        action => (
            if action == Action::Update { "Update" } else { "Delete" },
            physical_id.or_else(|| Some(schema.identify(&request.model)?.to_physical_id())),
        ),
    };
    json!({
        "RequestType": request_type,
        "RequestId": request.token,
        "ResponseURL": url,
        "StackId": request.origin.stack_id(host.region(), host.account_id()),
        "LogicalResourceId": request.origin.logical_id,
        "PhysicalResourceId": physical_id,
        "ResourceType": "Custom::Resource",
        "ResourceProperties": properties(&request.model),
        "OldResourceProperties": request.previous.as_ref().map(properties),
    })
}

fn progress_event(schema: &Schema, request: &Request, answer: &Value) -> ProgressEvent {
    let physical_id = answer["PhysicalResourceId"].as_str().unwrap_or_default();
    let mut json = json!({ "status": answer["Status"], "physicalResourceId": physical_id });
    if request.action != Action::Delete
        && !physical_id.starts_with(NOTHING_MADE)
        && let Some(id) = schema.parse_physical_id(physical_id)
    {
        json["resourceModel"] = schema.model_of(&id);
    }
    if answer["Status"] == "SUCCESS" {
        return ProgressEvent { status: Status::Success, json };
    }
    let reason = answer["Reason"].as_str().unwrap_or_default();
    let coded = reason.split_once(": ").filter(|(code, _)| code.parse::<ErrorCode>().is_ok());
    let (code, message) = coded.unwrap_or((ErrorCode::GeneralServiceException.as_str(), reason));
    (json["errorCode"], json["message"]) = (code.into(), message.into());
    ProgressEvent { status: Status::Failed, json }
}

/// The `ResponseURL` of one operation.
struct Inbox {
    server: Server,
    answers: Arc<Mutex<Vec<Value>>>,
}

impl Inbox {
    fn open(loses_first: bool) -> Result<Self> {
        let (answers, is_losing) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::new(Mutex::new(loses_first)));
        let kept = Arc::clone(&answers);
        let accept = async move |body: String| {
            if std::mem::take(&mut *lock(&is_losing)) {
                return StatusCode::FORBIDDEN;
            }
            lock(&kept).push(serde_json::from_str(&body).unwrap_or_default());
            StatusCode::OK
        };
        Ok(Self { server: Server::route(0, Router::new().route("/", put(accept)))?, answers })
    }

    fn take(&self) -> Option<Value> {
        lock(&self.answers).drain(..).next()
    }
}
