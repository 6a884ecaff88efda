//! Takes a stack to a template, or back to the one before.
//!
//! Both ways are one walk, which compares each resource with what it should be. So it can start over after a kill.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{
    Input, Stack,
    blueprint::{Blueprint, Known},
    difference::{Difference, Replacement, fill_lacking, is_taggable, told_of},
    operate::Outcome,
    review::validate,
    state::{Entry, Phase, Resource, Texts, Verb},
};
use crate::template::{self, UpdateReplacePolicy};

impl Stack {
    /// Creates or updates the stack, and returns its outputs as they may be shown. A failure is rolled back.
    ///
    /// What an interrupted command left is taken up first.
    pub async fn apply(&mut self, input: &Input) -> Result<Texts> {
        let applied = async {
            let blueprint = self.review(input).await?;
            let outcome = self.change(&blueprint).await;
            let compacted = self.journal.compact(&self.state);
            outcome.and(compacted)
        };
        applied.await.map_err(|error| self.secrecy.error(error))?;
        Ok(self.state.outputs.clone())
    }

    async fn change(&mut self, blueprint: &Blueprint) -> Result<()> {
        // A failure has turned the phase to RollingBack, or is met again below.
        let _outcome = self.resume().await?;
        if self.state.phase == Phase::RollingBack {
            self.roll_back("finishing an interrupted rollback").await?;
        }
        self.record(Entry::Begin { target: blueprint.definition.clone(), packages: self.types.packages() })?;
        self.tell_phase("");
        match self.advance(blueprint).await {
            Ok(outputs) => self.record(Entry::Commit { outputs })?,
            // The host itself failed, so what came of the operation is not known.
            Err(error) if self.state.pending.is_some() => return Err(error),
            Err(error) => {
                let reason = format!("{error:#}");
                match self.roll_back(&reason).await? {
                    None => bail!("stack {} was rolled back: {reason}", self.name),
                    Some(problem) => bail!("stack {} failed: {reason}\nits rollback failed too: {problem}", self.name),
                }
            }
        }
        let left = self.clean_up_after(Some(blueprint)).await?;
        self.record(Entry::Phase(Phase::Applied))?;
        self.tell_phase("");
        ensure!(left.is_empty(), "the template is applied, but {}; apply it again to retry", not_deleted(&left));
        Ok(())
    }

    async fn advance(&mut self, blueprint: &Blueprint) -> Result<Texts> {
        let mut known = Known::default();
        for entry in blueprint.template.resources() {
            self.settle(blueprint, entry, &mut known).await.with_context(|| entry.logical_id.clone())?;
        }
        self.outputs(blueprint, &mut known).await
    }

    /// Goes back as far as it can. Returns what kept it from going all the way.
    async fn roll_back(&mut self, reason: &str) -> Result<Option<String>> {
        self.record(Entry::Phase(Phase::RollingBack))?;
        self.tell_phase(reason);
        let blueprint = self.state.applied.as_ref().map(Blueprint::saved).transpose()?;
        let (mut known, mut problem) = (Known::default(), None);
        if let Some(blueprint) = &blueprint {
            for entry in blueprint.template.resources() {
                if self.state.restorable(&entry.logical_id).is_some() {
                    self.record(Entry::Restore(entry.logical_id.clone()))?;
                }
                match self.settle(blueprint, entry, &mut known).await {
                    Err(error) if self.state.pending.is_some() => return Err(error),
                    Err(error) => drop(problem.get_or_insert(format!("{}: {error:#}", entry.logical_id))),
                    Ok(()) => {}
                }
            }
            // A resource that was deleted and made again has new values. If they cannot be read, the old ones stay.
            if let (None, Ok(outputs)) = (&problem, self.outputs(blueprint, &mut known).await) {
                self.record(Entry::Outputs(outputs))?;
            }
        }
        // A resource that could not go back may still use the new ones.
        if problem.is_none() {
            let left = self.clean_up_after(blueprint.as_ref()).await?;
            problem = (!left.is_empty()).then(|| not_deleted(&left));
        }
        self.record(Entry::Phase(if problem.is_some() { Phase::RollbackFailed } else { Phase::RolledBack }))?;
        self.tell_phase("");
        Ok(problem)
    }

