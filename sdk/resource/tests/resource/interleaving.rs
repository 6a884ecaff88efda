//! Stacks that race for a few names, under seeded faults and duplicates, against a model of who has what.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    time::Duration,
};

use cfn_resource::prelude::*;
use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{
    service::{Fault, Thing, World},
    stack::{Stack, with},
    types::{Assigned, Minted, chosen},
};

const SEEDS: u64 = 150;
const NAMES: [&str; 4] = ["a", "b", "c", "strangers"];
const RETRIABLE: [&str; 4] = ["Throttling", "NetworkFailure", "ServiceInternalError", "ResourceConflict"];

struct Run<R> {
    stack: Stack<R>,
    seed: u64,
    rng: RefCell<Rng>,
    faults: Rc<Cell<u32>>,
    /// Events of operations that are over, to deliver again.
    past: RefCell<Vec<Value>>,
    /// The sizes of Creates that were given up before they reported anything. A size is unique to its Create.
    abandoned: RefCell<Vec<u32>>,
}

/// How an operation ended: its last answer, and the identifier if any answer had one.
struct Ending {
    answer: Value,
    id: Option<Value>,
}

impl<R: Resource> Run<R> {
    fn below(&self, limit: u64) -> u64 {
        self.rng.borrow_mut().u64(..limit)
    }

    fn identifier(&self, answer: &Value) -> Option<Value> {
        let property = self.stack.provider.schema()["primaryIdentifier"][0].as_str()?.strip_prefix("/properties/")?;
        Some(json!({ property: answer.get("resourceModel")?.get(property)? }))
    }

    fn thing(&self, size: u32) -> Option<(String, Thing)> {
        self.stack
            .world
            .things
            .borrow()
            .iter()
            .find(|(_, thing)| thing.size == size)
            .map(|(n, t)| (n.clone(), t.clone()))
    }

    /// Delivers as CloudFormation might: sometimes twice at once, and, unless `insist`, sometimes giving up.
    async fn operate(&self, action: &str, model: Value, actor: u32, insist: bool) -> Ending {
        let mut event = self.stack.event(action, model);
        event["requestData"]["logicalResourceId"] = json!(format!("Actor{actor}"));
        let (mut id, mut events, faults_before) = (None, Vec::new(), self.faults.get());
        loop {
            events.push(event.clone());
            let twin = async {
                sleep(Duration::from_millis(self.below(12))).await;
                if self.below(5) == 0 { self.stack.deliver(&event).await } else { Value::Null }
            };
            let (answer, twin) = tokio::join!(self.stack.deliver(&event), twin);
            for reported in [&answer, &twin].into_iter().filter_map(|answer| self.identifier(answer)) {
                assert_eq!(*id.get_or_insert(reported.clone()), reported, "seed {}", self.seed);
            }
            let is_open = answer.is_null() || RETRIABLE.iter().any(|code| answer["errorCode"] == *code);
            if answer["status"] == "IN_PROGRESS" {
                event["callbackContext"] = answer["callbackContext"].clone();
                event["requestData"]["resourceProperties"] = answer["resourceModel"].clone();
                sleep(Duration::from_secs(answer["callbackDelaySeconds"].as_u64().unwrap())).await;
            } else if is_open && (insist || self.below(3) > 0) {
                assert!(events.len() < 500, "seed {}: locked out: {answer}", self.seed);
                sleep(Duration::from_secs(self.below(70))).await;
            } else {
                // An operation that left no trace cannot be told from a new one.
                let state = event["callbackContext"]["state"].as_str().unwrap_or_default();
                let has_acted = !state.is_empty() && !state.contains("begin") && !state.contains("unbound");
                if answer["status"] == "SUCCESS" || has_acted || !is_open && self.faults.get() == faults_before {
                    self.past.borrow_mut().extend(events);
                }
                return Ending { answer, id };
            }
        }
    }

    async fn must(&self, action: &str, model: Value, actor: u32) -> Value {
        loop {
            let answer = self.operate(action, model.clone(), actor, true).await.answer;
            if answer["errorCode"] != "AccessDenied" {
                return answer;
            }
        }
    }

