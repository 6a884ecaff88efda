//! A resource type that answers events: checks each one, sets the invocation up, and hands it to the lifecycle.

use std::{
    any::Any,
    marker::PhantomData,
    rc::Rc,
    sync::Arc,
    time::{Duration, SystemTime},
};

use cfn_resource_schema::{Action, SchemaError, Secrets, Trait};
use serde_json::Value;

use crate::{
    Error, ErrorCode, Resource, Result, Role,
    call::{Call, Watch},
    clock::{Clock, Deadlines, millis},
    context::{TABLE_SETTING, ledger::Ledger, store::Store},
    digest::digest,
    handlers::{Erased, Handlers},
    lifecycle,
    model::definition::Definition,
    wire::{
        event::Event,
        request::{Request, malformed},
        response::Response,
        state::State,
    },
};

/// How long a lease outlasts its invocation, for clocks that disagree and requests still on their way.
pub(crate) const LEASE_GRACE: Duration = Duration::from_secs(2);

/// A resource type, ready for events. [`run`](crate::run) makes one; a unit test can too.
///
/// ```
/// use cfn_resource::{Invocation, Provider, Resource, store::MemoryStore};
///
/// async fn status(resource: impl Resource, event: &serde_json::Value) -> serde_json::Value {
///     let provider = Provider::new(resource).unwrap().with_store(MemoryStore::default());
///     provider.handle(event, Invocation::default()).await["status"].take()
/// }
/// ```
pub struct Provider<R> {
    pub(crate) responder: Responder,
    resource: PhantomData<R>,
}

/// A [`Provider`] of any type.
pub(crate) struct Responder {
    handlers: Rc<dyn Handlers>,
    pub(crate) definition: Rc<Definition>,
    store: Option<Rc<dyn Store>>,
}

/// When an event is handled, and how long it may take.
#[derive(Clone, Copy, Debug)]
pub struct Invocation {
    /// The time that leases and timeouts count from.
    pub now: SystemTime,
    /// What Lambda allows. The contract's own limit applies if it is shorter.
    pub time_left: Duration,
}

impl Default for Invocation {
    fn default() -> Self {
        Self { now: SystemTime::now(), time_left: Duration::MAX }
    }
}

impl<R: Resource> Provider<R> {
    /// Derives the schema, or says why the model cannot have one.
    pub fn new(resource: R) -> Result<Self, SchemaError> {
        let definition = Rc::new(Definition::new::<R>()?);
        Ok(Self {
            responder: Responder { handlers: Rc::new(Erased(resource)), definition, store: None },
            resource: PhantomData,
        })
    }

    /// Keeps contexts in `store`, and not in DynamoDB.
    #[must_use]
    pub fn with_store(mut self, store: impl Store + 'static) -> Self {
        self.responder.store = Some(Rc::new(store));
        self
    }

    /// The resource schema.
    pub fn schema(&self) -> &Value {
        self.responder.definition.schema.document()
    }

    /// Answers one event with a progress event. Needs a Tokio runtime.
    ///
    /// With the feature `custom-resource`, the event of a custom resource gets the answer that would go to its
    /// `ResponseURL`. Nothing is sent there.
    pub async fn handle(&self, event: &Value, invocation: Invocation) -> Value {
        self.responder.handle(&event.to_string(), invocation).await
    }
}

impl Responder {
    pub(crate) async fn handle(&self, event: &str, Invocation { now, time_left }: Invocation) -> Value {
        let clock = Clock::new(now, None);
        let answer = match Event::parse(event) {
            Event::Registry(request) => serde_json::to_value(self.answer(*request, clock, time_left, None).await),
            #[cfg(feature = "custom-resource")]
            Event::Custom(event) => {
                serde_json::to_value(crate::custom::handle(self, &event, clock, time_left, None).await)
            }
            Event::Unreadable(error) => serde_json::to_value(Response::unreadable(&error)),
        };
        answer.unwrap_or_default()
    }

    pub(crate) async fn answer(
        &self,
        mut request: Request,
        clock: Clock,
        time_left: Duration,
        watch: Option<&'static dyn Watch>,
    ) -> Response {
        let (action, schema, started) = (request.action, &self.definition.schema, clock.now());
        let context = if action.mutates() { &request.callback_context } else { &Value::Null };
        let state = State::decode(context, schema, action, started);
        let known_id = state.as_ref().ok().and_then(|state| state.stage.id().cloned());
        let made = known_id.as_ref().filter(|_| action == Action::Create);
        let deadlines = Deadlines::new(&clock, action, time_left);
        let (secrets, unstorable) = self.coerce_and_find_secrets(&mut request);
        if let Some(watch) = watch {
            watch.begin(Arc::clone(&secrets), deadlines.last_moment.into_std());
            watch.made(schema, made);
        }

        let properties = &mut request.data.resource_properties;
        let asked_for = known_id.clone().or_else(|| schema.identify(properties));
        // Create and Update turn theirs into the answer, and a large model is not worth copying. But a `list` that
        // is searched for a mark may ask what was sent.
        let is_needed = !matches!(action, Action::Create | Action::Update) || self.definition.lists_marks;
        let input = if is_needed { properties.clone() } else { properties.take() };
        let call = self.call(request, clock.clone(), deadlines, Arc::clone(&secrets), unstorable);
        let response = match (state, call) {
            (Ok(state), Ok(call)) => lifecycle::run(Rc::new(Call { watch, ..call }), input, state).await,
            (Err(error), _) | (_, Err(error)) => Response::failed(&error, &secrets, made.map(|id| schema.model_of(id))),
        };
        watch.inspect(|watch| watch.end());

        let (model, message) = match &response {
            Response::InProgress { resource_model, .. } => (Some(resource_model), None),
            Response::Success { resource_model } => (resource_model.as_ref(), None),
            Response::Failed { resource_model, message, .. } => (resource_model.as_ref(), Some(message.as_str())),
            Response::Page { .. } | Response::Command { .. } => (None, None),
        };
        tracing::info!(
            action = action.as_str(),
            identifier = model.and_then(|model| schema.identify(model)).or(asked_for).map(|id| id.to_string()),
            outcome = response.outcome(),
            reason = message,
            duration_ms = clock.now() - started,
        );
        response
    }

