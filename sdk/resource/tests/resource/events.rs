//! Events that CloudFormation would not send still get a well-formed answer.

use serde_json::json;

use crate::support::{
    stack::{Stack, failure, thing},
    types::chosen,
};

#[tokio::test(start_paused = true)]
async fn a_callback_context_without_a_whole_identifier_is_refused_and_reports_no_model() {
    let stack = Stack::new(chosen::<()>);
    for parts in [json!([]), json!([null]), json!([""]), json!(["a", "b"])] {
        let state = json!({ "phase": "act", "id": { "index": 0, "parts": parts } });
        let mut event = stack.event("CREATE", thing("a"));
        event["callbackContext"] = json!({ "format": "1", "state": state.to_string() });
        let answer = stack.deliver(&event).await;
        assert!(failure(&answer, "InvalidRequest").contains("callbackContext"), "{answer}");
        assert_eq!(answer.get("resourceModel"), None);
    }
}
