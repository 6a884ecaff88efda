//! `cargo cfn stack`.

mod bench;
mod imported;
mod kills;
mod secrets;
mod settings;
mod stored;

use serde_json::json;

use self::bench::{Bench, template};
use crate::{cli::run, common::cfn};

/// The properties of B and of A. A is the one to depend on the other, so that sorting by name cannot pass for order.
fn pair(first: &str, second: &str) -> String {
    template(&[("A", &format!("Properties: {{{second}}}")), ("B", &format!("Properties: {{{first}}}"))])
}

#[test]
fn handlers_get_what_a_real_stack_sends() {
    let bench = Bench::new();
    let text = |note| {
        pair(&format!("Name: b, Size: 007, Note: {note}"), "Name: !Ref P, Note: !GetAtt B.Arn")
            + "Parameters: {P: {Type: String}}\nOutputs: {Where: {Value: !Sub '${AWS::StackName}/${A}'}}"
    };
    bench.run_on(&text("one"), &["plan", "--parameter", "P=a"], 0).prints("+ create B").prints("2 to create");
    bench.run("show", 2).says("no local stack demo");
    let applied = bench.run_on(&text("one"), &["apply", "--parameter", "P=a", "--tag", "team=x"], 0);
    applied.prints("Where = demo/a-2").says("CREATE_COMPLETE");
    assert_eq!(bench.operations(), ["CREATE B", "READ B b-1", "CREATE A"]);
    assert_eq!(bench.sent(0)["resourceProperties"], json!({"Name": "b", "Size": "007", "Note": "one"}));
    assert_eq!(bench.sent(0)["systemTags"]["aws:cloudformation:stack-name"], "demo");
    assert_eq!(bench.sent(2)["resourceProperties"], json!({"Id": "b-1"}));
    let stack_id = bench.service().events[0]["stackId"].as_str().unwrap().to_owned();
    bench.run("show", 0).prints(&stack_id).prints("APPLY_COMPLETE").prints("P = a").prints("team = x").prints("a-2");

    bench.run_on(&text("one"), &["plan"], 0).prints("No changes");
    bench.apply(&text("two"), 0);
    assert_eq!(bench.operations(), ["UPDATE B b-1", "READ B b-1"]);
    let previous = json!({"Id": "b-1", "Name": "b", "Size": "007", "Note": "one"});
    assert_eq!(bench.sent(0)["previousResourceProperties"], previous);

    bench.run_on(&text("two"), &["apply", "--tag", "cost=y", "--remove-tag", "team"], 0);
    assert_eq!(bench.operations(), ["UPDATE B b-1", "READ B b-1", "UPDATE A a-2"]);
    assert_eq!(bench.sent(0)["previousStackTags"], json!({"team": "x"}));
    assert_eq!(bench.sent(0)["stackTags"], json!({"cost": "y"}));

    bench.service().items.remove("a-2");
    bench.run("destroy", 0);
    assert_eq!(bench.operations(), ["DELETE A a-2", "DELETE B b-1"]);
    assert_eq!(bench.sent(0)["resourceProperties"], json!({"Id": "a-2", "Name": "a", "Note": "arn:b-1"}));
    bench.run("show", 2);
}

