//! What released versions stored must open in this one. The files in `tests/stored` never change: a new format
//! adds its own.

use cfn_resource::{
    prelude::*,
    store::{Item, Revision, Store},
};
use serde_json::{Value, json};

use crate::support::{
    service::{Thing, World},
    stack::{Stack, failure, thing, with},
    types::{Assigned, Minted, chosen},
};

/// The store and the service as they were, and the events that were on their way.
async fn open() -> (World, Value) {
    let mut stored: Value = serde_json::from_str(include_str!("../stored/format-1.json")).unwrap();
    let world = World::default();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for it in stored["items"].as_array().unwrap() {
        let revision = Revision { writer: text(&it["writer"]), sequence: it["sequence"].as_u64().unwrap() };
        let (lease, expires) = (it["lease"].as_u64(), it["expires"].as_u64());
        let item = Item { key: text(&it["sk"]), format: 1, revision, body: text(&it["body"]), lease, expires };
        world.store.put(&text(&it["pk"]), item, None).await.unwrap();
    }
    for (name, it) in stored["service"].as_object().unwrap() {
        let thing = Thing {
            id: text(&it["id"]),
            size: 1,
            label: it["label"].as_str().map(Into::into),
            maker: text(&it["maker"]),
        };
        world.things.borrow_mut().insert(name.clone(), thing);
    }
    (world, stored["events"].take())
}

async fn later<R: Resource>(world: &World, resource: fn(World) -> R) -> Stack<R> {
    let stack = Stack::in_world(world.clone(), resource);
    // Its own tokens must not be those of the stored events.
    stack.tokens.set(1_000_000 + stack.tokens.get());
    tokio::time::sleep(std::time::Duration::from_secs(600)).await;
    stack
}

#[tokio::test(start_paused = true)]
async fn records_tombstones_intents_and_refusals_of_format_1_open() {
    let (world, events) = open().await;
    let stack = later(&world, Assigned).await;
    let replay = async |name: &str| stack.follow(&mut events[name].clone()).await;
    assert_eq!(replay("createThatFinished").await["resourceModel"]["Id"], "id-0");
    assert_eq!(replay("createThatCrashed").await["resourceModel"]["Id"], "id-2");
    failure(&replay("updateThatFailed").await, "AccessDenied");
    assert_eq!(stack.ok("READ", json!({ "Id": "id-0" })).await["Name"], "renamed");
    failure(&stack.run("READ", json!({ "Id": "id-1" })).await, "NotFound");
    assert!(world.made.borrow().is_empty() && !world.calls.borrow().contains(&"list"));

    let stack = later(&world, chosen::<KnownNames>).await;
    failure(&stack.run("DELETE", thing("strangers")).await, "NotFound");
    world.things.borrow_mut().remove("strangers").unwrap();
    failure(&stack.deliver(&events["createThatWasRefused"]).await, "AlreadyExists");
}

#[tokio::test(start_paused = true)]
async fn contexts_peers_and_callbacks_of_format_1_open() {
    let (world, events) = open().await;
    let stack = later(&world, Minted).await;
    let listed = stack.run("LIST", Value::Null).await;
    assert_eq!(listed["resourceModels"].as_array().unwrap().len(), 2);
    let finished = stack.follow(&mut events["updateInFlight"].clone()).await;
    let id = json!({ "Id": finished["resourceModel"]["Id"] });
    assert_eq!(
        stack.ok("READ", id.clone()).await,
        with(json!({ "Name": "second", "Size": 1, "Label": "new" }), id.clone())
    );
    assert_eq!(stack.follow(&mut events["createInFlight"].clone()).await["resourceModel"]["Name"], "third");
    failure(&stack.run("CREATE", thing("second")).await, "AlreadyExists");
    stack.ok("DELETE", id.clone()).await;
    failure(&stack.run("READ", id).await, "NotFound");
}

/// As format 1 wrote it, for a resource that this test has made by hand.
fn callback(state: Value) -> Value {
    json!({ "format": "1", "state": with(json!({ "started": 1_800_000_000_000_u64, "id": { "index": 0, "parts": ["a"] } }), state).to_string() })
}

#[tokio::test(start_paused = true)]
async fn a_callback_of_format_1_goes_on_from_every_phase() {
    async fn check<C: Context>(action: &str, state: Value, size: Option<u32>, ends_with: Option<u32>) {
        let stack = Stack::new(chosen::<C>);
        if let Some(size) = size {
            stack.world.by_hand("a");
            stack.world.set("a", size, &Some("new".into())).await.unwrap();
        }
        let mut event = with(stack.event(action, thing("a")), json!({ "callbackContext": callback(state.clone()) }));
        assert_eq!(stack.follow(&mut event).await["status"], "SUCCESS", "{action} {state}");
        assert_eq!(stack.world.things.borrow().get("a").map(|thing| thing.size), ends_with, "{action} {state}");
    }
    for (action, state, size, ends_with) in [
        ("CREATE", json!({ "phase": "checked" }), None, Some(1)),
        ("CREATE", json!({ "phase": "recover", "failingSince": 1_800_000_000_000_u64 }), Some(5), Some(1)),
        ("CREATE", json!({ "phase": "settle", "settlingSince": 1_800_000_000_000_u64 }), Some(1), Some(1)),
        ("UPDATE", json!({ "phase": "begin" }), Some(5), Some(1)),
        ("UPDATE", json!({ "phase": "act", "callback": "null" }), Some(5), Some(1)),
        ("UPDATE", json!({ "phase": "settle", "differingSince": 1_800_000_000_000_u64 }), Some(1), Some(1)),
        ("DELETE", json!({ "phase": "act" }), Some(1), None),
        ("DELETE", json!({ "phase": "settle" }), None, None),
    ] {
        check::<()>(action, state.clone(), size, ends_with).await;
        check::<KnownNames>(action, state, size, ends_with).await;
    }
    check::<KnownNames>("CREATE", json!({ "phase": "recover", "unbound": true }), Some(5), Some(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_callback_of_format_2_opens() {
    let state = r#"{"stage":{"settling":{"id":{"index":0,"parts":["a"]},"patience":{"since":1800000000000,"differingSince":1800000000000}}},"started":1800000000000,"trustAt":1800000010000}"#;
    let stack = Stack::new(chosen::<()>);
    stack.ok("CREATE", thing("a")).await;
    let event =
        with(stack.event("UPDATE", thing("a")), json!({ "callbackContext": { "format": "2", "state": state } }));
    assert_eq!(stack.deliver(&event).await["status"], "SUCCESS");
}
