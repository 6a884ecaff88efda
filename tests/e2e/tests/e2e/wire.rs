//! The protocol, byte for byte, through the Lambda Runtime API.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::http::{HeaderMap, StatusCode};
use cfn_resource_testkit::{Host, HostOptions};
use serde_json::{Value, json};

use crate::common::{host, host_with, serve, with};

fn event(action: &str, model: Value) -> Value {
    json!({ "action": action, "bearerToken": "token-1", "region": "us-east-1", "requestData": { "resourceProperties": model } })
}

/// The answer and the log.
async fn send(host: &Host, event: impl ToString) -> (Value, String) {
    let invocation = host.invoke(event.to_string().into()).await.unwrap();
    (serde_json::from_slice(&invocation.result.unwrap()).unwrap(), invocation.log)
}

async fn plain(name: &str) -> Host {
    host_with(name, HostOptions::default()).await
}

#[tokio::test]
async fn a_model_comes_back_typed_and_otherwise_unchanged() {
    let host = plain("widget").await;
    let same = json!({ "Name": "007", "Action": { "Count": {} }, "Tags": [], "Policy": { "Size": "8", "Empty": {} } });
    let sent = json!({
        "Enabled": "false", "Count": "9007199254740993", "Description": null, "Password": "hunter22",
        "Config": { "Limits": { "Max": "8", "Strict": true } }, "Quotas": { "a": "1" }, "Users": [{ "Name": "u", "Password": "hunter23" }],
    });
    let (created, _) = send(&host, event("CREATE", with(sent, same.clone()))).await;
    let id = json!({ "Id": created["resourceModel"]["Id"] });
    let typed = json!({
        "Enabled": false, "Count": 9_007_199_254_740_993_u64,
        "Config": { "Limits": { "Max": 8, "Strict": true } }, "Quotas": { "a": 1 }, "Users": [{ "Name": "u" }],
    });
    let expected = json!({ "status": "SUCCESS", "resourceModel": with(with(typed, same), id.clone()) });
    assert_eq!(created, expected);
    assert_eq!(send(&host, event("READ", id.clone())).await.0, expected);
    assert_eq!(send(&host, event("DELETE", id)).await.0, json!({ "status": "SUCCESS" }));
    assert_eq!(send(&host, event("LIST", Value::Null)).await.0, json!({ "status": "SUCCESS", "resourceModels": [] }));
}

#[tokio::test]
async fn bad_input_is_named_by_its_path_and_no_handler_runs() {
    let host = plain("widget").await;
    for (bad, message) in [
        (json!({ "Count": "abc" }), "/Count must be an integer"),
        (json!({ "Ports": [1.5] }), "/Ports/0 must be an integer that fits 64 bits"),
        (json!({ "Count": "18446744073709551615" }), "/Count is not a value that this property can have"),
        (json!({ "Name": null }), "/Name is required"),
        (json!({ "Code": "xy" }), "/Code must match the pattern ^(?!x).*$"),
    ] {
        let (answer, _) = send(&host, event("CREATE", with(json!({ "Name": "a" }), bad))).await;
        assert_eq!(answer["errorCode"], "InvalidRequest");
        assert!(answer["message"].as_str().unwrap().ends_with(message), "{answer}");
    }
    assert_eq!(send(&host, event("LIST", json!({}))).await.0["resourceModels"], json!([]));
}

