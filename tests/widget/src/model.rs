//! One property of each kind that the wire treats differently.

use std::collections::BTreeMap;

use cfn_resource::prelude::*;

/// A fixture that keeps its models in memory, for wire tests and benchmarks.
#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Widget")]
pub struct Widget {
    #[cfn(primary_id, read_only)]
    pub id: Option<String>,
    name: String,
    description: Option<String>,
    count: Option<i64>,
    ratio: Option<f64>,
    enabled: Option<bool>,
    #[cfn(write_only)]
    password: Option<String>,
    config: Option<Config>,
    ports: Option<Vec<i64>>,
    tags: Option<Vec<Tag>>,
    policy: Option<serde_json::Value>,
    action: Option<Action>,
    #[cfn(unordered)]
    users: Option<Vec<User>>,
    quotas: Option<BTreeMap<String, i64>>,
    #[schemars(length(max = 3), pattern("^(?!x).*$"))]
    code: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Config {
    mode: Option<String>,
    retries: Option<i64>,
    limits: Option<Limits>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Limits {
    max: Option<i64>,
    strict: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    value: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct User {
    name: String,
    #[cfn(write_only)]
    password: Option<String>,
    age: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Action {
    count: Option<Empty>,
    block: Option<Empty>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
struct Empty {}
