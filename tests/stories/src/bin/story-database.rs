//! A database with a nested field that only newer servers refuse to change.

use std::collections::{BTreeMap, BTreeSet};

use cfn_resource::{Change, prelude::*};
use serde_json::{Value, json};
use stories::{Api, change_log};

/// A database and its users.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Stories::Data::Database", configuration = Api)]
struct Database {
    #[cfn(primary_id)]
    name: String,
    storage: Storage,
    users: Vec<User>,
    ports: BTreeSet<u16>,
    options: BTreeMap<String, String>,
    /// Only changes under this path go into the service's log.
    audit: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Storage {
    #[cfn(create_only)]
    zone: String,
    size: u32,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct User {
    role: String,
    #[cfn(conditional_create_only)]
    plugin: String,
}

struct Databases;

impl Resource for Databases {
    type Model = Database;
    type Context = ();
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &DatabaseKey) -> Result<Option<Database>> {
        cx.configuration().get(&key.name).await
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Database) -> Result<Progress<Self>> {
        cx.configuration().create(&want.name, json!({ "Item": want })).await
    }

    /// Nobody else makes databases on the story's server.
    fn could_have_made(&self, _: &Database, _: &Database) -> bool {
        true
    }

    async fn can_update(&self, cx: &ReadCx<Self>, _: &Database, change: &Change) -> Result<bool> {
        let is_whole_user = change.old.is_none() || change.new.is_none();
        Ok(is_whole_user || cx.configuration().ask::<u32>("version", Value::Null).await? < 8)
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &Database, want: &Database) -> Result<Progress<Self>> {
        let changes = match &want.audit {
            Some(path) => change_log(cx.changes().under(path)?),
            None => change_log(cx.changes().all()),
        };
        let body = json!({ "Item": want, "Changes": changes, "Restart": cx.changes().touch("/Options")? });
        cx.configuration().update(&want.name, body).await
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &Database) -> Result<Progress<Self>> {
        cx.configuration().delete(&have.name).await
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Databases)
}
