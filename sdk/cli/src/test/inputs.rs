//! The models to test with, and the values of their placeholders.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cfn_resource_testkit::{
    Host, Misuse,
    contract::{Inputs, Placeholders},
};

use super::Subject;
use crate::aws::Session;

#[derive(clap::Args)]
pub struct InputArgs {
    /// The folder of inputs_N_create.json and inputs_N_update.json [default: inputs/ in the package or by the schema]
    #[arg(long, value_name = "DIR")]
    pub inputs: Option<PathBuf>,
    /// Put VALUE in place of {{NAME}} in the inputs
    #[arg(long = "value", value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Repeat a run: the seed of drawn models, {{unique}} and {{uuid}}
    #[arg(long, value_name = "NUMBER")]
    pub seed: Option<u64>,
}

impl InputArgs {
    /// Clap would quote a malformed value, which may be a secret.
    pub fn values(&self) -> Result<Vec<(&str, &str)>> {
        let pairs = self.values.iter().map(|pair| pair.split_once('=').filter(|(name, _)| !name.is_empty()));
        Ok(pairs.collect::<Option<_>>().ok_or_else(|| Misuse("--value takes NAME=VALUE".into()))?)
    }

    /// In a real account, a placeholder that has no value yet is looked up among the exports.
    pub async fn load(
        &self,
        subject: &Subject,
        host: &Host,
        values: &[(&str, &str)],
        session: Option<&Session>,
    ) -> Result<Vec<Inputs>> {
        if let Some(dir) = &self.inputs {
            ensure!(dir.is_dir(), Misuse(format!("--inputs: {} is not a folder", dir.display())));
        }
        let dir = self.inputs.clone().unwrap_or_else(|| subject.inputs_dir());
        let mut placeholders = Placeholders::new(host.region(), host.account_id());
        for (name, value) in values {
            placeholders.set(*name, *value);
        }
        if let Some(seed) = self.seed {
            placeholders.seed(seed);
        }
        if let Some(session) = session {
            let names = Inputs::placeholder_names(&dir)?;
            let unknown: Vec<_> = names.into_iter().filter(|name| !values.iter().any(|(it, _)| it == name)).collect();
            if let Some(first) = unknown.first() {
                let advice = || format!("cannot list exports to find {{{{{first}}}}}; --value can give it instead");
                let exports = session.exports().await.with_context(advice)?;
                for (name, value) in exports.into_iter().filter(|(name, _)| unknown.contains(name)) {
                    placeholders.set(name, value);
                }
            }
        }
        Inputs::load(&dir, host.schema(), &placeholders)
    }
}
