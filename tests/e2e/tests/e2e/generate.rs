//! `cargo cfn generate`. `generate/awkward.rs` is its output, which is compiled here and must stay current.

#[rustfmt::skip]
pub mod awkward;

use std::{fs, process::Output};

use cfn_resource::{Provider, prelude::*};
use cfn_resource_schema::{Schema, drop_nulls};
use serde_json::{Value, json};

use self::awkward::{Rule, RuleKey};
use crate::common::{cfn, root, with};

const SCHEMA: &str = include_str!("generate/awkward.json");

struct Rules;

impl Resource for Rules {
    type Model = Rule;
    type Context = ();
    type Callback = ();

    async fn read(&self, _: &ReadCx<Self>, key: &RuleKey) -> Result<Option<Rule>> {
        let RuleKey::Primary { scope_id, name } = key else { return Ok(None) };
        Ok(Some(serde_json::from_value(json!({ "Name": name, "Scope": { "Id": scope_id }, "Type": "found" }))?))
    }

    async fn create(&self, _: &mut Cx<Self>, _: &Rule) -> Result<Progress<Self>> {
        Ok(Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &Rule) -> Result<Progress<Self>> {
        Ok(Progress::Done)
    }
}

fn original() -> Value {
    serde_json::from_str(SCHEMA).unwrap()
}

fn derived() -> Value {
    Provider::new(Rules).unwrap().schema().clone()
}

fn rule(properties: Value) -> Value {
    with(json!({ "Name": "a", "Scope": { "Id": "s" }, "Token": "t" }), properties)
}

fn assert_comes_back(properties: Value) {
    let model = rule(properties);
    Schema::new(derived()).unwrap().validate_input(&model).unwrap();
    let mut back = serde_json::to_value(Rule::deserialize(&model).unwrap()).unwrap();
    drop_nulls(&mut back);
    assert_eq!(back, model);
}

fn generate(schema: &Value, arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("schema.json"), format!("\u{feff}{schema:#}").replace('\n', "\r\n")).unwrap();
    cfn(&["generate", "schema.json"]).args(arguments).current_dir(folder.path()).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn the_compiled_module_is_what_the_command_prints() {
    let output = generate(&original(), &[]);
    assert_eq!(text(&output.stdout), include_str!("generate/awkward.rs"), "{}", text(&output.stderr));
    assert!(text(&output.stderr).contains("/properties/Arn is read-only, so it is no longer required"));
    assert!(text(&output.stderr).contains("it is now /properties/Members/*/Password"));
}

#[test]
fn keywords_and_colliding_names_keep_their_wire_names() {
    assert_comes_back(json!({ "Type": "a", "Match": "a-b", "Self": true, "VPCId": "1", "VpcId": "2", "x-y": "3" }));
    ["a_b", "", "1x", "Self"].into_iter().for_each(|value| assert_comes_back(json!({ "Match": value })));
}

#[test]
fn both_forms_of_a_property_with_two_types_come_back_as_they_went_in() {
    assert_comes_back(json!({ "Policy": { "Version": 1 } }));
    assert_comes_back(json!({ "Policy": "{\"Version\": 1}" }));
}

#[test]
fn a_set_of_objects_comes_back_whole() {
    assert_comes_back(json!({ "Members": [{ "Name": "b", "Password": "p" }, { "Name": "a" }, { "Name": "b" }] }));
    let schema = Schema::new(derived()).unwrap();
    let members = |names: [&str; 2]| json!({ "Members": names.map(|name| json!({ "Name": name })) });
    assert!(schema.changes(&members(["a", "b"]), &members(["b", "a"])).is_empty());
}

#[test]
fn maps_one_ofs_and_recursion_come_back() {
    assert_comes_back(json!({ "Limits": { "cpu": 5_000_000_000_u64 } }));
    assert_comes_back(json!({ "Condition": { "Not": { "All": [{ "Equals": "a" }, { "Not": { "Equals": "b" } }] } } }));
    assert_comes_back(json!({ "Target": { "Host": "h" } }));
    assert_comes_back(json!({ "Target": { "Host": "h", "Port": 1, "Path": "/" } }));
}

#[test]
fn the_derived_schema_refuses_what_the_original_does() {
    let schemas = [original(), derived()].map(|schema| Schema::new(schema).unwrap());
    let accepted = |model: &Value| {
        let with_arn = with(model.clone(), json!({ "Arn": "a" }));
        [schemas[0].validate_input(&with_arn).is_ok(), schemas[1].validate_input(model).is_ok()]
    };
    assert_eq!(accepted(&rule(json!({}))), [true, true]);
    assert_eq!(accepted(&json!({ "Name": "a", "Scope": { "Id": "s" } })), [false, false]);
    for properties in [
        json!({ "Name": "A" }),
        json!({ "Name": "abcdefghi" }),
        json!({ "Match": "ab" }),
        json!({ "Policy": 1 }),
        json!({ "Limits": { "CPU": 1 } }),
        json!({ "Limits": { "cpu": 5_000_000_001_u64 } }),
        json!({ "Members": [{ "Name": "a" }, { "Name": "a" }] }),
        json!({ "Condition": { "Equals": "a", "All": [] } }),
        json!({ "Target": { "Host": "h", "Port": 1 } }),
        json!({ "Scope": { "Id": "s", "Zone": "z", "Region": "r" } }),
        json!({ "VPCId": "1" }),
    ] {
        assert_eq!(accepted(&rule(properties.clone())), [false, false], "{properties}");
    }
}

#[test]
fn the_derived_schema_keeps_identifiers_lists_and_handlers() {
    let (original, derived) = (original(), derived());
    for keyword in [
        "primaryIdentifier",
        "additionalIdentifiers",
        "readOnlyProperties",
        "createOnlyProperties",
        "handlers",
        "tagging",
        "propertyTransform",
        "typeConfiguration",
    ] {
        assert_eq!(derived[keyword], original[keyword], "{keyword}");
    }
    assert_eq!(derived["writeOnlyProperties"], json!(["/properties/Members/*/Password", "/properties/Token"]));
}

#[tokio::test]
async fn read_gets_a_nested_identifier() {
    let model = json!({ "Name": "a", "Scope": { "Id": "s" } });
    let event = json!({
        "action": "READ",
        "awsAccountId": "123456789012",
        "region": "us-east-1",
        "bearerToken": "bearer-token",
        "resourceType": "Example::Test::Rule",
        "requestData": { "resourceProperties": model, "typeConfiguration": { "Url": "https://example.com" } },
    });
    let answer = Provider::new(Rules).unwrap().handle(&event, Default::default()).await;
    assert_eq!(answer["resourceModel"], with(model, json!({ "Type": "found" })), "{answer}");
}

#[test]
fn a_reserved_name_is_replaced() {
    let schema = with(original(), json!({ "typeName": "AWS::Test::Role" }));
    let output = generate(&schema, &[]);
    assert!(text(&output.stdout).contains("pub struct TestRole {"));
    assert!(text(&output.stderr).contains("so the type is Example::Test::Role"));
    assert!(text(&generate(&schema, &["--type-name", "Acme::Ab::Cd"]).stdout).contains("type_name = \"Acme::Ab::Cd\""));
    assert_eq!(generate(&schema, &["--type-name", "AWS::Ab::Cd"]).status.code(), Some(2));
}

#[test]
fn a_broken_schema_is_refused_with_its_cause() {
    let named = |schema: Value| json!({ "properties": { "Name": schema }, "primaryIdentifier": ["/properties/Name"] });
    for (changes, cause) in [
        (json!({ "properties": 1 }), "no `properties`"),
        (json!({ "typeName": "Rule" }), "is no type name"),
        (json!({ "primaryIdentifier": ["/properties/Nothing"] }), "names no property"),
        (named(json!({ "$ref": "#/definitions/Nothing" })), "leads nowhere"),
        (named(json!({ "$ref": "#/properties/Name" })), "in a circle"),
        (named(json!({ "type": "String" })), "`type` \"String\""),
        (named(json!({ "type": "array", "items": { "$ref": "#/properties/Name" } })), "nothing but itself"),
    ] {
        let output = generate(&with(original(), changes), &[]);
        assert_eq!((output.status.code(), text(&output.stdout)), (Some(2), ""), "{cause}");
        assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
}

#[test]
fn several_schemas_go_to_a_folder_and_overwrite_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["schemas/example-ssm-secureparameter.json", "tests/e2e/tests/e2e/generate/awkward.json"];
    let run = |more: &[&str]| {
        cfn(&["generate", "--out"])
            .arg(folder.path())
            .args(files.map(|it| root().join(it)))
            .args(more)
            .output()
            .unwrap()
    };
    let (first, second) = (folder.path().join("example_ssm_secureparameter.rs"), folder.path().join("awkward.rs"));
    fs::write(&second, "mine").unwrap();
    assert_eq!(run(&[]).status.code(), Some(2));
    assert_eq!((first.exists(), fs::read_to_string(&second).unwrap().as_str()), (false, "mine"));
    assert!(run(&["--force"]).status.success());
    assert!(fs::read_to_string(first).unwrap().contains("pub struct SecureParameter {"));
    assert_eq!(fs::read_to_string(second).unwrap(), include_str!("generate/awkward.rs"));
}
