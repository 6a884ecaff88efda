//! Serves the same handlers as a `Custom::` resource. `docs/custom-resources.md` has the mapping.

mod event;
mod operation;
mod replacement;
mod reply;

use std::time::Duration;

use cfn_resource_schema::{Action, ErrorCode, Identifier};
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
    /// A replacement failed, and the old resource is as it was.
    pub(crate) spared_original: bool,
}

impl Setback {
    pub(crate) fn leaving(made: Option<Identifier>, error: Error) -> Self {
        Self { made, ..error.into() }
    }

    fn sparing_original(self) -> Self {
        Self { spared_original: true, ..self }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, made: None, spared_original: false }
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
    let operations = Operations { provider, event, watch, deadline };
    match operations.carry_out().await {
        Ok((model, made)) => Reply::success(event, operations.schema(), made.as_ref(), &model),
        Err(setback) => Reply::failure(event, setback),
    }
}

impl<R: Resource> Operations<'_, R> {
    async fn carry_out(&self) -> Outcome {
        let (event, schema) = (self.event, self.schema());
        match event.action()? {
            Action::Create => self.create(event.model(schema)?).await,
            Action::Delete if self.has_marker() => Ok((Value::Null, None)),
            Action::Delete => self.delete(&self.identifier()?, event.model(schema)?).await,
            _ => self.update(&self.identifier()?, event.old_model(schema)?, event.model(schema)?).await,
        }
    }

    fn has_marker(&self) -> bool {
        self.event.physical_resource_id == Some(self.event.marker())
    }

    fn identifier(&self) -> Result<Identifier> {
        let text = self.event.physical_resource_id.as_deref().unwrap_or_default();
        let foreign = || Error::invalid(format!("`{text}` is not an identifier of {}", self.schema().type_name()));
        self.schema().parse_physical_id(text).filter(|_| !self.has_marker()).ok_or_else(foreign)
    }

    /// A stack deletes what a failed Create reports. What it cannot be told of is deleted here.
    async fn create(&self, model: Value) -> Outcome {
        let created = self.run(Action::Create, model.clone(), &Value::Null).await;
        let made = created.as_ref().map_or_else(|setback| setback.made.clone(), |it| self.schema().identify(it));
        if let Some(id) = made.as_ref().filter(|id| reply::physical_id(id).is_none()) {
            let is_left = self.delete(id, model).await.is_err();
            let error = Error::invalid("the identifier is longer than the 1 KB of a physical ID");
            return Err(Setback::leaving(made.filter(|_| is_left), error));
        }
        Ok((created?, made))
    }

    async fn update(&self, id: &Identifier, mut old: Value, new: Value) -> Outcome {
        let schema = self.schema();
        let read = async || self.run(Action::Read, schema.model_of(id), &Value::Null).await;
        let changed = replacement::fixed_properties_changed(schema, &old, &new);
        if !changed.is_empty() {
            let actual = self.run_if_present(Action::Read, schema.model_of(id)).await;
            let actual = actual.map_err(Setback::sparing_original)?;
            if !actual.is_some_and(|actual| replacement::is_in_place(schema, &changed, &old, &new, &actual)) {
                return self.replace(id, old, new).await;
            }
            old = replacement::caught_up(&changed, old, &new);
        }
        if !has_update::<R>() {
            return Ok((read().await?, None));
        }
        let updated =
            self.run(Action::Update, self.identified(id, new.clone()), &self.identified(id, old.clone())).await;
        if updated.as_ref().is_err_and(|setback| setback.error.code == ErrorCode::NotUpdatable)
            && replacement::refusal_calls_for_it(schema, &old, &new, &read().await?)
        {
            return self.replace(id, old, new).await;
        }
        Ok((updated?, None))
    }

    /// The stack deletes the old resource itself, once it is given a new identifier.
    async fn replace(&self, id: &Identifier, old: Value, new: Value) -> Outcome {
        if !self.schema().deletes_before_replacing() {
            return self.create(new).await.map_err(Setback::sparing_original);
        }
        let invalid = |why| Setback::from(Error::invalid(format!("the property {why}"))).sparing_original();
        self.schema().validate_input(&new).map_err(invalid)?;
        self.delete(id, old).await?;
        self.create(new).await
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
