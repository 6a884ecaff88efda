//! What a stack does with resources that it did not make.

use serde_json::{Value, json};

use super::bench::{Bench, schema};
use crate::{cli::run, common::with};

fn holding(changes: Value, item: Value) -> Bench {
    let bench = Bench::with_schema(changes);
    bench.service().items.insert("a-0".into(), with(json!({"Id": "a-0", "Name": "a"}), item));
    bench
}

fn written(bench: &Bench, name: &str) -> String {
    bench.script.lines(&format!("out/{name}")).join("\n") + "\n"
}

#[test]
fn a_write_only_value_is_asked_for_later_and_survives_a_rollback() {
    let bench = holding(json!({"required": ["Name", "Password"]}), json!({}));
    run(&mut bench.import(&["a-0"]), 0).says("--parameter APassword=");
    bench.run("drift", 0);
    let text = written(&bench, "template.yaml");
    bench.apply(&text, 2).says("APassword");

    let failing = "Resources:\n  Z: {Type: 'Example::Test::Item', DependsOn: A, \
                   Properties: {Name: z, Note: refuse, Password: !Ref APassword}}\n";
    let words = ["apply", "--parameter", "APassword=hunter22"];
    bench.run_on(&text.replace("Resources:\n", failing), &words, 1).says("rolled back").hides("hunter22");
    assert_eq!(bench.operations(), ["UPDATE A a-0", "CREATE Z"]);
    assert_eq!(bench.sent(0)["resourceProperties"], json!({"Id": "a-0", "Name": "a", "Password": "hunter22"}));
    assert_eq!(bench.sent(0)["previousResourceProperties"], json!({"Id": "a-0", "Name": "a"}));
    bench.run("show", 0).hides("hunter22");

    bench.run_on(&text, &["apply", "--parameter", "APassword=other-one"], 0);
    assert_eq!(bench.sent(0)["resourceProperties"]["Password"], "other-one");
    bench.run("destroy", 0);
    assert_eq!(bench.ids(), ["a-0"]);
}

#[test]
fn a_composite_identifier_is_taken_joined_or_as_json() {
    let composite = json!({"primaryIdentifier": ["/properties/Id", "/properties/Name"]});
    for (name, id) in [("007", "a-0|007"), ("x|y", r#"{"Name":"x|y","Id":"a-0"}"#)] {
        let bench = holding(composite.clone(), json!({"Name": name}));
        run(&mut bench.import(&["a-0"]), 2).says("is no identifier");
        run(&mut bench.import(&[id]), 0);
        let entries: Value = serde_json::from_str(&written(&bench, "resources-to-import.json")).unwrap();
        assert_eq!(entries[0]["ResourceIdentifier"], json!({"Id": "a-0", "Name": name}));
        bench.run("drift", 0);
        assert_eq!(bench.sent(0)["resourceProperties"], json!({"Id": "a-0", "Name": name}));
        run(&mut bench.import(&[id]), 0).says("nothing to import");
    }
}

#[test]
fn a_name_that_cannot_be_a_primary_identifier_is_not_tried_as_one() {
    let properties = with(schema()["properties"].clone(), json!({"Id": {"type": "string", "pattern": "-[0-9]$"}}));
    let changes = json!({"properties": properties, "additionalIdentifiers": [["/properties/Name"]]});
    let bench = holding(changes, json!({}));
    run(&mut bench.import(&["absent"]), 1).says("found no");
    assert_eq!(bench.operations().len(), 1);
    assert_eq!(bench.sent(0)["resourceProperties"], json!({"Name": "absent"}));
}

#[test]
fn numbers_and_free_form_values_show_no_drift_until_they_change() {
    let more = json!({"Policy": {"type": "object"}, "Ratio": {"type": "number"}});
    let policy = json!({"n": 1, "on": true, "text": "007", "list": [1.5, "no", {}]});
    let item = json!({"Size": i64::MAX, "Ratio": 1e-7, "Policy": policy});
    let bench = holding(json!({"properties": with(schema()["properties"].clone(), more)}), item);
    run(&mut bench.import(&["a-0"]), 0);
    bench.run("drift", 0);
    bench.service().items.get_mut("a-0").unwrap()["Size"] = json!(i64::MAX - 1);
    bench.service().items.get_mut("a-0").unwrap()["Policy"]["text"] = json!("7");
    bench.run("drift", 1).prints("/Size").prints("/Policy/text").hides("/Policy/n");
}
