//! The resource requests that have been accepted, and how far each is.

use std::{
    collections::HashMap,
    time::{SystemTime, UNIX_EPOCH},
};

use cfn_resource_schema::{Action, ErrorCode};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    input::{Input, LONGEST_TOKEN},
    refusal::Refusal,
};

const OPERATIONS: [&str; 3] = ["CREATE", "DELETE", "UPDATE"];
const STATUSES: [&str; 6] = ["PENDING", "IN_PROGRESS", "SUCCESS", "FAILED", "CANCEL_IN_PROGRESS", "CANCEL_COMPLETE"];

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Stage {
    InProgress,
    Success,
    Failed,
    CancelInProgress,
    CancelComplete,
}

/// The API's `ProgressEvent`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Progress {
    type_name: String,
    pub(super) request_token: String,
    operation: &'static str,
    pub(super) operation_status: Stage,
    event_time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) identifier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resource_model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error_code: Option<ErrorCode>,
}

impl Progress {
    pub(super) fn reach(&mut self, stage: Stage) {
        (self.operation_status, self.event_time) = (stage, now());
    }

    fn is_running(&self) -> bool {
        matches!(self.operation_status, Stage::InProgress | Stage::CancelInProgress)
    }
}

#[derive(Default)]
pub(super) struct Requests {
    /// Oldest first.
    pub(super) all: Vec<Progress>,
    by_request_token: HashMap<String, usize>,
    /// With the call that first had the token.
    by_client_token: HashMap<String, (Action, Value, usize)>,
}

impl Requests {
    /// The request that this call repeats, if it does.
    pub(super) fn repeated(&self, action: Action, input: &Input) -> Result<Option<&Progress>, Refusal> {
        match input.client_token()?.and_then(|token| self.by_client_token.get(token)) {
            None => Ok(None),
            Some((first, call, index)) if *first == action && *call == input.0 => Ok(Some(&self.all[*index])),
            Some(_) => Err(Refusal::new("ClientTokenConflict", "the client token was used for another request")),
        }
    }

    pub(super) fn refuse_overlap(&self, identifier: &str) -> Result<(), Refusal> {
        let running = self.all.iter().find(|it| it.is_running() && it.identifier.as_deref() == Some(identifier));
        running.map_or(Ok(()), |other| {
            let message = format!("the request {} is still at work on {identifier}", other.request_token);
            Err(Refusal::new("ConcurrentOperation", message))
        })
    }

    /// Returns the request's place in `all`.
    pub(super) fn add(&mut self, action: Action, input: Input, token: &str, identifier: Option<String>) -> usize {
        let index = self.all.len();
        self.all.push(Progress {
            type_name: input.0["TypeName"].as_str().unwrap_or_default().into(),
            request_token: token.into(),
            operation: action.as_str(),
            operation_status: Stage::InProgress,
            event_time: now(),
            identifier,
            resource_model: None,
            status_message: None,
            error_code: None,
        });
        self.by_request_token.insert(token.into(), index);
        if let Some(client_token) = input.0["ClientToken"].as_str().map(str::to_owned) {
            self.by_client_token.insert(client_token, (action, input.0, index));
        }
        index
    }

    pub(super) fn find(&mut self, input: &Input) -> Result<&mut Progress, Refusal> {
        let token = input.required("RequestToken", LONGEST_TOKEN)?;
        let unknown = || Refusal::new("RequestTokenNotFound", format!("there is no request {token}"));
        Ok(&mut self.all[*self.by_request_token.get(token).ok_or_else(unknown)?])
    }

    pub(super) fn cancel(&mut self, input: &Input) -> Result<&Progress, Refusal> {
        let progress = self.find(input)?;
        if progress.operation_status != Stage::InProgress {
            return Err(Refusal::new("ConcurrentModification", "only a request in progress can be cancelled"));
        }
        progress.reach(Stage::CancelInProgress);
        Ok(progress)
    }

    pub(super) fn page(&self, input: &Input) -> Result<Value, Refusal> {
        let start = input.optional("NextToken", 2048)?.map_or(Ok(0), str::parse::<usize>);
        let start = start.map_err(|_| Refusal::invalid("NextToken is not from ListResourceRequests"))?;
        let size = input.max_results()?.unwrap_or(20);
        let operations = input.filter("Operations", &OPERATIONS)?;
        let statuses = input.filter("OperationStatuses", &STATUSES)?;
        let allows = |allowed: &[Value], value: &Value| allowed.is_empty() || allowed.contains(value);
        let mut matching = self
            .all
            .iter()
            .map(|it| json!(it))
            .enumerate()
            .skip(start)
            .filter(|(_, it)| allows(operations, &it["Operation"]) && allows(statuses, &it["OperationStatus"]));
        let summaries: Value = matching.by_ref().take(size).map(|(_, summary)| summary).collect();
        let next = matching.next().map(|(index, _)| index.to_string());
        Ok(json!({ "ResourceRequestStatusSummaries": summaries, "NextToken": next }))
    }
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