#[test]
fn a_replacement_updates_dependents_and_a_failure_brings_the_old_resource_back() {
    let bench = Bench::new();
    bench.apply(&pair("Name: b", "Name: a, Note: !Ref B"), 0);
    let renamed = pair("Name: c", "Name: a, Note: !Ref B");
    bench
        .run_on(&renamed, &["plan"], 0)
        .prints(r#"/Name: "b" -> "c"  forces replacement"#)
        .prints(r#"/Note: "b-1" -> (known after apply)"#);

    let failing = "  C: {Type: 'Example::Test::Item', DependsOn: A, Properties: {Name: x, Note: fail}}\n";
    bench.apply(&(renamed.clone() + failing), 1).says("was rolled back: C: InvalidRequest");
    let undone = ["UPDATE A a-2 (rollback)", "DELETE C x-4 (rollback)", "DELETE B c-3 (rollback)"];
    assert_eq!(bench.operations(), [["CREATE B", "UPDATE A a-2", "CREATE C"], undone].concat());
    assert_eq!(bench.service().items["a-2"]["Note"], "b-1");

    bench.apply(&renamed, 0);
    assert_eq!(bench.operations(), ["CREATE B", "UPDATE A a-2", "DELETE B b-1"]);
}

#[test]
fn a_plan_is_sure_of_a_replacement_only_if_the_value_must_change() {
    let bench = Bench::new();
    let text = |first| pair(first, "Name: !GetAtt B.Arn");
    bench.apply(&text("Name: b"), 0);
    bench.run_on(&text("Name: b, Note: n"), &["plan"], 0).prints("(known after apply)  may force replacement");
    bench.run_on(&text("Name: c"), &["plan"], 0).prints("(known after apply)  forces replacement");
    assert_eq!(bench.operations(), [""; 0]);
}

#[test]
fn a_failed_update_is_undone_with_swapped_states_and_a_create_that_made_nothing_is_not_deleted() {
    let bench = Bench::new();
    bench.apply(&pair("Name: b", "Name: a, Note: refuse, Password: !Ref B"), 1);
    assert_eq!(bench.operations(), ["CREATE B", "CREATE A", "DELETE B b-1 (rollback)"]);
    let text = |note| template(&[("A", &format!("Properties: {{Name: a, Note: {note}}}"))]);
    bench.apply(&text("good"), 0);
    bench.apply(&text("fail"), 1).says("ROLLBACK_COMPLETE");
    assert_eq!(bench.operations(), ["UPDATE A a-2", "UPDATE A a-2 (rollback)"]);
    assert_eq!(bench.sent(1)["resourceProperties"], bench.sent(0)["previousResourceProperties"]);
    assert_eq!(bench.sent(1)["previousResourceProperties"], bench.sent(0)["resourceProperties"]);

    bench.service().denied = "UPDATE";
    bench.apply(&text("other"), 1).says("its rollback failed too");
    bench.service().denied = "";
    bench.apply(&text("good"), 0);
    assert_eq!(bench.operations(), ["UPDATE A a-2"]);
}

#[test]
fn the_schema_decides_when_and_in_which_order_to_replace() {
    let sized = |size| template(&[("A", &format!("Properties: {{Name: a, Size: {size}}}"))]);
    let bench = Bench::with_schema(json!({"replacementStrategy": "delete_then_create"}));
    bench.apply(&sized(2), 0);
    bench.run_on(&sized(3), &["plan"], 0).prints("/Size: 2 -> 3  may force replacement").prints("deleted first");
    bench.apply(&sized(1), 0);
    assert_eq!(bench.operations(), ["UPDATE A a-1", "DELETE A a-1", "CREATE A"]);
    bench.apply(&template(&[("A", "Properties: {Name: b, Note: refuse}")]), 1);
    assert_eq!(bench.operations(), ["DELETE A a-2", "CREATE A", "CREATE A (rollback)"]);

    let bench = Bench::with_schema(json!({"handlers": {"create": {}, "read": {}, "delete": {}}}));
    bench.apply(&sized(1), 0);
    bench.run_on(&sized(1), &["apply", "--tag", "a=b"], 0);
    assert_eq!(bench.operations(), [""; 0]);
    bench.apply(&sized(2), 0);
    assert_eq!(bench.operations(), ["CREATE A", "DELETE A a-1"]);
}

#[test]
fn policies_retain_and_a_failed_delete_stays_in_the_stack() {
    let bench = Bench::new();
    let kept = ("K", "DeletionPolicy: Retain, Properties: {Name: k}");
    let replaced = |name| format!("UpdateReplacePolicy: Retain, Properties: {{Name: {name}}}");
    bench.apply(&template(&[kept, ("R", &replaced("r")), ("X", "Properties: {Name: x}")]), 0);
    bench.service().denied = "DELETE";
    bench.apply(&template(&[kept, ("R", &replaced("s"))]), 1).says("X could not be deleted").says("DELETE_SKIPPED");
    bench.run("destroy", 1).says("DELETE_FAILED");
    bench.run("show", 0).prints("x-3").prints("s-4").hides("k-1");
    bench.service().denied = "";
    bench.run("destroy", 0);
    assert_eq!(bench.ids(), ["k-1", "r-2"]);
}

#[test]
fn retain_except_on_create_keeps_all_but_what_a_rollback_undoes() {
    let bench = Bench::new();
    let kept = ("A", "DeletionPolicy: RetainExceptOnCreate, Properties: {Name: a}");
    let failing = ("Z", "DependsOn: A, Properties: {Name: z, Note: refuse}");
    bench.apply(&template(&[kept, failing]), 1);
    assert_eq!(bench.operations(), ["CREATE A", "CREATE Z", "DELETE A a-1 (rollback)"]);
    bench.apply(&template(&[kept]), 0);
    bench.apply(&template(&[kept, failing]), 1);
    bench.run("destroy", 0).says("DELETE_SKIPPED");
    assert_eq!(bench.ids(), ["a-2"]);
}

#[test]
fn drift_tells_modified_deleted_and_unreadable_apart() {
    let bench = Bench::with_schema(json!({"propertyTransform": {"/properties/Name": "$uppercase(Name)"}}));
    let text = pair("Name: b, Size: 1, Password: hunter22, Tags: [{Key: own, Value: x}]", "Name: a");
    bench.run_on(&text, &["apply", "--tag", "own=x", "--tag", "team=y"], 0);
    let id = bench.ids()[1].clone();
    let change = |key: &str, value| bench.service().items.get_mut(&id).unwrap()[key] = value;
    change("Tags", json!([{"Key": "team", "Value": "y"}, {"Key": "own", "Value": "x"}]));
    change("Name", json!("B"));
    bench.run("drift", 0).prints("2 in sync");
    assert!(bench.sent(0)["stackTags"].is_null());

    change("Size", json!(5));
    bench.service().items.retain(|other, _| *other == id);
    bench.run("drift", 1).prints("/Size: expected 1, actual 5").prints("DELETED  A").prints("1 deleted, 1 modified");
    bench.service().denied = "READ";
    bench.run("drift", 1).prints("AccessDenied").prints("2 could not be read.").hides("IN_SYNC").hides("MODIFIED");
}

#[test]
fn mistakes_are_refused_by_line_before_any_change() {
    let bench = Bench::new();
    let good = ("A", "Properties: {Name: a}");
    for (text, cause) in [
        (template(&[good]) + "  B: {Type: 'AWS::S3::Bucket'}", "template.yaml:3: AWS::S3::Bucket is not one of"),
        (template(&[good]) + "  B: {Type: 'Other::Test::Item'}", "template.yaml:3: Other::Test::Item is not one of"),
        (template(&[good, ("B", "Properties: {Name: !GetAtt A.Name}")]), "template.yaml:3: A.Name is no attribute"),
        (template(&[good, ("B", "Properties: {Name: !Ref A, Size: big}")]), "template.yaml:3: B: /Size must be"),
        (template(&[good]) + "Outputs:\n  O:\n    Value: a\n    Export: {Name: n}", "template.yaml:6: Export in"),
        (template(&[good, ("B", "Properties: {Note: !Ref A}")]), "/Name is required"),
    ] {
        bench.apply(&text, 2).says(cause);
        assert_eq!(bench.operations(), [""; 0]);
    }
    bench.run_on(&template(&[good]), &["apply", "--tag", "aws:a=b"], 2).says("reserved prefix");
    bench.run("show", 2);
    run(&mut cfn(&["stack", "destroy", "--stack", "../demo"]), 2).says("is no stack name");
}

#[test]
fn types_of_several_packages_share_a_state_folder_with_invoke() {
    let dir = tempfile::TempDir::new().unwrap();
    let (file, state) = (dir.path().join("stack.json"), dir.path().join("state"));
    let input = |package: &str| {
        let path = crate::common::root().join(format!("examples/{package}/inputs/inputs_1_create.json"));
        let text = std::fs::read_to_string(path)
            .unwrap()
            .replace("{{partition}}", "aws")
            .replace("{{account}}", "123456789012");
        serde_json::from_str::<serde_json::Value>(&text).unwrap()
    };
    let resources = json!({
        "Rule": {"Type": "Example::CodeCommit::ApprovalRuleTemplate", "Properties": input("approval-rule-template")},
        "Group": {"Type": "Example::SSO::AssignmentGroup", "Properties": input("assignment-group")},
    });
    std::fs::write(&file, json!({"Resources": resources}).to_string()).unwrap();
    let cfn = |words: &[&str]| run(cfn(words).arg("--state-dir").arg(&state), 0);
    let listed = || cfn(&["invoke", "LIST", "-p", "assignment-group"]).json()["resourceModels"].clone();

    let applied = cfn(&["stack", "apply", file.to_str().unwrap(), "--stack", "both"]);
    applied.says(listed()[0]["ResourceId"].as_str().unwrap());
    cfn(&["stack", "drift", "--stack", "both"]).prints("2 in sync");
    cfn(&["stack", "destroy", "--stack", "both"]);
    assert_eq!(listed(), json!([]));
}
