//! Limits and answers that AWS's API models describe, and that no emulator gives by itself.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{Router, http::StatusCode};
use cfn_resource::store::{DynamoDbStore, Store};
use cfn_resource_schema::Action::{Create, Delete, Read, Update};
use serde_json::{Value, json};

use crate::{
    common::{answer, host, serve, succeed, with},
    store::dynamodb,
    template::{names, start, template},
};

/// A service that gives these answers in turn. One with a `__type` is an error.
async fn answering(answers: impl Into<VecDeque<Value>>) -> String {
    let answers = Arc::new(Mutex::new(answers.into()));
    serve(Router::new().fallback(async move || {
        let answer: Value = answers.lock().unwrap().pop_front().unwrap();
        (if answer["__type"].is_null() { StatusCode::OK } else { StatusCode::BAD_REQUEST }, answer.to_string())
    }))
    .await
}

async fn store_answering(answer: Value) -> DynamoDbStore {
    let config = dynamodb().await.into_builder().endpoint_url(answering([answer]).await).build();
    DynamoDbStore::new(&config, "contexts")
}

#[tokio::test]
async fn an_empty_page_of_the_table_need_not_be_the_last() {
    let store = store_answering(json!({ "LastEvaluatedKey": { "pk": { "S": "p" }, "sk": { "S": "k" } } })).await;
    assert_eq!(store.list("p", "", None, 100).await.unwrap(), (vec![], Some("k".into())));
}

#[tokio::test]
async fn a_call_whose_success_cannot_be_parsed_may_have_had_its_effect() {
    let error = store_answering(json!({ "Attributes": 7 })).await.delete("p", "k", "w").await.unwrap_err();
    assert!(error.is_ambiguous(), "{error}");
}

#[tokio::test]
async fn an_identifier_longer_than_a_sort_key_is_looked_up() {
    let (_server, host) = start().await;
    for action in [Read, Delete] {
        assert_eq!(answer(&host, action, json!({ "Id": "😀".repeat(1024) })).await["errorCode"], "NotFound");
    }
}

#[tokio::test]
async fn a_rule_that_is_too_long_is_refused_before_the_rename() {
    let (server, host) = start().await;
    let id = json!({ "Id": succeed(&host, Create, template("a", 1)).await["Id"] });
    let mut long = with(template("b", 1), id);
    long["Content"]["DestinationReferences"] = json!(["x".repeat(3000)]);
    let refused = answer(&host, Update, long).await;
    assert!(refused["message"].as_str().unwrap().contains("CodeCommit takes 3,000"), "{refused}");
    assert_eq!(names(&server), json!(["a"]));
}

#[tokio::test]
async fn a_parameter_is_read_past_empty_pages_and_may_vanish_meanwhile() {
    let up_to_tags = [
        json!({ "Parameter": { "Type": "SecureString", "Version": 3 } }),
        json!({ "Parameters": [], "NextToken": "more" }),
        json!({ "Parameters": [{ "Version": 3, "Description": "why" }] }),
    ];
    let vanished = ["InvalidResourceId", "ParameterNotFound"].map(|name| json!({ "__type": name }));
    let answers = [&up_to_tags[..], &[json!({})], &up_to_tags, &vanished].concat();
    let host = host("secure-parameter", &answering(answers).await).await;
    assert_eq!(succeed(&host, Read, json!({ "Name": "a" })).await["Description"], "why");
    assert_eq!(answer(&host, Read, json!({ "Name": "a" })).await["errorCode"], "NotFound");
}

#[tokio::test]
async fn a_parameter_that_the_service_would_refuse_takes_no_call() {
    let host = host("secure-parameter", &answering([]).await).await;
    let names = ["a/b".into(), "/a/".into(), "/a".repeat(16), "a".repeat(968)].map(|name| json!({ "Name": name }));
    for wrong in names.into_iter().chain([json!({ "KeyId": "alias/my key" })]) {
        let refused = answer(&host, Create, with(json!({ "Name": "a", "Value": "a secret" }), wrong)).await;
        assert!(refused["message"].as_str().unwrap().contains("the property /"), "{refused}");
    }
}
