//! Where a new project gets the SDK from.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use cfn_resource_testkit::{Misuse, read_json};
use serde_json::{Value, json};

#[derive(clap::Args)]
#[command(next_help_heading = "SDK [default: where this command came from]")]
pub struct SdkArgs {
    /// Take the SDK from this checkout of its repository
    #[arg(long, value_name = "DIR", conflicts_with_all = ["sdk_git", "sdk_rev"])]
    sdk_path: Option<PathBuf>,
    /// Take the SDK from this git repository
    #[arg(long, value_name = "URL", value_parser = word)]
    sdk_git: Option<String>,
    /// The revision in that repository
    #[arg(long, value_name = "REV", requires = "sdk_git", value_parser = word)]
    sdk_rev: Option<String>,
}

impl SdkArgs {
    /// The template's variables for the source.
    pub fn variables(&self) -> Result<Value> {
        let advice = || Misuse("cannot find the SDK that this command came from; pass --sdk-path or --sdk-git".into());
        match (&self.sdk_path, &self.sdk_git, env!("CFN_ORIGIN")) {
            (Some(dir), ..) => checkout(dir),
            (_, Some(url), _) => {
                Ok(json!({ "sdk_git": escaped(url), "sdk_rev": self.sdk_rev.as_deref().map(escaped) }))
            }
            (.., "package") => Ok(json!({ "sdk_version": env!("CARGO_PKG_VERSION") })),
            (.., "git") => installed_from().with_context(advice),
            _ => checkout(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).with_context(advice),
        }
    }
}

fn checkout(dir: &Path) -> Result<Value> {
    let wrong = |problem| Misuse(format!("{} {problem}", dir.display()));
    ensure!(dir.join("sdk/resource/Cargo.toml").is_file(), wrong("is no checkout of the SDK: it lacks sdk/resource"));
    let dir = dir.canonicalize()?;
    let path = dir.to_str().filter(|path| !path.contains(char::is_control)).map(escaped);
    Ok(json!({ "sdk_path": path.ok_or_else(|| wrong("cannot be written in a Cargo.toml"))? }))
}

/// Cargo's checkout does not know its URL. The list beside `bin/` has `cargo-cfn 1.2.3 (git+URL?branch=B#COMMIT)`.
fn installed_from() -> Result<Value> {
    let binary = env::current_exe()?.canonicalize()?;
    let root = binary.ancestors().nth(2).context("it was not installed by `cargo install`")?;
    let list = read_json(&root.join(".crates2.json"))?;
    let prefix = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (git+");
    let mut installs = list["installs"].as_object().into_iter().flatten();
    let source = installs.find_map(|(id, _)| id.strip_prefix(prefix)?.strip_suffix(')')?.rsplit_once('#'));
    let (url, commit) = source.context("Cargo does not list it as installed from git")?;
    Ok(json!({ "sdk_git": url.split('?').next().map(escaped), "sdk_rev": commit }))
}

/// The inside of a TOML string.
fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"")
}

fn word(text: &str) -> Result<String, &'static str> {
    let is_word = !text.is_empty() && !text.contains(|it: char| it.is_control() || it.is_whitespace());
    is_word.then(|| text.into()).ok_or("it must not be empty or hold white space")
}
