//! Where a new schema refuses, or reads differently, a value that the old one took.

use std::{collections::HashMap, ptr};

use serde_json::Value;

use super::{Findings, Place, breaking::UNDO, place::BOUNDS};
use crate::scalar;

/// Bounds the stack on a long chain of definitions.
const MAX_DEPTH: usize = 100;

pub(super) fn check(old: &Place, new: &Place) -> Findings {
    Comparer::default().compare(old, new, 0)
}

/// Remembers each pair of subschemas, which ends recursion and keeps shared definitions cheap.
#[derive(Default)]
struct Comparer(HashMap<[*const Value; 2], Findings>);

impl Comparer {
    fn compare(&mut self, old: &Place, new: &Place, depth: usize) -> Findings {
        let (pair, mut findings) = ([ptr::from_ref(old.value), ptr::from_ref(new.value)], Findings::default());
        if let Some(known) = self.0.get(&pair) {
            return known.clone();
        }
        if depth > MAX_DEPTH {
            findings.warn("not-compared", new, "lies too deep to be compared", "Compare it by hand.");
            return findings;
        }
        self.0.insert(pair, Findings::default());
        let is_choice = |at: &Place| branches(at).is_some();
        if is_choice(new) && !is_choice(old) && !new.keyword("properties").is_object() {
            // One form became a choice of forms, which is fine if one of them is the old form.
            self.keep_branch(old, &branches(new).unwrap_or_default(), new, depth, &mut findings);
        } else {
            self.members(old, new, depth, &mut findings);
            self.combinators(old, new, depth, &mut findings);
        }
        values(old, new, &mut findings);
        limits(old, new, &mut findings);
        self.0.insert(pair, findings.clone());
        findings
    }

    fn members(&mut self, old: &Place, new: &Place, depth: usize, findings: &mut Findings) {
        for keyword in ["properties", "patternProperties"] {
            let members = new.keyword(keyword);
            for (name, before) in old.keyword(keyword).members() {
                if members.has(name) {
                    findings.0.extend(self.compare(&before, &members.at(name), depth + 1).0);
                } else if let ("patternProperties", [(_, only)]) = (keyword, &members.members()[..]) {
                    findings.warn("pattern-changed", only, format!("was {name}"), "Check that every old key matches.");
                    findings.0.extend(self.compare(&before, only, depth + 1).0);
                } else {
                    let fix = "Keep it, and list it in `deprecatedProperties`.";
                    findings.error("property-removed", &members.at(name), "is gone, but templates may use it", fix);
                }
            }
        }
        if new.keyword("items").is_object() && old.keyword("type").type_names().contains(&"array") {
            findings.0.extend(self.compare(&old.keyword("items"), &new.keyword("items"), depth + 1).0);
        }
        for (name, at) in new.keyword("required").strings() {
            if !old.keyword("required").lists(&at) {
                let fix = "Leave it optional, and give it a default.";
                findings.error("newly-required", &at, format!("`{name}` was not required"), fix);
            }
        }
    }

    fn combinators(&mut self, old: &Place, new: &Place, depth: usize, findings: &mut Findings) {
        match (branches(old), branches(new)) {
            (Some(before), Some(after)) => {
                before.iter().for_each(|branch| self.keep_branch(branch, &after, new, depth, findings));
            }
            (Some(before), None) if !old.keyword("properties").is_object() => {
                before.iter().for_each(|branch| findings.0.extend(self.compare(branch, new, depth + 1).0));
            }
            (None, Some(after)) => self.keep_branch(old, &after, new, depth, findings),
            _ => {}
        }
        let before = old.keyword("allOf").items();
        for part in new.keyword("allOf").items() {
            if before.iter().all(|it| self.compare(it, &part, depth + 1).has_error()) {
                findings.error("narrowed", &part, "is a new or stricter condition", UNDO);
            }
        }
    }

