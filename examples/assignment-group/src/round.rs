//! One invocation's share of the work: see what became of the last requests, and send the next.
//!
//! All progress is in the context, so an invocation that starts from an old callback repeats nothing.

use std::time::UNIX_EPOCH;

use aws_sdk_ssoadmin::types::StatusValues;
use cfn_resource::prelude::*;
use futures_util::future::join_all;

use crate::{
    Groups,
    holding::{Change, Holding, Request},
    model::Group,
    pairs::{Pair, Product},
    peers,
    sso::{MAX_OUTSTANDING, Sso},
};

/// The service's limit for a second, and rounds are at least a second apart.
const CALLS_PER_ROUND: usize = 20;

const LAG_SECONDS: u64 = <Groups as Resource>::READ_LAG.as_secs();
/// After this long, another group's request may be one that it has stopped following, so the service is asked.
const PEER_SECONDS: u64 = 120;

/// What one round passes to the next.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Underway {
    is_pair_by_pair: bool,
    /// The operation has yet to wait out its predecessor's requests, and to check what it is asked for.
    is_planning: bool,
    /// When a listing first contradicted the records, in seconds since the epoch.
    surprised_at: Option<u64>,
}

struct Round<'c> {
    cx: &'c mut Cx<Groups>,
    sso: Sso,
    holding: Holding,
    /// Its principal is that of every request.
    group: Group,
    underway: Underway,
    has_advanced: bool,
}

/// Moves the group towards `want`, or towards owning nothing.
pub async fn run(cx: &mut Cx<Groups>, want: Option<&Group>) -> Result<Progress<Groups>> {
    let holding = cx.context().clone();
    let Some(group) = want.or(holding.group.as_ref()).cloned() else { return Ok(Progress::Done) };
    let sso = Sso::new(cx, group.principal()?);
    let underway = cx.callback().copied().flatten().unwrap_or(Underway { is_planning: true, ..Underway::default() });
    sso.is_pair_by_pair.set(underway.is_pair_by_pair);

    let mut round = Round { cx, sso, holding, group, underway, has_advanced: false };
    let seconds = match round.advance(want).await {
        Ok(true) => return Ok(Progress::Done),
        Ok(false) if round.underway.surprised_at.is_some() => LAG_SECONDS,
        Ok(false) if round.has_advanced => 1,
        Ok(false) if round.holding.requests.iter().any(|request| request.missing_since.is_some()) => LAG_SECONDS,
        Ok(false) => 2,
        // The lifecycle backs off, but gives up on ten minutes of errors, so it gets only the fruitless rounds.
        Err(error) if error.code().is_retriable() && round.has_advanced => 3,
        Err(error) => return Err(error),
    };
    let underway = Underway { is_pair_by_pair: round.sso.is_pair_by_pair.get(), ..round.underway };
    Ok(Progress::wait(seconds, Some(underway)))
}

