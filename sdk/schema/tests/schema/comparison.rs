//! What counts as a difference, and where it is reported.

use cfn_resource_schema::{Change, Meaning, Pointer, Schema};
use serde_json::{Value, json};

use crate::{object, schema_with};

pub fn set_of(items: Value) -> Value {
    json!({ "type": "array", "insertionOrder": false, "items": items })
}

pub fn paths(changes: Vec<Change>) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string()).collect()
}

fn plain(property: Value) -> Schema {
    schema_with(property, json!({}))
}

fn meaning(meaning: Meaning) -> Schema {
    let mut schema = plain(json!({}));
    schema.set_meaning(&Pointer::new(["P"]), &meaning);
    schema
}

fn changes(schema: &Schema, old: Value, new: Value) -> Vec<String> {
    paths(schema.changes(&json!({ "P": old }), &json!({ "P": new })))
}

fn unmet(schema: &Schema, asked: Value, observed: Value) -> Vec<String> {
    paths(schema.unmet(&json!({ "P": asked }), &json!({ "P": observed })))
}

#[test]
fn unordered_lists_are_multisets_and_others_keep_their_order() {
    let schema = plain(set_of(json!({})));
    assert!(changes(&schema, json!(["b", "a"]), json!(["a", "b"])).is_empty());
    assert_eq!(changes(&schema, json!(["a", "a", "b"]), json!(["a", "b", "b"])), ["/P/1", "/P/2"]);
    assert_eq!(changes(&plain(json!({})), json!(["b", "a"]), json!(["a", "b"])), ["/P/0", "/P/1"]);
}

#[test]
fn empty_values_and_absence_are_four_things_even_inside_a_set() {
    let schema = plain(set_of(object(json!({ "Count": {} }))));
    let rules = [json!([{ "Count": {} }]), json!([{ "Count": [] }]), json!([{ "Count": "" }]), json!([{}])];
    for (old, new) in rules.iter().flat_map(|old| rules.iter().map(move |new| (old, new))) {
        assert_eq!(changes(&schema, old.clone(), new.clone()).is_empty(), old == new, "{old} {new}");
    }
}

#[test]
fn look_alikes_are_reported_by_the_field_that_changed() {
    let rules = |action| (0..100).map(move |i| json!({ "A": i % 10, "B": i / 10, "Action": action }));
    let found = changes(&plain(set_of(json!({}))), rules("allow").collect(), rules("deny").rev().collect());
    assert_eq!(found, (0..100).rev().map(|i| format!("/P/{i}/Action")).collect::<Vec<_>>());
}

#[test]
fn an_absent_property_has_its_default() {
    let schema = plain(object(json!({ "Size": { "default": 1 } })));
    assert!(changes(&schema, json!({}), json!({ "Size": 1 })).is_empty());
    assert_eq!(changes(&schema, json!({}), json!({ "Size": 2 })), ["/P/Size"]);
}

#[test]
fn an_item_that_spells_out_a_default_gets_the_item_that_has_it() {
    let schema = plain(set_of(object(json!({ "Size": { "default": 1 } }))));
    assert!(unmet(&schema, json!([{}, { "Size": 1 }]), json!([{ "Size": 1 }, { "Size": 2 }])).is_empty());
}

#[test]
fn a_service_may_add_to_an_attribute_list() {
    let schema = plain(json!({ "type": "array", "arrayType": "AttributeList" }));
    assert!(unmet(&schema, json!(["b"]), json!(["a", "b"])).is_empty());
    assert_eq!(unmet(&schema, json!(["c"]), json!(["a", "b"])), ["/P/0"]);
    assert_eq!(changes(&schema, json!(["a", "b"]), json!(["a"])), ["/P/1"]);
}

#[test]
fn read_only_values_never_count_and_write_only_ones_only_between_inputs() {
    let top = json!({ "readOnlyProperties": ["/properties/P/*/Arn"], "writeOnlyProperties": ["/properties/P/*/Key"] });
    let schema = schema_with(set_of(json!({})), top);
    let asked = json!([{ "Name": "a", "Key": "1" }]);
    assert!(unmet(&schema, asked.clone(), json!([{ "Name": "a", "Arn": "x" }])).is_empty());
    assert_eq!(changes(&schema, asked, json!([{ "Name": "a", "Key": "2", "Arn": "x" }])), ["/P/0/Key"]);
}

