//! Walks a schema and draws a value for each part. Whoever asks validates the whole.

use cfn_resource_schema::{Pointer, Schema, Trait};
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{overrides::Overrides, text::Texts};

/// Beyond this many values in one top-level property, only what is required is drawn.
const ROOM: usize = 150;
/// Where a definition that requires itself is given up.
const MAX_DEPTH: usize = 24;
const MAX_VALUES: usize = 20_000;

/// A value, or a sentence that names the property that could not be drawn.
type Drawn = Result<Value, String>;

pub(super) struct Drawer<'a> {
    schema: &'a Schema,
    overrides: &'a Overrides,
    rng: Rng,
    texts: Texts,
    path: Vec<String>,
    /// The definitions that the current value lies in.
    open: Vec<String>,
    drawn: usize,
    is_sparse: bool,
}

impl<'a> Drawer<'a> {
    pub(super) fn new(schema: &'a Schema, overrides: &'a Overrides, seed: u64) -> Self {
        let (rng, texts) = (Rng::with_seed(seed), Texts::default());
        Self { schema, overrides, rng, texts, path: Vec::new(), open: Vec::new(), drawn: 0, is_sparse: false }
    }

    /// A model with every writable property, or only some if it `is_sparse`.
    pub(super) fn model(&mut self, is_sparse: bool) -> Drawn {
        (self.is_sparse, self.drawn) = (is_sparse, 0);
        self.value(self.schema.document())
    }

    fn below(&mut self, key: &str, node: &Value) -> Drawn {
        self.drawn = if self.path.is_empty() { 0 } else { self.drawn + 1 };
        self.path.push(key.into());
        let value = match self.overrides.at(&self.path) {
            Some(value) => Ok(value.clone()),
            None if self.path.len() > MAX_DEPTH || self.drawn > MAX_VALUES => Err(self.failure("it has no end")),
            None => self.value(node),
        };
        self.path.pop();
        value
    }

    fn failure(&self, reason: &str) -> String {
        format!("{}: {reason}", Pointer::new(&self.path).to_model_path())
    }

    fn value(&mut self, node: &Value) -> Drawn {
        let outer = self.open.len();
        let mut rules = json!({});
        self.gather(node, &mut rules, outer);
        let is_recursive = self.open[outer..].iter().any(|name| self.open[..outer].contains(name));
        let value = self.of_rules(&rules, is_recursive || self.drawn > ROOM);
        self.open.truncate(outer);
        value
    }

    /// Adds to `rules` those of `node`, of all that it refers to, and of one of its branches.
    ///
    /// Definitions opened from `outer` on are in it already: references that fork and meet again would multiply them.
    fn gather(&mut self, node: &Value, rules: &mut Value, outer: usize) {
        for (keyword, value) in node.as_object().into_iter().flatten() {
            match (keyword.as_str(), rules.get_mut(keyword)) {
                ("$ref" | "allOf" | "anyOf" | "oneOf" | "definitions", _) => {}
                ("required", Some(Value::Array(names))) => names.extend(list(value).iter().cloned()),
                ("properties", Some(Value::Object(known))) => {
                    for (name, more) in value.as_object().into_iter().flatten() {
                        let both = known.get(name).map(|first| json!({ "allOf": [first, more] }));
                        known.insert(name.clone(), both.unwrap_or_else(|| more.clone()));
                    }
                }
                ("const" | "enum", _) | (_, None) => rules[keyword] = value.clone(),
                _ => {}
            }
        }
        if let Some(target) = self.target(node)
            && let name = node["$ref"].to_string()
            && !self.open[outer..].contains(&name)
        {
            self.open.push(name);
            self.gather(target, rules, outer);
        }
        list(&node["allOf"]).iter().for_each(|part| self.gather(part, rules, outer));
        for keyword in ["anyOf", "oneOf"] {
            let branches = list(&node[keyword]);
            let Some(chosen) = self.rng.choice(branches) else { continue };
            self.gather(chosen, rules, outer);
            // What the other branches require would make the value fit them too.
            let others = branches.iter().filter(|_| keyword == "oneOf");
            let rivals = others.flat_map(|branch| list(&self.target(branch).unwrap_or(branch)["required"]));
            rules["rivals"] = rivals.chain(list(&rules["rivals"])).cloned().collect();
        }
    }

