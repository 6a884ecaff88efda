use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use cfn_resource_schema::Action;
use cfn_resource_testkit::{Driver, Endpoint, Handler, Host, HostOptions, Operation, Request, StateDir};
use serde_json::Value;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().parent().unwrap()
}

/// A binary of the workspace. They are built together, with the features that `cargo test --workspace` has compiled.
pub fn binary(name: &str) -> PathBuf {
    static BUILT: OnceLock<Vec<PathBuf>> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--workspace", "--bins", "--tests", "--message-format=json-render-diagnostics"]);
        // Build scripts watch these, and would run again.
        let inherited = std::env::vars().map(|(name, _)| name);
        inherited.filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")).for_each(
            |name| {
                cargo.env_remove(name);
            },
        );
        let output = cargo.current_dir(root()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap);
        messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).collect()
    });
    built.iter().find(|path| path.ends_with(name)).unwrap().clone()
}

/// `cargo cfn`, at the workspace's root.
pub fn cfn(arguments: &[&str]) -> Command {
    let mut command = Command::new(binary("cargo-cfn"));
    command.args(arguments).current_dir(root());
    // Whatever the caller has configured, `--aws` must find no account.
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
        command.env_remove(name);
    }
    command.envs([
        ("AWS_ACCESS_KEY_ID", "dummy-key-id"),
        ("AWS_SECRET_ACCESS_KEY", "dummy-secret-key"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
    ]);
    command
}

/// A package, with a service and a folder of its own.
pub struct Bench {
    pub dir: tempfile::TempDir,
    pub service: stand_ins::Server,
    pub package: &'static str,
}

impl Bench {
    pub async fn new(package: &'static str) -> Self {
        Self { dir: tempfile::TempDir::new().unwrap(), service: stand_ins::Server::start().await, package }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `cargo cfn` for the package, with its AWS calls sent to the service and its state in the folder.
    pub fn cfn(&self, arguments: &[&str]) -> Command {
        let mut command = cfn(arguments);
        command.args(["-p", self.package, "--endpoint-url", self.service.url(), "--state-dir"]).arg(self.path("state"));
        command
    }
}

pub async fn host_with(name: &str, options: HostOptions) -> Host {
    let handler = Handler::describe(&binary(name)).await.unwrap();
    Host::start(handler, StateDir::temporary().unwrap(), options).await.unwrap()
}

pub async fn host(name: &str, service: &str) -> Host {
    host_with(name, HostOptions { endpoint: Some(Endpoint::Url(service.into())), ..HostOptions::default() }).await
}

pub async fn operate(host: &Host, action: Action, model: Value) -> Operation {
    Driver::new(host, None).run(Request::new(action, model)).await.unwrap()
}

/// The final event of an operation that kept the wire rules.
pub async fn answer(host: &Host, action: Action, model: Value) -> Value {
    operate(host, action, model).await.conclusion().unwrap().json.clone()
}

/// The model of an operation that must succeed.
pub async fn succeed(host: &Host, action: Action, model: Value) -> Value {
    let answer = answer(host, action, model).await;
    assert_eq!(answer["status"], "SUCCESS", "{answer}");
    answer["resourceModel"].clone()
}

pub fn with(mut model: Value, changes: Value) -> Value {
    model.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    model
}

/// Serves `router` on loopback for the rest of the test, and returns its URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// A host whose handler has these variables, as a function in the user's own account can.
pub async fn host_with_variables(name: &str, variables: &[(&str, &str)], options: HostOptions) -> Host {
    let variables = variables.iter().map(|(name, value)| format!("{name}={value}").into());
    let command = ["env".into()].into_iter().chain(variables).chain([binary(name).into()]).collect();
    let handler = Handler::describe_command(command).await.unwrap();
    Host::start(handler, StateDir::temporary().unwrap(), options).await.unwrap()
}
