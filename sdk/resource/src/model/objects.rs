//! Objects in CloudFormation's dialect: structs are closed, and maps are `patternProperties`.

use cfn_resource_schema::SchemaError;
use serde_json::{Value, json};

use super::dialect::{COMBINATORS, Object, into_object};

/// A struct allows only its fields, a map only its keys, and a free-form object stays open.
pub(super) fn close_object(keywords: &mut Object) -> Result<(), SchemaError> {
    if keywords.get("type").is_none_or(|kind| kind != "object") {
        return Ok(());
    }
    let mut properties = Object::new();
    hoist(keywords, &mut properties);
    let others = keywords.remove("additionalProperties");
    if others.as_ref().is_some_and(|others| others != false) && !properties.is_empty() {
        return Err(SchemaError::new(
            "CloudFormation cannot mix named properties with a flattened map; give the map a name",
        ));
    }
    // Only a map with an enum for its keys can have such names: the derive refuses them for a field.
    if properties.keys().any(|name| !name.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        let patterns = properties.into_iter().map(|(name, schema)| (format!("^{}$", escape(&name)), schema));
        keywords.insert("patternProperties".into(), patterns.collect());
    } else if !properties.is_empty() {
        keywords.insert("properties".into(), properties.into());
    }
    match others {
        Some(Value::Bool(true)) => return Ok(()),
        Some(values @ Value::Object(_)) => drop(keywords.insert("patternProperties".into(), json!({ ".*": values }))),
        _ => {}
    }
    keywords.insert("additionalProperties".into(), json!(false));
    Ok(())
}

fn escape(name: &str) -> String {
    name.chars().map(|c| if r"\.+*?()|[]{}^$".contains(c) { format!("\\{c}") } else { c.to_string() }).collect()
}

pub(super) fn branches(keywords: &mut Object) -> impl Iterator<Item = &mut Object> {
    let lists = keywords.iter_mut().filter(|(keyword, _)| COMBINATORS.contains(&keyword.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(Value::as_object_mut)
}

/// A flattened enum has its properties in branches, where the closed object around them would forbid them, and
/// where `cfn validate` crashes on one that is repeated. So they move up, and a branch keeps only what it requires.
fn hoist(keywords: &mut Object, properties: &mut Object) {
    for (name, schema) in keywords.remove("properties").map(into_object).unwrap_or_default() {
        match properties.get_mut(&name) {
            Some(known) => widen(known, schema),
            None => drop(properties.insert(name, schema)),
        }
    }
    for branch in branches(keywords) {
        hoist(branch, properties);
        branch.retain(|keyword, _| keyword == "required" || COMBINATORS.contains(&keyword.as_str()));
    }
    // Without their tags' values, branches exclude each other only if each requires a property of its own.
    if let Some(Value::Array(branches)) = keywords.get("oneOf") {
        let is_alone = |branch: &Value| branches.iter().filter(|other| *other == branch).count() == 1;
        if !branches
            .iter()
            .all(|branch| is_alone(branch) && branch["required"].as_array().is_some_and(|names| names.len() == 1))
        {
            let branches = keywords.remove("oneOf").unwrap_or_default();
            keywords.entry("anyOf").or_insert(branches);
        }
    }
    if keywords.get("anyOf").and_then(Value::as_array).is_some_and(|branches| branches.contains(&json!({}))) {
        keywords.remove("anyOf");
    }
}

/// The strings that `schema` allows, if it lists them.
pub(super) fn listed_strings(schema: &Value) -> Option<Vec<Value>> {
    match (&schema["const"], &schema["enum"]) {
        (Value::String(_), _) => Some(vec![schema["const"].clone()]),
        (_, Value::Array(values)) if schema["type"] == "string" => Some(values.clone()),
        _ => None,
    }
}

/// Makes `known` also allow what `other` does.
fn widen(known: &mut Value, other: Value) {
    let rules = |schema: &Value| {
        into_object(schema.clone()).into_iter().filter(|(k, _)| k != "description").collect::<Object>()
    };
    if rules(known) == rules(&other) {
        return;
    }
    if let (Some(mut all), Some(more)) = (listed_strings(known), listed_strings(&other)) {
        let new: Vec<Value> = more.into_iter().filter(|value| !all.contains(value)).collect();
        all.extend(new);
        *known = json!({ "type": "string", "enum": all });
    } else if let Some(forms) = known.get_mut("anyOf").and_then(Value::as_array_mut) {
        forms.push(other);
    } else {
        *known = json!({ "anyOf": [known.take(), other] });
    }
}
