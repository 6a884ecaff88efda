//! Tags: the stack's and the resource's merged, and what it takes to get there from what a resource has.

use std::collections::{BTreeMap, BTreeSet};

use cfn_resource_schema::{Pointer, Schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Model, Result, mark, wire::request::RequestData};

type Tags = BTreeMap<String, String>;

/// AWS keeps this prefix for itself.
const SYSTEM_PREFIX: &str = "aws:";

/// A key and a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct Tag {
    /// The tag's key.
    #[schemars(length(min = 1, max = 128))]
    pub key: String,
    /// The tag's value.
    #[schemars(length(max = 256))]
    pub value: String,
}

/// The tag calls that a handler has to make. Tags that others put on the resource are in neither part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TagPlan {
    /// What to add or overwrite. In Create, that is every tag.
    pub set: BTreeMap<String, String>,
    /// What an earlier template or stack set and this one does not.
    pub remove: BTreeSet<String>,
}

impl TagPlan {
    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    /// [`set`](Self::set) in list shape.
    pub fn set_as_list(&self) -> Vec<Tag> {
        self.set.iter().map(|(key, value)| Tag { key: key.clone(), value: value.clone() }).collect()
    }
}

/// Where a model keeps its tags.
pub(crate) struct Tagging {
    pub(crate) property: Pointer,
    /// Prefixes of the keys that the service manages.
    pub(crate) ignored: Vec<&'static str>,
    /// Typed properties that the service keeps as tags, each with its key.
    pub(crate) lifted: Vec<(Pointer, &'static str)>,
}

impl Tagging {
    /// Whether `pointer` is the tag property or a lifted one, or inside or around one.
    pub(crate) fn governs(&self, pointer: &Pointer) -> bool {
        self.pointers().any(|own| {
            !pointer.segments().is_empty() && own.segments().iter().zip(pointer.segments()).all(|(a, b)| a == b)
        })
    }

    fn pointers(&self) -> impl Iterator<Item = &Pointer> {
        std::iter::once(&self.property).chain(self.lifted.iter().map(|(pointer, _)| pointer))
    }

    /// Removes all that the plan answers for.
    pub(crate) fn strip(&self, model: &mut Value) {
        for pointer in self.pointers() {
            pointer.remove(model);
            let block = Pointer::new(pointer.segments().split_last().map_or(&[][..], |(_, block)| block));
            if block.select(model) == [&json!({})] {
                block.remove(model);
            }
        }
    }

    /// Whether the service, or a typed property, has a claim to this key.
    pub(crate) fn is_managed(&self, key: &str) -> bool {
        self.ignored.iter().chain([&SYSTEM_PREFIX]).any(|prefix| key.starts_with(prefix))
            || self.lifted.iter().any(|(_, own)| *own == key)
    }

    /// The entries of the tag property, in list or map shape.
    fn entries<'m>(&self, model: &'m Value) -> Vec<(&'m str, String)> {
        match self.property.select(model).pop() {
            Some(Value::Array(tags)) => {
                tags.iter().filter_map(|tag| Some((tag["Key"].as_str()?, as_text(&tag["Value"])))).collect()
            }
            Some(Value::Object(tags)) => tags.iter().map(|(key, value)| (key.as_str(), as_text(value))).collect(),
            _ => Vec::new(),
        }
    }

    /// A model's tags as the service keeps them.
    fn lower(&self, model: &Value) -> Tags {
        let lifted =
            self.lifted.iter().filter_map(|(pointer, key)| Some((*key, as_text(pointer.select(model).pop()?))));
        self.entries(model).into_iter().chain(lifted).map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// The resource's tags win over the stack's.
    fn merge(&self, stack: &Value, model: &Value) -> Tags {
        let stack = stack
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| !self.is_managed(key) && *key != mark::KEY && !value.is_null());
        stack.map(|(key, value)| (key.clone(), as_text(value))).chain(self.lower(model)).collect()
    }

