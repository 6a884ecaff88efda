//! Runs the CLI on the handler in `scripted.rs`.

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::cfn;

/// A workspace with the same handler in three packages, which differ in their `service`.
pub static MANIFEST: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scripted");
    let source = json!(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/cli/scripted.rs"));
    let services = [
        ("plain", json!([])),
        // Behind a shell, so that only a signal to the whole group ends it.
        ("served", json!(["sh", "-c", "cargo run -q -- --listen $0 & wait", "{port}"])),
        ("broken", json!(["sh", "-c", "echo no licence; exit 4", "{port}"])),
    ];
    for (name, service) in services {
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\nmetadata.cfn.service = {service}\n\
             [[bin]]\nname = '{name}'\npath = {source}\n"
        );
        fs::create_dir_all(root.join(name)).unwrap();
        fs::write(root.join(name).join("Cargo.toml"), manifest).unwrap();
    }
    let workspace = "[workspace]\nresolver = '3'\nmembers = ['plain', 'served', 'broken']\n";
    fs::write(root.join("Cargo.toml"), workspace).unwrap();
    root.join("Cargo.toml")
});

pub struct Script(TempDir);

impl Script {
    pub fn new(lines: &[impl AsRef<str>]) -> Self {
        let script = Self(TempDir::new().unwrap());
        script.write("script", lines.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n"));
        script.describe(&schema());
        script
    }

    pub fn describe(&self, schema: &Value) {
        self.write("description", json!({"schema": schema, "identifier": "chosen", "context": "hint"}).to_string());
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    pub fn cfn(&self, package: &str, args: &[&str]) -> Command {
        let mut command = cfn(args);
        command.args(["-p", package, "--manifest-path"]).arg(&*MANIFEST).env("SCRIPT", self.0.path());
        if matches!(args[0], "invoke" | "serve") {
            command.args(["--state-dir", &self.path("state")]);
        }
        command
    }

    pub fn invoke(&self, action: &str, model: &Value) -> Command {
        self.cfn("plain", &["invoke", action, &self.write("model.json", model.to_string())])
    }

    /// The events that the handler got.
    pub fn events(&self) -> Vec<Value> {
        self.deliveries().map(|delivery| delivery[1].clone()).collect()
    }

    /// The clock's offset at each event, in seconds.
    pub fn offsets(&self) -> Vec<u64> {
        let millis = |delivery: Value| delivery[0]["custom"]["clockOffsetMs"].as_str().unwrap().parse::<u64>();
        self.deliveries().map(|delivery| millis(delivery).unwrap() / 1000).collect()
    }

    pub fn assert_processes_ended(&self, count: usize) {
        let ports = self.lines("ports");
        assert_eq!(ports.len(), count);
        eventually("every process ends", || ports.iter().all(|port| TcpStream::connect(port).is_err()));
    }

    fn deliveries(&self) -> impl Iterator<Item = Value> {
        self.lines("events").into_iter().map(|line| serde_json::from_str(&line).unwrap())
    }
}

pub fn schema() -> Value {
    let handler = json!({"permissions": [], "timeoutInMinutes": 2});
    json!({
        "typeName": "Example::Test::Scripted",
        "description": "Does as it is told.",
        "properties": {"Name": {"type": "string"}, "Size": {"type": "integer"}, "Password": {"type": "string"}},
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Name"],
        "createOnlyProperties": ["/properties/Name"],
        "writeOnlyProperties": ["/properties/Password"],
        "handlers": {"create": handler, "read": handler, "update": handler, "delete": handler, "list": handler},
    })
}

pub fn respond(event: Value) -> String {
    format!("response {event}")
}

pub fn success(model: Value) -> String {
    respond(json!({"status": "SUCCESS", "resourceModel": model}))
}

pub fn failure(code: &str) -> String {
    respond(json!({"status": "FAILED", "errorCode": code, "message": "no"}))
}

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}
