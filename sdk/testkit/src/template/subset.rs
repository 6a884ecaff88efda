//! The templates that a local stack runs.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::document::Document;
use super::expression::Names;
use super::limits::{COUNTED, Excess, bad_name};
use super::node::{Checked, Content, Entry, Node, Problem, refuse};
use super::order::in_dependency_order;
use super::parameter::{Parameter, Parameters};
use super::resolve::{NothingKnown, Resolved, Resolver, Scope};
use super::resource::{Output, Resource};
use crate::Misuse;

type Texts = BTreeMap<String, String>;

/// A template that uses only what a local stack supports. Types and attributes are the caller's to check.
#[derive(Clone)]
pub struct Template {
    file_name: String,
    parameters: Vec<Parameter>,
    resources: Vec<Resource>,
    outputs: Vec<Output>,
}

impl Template {
    /// Refuses, by name and line, the first thing in `document` that is wrong or not supported.
    ///
    /// What was added to the document has no line of its own. Parse [`Document::to_yaml`]'s result to give it one.
    pub fn new(document: &Document) -> Result<Self> {
        Self::compile(&document.tree(), &document.file_name).map_err(|problem| problem.in_file(&document.file_name))
    }

    fn compile(root: &Node, file_name: &str) -> Checked<Self> {
        root.entries().iter().try_for_each(check_section)?;
        check_no_null(root, root.line)?;
        check_names(root)?;
        let declared = |section| root.section(section).iter().map(Entry::name).collect();
        let names = Names { parameters: declared("Parameters"), resources: declared("Resources") };
        if let Some(entry) = root.section("Resources").iter().find(|entry| names.parameters.contains(entry.name())) {
            return refuse(entry.key.line, format!("{} names both a parameter and a resource", entry.name()));
        }
        if names.resources.is_empty() {
            return refuse(root.line, "a template needs at least one entry in Resources");
        }
        let resources = root.section("Resources").iter().map(|entry| Resource::new(entry, &names));
        Ok(Self {
            file_name: file_name.into(),
            parameters: root.section("Parameters").iter().map(Parameter::new).collect::<Checked<_>>()?,
            resources: in_dependency_order(resources.collect::<Checked<_>>()?)?,
            outputs: root.section("Outputs").iter().map(|entry| Output::new(entry, &names)).collect::<Checked<_>>()?,
        })
    }

    /// The name that messages give the template, as in `{file_name}:{line}`.
    pub(crate) fn file_name(&self) -> &str {
        &self.file_name
    }

    /// The resources, each after all that it depends on.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// The outputs, in the order written.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// Gives each parameter its `given` value, or else its `previous` one, or else its default, and checks it.
    ///
    /// It also evaluates every resource and output as far as it can, so their mistakes show before any change.
    pub fn bind(&self, given: &Texts, previous: &Texts) -> Result<Parameters> {
        let value =
            |each: &Parameter| given.get(&each.name).or(previous.get(&each.name)).or(each.default.as_ref()).cloned();
        let parameters = self.checked(given, value)?;
        let missing: Vec<_> = self.parameters.iter().filter(|each| parameters.get(&each.name).is_none()).collect();
        if let Some(first) = missing.first() {
            let names: Vec<_> = missing.iter().map(|parameter| parameter.name.as_str()).collect();
            let message = format!("these parameters need a value: {}", names.join(", "));
            return Err(Problem { line: first.line, message }.in_file(&self.file_name));
        }
        self.rehearse(parameters)
    }

    /// As [`Self::bind`], but a parameter that is neither `given` nor `previous` is left without a value.
    pub(crate) fn bind_some(&self, given: &Texts, previous: &Texts) -> Result<Parameters> {
        self.rehearse(self.checked(given, |each| given.get(&each.name).or(previous.get(&each.name)).cloned())?)
    }

    fn checked(&self, given: &Texts, value: impl Fn(&Parameter) -> Option<String>) -> Result<Parameters> {
        if let Some(name) = given.keys().find(|name| self.parameters.iter().all(|known| known.name != **name)) {
            bail!(Misuse(format!("{} has no parameter named {name:?}", self.file_name)));
        }
        let mut parameters = Parameters::default();
        for each in &self.parameters {
            parameters.set(each, value(each)).map_err(|problem| problem.in_file(&self.file_name))?;
        }
        Ok(parameters)
    }

    fn rehearse(&self, parameters: Parameters) -> Result<Parameters> {
        // One resolver, so that one budget covers the whole template.
        let mut resolver = Resolver::new(&parameters, &NothingKnown);
        (self.resources.iter().try_for_each(|resource| resolver.properties(&resource.properties).map(drop)))
            .and_then(|()| self.outputs.iter().try_for_each(|output| resolver.output(&output.value).map(drop)))
            .map_err(|problem| problem.in_file(&self.file_name))?;
        Ok(parameters)
    }

    /// A resource's properties: always an object. One that uses a parameter without a value is left out.
    pub fn resolve(&self, resource: &Resource, parameters: &Parameters, scope: &dyn Scope) -> Result<Resolved> {
        let resolved = Resolver::new(parameters, scope).properties(&resource.properties);
        resolved.map_err(|problem| problem.in_file(&self.file_name))
    }

    /// An output's value: a string, or null if it is not known yet.
    pub fn resolve_output(&self, output: &Output, parameters: &Parameters, scope: &dyn Scope) -> Result<Resolved> {
        Resolver::new(parameters, scope).output(&output.value).map_err(|problem| problem.in_file(&self.file_name))
    }
}

fn check_section(section: &Entry) -> Checked<()> {
    let (name, value) = (section.name(), &section.value);
    match name {
        "Parameters" | "Resources" | "Outputs" | "Metadata" => value.expect_map(name).map(drop),
        "Description" => value.expect_text(name).map(drop),
        "AWSTemplateFormatVersion" if value.written() == Some("2010-09-09") => Ok(()),
        "AWSTemplateFormatVersion" => refuse(value.line, "AWSTemplateFormatVersion must be 2010-09-09"),
        _ => section.unsupported("at the top of a template"),
    }
}

/// `line` is that of the node's key, if it has one: a value that was left out has no place of its own.
fn check_no_null(node: &Node, line: usize) -> Checked<()> {
    match &node.content {
        Content::Map(entries) => entries.iter().try_for_each(|entry| check_no_null(&entry.value, entry.key.line)),
        Content::List(items) => items.iter().try_for_each(|item| check_no_null(item, item.line)),
        Content::Scalar { .. } if node.is_null() => {
            refuse(line, "null values are not allowed in templates; leave it out, or write \"\" for empty text")
        }
        Content::Scalar { .. } => Ok(()),
    }
}

fn check_names(root: &Node) -> Checked<()> {
    for (section, unit, limit) in COUNTED {
        let entries = root.section(section);
        if let Some(excess) = Excess::of(unit, entries.len(), limit) {
            return refuse(entries[limit].key.line, excess.to_string());
        }
        for entry in entries {
            if entry.name().starts_with("Fn::") {
                return entry.unsupported(&format!("in {section}"));
            }
            bad_name(entry.name()).map_or(Ok(()), |why| refuse(entry.key.line, why))?;
        }
    }
    Ok(())
}
