//! Tests through the public API.

mod evaluating;
mod reading;
mod writing;

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::{Document, NothingKnown, Resolved, Scope, Template};
use crate::Misuse;

/// A template whose resource `A` has `properties`, which start on line 5.
fn with_properties(properties: &str) -> String {
    let lines: String = properties.lines().map(|line| format!("      {line}\n")).collect();
    format!("Resources:\n  A:\n    Type: My::Test::Thing\n    Properties:\n{lines}")
}

fn template(text: &str) -> Result<Template> {
    Template::new(&Document::parse(text, "t.yaml")?)
}

fn values(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

/// The properties of resource `A`.
fn resolve(text: &str, given: &[(&str, &str)], scope: &dyn Scope) -> Result<Resolved> {
    let template = template(text)?;
    let parameters = template.bind(&values(given), &values(&[]))?;
    let resource = template.resources().iter().find(|resource| resource.logical_id == "A").unwrap();
    template.resolve(resource, &parameters, scope)
}

fn properties(text: &str) -> Value {
    resolve(text, &[], &NothingKnown).unwrap_or_else(|error| panic!("{error} in\n{text}")).value
}

fn misuse<T>(result: Result<T>) -> String {
    result.err().expect("a refusal").downcast::<Misuse>().unwrap().0
}

/// No refusal may quote `hunter2`, which stands for a secret.
#[track_caller]
fn assert_refused(text: &str, line: usize, words: &str) {
    let message = misuse(resolve(text, &[], &NothingKnown));
    assert!(message.starts_with(&format!("t.yaml:{line}: ")) && message.contains(words), "{message}");
    assert!(!message.contains("hunter2"), "{message}");
}
