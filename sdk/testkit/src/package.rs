//! Finds and builds the Cargo package of a resource type.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Message, Metadata, MetadataCommand};
use cfn_resource_schema::Schema;
use rustix::process::Signal;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Endpoint, Handler, Misuse,
    process::{self, Capture, Process},
    read_object,
};

/// A workspace member whose binary is a handler.
#[derive(Debug)]
pub struct Package {
    name: String,
    binary: String,
    dir: PathBuf,
    workspace_dir: PathBuf,
    target_dir: PathBuf,
    settings: Settings,
}

/// `[package.metadata.cfn]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    service: Vec<String>,
    type_configuration: Option<PathBuf>,
    schema_dir: PathBuf,
    language: Option<String>,
}

/// The members of a Cargo workspace.
pub(crate) struct Workspace {
    metadata: Metadata,
    here: PathBuf,
}

impl Workspace {
    /// The workspace of `manifest_path`, or of the current folder.
    pub(crate) fn find(manifest_path: Option<&Path>) -> Result<Self> {
        let mut command = MetadataCommand::new();
        if let Some(path) = manifest_path {
            command.manifest_path(path);
        }
        let metadata = command.no_deps().exec().map_err(|error| Misuse(error.to_string().trim().into()))?;
        Ok(Self { metadata, here: manifest_path.unwrap_or(Path::new(".")).canonicalize()? })
    }

    pub(crate) fn package(&self, name: Option<&str>) -> Result<Package> {
        Package::new(&self.metadata, choose(&self.metadata, name, &self.here)?)
    }

    pub(crate) fn target_dir(&self) -> &Path {
        self.metadata.target_directory.as_ref()
    }

    /// The members that seem to implement a type, without building any.
    ///
    /// They are those whose source names it or that saved its schema, or else the only handler.
    pub(crate) fn likely_to_serve(&self, type_name: &str) -> Vec<Package> {
        let members = self.metadata.packages.iter().filter(|member| is_handler(member));
        let mut packages: Vec<_> = members.filter_map(|member| Package::new(&self.metadata, member).ok()).collect();
        let (file, literal) = (type_name.to_lowercase().replace("::", "-") + ".json", format!("\"{type_name}\""));
        let saved = |package: &Package| package.dir.join(&package.settings.schema_dir).join(&file).exists();
        let named = |package: &Package| mentions(&package.dir.join("src"), &literal);
        // Several packages may save their schemas in one folder, so both signs together count most.
        let signs: [&dyn Fn(&Package) -> bool; 3] = [&|it| saved(it) && named(it), &named, &saved];
        match signs.into_iter().find(|sign| packages.iter().any(sign)) {
            Some(sign) => packages.retain(sign),
            None if packages.len() > 1 => packages.clear(),
            None => {}
        }
        packages
    }
}

fn mentions(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| mentions(&entry.path(), text)),
        Err(_) => fs::read_to_string(path).is_ok_and(|source| source.contains(text)),
    }
}

fn is_handler(package: &cargo_metadata::Package) -> bool {
    package.dependencies.iter().any(|dependency| dependency.name == "cfn-resource")
        && package.targets.iter().any(|target| target.is_bin())
}

impl Package {
    /// Finds the member called `name` in the workspace of `manifest_path`, or of the current folder.
    ///
    /// Without a name, it is the member which that manifest or folder belongs to.
    pub fn find(name: Option<&str>, manifest_path: Option<&Path>) -> Result<Self> {
        Workspace::find(manifest_path)?.package(name)
    }

    fn new(metadata: &Metadata, package: &cargo_metadata::Package) -> Result<Self> {
        let name = package.name.to_string();

        let binaries: Vec<_> = package.targets.iter().filter(|it| it.is_bin()).map(|it| &it.name).collect();
        let binary = match binaries[..] {
            [only] => only.clone(),
            _ if binaries.contains(&&name) => name.clone(),
            _ => return Err(Misuse(format!("package `{name}` needs one binary, or one that has its name")).into()),
        };
        let settings = Option::<Settings>::deserialize(&package.metadata["cfn"])
            .map_err(|error| Misuse(format!("{}: [package.metadata.cfn]: {error}", package.manifest_path)))?
            .unwrap_or_default();
        let dir = dir_of(package);
        let (workspace_dir, target_dir) =
            (metadata.workspace_root.clone().into(), metadata.target_directory.clone().into());
        Ok(Self { name, binary, dir, workspace_dir, target_dir, settings })
    }

