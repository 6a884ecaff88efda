//! The command line.

use std::{env, path::PathBuf};

use clap::{Args, Parser, Subcommand, value_parser};

/// Run and test CloudFormation resource types, without Docker or an AWS account.
#[derive(Parser)]
#[command(name = "cargo-cfn", bin_name = "cargo cfn", version)]
#[command(after_help = "Exit status: 0 on success, 1 for a failed check or operation, 2 for a wrong call.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    pub fn from_env() -> Self {
        let mut arguments: Vec<_> = env::args_os().collect();
        // Cargo passes an installed subcommand its own name first; an alias does not.
        if arguments.get(1).is_some_and(|first| first == "cfn") {
            arguments.remove(1);
        }
        Self::parse_from(arguments)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Create a resource type that passes its tests, from nothing or from a schema
    New(crate::new::NewArgs),
    /// Print Rust models for an existing resource schema
    Generate(crate::generate::GenerateArgs),
    /// Print, save or check the resource schema
    Schema(crate::schema::SchemaArgs),
    /// Find faults in resource schemas, and changes that would break stacks
    Lint(crate::lint::LintArgs),
    /// Run one operation to its end, and print the final progress event
    Invoke(crate::invoke::InvokeArgs),
    /// Serve the handler on the Cloud Control and Lambda Invoke APIs, and print its URL
    Serve(crate::serve::ServeArgs),
    /// Run the contract checks on fresh state
    Test(crate::test::TestArgs),
    /// Look into the resource context store, repair it, or back it up
    Context(crate::context::ContextArgs),
    /// Try your types in a local stack: plan, apply, drift, destroy or show
    Stack(crate::stack::StackArgs),
    /// Put resources that already exist into a stack, local or in your AWS account
    Import(crate::import::ImportArgs),
    /// Write the type's reference page for template authors, in Markdown
    Docs(crate::docs::DocsArgs),
    /// Build the handler for Lambda, and write the zip that the registry takes
    Package(crate::package::PackageArgs),
    /// Deploy the type to your AWS account: to the registry, or as a function for custom resources
    Submit(crate::submit::SubmitArgs),
    /// List the versions registered in your AWS account, set the default, or prune old ones
    Versions(crate::versions::VersionsArgs),
}

#[derive(Args)]
pub struct StateArgs {
    /// Where state lasts between commands [default: target/cfn/PKG]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct HostArgs {
    /// Send AWS calls here, and not to the package's `service` command
    #[arg(long, global = true, value_name = "URL")]
    pub endpoint_url: Option<String>,
    /// The region [default: us-east-1; with --aws, your profile's]
    #[arg(long, global = true, value_parser = region)]
    pub region: Option<String>,
    /// Lambda's limit on one invocation [default: 30 for READ and LIST, else 60]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=900))]
    pub timeout: Option<u64>,
    /// Show every invocation and AWS call
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[command(flatten)]
    pub build: BuildArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Package")]
pub struct BuildArgs {
    /// The resource type's package [default: the one in the current folder]
    #[arg(short, long, global = true, value_name = "PKG")]
    pub package: Option<String>,
    /// The Cargo.toml of the package or its workspace
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Build the handler with the release profile
    #[arg(long, global = true)]
    pub release: bool,
}

pub fn region(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.is_empty() && text.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-'));
    is_valid.then(|| text.into()).ok_or("expected a region such as us-east-1")
}

pub fn bucket_name(text: &str) -> Result<String, &'static str> {
    let is_valid =
        (3..=63).contains(&text.len()) && text.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '.' | '-'));
    is_valid.then(|| text.into()).ok_or("expected a bucket's name, without s3:// or a path")
}