#[tokio::test]
async fn a_malformed_event_gets_a_progress_event_that_quotes_nothing() {
    let host = plain("widget").await;
    let create = || event("CREATE", json!({ "Name": "a" }));
    for (event, reason) in [
        (String::new(), "not a JSON object"),
        ("{\"action\": hunter22".into(), "not a JSON object"),
        ("[]".into(), "not a JSON object"),
        ("{}".into(), "no `action`"),
        (format!("{{\"callbackContext\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000)), "recursion limit"),
        (with(create(), json!({ "action": "hunter22" })).to_string(), "expected CREATE"),
        (with(create(), json!({ "bearerToken": null })).to_string(), "no `bearerToken`"),
        (
            with(create(), json!({ "requestData": { "callerCredentials": "hunter22" } })).to_string(),
            "callerCredentials` has the wrong type",
        ),
        (
            with(create(), json!({ "requestData": { "resourceProperties": "hunter22" } })).to_string(),
            "must be an object",
        ),
        (with(create(), json!({ "callbackContext": { "hunter22": 1 } })).to_string(), "callbackContext"),
        (json!({ "__COMPRESSED__": "hunter22" }).to_string(), "not gzip"),
    ] {
        let (answer, log) = send(&host, event).await;
        assert_eq!((&answer["status"], &answer["errorCode"]), (&json!("FAILED"), &json!("InvalidRequest")), "{reason}");
        assert!(answer["message"].as_str().unwrap().contains(reason), "{answer}");
        assert!(!format!("{answer}{log}").contains("hunter22"));
    }
}

#[tokio::test]
async fn the_compressed_and_test_envelopes_are_understood() {
    let host = plain("widget").await;
    let compressed = json!({ "__COMPRESSED__": "H4sIAAAAAAACA6tWSkwuyczPU7JScg5ydQxxVdJRSkpNLEotCsnPTgUJlxgChYpSC0tTi0tcEksSlayqgdzi/NKi5NSAovyC1KKSzNRikKhfYm4qUEOiUm1tLQAk+QQDWAAAAA==", "__COMPRESSION_METHOD__": "gzip_base64" });
    let by_hand = json!({ "action": "CREATE", "request": { "clientRequestToken": "token-2", "desiredResourceState": { "Name": "a" } } });
    for event in [compressed, by_hand] {
        assert_eq!(send(&host, event).await.0["resourceModel"]["Name"], "a");
    }
}

#[tokio::test]
async fn a_secret_reaches_no_log_or_message_however_it_is_let_out() {
    let host = plain("unruly").await;
    for (mischief, code, seen) in [
        ("Blab", "InvalidRequest", &["logged", "printed", "unfinished ****"][..]),
        ("Panic", "InternalFailure", &["panicked"]),
    ] {
        let (answer, log) =
            send(&host, event("CREATE", json!({ "Mischief": mischief, "Password": "hun\"ter22" }))).await;
        assert_eq!((&answer["errorCode"], &answer["resourceModel"]), (&json!(code), &json!({ "Id": "made" })));
        assert!(answer["message"].as_str().unwrap().contains("****"));
        assert!(
            seen.iter().all(|text| log.contains(text)) && !format!("{answer}{log}").contains("ter22"),
            "{log:.900}"
        );
        assert_eq!(log.matches("action=\"CREATE\"").count(), 1, "each invocation logs its own line once");
    }
}

#[tokio::test]
async fn a_handler_that_outstays_its_time_is_answered_for() {
    let host =
        host_with("unruly", HostOptions { time_limit: Some(Duration::from_secs(6)), ..HostOptions::default() }).await;
    let create = |mischief| send(&host, event("CREATE", json!({ "Mischief": mischief })));
    let ((hung, _), (blocked, _), (read, _)) =
        tokio::join!(create("Hang"), create("Block"), send(&host, event("READ", json!({ "Id": "a" }))));
    assert_eq!((&hung["status"], &hung["resourceModel"]["Id"]), (&json!("IN_PROGRESS"), &json!("made")));
    assert_eq!((&blocked["errorCode"], &blocked["resourceModel"]["Id"]), (&json!("NetworkFailure"), &json!("made")));
    assert_eq!(read["errorCode"], "NetworkFailure");
}

#[tokio::test]
async fn a_warm_process_uses_each_events_own_credentials_and_does_not_repeat_a_create_call() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let keep = seen.clone();
    let service = axum::Router::new().fallback(async move |headers: HeaderMap| {
        keep.lock().unwrap().push(headers["authorization"].to_str().unwrap().to_owned());
        StatusCode::SERVICE_UNAVAILABLE
    });
    let host = host("unruly", &serve(service).await).await;
    let mut event = event("CREATE", json!({ "Mischief": "CallAws" }));
    for key in ["FIRSTKEY", "SECONDKEY"] {
        event["requestData"]["callerCredentials"] = json!({ "accessKeyId": key, "secretAccessKey": "dummy-secret" });
        assert_eq!(send(&host, &event).await.0["errorCode"], "GeneralServiceException");
        let signed = std::mem::take(&mut *seen.lock().unwrap());
        assert!(signed.len() == 1 && signed[0].contains(key), "{signed:?}");
    }
    event["requestData"]["callerCredentials"] = Value::Null;
    assert_eq!(send(&host, &event).await.0["errorCode"], "InvalidCredentials");
    assert!(seen.lock().unwrap().is_empty());
}
