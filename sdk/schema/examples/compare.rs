//! Times the comparison of two shuffled sets: `cargo run --release -p cfn-resource-schema --example compare`.

use std::time::Instant;

use cfn_resource_schema::{Change, Schema, SchemaError};
use serde_json::{Value, json};

type Compare = fn(&Schema, &Value, &Value) -> Vec<Change>;

fn rule(i: usize) -> Value {
    json!({ "Name": format!("rule-{i}"), "Port": i % 1000, "Action": "allow" })
}

/// No field tells these apart: each value is shared by a tenth of the items, or by more.
fn look_alike(i: usize) -> Value {
    json!({ "A": i % 10, "B": i / 10 % 10, "C": i / 100 % 10, "D": i / 1000 % 10, "E": i / 10_000, "Action": "allow" })
}

fn identical(_: usize) -> Value {
    rule(0)
}

fn set(size: usize, item: fn(usize) -> Value, edit: Option<(&str, &str)>, seed: u64) -> Value {
    let mut items: Vec<usize> = (0..size).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut items);
    let edited = |mut item: Value| {
        edit.into_iter().for_each(|(key, value)| item[key] = value.into());
        item
    };
    json!({ "Rules": items.into_iter().map(item).map(edited).collect::<Value>() })
}

fn main() -> Result<(), SchemaError> {
    let rule_schema = json!({ "type": "object", "properties": { "Action": {}, "Mode": {} } });
    let schema = Schema::new(json!({
        "typeName": "Example::Test::Firewall",
        "properties": { "Id": {}, "Rules": { "type": "array", "insertionOrder": false, "items": rule_schema } },
        "primaryIdentifier": ["/properties/Id"],
    }))?;
    let cases = [
        ("equal", Schema::changes as Compare, None, 0),
        ("one field changed in each", Schema::changes, Some(("Action", "deny")), 1),
        ("a default added to each", Schema::unmet, Some(("Mode", "auto")), 0),
    ];
    println!("| Items | Second set | 10,000 | 100,000 | Ratio |\n|---|---|---|---|---|");
    for (kind, item) in [("Distinct", rule as fn(_) -> _), ("Near-identical", look_alike), ("Identical", identical)] {
        for (case, compare, edit, changes_per_item) in cases {
            let [small, large] = [10_000, 100_000].map(|size| {
                let (old, new) = (set(size, item, None, 1), set(size, item, edit, 2));
                let time = |_| {
                    let start = Instant::now();
                    assert_eq!(compare(&schema, &old, &new).len(), size * changes_per_item);
                    start.elapsed().as_secs_f64() * 1000.0
                };
                (0..3).map(time).fold(f64::INFINITY, f64::min)
            });
            println!("| {kind} | {case} | {small:.0} ms | {large:.0} ms | {:.0} |", large / small);
        }
    }
    Ok(())
}
