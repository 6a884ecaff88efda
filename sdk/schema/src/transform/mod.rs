//! `propertyTransform`: what a service makes of a value that it was given.

mod alternatives;
#[cfg(feature = "transform")]
mod expression;
#[cfg(not(feature = "transform"))]
mod expression {
    pub(super) fn evaluate(_: &str, _: &serde_json::Value) -> Result<Option<serde_json::Value>, String> {
        Err("`cfn-resource-schema` was built without its `transform` feature".into())
    }
}

use alternatives::alternatives;
use serde_json::Value;

use crate::{Change, Path, Pointer, Schema, Step, pattern::Pattern, pointer::EVERY, scalar};

impl Schema {
    /// As [`Self::unmet`], without the differences that the schema's `propertyTransform` explains.
    ///
    /// An expression that cannot be evaluated leaves its difference standing. The second list says why.
    /// Evaluating any takes the crate's `transform` feature.
    pub fn unmet_after_transforms(&self, asked: &Value, observed: &Value) -> (Vec<Change>, Vec<String>) {
        let (mut expected, mut reasons) = (asked.clone(), Vec::new());
        let to_do = self.to_do(observed, asked);
        for (name, source) in self.document()["propertyTransform"].as_object().into_iter().flatten() {
            let explained = match (name.parse::<Pointer>(), source.as_str()) {
                (Ok(pointer), Some(source)) => {
                    Transform { schema: self, pointer, source, asked, observed }.apply(&to_do, &mut expected)
                }
                _ => Err("it must map a pointer such as /properties/Name to a string".into()),
            };
            reasons.extend(explained.err().map(|why| format!("the propertyTransform of {name} is not applied: {why}")));
        }
        let unmet = self.unmet(&expected, observed);
        reasons.retain(|_| !unmet.is_empty());
        (unmet, reasons)
    }
}

struct Transform<'a> {
    schema: &'a Schema,
    pointer: Pointer,
    source: &'a str,
    asked: &'a Value,
    observed: &'a Value,
}

impl Transform<'_> {
    /// Respells in `expected` each differing value that the transform explains.
    fn apply(&self, to_do: &[Change], expected: &mut Value) -> Result<(), String> {
        let (mut alternatives, mut outcome) = (alternatives(self.source), Ok(()));
        for (site, parent) in sites(&self.pointer, self.asked) {
            let Some(change) = to_do.iter().find(|change| overlap(&change.path, &site)) else { continue };
            let (context, mut is_explained) = (self.context(parent), false);
            // One that failed is dropped, so that a slow one is waited for once.
            alternatives.retain(|source| {
                is_explained
                    || expression::evaluate(source, &context)
                        .map(|result| is_explained = result.is_some_and(|it| self.adopt(it, &site, change, expected)))
                        .map_err(|why| outcome = Err(why))
                        .is_ok()
            });
        }
        outcome
    }

    /// What an expression can name: the property, its siblings, and its way from the top, as in `Secret.KeyId`.
    fn context(&self, parent: &Value) -> Value {
        let (mut context, top) = (parent.clone(), &self.pointer.segments()[0]);
        if let Some(members) = context.as_object_mut().filter(|_| self.source.contains(top)) {
            members.entry(top).or_insert_with(|| self.asked[top].clone());
        }
        context
    }

    /// Puts `result` in the place of the value at `site`, if the service shows it.
    fn adopt(&self, result: Value, site: &Path, change: &Change, expected: &mut Value) -> bool {
        if result.is_null() || result.is_array() || result.is_object() {
            let mut trial = expected.clone();
            put(&mut trial, site, result);
            let fits = !self.schema.to_do(self.observed, &trial).iter().any(|left| overlap(&left.path, site));
            if fits {
                *expected = trial;
            }
            return fits;
        }
        // An item of an unordered list may have found no partner yet, and then any item may be the one.
        let shown = if change.path == *site { change.old.iter().collect() } else { self.pointer.select(self.observed) };
        // AWS's own schemas give regular expressions as results, such as `arn:.+?:key/` and an ID.
        let pattern = result.as_str().map(|text| Pattern::new(&format!("^(?:{text})$")));
        let matches =
            |value: &Value| pattern.as_ref().zip(value.as_str()).is_some_and(|(p, v)| p.is_match(v) == Ok(true));
        let equal = shown.iter().find(|value| ***value == result || scalar::equal(value, &result));
        let found = equal.or_else(|| shown.iter().find(|value| matches(value)));
        found.map(|value| put(expected, site, (*value).clone())).is_some()
    }
}

/// The path of each value that `pointer` names, with what holds it: an expression names a property's siblings.
fn sites<'v>(pointer: &Pointer, model: &'v Value) -> Vec<(Path, &'v Value)> {
    let mut level = vec![(Path::default(), model, model)];
    for segment in pointer.segments() {
        let mut next = Vec::new();
        for (path, _, parent) in level {
            let items = parent.as_array().into_iter().flatten().enumerate().map(|(i, item)| (Step::Index(i), item));
            let members = parent.as_object().into_iter().flatten().map(|(key, value)| (Step::Key(key.clone()), value));
            let named =
                items.chain(members).filter(|(step, _)| segment == EVERY || *step == Step::Key(segment.clone()));
            next.extend(named.map(|(step, value)| (Path([path.steps(), &[step]].concat()), parent, value)));
        }
        level = next;
    }
    level.into_iter().map(|(path, parent, _)| (path, parent)).collect()
}

fn overlap(a: &Path, b: &Path) -> bool {
    a.steps().iter().zip(b.steps()).all(|(a, b)| a == b)
}

/// Null stands for no value.
fn put(model: &mut Value, site: &Path, value: Value) {
    if let Some(place) = model.pointer_mut(&site.to_string()) {
        *place = value;
        if place.is_null() {
            crate::drop_nulls(model);
        }
    }
}