    pub(crate) fn validate(&self, input: &Value) -> Result<()> {
        let mut keys = BTreeSet::new();
        for (key, _) in self.entries(input) {
            let problem = match self.lifted.iter().find(|(_, own)| *own == key) {
                Some((pointer, _)) => format!("which is set through {}", pointer.to_model_path()),
                None if self.is_managed(key) => "which the service manages".into(),
                None if key == mark::KEY => "which is the type's own to set".into(),
                None if !keys.insert(key) => "more than once".into(),
                None => continue,
            };
            return Err(Error::invalid(format!(
                "the property {} has the key {key}, {problem}",
                self.property.to_model_path()
            )));
        }
        let has_comma =
            |list: &&Value| list.as_array().is_some_and(|items| items.iter().any(|item| as_text(item).contains(',')));
        match self.lifted.iter().find(|(pointer, _)| pointer.select(input).iter().any(has_comma)) {
            Some((pointer, _)) => {
                Err(Error::invalid(format!("the items of {} must not contain a comma", pointer.to_model_path())))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn plan(&self, request: &RequestData, want: &Value, have: Option<&Value>) -> TagPlan {
        let mut set = self.merge(&request.stack_tags, want);
        let have = have.map(|have| self.lower(have)).unwrap_or_default();
        let earlier = self.merge(&request.previous_stack_tags, &request.previous_resource_properties).into_keys();
        let is_removable = |key: &String| !self.is_managed(key) || self.lifted.iter().any(|(_, own)| own == key);
        let remove =
            earlier.filter(|key| !set.contains_key(key) && have.contains_key(key) && is_removable(key)).collect();
        set.retain(|key, value| have.get(key) != Some(value));
        TagPlan { set, remove }
    }

    /// Whether `have` has a tag as it is wanted, although this Update is to change that tag.
    pub(crate) fn looks_half_done(&self, request: &RequestData, want: &Value, have: &Value) -> bool {
        if !request.previous_resource_properties.is_object() {
            return false;
        }
        let earlier = self.merge(&request.previous_stack_tags, &request.previous_resource_properties);
        let (wanted, have) = (self.merge(&request.stack_tags, want), self.lower(have));
        earlier
            .keys()
            .chain(wanted.keys())
            .any(|key| earlier.get(key) != wanted.get(key) && have.get(key) == wanted.get(key))
    }

    /// Turns what a handler read into what a user sees: lifted keys move to their properties, and keys that the
    /// service manages go, as do those that only the stack set.
    pub(crate) fn present(&self, schema: &Schema, request: &RequestData, model: &mut Value) {
        let (all, own) = (self.lower(model), self.lower(&request.resource_properties));
        for (pointer, key) in &self.lifted {
            let Some(text) = all.get(*key) else { continue };
            let items = Pointer::new(pointer.segments().iter().map(String::as_str).chain(["*"]));
            let list = text.split(',').filter(|item| !item.is_empty());
            pointer.set(model, if schema.resolves(&items) { list.collect() } else { json!(text) });
        }
        let is_shown = |key: &str| {
            let is_the_stacks =
                request.stack_tags.get(key).map(as_text).as_ref() == all.get(key) && !own.contains_key(key);
            !self.is_managed(key) && !is_the_stacks
        };
        let shown = match self.property.select(model).pop() {
            Some(Value::Array(tags)) => {
                tags.iter().filter(|tag| tag["Key"].as_str().is_some_and(is_shown)).cloned().collect()
            }
            Some(Value::Object(tags)) => {
                Value::Object(tags.clone().into_iter().filter(|(key, _)| is_shown(key)).collect())
            }
            _ => json!([]),
        };
        if shown == json!([]) || shown == json!({}) {
            self.property.remove(model);
        } else {
            self.property.set(model, shown);
        }
        if !self.lifted.is_empty() {
            schema.coerce(model);
        }
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
