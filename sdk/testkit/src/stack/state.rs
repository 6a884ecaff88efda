//! What a stack remembers, and the steps by which that changes. This is the stored format.

use std::collections::{BTreeMap, BTreeSet};

use cfn_resource_schema::{Action, Pointer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Origin;

pub(super) type Texts = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    /// The last part of the stack's ID.
    pub instance: String,
    pub region: String,
    pub phase: Phase,
    /// What was last applied in full.
    pub applied: Option<Definition>,
    /// What is being applied.
    pub target: Option<Definition>,
    /// The package that serves each type.
    pub packages: Texts,
    /// By logical ID.
    pub resources: BTreeMap<String, Resource>,
    /// Resources that no logical ID leads to any more, and that are yet to be cleaned up.
    pub retired: Vec<Retired>,
    /// The operation that a handler may have been sent.
    pub pending: Option<Pending>,
    /// As they may be shown.
    pub outputs: Texts,
    /// Whether its resources were reached through `--endpoint-url`, if that is known.
    pub has_endpoint_url: Option<bool>,
    /// By type name.
    #[serde(default)]
    pub type_settings: BTreeMap<String, TypeSettings>,
}

/// What is kept of a type configuration. The rest may be secret.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TypeSettings {
    pub is_configured: bool,
    pub context_table: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Phase {
    Applying,
    CleaningUp,
    Applied,
    RollingBack,
    RolledBack,
    RollbackFailed,
    Imported,
    Deleting,
    DeleteFailed,
}

