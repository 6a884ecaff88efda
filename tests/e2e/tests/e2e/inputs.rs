//! Input files as users save them, and the models that are drawn without any.

use std::fs;

use cfn_resource_schema::Schema;
use cfn_resource_testkit::contract::{Inputs, Placeholders, draw};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::with;

fn schema(properties: Value, more: Value) -> Schema {
    let base = json!({
        "typeName": "Example::Test::Thing",
        "properties": with(json!({ "Name": { "type": "string" }, "Size": { "type": "integer" } }), properties),
        "additionalProperties": false,
        "required": ["Name"],
        "primaryIdentifier": ["/properties/Name"],
        "handlers": { "update": {} },
    });
    Schema::new(with(base, more)).unwrap()
}

fn project(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
        fs::write(dir.path().join(name), text).unwrap();
    }
    dir
}

fn values() -> Placeholders {
    Placeholders::new("cn-north-1", "111122223333")
}

fn load(dir: &TempDir, schema: &Schema, values: &Placeholders) -> Result<Inputs, String> {
    Inputs::load(&dir.path().join("inputs"), schema, values).map(|mut sets| sets.remove(0)).map_err(|e| e.to_string())
}

#[test]
fn placeholders_are_filled_and_their_values_stay_text() {
    let text = json!({ "type": "string" });
    let schema = schema(json!({ "Arn": text, "Quoted": text, "Bare": text }), json!({}));
    let create = r#"{"Name": "n-{{unique}}", "Arn": "arn:{{partition}}:x:{{ region }}:{{account}}:\"",
        "Quoted": "{{my:Export-1}}", "Bare": {{my:Export-1}}, "Size": {{size}}}"#;
    let create = format!("\u{feff}{}", create.replace('\n', "\r\n"));
    let dir = project(&[("inputs/inputs_1_create.json", &create), ("inputs/inputs_1_update.json", "{}")]);
    let names = Inputs::placeholder_names(&dir.path().join("inputs")).unwrap();
    assert_eq!(Vec::from_iter(names), ["my:Export-1", "size"]);
    let error = load(&dir, &schema, &values()).unwrap_err();
    assert!(error.contains("inputs_1_create.json") && error.contains("--value size=VALUE"), "{error}");

    let awkward = "1, \"Size\": 9 \\ \n {{region}}";
    let run = || load(&dir, &schema, values().set("my:Export-1", awkward).set("size", "8")).unwrap();
    let inputs = run();
    let name = json!({ "Name": inputs.create["Name"] });
    let rest =
        json!({ "Arn": "arn:aws-cn:x:cn-north-1:111122223333:\"", "Quoted": awkward, "Bare": awkward, "Size": 8 });
    assert_eq!(inputs.create, with(rest, name.clone()));
    assert_eq!(inputs.update, name);
    assert_eq!((inputs.is_drawn, inputs.literals.len()), (false, 0));
    assert_ne!(run().create["Name"], name["Name"]);
}

#[test]
fn literals_are_named_by_file_and_path() {
    let create = r#"{"Name": "arn:aws:sns:eu-west-1:444455556666:a"}"#;
    let dir = project(&[("inputs/inputs_1_create.json", create), ("inputs/inputs_1_update.json", "{}")]);
    let literals = load(&dir, &schema(json!({}), json!({})), &values()).unwrap().literals;
    assert_eq!(literals.len(), 3);
    for (literal, kind) in literals.iter().zip(["region", "account", "partition"]) {
        assert!(literal.contains(&format!("inputs_1_create.json has a literal {kind} at /Name")), "{literal}");
    }
}

#[test]
fn drawn_models_fit_and_differ_only_where_an_update_may() {
    let properties = json!({
        "Id": { "type": "string" },
        "Code": { "type": "string", "pattern": "^(?!a)[\\w-.]+-\\d{3}$", "minLength": 30, "maxLength": 30 },
        "When": { "type": "string", "format": "date-time" },
        "Even": { "type": "integer", "exclusiveMinimum": 10, "maximum": 400, "multipleOf": 2 },
        "Set": { "type": "array", "uniqueItems": true, "minItems": 3, "items": { "enum": [1, 2, 3, 4, 5] } },
        "Map": { "patternProperties": { "^[A-Z]{3}$": { "type": "boolean" } }, "additionalProperties": false },
        "Either": { "properties": { "A": {}, "B": {} }, "oneOf": [{ "required": ["A"] }, { "required": ["B"] }] },
        "Tree": { "$ref": "#/definitions/Tree" },
    });
    let children = json!({ "type": "array", "items": { "$ref": "#/definitions/Tree" } });
    let more = json!({
        "definitions": { "Tree": { "properties": { "Kind": {}, "Label": {}, "Children": children } } },
        "readOnlyProperties": ["/properties/Id"],
        "createOnlyProperties": ["/properties/Tree/Kind"],
    });
    let (schema, dir) = (schema(properties, more), project(&[]));
    for seed in 0..20 {
        let Inputs { create, update, is_drawn, .. } = load(&dir, &schema, values().seed(seed)).unwrap();
        assert!(is_drawn && create.get("Id").is_none() && create["When"].as_str().unwrap().ends_with('Z'));
        assert_eq!(create, draw(&schema, seed).unwrap());
        assert_eq!((schema.validate_input(&create), schema.validate_input(&update)), (Ok(()), Ok(())));
        assert_eq!((&create["Name"], &create["Tree"]["Kind"]), (&update["Name"], &update["Tree"]["Kind"]));
        for name in ["Size", "Code", "When", "Even", "Set", "Map", "Either", "Tree"] {
            assert_ne!(create[name], update[name], "{name} with seed {seed}");
        }
    }
}

#[test]
fn overrides_supply_what_cannot_be_drawn() {
    let code = json!({ "type": "string", "pattern": "^(?=open-sesame$).*$" });
    let schema = schema(json!({ "Code": code }), json!({ "required": ["Code"] }));
    let overridden = |text| load(&project(&[("overrides.json", text)]), &schema, &values());
    let inputs =
        overridden(r#"{"CREATE": {"/Code": "open-sesame", "Name": "{{region}}"}, "UPDATE": {"/Size": "7"}}"#).unwrap();
    assert_eq!(inputs.update, json!({ "Code": "open-sesame", "Name": "cn-north-1", "Size": 7 }));
    for (text, message) in [
        ("{}", "cannot draw /Code"),
        (r#"{"CREATE": {"/Code": "open-sesame", "/Size": "big"}}"#, "/Size: it must be an integer"),
        (r#"{"CREATE": {"/Cod": 1}}"#, "overrides.json sets /Cod, which is no property"),
        (r#"{"Create": {}}"#, "only CREATE and UPDATE"),
    ] {
        let error = overridden(text).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
