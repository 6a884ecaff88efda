//! Turns users' data into nodes that CloudFormation takes literally.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::expression::DYNAMIC_REFERENCE;
use super::node::{Content, Entry, MAX_DEPTH, Node, below};

/// The maps around a resource's properties: the template, `Resources` and the resource.
const ENCLOSING_MAPS: usize = 3;

/// `properties` with a `Ref` at each of `references`' pointers. An error starts with the path at fault.
pub(super) fn literal(properties: &Value, references: &[(String, String)]) -> Result<Node, String> {
    let mut properties = properties.clone();
    for (pointer, _) in references {
        make_room(&mut properties, pointer).ok_or_else(|| format!("{pointer} is no place for a value"))?;
    }
    let references = references.iter().map(|(pointer, name)| (pointer.as_str(), name.as_str())).collect();
    convert(&properties, "", ENCLOSING_MAPS, &references)
}

/// Creates what `pointer` points at, and the objects on the way.
fn make_room(mut value: &mut Value, pointer: &str) -> Option<()> {
    for step in pointer.strip_prefix('/')?.split('/') {
        value = match value {
            Value::Object(map) => map.entry(step.replace("~1", "/").replace("~0", "~")).or_insert(Map::new().into()),
            other => other.pointer_mut(&format!("/{step}"))?,
        };
    }
    Some(())
}

fn convert(value: &Value, path: &str, depth: usize, references: &HashMap<&str, &str>) -> Result<Node, String> {
    if let Some(parameter) = references.get(path) {
        return Ok(Node { tag: Some("!Ref".into()), ..Node::text(parameter) });
    }
    let refuse = |why: &str| Err(format!("{} {why}", if path.is_empty() { "/" } else { path }));
    let child = |step: &str, value| convert(value, &below(path, step), depth + 1, references);
    match value {
        Value::Null => refuse("is null, which CloudFormation does not allow in a template"),
        // CloudFormation looks for these after it has run every function, so no way of writing hides one.
        Value::String(text) if text.contains(DYNAMIC_REFERENCE) => {
            refuse("holds text that CloudFormation would replace as a dynamic reference")
        }
        Value::String(text) => Ok(Node::text(text)),
        // In quotes, a fraction keeps its digits. A handler gets text either way.
        Value::Number(number) if number.is_f64() => Ok(Node::text(&number.to_string())),
        Value::Number(_) | Value::Bool(_) => Ok(Node::bare(&value.to_string())),
        _ if depth >= MAX_DEPTH => refuse("is nested too deep for a template"),
        Value::Array(items) => {
            let items = items.iter().enumerate().map(|(index, item)| child(&index.to_string(), item));
            Ok(Node::new(Content::List(items.collect::<Result<_, _>>()?)))
        }
        Value::Object(map) if map.keys().any(|key| is_evaluated(key, map.len())) => {
            refuse("has a key that CloudFormation would evaluate (Ref, Condition, Fn::… or a dynamic reference)")
        }
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| Ok(Entry::new(key, child(key, value)?)));
            Ok(Node::map(entries.collect::<Result<_, String>>()?))
        }
    }
}

/// `Fn::Transform` and `Fn::ForEach` act beside other keys too.
fn is_evaluated(key: &str, keys: usize) -> bool {
    key.starts_with("Fn::") || key.contains(DYNAMIC_REFERENCE) || (keys == 1 && matches!(key, "Ref" | "Condition"))
}
