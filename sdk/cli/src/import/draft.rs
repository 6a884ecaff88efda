//! The template and the list of resources that an import hands to CloudFormation.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use cfn_resource_schema::{Identifier, Schema};
use cfn_resource_testkit::{
    Misuse,
    template::{DeletionPolicy, Document},
};
use serde::{Deserialize, Serialize};

use super::{
    choose::Chosen,
    files, limits,
    names::{Names, Wish},
};

pub const TEMPLATE_FILE: &str = "template.yaml";
const RESOURCES_FILE: &str = "resources-to-import.json";

/// An entry of `ResourcesToImport`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Entry {
    pub resource_type: String,
    pub logical_resource_id: String,
    pub resource_identifier: BTreeMap<String, String>,
}

pub struct Draft {
    /// The stack's template, with the additions.
    pub template: String,
    /// Each addition, with its primary identifier.
    pub entries: Vec<(Entry, Identifier)>,
    /// The new parameters.
    parameters: Vec<String>,
    before: Document,
}

impl Draft {
    pub fn new(schema: &Schema, before: Document, chosen: &[Chosen]) -> Result<Self> {
        let logical_ids = before.logical_ids().into_iter().map(|(logical_id, _)| logical_id);
        let mut names = Names::new(logical_ids.chain(before.parameter_names()));
        let wishes: Vec<_> = chosen.iter().map(|one| Wish::of_resource(schema, &one.found)).collect();
        let named: BTreeMap<_, _> = names.grant(&wishes).into_iter().zip(chosen).collect();

        let (mut after, mut entries, mut parameters) = (before.clone(), Vec::new(), Vec::new());
        for (logical_id, Chosen { found, properties }) in named {
            let paths: Vec<_> = properties.secrets.iter().map(|secret| secret.path.to_string()).collect();
            let wishes: Vec<_> = paths.iter().map(|path| Wish::of_parameter(&logical_id, path)).collect();
            let references: Vec<_> = paths.into_iter().zip(names.grant(&wishes)).collect();
            for ((path, name), secret) in references.iter().zip(&properties.secrets) {
                let type_name = if secret.is_list { "CommaDelimitedList" } else { "String" };
                after.add_parameter(name, type_name, true, &format!("The present value of {path} in {logical_id}"))?;
                parameters.push(name.clone());
            }
            let (type_name, known) = (schema.type_name(), &properties.known);
            after.add_resource(&logical_id, type_name, DeletionPolicy::Retain, known, &references)?;
            entries.push((Entry::new(schema, logical_id, &found.id), found.id.clone()));
        }
        limits::check_template(&after, entries.len(), before.to_yaml().len(), before.parameter_names().len())?;
        Ok(Self { template: after.to_yaml(), entries, parameters, before })
    }

    /// Writes both files. Those of an import that the stack has taken in are simply replaced.
    pub fn write(&self, folder: &Path) -> Result<()> {
        files::write(folder, TEMPLATE_FILE, &self.template, |old| old == self.before.to_yaml().as_bytes())?;
        let entries: Vec<_> = self.entries.iter().map(|(entry, _)| entry).collect();
        files::write(folder, RESOURCES_FILE, &(serde_json::to_string_pretty(&entries)? + "\n"), |old| {
            let is_imported = |entry: &Entry| self.before.has_name(&entry.logical_resource_id);
            serde_json::from_slice::<Vec<Entry>>(old).is_ok_and(|entries| entries.iter().all(is_imported))
        })
    }

    /// Says which new parameters are not `given`, if any. Fails if another one is.
    pub fn missing_parameters(&self, given: &BTreeMap<String, String>) -> Result<Option<String>> {
        // The stray key is not quoted: it may be a part of a secret.
        let added = if self.parameters.is_empty() { "none".into() } else { self.parameters.join(", ") };
        ensure!(
            given.keys().all(|name| self.parameters.contains(name)),
            Misuse(format!("an import sets only the parameters that it adds, and this one adds {added}"))
        );
        let missing = self.parameters.iter().filter(|name| !given.contains_key(*name));
        let options: String = missing.map(|name| format!("\n  --parameter {name}=...")).collect();
        let why = "the present write-only values, which Read does not show and an update may write";
        Ok((!options.is_empty()).then(|| format!("{why}:{options}")))
    }
}

impl Entry {
    fn new(schema: &Schema, logical_resource_id: String, id: &Identifier) -> Self {
        let keys = schema.identifiers()[0].iter().map(|pointer| pointer.segments().join("/"));
        let values = id.parts.iter().map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned));
        let resource_identifier = keys.zip(values).collect();
        Self { resource_type: schema.type_name().into(), logical_resource_id, resource_identifier }
    }
}
