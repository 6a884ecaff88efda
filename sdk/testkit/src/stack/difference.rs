//! What it takes to turn a resource into what a template wants.

pub use cfn_resource_schema::Replacement;
use cfn_resource_schema::{Action, Change, Pointer, Schema, Trait};
use serde_json::Value;

use super::state::Resource;

pub(super) struct Difference {
    pub changes: Vec<(Change, Replacement)>,
    pub changes_stack_tags: bool,
    /// Whether a handler has to hear of it.
    pub is_work: bool,
}

impl Difference {
    pub fn between(schema: &Schema, old: &Resource, new: &Resource) -> Self {
        let can_update = schema.has_handler(Action::Update);
        // A stack plans from its templates, without a look at the resource.
        let changes =
            schema.replacements(&as_received(schema, &old.properties), &as_received(schema, &new.properties), None);
        let can_retag = is_taggable(schema) && schema.document()["tagging"]["tagUpdatable"] != false;
        let changes_stack_tags = can_update && can_retag && old.stack_tags != new.stack_tags;
        let is_respelt = can_update && (old.is_unsettled || old.properties != new.properties);
        Self { is_work: !changes.is_empty() || changes_stack_tags || is_respelt, changes, changes_stack_tags }
    }

    pub fn replacement(&self) -> Replacement {
        self.changes.iter().map(|(_, replacement)| *replacement).max().unwrap_or(Replacement::Never)
    }
}

/// A schema that says nothing of tagging is taggable if it has the usual property.
pub(super) fn is_taggable(schema: &Schema) -> bool {
    let document = schema.document();
    let declared = document["tagging"]["taggable"].as_bool().or(document["taggable"].as_bool());
    declared.unwrap_or_else(|| document["properties"].get("Tags").is_some())
}

pub(super) fn as_received(schema: &Schema, properties: &Value) -> Value {
    let mut model = properties.clone();
    schema.coerce(&mut model);
    model
}

/// `old`, with the create-only values that it was imported without. To be told one is no reason to replace it.
pub(super) fn told_of(schema: &Schema, old: &Resource, new: &Resource) -> Resource {
    let create_only = schema.pointers(Trait::CreateOnly);
    let is_fixed = |path: &Pointer| {
        !schema.has_handler(Action::Update) || create_only.iter().any(|it| path.segments().starts_with(it.segments()))
    };
    let mut old = old.clone();
    fill_lacking(&mut old, new, is_fixed);
    old
}

/// Gives `resource` the `wanted` ones of the values that it was imported without, as `other` has them.
pub(super) fn fill_lacking(resource: &mut Resource, other: &Resource, wanted: impl Fn(&Pointer) -> bool) {
    for path in resource.no_echo.iter().filter(|path| wanted(&Pointer::in_model(path))) {
        if let (Some(value), Some((parent, _))) = (other.properties.pointer(path), path.rsplit_once('/'))
            && let Some(Value::Object(parent)) = resource.properties.pointer_mut(parent)
            && let Some(key) = Pointer::in_model(path).segments().last()
        {
            parent.entry(key).or_insert_with(|| value.clone());
        }
    }
}
