use serde_json::json;

use super::*;
use crate::template::{AttributeUse, DeletionPolicy, Pseudo, UpdateReplacePolicy};

/// A stack in which `B` exists and `Later` does not yet.
struct HalfBuilt;

impl Scope for HalfBuilt {
    fn pseudo_parameter(&self, pseudo: Pseudo) -> Option<String> {
        Some(format!("{pseudo:?}"))
    }

    fn physical_id(&self, logical_id: &str) -> Option<String> {
        (logical_id == "B").then(|| "b-1".into())
    }

    fn attribute(&self, logical_id: &str, attribute: &str) -> Option<Value> {
        (logical_id == "B").then(|| match attribute {
            "End.Port" => json!(443),
            "Zones" => json!(["a", true]),
            "Gaps" => json!(["a", null]),
            _ => Value::Null,
        })
    }
}

fn in_stack(properties: &str) -> String {
    with_properties(properties)
        + "  B: {Type: T}\n  Later: {Type: T}\nParameters:\n  Names: {Type: CommaDelimitedList, Default: 'a, b'}\n  \
           Secret: {Type: String, NoEcho: true, Default: hunter2}\n"
}

#[test]
fn functions_give_their_values() {
    for (written, expected) in [
        ("!Ref B", json!("b-1")),
        ("{Ref: Names}", json!(["a", "b"])),
        ("!Ref AWS::NotificationARNs", json!([])),
        ("!GetAtt B.End.Port", json!("443")),
        ("{'Fn::GetAtt': [B, Zones]}", json!(["a", "true"])),
        ("!Join ['-', !Ref Names]", json!("a-b")),
        ("{'Fn::Join': ['', [007, !Ref 'AWS::NoValue', !Ref B]]}", json!("007b-1")),
        ("!Sub '${B}:${B.End.Port} ${!B} $B ${AWS::NoValue}${open'", json!("b-1:443 ${B} $B ${open")),
        ("!Sub '${AWS::AccountId} ${AWS::Partition} ${AWS::Region}'", json!("AccountId Partition Region")),
        ("!Sub '${AWS::StackId} ${AWS::StackName} ${AWS::URLSuffix}'", json!("StackId StackName UrlSuffix")),
        ("!Sub ['${B}${v}', {B: '${v}', v: !Ref B}]", json!("${v}b-1")),
        ("{Gone: !Ref 'AWS::NoValue', Ref: kept}", json!({"Ref": "kept"})),
    ] {
        let resolved = resolve(&in_stack(&format!("X: {written}")), &[], &HalfBuilt).unwrap();
        assert_eq!(resolved.value, json!({"X": expected}), "{written}");
        assert!(resolved.unknown.is_empty() && resolved.no_echo.is_empty(), "{written}");
    }
}

#[test]
fn unknown_and_secret_places_are_reported() {
    let text = in_stack(
        "a/b: [!Ref 'AWS::NoValue', !Ref Later, !Ref Secret]\nBoth: !Sub ${Secret}${Later.Arn}\n\
         Deep: !Join ['', [x, !Sub ['${v}', {v: !Ref Secret}]]]\nList: !Join ['', !GetAtt Later.Zones]",
    );
    let resolved = resolve(&text, &[], &HalfBuilt).unwrap();
    assert_eq!(resolved.value, json!({"a/b": [null, "hunter2"], "Both": null, "Deep": "xhunter2", "List": null}));
    assert_eq!(resolved.unknown, ["/a~1b/0", "/Both", "/List"]);
    assert_eq!(resolved.no_echo, ["/a~1b/1", "/Both", "/Deep"]);
}

#[test]
fn a_missing_attribute_is_an_error() {
    let message = misuse(resolve(&in_stack("X: !GetAtt B.Arn"), &[], &HalfBuilt));
    assert_eq!(message, "t.yaml:5: B has no value for Arn");
    assert!(misuse(resolve(&in_stack("X: !GetAtt B.Gaps"), &[], &HalfBuilt)).ends_with("no value for Gaps"));
}

#[test]
fn outputs_are_evaluated() {
    let template =
        template(&(in_stack("X: a") + "Outputs:\n  O: {Value: !Sub '${Secret}@${B}', Description: d}")).unwrap();
    let parameters = template.bind(&values(&[]), &values(&[])).unwrap();
    let resolved = template.resolve_output(&template.outputs()[0], &parameters, &HalfBuilt).unwrap();
    assert_eq!((resolved.value, resolved.no_echo), (json!("hunter2@b-1"), vec![String::new()]));
    assert_eq!(parameters.no_echo_values(), ["hunter2"]);
}

