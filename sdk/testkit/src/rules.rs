//! The rules that every progress event must keep.

use cfn_resource_schema::{Action, Identifier, Schema, Trait};
use serde_json::Value;

use crate::{ProgressEvent, Status};

/// The longest primary identifier and `nextToken` that CloudFormation takes, in characters.
const MAX_IDENTIFIER: usize = 1024;
const MAX_TOKEN: usize = 4096;

/// The rules that `event` breaks. `identifier` is the resource's, if the operation knows it already.
pub(crate) fn violations(
    schema: &Schema,
    action: Action,
    identifier: Option<&Identifier>,
    event: &ProgressEvent,
) -> Vec<String> {
    let mut audit = Audit { schema, action, event, violations: Vec::new() };
    audit.keys();
    audit.values();
    if let Some(model) = event.model() {
        audit.model("resourceModel", model, identifier);
    }
    for (index, model) in event.models().iter().enumerate() {
        audit.model(&format!("resourceModels/{index}"), model, None);
    }
    audit.violations
}

#[derive(Clone, Copy)]
enum Presence {
    Required,
    Optional,
    Forbidden,
}

struct Audit<'a> {
    schema: &'a Schema,
    action: Action,
    event: &'a ProgressEvent,
    violations: Vec<String>,
}

impl Audit<'_> {
    fn require(&mut self, holds: bool, rule: impl Into<String>) {
        if !holds {
            self.violations.push(rule.into());
        }
    }

    /// Which keys an event has depends on its action and status.
    fn keys(&mut self) {
        use Presence::{Forbidden, Optional, Required};
        let (action, status) = (self.action, self.event.status);
        let (failed, in_progress) = (status == Status::Failed, status == Status::InProgress);
        let listed = action == Action::List && status == Status::Success;
        let model = match (action, status) {
            (Action::List, _) | (Action::Delete, Status::Success) => Forbidden,
            (_, Status::Failed) => Optional,
            _ => Required,
        };
        let keys = [
            ("errorCode", if failed { Required } else { Forbidden }),
            ("message", if failed { Required } else { Optional }),
            ("callbackContext", if in_progress { Optional } else { Forbidden }),
            ("callbackDelaySeconds", Optional),
            ("resourceModel", model),
            ("resourceModels", if listed { Required } else { Forbidden }),
            ("nextToken", if listed { Optional } else { Forbidden }),
        ];
        for (key, presence) in keys {
            let problem = match (self.event.json.get(key), presence) {
                (Some(Value::Null), _) => format!("`{key}` must not be null"),
                (None, Required) => format!("{status} must have `{key}`"),
                (Some(_), Forbidden) => format!("{status} must not have `{key}`"),
                _ => continue,
            };
            self.violations.push(problem);
        }
        self.require(!in_progress || action.mutates(), "it must not be IN_PROGRESS");
    }

    fn values(&mut self) {
        let event = self.event;
        let has_text = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
        self.value("errorCode", "a code that CloudFormation knows", |_| event.error_code().is_some());
        match event.status {
            Status::Failed => self.value("message", "text that is not empty", has_text),
            _ => self.value("message", "text", Value::is_string),
        }
        match event.status {
            Status::InProgress => self.value("callbackDelaySeconds", "an integer of at least 0", Value::is_u64),
            _ => self.value("callbackDelaySeconds", "0 or absent in a final event", |delay| *delay == 0),
        }
        self.value("callbackContext", "an object", Value::is_object);
        self.value("resourceModel", "an object", Value::is_object);
        self.value("resourceModels", "an array", Value::is_array);
        self.value("nextToken", "text that is not empty, or absent on the last page", has_text);
        let token = event.json["nextToken"].as_str().unwrap_or_default();
        self.require(token.chars().count() <= MAX_TOKEN, format!("`nextToken` must fit {MAX_TOKEN} characters"));
    }

    fn value(&mut self, key: &str, expected: &str, is_valid: impl Fn(&Value) -> bool) {
        let value = &self.event.json[key];
        self.require(value.is_null() || is_valid(value), format!("`{key}` must be {expected}"));
    }

    fn model(&mut self, place: &str, model: &Value, identifier: Option<&Identifier>) {
        match self.schema.identify(model) {
            None => self.violations.push(format!("`{place}` must have the primary identifier")),
            Some(found) if found.to_string().chars().count() > MAX_IDENTIFIER => {
                self.violations.push(format!("the primary identifier must fit {MAX_IDENTIFIER} characters"));
            }
            Some(found) => self.require(
                identifier.is_none_or(|known| *known == found),
                format!("`{place}` must keep the primary identifier, but has {found}"),
            ),
        }
        if let Some(path) = find_null(model) {
            self.violations.push(format!("`{place}{path}` must not be null"));
        } else if let Err(violation) = self.schema.validate_output(model) {
            self.violations.push(format!("`{place}` must fit the schema: {violation}"));
        }
        // A model in progress is the next invocation's input, so it keeps its write-only values.
        if self.event.status != Status::InProgress {
            for pointer in self.schema.pointers(Trait::WriteOnly) {
                self.require(pointer.select(model).is_empty(), format!("`{place}` must not have write-only {pointer}"));
            }
        }
    }
}

fn find_null(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(at, it)| Some(format!("/{at}{}", find_null(it)?))),
        Value::Object(fields) => fields.iter().find_map(|(key, it)| Some(format!("/{key}{}", find_null(it)?))),
        _ => None,
    }
}
