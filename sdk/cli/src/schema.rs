//! `cargo cfn schema`.

use std::{fs, path::Path, process::ExitCode};

use anyhow::{Context, Result, anyhow, ensure};
use cfn_resource_schema::pretty;
use cfn_resource_testkit::read_json;
use serde_json::Value;

use crate::{args::BuildArgs, output, signals::until_signal};

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Fail unless the saved schema is up to date
    #[arg(long, conflicts_with = "write")]
    check: bool,
    /// Save the schema in the package's schema-dir
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    build: BuildArgs,
}

pub fn run(args: &SchemaArgs) -> Result<ExitCode> {
    let package = args.build.find()?;
    let schema = until_signal(package.build(args.build.release))?.schema;
    let (path, text) = (package.schema_path(&schema), pretty(schema.document()));
    if args.check {
        // Flattened to text: a missing or damaged file is a failed check, not a wrong call.
        check(&path, schema.document())
            .map_err(|error| anyhow!("{error}\nTo update it, run `cargo cfn schema -p {} --write`", package.name()))?;
        output::status("Checked", path.display());
    } else if args.write {
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, format!("{}\n", text.trim_end())))
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::status("Wrote", path.display());
    } else {
        output::result(text.trim_end())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn check(path: &Path, current: &Value) -> Result<()> {
    let saved = read_json(path)?;
    ensure!(saved == *current, "{} is out of date at {}", path.display(), first_difference(&saved, current));
    Ok(())
}

/// The JSON pointer to the first key at which two unequal values differ.
fn first_difference(saved: &Value, current: &Value) -> String {
    let (Some(saved), Some(current)) = (saved.as_object(), current.as_object()) else { return String::new() };
    let key = saved.keys().chain(current.keys()).find(|key| saved.get(*key) != current.get(*key));
    key.map_or(String::new(), |key| {
        let below = saved.get(key).zip(current.get(key)).map(|(saved, current)| first_difference(saved, current));
        format!("/{key}{}", below.unwrap_or_default())
    })
}
