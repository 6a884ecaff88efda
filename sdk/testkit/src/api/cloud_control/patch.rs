//! Turns the present state and a JSON Patch into the desired state.

use cfn_resource_schema::{Pointer, Schema, Trait, depth};
use json_patch::PatchOperation;
use serde_json::Value;

use super::{input::LONGEST_DOCUMENT, refusal::Refusal};

const DEEPEST: usize = 100;

pub(super) fn desired_state(schema: &Schema, present: &Value, patch: &[PatchOperation]) -> Result<Value, Refusal> {
    let mut desired = apply(present.clone(), patch)?;
    if !desired.is_object() {
        return Err(Refusal::invalid("the patch leaves no JSON object"));
    }
    schema.coerce(&mut desired);
    let is_changed = |pointer: &&Pointer| pointer.select(present) != pointer.select(&desired);
    // What a list's items have cannot be told from the items coming and going.
    let mut read_only = schema.pointers(Trait::ReadOnly).iter().filter(|it| !it.segments().contains(&"*".into()));
    if let Some(pointer) = read_only.find(is_changed) {
        return Err(Refusal::invalid(format!("{} is read-only", pointer.to_model_path())));
    }
    // Read never shows a write-only value, so giving one is no sign of a change.
    let mut shown = desired.clone();
    schema.strip(Trait::WriteOnly, &mut shown);
    if let Some((pointer, _)) = schema.touching(Trait::CreateOnly, &schema.changes(present, &shown)) {
        return Err(Refusal::new("NotUpdatable", format!("{} is create-only", pointer.to_model_path())));
    }
    Ok(desired)
}

/// A short patch can double the state at each step, or nest it without end, so each is looked at first.
fn apply(mut state: Value, patch: &[PatchOperation]) -> Result<Value, Refusal> {
    let mut carried = 0;
    for (index, operation) in patch.iter().enumerate() {
        let value = match operation {
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            PatchOperation::Copy(copy) => state.pointer(copy.from.as_str()),
            PatchOperation::Move(moved) => state.pointer(moved.from.as_str()),
            PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
        };
        carried += value.map_or(0, |value| value.to_string().len());
        if carried > 4 * LONGEST_DOCUMENT || operation.path().count() + value.map_or(0, depth) > DEEPEST {
            return Err(Refusal::invalid("the patch makes the state too large or too deeply nested"));
        }
        json_patch::patch(&mut state, std::slice::from_ref(operation)).map_err(|error| {
            Refusal::invalid(format!("operation {index} of the patch failed at {}: {}", error.path, error.kind))
        })?;
    }
    Ok(state)
}
