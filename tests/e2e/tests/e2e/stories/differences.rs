//! A firewall service that gives back its sets in another order, and its JSON text respelt.

use serde_json::{Value, json};

use super::{
    Story, create, edited, failed,
    service::{Call, Reply, Service},
    update,
};

fn shuffling(service: &mut Service, call: &Call) -> Reply {
    let mut answer = service.answer(call)?;
    if let Some(Value::Array(rules)) = answer.get_mut("Rules") {
        rules.rotate_left(1);
        rules.iter_mut().for_each(|rule| rule["Countries"].as_array_mut().unwrap().reverse());
    }
    if let Some(Value::String(policy)) = answer.get_mut("Policy") {
        *policy = format!("{:#}", policy.parse::<Value>().unwrap());
    }
    Ok(answer)
}

async fn start() -> (Story, Value) {
    let rule =
        |name, limit, action| json!({ "Name": name, "Limit": limit, "Countries": [name, "ZZ"], "Action": action });
    let rules =
        [rule("AA", 1, json!({ "Count": {} })), rule("BB", 2, json!({ "Block": {} })), rule("CC", 3, json!({}))];
    let firewall = json!({ "Name": "a", "Rules": rules, "Policy": r#"{"b":1,"a":{}}"# });
    let story = Story::start("story-firewall", Box::new(shuffling)).await;
    story.succeed(create(&firewall)).await;
    story.only_write();
    (story, firewall)
}

#[tokio::test]
async fn an_empty_object_in_a_set_survives_and_is_no_change() {
    let (story, firewall) = start().await;
    let read = story.read().await;
    assert_eq!(read["Rules"][2]["Action"], json!({ "Count": {} }));
    assert_ne!(read["Policy"], firewall["Policy"]);
    for (previous, desired) in [(&firewall, &firewall), (&firewall, &read), (&read, &firewall)] {
        story.succeed(update(previous, desired)).await;
        assert_eq!(story.take_writes(), []);
    }
}

#[tokio::test]
async fn a_changed_element_is_reported_by_its_field() {
    let (story, firewall) = start().await;
    for (pointer, value, path, old, new) in [
        ("/Rules/0/Limit", json!(9), "/Rules/0/Limit", json!(1), json!(9)),
        ("/Rules/0/Action", json!({}), "/Rules/0/Action/Count", json!({}), Value::Null),
        ("/Rules/2/Action", json!({ "Count": {} }), "/Rules/2/Action/Count", Value::Null, json!({})),
    ] {
        let changed = edited(&firewall, pointer, value);
        story.succeed(update(&firewall, &changed)).await;
        assert_eq!(story.only_write()["Changes"], json!([[path, old, new]]));
        story.succeed(update(&changed, &firewall)).await;
        assert_eq!(story.only_write()["Changes"], json!([[path, new, old]]));
    }
}

#[tokio::test]
async fn json_text_changes_when_its_meaning_does() {
    let (story, firewall) = start().await;
    story.succeed(update(&firewall, &edited(&firewall, "/Policy", json!(r#"{"b":1,"a":[]}"#)))).await;
    assert_eq!(story.only_write()["Changes"][0][0], "/Policy");
}

#[tokio::test]
async fn without_adoption_an_equal_resource_already_exists() {
    let (story, firewall) = start().await;
    story.fail(create(&firewall), "AlreadyExists", "IMPORT").await;
    assert_eq!(story.take_writes(), []);
}

#[tokio::test]
async fn the_key_comes_from_the_type_configuration() {
    let (story, firewall) = start().await;
    let request = create(&edited(&firewall, "/Name", json!("b")));
    failed(&story.driver_with("another-key").run(request).await.unwrap(), "InvalidCredentials", "401");
    assert_eq!(story.service().items.len(), 1);
}
