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
