//! Update: never creates, never changes what is create-only, and confirms its work.

use std::collections::HashSet;

use cfn_resource_schema::{Action, Change, Step as PathStep, Trait};
use serde_json::Value;

use super::{
    observe::{Reach, Seen},
    operation::{Operation, Step},
};
use crate::{Error, ErrorCode, ReadCx, Resource, Result, call::guard, resource::has_update, wire::state::Phase};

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
            for (pointer, _) in &self.call.definition.generated_names {
                if let (None, Some(name)) = (pointer.select(&self.input).pop(), pointer.select(&have.json).pop()) {
                    pointer.set(&mut self.input, name.clone());
                }
            }
            if self.state.phase == Phase::Begin {
                self.refuse_replacement(&have.json)?;
                self.ask_about_conditional_changes(&have).await?;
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
        match self.act(Some(&have.json), async |resource, cx| resource.update(cx, &have.model, &want).await).await {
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

    /// What differs from `have` now, and what only the templates can tell: removals, secrets and transformed values.
    pub(super) fn to_do(&self, have: &Value) -> Vec<Change> {
        let schema = self.call.schema();
        let want = self.understood().unwrap_or_else(|_| self.input.clone());
        let mut changes = schema.to_do(have, &want);
        changes.retain(|change| self.can_tell(change));
        let known: HashSet<_> = changes.iter().map(|change| change.path.clone()).collect();

        // An interrupted Create may have set none of its secrets.
        let mut previous = if self.previous().is_object() { self.previous() } else { &want }.clone();
        let has_checked_secrets = self.action() == Action::Create && self.is_adopted();
        if !self.previous().is_object() && !has_checked_secrets {
            schema.strip(Trait::WriteOnly, &mut previous);
        }
        let is_news = |change: &Change| {
            let path = change.path.to_string();
            let is_in_list = change.path.steps().iter().any(|step| matches!(step, PathStep::Index(_)));
            // Whole items of a list are accounted for above.
            let is_property = matches!(change.path.steps().last(), Some(PathStep::Key(_)));
            let is_removal = change.new.is_none() && is_property && (is_in_list || have.pointer(&path).is_some());
            let is_secret =
                schema.pointers(Trait::WriteOnly).iter().any(|pointer| is_property && change.touches(pointer));
            !known.contains(&change.path)
                && !self.call.definition.is_about_tags(change)
                && (is_removal || is_secret || !self.can_tell(change))
        };
        changes.extend(schema.changes(&previous, &want).into_iter().filter(is_news));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    async fn ask_about_conditional_changes(&self, have: &Seen<R>) -> Result<()> {
        let (call, pointers) = (&self.call, self.call.schema().pointers(Trait::ConditionalCreateOnly));
        if pointers.is_empty() {
            return Ok(());
        }
        let cx = ReadCx::new(call, self.record.as_ref().and_then(|record| record.value.context.as_ref()))?;
        for change in
            self.to_do(&have.json).iter().filter(|change| pointers.iter().any(|pointer| change.touches(pointer)))
        {
            let answer = guard(call.deadlines.looking, call.resource.can_update(&cx, &have.model, change)).await;
            if !answer.map_err(|error| error.not_found_as(ErrorCode::GeneralServiceException))? {
                return Err(not_updatable(change.path.to_string()));
            }
        }
        Ok(())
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
                (Some(_), Some(_)) => is_secret(change) || !self.can_tell(change),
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
