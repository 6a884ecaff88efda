//! Events, from their raw text to the answer, for a type of each kind.
//!
//! A JSON list is a run of events in one account, and anything else is one event. In a run, `$context`, `$model`, `$id`
//! and `$token` stand for what was last answered, and callbacks are followed unless the event has the key `pause`.

mod answers;
mod shelf;

#[allow(dead_code)]
#[path = "../../../../sdk/resource/tests/resource/support"]
mod support {
    pub mod service;
    pub mod types;
}

use std::{
    cell::RefCell,
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use cfn_resource::{Invocation, KnownNames, Provider, Resource, store::MemoryStore};
use cfn_resource_schema::Schema;
use serde_json::Value;
use shelf::Shelf;
use support::{
    service::World,
    types::{Assigned, Minted, chosen},
};
use tokio::time::{Instant, sleep};

const MAX_EVENTS: usize = 8;
const MAX_CALLBACKS: usize = 3;
const SECRET: &str = "planted-secret";

type Player = Box<dyn FnMut(&str)>;

thread_local! {
    static WORLD: World = World::default();
    static SHELF: Shelf = Shelf::default();
    /// Made once, because deriving a schema takes longer than a run.
    static PLAYERS: RefCell<[Player; 5]> = RefCell::new([
        player(|_| SHELF.with(Shelf::clone)),
        player(Assigned),
        player(Minted),
        player(chosen::<()>),
        player(chosen::<KnownNames>),
    ]);
}

pub fn check(input: &[u8]) {
    SHELF.with(|shelf| shelf.0.take());
    WORLD.with(|world| (world.things.take(), world.made.take(), world.calls.take()));
    // The length picks the type, so that one input costs one type's work.
    PLAYERS.with_borrow_mut(|players| players[input.len() % players.len()](&String::from_utf8_lossy(input)));
}

fn player<R: Resource + 'static>(resource: impl FnOnce(World) -> R) -> Player {
    let provider = Provider::new(resource(WORLD.with(World::clone))).unwrap();
    let schema = Schema::new(provider.schema().clone()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let mut slot = Some(provider);
    Box::new(move |text| {
        let provider = slot.take().unwrap().with_store(MemoryStore::default());
        let (provider, schema) = (&*slot.insert(provider), &schema);
        runtime.block_on(async {
            let mut run = Run { provider, schema, is_secret: true, started: Instant::now(), last: BTreeMap::new() };
            let Ok(events) = serde_json::from_str::<Vec<Value>>(text) else { return drop(run.deliver(text).await) };
            for event in events.into_iter().take(MAX_EVENTS) {
                run.follow(event).await;
            }
        });
    })
}

struct Run<'p, R> {
    provider: &'p Provider<R>,
    schema: &'p Schema,
    /// No mutation has copied the secret to another property.
    is_secret: bool,
    started: Instant,
    last: BTreeMap<&'static str, Value>,
}

impl<R: Resource> Run<'_, R> {
    async fn follow(&mut self, mut event: Value) {
        self.fill(&mut event);
        for _ in 0..=MAX_CALLBACKS {
            let answer = self.deliver(&event.to_string()).await;
            let (context, model) = (&answer["callbackContext"], &answer["resourceModel"]);
            let id = answer.get("PhysicalResourceId").unwrap_or(&model["Id"]);
            let given = [("$context", context), ("$model", model), ("$id", id), ("$token", &answer["nextToken"])];
            self.last.extend(given.into_iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name, it.clone())));
            if context.is_null() || event.get("pause").is_some() || !event["requestData"].is_object() {
                return;
            }
            sleep(Duration::from_secs(answer["callbackDelaySeconds"].as_u64().unwrap())).await;
            event["callbackContext"] = context.clone();
            event["requestData"]["resourceProperties"] = model.clone();
        }
    }

    fn fill(&self, value: &mut Value) {
        match value {
            Value::String(name) if name.starts_with('$') => {
                *value = self.last.get(name.as_str()).cloned().unwrap_or_default();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item)),
            Value::Object(map) => {
                map.values_mut().for_each(|item| self.fill(item));
                // A callback context holds JSON as text, which is mutated better as a tree.
                if let Some(state) = map.get_mut("state").filter(|state| state.is_object()) {
                    *state = state.to_string().into();
                }
            }
            _ => {}
        }
    }

    async fn deliver(&mut self, text: &str) -> Value {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.started.elapsed();
        let (invocation, began) = (Invocation { now, time_left: Duration::from_secs(900) }, Instant::now());
        let answer = cfn_resource::fuzz::answer(self.provider, text, invocation).await;
        assert!(began.elapsed() <= invocation.time_left, "the answer is late");
        let answer: Value = serde_json::from_str(&answer).unwrap();
        let event: Value = serde_json::from_str(text).unwrap_or_default();
        if answer.get("Status").is_some() {
            answers::check_reply(&event, &answer);
        } else {
            let action = event["action"].as_str().filter(|_| event.get("__COMPRESSED__").is_none());
            answers::check_progress_event(self.schema, action.and_then(|action| action.parse().ok()), &answer);
        }
        let models = [
            &event["requestData"]["resourceProperties"],
            &event["ResourceProperties"],
            &event["OldResourceProperties"],
        ];
        self.is_secret &= text.matches(SECRET).count() == models.iter().filter(|it| it["Secret"] == SECRET).count();
        let is_shown = answer["status"] != "IN_PROGRESS" && answer.to_string().contains(SECRET);
        assert!(!(self.is_secret && is_shown), "a secret is shown: {answer}");
        answer
    }
}
