//! The rules for one subschema: whether its keywords make sense together.

use super::{
    Findings, Place,
    place::{BOUNDS, COMBINATORS},
    shape::Subschema,
};

const MAX_ENUM_VALUES: usize = 15;

/// Types, and the keywords that mean something only for them.
const TYPED_KEYWORDS: [(&[&str], &[&str]); 4] = [
    (&["string"], &["minLength", "maxLength", "pattern"]),
    (&["integer", "number"], &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    (&["array"], &["items", "minItems", "maxItems", "uniqueItems", "insertionOrder", "contains"]),
    (&["object"], &["properties", "patternProperties", "additionalProperties", "minProperties", "maxProperties"]),
];

pub(super) fn check(subschema: &Subschema, findings: &mut Findings) {
    let at = &subschema.place;
    if at["$ref"].is_string() && !at.target().is_some_and(|target| target.is_object()) {
        let fix = "Point it at a definition in this file, as #/definitions/Name.";
        findings.error("broken-ref", &at.at("$ref"), "leads to no schema in this file", fix);
    }
    types(subschema, findings);
    limits(at, findings);
    members(subschema, findings);
    if let Some(name) = subschema.name {
        named(name, at, findings);
    }
}

fn types(Subschema { place: at, strictness, .. }: &Subschema, findings: &mut Findings) {
    if !at.has("type") && (at.has("enum") || at.has("const")) {
        findings.add(*strictness, "missing-type", at, "`enum` and `const` need a `type` beside them", "Add `type`.");
    }
    if at.at("type").type_names().len() > 1 || at["type"] == "null" {
        let fix = "Give it one type. For an optional value, leave it out of `required`: null is never legal.";
        findings.warn("multiple-types", &at.at("type"), "allows several types, or null", fix);
    }
    if at["type"] == "array" && !at.has("insertionOrder") {
        let fix = "Add `insertionOrder`: true for a list, false for a set.";
        findings.warn("insertion-order", at, "does not say whether the order of its items matters", fix);
    }
    let types = at.keyword("type").type_names();
    if types.is_empty() {
        return;
    }
    if at.has("arrayType") && at.keyword("type").value != "array" {
        findings.error("array-type", &at.at("arrayType"), "is only for the type `array`", "Remove it.");
    }
    for (owners, keywords) in TYPED_KEYWORDS.iter().filter(|(owners, _)| !owners.iter().any(|it| types.contains(it))) {
        for keyword in keywords.iter().filter(|keyword| at.has(keyword)) {
            let message = format!("has no effect, as it is for the type `{}`", owners.join("` or `"));
            findings.warn("misplaced-keyword", &at.at(keyword), message, "Remove it, or correct `type`.");
        }
    }
}

fn limits(at: &Place, findings: &mut Findings) {
    for (lower, upper) in BOUNDS {
        if at[lower].as_f64().zip(at[upper].as_f64()).is_some_and(|(min, max)| min > max) {
            let message = format!("is above `{upper}`, so no value fits");
            findings.error("unsatisfiable", &at.at(lower), message, "Correct one of the two.");
        }
    }
    if at["enum"].as_array().is_some_and(|values| values.len() > MAX_ENUM_VALUES) {
        let message = format!("has more than {MAX_ENUM_VALUES} values, and such lists go out of date");
        findings.warn("large-enum", &at.at("enum"), message, "Take any string, and let the service judge it.");
    }
}

fn members(Subschema { place: at, strictness, .. }: &Subschema, findings: &mut Findings) {
    if at.has("properties") && at.has("patternProperties") {
        let message = "has both `properties` and `patternProperties`";
        findings.add(*strictness, "mixed-object", at, message, "Move the map into a property of its own.");
    }
    if (at.has("properties") || at.has("patternProperties")) && !at.has("additionalProperties") {
        let fix = "Add \"additionalProperties\": false.";
        findings.warn("open-object", at, "accepts misspelt keys without a word", fix);
    }
    object(at, findings);
}

/// The rules for whatever has `properties`, the root included.
pub(super) fn object(at: &Place, findings: &mut Findings) {
    let properties = at.at("properties");
    let is_closed = at["additionalProperties"] == false && properties.is_object() && !at.has("patternProperties");
    for (name, entry) in at.at("required").strings() {
        if is_closed && !properties.has(name) {
            let message = format!("`{name}` is required but is not a property, so no value fits");
            findings.error("unsatisfiable", &entry, message, "Define the property, or correct the name.");
        }
    }
    for (name, property) in properties.members() {
        if name.starts_with(char::is_lowercase) {
            findings.warn("lower-case-name", &property, "starts with a lower-case letter", "Write it in PascalCase.");
        }
    }
}

fn named(name: &str, at: &Place, findings: &mut Findings) {
    let says = |keyword: &&str| !at.keyword(keyword).is_null();
    // A branch of a combinator narrows a property that has its type elsewhere.
    let is_in_branch = at.pointer.split('/').any(|segment| COMBINATORS.contains(&segment));
    if !is_in_branch && !["type", "$ref", "enum", "const"].iter().chain(&COMBINATORS).any(says) {
        findings.warn("missing-type", at, "has no type, so a stack's strings are not converted", "Add `type`.");
    }
    if name.ends_with("Arn") && at["type"] == "string" && !at.has("pattern") {
        findings.warn("arn-pattern", at, "is an ARN without a pattern", "Add a `pattern` such as ^arn:aws[a-z-]*:.+$");
    }
    let default = at.at("default");
    if !default.is_null() && at.keyword("enum").is_array() && !at.keyword("enum").lists(&default) {
        findings.warn("invalid-default", &default, "is not in `enum`", "Use one of the allowed values.");
    }
}
