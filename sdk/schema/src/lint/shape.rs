//! Holds a document to the grammar, and gathers its subschemas on the way.

use std::collections::HashSet;

use super::{
    Findings, Place, Severity,
    grammar::{Keywords, RESOURCE, SUBSCHEMA, Shape, replacement_for},
};
use crate::pattern::Pattern;

pub(super) struct Subschema<'d> {
    pub(super) place: Place<'d>,
    /// The name of the property or definition, if it is one.
    pub(super) name: Option<&'d str>,
    /// The severity of breaking the grammar here.
    pub(super) strictness: Severity,
}

pub(super) fn check<'d>(root: &Place<'d>, findings: &mut Findings) -> Vec<Subschema<'d>> {
    let mut walk = Walk { findings, subschemas: Vec::new(), strictness: Severity::Error };
    walk.value(root, &RESOURCE, None);
    walk.subschemas
}

struct Walk<'f, 'd> {
    findings: &'f mut Findings,
    subschemas: Vec<Subschema<'d>>,
    strictness: Severity,
}

impl<'d> Walk<'_, 'd> {
    fn value(&mut self, at: &Place<'d>, shape: &Shape, name: Option<&'d str>) {
        if let Some(expected) = unmet(at, shape) {
            let fix = match shape {
                Shape::False => "Write false. For a map, describe its values in `patternProperties`.".into(),
                _ => format!("Write {expected}."),
            };
            return self.findings.add(self.strictness, "invalid-value", at, format!("must be {expected}"), fix);
        }
        match shape {
            Shape::List(item) => at.items().iter().for_each(|it| self.value(it, item, None)),
            Shape::Map(member) => at.members().iter().for_each(|(_, it)| self.value(it, member, None)),
            Shape::ListOr(list, other) => self.value(at, if at.is_array() { list } else { other }, None),
            Shape::Object(keywords, required) => self.object(at, keywords, required),
            Shape::NonEmpty(inner) => {
                if at.as_array().is_some_and(Vec::is_empty) || at.as_object().is_some_and(|it| it.is_empty()) {
                    let fix = "Add an entry, or leave the keyword out.";
                    self.findings.add(self.strictness, "invalid-value", at, "must not be empty", fix);
                }
                self.value(at, inner, None);
            }
            Shape::Distinct(inner) => {
                let mut seen = HashSet::new();
                for item in at.items().iter().filter(|item| !seen.insert(item.value)) {
                    self.findings.add(self.strictness, "invalid-value", item, "is listed twice", "Remove one.");
                }
                self.value(at, inner, None);
            }
            Shape::Named(member) => {
                for (name, place) in at.members() {
                    if !(1..=64).contains(&name.len()) || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                        let message = "a name must be 1 to 64 ASCII letters or digits";
                        self.findings.add(self.strictness, "invalid-name", &place, message, "Rename it.");
                    }
                    self.value(&place, member, Some(name));
                }
            }
            Shape::Unchecked(inner) => {
                let outer = std::mem::replace(&mut self.strictness, Severity::Warning);
                self.value(at, inner, None);
                self.strictness = outer;
            }
            Shape::Subschema => {
                self.subschemas.push(Subschema { place: at.clone(), name, strictness: self.strictness });
                self.value(at, &SUBSCHEMA, None);
            }
            _ => {}
        }
    }

    fn object(&mut self, at: &Place<'d>, keywords: &[Keywords], required: &[&str]) {
        for keyword in required.iter().filter(|keyword| !at.has(keyword)) {
            let fix = format!("Add `{keyword}`.");
            self.findings.add(self.strictness, "missing-keyword", &at.at(keyword), "is required", fix);
        }
        let known = || keywords.iter().flat_map(|(names, shape)| names.split(' ').map(move |name| (name, shape)));
        for (key, place) in at.members() {
            match known().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
                Some((name, shape)) if name == key => self.value(&place, shape, None),
                similar => {
                    let other = || replacement_for(key).unwrap_or("Remove it, or correct its spelling.").into();
                    let fix = similar.map_or_else(other, |(name, _)| format!("Write `{name}`."));
                    let message = "CloudFormation allows no such keyword here";
                    self.findings.add(self.strictness, "unknown-keyword", &place, message, fix);
                }
            }
        }
    }
}

/// What the value itself must be, if it is not. Its contents are not looked at.
fn unmet(at: &Place, shape: &Shape) -> Option<String> {
    let whole = at.as_f64().filter(|number| number.fract() == 0.0);
    let (fits, expected) = match shape {
        Shape::Text => (at.is_string(), "a string".into()),
        Shape::Boolean => (at.is_boolean(), "true or false".into()),
        Shape::False => (at.value == false, "false".into()),
        Shape::Number => (at.is_number(), "a number".into()),
        Shape::Positive => (at.as_f64() > Some(0.0), "a number above 0".into()),
        Shape::Count => (whole >= Some(0.0), "an integer of 0 or more".into()),
        Shape::Integer(min, max) => (
            whole.is_some_and(|number| (f64::from(*min)..=f64::from(*max)).contains(&number)),
            format!("an integer from {min} to {max}"),
        ),
        Shape::OneOf(words) => (words.iter().any(|word| at.value == word), format!("`{}`", words.join("` or `"))),
        Shape::Matching(pattern, words) => {
            (at.as_str().is_some_and(|text| Pattern::new(pattern).is_match(text) == Ok(true)), (*words).into())
        }
        Shape::List(_) => (at.is_array(), "a list".into()),
        Shape::Named(_) | Shape::Map(_) | Shape::Object(..) | Shape::Subschema => (at.is_object(), "an object".into()),
        Shape::AnyValue | Shape::NonEmpty(_) | Shape::Distinct(_) | Shape::ListOr(..) | Shape::Unchecked(_) => {
            return None;
        }
    };
    (!fits).then_some(expected)
}
