//! Processes, the gateway and `serve`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    thread,
};

use cfn_resource_schema::{Action, Schema};
use cfn_resource_testkit::{
    ContextKind, Driver, Endpoint, Fault, Handler, Host, HostOptions, IdentifierKind, Request, StateDir,
};
use serde_json::json;

use super::{
    run,
    script::{MANIFEST, Script, eventually, failure, schema, success},
};
use crate::common::cfn;

/// A command in the background, ended when dropped.
struct Background(Child);

impl Background {
    fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    fn address(&mut self) -> String {
        let url = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        url.strip_prefix("http://").unwrap().into()
    }

    fn signal(&mut self, name: &str) -> Option<i32> {
        if self.0.try_wait().unwrap().is_none() {
            run(Command::new("sh").args(["-c", "kill -s $0 $1", name, &self.0.id().to_string()]), 0);
        }
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.signal("TERM");
    }
}

/// The whole HTTP response to a Lambda invocation.
fn post(address: &str, event: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let head = "POST /2015-03-31/functions/Any/invocations HTTP/1.1\r\nhost: local\r\nconnection: close";
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{event}", event.len()).unwrap();
    let mut response = String::new();
    // The server may be stopped before it answers.
    let _ = stream.read_to_string(&mut response);
    response
}

fn after(moves: &str) -> String {
    format!("{moves}\t{}", success(json!({"Name": "a"})))
}

#[test]
fn a_handler_that_gives_no_answer_is_a_clear_failure() {
    for (moves, cause) in [
        ("say last words\texit", "ended without an answer (exit status: 3)"),
        ("say last words\thang", "did not answer within 2 s"),
        ("say last words\terror {\"errorType\": \"Boom\"}", "Lambda function error: {\"errorType\": \"Boom\"}"),
        ("say last words\tresponse <html>", "not JSON"),
    ] {
        let script = Script::new(&[moves]);
        run(script.invoke("READ", &json!({"Name": "a"})).args(["--timeout", "2"]), 1).says(cause).says("last words");
        script.assert_processes_ended(1);
    }
}

#[test]
fn a_process_that_ends_after_its_answer_is_replaced() {
    let script = Script::new(&[format!("{}\texit", failure("Throttling")), success(json!({"Name": "a"}))]);
    run(&mut script.invoke("CREATE", &json!({"Name": "a"})), 0);
    script.assert_processes_ended(2);
}

#[test]
fn the_handler_sees_none_of_the_users_aws_settings() {
    let script = Script::new(&[after("env AWS_PROFILE\tenv https_proxy\tenv AWS_REGION")]);
    let mut command = script.invoke("READ", &json!({"Name": "a"}));
    command.args(["--region", "eu-west-1"]).env("AWS_PROFILE", "production").env("https_proxy", "http://127.0.0.1:1");
    run(&mut command, 0).says("AWS_PROFILE=\n").says("https_proxy=\n").says("AWS_REGION=eu-west-1");
}

#[test]
fn without_an_endpoint_only_the_context_store_answers() {
    let script = Script::new(&[after("call\tstore {\"TableName\": \"other\"}")]);
    let configuration = script.write("configuration.json", r#"{"ContextTable": "other"}"#);
    run(script.invoke("READ", &json!({"Name": "a"})).args(["-v", "--type-configuration", &configuration]), 0)
        .says("dynamodb:DescribeTimeToLive 400\n")
        .says("Pass --endpoint-url")
        .says("dynamodb:DescribeTimeToLive 200 (context store)")
        .says("\"expires\"");
}

#[test]
fn the_service_shares_the_clock_and_ends_with_the_command() {
    let script = Script::new(&[failure("Throttling"), after("call")]);
    run(&mut script.cfn("served", &["invoke", "CREATE", &script.write("model.json", "{}")]), 0).says("offset 5000");
    script.assert_processes_ended(2);
}

#[test]
fn a_service_that_fails_to_start_shows_why_and_an_endpoint_url_replaces_it() {
    let script = Script::new(&[after("call")]);
    let invoke = || script.cfn("broken", &["invoke", "CREATE", &script.write("model.json", "{}")]);
    run(&mut invoke(), 1).says("exit status: 4").says("\nno licence");

    let other = Script::new(&[""]);
    let mut service = Command::new("cargo");
    service.args(["run", "-q", "-p", "served", "--manifest-path"]).arg(&*MANIFEST).args(["--", "--listen", "0"]);
    let mut service = Background::start(service.env("SCRIPT", other.path("")));
    eventually("the service listens", || !other.lines("ports").is_empty());
    let url = format!("http://{}/", other.lines("ports")[0]);
    run(invoke().args(["--endpoint-url", &url]), 0).says("offset 0");
    service.signal("TERM");
    run(invoke().args(["--endpoint-url", &url]), 0).says("got no answer from");
}

#[test]
fn a_signal_ends_the_handler_and_the_service() {
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let script = Script::new(&["hang"]);
        let mut invoke = Background::start(&mut script.cfn("served", &["invoke", "LIST"]));
        eventually("the handler has the event", || !script.lines("events").is_empty());
        assert_eq!(invoke.signal(signal), Some(status));
        script.assert_processes_ended(2);
    }
}

