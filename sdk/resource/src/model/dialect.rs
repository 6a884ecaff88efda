//! Rewrites what `schemars` produces into the subset of draft 7 that CloudFormation takes.

use std::collections::{BTreeMap, BTreeSet};

use cfn_resource_schema::{Pointer, SchemaError, drop_nulls};
use serde_json::{Map, Value, json};

use super::objects::{branches, close_object, listed_strings};

pub(super) type Object = Map<String, Value>;

const DEFINITIONS: &str = "#/definitions/";
pub(super) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const VERBATIM: &str = "x-verbatim";
const ONE_OF: &str = "x-one-of";
const ANNOTATIONS: [&str; 6] = ["description", "title", "default", "examples", "$comment", "relationshipRef"];
const DROPPED: [&str; 6] = ["$schema", "readOnly", "writeOnly", "deprecated", "unevaluatedProperties", "propertyNames"];

/// The definitions that a document refers to, rewritten as they are reached.
pub(super) struct Dialect {
    source: Object,
    /// By their name in `source`.
    names: BTreeMap<String, String>,
    definitions: Object,
    /// The definitions being copied into place, which cannot contain themselves.
    inlining: Vec<String>,
}

impl Dialect {
    pub(super) fn new(source: Object) -> Self {
        Self { source, names: BTreeMap::new(), definitions: Object::new(), inlining: Vec::new() }
    }

    /// The keywords of a struct that stands at the top of a document: in place, and without `type`.
    pub(super) fn top_level(&mut self, schema: Value) -> Result<Object, SchemaError> {
        let mut keywords = into_object(schema);
        self.inline(&mut keywords)?;
        let mut keywords = self.rewrite(Value::Object(keywords))?;
        keywords.remove("type");
        Ok(keywords)
    }

    pub(super) fn into_definitions(self) -> Object {
        self.definitions
    }

    fn rewrite(&mut self, schema: Value) -> Result<Object, SchemaError> {
        let mut keywords = into_object(schema);
        remove_null_form(&mut keywords);
        let mut verbatim = keywords.remove(VERBATIM);
        let is_exclusive = keywords.contains_key(ONE_OF);
        keywords.retain(|keyword, _| !DROPPED.contains(&keyword.as_str()) && !keyword.starts_with("x-"));
        if keywords.contains_key("prefixItems") {
            return Err(SchemaError::new("CloudFormation has no tuples; use a struct with named fields"));
        }
        // Draft 7 ignores whatever stands beside a `$ref`.
        let depth = self.inlining.len();
        while keywords.contains_key("$ref")
            && !keywords.keys().all(|k| k == "$ref" || ANNOTATIONS.contains(&k.as_str()))
        {
            self.inline(&mut keywords)?;
        }
        verbatim = verbatim.or(keywords.remove(VERBATIM));
        if (keywords.remove(ONE_OF).is_some() || is_exclusive)
            && let Some(branches) = keywords.remove("anyOf")
        {
            keywords.insert("oneOf".into(), branches);
        }
        if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
            *reference = format!("{DEFINITIONS}{}", self.define(reference)?);
        }
        if keywords.get("type").is_some_and(|kind| kind == "object") {
            branches(&mut keywords).try_for_each(|branch| self.inline(branch))?;
        }
        self.rewrite_subschemas(&mut keywords)?;
        self.inlining.truncate(depth);

