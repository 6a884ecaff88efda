//! Nothing is taken over, overwritten or rolled back without proof that it is ours.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    http::{HeaderMap, StatusCode},
};
use cfn_resource_schema::Action::{Create, Delete, List, Read, Update};
use cfn_resource_testkit::{Contexts, Driver, Fault, Origin, Request};
use serde_json::{Value, json};
use stand_ins::Server;

use crate::{
    cli::run,
    common::{cfn, host, operate, serve, succeed, with},
    kinds::{Things, thing},
    template::{by_hand, template},
};

fn from(stack: &str, request: Request) -> Request {
    Request { origin: Origin { stack_name: stack.into(), ..Origin::default() }, ..request }
}

fn rollback(model: Value) -> Request {
    Request { rollback: true, ..Request::new(Delete, model) }
}

#[track_caller]
fn assert_fails(answer: &Value, code: &str, saying: &str) {
    assert!(answer["errorCode"] == code && answer["message"].as_str().unwrap().contains(saying), "{answer}");
}

fn strike_once(things: &Things, operation: &'static str, fault: Fault) {
    let mut fault = Some(fault);
    things.host.inject_faults(move |call| fault.take_if(|_| call.operation.starts_with(operation)));
}

#[tokio::test]
async fn of_two_stacks_that_both_see_a_name_free_the_second_is_refused() {
    let things = Things::start("chosen-mark-updating").await;
    things.host.set_lag(Duration::from_secs(5));
    let first = things.host.invoke(first_event("first", "one-secret").into()).await.unwrap().result.unwrap();
    let second =
        things.answer(from("second", Request::new(Create, with(thing("a"), json!({ "Secret": "two" }))))).await;
    assert_eq!(serde_json::from_slice::<Value>(&first).unwrap()["status"], "IN_PROGRESS");
    assert_fails(&second, "AlreadyExists", "already exists");
    assert_eq!(second.get("resourceModel"), None);
    assert_fails(&things.answer(from("second", rollback(thing("a")))).await, "NotFound", "did not make");
    assert_eq!(things.service().things["thing-1"].secret, "one-secret");
}

fn first_event(stack: &str, secret: &str) -> String {
    let data =
        json!({ "logicalResourceId": "It", "resourceProperties": with(thing("a"), json!({ "Secret": secret })) });
    let stack = format!("arn:aws:cloudformation:us-east-1:123456789012:stack/{stack}/1");
    json!({ "action": "CREATE", "bearerToken": "first-token", "stackId": stack, "requestData": data }).to_string()
}

