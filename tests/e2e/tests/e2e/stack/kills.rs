//! SIGKILL at every event, then `apply` or `destroy`.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    process::Stdio,
    sync::mpsc,
    thread,
};

use serde_json::json;

use super::{bench::Bench, pair};
use crate::{cli::run, common::cfn};

fn names(bench: &Bench) -> Vec<String> {
    bench.service().items.values().map(|item| item["Name"].as_str().unwrap().into()).collect()
}

/// Kills `apply` of `second` at each event in turn, and calls `recover`. Gives how many events there were.
fn sweep(second: &str, has_effect: bool, recover: impl Fn(&Bench, &str)) -> usize {
    let (bench, first) = (Bench::new(), pair("Name: b", "Name: a, Note: !Ref B"));
    let mut kills = 0;
    loop {
        bench.apply(&first, 0);
        if !bench.kill(bench.on(second, &["apply"]), kills + 1, has_effect) {
            return kills;
        }
        let interrupted = bench.service().events[kills].clone();
        recover(&bench, &first);
        assert_eq!(bench.service().events[0], interrupted, "the same event is sent again");
        kills += 1;
    }
}

#[test]
fn an_interrupted_apply_is_finished_without_a_duplicate() {
    let second = pair("Name: c", "Name: a, Note: !Ref B");
    let kills = sweep(&second, true, |bench, _| {
        bench.run("show", 0).prints("_IN_PROGRESS");
        bench.apply(&second, 0).says("resumed");
        assert_eq!(names(bench), ["a", "c"]);
        let ids = bench.ids();
        assert_eq!(bench.service().items[&ids[0]]["Note"], ids[1]);
    });
    assert_eq!(kills, 4);
}

#[test]
fn an_interrupted_apply_or_rollback_leaks_nothing() {
    let failing = pair("Name: c", "Name: !Ref B, Note: fail");
    let kills = sweep(&failing, true, |bench, _| {
        bench.run("destroy", 0);
        assert_eq!(names(bench), [""; 0]);
    });
    assert_eq!(kills, 6);
    sweep(&failing, false, |bench, first| {
        bench.apply(first, 0);
        assert_eq!(names(bench), ["a", "b"]);
    });
}

#[test]
fn an_interrupted_destroy_is_finished() {
    let bench = Bench::new();
    for (at, has_effect) in [(1, false), (2, true)] {
        bench.apply(&pair("Name: b", "Name: a, Note: !Ref B"), 0);
        assert!(bench.kill(bench.command(&["destroy"]), at, has_effect));
        bench.run("drift", 1).says("interrupted in DELETE_IN_PROGRESS");
        bench.run("destroy", 0);
        assert_eq!(names(&bench), [""; 0]);
    }
}

#[test]
fn a_real_type_killed_inside_its_creating_call_is_made_once() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(stand_ins::Server::start());
    let listed = || server.call("CodeCommit_20150413.ListApprovalRuleTemplates", json!({})).unwrap();
    let (proxy, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.url().replace("http://", ""));
    let (proxy_url, (made, is_made)) = (format!("http://{}", proxy.local_addr().unwrap()), mpsc::channel());
    // Passes every answer on, but for the one that says that the template is made.
    thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            let (mut service, made) = (TcpStream::connect(&upstream).unwrap(), made.clone());
            let (mut requests, mut onward) = (client.try_clone().unwrap(), service.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut requests, &mut onward));
            thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(length @ 1..) = service.read(&mut buffer) {
                    match String::from_utf8_lossy(&buffer[..length]).contains("approvalRuleTemplateId") {
                        true => made.send(()).unwrap(),
                        false => client.write_all(&buffer[..length]).unwrap(),
                    }
                }
            });
        }
    });

    let dir = tempfile::TempDir::new().unwrap();
    let content = "{Version: 2018-11-08, Statements: [{Type: Approvers, NumberOfApprovalsNeeded: 1}]}";
    let rule =
        format!("{{Type: 'Example::CodeCommit::ApprovalRuleTemplate', Properties: {{Name: a, Content: {content}}}}}");
    let file = dir.path().join("stack.yaml");
    std::fs::write(&file, format!("Resources: {{Rule: {rule}}}")).unwrap();
    let stack = |words: &[&str], url: &str| {
        let mut command = cfn(&["stack"]);
        command.args(words).args(["--stack", "demo", "--endpoint-url", url, "--state-dir"]).arg(dir.path());
        command
    };
    let apply = ["apply", file.to_str().unwrap()];
    let mut child = stack(&apply, &proxy_url).stderr(Stdio::null()).spawn().unwrap();
    while is_made.recv_timeout(std::time::Duration::from_millis(50)).is_err() {
        assert!(child.try_wait().unwrap().is_none());
    }
    run(&mut stack(&["destroy"], server.url()), 1).says("stack demo is locked");
    child.kill().unwrap();
    child.wait().unwrap();

    run(&mut stack(&apply, server.url()), 0).says("resumed");
    assert_eq!(listed()["approvalRuleTemplateNames"], json!(["a"]));
    run(&mut stack(&["destroy"], server.url()), 0);
    assert_eq!(listed()["approvalRuleTemplateNames"], json!([]));
}
