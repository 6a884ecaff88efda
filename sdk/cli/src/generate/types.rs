//! Chooses a Rust type for each subschema, and collects the structs and enums that those need.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    names::{self, Scope},
    node::{ANNOTATIONS, Node, branch_properties, flatten, get, kinds, list, object, plain_reference, strings},
    rules,
    source::{Attributes, Form, Item, Member, Meta},
};

const MAX_DEPTH: usize = 200;

enum Shape {
    Struct,
    Choice,
    /// The branches of this keyword are types of their own.
    Union(&'static str),
    SeveralTypes,
    /// Needs no item.
    Inline,
}

pub(super) struct Types<'a> {
    document: &'a Value,
    pub(super) notes: &'a mut BTreeSet<String>,
    model: String,
    pub(super) scope: Scope,
    pub(super) items: Vec<Item>,
    /// The name of each item, by its reference or by what it was made from.
    known: BTreeMap<String, String>,
    /// The items being built, which a member can hold only in a box.
    open: Vec<String>,
    /// The variants of untagged enums, which must refuse each other's properties.
    strict: Vec<String>,
    depth: usize,
}

impl<'a> Types<'a> {
    pub(super) fn new(document: &'a Value, model: &str, notes: &'a mut BTreeSet<String>) -> Self {
        let mut scope = Scope::default();
        scope.claim(model);
        scope.claim(&format!("{model}Key"));
        let (items, known, open, strict) = Default::default();
        Self { document, notes, model: model.into(), scope, items, known, open, strict, depth: 0 }
    }

    pub(super) fn finish(mut self) -> Vec<Item> {
        let mut seen = BTreeSet::new();
        while let Some(name) = self.strict.pop() {
            let Some(item) = self.items.iter_mut().find(|item| item.name == name) else { continue };
            if seen.insert(name) {
                self.strict.extend(item.mentions().map(str::to_owned));
                item.attributes.serde.extend((item.form == Form::Struct).then(|| Meta::word("deny_unknown_fields")));
            }
        }
        self.items
    }

    fn name(&mut self, hint: &str, owner: &str) -> String {
        let name = names::camel(hint, "Type");
        let is_taken = names::is_imported(&name) || self.scope.has(&name);
        let name =
            if is_taken { format!("{}{name}", if owner.is_empty() { &self.model } else { owner }) } else { name };
        self.scope.claim(&if names::is_imported(&name) { name + "Type" } else { name })
    }

    /// The name for a type that the schema leaves unnamed. Definitions have the first claim to theirs.
    fn inner_name(&mut self, hint: &str, owner: &str) -> String {
        let is_defined = self.document["definitions"].get(hint).is_some_and(|it| it["type"] == "object");
        self.name(&if is_defined { format!("{owner}{hint}") } else { hint.into() }, owner)
    }

    fn shape(&self, node: &Node) -> Result<Shape> {
        let kinds = kinds(node);
        let has_members = |keyword| !object(get(node, keyword)).is_empty();
        if matches!(kinds[..], [] | ["object"]) && !has_members("properties") && !has_members("patternProperties") {
            for keyword in ["oneOf", "anyOf"] {
                let branches = list(get(node, keyword)).iter().map(|branch| flatten(self.document, object(branch)));
                let branches = branches.collect::<Result<Vec<_>>>()?;
                let is_type = |branch: &Node| {
                    !self::kinds(branch).is_empty() || branch.contains_key("oneOf") || branch.contains_key("anyOf")
                };
                if branches.len() > 1 && branches.iter().all(is_type) {
                    return Ok(Shape::Union(keyword));
                }
            }
        }
        let is_closed = get(node, "additionalProperties") == false;
        let values = list(get(node, "enum"));
        Ok(match kinds[..] {
            ["object"] if has_members("patternProperties") => Shape::Inline,
            ["object"] if has_members("properties") || is_closed => Shape::Struct,
            ["string"] if !values.is_empty() && values.iter().all(Value::is_string) => Shape::Choice,
            [_, _, ..] if values.is_empty() => Shape::SeveralTypes,
            _ => Shape::Inline,
        })
    }

