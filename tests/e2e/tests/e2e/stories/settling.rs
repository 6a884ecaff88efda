//! A machine service that shows writes late, adds keys of its own, and keeps `triton.cns.*` apart from other tags.

use axum::http::{Method, StatusCode};
use cfn_resource_testkit::Request;
use serde_json::{Map, Value, json};

use super::{
    Story, create, delays, edited, failed,
    service::{Call, Reply, Service},
    succeeded, update,
};
use crate::common::with;

const MAX_MEMORY: u64 = 64;

fn describe(service: &Service, is_booting: bool) -> Reply {
    let mut item = service.items.get("a").cloned().ok_or(StatusCode::NOT_FOUND)?;
    item["Memory"] = item["Memory"].as_u64().min(Some(MAX_MEMORY)).into();
    item["Metadata"]["root_authorized_keys"] = json!("the service's");
    let kept = service.tags.clone().into_iter().filter(|(key, _)| key != "dropped");
    let (naming, mut tags): (Map<_, _>, Map<_, _>) = kept.partition(|(key, _)| key.starts_with("triton.cns."));
    tags.insert("triton.placement".into(), json!("rack-7"));
    Ok(with(item, json!({ "Tags": tags, "Naming": naming, "IsBooting": is_booting })))
}

/// After each write, `stale` reads show what was there before, and then `booting` reads show a machine not yet up.
async fn start(stale: usize, booting: usize) -> Story {
    let (mut before, mut reads) = (Err(StatusCode::NOT_FOUND), 0);
    let quirk = move |service: &mut Service, call: &Call| {
        if call.method != Method::GET {
            (before, reads) = (describe(service, false), 0);
            return service.answer(call);
        }
        reads += 1;
        if reads <= stale { before.clone() } else { describe(service, reads - stale <= booting) }
    };
    Story::start("story-machine", Box::new(quirk)).await
}

fn machine(properties: Value) -> Value {
    with(json!({ "Name": "a", "Memory": 8, "Metadata": { "role": "web" } }), properties)
}

fn tag_calls(story: &Story) -> Value {
    let mut write = story.only_write();
    write["Set"].as_object_mut().unwrap().remove("cfn-owner");
    json!([write["Set"], write["Remove"]])
}

#[tokio::test]
async fn create_and_update_wait_with_backoff_until_read_agrees() {
    let story = start(5, 0).await;
    let small = machine(json!({}));
    let large = machine(json!({ "Memory": 16 }));
    let tagged = with(large.clone(), json!({ "Tags": { "team": "x" } }));
    for request in [create(&small), update(&small, &large), update(&large, &tagged), update(&tagged, &large)] {
        let operation = story.run(request).await;
        succeeded(&operation);
        let delays = delays(&operation);
        assert!(delays.len() >= 5 && delays.is_sorted() && delays[0] < delays[4], "{delays:?}");
        story.only_write();
    }
}

#[tokio::test]
async fn the_services_own_keys_are_ignored() {
    let story = start(0, 0).await;
    let tagged = machine(json!({ "Tags": { "team": "x" } }));
    story.succeed(create(&tagged)).await;
    story.only_write();
    assert_eq!(story.read().await["Tags"], tagged["Tags"]);
    story.succeed(update(&tagged, &tagged)).await;
    for (key, saying) in [("triton.placement", "the service manages"), ("triton.cns.disable", "/Cns/Disable")] {
        story.fail(update(&tagged, &machine(json!({ "Tags": { key: "true" } }))), "InvalidRequest", saying).await;
    }
    assert_eq!(story.take_writes(), []);
}

#[tokio::test]
async fn a_map_key_that_would_never_be_compared_is_refused() {
    let story = start(0, 0).await;
    let plain = machine(json!({}));
    story.succeed(create(&plain)).await;
    let managed = edited(&plain, "/Metadata", json!({ "role": "web", "root_password": "mine" }));
    story.fail(update(&plain, &managed), "InvalidRequest", "root_password").await;
}

