use serde_json::json;

use super::*;
use crate::template::DeletionPolicy::Retain;
use crate::template::Excess;

const PARAMETER: &str = "  P:\n    Type: String\n    NoEcho: true\n";
const RESOURCE: &str = "  A:\n    Type: T\n    DeletionPolicy: Retain\n    UpdateReplacePolicy: Retain\n    Properties:\n      X: !Ref P\n";

/// Texts that YAML likes to read as something else, with `|` between them.
const AWKWARD: &str = "no|Y|007|1e3|0x1F|1_000|12:30|.inf|2018-11-08|null|~||a: b|a #b|a:|<<|=|---|...|- |? |!|&|*|%|@|`\
    |>|'|\"|\\|{|}|[|]|,|#|:| |\t|\n|\r|\0|\u{1b}|\u{7f}|\u{85}|\u{a0}|\u{2028}|\u{feff}|\u{ffff}|é|😀|${A}|word|/";

/// `source` with [`PARAMETER`] and [`RESOURCE`].
fn extended(source: &str) -> String {
    let mut document = Document::parse(source, "t.yaml").unwrap();
    document.add_resource("A", "T", Retain, &json!({}), &[("/X".into(), "P".into())]).unwrap();
    document.add_parameter("P", "String", true, "").unwrap();
    document.to_yaml()
}

fn written(properties: &Value, references: &[(String, String)]) -> Result<String> {
    let mut document = Document::empty();
    document.add_parameter("P", "String", false, "a: b")?;
    document.add_resource("A", "T", Retain, properties, references)?;
    Ok(document.to_yaml())
}

#[test]
fn block_yaml_keeps_every_line() {
    // `<P>` and `<R>` mark where the additions belong.
    for marked in [
        "# top\nParameters:\n  Q: {Type: String} # q\n<P>\n# things\nResources:\n  B: !Odd é\n  # end\n<R>\n# out\nOutputs: {}\n",
        "---\nDescription: d\nParameters:\n<P>\n# things\nResources: # none yet\n<R>...\n",
        "Parameters:\n  Q: 1\n<P>Resources:\n  B: |+\n    kept\n\n<R>Outputs: {}\n",
        "Parameters:\n<P>Resources:\n<R>  B: |\n    no line break",
        "Metadata: &m {Type: T}\nParameters:\n<P>Resources:\n  B:\n    <<: *m # merged\n<R>",
    ] {
        for newline in ["\n", "\r\n"] {
            let source = marked.replace("<P>", "").replace("<R>", "").replace('\n', newline);
            let expected = marked.replace("<P>", PARAMETER).replace("<R>", RESOURCE).replace('\n', newline);
            assert_eq!(extended(&source), expected);
        }
    }
}

#[test]
fn sections_are_made_or_opened_as_needed() {
    let sections = format!("Parameters:\n{PARAMETER}Resources:\n{RESOURCE}");
    assert_eq!(extended("Description: d # why"), format!("Description: d # why\n{sections}"));
    assert_eq!(extended("# top\nParameters: {}\nResources: ~\n"), format!("# top\n{sections}"));
    assert!(extended("Resources: {} # why\n").ends_with(&format!("Resources: # why\n{RESOURCE}")));
    assert!(extended("Resources: {B: 1}\n# why\n").ends_with(&format!("Resources:\n  B: 1\n{RESOURCE}# why\n")));
    assert!(extended("Resources:\n    B: 1\n").contains("\n    B: 1\n    A:\n      Type: T\n"));
}

#[test]
fn an_alias_of_a_section_does_not_gain_the_additions() {
    let text = extended("Resources: &all\n  B: 1\nMetadata: *all\n");
    assert!(text.ends_with(&format!("Resources:\n  B: 1\n{RESOURCE}Metadata:\n  B: 1\n")), "{text}");
}

