//! The same binaries, serving `Custom::` resources.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    http::{HeaderMap, Method, StatusCode},
    routing::put,
};
use cfn_resource_testkit::{Endpoint, Fault, Host, HostOptions, Invocation, InvocationError};
use serde_json::{Value, json};
use stand_ins::Server;

use crate::{
    common::{host_with_variables, serve, with},
    kinds::{Things, thing},
    stories::service::{self, API_KEY, Quirk, Service},
    template::{names, template},
};

const STACK: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1";

/// A function, and the URL at which its stack waits.
struct Stack {
    host: Host,
    url: String,
    answers: Arc<Mutex<Vec<String>>>,
    /// What the next PUTs get, in place of being accepted.
    refusals: Arc<Mutex<VecDeque<u16>>>,
}

impl Stack {
    async fn start(binary: &str, configuration: Value, options: HostOptions) -> Self {
        Self::start_with(&[], binary, configuration, options).await
    }

    async fn start_with(more: &[(&str, &str)], binary: &str, configuration: Value, options: HostOptions) -> Self {
        let (answers, refusals) = (Arc::<Mutex<Vec<String>>>::default(), Arc::<Mutex<VecDeque<u16>>>::default());
        let (kept, planned) = (answers.clone(), refusals.clone());
        let accept = async move |headers: HeaderMap, body: String| {
            assert_eq!(headers["content-type"], "");
            let refusal = planned.lock().unwrap().pop_front();
            kept.lock().unwrap().extend(refusal.is_none().then_some(body));
            StatusCode::from_u16(refusal.unwrap_or(200)).unwrap()
        };
        let url = serve(axum::Router::new().route("/answer", put(accept))).await + "/answer?Signature=url-secret";
        let configuration = configuration.to_string();
        let variables = [
            ("AWS_ACCESS_KEY_ID", "dummy-key-id"),
            ("AWS_SECRET_ACCESS_KEY", "dummy-secret-key"),
            ("CFN_TYPE_CONFIGURATION", &configuration),
            ("RUST_LOG", "trace"),
        ];
        Self { host: host_with_variables(binary, &[&variables, more].concat(), options).await, url, answers, refusals }
    }

    async fn of_templates() -> (Server, Self) {
        let server = Server::start().await;
        let options = HostOptions { endpoint: Some(Endpoint::Url(server.url().into())), ..HostOptions::default() };
        (server, Self::start("approval-rule-template", Value::Null, options).await)
    }

    async fn of_databases(quirk: Quirk) -> (Arc<Mutex<Service>>, Self) {
        let service = Arc::<Mutex<Service>>::default();
        let url = serve(service::router(service.clone(), quirk)).await;
        (service, Self::start("story-database", json!({ "Url": url, "ApiKey": API_KEY }), HostOptions::default()).await)
    }

    async fn of_things(kind: &str) -> (Things, Self) {
        let things = Things::start(kind).await;
        let options = HostOptions { endpoint: Some(Endpoint::Url(things.url.clone())), ..HostOptions::default() };
        (things, Self::start_with(&[("KIND", kind)], "kinds", Value::Null, options).await)
    }

    async fn deliver(&self, request_id: &str, fields: Value) -> Invocation {
        let event = json!({ "ResponseURL": self.url, "StackId": STACK, "RequestId": request_id, "LogicalResourceId": "Thing", "ResourceType": "Custom::Thing" });
        let invocation = self.host.invoke(with(event, fields).to_string().into()).await.unwrap();
        assert!(!invocation.log.contains("url-secret") && !invocation.log.contains("hunter22"), "{}", invocation.log);
        invocation
    }

    async fn send(&self, request_id: &str, fields: Value) -> Value {
        self.deliver(request_id, fields).await.result.unwrap();
        let answers = std::mem::take(&mut *self.answers.lock().unwrap());
        let [body] = &answers[..] else { panic!("{answers:?}") };
        assert!(body.len() <= 4096 && !body.contains("hunter22"), "{body}");
        let answer: Value = serde_json::from_str(body).unwrap();
        assert_eq!(
            [&answer["StackId"], &answer["RequestId"], &answer["LogicalResourceId"]],
            [STACK, request_id, "Thing"]
        );
        answer
    }