    /// The type of a value, and what must be said of it where it is used. The member has no name yet.
    fn member(&mut self, schema: &Value, hint: &str, owner: &str) -> Result<Member> {
        ensure!(self.depth < MAX_DEPTH, "`{hint}` is nested too deep, or is a list or a map of nothing but itself");
        self.depth += 1;
        let written = object(schema);
        let reference = plain_reference(self.document, &written);
        let hint = reference.and_then(|reference| reference.rsplit('/').next()).unwrap_or(hint);
        let mut node = flatten(self.document, written.clone())?;
        let member = match self.shape(&node)? {
            Shape::Inline => self.inline(node, hint, owner)?,
            shape => {
                let mut attributes = Attributes { doc: doc(&written), ..Attributes::default() };
                let mut notes = written.clone();
                notes.retain(|keyword, _| ANNOTATIONS.contains(&keyword.as_str()));
                attributes.extend = rules::extend(self.document, &notes, false, self.notes)?;
                match reference {
                    Some(reference) => node = flatten(self.document, object(&json!({ "$ref": reference })))?,
                    None => node.retain(|keyword, _| !notes.contains_key(keyword)),
                }
                let ty = self.item(node, &shape, reference, hint, owner)?;
                Member { name: String::new(), ty, attributes }
            }
        };
        self.depth -= 1;
        Ok(member)
    }

    /// As `member`, for a place that holds the value itself.
    fn held(&mut self, schema: &Value, hint: &str, owner: &str) -> Result<Member> {
        let mut member = self.member(schema, hint, owner)?;
        if self.open.contains(&member.ty) {
            member.ty = format!("Box<{}>", member.ty);
        }
        Ok(member)
    }

    fn item(&mut self, node: Node, shape: &Shape, reference: Option<&str>, hint: &str, owner: &str) -> Result<String> {
        let of_kinds = kinds(&node).join(" or ");
        let hint = if matches!(shape, Shape::SeveralTypes) && node.len() == 1 { &of_kinds } else { hint };
        let key = reference.map_or_else(|| json!([hint, node]).to_string(), str::to_owned);
        if let Some(name) = self.known.get(&key) {
            return Ok(name.clone());
        }
        let name = if reference.is_some() { self.name(hint, "") } else { self.inner_name(hint, owner) };
        self.known.insert(key, name.clone());
        self.open.push(name.clone());
        let place = self.items.len();
        let item = match shape {
            Shape::Choice => self.choice(node, &name)?,
            Shape::Union(keyword) => self.union(node, keyword, &name)?,
            Shape::SeveralTypes => self.several_types(&node, &name)?,
            Shape::Struct | Shape::Inline => self.structure(node, &name, &[])?.0,
        };
        self.items.insert(place, item);
        self.open.pop();
        Ok(name)
    }

    fn described(&mut self, name: &str, form: Form, rest: &Node) -> Result<Item> {
        let mut item = Item::new(name, form);
        item.attributes.doc = doc(rest);
        item.attributes.extend = rules::extend(self.document, rest, false, self.notes)?;
        Ok(item)
    }

    /// A struct, and the property of each field. Those in `optional` are an `Option` even if they are required.
    pub(super) fn structure(&mut self, mut node: Node, name: &str, optional: &[&str]) -> Result<(Item, Vec<String>)> {
        let mut properties = Node::new();
        if node.remove("additionalProperties") != Some(json!(false)) {
            branch_properties(self.document, &node, &mut properties, 0)?;
        }
        properties.extend(object(&node.remove("properties").unwrap_or_default()));
        let required = get(&node, "required").clone();
        let is_plain = |property: &str| {
            properties.contains_key(property)
                && !optional.contains(&property)
                && strings(&required).any(|it| it == property)
        };
        if strings(&required).all(is_plain) {
            node.remove("required");
        }
        node.retain(|keyword, _| !["type", "patternProperties"].contains(&keyword.as_str()));
        let mut item = self.described(name, Form::Struct, &node)?;
        item.attributes.serde.push(Meta::json("rename_all", &json!("PascalCase")));
        let mut scope = Scope::default();
        for (property, schema) in &properties {
            let mut field = self.held(schema, property, name)?;
            field.name = scope.field(property);
            if names::on_the_wire(&field.name) != *property {
                field.attributes.serde.push(Meta::json("rename", &json!(property)));
            }
            if !names::is_alphanumeric(property) {
                field.attributes.cfn.push(Meta::word("any_name"));
            }
            if !is_plain(property) {
                field.ty = format!("Option<{}>", field.ty);
            }
            item.members.push(field);
        }
        Ok((item, properties.keys().cloned().collect()))
    }

