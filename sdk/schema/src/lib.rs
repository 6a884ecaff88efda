//! CloudFormation resource schemas, and what they say about a model: how to coerce it, whether it is valid, what
//! identifies it and how it differs from another. No I/O.
//!
//! ```
//! use cfn_resource_schema::Schema;
//! use serde_json::json;
//!
//! let schema = Schema::new(json!({
//!     "typeName": "Example::Test::Queue",
//!     "properties": { "Name": { "type": "string" }, "Size": { "type": "integer" } },
//!     "primaryIdentifier": ["/properties/Name"],
//! }))?;
//! let mut model = json!({ "Name": "007", "Size": "8" });
//! schema.coerce(&mut model);
//! assert_eq!(model, json!({ "Name": "007", "Size": 8 }));
//! # Ok::<(), cfn_resource_schema::SchemaError>(())
//! ```

mod coerce;
mod compare;
mod fragments;
mod identifier;
pub mod lint;
mod needles;
mod node;
mod path;
mod pattern;
mod pointer;
mod pretty;
mod protocol;
mod replacement;
mod scalar;
mod schema;
mod secrets;
mod transform;
mod type_name;
mod validate;

pub use coerce::{depth, drop_nulls, stringify};
pub use compare::{Change, Meaning};
pub use identifier::Identifier;
pub use path::{Path, Step};
pub use pointer::Pointer;
pub use pretty::pretty;
pub use protocol::{
    Action, DEFAULT_READ_LAG, DEFAULT_TABLE, ErrorCode, MAY_BE_LEFT, NEVER_RECORDED, NOTHING_MADE, Proofs,
    TABLE_SETTING, partition, url_suffix,
};
pub use replacement::Replacement;
pub use schema::{Schema, SchemaError, Trait};
pub use secrets::Secrets;
pub use type_name::{check_organization, type_name_parts};
pub use validate::Violation;
