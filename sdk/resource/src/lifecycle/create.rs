//! Create: makes at most one resource for a token, reports what it made, and never reports what it did not.

use std::{rc::Rc, time::Duration};

use cfn_resource_schema::{Identifier, Trait};

use super::{
    claims, generated_name, minting,
    observe::{Reach, Seen, observe, observe_name},
    operation::{Operation, Step},
};
use crate::{
    Error, ErrorCode, Resource, Result, Role, context::documents::Intent, model::IdentifierKind, resource::has_update,
    wire::state::Phase,
};

impl<R: Resource> Operation<R> {
    pub(super) async fn create(&mut self) -> Result<Step> {
        for (pointer, length) in &self.call.definition.generated_names {
            if self.input.is_object() && pointer.select(&self.input).is_empty() {
                pointer.set(&mut self.input, generated_name(&self.call.request, &self.call.token, *length).into());
            }
        }
        let want = match self.validate_input().and_then(|()| self.want()) {
            Ok(want) => want,
            // The rollback of an invalid Create must be recognised too.
            Err(invalid) if self.call.ledger.is_some() && self.state.id.is_none() && self.chosen().is_some() => {
                return self.claims.take(&self.call, &self.input).await.and(Err(invalid));
            }
            Err(invalid) => return Err(invalid),
        };
        let stopped = match self.state.phase {
            _ if self.state.unbound => self.bind_again().await?,
            Phase::Begin if self.call.ledger.is_some() => self.begin_on_record(&want).await?,
            Phase::Begin => self.begin_unrecorded(&want).await?,
            Phase::Checked => self.make_chosen(&want).await?,
            _ => None,
        };
        // A large model is held twice more while it settles.
        drop(want);
        if let Some(step) = stopped {
            return Ok(step);
        }
        let id = self.state.id.clone().ok_or_else(|| Error::internal("Create went on without an identifier"))?;
        if let Some(step) = self.take_turn(&id).await? {
            return Ok(step);
        }
        let waiting = match self.state.phase {
            Phase::Recover if !R::CREATE_IS_IDEMPOTENT || self.is_adopted() => self.finish_by_update(&id).await?,
            Phase::Act | Phase::Recover => {
                let want = self.want()?;
                self.call_create(&want).await?
            }
            _ => None,
        };
        match waiting {
            Some(step) => Ok(step),
            None => self.settle(&id).await,
        }
    }

