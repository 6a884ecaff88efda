use cfn_resource_schema::Schema;
use serde_json::{Value, json};

use crate::{object, schema_with};

fn read_by(schema: &Schema, value: Value) -> Result<Value, String> {
    let mut model = json!({ "P": value });
    schema.coerce(&mut model);
    schema.validate_input(&model).map_err(|violation| violation.to_string())?;
    Ok(model["P"].clone())
}

fn read(property: Value, value: Value) -> Result<Value, String> {
    read_by(&schema_with(property, json!({})), value)
}

fn of(kind: &str) -> Value {
    json!({ "type": kind })
}

#[test]
fn scalars_are_read_as_people_type_them() {
    for (kind, typed, meant) in [
        ("boolean", json!("false"), json!(false)),
        ("boolean", json!("True"), json!(true)),
        ("boolean", json!(" NO "), json!(false)),
        ("boolean", json!(true), json!(true)),
        ("integer", json!("8"), json!(8)),
        ("integer", json!(" +8\r\n"), json!(8)),
        ("integer", json!("010"), json!(10)),
        ("integer", json!("-8.00"), json!(-8)),
        ("integer", json!("1.5e3"), json!(1500)),
        ("integer", json!(8.0), json!(8)),
        ("integer", json!("9007199254740993"), json!(9_007_199_254_740_993_u64)),
        ("integer", json!("9007199254740993.0"), json!(9_007_199_254_740_993_u64)),
        ("integer", json!("18446744073709551615"), json!(u64::MAX)),
        ("number", json!(".5"), json!(0.5)),
        ("number", json!("1e-3"), json!(0.001)),
        ("number", json!(2), json!(2)),
        ("string", json!("007"), json!("007")),
        ("string", json!(" true "), json!(" true ")),
        ("string", json!(7), json!("7")),
    ] {
        assert_eq!(read(of(kind), typed.clone()), Ok(meant), "{typed} as {kind}");
    }
}

