//! Serves the same handlers as a `Custom::` resource. `docs/custom-resources.md` has the mapping.

mod event;
mod operation;
mod replacement;
mod reply;

use std::time::Duration;

use cfn_resource_schema::{Action, ErrorCode, Identifier, Trait};
use serde_json::Value;
use tokio::time::Instant;

use self::operation::Operations;
pub(crate) use self::{event::Event, reply::Reply};
use crate::{Error, Provider, Resource, Result, call::Watch, resource::has_update};

/// The most that is held back from the handlers, so that the answer can be tried more than once.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);

/// A failure whose message is fit to show.
pub(crate) struct Setback {
    pub(crate) error: Error,
    /// What a failed Create left.
    pub(crate) made: Option<Identifier>,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, made: None }
    }
}

/// The resource's model, and its identifier if it is new.
type Outcome = Result<(Value, Option<Identifier>), Setback>;

/// Does what `event` asks, in time to answer it.
pub(crate) async fn handle<'e, R: Resource>(
    provider: &Provider<R>,
    event: &'e Event,
    time_left: Duration,
    watch: &'static dyn Watch,
) -> Reply<'e> {
    // A stack that gives up first never learns the identifier.
    let time_left = time_left.min(event.timeout().unwrap_or(Duration::MAX));
    let deadline = Instant::now() + time_left - TIME_TO_ANSWER.min(time_left / 4);
    let operations = Operations { provider, event, watch, deadline, is_rollback: false };
    match operations.carry_out().await {
        Ok((model, made)) => Reply::success(event, operations.schema(), made.as_ref(), &model),
        Err(setback) => Reply::failure(event, setback),
    }
}

impl<R: Resource> Operations<'_, R> {
    async fn carry_out(&self) -> Outcome {
        let (event, schema) = (self.event, self.schema());
        match event.action()? {
            Action::Create => self.create(event.model(schema)?, false).await,
            Action::Update => self.update(&self.identifier()?, event.old_model(schema)?, event.model(schema)?).await,
            _ if event.physical_resource_id == Some(event.marker()) => Ok((Value::Null, None)),
            _ => self.delete(&self.identifier()?, event.model(schema)?).await,
        }
    }

    fn identifier(&self) -> Result<Identifier> {
        let text = self.event.physical_resource_id.as_deref().unwrap_or_default();
        let foreign = || Error::invalid(format!("`{text}` is not an identifier of {}", self.schema().type_name()));
        self.schema().parse_physical_id(text).ok_or_else(foreign)
    }

    /// A stack deletes what a failed Create reports. What it cannot be told of is deleted here.
    async fn create(&self, model: Value, is_replacement: bool) -> Outcome {
        let time_to_undo = if is_replacement { (self.deadline - Instant::now()) / 4 } else { Duration::ZERO };
        let creating = Self { deadline: self.deadline - time_to_undo, ..*self };
        let mut setback = match creating.run(Action::Create, model.clone(), &Value::Null).await {
            Ok(created) => match self.schema().identify(&created) {
                Some(id) if reply::physical_id(&id).is_some() => return Ok((created, Some(id))),
                made => Setback { error: Error::invalid("the identifier is longer than a physical ID's 1 KB"), made },
            },
            Err(setback) => setback,
        };
        if let Some(id) = setback.made.as_ref().filter(|id| is_replacement || reply::physical_id(id).is_none())
            && (Self { is_rollback: true, ..*self }).delete(id, model).await.is_ok()
        {
            setback.made = None;
        }
        Err(setback)
    }

    async fn update(&self, id: &Identifier, mut old: Value, new: Value) -> Outcome {
        let schema = self.schema();
        let changed = replacement::fixed_properties_changed(schema, &old, &new);
        if !changed.is_empty() {
            let actual = self.run_if_present(Action::Read, schema.model_of(id)).await?;
            if !actual.is_some_and(|actual| replacement::is_in_place(schema, &changed, &old, &new, &actual)) {
                return self.replace(id, old, new).await;
            }
            old = replacement::caught_up(&changed, old, &new);
        }
        if !has_update::<R>() {
            return Ok((self.run(Action::Read, schema.model_of(id), &Value::Null).await?, None));
        }
        match self.run(Action::Update, self.identified(id, new.clone()), &self.identified(id, old.clone())).await {
            Err(setback) if setback.error.code == ErrorCode::NotUpdatable && self.may_replace(&old, &new) => {
                self.replace(id, old, new).await
            }
            updated => Ok((updated?, None)),
        }
    }

    /// Drift also gives `NotUpdatable`, and nobody asked for that resource to be destroyed.
    fn may_replace(&self, old: &Value, new: &Value) -> bool {
        self.schema().touching(Trait::ConditionalCreateOnly, &self.schema().changes(old, new)).is_some()
    }

    /// The stack deletes the old resource itself, once it is given a new identifier.
    async fn replace(&self, id: &Identifier, old: Value, new: Value) -> Outcome {
        if self.schema().deletes_before_replacing() {
            self.schema().validate_input(&new).map_err(|why| Error::invalid(format!("the property {why}")))?;
            self.delete(id, old).await?;
        }
        self.create(new, true).await
    }

    async fn delete(&self, id: &Identifier, model: Value) -> Outcome {
        self.run_if_present(Action::Delete, self.identified(id, model)).await?;
        Ok((Value::Null, None))
    }

    fn identified(&self, id: &Identifier, mut model: Value) -> Value {
        self.schema().set_identifier(id, &mut model);
        model
    }
}
