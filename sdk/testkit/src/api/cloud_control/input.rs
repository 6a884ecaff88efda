//! The members of a call. No error quotes a document, since it may hold a secret.

use cfn_resource_schema::{Identifier, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::refusal::Refusal;
use crate::parse_identifier;

pub(super) const LONGEST_DOCUMENT: usize = 262_144;
pub(super) const LONGEST_TOKEN: usize = 128;
const LARGEST_PAGE: u64 = 100;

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

    pub(super) fn client_token(&self) -> Result<Option<&str>, Refusal> {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-+/=".contains(it);
        match self.optional("ClientToken", LONGEST_TOKEN)? {
            Some(token) if !token.chars().all(is_allowed) => {
                Err(Refusal::invalid("ClientToken may have only letters, digits and - + / ="))
            }
            token => Ok(token),
        }
    }

    pub(super) fn max_results(&self) -> Result<Option<usize>, Refusal> {
        match (&self.0["MaxResults"], self.0["MaxResults"].as_u64()) {
            (Value::Null, _) => Ok(None),
            (_, Some(size @ 1..=LARGEST_PAGE)) => Ok(Some(size as usize)),
            _ => Err(Refusal::invalid(format!("MaxResults must be from 1 to {LARGEST_PAGE}"))),
        }
    }

    /// A list of `ResourceRequestStatusFilter`. An empty one filters nothing.
    pub(super) fn filter(&self, member: &str, known: &[&str]) -> Result<&[Value], Refusal> {
        let list = self.0["ResourceRequestStatusFilter"][member].as_array().map_or(&[][..], Vec::as_slice);
        let is_known = list.iter().all(|item| known.iter().any(|known| item == known));
        is_known.then_some(list).ok_or_else(|| Refusal::invalid(format!("{member} takes only {}", known.join(", "))))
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