#[test]
fn wrong_and_unsupported_values_are_refused() {
    for (written, words) in [
        ("!If [C, hunter2, b]", "!If is not supported"),
        ("{'Fn::Base64': hunter2}", "Fn::Base64 is not supported"),
        ("{'Fn::Transform': {}, Other: a}", "Fn::Transform beside other keys"),
        ("!!binary hunter2", "!!binary is not supported"),
        ("'{{resolve:ssm:hunter2}}'", "dynamic reference"),
        ("!Join ['', ['{{res', 'olve:ssm:hunter2}}']]", "dynamic reference"),
        ("!Ref Nobody", "is named \"Nobody\""),
        ("!GetAtt Names.Arn", "no resource is named \"Names\""),
        ("!GetAtt B", "Fn::GetAtt takes"),
        ("!GetAtt [B, !Ref Secret]", "must be plain text, not !Ref"),
        ("!Join [a]", "Fn::Join takes"),
        ("!Join ['', !Ref Secret]", "must be a list"),
        ("!Sub '${Names}'", "Fn::Sub takes text"),
        ("!Sub '${a hunter2}'", "holds no name"),
    ] {
        assert_refused(&in_stack(&format!("X: {written}")), 5, words);
    }
}

#[test]
fn wrong_and_unsupported_declarations_are_refused() {
    for (line, words) in [
        ("Conditions: {}", "Conditions at the top"),
        ("Mappings: {}", "Mappings at the top"),
        ("Transform: AWS::Serverless-2016-10-31", "Transform at the top"),
        ("AWSTemplateFormatVersion: 2020-01-01", "must be 2010-09-09"),
        ("    Condition: C", "Condition in resource A"),
        ("    DeletionPolicy: Snapshot", "\"Snapshot\" is not supported"),
        ("    UpdateReplacePolicy: RetainExceptOnCreate", "is not supported"),
        ("    DependsOn: [Nobody]", "no resource is named"),
        ("    Properties: [a]", "must be a map"),
        ("  my-thing: {Type: T}", "not a logical ID"),
        ("  B: {}", "has no Type"),
        ("Outputs: {O: {Value: a, Export: {Name: n}}}", "Export in output O"),
        ("Outputs: {O: {Value: [a]}}", "must be text"),
        ("Parameters: {P: {Type: 'AWS::EC2::VPC::Id'}}", "is not supported"),
        ("Parameters: {P: {Type: String, MinValue: 1}}", "does not apply"),
        ("Parameters: {P: {Type: Number, Default: hunter2}}", "the Default of parameter P must be a number"),
        ("Parameters: {P: {Type: String, Default: a, AllowedPattern: '('}}", "not a regular expression"),
        ("Parameters: {P: {Type: String}, Q: {Type: String}}", "need a value: P, Q"),
    ] {
        assert_refused(&format!("Resources:\n  A:\n    Type: T\n{line}"), 4, words);
    }
    assert_refused("Parameters: {A: {Type: String}}\nResources: {A: {Type: T}}", 2, "names both");
    assert_refused("Resources: {}", 1, "at least one");
}

#[test]
fn parameter_values_are_checked_and_never_quoted() {
    for (declaration, good, bad, rule) in [
        ("Number", "-1.5", "hunter2", "must be a number"),
        ("List<Number>", "1, 2", "1,inf", "must be numbers with commas between them"),
        ("Number, MinValue: 2", "2", "1.9", "must be at least 2"),
        ("List<Number>, MaxValue: 2", "1,2", "1,3", "must be at most 2"),
        ("String, MinLength: 2", "ab", "é", "must have at least 2 characters"),
        ("String, MaxLength: 2, ConstraintDescription: short", "éé", "abc", "must have at most 2 characters (short)"),
        ("String, AllowedPattern: 'a|b'", "b", "ab", "must match its AllowedPattern: a|b"),
        ("CommaDelimitedList, AllowedValues: [a, b]", "b, a", "a,c", "must be one of its AllowedValues: a, b"),
        ("String, NoEcho: true, AllowedValues: [hunter2]", "hunter2", "hunter3", "must be one of its AllowedValues"),
        ("String", &"a".repeat(4096), &"a".repeat(4097), "is longer than 4096 bytes"),
    ] {
        let template = template(&format!("Parameters: {{P: {{Type: {declaration}}}}}\nResources: {{A: {{Type: T}}}}"));
        let bind = |value| template.as_ref().unwrap().bind(&values(&[("P", value)]), &values(&[]));
        assert_eq!(bind(good).unwrap().values()["P"], good);
        assert_eq!(misuse(bind(bad)), format!("t.yaml:1: the value of parameter P {rule}"));
    }
}