        merge_plain_variants(&mut keywords);
        close_object(&mut keywords)?;
        replace_rust_format(&mut keywords);
        if keywords.get("type").is_some_and(|kind| kind == "array") {
            keywords.entry("insertionOrder").or_insert(json!(true));
        }
        if let Some(verbatim) = verbatim {
            keywords.extend(into_object(verbatim));
        } else if !keywords.contains_key("$ref") && !COMBINATORS.iter().any(|keyword| keywords.contains_key(*keyword)) {
            keywords.entry("type").or_insert(json!("object"));
        }
        if let Some(Value::String(description)) = keywords.get_mut("description") {
            *description = unwrap_lines(description);
        }
        if let Some(default) = keywords.get_mut("default") {
            drop_nulls(default);
        }
        Ok(keywords)
    }

    fn rewrite_subschemas(&mut self, keywords: &mut Object) -> Result<(), SchemaError> {
        for (keyword, value) in keywords {
            let subschemas: Vec<&mut Value> = match (keyword.as_str(), value) {
                ("properties" | "patternProperties", Value::Object(map)) => map.values_mut().collect(),
                ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => {
                    // A branch that only says what is required is no object of its own.
                    let is_rule = |branch: &Value| branch.as_object().is_some_and(|b| b.keys().eq(["required"]));
                    branches.iter_mut().filter(|branch| !is_rule(branch)).collect()
                }
                ("items" | "contains", schema) | ("additionalProperties", schema @ Value::Object(_)) => vec![schema],
                _ => continue,
            };
            for subschema in subschemas {
                *subschema = Value::Object(self.rewrite(subschema.take())?);
            }
        }
        Ok(())
    }

    fn target(&self, reference: &str) -> Result<Value, SchemaError> {
        let target = reference.strip_prefix(DEFINITIONS).and_then(|name| self.source.get(name));
        target.cloned().ok_or_else(|| SchemaError::new(format!("`$ref` {reference} leads nowhere")))
    }

    fn inline(&mut self, keywords: &mut Object) -> Result<(), SchemaError> {
        let Some(Value::String(reference)) = keywords.remove("$ref") else { return Ok(()) };
        if self.inlining.contains(&reference) {
            return Err(SchemaError::new(format!(
                "{reference} contains itself, so its constraints belong on the type"
            )));
        }
        for (keyword, value) in into_object(self.target(&reference)?) {
            match (keywords.get_mut(&keyword), value) {
                (Some(Value::Object(own)), Value::Object(more)) if keyword == "properties" => own.extend(more),
                (Some(Value::Array(own)), Value::Array(more)) if keyword == "required" => own.extend(more),
                (Some(_), _) => {}
                (None, value) => drop(keywords.insert(keyword, value)),
            }
        }
        self.inlining.push(reference);
        Ok(())
    }

    /// Gives the definition a name of letters and digits, and rewrites it the first time.
    fn define(&mut self, reference: &str) -> Result<String, SchemaError> {
        if let Some(name) = self.names.get(reference) {
            return Ok(name.clone());
        }
        let plain = reference.trim_start_matches(DEFINITIONS).chars().filter(char::is_ascii_alphanumeric);
        let stem: String = plain.take(60).collect();
        let taken: BTreeSet<&String> = self.names.values().collect();
        let mut candidates = std::iter::once(stem.clone()).chain((2..).map(|n| format!("{stem}{n}")));
        let name = candidates.find(|name| !name.is_empty() && !taken.contains(name)).unwrap_or_default();
        self.names.insert(reference.to_owned(), name.clone());

        let outer = std::mem::take(&mut self.inlining);
        let definition = self.rewrite(self.target(reference)?)?;
        self.inlining = outer;
        self.definitions.insert(name.clone(), Value::Object(definition));
        Ok(name)
    }
}

pub(super) fn into_object(schema: Value) -> Object {
    match schema {
        Value::Object(keywords) => keywords,
        _ => Object::new(),
    }
}

/// Null is never a legal value: an `Option` is a property left out of `required`.
fn remove_null_form(keywords: &mut Object) {
    let is_null = |form: &Value| {
        form.is_null() || form == "null" || form["type"] == "null" || form.get("const") == Some(&Value::Null)
    };
    keywords.retain(|keyword, value| keyword != "default" || !value.is_null());
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|form| !is_null(form));
        if let [only] = &mut types[..] {
            keywords["type"] = only.take();
        }
    }
    for combinator in ["anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = keywords.get_mut(combinator) else { continue };
        branches.retain(|branch| !is_null(branch));
        if let [only] = &mut branches[..] {
            let only = into_object(only.take());
            if !(only.contains_key("properties") && keywords.contains_key("properties")) {
                keywords.remove(combinator);
                for (keyword, value) in only {
                    keywords.entry(keyword).or_insert(value);
                }
                return remove_null_form(keywords);
            }
            keywords[combinator] = json!([only]);
        }
    }
}

