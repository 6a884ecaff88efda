//! `cargo cfn lint`, and the check `schema_lint`.

use std::fs;

use serde_json::json;

use super::{
    run,
    script::{self, Script},
};
use crate::common::{cfn, root, with};

const FLAWED: &str = r#"{
  "typeName": "Example::Test::Flawed",
  "properties": {
    "Name": {"type": "string"},
    "Size": {
      "type": "integer",
      "readOnly": true
    },
    "Name": {"type": "string"},
    "A\u001b[2J": {"type": "string"}
  },
  "additionalProperties": false,
  "primaryIdentifier": [
    "/properties/Nmae"
  ]
}"#;

#[test]
fn the_examples_are_clean() {
    let schemas = fs::read_dir(root().join("schemas")).unwrap().map(|entry| entry.unwrap().path());
    run(cfn(&["lint"]).args(schemas), 0).says(": 0 errors, 0 warnings");
}

#[test]
fn a_finding_has_its_line_and_a_fix_however_the_file_was_saved() {
    let script = Script::new(&[""]);
    let lint = |content: &[u8]| run(&mut cfn(&["lint", &script.write("s.json", content)]), 1);
    let plain = lint(FLAWED.as_bytes());
    plain
        .prints("s.json:1: error[missing-keyword]: /description")
        .prints("s.json:7: error[unknown-keyword]: /properties/Size/readOnly")
        .prints("fix: List the property in `readOnlyProperties`.")
        .prints("s.json:9: error[duplicate-key]: /properties/Name")
        .prints("s.json:10: error[invalid-name]: /properties/A\\u{1b}[2J")
        .prints("s.json:14: error[broken-pointer]: /primaryIdentifier/0");
    let windows = format!("\u{feff}{}", FLAWED.replace('\n', "\r\n"));
    assert_eq!(lint(windows.as_bytes()).stdout, plain.stdout);
    assert_eq!(lint(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).stdout, plain.stdout);
}

#[test]
fn warnings_pass_a_bad_file_fails_and_a_missing_one_is_a_wrong_call() {
    let script = Script::new(&[""]);
    let warned = script.write("warned.json", script::schema().to_string());
    run(&mut cfn(&["lint", &warned]), 0).prints("warning[incomplete-tagging]").says("1 file: 0 errors");
    for (content, complaint) in [
        ("{\n// why\n}", "bad.json:2: error[invalid-json]"),
        ("{\"a\": 1,\n}", "bad.json:2: error[invalid-json]"),
        ("", "bad.json:1: error[invalid-json]"),
        ("[]", "must be an object"),
    ] {
        run(&mut cfn(&["lint", &script.write("bad.json", content), &warned]), 1)
            .prints(complaint)
            .prints("warned.json");
    }
    run(&mut cfn(&["lint", "absent.json"]), 2).says("cannot read absent.json");
    run(&mut cfn(&["lint", &warned, "--against", &script.write("old.json", "{}")]), 2).says("not a usable");
}

#[test]
fn a_breaking_change_fails_both_lint_and_test() {
    let (script, new) = (Script::new(&[""]), "schemas/example-codecommit-approvalruletemplate.json");
    let text = fs::read_to_string(root().join(new)).unwrap();
    let old = script.write("old.json", text.replace("\"maxLength\": 1000", "\"maxLength\": 2000"));
    let complaint = "error[narrowed]: /properties/Description/maxLength: was 2000";
    run(&mut cfn(&["lint", new, "--against", &old]), 1).prints(complaint);
    run(&mut cfn(&["lint", &old, "--against", new]), 0).says("0 errors, 0 warnings");
    run(&mut cfn(&["test", "-p", "approval-rule-template", "--against", &old]), 1)
        .prints(complaint)
        .prints(" 1 failed");
}

#[test]
fn the_contract_check_fails_on_an_error_and_remarks_on_a_warning() {
    let script = Script::new(&[""]);
    let test = |status| run(&mut script.cfn("plain", &["test", "schema_lint"]), status);
    test(0).prints("PASS schema_lint").prints("warning[no-permissions]");
    script.describe(&with(script::schema(), json!({"writeOnlyProperties": ["/properties/Pasword"]})));
    test(1).prints("FAIL schema_lint").prints("/properties/Pasword names no property");
}