    fn choice(&mut self, mut node: Node, name: &str) -> Result<Item> {
        node.remove("type");
        let values = node.remove("enum").unwrap_or_default();
        let mut item = self.described(name, Form::Enum, &node)?;
        item.derives = "Copy, PartialEq, Eq, ";
        let (mut scope, mut seen) = (Scope::default(), BTreeSet::new());
        let values = strings(&values).filter(|value| seen.insert(*value));
        item.members = values.map(|value| renamed(Member::default(), value, &mut scope)).collect();
        Ok(item)
    }

    fn union(&mut self, mut node: Node, keyword: &str, name: &str) -> Result<Item> {
        let branches = node.remove(keyword).unwrap_or_default();
        node.retain(|keyword, _| !["type", "properties", "additionalProperties"].contains(&keyword.as_str()));
        let mut item = self.described(name, Form::Enum, &node)?;
        let flat = list(&branches).iter().map(|branch| flatten(self.document, object(branch)));
        let flat = flat.collect::<Result<Vec<_>>>()?;
        let mut scope = Scope::default();

        let tagged: BTreeMap<&String, &Value> = flat.iter().filter_map(only_property).collect();
        if tagged.len() == flat.len() {
            for (property, schema) in tagged {
                item.members.push(renamed(self.held(schema, property, name)?, property, &mut scope));
            }
            return Ok(item);
        }
        let mut branches: Vec<_> = list(&branches).iter().zip(&flat).collect();
        branches.sort_by_key(|(_, flat)| trial_order(kinds(flat).first().unwrap_or(&"object")));
        for (branch, flat) in branches {
            let defined = branch["$ref"].as_str().and_then(|reference| reference.rsplit('/').next());
            let label = defined.or(branch["title"].as_str()).or(kinds(flat).first().copied()).unwrap_or("Other");
            let label = scope.variant(label);
            let variant = self.held(branch, &format!("{name}{label}"), name)?;
            item.members.push(Member { name: label, ..variant });
        }
        self.strict.push(name.into());
        item.attributes.serde.push(Meta::word("untagged"));
        item.attributes.extend.extend((keyword == "oneOf").then(|| Meta::entry("x-one-of", &json!(true))));
        Ok(item)
    }

    fn several_types(&mut self, node: &Node, name: &str) -> Result<Item> {
        let (shared, mut rules): (Node, Node) = node.clone().into_iter().partition(|(it, _)| !rules::is_rule(it));
        let mut item = self.described(name, Form::Enum, &shared)?;
        item.attributes.serde.push(Meta::word("untagged"));
        let (mut kinds, mut scope) = (kinds(node), Scope::default());
        kinds.sort_by_key(|kind| trial_order(kind));
        for kind in kinds {
            rules.insert("type".into(), json!(kind));
            let mut own = rules.clone();
            own.retain(|keyword, _| applies_to(keyword, kind));
            let label = scope.variant(kind);
            let variant = self.held(&own.into(), &format!("{name}{label}"), name)?;
            item.members.push(Member { name: label, ..variant });
        }
        Ok(item)
    }

