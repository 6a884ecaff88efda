//! Changes between two versions of a type that existing stacks would feel.

use super::{
    Findings, Place,
    Severity::{Error, Warning},
    narrowing,
    pointers::{entries, has_trait},
};
use crate::{
    Pointer,
    Trait::{ConditionalCreateOnly, CreateOnly, ReadOnly, WriteOnly},
    node::Nodes,
};

pub(super) const UNDO: &str = "Undo the change, or publish it under a new type name.";

pub(super) fn check(old: &Place, new: &Place, findings: &mut Findings) {
    for keyword in ["typeName", "primaryIdentifier"].into_iter().filter(|keyword| old[keyword] != new[keyword]) {
        let message = format!("was {}, by which existing stacks know their resources", old[keyword]);
        findings.error("identity-changed", &new.at(keyword), message, UNDO);
    }
    let identifiers = new.at("additionalIdentifiers");
    for lost in old.at("additionalIdentifiers").items().iter().filter(|it| !identifiers.lists(it)) {
        findings.error("identity-changed", &identifiers, format!("no longer has {}", lost.value), UNDO);
    }
    traits(old, new, findings);
    behaviour(old, new, findings);
    findings.0.extend(narrowing::check(old, new).0);
    findings.0.extend(narrowing::check(&old.at("typeConfiguration"), &new.at("typeConfiguration")).0);
}

/// Whether a model of the schema at `root` can have the property. One that does not compile may have any.
fn property_test(root: &Place) -> impl Fn(&Pointer) -> bool + use<> {
    let compiled = Nodes::compile(root.value, [root.value]).ok();
    move |pointer| compiled.as_ref().is_none_or(|(nodes, [top])| !nodes.resolve(*top, pointer.segments()).is_empty())
}

fn traits(old: &Place, new: &Place, findings: &mut Findings) {
    let (existed, exists) = (property_test(old), property_test(new));
    for (kind, severity, effect) in [
        (CreateOnly, Error, "a change to it now replaces the resource"),
        (ConditionalCreateOnly, Warning, "a change to it may now replace the resource"),
        (ReadOnly, Error, "a template can no longer set it"),
        (WriteOnly, Warning, "Read, import and drift detection no longer see it"),
    ] {
        for (pointer, at) in entries(&new.at(kind.keyword())) {
            let is_eased = kind == ConditionalCreateOnly && has_trait(old, CreateOnly, &pointer);
            if existed(&pointer) && !has_trait(old, kind, &pointer) && !is_eased {
                findings.add(severity, "trait-added", &at, format!("gained {pointer}: {effect}"), UNDO);
            }
        }
    }
    for (kind, effect) in [(ReadOnly, "`Fn::GetAtt` on it fails"), (WriteOnly, "Read may now expose its value")] {
        for (pointer, _) in entries(&old.at(kind.keyword())) {
            if exists(&pointer) && !has_trait(new, kind, &pointer) {
                findings.error("trait-removed", &new.at(kind.keyword()), format!("lost {pointer}: {effect}"), UNDO);
            }
        }
    }
}

fn behaviour(old: &Place, new: &Place, findings: &mut Findings) {
    for (name, before) in old.at("handlers").members() {
        let handler = new.at("handlers").at(name);
        if handler.is_null() && !before.is_null() {
            let effect = if name == "update" { ", so every change replaces the resource" } else { "" };
            findings.error("handler-removed", &handler, format!("is gone{effect}"), UNDO);
        }
        for (action, at) in handler.at("permissions").strings() {
            if !before.at("permissions").lists(&at) {
                let fix =
                    "Grant it to the execution role, and to Cloud Control's callers, before they use this version.";
                findings.warn("permission-added", &at, format!("the handler now needs `{action}`"), fix);
            }
        }
    }
    let strategy = new.at("replacementStrategy");
    if strategy.value == "delete_then_create" && old["replacementStrategy"] != *strategy {
        findings.error("deletes-first", &strategy, "a replacement that fails now loses the old resource", UNDO);
    }
    for field in ["taggable", "tagOnCreate", "tagUpdatable"] {
        let is_on = |root: &Place| root["tagging"]["taggable"] == true && root["tagging"][field] != false;
        if is_on(old) && !is_on(new) {
            return findings.error("tagging-removed", &new.at("tagging").at(field), "was true", UNDO);
        }
    }
}
