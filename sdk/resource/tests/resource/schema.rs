//! From Rust types to CloudFormation's dialect.

use std::{
    collections::{BTreeMap, BTreeSet},
    marker::PhantomData,
};

use cfn_resource::{Invocation, Key, Provider, prelude::*};
use serde_json::{Value, json};

/// Echoes its input, which shows that a model survives the trip through its Rust type.
struct Echo<M, C = ()>(PhantomData<(M, C)>);

impl<M: Model, C: Context> Resource for Echo<M, C> {
    type Model = M;
    type Context = C;
    type Callback = ();

    async fn read(&self, _: &ReadCx<Self>, _: &Key<Self>) -> Result<Option<M>> {
        Ok(None)
    }

    async fn create(&self, _: &mut Cx<Self>, want: &M) -> Result<Progress<Self>> {
        Err(Error::new(ErrorCode::ServiceLimitExceeded, serde_json::to_string(want)?))
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &M) -> Result<Progress<Self>> {
        Ok(Progress::Done)
    }
}

fn provider<M: Model>() -> Result<Provider<Echo<M>>, String> {
    Provider::new(Echo(PhantomData)).map_err(|error| error.to_string())
}

/// A router.
///
/// Its description runs
/// over two lines.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Router", permissions(create = ["net:Add"], read = ["net:Get"]), timeout_minutes(delete = 5))]
struct Router {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    #[cfn(additional_id = "Path")]
    zone: Option<String>,
    #[cfn(additional_id = "Path", create_only)]
    r#type: Option<Speed>,
    weight: Option<i32>,
    zones: Option<BTreeSet<String>>,
    routes: Option<BTreeMap<String, Vec<Target>>>,
    rule: Option<Rule>,
    wrapped: Option<Wrapper<Login>>,
    #[serde(flatten)]
    auth: Auth,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
enum Speed {
    /// Cheap.
    Slow,
    Fast,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all_fields = "PascalCase")]
