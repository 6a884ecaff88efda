//! A schema compiled for walking: one node for each subschema, with references resolved to indexes.

use std::collections::BTreeMap;

use serde_json::{Map, Number, Value};

use crate::{
    Meaning, SchemaError,
    pattern::{Backtracking, Pattern},
    pointer::EVERY,
};

pub(crate) type NodeId = usize;

/// The node that allows anything: the inside of a free-form object.
pub(crate) const ANY: NodeId = 0;

/// How far references and combinators may lead, which keeps every walk's stack small.
pub(crate) const MAX_INDIRECTION: usize = 32;

/// A set of JSON types. The empty set is a node that does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const STRING: Self = Self(1);
    pub(crate) const INTEGER: Self = Self(2);
    pub(crate) const NUMBER: Self = Self(4);
    pub(crate) const BOOLEAN: Self = Self(8);
    const NAMES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];

    pub(crate) fn allows(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn fits(self, value: &Value) -> bool {
        let of_value = match value {
            Value::String(_) => Self::STRING,
            Value::Number(number) if number.is_f64() => Self::NUMBER,
            Value::Number(_) => Self(Self::INTEGER.0 | Self::NUMBER.0),
            Value::Bool(_) => Self::BOOLEAN,
            Value::Object(_) => Self(16),
            Value::Array(_) => Self(32),
            Value::Null => return false,
        };
        self.0 == 0 || self.allows(of_value)
    }

    pub(crate) fn describe(self) -> String {
        let phrases = ["a string", "an integer", "a number", "true or false", "an object", "a list"];
        let allowed = phrases.into_iter().enumerate().filter(|(bit, _)| self.0 & (1 << bit) != 0);
        allowed.map(|(_, phrase)| phrase).collect::<Vec<_>>().join(" or ")
    }
}

/// Limits on a length or a count.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    pub(crate) min: Option<u64>,
    pub(crate) max: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) types: Types,
    pub(crate) allowed: Option<Vec<Value>>,
    pub(crate) default: Option<Value>,
    pub(crate) meanings: Vec<Meaning>,

    pub(crate) length: Bounds,
    pub(crate) pattern: Option<Pattern>,

    pub(crate) minimum: Option<Number>,
    pub(crate) maximum: Option<Number>,
    pub(crate) exclusive_minimum: Option<Number>,
    pub(crate) exclusive_maximum: Option<Number>,
    pub(crate) multiple_of: Option<Number>,

    pub(crate) items: Option<NodeId>,
    pub(crate) contains: Option<NodeId>,
    pub(crate) item_count: Bounds,
    pub(crate) unique: bool,
    pub(crate) unordered: bool,
    pub(crate) attribute_list: bool,

    pub(crate) properties: BTreeMap<String, NodeId>,
    pub(crate) pattern_properties: Vec<(Pattern, NodeId)>,
    pub(crate) closed: bool,
    pub(crate) required: Vec<String>,
    pub(crate) dependencies: Vec<(String, NodeId)>,
    pub(crate) property_count: Bounds,

    /// The target of a `$ref` that has no rule beside it.
    alias: Option<NodeId>,
    /// Includes the target of `$ref`.
    pub(crate) all_of: Vec<NodeId>,
    pub(crate) any_of: Vec<NodeId>,
    pub(crate) one_of: Vec<NodeId>,
}

impl Node {
    /// The node of a property or a map's value, as far as this node itself says.
    pub(crate) fn member(&self, key: &str, spent: &Backtracking) -> Option<NodeId> {
        self.try_member(key, spent).ok()?
    }

    /// As [`Self::member`], or the pattern that `key` cannot be checked against, and why.
    pub(crate) fn try_member(&self, key: &str, spent: &Backtracking) -> Result<Option<NodeId>, (&Pattern, &str)> {
        if let Some(id) = self.properties.get(key) {
            return Ok(Some(*id));
        }
        for (pattern, id) in &self.pattern_properties {
            if pattern.is_match_within(key, spent).map_err(|why| (pattern, why))? {
                return Ok(Some(*id));
            }
        }
        Ok(None)
    }