    fn target(&self, node: &Value) -> Option<&'a Value> {
        self.schema.document().pointer(node["$ref"].as_str()?.strip_prefix('#')?)
    }

    fn of_rules(&mut self, rules: &Value, is_minimal: bool) -> Drawn {
        if let Some(value) = rules.get("const").or_else(|| self.rng.choice(list(&rules["enum"]))) {
            return Ok(value.clone());
        }
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| rules.get(keyword).is_some());
        let named = rules["type"].as_str().or_else(|| list(&rules["type"]).first()?.as_str());
        match named {
            _ if self.path.is_empty() => self.object(rules, false),
            Some("object") => self.object(rules, is_minimal),
            None if has(&["properties", "patternProperties", "required"]) => self.object(rules, is_minimal),
            Some("array") => self.array(rules, is_minimal),
            None if has(&["items"]) => self.array(rules, is_minimal),
            Some("boolean") => Ok(self.rng.bool().into()),
            Some(kind @ ("integer" | "number")) => self.number(rules, kind == "integer"),
            _ => self.text(rules).map(Value::from),
        }
    }

    fn text(&mut self, rules: &Value) -> Result<String, String> {
        let pattern = rules["pattern"].as_str().unwrap_or(".*");
        let text = self.texts.draw(rules, &mut self.rng);
        text.ok_or_else(|| self.failure(&format!("found no text of an allowed length that matches {pattern}")))
    }

    fn number(&mut self, rules: &Value, is_integer: bool) -> Drawn {
        let limit = |keyword| rules.get(keyword).and_then(Value::as_f64);
        let step = limit("multipleOf").filter(|step| !is_integer || step.fract() == 0.0).unwrap_or(1.0);
        let (above, under) = (limit("exclusiveMinimum"), limit("exclusiveMaximum"));
        let low =
            limit("minimum").map(|n| (n / step).ceil()).into_iter().chain(above.map(|n| (n / step).floor() + 1.0));
        let high =
            limit("maximum").map(|n| (n / step).floor()).into_iter().chain(under.map(|n| (n / step).ceil() - 1.0));
        let (low, high) = (low.fold(f64::MIN, f64::max), high.fold(f64::MAX, f64::min));
        if low > high {
            let middle = limit("minimum").or(above).zip(limit("maximum").or(under)).map(|(a, b)| a.midpoint(b));
            return middle.filter(|_| !is_integer).map(Value::from).ok_or_else(|| self.failure("no number fits"));
        }
        // Small and positive where the bounds allow it.
        let first = low.max((high - 1.0).min(1.0));
        let number = (first + f64::from(self.rng.u8(..=(high - first).min(99.0) as u8))) * step;
        Ok(if number.fract() == 0.0 { json!(number as i64) } else { json!(number) })
    }

    fn array(&mut self, rules: &Value, is_minimal: bool) -> Drawn {
        let (least, wanted) = counts(rules, "minItems", "maxItems", if is_minimal { 0 } else { 2 });
        let mut items = Vec::new();
        for _ in 0..wanted * 8 {
            let node = match rules.get("contains").filter(|_| items.is_empty()) {
                Some(contains) => &json!({ "allOf": [contains, rules["items"]] }),
                None => &rules["items"],
            };
            let item = self.below(&items.len().to_string(), node)?;
            let may_repeat = rules["uniqueItems"] != true && items.len() < least;
            if may_repeat || !items.contains(&item) {
                items.push(item);
            }
            if items.len() == wanted {
                break;
            }
        }
        Ok(items.into())
    }

    fn object(&mut self, rules: &Value, is_minimal: bool) -> Drawn {
        let (least, most) = counts(rules, "minProperties", "maxProperties", MAX_VALUES);
        let mut map = Map::new();
        for name in list(&rules["required"]).iter().filter_map(Value::as_str) {
            if !map.contains_key(name) && !self.is_read_only(name) {
                map.insert(name.into(), self.below(name, &rules["properties"][name])?);
            }
        }
        for (name, node) in rules["properties"].as_object().into_iter().flatten() {
            let is_spared = (is_minimal || self.is_sparse && self.rng.bool()) && map.len() >= least;
            let is_rival = list(&rules["rivals"]).iter().any(|rival| rival == name);
            if !(is_spared || is_rival || map.len() >= most || map.contains_key(name) || self.is_read_only(name)) {
                map.extend(self.below(name, node).ok().map(|value| (name.clone(), value)));
            }
        }
        let anything = json!({ "type": "string" });
        let keyed = rules["patternProperties"].as_object().and_then(|patterns| patterns.iter().next());
        let (pattern, node) = keyed.map_or((".*", &anything), |(pattern, node)| (pattern, node));
        let wanted = least.max(usize::from(keyed.is_some() && !is_minimal)).min(most);
        for _ in 0..wanted * 8 {
            if map.len() < wanted {
                let key = self.text(&json!({ "pattern": pattern }))?;
                map.insert(key.clone(), self.below(&key, node)?);
            }
        }
        Ok(map.into())
    }

    fn is_read_only(&self, name: &str) -> bool {
        let path = || self.path.iter().map(String::as_str).chain([name]);
        self.schema.pointers(Trait::ReadOnly).iter().map(Pointer::segments).any(|segments| {
            segments.len() == self.path.len() + 1 && segments.iter().zip(path()).all(|(a, b)| a == "*" || a == b)
        })
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The least count that the rules allow, and the one nearest to `usual`.
fn counts(rules: &Value, min: &str, max: &str, usual: usize) -> (usize, usize) {
    let limit = |keyword: &str| rules[keyword].as_u64().map(|n| (n as usize).min(MAX_VALUES));
    let least = limit(min).unwrap_or(0);
    (least, usual.max(least).min(limit(max).unwrap_or(MAX_VALUES)))
}
