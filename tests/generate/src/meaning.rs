//! Whether a generated model means what its schema does. This shares no code with the generator.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::{Action, Pointer, Schema, Trait, drop_nulls};
use cfn_resource_testkit::contract::draw;
use serde_json::{Value, json};

const CONSTRAINTS: &str = "arrayType const exclusiveMaximum exclusiveMinimum maxItems maxLength maxProperties maximum \
    minItems minLength minProperties minimum multipleOf pattern";
const COPIED: [&str; 5] = ["tagging", "taggable", "propertyTransform", "replacementStrategy", "sourceUrl"];

/// Returns what is worth counting about a pass.
pub fn check(original: &Value, seed: u64, ask: impl Fn(&Value) -> Result<Value>) -> Result<BTreeSet<&'static str>> {
    let mut remarks = BTreeSet::new();
    // Without its lists, a schema's read-only properties are drawn too.
    let mut shapes = original.clone();
    Trait::ALL.iter().for_each(|kind| shapes[kind.keyword()] = Value::Null);
    (shapes["primaryIdentifier"], shapes["additionalIdentifiers"]) = (json!(["/properties/Any"]), Value::Null);
    let schema = Schema::new(shapes.clone())?;
    let valid = draw(&schema, seed).ok();
    let sample = match &valid {
        Some(sample) => sample.clone(),
        None => {
            remarks.insert("had a sample that ignores patterns and combined rules, as no valid one could be drawn");
            loosen(&mut shapes);
            draw(&Schema::new(shapes)?, seed)?
        }
    };

    let mut answer = ask(&sample)?;
    drop_nulls(&mut answer["sample"]);
    ensure!(as_floats(&answer["sample"]) == as_floats(&sample), "{sample} came back as {}", answer["sample"]);
    if original.get("primaryIdentifier").is_none() {
        remarks.insert("have no primary identifier, and so only a round trip");
        return Ok(remarks);
    }
    let derived = Schema::new(answer["schema"].take())?;
    if let Some(Err(violation)) = valid.map(|sample| derived.validate_input(&sample)) {
        anyhow::bail!("the derived schema refuses a valid model: {} {}", violation.path, violation.rule);
    }
    compare_pointers(original, &schema, &derived, &mut remarks)?;
    compare_handlers(&schema, &derived)?;
    for keyword in COPIED.iter().filter(|keyword| original.get(keyword).is_some()) {
        ensure!(original[keyword] == derived.document()[keyword], "`{keyword}` differs");
    }
    let read_only = derived.pointers(Trait::ReadOnly).iter().filter_map(|pointer| pointer.segments().last());
    let released = read_only.map(|name| format!("required {}", json!(name))).collect();
    let mut original = original.clone();
    if original.as_object_mut().and_then(|model| model.remove("patternProperties")).is_some() {
        remarks.insert("lost the `patternProperties` of the model itself, which has only named properties");
    }
    let original = &original;
    let mut rules = Rules { original, derived: derived.document(), released, seen: BTreeSet::new() };
    rules.compare(&[original], &[derived.document()], "")?;
    rules.compare(&[&original["typeConfiguration"]], &[&derived.document()["typeConfiguration"]], "configuration")?;
    Ok(remarks)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn loosen(schema: &mut Value) {
    if let Value::Object(node) = schema {
        let is_typed = node.contains_key("properties") || node.get("type").is_some_and(|kind| kind != "object");
        node.retain(|keyword, value| match keyword.as_str() {
            "pattern" => !value.is_string(),
            "minLength" | "maxLength" => !value.is_number(),
            "allOf" | "anyOf" | "oneOf" | "dependencies" => !is_typed,
            _ => true,
        });
        node.values_mut().for_each(loosen);
    } else if let Value::Array(branches) = schema {
        branches.iter_mut().for_each(loosen);
    }
}

/// A `number` is an `f64`, so 1 comes back as 1.0.
fn as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(as_floats).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), as_floats(value))).collect(),
        other => other.clone(),
    }
}

fn compare_pointers(original: &Value, shapes: &Schema, derived: &Schema, remarks: &mut BTreeSet<&str>) -> Result<()> {
    let parse = |text: &Value| text.as_str()?.parse::<Pointer>().ok();
    let sound = |text: &Value| parse(text).filter(|pointer| shapes.resolves(pointer));
    let identifiers = std::iter::once(&original["primaryIdentifier"]).chain(list(&original["additionalIdentifiers"]));
    let identifiers: Vec<Option<Vec<Pointer>>> =
        identifiers.map(|parts| list(parts).iter().map(sound).collect()).collect();
    remarks.extend(identifiers.contains(&None).then_some("have an additional identifier that names no property"));
    let identifiers: Vec<_> = identifiers.into_iter().flatten().collect();
    ensure!(identifiers == derived.identifiers(), "the identifiers became {:?}", derived.identifiers());

    let without_stars = |pointer: &Pointer| pointer.to_string().replace("/*", "");
    for kind in Trait::ALL {
        let (written, got) = (list(&original[kind.keyword()]), derived.pointers(kind));
        for text in written {
            match sound(text) {
                Some(pointer) => ensure!(got.contains(&pointer), "{pointer} is no longer {kind:?}"),
                None => drop(remarks.insert("have a pointer that names no property, which was mended or left out")),
            }
        }
        let known: BTreeSet<String> = written.iter().filter_map(parse).map(|it| without_stars(&it)).collect();
        got.iter().try_for_each(|it| {
            known.get(&without_stars(it)).map(drop).with_context(|| format!("{it} became {kind:?}"))
        })?;
    }
    Ok(())
}