    fn keep_branch(&mut self, old: &Place, choices: &[Place], at: &Place, depth: usize, findings: &mut Findings) {
        let results = choices.iter().map(|choice| self.compare(old, choice, depth + 1));
        match results.filter(|result| !result.has_error()).min_by_key(|result| result.0.len()) {
            Some(closest) => findings.0.extend(closest.0),
            None => {
                findings.error("narrowed", at, format!("no alternative takes all that #{} took", old.pointer), UNDO)
            }
        }
    }
}

fn branches<'d>(at: &Place<'d>) -> Option<Vec<Place<'d>>> {
    ["oneOf", "anyOf"].into_iter().map(|keyword| at.keyword(keyword).items()).find(|items| !items.is_empty())
}

fn values(old: &Place, new: &Place, findings: &mut Findings) {
    let (before, after) = (old.keyword("type").type_names(), new.keyword("type").type_names());
    let is_kept = |name: &&str| after.contains(name) || *name == "integer" && after.contains(&"number");
    let was_anything = before.is_empty() && branches(old).is_none() && !old.keyword("properties").is_object();
    if !after.is_empty() && after != ["RESOURCE"] && (was_anything || !before.iter().all(is_kept)) {
        let was = if was_anything { "any type".into() } else { before.join(" or ") };
        findings.error("type-changed", &new.keyword("type"), format!("was {was}"), UNDO);
    }
    match (allowed(old), allowed(new)) {
        (None, Some((_, at))) if branches(old).is_none() => findings.error("narrowed", &at, "took any value", UNDO),
        (Some((before, _)), Some((after, at))) => {
            for lost in before.iter().filter(|value| !after.contains(value)) {
                findings.error("narrowed", &at, format!("no longer allows {lost}"), UNDO);
            }
        }
        _ => {}
    }
    let (before, after) = (old.keyword("default"), new.keyword("default"));
    if !before.is_null() && *before != *after {
        findings.error("default-changed", &after, "differs, so an update changes resources that left it out", UNDO);
    }
}

fn allowed<'d>(at: &Place<'d>) -> Option<(&'d [Value], Place<'d>)> {
    let (only, list) = (at.keyword("const"), at.keyword("enum"));
    if only.is_null() { Some((list.value.as_array()?, list)) } else { Some((std::slice::from_ref(only.value), only)) }
}

fn limits(old: &Place, new: &Place, findings: &mut Findings) {
    // The branches were compared one by one.
    if branches(old).is_some() && branches(new).is_none() {
        return;
    }
    let mut narrowed = |keyword: &str| {
        let before = old.keyword(keyword);
        let message = if before.is_null() { "is a new limit".into() } else { format!("was {}", before.value) };
        findings.error("narrowed", &new.keyword(keyword), message, UNDO);
    };
    let number = |at: &Place, keyword, unset| at.keyword(keyword).as_f64().unwrap_or(unset);
    for (lower, upper) in BOUNDS {
        let floor = if lower.ends_with("inimum") { f64::MIN } else { 0.0 };
        if number(new, lower, floor) > number(old, lower, floor) {
            narrowed(lower);
        }
        if number(new, upper, f64::MAX) < number(old, upper, f64::MAX) {
            narrowed(upper);
        }
    }
    let [was, step] = [old, new].map(|at| at.keyword("multipleOf").value.as_number());
    if step.is_some_and(|step| !was.is_some_and(|was| was == step || scalar::is_multiple(was, step))) {
        narrowed("multipleOf");
    }
    if new.keyword("uniqueItems").value == true && old.keyword("uniqueItems").value != true {
        narrowed("uniqueItems");
    }
    let is_closed = |at: &Place| at.keyword("additionalProperties").value == false;
    if is_closed(new) && !is_closed(old) && !old.is_null() {
        narrowed("additionalProperties");
    }
    for keyword in ["pattern", "dependencies", "contains"] {
        let (before, after) = (old.keyword(keyword), new.keyword(keyword));
        if !after.is_null() && *before != *after {
            let rule = if keyword == "pattern" { "pattern-changed" } else { "not-compared" };
            findings.warn(rule, &after, "is new or different", "Check that every value in use still fits.");
        }
    }
}
