//! Decides whether an Update needs a new resource.
//!
//! Comparing the two templates is not enough. A stack that gives up on an Update sends them again, swapped, and
//! replacing then would destroy the very resource that the rollback is there to keep. So the resource has a say.

use cfn_resource_schema::{Action, Change, Pointer, Schema, Trait};
use serde_json::Value;

/// The properties that differ between the templates and cannot be updated.
pub(super) fn fixed_properties_changed(schema: &Schema, old: &Value, new: &Value) -> Vec<Pointer> {
    let mut fixed = schema.pointers(Trait::CreateOnly).to_vec();
    if !schema.has_handler(Action::Update) {
        let names = schema.document()["properties"].as_object().into_iter().flat_map(|all| all.keys());
        fixed = names.map(|name| Pointer::new([name])).collect();
    }
    let changes = schema.changes(old, new);
    fixed.retain(|pointer| touches(&changes, pointer));
    fixed
}

/// Whether `actual` is already what `new` asks for in the `changed` properties.
pub(super) fn is_in_place(schema: &Schema, changed: &[Pointer], old: &Value, new: &Value, actual: &Value) -> bool {
    let is_short_of = |asked| {
        let unmet = schema.unmet(asked, actual);
        changed.iter().any(|pointer| touches(&unmet, pointer))
    };
    // Read cannot show that a secret or a removal is pending.
    let is_unseen = |change: &Change| {
        let is_secret = schema.pointers(Trait::WriteOnly).iter().any(|pointer| change.touches(pointer));
        (is_secret || change.old.is_some()) && changed.iter().any(|pointer| change.touches(pointer))
    };
    !is_short_of(new) && (is_short_of(old) || !schema.changes(old, new).iter().any(is_unseen))
}

/// Whether an Update's `NotUpdatable` is about a conditionally create-only change. Drift gives that code too, and
/// nobody asked for a drifted resource to be destroyed.
pub(super) fn refusal_calls_for_it(schema: &Schema, old: &Value, new: &Value, actual: &Value) -> bool {
    schema.touching(Trait::ConditionalCreateOnly, &schema.changes(old, new)).is_some()
        && schema.touching(Trait::CreateOnly, &schema.unmet(new, actual)).is_none()
}

/// `old` as if it had always agreed with `new` on the `changed` properties.
pub(super) fn caught_up(changed: &[Pointer], mut old: Value, new: &Value) -> Value {
    for pointer in changed {
        let whole_list = Pointer::new(pointer.segments().iter().take_while(|segment| *segment != "*"));
        whole_list.remove(&mut old);
        whole_list.select(new).into_iter().for_each(|value| whole_list.set(&mut old, value.clone()));
    }
    old
}

fn touches(changes: &[Change], pointer: &Pointer) -> bool {
    changes.iter().any(|change| change.touches(pointer))
}
