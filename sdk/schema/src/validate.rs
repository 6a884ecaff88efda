//! Holds a value to its schema. A violation gives the path and the rule, never the value.

use std::{cell::Cell, collections::HashMap, fmt};

use serde_json::{Map, Number, Value};

use crate::{
    Path,
    compare::Comparison,
    node::{ANY, Bounds, Node, NodeId, Nodes, Types},
    path::Trail,
    pattern::{Backtracking, Pattern},
    scalar,
};

/// Nested one-ofs can make a walk exponential. No model within the 6 MB limit needs this many steps otherwise.
const MAX_STEPS: usize = 20_000_000;

/// A rule of the schema that a value breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Where the value is.
    pub path: Path,
    /// What it must be, such as `must be an integer`.
    pub rule: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path, self.rule)
    }
}

impl std::error::Error for Violation {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// Everything.
    Input,
    /// Everything, but a scalar may be in any spelling that coercion reads.
    Coercible,
    /// What the contract asks of returned values: not `required` or `dependencies`, and any branch will do.
    Output,
}

pub(crate) struct Validator<'s> {
    pub(crate) nodes: &'s Nodes,
    /// Required properties that count as present.
    promised: &'s [Path],
    steps: Cell<usize>,
    pub(crate) backtracking: Backtracking,
}

type Checked = Result<(), Violation>;

fn require(holds: bool, at: &Trail, rule: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Violation { path: at.path(), rule: rule() }) }
}

impl<'s> Validator<'s> {
    pub(crate) fn new(nodes: &'s Nodes) -> Self {
        Self::promised(nodes, &[])
    }

    pub(crate) fn promised(nodes: &'s Nodes, promised: &'s [Path]) -> Self {
        Self { nodes, promised, steps: Cell::new(0), backtracking: Backtracking::default() }
    }

