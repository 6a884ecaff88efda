//! The values that name one resource.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One of a type's identifiers, with its values. Shown as CloudFormation shows it: the parts joined by `|`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identifier {
    /// Which identifier this is: 0 for the primary one, then the additional ones in the schema's order.
    pub index: usize,
    /// The value of each of its properties.
    pub parts: Vec<Value>,
}

impl Identifier {
    /// The longest primary identifier that CloudFormation takes, in characters.
    pub const MAX_LENGTH: usize = 1024;

    /// Whether this is the primary identifier.
    pub fn is_primary(&self) -> bool {
        self.index == 0
    }

    /// A spelling that differs for different parts, which the one joined by `|` does not.
    pub fn unambiguous(&self) -> String {
        Value::from(self.parts.as_slice()).to_string()
    }

    /// The parts joined by `|` or, where that would not read back as these parts, a JSON array of them.
    pub fn to_physical_id(&self) -> String {
        let joined = self.to_string();
        let is_lost = |part: &Value| is_nested(part) || part.as_str().is_some_and(|part| part.contains('|'));
        let is_unclear = self.parts.iter().any(is_lost) || joined.trim_start().starts_with('[');
        if self.parts.len() > 1 && is_unclear { self.unambiguous() } else { joined }
    }
}

pub(crate) fn is_nested(part: &Value) -> bool {
    part.is_array() || part.is_object()
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts.iter().map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned));
        f.pad(&parts.collect::<Vec<_>>().join("|"))
    }
}

impl Hash for Identifier {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.index, &self.parts).hash(state);
    }
}

impl Ord for Identifier {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.index, self.unambiguous()).cmp(&(other.index, other.unambiguous()))
    }
}

impl PartialOrd for Identifier {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
