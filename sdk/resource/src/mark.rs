//! The mark that a Create puts on its resource, and the tag or text property that carries it.

use std::fmt;

use cfn_resource_schema::{Change, Pointer, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{TagPlan, digest::digest};

/// The tag's key. It and the value keep to what the strictest services take: lower case, digits and hyphens.
pub(crate) const KEY: &str = "cfn-owner";
const HASH_LENGTH: usize = 16;

/// A stack and a logical ID in it, as a hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owner(String);

impl Owner {
    pub(crate) fn new(stack_id: Option<&str>, logical_id: Option<&str>) -> Self {
        match stack_id {
            Some(stack_id) => Self(digest(&[stack_id, logical_id.unwrap_or_default()])[..HASH_LENGTH].to_owned()),
            None => Self("0".repeat(HASH_LENGTH)),
        }
    }

    /// A request from Cloud Control comes from no stack.
    pub(crate) fn is_a_stack(&self) -> bool {
        self.0.bytes().any(|digit| digit != b'0')
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Says who made a resource, and in which operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) owner: Owner,
    operation: String,
}

impl Mark {
    /// `token` is the Create's hashed token.
    pub(crate) fn new(owner: Owner, token: &str) -> Self {
        Self { owner, operation: token.chars().take(HASH_LENGTH).collect() }
    }

    fn parse(text: &str) -> Option<Self> {
        let is_hash = |part: &str| part.len() == HASH_LENGTH && part.bytes().all(|digit| digit.is_ascii_hexdigit());
        let (owner, operation) =
            text.split_once('-').filter(|(owner, operation)| is_hash(owner) && is_hash(operation))?;
        Some(Self { owner: Owner(owner.into()), operation: operation.into() })
    }

    fn appended_to(&self, text: Option<&Value>) -> Value {
        match text.and_then(Value::as_str).unwrap_or_default() {
            "" => format!("[{KEY}:{self}]").into(),
            text => format!("{text} [{KEY}:{self}]").into(),
        }
    }

    /// The mark in `text`, and the text without it. Someone may have written on after it.
    fn split_from(text: &str) -> Option<(Self, String)> {
        let (before, rest) = text.rsplit_once(&format!("[{KEY}:"))?;
        let (mark, after) = rest.split_once(']')?;
        Some((Self::parse(mark)?, [before.strip_suffix(' ').unwrap_or(before), after].concat()))
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.owner.0, self.operation)
    }
}

/// The property in which a type's resources carry their mark.
pub(crate) enum Carrier {
    Tags(Pointer),
    Text(Pointer),
}

impl Carrier {
    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// Whether `model` has anything in this property.
    pub(crate) fn is_in(&self, model: &Value) -> bool {
        let (Self::Tags(pointer) | Self::Text(pointer)) = self;
        pointer.select(model).iter().any(|value| ![json!(""), json!([]), json!({})].contains(value))
    }

    /// Removes the mark from `model`, so that nothing else ever sees it.
    pub(crate) fn take(&self, model: &mut Value) -> Option<Mark> {
        match self {
            Self::Tags(pointer) => match model.pointer_mut(&pointer.to_model_path())? {
                Value::Array(tags) => {
                    let tag = tags.remove(tags.iter().position(|tag| tag["Key"] == KEY)?);
                    Mark::parse(tag["Value"].as_str()?)
                }
                tags => Mark::parse(tags.as_object_mut()?.remove(KEY)?.as_str()?),
            },
            Self::Text(pointer) => {
                let (mark, text) = Mark::split_from(pointer.select(model).pop()?.as_str()?)?;
                match text.is_empty() {
                    true => pointer.remove(model),
                    false => pointer.set(model, text.into()),
                }
                Some(mark)
            }
        }
    }

    /// Whether the user's own text ends up looking like a mark.
    pub(crate) fn is_forged_in(&self, input: &Value) -> bool {
        let Self::Text(pointer) = self else { return false };
        pointer.select(input).pop().and_then(Value::as_str).and_then(Mark::split_from).is_some()
    }

    /// Whether the schema's limits let the property hold `mark` beside the user's text, or beside `tags`.
    pub(crate) fn has_room(&self, schema: &Schema, mark: &Mark, input: &Value, tags: &TagPlan) -> bool {
        let fits = |pointer: &Pointer, value: Value| {
            let mut model = json!({});
            pointer.set(&mut model, value);
            schema.validate_output(&model).is_ok()
        };
        match self {
            Self::Text(pointer) => fits(pointer, mark.appended_to(pointer.select(input).pop())),
            Self::Tags(pointer) => {
                let fit = |tags: &TagPlan| fits(pointer, json!(tags.set_as_list())) || fits(pointer, json!(tags.set));
                let mut marked = tags.clone();
                self.put_in_tags(mark, &mut marked);
                // Where the stack's tags break the schema's rules by themselves, those say nothing of the service.
                fit(&marked) || !tags.is_empty() && !fit(tags)
            }
        }
    }

    /// Writes `mark` into the model that a handler is to apply, unless it travels as a tag.
    pub(crate) fn put_in_model(&self, mark: &Mark, want: &mut Value) {
        if let Self::Text(pointer) = self {
            pointer.set(want, mark.appended_to(pointer.select(want).pop()));
        }
    }

    /// As [`Self::put_in_model`], for a handler that goes by the changes.
    pub(crate) fn put_in_changes(&self, mark: &Mark, changes: &mut [Change]) {
        let Self::Text(pointer) = self else { return };
        for change in changes.iter_mut().filter(|change| pointer.covers(&change.path)) {
            change.new = Some(mark.appended_to(change.new.as_ref()));
        }
    }

    /// Adds `mark` to the tags that a handler is to set, unless it travels as text.
    pub(crate) fn put_in_tags(&self, mark: &Mark, tags: &mut TagPlan) {
        if let Self::Tags(_) = self {
            tags.set.insert(KEY.into(), mark.to_string());
        }
    }
}

/// Where a person finds the mark.
impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tags(_) => write!(f, "the tag {KEY}"),
            Self::Text(pointer) => write!(f, "the note [{KEY}:…] in {}", pointer.to_model_path()),
        }
    }
}
