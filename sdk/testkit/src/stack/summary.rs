//! What a stack holds, read without a lock and without its types.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;

use super::{
    blueprint::Blueprint,
    journal, no_such_stack,
    secrecy::Secrecy,
    stacks_dir,
    state::{Resource, Texts},
};
use crate::{host::ACCOUNT_ID, package::Workspace};

/// A stack as it was last saved. It is safe to show.
pub struct Summary {
    /// Its ARN.
    pub stack_id: String,
    /// Such as `APPLY_COMPLETE`.
    pub status: &'static str,
    /// Its parameters' values.
    pub parameters: BTreeMap<String, String>,
    /// Its tags.
    pub tags: BTreeMap<String, String>,
    /// Its resources by logical ID, then those that await clean-up, then one that is being worked on.
    pub resources: Vec<Held>,
    /// Its outputs.
    pub outputs: BTreeMap<String, String>,
}

/// A resource that a stack answers for.
pub struct Held {
    /// Its name in the template.
    pub logical_id: String,
    /// Its type.
    pub type_name: String,
    /// Its identifier; empty if Create has not reported one.
    pub physical_id: String,
    /// What is unusual about it, if anything.
    pub note: Option<String>,
}

impl Summary {
    /// Reads the stack called `name`, in `state_dir` or else in the workspace of `manifest_path`.
    pub fn read(name: &str, state_dir: Option<&Path>, manifest_path: Option<&Path>) -> Result<Self> {
        let dir = stacks_dir(state_dir, || Ok(Workspace::find(manifest_path)?.target_dir().into()))?;
        let state = journal::read(&dir, name)?.ok_or_else(|| no_such_stack(name))?;
        let (secrecy, mut parameters, mut tags) = (Secrecy::default(), Texts::new(), Texts::new());
        if let Some(definition) = state.definition() {
            let blueprint = Blueprint::saved(definition)?;
            secrecy.add(&blueprint.no_echo_values());
            (parameters, tags) = (blueprint.shown_parameters(), blueprint.definition.tags);
        }
        // A parameter that is not NoEcho may still be the source of a write-only value.
        state.held().flat_map(Resource::secrets).for_each(|value| secrecy.add(value));

        let held = |it: &Resource, note: Option<String>| Held {
            logical_id: it.logical_id.clone(),
            type_name: it.type_name.clone(),
            physical_id: secrecy.text(it.shown_id()),
            note,
        };
        let live = state.resources.values().map(|it| held(it, it.is_unsettled.then(|| "UPDATE_FAILED".into())));
        let retired = state.retired.iter().map(|it| held(&it.resource, Some("awaits clean-up".into())));
        let pending = state
            .pending
            .iter()
            .map(|it| held(&it.resource, Some(format!("{}_IN_PROGRESS", it.verb.action().as_str()))));
        let shown = |texts: &Texts| texts.iter().map(|(key, text)| (secrecy.text(key), secrecy.text(text))).collect();
        Ok(Self {
            stack_id: state.origin(name, "").stack_id(&state.region, ACCOUNT_ID),
            status: state.phase.status(),
            parameters: shown(&parameters),
            tags: shown(&tags),
            resources: live.chain(retired).chain(pending).collect(),
            outputs: shown(&state.outputs),
        })
    }
}
