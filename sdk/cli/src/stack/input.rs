//! The template, parameter values and tags that a user gives.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use cfn_resource_testkit::{Misuse, read_json, read_text, stack::Input};
use serde_json::Value;

#[derive(clap::Args)]
pub struct InputArgs {
    /// The template, in YAML or JSON; `-` is standard input
    template: PathBuf,
    #[command(flatten)]
    parameters: ParameterArgs,
    /// Add or change a stack tag. The others stay
    #[arg(long, value_name = "KEY=VALUE")]
    tag: Vec<String>,
    /// Remove a stack tag
    #[arg(long, value_name = "KEY")]
    remove_tag: Vec<String>,
}

#[derive(clap::Args)]
pub struct ParameterArgs {
    /// A parameter's value. One that is left out keeps its value, or takes its default
    #[arg(long, value_name = "KEY=VALUE")]
    parameter: Vec<String>,
    /// Parameter values in JSON, which keeps NoEcho ones out of your shell's history; `-` is standard input
    #[arg(long, value_name = "FILE")]
    parameters_file: Option<PathBuf>,
}

impl ParameterArgs {
    pub fn read(&self) -> Result<BTreeMap<String, String>> {
        let mut parameters = self.parameters_file.as_deref().map(read_parameters).transpose()?.unwrap_or_default();
        parameters.extend(pairs("--parameter", &self.parameter)?);
        Ok(parameters)
    }
}

impl InputArgs {
    pub fn read(&self) -> Result<Input> {
        Ok(Input {
            source: self.template.display().to_string(),
            template: read_text(&self.template)?,
            parameters: self.parameters.read()?,
            tags: pairs("--tag", &self.tag)?,
            removed_tags: self.remove_tag.iter().cloned().collect(),
        })
    }
}

/// Not left to clap, whose error would quote what may be a secret.
fn pairs(option: &str, texts: &[String]) -> Result<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    for text in texts {
        let Some((key, value)) = text.split_once('=') else { bail!(Misuse(format!("{option} takes KEY=VALUE"))) };
        ensure!(pairs.insert(key.into(), value.into()).is_none(), Misuse(format!("{option} {key} is given twice")));
    }
    Ok(pairs)
}

/// An object of values by name, or the AWS CLI's list of `ParameterKey` and `ParameterValue`.
fn read_parameters(path: &Path) -> Result<BTreeMap<String, String>> {
    let file = read_json(path)?;
    let pair = |key: Option<&str>, value: &Value| Some((key?.to_owned(), value.as_str()?.to_owned()));
    let entries: Option<Vec<_>> = match &file {
        Value::Object(map) => map.iter().map(|(key, value)| pair(Some(key), value)).collect(),
        Value::Array(items) => {
            items.iter().map(|it| pair(it["ParameterKey"].as_str(), &it["ParameterValue"])).collect()
        }
        _ => None,
    };
    let shapes = r#"{"KEY": "VALUE"} or [{"ParameterKey": "KEY", "ParameterValue": "VALUE"}], with values in quotes"#;
    let mut parameters = BTreeMap::new();
    for (key, value) in entries.ok_or_else(|| Misuse(format!("{} must hold {shapes}", path.display())))? {
        ensure!(!parameters.contains_key(&key), Misuse(format!("{} gives {key} twice", path.display())));
        parameters.insert(key, value);
    }
    Ok(parameters)
}
