//! A database service that, from version 8 on, cannot change a user's plugin.

use axum::http::{Method, StatusCode};
use serde_json::{Value, json};

use super::{
    Story, create, edited,
    service::{Call, Service},
    update,
};
use crate::common::with;

async fn start(version: u32) -> (Story, Value) {
    let quirk = move |service: &mut Service, call: &Call| {
        let plugin = |item: &Value| item["Users"][0]["Plugin"].clone();
        match call.method {
            _ if call.path == "/version" => Ok(json!(version)),
            Method::PATCH if version >= 8 && plugin(&call.body["Item"]) != plugin(&service.items["a"]) => {
                Err(StatusCode::BAD_REQUEST)
            }
            _ => service.answer(call),
        }
    };
    let database = json!({
        "Name": "a", "Storage": { "Zone": "north", "Size": 10 }, "Users": [{ "Role": "reader", "Plugin": "native" }],
        "Ports": [1, 2], "Options": { "cache": "on", "log": "all" },
    });
    let story = Story::start("story-database", Box::new(quirk)).await;
    story.succeed(create(&database)).await;
    story.only_write();
    (story, database)
}

#[tokio::test]
async fn update_gets_every_change_through_lists_sets_and_maps() {
    let (story, database) = start(8).await;
    let changed = with(database.clone(), json!({ "Ports": [3, 2, 1], "Options": { "cache": "off", "a/b": "c" } }));
    let changed = edited(&edited(&changed, "/Storage/Size", json!(20)), "/Users/0/Role", json!("writer"));
    story.succeed(update(&database, &changed)).await;
    let mut write = story.only_write();
    // The new port's index is its place in `want`, whose set is sorted.
    let expected = json!([
        ["/Options/a~1b", null, "c"],
        ["/Options/cache", "on", "off"],
        ["/Options/log", "all", null],
        ["/Ports/2", null, 3],
        ["/Storage/Size", 10, 20],
        ["/Users/0/Role", "reader", "writer"],
    ]);
    assert_eq!((write["Changes"].take(), write["Restart"].take()), (expected, json!(true)));
}

#[tokio::test]
async fn update_gets_the_changes_under_a_prefix() {
    for (prefix, expected) in [
        ("/Storage", json!([["/Storage/Size", 10, 20]])),
        ("/Users/*/Role", json!([["/Users/0/Role", "reader", "writer"]])),
        ("/Users/*/Plugin", json!([])),
    ] {
        let (story, database) = start(8).await;
        let changed = edited(&edited(&database, "/Storage/Size", json!(20)), "/Users/0/Role", json!("writer"));
        story.succeed(update(&database, &with(changed, json!({ "Audit": prefix })))).await;
        let mut write = story.only_write();
        assert_eq!((write["Changes"].take(), write["Restart"].take()), (expected, json!(false)), "{prefix}");
    }
}

#[tokio::test]
async fn a_misspelt_path_is_an_error() {
    let (story, database) = start(8).await;
    for path in ["/Storge", "/Storage/size", "/Users/*/Rol", "/Users/Role", "/Storage/Size/Unit"] {
        story.fail(update(&database, &with(database.clone(), json!({ "Audit": path }))), "InternalFailure", path).await;
    }
    assert_eq!(story.take_writes(), []);
}

#[tokio::test]
async fn a_nested_create_only_change_is_refused_before_any_effect() {
    let (story, database) = start(5).await;
    let moved = edited(&database, "/Storage", json!({ "Zone": "south", "Size": 20 }));
    story.fail(update(&database, &moved), "NotUpdatable", "/Storage/Zone").await;
    assert_eq!(story.take_writes(), []);
}

#[tokio::test]
async fn the_servers_version_decides_a_conditional_change() {
    let (old_server, database) = start(5).await;
    let changed = edited(&edited(&database, "/Users/0/Plugin", json!("sha2")), "/Storage/Size", json!(20));
    old_server.succeed(update(&database, &changed)).await;
    assert_eq!(old_server.read().await, changed);

    let (new_server, _) = start(8).await;
    new_server.fail(update(&database, &changed), "NotUpdatable", "/Users/0/Plugin").await;
    assert_eq!(new_server.take_writes(), []);

    let users = json!([database["Users"][0], { "Role": "admin", "Plugin": "sha2" }]);
    new_server.succeed(update(&database, &edited(&database, "/Users", users.clone()))).await;
    assert_eq!(new_server.only_write()["Changes"], json!([["/Users/1", null, users[1]]]));
}
