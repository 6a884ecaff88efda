//! What `invoke` sends, and what it makes of the answers.

use serde_json::{Value, json};

use super::{
    run,
    script::{Script, failure, respond, success},
};

fn in_progress(delay: u64) -> String {
    respond(json!({
        "status": "IN_PROGRESS",
        "callbackDelaySeconds": delay,
        "callbackContext": {"step": 1},
        "resourceModel": {"Name": "a", "Size": 9},
    }))
}

fn properties(event: &Value) -> &Value {
    &event["requestData"]["resourceProperties"]
}

#[test]
fn a_callback_gets_the_returned_model_and_context_on_a_clock_that_never_goes_back() {
    let script = Script::new(&[in_progress(100), success(json!({"Name": "a"}))]);
    let ran = run(&mut script.invoke("create", &json!({"Name": "a", "Size": 8})), 0);
    assert_eq!(ran.says("IN_PROGRESS").json(), json!({"status": "SUCCESS", "resourceModel": {"Name": "a"}}));
    run(&mut script.invoke("READ", &json!({"Name": "a"})), 0);

    let events = script.events();
    assert_eq!((&properties(&events[0])["Size"], &properties(&events[1])["Size"]), (&json!("8"), &json!("9")));
    assert_eq!((&events[0]["callbackContext"], &events[1]["callbackContext"]), (&json!(null), &json!({"step": 1})));
    assert_eq!(events[0]["bearerToken"], events[1]["bearerToken"]);
    assert_ne!(events[1]["bearerToken"], events[2]["bearerToken"]);
    assert_eq!(script.offsets(), [0, 100, 100]);
}

#[test]
fn endless_callbacks_end_at_the_schemas_timeout() {
    let script = Script::new(&[in_progress(100)]);
    run(&mut script.invoke("CREATE", &json!({"Name": "a"})), 1).says("outlasted `timeoutInMinutes` (2)");
    assert_eq!(script.offsets(), [0, 100]);
}

#[test]
fn only_a_retriable_failure_is_retried() {
    let script = Script::new(&[failure("Throttling"), failure("Throttling"), failure("AccessDenied")]);
    assert_eq!(run(&mut script.invoke("CREATE", &json!({"Name": "a"})), 1).json()["errorCode"], "AccessDenied");
    assert_eq!(script.offsets(), [0, 5, 20]);
    assert_eq!(script.events()[0], script.events()[2]);
}

#[test]
fn list_follows_pages_and_notices_a_loop() {
    let page = |models: Value| respond(json!({"status": "SUCCESS", "resourceModels": models, "nextToken": "t"}));
    let last = respond(json!({"status": "SUCCESS", "resourceModels": [{"Name": "b"}]}));
    let script = Script::new(&[page(json!([{"Name": "a"}])), last, page(json!([]))]);
    let listed = run(&mut script.cfn("plain", &["invoke", "LIST"]), 0).json();
    assert_eq!(listed, json!({"status": "SUCCESS", "resourceModels": [{"Name": "a"}, {"Name": "b"}]}));
    assert_eq!(script.events()[1]["nextToken"], "t");
    run(&mut script.cfn("plain", &["invoke", "LIST"]), 1).says("repeated a `nextToken`");
}

#[test]
fn update_reads_the_previous_state_unless_the_file_has_it() {
    let script = Script::new(&[success(json!({"Name": "a", "Size": 1}))]);
    let desired = json!({"Name": "a", "Size": 2});
    run(&mut script.invoke("UPDATE", &desired), 0);
    let previous = json!({"Name": "a", "Size": 3});
    let file =
        json!({"desiredResourceState": desired, "previousResourceState": previous, "typeConfiguration": {"A": 1}});
    run(&mut script.invoke("UPDATE", &file), 0);

    let [read, first, second] = &script.events()[..] else { panic!("expected three events") };
    assert_eq!((&read["action"], properties(read)), (&json!("READ"), &json!({"Name": "a"})));
    assert_eq!(first["requestData"]["previousResourceProperties"]["Size"], "1");
    assert_eq!(second["requestData"]["previousResourceProperties"]["Size"], "3");
    assert_eq!(second["requestData"]["typeConfiguration"], json!({"A": 1}));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let script = Script::new(&[success(json!({"Name": "é"}))]);
    let text = "\u{feff}{\r\n\"Name\": \"é\"\r\n}\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for content in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        run(&mut script.cfn("plain", &["invoke", "CREATE", &script.write("model.json", content)]), 0);
        assert_eq!(properties(script.events().last().unwrap()), &json!({"Name": "é"}));
    }
}

#[test]
fn a_leaked_secret_is_not_shown() {
    let model = json!({"Name": "a", "Password": "open-sesame"});
    let event = json!({"status": "SUCCESS", "message": "set open-sesame", "resourceModel": model});
    let script = Script::new(&[format!("say got open-sesame\tenv AWS_SECRET_ACCESS_KEY\t{}", respond(event))]);
    let ran = run(&mut script.invoke("CREATE", &model), 1);
    ran.says("| got ").says("must not have write-only").hides("open-sesame").hides("secret-access-key");
}

#[test]
fn each_wire_rule_is_enforced() {
    let model = json!({"Name": "a"});
    let with = |key: &str, value: Value| json!({"status": "SUCCESS", "resourceModel": model, key: value});
    for (action, event, complaint) in [
        ("READ", json!({"status": "PENDING"}), "needs a `status`"),
        ("READ", json!({"status": "SUCCESS"}), "must have `resourceModel`"),
        ("READ", json!({"status": "IN_PROGRESS", "resourceModel": model}), "must not be IN_PROGRESS"),
        ("READ", json!({"status": "FAILED", "message": "no"}), "must have `errorCode`"),
        ("READ", json!({"status": "FAILED", "errorCode": "Oops", "message": "no"}), "`errorCode` must be a code"),
        ("READ", json!({"status": "FAILED", "errorCode": "NotFound", "message": ""}), "`message` must be text"),
        ("READ", with("message", json!(null)), "`message` must not be null"),
        ("READ", with("callbackDelaySeconds", json!(1)), "0 or absent"),
        ("READ", with("callbackContext", json!({})), "must not have `callbackContext`"),
        ("READ", with("resourceModel", json!({"Size": 1})), "must have the primary identifier"),
        ("READ", with("resourceModel", json!({"Name": "b"})), "must keep the primary identifier"),
        ("READ", with("resourceModel", json!({"Name": "a", "Size": null})), "`resourceModel/Size` must not be null"),
        ("READ", with("resourceModel", json!({"Name": "a", "Size": "1"})), "must fit the schema"),
        ("DELETE", with("message", json!("gone")), "must not have `resourceModel`"),
        ("LIST", json!({"status": "SUCCESS"}), "must have `resourceModels`"),
        ("LIST", json!({"status": "SUCCESS", "resourceModels": [], "nextToken": ""}), "`nextToken` must be text"),
    ] {
        run(&mut Script::new(&[respond(event)]).invoke(action, &model), 1).says(complaint);
    }
}

#[test]
fn a_number_is_sent_as_it_was_written() {
    let script = Script::new(&[success(json!({"Name": "1.10"}))]);
    let file = script.write("model.json", r#" {"Name": 1.10, "Sizes": [-12345678901234567890123]}"#);
    run(&mut script.cfn("plain", &["invoke", "CREATE", &file]), 0);
    let sent = json!({"Name": "1.10", "Sizes": ["-12345678901234567890123"]});
    assert_eq!(properties(&script.events()[0]), &sent);
}
