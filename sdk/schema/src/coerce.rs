//! A stack sends every scalar as a string. This gives them back their types, by the schema and never by their looks.

use serde_json::Value;

use crate::{
    node::NodeId,
    scalar,
    validate::{Rules, Validator},
};

/// Removes every property that is null, at any depth: null and absent mean the same.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => {
            let mut has_null = false;
            for value in map.values_mut() {
                drop_nulls(value);
                has_null |= value.is_null();
            }
            // Removing takes far longer than looking.
            if has_null {
                map.retain(|_, value| !value.is_null());
            }
        }
        _ => {}
    }
}

/// How many lists and objects lie within one another.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Turns every number and boolean into a string, as a stack does.
pub fn stringify(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(stringify),
        Value::Object(map) => map.values_mut().for_each(stringify),
        Value::Number(_) | Value::Bool(_) => *value = Value::String(value.to_string()),
        Value::String(_) | Value::Null => {}
    }
}

/// Leaves alone what has no reading in the wanted type, for validation to name.
pub(crate) fn coerce(validator: &Validator, id: NodeId, value: &mut Value) {
    let node = validator.nodes.rules_of(id);
    match value {
        Value::Array(items) => {
            if let Some(id) = node.items {
                items.iter_mut().for_each(|item| coerce(validator, id, item));
            }
        }
        Value::Object(map) => {
            for (key, value) in map {
                if let Some(id) = node.member(key, &validator.backtracking) {
                    coerce(validator, id, value);
                }
            }
        }
        _ if node.types.fits(value) => {}
        _ => {
            if let Some(converted) = scalar::convert(value, node.types) {
                *value = converted;
            }
        }
    }
    node.all_of.iter().take_while(|_| validator.take_step()).for_each(|part| coerce(validator, *part, value));
    for branches in [&node.any_of, &node.one_of] {
        // A value that fits a branch as it stands stays as it is.
        let after_coercion = || match validator.branch(branches, value, Rules::Input) {
            Some(_) => None,
            None => validator.branch(branches, value, Rules::Coercible),
        };
        if !branches.is_empty()
            && validator.take_step()
            && let Some(branch) = validator.only_branch(branches, value).or_else(after_coercion)
        {
            coerce(validator, branch, value);
        }
    }
}
