//! The logs and metrics that a type's owner gets.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::http::{HeaderMap, StatusCode};
use cfn_resource_testkit::{Endpoint, Host, HostOptions};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::common::{host, host_with, serve};

/// CloudWatch and its Logs, for any number of access keys.
#[derive(Default)]
struct CloudWatch {
    groups: BTreeSet<(String, String)>,
    /// By access key and stream.
    streams: BTreeMap<(String, String), Vec<String>>,
    metrics: Vec<Value>,
    throttle: u32,
    batches: u32,
}

impl CloudWatch {
    fn answer(&mut self, headers: &HeaderMap, body: Value) -> Result<(), &'static str> {
        let scope = headers["authorization"].to_str().unwrap().split(['=', ',']).nth(1).unwrap();
        let [key, _, "eu-west-1", service, _] = scope.split('/').collect::<Vec<_>>()[..] else { panic!("{scope}") };
        let name = |field: &str| (key.to_owned(), body[field].as_str().unwrap_or_default().to_owned());
        let (group, stream) = (name("logGroupName"), name("logStreamName"));
        match (service, headers["x-amz-target"].to_str().unwrap()) {
            ("monitoring", "GraniteServiceVersion20100801.PutMetricData") => self.metrics.push(body),
            ("logs", _) if self.throttle > 0 => {
                self.throttle -= 1;
                return Err("ThrottlingException");
            }
            ("logs", "Logs_20140328.CreateLogGroup") => {
                self.groups.insert(group);
                // Another invocation is making the first one at the same moment.
                return if self.groups.len() == 1 { Err("OperationAbortedException") } else { Ok(()) };
            }
            ("logs", _) if !self.groups.contains(&group) => return Err("ResourceNotFoundException"),
            ("logs", "Logs_20140328.CreateLogStream") if !stream.1.contains([':', '*']) => {
                self.streams.insert(stream, Vec::new());
            }
            ("logs", "Logs_20140328.PutLogEvents") => {
                let lines = self.streams.get_mut(&stream).ok_or("ResourceNotFoundException")?;
                let events = body["logEvents"].as_array().unwrap();
                let messages = events.iter().map(|event| event["message"].as_str().unwrap().to_owned());
                let size: usize = messages.clone().map(|message| message.len() + 26).sum();
                let is_in_order = events.is_sorted_by_key(|event| event["timestamp"].as_u64().unwrap());
                if size > 1_048_576 || !(1..=10_000).contains(&events.len()) || !is_in_order {
                    return Err("InvalidParameterException");
                }
                lines.extend(messages);
                self.batches += 1;
            }
            _ => return Err("InvalidParameterException"),
        }
        Ok(())
    }

    fn lines(&self, key: &str) -> &[String] {
        &self.streams[&(key.into(), "shop/1/Thing".into())]
    }
}

async fn cloudwatch() -> (Arc<Mutex<CloudWatch>>, String) {
    let state = Arc::<Mutex<CloudWatch>>::default();
    let shared = state.clone();
    let router = axum::Router::new().fallback(async move |headers: HeaderMap, body: String| {
        let answer = shared.lock().unwrap().answer(&headers, serde_json::from_str(&body).unwrap());
        answer.map(|()| "{}").map_err(|name| (StatusCode::BAD_REQUEST, json!({ "__type": name }).to_string()))
    });
    (state, serve(router).await)
}

async fn send(host: &Host, key: &str, action: &str, model: Value) -> Value {
    let event = json!({
        "action": action, "bearerToken": "token-1", "region": "eu-west-1", "awsAccountId": "123456789012",
        "stackId": "arn:aws:cloudformation:eu-west-1:123456789012:stack/shop/1",
        "requestData": {
            "resourceProperties": model, "logicalResourceId": "Thing", "providerLogGroupName": "thing-logs",
            "providerCredentials": { "accessKeyId": key, "secretAccessKey": "log-secret", "sessionToken": "log-session" },
        },
    });
    serde_json::from_slice(&host.invoke(event.to_string().into()).await.unwrap().result.unwrap()).unwrap()
}

