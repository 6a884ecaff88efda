//! Plants a secret in every write-only, credential and configuration field of a careless type, and looks for it.

mod commands;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::http::{HeaderMap, Method, StatusCode};
use cfn_resource_testkit::{Api, Endpoint, Host, HostOptions};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::common::{host_with_variables, serve, with};

const PIN: u64 = 7_319_462_850;

/// Every escape is in the middle, so a spelling that is not known leaves the ends to be found.
fn secret(place: &str) -> String {
    format!("hushhush \"ö'\\/+{place}\n\u{1}hushhush")
}

/// The ends as text, as a list of bytes, in hex and in base64 at each offset.
#[track_caller]
fn assert_clean(text: &str) {
    for sign in ["hush", "104, 117, 115, 104", "68757368", "aHVzaGh1", "dXNoaHVz", "c2hodXNo", &PIN.to_string()] {
        if let Some(at) = text.find(sign) {
            panic!("a secret shows: {:.600}", &text[text.floor_char_boundary(at.saturating_sub(300))..]);
        }
    }
}

fn vault(name: &str, mishap: Option<&str>) -> Value {
    let mut model = json!({
        "Name": name, "Mishap": mishap, "Password": secret("password"), "Pin": PIN,
        "Users": [{ "Name": "ann", "Password": secret("user") }],
        "Keys": { "a": [secret("key")] }, "Document": { "Deep": [{ "Er": secret("document") }] },
    });
    cfn_resource_schema::drop_nulls(&mut model);
    model
}

/// Models that fail, each with a part of the reason.
fn failures() -> Vec<(Value, &'static str)> {
    let invalid = |change| with(vault("invalid", None), change);
    vec![
        (vault("refuse", Some("Refuse")), "****"),
        (vault("panic", Some("Panic")), "****"),
        (vault("save", Some("Save")), "write-only value"),
        (vault("echo", None), "****"),
        (vault("forget", Some("Forget")), "/Users"),
        (invalid(json!({ "Pin": secret("pin") })), "/Pin must be"),
        (invalid(json!({ "Keys": { secret("name"): 1.5 } })), "/Keys/* must be"),
        (invalid(json!({ "Pasword": secret("misspelt") })), "/Pasword is not a known property"),
    ]
}

fn configuration() -> Value {
    json!({ "ApiKey": secret("marked"), "Headers": { "a": secret("unmarked") } })
}

/// CodeCommit, which quotes the template `echo` in refusing it, with CloudWatch and a stack's answer URL.
#[derive(Default)]
struct Cloud {
    descriptions: BTreeMap<String, Value>,
    /// The bodies of log deliveries, metrics and answers.
    heard: Vec<String>,
}

impl Cloud {
    async fn start() -> (Arc<Mutex<Self>>, String) {
        let cloud = Arc::<Mutex<Self>>::default();
        let shared = cloud.clone();
        let answer = async move |method: Method, headers: HeaderMap, body: String| {
            let target = if method == Method::PUT { "" } else { headers["x-amz-target"].to_str().unwrap() };
            match shared.lock().unwrap().answer(target, body) {
                Ok(body) => (StatusCode::OK, body.to_string()),
                Err(body) => (StatusCode::BAD_REQUEST, body.to_string()),
            }
        };
        (cloud, serve(axum::Router::new().fallback(answer)).await)
    }

    fn answer(&mut self, target: &str, body: String) -> Result<Value, Value> {
        let Some(operation) = target.strip_prefix("CodeCommit_20150413.") else {
            self.heard.push(body);
            return Ok(json!({}));
        };
        let input: Value = serde_json::from_str(&body).unwrap();
        let name = input["approvalRuleTemplateName"].as_str().unwrap_or_default().to_owned();
        let description = input["approvalRuleTemplateDescription"].clone();
        match operation {
            "ListApprovalRuleTemplates" => {
                return Ok(json!({ "approvalRuleTemplateNames": Vec::from_iter(self.descriptions.keys()) }));
            }
            "GetApprovalRuleTemplate" => {
                let missing = json!({ "__type": "ApprovalRuleTemplateDoesNotExistException" });
                let description = self.descriptions.get(&name).ok_or(missing)?;
                return Ok(json!({ "approvalRuleTemplate": { "approvalRuleTemplateDescription": description } }));
            }
            "DeleteApprovalRuleTemplate" => self.descriptions.remove(&name),
            _ if name == "echo" => return Err(json!({ "__type": "ValidationException", "message": description })),
            _ => self.descriptions.insert(name, description),
        };
        Ok(json!({}))
    }
}

async fn traced_host(url: &str) -> Host {
    let configuration = configuration().to_string();
    let variables = [
        ("RUST_LOG", "trace"),
        ("RUST_BACKTRACE", "0"),
        ("AWS_ACCESS_KEY_ID", "hushhushROLE"),
        ("AWS_SECRET_ACCESS_KEY", "hushhush/role+key"),
        ("AWS_SESSION_TOKEN", "hushhush/role+token="),
        ("CFN_TYPE_CONFIGURATION", &configuration),
    ];
    let options = HostOptions { endpoint: Some(Endpoint::Url(url.into())), ..HostOptions::default() };
    host_with_variables("blabber", &variables, options).await
}

