//! Runs a handler the way Lambda does, with local stand-ins for everything it can reach.

mod account;
mod call;
mod clock;
mod function;
mod gateway;
mod lag;
mod service;
mod site;
mod state;
mod store;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use axum::body::Bytes;
use cfn_resource_schema::{Action, Schema, Secrets};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub use self::{
    account::Account, call::Call, function::InvocationError, gateway::Fault, service::Endpoint, state::StateDir,
};
use self::{
    function::Function,
    gateway::{Entrance, Gateway},
    lag::Lag,
    service::Service,
};
pub(crate) use self::{
    gateway::{Moment, Waits},
    site::Site,
};
use crate::{ContextKind, Handler};

pub(crate) const ACCOUNT_ID: &str = "123456789012";

/// Lambda's limit on an event and on a result, in bytes.
pub(crate) const PAYLOAD_LIMIT: usize = 6 * 1024 * 1024;

/// The timeout of the function that `submit` deploys for a custom resource.
const CUSTOM_RESOURCE_LIMIT: Duration = Duration::from_secs(900);

/// How to host a handler.
#[derive(Clone, Debug)]
pub struct HostOptions {
    /// Where AWS calls go. Without one they are refused; the context store works either way.
    pub endpoint: Option<Endpoint>,
    /// The region that the handler believes it runs in.
    pub region: String,
    /// The real time that one invocation may take, in place of the contract's limit for its action.
    pub time_limit: Option<Duration>,
    /// Acts in this real account. AWS calls then bypass the gateway and the embedded store, and waits are slept.
    pub account: Option<Account>,
}

impl Default for HostOptions {
    fn default() -> Self {
        Self { endpoint: None, region: "us-east-1".into(), time_limit: None, account: None }
    }
}

/// All that one event led to.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The action that the event asked for, if it named one.
    pub action: Option<Action>,
    /// The function's result, untouched.
    pub result: Result<Bytes, InvocationError>,
    /// The AWS calls that the handler made.
    pub calls: Vec<Call>,
    /// What the handler printed, untouched. Show it through [`Host::redact`].
    pub log: String,
}

/// A handler's processes, with a simulated clock, a context store and a gateway for AWS calls.
pub struct Host {
    // Fields drop in this order: processes end before what they use, and the state is released last.
    idle: Mutex<Vec<Worker>>,
    handler: Handler,
    options: HostOptions,
    secrets: Mutex<Secrets>,
    gateway: Arc<Gateway>,
    _service: Option<Arc<Service>>,
    site: Arc<Site>,
}

struct Worker {
    function: Function,
    entrance: Entrance,
    /// What it was started with, if it serves a custom resource.
    configuration: Option<String>,
}

impl Host {
    /// Starts the store and the service. Handler processes start when there is an event for them.
    pub async fn start(handler: Handler, state: StateDir, options: HostOptions) -> Result<Self> {
        Self::start_at(Site::open(state)?, handler, options).await
    }

    /// As [`Self::start`], in a state folder that other hosts may use too.
    pub(crate) async fn start_at(site: Arc<Site>, handler: Handler, options: HostOptions) -> Result<Self> {
        let service = match &options.endpoint {
            Some(endpoint) => Some(site.service(endpoint).await?),
            None => None,
        };
        let service_url = service.as_ref().map(|it| it.url.clone());
        let gateway = Arc::new(Gateway::new(site.store.url(), service_url, site.clock.clone())?);
        let (idle, secrets) = Default::default();
        Ok(Self { idle, handler, options, secrets, gateway, _service: service, site })
    }

    /// The schema of the hosted type.
    pub fn schema(&self) -> &Schema {
        &self.handler.schema
    }

    /// What it hosts.
    pub fn handler(&self) -> &Handler {
        &self.handler
    }

    /// The region that the handler believes it runs in.
    pub fn region(&self) -> &str {
        &self.options.region
    }

    /// Delivers an event untouched, to the process that was used last or, if all are busy, to a new one.
    ///
    /// A failure of the handler is part of the [`Invocation`]; an error is the host's own.
    pub async fn invoke(&self, event: Bytes) -> Result<Invocation> {
        self.invoke_with(event, Waits::Skipped).await
    }

    /// As [`Self::invoke`], for a caller that chooses what becomes of the waits inside the invocation.
    pub(crate) async fn invoke_with(&self, event: Bytes, waits: Waits) -> Result<Invocation> {
        // What to answer to a malformed event is up to the handler.
        let parsed: Value = serde_json::from_slice(&event).unwrap_or_default();
        let action = parsed["action"].as_str().and_then(|action| action.parse().ok());
        let limit = action.unwrap_or(Action::Create).time_limit();
        let invocation = self.deliver(&event, &parsed["requestData"], None, limit, waits).await?;
        Ok(Invocation { action, ..invocation })
    }

    /// Delivers a custom resource's event, to a function that has `configuration` in its environment.
    pub(crate) async fn invoke_as_custom_resource(
        &self,
        event: &Value,
        configuration: Option<&Value>,
    ) -> Result<Invocation> {
        let data = json!({
            "resourceProperties": event["ResourceProperties"],
            "previousResourceProperties": event["OldResourceProperties"],
            "typeConfiguration": configuration,
        });
        let configuration = configuration.map(Value::to_string);
        self.deliver(&event.to_string().into(), &data, configuration, CUSTOM_RESOURCE_LIMIT, Waits::Skipped).await
    }

