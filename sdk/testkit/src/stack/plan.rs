//! What an apply would do. It calls only Read, for `Fn::GetAtt`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    Input, Stack,
    blueprint::Known,
    difference::{Difference, Replacement, told_of},
    review::with_values_at,
    secrecy,
    state::Resource,
};
use crate::template::UpdateReplacePolicy;

const UNKNOWN: &str = "(known after apply)";

/// What an apply would do. It is safe to show.
pub struct Plan {
    /// The resources that would change, in order, and then those that would leave the stack.
    pub resources: Vec<Planned>,
    /// Whether an interrupted command must be finished first, which may change what there is to do.
    pub is_interrupted: bool,
}

/// What would happen to one resource.
pub struct Planned {
    /// Its name in the template.
    pub logical_id: String,
    /// Its type.
    pub type_name: String,
    /// What would be done.
    pub effect: Effect,
    /// For an update, what differs.
    pub changes: Vec<PlannedChange>,
    /// What else there is to say of it.
    pub notes: Vec<&'static str>,
}

/// What would be done to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It is made.
    Create,
    /// It is changed or replaced.
    Update(Replacement),
    /// It is deleted.
    Delete,
    /// It leaves the stack and is kept.
    Retain,
}

/// One path at which the properties differ.
pub struct PlannedChange {
    /// Where, as a JSON pointer.
    pub path: String,
    /// The value before, as JSON text.
    pub old: Option<String>,
    /// The value after, as JSON text.
    pub new: Option<String>,
    /// Whether it replaces the resource.
    pub replacement: Replacement,
}

impl Stack {
    /// Says what [`Self::apply`] would do, and changes nothing.
    pub async fn plan(&mut self, input: &Input) -> Result<Plan> {
        self.foresee(input).await.map_err(|error| self.secrecy.error(error))
    }

    async fn foresee(&mut self, input: &Input) -> Result<Plan> {
        let blueprint = self.review(input).await?;
        let (mut known, mut resources, mut unwanted) = (Known::default(), Vec::new(), self.state.resources.clone());
        let mut renewed = BTreeSet::new();
        for entry in blueprint.template.resources() {
            self.fetch(&entry.attributes, &mut known).await?;
            let (mut desired, unknown) = self.desired(&blueprint, entry, &known)?;
            desired.properties = with_values_at(&desired.properties, &unknown, UNKNOWN);
            let Some(old) = unwanted.remove(&entry.logical_id) else {
                renewed.insert(&entry.logical_id);
                resources.push(planned(&desired, Effect::Create));
                continue;
            };
            let is_certain = entry.dependencies.iter().any(|name| renewed.contains(name));
            let update = self.planned_update(&old, &desired, entry.update_replace_policy, is_certain)?;
            if update.as_ref().is_none_or(|it| it.effect == Effect::Update(Replacement::Never)) {
                known.add(&old);
            }
            if let Some(update) = update {
                known.expect_change(&entry.logical_id);
                renewed.extend((update.effect == Effect::Update(Replacement::Always)).then_some(&entry.logical_id));
                resources.push(update);
            }
        }
        let retired = self.state.retired.iter().map(|it| (&it.resource, it.retain));
        let leaving = unwanted.values().map(|it| (it, it.is_retained())).chain(retired);
        resources.extend(leaving.map(|(it, retain)| planned(it, if retain { Effect::Retain } else { Effect::Delete })));
        Ok(Plan { resources, is_interrupted: self.state.phase.is_in_progress() })
    }

    /// A value that is not known yet may turn out as it was, unless it `is_certain` to come from a new resource.
    fn planned_update(
        &self,
        old: &Resource,
        new: &Resource,
        policy: UpdateReplacePolicy,
        is_certain: bool,
    ) -> Result<Option<Planned>> {
        let schema = self.types.registered(&new.type_name)?;
        let mut difference = Difference::between(schema, &told_of(schema, old, new), new);
        for (change, replacement) in &mut difference.changes {
            if !is_certain && change.old.is_some() && change.new.as_ref().is_some_and(|value| value == UNKNOWN) {
                *replacement = Replacement::Conditional.min(*replacement);
            }
        }
        let hidden = secrecy::hidden(schema, &(&old.no_echo | &new.no_echo));
        let changes = difference.changes.iter().map(|(change, replacement)| {
            let (path, [old, new]) = self.secrecy.change(change, &hidden);
            let new = new.map(|text| text.replace(&format!("\"{UNKNOWN}\""), UNKNOWN));
            PlannedChange { path, old, new, replacement: *replacement }
        });
        let (may_replace, retains) =
            (difference.replacement() != Replacement::Never, policy == UpdateReplacePolicy::Retain);
        let is_respelt = difference.changes.is_empty() && old.properties != new.properties;
        let notes = [
            (difference.changes_stack_tags, "the stack's tags change"),
            (old.is_unsettled, "its last update failed"),
            (is_respelt, "only the order or spelling of its properties changes"),
            (may_replace && retains, "the old resource is retained"),
            (may_replace && !retains && schema.deletes_before_replacing(), "the old resource is deleted first"),
        ];
        Ok(difference.is_work.then(|| Planned {
            changes: changes.collect(),
            notes: notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect(),
            ..planned(new, Effect::Update(difference.replacement()))
        }))
    }
}

fn planned(resource: &Resource, effect: Effect) -> Planned {
    let (logical_id, type_name) = (resource.logical_id.clone(), resource.type_name.clone());
    Planned { logical_id, type_name, effect, changes: Vec::new(), notes: Vec::new() }
}
