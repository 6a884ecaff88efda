//! A type whose service lives in the test, so that a test sees every event and can kill the command at any of them.

use std::{
    collections::BTreeMap,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{Router, extract::State, routing::post};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    cli::{
        Ran, run,
        script::{Script, eventually, failure, respond, success},
    },
    common::{serve, with},
};

/// A `Note` of `refuse` fails Create before it makes anything, and `fail` fails Create or Update after its effect.
/// `Size` can only grow in place. Create is idempotent by its token alone.
#[derive(Default)]
pub struct Service {
    pub items: BTreeMap<String, Value>,
    pub events: Vec<Value>,
    /// An action that is denied.
    pub denied: &'static str,
    tokens: BTreeMap<String, String>,
    /// The command to kill, at which event, and whether that takes effect first.
    victim: Option<(Child, usize, bool)>,
}

impl Service {
    fn receive(&mut self, event: &Value) -> String {
        self.events.push(event.clone());
        match &mut self.victim {
            Some((child, at, has_effect)) if *at == self.events.len() => {
                child.kill().unwrap();
                if *has_effect {
                    self.answer(event);
                }
                "exit".into()
            }
            _ => self.answer(event),
        }
    }

    fn answer(&mut self, event: &Value) -> String {
        let (data, action) = (&event["requestData"], event["action"].as_str().unwrap());
        let model = &data["resourceProperties"];
        let id = model["Id"].as_str().unwrap_or_default();
        let visible = |model: &Value| {
            let mut model = with(model.clone(), json!({"Arn": format!("arn:{}", model["Id"].as_str().unwrap())}));
            model.as_object_mut().unwrap().remove("Password");
            cfn_resource_schema::Schema::new(schema()).unwrap().coerce(&mut model);
            model
        };
        let refuse = || {
            let message = format!("cannot do {model}");
            let event = json!({"status": "FAILED", "errorCode": "InvalidRequest", "message": message});
            format!("say {model}\t{}", respond(event))
        };
        match action {
            _ if action == self.denied => failure("AccessDenied"),
            "CREATE" if model["Note"] == "refuse" => refuse(),
            "CREATE" if event["callbackContext"].is_null() => {
                let fresh = format!("{}-{}", model["Name"].as_str().unwrap(), self.tokens.len() + 1);
                let id = self.tokens.entry(event["bearerToken"].to_string()).or_insert(fresh);
                let mut model = with(model.clone(), json!({"Id": id}));
                self.items.insert(id.clone(), visible(&model));
                cfn_resource_schema::Schema::new(schema()).unwrap().coerce(&mut model);
                let context = json!({"made": true});
                respond(json!({"status": "IN_PROGRESS", "callbackContext": context, "resourceModel": model}))
            }
            "CREATE" if model["Note"] == "fail" => refuse(),
            _ if !self.items.contains_key(id) => failure("NotFound"),
            "UPDATE" if visible(model)["Size"].as_i64() < self.items[id]["Size"].as_i64() => failure("NotUpdatable"),
            "UPDATE" => {
                self.items.insert(id.into(), visible(model));
                if model["Note"] == "fail" { refuse() } else { success(visible(model)) }
            }
            "DELETE" => {
                self.items.remove(id);
                respond(json!({"status": "SUCCESS"}))
            }
            _ => success(self.items[id].clone()),
        }
    }
}

pub fn schema() -> Value {
    let (text, handler) = (json!({"type": "string"}), json!({"permissions": []}));
    json!({
        "typeName": "Example::Test::Item",
        "properties": {
            "Id": text, "Arn": text, "Name": text, "Note": text, "Password": text,
            "Size": {"type": "integer"}, "Tags": {"type": "array", "insertionOrder": false},
        },
        "required": ["Name"],
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Id"],
        "readOnlyProperties": ["/properties/Id", "/properties/Arn"],
        "createOnlyProperties": ["/properties/Name"],
        "conditionalCreateOnlyProperties": ["/properties/Size"],
        "writeOnlyProperties": ["/properties/Password"],
        "tagging": {"taggable": true},
        "handlers": {"create": handler, "read": handler, "update": handler, "delete": handler},
    })
}

