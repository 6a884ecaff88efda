//! The models that the checks create and update, in the files that AWS's `cfn test` reads.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Result, bail, ensure};
use cfn_resource_schema::{Action, Schema};
use serde_json::Value;

use crate::{Misuse, read_object};

/// One `inputs_<n>_create.json` with its `inputs_<n>_update.json`.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// The `<n>`.
    pub number: u32,
    /// The model to create.
    pub create: Value,
    /// The model to update it to. For a type without Update, the same as `create`.
    pub update: Value,
}

impl Inputs {
    /// Reads every set in `dir`, in order. There must be one, and each model must fit the schema.
    pub fn load(dir: &Path, schema: &Schema) -> Result<Vec<Self>> {
        let first = dir.join("inputs_1_create.json");
        let advice = format!("the checks need a model to create in {}", first.display());
        let unreadable = |error| Misuse(format!("cannot read {}: {error}; {advice}", dir.display()));
        let mut sets = BTreeSet::new();
        for entry in fs::read_dir(dir).map_err(unreadable)? {
            sets.extend(set_of(&entry.map_err(unreadable)?.file_name().to_string_lossy()));
        }
        ensure!(!sets.is_empty(), Misuse(advice));
        sets.into_iter().map(|(number, stem)| Self::read(dir, number, &stem, schema)).collect()
    }

    fn read(dir: &Path, number: u32, stem: &str, schema: &Schema) -> Result<Self> {
        let create = read_model(&dir.join(format!("{stem}_create.json")), schema)?;
        if !schema.has_handler(Action::Update) {
            return Ok(Self { number, update: create.clone(), create });
        }
        let path = dir.join(format!("{stem}_update.json"));
        let update = read_model(&path, schema)?;
        if let (Some(before), Some(after)) = (schema.identify(&create), schema.identify(&update))
            && before != after
        {
            bail!(Misuse(format!("{} changes the primary identifier from {before} to {after}", path.display())));
        }
        Ok(Self { number, create, update })
    }
}

/// The number and the common stem of an input file's set.
fn set_of(file_name: &str) -> Option<(u32, String)> {
    let stem = file_name.strip_suffix("_create.json").or_else(|| file_name.strip_suffix("_update.json"))?;
    Some((stem.strip_prefix("inputs_")?.parse().ok()?, stem.into()))
}

fn read_model(path: &Path, schema: &Schema) -> Result<Value> {
    let mut model = read_object(path)?;
    schema.coerce(&mut model);
    schema
        .validate_input(&model)
        .map_err(|violation| Misuse(format!("{} does not fit the schema: {violation}", path.display())))?;
    Ok(model)
}
