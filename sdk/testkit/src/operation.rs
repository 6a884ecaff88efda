//! What is asked of a handler, and the record of what it answered.

use std::{collections::BTreeMap, fmt};

use anyhow::{Result, anyhow};
use cfn_resource_schema::{Action, ErrorCode, Identifier, Schema, Trait, partition};
use serde::Deserialize;
use serde_json::Value;

use crate::{Call, Invocation};

/// One operation to ask of a handler. Running the same request again is a redelivery.
#[derive(Clone, Debug)]
pub struct Request {
    /// What to do.
    pub action: Action,
    /// The desired state, or an identifier.
    pub model: Value,
    /// For Update, the state before.
    pub previous: Option<Value>,
    /// For List, the page to start from.
    pub next_token: Option<String>,
    /// The idempotency token.
    pub token: String,
    /// Whether it undoes an operation that the stack gave up on.
    pub rollback: bool,
    /// The stack's tags.
    pub stack_tags: BTreeMap<String, String>,
    /// For Update, the stack's tags before.
    pub previous_stack_tags: BTreeMap<String, String>,
    /// Whether numbers and booleans keep their types. A stack sends them as strings.
    pub native_scalars: bool,
    /// Whether the event has a `stackId`, a logical ID and system tags.
    pub in_stack: bool,
    /// Which stack and resource those name.
    pub origin: Origin,
    /// The callback context of the first event: null, unless an interrupted operation is taken up again.
    pub callback_context: Value,
}

/// The stack and the resource in it that a request comes from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The stack's name.
    pub stack_name: String,
    /// The last part of the stack's ID, which tells it from earlier stacks of that name.
    pub stack_instance: String,
    /// The resource's name in the template.
    pub logical_id: String,
}

impl Default for Origin {
    fn default() -> Self {
        Self { stack_name: "local".into(), stack_instance: "1".into(), logical_id: "Resource".into() }
    }
}

impl Origin {
    /// The stack's ARN.
    pub fn stack_id(&self, region: &str, account: &str) -> String {
        let Self { stack_name, stack_instance, .. } = self;
        format!("arn:{}:cloudformation:{region}:{account}:stack/{stack_name}/{stack_instance}", partition(region))
    }
}

impl Request {
    /// A request with a token of its own.
    pub fn new(action: Action, model: Value) -> Self {
        Self {
            action,
            model,
            previous: None,
            next_token: None,
            token: Self::new_token(),
            rollback: false,
            stack_tags: BTreeMap::new(),
            previous_stack_tags: BTreeMap::new(),
            native_scalars: false,
            in_stack: true,
            origin: Origin::default(),
            callback_context: Value::Null,
        }
    }

    pub(crate) fn new_token() -> String {
        format!("{:032x}", fastrand::u128(..))
    }

    /// The same request as Cloud Control may send it: from no stack, and with native scalars.
    pub fn through_cloud_control(self) -> Self {
        Self { native_scalars: true, in_stack: false, ..self }
    }

    /// An Update from `previous` to `desired`.
    pub fn update(previous: Value, desired: Value) -> Self {
        Self { previous: Some(previous), ..Self::new(Action::Update, desired) }
    }
}

/// How far an operation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    /// It needs a callback.
    InProgress,
    /// It is done.
    Success,
    /// It failed.
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InProgress => "IN_PROGRESS",
            Self::Success => "SUCCESS",
            Self::Failed => "FAILED",
        })
    }
}

/// A handler's answer. It has a valid status, and may be wrong in any other way.
#[derive(Clone, Debug)]
pub struct ProgressEvent {
    /// The `status` key.
    pub status: Status,
    /// The whole event, as the handler sent it.
    pub json: Value,
}