    /// The nodes that describe the same value as this one.
    pub(crate) fn parts(&self) -> impl Iterator<Item = NodeId> {
        self.all_of.iter().chain(&self.any_of).chain(&self.one_of).copied()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Nodes(Vec<Node>);

impl std::ops::Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.0[id]
    }
}

impl std::ops::IndexMut<NodeId> for Nodes {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.0[id]
    }
}

impl Nodes {
    /// Compiles each of `roots`, whose references point into `document`.
    pub(crate) fn compile<'d, const N: usize>(
        document: &'d Value,
        roots: [&'d Value; N],
    ) -> Result<(Self, [NodeId; N]), SchemaError> {
        let mut compiler = Compiler { document, nodes: vec![Node::default()], targets: BTreeMap::new(), queue: vec![] };
        let roots = roots.map(|root| compiler.enqueue(root));
        while let Some((id, schema)) = compiler.queue.pop() {
            compiler.nodes[id] = compiler.node(schema)?;
        }
        let nodes = Self(compiler.nodes);
        let mut depths = vec![None; nodes.0.len()];
        (0..nodes.0.len()).try_for_each(|id| nodes.indirection(id, 0, &mut depths).map(drop))?;
        Ok((nodes, roots))
    }

    fn indirection(&self, id: NodeId, above: usize, depths: &mut [Option<usize>]) -> Result<usize, SchemaError> {
        if above + depths[id].unwrap_or(0) > MAX_INDIRECTION {
            return Err(SchemaError::new(format!(
                "`$ref`, `allOf`, `anyOf` or `oneOf` lead in a circle, or more than {MAX_INDIRECTION} deep"
            )));
        }
        if let Some(depth) = depths[id] {
            return Ok(depth);
        }
        let mut depth = 0;
        for part in self[id].parts().chain(self[id].dependencies.iter().map(|(_, id)| *id)) {
            depth = depth.max(1 + self.indirection(part, above + 1, depths)?);
        }
        depths[id] = Some(depth);
        Ok(depth)
    }

    /// The node, or the one that it merely refers to, which spares every item of a long list a step.
    pub(crate) fn rules_of(&self, id: NodeId) -> &Node {
        self[id].alias.map_or(&self[id], |target| &self[target])
    }

    /// Whether any object in the schema has a property of this name.
    pub(crate) fn declares(&self, name: &str) -> bool {
        self.0.iter().any(|node| node.properties.contains_key(name))
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter().flat_map(|node| node.pattern.iter().chain(node.pattern_properties.iter().map(|(p, _)| p)))
    }

    /// The nodes that `segments` lead to, through every branch. Empty if the schema has no such path.
    pub(crate) fn resolve(&self, root: NodeId, segments: &[String]) -> Vec<NodeId> {
        segments.iter().fold(vec![root], |mut level, segment| {
            let (mut next, mut seen) = (Vec::new(), Vec::new());
            while let Some(id) = level.pop() {
                if seen.contains(&id) {
                    continue;
                }
                seen.push(id);
                let node = &self[id];
                level.extend(node.parts());
                if segment == EVERY {
                    next.extend(
                        node.items
                            .into_iter()
                            .chain(node.properties.values().copied())
                            .chain(node.pattern_properties.iter().map(|(_, id)| *id)),
                    );
                } else {
                    let member = node.member(segment, &Backtracking::default());
                    next.extend(member.or(node.items.filter(|_| segment.parse::<usize>().is_ok())));
                }
                if self.is_free_form(id) {
                    next.push(ANY);
                }
            }
            next
        })
    }

    /// A node's default, or that of the definition that it refers to.
    pub(crate) fn default_of(&self, id: NodeId) -> Option<&Value> {
        let mut chain = std::iter::successors(Some(&self[id]), |node| Some(&self[*node.all_of.first()?]));
        chain.find_map(|node| node.default.as_ref())
    }

    fn is_free_form(&self, id: NodeId) -> bool {
        let node = &self[id];
        let says_nothing = node.properties.is_empty() && node.pattern_properties.is_empty() && !node.closed;
        id == ANY || says_nothing && node.types.allows(Types(16)) && node.parts().next().is_none()
    }
}

