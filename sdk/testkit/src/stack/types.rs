//! Finds, builds and hosts the types that a stack uses.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use cfn_resource_schema::{Schema, check_organization, type_name_parts};
use serde_json::Value;

use super::{Event, Options, state::Texts};
use crate::{Driver, Endpoint, Handler, Host, HostOptions, Misuse, Package, StateDir, host::Site, package::Workspace};

pub(super) struct Types {
    workspace: Workspace,
    /// By type name, as are the next three.
    built: BTreeMap<String, (Package, Handler)>,
    hosts: BTreeMap<String, Host>,
    /// Without the meanings that only the handler knows of.
    registered: BTreeMap<String, Schema>,
    /// What each package names for local runs.
    configurations: BTreeMap<String, Value>,
    sites: BTreeMap<PathBuf, Arc<Site>>,
    pub options: Options,
}

impl Types {
    pub fn new(workspace: Workspace, options: Options) -> Self {
        let (built, hosts, registered, configurations, sites) = Default::default();
        Self { workspace, built, hosts, registered, configurations, sites, options }
    }

    /// Builds the package that the user named, or the one in the current folder, and gives the name of its type.
    pub async fn build_chosen(&mut self) -> Result<String> {
        self.build(self.workspace.package(self.options.package.as_deref())?).await
    }

    /// Builds as few packages as it takes to find a type, and says whether one serves it.
    ///
    /// The one that served it before comes first, since the resources' state is in that package's folder.
    pub async fn find(&mut self, type_name: &str, remembered: Option<&String>) -> Result<bool> {
        if self.built.contains_key(type_name) {
            return Ok(true);
        }
        if !could_be_ours(type_name) {
            return Ok(false);
        }
        let remembered = remembered.and_then(|name| self.workspace.package(Some(name)).ok());
        let named = self.options.package.as_deref().map(|name| self.workspace.package(Some(name))).transpose()?;
        for package in remembered.into_iter().chain(named) {
            if self.build(package).await? == type_name {
                return Ok(true);
            }
        }
        let mut likely = self.workspace.likely_to_serve(type_name);
        if likely.is_empty() {
            likely.extend(self.workspace.package(None));
        }
        for package in likely {
            self.build(package).await?;
        }
        Ok(self.built.contains_key(type_name))
    }

    async fn build(&mut self, package: Package) -> Result<String> {
        if let Some((type_name, _)) = self.built.iter().find(|(_, (built, _))| built.name() == package.name()) {
            return Ok(type_name.clone());
        }
        let handler = package.build(self.options.release).await?;
        let type_name = handler.schema.type_name().to_owned();
        if let Some((first, _)) = self.built.get(&type_name) {
            let (first, second) = (first.name(), package.name());
            bail!(Misuse(format!("both `{first}` and `{second}` implement {type_name}; choose one with -p")));
        }
        self.registered.insert(type_name.clone(), Schema::new(handler.schema.document().clone())?);
        self.configurations.extend(package.type_configuration()?.map(|it| (type_name.clone(), it)));
        self.built.insert(type_name.clone(), (package, handler));
        Ok(type_name)
    }

    /// Starts a host for each type that is built, in the state folder that `invoke` would use for it.
    pub async fn start(&mut self, region: &str) -> Result<()> {
        for (type_name, (package, handler)) in &self.built {
            if self.hosts.contains_key(type_name) {
                continue;
            }
            if let Some(mut configuration) = self.configuration(&handler.schema) {
                handler.schema.coerce_configuration(&mut configuration);
                let refuse = |violation| Misuse(format!("the type configuration of {type_name}: {violation}"));
                handler.schema.validate_configuration(&configuration).map_err(refuse)?;
            }
            let path = self.options.state_dir.clone().unwrap_or_else(|| package.default_state_dir());
            let site = match self.sites.get(&path) {
                Some(site) => site.clone(),
                None => Site::open(StateDir::open(&path, || (self.options.observe)(Event::Waiting(&path))).await?)?,
            };
            self.sites.insert(path, site.clone());
            let endpoint = self.options.endpoint_url.clone().map(Endpoint::Url).or_else(|| package.service());
            if let Some(Endpoint::Command { argv, .. }) = &endpoint {
                (self.options.observe)(Event::Starting(argv));
            }
            let time_limit = self.options.time_limit;
            let options = HostOptions { endpoint, region: region.into(), time_limit, account: None };
            self.hosts.insert(type_name.clone(), Host::start_at(site, handler.try_clone()?, options).await?);
        }
        Ok(())
    }

    /// Fails unless a type that the stack holds is still in the workspace.
    pub async fn require(&mut self, type_name: &str, remembered: Option<&String>) -> Result<()> {
        ensure!(self.find(type_name, remembered).await?, Misuse(not_found(type_name)));
        Ok(())
    }

    pub fn schema(&self, type_name: &str) -> Result<&Schema> {
        self.built.get(type_name).map(|(_, handler)| &handler.schema).with_context(|| not_found(type_name))
    }

    /// The schema as CloudFormation knows it.
    pub fn registered(&self, type_name: &str) -> Result<&Schema> {
        self.registered.get(type_name).with_context(|| not_found(type_name))
    }

    pub fn host(&self, type_name: &str) -> Result<&Host> {
        self.hosts.get(type_name).with_context(|| not_found(type_name))
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.hosts.values()
    }

    pub fn driver(&self, type_name: &str) -> Result<Driver<'_>> {
        let (host, observe) = (self.host(type_name)?, &self.options.observe);
        let driver = Driver::new(host, self.configuration(host.schema()));
        Ok(driver.observed_by(move |step| observe(Event::Step(host, step))))
    }

    pub fn packages(&self) -> Texts {
        self.built.iter().map(|(type_name, (package, _))| (type_name.clone(), package.name().into())).collect()
    }

    pub fn handlers(&self) -> impl Iterator<Item = &Handler> {
        self.built.values().map(|(_, handler)| handler)
    }

    pub fn configuration(&self, schema: &Schema) -> Option<Value> {
        self.given_configuration(schema).or_else(|| self.configurations.get(schema.type_name()).cloned())
    }

    pub fn given_configuration(&self, schema: &Schema) -> Option<Value> {
        let all = self.options.type_configuration.as_ref()?;
        if all.as_object()?.keys().any(|key| key.contains("::")) {
            return all.get(schema.type_name()).cloned();
        }
        schema.document().get("typeConfiguration").map(|_| all.clone())
    }
}

pub(super) fn could_be_ours(type_name: &str) -> bool {
    type_name_parts(type_name).and_then(|[organization, ..]| check_organization(organization)).is_ok()
}

pub(super) fn not_found(type_name: &str) -> String {
    let hint = if could_be_ours(type_name) { "; if a package here implements it, name that with -p" } else { "" };
    format!("{type_name} is not one of this workspace's types, and a local stack runs no others{hint}")
}
