//! Delete: acts only on the resource that was meant, and succeeds only once it is gone.

use std::rc::Rc;

use cfn_resource_schema::Identifier;

use super::{
    claims,
    observe::{Reach, observe_name},
    operation::{Operation, Step, backoff, elapsed},
};
use crate::{
    ErrorCode, Resource, Result, Role,
    context::documents::{Attempt, Standing},
    wire::state::Phase,
};

impl<R: Resource> Operation<R> {
    pub(super) async fn delete(&mut self) -> Result<Step> {
        let id = match self.state.id.clone().or_else(|| self.call.schema().identify(&self.input)) {
            Some(id) => id,
            None => self.resolve_name().await?,
        };
        self.set_id(Some(id.clone()));
        if self.state.phase == Phase::Begin {
            claims::refuse_rollback(&self.call, &id, &self.input).await?;
        }
        if let Some(step) = self.take_turn(&id).await? {
            return Ok(step);
        }
        if let Some(record) =
            self.record.as_mut().map(|record| &mut record.value).filter(|it| it.adopted && it.is_live())
        {
            record.standing = Standing::Released;
            return Ok(Step::Done(None));
        }
        if self.state.phase != Phase::Settle {
            let Some(have) = self.have(&id).await? else {
                return if self.state.phase == Phase::Begin { Err(self.gone(&id)) } else { Ok(self.deleted()) };
            };
            self.state.phase = Phase::Act;
            match self.act(None, async |resource, cx| resource.delete(cx, &have.model).await).await {
                Ok(Some(step)) => return Ok(step),
                Ok(None) => {}
                Err(error) if error.code == ErrorCode::NotFound => {
                    let is_gone = self.observe(&id, Reach::Everywhere).await?.is_none();
                    return if is_gone {
                        Ok(self.deleted())
                    } else {
                        Err(error.with_code(ErrorCode::GeneralServiceException))
                    };
                }
                Err(error) => return Err(error),
            }
        }
        if self.call.definition.role == Role::Truth || self.observe(&id, Reach::KnownNames).await?.is_none() {
            return Ok(self.deleted());
        }
        let delay = backoff(elapsed(&mut self.state.settling_since, self.call.clock.now()));
        Ok(Step::Wait(delay, "the resource still exists".into()))
    }

    fn deleted(&mut self) -> Step {
        self.bury();
        Step::Done(None)
    }

    /// The resource that an input of just one additional identifier means.
    ///
    /// The rollback of a failed Create may send that Create's input, whose name can be a stranger's.
    async fn resolve_name(&mut self) -> Result<Identifier> {
        let call = Rc::clone(&self.call);
        let schema = call.schema();
        let could_be_create_input = call.request.stack_id.is_some() && schema.validate_input(&self.input).is_ok();
        let name =
            schema.additional_identifiers(&self.input).into_iter().find(|name| schema.model_of(name) == self.input);
        let name = name.filter(|_| call.request.rollback != Some(true) && !could_be_create_input);
        let name = name.ok_or_else(|| call.no_identifier())?;

        // Delivered again, this Delete must not take whatever has the name by then.
        if call.ledger.is_some()
            && let Some(id) = self.hold_attempt().await?
        {
            return Ok(id);
        }
        let id = observe_name(&call, &name).await?.ok_or_else(|| call.not_found(&name))?.id;
        if let Some(mut attempt) = self.attempt.take() {
            attempt.value = Attempt::bound(&id);
            call.ledger()?.release(attempt).await?;
        }
        Ok(id)
    }
}
