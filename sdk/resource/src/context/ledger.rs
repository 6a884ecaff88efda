//! One invocation's access to the store: typed documents, within one scope, under leases.

use std::{
    cell::Cell,
    hash::{BuildHasher, RandomState},
    rc::Rc,
    time::Duration,
};

use super::{
    documents::{Document, FORMAT},
    store::{Item, Revision, Store},
};
use crate::{Error, ErrorCode, Result, clock::Clock, digest::digest};

/// How long tombstones and finished operations answer for late duplicates.
const RETENTION_SECONDS: u64 = 30 * 24 * 3600;
/// DynamoDB allows a sort key 1,024 bytes.
const MAX_PLAIN_KEY_BYTES: usize = 900;
const PAGE_SIZE: u16 = 100;

/// What to do about another invocation's lease.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    /// Fail at once: the operation can wait through a callback.
    None,
    /// Wait about a second, since without an identifier there are no callbacks.
    Brief,
}

pub(crate) struct Ledger {
    pub(crate) store: Rc<dyn Store>,
    pub(crate) partition: String,
    pub(crate) writer: String,
    writes: Cell<u64>,
    clock: Clock,
    pub(crate) lease_end: u64,
}

/// A document as it was read.
pub(crate) struct Snapshot<T> {
    key: String,
    pub(crate) value: Option<T>,
    revision: Option<Revision>,
    pub(crate) is_leased: bool,
}

/// A document that only this invocation may write, until it is released or the invocation's time is up.
pub(crate) struct Held<T> {
    key: String,
    revision: Revision,
    pub(crate) value: T,
}

pub(crate) enum Access<T> {
    Held(Held<T>),
    /// The caller did not want the lease, given this value.
    Declined(T),
}

impl Ledger {
    pub(crate) fn new(store: Rc<dyn Store>, partition: String, clock: Clock, lease_end: u64) -> Self {
        let random = || RandomState::new().hash_one(0_u8);
        let writer = format!("{:016x}{:016x}", random(), random());
        Self { store, partition, writer, writes: Cell::new(0), clock, lease_end }
    }

    pub(crate) async fn get<T: Document>(&self, name: &str) -> Result<Snapshot<T>> {
        let key = key_of::<T>(name);
        let item = self.store.get(&self.partition, &key).await.map_err(never_not_found)?;
        Ok(Snapshot {
            value: item.as_ref().map(open).transpose()?,
            is_leased: item.as_ref().and_then(|item| item.lease).is_some_and(|lease| lease > self.clock.now()),
            revision: item.map(|item| item.revision),
            key,
        })
    }

    /// One page of the documents of a kind, each with its key, and the key to go on after.
    pub(crate) async fn list<T: Document>(&self, after: Option<&str>) -> Result<(Vec<(String, T)>, Option<String>)> {
        let (items, next) =
            self.store.list(&self.partition, T::PREFIX, after, PAGE_SIZE).await.map_err(never_not_found)?;
        Ok((items.into_iter().map(|item| open(&item).map(|value| (item.key, value))).collect::<Result<_>>()?, next))
    }

    /// Writes without taking a lease. False if the document is leased, or has changed since it was read.
    pub(crate) async fn replace<T: Document>(&self, read: &Snapshot<T>, value: &T) -> Result<bool> {
        Ok(!read.is_leased && self.put(&read.key, value, read.revision.as_ref(), None).await?.is_some())
    }

    /// Writes a document without taking a lease. False if there is one of that name already.
    pub(crate) async fn insert<T: Document>(&self, name: &str, value: &T) -> Result<bool> {
        Ok(self.put(&key_of::<T>(name), value, None, None).await?.is_some())
    }

