//! A local stack: a test bench that sends the workspace's types what CloudFormation would.
//!
//! It remembers only what a real stack does. Every operation is saved before it is sent, so a command may be killed
//! at any moment, and the next [`Stack::apply`] or [`Stack::destroy`] takes it up again.

mod apply;
mod blueprint;
mod cleanup;
mod difference;
mod drift;
mod import;
mod journal;
mod neighbours;
mod operate;
mod plan;
mod review;
mod secrecy;
mod settings;
mod state;
mod summary;
mod types;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::Value;

use self::{
    blueprint::Blueprint,
    journal::Journal,
    secrecy::Secrecy,
    state::{Entry, Resource, State},
    types::Types,
};
pub use self::{
    difference::Replacement,
    drift::{Drift, Finding},
    journal::check_name,
    plan::{Effect, Plan, Planned, PlannedChange},
    summary::{Held, Summary},
};
use crate::{Driver, Host, HostOptions, Misuse, Origin, StateDir, Step, package::Workspace};

/// Where a stack is kept, and how its types are hosted.
pub struct Options {
    /// One folder for the stack and all its types. Without it each type has its package's, as under `invoke`.
    pub state_dir: Option<PathBuf>,
    /// Where AWS calls go, in place of each package's `service` command. A stack with resources refuses a switch
    /// between the two.
    pub endpoint_url: Option<String>,
    /// The region of a new stack. One that exists refuses any other than its own.
    pub region: Option<String>,
    /// The real time that one invocation may take.
    pub time_limit: Option<Duration>,
    /// A package to look for types in before any other.
    pub package: Option<String>,
    /// The workspace, unless it is that of the current folder.
    pub manifest_path: Option<PathBuf>,
    /// Whether handlers are built with the release profile.
    pub release: bool,
    /// The configuration of every type that takes one, or an object with one for each type name.
    pub type_configuration: Option<Value>,
    /// Told of each event as it happens.
    pub observe: Box<dyn Fn(Event<'_>) + Send + Sync>,
}

/// Something that happens while a stack works.
pub enum Event<'a> {
    /// Another command uses this state folder.
    Waiting(&'a Path),
    /// A package's `service` command starts.
    Starting(&'a [String]),
    /// An invocation ended. Show it through [`report::step`](crate::report::step), which hides secrets.
    Step(&'a Host, &'a Step),
    /// A resource, or the stack, has a new status. It is safe to show.
    Status {
        /// The resource's logical ID, or the stack's name.
        logical_id: &'a str,
        /// Such as `CREATE_COMPLETE`.
        status: &'a str,
        /// The physical ID, or a reason. It may be empty.
        detail: &'a str,
    },
}

/// What to make of a stack.
#[derive(Default)]
pub struct Input {
    /// What errors call the template, such as its file's name.
    pub source: String,
    /// The template's text.
    pub template: String,
    /// Parameter values. Those that are left out keep theirs, or take their defaults.
    pub parameters: BTreeMap<String, String>,
    /// Stack tags to add or overwrite.
    pub tags: BTreeMap<String, String>,
    /// The keys of stack tags to remove.
    pub removed_tags: BTreeSet<String>,
}

/// A stack that no other command can use until this is dropped. Nothing is saved of a new one until it changes.
pub struct Stack {
    name: String,
    exists: bool,
    state: State,
    secrecy: Secrecy,
    types: Types,
    // Dropped last, so that the lock outlasts the handlers.
    journal: Journal,
}

impl Stack {
    /// Locks and reads the stack called `name`, which need not exist. No package is built yet.
    pub fn open(name: &str, options: Options) -> Result<Self> {
        check_name(name)?;
        let workspace = Workspace::find(options.manifest_path.as_deref())?;
        if let Some(dir) = &options.state_dir {
            StateDir::prepare(dir)
                .map_err(|error| Misuse(format!("cannot keep state in {}: {error}", dir.display())))?;
        }
        let dir = stacks_dir(options.state_dir.as_deref(), || Ok(workspace.target_dir().into()))?;
        let journal = Journal::lock(&dir, name)?;
        let saved = journal::read(&dir, name)?;
        let exists = saved.is_some();
        let region = options.region.clone();
        let state = saved.unwrap_or_else(|| State::new(region.clone().unwrap_or(HostOptions::default().region)));
        ensure!(
            region.is_none_or(|region| region == state.region),
            Misuse(format!("stack {name} is in {}; leave out --region, or use another name", state.region))
        );
        let types = Types::new(workspace, options);
        let mut stack = Self { name: name.into(), exists, state, secrecy: Secrecy::default(), types, journal };
        stack.keep_endpoint()?;
        Ok(stack)
    }

    /// Builds and hosts the package that [`Options::package`] names, or that of the current folder.
    ///
    /// Returns the name of its type.
    pub async fn host_chosen_type(&mut self) -> Result<String> {
        let type_name = self.types.build_chosen().await?;
        self.keep_configurations()?;
        self.types.start(&self.state.region).await?;
        Ok(type_name)
    }

    /// A driver for a hosted type, with its configuration. [`Driver::host`] gives the host.
    pub fn driver(&self, type_name: &str) -> Result<Driver<'_>> {
        self.types.driver(type_name)
    }

    /// The text of the template that was last applied or imported.
    pub fn template(&self) -> Option<&str> {
        self.state.applied.as_ref().map(|applied| applied.template.as_str())
    }

    /// The stack's tags.
    pub fn tags(&self) -> BTreeMap<String, String> {
        self.state.applied.as_ref().map(|applied| applied.tags.clone()).unwrap_or_default()
    }

    /// `text` on one line, without the secrets that the stack has met.
    fn redact(&self, text: &str) -> String {
        self.secrecy.text(text)
    }

    fn require_existing(&self) -> Result<()> {
        ensure!(self.exists, no_such_stack(&self.name));
        Ok(())
    }

    fn require_settled(&self) -> Result<()> {
        let (name, phase) = (&self.name, self.state.phase);
        ensure!(
            !phase.is_in_progress(),
            "stack {name} was interrupted in {}; apply or destroy it first",
            phase.status()
        );
        Ok(())
    }

    /// Hosts every type that is built or held, and learns the secrets that the stack holds.
    async fn start(&mut self) -> Result<()> {
        for resource in self.state.held() {
            self.types.require(&resource.type_name, self.state.packages.get(&resource.type_name)).await?;
        }
        self.keep_configurations()?;
        self.types.start(&self.state.region).await?;
        for definition in self.state.applied.iter().chain(&self.state.target) {
            self.hide(&Blueprint::saved(definition)?.no_echo_values());
        }
        self.state.held().for_each(|resource| self.learn(resource));
        Ok(())
    }

    fn learn(&self, resource: &Resource) {
        resource.secrets().for_each(|value| self.hide(value));
        if resource.has_secret_id {
            self.hide(&resource.physical_id.as_str().into());
        }
    }

    fn hide(&self, value: &Value) {
        self.secrecy.add(value);
        self.types.hosts().for_each(|host| host.hide(value));
    }

    fn record(&mut self, entry: Entry) -> Result<()> {
        self.exists = true;
        self.journal.record(&mut self.state, entry)
    }

    fn origin(&self, logical_id: &str) -> Origin {
        self.state.origin(&self.name, logical_id)
    }

    fn tell(&self, logical_id: &str, status: &str, detail: &str) {
        (self.types.options.observe)(Event::Status { logical_id, status, detail: &self.secrecy.text(detail) });
    }

    fn tell_phase(&self, detail: &str) {
        self.tell(&self.name, self.state.phase.status(), detail);
    }
}

/// No package's name starts with a dot, so the default is no package's state folder.
fn stacks_dir(state_dir: Option<&Path>, target_dir: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    match state_dir {
        Some(dir) => Ok(dir.join("stacks")),
        None => Ok(target_dir()?.join("cfn/.stacks")),
    }
}

fn no_such_stack(name: &str) -> Misuse {
    Misuse(format!("there is no local stack {name}; if it was made with --state-dir, give the same one"))
}
