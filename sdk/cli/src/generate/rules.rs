//! Turns the keywords that a Rust type does not express into the arguments of `#[schemars(…)]`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::{
    node::{ANNOTATIONS, Node, get, list, object, target},
    source::Meta,
};

/// Keywords that pass through the derive as they are.
const PLAIN: &str = "arrayType const enum exclusiveMaximum exclusiveMinimum format insertionOrder maxItems maxLength \
    maxProperties maximum minItems minLength minProperties minimum multipleOf pattern uniqueItems";
/// Keywords that the derive would rewrite.
const STRUCTURAL: &str = "$ref additionalProperties allOf anyOf contains dependencies items oneOf patternProperties properties required type";

fn is_in(words: &str, keyword: &str) -> bool {
    words.split(' ').any(|word| word == keyword)
}

pub(super) fn is_rule(keyword: &str) -> bool {
    is_in(PLAIN, keyword) || is_in(STRUCTURAL, keyword)
}

fn is_known(keyword: &str) -> bool {
    is_rule(keyword) || ANNOTATIONS.contains(&keyword)
}

/// Takes out the rules that `schemars` has words for, on a value of this JSON type.
pub(super) fn take_native(node: &mut Node, kind: &str) -> Vec<Meta> {
    let mut bounds = |name: &str, keywords: [&str; 2]| {
        let limits = ["min", "max"]
            .into_iter()
            .zip(keywords)
            .filter_map(|(limit, keyword)| Some(Meta::json(limit, &node.remove(keyword).filter(Value::is_number)?)));
        Meta::call(name, limits.collect())
    };
    let limits = match kind {
        "string" => bounds("length", ["minLength", "maxLength"]),
        "array" => bounds("length", ["minItems", "maxItems"]),
        "integer" | "number" => bounds("range", ["minimum", "maximum"]),
        _ => None,
    };
    let pattern = if kind == "string" { node.remove("pattern").filter(Value::is_string) } else { None };
    limits.into_iter().chain(pattern.and_then(|pattern| Meta::call("pattern", vec![Meta::value(&pattern)]))).collect()
}

/// `extend(…)` for what is left of a node. `is_untyped` keeps the derive from calling a `Value` an object.
pub(super) fn extend(
    document: &Value,
    node: &Node,
    is_untyped: bool,
    notes: &mut BTreeSet<String>,
) -> Result<Vec<Meta>> {
    let kept = portable(document, node, &mut Vec::new(), notes)?;
    let (verbatim, plain): (Node, Node) = kept.into_iter().partition(|(keyword, _)| is_in(STRUCTURAL, keyword));
    let mut entries: Vec<Meta> = plain.iter().map(|(keyword, value)| Meta::entry(keyword, value)).collect();
    if is_untyped || !verbatim.is_empty() {
        entries.push(Meta::entry("x-verbatim", &verbatim.into()));
    }
    Ok(entries)
}

/// The keywords that CloudFormation knows, with references copied into place.
fn portable(document: &Value, node: &Node, open: &mut Vec<String>, notes: &mut BTreeSet<String>) -> Result<Node> {
    let mut kept = Node::new();
    for (keyword, value) in node {
        let mut inner = |schema: &Value| match schema {
            Value::Object(schema) => portable(document, schema, open, notes).map(Value::from),
            other => Ok(other.clone()),
        };
        let value = match (keyword.as_str(), value) {
            ("$ref" | "description" | "title" | "$comment", _) | ("default", Value::Null) => continue,
            ("properties" | "patternProperties" | "dependencies", Value::Object(members)) => members
                .iter()
                .map(|(name, schema)| Ok((name.clone(), inner(schema)?)))
                .collect::<Result<Node>>()?
                .into(),
            ("allOf" | "anyOf" | "oneOf", _) => {
                let mut branches = list(value).iter().map(inner).collect::<Result<Vec<Value>>>()?;
                // A branch whose every rule was left out would fit every value.
                let is_empty = |branch: &Value| object(branch).is_empty();
                let has_unknown = |branch: &Value| object(branch).keys().any(|keyword| !is_known(keyword));
                let mut pairs = branches.iter().zip(list(value));
                if keyword == "allOf" {
                    branches.retain(|branch| !is_empty(branch));
                } else if pairs.any(|(kept, written)| is_empty(kept) && has_unknown(written)) {
                    continue;
                }
                if branches.is_empty() {
                    continue;
                }
                branches.into()
            }
            ("items" | "contains" | "additionalProperties", _) => inner(value)?,
            _ if is_known(keyword) => value.clone(),
            _ => {
                notes.insert(format!("`{keyword}` is no keyword of resource schemas, and is left out"));
                continue;
            }
        };
        kept.insert(keyword.clone(), value);
    }
    if let Some(reference) = get(node, "$ref").as_str() {
        if open.iter().any(|open| open == reference) {
            notes.insert(format!("a rule that no type expresses repeats {reference}; only its first level is checked"));
            return Ok(kept);
        }
        open.push(reference.into());
        let copy = portable(document, &object(target(document, reference)?), open, notes)?;
        open.pop();
        if kept.is_empty() {
            return Ok(copy);
        }
        let parts = list(get(&kept, "allOf")).iter().cloned().chain([copy.into()]).collect();
        kept.insert("allOf".into(), parts);
    }
    Ok(kept)
}
