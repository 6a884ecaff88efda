//! Stacks and a stranger race for a few names, with equal values, under seeded faults, lag, duplicates and
//! cancellations. Every kind of type must keep what `docs/guarantees.md` says of it.
//!
//! `SEEDS=1000` runs more seeds than the default, and `ONLY=named-mark-fixed:17` one, with every call printed.

mod stack;
mod world;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    panic::AssertUnwindSafe,
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use kinds::{Identity, Kind, Proof};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    stack::{Ending, Request, Stack},
    world::Life,
};

const SEEDS: u64 = 18;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const STRANGER: Life = 0;

struct Run {
    stack: Stack,
    /// The lives that may have left something, since somebody was told or nobody could be.
    excused: RefCell<BTreeSet<Life>>,
}

impl Run {
    async fn pause(&self, seconds: u64) {
        // Half of the time, the next operation follows within the lag.
        let limit = if self.stack.world.below(2) == 0 { 3 } else { seconds };
        sleep(Duration::from_millis(self.stack.world.below(limit * 1000))).await;
    }

    fn model(&self, step: u64) -> Value {
        let mut model = json!({ "Size": step % 2, "Secret": format!("secret-{step}") });
        if step != 1 {
            model["Note"] = json!(format!("step {step}"));
        }
        if matches!(self.stack.kind.identity, Identity::Chosen | Identity::Named) {
            model["Name"] = json!(NAMES[self.stack.world.below(4) as usize]);
        }
        model
    }

    async fn operate(&self, life: Life, request: Request) -> Ending {
        let ending = self.stack.operate(life, request).await;
        if ending.has_warned {
            self.excused.borrow_mut().insert(life);
        }
        ending
    }

    /// Sends the request until it ends in something other than a chance refusal.
    async fn insist(&self, life: Life, request: impl Fn() -> Request) -> Ending {
        loop {
            let ending = self.operate(life, request()).await;
            if !(ending.failure.starts_with("AccessDenied")
                || self.stack.is_custom && ending.failure.contains("Conflict"))
            {
                return ending;
            }
        }
    }

    #[track_caller]
    fn assert_holds(&self, life: Life, model: &Value, id: &str) {
        let things = self.stack.world.things_of(life);
        let thing = things.iter().find(|thing| thing.fields["Id"] == id || thing.fields["Name"] == id);
        let Some(thing) = thing else { panic!("the thing of life {life} vanished") };
        let note = thing.fields["Note"].as_str().unwrap_or_default().split("[cfn-owner").next().unwrap().trim();
        let shown = (&thing.fields["Size"], note, &thing.secret);
        assert_eq!(
            shown,
            (&model["Size"], model["Note"].as_str().unwrap_or_default(), &model["Secret"]),
            "life {life}"
        );
        assert!(model["Name"].is_null() || model["Name"] == thing.fields["Name"], "life {life} has {thing:?}");
    }

    async fn life(&self, life: Life) {
        let (kind, world, mut model) = (self.stack.kind, &self.stack.world, self.model(0));
        let request = |action, model: &Value, id: &Option<String>| Request {
            action,
            model: model.clone(),
            previous: Value::Null,
            id: id.clone(),
            is_rollback: false,
            may_give_up: false,
        };
        let create = self.operate(life, Request { may_give_up: true, ..request("Create", &model, &None) });
        if self.stack.is_custom && kind.has_store() && world.below(4) == 0 {
            let has_ended = Cell::new(false);
            let cancel = async {
                // A Create that leaves its first trace only after its rollback looks new.
                while !world.state.borrow().traced.contains(&life) && !has_ended.get() {
                    sleep(Duration::from_millis(5)).await;
                }
                sleep(Duration::from_millis(world.below(20))).await;
                self.insist(life, || request("Delete", &model, &None)).await
            };
            tokio::join!(create.map(|_| has_ended.set(true)), cancel);
            return;
        }
        let created = create.await;
        let may_double = created.was_killed && kind.identity == Identity::Nameless && kind.proof == Proof::None;
        // Whether that could be helped is judged at the end.
        let was_harmed = || world.state.borrow().harms.iter().any(|harm| harm.to == life);
        assert!(world.made_by(life) <= 1 || may_double || was_harmed(), "life {life} made two things");
        let is_unanswered = created.was_killed && created.id.is_none() && created.failure.is_empty();
        // Without a store, a redelivery that fails before it can look does not know that it is one.
        let never_looked =
            created.was_killed && !kind.has_store() && created.id.is_none() && !created.failure.contains("exists");
        if may_double || is_unanswered || never_looked {
            self.excused.borrow_mut().insert(life);
        }

        let id = created.id;
        for step in (1..=3).filter(|_| created.has_succeeded) {
            self.pause(100).await;
            if was_harmed() {
                return self.excused.borrow_mut().extend([life]);
            }
            self.assert_holds(life, &model, id.as_deref().unwrap());
            if !kind.updates {
                break;
            }
            let mut next = self.model(step);
            if kind.identity == Identity::Chosen {
                next["Name"] = model["Name"].clone();
            }
            let update = Request { previous: model.clone(), may_give_up: true, ..request("Update", &next, &id) };
            if self.operate(life, update).await.has_succeeded {
                model = next;
                continue;
            }
            let rollback = || Request { previous: next.clone(), is_rollback: true, ..request("Update", &model, &id) };
            let undone = self.insist(life, rollback).await;
            if !undone.has_succeeded {
                // Someone else has the old name by now.
                assert!(undone.failure.contains("422") || was_harmed(), "life {life}: {undone:?}");
                break;
            }
        }

        let is_rollback = !created.has_succeeded || world.below(4) == 0;
        if self.stack.is_custom && id.is_none() && !is_unanswered {
            return;
        }
        let deleted = self.insist(life, || Request { is_rollback, ..request("Delete", &model, &id) }).await;
        let is_expected = ["NotFound", "may be left", "made by another stack", "still exists"];
        // With no mark, a new resource under the name looks like the old one that will not go.
        let is_confused = kind.identity == Identity::Chosen && !kind.has_mark() && deleted.failure.ends_with("404");
        assert!(
            deleted.has_succeeded || is_confused || is_expected.iter().any(|it| deleted.failure.contains(it)),
            "{life}: {deleted:?}"
        );
    }

