//! How a resource differs from what an operation wants, as far as the lifecycle can tell.

use std::collections::HashSet;

use cfn_resource_schema::{Action, Change, Step as PathStep, Trait};
use serde_json::Value;

use super::{input::understood, operation::Operation};
use crate::{TagPlan, call::Call};

const PATHS_NAMED: usize = 10;

/// Where `observed` falls short of the input.
pub(super) fn unmet(op: &Operation, observed: &Value) -> Vec<Change> {
    let mut unmet = op.call.schema().unmet(&op.input, observed);
    // What Read returns has been through the Rust type, which may spell an address, say, in its own way.
    if !unmet.is_empty()
        && let Ok(understood) = understood(&op.call, &op.input)
    {
        unmet = op.call.schema().unmet(&understood, observed);
    }
    unmet.retain(|change| can_tell(&op.call, change));
    unmet
}

/// Whether `observed` has a create-only value other than the input's. One that is missing may only not be set yet.
pub(super) fn contradicts(op: &Operation, observed: &Value) -> bool {
    let mut differences = unmet(op, observed);
    differences.retain(|change| change.new.is_some());
    op.call.schema().touching(Trait::CreateOnly, &differences).is_some()
}

/// Whether a difference between the input and a Read means anything at this path.
fn can_tell(call: &Call, change: &Change) -> bool {
    let definition = &call.definition;
    !definition.unsettled.iter().any(|pointer| pointer.covers(&change.path)) && !definition.is_about_tags(change)
}

pub(super) fn is_under(call: &Call, kind: Trait, change: &Change) -> bool {
    call.schema().pointers(kind).iter().any(|pointer| pointer.covers(&change.path))
}

/// Whole items of a list are not properties.
fn is_property(change: &Change) -> bool {
    matches!(change.path.steps().last(), Some(PathStep::Key(_)))
}

pub(super) fn previous(op: &Operation) -> &Value {
    &op.call.request.data.previous_resource_properties
}

pub(super) fn tag_plan(op: &Operation, have: Option<&Value>) -> TagPlan {
    let tagging = op.call.definition.tagging.as_ref();
    tagging.map(|tagging| tagging.plan(&op.call.request.data, &op.input, have)).unwrap_or_default()
}

/// What differs from `have` now, and what only the templates can tell: removals, secrets and transformed values.
pub(super) fn to_do(op: &Operation, have: &Value) -> Vec<Change> {
    let (call, schema) = (&*op.call, op.call.schema());
    let want = understood(call, &op.input).unwrap_or_else(|_| op.input.clone());
    let mut changes = schema.to_do(have, &want);
    changes.retain(|change| can_tell(call, change));
    let known: HashSet<_> = changes.iter().map(|change| change.path.clone()).collect();

    // An interrupted Create may have set none of its secrets. Those of an adopted resource have been checked.
    let mut without_secrets;
    let mut previous = previous(op);
    if !previous.is_object() {
        without_secrets = want.clone();
        if op.action() == Action::Update || !op.record().is_some_and(|record| record.adopted) {
            schema.strip(Trait::WriteOnly, &mut without_secrets);
        }
        previous = &without_secrets;
    }
    let is_news = |change: &Change| {
        let is_in_list = change.path.steps().iter().any(|step| matches!(step, PathStep::Index(_)));
        let is_removal = change.new.is_none() && is_property(change) && (is_in_list || shows(have, change));
        let is_secret = is_property(change) && schema.pointers(Trait::WriteOnly).iter().any(|it| change.touches(it));
        // Had such a value really changed, the resource would have been replaced.
        let is_fixed = op.action() == Action::Update && is_under(call, Trait::CreateOnly, change);
        !known.contains(&change.path)
            && !is_fixed
            && !call.definition.is_about_tags(change)
            && (is_removal || is_secret || !can_tell(call, change))
    };
    changes.extend(schema.changes(previous, &want).into_iter().filter(is_news));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

/// What an Update changes from one template to the next, in places that Read shows.
fn visible_changes(op: &Operation) -> Vec<Change> {
    if !previous(op).is_object() {
        return Vec::new();
    }
    let is_hidden =
        |change: &Change| [Trait::WriteOnly, Trait::CreateOnly].iter().any(|it| is_under(&op.call, *it, change));
    let mut changes = op.call.schema().changes(previous(op), &op.input);
    changes.retain(|change| can_tell(&op.call, change) && !is_hidden(change));
    changes
}

/// Whether `have` is not the previous state in some property that the Update changes.
///
/// A handler would then skip what looks done. That is right after a redelivery or a change by hand, and wrong if the
/// read is older than the previous operation's writes.
pub(super) fn looks_half_done(op: &Operation, have: &Value) -> bool {
    let (call, changes) = (&op.call, visible_changes(op));
    if call.definition.tagging.as_ref().is_some_and(|it| it.looks_half_done(&call.request.data, &op.input, have)) {
        return true;
    }
    if changes.is_empty() {
        return false;
    }
    let moved = call.schema().to_do(have, previous(op));
    let moved: HashSet<_> = moved.iter().map(|change| change.path.steps().first()).collect();
    // The previous template says nothing about a property that is added, so look whether the new value is there.
    let is_added_already = |change: &Change| {
        change.old.is_none() && is_property(change) && have.pointer(&change.path.to_string()) == change.new.as_ref()
    };
    changes.iter().any(|change| moved.contains(&change.path.steps().first()) || is_added_already(change))
}

/// The properties that an Update leaves out and `observed` still shows with their old values.
pub(super) fn lingering(op: &Operation, observed: &Value) -> Vec<Change> {
    let mut removed = visible_changes(op);
    removed.retain(|change| change.new.is_none() && is_property(change) && shows(observed, change));
    if removed.is_empty() {
        return removed;
    }
    let moved = op.call.schema().unmet(previous(op), observed);
    let moved: HashSet<&[PathStep]> = (moved.iter().map(|change| change.path.steps()))
        .flat_map(|steps| (1..=steps.len()).map(|length| &steps[..length]))
        .collect();
    removed.retain(|change| !moved.contains(change.path.steps()));
    removed
}

fn shows(model: &Value, change: &Change) -> bool {
    model.pointer(&change.path.to_string()).is_some()
}

/// What `observed` still lacks, for a message.
pub(super) fn shortfall(op: &Operation, observed: &Value, lingering: Vec<Change>) -> Option<String> {
    let (unmet, plan) = ([unmet(op, observed), lingering].concat(), tag_plan(op, Some(observed)));
    let tags = plan.set.keys().chain(&plan.remove).take(PATHS_NAMED).map(|key| format!("the tag {key}"));
    let all: Vec<String> = (!unmet.is_empty()).then(|| paths(&unmet)).into_iter().chain(tags).collect();
    (!all.is_empty()).then(|| all.join(", "))
}

pub(super) fn paths(changes: &[Change]) -> String {
    let named: Vec<String> = changes.iter().take(PATHS_NAMED).map(|change| change.path.to_string()).collect();
    match changes.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
