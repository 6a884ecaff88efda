//! A value in a schema's document that knows where it is.

use std::{iter, ops::Deref};

use serde_json::Value;

use crate::{node::MAX_INDIRECTION, path::escape};

pub(super) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The name by which a `handlerSchema` refers to the schema that holds it.
const OWN_FILE: &str = "resource-schema.json";

/// Keywords that bound a value: the lower one, and the upper one.
pub(super) const BOUNDS: [(&str, &str); 5] = [
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    ("minProperties", "maxProperties"),
    ("minimum", "maximum"),
    ("exclusiveMinimum", "exclusiveMaximum"),
];

/// What is absent is null, and has no members or items.
#[derive(Clone)]
pub(super) struct Place<'d> {
    document: &'d Value,
    pub(super) value: &'d Value,
    pub(super) pointer: String,
}

impl Deref for Place<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value
    }
}

impl<'d> Place<'d> {
    pub(super) fn root(document: &'d Value) -> Self {
        Self { document, value: document, pointer: String::new() }
    }

    fn below(&self, segment: &str, value: &'d Value) -> Self {
        Self { document: self.document, value, pointer: format!("{}/{}", self.pointer, escape(segment)) }
    }

    pub(super) fn at(&self, key: &str) -> Self {
        self.below(key, &self.value[key])
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.value.get(key).is_some()
    }

    pub(super) fn members(&self) -> Vec<(&'d str, Self)> {
        self.value.as_object().into_iter().flatten().map(|(key, value)| (&**key, self.below(key, value))).collect()
    }

    pub(super) fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().into_iter().flatten();
        items.enumerate().map(|(index, value)| self.below(&index.to_string(), value)).collect()
    }

    /// The items that are strings.
    pub(super) fn strings(&self) -> Vec<(&'d str, Self)> {
        self.items().into_iter().filter_map(|item| Some((item.value.as_str()?, item))).collect()
    }

    pub(super) fn lists(&self, item: &Value) -> bool {
        self.value.as_array().is_some_and(|items| items.contains(item))
    }

    /// The names that a `type` keyword gives, as one string or as a list.
    pub(super) fn type_names(&self) -> Vec<&'d str> {
        self.value.as_str().into_iter().chain(self.strings().into_iter().map(|(name, _)| name)).collect()
    }

    /// Where a subschema's `$ref` leads.
    pub(super) fn target(&self) -> Option<Self> {
        let pointer = self.value["$ref"].as_str()?.trim_start_matches(OWN_FILE).strip_prefix('#')?;
        Some(Self { document: self.document, value: self.document.pointer(pointer)?, pointer: pointer.into() })
    }

    /// A keyword of a subschema, or else of what it refers to.
    pub(super) fn keyword(&self, keyword: &str) -> Self {
        let chain = iter::successors(Some(self.clone()), Self::target).take(MAX_INDIRECTION);
        chain.reduce(|found, next| if found.has(keyword) { found } else { next }).as_ref().unwrap_or(self).at(keyword)
    }
}