impl Phase {
    pub fn status(self) -> &'static str {
        match self {
            Self::Applying => "APPLY_IN_PROGRESS",
            Self::CleaningUp => "CLEANUP_IN_PROGRESS",
            Self::Applied => "APPLY_COMPLETE",
            Self::RollingBack => "ROLLBACK_IN_PROGRESS",
            Self::RolledBack => "ROLLBACK_COMPLETE",
            Self::RollbackFailed => "ROLLBACK_FAILED",
            Self::Imported => "IMPORT_COMPLETE",
            Self::Deleting => "DELETE_IN_PROGRESS",
            Self::DeleteFailed => "DELETE_FAILED",
        }
    }

    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Applying | Self::CleaningUp | Self::RollingBack | Self::Deleting)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Definition {
    pub template: String,
    pub parameters: Texts,
    pub tags: Texts,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Resource {
    pub logical_id: String,
    pub type_name: String,
    /// Empty until Create reports one.
    pub physical_id: String,
    /// The template's, resolved.
    pub properties: Value,
    /// Whether a `NoEcho` value went into the physical ID.
    pub has_secret_id: bool,
    /// The paths in `properties` that a `NoEcho` value went into, or is yet to go into after an import.
    pub no_echo: BTreeSet<String>,
    /// The schema's paths of write-only values, so that they can be hidden without the schema.
    pub write_only: Vec<String>,
    /// The stack's tags, as the handler was last sent them.
    pub stack_tags: Texts,
    pub depends_on: BTreeSet<String>,
    /// Its place in its template's dependency order.
    pub position: usize,
    pub retain_on_delete: bool,
    /// Whether a rollback of its creation keeps it.
    pub retain_on_rollback: bool,
    /// Made by the apply that is under way.
    pub is_new: bool,
    /// An Update failed, so it may differ from `properties`.
    pub is_unsettled: bool,
}

impl Resource {
    /// Its write-only values, and those that a `NoEcho` value went into.
    pub fn secrets(&self) -> impl Iterator<Item = &Value> {
        let write_only = self.write_only.iter().flat_map(|path| Pointer::in_model(path).select(&self.properties));
        write_only.chain(self.no_echo.iter().filter_map(|path| self.properties.pointer(path)))
    }

    pub fn shown_id(&self) -> &str {
        if self.has_secret_id { super::secrecy::MASK } else { &self.physical_id }
    }

    pub fn is_retained(&self) -> bool {
        if self.is_new { self.retain_on_rollback } else { self.retain_on_delete }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Retired {
    pub resource: Resource,
    pub retain: bool,
    /// Replaced by the apply that is under way, so a rollback brings it back.
    pub is_restorable: bool,
}

/// All that it takes to send an operation's latest event again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pending {
    pub verb: Verb,
    pub token: String,
    /// What it is to become, or what is to be deleted.
    pub resource: Resource,
    /// For a Create that replaces: whether the old resource is to be kept.
    pub retain_replaced: bool,
    pub callback: Option<Callback>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Verb {
    Create,
    Update,
    Delete,
}

impl Verb {
    pub fn action(self) -> Action {
        match self {
            Self::Create => Action::Create,
            Self::Update => Action::Update,
            Self::Delete => Action::Delete,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Callback {
    pub model: Value,
    pub context: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Ending {
    Succeeded,
    Failed,
    /// `NotUpdatable`: nothing was changed.
    Refused,
}

/// One step. Each is one line of the journal, so it happens whole or not at all.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Entry {
    Begin {
        target: Definition,
        packages: Texts,
    },
    Start(Pending),
    /// A Create reported its physical ID.
    Identified {
        physical_id: String,
        is_secret: bool,
    },
    Progress(Callback),
    End(Ending),
    /// A change that no handler need hear of.
    Put(Resource),
    /// Brings back the resource that the one with this logical ID replaced.
    Restore(String),
    /// Lets go of a resource without deleting it.
    Forget {
        logical_id: String,
        physical_id: String,
    },
    /// The target is reached, and there is no way back.
    Commit {
        outputs: Texts,
    },
    Import {
        definition: Definition,
        packages: Texts,
        resources: Vec<Resource>,
    },
    Outputs(Texts),
    Phase(Phase),
}

impl State {
    pub fn new(region: String) -> Self {
        let digits = format!("{:032x}", fastrand::u128(..));
        Self {
            instance: [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-"),
            region,
            phase: Phase::RolledBack,
            applied: None,
            target: None,
            packages: Texts::new(),
            resources: BTreeMap::new(),
            retired: Vec::new(),
            pending: None,
            outputs: Texts::new(),
            has_endpoint_url: None,
            type_settings: BTreeMap::new(),
        }
    }

    pub fn origin(&self, name: &str, logical_id: &str) -> Origin {
        Origin { stack_name: name.into(), stack_instance: self.instance.clone(), logical_id: logical_id.into() }
    }

    /// Every resource that the stack answers for.
    pub fn held(&self) -> impl Iterator<Item = &Resource> {
        let retired = self.retired.iter().map(|retired| &retired.resource);
        self.resources.values().chain(retired).chain(self.pending.iter().map(|pending| &pending.resource))
    }

    /// The latest definition that was not given up.
    pub fn definition(&self) -> Option<&Definition> {
        self.target.as_ref().filter(|_| self.phase == Phase::Applying).or(self.applied.as_ref())
    }

    pub fn restorable(&self, logical_id: &str) -> Option<usize> {
        self.retired.iter().position(|it| it.is_restorable && it.resource.logical_id == logical_id)
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Begin { target, packages } => {
                (self.phase, self.target) = (Phase::Applying, Some(target));
                self.packages.extend(packages);
            }
            Entry::Start(pending) => self.pending = Some(pending),
            Entry::Identified { physical_id, is_secret } => {
                if let Some(Pending { resource, .. }) = &mut self.pending {
                    (resource.physical_id, resource.has_secret_id) = (physical_id, is_secret);
                }
            }
            Entry::Progress(callback) => self.pending.iter_mut().for_each(|it| it.callback = Some(callback.clone())),
            Entry::End(ending) => self.pending.take().into_iter().for_each(|pending| self.end(pending, ending)),
            Entry::Put(resource) => drop(self.put(resource)),
            Entry::Restore(logical_id) => {
                let original = self.restorable(&logical_id).map(|index| self.retired.remove(index).resource);
                original.and_then(|original| self.put(original)).into_iter().for_each(|new| self.discard(new));
            }
            Entry::Forget { logical_id, physical_id } => self.forget(&logical_id, &physical_id),
            Entry::Commit { outputs } => {
                (self.phase, self.applied, self.outputs) = (Phase::CleaningUp, self.target.take(), outputs);
                self.close();
            }
            Entry::Import { definition, packages, resources } => {
                (self.phase, self.applied) = (Phase::Imported, Some(definition));
                self.packages.extend(packages);
                resources.into_iter().for_each(|resource| drop(self.put(resource)));
            }
            Entry::Outputs(outputs) => self.outputs = outputs,
            Entry::Phase(phase) => {
                self.phase = phase;
                if matches!(phase, Phase::RolledBack | Phase::RollbackFailed) {
                    // What is left of a failed rollback is the stack from now on.
                    self.target = None;
                    self.close();
                }
            }
        }
    }

    fn end(&mut self, Pending { verb, mut resource, retain_replaced, .. }: Pending, ending: Ending) {
        match (verb, ending) {
            (Verb::Create, Ending::Succeeded) => match self.put(resource) {
                Some(old) if old.is_new => self.discard(old),
                Some(resource) => {
                    let is_restorable = self.phase == Phase::Applying;
                    self.retired.push(Retired { resource, retain: retain_replaced, is_restorable });
                }
                None => {}
            },
            (Verb::Create, _) if !resource.physical_id.is_empty() => self.discard(resource),
            (Verb::Update, Ending::Succeeded | Ending::Failed) => {
                resource.is_unsettled = ending == Ending::Failed;
                self.put(resource);
            }
            (Verb::Delete, Ending::Succeeded) => self.forget(&resource.logical_id, &resource.physical_id),
            _ => {}
        }
        if ending == Ending::Failed && self.phase == Phase::Applying {
            self.phase = Phase::RollingBack;
        }
    }

    fn put(&mut self, resource: Resource) -> Option<Resource> {
        self.resources.insert(resource.logical_id.clone(), resource)
    }

    fn discard(&mut self, resource: Resource) {
        self.retired.push(Retired { retain: resource.is_retained(), resource, is_restorable: false });
    }

    /// A retired resource goes first: the live one may have the same IDs.
    fn forget(&mut self, logical_id: &str, physical_id: &str) {
        let is_it = |it: &Resource| it.logical_id == logical_id && it.physical_id == physical_id;
        match self.retired.iter().rposition(|retired| is_it(&retired.resource)) {
            Some(index) => drop(self.retired.remove(index)),
            None if self.resources.get(logical_id).is_some_and(is_it) => drop(self.resources.remove(logical_id)),
            None => {}
        }
    }

    fn close(&mut self) {
        self.resources.values_mut().for_each(|resource| resource.is_new = false);
        self.retired.iter_mut().for_each(|retired| retired.is_restorable = false);
    }
}