    /// Returns what must not be shown, and the part of that which must not be stored.
    fn coerce_and_find_secrets(&self, request: &mut Request) -> (Arc<Secrets>, Secrets) {
        let Definition { schema, secret_settings, role, .. } = &*self.definition;
        let data = &mut request.data;
        let mut secrets = Secrets::default();
        [&data.caller_credentials, &data.provider_credentials]
            .into_iter()
            .flatten()
            .flat_map(|c| c.parts())
            .for_each(|part| secrets.add_whole(part));
        secrets.add_whole(&request.token);
        for model in [&mut data.resource_properties, &mut data.previous_resource_properties] {
            if !model.is_null() {
                schema.coerce(model);
                secrets.add_write_only(schema, model);
            }
        }
        if data.resource_properties.is_null() {
            schema.coerce(&mut data.resource_properties);
        }
        schema.coerce_configuration(&mut data.type_configuration);
        secret_settings
            .iter()
            .flat_map(|pointer| pointer.select(&data.type_configuration))
            .for_each(|value| secrets.add(value));

        let mut unstorable = Secrets::default();
        if *role != Role::None {
            let mut public = data.resource_properties.clone();
            schema.strip(Trait::WriteOnly, &mut public);
            unstorable = secrets.clone().except(&public);
        }
        secrets.add_configuration(&data.type_configuration);
        (Arc::new(secrets), unstorable)
    }

    fn call(
        &self,
        mut request: Request,
        clock: Clock,
        deadlines: Deadlines,
        secrets: Arc<Secrets>,
        unstorable: Secrets,
    ) -> Result<Call> {
        let schema = &self.definition.schema;
        let (configuration, table) = self.configuration(request.data.type_configuration.take())?;
        let scope = [schema.type_name(), &request.account, &request.region];
        let ledger = match self.definition.role {
            Role::None => None,
            _ if scope.iter().any(|part| part.is_empty() || part.contains('#')) => {
                return Err(malformed("it needs an `awsAccountId` and a `region`"));
            }
            _ => {
                let store = self.store.clone().map_or_else(|| dynamodb(&request, table), Ok)?;
                let lease_end = deadlines.end + millis(LEASE_GRACE);
                Some(Ledger::new(store, scope.join("#"), clock.clone(), lease_end))
            }
        };
        Ok(Call {
            handlers: Rc::clone(&self.handlers),
            definition: Rc::clone(&self.definition),
            token: digest(&[scope[0], scope[1], scope[2], request.action.as_str(), &request.token]),
            request,
            configuration,
            clock,
            deadlines,
            secrets,
            unstorable,
            ledger,
            watch: None,
            #[cfg(feature = "aws")]
            aws: Default::default(),
        })
    }

    /// The author's settings, and the table that the type configuration names.
    fn configuration(&self, mut settings: Value) -> Result<(Box<dyn Any>, Option<String>)> {
        let explain =
            |error: Error| error.context("the type configuration (see `aws cloudformation set-type-configuration`)");
        let invalid = ErrorCode::InvalidTypeConfiguration;
        self.definition
            .schema
            .validate_configuration(&settings)
            .map_err(|violation| explain(Error::new(invalid, violation)))?;
        let table = settings
            .as_object_mut()
            .filter(|_| self.definition.role != Role::None)
            .and_then(|s| s.remove(TABLE_SETTING));
        let typed = self.handlers.configuration(&settings).map_err(explain)?;
        Ok((typed, table.and_then(|table| table.as_str().map(str::to_owned))))
    }
}

#[cfg(feature = "dynamodb")]
fn dynamodb(request: &Request, table: Option<String>) -> Result<Rc<dyn Store>> {
    use cfn_resource_schema::DEFAULT_TABLE;

    use crate::context::dynamodb::DynamoDbStore;
    let table = table.or_else(|| crate::net::variable("CFN_CONTEXT_TABLE"));
    let config =
        crate::aws::config(request.data.caller_credentials.as_ref(), &request.region, crate::aws::Retries::InPlace);
    Ok(Rc::new(DynamoDbStore::new(&config, table.unwrap_or_else(|| DEFAULT_TABLE.into()))))
}

#[cfg(not(feature = "dynamodb"))]
fn dynamodb(_: &Request, _: Option<String>) -> Result<Rc<dyn Store>> {
    Err(Error::internal("a type with a context needs the `dynamodb` feature of cfn-resource, or a store"))
}
