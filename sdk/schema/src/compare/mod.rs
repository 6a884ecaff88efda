//! Compares models by what they mean. `{}`, `[]`, `""` and absent are four different things.

mod fingerprint;
mod index;
mod meaning;
mod pairing;
mod place;

use std::ops::ControlFlow;

pub use meaning::Meaning;
use pairing::Pairing;
pub(crate) use place::Mask;
use place::Place;
use serde_json::{Map, Value};

use crate::{
    Path, Pointer,
    node::{ANY, NodeId, Nodes},
    path::Trail,
    pointer, scalar,
    validate::Validator,
};

/// One place where two models differ. The values may be write-only.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Where. In an unordered list the index is the item's in the new model, or in the old one if it was removed.
    pub path: Path,
    /// The value before, or `None` if it was added.
    pub old: Option<Value>,
    /// The value after, or `None` if it was removed.
    pub new: Option<Value>,
}

impl Change {
    /// Whether this changes a value that `pointer` names: one at or above this path, or one inside what changed.
    pub fn touches(&self, pointer: &Pointer) -> bool {
        pointer.remainder(&self.path).is_some_and(|rest| {
            let [old, new] = [&self.old, &self.new].map(|v| v.as_ref().map_or(vec![], |v| pointer::select(rest, v)));
            rest.is_empty() || old != new
        })
    }
}

pub(crate) struct Comparison<'s> {
    validator: Validator<'s>,
    /// The new model may have properties that the old one does not mention.
    loose: bool,
    by_old_index: bool,
}

impl<'s> Comparison<'s> {
    pub(crate) fn exact(nodes: &'s Nodes) -> Self {
        Self { validator: Validator::new(nodes), loose: false, by_old_index: false }
    }

    pub(crate) fn fulfilment(nodes: &'s Nodes) -> Self {
        Self { validator: Validator::new(nodes), loose: true, by_old_index: false }
    }

    /// Names a changed item of an unordered list by its place in the old model.
    pub(crate) fn by_old_index(self) -> Self {
        Self { by_old_index: true, ..self }
    }

    pub(crate) fn literal_fingerprint(&self, value: &Value) -> u64 {
        fingerprint::fingerprint(Place::unmasked(&self.validator, ANY), value)
    }

    pub(crate) fn literally_same(&self, a: &Value, b: &Value) -> bool {
        is_same(Place::unmasked(&self.validator, ANY), a, b)
    }

    pub(crate) fn run(&self, root: NodeId, mask: &Mask, old: &Value, new: &Value) -> Vec<Change> {
        let mut walk = Walk { loose: self.loose, by_old_index: self.by_old_index, changes: Some(Vec::new()) };
        let _ = walk.values(Place { validator: &self.validator, node: root, mask }, old, new, &Trail::Root);
        walk.changes.unwrap_or_default()
    }

    pub(crate) fn complete(&self, root: NodeId, asked: &mut Value, observed: Value) {
        complete(Place::unmasked(&self.validator, root), asked, observed);
    }
}

fn is_same(place: Place, old: &Value, new: &Value) -> bool {
    agree(false, place, old, new)
}

fn agree(loose: bool, place: Place, old: &Value, new: &Value) -> bool {
    Walk { loose, by_old_index: false, changes: None }.values(place, old, new, &Trail::Root).is_continue()
}

struct Walk {
    loose: bool,
    by_old_index: bool,
    /// `None` stops at the first difference.
    changes: Option<Vec<Change>>,
}

impl Walk {
    fn report(&mut self, at: &Trail, old: Option<&Value>, new: Option<&Value>) -> ControlFlow<()> {
        let Some(changes) = &mut self.changes else { return ControlFlow::Break(()) };
        changes.push(Change { path: at.path(), old: old.cloned(), new: new.cloned() });
        ControlFlow::Continue(())
    }

    fn values(&mut self, place: Place, old: &Value, new: &Value, at: &Trail) -> ControlFlow<()> {
        match (old, new) {
            // Most of a large model is spelt the same, and that is quick to see.
            _ if place.is_ignored() || old == new => ControlFlow::Continue(()),
            (Value::Object(old_map), Value::Object(new_map)) => self.objects(place, old, old_map, new_map, at),
            (Value::Array(old_items), Value::Array(new_items)) => self.lists(place, old, old_items, new_items, at),
            _ if scalar::equal(old, new) => ControlFlow::Continue(()),
            _ => self.report(at, Some(old), Some(new)),
        }
    }