    /// Builds the binary, with Cargo's progress and errors on standard error.
    pub async fn build(&self, release: bool) -> Result<Handler> {
        let binary = self.compile("build", |cargo| cargo.args(release.then_some("--release"))).await?;
        Handler::describe(&binary).await
    }

    /// Runs `cargo build`, or a subcommand that takes its options, and gives the binary without running it.
    pub async fn compile(
        &self,
        subcommand: &str,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<PathBuf> {
        let mut messages = Capture::new()?;
        let mut cargo = process::command(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .args([subcommand, "--message-format=json-render-diagnostics", "--bin", &self.binary, "--manifest-path"])
            .arg(self.dir.join("Cargo.toml"))
            .stdout(messages.writer()?);
        configure(cargo.as_std_mut());
        let status = Process::spawn(&mut cargo, Signal::TERM)?.wait().await?;
        ensure!(status.success(), "cannot build `{}`", self.name);
        let binary = Message::parse_stream(messages.take()?.as_bytes())
            .find_map(|message| match message {
                Ok(Message::CompilerArtifact(artifact)) if artifact.target.is_bin() => artifact.executable,
                _ => None,
            })
            .with_context(|| format!("Cargo built no binary for `{}`", self.name))?;
        Ok(binary.into())
    }

    /// The command that the package names to stand in for AWS, if any.
    pub fn service(&self) -> Option<Endpoint> {
        let argv = self.settings.service.clone();
        (!argv.is_empty()).then(|| Endpoint::Command { argv, dir: self.dir.clone() })
    }

    /// The type configuration that the package names for local runs, if any. It is not for a real account.
    pub fn type_configuration(&self) -> Result<Option<Value>> {
        self.settings.type_configuration.as_ref().map(|file| read_object(&self.dir.join(file))).transpose()
    }

    /// Where the package saves its schema.
    pub fn schema_path(&self, schema: &Schema) -> PathBuf {
        let dir = self.dir.join(&self.settings.schema_dir);
        dir.canonicalize().unwrap_or(dir).join(format!("{}.json", schema.file_stem()))
    }

    /// Where the package keeps the inputs of the contract checks.
    pub fn inputs_dir(&self) -> PathBuf {
        self.dir.join("inputs")
    }

    /// Where local state lasts between commands, unless the user names a folder.
    pub fn default_state_dir(&self) -> PathBuf {
        self.target_dir.join("cfn").join(&self.name)
    }

    /// The root of the package's workspace.
    pub fn workspace_dir(&self) -> &Path {
        &self.workspace_dir
    }

    /// Where Cargo puts what it builds.
    pub fn target_dir(&self) -> &Path {
        &self.target_dir
    }

    /// The language that the package reports to the registry.
    pub fn language(&self) -> &str {
        self.settings.language.as_deref().unwrap_or("rust")
    }

    /// The package's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

fn choose<'a>(metadata: &'a Metadata, name: Option<&str>, here: &Path) -> Result<&'a cargo_metadata::Package, Misuse> {
    let members = metadata.packages.iter();
    let found = match name {
        Some(name) => members.clone().find(|package| package.name.as_str() == name),
        None => members.clone().filter(|package| here.starts_with(dir_of(package))).max_by_key(|it| dir_of(it)),
    };
    found.ok_or_else(|| {
        let problem = name.map_or("name a package with -p".into(), |name| format!("there is no package `{name}`"));
        let handlers: Vec<_> = members.filter(|it| is_handler(it)).map(|package| package.name.as_str()).collect();
        let handlers = if handlers.is_empty() { "none".into() } else { handlers.join(", ") };
        Misuse(format!("{problem}; resource types in this workspace: {handlers}"))
    })
}

fn dir_of(package: &cargo_metadata::Package) -> PathBuf {
    let mut dir = PathBuf::from(&package.manifest_path);
    dir.pop();
    dir
}