impl ProgressEvent {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json: Value =
            serde_json::from_slice(bytes).map_err(|error| format!("the handler's answer is not JSON: {error}"))?;
        let status = Status::deserialize(&json["status"])
            .map_err(|_| "the handler's answer needs a `status` of IN_PROGRESS, SUCCESS or FAILED")?;
        Ok(Self { status, json })
    }

    /// The `errorCode`, if it is one that CloudFormation knows.
    pub fn error_code(&self) -> Option<ErrorCode> {
        self.json["errorCode"].as_str()?.parse().ok()
    }

    /// Whether the operation failed with `code`.
    pub fn failed_with(&self, code: ErrorCode) -> bool {
        self.status == Status::Failed && self.error_code() == Some(code)
    }

    /// The `resourceModel`.
    pub fn model(&self) -> Option<&Value> {
        self.json.get("resourceModel").filter(|model| model.is_object())
    }

    /// The `resourceModels`.
    pub fn models(&self) -> &[Value] {
        self.json["resourceModels"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The `callbackDelaySeconds`.
    pub fn delay_seconds(&self) -> u64 {
        self.json["callbackDelaySeconds"].as_u64().unwrap_or(0)
    }

    /// The event without the write-only values that a faulty handler left in its models.
    pub fn without_write_only(&self, schema: &Schema) -> Value {
        let mut json = self.json.clone();
        if let Some(model) = json.get_mut("resourceModel") {
            schema.strip(Trait::WriteOnly, model);
        }
        for model in json.get_mut("resourceModels").and_then(Value::as_array_mut).into_iter().flatten() {
            schema.strip(Trait::WriteOnly, model);
        }
        json
    }
}

/// One line: the status, error code, delay and message.
impl fmt::Display for ProgressEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        if let Some(code) = self.json["errorCode"].as_str() {
            write!(f, " {code}")?;
        }
        if self.status == Status::InProgress {
            write!(f, " (callback after {} s)", self.delay_seconds())?;
        }
        self.json["message"].as_str().map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

/// One invocation within an operation.
#[derive(Clone, Debug)]
pub struct Step {
    /// The result as bytes, the AWS calls and the log.
    pub invocation: Invocation,
    /// The answer, or why there is none.
    pub event: Result<ProgressEvent, String>,
    /// The wire rules that the answer breaks, each as a sentence.
    pub violations: Vec<String>,
}

impl From<Invocation> for Step {
    /// Reads the answer, without holding it to any rule.
    fn from(invocation: Invocation) -> Self {
        let bytes = invocation.result.as_ref().map_err(ToString::to_string);
        let event = bytes.and_then(|bytes| ProgressEvent::parse(bytes));
        Self { invocation, event, violations: Vec::new() }
    }
}

/// A request, followed through its callbacks, retries and pages.
#[derive(Clone, Debug)]
pub struct Operation {
    /// What was asked.
    pub request: Request,
    /// Every invocation, in order.
    pub steps: Vec<Step>,
    /// The final event, or why there is none. That of a List has the models of all pages.
    pub outcome: Result<ProgressEvent, String>,
}

impl Operation {
    /// The final event, provided that there is one and that no event broke a wire rule.
    pub fn conclusion(&self) -> Result<&ProgressEvent> {
        self.keeps_wire_rules()?;
        self.outcome.as_ref().map_err(|reason| anyhow!("{} did not finish: {reason}", self.request.action.as_str()))
    }

    pub(crate) fn keeps_wire_rules(&self) -> Result<()> {
        let action = self.request.action.as_str();
        match self.steps.iter().find(|step| !step.violations.is_empty()) {
            Some(step) => Err(anyhow!("{action} broke the protocol: {}", step.violations.join("; "))),
            None => Ok(()),
        }
    }

    /// The primary identifier of every answer that has one.
    pub(crate) fn identifiers(&self, schema: &Schema) -> impl Iterator<Item = Identifier> {
        self.events().filter_map(|event| schema.identify(event.model()?))
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().flat_map(|step| &step.invocation.calls)
    }

    /// Every answer, in order.
    pub fn events(&self) -> impl Iterator<Item = &ProgressEvent> {
        self.steps.iter().filter_map(|step| step.event.as_ref().ok())
    }
}
