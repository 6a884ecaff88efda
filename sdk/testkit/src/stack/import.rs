//! Takes resources that exist into a stack.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::Identifier;

use super::{
    Stack,
    blueprint::{Blueprint, Known},
    state::{Entry, Resource, Texts},
};
use crate::Misuse;

impl Stack {
    /// Makes `template` the stack's, and adds `resources` by logical ID and primary identifier, all in one step.
    ///
    /// No handler is called, and the stack's other resources stay as they are. Parameters keep their values, and a
    /// new one may have none yet: the properties that use it are left out until an apply gives it one.
    pub async fn import(
        &mut self,
        template: &str,
        resources: &[(String, Identifier)],
        parameters: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.adopt(template, resources, parameters).await.map_err(|error| self.secrecy.error(error))
    }

    /// Fails if [`Self::import`] would for the stack's own sake, because a command on it was interrupted.
    pub fn check_importable(&self) -> Result<()> {
        self.require_settled()
    }

    async fn adopt(&mut self, template: &str, wanted: &[(String, Identifier)], parameters: &Texts) -> Result<()> {
        self.require_settled()?;
        let previous = self.state.applied.clone().unwrap_or_default();
        let blueprint = Blueprint::lenient(template, parameters, &previous.parameters, previous.tags)?;
        self.hide(&blueprint.no_echo_values());
        let entries: BTreeMap<_, _> = blueprint.template.resources().iter().map(|it| (&it.logical_id, it)).collect();
        let mut names: BTreeSet<_> = self.state.resources.keys().collect();
        let mut ids: BTreeSet<_> = self.state.held().map(|it| (&it.type_name, it.physical_id.clone())).collect();
        let mut known = Known::default();
        self.state.resources.values().for_each(|resource| known.add(resource));

        let mut resources = Vec::new();
        for (logical_id, identifier) in wanted {
            let entry = entries.get(logical_id).with_context(|| format!("the template has no {logical_id}"))?;
            let (type_name, physical_id) = (&entry.type_name, identifier.to_physical_id());
            ensure!(identifier.is_primary(), "{logical_id} must be imported by its primary identifier");
            ensure!(names.insert(logical_id), Misuse(format!("the stack has a {logical_id} already")));
            let is_new = ids.insert((type_name, physical_id.clone()));
            ensure!(is_new, Misuse(format!("the stack has {physical_id} already")));
            self.types.require(type_name, self.state.packages.get(type_name)).await?;
            let (desired, unknown) = self.desired(&blueprint, entry, &known)?;
            ensure!(unknown.is_empty(), "{logical_id} cannot be imported with values that are not known yet");
            let has_secret_id = self.secrecy.is_secret_id(self.types.schema(type_name)?, &desired, &physical_id);
            // No handler has been sent the stack's tags.
            resources.push(Resource { physical_id, has_secret_id, is_new: false, stack_tags: Texts::new(), ..desired });
        }
        self.record(Entry::Import { definition: blueprint.definition, packages: self.types.packages(), resources })?;
        self.journal.compact(&self.state)
    }
}
