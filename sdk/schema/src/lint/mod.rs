//! What is wrong with a resource schema, and what a new version of one breaks.
//!
//! ```
//! use cfn_resource_schema::lint;
//!
//! let findings = lint::check(&serde_json::json!({ "typeName": "Queue" }));
//! assert!(findings.iter().any(|finding| finding.is_error() && finding.pointer == "/typeName"));
//! ```

mod breaking;
mod grammar;
mod narrowing;
mod patterns;
mod place;
mod pointers;
mod resource;
mod shape;
mod values;

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use self::place::Place;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Registration fails, a stack breaks, data is lost or a secret is exposed.
    Error,
    /// The type works, but a tool or a user may trip on it.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Error { "error" } else { "warning" })
    }
}

/// One fault in a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// A JSON pointer into the schema's document. What is missing is reported where it belongs.
    pub pointer: String,
    /// The rule's name, such as `unknown-keyword`.
    pub rule: &'static str,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub fix: String,
}

impl Finding {
    /// Whether the severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// One line, without the fix. Control characters from the schema are escaped.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { severity, pointer, rule, message, .. } = self;
        let separator = if pointer.is_empty() { "" } else { ": " };
        format!("{severity}[{rule}]: {pointer}{separator}{message}").chars().try_for_each(|character| {
            if character.is_control() { write!(f, "{}", character.escape_default()) } else { write!(f, "{character}") }
        })
    }
}

/// Every fault of `document`, which may be any JSON. Errors come first.
pub fn check(document: &Value) -> Vec<Finding> {
    let (root, mut findings) = (Place::root(document), Findings::default());
    let subschemas = shape::check(&root, &mut findings);
    if document.is_object() {
        for subschema in &subschemas {
            values::check(subschema, &mut findings);
            patterns::check(&subschema.place, &mut findings);
        }
        resource::check(&root, &mut findings);
        pointers::check(&root, &mut findings);
    }
    findings.0.into_iter().collect()
}

/// What going from `old` to `new` does to existing stacks. Errors come first, and pointers lead into `new`.
pub fn against(old: &Value, new: &Value) -> Vec<Finding> {
    let mut findings = Findings::default();
    breaking::check(&Place::root(old), &Place::root(new), &mut findings);
    findings.0.into_iter().collect()
}

#[derive(Clone, Default)]
struct Findings(BTreeSet<Finding>);

impl Findings {
    fn add(&mut self, severity: Severity, rule: &'static str, at: &Place, message: impl ToString, fix: impl ToString) {
        let (pointer, message, fix) = (at.pointer.clone(), message.to_string(), fix.to_string());
        self.0.insert(Finding { severity, pointer, rule, message, fix });
    }

    fn error(&mut self, rule: &'static str, at: &Place, message: impl ToString, fix: impl ToString) {
        self.add(Severity::Error, rule, at, message, fix);
    }

    fn warn(&mut self, rule: &'static str, at: &Place, message: impl ToString, fix: impl ToString) {
        self.add(Severity::Warning, rule, at, message, fix);
    }

    fn has_error(&self) -> bool {
        self.0.iter().any(Finding::is_error)
    }
}