/// An enum whose variants have doc comments comes as a one-of of constants.
fn merge_plain_variants(keywords: &mut Object) {
    let Some(Value::Array(branches)) = keywords.get("oneOf") else { return };
    let Some(values) = branches.iter().map(listed_strings).collect::<Option<Vec<_>>>() else { return };
    let explained =
        branches.iter().filter_map(|b| Some(format!("{}: {}", b["const"].as_str()?, b["description"].as_str()?)));
    let own = keywords.get("description").and_then(Value::as_str).map(str::to_owned);
    let description: Vec<String> = own.into_iter().chain(explained).collect();
    if !description.is_empty() {
        keywords.insert("description".into(), json!(description.join("\n\n")));
    }
    keywords.remove("oneOf");
    keywords.insert("type".into(), json!("string"));
    keywords.insert("enum".into(), json!(values.concat()));
}

/// A width becomes a range, so that an integer that does not fit is refused with its rule.
fn replace_rust_format(keywords: &mut Object) {
    let Some(format) = keywords.get("format").and_then(Value::as_str) else { return };
    let range = match format {
        "int32" => Some((i64::from(i32::MIN), i64::from(i32::MAX))),
        "uint32" => Some((0, i64::from(u32::MAX))),
        "float" | "double" => None,
        _ if format.starts_with("int") || format.starts_with("uint") => None,
        _ => return,
    };
    keywords.remove("format");
    if let Some((minimum, maximum)) = range {
        keywords.entry("minimum").or_insert(json!(minimum));
        keywords.entry("maximum").or_insert(json!(maximum));
    }
}

/// A doc comment's line breaks belong to the source file. Paragraphs and lists stay.
fn unwrap_lines(text: &str) -> String {
    let mut out = String::new();
    for line in text.lines().map(str::trim) {
        let continues = !line.is_empty() && !line.starts_with(['-', '*']) && !out.ends_with('\n');
        if !out.is_empty() {
            out.push(if continues { ' ' } else { '\n' });
        }
        out += line;
    }
    out
}

/// Sets `keyword` on the list that `path` leads to, through references and every branch. Says whether there was one.
pub(super) fn set_on_list(document: &mut Value, at: &str, path: &[String], keyword: &str, value: &Value) -> bool {
    let Some(schema) = document.pointer_mut(at) else { return false };
    let mut same_value: Vec<String> =
        schema.get("$ref").and_then(Value::as_str).map(|target| target[1..].to_owned()).into_iter().collect();
    for combinator in COMBINATORS {
        let count = schema.get(combinator).and_then(Value::as_array).map_or(0, Vec::len);
        same_value.extend((0..count).map(|index| format!("{at}/{combinator}/{index}")));
    }
    let mut found = path.is_empty() && schema.get("type").is_some_and(|kind| kind == "array");
    if found {
        schema[keyword] = value.clone();
    }
    if let Some((first, rest)) = path.split_first() {
        let members = ["properties", "patternProperties"].into_iter().flat_map(|keyword| {
            let names = schema.get(keyword).and_then(Value::as_object).into_iter().flat_map(Object::keys);
            names.map(move |name| Pointer::new([keyword, name]).to_model_path())
        });
        let steps: Vec<String> = match first.as_str() {
            "*" => members.chain(["/items".into()]).collect(),
            name => vec![format!("/properties/{name}")],
        };
        steps.iter().for_each(|step| found |= set_on_list(document, &format!("{at}{step}"), rest, keyword, value));
    }
    same_value.iter().for_each(|at| found |= set_on_list(document, at, path, keyword, value));
    found
}
