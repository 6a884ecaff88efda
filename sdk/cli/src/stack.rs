//! `cargo cfn stack`.

mod input;
mod render;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cfn_resource_testkit::{
    read_object,
    stack::{Finding, Options, Stack, Summary},
};

use self::input::InputArgs;
pub use self::input::ParameterArgs;
use crate::{
    args::{HostArgs, StateArgs},
    signals::until_signal,
};

#[derive(clap::Args)]
pub struct StackArgs {
    #[command(subcommand)]
    command: Command,
    /// The type configuration, in JSON: one for all types, or an object with one for each type name
    #[arg(long, global = true, value_name = "FILE")]
    type_configuration: Option<PathBuf>,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what `apply` would change
    Plan(Change),
    /// Create or update the stack, and roll back on a failure
    Apply(Change),
    /// Compare the resources with the template; exits with 1 on drift
    Drift(Name),
    /// Delete the stack and the resources that it does not retain
    Destroy(Name),
    /// Print the stack's status, parameters, tags, resources and outputs
    Show(Name),
}

#[derive(clap::Args)]
struct Name {
    /// The stack's name
    #[arg(long, value_name = "NAME")]
    stack: String,
}

#[derive(clap::Args)]
struct Change {
    #[command(flatten)]
    name: Name,
    #[command(flatten)]
    input: InputArgs,
}

/// How to open a local stack, with its events on standard error.
pub fn options(state: &StateArgs, host: &HostArgs, type_configuration: Option<serde_json::Value>) -> Options {
    Options {
        state_dir: state.state_dir.clone(),
        endpoint_url: host.endpoint_url.clone(),
        region: host.region.clone(),
        time_limit: host.options().time_limit,
        package: host.build.package.clone(),
        manifest_path: host.build.manifest_path.clone(),
        release: host.build.release,
        type_configuration,
        observe: Box::new(render::events(host.verbose)),
    }
}

pub fn run(args: &StackArgs) -> Result<ExitCode> {
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?;
    let open = |name: &Name| Stack::open(&name.stack, options(&args.state, &args.host, configuration));
    match &args.command {
        Command::Plan(Change { name, input }) => {
            let input = input.read()?;
            render::plan(&until_signal(async { open(name)?.plan(&input).await })?)?;
        }
        Command::Apply(Change { name, input }) => {
            let input = input.read()?;
            render::texts("Outputs", &until_signal(async { open(name)?.apply(&input).await })?)?;
        }
        Command::Drift(name) => {
            let drifts = until_signal(async { open(name)?.drift().await })?;
            render::drift(&drifts)?;
            if !drifts.iter().all(|drift| matches!(drift.finding, Finding::InSync)) {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Destroy(name) => until_signal(async { open(name)?.destroy().await })?,
        Command::Show(name) => {
            let (state_dir, manifest) = (args.state.state_dir.as_deref(), args.host.build.manifest_path.as_deref());
            render::summary(&Summary::read(&name.stack, state_dir, manifest)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