/// A template with one line for each resource, from line 2: a logical ID, and what follows its `Type`.
pub fn template(resources: &[(&str, &str)]) -> String {
    let lines = resources.iter().map(|(name, rest)| format!("  {name}: {{Type: 'Example::Test::Item', {rest}}}\n"));
    format!("Resources:\n{}", lines.collect::<String>())
}

pub struct Bench {
    pub script: Script,
    service: Arc<Mutex<Service>>,
    _runtime: Runtime,
}

impl Bench {
    pub fn new() -> Self {
        Self::with_schema(json!({}))
    }

    pub fn with_schema(changes: Value) -> Self {
        let (runtime, service) = (Runtime::new().unwrap(), Arc::<Mutex<Service>>::default());
        let relay = async |State(service): State<Arc<Mutex<Service>>>, body: String| {
            service.lock().unwrap().receive(&serde_json::from_str::<Value>(&body).unwrap()[2])
        };
        let url = runtime.block_on(serve(Router::new().route("/", post(relay)).with_state(service.clone())));
        let script = Script::new(&[url.replace("http://", "relay ")]);
        script.describe(&with(schema(), changes));
        Self { script, service, _runtime: runtime }
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }

    pub fn ids(&self) -> Vec<String> {
        self.service().items.keys().cloned().collect()
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.script.cfn("plain", &["stack"]);
        command.args(words).args(["--stack", "demo", "--state-dir", &self.script.path("state")]);
        command
    }

    /// Imports into the stack, and writes into `out`.
    pub fn import(&self, ids: &[&str]) -> Command {
        let mut command = self.script.cfn("plain", &["import", "--stack", "demo"]);
        command.args(["--state-dir", &self.script.path("state"), "--out", &self.script.path("out")]);
        command.args(ids.iter().flat_map(|id| ["--id", id]));
        command
    }

    /// `plan` or `apply` and its options, on this template.
    pub fn on(&self, template: &str, words: &[&str]) -> Command {
        let mut command = self.command(words);
        command.arg(self.script.write("template.yaml", template));
        command
    }

    #[track_caller]
    pub fn run(&self, word: &str, status: i32) -> Ran {
        self.service().events.clear();
        run(&mut self.command(&[word]), status)
    }

    #[track_caller]
    pub fn apply(&self, template: &str, status: i32) -> Ran {
        self.run_on(template, &["apply"], status)
    }

    #[track_caller]
    pub fn run_on(&self, template: &str, words: &[&str], status: i32) -> Ran {
        self.service().events.clear();
        run(&mut self.on(template, words), status)
    }

    /// The last command's operations, each as its action, logical ID and physical ID.
    pub fn operations(&self) -> Vec<String> {
        let describe = |event: &Value| {
            let data = &event["requestData"];
            let words = [&event["action"], &data["logicalResourceId"], &data["resourceProperties"]["Id"]];
            let words = words.into_iter().filter_map(Value::as_str);
            words.chain((event["rollback"] == true).then_some("(rollback)")).collect::<Vec<_>>().join(" ")
        };
        self.service().events.iter().filter(|event| event["callbackContext"].is_null()).map(describe).collect()
    }

    /// The `requestData` of the last command's event at `index`.
    pub fn sent(&self, index: usize) -> Value {
        self.service().events[index]["requestData"].clone()
    }

    /// Sends `command` SIGKILL at its nth event. False if it ended before that.
    pub fn kill(&self, mut command: Command, at: usize, has_effect: bool) -> bool {
        let mut service = self.service();
        service.events.clear();
        service.victim = Some((command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), at, has_effect));
        drop(service);
        eventually("the command ends", || self.service().victim.as_mut().unwrap().0.try_wait().unwrap().is_some());
        let mut service = self.service();
        service.victim = None;
        service.events.len() >= at
    }
}
