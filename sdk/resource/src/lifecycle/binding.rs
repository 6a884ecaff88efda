//! Ties a token to its resource in the store, so that every delivery finds the same one.

use std::rc::Rc;

use cfn_resource_schema::{Action, Identifier};

use super::{
    observe::Seen,
    operation::{Operation, Step},
};
use crate::{
    Error, Resource, Result,
    call::millis,
    context::{
        documents::{Attempt, Outcome, Record, Standing},
        ledger::{Access, Patience, busy},
    },
    wire::state::Phase,
};

impl<R: Resource> Operation<R> {
    /// Takes the leases on the token and the names, unless the token has its resource already.
    pub(super) async fn open_attempt(&mut self) -> Result<Option<Identifier>> {
        if let Some(id) = self.hold_attempt().await? {
            return Ok(Some(id));
        }
        self.claims.take(&self.call, &self.input).await?;
        Ok(None)
    }

    /// Takes the lease on the token, unless it is already tied to a resource or has been refused.
    pub(super) async fn hold_attempt(&mut self) -> Result<Option<Identifier>> {
        let prepare = |attempt: Option<Attempt>| {
            let attempt = attempt.unwrap_or_default();
            Ok((attempt.clone(), attempt.result().is_none()))
        };
        match self.call.ledger()?.acquire(&self.call.token, Patience::Brief, prepare).await? {
            Access::Held(held) => self.attempt = Some(held),
            Access::Declined(attempt) => return attempt.result().transpose(),
        }
        Ok(None)
    }

    pub(super) async fn peek(&self, id: &Identifier) -> Result<Option<Record>> {
        let Some(ledger) = &self.call.ledger else { return Ok(None) };
        Ok(ledger.get(&id.unambiguous()).await?.value)
    }

    /// Whether this token made `seen`, given that it saw the names free at the time `intent`.
    pub(super) async fn is_ours(&self, want: &R::Model, seen: &Seen<R>, intent: Option<u64>) -> Result<bool> {
        let record = self.peek(&seen.id).await?.filter(Record::is_live);
        if record.as_ref().is_some_and(|record| record.created_by.as_ref() == Some(&self.call.token)) {
            return Ok(true);
        }
        // Another operation may have renamed its resource to our name since.
        let changed = record.and_then(|record| record.changed);
        Ok(intent.is_some_and(|at| changed.is_none_or(|changed| changed < at)) && self.is_plausible(want, seen))
    }

    /// Ends what is on record of an earlier resource with this chosen identifier, which has been seen to be gone.
    pub(super) async fn vacate(&self, id: &Identifier) -> Result<()> {
        let (ledger, now) = (self.call.ledger()?, self.call.clock.now());
        let prepare = |record: Option<Record>| {
            let mut record = record.unwrap_or_else(|| Record::new(id, Standing::Gone));
            let is_stale = record.is_live() || record.unfinished().is_some();
            match record.unfinished() {
                // It may only not be visible yet.
                Some(Action::Create) if record.changed.is_some_and(|at| now < at + millis(R::SETTLE_WITHIN)) => {
                    return Err(busy());
                }
                Some(Action::Delete) => record.finish(Outcome::Succeeded),
                Some(_) => record.finish(Outcome::failed(self.call.not_found(id))),
                None => {}
            }
            crate::context::Stored::open::<R::Context>(record.context.as_ref())?;
            record.bury();
            Ok((record, is_stale))
        };
        match ledger.acquire(&id.unambiguous(), Patience::Brief, prepare).await? {
            Access::Held(record) => ledger.release(record).await,
            Access::Declined(_) => Ok(()),
        }
    }

    /// Makes `id` this operation's resource.
    pub(super) async fn own(&mut self, id: Identifier, phase: Phase) -> Result<Option<Step>> {
        let length = id.to_string().chars().count();
        self.set_id(Some(id.clone()));
        self.state.phase = phase;
        self.state.unbound = self.call.ledger.is_some();
        let stopped = self.bind(&id).await?;
        if length > Identifier::MAX_LENGTH {
            return Err(Error::invalid(
                "the primary identifier is longer than the 1,024 characters that CloudFormation takes",
            ));
        }
        Ok(stopped)
    }

    /// Writes the record, then ties the token to it, then gives up the names. After a crash between any two of
    /// these, what is left leads a retry to the same resource.
    async fn bind(&mut self, id: &Identifier) -> Result<Option<Step>> {
        let call = Rc::clone(&self.call);
        let Some(ledger) = &call.ledger else { return Ok(None) };
        let over = self.take_turn(id).await?;
        if let Some(mut attempt) = self.attempt.take() {
            attempt.value = Attempt::bound(id);
            ledger.release(attempt).await?;
        }
        self.claims.admit(&call, &self.input);
        self.claims.release(ledger).await?;
        self.state.unbound = false;
        Ok(over)
    }

    pub(super) async fn bind_again(&mut self) -> Result<Option<Step>> {
        let Some(id) = self.state.id.clone() else { return Ok(None) };
        self.hold_attempt().await?;
        self.claims.take(&self.call, &self.input).await?;
        self.bind(&id).await
    }
}
