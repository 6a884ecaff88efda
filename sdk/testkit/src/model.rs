//! Puts identifiers into models and takes them out.

use cfn_resource_schema::{Identifier, Schema};
use serde_json::Value;

/// The part of `model` that is its primary identifier or, failing that, its first additional one.
pub fn key_of(schema: &Schema, model: &Value) -> Option<Value> {
    (0..schema.identifiers().len()).find_map(|index| schema.identify_by(index, model)).map(|id| schema.model_of(&id))
}

/// Reads an identifier as Cloud Control does: the primary one as text, or any one as a JSON object.
pub fn parse_identifier(schema: &Schema, text: &str) -> Option<Identifier> {
    let Ok(mut model @ Value::Object(_)) = serde_json::from_str(text) else { return schema.parse_physical_id(text) };
    schema.coerce(&mut model);
    let mut all = (0..schema.identifiers().len()).filter_map(|index| schema.identify_by(index, &model));
    all.find(|id| schema.model_of(id) == model)
}

/// `model` with `identifier` added, as a stack sends it to Update.
pub fn with_identifier(schema: &Schema, model: &Value, identifier: &Identifier) -> Value {
    let mut model = model.clone();
    schema.set_identifier(identifier, &mut model);
    model
}
