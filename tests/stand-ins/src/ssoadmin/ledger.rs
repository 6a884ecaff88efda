//! Assignments and the requests that change them, indexed for each listing.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::journal::Journal;

const DELAY: Duration = Duration::from_millis(500);
const NOT_FOUND: &str = "Received a 404 status error: Assignment not found.";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub instance: String,
    pub account: String,
    pub permission_set: String,
    pub principal_type: String,
    pub principal: String,
}

/// An index's key, or the start of one. No part's pattern allows the separator.
pub(super) fn key(parts: &[&str]) -> String {
    parts.join("|") + "|"
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Creation,
    Deletion,
}

impl Kind {
    /// The word by which members' names differ.
    pub fn name(self) -> &'static str {
        match self {
            Self::Creation => "Creation",
            Self::Deletion => "Deletion",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub id: String,
    pub kind: Kind,
    pub assignment: Assignment,
    pub created: Duration,
    pub in_progress: bool,
    /// Why it failed, or is going to.
    pub failure: Option<String>,
}

impl Request {
    pub fn status(&self) -> &'static str {
        match (self.in_progress, &self.failure) {
            (true, _) => "IN_PROGRESS",
            (false, Some(_)) => "FAILED",
            (false, None) => "SUCCEEDED",
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Event {
    Submitted(Request),
    /// The requests that were due at this time took effect.
    Reached(Duration),
}

/// For each live assignment, the position of the request that made it.
pub(super) type Index = BTreeMap<String, usize>;

#[derive(Default)]
pub(super) struct Ledger {
    /// Oldest first. Everything else refers to a request by its position here.
    pub requests: Vec<Request>,
    /// By instance, principal type, principal, account and permission set.
    pub by_principal: Index,
    /// By instance, account, permission set, principal type and principal.
    pub by_pair: Index,
    pub last_change: Duration,
    by_id: HashMap<String, usize>,
    in_flight: VecDeque<usize>,
    journal: Option<Journal>,
}

impl Ledger {
    pub fn open(state_dir: Option<&Path>) -> Result<Self> {
        let mut ledger = Self::default();
        if let Some(dir) = state_dir {
            let (journal, events) = Journal::open(dir.join("ssoadmin"))?;
            events.into_iter().for_each(|event| ledger.apply(event));
            ledger.journal = Some(journal);
        }
        Ok(ledger)
    }

    pub fn find(&self, id: &str) -> Option<&Request> {
        self.by_id.get(id).map(|&position| &self.requests[position])
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &Request> {
        self.in_flight.iter().map(|&position| &self.requests[position])
    }

    pub fn oldest_in_flight(&self) -> Option<usize> {
        self.in_flight.front().copied()
    }

    /// A request that is not in progress takes effect at once.
    pub fn submit(&mut self, request: Request) -> Result<&Request> {
        let position = self.requests.len();
        self.record(Event::Submitted(request))?;
        Ok(&self.requests[position])
    }

    /// Lets the requests that are due take effect.
    pub fn advance_to(&mut self, now: Duration) -> Result<()> {
        if self.next_due(now).is_some() { self.record(Event::Reached(now)) } else { Ok(()) }
    }

    fn next_due(&self, now: Duration) -> Option<usize> {
        self.oldest_in_flight().filter(|&position| self.requests[position].created + DELAY <= now)
    }

    /// Disk first, so that a failed write changes nothing.
    fn record(&mut self, event: Event) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            journal.append(&event)?;
        }
        self.apply(event);
        Ok(())
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Submitted(request) => {
                let (position, in_progress) = (self.requests.len(), request.in_progress);
                self.last_change = request.created;
                self.by_id.insert(request.id.clone(), position);
                self.requests.push(request);
                if in_progress { self.in_flight.push_back(position) } else { self.finish(position) }
            }
            Event::Reached(now) => {
                self.last_change = now;
                while let Some(position) = self.next_due(now) {
                    self.in_flight.pop_front();
                    self.finish(position);
                }
            }
        }
    }

    fn finish(&mut self, position: usize) {
        let request = &mut self.requests[position];
        request.in_progress = false;
        if request.failure.is_some() {
            return;
        }
        let Assignment { instance, account, permission_set, principal_type, principal } = &request.assignment;
        let principal_key = key(&[instance, principal_type, principal, account, permission_set]);
        let pair_key = key(&[instance, account, permission_set, principal_type, principal]);
        match request.kind {
            Kind::Creation => {
                self.by_principal.insert(principal_key, position);
                self.by_pair.insert(pair_key, position);
            }
            Kind::Deletion => {
                self.by_principal.remove(&principal_key);
                if self.by_pair.remove(&pair_key).is_none() {
                    request.failure = Some(NOT_FOUND.to_owned());
                }
            }
        }
    }
}