#[test]
fn the_service_ends_even_if_the_command_is_killed() {
    let script = Script::new(&[""]);
    let mut serve = Background::start(&mut script.cfn("served", &["serve", "--port", "0"]));
    serve.address();
    serve.signal("KILL");
    script.assert_processes_ended(1);
}

#[test]
fn commands_take_turns_with_one_state_folder() {
    let script = Script::new(&[[failure("Throttling"), after("say done")].join("\n").as_str(); 3]);
    let commands = [(); 3].map(|()| script.invoke("CREATE", &json!({"Name": "a"})));
    thread::scope(|scope| {
        for mut command in commands {
            scope.spawn(move || run(&mut command, 0));
        }
    });
    assert_eq!(script.offsets(), [0, 5, 5, 10, 10, 15]);
}

#[test]
fn an_invalid_table_name_is_for_the_handler_to_report() {
    let script = Script::new(&[failure("InvalidTypeConfiguration")]);
    let file = json!({"desiredResourceState": {}, "typeConfiguration": {"ContextTable": "?"}});
    assert_eq!(run(&mut script.invoke("CREATE", &file), 1).json()["errorCode"], "InvalidTypeConfiguration");
}

#[test]
fn serve_passes_events_through_and_survives_busy_and_crashed_handlers() {
    let script = Script::new(&["hang", "exit", "response {\"any\":  null}"]);
    let mut serve = Background::start(&mut script.cfn("plain", &["serve", "--port", "0"]));
    let address = serve.address();
    let busy = thread::spawn({
        let address = address.clone();
        move || post(&address, "{}")
    });
    eventually("the handler has the event", || !script.lines("events").is_empty());
    assert!(post(&address, "{}").contains("x-amz-function-error: Unhandled"));
    assert!(post(&address, "{\"Size\":  1}").ends_with("\r\n\r\n{\"any\":  null}"));
    assert!(script.lines("events")[2].ends_with("{\"Size\":  1}]"));

    assert_eq!(serve.signal("TERM"), Some(0));
    busy.join().unwrap();
    script.assert_processes_ended(3);
}

#[test]
fn serve_hosts_a_real_handler() {
    let state = tempfile::tempdir().unwrap();
    let mut serve = Background::start(cfn(&["serve", "-p", "widget", "--port", "0", "--state-dir"]).arg(state.path()));
    let event = json!({
        "action": "CREATE",
        "awsAccountId": "123456789012",
        "bearerToken": "token",
        "region": "us-east-1",
        "requestData": {"resourceProperties": {"Name": "a", "Count": "8"}},
    });
    let response = post(&serve.address(), &event.to_string());
    assert!(response.contains("\"SUCCESS\"") && response.contains("\"Count\":8"), "{response}");
}

#[tokio::test]
async fn an_injected_fault_decides_whether_a_call_lands_and_what_the_handler_sees() {
    let script = Script::new(&[after("call")]);
    let argv = |rest: &[&str]| {
        let (folder, manifest) = (format!("SCRIPT={}", script.path("")), MANIFEST.to_str().unwrap());
        let start = ["env", &folder, "cargo", "run", "-q", "-p", "served", "--manifest-path", manifest, "--"];
        start.iter().chain(rest).map(|it| it.to_string()).collect::<Vec<_>>()
    };
    let handler = Handler {
        proofs: None,
        admits_no_proof: false,
        read_lag: Default::default(),
        command: argv(&[]).into_iter().map(Into::into).collect(),
        schema: Schema::new(schema()).unwrap(),
        identifier: IdentifierKind::Chosen,
        context: ContextKind::None,
        serves_custom_resources: false,
        permissions: Default::default(),
    };
    let endpoint = Some(Endpoint::Command { argv: argv(&["--listen", "{port}"]), dir: ".".into() });
    let options = HostOptions { endpoint, ..HostOptions::default() };
    let host = Host::start(handler, StateDir::temporary().unwrap(), options).await.unwrap();

    let throttle = Fault::Reject { status: 400, code: "ThrottlingException".into() };
    for (fault, lands, seen) in [
        (throttle, false, Some("ThrottlingException")),
        (Fault::LoseResponse, true, Some("no answer")),
        (Fault::KillBefore, false, None),
        (Fault::KillAfter, true, None),
    ] {
        let landed = script.lines("calls").len();
        host.inject_faults(move |_| Some(fault.clone()));
        let operation = Driver::new(&host, None).run(Request::new(Action::Create, json!({}))).await.unwrap();
        assert_eq!(script.lines("calls").len() > landed, lands);
        match seen {
            Some(seen) => assert!(operation.steps[0].invocation.log.contains(seen)),
            None => assert!(operation.outcome.unwrap_err().contains("killed")),
        }
    }
}