    async fn create(&self, request_id: &str, model: &Value) -> Value {
        self.send(request_id, json!({ "RequestType": "Create", "ResourceProperties": sent(model) })).await
    }

    async fn update(&self, request_id: &str, id: &Value, old: &Value, new: &Value) -> Value {
        let fields = json!({ "RequestType": "Update", "PhysicalResourceId": id, "OldResourceProperties": sent(old), "ResourceProperties": sent(new) });
        self.send(request_id, fields).await
    }

    async fn delete(&self, request_id: &str, id: &Value, model: &Value) -> Value {
        let fields = json!({ "RequestType": "Delete", "PhysicalResourceId": id, "ResourceProperties": sent(model) });
        self.send(request_id, fields).await
    }
}

/// Properties as a stack sends them.
fn sent(model: &Value) -> Value {
    fn stringify(value: &Value) -> Value {
        match value {
            Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), stringify(member))).collect(),
            Value::Array(items) => items.iter().map(stringify).collect(),
            Value::String(_) => value.clone(),
            scalar => scalar.to_string().into(),
        }
    }
    with(stringify(model), json!({ "ServiceToken": "arn:aws:lambda:us-east-1:123456789012:function:thing" }))
}

/// The physical ID of an answer with this status.
#[track_caller]
fn id_of(answer: &Value, status: &str) -> Value {
    assert_eq!(answer["Status"], status, "{answer}");
    answer["PhysicalResourceId"].clone()
}

fn is_marker(failed: &Value) -> bool {
    id_of(failed, "FAILED").as_str().unwrap().starts_with("nothing-was-created-")
}

fn database(name: &str, zone: &str, size: u32) -> Value {
    json!({ "Name": name, "Storage": { "Zone": zone, "Size": size }, "Users": [], "Ports": [], "Options": {} })
}

fn items(service: &Mutex<Service>) -> Vec<String> {
    service.lock().unwrap().items.keys().cloned().collect()
}

#[tokio::test]
async fn a_resource_lives_its_life_under_its_identifier_and_a_repeated_event_changes_nothing() {
    let (server, stack) = Stack::of_templates().await;
    let created = stack.create("1", &template("a", 1)).await;
    let id = id_of(&created, "SUCCESS");
    assert_eq!(created["Data"]["Id"], id);
    assert_eq!(created["Data"]["RuleContentSha256"].as_str().unwrap().len(), 64);
    assert_eq!(stack.create("1", &template("a", 1)).await, created);

    let updated = stack.update("2", &id, &template("a", 1), &template("b", 2)).await;
    assert_eq!((id_of(&updated, "SUCCESS"), names(&server)), (id.clone(), json!(["b"])));
    assert_ne!(updated["Data"]["RuleContentSha256"], created["Data"]["RuleContentSha256"]);
    for request_id in ["3", "4"] {
        assert_eq!(id_of(&stack.delete(request_id, &id, &template("b", 2)).await, "SUCCESS"), id);
    }
    assert_eq!(names(&server), json!([]));
}

#[tokio::test]
async fn a_create_that_made_nothing_is_rolled_back_without_a_call() {
    let (server, stack) = Stack::of_templates().await;
    stack.create("1", &template("taken", 1)).await;
    for (request_id, model, reason) in
        [("2", template("taken", 1), "AlreadyExists"), ("3", json!({ "Name": "taken" }), "/Content is required")]
    {
        let failed = stack.create(request_id, &model).await;
        assert!(failed["Reason"].as_str().unwrap().contains(reason), "{failed}");
        stack.host.inject_faults(|_| Some(Fault::KillBefore));
        id_of(&stack.delete("rollback", &id_of(&failed, "FAILED"), &model).await, "SUCCESS");
        stack.host.inject_faults(|_| None);
    }
    assert_eq!(names(&server), json!(["taken"]));
}

#[tokio::test]
async fn a_create_that_was_throttled_before_it_had_an_identifier_goes_on() {
    let (server, stack) = Stack::of_templates().await;
    let mut fault = Some(Fault::Reject { status: 400, code: "ThrottlingException".into() });
    stack.host.inject_faults(move |call| fault.take_if(|_| call.operation == "CreateApprovalRuleTemplate"));
    id_of(&stack.create("1", &template("a", 1)).await, "SUCCESS");
    assert_eq!(names(&server), json!(["a"]));
}