    /// Whether the walk may go on.
    pub(crate) fn take_step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        self.steps.get() <= MAX_STEPS
    }

    /// The first of `branches` that `value` satisfies.
    pub(crate) fn branch(&self, branches: &[NodeId], value: &Value, rules: Rules) -> Option<NodeId> {
        branches.iter().copied().find(|branch| self.check(*branch, value, rules, &Trail::Root).is_ok())
    }

    /// The one of `branches` that a list or an object can mean, if a look at its top level rules out all others.
    ///
    /// Trying each in full would walk a nested value once for every one-of above it.
    pub(crate) fn only_branch(&self, branches: &[NodeId], value: &Value) -> Option<NodeId> {
        let may_fit = |id: &NodeId| {
            let node = self.nodes.rules_of(*id);
            let may_have = |(key, member): (&String, &Value)| match node.try_member(key, &self.backtracking) {
                Ok(Some(id)) => self.may_be_listed(id, member),
                Ok(None) => !node.closed,
                Err(_) => true,
            };
            node.types.fits(value) && value.as_object().into_iter().flatten().all(may_have)
        };
        let mut candidates =
            branches.iter().copied().filter(|id| (value.is_object() || value.is_array()) && may_fit(id));
        candidates.next().filter(|_| candidates.next().is_none())
    }

    /// False for the tag of another variant.
    fn may_be_listed(&self, id: NodeId, value: &Value) -> bool {
        let node = self.nodes.rules_of(id);
        let is_settled = value.is_string() && node.types.fits(value);
        !is_settled || node.allowed.as_ref().is_none_or(|allowed| allowed.contains(value))
    }

    pub(crate) fn check(&self, id: NodeId, value: &Value, rules: Rules, at: &Trail) -> Checked {
        require(self.take_step(), at, || "nests too many alternatives to be checked".into())?;
        require(!value.is_null(), at, || "must not be null".into())?;
        let node = self.nodes.rules_of(id);
        if !node.types.fits(value) {
            return match scalar::convert(value, node.types).filter(|_| rules == Rules::Coercible) {
                Some(converted) => self.check(id, &converted, rules, at),
                None => require(false, at, || wrong_type(node.types, value)),
            };
        }
        if let Some(allowed) = &node.allowed {
            require(allowed.iter().any(|one| scalar::equal(one, value)), at, || {
                format!("must be one of {}", allowed.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
            })?;
        }
        match value {
            Value::String(text) => check_string(node, text, &self.backtracking, at)?,
            Value::Number(number) => check_number(node, number, rules, at)?,
            Value::Array(items) => self.check_list(node, items, rules, at)?,
            Value::Object(map) => self.check_object(node, value, map, rules, at)?,
            _ => {}
        }
        if is_leaf(node) {
            return Ok(());
        }
        node.all_of.iter().try_for_each(|part| self.check(*part, value, rules, at))?;
        self.check_branches(&node.any_of, false, value, rules, at)?;
        self.check_branches(&node.one_of, rules == Rules::Input, value, rules, at)
    }

    fn check_list(&self, node: &Node, items: &[Value], rules: Rules, at: &Trail) -> Checked {
        check_bounds(node.item_count, || items.len(), "item", at)?;
        if let Some(id) = node.items.or(is_leaf(node).then_some(ANY)) {
            items.iter().enumerate().try_for_each(|(i, item)| self.check(id, item, rules, &Trail::Index(at, i)))?;
        }
        if let Some(id) = node.contains {
            let found = items.iter().any(|item| self.check(id, item, rules, at).is_ok());
            require(found, at, || "must have an item that fits its `contains` rule".into())?;
        }
        if node.unique {
            let literal = Comparison::exact(self.nodes);
            let mut seen = HashMap::with_capacity(items.len());
            for (index, item) in items.iter().enumerate() {
                let twin = seen.insert(literal.literal_fingerprint(item), index);
                if let Some(twin) = twin.filter(|twin| literal.literally_same(&items[*twin], item)) {
                    return require(false, &Trail::Index(at, index), || format!("must not repeat item {twin}"));
                }
            }
        }
        Ok(())
    }

    fn check_object(&self, node: &Node, whole: &Value, map: &Map<String, Value>, rules: Rules, at: &Trail) -> Checked {
        check_bounds(node.property_count, || map.len(), "entry", at)?;
        // What is cheap comes first: it tells the branches of a one-of apart without descending into each.
        if rules != Rules::Output {
            for name in &node.required {
                let at = &Trail::Key(at, name);
                let is_present = map.contains_key(name) || self.promised.iter().any(|path| *path == at.path());
                require(is_present, at, || match misspelt(name, map.keys()) {
                    Some(other) => format!("is required (`{other}` is spelt differently)"),
                    None => "is required".into(),
                })?;
            }
        }
        let mut nested = Vec::new();
        for (key, value) in map {
            let at = &Trail::Key(at, key);
            let member =
                node.try_member(key, &self.backtracking).map_err(|(pattern, why)| unchecked(pattern, why, at))?;
            match member.or((!node.closed && is_leaf(node)).then_some(ANY)) {
                Some(id) if value.is_object() || value.is_array() => nested.push((key, id, value)),
                Some(id) => self.check(id, value, rules, at)?,
                None => require(!node.closed, at, || unknown_key(node, key))?,
            }
        }
        nested.into_iter().try_for_each(|(key, id, value)| self.check(id, value, rules, &Trail::Key(at, key)))?;
        let mut dependencies =
            node.dependencies.iter().filter(|(key, _)| rules != Rules::Output && map.contains_key(key));
        dependencies.try_for_each(|(key, id)| {
            let checked = self.check(*id, whole, rules, at);
            checked
                .map_err(|violation| Violation { rule: format!("{} when {key} is set", violation.rule), ..violation })
        })
    }

    fn check_branches(&self, branches: &[NodeId], just_one: bool, value: &Value, rules: Rules, at: &Trail) -> Checked {
        if let Some(branch) = self.only_branch(branches, value) {
            return self.check(branch, value, rules, at);
        }
        let mut fitting = 0;
        let mut violations = Vec::new();
        for branch in branches {
            match self.check(*branch, value, rules, at) {
                Ok(()) if !just_one => return Ok(()),
                Ok(()) => fitting += 1,
                // A branch that was given up on may fit, so nothing can be said of the others.
                Err(violation) if self.steps.get() > MAX_STEPS => return Err(violation),
                Err(violation) => violations.push(violation),
            }
        }
        if fitting > 0 || branches.is_empty() {
            return require(fitting <= 1, at, || format!("must fit exactly one of its forms, but fits {fitting}"));
        }
        // The branch that got furthest is the one that was meant.
        let furthest = violations.iter().map(|violation| violation.path.steps().len()).max();
        violations.retain(|violation| Some(violation.path.steps().len()) == furthest);
        violations.dedup();
        if violations.len() == 1 {
            return Err(violations.remove(0));
        }
        let reasons: Vec<String> = violations.iter().take(4).map(|v| format!("{v:.200}", v = v.to_string())).collect();
        require(false, at, || format!("must fit one of its forms: {}", reasons.join("; or ")))
    }
}

