//! The model's own struct: its name, identifiers, pointer lists, handlers and type configuration.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{Action, Pointer, Trait, check_organization, type_name_parts};
use heck::ToSnakeCase;
use serde_json::{Value, json};

use super::{
    Generated, names,
    node::{Node, flatten, get, kinds, list, object, strings},
    pointers::Pointers,
    source::{self, Item, Meta},
    types::Types,
};

const STAND_IN: &str = "Example";
/// Keywords that become attributes.
const EXPRESSED: [&str; 7] =
    ["$id", "$schema", "additionalIdentifiers", "definitions", "handlers", "primaryIdentifier", "typeName"];
/// Keywords about the type as a whole, which are copied.
const COPIED: [&str; 9] = [
    "documentationUrl",
    "nonPublicDefinitions",
    "nonPublicProperties",
    "propertyTransform",
    "replacementStrategy",
    "resourceLink",
    "sourceUrl",
    "taggable",
    "tagging",
];
/// The derive refuses these on one field.
const CONFLICTS: [(Trait, Trait); 4] = [
    (Trait::ReadOnly, Trait::WriteOnly),
    (Trait::ReadOnly, Trait::CreateOnly),
    (Trait::ReadOnly, Trait::ConditionalCreateOnly),
    (Trait::CreateOnly, Trait::ConditionalCreateOnly),
];

pub(super) fn has_identifier(schema: &Value) -> bool {
    !list(&schema["primaryIdentifier"]).is_empty()
}

pub(super) fn generate(schema: &Value, type_name: Option<&str>, notes: &mut BTreeSet<String>) -> Result<Generated> {
    ensure!(schema["properties"].is_object(), "this is no resource schema: it has no `properties`");
    let [organisation, service, resource] = name_parts(schema, type_name, notes)?;
    let type_name = format!("{organisation}::{service}::{resource}");
    let mut model = names::camel(&resource, "Type");
    if names::is_imported(&model) {
        model = names::camel(&service, "Type") + &model;
    }
    let mut document = schema.clone();
    document["typeName"] = json!(type_name);
    let pointers = Pointers::read(&document, notes)?;
    pointers.release_read_only(&mut document, notes);

    let mut node = object(&document);
    node.retain(|it, _| !EXPRESSED.contains(&it.as_str()) && Trait::ALL.iter().all(|kind| kind.keyword() != it));
    let configuration = node.remove("typeConfiguration");
    let copied = COPIED.iter().filter_map(|keyword| Some(Meta::entry(keyword, &node.remove(*keyword)?)));
    let copied: Vec<Meta> = copied.chain(handler_schemas(&document)).collect();
    if node.contains_key("patternProperties") {
        notes.insert("a model has only named properties, so its `patternProperties` are left out".into());
    }

    // Read returns a model, and knows no write-only value.
    let unknown = [Trait::ReadOnly, Trait::WriteOnly].into_iter().flat_map(|kind| &pointers.lists[&kind]);
    let optional: Vec<&str> = unknown.filter_map(top_level).collect();
    let mut types = Types::new(&document, &model, notes);
    let (mut root, properties) = types.structure(flatten(&document, node)?, &model, &optional)?;
    root.attributes.extend.extend(copied);
    if pointers.identifiers.is_empty() {
        types.notes.insert("there is no `primaryIdentifier`, so these are plain types and no resource's model".into());
    } else {
        root.attributes.cfn.push(Meta::json("type_name", &json!(type_name)));
        if let Some(configuration) = configuration {
            let name = types.scope.claim(&format!("{model}Configuration"));
            let (item, _) = types.structure(flatten(&document, object(&configuration))?, &name, &[])?;
            types.items.push(item);
            root.attributes.cfn.push(Meta::word(format!("configuration = {name}")));
        }
        mark(&mut root, &properties, &pointers, &document)?;
        root.attributes.cfn.extend(handlers(&document, types.notes));
    }
    let items: Vec<Item> = std::iter::once(root).chain(types.finish()).collect();
    Ok(Generated { source: source::module(&type_name, &items), model })
}

fn name_parts(schema: &Value, chosen: Option<&str>, notes: &mut BTreeSet<String>) -> Result<[String; 3]> {
    let name = chosen.or(schema["typeName"].as_str()).context("the schema has no `typeName`; give `--type-name`")?;
    let mut parts = type_name_parts(name)?.map(str::to_owned);
    if let Err(reserved) = check_organization(&parts[0]) {
        ensure!(chosen.is_none(), "{reserved}; use your organisation's name");
        parts[0] = STAND_IN.into();
        notes.insert(format!("{reserved}, so the type is {}; `--type-name` names it", parts.join("::")));
    }
    Ok(parts)
}