    fn inline(&mut self, mut node: Node, hint: &str, owner: &str) -> Result<Member> {
        let kind = if let [kind] = kinds(&node)[..] { kind.to_owned() } else { String::new() };
        let mut attributes =
            Attributes { doc: doc(&node), schemars: rules::take_native(&mut node, &kind), ..Attributes::default() };
        let (patterns, properties) = (object(get(&node, "patternProperties")), object(get(&node, "properties")));
        let ty = match kind.as_str() {
            "string" => "String".into(),
            "integer" => "i64".into(),
            "number" => "f64".into(),
            "boolean" => "bool".into(),
            "array" => {
                let hint = format!("{hint}Item");
                let mut item = self.member(&node.remove("items").unwrap_or_default(), &hint, owner)?;
                if item.attributes.extend.is_empty() && !item.ty.starts_with("Vec<") {
                    attributes.schemars.extend(Meta::call("inner", std::mem::take(&mut item.attributes.schemars)));
                }
                format!("Vec<{}>", self.standalone(item, &hint, owner, ""))
            }
            "object" if patterns.len() == 1 && properties.is_empty() => self.map(&patterns, hint, owner)?,
            "object" if patterns.is_empty() => match node.remove("additionalProperties") {
                Some(values @ Value::Object(_)) => self.map(&object(&json!({ ".*": values })), hint, owner)?,
                _ => "Map<String, Value>".into(),
            },
            "object" | "null" | "" => "Value".into(),
            other => bail!("{hint} has the `type` {other:?}, which JSON Schema does not have"),
        };
        if ty != "Value" {
            let expressed = ["type", "properties", "patternProperties", "additionalProperties"];
            node.retain(|keyword, _| !expressed.contains(&keyword.as_str()));
        }
        node.retain(|keyword, value| {
            !(keyword == "insertionOrder" && value == true || keyword == "uniqueItems" && value == false)
        });
        attributes.extend = rules::extend(self.document, &node, ty == "Value", self.notes)?;
        Ok(Member { name: String::new(), ty, attributes })
    }

    fn map(&mut self, patterns: &Node, hint: &str, owner: &str) -> Result<String> {
        let mut arguments = Vec::new();
        for (pattern, values) in patterns {
            let key = if pattern == ".*" {
                json!({ "type": "string" })
            } else {
                json!({ "type": "string", "pattern": pattern })
            };
            for (schema, role, derives) in [(&key, "Key", "PartialEq, Eq, PartialOrd, Ord, "), (values, "Value", "")] {
                let hint = format!("{hint}{role}");
                let member = self.member(schema, &hint, owner)?;
                arguments.push(self.standalone(member, &hint, owner, derives));
            }
        }
        Ok(format!("BTreeMap<{}>", arguments.join(", ")))
    }

    /// A type for a place that takes no attributes: a newtype, if the value has rules.
    fn standalone(&mut self, member: Member, hint: &str, owner: &str, derives: &'static str) -> String {
        let is_item = self.scope.has(&member.ty);
        if is_item || member.attributes.schemars.is_empty() && member.attributes.extend.is_empty() {
            return member.ty;
        }
        let mut item = Item::new(&self.inner_name(hint, owner), Form::Newtype);
        let name = item.name.clone();
        item.derives = derives;
        item.attributes.serde.push(Meta::word("transparent"));
        item.members.push(member);
        self.items.push(item);
        name
    }
}

fn doc(node: &Node) -> String {
    get(node, "description").as_str().unwrap_or_default().into()
}

fn renamed(mut variant: Member, on_the_wire: &str, scope: &mut Scope) -> Member {
    variant.name = scope.variant(on_the_wire);
    if variant.name != on_the_wire {
        variant.attributes.serde.push(Meta::json("rename", &json!(on_the_wire)));
    }
    variant
}

/// The property of a branch that requires one and has no other, which is how serde writes a variant.
fn only_property(branch: &Node) -> Option<(&String, &Value)> {
    let properties = get(branch, "properties").as_object().filter(|properties| properties.len() == 1)?;
    let (name, schema) = properties.iter().next()?;
    let is_bare = |keyword: &String| {
        !rules::is_rule(keyword)
            || ["type", "properties", "required", "additionalProperties"].contains(&keyword.as_str())
    };
    (*get(branch, "required") == json!([name]) && names::is_alphanumeric(name) && branch.keys().all(is_bare))
        .then_some((name, schema))
}

/// Serde takes the first variant that fits, and reads a list as a struct and an integer as a float.
fn trial_order(kind: &str) -> u8 {
    match kind {
        "array" | "integer" => 0,
        _ => 1,
    }
}

fn applies_to(keyword: &str, kind: &str) -> bool {
    match keyword {
        "minLength" | "maxLength" | "pattern" | "format" => kind == "string",
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            kind == "integer" || kind == "number"
        }
        "items" | "contains" | "minItems" | "maxItems" | "uniqueItems" | "insertionOrder" | "arrayType" => {
            kind == "array"
        }
        "type" | "const" | "allOf" | "anyOf" | "oneOf" => true,
        _ => kind == "object",
    }
}