    pub(super) fn is_adopted(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.value.adopted)
    }

    async fn call_create(&mut self, want: &R::Model) -> Result<Option<Step>> {
        let progress = self.act(None, async |resource, cx| resource.create(cx, want).await).await;
        // What is missing is something that the input refers to.
        progress.map_err(|error| error.not_found_as(ErrorCode::InvalidRequest))
    }

    /// The identifier that the user chose, if the type has such.
    fn chosen(&self) -> Option<Identifier> {
        claims::names(&self.call, &self.input).into_iter().find(Identifier::is_primary)
    }

    /// Without a context, an idempotent Create must not look: its own replay would find the name taken.
    fn looks_first(&self) -> bool {
        !R::CREATE_IS_IDEMPOTENT || self.call.ledger.is_some() || self.chosen().is_some()
    }

    async fn begin_unrecorded(&mut self, want: &R::Model) -> Result<Option<Step>> {
        let chosen = self.chosen();
        if self.looks_first()
            && let Some((name, _)) = self.look().await?
        {
            return Err(self.already_exists(&name));
        }
        if chosen.is_none() {
            return self.make(want, false).await;
        }
        // Only the callback context can remember that the name was free, and it is saved only by returning.
        self.set_id(chosen);
        self.state.phase = Phase::Checked;
        Ok(Some(Step::Wait(Duration::ZERO, "the resource was not made yet".into())))
    }

    async fn make_chosen(&mut self, want: &R::Model) -> Result<Option<Step>> {
        let result = match self.look().await? {
            None => self.make(want, false).await,
            Some((_, seen)) if self.is_plausible(want, &seen) => self.own(seen.id, Phase::Recover).await,
            Some((name, _)) => Err(self.already_exists(&name)),
        };
        if self.state.phase == Phase::Checked
            && result.as_ref().is_err_and(|error| error.code == ErrorCode::AlreadyExists)
        {
            self.set_id(None);
        }
        result
    }

    pub(super) async fn begin_on_record(&mut self, want: &R::Model) -> Result<Option<Step>> {
        let call = Rc::clone(&self.call);
        let is_truth = call.definition.role == Role::Truth;
        // A context that is the truth is on record, and its identifier reported, before the handler first runs.
        let (phase, announce) = match is_truth {
            true => (Phase::Act, Some(Step::Wait(Duration::ZERO, "the resource was not made yet".into()))),
            false => (Phase::Recover, None),
        };
        if let Some(id) = self.open_attempt().await? {
            self.set_id(Some(id));
            self.state.phase = phase;
            self.claims.take_leftovers(&call, &self.input).await?;
            return Ok(announce);
        }
        let intent = self.claims.intent(&call.token);
        if let Some((name, seen)) = self.look().await? {
            if !self.is_ours(want, &seen, intent).await? {
                if !R::ADOPTS {
                    return Err(self.turn_away(&name));
                }
                if let Some(obstacle) = self.obstacle_to_adoption(want, &seen).await? {
                    let refusal = self.turn_away(&name);
                    return Err(Error::new(
                        refusal.code,
                        format!("{refusal}. It cannot be adopted: {obstacle}", refusal = refusal.message),
                    ));
                }
                self.state.adopting = true;
            }
            return Ok(self.own(seen.id, phase).await?.or(announce));
        }
        if let Some(id) = self.chosen().filter(|_| !is_truth) {
            self.vacate(&id).await?;
        }
        if is_truth {
            let id = match call.definition.identifier {
                IdentifierKind::Minted => minting::mint(&call).await?,
                _ => self.chosen().ok_or_else(|| Error::invalid(call.no_identifier().message))?,
            };
            return Ok(self.own(id, phase).await?.or(announce));
        }

        // A crash from here on leaves an intent, by which a retry knows its resource and a person finds an orphan.
        let (ledger, at) = (call.ledger()?, call.clock.now());
        if let Some(attempt) = self.attempt.as_mut().filter(|_| self.claims.is_empty()) {
            let had_intent = attempt.value.intent.replace(at).is_some();
            ledger.save(attempt).await?;
            return self.make(want, had_intent).await;
        }
        let intended = self.claims.intend(ledger, Intent { token: call.token.clone(), at }).await;
        intended.inspect_err(|_| self.claims.restore())?;
        self.make(want, intent.is_some()).await
    }

    /// The first of the wanted names that is taken, and what has it.
    async fn look(&self) -> Result<Option<(Identifier, Seen<R>)>> {
        for name in claims::names(&self.call, &self.input) {
            let seen = match name.is_primary() {
                true => observe(&self.call, &name, self.peek(&name).await?.as_ref(), Reach::Everywhere).await?,
                false => observe_name(&self.call, &name).await?,
            };
            if let Some(seen) = seen {
                return Ok(Some((name, seen)));
            }
        }
        Ok(None)
    }

    pub(super) fn is_plausible(&self, want: &R::Model, seen: &Seen<R>) -> bool {
        let schema = self.call.schema();
        // A value that is missing may only not be set yet.
        let contradictions: Vec<_> = self.unmet(&seen.json).into_iter().filter(|change| change.new.is_some()).collect();
        schema.touching(Trait::CreateOnly, &contradictions).is_none()
            && self.call.resource.could_have_made(want, &seen.model)
    }

    /// Calls the handler for the first time, and finds out what came of it.
    async fn make(&mut self, want: &R::Model, had_intent: bool) -> Result<Option<Step>> {
        let started = self.call.clock.now();
        let phase = self.state.phase;
        let result = self.call_create(want).await;
        // Until the identifier is known, a retry starts over.
        let next = std::mem::replace(&mut self.state.phase, phase);
        let error = match result {
            Ok(waiting) => {
                let id = match self.created.take().or_else(|| self.chosen()) {
                    Some(id) => id,
                    None => self.look().await?.map(|(_, seen)| seen.id).ok_or_else(|| self.unidentified())?,
                };
                let phase = if waiting.is_some() { Phase::Act } else { next };
                return Ok(self.own(id, phase).await?.or(waiting));
            }
            Err(error) => error,
        };

        let is_taken = error.code == ErrorCode::AlreadyExists;
        let mut made = self.created.take();
        if made.is_none() && self.looks_first() && (had_intent || !is_taken) {
            // The handler's first call may have made it, or the answer may have been lost.
            if let Some((name, seen)) = self.look().await? {
                if !self.is_ours(want, &seen, Some(started)).await? {
                    return Err(self.turn_away(&name));
                }
                if is_taken {
                    return self.own(seen.id, Phase::Recover).await;
                }
                made = Some(seen.id);
            } else if is_taken {
                return Err(error.with_code(ErrorCode::ResourceConflict));
            }
        }
        if let Some(id) = made {
            let bound = self.own(id, Phase::Recover).await;
            // The handler's error says more than the store's, but only a retry can bind the identifier.
            return bound.and(Err(error));
        }
        if !error.is_ambiguous() {
            self.claims.restore();
            self.attempt.iter_mut().filter(|_| !had_intent).for_each(|attempt| attempt.value.intent = None);
        }

        Err(error)
    }

    fn unidentified(&self) -> Error {
        if claims::names(&self.call, &self.input).is_empty() {
            return Error::internal("the type's `create` did not pass the new identifier to `cx.created`");
        }
        Error::new(ErrorCode::ServiceInternalError, "the resource was made, but the service does not show it yet")
    }

    /// Calling Create again would meet its own resource, so Update does what is left.
    async fn finish_by_update(&mut self, id: &Identifier) -> Result<Option<Step>> {
        let seen = self.observe(id, Reach::KnownNames).await?;
        match seen {
            Some(seen) if self.is_adopted() && self.tag_plan(Some(&seen.json)).is_empty() => Ok(None),
            Some(seen) if has_update::<R>() && (!seen.is_pending || self.state.callback.is_some()) => {
                self.call_update(&seen).await
            }
            _ if has_update::<R>() => self.not_settled(seen.as_ref()).map(Some),
            _ => Ok(None),
        }
    }

    fn turn_away(&mut self, name: &Identifier) -> Error {
        self.claims.restore();
        self.claims.resolve(&self.call.token);

        self.already_exists(name)
    }

    fn already_exists(&self, name: &Identifier) -> Error {
        let mut message = format!("{} already exists; choose another name", self.call.describe(name));
        if !self.call.request.is_custom {
            message += ", or bring it into the stack with a change set of type IMPORT";
        }
        Error::new(ErrorCode::AlreadyExists, message)
    }
}
