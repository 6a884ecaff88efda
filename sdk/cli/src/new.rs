//! `cargo cfn new`.

mod assigned;
mod from_schema;
pub mod names;
mod sdk;
mod template;

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use cfn_resource_testkit::Misuse;
use serde_json::json;

use self::{from_schema::FromSchema, sdk::SdkArgs};
use crate::output;

#[derive(clap::Args)]
pub struct NewArgs {
    /// The folder to create. Its last part is the package's name
    name: PathBuf,
    /// The type's name, such as Acme::Storage::Volume. With --schema, it replaces the schema's
    #[arg(long, value_name = "A::B::C", required_unless_present = "schema", value_parser = names::type_name)]
    type_name: Option<String>,
    /// Generate the model from this resource schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Keep a record of each resource in DynamoDB and, without --schema, mint its ID
    #[arg(long)]
    context: bool,
    #[command(flatten)]
    sdk: SdkArgs,
}

pub fn run(args: &NewArgs) -> Result<ExitCode> {
    let dir = &args.name;
    let mut variables = args.sdk.variables()?;
    variables["project-name"] = json!(names::package(dir)?);
    variables["type_name"] = json!(args.type_name);
    variables["context"] = json!(args.context);
    let source = args.schema.as_ref().map(|file| FromSchema::read(file, args.type_name.as_deref())).transpose()?;
    if let Some(source) = &source {
        source.add_variables(dir, &mut variables)?;
    }
    let files = template::render(&variables)?;

    match fs::create_dir(dir) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(Misuse(format!("{} exists already; choose another name", dir.display())))
        }
        created => created.map_err(|error| Misuse(format!("cannot create {}: {error}", dir.display())))?,
    }
    let written = write(dir, &files).and_then(|()| source.map_or(Ok(()), |source| source.finish(dir)));
    // The folder is this command's own, and half a project would block the next try.
    written.inspect_err(|_| drop(fs::remove_dir_all(dir)))?;
    let type_name = variables["type_name"].as_str().unwrap_or_default();
    output::status("Created", format_args!("{type_name} in {}; run `cargo test` there", dir.display()));
    Ok(ExitCode::SUCCESS)
}

fn write(dir: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    files.iter().try_for_each(|(name, text)| {
        let path = dir.join(name);
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))
    })
}
