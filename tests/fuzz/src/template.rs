//! Reading, adding to, writing and evaluating a template. The input is its text.

use std::collections::BTreeMap;

use cfn_resource_schema::stringify;
use cfn_resource_testkit::{
    Misuse,
    template::{DeletionPolicy, Document, NothingKnown, Template},
};
use serde_json::{Value, json};

const ADDED: &str = "Added";

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    write_as_value(&serde_json::from_str(&text).unwrap_or_else(|_| json!({ text.as_ref(): [text] })));

    let Ok(mut document) = Document::parse(&text, "t.yaml").inspect_err(|error| assert!(error.is::<Misuse>())) else {
        return;
    };
    let before = evaluate(&document);
    let reference = [("/Key".to_owned(), "Given".to_owned())];
    if document.add_resource(ADDED, "A::B::C", DeletionPolicy::Retain, &json!({ "Size": 1 }), &reference).is_err()
        || document.add_parameter("Given", "String", true, "a: b").is_err()
    {
        return;
    }
    let written = document.to_yaml();
    if !document.exceeded_limits(false).is_empty() {
        return;
    }
    let read = Document::parse(&written, "t.yaml").unwrap_or_else(|error| panic!("{error} in\n{written}"));
    assert_eq!(sorted(read.logical_ids()), sorted(document.logical_ids()), "resources differ in\n{written}");
    assert_eq!(sorted(read.parameter_names()), sorted(document.parameter_names()), "parameters differ in\n{written}");
    let after = evaluate(&read);
    assert_eq!(after, evaluate(&document), "the meaning differs in\n{written}");
    if let (Some(before), Some(mut after)) = (before, after) {
        after.remove(ADDED);
        assert_eq!(before, after, "adding changed what was there, in\n{written}");
    }
}

/// What is written as a resource's properties reads back as a stack would send it.
fn write_as_value(value: &Value) {
    let (mut document, mut properties) = (Document::empty(), json!({ "Value": value }));
    if document.add_resource(ADDED, "A::B::C", DeletionPolicy::Delete, &properties, &[]).is_ok() {
        let written = document.to_yaml();
        let read = Document::parse(&written, "t.yaml").unwrap_or_else(|error| panic!("{error} in\n{written}"));
        stringify(&mut properties);
        assert_eq!(evaluate(&read), Some([(ADDED.into(), properties)].into()), "a value differs in\n{written}");
    }
}

/// Each resource's properties and each output, if a local stack takes the template.
fn evaluate(document: &Document) -> Option<BTreeMap<String, Value>> {
    let template = Template::new(document).ok()?;
    let given = document.parameter_names().into_iter().map(|name| (name.to_owned(), "1".to_owned()));
    let (all, none): (BTreeMap<_, _>, _) = (given.collect(), BTreeMap::new());
    // Defaults are checked only where nothing is given.
    let _ = template.bind(&none, &none);
    let parameters = template.bind(&all, &none).ok()?;
    let resources = template.resources().iter().map(|resource| {
        (resource.logical_id.clone(), template.resolve(resource, &parameters, &NothingKnown).unwrap().value)
    });
    let outputs = template.outputs().iter().map(|output| {
        (format!("output {}", output.name), template.resolve_output(output, &parameters, &NothingKnown).unwrap().value)
    });
    Some(resources.chain(outputs).collect())
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
