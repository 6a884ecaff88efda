//! Update: never creates, never changes what is create-only, and confirms its work.

use cfn_resource_schema::{Change, Trait};
use serde_json::Value;

use super::{
    observe::{Reach, Seen},
    operation::{Operation, Step},
};
use crate::{Error, ErrorCode, Resource, Result, resource::has_update, wire::state::Phase};

impl<R: Resource> Operation<R> {
    pub(super) async fn update(&mut self) -> Result<Step> {
        let schema = self.call.schema();
        let (asked, previous) = (schema.identify(&self.input), schema.identify(self.previous()));
        // A name alone may be a stranger's.
        let id = self.state.id.clone().or(previous).or(asked.clone()).ok_or_else(|| self.call.no_identifier())?;
        let moved = asked
            .filter(|asked| *asked != id)
            .map(|asked| schema.changes(&schema.model_of(&id), &schema.model_of(&asked)));
        if moved.is_some_and(|changes| {
            !changes.is_empty() || self.call.definition.identifier != crate::model::IdentifierKind::Chosen
        }) {
            return Err(not_updatable(schema.identifiers()[0][0].to_model_path()));
        }
        if !has_update::<R>() {
            return Err(Error::new(ErrorCode::NotUpdatable, "this resource type cannot be updated, only replaced"));
        }
        self.validate_input()?;
        self.set_id(Some(id.clone()));
        if let Some(step) = self.take_turn(&id).await? {
            return Ok(step);
        }
        if self.state.phase != Phase::Settle {
            let Some(have) = self.have(&id).await? else { return Err(self.gone(&id)) };
            if self.state.phase == Phase::Begin {
                self.refuse_replacement(&have.json)?;
                self.state.phase = Phase::Act;
            }
            if let Some(step) = self.call_update(&have).await? {
                return Ok(step);
            }
        }
        self.settle(&id).await
    }

    pub(super) async fn call_update(&mut self, have: &Seen<R>) -> Result<Option<Step>> {
        let want = self.want()?;
        match self.act(async |resource, cx| resource.update(cx, &have.model, &want).await).await {
            // Either the resource is gone, or something that the input refers to is.
            Err(error) if error.code == ErrorCode::NotFound => match self.observe(&have.id, Reach::Everywhere).await? {
                None => Err(self.gone(&have.id)),
                Some(_) => Err(error.with_code(ErrorCode::InvalidRequest)),
            },
            progress => progress,
        }
    }

    pub(super) fn gone(&mut self, id: &cfn_resource_schema::Identifier) -> Error {
        self.bury();
        self.call.not_found(id)
    }

    fn previous(&self) -> &Value {
        &self.call.request.data.previous_resource_properties
    }

    fn refuse_replacement(&self, have: &Value) -> Result<()> {
        let schema = self.call.schema();
        if schema.pointers(Trait::CreateOnly).is_empty() {
            return Ok(());
        }
        let mut changes = self.unmet(have);
        if self.previous().is_object() {
            // Outside a stack the previous state is a Read's: it has the service's defaults and no write-only value.
            let in_stack = self.call.request.stack_id.is_some();
            let is_secret =
                |change: &Change| schema.pointers(Trait::WriteOnly).iter().any(|pointer| pointer.covers(&change.path));
            let is_real = |change: &Change| match (&change.old, &change.new) {
                (Some(_), Some(_)) => is_secret(change),
                (Some(_), None) => in_stack,
                (None, _) => in_stack && is_secret(change),
            };
            changes.extend(schema.changes(self.previous(), &self.input).into_iter().filter(is_real));
        }
        schema
            .touching(Trait::CreateOnly, &changes)
            .map_or(Ok(()), |(pointer, _)| Err(not_updatable(pointer.to_model_path())))
    }
}

fn not_updatable(path: String) -> Error {
    Error::new(ErrorCode::NotUpdatable, format!("{path} cannot be changed without replacing the resource"))
}
