//! What a check found.

use std::{error::Error, fmt, time::Duration};

use cfn_resource_schema::{Change, ErrorCode, Trait};
use serde_json::Value;

use super::Check;
use crate::{Host, Operation};

/// How a check ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The handler keeps the rule.
    Passed,
    /// The rule does not apply, or could not be tested, for this reason.
    Skipped(String),
    /// The handler broke the rule.
    Failed(Failure),
}

/// How a rule was broken. In a [`Report`], known secrets are hidden.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// What happened.
    pub message: String,
    /// Where a model was wrong: `old` was expected, and `new` was found.
    pub differences: Vec<Change>,
}

impl Failure {
    /// What ended a scenario, with the secrets that `host` knows hidden.
    pub(super) fn of(error: &anyhow::Error, host: &Host) -> Self {
        let describe = |cause: &(dyn Error + 'static)| {
            cause.downcast_ref::<Self>().map_or_else(|| cause.to_string(), |failure| failure.message.clone())
        };
        let message = host.redact(&error.chain().map(describe).collect::<Vec<_>>().join(": "));
        let mut differences = error.downcast_ref::<Self>().map_or(Vec::new(), |failure| failure.differences.clone());
        for change in &mut differences {
            let is_secret = host.schema().pointers(Trait::WriteOnly).iter().any(|pointer| change.touches(pointer));
            for value in [&mut change.old, &mut change.new].into_iter().flatten() {
                if is_secret {
                    *value = "(hidden)".into();
                }
                redact(value, host);
            }
        }
        Self { message, differences }
    }
}

fn redact(value: &mut Value, host: &Host) {
    match value {
        Value::String(text) => *text = host.redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, host)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, host)),
        _ => {}
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, differences: Vec::new() }
    }
}

/// The message, and a line for each difference.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), Value::to_string);
        f.write_str(&self.message)?;
        (self.differences.iter())
            .try_for_each(|it| write!(f, "\n  {}: expected {}, found {}", it.path, show(&it.old), show(&it.new)))
    }
}

impl Error for Failure {}

/// One run of one check.
#[derive(Clone, Debug)]
pub struct Report {
    /// The check.
    pub check: &'static Check,
    /// The number of the set of inputs, or `None` for a check over the whole run.
    pub inputs: Option<u32>,
    /// How it ended.
    pub verdict: Verdict,
    /// What it did, cleaning up included. Nothing in these is hidden.
    pub operations: Vec<Operation>,
    /// What is worth knowing, and fails nothing.
    pub remarks: Vec<String>,
    /// What it made and could not delete, each as a sentence.
    pub leftovers: Vec<String>,
    /// The real time that it took.
    pub duration: Duration,
}

impl Report {
    pub(crate) fn new(
        check: &'static Check,
        inputs: Option<u32>,
        verdict: Verdict,
        operations: Vec<Operation>,
    ) -> Self {
        let (remarks, leftovers, duration) = Default::default();
        Self { check, inputs, verdict, operations, remarks, leftovers, duration }
    }

    /// The likely fix, if it failed.
    pub fn fix(&self) -> &'static str {
        let mut outcomes = self.operations.iter().flat_map(|operation| &operation.outcome);
        if outcomes.any(|event| event.failed_with(ErrorCode::InvalidTypeConfiguration)) {
            return "Name a JSON file as `type-configuration` in [package.metadata.cfn], or pass --type-configuration.";
        }
        self.check.fix
    }

    /// Such as `inputs_1::create_read`, or the check's bare name if it is over the whole run.
    pub fn name(&self) -> String {
        full_name(self.check, self.inputs)
    }
}

pub(super) fn full_name(check: &Check, inputs: Option<u32>) -> String {
    inputs.map_or_else(|| check.name.into(), |number| format!("inputs_{number}::{}", check.name))
}
