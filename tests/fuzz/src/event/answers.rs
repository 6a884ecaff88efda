//! What every answer must look like, whatever was asked.

use cfn_resource_schema::{Action, ErrorCode, Schema, Trait};
use serde_json::Value;

/// Lambda's limit.
const MAX_BYTES: usize = 6 << 20;

/// `action` is `None` if the event does not show it.
pub fn check_progress_event(schema: &Schema, action: Option<Action>, answer: &Value) {
    let mut keys: Vec<&str> = answer.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    let is = |actions: &[Action]| action.is_none_or(|action| actions.contains(&action));
    let is_well_formed = match (answer["status"].as_str().unwrap(), &keys[..]) {
        ("IN_PROGRESS", ["callbackContext", "callbackDelaySeconds", "resourceModel", "status"]) => {
            action.is_none_or(Action::mutates)
                && answer["callbackContext"].is_object()
                && answer["callbackDelaySeconds"].as_u64() > Some(0)
        }
        ("SUCCESS", ["status"]) => is(&[Action::Delete]),
        ("SUCCESS", ["resourceModel", "status"]) => is(&[Action::Create, Action::Read, Action::Update]),
        ("SUCCESS", ["resourceModels", "status"] | ["nextToken", "resourceModels", "status"]) => {
            is(&[Action::List]) && answer["nextToken"] != ""
        }
        ("FAILED", ["errorCode", "message", "status"] | ["errorCode", "message", "resourceModel", "status"]) => {
            answer["errorCode"].as_str().unwrap().parse::<ErrorCode>().is_ok()
                && answer["message"] != ""
                && (answer.get("resourceModel").is_none() || is(&[Action::Create]))
        }
        _ => false,
    };
    assert!(is_well_formed && answer.to_string().len() <= MAX_BYTES, "{action:?} is answered with {answer}");

    for model in
        answer.get("resourceModel").into_iter().chain(answer["resourceModels"].as_array().into_iter().flatten())
    {
        assert!(schema.identify(model).is_some(), "a model has no identifier: {answer}");
        let has_secret = schema.pointers(Trait::WriteOnly).iter().any(|pointer| !pointer.select(model).is_empty());
        assert!(!has_secret || answer["status"] == "IN_PROGRESS", "a final model has a write-only value: {answer}");
    }
}

pub fn check_reply(event: &Value, reply: &Value) {
    let length = |value: &Value, key: &str| value[key].as_str().map_or(0, str::len);
    let echoed: usize = ["StackId", "RequestId", "LogicalResourceId", "PhysicalResourceId"]
        .map(|key| event[key].to_string().len())
        .iter()
        .sum();
    // No reply fits if what it must repeat does not.
    if echoed < 1024 {
        assert!(reply.to_string().len() <= 4096, "a reply is too long");
        assert!(reply["Status"] == "SUCCESS" || length(reply, "Reason") > 0, "a failure has no reason: {reply}");
    }
    assert!(length(reply, "PhysicalResourceId") > 0, "a reply has no physical ID: {reply}");
}