/// Follows an operation to its final event. Nothing on the way shows a secret, but for the model in a callback.
async fn operate(host: &Host, action: &str, model: &Value, previous: &Value) -> Value {
    let credentials = |who: &str| json!({ "accessKeyId": format!("hushhush{who}"), "secretAccessKey": format!("{who}/hushhush"), "sessionToken": format!("{who}+hushhush=") });
    let mut event = json!({
        "action": action, "bearerToken": format!("hushhush-{action}-{}", model["Name"].as_str().unwrap_or_default()),
        "awsAccountId": "123456789012", "region": "us-east-1",
        "requestData": {
            "resourceProperties": model, "previousResourceProperties": previous, "typeConfiguration": configuration(),
            "callerCredentials": credentials("CALLER"), "providerCredentials": credentials("OWNER"), "providerLogGroupName": "logs",
        },
    });
    loop {
        let invocation = host.invoke(event.to_string().into()).await.unwrap();
        let mut answer: Value = serde_json::from_slice(&invocation.result.unwrap()).unwrap();
        assert_clean(&invocation.log);
        if answer["status"] != "IN_PROGRESS" {
            assert_clean(&answer.to_string());
            return answer;
        }
        event["requestData"]["resourceProperties"] = answer["resourceModel"].take();
        assert_clean(&answer.to_string());
        event["callbackContext"] = answer["callbackContext"].take();
        host.advance_clock(std::time::Duration::from_secs(120)).unwrap();
    }
}

#[tokio::test]
async fn the_registry_and_the_owners_log_learn_no_secret() {
    let (cloud, url) = Cloud::start().await;
    let host = traced_host(&url).await;
    let (old, key) = (vault("a", None), json!({ "Name": "a" }));
    let new = with(old.clone(), json!({ "Password": secret("new") }));
    for (action, model, previous) in [
        ("CREATE", &old, &Value::Null),
        ("UPDATE", &new, &old),
        ("READ", &key, &Value::Null),
        ("LIST", &json!({}), &Value::Null),
        ("DELETE", &key, &Value::Null),
    ] {
        let answer = operate(&host, action, model, previous).await;
        assert_eq!(answer["status"], "SUCCESS", "{answer}");
    }
    for (model, reason) in failures() {
        let answer = operate(&host, "CREATE", &model, &Value::Null).await;
        assert!(answer["message"].as_str().unwrap().contains(reason), "{answer}");
    }
    let cloud = cloud.lock().unwrap();
    assert!(cloud.descriptions["forget"].to_string().contains("hushhush"), "the service gets the real values");
    assert!(cloud.heard.iter().any(|body| body.contains("logEvents") && body.contains("****")));
    assert_clean(&cloud.heard.concat());
}

#[tokio::test]
async fn a_custom_resource_answers_with_no_secret() {
    let (cloud, url) = Cloud::start().await;
    let host = traced_host(&url).await;
    // Here a wait is real, so the resource that never settles is left out.
    let failing = failures().into_iter().filter(|(model, _)| model["Name"] != "forget");
    let creates = failing.chain([(vault("a", None), "SUCCESS")]).map(|(model, sign)| ("Create", model, sign));
    let changed = with(vault("a", None), json!({ "Password": secret("new") }));
    let others = [("Update", changed, "SUCCESS"), ("Delete", vault("a", None), "SUCCESS")];
    for (number, (kind, model, sign)) in creates.chain(others).enumerate() {
        let event = json!({
            "RequestType": kind, "RequestId": number.to_string(), "ResponseURL": format!("{url}/?Signature=hushhush"),
            "StackId": "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/1", "LogicalResourceId": "Vault",
            "PhysicalResourceId": (kind != "Create").then_some("a"), "ResourceProperties": model,
            "OldResourceProperties": (kind == "Update").then(|| vault("a", None)),
        });
        let log = host.invoke(event.to_string().into()).await.unwrap().log;
        let answer = cloud.lock().unwrap().heard.pop().unwrap();
        assert!(answer.contains(sign), "{answer}");
        assert_clean(&(log + &answer));
    }
}

async fn cloud_control(api: &Api, operation: &str, input: Value) -> String {
    let body = with(input, json!({ "TypeName": "Example::Test::Vault" })).to_string();
    let mut stream = tokio::net::TcpStream::connect(api.url().trim_start_matches("http://")).await.unwrap();
    let head =
        format!("POST / HTTP/1.0\r\nX-Amz-Target: CloudApiService.{operation}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert_clean(&response);
    response
}

#[tokio::test]
async fn cloud_control_gives_back_no_secret() {
    let (_cloud, url) = Cloud::start().await;
    let api = Api::start(Arc::new(traced_host(&url).await), 0, Some(configuration()), |_| {}).unwrap();
    let finish = async |operation: &str, input: Value| {
        let mut response = cloud_control(&api, operation, input).await;
        while response.contains("IN_PROGRESS") || response.contains("PENDING") {
            let body: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
            let token = json!({ "RequestToken": body["ProgressEvent"]["RequestToken"] });
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            response = cloud_control(&api, "GetResourceRequestStatus", token).await;
        }
        response
    };
    let create = |model: Value| ("CreateResource", json!({ "DesiredState": model.to_string() }));
    let patch = |op: &str| {
        let patch = json!([{ "op": op, "path": "/Password", "value": secret("patch") }]);
        ("UpdateResource", json!({ "Identifier": "a", "PatchDocument": patch.to_string() }))
    };
    let mut requests = vec![
        (create(vault("a", None)), "SUCCESS"),
        (patch("add"), "SUCCESS"),
        (patch("test"), "400 Bad Request"),
        (("GetResource", json!({ "Identifier": "a" })), "ann"),
        (("ListResources", json!({})), "ResourceDescriptions"),
        (("DeleteResource", json!({ "Identifier": "a" })), "SUCCESS"),
    ];
    requests.extend(failures().into_iter().map(|(model, reason)| (create(model), reason)));
    for ((operation, input), sign) in requests {
        let response = finish(operation, input).await;
        assert!(response.contains(sign), "{response}");
    }
    assert!(cloud_control(&api, "ListResourceRequests", json!({})).await.contains("FAILED"));
}
