//! An operation's dealings with its resource's record: taking its turn, and keeping the record true to what it sees.

use std::rc::Rc;

use cfn_resource_schema::{Action, Identifier};

use super::{
    claims,
    observe::{Reach, Seen, observe},
    operation::{Operation, Step},
};
use crate::{
    Error, ErrorCode, Resource, Result, Role,
    context::{
        Stored,
        documents::{Outcome, Record, Standing, Turn},
        ledger::{Access, Patience},
    },
    model::from_json,
    wire::state::Phase,
};

impl<R: Resource> Operation<R> {
    /// Takes the record's lease. Returns the answer instead if this operation is over, so a late duplicate changes
    /// nothing. An unfinished operation before this one is overtaken: CloudFormation has given up on it.
    pub(super) async fn take_turn(&mut self, id: &Identifier) -> Result<Option<Step>> {
        let call = Rc::clone(&self.call);
        let (Some(ledger), None) = (&call.ledger, &self.record) else { return Ok(None) };
        let action = self.action();
        let names = if action == Action::Delete { Vec::new() } else { call.names_of(&self.input) };
        let may_begin = self.state.unbound || self.state.phase == Phase::Begin;
        let unrecorded = if call.definition.role == Role::Truth { Standing::Gone } else { Standing::Live };

        let prepare = |record: Option<Record>| {
            let mut record = record.unwrap_or_else(|| Record::new(id, unrecorded));
            match record.turn(&call.token) {
                Turn::Finished(_) | Turn::Overtaken => return Ok((record, false)),
                // So many operations have come since that this one is forgotten, or a rollback got here first.
                Turn::New if !record.operations.is_empty() && (!may_begin || self.is_minting()) => {
                    return Ok((record, false));
                }
                Turn::New => record.begin(&call.token, action),
                Turn::Current => {}
            }
            Stored::open::<R::Context>(record.context.as_ref())?;
            if self.state.unbound && record.created_by.as_ref() != Some(&call.token) {
                let context = self.attempt.as_ref().and_then(|attempt| attempt.value.context.clone());
                let (created_by, adopted) = (Some(call.token.clone()), self.state.adopting);
                record = Record {
                    context,
                    created_by,
                    adopted,
                    operations: record.operations,
                    ..Record::new(id, Standing::Live)
                };
            }
            // Both names are on record before a rename, so a crash at any point leaves the resource reachable.
            record.may_become(names.clone());
            record.changed = Some(ledger.lease_end);
            Ok((record, true))
        };
        let record = match ledger.acquire(&id.unambiguous(), Patience::None, prepare).await? {
            Access::Held(held) => {
                self.record = Some(held);
                return Ok(None);
            }
            Access::Declined(record) => record,
        };
        Ok(Some(match record.turn(&call.token) {
            Turn::Finished(Outcome::Failed(error)) => Step::Refuse(error.clone()),
            Turn::Finished(Outcome::Succeeded) if action == Action::Delete => Step::Done(None),
            Turn::Finished(Outcome::Succeeded) => {
                let is_latest = record.operations.last().is_some_and(|last| last.token == call.token);
                let seen = if is_latest { observe(&call, id, Some(&record), Reach::KnownNames).await? } else { None };
                Step::Done(seen.map(|seen| seen.json))
            }
            _ => Step::Refuse(overtaken()),
        }))
    }

    fn is_minting(&self) -> bool {
        self.state.unbound && self.call.definition.identifier == crate::model::IdentifierKind::Minted
    }

    /// Looks at the operation's resource, and notes in the record what it saw.
    pub(super) async fn observe(&mut self, id: &Identifier, reach: Reach) -> Result<Option<Seen<R>>> {
        let mut seen = observe(&self.call, id, self.record.as_ref().map(|record| &record.value), reach).await?;
        if let (Some(seen), Some(record)) = (&mut seen, &mut self.record) {
            record.value.seen_as(self.call.names_of(&seen.json));
            record.value.context = seen.hint.take().or(record.value.context.take());
        }
        Ok(seen)
    }

    /// The resource as an Update or Delete handler gets it.
    ///
    /// Where the context is the truth, reading can take as many calls as all the work, so it is done once.
    pub(super) async fn have(&mut self, id: &Identifier) -> Result<Option<Seen<R>>> {
        if let (Some(json), true) =
            (&self.state.have, self.record.as_ref().is_some_and(|record| record.value.is_live()))
        {
            let model = from_json(json, ErrorCode::InternalFailure)?;
            return Ok(Some(Seen { id: id.clone(), model, json: json.clone(), is_pending: false, hint: None }));
        }
        if self.is_released() {
            return Ok(None);
        }
        let seen = self.observe(id, Reach::Everywhere).await?;
        if let (Some(seen), Some(record), Phase::Begin) = (&seen, &self.record, self.state.phase) {
            claims::close_interrupted_create(&self.call, &record.value, &seen.json).await?;
        }
        if self.call.definition.role == Role::Truth {
            self.state.have = seen.as_ref().map(|seen| seen.json.clone());
        }
        Ok(seen)
    }

    /// The resource has been seen to be gone.
    pub(super) fn bury(&mut self) {
        self.record.iter_mut().for_each(|record| record.value.bury());
    }
}

pub(super) fn overtaken() -> Error {
    Error::new(ErrorCode::ResourceConflict, "a later operation on this resource has taken over from this one")
}
