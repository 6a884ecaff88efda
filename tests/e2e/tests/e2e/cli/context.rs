//! `cargo cfn context`.

use std::{fs, process::Command};

use cfn_resource_schema::Action;
use cfn_resource_testkit::{Fault, Handler, Host, HostOptions, StateDir};
use serde_json::json;

use super::run;
use crate::{
    common::{Bench, binary, cfn, operate, serve},
    store::dynamodb,
    template::template,
};

impl Bench {
    fn file(&self, name: &str, text: impl ToString) -> String {
        fs::write(self.path(name), text.to_string()).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    fn answering(&self, answer: &str, arguments: &[&str]) -> Command {
        let mut command = self.cfn(arguments);
        command.stdin(fs::File::open(self.file("answer", answer)).unwrap());
        command
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_is_listed_forgotten_and_restored_only_when_the_user_agrees() {
    let bench = Bench::new("approval-rule-template").await;
    let created = run(&mut bench.cfn(&["invoke", "CREATE", &bench.file("a.json", template("a", 1))]), 0).json();
    let id = created["resourceModel"]["Id"].as_str().unwrap();
    run(&mut bench.cfn(&["context", "list"]), 0).prints(&format!("live\t{id}\t{{\"Name\":\"a\"}}"));
    let exported = run(&mut bench.cfn(&["context", "export"]), 0).json();
    let export = bench.file("export.json", &exported);

    run(&mut bench.cfn(&["context", "forget", id]), 1).says("nothing was changed");
    run(&mut bench.answering("y\n", &["context", "forget", id]), 0);
    run(&mut bench.cfn(&["context", "show", id]), 1).says("no record or intent");
    run(&mut bench.cfn(&["context", "restore", &export]), 0).says("1 items");
    assert_eq!(run(&mut bench.cfn(&["context", "export"]), 0).json(), exported);

    run(&mut bench.cfn(&["invoke", "DELETE", &bench.file("id.json", json!({ "Id": id }))]), 0);
    run(&mut bench.answering("no\n", &["context", "restore", &export]), 1).says("Overwrite these 1");
    assert_eq!(run(&mut bench.cfn(&["context", "show", id]), 0).json()["standing"], "gone");
    run(&mut bench.cfn(&["context", "restore", &export, "--yes"]), 0);
    assert_eq!(run(&mut bench.cfn(&["context", "show", id]), 0).json()["standing"], "live");

    run(&mut bench.cfn(&["context", "restore", &export, "--region", "eu-west-1"]), 2).says("the export is of");
    let damaged = bench.file("damaged.json", exported.to_string().replace("standing", "sitting"));
    run(&mut bench.cfn(&["context", "restore", &damaged, "--yes"]), 1).says("cannot read the item");
    run(&mut bench.cfn(&["context", "put", &bench.file("b.json", template("b", 1))]), 1)
        .says("import this one as it is");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_orphan_is_found_by_its_intent() {
    let bench = Bench::new("approval-rule-template").await;
    let state = StateDir::open(&bench.dir.path().join("state"), || {}).await.unwrap();
    let endpoint = Some(cfn_resource_testkit::Endpoint::Url(bench.service.url().into()));
    let handler = Handler::describe(&binary(bench.package)).await.unwrap();
    let host = Host::start(handler, state, HostOptions { endpoint, ..HostOptions::default() }).await.unwrap();
    host.inject_faults(|call| call.operation.starts_with("Create").then_some(Fault::KillAfter));
    assert!(operate(&host, Action::Create, template("orphan", 1)).await.outcome.is_err());
    host.advance_clock(std::time::Duration::from_secs(63)).unwrap();
    drop(host);

    let listed = run(&mut bench.cfn(&["context", "list"]), 0).stdout;
    let ["intent", token, r#"{"Name":"orphan"}"#, _] = listed.split('\t').collect::<Vec<_>>()[..] else {
        panic!("{listed}")
    };
    run(&mut bench.cfn(&["context", "forget", token, "--yes"]), 0);
    assert_eq!(run(&mut bench.cfn(&["context", "list"]), 0).stdout, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn with_aws_it_uses_the_users_account_region_and_table() {
    let bench = Bench::new("approval-rule-template").await;
    let identity = "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>444455556666</Account>\
                    </GetCallerIdentityResult></GetCallerIdentityResponse>";
    let sts = serve(axum::Router::new().fallback(async move || identity)).await;
    let store = dynamodb().await;
    let configuration = bench.file("configuration.json", json!({ "ContextTable": "contexts" }));
    let aws = |arguments: &[&str]| {
        let mut command = cfn(arguments);
        command.args(["-p", bench.package, "--aws"]).envs([
            ("AWS_ENDPOINT_URL", sts.as_str()),
            ("AWS_ENDPOINT_URL_DYNAMODB", store.endpoint_url().unwrap()),
            ("AWS_REGION", "eu-north-1"),
        ]);
        command
    };
    let exported = run(&mut aws(&["context", "export", "--type-configuration", &configuration]), 0);
    exported.says("444455556666 in eu-north-1").prints("ApprovalRuleTemplate#444455556666#eu-north-1");
    run(&mut aws(&["context", "list"]), 1).says("cfn-resource-context, which holds");
}