    async fn deliver(
        &self,
        event: &Bytes,
        data: &Value,
        configuration: Option<String>,
        limit: Duration,
        waits: Waits,
    ) -> Result<Invocation> {
        self.learn_secrets(data);
        if self.handler.context != ContextKind::None {
            self.site.store.prepare(&data["typeConfiguration"])?;
        }

        let is_fit = |worker: &Worker| configuration.is_none() || worker.configuration == configuration;
        let warm = lock(&self.idle).pop().filter(is_fit);
        if let Some(worker) = warm {
            let invocation = self.invoke_on(worker, limit, waits, event).await?;
            // A process may end after an answer. That one never saw this event.
            if !matches!(invocation.result, Err(InvocationError::NotStarted(_))) {
                return Ok(invocation);
            }
        }
        let entrance = Entrance::open(self.gateway.clone())?;
        let function = Function::start(
            &self.handler.command,
            self.region(),
            self.options.account.is_none().then_some(&entrance),
            configuration.as_deref(),
            self.site.state.handler_dir()?,
        )?;
        self.invoke_on(Worker { function, entrance, configuration }, limit, waits, event).await
    }

    /// The account that the handler believes it acts in.
    pub fn account_id(&self) -> &str {
        self.options.account.as_ref().map_or(ACCOUNT_ID, |account| &account.id)
    }

    /// Whether the handler acts in a real account, where the host neither sees its calls nor holds its store.
    pub(crate) fn is_in_account(&self) -> bool {
        self.options.account.is_some()
    }

    pub(crate) fn context_kind(&self) -> ContextKind {
        self.handler.context
    }

    /// Ends every idle process, so that the next event meets one that remembers nothing.
    pub fn restart(&self) {
        lock(&self.idle).clear();
    }

    /// Removes every record from the embedded context store.
    pub(crate) fn empty_store(&self) -> Result<()> {
        self.site.store.empty()
    }

    /// The `callerCredentials` of an event.
    pub(crate) fn credentials(&self) -> Value {
        self.options.account.as_ref().map_or_else(account::dummy_credentials, Account::credentials)
    }

    /// Lets time pass: for real in a real account, and otherwise on the simulated clock.
    pub async fn wait(&self, wait: Duration) -> Result<()> {
        if self.options.account.is_none() {
            return self.gateway.skip(wait).await;
        }
        tokio::time::sleep(wait).await;
        Ok(())
    }

    /// Skips a wait. The handler and the service see the new time from the next invocation on.
    pub fn advance_clock(&self, wait: Duration) -> Result<()> {
        self.gateway.clock.advance(wait)
    }

    /// Asks `hook` about every AWS call from now on, before it is made. It replaces any earlier hook.
    pub fn inject_faults(&self, hook: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *lock(&self.gateway.fault_hook) = Box::new(hook);
    }

    /// From now on, a read of the service repeats its earlier answer for up to `lag` after a write. What was written
    /// before this call shows at once. Zero ends the lag.
    ///
    /// A read is an HTTP `GET`, or an AWS operation whose name begins with a word such as `Get`, `List` or `Describe`.
    pub fn set_lag(&self, lag: Duration) {
        *lock(&self.gateway.lag) = Lag::new(lag);
    }

    /// Asks `hook` at every call and every wait whether to hold the operation there. It replaces any earlier hook.
    pub(crate) fn hold_at(&self, hook: impl FnMut(Moment) -> Option<oneshot::Receiver<()>> + Send + 'static) {
        *lock(&self.gateway.hold_hook) = Box::new(hook);
    }

    /// Hides every write-only value and credential that an event has carried so far.
    pub fn redact(&self, text: &str) -> String {
        lock(&self.secrets).redact(text).into_owned()
    }

    /// Adds to what [`Self::redact`] hides.
    pub(crate) fn hide(&self, value: &Value) {
        lock(&self.secrets).add(value);
    }

    fn learn_secrets(&self, request_data: &Value) {
        let mut secrets = lock(&self.secrets);
        for model in ["resourceProperties", "previousResourceProperties"] {
            secrets.add_write_only(self.schema(), &request_data[model]);
        }
        for credentials in ["callerCredentials", "providerCredentials"] {
            secrets.add(&request_data[credentials]);
        }
        secrets.add_configuration(&request_data["typeConfiguration"]);
    }

    async fn invoke_on(&self, mut worker: Worker, limit: Duration, waits: Waits, event: &Bytes) -> Result<Invocation> {
        worker.entrance.set_waits(waits);
        let limit = self.options.time_limit.unwrap_or(limit);
        let result = tokio::select! {
            result = worker.function.invoke(event, limit, self.gateway.clock.offset_ms()) => result?,
            () = worker.entrance.kill_requested() => Err(InvocationError::Killed),
        };
        let (calls, log) = (worker.entrance.take_calls(), worker.function.take_output()?);
        if matches!(result, Ok(_) | Err(InvocationError::Reported(_))) {
            lock(&self.idle).push(worker);
        }
        Ok(Invocation { action: None, result, calls, log })
    }
}

/// None of the host's locks guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