#[test]
fn a_given_value_beats_the_previous_one_which_beats_the_default() {
    let text = "Parameters: {P: &p {Type: String, Default: default}, Q: *p, R: *p}\nResources: {A: {Type: T}}";
    let (template, previous) = (template(text).unwrap(), values(&[("P", "old"), ("Q", "old"), ("Dropped", "old")]));
    let bound = template.bind(&values(&[("P", "new")]), &previous).unwrap();
    assert_eq!(bound.values(), &values(&[("P", "new"), ("Q", "old"), ("R", "default")]));
    assert_eq!(misuse(template.bind(&values(&[("S", "a")]), &previous)), "t.yaml has no parameter named \"S\"");
}

#[test]
fn what_uses_a_parameter_without_a_value_is_left_out_and_is_not_unknown() {
    let properties = "Bare: !Ref P\nText: !Sub a${P}\nList: [!Ref P, {A: a}]\nUsers: [{Key: !Ref P, Name: n}]";
    let text = format!("Parameters: {{P: {{Type: String, MinLength: 20}}}}\n{}", with_properties(properties));
    let template = template(&text).unwrap();
    let parameters = template.bind_some(&values(&[]), &values(&[])).unwrap();
    let resolved = template.resolve(&template.resources()[0], &parameters, &NothingKnown).unwrap();
    assert_eq!((resolved.value, resolved.unknown), (json!({ "Users": [{ "Name": "n" }] }), Vec::new()));
}

#[test]
fn resources_follow_what_they_depend_on() {
    let text = "Resources:\n  A:\n    Type: T\n    DependsOn: C\n    DeletionPolicy: RetainExceptOnCreate\n    \
        UpdateReplacePolicy: Retain\n    Metadata: {Any: !If [a, b, c]}\n    Properties: {X: !Sub '${B.Arn}'}\n  \
        B: {Type: T, Properties: {X: !Ref C}}\n  C: {Type: T}\n  D: {Type: T}";
    let template = template(text).unwrap();
    let order: Vec<_> = template.resources().iter().map(|each| (each.logical_id.as_str(), each.line)).collect();
    assert_eq!(order, [("C", 10), ("B", 9), ("A", 2), ("D", 11)]);
    let a = &template.resources()[2];
    assert_eq!(a.dependencies, ["B", "C"]);
    assert_eq!(a.attributes, [AttributeUse { logical_id: "B".into(), attribute: "Arn".into(), line: 8 }]);
    assert_eq!(a.deletion_policy, DeletionPolicy::RetainExceptOnCreate);
    assert_eq!(a.update_replace_policy, UpdateReplacePolicy::Retain);
}

#[test]
fn a_cycle_is_named_without_what_only_waits_for_it() {
    let text = "Resources:\n  A: {Type: T, DependsOn: B}\n  B: {Type: T, DependsOn: C}\n  C: {Type: T, DependsOn: B}";
    assert_refused(text, 3, "circular dependency: B -> C -> B");
    assert_refused(&with_properties("X: !Ref A"), 2, "circular dependency: A -> A");
}

#[test]
fn the_longest_chain_is_ordered_and_one_more_is_refused() {
    let link = |n: usize| format!("  R{n}: {{Type: T, DependsOn: R{}}}\n", n + 1);
    let chain = |last| format!("Resources:\n{}  R{last}: {{Type: T}}", (1..last).map(link).collect::<String>());
    let template = template(&chain(500)).unwrap();
    assert!(template.resources().iter().map(|each| each.line).eq((2..=501).rev()));
    assert_refused(&chain(501), 502, "501 resources");
}

#[test]
fn amplification_is_refused() {
    let tenfold = |inner, _| format!("!Sub ['{}', {{v: {inner}}}]", "${v}".repeat(10));
    let bomb = |levels| (0..levels).fold("a".to_owned(), tenfold);
    assert_refused(&with_properties(&format!("X: {}", bomb(25))), 5, "expand to more than");
    let join = format!("X: !Join [{}, [{}]]", "s".repeat(10_000), "a,".repeat(10_000));
    assert_refused(&with_properties(&join), 5, "expand to more than");
    let each_small: String = (0..100).map(|n| format!("R{n}: {{Type: T, Properties: {{X: {}}}}},", bomb(6))).collect();
    assert_refused(&format!("Resources: {{{each_small}}}"), 1, "expand to more than");
}
