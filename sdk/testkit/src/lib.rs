//! Plays CloudFormation's side against a resource type, offline.
//!
//! Each layer stands on the one before it:
//!
//! 1. A [`Package`] builds a [`Handler`]: any program that speaks the Lambda Runtime API.
//! 2. A [`Host`] runs it with a simulated clock, an embedded DynamoDB and a gateway for its AWS calls.
//! 3. A [`Driver`] sends it the events that a stack sends, and follows callbacks to the end.
//! 4. The [`contract`] checks and the [`crash`] sweep are scenarios on a driver.
//!
//! Every server binds to loopback, and every child process ends when its owner is dropped.

mod api;
mod cargo_test;
mod contexts;
pub mod contract;
pub mod crash;
mod custom;
mod driver;
mod handler;
mod host;
mod http;
mod input;
mod model;
mod operation;
mod package;
mod process;
pub mod report;
mod rules;
mod scenario;
pub mod stack;
pub mod template;

pub use api::Api;
#[doc(hidden)]
pub use cargo_test::assert_check as __assert_check;
pub use contexts::{Contexts, Intent, Listing, RecordSummary};
pub use driver::Driver;
pub use handler::{ContextKind, Handler, IdentifierKind, Permissions};
pub use host::{Account, Call, Endpoint, Fault, Host, HostOptions, Invocation, InvocationError, StateDir};
pub use input::{Misuse, read_bytes, read_json, read_large_json, read_object, read_object_and_digits, read_text};
pub use model::{key_of, parse_identifier, with_identifier};
pub use operation::{Operation, Origin, ProgressEvent, Request, Status, Step};
pub use package::Package;
pub use scenario::{Refusal, Scenario};
