//! Write an AWS CloudFormation resource type as one model and a few handlers.
//!
//! The handlers look at a service and act on it. The lifecycle around them speaks CloudFormation's protocol and
//! keeps its contract: it validates input, answers `NotFound` and `AlreadyExists`, retries, confirms the outcome and
//! hides secrets.
//!
//! ```no_run
//! use cfn_resource::prelude::*;
//! # mod service { use cfn_resource::Result;
//! #     pub async fn get(_: &str) -> Result<Option<(u32, Option<String>)>> { Ok(None) }
//! #     pub async fn add(_: &str, _: u32, _: &Option<String>) -> Result<()> { Ok(()) }
//! #     pub async fn remove(_: &str) -> Result<()> { Ok(()) } }
//!
//! /// A queue of fixed size.
//! #[derive(Serialize, Deserialize, JsonSchema, Model)]
//! #[serde(rename_all = "PascalCase")]
//! #[cfn(type_name = "Example::Queues::Queue")]
//! struct Queue {
//!     #[cfn(primary_id)]
//!     name: String,
//!     size: u32,
//!     /// It also carries the mark by which a Create knows its own queue from a stranger's.
//!     #[cfn(mark)]
//!     note: Option<String>,
//! }
//!
//! struct Queues;
//!
//! impl Resource for Queues {
//!     type Model = Queue;
//!     type Context = ();
//!     type Callback = ();
//!
//!     async fn read(&self, _: &ReadCx<Self>, key: &QueueKey) -> Result<Option<Queue>> {
//!         Ok(service::get(&key.name).await?.map(|(size, note)| Queue { name: key.name.clone(), size, note }))
//!     }
//!
//!     async fn create(&self, _: &mut Cx<Self>, want: &Queue) -> Result<Progress<Self>> {
//!         service::add(&want.name, want.size, &want.note).await?;
//!         Ok(Progress::Done)
//!     }
//!
//!     async fn delete(&self, _: &mut Cx<Self>, have: &Queue) -> Result<Progress<Self>> {
//!         service::remove(&have.name).await?;
//!         Ok(Progress::Done)
//!     }
//! }
//!
//! fn main() -> ExitCode {
//!     cfn_resource::run(Queues)
//! }
//! ```
//!
//! # Features
//!
//! - `aws`: `cx.aws()` configures any AWS client, and `?` turns its errors into the right code.
//! - `dynamodb`: keeps a [`Context`] in DynamoDB. Implies `aws`.
//! - `custom-resource`: the same binary also serves `Custom::` resources, as a function in your own account.

// The derive names this crate, and is used inside it.
extern crate self as cfn_resource;

#[cfg(feature = "aws")]
mod aws;
mod call;
mod changes;
mod clock;
mod context;
#[cfg(feature = "custom-resource")]
mod custom;
mod cx;
mod digest;
mod error;
#[cfg(feature = "__fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod handlers;
mod lambda;
mod lifecycle;
mod mark;
mod model;
mod net;
mod page;
mod provider;
mod report;
mod resource;
mod scope;
mod tags;
mod wire;

pub use cfn_resource_macros::Model;
pub use cfn_resource_schema::{Action, Change, ErrorCode, Path, SchemaError, Step};
pub use changes::Changes;
pub use context::{Context, KnownNames, Role, store};
pub use cx::{Cx, ReadCx};
pub use error::{Error, Found, Result};
pub use lambda::run;
pub use model::{Model, Property};
pub use page::{Cursor, Page};
pub use provider::{Invocation, Provider};
pub use resource::{Key, Progress, Resource};
/// For free-form properties, so that a model needs no dependency of its own for them.
pub use serde_json;
pub use tags::{Tag, TagPlan};

/// What a resource type's source file needs.
pub mod prelude {
    pub use std::process::ExitCode;

    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        Context, Cursor, Cx, Error, ErrorCode, Found, KnownNames, Model, Page, Progress, ReadCx, Resource, Result,
        Role, Tag,
    };
}

#[doc(hidden)]
pub mod __private {
    pub use cfn_resource_schema::Identifier;

    pub use crate::model::{
        Declaration, Handler, IdentifierKind, TypedKey as Key, from_part,
        property::{Marks, must_be_list, must_take_constraints},
        to_part,
    };

    pub mod vocabulary {
        pub use cfn_resource_schema::{Meaning, Trait};

        pub use crate::model::property::{Mark, normalize_as};
    }
}
