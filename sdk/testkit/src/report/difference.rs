//! The two values at a path where models differ.

use cfn_resource_schema::Change;
use serde_json::Value;

use super::{BAD, GOOD, STRONG, showable};
use crate::Host;

/// A [`Change`] that is safe to show.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Difference {
    /// Where, as a JSON pointer.
    pub path: String,
    /// What the check expected there, as JSON text.
    pub expected: Option<String>,
    /// What the handler gave, as JSON text.
    pub found: Option<String>,
}

impl Difference {
    /// One of a report's differences, in which write-only values are hidden already.
    pub fn new(host: &Host, change: &Change) -> Self {
        let show = |value: &Option<Value>| value.as_ref().map(|value| showable(host, &value.to_string()));
        Self { path: showable(host, &change.path.to_string()), expected: show(&change.old), found: show(&change.new) }
    }

    pub(super) fn render(&self) -> String {
        let [expected, found] = [&self.expected, &self.found].map(|value| value.as_deref().unwrap_or("nothing"));
        let path = &self.path;
        format!("{STRONG}{path}{STRONG:#}\n  expected {GOOD}{expected}{GOOD:#}\n     found {BAD}{found}{BAD:#}")
    }
}
