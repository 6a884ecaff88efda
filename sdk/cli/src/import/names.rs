//! Logical IDs: made from what people call a resource, and the same whatever order resources are found in.

use std::collections::{HashMap, HashSet};

use cfn_resource_schema::{Identifier, Schema, Trait};
use heck::ToUpperCamelCase;
use serde_json::Value;

use super::wanted::Found;
use crate::hash::sha256;

/// Leaves room for a suffix within CloudFormation's 255 characters.
const LONGEST_STEM: usize = 180;
const SUFFIX_LENGTH: usize = 6;

/// A logical ID that may be taken, and text that no other thing has.
pub struct Wish {
    stem: String,
    identity: String,
}

impl Wish {
    pub fn of_resource(schema: &Schema, found: &Found) -> Self {
        let (kind, identity) = (schema.type_name().rsplit("::").next().unwrap_or_default(), found.id.unambiguous());
        let name = words(&name_of(schema, found).unwrap_or_default());
        let stem = match name.chars().next() {
            None => format!("{kind}{}", suffix(&identity)),
            Some('0'..='9') => format!("{kind}{name}"),
            Some(_) => name,
        };
        Self::new(stem, identity)
    }

    /// For the parameter behind the property at `path`.
    pub fn of_parameter(logical_id: &str, path: &str) -> Self {
        Self::new(format!("{logical_id}{}", words(path)), format!("{logical_id}{path}"))
    }

    fn new(mut stem: String, identity: String) -> Self {
        stem.truncate(LONGEST_STEM);
        Self { stem, identity }
    }
}

/// The logical IDs in use, which resources and parameters share.
pub struct Names(HashSet<String>);

impl Names {
    pub fn new(taken: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(taken.into_iter().map(Into::into).collect())
    }

    /// A logical ID for each wish. A stem that is taken or wanted twice gets a hash of the identity.
    pub fn grant(&mut self, wishes: &[Wish]) -> Vec<String> {
        let mut demand: HashMap<&str, usize> = HashMap::new();
        wishes.iter().for_each(|wish| *demand.entry(&wish.stem).or_default() += 1);
        let grant = |Wish { stem, identity }: &Wish| {
            if demand[stem.as_str()] == 1 && self.0.insert(stem.clone()) {
                return stem.clone();
            }
            let mut seed = identity.clone();
            loop {
                let name = format!("{stem}{}", suffix(&seed));
                if !demand.contains_key(name.as_str()) && self.0.insert(name.clone()) {
                    return name;
                }
                seed.push('+');
            }
        };
        wishes.iter().map(grant).collect()
    }
}

fn suffix(identity: &str) -> String {
    sha256(identity)[..SUFFIX_LENGTH].to_uppercase()
}

/// An identifier that someone chose, or else the property `Name`.
fn name_of(schema: &Schema, Found { id, model }: &Found) -> Option<String> {
    let read_only = schema.pointers(Trait::ReadOnly);
    let is_chosen = |id: &Identifier| schema.identifiers()[id.index].iter().any(|part| !read_only.contains(part));
    let chosen = std::iter::once(id.clone()).chain(schema.additional_identifiers(model)).find(is_chosen);
    let name = model.get("Name").and_then(Value::as_str).map(str::to_owned);
    chosen.map(|id| id.to_string()).or(name)
}

/// A logical ID has only ASCII letters and digits.
fn words(text: &str) -> String {
    text.replace(|it: char| !it.is_ascii_alphanumeric(), " ").to_upper_camel_case()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_and_do_not_depend_on_order() {
        let grant = |labels: &[&str]| {
            let wishes: Vec<_> = labels.iter().map(|label| Wish::new(words(label), (*label).into())).collect();
            Names::new(["Taken"]).grant(&wishes)
        };
        let (long, twin) = ("x".repeat(300), grant(&["a-b", "a_b"]).remove(0));
        let mut labels = vec!["main rules", "a-b", "a_b", "taken", &long, &twin];
        let names = grant(&labels);
        assert_eq!((names[0].as_str(), names[4].len()), ("MainRules", LONGEST_STEM));
        assert!(names[1].starts_with("AB") && names[3].starts_with("Taken") && names[3] != "Taken", "{names:?}");
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), labels.len());
        labels.reverse();
        assert!(grant(&labels).iter().rev().eq(&names));
    }
}
