//! `cargo cfn generate`: Rust models for an existing resource schema.

mod names;
mod node;
mod pointers;
mod root;
mod rules;
mod source;
mod types;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use cfn_resource_testkit::{Misuse, read_object};
use clap::Args;
use serde_json::Value;

use crate::output::{self, NOTE};

#[derive(Args)]
pub struct GenerateArgs {
    /// Resource schemas; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The type's name in place of the schema's, such as Acme::Logs::Group
    #[arg(long, value_name = "A::B::C")]
    type_name: Option<String>,
    /// Write one module for each schema here, named after its file
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace modules that exist
    #[arg(long, requires = "out")]
    force: bool,
}

pub struct Generated {
    /// A module: `use cfn_resource::prelude::*;` and public items.
    pub source: String,
    /// The root struct's name.
    pub model: String,
}

/// The models of a resource type. Where they depart from the schema is said on standard error.
pub fn models(schema: &Value, type_name: Option<&str>) -> Result<Generated> {
    ensure!(root::has_identifier(schema), Misuse("the schema has no `primaryIdentifier`".into()));
    noted(schema, type_name, "")
}

fn noted(schema: &Value, type_name: Option<&str>, prefix: &str) -> Result<Generated> {
    // A limit that is no number would otherwise be left out without a word.
    let is_limit =
        |pointer: &str| pointer.rsplit('/').next().is_some_and(|it| it.starts_with("min") || it.starts_with("max"));
    let mut findings = cfn_resource_schema::lint::check(schema).into_iter();
    if let Some(it) = findings.find(|it| it.rule == "invalid-value" && is_limit(&it.pointer)) {
        return Err(Misuse(format!("{prefix}{} {}", it.pointer, it.message)).into());
    }
    let mut notes = BTreeSet::new();
    let generated =
        root::generate(schema, type_name, &mut notes).map_err(|error| Misuse(format!("{prefix}{error:#}")))?;
    notes.iter().for_each(|note| output::progress(format_args!("{NOTE}note{NOTE:#}: {prefix}{note}")));
    Ok(generated)
}

pub fn run(args: &GenerateArgs) -> Result<ExitCode> {
    if args.files.len() > 1 {
        ensure!(args.out.is_some(), Misuse("several schemas need `--out DIR`".into()));
        ensure!(args.type_name.is_none(), Misuse("`--type-name` names one type, so it takes one schema".into()));
    }
    let generate =
        |file: &Path| noted(&read_object(file)?, args.type_name.as_deref(), &format!("{}: ", file.display()));
    let Some(folder) = &args.out else {
        return output::result(generate(&args.files[0])?.source.trim_end()).map(|()| ExitCode::SUCCESS);
    };

    // Nothing is written unless everything can be.
    let (mut modules, mut taken) = (Vec::new(), BTreeSet::new());
    for file in &args.files {
        let path = folder.join(names::module(&file.file_stem().unwrap_or_default().to_string_lossy()) + ".rs");
        ensure!(taken.insert(path.clone()), Misuse(format!("two schemas would be written to {}", path.display())));
        ensure!(args.force || !path.exists(), Misuse(format!("{} exists; `--force` replaces it", path.display())));
        modules.push((path, generate(file)?));
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (path, Generated { source, model }) in modules {
        fs::write(&path, source).with_context(|| format!("cannot write {}", path.display()))?;
        output::status("Generated", format_args!("{model} in {}", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
