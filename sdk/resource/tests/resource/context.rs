//! What the resource context guarantees.

use cfn_resource::{prelude::*, store::Store};
use serde_json::{Value, json};

use crate::support::{
    service::{Fault, World},
    stack::{Stack, failure, thing, with},
    types::{Assigned, Minted},
};

#[tokio::test(start_paused = true)]
async fn a_rename_killed_at_any_call_leaves_the_resource_reachable_without_a_search() {
    for fault in [Fault::KillBefore, Fault::KillAfter] {
        for victim in 0.. {
            let stack = Stack::new(Assigned);
            let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
            let mut calls = 0..;
            stack.world.faults(move |_| (calls.next() == Some(victim)).then_some(fault));
            if !stack.run("UPDATE", with(thing("b"), id.clone())).await.is_null() {
                assert!(victim > 4);
                break;
            }
            stack.world.faults(|call| (call == "list").then_some(Fault::Refuse(ErrorCode::AccessDenied)));
            stack.ok("READ", id.clone()).await;
            stack.ok("DELETE", id).await;
            assert!(stack.world.names().is_empty());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_passed_to_another_resource_is_not_acted_on() {
    let stack = Stack::new(Assigned);
    let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
    stack.world.rename("a", "moved").await.unwrap();
    stack.world.by_hand("a");
    stack.ok("DELETE", id).await;
    assert_eq!(stack.world.names(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_record_expires_only_once_its_resource_was_seen_to_be_gone() {
    let stack = Stack::new(Assigned);
    let record_expires =
        || stack.world.store.items().iter().find(|(_, item)| item.key.starts_with("resource#")).unwrap().1.expires;
    let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
    stack.world.fail("delete", Fault::Refuse(ErrorCode::AccessDenied), 1);
    failure(&stack.run("DELETE", id.clone()).await, "AccessDenied");
    assert_eq!(record_expires(), None);
    stack.ok("DELETE", id).await;
    assert!(record_expires().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_failing_store_or_an_unfinished_search_is_never_not_found() {
    let stack = Stack::new(Assigned);
    let id = json!({ "Id": stack.world.by_hand("a") });
    for action in ["READ", "UPDATE", "DELETE"] {
        for call in ["store.get", "list", "get"] {
            for code in [ErrorCode::NotFound, ErrorCode::AccessDenied, ErrorCode::Throttling] {
                stack.world.fail(call, Fault::Refuse(code), usize::MAX);
                let answer = stack.run(action, with(thing("b"), id.clone())).await;
                assert!(answer["status"] == "FAILED" && answer["errorCode"] != "NotFound", "{action} {call} {answer}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rename_by_hand_during_a_search_does_not_hide_the_resource() {
    let stack = Stack::new(Assigned);
    let id = json!({ "Id": stack.world.by_hand("a") });
    let things = stack.world.things.clone();
    stack.world.faults(move |call| {
        let moved = (call == "get").then(|| things.borrow_mut().remove("a")).flatten();
        things.borrow_mut().extend(moved.map(|thing| ("b".to_owned(), thing)));
        None
    });
    assert_eq!(stack.ok("READ", id).await["Name"], "b");
}

#[tokio::test(start_paused = true)]
async fn accounts_and_regions_have_their_own_records_and_stacks_do_not() {
    let stack = Stack::new(Minted);
    let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
    for (field, value, is_visible) in
        [("awsAccountId", "222222222222", false), ("region", "us-east-2", false), ("stackId", "other", true)]
    {
        let listed = stack.deliver(&with(stack.event("LIST", Value::Null), json!({ field: value }))).await;
        assert_eq!(listed["resourceModels"], if is_visible { json!([id]) } else { json!([]) }, "{field}");
    }
    let partitions: Vec<String> = stack.world.store.items().into_iter().map(|(partition, _)| partition).collect();
    assert!(partitions.iter().all(|partition| partition == "Example::Test::Minted#111111111111#eu-west-1"));
}

#[tokio::test(start_paused = true)]
async fn an_emptied_store_is_an_error_for_a_minted_identifier() {
    let stack = Stack::new(Minted);
    let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
    stack.world.store.retain(|_| false);
    stack.ok("CREATE", thing("b")).await;
    for action in ["READ", "DELETE", "READ"] {
        assert!(failure(&stack.run(action, id.clone()).await, "GeneralServiceException").contains("emptied"));
    }
    failure(&stack.run("READ", json!({ "Id": "never-minted" })).await, "NotFound");
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Note")]
struct Note {
    #[cfn(primary_id)]
    name: String,
    text: Option<String>,
    #[cfn(write_only)]
    secret: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Text<const VERSION: u32>(String);

impl<const VERSION: u32> Context for Text<VERSION> {
    const ROLE: Role = Role::Truth;
    const VERSION: u32 = VERSION;

    fn migrate(version: u32, value: Value) -> Result<Self> {
        Ok(Self(format!("{} from version {version}", value.as_str().unwrap())))
    }
}

/// Carelessly saves its secret, and quotes it in an error.
struct Notes<const VERSION: u32>;

impl<const VERSION: u32> Resource for Notes<VERSION> {
    type Model = Note;
    type Context = Text<VERSION>;
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &NoteKey) -> Result<Option<Note>> {
        Ok(Some(Note { name: key.name.clone(), text: Some(cx.context().0.clone()), secret: None }))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Note) -> Result<Progress<Self>> {
        let text = want.text.clone().or(want.secret.as_ref().map(|secret| format!("key={secret}"))).unwrap();
        cx.save(Text(text.clone())).await.map_err(|error| error.context(format!("saving {text:.20}")))?;
        Ok(Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &Note) -> Result<Progress<Self>> {
        Ok(Progress::Done)
    }
}

#[tokio::test(start_paused = true)]
async fn no_secret_credential_or_token_is_stored() {
    let stack = Stack::new(|_| Notes::<1>);
    let message = failure(&stack.run("CREATE", json!({ "Name": "a", "Secret": "hunter22" })).await, "InternalFailure");
    assert!(message.starts_with("saving key=****: the handler tried to save a write-only value"), "{message}");
    let other = Stack::in_world(stack.world.clone(), Assigned);
    other.ok("CREATE", with(thing("a"), json!({ "Secret": "hunter22" }))).await;
    let stored = format!("{:?}", stack.world.store.items());
    assert!(["hunter22", "KEY-", "bearer-token"].iter().all(|secret| !stored.contains(secret)), "{stored}");
}

#[tokio::test(start_paused = true)]
async fn a_context_over_the_limit_is_refused() {
    let stack = Stack::new(|_| Notes::<1>);
    stack.ok("CREATE", json!({ "Name": "a", "Text": "x".repeat(349 * 1024) })).await;
    let answer = stack.run("CREATE", json!({ "Name": "b", "Text": "x".repeat(350 * 1024) })).await;
    assert!(failure(&answer, "ServiceLimitExceeded").contains("350 KB"));
}

#[tokio::test(start_paused = true)]
async fn an_older_context_is_migrated_and_a_newer_one_is_left_alone() {
    let world = World::default();
    Stack::in_world(world.clone(), |_| Notes::<2>).ok("CREATE", json!({ "Name": "a", "Text": "hello" })).await;
    let read = Stack::in_world(world.clone(), |_| Notes::<3>).ok("READ", json!({ "Name": "a" })).await;
    assert_eq!(read["Text"], "hello from version 2");

    let before = world.store.items();
    let older = Stack::in_world(world.clone(), |_| Notes::<1>);
    for action in ["READ", "DELETE"] {
        assert!(failure(&older.run(action, json!({ "Name": "a" })).await, "InternalFailure").contains("newer version"));
    }
    assert_eq!(world.store.items(), before);
}

#[tokio::test(start_paused = true)]
async fn a_newer_or_unreadable_record_is_refused_and_never_overwritten() {
    for (format, body) in [(2, None), (1, Some("{"))] {
        let stack = Stack::new(Assigned);
        let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
        let (partition, mut item) =
            stack.world.store.items().into_iter().find(|(_, item)| item.key.starts_with("resource#")).unwrap();
        (item.format, item.body) = (format, body.map_or(item.body.clone(), str::to_owned));
        assert!(stack.world.store.put(&partition, item, None).await.unwrap());
        let before = stack.world.store.items();
        for action in ["READ", "UPDATE", "DELETE"] {
            assert!(
                failure(&stack.run(action, with(thing("b"), id.clone())).await, "InternalFailure")
                    .contains("cannot read the item")
            );
        }
        stack.ok("LIST", Value::Null).await;
        assert_eq!((stack.world.store.items(), stack.world.names()), (before, vec!["a".to_owned()]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_crashed_create_does_not_take_what_was_renamed_to_its_name() {
    let stack = Stack::new(Assigned);
    let id = json!({ "Id": stack.ok("CREATE", thing("a")).await["Id"] });
    let crashed = stack.event("CREATE", thing("b"));
    stack.world.fail("create", Fault::KillBefore, 1);
    stack.deliver(&crashed).await;
    stack.ok("UPDATE", with(thing("b"), id)).await;
    tokio::time::sleep(std::time::Duration::from_secs(63)).await;
    failure(&stack.deliver(&crashed).await, "AlreadyExists");
}

#[tokio::test(start_paused = true)]
async fn a_crashed_create_makes_no_second_resource_after_its_orphan_was_deleted() {
    let stack = Stack::new(Assigned);
    let crashed = stack.event("CREATE", thing("a"));
    stack.world.fail("create", Fault::KillAfter, 1);
    stack.deliver(&crashed).await;
    stack.ok("DELETE", json!({ "Id": "id-0" })).await;
    assert!(failure(&stack.deliver(&crashed).await, "ResourceConflict").contains("taken over"));
    assert_eq!(stack.world.made.borrow().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_the_service_refused_for_its_name_never_asks_could_have_made() {
    let stack = Stack::new(Assigned);
    let world = stack.world.clone();
    // A stranger gets in between the look and the call, with values that `could_have_made` would accept.
    stack.world.faults(move |call| {
        if call == "create" && world.names().is_empty() {
            world.by_hand("a");
        }
        None
    });
    let answer = stack.run("CREATE", with(thing("a"), json!({ "Size": 99 }))).await;
    failure(&answer, "AlreadyExists");
    assert_eq!(stack.world.things.borrow()["a"].label, None);
}
