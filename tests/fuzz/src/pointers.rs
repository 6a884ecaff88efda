//! Pointers and physical IDs, on `{"schema", "old", "new", "texts"}`. Each text is tried as both.

use cfn_resource_schema::{Identifier, Pointer, Schema};
use serde_json::Value;

pub fn check(input: &Value) {
    let (model, schema) = (&input["old"], Schema::new(input["schema"].clone()).ok());
    for text in input["texts"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        let pointer = text.parse().unwrap_or_else(|_| Pointer::in_model(text));
        spell(&pointer);
        walk(&pointer, model);
        let Some(schema) = &schema else { continue };
        let _ = schema.resolves(&pointer);
        for change in schema.changes(model, &input["new"]) {
            assert!(!pointer.covers(&change.path) || change.touches(&pointer), "a covered change does not touch");
        }
        schema.parse_physical_id(text).inspect(|id| read_back(schema, id));
    }
    if let Some(schema) = &schema {
        let mut model = model.clone();
        schema.coerce(&mut model);
        let _ = schema.additional_identifiers(&model);
        schema.identify(&model).filter(|_| schema.validate_output(&model).is_ok()).inspect(|id| read_back(schema, id));
    }
}

fn spell(pointer: &Pointer) {
    // `/` is the whole model, so these two have no spelling of their own.
    if !pointer.segments().is_empty() && pointer.segments() != [""] {
        assert_eq!(pointer.to_string().parse().as_ref(), Ok(pointer), "a pointer does not read back");
        assert_eq!(Pointer::in_model(&pointer.to_model_path()), *pointer, "a path does not read back");
    }
}

fn walk(pointer: &Pointer, model: &Value) {
    let mut changed = model.clone();
    pointer.remove(&mut changed);
    assert_eq!(changed == *model, pointer.segments().is_empty() || pointer.select(model).is_empty(), "removal");
    assert!(pointer.segments().is_empty() || pointer.select(&changed).is_empty(), "a value outlived its removal");

    let marker = Value::from("marker");
    pointer.set(&mut changed, marker.clone());
    assert!(pointer.select(&changed).contains(&&marker), "what was set is not selected");
}

/// Identifiers are compared as CloudFormation compares them: as text.
fn read_back(schema: &Schema, id: &Identifier) {
    // The linter refuses identifiers that hold one another or name many values.
    let pointers = &schema.identifiers()[0];
    let overlap = |(index, one): (usize, &Pointer)| {
        let rest = pointers.iter().enumerate().filter(|(other, _)| *other != index);
        one.segments().contains(&"*".into())
            || rest.into_iter().any(|(_, it)| it.segments().starts_with(one.segments()))
    };
    if pointers.iter().enumerate().any(overlap) {
        return;
    }
    assert_eq!(schema.identify(&schema.model_of(id)).as_ref(), Some(id), "a model loses its identifier");
    let read = schema.parse_physical_id(&id.to_physical_id());
    assert_eq!(read.map(|id| id.to_string()), Some(id.to_string()), "a physical ID does not read back");
}