#[test]
fn meanings_hide_spelling_and_nothing_else() {
    let trim = Meaning::Normalized(|value| value.as_str().unwrap().trim().into());
    for (kind, value, same, other) in [
        (Meaning::JsonText, r#"{"a":1,"b":[1,2]}"#, r#"{ "b": [1, 2], "a": 1.0 }"#, r#"{"a":1,"b":[2,1]}"#),
        (Meaning::CaseInsensitive, "Été", "éTÉ", "ete"),
        (trim, "a", " a ", "A"),
    ] {
        let schema = meaning(kind);
        assert!(changes(&schema, value.into(), same.into()).is_empty(), "{same}");
        assert!(changes(&schema.clone(), value.into(), same.into()).is_empty(), "a copy, {same}");
        assert_eq!(changes(&schema, value.into(), other.into()), ["/P"]);
    }
}

#[test]
fn to_do_names_an_item_by_its_place_in_what_was_asked() {
    let asked = json!({ "P": [{ "Name": "a", "Size": 2 }, { "Name": "b" }] });
    let observed = json!({ "P": [{ "Name": "b" }, { "Name": "a", "Size": 1 }] });
    let to_do = plain(set_of(json!({}))).to_do(&observed, &asked);
    assert_eq!((&to_do[0].old, &to_do[0].new), (&Some(json!(1)), &Some(json!(2))));
    assert_eq!(paths(to_do), ["/P/0/Size"]);
}

#[test]
fn completing_adds_declared_properties_and_keeps_what_was_asked() {
    let mut asked = json!({ "P": "Abc" });
    meaning(Meaning::CaseInsensitive).complete(&mut asked, json!({ "P": "abc", "Id": "1", "Unknown": 1 }));
    assert_eq!(asked, json!({ "P": "Abc", "Id": "1" }));
}

#[test]
fn many_items_that_only_a_combination_tells_apart_are_still_matched() {
    let schema = schema_with(set_of(object(json!({ "Bits": {}, "Added": {} }))), json!({}));
    let bits = |n: u32| Vec::from_iter((0..11).map(|bit| bit * 2 + (n >> bit & 1)));
    let asked = json!({ "P": Vec::from_iter((0..2000).map(|n| json!({ "Bits": bits(n) }))) });
    let observed = json!({ "P": Vec::from_iter((0..2000).rev().map(|n| json!({ "Bits": bits(n), "Added": 1 }))) });
    assert_eq!(schema.unmet(&asked, &observed), []);
}

#[test]
fn what_is_done_in_place_is_undone_in_place() {
    use cfn_resource_schema::Replacement::{Always, Conditional, Never};
    let schema = cfn_resource_schema::Schema::new(json!({
        "typeName": "Example::Test::Thing",
        "properties": { "Id": {}, "Zone": {}, "Tier": { "default": "small" }, "Key": {}, "Plugin": {}, "Size": {} },
        "primaryIdentifier": ["/properties/Id"],
        "createOnlyProperties": ["/properties/Zone", "/properties/Tier", "/properties/Key"],
        "conditionalCreateOnlyProperties": ["/properties/Plugin"],
        "writeOnlyProperties": ["/properties/Key"],
        "handlers": { "update": {} },
    }))
    .unwrap();
    let actual = json!({ "Zone": "a", "Tier": "large" });
    for (old, new, with_a_look, without) in [
        (json!({}), json!({ "Zone": "a" }), Never, Always),
        (json!({ "Zone": "a" }), json!({}), Never, Always),
        (json!({}), json!({ "Zone": "b" }), Always, Always),
        (json!({ "Tier": "large" }), json!({}), Always, Always),
        (json!({ "Key": "1" }), json!({ "Key": "2" }), Always, Always),
        // The rollback of a replacement that never took effect.
        (json!({ "Zone": "b", "Key": "2" }), json!({ "Zone": "a", "Key": "1" }), Never, Always),
        (json!({ "Plugin": "x" }), json!({ "Plugin": "y" }), Conditional, Conditional),
        (json!({ "Size": 1 }), json!({ "Size": 2 }), Never, Never),
    ] {
        let needed = |actual| schema.replacements(&old, &new, actual).into_iter().map(|(_, it)| it).max().unwrap();
        assert_eq!((needed(Some(&actual)), needed(None)), (with_a_look, without), "{old} to {new}");
    }
}
