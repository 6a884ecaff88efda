//! A template with its parameter values and tags, and what it makes of each resource.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use cfn_resource_schema::{Pointer, Trait, partition, url_suffix};
use serde_json::Value;

use super::{
    Stack,
    secrecy::MASK,
    state::{Definition, Resource, Texts},
};
use crate::{
    host::ACCOUNT_ID,
    template::{self, AttributeUse, DeletionPolicy, Document, Parameters, Pseudo, Resolved, Scope, Template},
};

pub(super) struct Blueprint {
    pub template: Template,
    parameters: Parameters,
    positions: BTreeMap<String, usize>,
    pub definition: Definition,
}

impl Blueprint {
    /// Every parameter needs a value.
    pub fn new(text: &str, source: &str, given: &Texts, previous: &Texts, tags: Texts) -> Result<Self> {
        let template = Template::new(&Document::parse(text, source)?)?;
        Ok(Self::bound(text, template.bind(given, previous)?, template, tags))
    }

    /// A parameter may lack a value, and the properties that use it are left out.
    pub fn lenient(text: &str, given: &Texts, previous: &Texts, tags: Texts) -> Result<Self> {
        let template = Template::new(&Document::parse(text, "the stack's template")?)?;
        Ok(Self::bound(text, template.bind_some(given, previous)?, template, tags))
    }

    pub fn saved(Definition { template, parameters, tags }: &Definition) -> Result<Self> {
        Self::lenient(template, &Texts::new(), parameters, tags.clone())
    }

    fn bound(text: &str, parameters: Parameters, template: Template, tags: Texts) -> Self {
        let positions = template.resources().iter().map(|entry| entry.logical_id.clone()).zip(0..).collect();
        let definition = Definition { template: text.into(), parameters: parameters.values().clone(), tags };
        Self { template, parameters, positions, definition }
    }

    pub fn no_echo_values(&self) -> Value {
        self.parameters.no_echo_values().into()
    }

    pub fn shown_parameters(&self) -> Texts {
        let shown = |name: &String, value: &str| if self.parameters.is_no_echo(name) { MASK } else { value }.to_owned();
        self.definition.parameters.iter().map(|(name, value)| (name.clone(), shown(name, value))).collect()
    }
}

/// What is known of other resources while a template is gone through in dependency order.
#[derive(Default)]
pub(super) struct Known {
    /// By logical ID: the physical ID, and whether it is secret.
    ids: BTreeMap<String, (String, bool)>,
    /// What Read said. `None` is for a resource that is about to change.
    models: BTreeMap<String, Option<Value>>,
}

impl Known {
    pub fn add(&mut self, resource: &Resource) {
        self.ids.insert(resource.logical_id.clone(), (resource.physical_id.clone(), resource.has_secret_id));
    }

    pub fn expect_change(&mut self, logical_id: &str) {
        self.models.insert(logical_id.into(), None);
    }
}

struct View<'a> {
    stack: &'a Stack,
    known: &'a Known,
    with_secret_ids: bool,
}

impl Scope for View<'_> {
    fn pseudo_parameter(&self, pseudo: Pseudo) -> Option<String> {
        let region = &self.stack.state.region;
        Some(match pseudo {
            Pseudo::AccountId => ACCOUNT_ID.into(),
            Pseudo::Partition => partition(region).into(),
            Pseudo::Region => region.clone(),
            Pseudo::StackId => self.stack.origin("").stack_id(region, ACCOUNT_ID),
            Pseudo::StackName => self.stack.name.clone(),
            Pseudo::UrlSuffix => url_suffix(region).into(),
        })
    }

    fn physical_id(&self, logical_id: &str) -> Option<String> {
        let (id, is_secret) = self.known.ids.get(logical_id)?;
        (self.with_secret_ids || !is_secret).then(|| id.clone())
    }

    fn attribute(&self, logical_id: &str, attribute: &str) -> Option<Value> {
        self.physical_id(logical_id)?;
        let model = self.known.models.get(logical_id)?.as_ref()?;
        Some(attribute_pointer(attribute).select(model).pop().cloned().unwrap_or_default())
    }
}

pub(super) fn attribute_pointer(attribute: &str) -> Pointer {
    Pointer::new(attribute.split('.'))
}

impl Stack {
    /// Reads each known resource whose attributes are used, once.
    pub(super) async fn fetch(&self, uses: &[AttributeUse], known: &mut Known) -> Result<()> {
        for AttributeUse { logical_id, attribute, .. } in uses {
            let is_wanted = known.ids.contains_key(logical_id) && !known.models.contains_key(logical_id);
            let Some(resource) = self.state.resources.get(logical_id).filter(|_| is_wanted) else { continue };
            let problem = |why| anyhow!("cannot get {logical_id}.{attribute}: {why}");
            match self.read(resource).await?.map_err(problem)? {
                Some(model) => known.models.insert(logical_id.clone(), Some(model)),
                None => bail!(problem("Read answered NotFound".into())),
            };
        }
        Ok(())
    }

    /// What a resource is to be, without a physical ID, and the paths of the values that are not known yet.
    pub(super) fn desired(
        &self,
        blueprint: &Blueprint,
        entry: &template::Resource,
        known: &Known,
    ) -> Result<(Resource, Vec<String>)> {
        let Resolved { value, unknown, no_echo } =
            self.resolve(known, |scope| blueprint.template.resolve(entry, &blueprint.parameters, scope))?;
        let write_only = self.types.schema(&entry.type_name)?.pointers(Trait::WriteOnly);
        let resource = Resource {
            logical_id: entry.logical_id.clone(),
            type_name: entry.type_name.clone(),
            physical_id: String::new(),
            has_secret_id: false,
            properties: value,
            no_echo: no_echo.into_iter().collect(),
            write_only: write_only.iter().map(Pointer::to_model_path).collect(),
            stack_tags: blueprint.definition.tags.clone(),
            depends_on: entry.dependencies.iter().cloned().collect(),
            position: blueprint.positions[&entry.logical_id],
            retain_on_delete: entry.deletion_policy != DeletionPolicy::Delete,
            retain_on_rollback: entry.deletion_policy == DeletionPolicy::Retain,
            is_new: true,
            is_unsettled: false,
        };
        self.learn(&resource);
        Ok((resource, unknown))
    }

    /// The outputs as they may be shown.
    pub(super) async fn outputs(&self, blueprint: &Blueprint, known: &mut Known) -> Result<Texts> {
        let mut outputs = Texts::new();
        for output in blueprint.template.outputs() {
            self.fetch(&output.attributes, known).await?;
            let resolve = |scope: &dyn Scope| blueprint.template.resolve_output(output, &blueprint.parameters, scope);
            let Resolved { value, no_echo, .. } = self.resolve(known, resolve)?;
            let text = value.as_str().filter(|_| no_echo.is_empty());
            outputs.insert(output.name.clone(), text.map_or(MASK.into(), |text| self.redact(text)));
        }
        Ok(outputs)
    }

    /// What cannot be known without a secret physical ID is secret too.
    fn resolve(&self, known: &Known, evaluate: impl Fn(&dyn Scope) -> Result<Resolved>) -> Result<Resolved> {
        let mut resolved = evaluate(&View { stack: self, known, with_secret_ids: true })?;
        let public = evaluate(&View { stack: self, known, with_secret_ids: false })?;
        let secret = public.unknown.into_iter().filter(|path| !resolved.unknown.contains(path));
        resolved.no_echo.extend(secret);
        Ok(resolved)
    }
}
