//! `cargo cfn test`: its reports, and its ways to reach a handler.

use std::{
    fs,
    process::{Child, Command},
};

use serde_json::json;
use tempfile::TempDir;
use xml::{EventReader, reader::XmlEvent};

use super::{
    Ran, run,
    script::{Script, eventually, failure, respond, success},
};
use crate::common::{binary, cfn, root, serve};

const SECRET: &str = "open<&>sesame";

/// A check first makes sure that the resource is not there yet.
fn scripted(lines: &[String]) -> Script {
    let script = Script::new(&[&[failure("NotFound")], lines].concat());
    script.write("inputs_1_create.json", r#"{"Name": "{{name}}", "Size": 1, "Password": "{{password}}"}"#);
    script.write("inputs_1_update.json", r#"{"Name": "{{name}}", "Size": 2}"#);
    script
}

fn test(script: &Script, arguments: &[&str]) -> Command {
    let password = format!("password={SECRET}");
    let mut command = script.cfn("plain", &["test", "--inputs", &script.path(""), "--value", &password]);
    command.args(arguments);
    command
}

fn sized(size: u8) -> String {
    success(json!({"Name": "a", "Size": size}))
}

fn deleted() -> String {
    respond(json!({"status": "SUCCESS"}))
}

fn working() -> String {
    let model = json!({"Name": "a", "Size": 1});
    respond(json!({"status": "IN_PROGRESS", "resourceModel": model, "callbackDelaySeconds": 1, "callbackContext": {}}))
}

/// The names of the elements and all text in a file, which must be well-formed.
fn read_xml(path: &str) -> (Vec<String>, String) {
    let (mut names, mut text) = (Vec::new(), String::new());
    for event in EventReader::new(fs::File::open(path).unwrap()) {
        match event.unwrap() {
            XmlEvent::StartElement { name, attributes, .. } => {
                names.push(name.local_name);
                text.extend(attributes.into_iter().map(|attribute| attribute.value));
            }
            XmlEvent::Characters(characters) => text += &characters,
            _ => {}
        }
    }
    (names, text)
}

#[test]
fn a_failure_is_explained_in_every_format_without_its_secret() {
    let mut lines = vec![working(); 20];
    lines.push(format!("say got {SECRET}\tsay ]]> <a b=\"&\"> \u{1}\u{ffff}\u{1b}[2J end\t{}", sized(7)));
    lines.push(deleted());
    let script = scripted(&lines);
    let junit = script.path("junit.xml");
    let arguments = ["inputs_1::create_delete", "--value", "name=a", "--json", "--junit", &junit];
    let ran = run(&mut test(&script, &arguments), 1);
    ran.hides("sesame").hides("\u{1b}").says("error[inputs_1::create_delete]: ").says(" rule: ").says(" help: ");
    ran.says("at: /Size\n         expected 1\n            found 7").says("| got ****").says("15 more invocations");

    let (document, (elements, text)) = (ran.json(), read_xml(&junit));
    assert_eq!((&document["passed"], &document["failed"]), (&json!(0), &json!(1)));
    assert_eq!(document["checks"][0]["differences"], json!([{"path": "/Size", "expected": "1", "found": "7"}]));
    assert_eq!(elements, ["testsuites", "testsuite", "testcase", "failure"]);
    assert!(text.contains("]]> <a b=\"&\"> \u{fffd} end") && !text.contains("sesame"), "{text}");

    let script = scripted(&lines);
    run(test(&script, &arguments[..3]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"), 1).prints("\u{1b}[31mFAIL");
}

#[test]
fn a_wrong_call_reaches_no_handler() {
    let script = scripted(&[deleted()]);
    let wrong = |arguments: &[&str]| run(test(&script, &["--value", "name=a"]).args(arguments), 2);
    wrong(&["no_such_check"]).says("no check has `no_such_check`");
    wrong(&["--aws", "--crash"]).says("cannot be used with");
    wrong(&["--value", "sesame"]).says("NAME=VALUE").hides("sesame");
    wrong(&["--junit", &script.path("absent/junit.xml")]).says("cannot write");
    run(&mut test(&script, &[]), 2).says("--value name=");
    let schema = script.write("schema.json", "{}");
    let program = |command| run(&mut cfn(&["test", "--command", command, "--schema", &schema]), 2);
    program("no-such-program").says("`no-such-program` is not a program");
    program("sh 'open").says("unfinished quote");
    program("sh").says("schema.json is not a usable resource schema");
    assert!(script.events().is_empty());
}

#[test]
fn a_seed_repeats_the_unique_value() {
    let script = scripted(&[failure("InvalidRequest")]);
    script.write("inputs_1_create.json", r#"{"Name": "{{unique}}"}"#);
    script.write("inputs_1_update.json", r#"{"Name": "{{unique}}"}"#);
    let [first, again, other] = ["1", "1", "2"].map(|seed| {
        let seen = script.events().len();
        run(&mut test(&script, &["create_delete", "--seed", seed]), 1);
        script.events()[seen]["requestData"]["resourceProperties"]["Name"].clone()
    });
    assert!(first == again && first != other, "{first} {again} {other}");
}

#[tokio::test(flavor = "multi_thread")]
async fn any_program_is_tested_from_a_folder_without_a_cargo_project() {
    let (dir, service) = (TempDir::new().unwrap(), stand_ins::Server::start().await);
    let handler = binary("approval-rule-template");
    let description = run(Command::new(&handler).arg("--describe"), 0).json();
    fs::write(dir.path().join("schema.json"), description["schema"].to_string()).unwrap();
    let program = format!("sh -c 'exec \"$0\"' '{}'", handler.display());
    let test = |arguments: &[&str]| {
        let mut command = cfn(&["test", "--command", &program, "--schema", "schema.json", "--inputs"]);
        command.arg(root().join("examples/approval-rule-template/inputs")).args(["--endpoint-url", service.url()]);
        run(command.args(arguments).current_dir(&dir), 0)
    };
    test(&["create_read"]).prints("PASS inputs_1::create_read").hides("delete_delete");
    test(&["--crash", "--case", "inputs_1::create::store.PutItem.1::kill_after"]).prints("PASS").prints(" 0 failed");
}

/// `test --aws`, with STS and CloudFormation on loopback. The export `name` is on the second page.
async fn in_account(script: &Script, arguments: &[&str]) -> Command {
    let answer = async |body: String| {
        let (action, result) = match &body {
            _ if body.contains("GetCallerIdentity") => ("GetCallerIdentity", "<Account>444455556666</Account>"),
            _ if body.contains("NextToken") => {
                ("ListExports", "<Exports><member><Name>name</Name><Value>a</Value></member></Exports>")
            }
            _ => ("ListExports", "<Exports/><NextToken>2</NextToken>"),
        };
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>")
    };
    let mut command = test(script, arguments);
    command.args(["--aws", "--region", "eu-north-1"]);
    command.env("AWS_ENDPOINT_URL", serve(axum::Router::new().fallback(answer)).await);
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn in_an_account_exports_fill_placeholders_and_leftovers_are_named() {
    let script = scripted(&[sized(7), failure("AccessDenied")]);
    let ran = run(&mut in_account(&script, &["inputs_1::create_delete", "--json"]).await, 1);
    ran.says("444455556666 in eu-north-1").says("not removed").hides("sesame").hides("dummy-secret-key");
    assert_eq!(ran.json()["leftovers"].as_array().unwrap().len(), 1);
    let events = script.events();
    assert_eq!(events[0]["awsAccountId"], "444455556666");
    assert_eq!(events[1]["requestData"]["resourceProperties"]["Name"], "a");
    assert_eq!(events[2]["action"], "DELETE");
}

#[tokio::test(flavor = "multi_thread")]
async fn exports_are_not_listed_when_every_placeholder_has_a_value() {
    let script = scripted(&[sized(1), deleted()]);
    let test = async |arguments: &[&str], status| {
        let mut command = in_account(&script, arguments).await;
        let refusal = serve(axum::Router::new()).await;
        run(command.arg("inputs_1::create_delete").env("AWS_ENDPOINT_URL_CLOUDFORMATION", refusal), status)
    };
    test(&[], 1).await.says("cannot list exports to find {{name}}");
    test(&["--value", "name=a"], 0).await.prints("1 passed");
}

/// A run in an account that has had one Ctrl-C, in the middle of a Create.
struct Stopping<'a>(Child, &'a Script);

impl<'a> Stopping<'a> {
    async fn start(script: &'a Script) -> Self {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| fs::File::create(script.path(name)).unwrap());
        let mut command = in_account(script, &["create_", "--junit", &script.path("junit.xml")]).await;
        let stopping = Self(command.stdout(stdout).stderr(stderr).spawn().unwrap(), script);
        eventually("the Create is called back", || script.lines("events").len() > 2);
        stopping.interrupt();
        eventually("it says so", || script.lines("stderr").concat().contains("Ctrl-C again"));
        stopping
    }

    fn interrupt(&self) {
        run(Command::new("sh").args(["-c", "kill -s INT $0", &self.0.id().to_string()]), 0);
    }

    fn end(mut self) -> Ran {
        assert_eq!(self.0.wait().unwrap().code(), Some(130));
        assert!(read_xml(&self.1.path("junit.xml")).0.contains(&"error".into()));
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.1.lines(name).join("\n"));
        Ran { stdout, stderr }
    }
}

impl Drop for Stopping<'_> {
    fn drop(&mut self) {
        let _ = self.0.kill();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_in_an_account_cleans_up() {
    let script = scripted(&[working()]);
    let stopping = Stopping::start(&script).await;
    fs::rename(script.write("next", deleted()), script.path("script")).unwrap();
    stopping.end().prints("interrupted").hides("not removed");
    let events = script.events();
    assert_eq!(events.last().unwrap()["action"], "DELETE");
    let mut creates = events.iter().filter(|event| event["action"] == "CREATE");
    assert!(creates.all(|event| event["bearerToken"] == events[1]["bearerToken"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_ctrl_c_quits_and_says_what_is_left() {
    let script = scripted(&[working(), "hang".into()]);
    let stopping = Stopping::start(&script).await;
    stopping.interrupt();
    stopping.end().says("not removed").says("a (it may still exist)");
    script.assert_processes_ended(1);
}
