//! A store for unit tests.

use std::{cell::RefCell, collections::BTreeMap, future::ready, rc::Rc};

use super::store::{Item, Revision, Store, StoreFuture};
use crate::Result;

/// Keeps items in memory. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Rc<RefCell<BTreeMap<(String, String), Item>>>);

impl MemoryStore {
    /// Every item, with its partition.
    pub fn items(&self) -> Vec<(String, Item)> {
        self.0.borrow().iter().map(|((partition, _), item)| (partition.clone(), item.clone())).collect()
    }

    /// Drops the items that `keep` rejects, as expiry or an accident would.
    pub fn retain(&self, keep: impl Fn(&Item) -> bool) {
        self.0.borrow_mut().retain(|_, item| keep(item));
    }
}

impl Store for MemoryStore {
    fn get<'a>(&'a self, partition: &'a str, key: &'a str) -> StoreFuture<'a, Result<Option<Item>>> {
        Box::pin(ready(Ok(self.0.borrow().get(&(partition.into(), key.into())).cloned())))
    }

    fn put<'a>(
        &'a self,
        partition: &'a str,
        item: Item,
        expects: Option<&'a Revision>,
    ) -> StoreFuture<'a, Result<bool>> {
        let mut items = self.0.borrow_mut();
        let key = (partition.to_owned(), item.key.clone());
        let current = items.get(&key).map(|current| &current.revision);
        let is_own = current.is_some_and(|c| c.writer == item.revision.writer && c.sequence <= item.revision.sequence);
        let goes_through = current == expects || is_own;
        if goes_through {
            items.insert(key, item);
        }
        Box::pin(ready(Ok(goes_through)))
    }

    fn delete<'a>(&'a self, partition: &'a str, key: &'a str, writer: &'a str) -> StoreFuture<'a, Result<bool>> {
        let mut items = self.0.borrow_mut();
        let key = (partition.to_owned(), key.to_owned());
        let goes_through = items.get(&key).is_none_or(|item| item.revision.writer == writer);
        if goes_through {
            items.remove(&key);
        }
        Box::pin(ready(Ok(goes_through)))
    }

    fn list<'a>(
        &'a self,
        partition: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: u16,
    ) -> StoreFuture<'a, Result<(Vec<Item>, Option<String>)>> {
        let items = self.0.borrow();
        let from = items.range((partition.to_owned(), after.unwrap_or(prefix).to_owned())..);
        let matching = from.take_while(|((own, key), _)| own == partition && key.starts_with(prefix));
        let page = matching.map(|(_, item)| item).filter(|item| Some(item.key.as_str()) != after);
        let page: Vec<Item> = page.take(limit.into()).cloned().collect();
        let next = page.last().filter(|_| page.len() == usize::from(limit)).map(|last| last.key.clone());
        Box::pin(ready(Ok((page, next))))
    }
}
