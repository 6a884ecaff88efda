//! Serves the same handlers as a `Custom::` resource. `docs/custom-resources.md` has the mapping.

mod event;
mod operation;
mod reply;

use std::time::Duration;

use cfn_resource_schema::{Action, Change, ErrorCode, Identifier, Replacement, Trait};
use serde_json::{Value, json};

use self::operation::{Operations, Task};
pub(crate) use self::{event::Event, reply::Reply};
use crate::{Error, Result, call::Watch, clock::Clock, provider::Responder};

/// The most that is held back from the handlers, so that the answer can be tried more than once.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);

/// The dynamic references that a stack leaves as they are for a custom resource.
const UNRESOLVED: [&str; 2] = ["{{resolve:secretsmanager:", "{{resolve:ssm-secure:"];

/// A failure whose message is fit to show.
pub(crate) struct Failed {
    pub(crate) error: Error,
    /// What a failed Create left.
    pub(crate) made: Option<Identifier>,
    /// A replacement failed, and the old resource is as it was.
    pub(crate) spared_original: bool,
}

impl Failed {
    pub(crate) fn leaving(made: Option<Identifier>, error: Error) -> Self {
        Self { made, ..error.into() }
    }

    fn sparing_original(self) -> Self {
        Self { spared_original: true, ..self }
    }
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self { error, made: None, spared_original: false }
    }
}

/// The resource's model, and its identifier if it is new.
type Outcome = Result<(Value, Option<Identifier>), Failed>;

/// Does what `event` asks, in time to answer it.
pub(crate) async fn handle<'e>(
    responder: &Responder,
    event: &'e Event,
    clock: Clock,
    time_left: Duration,
    watch: Option<&'static dyn Watch>,
) -> Reply<'e> {
    // A stack that gives up first never learns the identifier.
    let time_left = time_left.min(event.timeout().unwrap_or(Duration::MAX));
    let deadline = clock.after(time_left - TIME_TO_ANSWER.min(time_left / 4));
    let operations = Operations { responder, event, watch, clock, deadline };
    match operations.carry_out().await {
        Ok((model, made)) => Reply::success(event, operations.schema(), made.as_ref(), &model),
        Err(failed) => Reply::failure(event, failed),
    }
}

impl Operations<'_> {
    async fn carry_out(&self) -> Outcome {
        let (event, schema) = (self.event, self.schema());
        match event.action()? {
            Action::Create => self.create(event.model(schema)?).await,
            Action::Delete if self.has_marker() => Ok((Value::Null, None)),
            Action::Delete => {
                let model = event.model(schema)?;
                // A user may also have chosen a name of that form.
                let chosen = schema.identify(&model).map(|id| id.to_physical_id());
                if event.has_made_up_id() && chosen != event.physical_resource_id {
                    return self.run_if_present(Task::Cancel, model).await.map(|_| (Value::Null, None));
                }
                self.delete(&self.identifier()?, model).await
            }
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
        refuse_unresolved(&self.schema().changes(&json!({}), &model))?;
        let created = self.run(Task::Create, model.clone()).await;
        let made = created.as_ref().map_or_else(|failed| failed.made.clone(), |it| self.schema().identify(it));
        if let Some(id) = made.as_ref().filter(|id| reply::physical_id(id).is_none()) {
            let is_left = self.delete(id, model).await.is_err();
            let error = Error::invalid("the identifier is longer than the 1 KB of a physical ID");
            return Err(Failed::leaving(made.filter(|_| is_left), error));
        }
        Ok((created?, made))
    }

    async fn update(&self, id: &Identifier, old: Value, new: Value) -> Outcome {
        let schema = self.schema();
        let read = async || self.run(Task::Read, schema.model_of(id)).await;
        let replacement = |actual: Option<&Value>| {
            let judged = schema.replacements(&old, &new, actual).into_iter();
            judged.map(|(_, replacement)| replacement).max().unwrap_or(Replacement::Never)
        };
        // Only what changes is refused, so that a stack which has such a text already can still roll back.
        refuse_unresolved(&schema.changes(&old, &new))?;

        // A stack that gives up on an Update sends the templates again, swapped. To replace then would destroy the very
        // resource that the rollback is there to keep, so the resource has a say.
        let mut needed = replacement(None);
        if needed == Replacement::Always {
            let actual =
                self.run_if_present(Task::Read, schema.model_of(id)).await.map_err(Failed::sparing_original)?;
            needed = replacement(actual.as_ref());
        }
        if needed == Replacement::Always {
            return self.replace(id, old, new).await;
        }
        if !schema.has_handler(Action::Update) {
            return Ok((read().await?, None));
        }
        let previous = self.identified(id, old.clone());
        match self.run(Task::Update { previous: &previous }, self.identified(id, new.clone())).await {
            Err(failed) if failed.error.code == ErrorCode::NotUpdatable && needed == Replacement::Conditional => {
                // Drift gives that code too, and nobody asked for a drifted resource to be destroyed.
                let has_drifted = schema.touching(Trait::CreateOnly, &schema.unmet(&new, &read().await?)).is_some();
                if has_drifted { Err(failed) } else { self.replace(id, old, new).await }
            }
            updated => Ok((updated?, None)),
        }
    }

    /// The stack deletes the old resource itself, once it is given a new identifier.
    async fn replace(&self, id: &Identifier, old: Value, new: Value) -> Outcome {
        if !self.schema().deletes_before_replacing() {
            return self.create(new).await.map_err(Failed::sparing_original);
        }
        let invalid = |why| Failed::from(Error::invalid(format!("the property {why}"))).sparing_original();
        self.schema().validate_input(&new).map_err(invalid)?;
        refuse_unresolved(&self.schema().changes(&json!({}), &new))
            .map_err(|it| Failed::from(it).sparing_original())?;
        self.delete(id, old).await?;
        self.create(new).await
    }

    async fn delete(&self, id: &Identifier, model: Value) -> Outcome {
        self.run_if_present(Task::Delete, self.identified(id, model)).await?;
        Ok((Value::Null, None))
    }

    fn identified(&self, id: &Identifier, mut model: Value) -> Value {
        self.schema().set_identifier(id, &mut model);
        model
    }
}

/// Such a text would be taken for the secret itself.
fn refuse_unresolved(changes: &[Change]) -> Result<()> {
    let is_unresolved = |value: &Value| {
        let text = value.to_string();
        UNRESOLVED.iter().any(|reference| text.contains(reference))
    };
    match changes.iter().find(|change| change.new.as_ref().is_some_and(is_unresolved)) {
        Some(change) => Err(Error::invalid(format!(
            "the property {} has a dynamic reference to a secret, which a stack does not resolve for a custom resource; \
             pass the value in a NoEcho parameter instead",
            change.path
        ))),
        None => Ok(()),
    }
}
