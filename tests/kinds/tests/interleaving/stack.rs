//! Delivers events as a stack might, by the registry's protocol or that of custom resources.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, SystemTime},
};

use cfn_resource::{Invocation, Provider, Resource};
use futures_util::future::LocalBoxFuture;
use kinds::{Kind, Visitor};
use serde_json::{Value, json};
use tokio::{sync::Notify, time::sleep};

use crate::world::{CALLER, Life, World};

const RETRIABLE: [&str; 4] = ["Throttling", "NetworkFailure", "ServiceInternalError", "ResourceConflict"];
const STACK: &str = "arn:aws:cloudformation:eu-west-1:111111111111:stack/shop/1";

type Function = Box<dyn Fn(Value, Invocation) -> LocalBoxFuture<'static, Value>>;

impl Visitor for World {
    type Output = Function;

    fn visit<R: Resource>(self, resource: R) -> Function {
        let provider = Rc::new(Provider::new(resource).unwrap().with_store(self));
        Box::new(move |event, invocation| {
            let provider = provider.clone();
            Box::pin(async move { provider.handle(&event, invocation).await })
        })
    }
}

pub struct Request {
    pub action: &'static str,
    pub model: Value,
    pub previous: Value,
    /// The physical ID, if the stack has one.
    pub id: Option<String>,
    pub is_rollback: bool,
    /// Whether the stack may stop waiting before the last answer.
    pub may_give_up: bool,
}

#[derive(Debug, Default)]
pub struct Ending {
    pub has_succeeded: bool,
    pub id: Option<String>,
    /// The code and the message of the last answer, if that was a failure.
    pub failure: String,
    pub was_killed: bool,
    /// Whether an answer said that something may be left.
    pub has_warned: bool,
}

pub struct Stack {
    pub world: World,
    pub kind: Kind,
    pub is_custom: bool,
    function: Function,
    tokens: Cell<u32>,
    /// Events that the store has a trace of, to deliver again.
    pub past: RefCell<Vec<(Life, Value)>>,
}

impl Stack {
    pub fn new(kind: Kind, seed: u64) -> Self {
        let world = World::new(seed);
        let function = kind.with(Rc::new(world.clone()), world.clone());
        Self { world, kind, is_custom: seed % 3 == 2, function, tokens: Cell::new(0), past: RefCell::default() }
    }

    /// One invocation. Null if it was killed.
    pub async fn deliver(&self, life: Life, event: &Value) -> Value {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.world.started.elapsed();
        let (kill, invocation) = (Rc::new(Notify::new()), Invocation { now, time_left: Duration::from_secs(900) });
        let handled = CALLER.scope((life, kill.clone()), (self.function)(event.clone(), invocation));
        let answer = tokio::select! { biased; answer = handled => answer, () = kill.notified() => Value::Null };
        self.world.note(
            life,
            format!(
                "{} answers {:.400}",
                event["bearerToken"].as_str().or(event["RequestId"].as_str()).unwrap(),
                answer.to_string()
            ),
        );
        answer
    }

    pub async fn operate(&self, life: Life, request: Request) -> Ending {
        let mut event = self.event(life, &request);
        self.world.note(
            life,
            format!("{} {} {:?} rollback: {}", request.action, request.model, request.id, request.is_rollback),
        );
        let (mut ending, mut events) = (Ending::default(), Vec::new());
        loop {
            events.push((life, event.clone()));
            // Only a store can make two deliveries take turns.
            let twin = async {
                sleep(Duration::from_millis(self.world.below(12))).await;
                let is_doubled = self.kind.has_store() && self.world.below(5) == 0;
                if is_doubled { self.deliver(life, &event).await } else { Value::Null }
            };
            let (answer, twin) = tokio::join!(self.deliver(life, &event), twin);
            for reported in [&answer, &twin].into_iter().filter_map(|answer| self.identifier(answer)) {
                assert_eq!(*ending.id.get_or_insert(reported.clone()), reported, "one token reported two identifiers");
            }
            let text = |key: &str| answer[key].as_str().unwrap_or_default();
            ending.was_killed |= answer.is_null();
            ending.has_succeeded = text("status") == "SUCCESS" || text("Status") == "SUCCESS";
            ending.failure = [text("errorCode"), text("message"), text("Reason")].concat();
            ending.has_warned = [&answer, &twin]
                .iter()
                .any(|it| it["errorCode"] != "NotFound" && it.to_string().contains("may be left"));

            let gives_up = request.may_give_up && self.world.below(4) == 0;
            let is_open = answer.is_null() || RETRIABLE.contains(&text("errorCode"));
            if text("status") == "IN_PROGRESS" && !gives_up {
                event["callbackContext"] = answer["callbackContext"].clone();
                event["requestData"]["resourceProperties"] = answer["resourceModel"].clone();
                sleep(Duration::from_secs(answer["callbackDelaySeconds"].as_u64().unwrap())).await;
            } else if is_open && !gives_up {
                assert!(events.len() < 500, "locked out: {answer}");
                // Without a store, nothing makes a redelivery wait until it can see what the last one did.
                sleep(Duration::from_secs(self.world.below(70) + if self.kind.has_store() { 0 } else { 10 })).await;
            } else {
                if ending.has_succeeded && self.kind.has_store() {
                    self.past.borrow_mut().extend(events);
                }
                return ending;
            }
        }
    }

    fn key(&self) -> &'static str {
        if matches!(self.kind.identity, kinds::Identity::Named | kinds::Identity::Nameless) { "Id" } else { "Name" }
    }

    fn identifier(&self, answer: &Value) -> Option<String> {
        let id = answer["resourceModel"][self.key()].as_str().or(answer["PhysicalResourceId"].as_str())?;
        (!id.starts_with("nothing-was-created-")).then(|| id.to_owned())
    }

    fn event(&self, life: Life, request: &Request) -> Value {
        self.tokens.set(self.tokens.get() + 1);
        let (token, logical_id) = (format!("token-{}", self.tokens.get()), format!("Life{life}"));
        if self.is_custom {
            return json!({
                "RequestType": request.action, "RequestId": token, "ResponseURL": "http://127.0.0.1:9",
                "StackId": STACK, "LogicalResourceId": logical_id,
                "PhysicalResourceId": (request.action != "Create").then(|| request.id.clone().unwrap_or(format!("shop-{logical_id}-1A2B3C4D5E6F"))),
                "ResourceProperties": request.model, "OldResourceProperties": request.previous,
            });
        }
        let identified = |model: &Value| {
            let mut model = model.clone();
            if let (Some(id), true) = (&request.id, model.is_object()) {
                model[self.key()] = json!(id);
            }
            model
        };
        json!({
            "action": request.action.to_uppercase(), "bearerToken": token, "awsAccountId": "111111111111",
            "region": "eu-west-1", "stackId": STACK, "rollback": request.is_rollback.then_some(true),
            "requestData": {
                "logicalResourceId": logical_id,
                "resourceProperties": identified(&request.model),
                "previousResourceProperties": identified(&request.previous),
            },
        })
    }
}
