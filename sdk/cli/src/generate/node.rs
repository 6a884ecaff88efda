//! Reads one subschema: what it refers to, and which shape its values have.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

pub(super) type Node = Map<String, Value>;

pub(super) const ANNOTATIONS: [&str; 6] =
    ["description", "title", "default", "examples", "$comment", "relationshipRef"];
const MAX_MERGES: usize = 64;

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Value::as_str)
}

pub(super) fn object(value: &Value) -> Node {
    value.as_object().cloned().unwrap_or_default()
}

pub(super) fn get<'n>(node: &'n Node, keyword: &str) -> &'n Value {
    node.get(keyword).unwrap_or(&Value::Null)
}

pub(super) fn target<'d>(document: &'d Value, reference: &str) -> Result<&'d Value> {
    let found = reference.strip_prefix('#').and_then(|pointer| document.pointer(pointer));
    found.with_context(|| format!("`$ref` {reference} leads nowhere in this schema"))
}

/// The JSON types that a node names, or that its keywords imply.
pub(super) fn kinds(node: &Node) -> Vec<&str> {
    let has = |keyword| node.contains_key(keyword);
    let are_strings = |values: &[Value]| !values.is_empty() && values.iter().all(Value::is_string);
    match get(node, "type") {
        Value::String(kind) => vec![kind],
        kinds @ Value::Array(_) => strings(kinds).filter(|kind| *kind != "null").collect(),
        _ if has("properties") || has("patternProperties") => vec!["object"],
        _ if has("items") => vec!["array"],
        _ if are_strings(list(get(node, "enum"))) || get(node, "const").is_string() => vec!["string"],
        _ => vec![],
    }
}

/// The reference of a node that adds no rule to its target.
pub(super) fn plain_reference<'n>(document: &Value, node: &'n Node) -> Option<&'n str> {
    let reference = node.get("$ref")?.as_str()?;
    let target = target(document, reference).ok()?;
    let adds_nothing = |(keyword, value): (&String, &Value)| {
        keyword == "$ref" || !super::rules::is_rule(keyword) || target.get(keyword) == Some(value)
    };
    node.iter().all(adds_nothing).then_some(reference)
}

/// Takes in what a node's `$ref`, `allOf` and lone branches say. A rule that it has already stays in `allOf`.
pub(super) fn flatten(document: &Value, mut node: Node) -> Result<Node> {
    let mut rest = Vec::new();
    for merges in 0.. {
        ensure!(merges < MAX_MERGES, "`$ref` or `allOf` lead in a circle");
        let mut parts = node.remove("allOf").map(|parts| list(&parts).to_vec()).unwrap_or_default();
        if let Some(reference) = node.remove("$ref") {
            parts.push(target(document, reference.as_str().unwrap_or_default())?.clone());
        }
        for keyword in ["anyOf", "oneOf"] {
            if let [only] = list(get(&node, keyword)) {
                parts.push(only.clone());
                node.remove(keyword);
            }
        }
        if parts.is_empty() {
            break;
        }
        for part in parts {
            // A part that only constrains properties would otherwise turn them into fields of no type.
            let mut members = part["properties"].as_object().into_iter().flat_map(Map::values);
            if members.any(|member| member.get("$ref").is_none() && kinds(&object(member)).is_empty()) {
                rest.push(part);
            } else {
                merge(&mut node, object(&part), &mut rest);
            }
        }
    }
    if !rest.is_empty() {
        node.insert("allOf".into(), rest.into());
    }
    Ok(node)
}

fn merge(node: &mut Node, part: Node, rest: &mut Vec<Value>) {
    for (keyword, value) in part {
        match (keyword.as_str(), node.get_mut(&keyword), value) {
            (_, None, value) => drop(node.insert(keyword, value)),
            (_, Some(own), value) if *own == value || ANNOTATIONS.contains(&keyword.as_str()) => {}
            ("required" | "allOf", Some(Value::Array(own)), Value::Array(more)) => {
                let new: Vec<Value> = more.into_iter().filter(|item| !own.contains(item)).collect();
                own.extend(new);
            }
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, schema) in more {
                    let both = own.get(&name).map(|first| json!({ "allOf": [first, schema] }));
                    own.insert(name, both.unwrap_or(schema));
                }
            }
            ("$ref", _, value) => merge(node, object(&json!({ "allOf": [{ "$ref": value }] })), rest),
            (_, _, value) => rest.push(json!({ keyword: value })),
        }
    }
}

/// The properties that only a node's branches name.
pub(super) fn branch_properties(document: &Value, node: &Node, found: &mut Node, depth: usize) -> Result<()> {
    ensure!(depth < MAX_MERGES, "`$ref`, `anyOf` or `oneOf` lead in a circle");
    for branch in ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| list(get(node, keyword))) {
        let branch = if branch.get("$ref").is_some() { flatten(document, object(branch))? } else { object(branch) };
        for (name, schema) in object(get(&branch, "properties")) {
            let differs = found.get(&name).is_some_and(|known| *known != schema);
            found.insert(name, if differs { json!({}) } else { schema });
        }
        branch_properties(document, &branch, found, depth + 1)?;
    }
    Ok(())
}