    /// Takes the lease on a document. `prepare` gives the value to write with it, and whether to take it at all.
    pub(crate) async fn acquire<T: Document>(
        &self,
        name: &str,
        patience: Patience,
        mut prepare: impl FnMut(Option<T>) -> Result<(T, bool)>,
    ) -> Result<Access<T>> {
        let pauses_ms: &[u64] = match patience {
            // Losing a race to a Read that left a hint is worth one more try.
            Patience::None => &[0, 0],
            Patience::Brief => &[0, 20, 40, 80, 160, 320, 640],
        };
        for pause in pauses_ms {
            if *pause > 0 {
                tokio::time::sleep(Duration::from_millis(*pause)).await;
            }
            let Snapshot { key, value, revision, is_leased } = self.get::<T>(name).await?;
            let (value, is_wanted) = prepare(value)?;
            if !is_wanted {
                return Ok(Access::Declined(value));
            }
            if (!is_leased || revision.as_ref().is_some_and(|revision| revision.writer == self.writer))
                && let Some(revision) = self.put(&key, &value, revision.as_ref(), Some(self.lease_end)).await?
            {
                return Ok(Access::Held(Held { key, revision, value }));
            }
        }
        Err(busy())
    }

    /// Takes the lease on a document, whatever it holds.
    pub(crate) async fn hold<T: Document + Default>(&self, name: &str, patience: Patience) -> Result<Held<T>> {
        match self.acquire(name, patience, |value: Option<T>| Ok((value.unwrap_or_default(), true))).await? {
            Access::Held(held) => Ok(held),
            Access::Declined(_) => Err(busy()),
        }
    }

    /// Writes the value and keeps the lease.
    pub(crate) async fn save<T: Document>(&self, held: &mut Held<T>) -> Result<()> {
        let revision = self.put(&held.key, &held.value, Some(&held.revision), Some(self.lease_end)).await?;
        held.revision = revision.ok_or_else(busy)?;
        Ok(())
    }

    /// Writes the value and ends the lease.
    pub(crate) async fn release<T: Document>(&self, held: Held<T>) -> Result<()> {
        let written = if held.value.is_empty() {
            self.store.delete(&self.partition, &held.key, &self.writer).await.map_err(never_not_found)?
        } else {
            self.put(&held.key, &held.value, Some(&held.revision), None).await?.is_some()
        };
        written.then_some(()).ok_or_else(busy)
    }

    pub(crate) fn next_revision(&self) -> Revision {
        self.writes.set(self.writes.get() + 1);
        Revision { writer: self.writer.clone(), sequence: self.writes.get() }
    }

    async fn put<T: Document>(
        &self,
        key: &str,
        value: &T,
        expects: Option<&Revision>,
        lease: Option<u64>,
    ) -> Result<Option<Revision>> {
        let revision = self.next_revision();
        let item = Item {
            key: key.to_owned(),
            format: FORMAT,
            revision: revision.clone(),
            body: serde_json::to_string(value)?,
            lease,
            expires: (!value.is_permanent()).then(|| self.clock.now() / 1000 + RETENTION_SECONDS),
        };
        Ok(self.store.put(&self.partition, item, expects).await.map_err(never_not_found)?.then_some(revision))
    }
}

fn key_of<T: Document>(name: &str) -> String {
    if name.len() <= MAX_PLAIN_KEY_BYTES {
        format!("{}{name}", T::PREFIX)
    } else {
        format!("{}~{}", T::PREFIX, digest(&[name]))
    }
}

pub(crate) fn open<T: Document>(item: &Item) -> Result<T> {
    let opened = match item.format {
        ..=FORMAT => serde_json::from_str(&item.body).map_err(Error::from),
        newer => Err(super::newer(newer, FORMAT)),
    };
    opened.map_err(|error| error.context(format!("cannot read the item {} of the context table", item.key)))
}

fn never_not_found(error: Error) -> Error {
    error.not_found_as(ErrorCode::GeneralServiceException)
}

pub(crate) fn busy() -> Error {
    Error::new(ErrorCode::ResourceConflict, "another operation is working on this resource; try again in a minute")
}