    fn objects(
        &mut self,
        place: Place,
        whole: &Value,
        old: &Map<String, Value>,
        new: &Map<String, Value>,
        at: &Trail,
    ) -> ControlFlow<()> {
        let shape = place.shape(whole);
        let loose = self.loose;
        let added = new.keys().filter(|key| !(old.contains_key(*key) || loose && shape.declares(key)));
        for key in old.keys().chain(added) {
            self.member(shape.member(key), old.get(key), new.get(key), &Trail::Key(at, key))?;
        }
        ControlFlow::Continue(())
    }

    fn member(&mut self, place: Place, old: Option<&Value>, new: Option<&Value>, at: &Trail) -> ControlFlow<()> {
        if place.is_ignored() {
            return ControlFlow::Continue(());
        }
        match (place.read(old), place.read(new)) {
            (None, None) => ControlFlow::Continue(()),
            (Some(a), Some(b))
                if old.is_some() && new.is_some() && !(place.has_meaning() && respelt(&a, old, &b, new)) =>
            {
                self.values(place, &a, &b, at)
            }
            // A normalised value or a default is not what anyone wrote, so the property is reported whole.
            (Some(a), Some(b)) if agree(self.loose, place, &a, &b) => ControlFlow::Continue(()),
            // Read has nothing to return for an object that holds only write-only values.
            (Some(a), None) if self.loose && holds_only_ignored(place, &a) => ControlFlow::Continue(()),
            _ => self.report(at, old, new),
        }
    }

    fn lists(&mut self, place: Place, whole: &Value, old: &[Value], new: &[Value], at: &Trail) -> ControlFlow<()> {
        let shape = place.shape(whole);
        let (item, loose) = (shape.item(), self.loose);
        let additions_are_defaults = loose && shape.is_attribute_list();
        if !shape.is_unordered() && !additions_are_defaults {
            return (0..old.len().max(new.len())).try_for_each(|i| match (old.get(i), new.get(i)) {
                (Some(old), Some(new)) => self.values(item, old, new, &Trail::Index(at, i)),
                _ if item.is_ignored() => ControlFlow::Continue(()),
                (old, new) => self.report(&Trail::Index(at, i), old, new),
            });
        }
        if item.is_ignored() {
            return ControlFlow::Continue(());
        }
        let pairing = Pairing::new(item, old, new, loose, |i, j| agree(loose, item, &old[i], &new[j]));
        for (i, j) in pairing.changed.iter().filter_map(|i| Some((*i, pairing.partner_of_old[*i]?))) {
            self.values(item, &old[i], &new[j], &Trail::Index(at, if self.by_old_index { i } else { j }))?;
        }
        for i in (0..old.len()).filter(|i| pairing.partner_of_old[*i].is_none()) {
            self.report(&Trail::Index(at, i), Some(&old[i]), None)?;
        }
        let mut added = (0..new.len()).filter(|j| !additions_are_defaults && pairing.partner_of_new[*j].is_none());
        added.try_for_each(|j| self.report(&Trail::Index(at, j), None, Some(&new[j])))
    }
}

fn respelt(a: &Value, old: Option<&Value>, b: &Value, new: Option<&Value>) -> bool {
    Some(a) != old || Some(b) != new
}

fn holds_only_ignored(place: Place, value: &Value) -> bool {
    let Some(map) = value.as_object().filter(|map| !map.is_empty()) else { return false };
    let shape = place.shape(value);
    map.iter().all(|(key, value)| shape.member(key).is_ignored() || holds_only_ignored(shape.member(key), value))
}

fn complete(place: Place, asked: &mut Value, observed: Value) {
    if *asked == observed {
        return;
    }
    let shape = place.shape(asked);
    match (asked, observed) {
        (Value::Object(asked), Value::Object(observed)) => {
            for (key, value) in observed {
                match asked.get_mut(&key) {
                    Some(asked) => complete(shape.member(&key), asked, value),
                    None if shape.declares(&key) => drop(asked.insert(key, value)),
                    None => {}
                }
            }
        }
        // Items of an unordered list stay as they were asked: `cfn test` allows them no extra property.
        (Value::Array(asked), Value::Array(observed)) if !shape.is_unordered() && !shape.is_attribute_list() => {
            asked.iter_mut().zip(observed).for_each(|(asked, observed)| complete(shape.item(), asked, observed));
        }
        _ => {}
    }
}
