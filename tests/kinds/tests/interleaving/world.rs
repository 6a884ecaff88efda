//! The service and the store behind a wire that fails, with reads that lag and a log of who did what to whose thing.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use cfn_resource::{
    Error, ErrorCode, Result,
    store::{Item, MemoryStore, Revision, Store, StoreFuture},
};
use fastrand::Rng;
use kinds::{Service, Thing, Transport};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

/// A little less than the types allow for.
const LAG_MS: u64 = 9000;

/// One resource of one stack, from its Create to its Delete. Zero is a stranger.
pub type Life = u32;

tokio::task_local! {
    /// Whose invocation is running, and what ends it.
    pub static CALLER: (Life, Rc<Notify>);
}

/// A write to a thing that another life made.
#[derive(Debug)]
pub struct Harm {
    pub by: Life,
    pub to: Life,
    /// The caller's own thing had been deleted, and this one had its name.
    pub is_successor: bool,
}

pub struct State {
    pub rng: Rng,
    pub service: Service,
    /// The service as it was before each write, and when that was.
    past: Vec<(Instant, Service)>,
    pub makers: BTreeMap<String, Life>,
    pub harms: Vec<Harm>,
    /// The lives whose Create has written the note for its rollback.
    pub traced: Vec<Life>,
    /// Every call, for the message of a failure.
    pub log: Vec<String>,
}

#[derive(Clone)]
pub struct World {
    pub state: Rc<RefCell<State>>,
    pub store: MemoryStore,
    pub started: Instant,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (service, past, makers, harms, traced, log) = Default::default();
        let state = State { rng: Rng::with_seed(seed), service, past, makers, harms, traced, log };
        Self { state: Rc::new(state.into()), store: MemoryStore::default(), started: Instant::now() }
    }

    pub fn below(&self, limit: u64) -> u64 {
        self.state.borrow_mut().rng.u64(..limit)
    }

    pub fn note(&self, life: Life, text: String) {
        self.state.borrow_mut().log.push(format!("{:>9.3} {life:>2} {text}", self.started.elapsed().as_secs_f64()));
    }

    /// What `life` made and still exists.
    pub fn things_of(&self, life: Life) -> Vec<Thing> {
        let state = self.state.borrow();
        state.service.things.iter().filter(|(id, _)| state.makers[*id] == life).map(|(_, it)| it.clone()).collect()
    }

    pub fn made_by(&self, life: Life) -> usize {
        self.state.borrow().makers.values().filter(|maker| **maker == life).count()
    }

    /// Each read shows some moment of the last seconds, so a later one may show an earlier state.
    fn read(&self, path: &str) -> Result<Value, u16> {
        let age = Duration::from_millis(if self.below(2) == 0 { self.below(LAG_MS) } else { 0 });
        let state = self.state.borrow();
        let then = state.past.iter().find(|(until, _)| until.elapsed() < age).map_or(&state.service, |(_, then)| then);
        then.clone().answer("GET", path, &Value::Null)
    }

    pub fn write(&self, by: Life, method: &str, path: &str, body: &Value) -> Result<Value, u16> {
        let is_successor = self.made_by(by) > 0 && self.things_of(by).is_empty();
        let state = &mut *self.state.borrow_mut();
        state.past.retain(|(until, _)| until.elapsed() < Duration::from_millis(LAG_MS));
        state.past.push((Instant::now(), state.service.clone()));
        let to = state.service.id_at(path).map(|id| state.makers[&id]);
        let answer = state.service.answer(method, path, body)?;
        state.makers.entry(answer["Id"].as_str().unwrap().into()).or_insert(by);
        state.harms.extend(to.filter(|to| *to != by).map(|to| Harm { by, to, is_successor }));
        Ok(answer)
    }

    async fn over_the_wire<T>(&self, name: String, effect: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        let (life, kill) = CALLER.get();
        let luck = self.below(120);
        let die = async || {
            self.note(life, format!("    killed at {name}"));
            kill.notify_one();
            std::future::pending().await
        };
        // Time passes in every call, and now and then enough for others to get in between.
        sleep(Duration::from_millis(if luck >= 110 { self.below(30) } else { 1 })).await;
        let result = match luck {
            0 => return die().await,
            1 | 2 => Err(Error::new(ErrorCode::Throttling, "slow down")),
            3 => Err(Error::new(ErrorCode::AccessDenied, "denied")),
            _ => effect().await,
        };
        let result = match luck {
            4 => return die().await,
            5..=7 => Err(Error::new(ErrorCode::NetworkFailure, "no answer")),
            _ => result,
        };
        self.note(life, format!("    {name} {}", result.as_ref().err().map_or(String::new(), ToString::to_string)));
        result
    }
}

impl Transport for World {
    fn call<'a>(&'a self, _: String, method: &'a str, path: String, body: Value) -> StoreFuture<'a, Result<Value>> {
        Box::pin(self.over_the_wire(format!("{method} {path}"), async move || {
            let answer =
                if method == "GET" { self.read(&path) } else { self.write(CALLER.get().0, method, &path, &body) };
            answer.map_err(|status| Error::from_status(status, status))
        }))
    }
}

impl Store for World {
    fn get<'a>(&'a self, partition: &'a str, key: &'a str) -> StoreFuture<'a, Result<Option<Item>>> {
        Box::pin(self.over_the_wire(format!("get {key:.24}"), async move || self.store.get(partition, key).await))
    }

    fn put<'a>(
        &'a self,
        partition: &'a str,
        item: Item,
        expects: Option<&'a Revision>,
    ) -> StoreFuture<'a, Result<bool>> {
        let name = format!("put {:.24} {:.160}", item.key, item.body);
        Box::pin(self.over_the_wire(name, async move || {
            self.state.borrow_mut().traced.extend(item.key.starts_with("owner#").then(|| CALLER.get().0));
            self.store.put(partition, item, expects).await
        }))
    }

    fn delete<'a>(&'a self, partition: &'a str, key: &'a str, writer: &'a str) -> StoreFuture<'a, Result<bool>> {
        let name = format!("delete {key:.24}");
        Box::pin(self.over_the_wire(name, async move || self.store.delete(partition, key, writer).await))
    }

    fn list<'a>(
        &'a self,
        partition: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: u16,
    ) -> StoreFuture<'a, Result<(Vec<Item>, Option<String>)>> {
        self.store.list(partition, prefix, after, limit)
    }
}
