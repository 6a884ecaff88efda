//! A machine whose service is slow to show a change, and has tags and metadata of its own.

use std::collections::BTreeMap;

use cfn_resource::prelude::*;
use serde_json::{Value, json};
use stories::Api;

/// A virtual machine.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Stories::Compute::Machine", configuration = Api, timeout_minutes(create = 30))]
struct Machine {
    #[cfn(primary_id)]
    name: String,
    memory: u32,
    #[cfn(ignore_keys = "root_")]
    metadata: Option<BTreeMap<String, String>>,
    #[cfn(tags, ignore_keys = "triton.")]
    tags: Option<BTreeMap<String, String>>,
    cns: Option<Cns>,
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Cns {
    #[cfn(from_tag = "triton.cns.disable")]
    disable: Option<bool>,
    #[cfn(from_tag = "triton.cns.services")]
    services: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Described {
    #[serde(flatten)]
    machine: Machine,
    naming: BTreeMap<String, String>,
    is_booting: bool,
}

struct Machines;

fn body(cx: &Cx<Machines>, want: &Machine) -> Value {
    let item = json!({ "Name": want.name, "Memory": want.memory, "Metadata": want.metadata });
    json!({ "Item": item, "Set": cx.tags().set, "Remove": cx.tags().remove })
}

impl Resource for Machines {
    type Model = Machine;
    type Context = ();
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &MachineKey) -> Result<Option<Machine>> {
        let Some(Described { mut machine, naming, is_booting }) = cx.configuration().get(&key.name).await? else {
            return Ok(None);
        };
        if is_booting {
            cx.pending();
        }
        machine.tags.get_or_insert_default().extend(naming);
        Ok(Some(machine))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Machine) -> Result<Progress<Self>> {
        cx.configuration().create(&want.name, body(cx, want)).await
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &Machine, want: &Machine) -> Result<Progress<Self>> {
        if cx.changes().all().is_empty() && cx.tags().is_empty() {
            return Ok(Progress::Done);
        }
        cx.configuration().update(&want.name, body(cx, want)).await
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &Machine) -> Result<Progress<Self>> {
        cx.configuration().delete(&have.name).await
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Machines)
}
