//! The one rule for whether a change is made in place or needs a new resource.

use serde_json::Value;

use crate::{Action, Change, Pointer, Schema, Trait};

/// Whether a change replaces a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Replacement {
    /// It is updated in place.
    Never,
    /// It is replaced if Update answers `NotUpdatable`.
    Conditional,
    /// It is replaced.
    Always,
}

impl Schema {
    /// What one change takes, going by the schema alone.
    pub fn replacement_for(&self, change: &Change) -> Replacement {
        let touches = |kind| self.pointers(kind).iter().any(|pointer| change.touches(pointer));
        if !self.has_handler(Action::Update) || touches(Trait::CreateOnly) {
            Replacement::Always
        } else if touches(Trait::ConditionalCreateOnly) {
            Replacement::Conditional
        } else {
            Replacement::Never
        }
    }

    /// The changes from the template `old` to `new`, and what each takes.
    ///
    /// `actual` is what Read shows, for a caller that has looked. A value that cannot be updated then replaces nothing
    /// if the resource has it already. That happens when a template spells out what the service had filled in, and
    /// when a stack rolls back an update that never took effect. For the first to be undone in place too, leaving a
    /// value out replaces the resource only if the schema says what a new one would get instead.
    pub fn replacements(&self, old: &Value, new: &Value, actual: Option<&Value>) -> Vec<(Change, Replacement)> {
        let judged = |change: Change| {
            let replacement = self.replacement_for(&change);
            (change, replacement)
        };
        let mut changes: Vec<_> = self.changes(old, new).into_iter().map(judged).collect();
        let mut forced: Vec<_> = changes.iter_mut().filter(|(_, it)| *it == Replacement::Always).collect();
        let (Some(actual), false) = (actual, forced.is_empty()) else { return changes };

        let fixed = self.fixed_properties();
        let lacking = |asked: &Value| -> Vec<&Pointer> {
            let unmet = self.unmet(asked, actual);
            fixed.iter().filter(|pointer| unmet.iter().any(|change| change.touches(pointer))).collect()
        };
        let (of_new, of_old) = (lacking(new), lacking(old));
        let is_among = |pointers: &[&Pointer], change: &Change| pointers.iter().any(|it| change.touches(it));
        // Read shows no secret. But a resource that fits `new` and not `old` was made from `new`, secrets and all.
        let was_made_from_new = of_new.is_empty() && forced.iter().any(|(change, _)| is_among(&of_old, change));
        for (change, replacement) in &mut forced {
            let is_secret = self.pointers(Trait::WriteOnly).iter().any(|pointer| change.touches(pointer));
            let must_lose_value = change.new.is_none() && self.knows_default(&change.path);
            // A type without Update has no other way to drop an ordinary property, so it replaces both ways.
            let is_create_only = self.pointers(Trait::CreateOnly).iter().any(|pointer| change.touches(pointer));
            if !is_among(&of_new, change) && (was_made_from_new || is_create_only && !is_secret && !must_lose_value) {
                *replacement = Replacement::Never;
            }
        }
        changes
    }

    /// The properties that no Update can change.
    fn fixed_properties(&self) -> Vec<Pointer> {
        if self.has_handler(Action::Update) {
            return self.pointers(Trait::CreateOnly).to_vec();
        }
        let names = self.document()["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
        names.map(|name| Pointer::new([name])).collect()
    }
}
