//! One invocation's share of the work: see what became of the last requests, and send the next.
//!
//! All progress is in the context, so an invocation that starts from an old callback repeats nothing.

use aws_sdk_ssoadmin::types::StatusValues;
use cfn_resource::prelude::*;
use futures_util::future::join_all;

use crate::{
    Groups,
    holding::{Change, Holding, Request},
    model::Group,
    pairs::{Pair, Product},
    reserve,
    sso::{MAX_OUTSTANDING, Sso},
};

/// The service's limit for a second, and rounds are at least a second apart.
const CALLS_PER_ROUND: usize = 20;

/// The operation has waited out its predecessor's requests, and reserved its pairs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Underway {
    is_pair_by_pair: bool,
}

struct Round<'c> {
    cx: &'c mut Cx<Groups>,
    sso: Sso,
    holding: Holding,
    is_underway: bool,
    has_advanced: bool,
}

/// Moves the group towards `want`, or towards owning nothing.
pub async fn run(cx: &mut Cx<Groups>, want: Option<&Group>) -> Result<Progress<Groups>> {
    let holding = cx.context().clone();
    let Some(group) = want.or(holding.group.as_ref()) else { return Ok(Progress::Done) };
    let sso = Sso::new(cx, group.principal()?);
    let underway = cx.callback().copied().flatten();
    sso.is_pair_by_pair.set(underway.is_some_and(|underway| underway.is_pair_by_pair));

    let mut round = Round { cx, sso, holding, is_underway: underway.is_some(), has_advanced: false };
    let seconds = match round.advance(want).await {
        Ok(true) => return Ok(Progress::Done),
        Ok(false) if round.has_advanced => 1,
        Ok(false) => 2,
        // The lifecycle backs off, but gives up on ten minutes of errors, so it gets only the fruitless rounds.
        Err(error) if error.code().is_retriable() && round.has_advanced => 3,
        Err(error) => return Err(error),
    };
    let underway = Underway { is_pair_by_pair: round.sso.is_pair_by_pair.get() };
    Ok(Progress::wait(seconds, round.is_underway.then_some(underway)))
}