fn top_level(pointer: &Pointer) -> Option<&str> {
    if let [name] = pointer.segments() { Some(name) } else { None }
}

fn as_json<'p>(pointers: impl IntoIterator<Item = &'p Pointer>) -> Value {
    pointers.into_iter().map(Pointer::to_string).collect()
}

/// Marks the fields where a mark says exactly what the schema does, and lists the rest on the model.
fn mark(root: &mut Item, properties: &[String], pointers: &Pointers, document: &Value) -> Result<()> {
    let field = |pointer: &Pointer| properties.iter().position(|name| Some(name.as_str()) == top_level(pointer));
    let parts: Vec<&Pointer> = pointers.identifiers.iter().flatten().collect();
    let primary = &pointers.identifiers[0];
    let mut can_mark = parts.iter().collect::<BTreeSet<_>>().len() == parts.len()
        && pointers.identifiers[1..].iter().all(|identifier| identifier.len() == 1)
        && primary.iter().all(|it| pointers.has(Trait::ReadOnly, it) || pointers.has(Trait::CreateOnly, it));
    for part in &parts {
        let node: Node = flatten(document, object(&document["properties"][top_level(part).unwrap_or_default()]))?;
        can_mark &= field(part).is_some_and(|index| root.members[index].name != "primary")
            && (kinds(&node) == ["string"] || get(&node, "type") == "integer")
            && !pointers.has(Trait::WriteOnly, part)
            && !pointers.has(Trait::ConditionalCreateOnly, part);
    }
    if can_mark {
        for (part, index) in parts.iter().filter_map(|part| Some((part, field(part)?))) {
            let mark = if primary.contains(part) { "primary_id" } else { "additional_id" };
            root.members[index].attributes.cfn.push(Meta::word(mark));
        }
    } else {
        root.attributes.cfn.push(Meta::json("identifiers", &pointers.identifiers.iter().map(as_json).collect()));
    }

    let mut lists = Vec::new();
    for (kind, list) in &pointers.lists {
        let flag = kind.keyword().trim_end_matches("Properties").to_snake_case();
        let mut listed = Vec::new();
        for pointer in list {
            let conflicts = CONFLICTS.iter().any(|(first, second)| second == kind && pointers.has(*first, pointer));
            match field(pointer).filter(|_| !conflicts) {
                Some(_) if can_mark && *kind == Trait::CreateOnly && primary.contains(pointer) => {}
                Some(index) => root.members[index].attributes.cfn.push(Meta::word(&flag)),
                None => listed.push(pointer),
            }
        }
        lists.extend((!listed.is_empty()).then(|| Meta::json(&flag, &as_json(listed))));
    }
    root.attributes.cfn.extend(Meta::call("pointers", lists));

    // The order of the fields is that of the identifiers and their parts.
    let first: Vec<String> = parts.iter().filter_map(|part| Some(root.members[field(part)?].name.clone())).collect();
    root.members.sort_by_key(|member| first.iter().position(|name| *name == member.name).unwrap_or(usize::MAX));
    Ok(())
}

fn handlers(document: &Value, notes: &mut BTreeSet<String>) -> Vec<Meta> {
    let (mut permissions, mut timeouts) = (Vec::new(), Vec::new());
    for name in Action::ALL.map(Action::name) {
        let handler = &document["handlers"][name];
        let is_action = |text: &&str| {
            !text.contains(' ')
                && text.split_once(':').is_some_and(|(service, it)| !service.is_empty() && !it.is_empty())
        };
        let (actions, others): (Vec<&str>, Vec<&str>) =
            strings(&handler["permissions"]).map(str::trim).partition(is_action);
        notes.extend(others.iter().map(|other| format!("the permission {other:?} is no IAM action, and is left out")));
        permissions.extend((!actions.is_empty()).then(|| Meta::json(name, &json!(actions))));
        match &handler["timeoutInMinutes"] {
            Value::Null => {}
            minutes if minutes.as_u64().is_some_and(|it| (2..=2160).contains(&it)) => {
                timeouts.push(Meta::json(name, minutes))
            }
            other => drop(notes.insert(format!("the timeout {other} is not 2 to 2160 minutes, and is left out"))),
        }
    }
    Meta::call("permissions", permissions).into_iter().chain(Meta::call("timeout_minutes", timeouts)).collect()
}

fn handler_schemas(document: &Value) -> Option<Meta> {
    let schema = document["handlers"]["list"].get("handlerSchema")?;
    Some(Meta::entry("handlers", &json!({ "list": { "handlerSchema": schema } })))
}
