//! A pretend service that is called by name, and the wire that its calls and the store's travel over.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use cfn_resource::{
    Error, ErrorCode, Result,
    store::{Item, MemoryStore, Revision, Store, StoreFuture},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Refuse(ErrorCode),
    KillBefore,
    KillAfter,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    pub id: String,
    pub size: u32,
    pub label: Option<String>,
    /// The hashed token of the Create that made it, or `stranger`.
    pub maker: String,
}

tokio::task_local! {
    /// Ends the invocation that is running.
    pub static KILL: Rc<tokio::sync::Notify>;
}

type Hook = Box<dyn FnMut(&str) -> Option<Fault>>;

#[derive(Clone, Default)]
pub struct World {
    pub things: Rc<RefCell<BTreeMap<String, Thing>>>,
    pub made: Rc<RefCell<Vec<Thing>>>,
    pub calls: Rc<RefCell<Vec<&'static str>>>,
    pub store: MemoryStore,
    hook: Rc<RefCell<Option<Hook>>>,
}

impl World {
    pub fn faults(&self, hook: impl FnMut(&str) -> Option<Fault> + 'static) {
        self.hook.replace(Some(Box::new(hook)));
    }

    /// `fault` strikes the next `times` calls of this name.
    pub fn fail(&self, call: &'static str, fault: Fault, mut times: usize) {
        self.faults(move |name| (name == call && times > 0).then(|| times -= 1).map(|()| fault));
    }

    pub fn names(&self) -> Vec<String> {
        self.things.borrow().keys().cloned().collect()
    }

    pub fn by_hand(&self, name: &str) -> String {
        self.insert(name, 99, "stranger").unwrap()
    }

    async fn call<T>(&self, name: &'static str, effect: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        self.calls.borrow_mut().push(name);
        let fault = self.hook.borrow_mut().as_mut().and_then(|hook| hook(name));
        let die = async || {
            KILL.with(|kill| kill.notify_one());
            std::future::pending::<()>().await;
        };
        // Time passes in every call, as it does on a network.
        tokio::time::sleep(Duration::from_millis(1)).await;
        match fault {
            Some(Fault::Refuse(code)) => return Err(Error::new(code, format!("{name} was refused"))),
            Some(Fault::KillBefore) => die().await,
            _ => {}
        }
        let result = effect().await;
        if fault == Some(Fault::KillAfter) {
            // The answer is on its way, and so is that of any call that went out beside this one.
            tokio::time::sleep(Duration::from_millis(1)).await;
            die().await;
        }
        result
    }

    fn insert(&self, name: &str, size: u32, maker: &str) -> Result<String> {
        if self.things.borrow().contains_key(name) {
            return Err(Error::new(ErrorCode::AlreadyExists, "the name is taken"));
        }
        let thing = Thing { id: format!("id-{}", self.made.borrow().len()), size, label: None, maker: maker.into() };
        self.made.borrow_mut().push(thing.clone());
        self.things.borrow_mut().insert(name.into(), thing.clone());
        Ok(thing.id)
    }

    pub async fn get(&self, name: &str) -> Result<Option<Thing>> {
        self.call("get", async || Ok(self.things.borrow().get(name).cloned())).await
    }

    pub async fn list(&self) -> Result<Vec<String>> {
        self.call("list", async || Ok(self.names())).await
    }

    pub async fn create(&self, name: &str, size: u32, maker: &str) -> Result<String> {
        self.call("create", async || self.insert(name, size, maker)).await
    }

    pub async fn set(&self, name: &str, size: u32, label: &Option<String>) -> Result<()> {
        let set = |thing: &mut Thing| (thing.size, thing.label) = (size, label.clone());
        self.call("set", async || self.things.borrow_mut().get_mut(name).map(set).ok_or_else(missing)).await
    }

    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let rename = async || {
            let mut things = self.things.borrow_mut();
            if things.contains_key(to) {
                return Err(Error::invalid("the name is taken"));
            }
            let thing = things.remove(from).ok_or_else(missing)?;
            things.insert(to.into(), thing);
            Ok(())
        };
        self.call("rename", rename).await
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.call("delete", async || self.things.borrow_mut().remove(name).map(drop).ok_or_else(missing)).await
    }
}

fn missing() -> Error {
    Error::new(ErrorCode::NotFound, "no such thing")
}

impl Store for World {
    fn get<'a>(&'a self, partition: &'a str, key: &'a str) -> StoreFuture<'a, Result<Option<Item>>> {
        Box::pin(self.call("store.get", async move || self.store.get(partition, key).await))
    }

    fn put<'a>(
        &'a self,
        partition: &'a str,
        item: Item,
        expects: Option<&'a Revision>,
    ) -> StoreFuture<'a, Result<bool>> {
        Box::pin(self.call("store.put", async move || self.store.put(partition, item, expects).await))
    }

    fn delete<'a>(&'a self, partition: &'a str, key: &'a str, writer: &'a str) -> StoreFuture<'a, Result<bool>> {
        Box::pin(self.call("store.delete", async move || self.store.delete(partition, key, writer).await))
    }

    fn list<'a>(
        &'a self,
        partition: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: u16,
    ) -> StoreFuture<'a, Result<(Vec<Item>, Option<String>)>> {
        Box::pin(self.call("store.list", async move || self.store.list(partition, prefix, after, limit).await))
    }
}
