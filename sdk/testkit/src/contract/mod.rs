//! The contract checks: scenarios that every resource type must get right.
//!
//! Read and Delete are sent the primary identifier and nothing else, and every event of every
//! operation is held to the wire rules.

mod checks;
mod inputs;
mod lifecycle;
pub mod permissions;
mod report;
mod stack;
mod suite;
mod trial;
mod whole_run;

use anyhow::Result;
use cfn_resource_schema::Action;
use futures_util::future::BoxFuture;

pub(crate) use self::trial::{Trial, is_gone, warns};
pub use self::{
    checks::CHECKS,
    inputs::{Inputs, Placeholders, draw},
};
pub use self::{
    report::{Failure, Report, Verdict},
    suite::Suite,
};

/// One named rule, and the way to test it.
#[derive(Debug)]
pub struct Check {
    /// Its name. Where AWS's `cfn test` has the same test, this is its name without `contract_`.
    pub name: &'static str,
    /// What it requires, in a sentence.
    pub rule: &'static str,
    /// The likely fix for a failure, in a sentence.
    pub fix: &'static str,
    /// The optional handlers that it needs.
    needs: &'static [Action],
    method: Method,
}

type Scenario = for<'t> fn(&'t mut Trial<'_>) -> BoxFuture<'t, Result<Verdict>>;

#[derive(Debug)]
enum Method {
    /// Plays a scenario for each set of inputs.
    Play(Scenario),
    /// Looks at the schema or the inputs of the whole run.
    ReviewInputs(whole_run::Review),
    /// Looks at what the handler did in the whole run.
    ReviewOperations(whole_run::Review),
    /// Something other than a suite runs it.
    Elsewhere,
}

impl Check {
    pub(crate) const fn outside_suite(name: &'static str, rule: &'static str, fix: &'static str) -> Self {
        Self { name, rule, fix, needs: &[], method: Method::Elsewhere }
    }
}
