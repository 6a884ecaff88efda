//! A schema's way to name properties: `/properties/Users/*/Password`.

use std::{fmt, str::FromStr};

use serde_json::{Map, Value};

use crate::{
    SchemaError,
    path::{Path, Step, escape, unescape},
};

pub(crate) const EVERY: &str = "*";
const PREFIX: &str = "/properties";

/// Names a property at any depth. The segment `*` stands for every item of a list or value of a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pointer(Vec<String>);

impl Pointer {
    /// The pointer with these segments, which follow the shape of the data.
    pub fn new(segments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(segments.into_iter().map(Into::into).collect())
    }

    /// Reads a path in a model, such as `/Users/*/Name`. The first slash is optional.
    pub fn in_model(path: &str) -> Self {
        let path = path.strip_prefix('/').unwrap_or(path);
        Self(if path.is_empty() { Vec::new() } else { path.split('/').map(unescape).collect() })
    }

    /// The segments after `/properties`.
    pub fn segments(&self) -> &[String] {
        &self.0
    }

    /// The pointer as a path in a model, without `/properties`.
    pub fn to_model_path(&self) -> String {
        self.0.iter().map(|segment| format!("/{}", escape(segment))).collect()
    }

    /// Every value of `model` that this names.
    pub fn select<'v>(&self, model: &'v Value) -> Vec<&'v Value> {
        select(&self.0, model)
    }

    /// Whether `path` is a value that this names, or lies inside one.
    pub fn covers(&self, path: &Path) -> bool {
        self.remainder(path).is_some_and(<[String]>::is_empty)
    }

    /// What is left of the pointer below `path`; `None` if the two part ways.
    pub(crate) fn remainder(&self, path: &Path) -> Option<&[String]> {
        let agree = self.0.iter().zip(path.steps()).all(|(segment, step)| match step {
            _ if segment == EVERY => true,
            Step::Key(key) => segment == key,
            Step::Index(index) => segment.parse() == Ok(*index),
        });
        agree.then(|| self.0.get(path.steps().len()..).unwrap_or_default())
    }

    /// Removes every value of `model` that this names.
    pub fn remove(&self, model: &mut Value) {
        remove(&self.0, model);
    }

    /// Sets the value, making the objects that lead to it. Segments are taken literally.
    pub fn set(&self, model: &mut Value, value: Value) {
        let place = self.0.iter().fold(model, |place, segment| {
            if !place.is_object() {
                *place = Value::Object(Map::new());
            }
            &mut place[segment]
        });
        *place = value;
    }
}

pub(crate) fn select<'v>(segments: &[String], model: &'v Value) -> Vec<&'v Value> {
    let mut level = vec![model];
    for segment in segments {
        let mut next = Vec::new();
        for value in level {
            match value {
                Value::Array(items) if segment == EVERY => next.extend(items),
                Value::Object(map) if segment == EVERY => next.extend(map.values()),
                _ => next.extend(value.get(segment)),
            }
        }
        level = next;
    }
    level
}

fn remove(segments: &[String], value: &mut Value) {
    match (segments, value) {
        ([last], Value::Array(items)) if last == EVERY => items.clear(),
        ([last], Value::Object(map)) if last == EVERY => map.clear(),
        ([last], Value::Object(map)) => drop(map.remove(last)),
        ([first, rest @ ..], Value::Array(items)) if first == EVERY => items.iter_mut().for_each(|v| remove(rest, v)),
        ([first, rest @ ..], Value::Object(map)) if first == EVERY => map.values_mut().for_each(|v| remove(rest, v)),
        ([first, rest @ ..], Value::Object(map)) => map.get_mut(first).into_iter().for_each(|v| remove(rest, v)),
        _ => {}
    }
}

impl FromStr for Pointer {
    type Err = SchemaError;

    fn from_str(text: &str) -> Result<Self, SchemaError> {
        match text.strip_prefix(PREFIX) {
            Some(path) if path.len() > 1 && path.starts_with('/') => Ok(Self::in_model(path)),
            _ => Err(SchemaError::new(format!("the pointer `{text}` does not have the form {PREFIX}/Name"))),
        }
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.to_model_path())
    }
}
