//! Each lint rule, on a clean schema with one change.

use cfn_resource_schema::lint::{Finding, against, check};
use serde_json::{Value, json};

fn clean() -> Value {
    let handler = json!({"permissions": ["sqs:GetQueueUrl"]});
    json!({
        "typeName": "Example::Test::Queue",
        "description": "A queue.",
        "definitions": {"Rule": {"type": "object", "additionalProperties": false, "properties": {
            "Kind": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "Next": {"$ref": "#/definitions/Rule"},
        }}},
        "properties": {
            "Id": {"type": "string"},
            "Name": {"type": "string", "maxLength": 80},
            "Url": {"type": "string"},
            "Password": {"type": "string"},
            "Size": {"type": "integer"},
            "Limit": {"oneOf": [{"type": "integer"}, {"type": "boolean"}]},
            "Rules": {"type": "array", "insertionOrder": true, "items": {"$ref": "#/definitions/Rule"}},
            "Tags": {"type": "object", "patternProperties": {".*": {"type": "string"}}, "additionalProperties": false},
        },
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Id"],
        "additionalIdentifiers": [["/properties/Name"]],
        "readOnlyProperties": ["/properties/Id", "/properties/Url"],
        "writeOnlyProperties": ["/properties/Password"],
        "tagging": {
            "taggable": true, "tagOnCreate": true, "tagUpdatable": true, "cloudFormationSystemTags": false,
            "tagProperty": "/properties/Tags", "permissions": ["sqs:TagQueue"],
        },
        "handlers": {"create": handler, "read": handler, "update": handler, "delete": handler, "list": handler},
    })
}

/// The clean schema with `value` at `pointer`. Null removes a key.
fn changed(pointer: &str, value: Value) -> Value {
    let (mut document, (parent, key)) = (clean(), pointer.rsplit_once('/').unwrap());
    match document.pointer_mut(parent).unwrap() {
        Value::Array(items) => items[key.parse::<usize>().unwrap()] = value,
        Value::Object(map) if value.is_null() => drop(map.remove(key)),
        parent => parent[key] = value,
    }
    document
}

/// Each line has a pointer, the JSON to put there, and the start of each finding, with `@` for that pointer.
fn assert_cases(cases: &str, lint: impl Fn(&Value) -> Vec<Finding>) {
    for case in cases.trim().lines() {
        let (change, expected) = case.split_once(" =>").unwrap();
        let (pointer, value) = change.trim().split_once(' ').unwrap();
        let findings = lint(&changed(pointer, serde_json::from_str(value).unwrap()));
        let found: Vec<_> = findings.iter().map(|it| format!("{} {} {}", it.severity, it.rule, it.pointer)).collect();
        assert_eq!(found.join(", "), expected.trim().replace('@', pointer), "{case}");
    }
}

#[test]
fn each_fault_is_found_where_it_is_and_nothing_else_is() {
    let cases = r##"
        /title "Clean" =>
        /description null => error missing-keyword @
        /typeName "Queue" => error invalid-value @
        /typeName "AWS::SQS::Queue" => error reserved-name @
        /$defs {} => error unknown-keyword @
        /required ["Size", "Size"] => error invalid-value @/1
        /required ["Sise"] => error unsatisfiable @/0
        /required ["Url"] => warning conflicting-traits @/0
        /createOnlyProperties [] => error invalid-value @
        /properties/A_B {"type": "string"} => error invalid-name @
        /properties/Size/readOnly true => error unknown-keyword @
        /properties/Size/arrayType "Standard" => error array-type @
        /properties/Size/maxLength 1 => warning misplaced-keyword @
        /properties/Size/type ["integer", "null"] => warning multiple-types @
        /properties/Size/enum [1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16] => warning large-enum @
        /properties/Size {"enum": [1]} => error missing-type @
        /properties/Size {} => warning missing-type @
        /properties/Size {"$ref": "#/definitions/None"} => error broken-ref @/$ref
        /properties/Name/minLength 81 => error unsatisfiable @
        /properties/Name/pattern "(" => error invalid-pattern @
        /properties/Name/pattern "^\\p{L}$" => warning unportable-pattern @
        /properties/Name/pattern "^(?!a)[\\w.-]\\\\p$" =>
        /properties/Name/pattern "^arn:aws:" => warning fixed-partition @
        /properties/Name/description "é" => warning non-ascii @
        /properties/RoleArn {"type": "string"} => warning arn-pattern @
        /properties/NextToken {"type": "string"} => warning paging-property @
        /properties/size {"type": "string"} => warning lower-case-name @
        /properties/Rules/insertionOrder null => warning insertion-order /properties/Rules
        /properties/Tags/properties {"A": {"type": "string"}} => error mixed-object /properties/Tags
        /properties/Tags/additionalProperties null => warning open-object /properties/Tags
        /properties/Tags/patternProperties/.*/not {} => warning unknown-keyword @
        /definitions/Rule/properties/Kind/default "c" => warning invalid-default @
        /definitions/Rule/properties/Password {"type": "string"} => warning readable-secret /properties/Rules
        /writeOnlyProperties null => warning readable-secret /properties/Password
        /createOnlyProperties ["/properties/Rules/*/Next/Kind"] =>
        /createOnlyProperties ["/properties/Rules/Kind"] => error broken-pointer @/0
        /deprecatedProperties ["Size"] => warning broken-pointer @/0
        /conditionalCreateOnlyProperties ["/properties/Url"] => error conflicting-traits @/0
        /createOnlyProperties ["/properties/Tags"] => warning restricted-tags /tagging/tagProperty
        /additionalIdentifiers/0/0 "/properties/Password" => warning secret-identifier @
        /primaryIdentifier/0 "/properties/Password" => error mutable-identifier @, error secret-identifier @
        /primaryIdentifier/0 "/properties/Name" => error mutable-identifier @
        /handlers/list null => warning missing-handler @
        /handlers/update null => error invalid-tagging /tagging/tagUpdatable
        /handlers/read/permissions [] => warning no-permissions @
        /handlers/read/permissions/0 "sqs:*" => warning wildcard-permission @
        /handlers/list/handlerSchema {"properties": {"Id": {"$ref": "resource-schema.json#/properties/Id"}}} =>
        /tagging null => warning incomplete-tagging @
        /tagging/tagOnCreate null => warning incomplete-tagging /tagging
        /tagging/tagProperty "/properties/Labels" => error invalid-tagging @
        /taggable true => error invalid-tagging @
    "##;
    assert_cases(cases, check);
}

