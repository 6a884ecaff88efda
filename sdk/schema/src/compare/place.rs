//! What the schema says about the value that a comparison has reached.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::Value;

use super::meaning::normalize;
use crate::{
    Pointer,
    node::{ANY, Node, NodeId},
    pointer::EVERY,
    validate::{Rules, Validator},
};

/// The properties that a comparison leaves out, as a tree of pointers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mask {
    ignored: bool,
    below: BTreeMap<String, Mask>,
}

static NOTHING: Mask = Mask { ignored: false, below: BTreeMap::new() };

impl Mask {
    pub(crate) fn new<'p>(pointers: impl Iterator<Item = &'p Pointer>) -> Self {
        let mut root = Self::default();
        for pointer in pointers {
            let segments = pointer.segments().iter();
            segments.fold(&mut root, |mask, segment| mask.below.entry(segment.clone()).or_default()).ignored = true;
        }
        root
    }

    fn step(&self, key: &str) -> &Self {
        self.below.get(key).or_else(|| self.below.get(EVERY)).unwrap_or(&NOTHING)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Place<'s> {
    pub(super) validator: &'s Validator<'s>,
    pub(super) node: NodeId,
    pub(super) mask: &'s Mask,
}

impl<'s> Place<'s> {
    pub(super) fn unmasked(validator: &'s Validator<'s>, node: NodeId) -> Self {
        Self { validator, node, mask: &NOTHING }
    }

    pub(super) fn is_ignored(self) -> bool {
        self.mask.ignored
    }

    pub(super) fn has_meaning(self) -> bool {
        !self.validator.nodes[self.node].meanings.is_empty()
    }

    /// The nodes that describe `value`: this one, those it refers to, and the branches that `value` takes.
    pub(super) fn shape(self, value: &Value) -> Shape<'s> {
        let mut shape = Shape { place: self, first: &self.validator.nodes[self.node], more: Vec::new() };
        // The common case, a bare `$ref`, needs no list.
        while let ([target], true) = (shape.first.all_of.as_slice(), is_bare(shape.first)) {
            shape.first = &self.validator.nodes[*target];
        }
        self.gather(shape.first, value, &mut shape.more);
        shape
    }

    fn gather(self, node: &'s Node, value: &Value, out: &mut Vec<&'s Node>) {
        let taken = |branches: &[NodeId]| {
            let fitting = |rules| self.validator.branch(branches, value, rules);
            let only = self.validator.only_branch(branches, value);
            only.or_else(|| fitting(Rules::Input)).or_else(|| fitting(Rules::Output))
        };
        for id in node.all_of.iter().copied().chain(taken(&node.any_of)).chain(taken(&node.one_of)) {
            let part = &self.validator.nodes[id];
            if !out.iter().any(|seen| std::ptr::eq(*seen, part)) {
                out.push(part);
                self.gather(part, value, out);
            }
        }
    }

    /// A property's value as it is compared: normalised, and the default if there is none.
    pub(super) fn read<'v>(self, value: Option<&'v Value>) -> Option<Cow<'v, Value>>
    where
        's: 'v,
    {
        let meanings = &self.validator.nodes[self.node].meanings;
        value.and_then(|value| normalize(meanings, value)).or_else(|| normalize(meanings, self.default()?))
    }

    pub(super) fn default(self) -> Option<&'s Value> {
        self.validator.nodes.default_of(self.node)
    }
}

fn is_bare(node: &Node) -> bool {
    let has_members = !node.properties.is_empty() || !node.pattern_properties.is_empty() || node.items.is_some();
    !has_members && !node.unordered && !node.attribute_list && node.any_of.is_empty() && node.one_of.is_empty()
}

pub(super) struct Shape<'s> {
    place: Place<'s>,
    first: &'s Node,
    more: Vec<&'s Node>,
}

impl<'s> Shape<'s> {
    fn nodes(&self) -> impl Iterator<Item = &'s Node> {
        // Branches come first: they know more than the object that only lists their properties.
        self.more.iter().rev().copied().chain([self.first])
    }

    fn below(&self, node: Option<NodeId>, key: &str) -> Place<'s> {
        Place { node: node.unwrap_or(ANY), mask: self.place.mask.step(key), ..self.place }
    }

    pub(super) fn member(&self, key: &str) -> Place<'s> {
        self.below(self.nodes().find_map(|node| node.member(key, &self.place.validator.backtracking)), key)
    }

    pub(super) fn item(&self) -> Place<'s> {
        self.below(self.nodes().find_map(|node| node.items), EVERY)
    }

    /// Whether `key` is a named property, which a service may fill in, and not an entry of a map.
    pub(super) fn declares(&self, key: &str) -> bool {
        self.nodes().any(|node| node.properties.contains_key(key))
    }

    pub(super) fn is_unordered(&self) -> bool {
        self.nodes().any(|node| node.unordered)
    }

    pub(super) fn is_attribute_list(&self) -> bool {
        self.nodes().any(|node| node.attribute_list)
    }
}
