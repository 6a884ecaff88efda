//! The model of `Example::Test::Rule`.

use std::collections::BTreeMap;

use cfn_resource::prelude::*;
use cfn_resource::serde_json::{Map, Value};

/// A rule with "quotes", a */ and a fence:
///
/// `
///
/// not Rust
///
/// `
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(
    type_name = "Example::Test::Rule",
    configuration = RuleConfiguration,
    identifiers = [["/properties/Scope/Id", "/properties/Name"], ["/properties/Arn"]],
    pointers(write_only = ["/properties/Members/*/Password"]),
    permissions(
        create = ["test:Create", "test:Get"],
        read = ["test:Get"],
        delete = ["test:Delete", "test:Get"]
    ),
    timeout_minutes(create = 30)
)]
#[schemars(
    extend(
        "x-verbatim" = { "dependencies": { "VPCId": ["VpcId"] }, "required": ["Name", "Token"] },
        "propertyTransform" = { "/properties/Type": "$lowercase(Type)" },
        "tagging" = { "taggable": false }
    )
)]
pub struct Rule {
    #[schemars(length(max = 8), pattern(r"^[a-z\d]+$"))]
    pub name: String,
    #[cfn(read_only)]
    pub arn: Option<String>,
    pub condition: Option<Condition>,
    pub limits: Option<BTreeMap<LimitsKey, LimitsValue>>,
    pub match_: Option<Match>,
    #[schemars(extend("insertionOrder" = false, "uniqueItems" = true))]
    pub members: Option<Vec<RuleResult>>,
    pub policy: Option<ObjectOrString>,
    #[cfn(create_only)]
    pub scope: Option<Scope>,
    pub self_: Option<bool>,
    pub target: Option<Target>,
    #[cfn(write_only)]
    pub token: Option<String>,
    pub type_: Option<String>,
    #[serde(rename = "VPCId")]
    pub vpc_id: Option<String>,
    #[serde(rename = "VpcId")]
    pub vpc_id2: Option<String>,
    #[serde(rename = "x-y")]
    #[cfn(any_name)]
    pub x_y: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[allow(clippy::large_enum_variant)]
pub enum Condition {
    All(Vec<Condition>),
    Equals(
        #[schemars(length(min = 1))]
        String,
    ),
    Not(Box<Condition>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Model)]
#[serde(transparent)]
pub struct LimitsKey(
    #[schemars(pattern("^[a-z]+$"))]
    pub String,
);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(transparent)]
pub struct LimitsValue(
    #[schemars(range(max = 5000000000_i64))]
    pub i64,
);

#[derive(Clone, Debug, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Model)]
pub enum Match {
    #[serde(rename = "a-b")]
    AB,
    #[serde(rename = "a_b")]
    AB2,
    #[serde(rename = "")]
    Empty,
    #[serde(rename = "1x")]
    V1x,
    #[serde(rename = "Self")]
    Itself,
}

/// Someone to tell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct RuleResult {
    pub name: String,
    pub password: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant)]
pub enum ObjectOrString {
    Object(Map<String, Value>),
    String(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[schemars(
    extend(
        "x-verbatim" = {
            "oneOf": [
                { "maxProperties": 1 },
                { "required": ["Zone"] },
                { "required": ["Region"] }
            ]
        }
    )
)]
pub struct Scope {
    pub id: Option<String>,
    pub region: Option<String>,
    pub zone: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(untagged)]
#[schemars(extend("x-one-of" = true))]
#[allow(clippy::large_enum_variant)]
pub enum Target {
    Plain(TargetPlain),
    Web(TargetWeb),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct TargetPlain {
    pub host: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct TargetWeb {
    pub host: Option<String>,
    pub path: String,
    pub port: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct RuleConfiguration {
    pub url: String,
}
