//! `overrides.json`: the values to use in place of drawn ones.

use cfn_resource_schema::{Pointer, Schema};
use serde_json::{Value, json};

/// One section of the file, with outer paths before inner ones.
#[derive(Default)]
pub(super) struct Overrides(Vec<(Pointer, Value)>);

impl Overrides {
    /// The sections for Create and Update, or what is wrong with the file.
    pub(super) fn sections(file: &Value, schema: &Schema) -> Result<[Self; 2], String> {
        let mut keys = file.as_object().into_iter().flat_map(|sections| sections.keys());
        if let Some(key) = keys.find(|key| !["CREATE", "UPDATE"].contains(&key.as_str())) {
            return Err(format!("has the key {key}; only CREATE and UPDATE are allowed"));
        }
        let section = |name| {
            let Some(section) = file.get(name) else { return Ok(Self::default()) };
            let mut entries = Vec::new();
            for (path, value) in section.as_object().ok_or(format!("must have an object under {name}"))? {
                let pointer = Pointer::in_model(path);
                if pointer.segments().is_empty() || !schema.resolves(&pointer) {
                    return Err(format!("sets {path}, which is no property of the schema"));
                }
                entries.push((pointer, value.clone()));
            }
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            Ok(Self(entries))
        };
        Ok([section("CREATE")?, section("UPDATE")?])
    }

    pub(super) fn at(&self, path: &[String]) -> Option<&Value> {
        self.0.iter().find(|(pointer, _)| pointer.segments() == path).map(|(_, value)| value)
    }

    /// Whether an overridden value lies at, above or below `path`.
    pub(super) fn touch(&self, path: &[String]) -> bool {
        self.0.iter().any(|(pointer, _)| pointer.segments().iter().zip(path).all(|(a, b)| a == b))
    }

    pub(super) fn apply(&self, model: &mut Value) {
        for (pointer, value) in &self.0 {
            let place = pointer.segments().iter().fold(&mut *model, |place, segment| {
                if let (Some(items), Ok(index)) = (place.as_array_mut(), segment.parse::<usize>()) {
                    let index = index.min(items.len());
                    items.resize(items.len().max(index + 1), Value::Null);
                    return &mut place[index];
                }
                if !place.is_object() {
                    *place = json!({});
                }
                &mut place[segment]
            });
            *place = value.clone();
        }
    }
}
