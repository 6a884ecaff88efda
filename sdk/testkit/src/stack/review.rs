//! All that is checked of a template before any change.

use anyhow::{Result, bail, ensure};
use cfn_resource_schema::{Action, Pointer, Schema, Trait, Violation};
use serde_json::Value;

use super::{
    Input, Stack,
    blueprint::{Blueprint, Known, attribute_pointer},
    difference::as_received,
    secrecy::overlap,
    state::Texts,
    types::not_found,
};
use crate::{Misuse, template::AttributeUse};

const MAX_TAGS: usize = 50;
const MAX_TAG_KEY: usize = 128;
const MAX_TAG_VALUE: usize = 256;

impl Stack {
    /// Checks `input` against the stack and the types' schemas, and hosts the types.
    pub(super) async fn review(&mut self, input: &Input) -> Result<Blueprint> {
        let previous = self.state.definition().cloned().unwrap_or_default();
        let kept = previous.tags.into_iter().filter(|(key, _)| !input.removed_tags.contains(key));
        let tags = kept.chain(input.tags.clone()).collect();
        check_tags(&tags)?;
        let blueprint = Blueprint::new(&input.template, &input.source, &input.parameters, &previous.parameters, tags)?;
        self.find_types(&blueprint).await?;
        let template = &blueprint.template;
        let at = |line: usize, problem: String| Misuse(format!("{}:{line}: {problem}", input.source));

        let of_resources = template.resources().iter().flat_map(|it| &it.attributes);
        for used in of_resources.chain(template.outputs().iter().flat_map(|it| &it.attributes)) {
            let owner = template.resources().iter().find(|it| it.logical_id == used.logical_id);
            let Some(owner) = owner else { continue };
            check_attribute(self.types.schema(&owner.type_name)?, used).map_err(|problem| at(used.line, problem))?;
        }
        for entry in template.resources() {
            let (name, type_name) = (&entry.logical_id, &entry.type_name);
            let schema = self.types.schema(type_name)?;
            if let Some(lacking) = [Action::Create, Action::Delete].into_iter().find(|it| !schema.has_handler(*it)) {
                bail!(at(entry.type_line, format!("{type_name} has no {} handler", lacking.name())));
            }
            if let Some(held) = self.state.held().find(|it| it.logical_id == *name && it.type_name != *type_name) {
                let problem = format!("{name} is a {} and cannot change its type; rename it", held.type_name);
                bail!(at(entry.type_line, problem));
            }
            let (resource, unknown) = self.desired(&blueprint, entry, &Known::default())?;
            validate(schema, &resource.properties, &unknown).map_err(|it| at(entry.line, format!("{name}: {it}")))?;
        }
        self.start().await?;
        self.hide(&blueprint.no_echo_values());
        Ok(blueprint)
    }

    /// Builds the template's types, and refuses one that is foreign.
    async fn find_types(&mut self, blueprint: &Blueprint) -> Result<()> {
        self.hide(&blueprint.no_echo_values());
        let (mut entries, source) = (Vec::from_iter(blueprint.template.resources()), blueprint.template.file_name());
        // What can be refused without a build goes first.
        entries.sort_by_key(|entry| super::types::could_be_ours(&entry.type_name));
        for entry in entries {
            let (line, type_name) = (entry.type_line, &entry.type_name);
            let is_found = self.types.find(type_name, self.state.packages.get(type_name)).await?;
            ensure!(is_found, Misuse(format!("{source}:{line}: {}", not_found(type_name))));
        }
        Ok(())
    }
}

fn check_attribute(schema: &Schema, AttributeUse { logical_id, attribute, .. }: &AttributeUse) -> Result<(), String> {
    let (pointer, read_only) = (attribute_pointer(attribute), schema.pointers(Trait::ReadOnly));
    let is_read_only = read_only.iter().any(|it| pointer.segments().starts_with(it.segments()));
    if is_read_only && schema.resolves(&pointer) && schema.has_handler(Action::Read) {
        return Ok(());
    }
    let names: Vec<_> = read_only.iter().map(|it| it.segments().join(".")).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    Err(format!(
        "{logical_id}.{attribute} is no attribute; the read-only properties of {} are: {names}",
        schema.type_name()
    ))
}

/// Holds properties to the schema, except for what depends on the values that are not known yet.
pub(super) fn validate(schema: &Schema, properties: &Value, unknown: &[String]) -> Result<(), Violation> {
    let is_open = |violation: &Violation| {
        let at = Pointer::in_model(&violation.path.to_string());
        unknown.iter().any(|path| overlap(Pointer::in_model(path).segments(), at.segments()))
    };
    // Validation ends at the first violation. So one pass has the unknown values, and one does without them.
    let filled = with_values_at(properties, unknown, "");
    [schema.validate_input(&as_received(schema, &filled)), schema.validate_output(&as_received(schema, properties))]
        .into_iter()
        .find(|outcome| outcome.as_ref().is_err_and(|violation| !is_open(violation)))
        .unwrap_or(Ok(()))
}

pub(super) fn with_values_at(properties: &Value, paths: &[String], text: &str) -> Value {
    let mut filled = properties.clone();
    for path in paths {
        if let Some(value) = filled.pointer_mut(path) {
            *value = text.into();
        }
    }
    filled
}

fn check_tags(tags: &Texts) -> Result<()> {
    ensure!(tags.len() <= MAX_TAGS, Misuse(format!("a stack can have at most {MAX_TAGS} tags")));
    for (key, value) in tags {
        let fits = |text: &str, limit| (1..=limit).contains(&text.chars().count());
        let rule = format!("needs a key of 1 to {MAX_TAG_KEY} characters and a value of 1 to {MAX_TAG_VALUE}");
        ensure!(fits(key, MAX_TAG_KEY) && fits(value, MAX_TAG_VALUE), Misuse(format!("the tag {key:?} {rule}")));
        ensure!(
            !key.to_lowercase().starts_with("aws:"),
            Misuse(format!("the tag {key:?} has the reserved prefix aws:"))
        );
    }
    Ok(())
}
