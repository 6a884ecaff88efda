//! Sixteen handler processes at once, on one store.

use std::collections::BTreeSet;

use cfn_resource_schema::Action::{Create, Delete, List, Read};
use cfn_resource_testkit::{Contexts, Driver, Host, Request};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    common::{answer, succeed, with},
    template::{start, template},
};

/// The host's clock is shared, so a racer that skipped a wait would end the others' leases early. Here each event
/// is delivered again at once until it has a final answer.
async fn race(host: &Host, requests: impl Iterator<Item = Request>) -> Vec<Value> {
    let run = async |request: Request| {
        let mut event = json!({
            "action": request.action, "bearerToken": request.token, "awsAccountId": host.account_id(), "region": host.region(),
            "requestData": {
                "resourceProperties": request.model,
                "callerCredentials": { "accessKeyId": "dummy-key", "secretAccessKey": "dummy-secret" },
            },
        });
        for _ in 0..2000 {
            let answer = host.invoke(event.to_string().into()).await.unwrap().result.unwrap();
            let answer: Value = serde_json::from_slice(&answer).unwrap();
            if answer["status"] == "IN_PROGRESS" {
                event["callbackContext"] = answer["callbackContext"].clone();
            } else if answer["errorCode"] != "ResourceConflict" {
                return answer;
            }
        }
        panic!("it never got its turn");
    };
    join_all(requests.map(run)).await
}

fn count(answers: &[Value], outcome: &str) -> usize {
    answers.iter().filter(|answer| answer["status"] == outcome || answer["errorCode"] == outcome).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn on_one_name_one_wins() {
    let (_server, host) = start().await;
    let answers = race(&host, (1..=16).map(|n| Request::new(Create, template("a", n)))).await;
    assert_eq!((count(&answers, "SUCCESS"), count(&answers, "AlreadyExists")), (1, 15), "{answers:?}");
    let models: Vec<&Value> = answers.iter().filter_map(|answer| answer.get("resourceModel")).collect();
    assert_eq!(answer(&host, List, json!({})).await["resourceModels"], json!(models));
    assert!(Contexts::new(&Driver::new(&host, None)).list().await.unwrap().intents.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn on_one_token_all_report_the_same_resource() {
    let (server, host) = start().await;
    let answers = race(&host, std::iter::repeat_n(Request::new(Create, template("a", 1)), 16)).await;
    let ids: BTreeSet<String> = answers.iter().map(|answer| answer["resourceModel"]["Id"].to_string()).collect();
    assert_eq!((count(&answers, "SUCCESS"), ids.len()), (16, 1), "{answers:?}");
    assert_eq!(server.take_calls().iter().filter(|call| call.starts_with("Create")).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_one_id_no_write_is_lost_and_one_delete_wins() {
    let (server, host) = start().await;
    let id = json!({ "Id": succeed(&host, Create, template("a", 99)).await["Id"] });
    let update = |n: u32| Request::update(Value::Null, with(template(&format!("name-{n}"), n), id.clone()));
    let answers = race(&host, (1..=16).map(update)).await;
    assert_eq!(count(&answers, "SUCCESS"), 16, "{answers:?}");

    let listing = Contexts::new(&Driver::new(&host, None)).list().await.unwrap();
    let record = &listing.show(id["Id"].as_str().unwrap()).unwrap()[0];
    let succeeded = record["operations"].as_array().unwrap().iter().filter(|it| it["outcome"] == "succeeded");
    assert_eq!(succeeded.count(), 17);
    server.take_calls();
    let last = succeed(&host, Read, id.clone()).await;
    assert_eq!(last["Name"], format!("name-{}", last["Content"]["Statements"][0]["NumberOfApprovalsNeeded"]));
    assert_eq!(server.take_calls().len(), 1, "the record has the last name");

    let answers = race(&host, (0..16).map(|_| Request::new(Delete, id.clone()))).await;
    assert_eq!((count(&answers, "SUCCESS"), count(&answers, "NotFound")), (1, 15), "{answers:?}");
}
