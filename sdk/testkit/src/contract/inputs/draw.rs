//! Draws whole models that fit a schema.

use anyhow::Result;
use cfn_resource_schema::{Action, Pointer, Schema, Step, Trait};
use serde_json::Value;

use super::{overrides::Overrides, values::Drawer};
use crate::Misuse;

const ATTEMPTS: usize = 24;
/// How many models to search for values that differ from those of Create.
const DONORS: usize = 8;

/// A model that fits `schema` and has no read-only value. The same seed gives the same model.
///
/// An optional property that cannot be drawn is left out; a required one is an error that names it.
pub fn draw(schema: &Schema, seed: u64) -> Result<Value> {
    let overrides = Overrides::default();
    valid_model(&mut Drawer::new(schema, &overrides, seed), schema, &overrides)
}

/// A model to create, and one to update it to that differs wherever an Update may change it.
pub(super) fn draw_pair(schema: &Schema, overrides: &Overrides, seed: u64) -> Result<(Value, Value)> {
    let mut drawer = Drawer::new(schema, overrides, seed);
    let create = valid_model(&mut drawer, schema, overrides)?;
    let mut update = create.clone();
    let fixed = fixed_pointers(schema);
    for _ in (0..DONORS).filter(|_| schema.has_handler(Action::Update)) {
        let Ok(mut donor) = valid_model(&mut drawer, schema, overrides) else { break };
        for pointer in &fixed {
            match pointer.select(&create).pop() {
                Some(value) => pointer.set(&mut donor, value.clone()),
                None => pointer.remove(&mut donor),
            }
        }
        for (name, value) in donor.as_object().into_iter().flatten() {
            if update.get(name) == create.get(name) && create.get(name).is_some_and(|old| old != value) {
                update[name] = value.clone();
                if schema.validate_input(&update).is_err() {
                    update[name] = create[name].clone();
                }
            }
        }
    }
    Ok((create, update))
}

/// What an Update must leave alone. A list with such a value in its items is left alone as a whole.
fn fixed_pointers(schema: &Schema) -> Vec<Pointer> {
    let replacing = [Trait::CreateOnly, Trait::ConditionalCreateOnly].into_iter().flat_map(|t| schema.pointers(t));
    let whole = |pointer: &Pointer| Pointer::new(pointer.segments().iter().take_while(|segment| *segment != "*"));
    replacing.chain(&schema.identifiers()[0]).map(whole).collect()
}

fn valid_model(drawer: &mut Drawer, schema: &Schema, overrides: &Overrides) -> Result<Value> {
    let mut first_failure = None;
    for attempt in 0..ATTEMPTS {
        let model = drawer.model(attempt >= ATTEMPTS / 2).and_then(|mut model| {
            overrides.apply(&mut model);
            schema.coerce(&mut model);
            prune(model, schema, overrides)
        });
        match model {
            Ok(model) => return Ok(model),
            Err(failure) => drop(first_failure.get_or_insert(failure)),
        }
    }
    let failure = first_failure.unwrap_or_default();
    Err(Misuse(format!("cannot draw {failure}; give it a valid value in overrides.json, or write input files")).into())
}

/// Removes what breaks the schema, and then whatever required it, until the model fits.
fn prune(mut model: Value, schema: &Schema, overrides: &Overrides) -> Result<Value, String> {
    let mut first_failure = None;
    while let Err(violation) = schema.validate_input(&model) {
        let failure = first_failure.get_or_insert_with(|| format!("{}: it {}", violation.path, violation.rule));
        let segment = |step: &Step| match step {
            Step::Key(key) => key.clone(),
            Step::Index(index) => index.to_string(),
        };
        let mut path: Vec<String> = violation.path.steps().iter().map(segment).collect();
        loop {
            if overrides.touch(&path) {
                return Err(format!("{}: it {}", violation.path, violation.rule));
            }
            let last = path.pop().ok_or_else(|| failure.clone())?;
            let parent = model.pointer_mut(&Pointer::new(&path).to_model_path());
            if parent.and_then(Value::as_object_mut).is_some_and(|map| map.remove(&last).is_some()) {
                break;
            }
        }
    }
    Ok(model)
}
