//! The models that the checks create and update, from the files that AWS's `cfn test` reads.

mod draw;
mod literals;
mod overrides;
mod placeholders;
mod text;
mod values;

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use cfn_resource_schema::{Action, Schema, Trait};
use serde_json::{Value, json};

pub use self::{draw::draw, placeholders::Placeholders};
use self::{
    draw::draw_pair,
    overrides::Overrides,
    placeholders::{BUILT_IN, fill},
};
use crate::{
    Misuse,
    input::{parse_object, read_text},
};

/// One `inputs_<n>_create.json` with its `inputs_<n>_update.json`, or a pair of drawn models.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// The `<n>`.
    pub number: u32,
    /// The model to create.
    pub create: Value,
    /// The model to update it to. For a type without Update, the same as `create`.
    pub update: Value,
    /// Whether the models were drawn from the schema.
    pub is_drawn: bool,
    /// A sentence for each literal region, account or partition in the files.
    pub literals: Vec<String>,
}

impl Inputs {
    /// Reads every set in `dir`, in order. Each model must fit the schema.
    ///
    /// If there is none, draws one set and applies the `overrides.json` that lies beside `dir`.
    pub fn load(dir: &Path, schema: &Schema, values: &Placeholders) -> Result<Vec<Self>> {
        let sets = sets_in(dir)?;
        if sets.is_empty() {
            return Ok(vec![Self::drawn(&overrides_beside(dir), schema, values)?]);
        }
        sets.iter().map(|set| Self::read(set, schema, values)).collect()
    }

    /// The placeholders in the files that [`Self::load`] reads, less the built-in ones.
    pub fn placeholder_names(dir: &Path) -> Result<BTreeSet<String>> {
        let mut files: Vec<_> = sets_in(dir)?.into_iter().flat_map(|set| [set.create, set.update]).collect();
        if files.is_empty() {
            files.push(overrides_beside(dir));
        }
        let mut names = BTreeSet::new();
        for path in files.iter().filter(|path| path.exists()) {
            fill(&read_text(path)?, |name| {
                names.extend((!BUILT_IN.contains(&name)).then(|| name.to_owned()));
                String::new()
            });
        }
        Ok(names)
    }

    fn drawn(path: &Path, schema: &Schema, values: &Placeholders) -> Result<Self> {
        let (file, literals) = if path.exists() { read_filled(path, values)? } else { (json!({}), Vec::new()) };
        let wrong = |problem| Misuse(format!("{} {problem}", path.display()));
        let [for_create, for_update] = Overrides::sections(&file, schema).map_err(wrong)?;
        let (create, mut update) = draw_pair(schema, &for_create, values.drawing_seed())?;
        if schema.has_handler(Action::Update) {
            for_update.apply(&mut update);
            update = fitted(update, schema, path)?;
            keeps_identifier(schema, &create, &update, path)?;
            if let Some((pointer, _)) = schema.touching(Trait::CreateOnly, &schema.changes(&create, &update)) {
                bail!(wrong(format!("changes the create-only {} under UPDATE", pointer.to_model_path())));
            }
        }
        Ok(Self { number: 1, create, update, is_drawn: true, literals })
    }

    fn read(set: &Set, schema: &Schema, values: &Placeholders) -> Result<Self> {
        let (create, mut literals) = read_filled(&set.create, values)?;
        let create = fitted(create, schema, &set.create)?;
        if !schema.has_handler(Action::Update) {
            return Ok(Self { number: set.number, update: create.clone(), create, is_drawn: false, literals });
        }
        let (mut update, more) = read_filled(&set.update, values)?;
        literals.extend(more);
        // As with `cfn test`, the file need not repeat the identifier.
        if let (Some(identifier), None) = (schema.identify(&create), schema.identify(&update)) {
            schema.set_identifier(&identifier, &mut update);
        }
        let update = fitted(update, schema, &set.update)?;
        keeps_identifier(schema, &create, &update, &set.update)?;
        Ok(Self { number: set.number, create, update, is_drawn: false, literals })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Set {
    number: u32,
    create: PathBuf,
    update: PathBuf,
}

fn sets_in(dir: &Path) -> Result<BTreeSet<Set>> {
    let unreadable = |error| Misuse(format!("cannot read {}: {error}", dir.display()));
    let mut sets = BTreeSet::new();
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(sets),
        entries => entries.map_err(unreadable)?,
    };
    for entry in entries {
        let name = entry.map_err(unreadable)?.file_name().to_string_lossy().into_owned();
        let Some(stem) = name.strip_suffix("_create.json").or_else(|| name.strip_suffix("_update.json")) else {
            continue;
        };
        // To pass over a misnamed file would test drawn models in its place.
        let Some(number) = stem.strip_prefix("inputs_").and_then(|number| number.parse().ok()) else {
            bail!(Misuse(format!("{} needs a name like inputs_1_create.json", dir.join(&name).display())));
        };
        let [create, update] = ["create", "update"].map(|kind| dir.join(format!("{stem}_{kind}.json")));
        sets.insert(Set { number, create, update });
    }
    Ok(sets)
}

fn overrides_beside(dir: &Path) -> PathBuf {
    if dir.file_name().is_some() { dir.with_file_name("overrides.json") } else { dir.join("../overrides.json") }
}

/// The object in a file with its placeholders filled, and the file's literals.
fn read_filled(path: &Path, values: &Placeholders) -> Result<(Value, Vec<String>)> {
    let (text, file) = (read_text(path)?, path.display().to_string());
    let mut unknown = BTreeSet::new();
    let filled = fill(&text, |name| {
        values.get(name).unwrap_or_else(|| {
            unknown.insert(format!("{{{{{name}}}}}, which has no value; pass --value {name}=VALUE"));
            String::new()
        })
    });
    ensure!(unknown.is_empty(), Misuse(format!("{file} uses {}", Vec::from_iter(unknown).join(", and "))));
    let object = parse_object(&filled, path)?;
    let as_written = serde_json::from_str(&fill(&text, |_| "1".into()))?;
    Ok((object, literals::find(&file, &[], &as_written)))
}

fn fitted(mut model: Value, schema: &Schema, source: &Path) -> Result<Value> {
    schema.coerce(&mut model);
    schema
        .validate_input(&model)
        .map_err(|violation| Misuse(format!("{} does not fit the schema: {violation}", source.display())))?;
    Ok(model)
}

fn keeps_identifier(schema: &Schema, create: &Value, update: &Value, source: &Path) -> Result<()> {
    if let (Some(before), Some(after)) = (schema.identify(create), schema.identify(update))
        && before != after
    {
        bail!(Misuse(format!("{} changes the primary identifier from {before} to {after}", source.display())));
    }
    Ok(())
}
