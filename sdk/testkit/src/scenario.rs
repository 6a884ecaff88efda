//! A resource type in an author's own `cargo test`.

use std::{path::Path, time::Duration};

use anyhow::Result;
use cfn_resource_schema::{Action, ErrorCode};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    Driver, Handler, Host, HostOptions, Operation, Package, ProgressEvent, Request, StateDir, Status, key_of,
    with_identifier,
};

/// Starts a [`Scenario`] on the binary of the package that the test is in. Use it in a file under `tests/`.
#[macro_export]
macro_rules! scenario {
    () => {
        $crate::Scenario::start(env!("CARGO_MANIFEST_DIR"), env!(concat!("CARGO_BIN_EXE_", env!("CARGO_PKG_NAME"))))
    };
}

/// How an operation failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The `errorCode`.
    pub code: ErrorCode,
    /// The `message`.
    pub message: String,
    /// What a failed Create left for rollback.
    pub model: Option<Value>,
}

/// A stack of your own making: the real binary, an empty store, the package's `service` and a simulated clock.
///
/// Every call blocks until its operation is over, and panics if the handler breaks the protocol.
///
/// ```no_run
/// # use serde_json::json;
/// # let stack = cfn_resource_testkit::Scenario::start("", "");
/// // let stack = cfn_resource_testkit::scenario!();
/// let made = stack.create(json!({ "Name": "a" })).unwrap();
/// stack.update(&made, json!({ "Name": "b" })).unwrap();
/// assert_eq!(stack.read(&made).unwrap()["Name"], "b");
/// ```
pub struct Scenario {
    // The host's processes end before its runtime does.
    pub(crate) host: Host,
    pub(crate) runtime: Runtime,
    pub(crate) package: Package,
    pub(crate) type_configuration: Option<Value>,
}

impl Scenario {
    /// What [`scenario!`] calls.
    #[track_caller]
    pub fn start(package_dir: impl AsRef<Path>, binary: impl AsRef<Path>) -> Self {
        expect(Self::try_start(package_dir.as_ref(), binary.as_ref()))
    }

    pub(crate) fn try_start(package_dir: &Path, binary: &Path) -> Result<Self> {
        let package = Package::find(None, Some(&package_dir.join("Cargo.toml")))?;
        let runtime = Runtime::new()?;
        let options = HostOptions { endpoint: package.service(), ..HostOptions::default() };
        let host = runtime
            .block_on(async { Host::start(Handler::describe(binary).await?, StateDir::temporary()?, options).await })?;
        Ok(Self { host, runtime, type_configuration: package.type_configuration()?, package })
    }

    /// Sends this type configuration with every event, in place of the package's.
    #[must_use]
    pub fn configured(self, type_configuration: Value) -> Self {
        Self { type_configuration: Some(type_configuration), ..self }
    }

    /// Creates a resource, and returns its model.
    #[track_caller]
    pub fn create(&self, model: Value) -> Result<Value, Refusal> {
        self.model_from(Request::new(Action::Create, model))
    }

    /// Reads a resource, sending only its identifier.
    #[track_caller]
    pub fn read(&self, resource: &Value) -> Result<Value, Refusal> {
        self.model_from(Request::new(Action::Read, self.key(resource)))
    }

    /// Updates `resource`, a model that an earlier call returned, to the properties `desired`.
    #[track_caller]
    pub fn update(&self, resource: &Value, desired: Value) -> Result<Value, Refusal> {
        let schema = self.host.schema();
        let id = schema.identify(resource).expect("the resource's model has its primary identifier");
        self.model_from(Request::update(resource.clone(), with_identifier(schema, &desired, &id)))
    }

    /// Deletes a resource, sending only its identifier.
    #[track_caller]
    pub fn delete(&self, resource: &Value) -> Result<(), Refusal> {
        self.succeed(Request::new(Action::Delete, self.key(resource))).map(drop)
    }

    /// The models of all pages.
    #[track_caller]
    pub fn list(&self) -> Result<Vec<Value>, Refusal> {
        self.succeed(Request::new(Action::List, json!({}))).map(|event| event.models().to_vec())
    }

    /// Runs any request, and returns all that happened. Running one again is a redelivery.
    #[track_caller]
    pub fn run(&self, request: Request) -> Operation {
        expect(self.runtime.block_on(Driver::new(&self.host, self.type_configuration.clone()).run(request)))
    }

    /// Moves the clock that the handler and the service see.
    #[track_caller]
    pub fn advance_clock(&self, by: Duration) {
        expect(self.host.advance_clock(by));
    }

    /// The host, to [inject faults](Host::inject_faults).
    pub fn host(&self) -> &Host {
        &self.host
    }

    #[track_caller]
    fn key(&self, resource: &Value) -> Value {
        key_of(self.host.schema(), resource).expect("the resource's model has an identifier")
    }

    #[track_caller]
    fn model_from(&self, request: Request) -> Result<Value, Refusal> {
        self.succeed(request).map(|event| event.model().cloned().unwrap_or_default())
    }

    #[track_caller]
    fn succeed(&self, request: Request) -> Result<ProgressEvent, Refusal> {
        let operation = self.run(request);
        let event =
            expect(operation.conclusion().map_err(|error| anyhow::anyhow!(self.host.redact(&format!("{error:#}")))));
        match (event.status, event.error_code()) {
            (Status::Failed, Some(code)) => {
                let message = self.host.redact(event.json["message"].as_str().unwrap_or_default());
                Err(Refusal { code, message, model: event.model().cloned() })
            }
            _ => Ok(event.clone()),
        }
    }
}

#[track_caller]
fn expect<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
