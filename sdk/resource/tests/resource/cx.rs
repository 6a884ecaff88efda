//! What a handler says through its `cx` is acted on, or is an error.

use cfn_resource::prelude::*;
use serde_json::json;

use crate::support::{
    service::{Fault, World},
    stack::{Stack, failure},
};

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Probe")]
struct Probe {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    #[cfn(additional_id)]
    name: Option<String>,
    /// What `create` does besides.
    trick: Option<String>,
    #[cfn(read_only)]
    hint: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Hint(Option<String>);

impl Context for Hint {
    const ROLE: Role = Role::Hint;
}

struct Probes(World);

impl Resource for Probes {
    type Model = Probe;
    type Context = Hint;
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, _: &ProbeKey) -> Result<Option<Probe>> {
        let probe = |id, trick| Probe { id: Some(id), name: None, trick, hint: cx.context().0.clone() };
        Ok(self.0.get("only").await?.map(|thing| probe(thing.id, thing.label)))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Probe) -> Result<Progress<Self>> {
        let id = self.0.create("only", 1, cx.token()).await?;
        cx.created(match want.trick.as_deref() {
            Some("name") => ProbeKey::Name("only".into()),
            Some("empty") => ProbeKey::Id(String::new()),
            _ => ProbeKey::Id(id),
        });
        match want.trick.as_deref() {
            Some("twice") => cx.created(ProbeKey::Id("another".into())),
            Some("remember") => cx.remember(&Hint(Some("kept".into())))?,
            Some("pending") => return Ok(Progress::Done).inspect(|_| cx.pending()),
            _ => {}
        }
        self.0.set("only", 1, &want.trick).await.map(|()| Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &Probe) -> Result<Progress<Self>> {
        self.0.delete("only").await.map(|()| Progress::Done)
    }
}

#[tokio::test(start_paused = true)]
async fn what_create_passed_to_created_survives_a_crash_in_its_next_call() {
    let stack = Stack::new(Probes);
    let mut event = stack.event("CREATE", json!({}));

    stack.world.fail("set", Fault::KillAfter, 1);
    assert!(stack.deliver(&event).await.is_null());
    tokio::time::sleep(std::time::Duration::from_secs(63)).await;
    assert_eq!(stack.follow(&mut event).await["resourceModel"]["Id"], "id-0");
    assert_eq!(stack.world.made.borrow().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_key_for_created_is_an_error_that_loses_nothing() {
    for (trick, complaint) in [("name", "an additional identifier"), ("empty", "an empty part"), ("twice", "another")] {
        let answer = Stack::new(Probes).run("CREATE", json!({ "Trick": trick })).await;
        let message = failure(&answer, "InternalFailure");
        assert!(message.contains("`cx.created`") && message.contains(complaint), "{message}");
        assert!(answer["resourceModel"]["Id"] == "id-0" || message.contains("may be left"), "{answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_create_remembers_is_stored() {
    let stack = Stack::new(Probes);
    stack.ok("CREATE", json!({ "Trick": "remember" })).await;
    assert_eq!(stack.ok("READ", json!({ "Id": "id-0" })).await["Hint"], "kept");
}

#[tokio::test(start_paused = true)]
async fn a_create_that_says_pending_gets_its_whole_timeout() {
    let stack = Stack::new(Probes);
    let finish = async {
        tokio::time::sleep(std::time::Duration::from_secs(1000)).await;
        stack.world.set("only", 1, &Some("pending".into())).await.unwrap();
    };
    tokio::join!(stack.ok("CREATE", json!({ "Trick": "pending" })), finish);
}
