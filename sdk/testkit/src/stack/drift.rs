//! Compares what Read says with what the template asked for.

use anyhow::Result;
use cfn_resource_schema::{Pointer, Schema, Trait};
use serde_json::Value;

use super::{
    Stack, secrecy,
    state::{Resource, Texts},
};
use crate::report::Difference;

/// How one resource stands. It is safe to show.
pub struct Drift {
    /// Its name in the template.
    pub logical_id: String,
    /// Its identifier.
    pub physical_id: String,
    /// What Read showed.
    pub finding: Finding,
}

/// What Read showed of a resource.
pub enum Finding {
    /// It is as the template says.
    InSync,
    /// It differs at these paths. The notes say why a `propertyTransform` could not be applied.
    Modified(Vec<Difference>, Vec<String>),
    /// It is gone.
    Deleted,
    /// Read failed for this reason, so nothing is known.
    Unknown(String),
}

impl Stack {
    /// Reads every resource, and changes nothing.
    pub async fn drift(&mut self) -> Result<Vec<Drift>> {
        self.read_all().await.map_err(|error| self.secrecy.error(error))
    }

    async fn read_all(&mut self) -> Result<Vec<Drift>> {
        self.require_existing()?;
        self.require_settled()?;
        self.start().await?;
        let mut drifts = Vec::new();
        for resource in self.state.resources.values() {
            let finding = match self.read(resource).await? {
                Ok(Some(actual)) => self.compare(resource, actual)?,
                Ok(None) => Finding::Deleted,
                Err(reason) => Finding::Unknown(self.redact(&reason)),
            };
            let physical_id = self.redact(resource.shown_id());
            drifts.push(Drift { logical_id: resource.logical_id.clone(), physical_id, finding });
        }
        Ok(drifts)
    }

    fn compare(&self, resource: &Resource, mut actual: Value) -> Result<Finding> {
        let schema = self.types.schema(&resource.type_name)?;
        let expected = super::difference::as_received(schema, &resource.properties);
        schema.coerce(&mut actual);
        schema.strip(Trait::WriteOnly, &mut actual);
        drop_stack_tags(schema, &resource.stack_tags, &expected, &mut actual);
        // Where the schema gives no type, a template's 1 is sent as "1", and Read may show either.
        let as_sent = self.types.driver(&resource.type_name)?.as_received(&actual);
        let [exact, textual] = [actual, as_sent].map(|actual| schema.unmet_after_transforms(&expected, &actual));
        let (changes, notes) = if textual.0.len() < exact.0.len() { textual } else { exact };
        if changes.is_empty() {
            return Ok(Finding::InSync);
        }
        let hidden = secrecy::hidden(schema, &resource.no_echo);
        let differences = changes.iter().map(|change| self.secrecy.change(change, &hidden));
        Ok(Finding::Modified(
            differences.map(|(path, [expected, found])| Difference { path, expected, found }).collect(),
            notes.iter().map(|note| self.redact(note)).collect(),
        ))
    }
}

/// Removes from `actual` the tags that the stack, and not the template, put there.
fn drop_stack_tags(schema: &Schema, stack_tags: &Texts, expected: &Value, actual: &mut Value) {
    let declared = schema.document()["tagging"]["tagProperty"].as_str().and_then(|pointer| pointer.parse().ok());
    let path = declared.unwrap_or(Pointer::new(["Tags"])).to_model_path();
    let is_own = |key: &str| match expected.pointer(&path) {
        Some(Value::Array(tags)) => tags.iter().any(|tag| tag["Key"] == key),
        tags => tags.is_some_and(|tags| tags.get(key).is_some()),
    };
    let is_the_stacks = |key: &str, value: &Value| {
        !is_own(key) && (key.starts_with("aws:") || stack_tags.get(key).is_some_and(|tag| value == tag))
    };
    match actual.pointer_mut(&path) {
        Some(Value::Array(tags)) => tags.retain(|tag| !is_the_stacks(tag["Key"].as_str().unwrap_or(""), &tag["Value"])),
        Some(Value::Object(tags)) => tags.retain(|key, value| !is_the_stacks(key, value)),
        _ => {}
    }
}