#[tokio::test]
async fn keys_are_lifted_into_a_typed_block_and_back() {
    let story = start(1, 0).await;
    let both = machine(json!({ "Cns": { "Disable": true, "Services": ["web", "api"] } }));
    story.succeed(create(&both)).await;
    assert_eq!(tag_calls(&story), json!([{ "triton.cns.disable": "true", "triton.cns.services": "web,api" }, []]));
    let read = story.read().await;
    assert_eq!((&read["Cns"], read.get("Tags")), (&both["Cns"], None));

    let one = machine(json!({ "Cns": { "Services": ["web"] } }));
    story.succeed(update(&both, &one)).await;
    assert_eq!(tag_calls(&story), json!([{ "triton.cns.services": "web" }, ["triton.cns.disable"]]));
    assert_eq!(story.read().await["Cns"], one["Cns"]);
    story.fail(update(&one, &edited(&one, "/Cns/Services/0", json!("a,b"))), "InvalidRequest", "comma").await;

    story.succeed(update(&one, &machine(json!({})))).await;
    assert_eq!(tag_calls(&story), json!([{}, ["triton.cns.services"]]));
    assert_eq!(story.read().await.get("Cns"), None);
}

#[tokio::test]
async fn the_tag_plan_merges_the_stacks_tags_and_spares_strangers() {
    let story = start(0, 0).await;
    let stack = || [("team", "stack"), ("cost", "1")].map(|(key, value)| (key.into(), value.into())).into();
    let tagged = machine(json!({ "Tags": { "team": "x", "old": "y" } }));
    story.succeed(Request { stack_tags: stack(), ..create(&tagged) }).await;
    assert_eq!(tag_calls(&story), json!([{ "cost": "1", "old": "y", "team": "x" }, []]));

    story.service().tags.insert("backup".into(), json!("daily"));
    let fewer = machine(json!({ "Tags": { "team": "x" } }));
    story.succeed(Request { previous_stack_tags: stack(), ..update(&tagged, &fewer) }).await;
    assert_eq!(tag_calls(&story), json!([{}, ["cost", "old"]]));
    assert!(story.service().tags.remove("cfn-owner").is_some());
    assert_eq!(json!(story.service().tags), json!({ "backup": "daily", "team": "x" }));
}

#[tokio::test]
async fn a_ready_resource_that_keeps_differing_fails_within_two_minutes() {
    let story = start(0, 0).await;
    let (possible, impossible) = (machine(json!({})), machine(json!({ "Memory": 128, "Tags": { "dropped": "x" } })));
    for request in [create(&impossible), update(&possible, &impossible)] {
        let operation = story.run(request).await;
        failed(&operation, "NotStabilized", "/Memory, the tag dropped");
        assert!((60..=120).contains(&delays(&operation).iter().sum::<u64>()), "{:?}", delays(&operation));
        story.only_write();
    }
}

#[tokio::test]
async fn a_resource_that_never_appears_fails_with_its_identifier() {
    let operation = start(usize::MAX, 0).await.run(create(&machine(json!({})))).await;
    failed(&operation, "NotStabilized", "does not show");
    assert_eq!(operation.conclusion().unwrap().json["resourceModel"]["Name"], "a");
}

#[tokio::test]
async fn a_pending_resource_gets_its_full_timeout() {
    let slow = start(0, 30).await.run(create(&machine(json!({})))).await;
    succeeded(&slow);
    assert!(delays(&slow).iter().sum::<u64>() > 240, "{:?}", delays(&slow));

    let stuck = start(0, usize::MAX).await.run(create(&machine(json!({})))).await;
    failed(&stuck, "NotStabilized", "pending");
    assert!((25 * 60..=30 * 60).contains(&delays(&stuck).iter().sum::<u64>()), "{:?}", delays(&stuck));
}
