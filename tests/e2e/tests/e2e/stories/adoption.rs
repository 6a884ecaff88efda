//! A key service that refuses a duplicate name, and shows only a fingerprint of each key.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::Method;
use cfn_resource_schema::Action::{Delete, List, Read};
use cfn_resource_testkit::{Contexts, Request};
use serde_json::{Value, json};

use super::{
    Story, create, edited, named,
    service::{API_KEY, Call, Reply, Service},
    update,
};
use crate::common::with;

fn fingerprint(key: &Value) -> Value {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    json!(format!("fp:{:x}", hasher.finish()))
}

fn fingerprinting(service: &mut Service, call: &Call) -> Reply {
    if call.path == "/fingerprint" {
        return Ok(fingerprint(&call.body));
    }
    let mut answer = service.answer(call)?;
    if call.method == Method::GET && answer.is_object() {
        answer["Fingerprint"] = fingerprint(&answer["PublicKey"].take());
        let kept = service.tags.iter().filter(|(key, _)| *key != "dropped");
        answer["Tags"] = kept.map(|(key, value)| json!({ "Key": key, "Value": value })).collect();
    }
    Ok(answer)
}

fn pair() -> Value {
    json!({ "Name": "a", "PublicKey": "ssh-ed25519 first", "Comment": "deploys" })
}

async fn start() -> Story {
    Story::start("story-key-pair", Box::new(fingerprinting)).await
}

async fn start_with_existing() -> Story {
    let story = start().await;
    story.service().items.insert("a".into(), pair());
    story
}

async fn record(story: &Story) -> Value {
    Contexts::new(&story.driver_with(API_KEY)).list().await.unwrap().show("a").unwrap().remove(0)
}

async fn forget(story: &Story) {
    let driver = story.driver_with(API_KEY);
    let contexts = Contexts::new(&driver);
    contexts.forget(&contexts.list().await.unwrap(), "a").await.unwrap();
}

async fn listed(story: &Story) -> Value {
    story.succeed(Request::new(List, json!({}))).await["resourceModels"].take()
}

fn rollback(model: Value) -> Request {
    Request { rollback: true, ..Request::new(Delete, model) }
}

#[track_caller]
fn assert_untouched(story: &Story) {
    assert_eq!(story.take_writes(), []);
    assert_eq!(story.service().items["a"], pair());
}

#[tokio::test]
async fn a_pair_whose_record_was_lost_is_adopted() {
    let story = start().await;
    story.succeed(create(&pair())).await;
    story.only_write();
    assert_ne!(record(&story).await["adopted"], true);
    forget(&story).await;

    let adopted = story.succeed(create(&pair())).await;
    assert_eq!(adopted["resourceModel"]["Fingerprint"], fingerprint(&pair()["PublicKey"]));
    assert_eq!(record(&story).await["adopted"], true);
    assert_eq!(listed(&story).await, json!([{ "Name": "a" }]));
    assert_untouched(&story);
}

#[tokio::test]
async fn a_pair_that_differs_or_cannot_be_checked_is_refused_and_survives_the_rollback() {
    let story = start_with_existing().await;
    story.service().tags.insert("team".into(), json!("x"));
    for (difference, saying) in [
        (json!({ "Comment": "other" }), "differs at /Comment"),
        (json!({ "PublicKey": "ssh-ed25519 second" }), "differs at /PublicKey"),
        (json!({ "Passphrase": "open sesame" }), "no way to check"),
        (json!({ "Tags": [{ "Key": "team", "Value": "y" }] }), "differs at /Tags"),
    ] {
        let model = with(pair(), difference);
        let message = story.fail(create(&model), "AlreadyExists", saying).await;
        assert!(!message.contains("ssh-ed25519") && !message.contains("sesame"), "{message}");
        story.fail(rollback(model), "NotFound", "").await;
        assert_untouched(&story);
    }
}

#[tokio::test]
async fn a_pair_that_another_record_owns_is_refused() {
    for story in [start().await, start_with_existing().await] {
        story.succeed(create(&pair())).await;
        story.take_writes();
        story.fail(create(&pair()), "AlreadyExists", "owns it").await;
        story.fail(rollback(pair()), "NotFound", "").await;
        assert_eq!(story.read().await["Comment"], "deploys");
        assert_untouched(&story);
    }
}

#[tokio::test]
async fn delete_and_rollback_release_it_until_it_is_adopted_again() {
    let story = start_with_existing().await;
    for release in [named(Delete), rollback(json!({ "Name": "a" })), rollback(pair())] {
        story.succeed(create(&pair())).await;
        assert_eq!(story.read().await["Comment"], "deploys");
        story.succeed(release.clone()).await;
        story.succeed(release).await;
        for request in [named(Read), named(Delete), update(&pair(), &edited(&pair(), "/Comment", json!("new")))] {
            story.fail(request, "NotFound", "").await;
        }
        story.fail(named(Read), "NotFound", "").await;
        assert_eq!(listed(&story).await, json!([]));
        assert_untouched(&story);
    }
}

#[tokio::test]
async fn a_released_pair_shows_again_once_its_record_is_forgotten() {
    let story = start_with_existing().await;
    story.succeed(create(&pair())).await;
    story.succeed(named(Delete)).await;
    forget(&story).await;
    assert_eq!(story.read().await["Comment"], "deploys");
    assert_eq!(listed(&story).await, json!([{ "Name": "a" }]));
    assert_untouched(&story);
}

#[tokio::test]
async fn an_updated_pair_is_still_only_released() {
    let story = start_with_existing().await;
    story.succeed(create(&pair())).await;
    story.succeed(update(&pair(), &edited(&pair(), "/Comment", json!("new")))).await;
    story.succeed(named(Delete)).await;
    assert_eq!(story.service().items["a"]["Comment"], "new");
}

#[tokio::test]
async fn adoption_asks_update_for_the_stacks_tags_and_nothing_else() {
    let story = start_with_existing().await;
    story.succeed(Request { stack_tags: [("cost".into(), "1".into())].into(), ..create(&pair()) }).await;
    let write = story.only_write();
    assert_eq!((&write["Set"], &write["Changes"]), (&json!({ "cost": "1" }), &json!([])));
}

#[tokio::test]
async fn an_adoption_that_fails_to_settle_is_rolled_back_by_a_release() {
    let story = start_with_existing().await;
    let request = Request { stack_tags: [("dropped".into(), "x".into())].into(), ..create(&pair()) };
    story.fail(request, "NotStabilized", "after 20 seconds").await;
    assert_eq!(story.only_write()["Set"], json!({ "dropped": "x" }));
    story.succeed(rollback(json!({ "Name": "a" }))).await;
    story.fail(named(Read), "NotFound", "").await;
    assert_untouched(&story);
}

#[tokio::test]
async fn a_pair_made_where_an_adopted_one_stood_is_really_deleted() {
    for is_released in [true, false] {
        let story = start_with_existing().await;
        story.succeed(create(&pair())).await;
        if is_released {
            story.succeed(named(Delete)).await;
        }
        story.service().items.clear();
        story.succeed(create(&pair())).await;
        assert_eq!(story.read().await["Comment"], "deploys");
        story.succeed(named(Delete)).await;
        assert!(story.service().items.is_empty(), "released first: {is_released}");
    }
}
