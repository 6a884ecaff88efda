//! The comparison's laws, on seeded random models whose items are often alike.

use cfn_resource_schema::{Meaning, Pointer, Schema};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    comparison::{paths, set_of},
    object, schema_with,
};

fn for_each_seed(law: impl Fn(&Schema, &mut Rng)) {
    let inner = set_of(object(json!({ "A": {}, "Size": { "default": 0 } })));
    let item = object(json!({ "A": {}, "Size": { "default": 0 }, "Text": {}, "Inner": inner }));
    let mut schema = schema_with(set_of(item), json!({}));
    schema.set_meaning(&Pointer::new(["P", "*", "Text"]), &Meaning::CaseInsensitive);
    (0..1500).for_each(|seed| law(&schema, &mut Rng::with_seed(seed)));
}

fn items(rng: &mut Rng, count: usize, is_outer: bool) -> Value {
    let item = |_| {
        let mut item = json!({});
        for key in ["A", "Size"] {
            if rng.bool() {
                item[key] = rng.u8(..2).into();
            }
        }
        if is_outer && rng.u8(..4) == 0 {
            item["Text"] = ["a", "b"][rng.usize(..2)].into();
        }
        if is_outer && rng.u8(..4) == 0 {
            let count = rng.usize(..3);
            item["Inner"] = items(rng, count, false);
        }
        item
    };
    (0..count).map(item).collect()
}

fn model(rng: &mut Rng, count: usize) -> Value {
    json!({ "P": items(rng, count, true) })
}

/// Shuffles every list, and spells strings and numbers otherwise.
fn respelt(rng: &mut Rng, value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| respelt(rng, item)).collect();
            rng.shuffle(&mut items);
            items.into()
        }
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), respelt(rng, value))).collect(),
        Value::String(text) if rng.bool() => text.to_uppercase().into(),
        Value::Number(number) if rng.bool() => number.as_f64().into(),
        other => other.clone(),
    }
}

/// Tries every way to pair the items of two lists.
fn fulfils(asked: &Value, observed: &Value) -> bool {
    match (asked, observed) {
        (Value::Array(asked), Value::Array(observed)) => match asked.split_first() {
            None => observed.is_empty(),
            Some((first, rest)) => (0..observed.len()).any(|j| {
                let mut others = observed.clone();
                fulfils(first, &others.remove(j)) && fulfils(&rest.into(), &others.into())
            }),
        },
        (Value::Object(asked), Value::Object(observed)) => asked.iter().all(|(key, value)| {
            observed.get(key).map_or(key == "Size" && value == 0, |observed| fulfils(value, observed))
        }),
        _ => asked == observed,
    }
}

#[test]
fn a_model_equals_itself_however_it_is_shuffled_and_spelt() {
    for_each_seed(|schema, rng| {
        let a = model(rng, 6);
        for b in [a.clone(), respelt(rng, &a)] {
            assert_eq!((schema.changes(&a, &b), schema.unmet(&a, &b)), (vec![], vec![]), "{a} {b}");
        }
    });
}

#[test]
fn equality_is_symmetric_survives_respelling_and_implies_fulfilment() {
    for_each_seed(|schema, rng| {
        let count = rng.usize(1..3);
        let (a, b) = (model(rng, count), model(rng, count));
        let is_equal = schema.changes(&a, &b).is_empty();
        assert_eq!(schema.changes(&b, &a).is_empty(), is_equal, "{a} {b}");
        assert_eq!(schema.changes(&respelt(rng, &a), &respelt(rng, &b)).is_empty(), is_equal, "{a} {b}");
        assert!(!is_equal || schema.unmet(&a, &b).is_empty(), "{a} {b}");
    });
}

#[test]
fn an_edit_is_found_at_its_path() {
    for_each_seed(|schema, rng| {
        let mut old = model(rng, 5);
        (0..5).for_each(|i| old["P"][i]["Name"] = i.into());
        let (mut new, i, key) = (respelt(rng, &old), rng.usize(..5), ["A", "Size", "Text"][rng.usize(..3)]);
        new["P"][i][key] = "edited".into();
        assert_eq!(paths(schema.changes(&old, &new)), [format!("/P/{i}/{key}")], "{old} {new}");
    });
}

#[test]
fn unmet_agrees_with_trying_every_pairing() {
    for_each_seed(|schema, rng| {
        let observed = model(rng, 5);
        let mut asked = observed.clone();
        for item in asked["P"].as_array_mut().unwrap() {
            item.as_object_mut().unwrap().retain(|_, _| rng.bool());
            if rng.u8(..5) == 0 {
                item[["A", "Size"][rng.usize(..2)]] = rng.u8(..2).into();
            }
        }
        let is_met = schema.unmet(&respelt(rng, &asked), &observed).is_empty();
        assert_eq!(is_met, fulfils(&asked, &observed), "{asked} {observed}");
    });
}