#[tokio::test]
async fn a_delete_that_cannot_tell_fails() {
    let (server, stack) = Stack::of_templates().await;
    let id = id_of(&stack.create("1", &template("a", 1)).await, "SUCCESS");
    stack.host.inject_faults(|_| Some(Fault::Reject { status: 400, code: "ResourceNotFoundException".into() }));
    assert_eq!(id_of(&stack.delete("2", &id, &template("a", 1)).await, "FAILED"), id);
    assert_eq!(names(&server), json!(["a"]));
}

#[tokio::test]
async fn whatever_a_handler_does_the_stack_hears_what_was_made() {
    let options = HostOptions { time_limit: Some(Duration::from_secs(3)), ..HostOptions::default() };
    let cases = ["Panic", "Hang", "Block", "Blab", "Rant"].map(async |mischief| {
        let stack = Stack::start("unruly", Value::Null, options.clone()).await;
        let failed = stack.create("1", &json!({ "Mischief": mischief, "Password": "hunter22" })).await;
        assert_eq!(id_of(&failed, "FAILED"), "made", "{mischief}");
        assert_ne!(failed["Reason"].as_str().unwrap(), "");
    });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn a_malformed_event_is_answered() {
    let stack = Stack::start("unruly", Value::Null, HostOptions::default()).await;
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    for fields in
        [json!({ "RequestType": "Read" }), json!({ "RequestType": "Create", "ResourceProperties": { "Deep": deep } })]
    {
        let failed = stack.send("1", fields).await;
        assert!(is_marker(&failed), "{failed}");
    }
}

#[tokio::test]
async fn the_answer_is_sent_until_it_is_taken_and_otherwise_lambda_is_asked_to_deliver_again() {
    let (_server, stack) = Stack::of_templates().await;
    stack.refusals.lock().unwrap().extend([403, 503, 500]);
    let lost = stack.deliver("1", json!({ "RequestType": "Create", "ResourceProperties": template("a", 1) })).await;
    assert!(matches!(&lost.result, Err(InvocationError::Reported(why)) if why.contains("403")), "{lost:?}");
    id_of(&stack.create("1", &template("a", 1)).await, "SUCCESS");
}

#[tokio::test]
async fn a_create_only_change_makes_a_new_resource_and_leaves_the_old_one_to_the_stack() {
    let (service, stack) = Stack::of_databases(Box::new(Service::answer)).await;
    let [first, larger, moved] = [database("a", "x", 1), database("a", "x", 2), database("b", "y", 2)];
    let id = id_of(&stack.create("1", &first).await, "SUCCESS");
    assert_eq!(id_of(&stack.update("2", &id, &first, &larger).await, "SUCCESS"), "a");
    assert_eq!(id_of(&stack.update("3", &id, &larger, &moved).await, "SUCCESS"), "b");
    assert_eq!(items(&service), ["a", "b"]);
    // The physical ID decides, whatever the properties say.
    id_of(&stack.delete("4", &id, &moved).await, "SUCCESS");
    assert_eq!(items(&service), ["b"]);
}

#[tokio::test]
async fn a_conditionally_create_only_change_is_replaced_when_the_handler_says_so() {
    let quirk: Quirk =
        Box::new(|service, call| if call.path == "/version" { Ok(json!(8)) } else { service.answer(call) });
    let (_service, stack) = Stack::of_databases(quirk).await;
    let [old, new] =
        ["md5", "sha"].map(|it| with(database("a", "x", 1), json!({ "Users": [{ "Role": "r", "Plugin": it }] })));
    let id = id_of(&stack.create("1", &old).await, "SUCCESS");
    // As in a real stack, the replacement meets its own chosen name.
    let failed = stack.update("2", &id, &old, &new).await;
    assert!(failed["Reason"].as_str().unwrap().starts_with("AlreadyExists"), "{failed}");
    assert!(is_marker(&failed));
}

#[tokio::test]
async fn drift_in_a_create_only_property_replaces_nothing() {
    let (service, stack) = Stack::of_databases(Box::new(Service::answer)).await;
    let old = database("a", "x", 1);
    let id = id_of(&stack.create("1", &old).await, "SUCCESS");
    service.lock().unwrap().items.insert("a".into(), database("a", "elsewhere", 1));
    let failed =
        stack.update("2", &id, &old, &with(old.clone(), json!({ "Users": [{ "Role": "r", "Plugin": "p" }] }))).await;
    assert!(failed["Reason"].as_str().unwrap().starts_with("NotUpdatable"), "{failed}");
}

#[tokio::test]
async fn a_failed_replacement_reports_what_it_made_and_no_rollback_touches_the_original() {
    let quirk: Quirk = Box::new(|service, call| match (&call.method, service.answer(call)) {
        (&Method::POST, _) if call.path == "/items/half-made" => Err(StatusCode::BAD_REQUEST),
        (_, answer) => answer,
    });
    let (service, stack) = Stack::of_databases(quirk).await;
    let (old, new) = (database("a", "x", 1), database("half-made", "y", 1));
    let id = id_of(&stack.create("1", &old).await, "SUCCESS");
    let made = id_of(&stack.update("2", &id, &old, &new).await, "FAILED");
    id_of(&stack.delete("3", &made, &new).await, "SUCCESS");
    assert_eq!(items(&service), ["a"]);

    // What a stack sends if it never had the answer.
    service.lock().unwrap().writes.clear();
    assert_eq!(id_of(&stack.update("4", &id, &new, &old).await, "SUCCESS"), id);
    assert!(service.lock().unwrap().writes.iter().all(|(method, _)| method == "PATCH"));
}

#[tokio::test]
async fn a_create_that_may_have_taken_effect_is_not_repeated_blindly() {
    let stack = Stack::start("unruly", Value::Null, HostOptions::default()).await;
    stack.host.inject_faults(|_| Some(Fault::Reject { status: 500, code: "InternalFailure".into() }));
    let fields = json!({ "RequestType": "Create", "ResourceProperties": { "Mischief": "CallAws" } });
    assert_eq!(stack.deliver("1", fields).await.calls.len(), 1);
}

#[tokio::test]
async fn a_chosen_name_is_reported_only_if_it_was_made() {
    let quirk: Quirk = Box::new(|service, call| match call.method {
        Method::POST if service.writes.len() == 1 => Err(StatusCode::TOO_MANY_REQUESTS),
        Method::POST => Err(StatusCode::FORBIDDEN),
        _ => service.answer(call),
    });
    let (_service, stack) = Stack::of_databases(quirk).await;
    let failed = stack.create("1", &database("a", "x", 1)).await;
    assert!(is_marker(&failed), "{failed}");
}

#[tokio::test]
async fn the_templates_timeout_is_met_with_the_identifier() {
    let quirk: Quirk = Box::new(|service, call| match call.method {
        Method::GET if !service.items.is_empty() => Err(StatusCode::TOO_MANY_REQUESTS),
        _ => service.answer(call),
    });
    let (_service, stack) = Stack::of_databases(quirk).await;
    let failed = stack.create("1", &with(database("a", "x", 1), json!({ "ServiceTimeout": 4 }))).await;
    assert_eq!(id_of(&failed, "FAILED"), "a");
    assert!(failed["Reason"].as_str().unwrap().contains("ServiceTimeout"), "{failed}");
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_while_reads_lag_succeeds() {
    let (server, stack) = Stack::of_templates().await;
    stack.host.set_lag(Duration::from_secs(5));
    let mut fault = Some(Fault::LoseResponse);
    stack.host.inject_faults(move |call| fault.take_if(|_| call.operation == "CreateApprovalRuleTemplate"));
    let id = id_of(&stack.create("1", &template("a", 1)).await, "SUCCESS");
    id_of(&stack.delete("2", &id, &template("a", 1)).await, "SUCCESS");
    assert_eq!(names(&server), json!([]));
}

#[tokio::test]
async fn a_create_only_value_that_the_service_had_filled_in_comes_and_goes_in_place() {
    for kind in ["nameless-mark-updating", "chosen-mark-updating", "nameless-record-fixed"] {
        let (things, stack) = Stack::of_things(kind).await;
        let (bare, spelt_out) = (things.input(), with(things.input(), json!({ "Zone": "first-zone" })));
        let id = id_of(&stack.create("1", &bare).await, "SUCCESS");
        assert_eq!(id_of(&stack.update("2", &id, &bare, &spelt_out).await, "SUCCESS"), id, "{kind}");
        assert_eq!(id_of(&stack.update("3", &id, &spelt_out, &bare).await, "SUCCESS"), id, "{kind}");
        assert_eq!(things.service().made, 1);
        if kind.starts_with("nameless") {
            let moved = with(bare.clone(), json!({ "Zone": "second-zone" }));
            assert_ne!(id_of(&stack.update("4", &id, &bare, &moved).await, "SUCCESS"), id);
        }
    }
}

#[tokio::test]
async fn a_delete_with_a_made_up_id_stops_the_create_and_removes_what_it_made() {
    let made_up = json!("shop-Thing-1A2B3C4D5E6F");
    for kind in [
        "profiled-mark-updating",
        "named-mark-fixed",
        "nameless-mark-updating",
        "nameless-record-fixed",
        "chosen-record-updating",
    ] {
        let (things, stack) = Stack::of_things(kind).await;
        let strangers = things.by_hand("other");
        // The Create has made its thing and is still waiting for it to show when the stack gives up.
        let (is_waiting, waits) = tokio::sync::oneshot::channel();
        let mut is_waiting = Some(is_waiting);
        things.quirk(move |service, method, _| {
            is_waiting.take_if(|_| method == "GET" && service.made == 2)?.send(()).unwrap();
            Some(Err(429))
        });
        let create = stack.deliver("1", json!({ "RequestType": "Create", "ResourceProperties": things.input() }));
        let cancel = async {
            waits.await.unwrap();
            stack.deliver("2", json!({ "RequestType": "Delete", "PhysicalResourceId": made_up, "ResourceProperties": things.input() })).await
        };
        tokio::join!(create, cancel);
        let answers =
            stack.answers.lock().unwrap().iter().map(|it| serde_json::from_str(it).unwrap()).collect::<Vec<Value>>();
        let answer = answers.iter().find(|answer| answer["RequestId"] == "2").unwrap();
        assert_eq!(id_of(answer, "SUCCESS"), made_up, "{kind}");
        assert_eq!((things.ids(), things.service().made), (vec![strangers], 2), "{kind}");
    }
}

#[tokio::test]
async fn a_delete_with_a_made_up_id_spares_a_stranger_and_says_when_it_cannot_tell() {
    let made_up = json!("shop-Thing-1A2B3C4D5E6F");
    for (kind, status) in
        [("chosen-mark-updating", "SUCCESS"), ("named-record-fixed", "SUCCESS"), ("chosen-token-fixed", "FAILED")]
    {
        let (things, stack) = Stack::of_things(kind).await;
        let strangers = things.by_hand("a");
        let answer = stack.delete("1", &made_up, &thing("a")).await;
        assert_eq!((id_of(&answer, status), things.ids()), (made_up.clone(), vec![strangers]), "{kind}");
        assert_eq!(answer.to_string().contains("may be left"), status == "FAILED");
    }
}

#[tokio::test]
async fn a_dynamic_reference_that_the_stack_did_not_resolve_is_refused_by_name() {
    let (things, stack) = Stack::of_things("chosen-mark-updating").await;
    for (n, reference) in
        ["{{resolve:secretsmanager:db:SecretString:password}}", "x{{resolve:ssm-secure:/db}}"].into_iter().enumerate()
    {
        let (name, ids) = (n.to_string(), [1, 2, 3].map(|step| format!("{n}-{step}")));
        let unresolved = with(thing(&name), json!({ "Secret": reference }));
        let failed = stack.create(&ids[0], &unresolved).await;
        assert!(is_marker(&failed) && failed["Reason"].as_str().unwrap().contains("/Secret"), "{failed}");
        let id = id_of(&stack.create(&ids[1], &thing(&name)).await, "SUCCESS");
        assert_eq!(id_of(&stack.update(&ids[2], &id, &thing(&name), &unresolved).await, "FAILED"), id);
    }
    assert!(things.service().things.values().all(|thing| thing.secret == "hunter22"));
}
