//! Keeps write-only and `NoEcho` values out of what a stack shows.
//!
//! They are hidden twice: by their place in a model, and by their text wherever else it turns up.

use std::{collections::BTreeSet, sync::Mutex};

use cfn_resource_schema::{Change, Pointer, Schema, Secrets, Trait};
use serde_json::Value;

use super::state::Resource;
use crate::{Misuse, host::lock};

pub(super) const MASK: &str = "****";

/// The secrets that a stack has met.
#[derive(Default)]
pub(super) struct Secrecy(Mutex<Secrets>);

impl Secrecy {
    pub fn add(&self, value: &Value) {
        lock(&self.0).add(value);
    }

    /// One line of text, without secrets and without codes that would steer a terminal.
    pub fn text(&self, text: &str) -> String {
        let secrets = lock(&self.0);
        let plain: String = secrets.redact(text).chars().map(|it| if it.is_control() { ' ' } else { it }).collect();
        secrets.redact(&plain).into_owned()
    }

    pub fn error(&self, error: anyhow::Error) -> anyhow::Error {
        let text = lock(&self.0).redact(&format!("{error:#}")).into_owned();
        if error.is::<Misuse>() { Misuse(text).into() } else { anyhow::Error::msg(text) }
    }

    /// Whether a secret is part of a resource's identifier, or shows in it.
    pub fn is_secret_id(&self, schema: &Schema, resource: &Resource, physical_id: &str) -> bool {
        let is_part = |path: &String| {
            let mut parts = schema.identifiers().iter().take(1).flatten();
            parts.any(|part| overlap(part.segments(), Pointer::in_model(path).segments()))
        };
        resource.no_echo.iter().any(is_part) || lock(&self.0).redact(physical_id) != physical_id
    }

    /// The path of a change and its two values as JSON, masked wherever `hidden` points.
    pub fn change(&self, change: &Change, hidden: &[Pointer]) -> (String, [Option<String>; 2]) {
        let path = Pointer::in_model(&change.path.to_string());
        let overlapping: Vec<_> =
            hidden.iter().map(Pointer::segments).filter(|it| overlap(it, path.segments())).collect();
        // The keys inside a secret are part of it.
        let depth = overlapping.iter().map(|it| it.len()).fold(path.segments().len(), usize::min);
        let show = |value: &Option<Value>| {
            let mut value = value.clone()?;
            overlapping.iter().for_each(|it| mask(it.get(path.segments().len()..).unwrap_or_default(), &mut value));
            Some(if value == MASK { MASK.into() } else { self.text(&value.to_string()) })
        };
        (self.text(&Pointer::new(&path.segments()[..depth]).to_model_path()), [show(&change.old), show(&change.new)])
    }
}

/// Where a resource's secrets are. A list may come back in another order, so an index stands for every item.
pub(super) fn hidden(schema: &Schema, no_echo: &BTreeSet<String>) -> Vec<Pointer> {
    let any_item = |path: &String| {
        let exact = Pointer::in_model(path);
        Pointer::new(exact.segments().iter().map(|it| if it.parse::<usize>().is_ok() { "*" } else { it }))
    };
    no_echo.iter().map(any_item).chain(schema.pointers(Trait::WriteOnly).iter().cloned()).collect()
}

/// Whether one path leads into the other.
pub(super) fn overlap(pattern: &[String], path: &[String]) -> bool {
    pattern.iter().zip(path).all(|(wanted, step)| wanted == "*" || wanted == step)
}

fn mask(segments: &[String], value: &mut Value) {
    match (segments.split_first(), value) {
        (None, value) => *value = MASK.into(),
        (Some((_, rest)), Value::Array(items)) => items.iter_mut().for_each(|item| mask(rest, item)),
        (Some((first, rest)), Value::Object(map)) => {
            map.iter_mut().filter(|(key, _)| first == "*" || first == *key).for_each(|(_, item)| mask(rest, item));
        }
        _ => {}
    }
}
