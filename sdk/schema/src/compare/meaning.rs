//! Ways in which two spellings of a property mean the same.

use std::{borrow::Cow, mem::discriminant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::scalar;

/// How to read a property when comparing it. On a list or a map, the first two apply to every string inside.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Meaning {
    /// The string holds JSON, whose spacing and key order do not count.
    JsonText,
    /// Upper and lower case are the same.
    CaseInsensitive,
    /// The service cannot tell `""`, `[]` or `{}` from no value.
    EmptyIsAbsent,
    /// Keys of the map that begin with this are the service's, and do not count.
    IgnoredKeys(String),
    /// Values are the same if this function gives the same result for them.
    #[serde(skip)]
    Normalized(fn(&Value) -> Value),
}

impl Meaning {
    pub(crate) fn is_same_kind(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::IgnoredKeys(own), Self::IgnoredKeys(other)) => own == other,
            _ => discriminant(self) == discriminant(other),
        }
    }

    fn apply(&self, mut value: Value) -> Option<Value> {
        match self {
            Self::JsonText => map_strings(&mut value, canonical_json),
            Self::CaseInsensitive => map_strings(&mut value, |text| Some(text.to_lowercase())),
            Self::EmptyIsAbsent => return Some(value).filter(|value| !is_empty(value)),
            Self::IgnoredKeys(prefix) => match &mut value {
                Value::Object(map) => map.retain(|key, _| !key.starts_with(prefix)),
                Value::Array(tags) => {
                    tags.retain(|tag| !tag["Key"].as_str().is_some_and(|key| key.starts_with(prefix)))
                }
                _ => {}
            },
            Self::Normalized(normalize) => value = normalize(&value),
        }
        Some(value).filter(|value| !value.is_null())
    }
}

/// `value` as `meanings` read it; `None` if they read it as absent.
pub(super) fn normalize<'v>(meanings: &[Meaning], value: &'v Value) -> Option<Cow<'v, Value>> {
    if meanings.is_empty() {
        return Some(Cow::Borrowed(value));
    }
    meanings.iter().try_fold(value.clone(), |value, meaning| meaning.apply(value)).map(Cow::Owned)
}

fn is_empty(value: &Value) -> bool {
    value == "" || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|map| map.is_empty())
}

fn map_strings(value: &mut Value, respell: fn(&str) -> Option<String>) {
    match value {
        Value::String(text) => respell(text).into_iter().for_each(|respelt| *text = respelt),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, respell)),
        Value::Object(map) => map.values_mut().for_each(|item| map_strings(item, respell)),
        _ => {}
    }
}

/// `None` for text that must be compared as it is: not JSON, or with a number that parsing would round.
fn canonical_json(text: &str) -> Option<String> {
    fn settle_numbers(value: &mut Value) -> Option<()> {
        match value {
            Value::Number(number) if scalar::may_be_rounded(number) => return None,
            Value::Number(number) => {
                if let Some(integer) = scalar::as_integer(number) {
                    *number = serde_json::Number::from_i128(integer)?;
                }
            }
            Value::Array(items) => items.iter_mut().try_for_each(settle_numbers)?,
            Value::Object(map) => map.values_mut().try_for_each(settle_numbers)?,
            _ => {}
        }
        Some(())
    }
    let mut value: Value = serde_json::from_str(text).ok()?;
    settle_numbers(&mut value)?;
    value.sort_all_objects();
    Some(value.to_string())
}
