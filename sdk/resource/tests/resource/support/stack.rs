//! Delivers events to a provider on Tokio's paused clock.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, SystemTime},
};

use cfn_resource::{Invocation, Provider, Resource};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::service::{KILL, World};

pub struct Stack<R> {
    pub world: World,
    pub provider: Provider<R>,
    /// Every answer so far.
    pub answers: RefCell<Vec<Value>>,
    pub started: Instant,
    pub tokens: Cell<u32>,
}

impl<R: Resource> Stack<R> {
    pub fn new(resource: impl FnOnce(World) -> R) -> Self {
        Self::in_world(World::default(), resource)
    }

    pub fn in_world(world: World, resource: impl FnOnce(World) -> R) -> Self {
        let provider = Provider::new(resource(world.clone())).unwrap().with_store(world.clone());
        let tokens = Cell::new(world.calls.borrow().len() as u32 * 1000);
        Self { world, provider, answers: RefCell::default(), started: Instant::now(), tokens }
    }

    /// An event with a token of its own.
    pub fn event(&self, action: &str, model: Value) -> Value {
        self.tokens.set(self.tokens.get() + 1);
        json!({
            "action": action,
            "bearerToken": format!("bearer-token-{}", self.tokens.get()),
            "awsAccountId": "111111111111",
            "region": "eu-west-1",
            "stackId": "arn:aws:cloudformation:eu-west-1:111111111111:stack/shop/1",
            "requestData": {
                "logicalResourceId": "Thing",
                "resourceProperties": model,
                "callerCredentials": { "accessKeyId": "KEY-IDENT", "secretAccessKey": "KEY-SECRET", "sessionToken": "KEY-SESSION" },
            },
        })
    }

    /// One invocation. Null if it was killed.
    pub async fn deliver(&self, event: &Value) -> Value {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.started.elapsed();
        let kill = Rc::new(tokio::sync::Notify::new());
        let handled =
            KILL.scope(kill.clone(), self.provider.handle(event, Invocation { now, ..Invocation::default() }));
        let answer = tokio::select! { biased; answer = handled => answer, () = kill.notified() => Value::Null };
        self.answers.borrow_mut().push(answer.clone());
        answer
    }

    /// Follows callbacks to the last answer, leaving in `event` the one that got it.
    pub async fn follow(&self, event: &mut Value) -> Value {
        loop {
            let answer = self.deliver(event).await;
            if answer["status"] != "IN_PROGRESS" {
                return answer;
            }
            sleep(Duration::from_secs(answer["callbackDelaySeconds"].as_u64().unwrap())).await;
            event["callbackContext"] = answer["callbackContext"].clone();
            event["requestData"]["resourceProperties"] = answer["resourceModel"].clone();
        }
    }

    pub async fn run(&self, action: &str, model: Value) -> Value {
        self.follow(&mut self.event(action, model)).await
    }

    /// The model of an operation that must succeed.
    pub async fn ok(&self, action: &str, model: Value) -> Value {
        let mut answer = self.run(action, model).await;
        assert_eq!(answer["status"], "SUCCESS", "{answer}");
        answer.as_object_mut().unwrap().remove("resourceModel").unwrap_or_default()
    }
}

/// Asserts a failure and returns its message.
#[track_caller]
pub fn failure(answer: &Value, code: &str) -> String {
    assert_eq!((&answer["status"], &answer["errorCode"]), (&json!("FAILED"), &json!(code)), "{answer}");
    answer["message"].as_str().unwrap().to_owned()
}

pub fn thing(name: &str) -> Value {
    json!({ "Name": name, "Size": "1", "Label": "new" })
}

pub fn with(mut model: Value, changes: Value) -> Value {
    model.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    model
}
