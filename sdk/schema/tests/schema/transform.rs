//! `propertyTransform`.

use serde_json::{Value, json};

use crate::{
    comparison::{paths, set_of},
    schema_with,
};

fn unmet(source: &str, asked: Value, observed: Value) -> (Vec<String>, String) {
    let schema = schema_with(json!({}), json!({ "propertyTransform": { "/properties/P": source } }));
    let [asked, observed] = [asked, observed].map(|value| json!({ "Id": "id", "P": value }));
    let (unmet, reasons) = schema.unmet_after_transforms(&asked, &observed);
    (paths(unmet), reasons.concat())
}

#[test]
fn a_transform_explains_its_result_and_no_other_value() {
    for (source, asked, observed, other) in [
        ("$lowercase(P)", json!("A(b"), json!("a(b"), json!("b")),
        ("$nothing(P) $OR $uppercase(P) $OR Id & P", json!("a"), json!("ida"), json!("id")),
        ("P & ' $OR '", json!("a"), json!("a $OR "), json!("b")),
        (r"'arn:.+:key\/' & P", json!("1"), json!("arn:aws:key/1"), json!("arn:aws:key/12")),
        ("P * 2", json!(2), json!(4), json!(5)),
        ("$sort(P)", json!([2, 1]), json!([1, 2]), json!([1, 3])),
    ] {
        assert_eq!(unmet(source, asked.clone(), observed), (vec![], String::new()), "{source}");
        assert!(!unmet(source, asked, other).0.is_empty(), "{source}");
    }
}

#[test]
fn items_of_a_set_are_transformed_one_by_one() {
    let top = json!({ "propertyTransform": { "/properties/P/*/Name": "$lowercase(Name)" } });
    let schema = schema_with(set_of(json!({})), top);
    let [asked, met, unmet] =
        [["A", "B"], ["b", "a"], ["a", "a"]].map(|names| json!({ "P": names.map(|name| json!({ "Name": name })) }));
    assert_eq!(schema.unmet_after_transforms(&asked, &met).0, []);
    assert_ne!(schema.unmet_after_transforms(&asked, &unmet).0, []);
}

#[test]
fn an_expression_may_name_a_nested_property_from_the_top() {
    let schema = schema_with(json!({}), json!({ "propertyTransform": { "/properties/P/Key": "$lowercase(P.Key)" } }));
    let [asked, observed] = ["A", "a"].map(|key| json!({ "P": { "Key": key } }));
    assert_eq!(schema.unmet_after_transforms(&asked, &observed).0, []);
}

#[test]
fn an_expression_that_cannot_be_evaluated_leaves_the_difference_and_says_why() {
    for (source, why) in [
        ("$lowercase(P", "does not parse"),
        (&"(".repeat(4096), "does not parse"),
        (&"(".repeat(4097), "longer than 4096"),
        ("$error(P)", "D3137"),
        ("($f := function($n) { 1 + $f($n) }; $f(1))", "deeper than"),
        ("($f := function($n) { $f($n) }; $f(1))", "takes longer"),
    ] {
        let (paths, reason) = unmet(source, json!("secret"), json!("b"));
        assert_eq!(paths, ["/P"]);
        assert!(reason.contains("/properties/P") && reason.contains(why) && !reason.contains("secret"), "{reason}");
    }
}
