//! A firewall whose rules are a set, and whose actions are told apart by an empty object.

use cfn_resource::prelude::*;
use serde_json::json;
use stories::{Api, change_log};

/// A set of rules.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Stories::Web::Firewall", configuration = Api)]
struct Firewall {
    #[cfn(primary_id)]
    name: String,
    #[cfn(unordered)]
    rules: Vec<Rule>,
    #[cfn(json_text)]
    policy: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Rule {
    name: String,
    limit: u32,
    #[cfn(unordered)]
    countries: Vec<String>,
    action: Action,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Action {
    count: Option<Handling>,
    block: Option<Handling>,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Handling {
    header: Option<String>,
}

struct Firewalls;

impl Resource for Firewalls {
    type Model = Firewall;
    type Context = ();
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &FirewallKey) -> Result<Option<Firewall>> {
        cx.configuration().get(&key.name).await
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Firewall) -> Result<Progress<Self>> {
        cx.configuration().create(&want.name, json!({ "Item": want })).await
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &Firewall, want: &Firewall) -> Result<Progress<Self>> {
        match cx.changes().all() {
            [] => Ok(Progress::Done),
            all => cx.configuration().update(&want.name, json!({ "Item": want, "Changes": change_log(all) })).await,
        }
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &Firewall) -> Result<Progress<Self>> {
        cx.configuration().delete(&have.name).await
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Firewalls)
}
