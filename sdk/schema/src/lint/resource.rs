//! The rules for the type as a whole: its name, size, text, handlers and tagging.

use serde_json::Value;

use super::{Findings, Place, values};

const MAX_BYTES: usize = 60 * 1024;
const PAGING: [&str; 8] = [
    "MaxItems",
    "MaxRecords",
    "MaxResults",
    "NextMarker",
    "NextPageToken",
    "NextToken",
    "PageToken",
    "PaginationToken",
];

pub(super) fn check(root: &Place, findings: &mut Findings) {
    let size = size(root);
    if size > MAX_BYTES {
        let message = format!("the schema takes {size} bytes, and the limit is {MAX_BYTES}");
        findings.error("too-large", root, message, "Shorten the descriptions, or share definitions.");
    }
    names(root, findings);
    ascii(root, findings);
    handlers(&root.at("handlers"), findings);
    tagging(root, findings);
    values::object(root, findings);
    values::object(&root.at("typeConfiguration"), findings);
}

/// As AWS's CLI measures it: a space after each colon and comma, and `\uXXXX` for what is not ASCII.
fn size(value: &Value) -> usize {
    let container = |sizes: Vec<usize>| sizes.iter().sum::<usize>() + 2 * sizes.len().max(1);
    match value {
        Value::Array(items) => container(items.iter().map(size).collect()),
        Value::Object(map) => {
            container(map.iter().map(|(key, it)| size(&key.as_str().into()) + 2 + size(it)).collect())
        }
        _ => value.to_string().encode_utf16().map(|unit| if unit < 0x7f { 1 } else { 6 }).sum(),
    }
}

fn names(root: &Place, findings: &mut Findings) {
    let organization = root["typeName"].as_str().and_then(|name| name.split("::").next()).unwrap_or_default();
    if let Err(reserved) = crate::check_organization(organization) {
        let message = reserved.to_string();
        findings.error("reserved-name", &root.at("typeName"), message, "Start with your organization's name.");
    }
    for (name, at) in root.at("typeConfiguration").at("properties").members() {
        if name.starts_with("CloudFormation") {
            findings.error("reserved-name", &at, "a setting may not start with `CloudFormation`", "Rename it.");
        }
    }
    for (name, at) in root.at("properties").members() {
        if PAGING.iter().any(|paging| paging.eq_ignore_ascii_case(name)) {
            let fix = "Remove it: the list handler pages with its own token.";
            findings.warn("paging-property", &at, "looks like an argument of a List call", fix);
        }
    }
}

fn ascii(at: &Place, findings: &mut Findings) {
    let key = at.pointer.rsplit('/').next().unwrap_or_default();
    if let Some(character) = key.chars().chain(at.as_str().unwrap_or_default().chars()).find(|it| *it > '~') {
        let message = format!("has the character U+{:04X}, which is not printable ASCII", u32::from(character));
        findings.warn("non-ascii", at, message, "Write it in ASCII.");
    }
    at.members().into_iter().map(|(_, member)| member).chain(at.items()).for_each(|it| ascii(&it, findings));
}

fn handlers(handlers: &Place, findings: &mut Findings) {
    for name in ["create", "read", "delete", "list"].into_iter().filter(|name| !handlers.has(name)) {
        let loss = if name == "list" { "nothing can discover its resources" } else { "no stack can use the type" };
        findings.warn("missing-handler", &handlers.at(name), format!("is missing, so {loss}"), "Add the handler.");
    }
    for permissions in handlers.members().iter().map(|(_, handler)| handler.at("permissions")) {
        if permissions.as_array().is_some_and(Vec::is_empty) {
            let message = "is empty, and AWS's guide asks for at least one action";
            findings.warn("no-permissions", &permissions, message, "List the IAM actions that the handler calls.");
        }
        for (action, at) in permissions.strings().iter().filter(|(action, _)| action.contains('*')) {
            let message = format!("`{action}` grants more than the handler needs");
            findings.warn("wildcard-permission", at, message, "List each action by name.");
        }
    }
}

fn tagging(root: &Place, findings: &mut Findings) {
    let tagging = root.at("tagging");
    if !root.has("tagging") {
        let fix = "Add `tagging`, with \"taggable\": false if the resource has no tags.";
        return findings.warn("incomplete-tagging", &tagging, "is missing", fix);
    }
    if root.has("taggable") {
        findings.error(
            "invalid-tagging",
            &root.at("taggable"),
            "is obsolete, and clashes with `tagging`",
            "Remove it.",
        );
    }
    let is_taggable = tagging["taggable"] == true;
    if tagging["tagUpdatable"].as_bool().unwrap_or(is_taggable) && !root.at("handlers").has("update") {
        let (message, fix) = ("tags are updatable, but there is no update handler", "Set it to false, or add one.");
        findings.error("invalid-tagging", &tagging.at("tagUpdatable"), message, fix);
    }
    let for_tags = ["tagProperty", "permissions"].into_iter().filter(|_| is_taggable);
    let fields = ["tagOnCreate", "tagUpdatable", "cloudFormationSystemTags"].into_iter().chain(for_tags);
    let missing: Vec<_> = fields.filter(|field| !tagging.has(field)).collect();
    if !missing.is_empty() {
        let fix = format!("Add `{}`.", missing.join("`, `"));
        findings.warn("incomplete-tagging", &tagging, "leaves fields to their defaults", fix);
    }
}