    async fn clean_up_after(&mut self, blueprint: Option<&Blueprint>) -> Result<Vec<String>> {
        let entries = blueprint.into_iter().flat_map(|it| it.template.resources());
        self.clean_up(&entries.map(|entry| entry.logical_id.as_str()).collect()).await
    }

    /// Makes one resource what the template says, and known to those that depend on it.
    async fn settle(&mut self, blueprint: &Blueprint, entry: &template::Resource, known: &mut Known) -> Result<()> {
        let outcome = async {
            self.fetch(&entry.attributes, known).await?;
            let (desired, unknown) = self.desired(blueprint, entry, known)?;
            ensure!(unknown.is_empty(), "it refers to a resource that does not exist");
            if self.state.phase == Phase::Applying {
                validate(self.types.schema(&entry.type_name)?, &desired.properties, &[])?;
            }
            let retain_replaced = entry.update_replace_policy == UpdateReplacePolicy::Retain;
            let outcome = match self.state.resources.get(&entry.logical_id).cloned() {
                Some(old) => self.modify(old, desired, retain_replaced).await?,
                None => self.operate(Verb::Create, desired, false).await?,
            };
            outcome.map_err(|failure| anyhow!(failure.reason))
        };
        let outcome = outcome.await;
        self.state.resources.get(&entry.logical_id).into_iter().for_each(|resource| known.add(resource));
        outcome
    }

    async fn modify(&mut self, held: Resource, mut desired: Resource, retain_replaced: bool) -> Result<Outcome> {
        // After a failed rollback, the template to go back to may be older than the resource.
        ensure!(held.type_name == desired.type_name, "it is a {} and cannot change its type", held.type_name);
        let (schema, is_forward) = (self.types.registered(&held.type_name)?, self.state.phase == Phase::Applying);
        // A rollback cannot put back a value that the stack was never told.
        fill_lacking(&mut desired, &held, |_| true);
        let old = told_of(schema, &held, &desired);
        let difference = Difference::between(schema, &old, &desired);
        let deletes_first = schema.deletes_before_replacing();
        let (physical_id, has_secret_id) = (old.physical_id.clone(), old.has_secret_id);
        let mut in_place = Resource { physical_id, has_secret_id, is_new: old.is_new, ..desired.clone() };
        in_place.has_secret_id |= self.secrecy.is_secret_id(schema, &in_place, &in_place.physical_id);
        if !difference.is_work {
            if is_taggable(schema) {
                in_place.stack_tags = old.stack_tags;
            }
            return if in_place == held { Ok(Ok(())) } else { self.record(Entry::Put(in_place)).map(Ok) };
        }
        if old != held {
            self.record(Entry::Put(old.clone()))?;
        }
        if difference.replacement() != Replacement::Always {
            // A rollback never gives up a resource that the update kept.
            let may_replace = is_forward && difference.replacement() == Replacement::Conditional;
            match self.operate(Verb::Update, in_place, false).await? {
                Err(failure) if failure.is_not_updatable && may_replace => {}
                outcome => return Ok(outcome),
            }
        }
        self.tell(&old.logical_id, "UPDATE_IN_PROGRESS", "the change needs a new resource");
        let is_retained = if old.is_new { old.is_retained() } else { retain_replaced };
        if deletes_first
            && !is_retained
            && let Err(failure) = self.delete(&old).await?
        {
            return Ok(Err(failure));
        }
        self.operate(Verb::Create, desired, retain_replaced).await
    }
}

fn not_deleted(logical_ids: &[String]) -> String {
    format!("{} could not be deleted", logical_ids.join(", "))
}
