//! Reads a schema's identifiers and pointer lists, and checks that they lead somewhere.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use cfn_resource_schema::{Pointer, Schema, Trait};
use serde_json::{Value, json};

use super::node::{list, strings};

pub(super) struct Pointers {
    /// The primary one first.
    pub(super) identifiers: Vec<Vec<Pointer>>,
    pub(super) lists: BTreeMap<Trait, BTreeSet<Pointer>>,
}

impl Pointers {
    pub(super) fn read(document: &Value, notes: &mut BTreeSet<String>) -> Result<Self> {
        // Only the shapes matter here, and the lists may be what `Schema` refuses.
        let mut shapes = document.clone();
        Trait::ALL.iter().for_each(|kind| shapes[kind.keyword()] = Value::Null);
        (shapes["primaryIdentifier"], shapes["additionalIdentifiers"]) = (json!(["/properties/Any"]), Value::Null);
        let schema = Schema::new(shapes)?;

        let mut read = |keyword: &str, text: &str| {
            let pointer = text.parse().ok().and_then(|pointer| repaired(&schema, &pointer));
            notes.extend(match pointer.as_ref().map(Pointer::to_string) {
                Some(found) if found == text => None,
                Some(found) => Some(format!("{text} in `{keyword}` passes through a list; it is now {found}")),
                None => Some(format!("{text} in `{keyword}` names no property, and is left out")),
            });
            pointer
        };
        let lists = Trait::ALL.map(|kind| {
            (kind, strings(&document[kind.keyword()]).filter_map(|text| read(kind.keyword(), text)).collect())
        });
        let mut identifiers = Vec::new();
        if super::root::has_identifier(document) {
            let primary = &document["primaryIdentifier"];
            let parts = strings(primary).filter_map(|text| read("primaryIdentifier", text)).collect::<Vec<_>>();
            ensure!(parts.len() == list(primary).len(), "`primaryIdentifier` {primary} names no property");
            identifiers.push(parts);
            let additional = list(&document["additionalIdentifiers"]).iter().filter_map(|identifier| {
                strings(identifier).map(|text| read("additionalIdentifiers", text)).collect::<Option<Vec<_>>>()
            });
            identifiers.extend(additional.filter(|parts| !parts.is_empty()));
        }
        Ok(Self { identifiers, lists: lists.into() })
    }

    pub(super) fn has(&self, kind: Trait, pointer: &Pointer) -> bool {
        self.lists.get(&kind).is_some_and(|list| list.contains(pointer))
    }

    /// An input never has a read-only value, so a `required` that names one would refuse every input.
    pub(super) fn release_read_only(&self, document: &mut Value, notes: &mut BTreeSet<String>) {
        for pointer in self.lists.get(&Trait::ReadOnly).into_iter().flatten() {
            if release(document, "", pointer.segments()) {
                notes.insert(format!("{pointer} is read-only, so it is no longer required"));
            }
        }
    }
}

/// The pointer, with a `*` wherever it steps into a list without one. Leaving it out could expose a secret.
fn repaired(schema: &Schema, pointer: &Pointer) -> Option<Pointer> {
    let mut path: Vec<&str> = Vec::new();
    for segment in pointer.segments() {
        path.push(segment);
        if !schema.resolves(&Pointer::new(path.iter().copied())) && path.len() > 1 {
            path.insert(path.len() - 1, "*");
        }
    }
    Some(Pointer::new(path)).filter(|pointer| schema.resolves(pointer))
}

fn release(document: &mut Value, at: &str, path: &[String]) -> bool {
    let (Some(node), Some((first, rest))) = (document.pointer_mut(at), path.split_first()) else { return false };
    let mut found = false;
    if let (Some(Value::Array(required)), []) = (node.get_mut("required"), rest) {
        found = required.iter().any(|name| name == first);
        required.retain(|name| name != first);
    }
    let target =
        node.get("$ref").and_then(Value::as_str).and_then(|reference| reference.strip_prefix('#')).map(str::to_owned);
    let step = if first == "*" { "/items".into() } else { Pointer::new(["properties", first]).to_model_path() };
    found |= release(document, &format!("{at}{step}"), rest);
    found | target.is_some_and(|target| release(document, &target, path))
}
