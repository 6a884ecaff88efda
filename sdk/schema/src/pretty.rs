//! A schema as it is saved: keywords in the order that people read them, so that the file never changes by chance.

use serde::{Serialize, Serializer};
use serde_json::Value;

const ORDER: &[&str] = &[
    "typeName",
    "title",
    "description",
    "sourceUrl",
    "documentationUrl",
    "$ref",
    "type",
    "definitions",
    "properties",
    "patternProperties",
    "additionalProperties",
    "required",
    "primaryIdentifier",
    "additionalIdentifiers",
    "readOnlyProperties",
    "writeOnlyProperties",
    "createOnlyProperties",
    "conditionalCreateOnlyProperties",
    "minLength",
    "minItems",
    "minimum",
    "create",
    "read",
    "update",
    "delete",
    "list",
];

struct Ordered<'v>(&'v Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
            Value::Object(map) => {
                let mut entries: Vec<(&String, Ordered)> =
                    map.iter().map(|(key, value)| (key, Ordered(value))).collect();
                let rank = |key: &str| ORDER.iter().position(|known| *known == key).unwrap_or(ORDER.len());
                entries.sort_by_key(|(key, _)| (*key == "handlers", rank(key), *key));
                serializer.collect_map(entries)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

/// The text of a schema file, ending in a newline.
pub fn pretty(schema: &Value) -> String {
    serde_json::to_string_pretty(&Ordered(schema)).expect("a JSON value always serializes") + "\n"
}
