//! The same type, under each command of `cargo cfn`.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Cloud, assert_clean, configuration, failures, secret, vault};
use crate::{
    cli::{Ran, run},
    common::{binary, cfn, with},
};

struct Desk {
    dir: TempDir,
    url: String,
}

impl Desk {
    async fn new() -> Self {
        let desk = Self { dir: TempDir::new().unwrap(), url: Cloud::start().await.1 };
        desk.write("configuration.json", configuration());
        // A Cargo that has built it already: on its own it would need other features, and minutes.
        let built = json!({
            "reason": "compiler-artifact", "package_id": "", "executable": binary("blabber"), "fresh": true,
            "target": { "name": "blabber", "kind": ["bin"], "src_path": "" }, "features": [], "filenames": [],
            "profile": { "opt_level": "0", "debug_assertions": true, "overflow_checks": true, "test": false },
        });
        let cargo = format!("#!/bin/sh\n[ $1 = build ] || exec '{}' \"$@\"\necho '{built}'", env!("CARGO"));
        fs::set_permissions(desk.write("cargo", cargo), fs::Permissions::from_mode(0o700)).unwrap();
        desk
    }

    fn path(&self, name: &str) -> String {
        self.dir.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, content: impl ToString) -> String {
        fs::write(self.path(name), content.to_string()).unwrap();
        self.path(name)
    }

    #[track_caller]
    fn run(&self, arguments: &[&str], status: i32) -> Ran {
        let mut command = cfn(arguments);
        command.args(["-v", "-p", "unruly", "--endpoint-url", &self.url]).env("CARGO", self.path("cargo"));
        command.args(["--type-configuration", &self.path("configuration.json")]).env("RUST_BACKTRACE", "0");
        if arguments[0] != "test" {
            command.args(["--state-dir", &self.path("state")]);
        }
        let ran = run(&mut command, status);
        assert_clean(&ran.stdout);
        assert_clean(&ran.stderr);
        ran
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn invoke_import_and_the_context_store_show_no_secret() {
    let desk = Desk::new().await;
    desk.run(&["invoke", "CREATE", &desk.write("model.json", vault("a", None))], 0).says("****");
    for (model, reason) in failures() {
        desk.run(&["invoke", "CREATE", &desk.write("model.json", model)], 1).prints(reason);
    }
    desk.run(&["context", "export"], 0).prints("nothing secret").prints("****");
    desk.run(&["import", "--stack", "s", "--id", "a", "--out", &desk.path("out")], 0);
    let template = fs::read_to_string(desk.path("out/template.yaml")).unwrap();
    assert!(template.contains("ann"), "{template}");
    assert_clean(&template);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stack_shows_no_secret() {
    let desk = Desk::new().await;
    let stack = |command: &str, model: Value, status| {
        let template = json!({ "Resources": { "V": { "Type": "Example::Test::Vault", "Properties": model } } });
        desk.run(&["stack", command, &desk.write("template.json", template), "--stack", "s"], status)
    };
    stack("apply", vault("a", None), 0);
    let users = json!([{ "Name": "bob", "Password": secret("bob") }]);
    let changed = with(vault("a", Some("Panic")), json!({ "Users": users, "Keys": { secret("name"): [] } }));
    stack("plan", changed, 0).prints("bob").prints("****");
    stack("apply", with(vault("a", Some("Panic")), json!({ "Users": users })), 1).says("****");
    desk.run(&["stack", "drift", "--stack", "s"], 0);
    desk.run(&["stack", "destroy", "--stack", "s"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_report_of_a_failed_test_shows_a_secret() {
    let desk = Desk::new().await;
    let (inputs, junit) = (desk.path(""), desk.path("junit.xml"));
    desk.write("inputs_1_create.json", vault("a", None));
    desk.write("inputs_1_update.json", vault("a", Some("Refuse")));
    for choice in
        [&["update_read"][..], &["--crash", "--case", "inputs_1::update::store.PutItem.1::kill_after::redeliver"]]
    {
        let ran = desk.run(&[&["test", "--inputs", &inputs, "--json", "--junit", &junit], choice].concat(), 1);
        ran.prints("****").says("****");
        let report = fs::read_to_string(&junit).unwrap();
        assert!(report.contains("****"), "{report}");
        assert_clean(&report);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_writes_no_configuration() {
    let desk = Desk::new().await;
    // Without its symbols the binary is quick to zip.
    run(Command::new("strip").arg(binary("blabber")).args(["-o", &desk.path("binary")]), 0);
    let mut submit = cfn(&["submit", "--dry-run", "--custom-resource", "-p", "unruly", "--region", "us-east-1"]);
    submit.args(["--binary", &desk.path("binary"), "--configuration", &desk.path("configuration.json")]);
    let ran = run(submit.args(["--output", &desk.path("out")]), 0);
    assert_clean(&ran.prints("function-Example-Test-Vault.yaml").stderr);
    for file in ran.stdout.lines() {
        assert_clean(&String::from_utf8_lossy(&fs::read(file).unwrap()));
    }
}