#[test]
fn a_circle_of_references_and_an_oversized_schema_are_errors() {
    assert_eq!(check(&changed("/properties/Size", json!({"$ref": "#/properties/Size"})))[0].rule, "broken-ref");
    assert_eq!(check(&changed("/description", json!("x".repeat(61_440))))[0].rule, "too-large");
}

#[test]
fn a_change_is_reported_only_if_a_stack_could_feel_it() {
    let cases = r##"
        /description "Reworded." =>
        /properties/Extra {"type": "string"} =>
        /properties/Size/type "number" =>
        /properties/Name/maxLength 81 =>
        /properties/Name/minLength 0 =>
        /properties/Size {"oneOf": [{"type": "string"}, {"type": "integer"}]} =>
        /properties/Limit/oneOf [{"type": "boolean"}, {"type": "integer"}] =>
        /definitions/Rule/properties/Kind/enum ["b", "a", "c"] =>
        /typeName "Example::Test::Other" => error identity-changed @
        /primaryIdentifier ["/properties/Url"] => error identity-changed @
        /additionalIdentifiers null => error identity-changed @
        /properties/Size null => error property-removed @
        /properties/Size/type "string" => error type-changed @
        /properties/Tags/patternProperties/.*/maxLength 5 => error narrowed @
        /properties/Size/minimum 0 => error narrowed @
        /properties/Name/maxLength 79 => error narrowed @
        /properties/Rules/uniqueItems true => error narrowed @
        /properties/Limit/oneOf [{"type": "integer"}] => error narrowed /properties/Limit
        /properties/Name/pattern "^a" => warning pattern-changed @
        /definitions/Rule/properties/Kind/enum ["a"] => error narrowed @
        /definitions/Rule/properties/Kind/default "b" => error default-changed @
        /definitions/Rule/required ["Kind"] => error newly-required @/0
        /createOnlyProperties ["/properties/Size"] => error trait-added @/0
        /conditionalCreateOnlyProperties ["/properties/Size"] => warning trait-added @/0
        /readOnlyProperties ["/properties/Id"] => error trait-removed @
        /writeOnlyProperties null => error trait-removed @
        /handlers/update null => error handler-removed @
        /handlers/read/permissions/0 "sqs:ListQueues" => warning permission-added @
        /replacementStrategy "delete_then_create" => error deletes-first @
        /tagging/taggable false => error tagging-removed @
    "##;
    assert_cases(cases, |new| against(&clean(), new));
}

#[test]
fn a_first_required_setting_breaks_accounts_that_have_no_configuration() {
    let settings = |required| json!({"properties": {"Key": {"type": "string"}}, "required": required});
    assert_eq!(against(&clean(), &changed("/typeConfiguration", settings(json!([])))), []);
    assert_eq!(against(&clean(), &changed("/typeConfiguration", settings(json!(["Key"]))))[0].rule, "newly-required");
}

#[test]
fn a_step_narrows_only_if_the_old_one_is_no_multiple_of_it() {
    let with_step = |step: f64| changed("/properties/Size", json!({"type": "number", "multipleOf": step}));
    for (old, new, narrows) in [(0.0, 0.0, false), (0.3, 0.1, false), (0.1, 0.3, true)] {
        assert_eq!(!against(&with_step(old), &with_step(new)).is_empty(), narrows, "{old} to {new}");
    }
}

#[test]
fn any_json_anywhere_gives_findings_and_no_schema_breaks_itself() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        value.as_object().into_iter().flatten().for_each(|(key, it)| pointers(it, format!("{at}/{key}"), all));
        all.push(at);
    }
    let mut all = Vec::new();
    pointers(&clean(), String::new(), &mut all);
    for pointer in all {
        for junk in [json!(null), json!(-1.5), json!([[]]), json!({"$ref": "#", "é": 1})] {
            let mut document = clean();
            *document.pointer_mut(&pointer).unwrap() = junk;
            assert!(!check(&document).is_empty() || pointer.ends_with("/default"), "{pointer} in {document}");
            assert_eq!(against(&document, &document), [], "{pointer}");
            let both_ways = [against(&clean(), &document), against(&document, &clean())].concat();
            assert!(both_ways.iter().all(|finding| !finding.fix.is_empty()));
        }
    }
}
