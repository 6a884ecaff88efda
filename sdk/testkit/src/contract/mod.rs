//! The contract checks: scenarios that every resource type must get right.
//!
//! Read and Delete are sent the primary identifier and nothing else, and every event of every
//! operation is held to the wire rules.

mod checks;
mod inputs;
pub mod permissions;
mod trial;

use anyhow::Result;
use cfn_resource_schema::Action;
use futures_util::future::BoxFuture;

pub(crate) use self::trial::{Trial, is_gone};
pub use self::{checks::CHECKS, inputs::{Inputs, Placeholders}};
use crate::{Driver, Operation};

/// One named scenario.
pub struct Check {
    /// Its name, which is that of AWS's test without `contract_`.
    pub name: &'static str,
    /// What it requires, in a sentence.
    pub rule: &'static str,
    /// The optional handlers that it needs.
    needs: &'static [Action],
    scenario: for<'t> fn(&'t mut Trial<'_>) -> BoxFuture<'t, Result<Verdict>>,
}

/// How a check ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The handler keeps the rule.
    Passed,
    /// The rule does not apply, for this reason.
    Skipped(String),
    /// The handler broke the rule in this way. Known secrets are hidden.
    Failed(String),
}

/// What a check found.
#[derive(Clone, Debug)]
pub struct Report {
    /// How it ended.
    pub verdict: Verdict,
    /// What it did, cleaning up included.
    pub operations: Vec<Operation>,
}

impl Check {
    /// Runs the scenario, and then deletes what it made, whether it passed or not.
    pub async fn run(&self, driver: &Driver<'_>, inputs: &Inputs) -> Report {
        let host = driver.host();
        if let Some(action) = self.needs.iter().find(|action| !host.schema().has_handler(**action)) {
            let verdict = Verdict::Skipped(format!("the type has no {} handler", action.name()));
            return Report { verdict, operations: Vec::new() };
        }
        let mut trial = Trial::new(driver, inputs);
        let result = (self.scenario)(&mut trial).await;
        let mut problems = trial.clean_up().await;
        let verdict = match result {
            Ok(verdict) if problems.is_empty() => verdict,
            result => {
                problems.splice(..0, result.err().map(|error| format!("{error:#}")));
                Verdict::Failed(host.redact(&problems.join("\n")))
            }
        };
        Report { verdict, operations: trial.take_operations() }
    }
}