    /// Takes free names with the same values as the stacks, and gives them up again.
    async fn stranger(&self) {
        let world = &self.stack.world;
        for _ in 0..20 {
            let made = world.write(STRANGER, "POST", "/things", &self.model(0));
            world.note(STRANGER, format!("by hand: {made:?}"));
            self.pause(60).await;
            if let Ok(made) = made {
                let _ =
                    world.write(STRANGER, "DELETE", &format!("/things/{}", made["Id"].as_str().unwrap()), &Value::Null);
                world.note(STRANGER, format!("removed by hand: {made}"));
            }
            self.pause(20).await;
        }
    }

    async fn late_duplicates(&self, count: u32) {
        for _ in 0..count {
            self.pause(80).await;
            let past = self.stack.past.borrow().clone();
            if !past.is_empty() {
                let (life, event) = &past[self.stack.world.below(past.len() as u64) as usize];
                self.stack.deliver(*life, event).await;
            }
        }
    }

    async fn play(&self) {
        let actor = async |actor: Life| {
            for life in 1..=3 {
                self.life(actor * 10 + life).await;
            }
        };
        tokio::join!(join_all((1..=3).map(actor)), self.stranger(), self.late_duplicates(15));
        self.late_duplicates(10).await;

        let (kind, state) = (self.stack.kind, self.stack.world.state.borrow());
        for harm in &state.harms {
            // A Delete that is sent again finds a resource under its name. Only a mark or a record could say that it
            // is a new one, and a stranger's has neither.
            let is_unknowable = kind.identity == Identity::Chosen
                && harm.is_successor
                && (harm.to == STRANGER || !kind.has_mark() && !kind.has_store());
            assert!(is_unknowable, "life {} wrote to the thing of life {}", harm.by, harm.to);
        }
        for id in state.service.things.keys() {
            assert!(self.excused.borrow().contains(&state.makers[id]), "{id} of life {} leaked", state.makers[id]);
        }
    }
}

/// Seeds that reach what few do. In 259, a store error interrupts the rollback of a Create that is in doubt.
const RARE_SEEDS: [u64; 1] = [259];

async fn check(identity: Identity) {
    let seeds = std::env::var("SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let only = std::env::var("ONLY").ok();
    let mut failed = Vec::new();
    for kind in Kind::all().into_iter().filter(|kind| kind.identity == identity) {
        for seed in (0..seeds).chain(RARE_SEEDS.into_iter().filter(|seed| *seed >= seeds)) {
            let name = format!("{kind}:{seed}");
            if only.as_ref().is_some_and(|only| *only != name) {
                continue;
            }
            let run = Run { stack: Stack::new(kind, seed), excused: RefCell::default() };
            let outcome = AssertUnwindSafe(run.play()).catch_unwind().await;
            if only.is_some() {
                println!("{}", run.stack.world.state.borrow().log.join("\n"));
            }
            if let Err(panic) = outcome {
                failed.push(format!("ONLY={name}: {:.200}", panic.downcast_ref::<String>().map_or("", String::as_str)));
            }
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[tokio::test(start_paused = true)]
async fn chosen_identifiers() {
    check(Identity::Chosen).await;
}

#[tokio::test(start_paused = true)]
async fn assigned_identifiers_with_a_name() {
    check(Identity::Named).await;
}

#[tokio::test(start_paused = true)]
async fn assigned_identifiers_without_a_name() {
    check(Identity::Nameless).await;
}

#[tokio::test(start_paused = true)]
async fn minted_identifiers() {
    check(Identity::Minted).await;
}