#[test]
fn what_has_no_exact_reading_is_refused_without_being_quoted() {
    for (kind, typed) in [
        ("integer", json!("abc")),
        ("integer", json!(1.5)),
        ("integer", json!("1.5")),
        ("integer", json!("1,000")),
        ("integer", json!("18446744073709551616")),
        ("integer", json!("1e999999999")),
        ("integer", json!(9_007_199_254_740_993.0)),
        ("number", json!("NaN")),
        ("number", json!("1e999")),
        ("number", json!("9007199254740993")),
        ("number", json!(9_007_199_254_740_993_u64)),
        ("boolean", json!("maybe")),
        ("string", json!(1.10)),
    ] {
        let message = read(of(kind), typed.clone()).unwrap_err();
        assert!(message.starts_with("/P ") && !message.contains(typed.to_string().trim_matches('"')), "{message}");
    }
    let rounded: Value = serde_json::from_str(r#"{"Deep": [18446744073709551617]}"#).unwrap();
    assert_eq!(read(of("object"), rounded).unwrap_err(), "/P/Deep/0 is too large to be kept exactly");
}

#[test]
fn null_is_absent_and_empty_is_not() {
    let property = object(json!({ "A": of("string"), "B": { "type": "array" }, "C": object(json!({})) }));
    assert_eq!(read(property, json!({ "A": null, "B": [], "C": {} })), Ok(json!({ "B": [], "C": {} })));
    assert_eq!(
        read(json!({ "type": "array", "items": of("string") }), json!([null])).unwrap_err(),
        "/P/0 must not be null"
    );
}

#[test]
fn a_one_of_is_coerced_inside_the_branch_that_fits() {
    let branch =
        |name: &str, kind: &str| json!({ "type": "object", "properties": { name: of(kind) }, "required": [name] });
    let either = json!({ "oneOf": [branch("Text", "string"), branch("Count", "integer")] });
    assert_eq!(read(either.clone(), json!({ "Count": "1" })), Ok(json!({ "Count": 1 })));
    assert_eq!(read(either.clone(), json!({ "Text": "1" })), Ok(json!({ "Text": "1" })));
    assert!(read(either.clone(), json!({ "Text": "a", "Count": 1 })).unwrap_err().contains("exactly one"));
    assert!(read(either, json!({ "Count": "x" })).unwrap_err().contains("/P/Count must be an integer"));
    assert_eq!(read(json!({ "type": ["integer", "string"] }), json!("007")), Ok(json!("007")));
}

#[test]
fn a_recursive_definition_is_coerced_at_every_depth() {
    let tree = json!({ "$ref": "#/definitions/Tree" });
    let node = object(json!({ "Size": of("integer"), "Children": { "type": "array", "items": tree } }));
    let schema = schema_with(tree, json!({ "definitions": { "Tree": node } }));
    let read = read_by(&schema, json!({ "Size": "1", "Children": [{ "Children": [{ "Size": "3" }] }] }));
    assert_eq!(read, Ok(json!({ "Size": 1, "Children": [{ "Children": [{ "Size": 3 }] }] })));
}

#[test]
fn patterns_mean_what_they_mean_to_cloudformation() {
    for (pattern, text, matches) in [
        (r"^\p{L}+$", "é", true),
        (r"^(?!aws:).+", "aws:x", false),
        (r"^(?!aws:).+", "team", true),
        (r"^\w+$", "é", false),
        (r"^\d+$", "٣", false),
        (r"^[\w-.]+$", "a-b.c", true),
        (r"^[^\s]+$", "a b", false),
        (r"^\p{Alnum}+\z", "é", false),
        (r"^[\p{L}\p{Z}\p{N}_.:/=+\-@]{1,256}$", "équipe 1", true),
        (r"^\<a\>$", "<a>", true),
        (r"^[\p{L}\p{Z}-_]+$", "a-b c", true),
        (r"^[\u0020-\uD7FF\uD800\uDC00-\uDBFF\uDFFF]+$", "a🙂", true),
        (r"^[\u0020-\uD7FF\uD800-\uDBFF-\uDC00-\uDFFF]+$", "a🙂", true),
        ("b", "abc", true),
    ] {
        let read = read(json!({ "type": "string", "pattern": pattern }), json!(text));
        assert_eq!(read.map(drop), if matches { Ok(()) } else { Err(format!("/P must match the pattern {pattern}")) });
    }
}

#[test]
fn a_pattern_that_backtracks_badly_ends() {
    let text = json!("a".repeat(5000) + "!");
    assert!(read(json!({ "type": "string", "pattern": "^(a+)+$" }), text.clone()).unwrap_err().contains("must match"));
    assert!(read(json!({ "type": "string", "pattern": r"^((a+)\2?)+$" }), text).unwrap_err().contains("backtracks"));
}

#[test]
fn a_pattern_that_backtracks_at_each_letter_takes_a_long_value() {
    let property = json!({ "type": "string", "pattern": "^((?!xy).)*$" });
    assert!(read(property.clone(), json!("a".repeat(5000))).is_ok());
    assert!(read(property, json!("a".repeat(5000) + "xy")).unwrap_err().contains("must match"));
}

#[test]
fn each_rule_is_named() {
    let map = json!({ "type": "object", "patternProperties": { "^a": of("integer") }, "additionalProperties": false });
    for (property, value, message) in [
        (json!({ "type": "string", "maxLength": 1 }), json!("éé"), "/P must have at most 1 character"),
        (json!({ "type": "integer", "minimum": 2 }), json!("1"), "/P must be at least 2"),
        (json!({ "type": "number", "exclusiveMaximum": 2 }), json!(2.0), "/P must be less than 2"),
        (json!({ "type": "number", "multipleOf": 0.1 }), json!(0.35), "/P must be a multiple of 0.1"),
        (json!({ "type": "string", "enum": ["A", "B"] }), json!("a"), r#"/P must be one of "A", "B""#),
        (json!({ "type": "array", "minItems": 2 }), json!([1]), "/P must have at least 2 items"),
        (json!({ "type": "array", "uniqueItems": true }), json!([1, 2, 1.0]), "/P/2 must not repeat item 0"),
        (
            json!({ "type": "object", "dependencies": { "A": ["B"] } }),
            json!({ "A": 1 }),
            "/P/B is required when A is set",
        ),
        (
            object(json!({ "Name": of("string") })),
            json!({ "name": "" }),
            "/P/name is not a known property (did you mean `Name`?)",
        ),
        (map, json!({ "b": 1 }), "/P/b must have a key that matches ^a"),
    ] {
        assert_eq!(read(property, value), Err(message.into()));
    }
    assert!(read(json!({ "type": "number", "multipleOf": 0.1 }), json!(0.3)).is_ok());
}

#[test]
fn a_key_inside_a_write_only_map_is_not_named() {
    let map = json!({ "type": "object", "patternProperties": { ".*": of("integer") } });
    let schema = schema_with(map, json!({ "writeOnlyProperties": ["/properties/P"] }));
    assert_eq!(read_by(&schema, json!({ "hunter2": "x" })).unwrap_err(), "/P/* must be an integer");
}

#[test]
fn references_that_go_in_a_circle_or_nowhere_are_refused() {
    for (target, message) in [("#/properties/P", "circle"), ("#/definitions/None", "nowhere")] {
        let document = json!({ "typeName": "A::B::C", "properties": { "P": { "$ref": target } }, "primaryIdentifier": ["/properties/P"] });
        assert!(Schema::new(document).unwrap_err().to_string().contains(message));
    }
}

#[test]
fn a_physical_id_reads_back_as_the_identifier_that_it_spells() {
    let with_parts = |parts: &[&str]| {
        let parts: Vec<_> = parts.iter().map(|part| format!("/properties/{part}")).collect();
        let [text, integer, list] = ["string", "integer", "array"].map(|name| json!({ "type": name }));
        let properties = json!({ "A": text, "B": text, "N": integer, "L": list });
        let document =
            json!({ "typeName": "Example::Test::Thing", "properties": properties, "primaryIdentifier": parts });
        cfn_resource_schema::Schema::new(document).unwrap()
    };
    for (parts, model, text) in [
        (&["A"][..], json!({ "A": "a|b" }), "a|b"),
        (&["A"], json!({ "A": "[\"a\"]" }), "[\"a\"]"),
        (&["A", "N"], json!({ "A": "007", "N": 7 }), "007|7"),
        (&["A", "B"], json!({ "A": "a|b", "B": "c" }), r#"["a|b","c"]"#),
        (&["A", "B"], json!({ "A": "[\"a", "B": "b\",\"c\"]" }), r#"["[\"a","b\",\"c\"]"]"#),
        (&["A", "B"], json!({ "A": " [\"a", "B": "b\",\"c\"]" }), r#"[" [\"a","b\",\"c\"]"]"#),
        (&["N", "L"], json!({ "N": 1, "L": ["a|b"] }), r#"[1,["a|b"]]"#),
        (&["L"], json!({ "L": ["a"] }), r#"["a"]"#),
    ] {
        let schema = with_parts(parts);
        let id = schema.identify(&model).unwrap();
        assert_eq!(id.to_physical_id(), text);
        assert_eq!(schema.parse_physical_id(text), Some(id));
    }
    for text in ["", "a", "a|", "a|b|c"] {
        assert_eq!(with_parts(&["A", "B"]).parse_physical_id(text), None, "{text}");
    }
}