impl Round<'_> {
    /// Says whether the work is done.
    async fn advance(&mut self, want: Option<&Group>) -> Result<bool> {
        let wanted = want.map(Group::product).transpose()?.unwrap_or_default();
        let calls_left = CALLS_PER_ROUND.saturating_sub(self.holding.requests.len());
        self.collect().await?;
        if self.underway.is_planning {
            // A grant that an interrupted operation left in flight must land before it can be revoked.
            if !self.holding.requests.is_empty() {
                return Ok(false);
            }
            if let Some(want) = want
                && !self.plan(want, &wanted).await?
            {
                return Ok(false);
            }
            self.underway.is_planning = false;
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
        let extra =
            self.holding.owned.beyond(&wanted).filter(|pair| self.holding.request_for(pair).is_none()).collect();
        self.let_go(extra, room).await?;
        Ok(self.holding.requests.is_empty() && self.holding.owned.beyond(&wanted).next().is_none())
    }

    /// Refuses what a stranger has granted, before any grant. False if it is too early to tell.
    async fn plan(&mut self, want: &Group, wanted: &Product) -> Result<bool> {
        let peers = self.peers().await?;
        let live = self.sso.survey(wanted).await?;
        let is_held = |pair: &Pair| peers.iter().chain([&self.holding]).any(|holding| holding.owned.contains(pair));
        let strangers = wanted.pairs().find(|pair| live.contains(pair) && !is_held(pair));
        let removed: Vec<Pair> =
            wanted.pairs().filter(|it| self.holding.owned.contains(it) && !live.contains(it)).collect();
        if (strangers.is_some() || !removed.is_empty()) && !self.believes_surprise() {
            return Ok(false);
        }
        if let Some(pair) = strangers {
            return Err(taken(&pair));
        }
        self.underway.surprised_at = None;
        // What someone removed is granted again like a new one.
        removed.iter().for_each(|pair| self.holding.owned.set(pair, false));
        match self.holding.group {
            Some(_) => self.holding.next = Some(wanted.clone()),
            None => self.holding.group = Some(want.clone()),
        }
        self.holding.owned.compact();
        self.save().await?;
        self.has_advanced = true;
        Ok(true)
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
        let mut has_news = false;
        for (status, mut request) in statuses.await.into_iter().zip(requests) {
            let failure = match status {
                // The list of requests in progress may lag, and after it the list of assignments.
                Ok(None) if request.missing_since.is_none_or(|since| self.now() < since + 2 * LAG_SECONDS) => {
                    has_news |= request.missing_since.is_none();
                    request.missing_since.get_or_insert(self.now());
                    self.holding.requests.push(request);
                    continue;
                }
                Ok(None) => None,
                Ok(Some(status)) if status.status() == Some(&StatusValues::Succeeded) => {
                    self.holding.owned.set(&request.pair, request.change == Change::Grant);
                    continue;
                }
                Ok(Some(status)) if status.status() == Some(&StatusValues::Failed) => {
                    let reason = status.failure_reason().unwrap_or("the service gave no reason");
                    // An earlier operation's failure must not fail its rollback.
                    (!self.underway.is_planning).then(|| Error::new(ErrorCode::GeneralServiceException, reason))
                }
                unfinished => {
                    errors.extend(unfinished.err());
                    self.holding.requests.push(request);
                    continue;
                }
            };
            errors.extend(self.conclude(request, failure).await.err());
        }
        if has_news || self.holding.requests.len() < asked {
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

    /// Grants each pair of `batch`, or shares it with the group that has it.
    async fn grant(&mut self, mut batch: Vec<Pair>, calls_left: usize) -> Result<()> {
        while batch.len() + self.sso.lookups(&batch) > calls_left {
            batch.pop();
        }
        if batch.is_empty() {
            return Ok(());
        }
        let peers = self.peers().await?;
        // What another group is granting or revoking right now must land first.
        for request in peers.iter().flat_map(|peer| &peer.requests) {
            if batch.contains(&request.pair) && self.may_be_running(request).await? {
                batch.retain(|pair| *pair != request.pair);
            }
        }
        // The survey may be hours old, and the service would not say that an assignment is there already.
        let live = self.sso.live(batch.iter().cloned().collect()).await?;
        if let Some(pair) = live.iter().find(|pair| !peers.iter().any(|peer| peer.owned.contains(pair))) {
            return if self.believes_surprise() { Err(taken(pair)) } else { Ok(()) };
        }
        self.underway.surprised_at = None;
        if !live.is_empty() {
            live.iter().for_each(|pair| self.holding.owned.set(pair, true));
            self.save().await?;
            self.has_advanced = true;
        }
        batch.retain(|pair| !live.contains(pair));
        self.send(Change::Grant, batch).await
    }

    async fn may_be_running(&self, request: &Request) -> Result<bool> {
        Ok(self.now() < request.sent_at + PEER_SECONDS
            || self.sso.in_progress(request.change).await?.iter().any(|(pair, _)| *pair == request.pair))
    }

    /// Gives `pairs` up. The last group to let go of one revokes it, and this round has `room` for so many requests.
    async fn let_go(&mut self, pairs: Vec<Pair>, room: usize) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let peers = self.peers().await?;
        let (shared, mut last): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|it| peers.iter().any(|peer| peer.keeps(it)));
        if !shared.is_empty() {
            shared.iter().for_each(|pair| self.holding.owned.set(pair, false));
            self.save().await?;
        }
        last.truncate(room);
        self.send(Change::Revoke, last).await
    }

    async fn send(&mut self, change: Change, batch: Vec<Pair>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let earlier = self.holding.requests.len();
        for pair in batch {
            self.holding.owned.set(&pair, true);
            self.holding.requests.push(Request { change, pair, id: None, sent_at: self.now(), missing_since: None });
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

    async fn peers(&mut self) -> Result<Vec<Holding>> {
        Ok(peers(self.cx, &self.group).await?.into_iter().map(|(_, holding)| holding).collect())
    }

    /// A listing that contradicts the records may be older than a grant or a revocation. It is believed once it has
    /// outlasted the lag.
    fn believes_surprise(&mut self) -> bool {
        let now = self.now();
        now >= *self.underway.surprised_at.get_or_insert(now) + LAG_SECONDS
    }

    fn now(&self) -> u64 {
        self.cx.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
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
    Error::new(
        ErrorCode::AlreadyExists,
        format!("the principal already has {pair}, and no assignment group granted it"),
    )
}
