//! Four classic mistakes in comparing state, each against a small service with the quirk that invites it.

mod adoption;
mod differences;
mod replacement;
pub mod service;
mod settling;

use std::sync::{Arc, Mutex, MutexGuard};

use cfn_resource_schema::Action;
use cfn_resource_testkit::{Driver, Host, HostOptions, Operation, Request};
use serde_json::{Value, json};
use service::{API_KEY, Quirk, Service};

use crate::common::{host_with, serve};

/// A handler binary and its service.
struct Story {
    host: Host,
    url: String,
    service: Arc<Mutex<Service>>,
}

impl Story {
    async fn start(binary: &str, quirk: Quirk) -> Self {
        let service = Arc::<Mutex<Service>>::default();
        let url = serve(service::router(service.clone(), quirk)).await;
        Self { host: host_with(binary, HostOptions::default()).await, url, service }
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }

    /// The method and body of each write since the last time.
    fn take_writes(&self) -> Vec<(String, Value)> {
        std::mem::take(&mut self.service().writes)
    }

    /// The body of the one write since the last time.
    #[track_caller]
    fn only_write(&self) -> Value {
        let mut writes = self.take_writes();
        assert_eq!(writes.len(), 1, "{writes:?}");
        writes.remove(0).1
    }

    fn driver_with(&self, key: &str) -> Driver<'_> {
        Driver::new(&self.host, Some(json!({ "Url": self.url, "ApiKey": key })))
    }

    async fn run(&self, request: Request) -> Operation {
        self.driver_with(API_KEY).run(request).await.unwrap()
    }

    async fn succeed(&self, request: Request) -> Value {
        succeeded(&self.run(request).await)
    }

    async fn fail(&self, request: Request, code: &str, saying: &str) -> String {
        failed(&self.run(request).await, code, saying)
    }

    async fn read(&self) -> Value {
        self.succeed(named(Action::Read)).await["resourceModel"].take()
    }
}

fn create(model: &Value) -> Request {
    Request::new(Action::Create, model.clone())
}

fn update(previous: &Value, desired: &Value) -> Request {
    Request::update(previous.clone(), desired.clone())
}

/// Every story's resource is called `a`.
fn named(action: Action) -> Request {
    Request::new(action, json!({ "Name": "a" }))
}

fn edited(model: &Value, pointer: &str, value: Value) -> Value {
    let mut model = model.clone();
    *model.pointer_mut(pointer).unwrap() = value;
    model
}

fn succeeded(operation: &Operation) -> Value {
    let answer = &operation.conclusion().unwrap().json;
    assert_eq!(answer["status"], "SUCCESS", "{answer} for {:?}", operation.request);
    answer.clone()
}

/// The message of an operation that must fail with `code`, saying this among other things.
fn failed(operation: &Operation, code: &str, saying: &str) -> String {
    let answer = &operation.conclusion().unwrap().json;
    let message = answer["message"].as_str().unwrap_or_default();
    assert!(answer["errorCode"] == code && message.contains(saying), "wanted {code} and {saying:?}, got {answer}");
    message.into()
}

/// The seconds before each callback.
fn delays(operation: &Operation) -> Vec<u64> {
    operation.events().map(|event| event.delay_seconds()).filter(|delay| *delay > 0).collect()
}
