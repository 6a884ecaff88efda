//! A resource type that is correct but for one fault. It lives in the test, and `scripted.rs` relays events to it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock, Mutex},
};

use axum::{Router, routing::post};
use cfn_resource_schema::Schema;
use cfn_resource_testkit::{ContextKind, Handler, Host, HostOptions, IdentifierKind, StateDir};
use serde_json::{Value, json};

use crate::common::{serve, with};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    DeleteDoesNothing,
    DeleteMisnamesAbsence,
    DeleteNeedsId,
    DeleteNeedsModel,
    DeleteRefusesModel,
    IgnoresToken,
    KeepsMemory,
    KeepsUnfinished,
    ListOmitsUpdated,
    ListsDeleted,
    ListsNothing,
    ListsPhantom,
    NeedsHint,
    NeedsStrings,
    OnePerLogicalId,
    PagesOverlap,
    ReadNeedsId,
    ReadOmitsArn,
    ReadOmitsNote,
    RefusalHasModel,
    ReadsInternalForm,
    ReturnsStackTags,
    TrustsPrevious,
    UndeclaredCall,
    UpdateIsNotSaved,
    UpdateMerges,
    UpdateMisnamesAbsence,
}

static RELAY: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join("relay");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/cli/scripted.rs");
    assert!(
        Command::new("rustc").args(["--edition", "2024", "-o"]).args([&binary, &source]).status().unwrap().success()
    );
    binary
});

pub struct Faulty {
    pub host: Host,
    world: Arc<Mutex<World>>,
}

impl Faulty {
    pub async fn start(fault: Fault) -> Self {
        let world = Arc::new(Mutex::new(World { fault, ..World::default() }));
        let shared = world.clone();
        let answer = move |body: String| async move { shared.lock().unwrap().moves(&body) };
        let address = serve(Router::new().route("/", post(answer))).await.replace("http://", "");
        let command = vec![RELAY.clone().into(), "--relay".into(), address.into()];
        let (identifier, context) = (IdentifierKind::Assigned, ContextKind::Hint);
        let handler = Handler {
            proofs: Some(cfn_resource_schema::Proofs { record: true, ..Default::default() }),
            admits_no_proof: false,
            read_lag: Default::default(),
            command,
            schema: schema(),
            identifier,
            context,
            serves_custom_resources: false,
            permissions: Default::default(),
        };
        Self {
            host: Host::start(handler, StateDir::temporary().unwrap(), HostOptions::default()).await.unwrap(),
            world,
        }
    }

    pub fn resources(&self) -> usize {
        self.world.lock().unwrap().resources.len()
    }
}

fn schema() -> Schema {
    let (text, handler) = (json!({"type": "string"}), json!({"permissions": ["dynamodb:GetItem", "dynamodb:PutItem"]}));
    let document = json!({
        "typeName": "Example::Test::Faulty",
        "description": "Has one fault.",
        "properties": {
            "Id": text, "Arn": text, "Name": text, "Zone": text, "Note": text, "Password": text,
            "Size": {"type": "integer"},
            "Tags": {"type": "object", "patternProperties": {".*": text}, "additionalProperties": false},
        },
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Id"],
        "additionalIdentifiers": [["/properties/Name"]],
        "readOnlyProperties": ["/properties/Id", "/properties/Arn"],
        "createOnlyProperties": ["/properties/Name", "/properties/Zone"],
        "writeOnlyProperties": ["/properties/Password"],
        "tagging": {"taggable": true},
        "handlers": {"create": handler, "read": handler, "update": handler, "delete": handler, "list": handler},
    });
    Schema::new(document).unwrap()
}

struct Resource {
    model: Value,
    token: Value,
    process: u32,
    is_finished: bool,
}

#[derive(Default)]
struct World {
    fault: Fault,
    resources: BTreeMap<String, Resource>,
    deleted: Vec<String>,
    made: usize,
}

/// An event, or the code of a failure.
type Answer = Result<Value, &'static str>;

impl World {
    fn moves(&mut self, body: &str) -> String {
        let (process, has_hint, event): (u32, bool, Value) = serde_json::from_str(body).unwrap();
        let answer = self.answer(process, has_hint, &event).unwrap_or_else(failure);
        let first = match self.fault {
            Fault::UndeclaredCall => "call\t",
            Fault::NeedsHint if event["action"] == "CREATE" => "hint\t",
            _ => "",
        };
        format!("{first}response {answer}")
    }