/// Works from a queue, so that a long chain of definitions cannot exhaust the stack.
struct Compiler<'d> {
    document: &'d Value,
    nodes: Vec<Node>,
    targets: BTreeMap<&'d str, NodeId>,
    queue: Vec<(NodeId, &'d Value)>,
}

impl<'d> Compiler<'d> {
    fn enqueue(&mut self, schema: &'d Value) -> NodeId {
        self.nodes.push(Node::default());
        self.queue.push((self.nodes.len() - 1, schema));
        self.nodes.len() - 1
    }

    fn target(&mut self, reference: &'d str) -> Result<NodeId, SchemaError> {
        if let Some(id) = self.targets.get(reference) {
            return Ok(*id);
        }
        let schema = reference.strip_prefix('#').and_then(|pointer| self.document.pointer(pointer));
        let id = self.enqueue(schema.ok_or_else(|| SchemaError::new(format!("`$ref` {reference} leads nowhere")))?);
        self.targets.insert(reference, id);
        Ok(id)
    }

    fn node(&mut self, schema: &'d Value) -> Result<Node, SchemaError> {
        let mut node = Node::default();
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            // The list form of `dependencies`.
            Value::Array(names) => return Ok(Node { required: strings(names), ..node }),
            _ => return Ok(node),
        };
        for (keyword, value) in keywords {
            let list = value.as_array().map_or(&[][..], Vec::as_slice);
            let entries = || value.as_object().into_iter().flat_map(Map::iter);
            match keyword.as_str() {
                "$ref" => node.all_of.push(self.target(value.as_str().unwrap_or_default())?),
                "type" => {
                    let named = |name: &str| value == name || list.iter().any(|item| item == name);
                    node.types = Types((0..7).filter(|bit| named(Types::NAMES[*bit])).map(|bit| 1 << bit).sum());
                }
                "enum" => node.allowed = Some(list.to_vec()),
                "const" => node.allowed = Some(vec![value.clone()]),
                "default" => node.default = Some(value.clone()).filter(|default| !default.is_null()),
                "minLength" => node.length.min = value.as_u64(),
                "maxLength" => node.length.max = value.as_u64(),
                "pattern" => node.pattern = value.as_str().map(Pattern::new),
                "minimum" => node.minimum = value.as_number().cloned(),
                "maximum" => node.maximum = value.as_number().cloned(),
                "exclusiveMinimum" => node.exclusive_minimum = value.as_number().cloned(),
                "exclusiveMaximum" => node.exclusive_maximum = value.as_number().cloned(),
                "multipleOf" => node.multiple_of = value.as_number().cloned(),
                "items" if value.is_object() => node.items = Some(self.enqueue(value)),
                "contains" => node.contains = Some(self.enqueue(value)),
                "minItems" => node.item_count.min = value.as_u64(),
                "maxItems" => node.item_count.max = value.as_u64(),
                "uniqueItems" => node.unique = value == true,
                "insertionOrder" => node.unordered = value == false,
                "arrayType" => node.attribute_list = value == "AttributeList",
                "properties" => node.properties = entries().map(|(k, v)| (k.clone(), self.enqueue(v))).collect(),
                "patternProperties" => {
                    node.pattern_properties = entries().map(|(k, v)| (Pattern::new(k), self.enqueue(v))).collect();
                }
                "additionalProperties" => node.closed = value == false,
                "required" => node.required = strings(list),
                "dependencies" => node.dependencies = entries().map(|(k, v)| (k.clone(), self.enqueue(v))).collect(),
                "minProperties" => node.property_count.min = value.as_u64(),
                "maxProperties" => node.property_count.max = value.as_u64(),
                "allOf" => node.all_of.extend(list.iter().map(|part| self.enqueue(part))),
                "anyOf" => node.any_of = list.iter().map(|part| self.enqueue(part)).collect(),
                "oneOf" => node.one_of = list.iter().map(|part| self.enqueue(part)).collect(),
                _ => {}
            }
        }
        let is_bare = keywords.keys().all(|keyword| ["$ref", "description", "default"].contains(&keyword.as_str()));
        node.alias = node.all_of.first().copied().filter(|_| is_bare);
        Ok(node)
    }
}

fn strings(values: &[Value]) -> Vec<String> {
    values.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
