//! The contract checks, on handlers that deserve to fail them.

use serde_json::json;

use super::{
    Ran, run,
    script::{Script, failure, respond, schema, success},
};

fn test(script: &Script, status: i32) -> Ran {
    script.write("inputs_1_create.json", r#"{"Name": "a", "Size": 1, "Password": "open-sesame"}"#);
    script.write("inputs_1_update.json", r#"{"Name": "a", "Size": 2}"#);
    run(&mut script.cfn("plain", &["test", "--inputs", &script.path("")]), status)
}

fn sized(size: u8) -> String {
    success(json!({"Name": "a", "Size": size}))
}

/// The answers of a correct handler, check by check, and a wrong one to put at an index among them.
fn transcript() -> Vec<(&'static str, Vec<String>, usize, String)> {
    let deleted = || respond(json!({"status": "SUCCESS"}));
    let absent = || failure("NotFound");
    let listed = || respond(json!({"status": "SUCCESS", "resourceModels": [{"Name": "a"}]}));
    let unlisted = || respond(json!({"status": "SUCCESS", "resourceModels": []}));
    let claimed =
        json!({"status": "FAILED", "errorCode": "AlreadyExists", "message": "no", "resourceModel": {"Name": "a"}});
    vec![
        ("create_delete", vec![sized(1), deleted()], 0, sized(7)),
        ("create_create", vec![sized(1), failure("AlreadyExists"), sized(1), deleted()], 1, respond(claimed)),
        ("create_read", vec![sized(1), sized(1), deleted()], 1, success(json!({"Name": "a"}))),
        ("create_list", vec![sized(1), listed(), sized(1), deleted()], 2, absent()),
        ("update_read", vec![sized(1), sized(2), sized(2), deleted()], 2, sized(1)),
        ("update_list", vec![sized(1), sized(2), listed(), deleted()], 2, unlisted()),
        ("update_without_create", vec![absent(), absent(), absent()], 2, failure("InvalidRequest")),
        ("delete_read", vec![sized(1), deleted(), absent()], 2, sized(1)),
        ("delete_update", vec![sized(1), deleted(), absent()], 2, failure("InvalidRequest")),
        ("delete_delete", vec![sized(1), deleted(), absent()], 2, deleted()),
        ("delete_list", vec![sized(1), deleted(), unlisted()], 2, listed()),
        ("delete_create", vec![sized(1), deleted(), sized(1), deleted()], 2, failure("AlreadyExists")),
    ]
}

#[test]
fn read_and_delete_get_the_identifier_only_and_everything_is_cleaned_up() {
    let answers: Vec<_> = transcript().into_iter().flat_map(|(_, answers, ..)| answers).collect();
    let script = Script::new(&answers);
    test(&script, 0).prints("12 passed, 0 failed, 2 skipped");
    let events = script.events();
    assert_eq!(events.len(), answers.len());
    for event in events.iter().filter(|event| event["action"] == "READ" || event["action"] == "DELETE") {
        assert_eq!(event["requestData"]["resourceProperties"], json!({"Name": "a"}));
    }
}

#[test]
fn each_check_fails_on_the_fault_that_it_is_for() {
    let mut answers = Vec::new();
    for (name, mut correct, index, wrong) in transcript() {
        correct[index] = wrong;
        // A failed check goes no further, and cleans up only what it made.
        match name {
            "create_create" => drop(correct.remove(2)),
            "delete_create" => drop(correct.pop()),
            _ => {}
        }
        answers.extend(correct);
    }
    let script = Script::new(&answers);
    let mut taggable = schema();
    taggable["properties"]["Tags"] = json!({"type": "object"});
    taggable["tagging"] = json!({"taggable": true});
    script.describe(&taggable);
    test(&script, 1)
        .prints("0 passed, 14 failed, 0 skipped")
        .prints("Size: expected 1, found 7")
        .prints("a rollback would delete the first resource")
        .prints("READ must fail with NotFound, but gave SUCCESS")
        .hides("could not clean up")
        .hides("open-sesame");
    assert_eq!(script.events().len(), answers.len());
}

#[test]
fn a_resource_that_was_there_before_is_left_alone() {
    let script = Script::new(&[failure("AlreadyExists")]);
    test(&script, 1).prints("0 passed");
    assert!(script.events().iter().all(|event| event["action"] == "CREATE" || event["action"] == "READ"));
}

#[test]
fn missing_or_invalid_inputs_are_a_wrong_call() {
    let script = Script::new(&[""]);
    let test = || run(&mut script.cfn("plain", &["test", "--inputs", &script.path("")]), 2);
    test().says("inputs_1_create.json");
    script.write("inputs_1_create.json", r#"{"Name": "a"}"#);
    test().says("inputs_1_update.json");
    script.write("inputs_1_update.json", r#"{"Name": "a", "Size": "big"}"#);
    test().says("inputs_1_update.json does not fit the schema").says("Size");
    script.write("inputs_1_update.json", r#"{"Name": "b"}"#);
    test().says("changes the primary identifier");
}