    /// One resource, from Create to Delete.
    async fn life(&self, actor: u32, size: u32) {
        let pick = || NAMES[self.below(4) as usize];
        let mut model = json!({ "Name": pick(), "Size": size, "Label": "first" });
        let Ending { answer, id } = self.operate("CREATE", model.clone(), actor, false).await;
        let Some(id) = id else {
            assert!(answer["errorCode"] != "AlreadyExists" || self.thing(size).is_none(), "seed {}", self.seed);
            return self.abandoned.borrow_mut().push(size);
        };
        let holds = |model: &Value| {
            let (name, thing) = self.thing(size).unwrap_or_else(|| panic!("seed {}: {model} vanished", self.seed));
            assert_eq!(json!(thing.label), model["Label"], "seed {}", self.seed);
            assert!(model["Name"] == name || id["Id"] == name, "seed {}: {model} is called {name}", self.seed);
        };
        for step in 0..if answer["status"] == "SUCCESS" { 3 } else { 0 } {
            sleep(Duration::from_secs(self.below(100))).await;
            holds(&model);
            let next =
                with(with(model.clone(), json!({ "Name": pick(), "Label": format!("step {step}") })), id.clone());
            if self.operate("UPDATE", next.clone(), actor, false).await.answer["status"] == "SUCCESS" {
                model = next;
            } else if self.must("UPDATE", with(model.clone(), id.clone()), actor).await["status"] != "SUCCESS" {
                // Someone else has the old name by now.
                break;
            }
        }
        loop {
            let deleted = self.operate("DELETE", id.clone(), actor, true).await.answer;
            // A new Delete of a chosen identifier rightly means whatever has that name by then.
            if deleted["errorCode"] != "AccessDenied" || id.get("Name").is_some() && self.thing(size).is_none() {
                let is_expected = ["NotFound", "AccessDenied"].iter().any(|code| deleted["errorCode"] == *code);
                assert!(deleted["status"] == "SUCCESS" || is_expected, "seed {}: {deleted}", self.seed);
                break;
            }
        }
        assert_eq!(self.thing(size), None, "seed {}: it leaked", self.seed);
    }

    async fn late_duplicates(&self, count: u32) {
        for _ in 0..count {
            sleep(Duration::from_secs(self.below(40))).await;
            let event = self.rng.borrow_mut().choice(self.past.borrow().iter()).cloned();
            if let Some(mut event) = event {
                self.stack.follow(&mut event).await;
            }
        }
    }
}

async fn run<R: Resource>(seed: u64, resource: fn(World) -> R) {
    let stack = Stack::new(resource);
    stack.world.by_hand("strangers");
    let (faults, mut rng) = (Rc::new(Cell::new(0)), Rng::with_seed(seed));
    let run = Run {
        stack,
        seed,
        rng: RefCell::new(rng.fork()),
        faults: faults.clone(),
        past: RefCell::default(),
        abandoned: RefCell::default(),
    };
    run.stack.world.faults(move |_| {
        let fault = match rng.u32(..120) {
            0 => Fault::KillBefore,
            1 => Fault::KillAfter,
            2 | 3 => Fault::LoseAnswer,
            4 => Fault::Refuse(ErrorCode::Throttling),
            5 => Fault::Refuse(ErrorCode::AccessDenied),
            6..12 => return Some(Fault::Delay(rng.u64(..30))),
            _ => return None,
        };
        faults.set(faults.get() + 1);
        Some(fault)
    });
    let actor = async |actor: u32| {
        for life in 0..3 {
            run.life(actor, 1000 + actor * 10 + life).await;
        }
    };
    tokio::join!(join_all((0..3).map(actor)), run.late_duplicates(25));
    run.late_duplicates(15).await;

    let world = &run.stack.world;
    let makers: BTreeSet<String> = world.made.borrow().iter().map(|thing| thing.maker.clone()).collect();
    assert_eq!(makers.len(), world.made.borrow().len(), "seed {seed}: one token made two resources");
    assert_eq!(world.things.borrow().get("strangers"), world.made.borrow().first(), "seed {seed}");
    let lasting: Vec<String> =
        world.store.items().into_iter().filter(|(_, item)| item.expires.is_none()).map(|(_, item)| item.body).collect();
    for orphan in world.things.borrow().values().filter(|thing| thing.maker != "stranger") {
        assert!(run.abandoned.borrow().contains(&orphan.size), "seed {seed}: {orphan:?} leaked");
        assert!(lasting.iter().any(|body| body.contains(&orphan.maker)), "seed {seed}: {orphan:?} cannot be listed");
    }
}

#[tokio::test(start_paused = true)]
async fn assigned_identifiers() {
    for seed in 0..SEEDS {
        run(seed, Assigned).await;
    }
}

#[tokio::test(start_paused = true)]
async fn chosen_identifiers() {
    for seed in 0..SEEDS {
        run(seed, chosen::<KnownNames>).await;
    }
}

#[tokio::test(start_paused = true)]
async fn minted_identifiers() {
    for seed in 0..SEEDS {
        run(seed, Minted).await;
    }
}
