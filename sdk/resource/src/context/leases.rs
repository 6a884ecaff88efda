//! The documents that one invocation holds.

use std::collections::BTreeMap;

use cfn_resource_schema::Identifier;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Stored,
    documents::{Attempt, Claim, Peers, Record},
    ledger::{Held, Ledger, Patience},
};
use crate::{Error, Result, page::CONCURRENCY};

#[derive(Default)]
pub(crate) struct Leases {
    /// That of a Create which is not tied to a resource yet.
    pub(crate) attempt: Option<Held<Attempt>>,
    /// The names that such a Create wants.
    pub(crate) claims: Vec<Held<Claim>>,
    pub(crate) record: Option<Held<Record>>,
    peers: BTreeMap<String, Held<Peers>>,
}

impl Leases {
    /// The author's context. It is in the record or, before there is one, in the attempt.
    pub(crate) fn context(&mut self) -> Option<&mut Option<Stored>> {
        match (&mut self.record, &mut self.attempt) {
            (Some(record), _) => Some(&mut record.value.context),
            (None, attempt) => attempt.as_mut().map(|attempt| &mut attempt.value.context),
        }
    }

    pub(crate) async fn save_context(&mut self, ledger: &Ledger, context: Stored) -> Result<()> {
        if let Some(place) = self.context() {
            *place = Some(context);
        }
        match (&mut self.record, &mut self.attempt) {
            (Some(record), _) => ledger.save(record).await,
            (None, Some(attempt)) => ledger.save(attempt).await,
            (None, None) => Err(Error::internal("there is no record to save the context in")),
        }
    }

    /// Joins the resources that have used `key`, and returns the live records of the others.
    pub(crate) async fn join_peers(&mut self, ledger: &Ledger, key: &str) -> Result<Vec<Record>> {
        let own = self.record.as_ref().map(|record| record.value.id.clone());
        let own = own.ok_or_else(|| Error::internal("`peers` was called before the resource had an identifier"))?;
        if !self.peers.contains_key(key) {
            self.peers.insert(key.to_owned(), ledger.hold(key, Patience::None).await?);
        }
        let peers = self.peers.get_mut(key).expect("it was just inserted");
        let others = peers.value.members.iter().filter(|member| **member != own);
        let reads = others.map(async |parts| {
            ledger.get::<Record>(&Identifier { index: 0, parts: parts.clone() }.unambiguous()).await
        });
        let read: Vec<_> = stream::iter(reads).buffered(CONCURRENCY).try_collect().await?;
        let live: Vec<Record> = read.into_iter().filter_map(|read| read.value).filter(Record::is_live).collect();

        // Joining is durable before anything that the caller saves on the strength of it.
        let members: Vec<_> = live.iter().map(|record| record.id.clone()).chain([own]).collect();
        if members != peers.value.members {
            peers.value.members = members;
            ledger.save(peers).await?;
        }
        Ok(live)
    }

    /// Writes each document and ends its lease. A failure does not keep the others from being tried.
    pub(crate) async fn release(&mut self, ledger: &Ledger) -> Result<()> {
        let Self { attempt, claims, record, peers } = std::mem::take(self);
        let mut results = Vec::new();
        if let Some(attempt) = attempt {
            results.push(ledger.release(attempt).await);
        }
        for claim in claims {
            results.push(ledger.release(claim).await);
        }
        if let Some(record) = record {
            results.push(ledger.release(record).await);
        }
        for peers in peers.into_values() {
            results.push(ledger.release(peers).await);
        }
        results.into_iter().collect()
    }
}