#[tokio::test]
async fn each_invocation_of_a_warm_process_has_its_line_in_its_own_account_before_it_answers() {
    let (cloudwatch, url) = cloudwatch().await;
    cloudwatch.lock().unwrap().throttle = 1;
    let host = host("widget", &url).await;
    let id = send(&host, "FIRSTKEY", "CREATE", json!({ "Name": "a" })).await["resourceModel"]["Id"].take();
    send(&host, "SECONDKEY", "READ", json!({ "Id": "missing" })).await;
    send(&host, "FIRSTKEY", "DELETE", json!({ "Id": id })).await;

    let cloudwatch = cloudwatch.lock().unwrap();
    let [created, deleted] = cloudwatch.lines("FIRSTKEY") else { panic!("{:?}", cloudwatch.streams) };
    let [read] = cloudwatch.lines("SECONDKEY") else { panic!("{:?}", cloudwatch.streams) };
    assert!(
        created.contains(&format!(r#"action="CREATE" identifier={id} outcome="SUCCESS" duration_ms="#)),
        "{created}"
    );
    assert!(deleted.contains(r#"action="DELETE""#) && read.contains(r#"outcome="NotFound""#), "{deleted} {read}");

    let names = |call: &Value| -> Value {
        call["MetricData"].as_array().unwrap().iter().map(|it| it["MetricName"].clone()).collect()
    };
    let [success, failure, _] = &cloudwatch.metrics[..] else { panic!("{:?}", cloudwatch.metrics) };
    assert_eq!(success["Namespace"], "AWS/CloudFormation/Example/Test/Widget");
    assert_eq!(names(success), json!(["HandlerInvocationCount", "HandlerInvocationDuration"]));
    let dimensions = [("Action", "READ"), ("ResourceType", "Example::Test::Widget"), ("HandlerErrorCode", "NotFound")];
    let dimensions = dimensions.map(|(name, value)| json!({ "Name": name, "Value": value }));
    let exception = json!({ "MetricName": "HandlerException", "Unit": "Count", "Value": 1, "Dimensions": dimensions });
    assert_eq!(failure["MetricData"][2], exception);
}

#[tokio::test]
async fn what_a_handler_prints_arrives_redacted_even_if_it_panics_or_blocks() {
    let (cloudwatch, url) = cloudwatch().await;
    let options = HostOptions {
        endpoint: Some(Endpoint::Url(url)),
        time_limit: Some(Duration::from_secs(8)),
        ..HostOptions::default()
    };
    let host = host_with("unruly", options).await;
    for (mischief, sign) in [("Blab", "unfinished ****"), ("Panic", "cannot handle"), ("Block", "blocked its thread")] {
        let answer = send(&host, mischief, "CREATE", json!({ "Mischief": mischief, "Password": "hunter22" })).await;
        assert_eq!(answer["status"], "FAILED");
        let log = cloudwatch.lock().unwrap().lines(mischief).join("\n");
        assert!(!log.contains("hunter22") && log.contains(sign), "{mischief}: {log:.2000}");
    }
}

#[tokio::test]
async fn a_flood_goes_in_batches_and_keeps_its_end() {
    let (cloudwatch, url) = cloudwatch().await;
    send(&host("unruly", &url).await, "SOMEKEY", "CREATE", json!({ "Mischief": "Flood" })).await;
    let cloudwatch = cloudwatch.lock().unwrap();
    let [first, .., last] = cloudwatch.lines("SOMEKEY") else { panic!("too few lines") };
    assert!(first.contains("earlier events were dropped"), "{first:.100}");
    assert!(last.contains(r#"outcome="InvalidRequest""#), "{last:.100}");
    assert!(cloudwatch.batches >= 5);
}

#[tokio::test]
async fn logs_and_metrics_go_out_together_and_cannot_fail_or_hold_an_operation() {
    // Neither call is answered until the other has come.
    let (both, met) = (Arc::new(Barrier::new(2)), Arc::new(Mutex::new(0)));
    let count = met.clone();
    let denying = axum::Router::new().fallback(async move || {
        both.wait().await;
        *count.lock().unwrap() += 1;
        StatusCode::FORBIDDEN
    });
    for router in [denying, axum::Router::new().fallback(std::future::pending::<()>)] {
        let host = host("widget", &serve(router).await).await;
        assert_eq!(send(&host, "SOMEKEY", "CREATE", json!({ "Name": "a" })).await["status"], "SUCCESS");
    }
    assert_eq!(*met.lock().unwrap(), 2);
}
