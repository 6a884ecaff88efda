//! Values for the read-only properties that the placeholder service assigns.

use cfn_resource_schema::{Schema, Trait};
use cfn_resource_testkit::contract::draw;
use serde_json::{Value, json};

/// Enough that two resources of a test run do not meet.
const DIGITS: usize = 12;

/// Each top-level read-only property that can be drawn, with its value as JSON. In an identifier's value, `#` stands
/// for a digit that differs between resources.
pub fn patterns(schema: &Schema) -> Vec<(String, String)> {
    let pattern_of = |pointer: &cfn_resource_schema::Pointer| {
        let [name] = pointer.segments() else { return None };
        let alone = alone(schema, name)?;
        let text = draw(&alone, 0).ok()?.get(name)?.to_string().replace('#', "\\u0023");
        let fits = |pattern: &str| {
            ["1", "5", "9"].iter().all(|digit| {
                let value = serde_json::from_str::<Value>(&pattern.replace('#', digit));
                value.is_ok_and(|value| alone.validate_input(&json!({ name: value })).is_ok())
            })
        };
        let is_identifying = schema.identifiers().iter().flatten().any(|part| part == pointer);
        Some((name.clone(), if is_identifying { with_digits(text, fits) } else { text }))
    };
    schema.pointers(Trait::ReadOnly).iter().filter_map(pattern_of).collect()
}

/// A schema that has only this property, and lets it be set.
fn alone(schema: &Schema, name: &str) -> Option<Schema> {
    let document = schema.document();
    let alone = json!({
        "typeName": schema.type_name(),
        "definitions": document.get("definitions").unwrap_or(&json!({})),
        "properties": { name: document["properties"][name] },
        "required": [name],
        "primaryIdentifier": [format!("/properties/{name}")],
    });
    Schema::new(alone).ok()
}

fn with_digits(mut text: String, fits: impl Fn(&str) -> bool) -> String {
    let only_digits = [format!("\"{}\"", "#".repeat(DIGITS)), "#".repeat(9)];
    if let Some(pattern) = only_digits.into_iter().find(|pattern| fits(pattern)) {
        return pattern;
    }
    let places: Vec<_> = text.rmatch_indices(|it: char| it.is_ascii_alphanumeric()).map(|(at, _)| at).collect();
    for at in places {
        let changed = format!("{}#{}", &text[..at], &text[at + 1..]);
        if changed.matches('#').count() <= DIGITS && fits(&changed) {
            text = changed;
        }
    }
    // An open end, as in `^arn:.+$`, takes more.
    while let Some(start) = text.strip_suffix('"').filter(|_| text.matches('#').count() < DIGITS) {
        let longer = format!("{start}#\"");
        if !fits(&longer) {
            break;
        }
        text = longer;
    }
    text
}
