//! Reads that show the past for some seconds after a write.

use std::time::Duration;

use cfn_resource_schema::Action::{self, Create, Delete, Read, Update};
use cfn_resource_testkit::{Driver, Fault, Host, Operation, Request};
use serde_json::{Value, json};

use crate::{
    common::{answer, succeed, with},
    kinds::{Things, thing},
    template::{names, start, template},
};

const LAG: Duration = Duration::from_secs(5);

async fn run(host: &Host, request: Request) -> Operation {
    Driver::new(host, None).run(request).await.unwrap()
}

/// The answer to the first event of an operation that the stack then gives up on.
async fn begin(host: &Host, action: Action, model: Value, previous: Value) -> Value {
    let credentials = json!({ "accessKeyId": "dummy-key", "secretAccessKey": "dummy-secret" });
    let event = json!({
        "action": action, "bearerToken": format!("abandoned-{action:?}"), "awsAccountId": host.account_id(), "region": host.region(),
        "stackId": Request::new(action, Value::Null).origin.stack_id(host.region(), host.account_id()),
        "requestData": { "logicalResourceId": "Resource", "resourceProperties": model, "previousResourceProperties": previous, "callerCredentials": credentials },
    });
    serde_json::from_slice(&host.invoke(event.to_string().into()).await.unwrap().result.unwrap()).unwrap()
}

#[tokio::test]
async fn a_delete_right_after_a_cancelled_create_waits_for_the_resource_to_show() {
    let (server, host) = start().await;
    host.set_lag(LAG);
    let created = begin(&host, Create, template("a", 1), Value::Null).await;
    assert_eq!(created["status"], "IN_PROGRESS");
    succeed(&host, Delete, json!({ "Id": created["resourceModel"]["Id"] })).await;
    assert_eq!(names(&server), json!([]));

    for kind in ["chosen-mark-updating", "nameless-token-fixed"] {
        let things = Things::start(kind).await;
        things.host.set_lag(LAG);
        let created = begin(&things.host, Create, things.input(), Value::Null).await;
        assert_eq!(created["status"], "IN_PROGRESS");
        things.answer(Request { rollback: true, ..Request::new(Delete, created["resourceModel"].clone()) }).await;
        assert_eq!(things.ids(), [""; 0], "{kind}");
    }
}

#[tokio::test]
async fn a_create_that_never_settled_is_deleted_once_its_resource_shows() {
    let (server, host) = start().await;
    host.set_lag(Duration::from_secs(150));
    let failed = answer(&host, Create, template("a", 1)).await;
    assert_eq!(failed["errorCode"], "NotStabilized");
    succeed(&host, Delete, failed["resourceModel"].clone()).await;
    assert_eq!(names(&server), json!([]));
}

#[tokio::test]
async fn a_rollback_that_reads_the_old_value_still_undoes_the_update() {
    // Whether CloudFormation sends the flag is unconfirmed, so neither type may depend on it.
    for rollback in [true, false] {
        let (_server, host) = start().await;
        let id = json!({ "Id": succeed(&host, Create, template("a", 2)).await["Id"] });
        let [two, one] = [2, 1].map(|approvals| with(template("a", approvals), id.clone()));
        host.set_lag(LAG);
        let mut refusal = Some(Fault::Reject { status: 400, code: "AccessDeniedException".into() });
        host.inject_faults(move |call| refusal.take_if(|_| call.operation.ends_with("Description")));
        let failing = with(one, json!({ "Description": "new" }));
        assert_eq!(begin(&host, Update, failing.clone(), two.clone()).await["errorCode"], "AccessDenied");
        run(&host, Request { rollback, ..Request::update(failing, two.clone()) }).await.conclusion().unwrap();
        host.set_lag(Duration::ZERO);
        assert_eq!(succeed(&host, Read, id).await["Content"], two["Content"]);

        let things = Things::start("chosen-mark-updating").await;
        things.answer(Request::new(Create, thing("a"))).await;
        things.host.set_lag(LAG);
        let larger = with(thing("a"), json!({ "Size": 2 }));
        begin(&things.host, Update, larger.clone(), thing("a")).await;
        assert_eq!(
            things.answer(Request { rollback, ..Request::update(larger, thing("a")) }).await["status"],
            "SUCCESS"
        );
        assert_eq!(things.service().things["thing-1"].fields["Size"], 1);
    }
}

#[tokio::test]
async fn an_update_waits_until_the_property_that_it_drops_is_gone() {
    let (_server, host) = start().await;
    let described = with(template("a", 1), json!({ "Description": "old" }));
    let id = json!({ "Id": succeed(&host, Create, described.clone()).await["Id"] });
    host.set_lag(LAG);
    let update = run(&host, Request::update(with(described, id.clone()), with(template("a", 1), id))).await;
    let model = update.conclusion().unwrap().model().unwrap();
    assert!(update.steps.len() > 1 && model.get("Description").is_none(), "{model}");
}

#[tokio::test]
async fn a_property_that_never_goes_fails_the_update() {
    let things = Things::start("chosen-record-updating").await;
    things.answer(Request::new(Create, thing("a"))).await;
    things.quirk(|_, method, _| (method == "PUT").then(|| Ok(json!({}))));
    let failed =
        things.answer(Request::update(thing("a"), json!({ "Name": "a", "Size": 1, "Secret": "hunter22" }))).await;
    assert!(
        failed["errorCode"] == "NotStabilized" && failed["message"].as_str().unwrap().ends_with("/Note"),
        "{failed}"
    );
}

#[tokio::test]
async fn on_a_service_that_does_not_lag_each_operation_takes_one_invocation() {
    for kind in kinds::Kind::all().into_iter().filter(|kind| kind.updates) {
        let things = Things::start(&kind.to_string()).await;
        let create = things.run(Request::new(Create, things.input())).await;
        let made = with(things.input(), create.conclusion().unwrap().model().unwrap().clone());
        let update = things.run(Request::update(made.clone(), with(made.clone(), json!({ "Size": 2 })))).await;
        let delete = things.run(Request::new(Delete, with(made, json!({ "Size": 2 })))).await;
        // A record that is the truth is reported before the handler runs.
        let creates = if kind.identity == kinds::Identity::Minted { 2 } else { 1 };
        let steps = [create, update, delete].map(|it| (it.steps.len(), it.conclusion().unwrap().status.to_string()));
        assert_eq!(steps, [creates, 1, 1].map(|count| (count, "SUCCESS".to_owned())), "{kind}");
    }
}

#[tokio::test]
async fn a_delete_that_the_service_did_not_find_yet_is_made_again() {
    let things = Things::start("nameless-token-fixed").await;
    let made = things.answer(Request::new(Create, things.input())).await;
    // One read shows it, and then the DELETE and the next read reach a server that has not heard of it.
    let mut calls = 0..;
    things.quirk(move |_, _, _| matches!(calls.next(), Some(1 | 2)).then_some(Err(404)));
    assert_eq!(things.answer(Request::new(Delete, made["resourceModel"].clone())).await["status"], "SUCCESS");
    assert_eq!(things.ids(), [""; 0]);
}