/// The lifecycle runs Read around every change, and Update inside Create.
fn compare_handlers(original: &Schema, derived: &Schema) -> Result<()> {
    for action in Action::ALL.into_iter().filter(|action| original.has_handler(*action)) {
        let runs: &[Action] = match action {
            Action::Create => &[action, Action::Read, Action::Update],
            Action::Update | Action::Delete => &[action, Action::Read],
            Action::Read | Action::List => &[action],
        };
        let declared = runs.iter().flat_map(|action| original.permissions(*action)).map(str::trim);
        let wanted: BTreeSet<&str> = declared.filter(|permission| permission.contains(':')).collect();
        let got: BTreeSet<&str> = derived.permissions(action).into_iter().collect();
        ensure!(got == wanted, "{action:?} differs in {:?}", got.symmetric_difference(&wanted).collect::<Vec<_>>());
        ensure!(original.timeout(action) == derived.timeout(action), "the timeout of {action:?} differs");
    }
    let filter = |schema: &Schema| schema.document()["handlers"]["list"]["handlerSchema"].clone();
    ensure!(filter(original) == filter(derived), "List's `handlerSchema` differs");
    Ok(())
}

/// Walks both schemas along every path of a model, and finds each constraint of the one in the other.
struct Rules<'a> {
    original: &'a Value,
    derived: &'a Value,
    /// A read-only property cannot be required.
    released: BTreeSet<String>,
    seen: BTreeSet<Vec<*const Value>>,
}

impl<'a> Rules<'a> {
    fn compare(&mut self, original: &[&'a Value], derived: &[&'a Value], path: &str) -> Result<()> {
        if !self.seen.insert(original.iter().chain(derived).map(|node| std::ptr::from_ref(*node)).collect()) {
            return Ok(());
        }
        let (original, derived) = (same_value(self.original, original), same_value(self.derived, derived));
        let (wanted, got) = (constraints(&original), constraints(&derived));
        let lost: Vec<_> = wanted.difference(&got).filter(|rule| !self.released.contains(*rule)).collect();
        ensure!(lost.is_empty(), "{path} lost {lost:?}");
        let got = children(&derived);
        for (step, nodes) in children(&original) {
            let path = format!("{path}/{step}");
            self.compare(&nodes, got.get(&step).with_context(|| format!("{path} is gone"))?, &path)?;
        }
        Ok(())
    }
}

/// The nodes, with all their targets and branches.
fn same_value<'a>(document: &'a Value, nodes: &[&'a Value]) -> Vec<&'a Value> {
    let (mut all, mut queue) = (Vec::<&Value>::new(), nodes.to_vec());
    while let Some(node) = queue.pop() {
        if !all.iter().any(|known| std::ptr::eq(*known, node)) {
            all.push(node);
            queue.extend(node["$ref"].as_str().and_then(|reference| document.pointer(reference.strip_prefix('#')?)));
            queue.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| list(&node[keyword])));
        }
    }
    all
}

fn constraints(nodes: &[&Value]) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for (keyword, value) in nodes.iter().filter_map(|node| node.as_object()).flatten() {
        let values = match keyword.as_str() {
            "enum" | "required" => list(value),
            "uniqueItems" if value == true => std::slice::from_ref(value),
            "insertionOrder" if value == false => std::slice::from_ref(value),
            _ if CONSTRAINTS.split(' ').any(|known| known == keyword) => std::slice::from_ref(value),
            _ => &[],
        };
        all.extend(values.iter().map(|value| format!("{} {}", keyword.replace("const", "enum"), as_floats(value))));
    }
    all
}

fn children<'a>(nodes: &[&'a Value]) -> BTreeMap<String, Vec<&'a Value>> {
    let mut all = BTreeMap::<String, Vec<&Value>>::new();
    for node in nodes {
        let members = ["properties", "patternProperties"]
            .map(|keyword| node[keyword].as_object().filter(|_| node["type"] != "array"));
        // A name that is not letters and digits becomes a pattern that matches only it.
        let step = |name: &String| name.trim_start_matches('^').trim_end_matches('$').replace('\\', "");
        let members = members.into_iter().flatten().flatten().map(|(name, child)| (step(name), child));
        for (step, child) in members.chain(node.get("items").map(|items| ("*".into(), items))) {
            all.entry(step).or_default().push(child);
        }
    }
    all
}
