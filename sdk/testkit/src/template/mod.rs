//! Reads, evaluates and writes CloudFormation templates.
//!
//! A [`Document`] is any template, and can be added to. A [`Template`] is the subset that a local stack runs.
//! Every error is a [`Misuse`](crate::Misuse) that names its place and quotes no property's or parameter's value.
//!
//! ```
//! use cfn_resource_testkit::template::{DeletionPolicy, Document, NothingKnown, Template};
//! use serde_json::json;
//!
//! let mut document = Document::empty();
//! document.add_resource("Bond", "My::Film::Agent", DeletionPolicy::Retain, &json!({"Code": "007"}), &[])?;
//! let template = Template::new(&Document::parse(&document.to_yaml(), "template.yaml")?)?;
//! let parameters = template.bind(&Default::default(), &Default::default())?;
//! let resolved = template.resolve(&template.resources()[0], &parameters, &NothingKnown)?;
//! assert_eq!(resolved.value, json!({"Code": "007"}));
//! # anyhow::Ok(())
//! ```

mod document;
mod emit;
mod expression;
mod limits;
mod literal;
mod node;
mod order;
mod parameter;
mod read;
mod resolve;
mod resource;
mod splice;
mod subset;
#[cfg(test)]
mod tests;

pub use document::Document;
pub(crate) use expression::AttributeUse;
pub use expression::Pseudo;
pub use limits::{Excess, MAX_INLINE_BYTES, MAX_RESOURCES};
pub use parameter::Parameters;
pub use resolve::{NothingKnown, Resolved, Scope};
pub(crate) use resource::UpdateReplacePolicy;
pub use resource::{DeletionPolicy, Output, Resource};
pub use subset::Template;