/// Whether no other node will look inside the value.
fn is_leaf(node: &Node) -> bool {
    node.all_of.is_empty() && node.any_of.is_empty() && node.one_of.is_empty()
}

fn wrong_type(types: Types, value: &Value) -> String {
    let is_numeric = value.is_number() || value.as_str().is_some_and(|text| text.trim().parse::<f64>().is_ok());
    let hint = match is_numeric {
        true if types.allows(Types::STRING) => " (put it in quotes)",
        true if types.allows(Types::NUMBER) => " that a 64-bit float holds exactly",
        true if types.allows(Types::INTEGER) => " that fits 64 bits",
        _ => "",
    };
    format!("must be {}{hint}", types.describe())
}

fn misspelt<'k>(name: &str, mut candidates: impl Iterator<Item = &'k String>) -> Option<&'k String> {
    candidates.find(|candidate| candidate.trim().eq_ignore_ascii_case(name.trim()))
}

fn unknown_key(node: &Node, key: &str) -> String {
    match (misspelt(key, node.properties.keys()), node.pattern_properties.first()) {
        (Some(name), _) => format!("is not a known property (did you mean `{name}`?)"),
        (None, Some((pattern, _))) => format!("must have a key that matches {}", pattern.source),
        (None, None) => "is not a known property".into(),
    }
}

fn check_bounds(bounds: Bounds, count: impl Fn() -> usize, unit: &str, at: &Trail) -> Checked {
    let units = |n: u64| if n == 1 { format!("1 {unit}") } else { format!("{n} {}s", unit.replace('y', "ie")) };
    if let Some(min) = bounds.min {
        require(count() as u64 >= min, at, || format!("must have at least {}", units(min)))?;
    }
    bounds.max.map_or(Ok(()), |max| require(count() as u64 <= max, at, || format!("must have at most {}", units(max))))
}

fn check_string(node: &Node, text: &str, spent: &Backtracking, at: &Trail) -> Checked {
    check_bounds(node.length, || text.chars().count(), "character", at)?;
    let Some(pattern) = &node.pattern else { return Ok(()) };
    let matches = pattern.is_match_within(text, spent).map_err(|why| unchecked(pattern, why, at))?;
    require(matches, at, || format!("must match the pattern {}", pattern.source))
}

fn unchecked(pattern: &Pattern, why: &str, at: &Trail) -> Violation {
    Violation { path: at.path(), rule: format!("cannot be checked against the pattern {}: {why}", pattern.source) }
}

fn check_number(node: &Node, number: &Number, rules: Rules, at: &Trail) -> Checked {
    use std::cmp::Ordering::{Equal, Greater, Less};
    let is_exact = if node.types.allows(Types::NUMBER) {
        node.types.allows(Types::INTEGER) || !scalar::rounds_as_float(number)
    } else {
        !is_leaf(node) || !scalar::may_be_rounded(number)
    };
    require(is_exact || rules == Rules::Output, at, || "is too large to be kept exactly".into())?;
    for (limit, allowed, words) in [
        (&node.minimum, &[Greater, Equal][..], "at least"),
        (&node.maximum, &[Less, Equal], "at most"),
        (&node.exclusive_minimum, &[Greater], "more than"),
        (&node.exclusive_maximum, &[Less], "less than"),
    ] {
        if let Some(limit) = limit {
            require(allowed.contains(&scalar::order(number, limit)), at, || format!("must be {words} {limit}"))?;
        }
    }
    let Some(of) = &node.multiple_of else { return Ok(()) };
    require(scalar::is_multiple(number, of), at, || format!("must be a multiple of {of}"))
}
