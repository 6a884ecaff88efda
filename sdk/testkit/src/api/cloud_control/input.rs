//! The members of a call. No error quotes a document, since it may hold a secret.

use cfn_resource_schema::{Identifier, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::refusal::Refusal;
use crate::parse_identifier;

pub(super) const LONGEST_DOCUMENT: usize = 262_144;

pub(super) struct Input(pub(super) Value);

impl Input {
    pub(super) fn optional(&self, member: &str, longest: usize) -> Result<Option<&str>, Refusal> {
        match &self.0[member] {
            Value::Null => Ok(None),
            Value::String(text) if (1..=longest).contains(&text.chars().count()) => Ok(Some(text)),
            _ => Err(Refusal::invalid(format!("{member} must be a string of 1 to {longest} characters"))),
        }
    }

    pub(super) fn required(&self, member: &str, longest: usize) -> Result<&str, Refusal> {
        self.optional(member, longest)?.ok_or_else(|| Refusal::invalid(format!("{member} is required")))
    }

    /// A member that holds JSON as text.
    pub(super) fn document<T: DeserializeOwned>(&self, member: &str, expected: &str) -> Result<T, Refusal> {
        serde_json::from_str(self.required(member, LONGEST_DOCUMENT)?).map_err(|error| {
            Refusal::invalid(format!("{member} is not {expected}: line {}, column {}", error.line(), error.column()))
        })
    }

    pub(super) fn model(&self, member: &str) -> Result<Value, Refusal> {
        self.document(member, "a JSON object").map(Value::Object)
    }

    pub(super) fn identifier(&self, schema: &Schema) -> Result<Identifier, Refusal> {
        let text = self.required("Identifier", Identifier::MAX_LENGTH)?;
        let foreign = || Refusal::invalid(format!("{text} is not an identifier of {}", schema.type_name()));
        parse_identifier(schema, text).ok_or_else(foreign)
    }
}