impl Round<'_> {
    /// Says whether the work is done.
    async fn advance(&mut self, want: Option<&Group>) -> Result<bool> {
        let wanted = want.map(Group::product).transpose()?.unwrap_or_default();
        let calls_left = CALLS_PER_ROUND.saturating_sub(self.holding.requests.len());
        self.collect().await?;
        if !self.is_underway {
            // A grant that an interrupted operation left in flight must land before it can be revoked.
            if !self.holding.requests.is_empty() {
                return Ok(false);
            }
            if let Some(want) = want {
                self.plan(want, &wanted).await?;
            }
            self.is_underway = true;
            // Read has just made as many calls again, and grants on top of them would be throttled.
            if want.is_some() && self.sso.pages() > CALLS_PER_ROUND / 4 {
                return Ok(false);
            }
        }

        let room = MAX_OUTSTANDING.saturating_sub(self.holding.requests.len());
        let is_granting = self.holding.requests.iter().any(|request| request.change == Change::Grant);
        let lacking: Vec<Pair> = self.holding.owned.lacking(&wanted).take(room).collect();
        if is_granting || !lacking.is_empty() {
            return self.grant(lacking, calls_left).await.map(|()| false);
        }
        if let (Some(want), Some(_)) = (want, &self.holding.next) {
            (self.holding.group, self.holding.next) = (Some(want.clone()), None);
            self.save().await?;
        }
        let is_asked = |pair: &Pair| self.holding.requests.iter().any(|request| request.pair == *pair);
        let extra = self.holding.owned.beyond(&wanted).filter(|pair| !is_asked(pair)).take(room).collect();
        self.send(Change::Revoke, extra).await?;
        Ok(self.holding.requests.is_empty() && self.holding.owned.beyond(&wanted).next().is_none())
    }

    /// Refuses what the group cannot have, before any grant, and reserves the rest.
    async fn plan(&mut self, want: &Group, wanted: &Product) -> Result<()> {
        let live = self.sso.survey(wanted).await?;
        reserve(self.cx, want, wanted).await?;
        for pair in wanted.pairs() {
            match (live.contains(&pair), self.holding.owned.contains(&pair)) {
                (true, false) => return Err(taken(&pair)),
                // Someone removed it, so it is granted again like a new one.
                (false, true) => self.holding.owned.set(&pair, false),
                _ => {}
            }
        }
        match self.holding.group {
            Some(_) => self.holding.next = Some(wanted.clone()),
            None => self.holding.group = Some(want.clone()),
        }
        self.holding.owned.compact();
        self.save().await?;
        self.has_advanced = true;
        Ok(())
    }

    /// Takes the requests that are over off the record.
    async fn collect(&mut self) -> Result<()> {
        self.find_lost_requests().await?;
        let requests = std::mem::take(&mut self.holding.requests);
        let (asked, mut errors) = (requests.len(), Vec::new());
        let statuses = join_all(requests.iter().map(async |request| match &request.id {
            Some(id) => self.sso.status(request.change, id).await,
            None => Ok(None),
        }));
        for (status, request) in statuses.await.into_iter().zip(requests) {
            let failure = match status {
                Ok(None) => None,
                Ok(Some(status)) if status.status() == Some(&StatusValues::Succeeded) => {
                    self.holding.owned.set(&request.pair, request.change == Change::Grant);
                    continue;
                }
                Ok(Some(status)) if status.status() == Some(&StatusValues::Failed) => {
                    let reason = status.failure_reason().unwrap_or("the service gave no reason");
                    // An earlier operation's failure must not fail its rollback.
                    self.is_underway.then(|| Error::new(ErrorCode::GeneralServiceException, reason))
                }
                unfinished => {
                    errors.extend(unfinished.err());
                    self.holding.requests.push(request);
                    continue;
                }
            };
            errors.extend(self.conclude(request, failure).await.err());
        }
        if self.holding.requests.len() < asked {
            self.save().await?;
            self.has_advanced = true;
        }
        gravest(errors)
    }

    /// A request with no ID that is not among those in progress is over, or never arrived.
    async fn find_lost_requests(&mut self) -> Result<()> {
        for change in [Change::Grant, Change::Revoke] {
            let is_lost = |request: &&mut Request| request.change == change && request.id.is_none();
            let lost: Vec<&mut Request> = self.holding.requests.iter_mut().filter(is_lost).collect();
            if !lost.is_empty() {
                let running = self.sso.in_progress(change).await?;
                for request in lost {
                    request.id = running.iter().find(|(pair, _)| *pair == request.pair).map(|(_, id)| id.clone());
                }
            }
        }
        Ok(())
    }

    /// Ends a request that is not known to have succeeded. The group owns the pair if it is live.
    async fn conclude(&mut self, request: Request, failure: Option<Error>) -> Result<()> {
        let live = self.sso.live([request.pair.clone()].into()).await;
        let is_live = !live.inspect_err(|_| self.holding.requests.push(request.clone()))?.is_empty();
        self.holding.owned.set(&request.pair, is_live);
        let is_revoked = request.change == Change::Revoke && !is_live;
        failure.filter(|_| !is_revoked).map_or(Ok(()), |failure| Err(request.blame(failure)))
    }

    async fn grant(&mut self, mut batch: Vec<Pair>, calls_left: usize) -> Result<()> {
        while batch.len() + self.sso.lookups(&batch) > calls_left {
            batch.pop();
        }
        // The survey may be hours old, and the service would not say that an assignment is there already.
        if let Some(pair) = self.sso.live(batch.iter().cloned().collect()).await?.iter().next() {
            return Err(taken(pair));
        }
        self.send(Change::Grant, batch).await
    }

    async fn send(&mut self, change: Change, batch: Vec<Pair>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let earlier = self.holding.requests.len();
        for pair in batch {
            self.holding.owned.set(&pair, true);
            self.holding.requests.push(Request { change, pair, id: None });
        }
        // A crash from here on leaves requests without IDs, which the next invocation looks for.
        self.save().await?;

        let requests = self.holding.requests.split_off(earlier);
        let answers = join_all(requests.iter().map(|request| self.sso.send(request))).await;
        let mut errors = Vec::new();
        for (answer, request) in answers.into_iter().zip(requests) {
            match answer {
                Ok(id) => {
                    self.holding.requests.push(Request { id: Some(id), ..request });
                    self.has_advanced = true;
                }
                Err(error) if error.is_ambiguous() => {
                    errors.push(request.blame(error));
                    self.holding.requests.push(request);
                }
                Err(error) if change == Change::Revoke && !error.code().is_retriable() => {
                    errors.extend(self.conclude(request, Some(error)).await.err());
                }
                Err(error) => {
                    self.holding.owned.set(&request.pair, change == Change::Revoke);
                    errors.push(request.blame(error));
                }
            }
        }
        self.save().await?;
        gravest(errors)
    }

    async fn save(&mut self) -> Result<()> {
        self.cx.save(self.holding.clone()).await
    }
}

/// A failure that trying again cannot cure counts before one that it can.
fn gravest(errors: Vec<Error>) -> Result<()> {
    errors.into_iter().min_by_key(|error| error.code().is_retriable()).map_or(Ok(()), Err)
}

fn taken(pair: &Pair) -> Error {
    Error::new(ErrorCode::AlreadyExists, format!("the principal already has {pair}, and this group did not grant it"))
}
