//! The contract, for types with and without a context.

use std::{cell::Cell, time::Duration};

use cfn_resource::prelude::*;
use serde_json::{Value, json};

use crate::support::{
    service::Fault,
    stack::{Stack, failure, thing, with},
    types::{Assigned, chosen},
};

#[tokio::test(start_paused = true)]
async fn a_rename_leaves_read_and_delete_working_by_id_alone() {
    let stack = Stack::new(Assigned);
    let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
    stack.ok("UPDATE", with(thing("b"), id.clone())).await;
    stack.world.by_hand("a");
    assert_eq!(stack.ok("READ", id.clone()).await["Name"], "b");
    assert_eq!(stack.run("DELETE", id.clone()).await, json!({ "status": "SUCCESS" }));
    assert_eq!(stack.world.names(), ["a"]);
    for action in ["READ", "UPDATE", "DELETE"] {
        failure(&stack.run(action, with(thing("a"), id.clone())).await, "NotFound");
    }
}

#[tokio::test(start_paused = true)]
async fn a_taken_name_is_refused_without_a_model_and_survives_the_rollback() {
    async fn check(stack: Stack<impl Resource>, rolls_back_by_input: bool) {
        stack.world.by_hand("k");
        let answer = stack.run("CREATE", thing("k")).await;
        assert!(failure(&answer, "AlreadyExists").contains("IMPORT"));
        assert_eq!((answer.get("resourceModel"), stack.answers.borrow().len()), (None, 1));
        if rolls_back_by_input {
            failure(&stack.run("DELETE", thing("k")).await, "NotFound");
        }
        failure(&stack.run("DELETE", json!({})).await, "NotFound");
        assert_eq!(stack.world.things.borrow()["k"].size, 99);
    }
    check(Stack::new(Assigned), true).await;
    check(Stack::new(chosen::<KnownNames>), true).await;
    check(Stack::new(chosen::<()>), false).await;
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_second_call_fails_reports_what_the_first_made() {
    async fn check(stack: Stack<impl Resource>, reported: Value) {
        stack.world.fail("set", Fault::Refuse(ErrorCode::AccessDenied), 1);
        let answer = stack.run("CREATE", thing("a")).await;
        failure(&answer, "AccessDenied");
        assert_eq!(answer["resourceModel"], reported);
        stack.ok("DELETE", reported).await;
        assert!(stack.world.names().is_empty());
    }
    check(Stack::new(Assigned), json!({ "Id": "id-0" })).await;
    check(Stack::new(chosen::<KnownNames>), json!({ "Name": "a" })).await;
    check(Stack::new(chosen::<()>), json!({ "Name": "a" })).await;
}

#[tokio::test(start_paused = true)]
async fn one_token_delivered_twice_makes_one_resource() {
    let stack = Stack::new(Assigned);
    let event = stack.event("CREATE", thing("a"));
    assert_eq!(stack.deliver(&event).await, stack.deliver(&event).await);
    assert_eq!(stack.world.made.borrow().len(), 1);

    // With no proof, the second delivery cannot know the resource for its own.
    let stack = Stack::new(chosen::<()>);
    let mut event = stack.event("CREATE", thing("a"));
    stack.follow(&mut event).await;
    assert!(failure(&stack.deliver(&event).await, "AlreadyExists").contains("may be left"));
    assert_eq!(stack.world.made.borrow().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_only_value_reaches_the_second_invocation_and_no_final_model() {
    let stack = Stack::new(chosen::<()>);
    stack.world.fail("set", Fault::Refuse(ErrorCode::Throttling), 1);
    let model = stack.ok("CREATE", with(thing("a"), json!({ "Secret": "hunter22" }))).await;
    assert_eq!(
        stack.answers.borrow()[0]["resourceModel"],
        json!({ "Name": "a", "Size": 1, "Label": "new", "Secret": "hunter22" })
    );
    assert_eq!(model, json!({ "Name": "a", "Size": 1, "Label": "new" }));
}

#[tokio::test(start_paused = true)]
async fn a_transient_error_is_retried_through_callbacks_but_not_for_ever() {
    let stack = Stack::new(chosen::<()>);
    stack.world.fail("create", Fault::Refuse(ErrorCode::Throttling), 5);
    stack.ok("CREATE", thing("a")).await;

    stack.world.fail("delete", Fault::Refuse(ErrorCode::Throttling), usize::MAX);
    failure(&stack.run("DELETE", json!({ "Name": "a" })).await, "Throttling");
    assert!((600..700).contains(&stack.started.elapsed().as_secs()));

    // An identifier reported before the name is known to be free could be a stranger's.
    stack.world.fail("get", Fault::Refuse(ErrorCode::Throttling), 1);
    let answer = stack.deliver(&stack.event("CREATE", thing("a"))).await;
    failure(&answer, "Throttling");
    assert_eq!(answer.get("resourceModel"), None);
}

#[tokio::test(start_paused = true)]
async fn a_stray_not_found_is_never_taken_for_deleted() {
    let stack = Stack::new(chosen::<()>);
    stack.ok("CREATE", thing("a")).await;
    for (action, call, code) in [
        ("READ", "get", "GeneralServiceException"),
        ("DELETE", "delete", "GeneralServiceException"),
        ("UPDATE", "set", "InvalidRequest"),
    ] {
        stack.world.fail(call, Fault::Refuse(ErrorCode::NotFound), usize::MAX);
        failure(&stack.run(action, thing("a")).await, code);
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_identifier_says_which_resource_is_meant() {
    let stack = Stack::new(Assigned);
    let strangers = stack.world.by_hand("k");
    failure(&stack.run("UPDATE", thing("k")).await, "NotFound");
    let mut rollback = stack.event("DELETE", json!({ "Name": "k" }));
    rollback["rollback"] = json!(true);
    failure(&stack.deliver(&rollback).await, "NotFound");

    stack.world.fail("create", Fault::Refuse(ErrorCode::AccessDenied), 1);
    let answer = stack.run("CREATE", with(thing("a"), json!({ "Id": strangers }))).await;
    assert_eq!(answer.get("resourceModel"), None, "{answer}");

    assert_eq!(stack.ok("READ", json!({ "Name": "k" })).await["Id"], strangers);
    let by_name = stack.event("DELETE", json!({ "Name": "k" }));
    assert_eq!(stack.deliver(&by_name).await["status"], "SUCCESS");
    stack.world.by_hand("k");
    assert_eq!(stack.deliver(&by_name).await["status"], "SUCCESS");
    assert_eq!(stack.world.names(), ["k"], "the duplicate must not take the name's next holder");
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Job", configuration = Settings, timeout_minutes(create = 2))]
struct Job {
    #[cfn(primary_id, read_only)]
    queue: Option<String>,
    #[cfn(primary_id, read_only)]
    number: Option<u32>,
}

#[derive(Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    steps: Option<u32>,
}

/// Never settles, and takes as many callbacks to delete as the type configuration says.
#[derive(Default)]
struct Jobs {
    is_deleted: Cell<bool>,
}

impl Resource for Jobs {
    type Model = Job;
    type Context = ();
    type Callback = u32;

    async fn read(&self, cx: &ReadCx<Self>, key: &JobKey) -> Result<Option<Job>> {
        cx.pending();
        Ok((!self.is_deleted.get()).then(|| Job { queue: Some(key.queue.clone()), number: Some(key.number) }))
    }

    async fn create(&self, cx: &mut Cx<Self>, _: &Job) -> Result<Progress<Self>> {
        cx.created(JobKey { queue: cx.generated_name(32), number: 0 });
        Ok(Progress::Done)
    }

    async fn delete(&self, cx: &mut Cx<Self>, _: &Job) -> Result<Progress<Self>> {
        let step = cx.callback().copied().unwrap_or(0);
        self.is_deleted.set(Some(step) == cx.configuration().steps);
        Ok(if self.is_deleted.get() { Progress::Done } else { Progress::wait(5, step + 1) })
    }

    /// Two queues of two pages each, the first page empty.
    async fn list(&self, _: &ReadCx<Self>, page: Option<Cursor>) -> Result<Page<Self>> {
        let (queue, page): (u32, u32) = page.map_or(Ok((0, 0)), |cursor| cursor.decode())?;
        let keys = ((queue, page) != (0, 0)).then(|| JobKey { queue: format!("q{queue}"), number: page });
        let next = [(queue, 1), (1, 0)].into_iter().find(|next| *next > (queue, page));
        Ok(Page::keys(keys, next.as_ref().map(Cursor::encode).transpose()?))
    }
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_never_settles_fails_inside_its_timeout_with_its_identifier() {
    let stack = Stack::new(|_| Jobs::default());
    let answer = stack.run("CREATE", Value::Null).await;
    failure(&answer, "NotStabilized");
    assert_eq!(answer["resourceModel"]["Number"], 0);
    assert!((Duration::from_secs(100)..Duration::from_secs(120)).contains(&stack.started.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn a_delete_takes_fifteen_callbacks_whatever_optional_fields_come_and_go() {
    let stack = Stack::new(|_| Jobs::default());
    let mut event = stack.event("DELETE", json!({ "Queue": "q", "Number": "7" }));
    event["requestData"]["typeConfiguration"] = json!({ "Steps": "15" });
    for step in 0..15 {
        event["requestData"]["systemTags"] =
            if step < 6 { json!({ "aws:cloudformation:logical-id": "Job" }) } else { Value::Null };
        let answer = stack.deliver(&event).await;
        assert_eq!(
            (&answer["callbackDelaySeconds"], &answer["resourceModel"]),
            (&json!(5), &json!({ "Queue": "q", "Number": 7 }))
        );
        event["callbackContext"] = answer["callbackContext"].clone();
    }
    assert_eq!(stack.deliver(&event).await, json!({ "status": "SUCCESS" }));

    event["requestData"]["typeConfiguration"] = json!({ "Steps": "many" });
    assert!(failure(&stack.deliver(&event).await, "InvalidTypeConfiguration").ends_with("/Steps must be an integer"));
}

#[tokio::test(start_paused = true)]
async fn a_list_over_two_parents_gives_every_identifier_once() {
    let stack = Stack::new(|_| Jobs::default());
    let mut event = stack.event("LIST", Value::Null);
    let mut pages = Vec::new();
    loop {
        let answer = stack.deliver(&event).await;
        pages.push(answer["resourceModels"].clone());
        let Some(token) = answer.get("nextToken") else { break };
        event["nextToken"] = token.clone();
    }
    let job = |queue, number| json!([{ "Queue": queue, "Number": number }]);
    assert_eq!(pages, [json!([]), job("q0", 1), job("q1", 0), job("q1", 1)]);
    event["nextToken"] = json!("not ours");
    failure(&stack.deliver(&event).await, "InvalidRequest");
}

#[tokio::test(start_paused = true)]
async fn a_generated_name_follows_the_token_and_fits() {
    let stack = Stack::new(|_| Jobs::default());
    let name = async |event: &Value| stack.deliver(event).await["resourceModel"]["Queue"].as_str().unwrap().to_owned();
    let mut event = stack.event("CREATE", json!({}));
    assert!(name(&event).await.starts_with("shop-Thing-"));
    event["requestData"]["logicalResourceId"] = json!("Long".repeat(20));
    assert_eq!(name(&event).await.len(), 32);

    (event["stackId"], event["requestData"]["logicalResourceId"]) = (Value::Null, Value::Null);
    let bare = name(&event).await;
    assert!(bare.len() <= 32 && bare.starts_with(|c: char| c.is_ascii_alphanumeric()) && bare == name(&event).await);
    event["bearerToken"] = json!("another");
    assert_ne!(bare, name(&event).await);
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Host")]
struct Host {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    #[cfn(additional_id)]
    name: String,
    address: Option<std::net::IpAddr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
}

/// Holds one host, and takes an idempotency token.
struct Hosts(std::cell::OnceCell<Host>);

impl Resource for Hosts {
    type Model = Host;
    type Context = ();
    type Callback = ();

    const CREATE_IS_IDEMPOTENT: bool = true;

    async fn read(&self, _: &ReadCx<Self>, _: &HostKey) -> Result<Option<Host>> {
        Ok(self.0.get().cloned())
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Host) -> Result<Progress<Self>> {
        self.0.set(Host { id: Some("first".into()), ..want.clone() }).map_err(|_| Error::invalid("full"))?;
        cx.created(HostKey::Id("first".into()));
        Ok(Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &Host) -> Result<Progress<Self>> {
        Ok(Progress::Done)
    }
}

#[tokio::test(start_paused = true)]
async fn the_rust_types_own_spelling_settles_and_a_name_never_seen_free_is_not_reported() {
    let stack = Stack::new(|_| Hosts(Default::default()));
    let host = json!({ "Name": "n", "Address": "2001:DB8:0::1", "Aliases": [] });
    assert_eq!(stack.ok("CREATE", host.clone()).await, with(host.clone(), json!({ "Id": "first" })));
    let refused = stack.run("CREATE", host).await;
    assert!(failure(&refused, "InvalidRequest").starts_with("full") && refused.get("resourceModel").is_none());
}

#[tokio::test(start_paused = true)]
async fn however_a_create_misses_a_chosen_name_its_rollback_spares_the_holder() {
    let stack = Stack::new(chosen::<KnownNames>);
    stack.world.by_hand("k");
    let mut rollbacks = Vec::new();
    for (model, call, fault) in [
        (thing("k"), "none", Fault::KillAfter),
        (thing("k"), "get", Fault::Refuse(ErrorCode::AccessDenied)),
        (thing("k"), "get", Fault::KillAfter),
        (with(thing("k"), json!({ "Size": "big" })), "none", Fault::KillAfter),
    ] {
        stack.world.fail(call, fault, 1);
        assert_eq!(stack.run("CREATE", model.clone()).await.get("resourceModel"), None);
        tokio::time::sleep(Duration::from_secs(63)).await;
        rollbacks.push(stack.event("DELETE", model));
        for rollback in rollbacks.iter().rev() {
            failure(&stack.deliver(rollback).await, "NotFound");
        }
    }
    // After an import, a Delete is a real one.
    stack.ok("DELETE", thing("k")).await;
}

#[tokio::test(start_paused = true)]
async fn a_create_killed_at_any_call_and_redelivered_leaves_no_intent_and_can_be_deleted() {
    for victim in 0..16 {
        let stack = Stack::new(chosen::<KnownNames>);
        let mut calls = 0..;
        stack.world.faults(move |_| (calls.next() == Some(victim)).then_some(Fault::KillAfter));
        let mut event = stack.event("CREATE", thing("a"));
        while stack.follow(&mut event).await["status"] != "SUCCESS" {
            tokio::time::sleep(Duration::from_secs(63)).await;
        }
        stack.world.faults(|_| None);
        assert!(!format!("{:?}", stack.world.store.items()).contains("intent"), "{victim}");
        stack.ok("DELETE", thing("a")).await;
    }
}
