//! Past each limit of `docs/limits.md` there is a refusal that names it.

use std::{fs, process::Command};

use cfn_resource_schema::Action;
use cfn_resource_testkit::HostOptions;
use serde_json::{Value, json};

use crate::{
    cli::{run, script::Script},
    common::{answer, binary, cfn, host_with, root},
};

#[test]
fn an_endless_or_huge_file_is_refused_within_a_gigabyte_of_memory() {
    let script = Script::new(&[""]);
    let sparse = script.path("sparse");
    fs::File::create(&sparse).unwrap().set_len(5 << 30).unwrap();
    for (call, limit) in [
        ("lint FILE", 16),
        ("lint --against FILE schemas/x.json", 16),
        ("generate FILE", 16),
        ("invoke -p widget CREATE FILE", 16),
        ("invoke -p widget LIST --type-configuration FILE", 16),
        ("test --command true --schema FILE", 16),
        ("stack plan --stack s FILE", 16),
        ("stack plan --stack s examples/approval-rules.yaml --parameters-file FILE", 16),
        ("context -p widget restore FILE", 256),
    ] {
        for file in ["/dev/zero", "-", &sparse] {
            let mut shell = Command::new("sh");
            shell.args(["-c", "ulimit -v 1000000; exec \"$@\" </dev/zero", "sh"]).arg(binary("cargo-cfn"));
            shell.args(call.split(' ').map(|word| if word == "FILE" { file } else { word }));
            run(shell.current_dir(root()), 2).says(&format!("larger than the limit of {limit} MiB"));
        }
    }
}

#[test]
fn a_repeated_key_or_endless_nesting_is_refused_with_its_place() {
    let script = Script::new(&[""]);
    let twice = script.write("twice.json", "{\"Tags\": [{\"Key\": \"a\",\n\"K\\u0065y\": \"b\"}]}");
    run(&mut cfn(&["invoke", "CREATE", &twice]), 2).says("appears twice").says("line 2");
    let deep = script.write("deep.json", "[".repeat(1_000_000));
    run(&mut cfn(&["invoke", "CREATE", &deep]), 2).says("recursion limit exceeded at line 1 column 128");

    let pair = |value| json!({ "ParameterKey": "P", "ParameterValue": value });
    let list = script.write("parameters.json", json!([pair("a"), pair("b")]).to_string());
    let plan = ["stack", "plan", "--stack", "s", "examples/approval-rules.yaml", "--parameters-file", &list];
    run(&mut cfn(&plan), 2).says("gives P twice");
}

#[tokio::test]
async fn a_compressed_event_is_not_unpacked_past_the_limit() {
    let bomb = Command::new("sh").args(["-c", "head -c 7000000 /dev/zero | gzip | base64"]).output().unwrap().stdout;
    let event = json!({ "__COMPRESSED__": String::from_utf8(bomb).unwrap().replace('\n', "") });
    let host = host_with("widget", HostOptions::default()).await;
    let result = host.invoke(event.to_string().into()).await.unwrap().result.unwrap();
    let answer: Value = serde_json::from_slice(&result).unwrap();
    assert!(answer["message"].as_str().unwrap().ends_with("larger than 6 MB"), "{answer}");
}

#[tokio::test]
async fn a_key_that_cannot_be_checked_is_not_called_a_mismatch() {
    let host = host_with("sprawl", HostOptions::default()).await;
    let answer = answer(&host, Action::Create, json!({ "Exponential": { "a".repeat(40) + "!": "a" } })).await;
    assert!(answer["message"].as_str().unwrap().ends_with("it backtracks too much"), "{answer}");
}
