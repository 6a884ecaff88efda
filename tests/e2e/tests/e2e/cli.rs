//! `cargo cfn`, on the real handlers and on one that misbehaves to order.

mod context;
mod contract;
mod host;
mod invoke;
mod lint;
mod package;
mod reports;
pub mod script;

use std::{fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use self::script::{MANIFEST, Script};
use crate::common::cfn;

/// What a command printed.
pub struct Ran {
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn hides(&self, text: &str) -> &Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{}{}", self.stdout, self.stderr);
        self
    }
}

/// Runs a command that must exit with `status`.
#[track_caller]
pub fn run(command: &mut Command, status: i32) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    Ran { stdout, stderr }
}

#[test]
fn the_example_passes_the_contract_checks() {
    run(&mut cfn(&["test", "-p", "approval-rule-template"]), 0)
        .prints("PASS inputs_1::create_create")
        .prints(" 0 failed");
}

#[test]
fn state_lasts_between_commands_so_an_id_alone_finds_a_renamed_template() {
    let dir = TempDir::new().unwrap();
    let invoke = |action: &str, model: &Value, status| {
        let file = dir.path().join("model.json");
        fs::write(&file, model.to_string()).unwrap();
        let mut command = cfn(&["invoke", "-p", "approval-rule-template", action, "-", "--state-dir"]);
        run(command.arg(dir.path().join("state")).stdin(fs::File::open(file).unwrap()), status).json()
    };
    let statement = json!({"Type": "Approvers", "NumberOfApprovalsNeeded": 2});
    let content = json!({"Version": "2018-11-08", "Statements": [statement]});
    let id = invoke("CREATE", &json!({"Name": "a", "Content": content}), 0)["resourceModel"]["Id"].clone();
    let key = json!({"Id": id});

    invoke("UPDATE", &json!({"Id": id, "Name": "b", "Content": content}), 0);
    let read = &invoke("READ", &key, 0)["resourceModel"];
    assert_eq!((&read["Name"], &read["Content"]), (&json!("b"), &content));
    assert_eq!(invoke("LIST", &json!({}), 0)["resourceModels"][0]["Id"], id);
    invoke("DELETE", &key, 0);
    assert_eq!(invoke("READ", &key, 1)["errorCode"], "NotFound");
}

#[test]
fn a_saved_schema_is_checked_by_value() {
    let script = Script::new(&[""]);
    let saved = MANIFEST.with_file_name("plain/example-test-scripted.json");
    let _ = fs::remove_file(&saved);
    let schema = |args: &[&str], status| run(script.cfn("plain", &["schema"]).args(args), status);
    assert_eq!(schema(&[], 0).json(), script::schema());
    schema(&["--check"], 1).says("cargo cfn schema -p plain --write");
    schema(&["--write"], 0);
    schema(&["--check"], 0);

    fs::write(&saved, format!("\u{feff}{}\r\n", script::schema())).unwrap();
    schema(&["--check"], 0);
    fs::write(&saved, script::schema().to_string().replace("integer", "number")).unwrap();
    schema(&["--check"], 1).says("out of date at /properties/Size/type");
}

#[test]
fn a_wrong_call_exits_with_2_and_names_the_cause() {
    run(&mut cfn(&["test", "-p", "absent"]), 2).says("no package `absent`").says("approval-rule-template");
    run(&mut cfn(&["schema"]), 2).says("name a package with -p");
    run(&mut cfn(&["cfn", "invoke", "-p", "widget", "DESTROY"]), 2).says("expected CREATE");
    run(&mut cfn(&["invoke", "-p", "widget", "CREATE"]), 2).says("needs a FILE");
    run(&mut cfn(&["invoke", "-p", "widget", "CREATE", "absent.json"]), 2).says("cannot read absent.json");

    let script = Script::new(&[""]);
    for (content, cause) in [
        (&b"{\n  \"Name\" 1}"[..], "line 2 column 10"),
        (b"[]", "must hold a JSON object"),
        (b"{\"Name\": \"\xe9\"}", "not valid UTF-8"),
        (b"{\"desiredResourceState\": 1}", "must be an object"),
    ] {
        let file = script.write("bad.json", content);
        run(&mut script.cfn("plain", &["invoke", "CREATE", &file]), 2).says("bad.json").says(cause);
    }
    run(&mut script.cfn("plain", &["invoke", "LIST", "--endpoint-url", "127.0.0.1"]), 2).says("http://");
    assert!(script.events().is_empty());
}