enum Target {
    Drop,
    Port(u16),
    Peer {
        #[cfn(write_only)]
        key: Option<String>,
    },
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Rule {
    limit: Option<u8>,
    #[cfn(unordered)]
    any: Option<Vec<Rule>>,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Wrapper<T> {
    inner: T,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Login {
    retries: u8,
    #[cfn(write_only)]
    password: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(tag = "Auth")]
enum Auth {
    Open,
    Login(Login),
}

#[test]
fn the_schema_is_in_cloudformations_dialect() {
    let schema = provider::<Router>().unwrap().schema().clone();
    for (pointer, expected) in [
        ("/description", json!("A router.\n\nIts description runs over two lines.")),
        ("/properties/Weight", json!({ "type": "integer", "minimum": i32::MIN, "maximum": i32::MAX })),
        (
            "/properties/Zones",
            json!({ "type": "array", "items": { "type": "string" }, "uniqueItems": true, "insertionOrder": false }),
        ),
        ("/properties/Type", json!({ "$ref": "#/definitions/Speed" })),
        ("/properties/Routes/additionalProperties", json!(false)),
        ("/properties/Routes/patternProperties/.*/insertionOrder", json!(true)),
        ("/definitions/Speed", json!({ "type": "string", "enum": ["Fast", "Slow"], "description": "Slow: Cheap." })),
        (
            "/definitions/Rule/properties/Any",
            json!({ "type": "array", "items": { "$ref": "#/definitions/Rule" }, "insertionOrder": false }),
        ),
        ("/additionalIdentifiers", json!([["/properties/Zone", "/properties/Type"]])),
        ("/createOnlyProperties", json!(["/properties/Type"])),
        (
            "/writeOnlyProperties",
            json!(["/properties/Password", "/properties/Routes/*/*/Peer/Key", "/properties/Wrapped/Inner/Password"]),
        ),
        (
            "/handlers",
            json!({
                "create": { "permissions": ["net:Add", "net:Get"] },
                "read": { "permissions": ["net:Get"] },
                "delete": { "permissions": ["net:Get"], "timeoutInMinutes": 5 },
            }),
        ),
    ] {
        assert_eq!(schema.pointer(pointer), Some(&expected), "{pointer}");
    }
    let text = schema.to_string();
    assert!(["null", "$defs", "format", "$schema"].iter().all(|word| !text.contains(word)), "{text}");
}

#[tokio::test]
async fn enums_in_every_form_are_coerced_and_reach_the_handler() {
    let model = json!({
        "Auth": "Login", "Retries": "3",
        "Routes": { "a": ["Drop", { "Port": "80" }, { "Peer": {} }] },
        "Rule": { "Any": [{ "Any": [{ "Limit": "2" }] }] },
    });
    let event = json!({ "action": "CREATE", "bearerToken": "token-1", "requestData": { "resourceProperties": model } });
    let answer = provider::<Router>().unwrap().handle(&event, Invocation::default()).await;
    let seen: Value = serde_json::from_str(answer["message"].as_str().unwrap()).unwrap_or_else(|_| panic!("{answer}"));
    assert_eq!(
        [&seen["Retries"], &seen["Routes"]["a"][1]["Port"], &seen["Rule"]["Any"][0]["Any"][0]["Limit"]],
        [3, 80, 2]
    );
}

#[test]
fn a_context_brings_its_permissions_and_its_setting() {
    let schema = Provider::new(Echo::<Router, KnownNames>(PhantomData)).unwrap().schema().clone();
    assert_eq!(schema["handlers"]["read"]["permissions"], json!(["dynamodb:GetItem", "dynamodb:PutItem", "net:Get"]));
    assert_eq!(schema["typeConfiguration"]["properties"]["ContextTable"]["type"], "string");
}

#[test]
fn a_secret_in_mutual_recursion_is_refused() {
    #[derive(Serialize, Deserialize, JsonSchema, Model)]
    #[cfn(type_name = "Example::Test::Loop")]
    struct Top {
        #[cfn(primary_id)]
        id: String,
        ping: Ping,
    }
    #[derive(Serialize, Deserialize, JsonSchema, Model)]
    struct Ping {
        pong: Vec<Pong>,
    }
    #[derive(Serialize, Deserialize, JsonSchema, Model)]
    struct Pong {
        #[cfn(write_only)]
        key: String,
        ping: Ping,
    }
    assert!(
        provider::<Top>().err().unwrap().starts_with("/properties/ping/pong/*/key is in a type that contains itself")
    );
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Awkward")]
struct Awkward {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    by_zone: Option<BTreeMap<Zone, Login>>,
    by_port: Option<BTreeMap<u16, BTreeSet<String>>>,
    by_code: Option<BTreeMap<Code, bool>>,
    #[serde(flatten)]
    auth: Auth,
    #[serde(flatten)]
    size: Option<Size>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Zone {
    UsEast,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
struct Code(#[schemars(pattern("^.{1,3}$"))] String);

#[derive(Serialize, Deserialize, JsonSchema, Model)]
enum Size {
    Bytes(u8),
    Percent(u8),
}

#[tokio::test]
async fn what_the_handler_would_not_see_is_refused() {
    let provider = provider::<Awkward>().unwrap();
    assert_eq!(provider.schema()["properties"]["Auth"], json!({ "type": "string", "enum": ["Open", "Login"] }));
    for (model, message) in [
        (json!({ "Auth": "Open", "Bytes": "1" }), r#""Bytes":1"#),
        (json!({ "Auth": "Open", "ByZone": { "us-east": { "Retries": "1" } } }), r#""us-east":{"Retries":1"#),
        (json!({ "Auth": "Open", "ByPort": { "80": ["a"] }, "ByCode": { "abc": "no" } }), r#""abc":false"#),
        (json!({ "Auth": "Open", "ByCode": { "abcd": true } }), "/ByCode/abcd must have a key that matches"),
        (json!({ "Auth": "Open", "Password": "hunter22" }), "/Password does not go with"),
        (json!({ "Auth": "Open", "Bytes": 1, "Percent": 2 }), "/Percent does not go with"),
        (json!({ "Auth": "Login" }), "also needs `Retries`"),
    ] {
        let event =
            json!({ "action": "CREATE", "bearerToken": "token-1", "requestData": { "resourceProperties": model } });
        let answer = provider.handle(&event, Invocation::default()).await;
        assert!(answer["message"].as_str().unwrap().contains(message), "{answer}");
    }
}