#[test]
fn json_becomes_yaml_with_the_same_types() {
    let text =
        extended(r#"{"Resources": {"B": {"Fn::If": ["no", false, "1", 1.10, null, [[]], {"a": {}, "b": ""}]}}}"#);
    let b = "  B:\n    Fn::If:\n      - \"no\"\n      - false\n      - \"1\"\n      - 1.10\n      - null\n      \
             -\n        - []\n      - a: {}\n        b: \"\"\n";
    assert_eq!(text, format!("Parameters:\n{PARAMETER}Resources:\n{b}{RESOURCE}"));
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let pieces: Vec<_> = AWKWARD.split('|').chain(["|"]).collect();
    let text: String = (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
    text.repeat(if random.u8(..100) == 0 { 300 } else { 1 })
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let length = random.usize(..4);
    match random.u8(..if depth == 0 { 6 } else { 10 }) {
        0 => [json!(random.i64(..)), json!(random.bool()), json!(random.f64() * 1e30)][length % 3].clone(),
        1..6 => random_text(random).into(),
        6..8 => (0..length).map(|_| random_value(random, depth - 1)).collect(),
        _ => (0..length).map(|_| (random_text(random), random_value(random, depth - 1))).collect(),
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    for seed in 0..300 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut value: Value = (0..4).map(|_| (random_text(random), random_value(random, 3))).collect();
        let mut document = Document::parse("# kept\nDescription: d\n", "t.yaml").unwrap();
        document.add_resource("A", "T", Retain, &value, &[]).unwrap();
        let text = document.to_yaml();
        cfn_resource_schema::stringify(&mut value);
        assert_eq!(properties(&text), value, "seed {seed}");
        assert!(text.starts_with("# kept\n") && text.is_ascii(), "seed {seed}");
    }
}

#[test]
fn what_only_yaml_1_1_misreads_is_quoted_too() {
    for text in ["y", "N", "007", "1_000", "12:30", "2018-11-08", "=", ".inf"] {
        assert!(written(&json!({text: text}), &[]).unwrap().ends_with(&format!(" \"{text}\": \"{text}\"\n")), "{text}");
    }
}

#[test]
fn references_go_where_they_point() {
    let references = ["/Login/a~1b", "/Users/0/Key"].map(|pointer| (pointer.to_owned(), "P".to_owned()));
    let text = written(&json!({"Users": [{"Ref": "text"}]}), &references).unwrap();
    let expected = json!({"Login": {"a/b": "p"}, "Users": [{"Key": "p", "Ref": "text"}]});
    assert_eq!(resolve(&text, &[("P", "p")], &NothingKnown).unwrap().value, expected);
    assert!(misuse(written(&json!({"Users": []}), &references)).contains("/Users/0/Key is no place"));
}

#[test]
fn what_cannot_stay_literal_is_refused_by_path() {
    let deep = (0..70).fold(json!("hunter2"), |inner, _| json!([inner]));
    for value in [
        json!({"Ref": "hunter2"}),
        json!({"Condition": "hunter2"}),
        json!({"Fn::Transform": "hunter2", "Other": "a"}),
        json!({"{{resolve:ssm:hunter2}}": "a"}),
        json!("a {{resolve:ssm:hunter2}}"),
        Value::Null,
        deep,
    ] {
        let message = misuse(written(&json!({"X": ["a", value]}), &[]));
        assert!(message.starts_with("A cannot be written to a template: /X/1"), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn names_are_valid_and_distinct() {
    let mut document = Document::parse("Parameters: {P: {}}\nResources: {B: {Type: Other}}", "t.yaml").unwrap();
    for name in ["P", "B", "", "a-b", &"a".repeat(256)] {
        misuse(document.add_resource(name, "T", Retain, &json!({}), &[]));
        misuse(document.add_parameter(name, "String", false, ""));
    }
    misuse(document.add_resource("No", "T", Retain, &json!({"X": null}), &[]));
    document.add_resource("No", "T", Retain, &json!({}), &[]).unwrap();
    assert_eq!(document.logical_ids(), [("B", "Other"), ("No", "T")]);
    assert_eq!(document.parameter_names(), ["P"]);
}

#[test]
fn exceeded_limits_are_listed() {
    let mut document = Document::empty();
    for n in 0..500 {
        document.add_resource(&format!("R{n}"), "T", Retain, &json!({"X": "a".repeat(50)}), &[]).unwrap();
    }
    assert_eq!(document.exceeded_limits(false), []);
    document.add_resource("Last", "T", Retain, &json!({}), &[]).unwrap();
    let bytes = Excess { unit: "bytes", actual: document.to_yaml().len(), limit: 51_200 };
    assert_eq!(document.exceeded_limits(true), [Excess { unit: "resources", actual: 501, limit: 500 }, bytes]);
}
