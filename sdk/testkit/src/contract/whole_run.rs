//! The checks that look at all inputs, or at all operations, together.

use anyhow::{Result, ensure};
use cfn_resource_schema::{Action, Pointer, Schema, Trait, lint};
use serde_json::Value;

use super::{
    Inputs, Report,
    Verdict::{self, Passed, Skipped},
};
use crate::{Host, Operation};

pub(super) type Review = fn(&mut Run<'_>) -> Result<Verdict>;

/// What there is to look at.
pub(super) struct Run<'a> {
    pub(super) host: &'a Host,
    pub(super) sets: &'a [Inputs],
    pub(super) reports: &'a [Report],
    pub(super) earlier_schema: Option<&'a Schema>,
    pub(super) is_filtered: bool,
    pub(super) remarks: Vec<String>,
}

impl<'a> Run<'a> {
    fn operations(&self) -> impl Iterator<Item = &'a Operation> + use<'a> {
        self.reports.iter().flat_map(|report| &report.operations)
    }

    /// Fails on any of `gaps`, unless the inputs were drawn, which is no fault of the author's.
    fn expect_no_gaps(&mut self, gaps: Vec<String>) -> Result<Verdict> {
        ensure!(gaps.is_empty() || self.sets.iter().any(|inputs| inputs.is_drawn), "{}", gaps.join("\n"));
        self.remarks.extend(gaps);
        Ok(Passed)
    }
}

pub(super) fn schema_lint(run: &mut Run<'_>) -> Result<Verdict> {
    let document = run.host.schema().document();
    let changes = run.earlier_schema.map(|old| lint::against(old.document(), document)).unwrap_or_default();
    let mut errors = Vec::new();
    for finding in lint::check(document).into_iter().chain(changes) {
        let list = if finding.is_error() { &mut errors } else { &mut run.remarks };
        list.push(format!("{finding}. {}", finding.fix));
    }
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(Passed)
}

pub(super) fn ownership_proof(run: &mut Run<'_>) -> Result<Verdict> {
    let handler = run.host.handler();
    handler.require_proof()?;
    if !handler.can_roll_back() {
        run.remarks
            .push("with no mark and no context, the rollback of a Create leaves its resource and says so".into());
    }
    Ok(match handler.proofs {
        None => Skipped("the handler does not say what proofs it has".into()),
        Some(proofs) if !proofs.any() => Skipped("the type says that it has none".into()),
        Some(_) => Passed,
    })
}

pub(super) fn inputs_cover_properties(run: &mut Run<'_>) -> Result<Verdict> {
    let models: Vec<_> = run.sets.iter().flat_map(|inputs| [&inputs.create, &inputs.update]).collect();
    let unset = absent_from(&models, run.host.schema(), Trait::ReadOnly);
    run.expect_no_gaps(unset.iter().map(|pointer| format!("no input sets {pointer}")).collect())
}

pub(super) fn inputs_are_portable(run: &mut Run<'_>) -> Result<Verdict> {
    run.expect_no_gaps(run.sets.iter().flat_map(|inputs| inputs.literals.clone()).collect())
}

pub(super) fn reads_cover_properties(run: &mut Run<'_>) -> Result<Verdict> {
    let schema = run.host.schema();
    let reads = run.operations().filter(|operation| operation.request.action == Action::Read);
    let models: Vec<_> = reads.filter_map(|read| read.outcome.as_ref().ok()?.model()).collect();
    if models.is_empty() {
        return Ok(Skipped("no READ succeeded".into()));
    }
    let mut gaps = Vec::new();
    for pointer in absent_from(&models, schema, Trait::WriteOnly) {
        // A stand-in for a service may lack a value that the service has.
        let is_excused = schema.pointers(Trait::ReadOnly).contains(&pointer) && !run.host.is_in_account();
        let list = if is_excused { &mut run.remarks } else { &mut gaps };
        list.push(format!("no READ returned {pointer}"));
    }
    run.expect_no_gaps(gaps)
}

pub(super) fn permissions(run: &mut Run<'_>) -> Result<Verdict> {
    if run.host.is_in_account() {
        return Ok(Skipped("calls to a real account are not recorded".into()));
    }
    let audit = super::permissions::audit(run.host.schema(), run.operations());
    if !run.is_filtered {
        run.remarks.extend(audit.unused);
    }
    run.remarks.extend(audit.unchecked);
    ensure!(audit.missing.is_empty(), "{}", audit.missing.join("\n"));
    Ok(Passed)
}

/// The top-level properties that none of `models` has, other than deprecated ones and those that are `exempt`.
fn absent_from(models: &[&Value], schema: &Schema, exempt: Trait) -> Vec<Pointer> {
    let names = schema.document()["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    (names.filter(|name| models.iter().all(|model| model.get(name).is_none())))
        .map(|name| Pointer::new([name]))
        .filter(|pointer| [exempt, Trait::Deprecated].iter().all(|kind| !schema.pointers(*kind).contains(pointer)))
        .collect()
}
