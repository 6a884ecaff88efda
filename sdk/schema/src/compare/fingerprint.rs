//! Hashes that agree wherever meanings do. They only find candidates: the comparison has the last word.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::place::Place;
use crate::scalar;

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn of_scalar(value: &Value) -> u64 {
    match value {
        Value::Number(number) => scalar::as_integer(number).map_or_else(|| hash(number), hash),
        other => hash(other),
    }
}

/// Visits each property that counts, normalised. One that only repeats its default does not count.
fn each_member<'s>(place: Place<'s>, object: &Value, mut visit: impl FnMut(&str, Place<'s>, &Value)) {
    let shape = place.shape(object);
    for (key, value) in object.as_object().into_iter().flatten() {
        let member = shape.member(key);
        let Some(value) = member.read(Some(value)).filter(|_| !member.is_ignored()) else { continue };
        if member.read(None).is_none_or(|default| !super::is_same(member, &default, &value)) {
            visit(key, member, &value);
        }
    }
}

/// Equal for values that mean the same.
pub(super) fn fingerprint(place: Place, value: &Value) -> u64 {
    match value {
        Value::Object(_) => {
            let mut sum = 1_u64;
            each_member(place, value, |key, member, value| {
                sum = sum.wrapping_add(hash((key, fingerprint(member, value))))
            });
            sum
        }
        Value::Array(items) => {
            let shape = place.shape(value);
            let prints = items.iter().map(|item| fingerprint(shape.item(), item));
            if shape.is_unordered() {
                prints.map(hash).fold(2, u64::wrapping_add)
            } else {
                prints.fold(3, |a, b| hash((a, b)))
            }
        }
        scalar => of_scalar(scalar),
    }
}

/// One scalar inside a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Feature {
    /// Of the scalar and its path.
    pub(super) hash: u64,
    /// Of the path alone; `None` inside a list, where one path has many scalars.
    pub(super) path: Option<u64>,
}

/// The features of `value`, sorted. A value that fulfils another has all of its features.
pub(super) fn features(place: Place, value: &Value) -> Vec<Feature> {
    fn collect(place: Place, value: &Value, path: u64, in_list: bool, out: &mut Vec<Feature>) {
        match value {
            // A default that the service added to may differ from the schema's, so such properties are left out.
            Value::Object(_) => each_member(place, value, |key, member, value| {
                if member.default().is_none_or(|default| !default.is_object() && !default.is_array()) {
                    collect(member, value, hash((path, key)), in_list, out);
                }
            }),
            Value::Array(items) => {
                let item = place.shape(value).item();
                items.iter().for_each(|value| collect(item, value, hash(path), true, out));
            }
            scalar => out.push(Feature { hash: hash((path, of_scalar(scalar))), path: (!in_list).then_some(path) }),
        }
    }
    let mut out = Vec::new();
    collect(place, value, 0, false, &mut out);
    out.sort_unstable();
    out.dedup();
    out
}