#[tokio::test]
async fn the_rollback_of_a_refused_create_spares_the_stranger_whatever_the_proof() {
    for proof in ["mark", "record", "markandrecord", "token", "search", "none"] {
        let things = Things::start(&format!("chosen-{proof}-updating")).await;
        things.by_hand("a");
        let before = things.service().things.clone();
        assert_fails(&things.answer(Request::new(Create, thing("a"))).await, "AlreadyExists", "already exists");
        let undone = things.answer(rollback(thing("a"))).await;
        match proof.contains("mark") || proof == "record" {
            true => assert_fails(&undone, "NotFound", "did not make"),
            false => assert_fails(&undone, "GeneralServiceException", "may be left"),
        }
        assert_eq!(things.service().things, before, "{proof}");

        // Imported, it is updated and deleted as usual.
        let update = Request::update(thing("a"), with(thing("a"), json!({ "Size": 2 })));
        assert_eq!(things.answer(update).await["status"], "SUCCESS");
        assert_eq!(things.answer(Request::new(Delete, thing("a"))).await["status"], "SUCCESS");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_who_takes_the_name_during_a_stacks_create_keeps_it() {
    let things = Things::start("chosen-mark-updating").await;
    things.quirk(|service, method, _| {
        let _ = (method == "POST" && service.made == 0).then(|| service.answer("POST", "/things", &thing("a")));
        None
    });
    let dir = tempfile::tempdir().unwrap();
    let template = json!({ "Resources": { "It": { "Type": "Example::Test::Thing", "Properties": thing("a") } } });
    std::fs::write(dir.path().join("stack.json"), template.to_string()).unwrap();
    let mut apply = cfn(&["stack", "apply", "-p", "kinds", "--stack", "shop", "--endpoint-url", &things.url]);
    apply.arg(dir.path().join("stack.json")).arg("--state-dir").arg(dir.path().join("state"));
    run(&mut apply, 1).says("AlreadyExists").says("was rolled back");
    assert_eq!(things.ids(), ["thing-1"]);
}

#[tokio::test]
async fn a_creating_call_whose_answer_is_lost_is_never_made_twice() {
    for proof in ["mark", "search", "token", "markandrecord", "record", "none"] {
        let things = Things::start(&format!("nameless-{proof}-updating")).await;
        things.host.set_lag(Duration::from_secs(5));
        strike_once(&things, "POST", Fault::LoseResponse);
        let create = Request::new(Create, things.input());
        let answer = things.answer(create.clone()).await;
        match proof {
            "record" | "none" => assert_fails(&answer, "GeneralServiceException", "may be left"),
            _ => {
                assert_eq!(things.service().things[answer["resourceModel"]["Id"].as_str().unwrap()].secret, "hunter22")
            }
        }
        if proof == "record" {
            assert_fails(&things.answer(create).await, "GeneralServiceException", "may be left");
            assert_eq!(Contexts::new(&Driver::new(&things.host, None)).list().await.unwrap().intents.len(), 1);
        }
        assert_eq!(things.service().made, 1, "{proof}");
    }
}

#[tokio::test]
async fn equal_values_under_our_name_are_no_proof() {
    for proof in ["mark", "record", "search", "none"] {
        let things = Things::start(&format!("named-{proof}-updating")).await;
        things.quirk(|service, method, _| {
            (method == "POST").then(|| service.answer("POST", "/things", &thing("a")).and(Err(500)))
        });
        let answer = things.answer(Request::new(Create, thing("a"))).await;
        assert_fails(&answer, "AlreadyExists", "already exists");
        things.answer(rollback(thing("a"))).await;
        assert_eq!((answer.get("resourceModel"), &things.service().things["thing-1"].secret), (None, &Value::Null));
    }
}

#[tokio::test]
async fn an_identifiers_default_counts_when_the_name_is_checked() {
    let things = Things::start("profiled-mark-updating").await;
    things.service().upserts = true;
    assert_eq!(things.answer(Request::new(Create, thing("a"))).await["resourceModel"]["Profile"], "default");
    let before = things.service().things.clone();
    assert_fails(&things.answer(from("second", Request::new(Create, thing("a")))).await, "AlreadyExists", "a|default");
    assert_eq!(things.service().things, before);
}

#[tokio::test]
async fn a_create_whose_secret_was_throttled_is_finished_or_fails_with_its_identifier() {
    for (kind, is_finished) in [
        ("chosen-mark-fixed", false),
        ("named-record-fixed", false),
        ("named-token-fixed", true),
        ("named-record-updating", true),
    ] {
        let things = Things::start(kind).await;
        strike_once(&things, "PUT", Fault::Reject { status: 429, code: "Throttling".into() });
        let answer = things.answer(Request::new(Create, thing("a"))).await;
        let has_secret = things.service().things["thing-1"].secret == "hunter22";
        assert_eq!((answer["status"] == "SUCCESS", has_secret), (is_finished, is_finished), "{kind}: {answer}");
        things.answer(rollback(answer["resourceModel"].clone())).await;
        assert_eq!(things.ids(), [""; 0]);
    }
}

#[tokio::test]
async fn a_chosen_identifier_that_is_on_record_in_another_table_is_an_error() {
    let things = Things::start("recorded-record-updating").await;
    things.answer(Request::new(Create, thing("a"))).await;
    let elsewhere = Driver::new(&things.host, Some(json!({ "ContextTable": "another" })));
    let ask = async |request| elsewhere.run(request).await.unwrap().conclusion().unwrap().json.clone();
    let read = Request::new(Read, json!({ "Name": "a" }));
    assert_fails(&ask(read.clone().through_cloud_control()).await, "GeneralServiceException", "ContextTable");
    ask(Request::new(Create, thing("b"))).await;
    for request in
        [read.clone(), Request::new(Delete, thing("a")), Request::update(thing("a"), thing("a")), read.clone()]
    {
        assert_fails(&ask(request).await, "GeneralServiceException", "ContextTable");
    }
    things.answer(Request::new(Delete, thing("a"))).await;
    assert_fails(&things.answer(read).await, "NotFound", "there is no");
}

#[tokio::test]
async fn a_type_without_a_context_searches_while_it_settles_and_while_it_confirms_a_delete() {
    let things = Things::start("searched-mark-updating").await;
    let made = things.answer(Request::new(Create, thing("a"))).await;
    assert_eq!(made["status"], "SUCCESS", "{made}");
    // The service takes the first DELETE and does nothing.
    let mut is_first = true;
    things.quirk(move |_, method, _| (method == "DELETE" && std::mem::take(&mut is_first)).then(|| Ok(json!({}))));
    assert_eq!(things.answer(Request::new(Delete, json!({ "Id": "thing-1" }))).await["status"], "SUCCESS");
    assert_eq!(things.ids(), [""; 0]);
}

#[tokio::test]
async fn a_chosen_identifier_that_has_passed_to_another_stack_is_left_alone() {
    for proof in ["mark", "record"] {
        let things = Things::start(&format!("chosen-{proof}-updating")).await;
        things.answer(from("first", Request::new(Create, thing("a")))).await;
        things.service().things.clear();
        assert_eq!(things.answer(from("second", Request::new(Create, thing("a")))).await["status"], "SUCCESS");
        let before = things.service().things.clone();
        let update = Request::update(thing("a"), with(thing("a"), json!({ "Size": 2 })));
        for request in [update, Request::new(Delete, thing("a"))] {
            assert_fails(&things.answer(from("first", request)).await, "GeneralServiceException", "imported it");
        }
        assert_eq!(things.service().things, before);
    }
}

#[tokio::test]
async fn a_rollback_removes_the_orphan_of_a_create_that_never_answered_and_never_the_original() {
    for kind in ["chosen-mark-updating", "named-markandrecord-updating", "nameless-markandrecord-fixed"] {
        let things = Things::start(kind).await;
        strike_once(&things, "POST", Fault::KillAfter);
        assert!(things.run(Request::new(Create, things.input())).await.outcome.is_err());
        assert_eq!(things.answer(rollback(things.input())).await["status"], "SUCCESS", "{kind}");
        assert_eq!(things.ids(), [""; 0]);
    }
    let things = Things::start("named-markandrecord-updating").await;
    things.answer(Request::new(Create, thing("a"))).await;
    let replacement = with(thing("a"), json!({ "Zone": "second-zone" }));
    assert_fails(&things.answer(Request::new(Create, replacement.clone())).await, "AlreadyExists", "already exists");
    for input in [replacement, thing("a")] {
        assert_fails(&things.answer(rollback(input)).await, "NotFound", "");
    }
    assert_eq!(things.ids(), ["thing-1"]);
}

#[tokio::test]
async fn the_mark_is_in_the_service_through_updates_and_in_no_model() {
    let things = Things::start("named-mark-updating").await;
    let note = || things.service().things["thing-1"].fields["Note"].as_str().unwrap().to_owned();
    let made = things.answer(Request::new(Create, thing("a"))).await["resourceModel"].take();
    let mark = note().strip_prefix("first ").unwrap().to_owned();
    let bare = json!({ "Id": "thing-1", "Name": "a", "Size": 1 });
    let updated = things.answer(Request::update(made.clone(), bare.clone())).await["resourceModel"].take();
    assert_eq!((note(), &made["Note"], updated.get("Note")), (mark.clone(), &json!("first"), None));
    for action in [Read, List] {
        assert!(!things.answer(Request::new(action, bare.clone())).await.to_string().contains("cfn-owner"));
    }
    let forged = with(thing("b"), json!({ "Note": format!("mine {mark}") }));
    assert_fails(&things.answer(Request::new(Create, forged)).await, "InvalidRequest", "/Note");
}

#[tokio::test]
async fn a_description_that_leaves_no_room_for_the_mark_goes_without() {
    let server = Server::start().await;
    let host = host("approval-rule-template", server.url()).await;
    let long = json!({ "Description": "x".repeat(1000) });
    assert_eq!(succeed(&host, Create, with(template("a", 1), long.clone())).await["Description"], long["Description"]);
    let id = json!({ "Id": succeed(&host, Create, template("b", 1)).await["Id"] });
    let updated = succeed(&host, Update, with(with(template("b", 1), id), long.clone())).await;
    assert_eq!(updated["Description"], long["Description"]);
}

#[tokio::test]
async fn a_secret_is_hidden_when_a_service_quotes_its_start_or_escapes_it() {
    let secret = "correct&horse<battery>\"staple\"'s-0123456789";
    let escaped = secret
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&#62;")
        .replace('"', "&quot;")
        .replace('\'', "&#x27;");
    let quotes = format!("begins {}... and is {escaped} or {}.", &secret[..20], &escaped[..28]);
    let refuse = async move |method: axum::http::Method| match method.as_str() {
        "POST" => (StatusCode::BAD_REQUEST, quotes),
        _ => (StatusCode::NOT_FOUND, String::new()),
    };
    let host = host("kinds", &serve(axum::Router::new().fallback(refuse)).await).await;
    let operation = operate(&host, Create, with(thing("a"), json!({ "Secret": secret }))).await;
    assert_eq!(operation.conclusion().unwrap().json["message"], "400 Bad Request: begins ****... and is **** or ****.");
    assert!(operation.steps.iter().all(|step| !step.invocation.log.contains("horse")));
}

/// Takes 40 seconds at least, since the limit is a real one.
#[tokio::test(flavor = "multi_thread")]
async fn a_search_that_is_cut_short_goes_on_where_it_stopped() {
    let server = Server::start().await;
    (0..600).for_each(|n| drop(by_hand(&server, &format!("other-{n:03}"))));
    let (url, client, bucket) =
        (server.url().to_owned(), reqwest::Client::new(), Arc::new(Mutex::new((15.0, Instant::now()))));
    let limit = async move |headers: HeaderMap, body: Bytes| {
        let is_allowed = {
            let (tokens, filled) = &mut *bucket.lock().unwrap();
            *tokens =
                f64::min(15.0, *tokens + 15.0 * std::mem::replace(filled, Instant::now()).elapsed().as_secs_f64());
            (*tokens >= 1.0).then(|| *tokens -= 1.0).is_some()
        };
        if !is_allowed {
            return (StatusCode::BAD_REQUEST, json!({ "__type": "ThrottlingException" }).to_string());
        }
        let answer = client.post(&url).headers(headers).body(body).send().await.unwrap();
        (answer.status(), answer.text().await.unwrap())
    };
    let host = host("approval-rule-template", &serve(axum::Router::new().fallback(limit)).await).await;
    let id = json!({ "Id": succeed(&host, Create, template("ours", 1)).await["Id"] });
    server
        .call("CodeCommit_20150413.DeleteApprovalRuleTemplate", json!({ "approvalRuleTemplateName": "ours" }))
        .unwrap();
    host.advance_clock(Duration::from_secs(3600)).unwrap();

    let read = operate(&host, Read, id).await;
    let answers: Vec<String> = read.events().map(ToString::to_string).collect();
    assert!(read.conclusion().unwrap().json["errorCode"] == "NotFound" && answers.len() <= 3, "{answers:?}");
}

#[test]
fn a_type_with_no_proof_is_refused_with_the_ways_to_add_one() {
    let with_none = |arguments: &[&str]| {
        let mut command = cfn(arguments);
        command.args(["-p", "kinds"]).env("KIND", "chosen-none-updating");
        command
    };
    run(&mut with_none(&["test", "ownership_proof"]), 1).prints("#[cfn(mark)]").prints("HAS_NO_PROOF");
    run(&mut with_none(&["test", "--crash"]), 1).says("find_created");
    run(&mut cfn(&["test", "ownership_proof", "-p", "kinds"]), 0);
}

#[tokio::test]
async fn the_rollback_of_a_replacement_that_kept_its_chosen_name_spares_the_original() {
    let things = Things::start("chosen-mark-updating").await;
    things.answer(Request::new(Create, thing("a"))).await;
    let replacement = with(thing("a"), json!({ "Zone": "second-zone" }));
    assert_fails(&things.answer(Request::new(Create, replacement.clone())).await, "AlreadyExists", "already exists");
    assert_fails(&things.answer(rollback(replacement)).await, "GeneralServiceException", "create-only values");
    assert_eq!(things.ids(), ["thing-1"]);
}

#[tokio::test]
async fn a_mark_is_found_although_the_listing_leaves_it_out() {
    let things = Things::start("nameless-mark-updating").await;
    things.quirk(|service, method, path| {
        let bare = service.things.keys().map(|id| json!({ "Id": id, "Size": 1 }));
        ((method, path) == ("GET", "/things")).then(|| Ok(bare.collect()))
    });
    strike_once(&things, "POST", Fault::LoseResponse);
    assert_eq!(things.answer(Request::new(Create, things.input())).await["status"], "SUCCESS");
    assert_eq!(things.ids(), ["thing-1"]);
}