    /// Fails with `code` if the type has this fault, and it `applies` here.
    fn trip(&self, fault: Fault, applies: bool, code: &'static str) -> Result<(), &'static str> {
        if self.fault == fault && applies { Err(code) } else { Ok(()) }
    }

    fn answer(&mut self, process: u32, has_hint: bool, event: &Value) -> Answer {
        let sent = &event["requestData"]["resourceProperties"];
        self.trip(Fault::NeedsStrings, sent["Size"].is_number(), "InvalidRequest")?;
        if self.fault == Fault::KeepsMemory {
            self.resources.retain(|_, resource| resource.process == process);
        }
        let model = stored(sent);
        let key = if model["Id"].is_null() { "Name" } else { "Id" };
        let id = self.resources.iter().find(|(_, it)| it.model[key] == model[key]).map(|(id, _)| id.clone());
        match event["action"].as_str().unwrap() {
            "CREATE" => self.create(process, event, model, id),
            "READ" => {
                self.trip(Fault::ReadNeedsId, key != "Id", "NotFound")?;
                self.trip(Fault::NeedsHint, !has_hint, "NotFound")?;
                Ok(self.read(&id.ok_or("NotFound")?))
            }
            "UPDATE" => self.update(event, model, id),
            "DELETE" => self.delete(&model, id),
            _ => Ok(self.list(event["nextToken"].is_null())),
        }
    }

    fn create(&mut self, process: u32, event: &Value, mut model: Value, id: Option<String>) -> Answer {
        let token = event["bearerToken"].clone();
        if !event["callbackContext"].is_null() {
            let resource = self.resources.get_mut(&id.ok_or("NotFound")?).unwrap();
            resource.is_finished = true;
            return Ok(success(&resource.model));
        }
        if let Some(found) = id.map(|id| &self.resources[&id]) {
            return match self.fault {
                fault if fault != Fault::IgnoresToken && found.token == token => Ok(in_progress(&found.model)),
                Fault::RefusalHasModel => Ok(with(failure("AlreadyExists"), json!({"resourceModel": found.model}))),
                _ => Err("AlreadyExists"),
            };
        }
        self.trip(Fault::OnePerLogicalId, !self.resources.is_empty(), "AlreadyExists")?;
        self.trip(Fault::ReadsInternalForm, model["Zone"] == "internal", "InvalidRequest")?;
        if self.fault == Fault::ReturnsStackTags {
            model["Tags"] = event["requestData"]["stackTags"].clone();
        }
        self.made += 1;
        let id = format!("id-{}", self.made);
        let model = with(model, json!({"Id": id, "Arn": "arn"}));
        let answer = in_progress(&model);
        self.resources.insert(id, Resource { model, token, process, is_finished: false });
        Ok(answer)
    }

    fn read(&self, id: &str) -> Value {
        let mut model = self.resources[id].model.clone();
        model.as_object_mut().unwrap().retain(|name, _| {
            !matches!((self.fault, name.as_str()), (Fault::ReadOmitsArn, "Arn") | (Fault::ReadOmitsNote, "Note"))
        });
        if self.fault == Fault::ReadsInternalForm {
            model["Zone"] = "internal".into();
        }
        success(&model)
    }

    fn update(&mut self, event: &Value, model: Value, id: Option<String>) -> Answer {
        self.trip(Fault::UpdateMisnamesAbsence, id.is_none(), "InvalidRequest")?;
        let id = id.ok_or("NotFound")?;
        let old = self.resources[&id].model.clone();
        let previous = stored(&event["requestData"]["previousResourceProperties"]);
        self.trip(Fault::TrustsPrevious, previous["Size"] != old["Size"], "InvalidRequest")?;
        let new = with(if self.fault == Fault::UpdateMerges { old } else { json!({"Id": id, "Arn": "arn"}) }, model);
        if self.fault != Fault::UpdateIsNotSaved {
            self.resources.get_mut(&id).unwrap().model = new.clone();
        }
        Ok(success(&new))
    }

    fn delete(&mut self, model: &Value, id: Option<String>) -> Answer {
        self.trip(Fault::DeleteNeedsId, model["Id"].is_null(), "InvalidRequest")?;
        self.trip(Fault::DeleteNeedsModel, model["Zone"].is_null(), "InvalidRequest")?;
        self.trip(Fault::DeleteRefusesModel, !model["Zone"].is_null(), "InvalidRequest")?;
        self.trip(Fault::DeleteMisnamesAbsence, id.is_none(), "InvalidRequest")?;
        // With no ID but other properties, it is the rollback of a Create that made nothing.
        let id = id.filter(|_| !model["Id"].is_null() || model["Zone"].is_null()).ok_or("NotFound")?;
        let is_unfinished = self.fault == Fault::KeepsUnfinished && !self.resources[&id].is_finished;
        if self.fault != Fault::DeleteDoesNothing && !is_unfinished {
            self.resources.remove(&id);
            self.deleted.push(id);
        }
        Ok(json!({"status": "SUCCESS"}))
    }

    /// An empty page, and then one with everything.
    fn list(&self, is_first: bool) -> Value {
        let is_shown = |resource: &Resource| match self.fault {
            Fault::ListsNothing => false,
            Fault::ListOmitsUpdated => resource.model["Size"] == 1,
            fault => !is_first || fault == Fault::PagesOverlap,
        };
        let mut ids: Vec<_> = self.resources.iter().filter(|(_, it)| is_shown(it)).map(|(id, _)| id.clone()).collect();
        match self.fault {
            Fault::ListsDeleted => ids.extend(self.deleted.clone()),
            Fault::ListsPhantom => ids.push("phantom".into()),
            _ => {}
        }
        let models: Vec<_> = ids.iter().map(|id| json!({"Id": id})).collect();
        let page = json!({"status": "SUCCESS", "resourceModels": models});
        if is_first { with(page, json!({"nextToken": "rest"})) } else { page }
    }
}

/// A model as the service keeps it: with a native size and no password.
fn stored(sent: &Value) -> Value {
    let mut model = sent.clone();
    model.as_object_mut().unwrap().remove("Password");
    if let Some(size) = sent["Size"].as_str() {
        model["Size"] = size.parse::<u8>().unwrap().into();
    }
    model
}

fn success(model: &Value) -> Value {
    json!({"status": "SUCCESS", "resourceModel": model})
}

fn in_progress(model: &Value) -> Value {
    json!({"status": "IN_PROGRESS", "resourceModel": model, "callbackContext": {"made": true}, "callbackDelaySeconds": 5})
}

fn failure(code: &str) -> Value {
    json!({"status": "FAILED", "errorCode": code, "message": "no"})
}
