//! `cargo cfn submit`: deploys a type to the registry, or as a function behind custom resources.

mod configuration;
mod deploy;
mod plan;
mod templates;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use cfn_resource_testkit::{Handler, Misuse};

use self::{
    configuration::Configuration,
    plan::Plan,
    templates::{Choices, Templates},
};
use crate::{
    args::{bucket_name, region},
    aws::{
        Session,
        stacks::{Stacks, output_of},
    },
    output,
    package::BundleArgs,
    signals::until_signal,
};

/// What `RegisterType` takes. IAM allows longer ones.
const LONGEST_ROLE_ARN: usize = 256;

#[derive(clap::Args)]
pub struct SubmitArgs {
    /// Deploy a function for Custom:: resources, not a registry type, and print its ServiceToken
    #[arg(long)]
    custom_resource: bool,
    /// Make this version the one that stacks use
    #[arg(long, conflicts_with = "custom_resource")]
    set_default: bool,
    /// Register a schema that would break stacks on the registered one
    #[arg(long, conflicts_with = "custom_resource")]
    allow_breaking: bool,
    /// Set the type configuration from this JSON file [default: leave it as it is]
    #[arg(long, value_name = "FILE")]
    configuration: Option<PathBuf>,
    /// Accept a configuration that names another context table, which hides the records in the present one
    #[arg(long, requires = "configuration")]
    switch_table: bool,
    /// Run the handlers under this role, and create none for them
    #[arg(long, value_name = "ARN", value_parser = role_arn)]
    role_arn: Option<String>,
    /// Bound the roles by this policy; '' removes the boundary [default: leave it as it is]
    #[arg(long, value_name = "ARN", value_parser = boundary_arn)]
    permissions_boundary: Option<String>,
    /// Upload to this bucket of yours, and create none
    #[arg(long, value_name = "NAME", value_parser = bucket_name)]
    bucket: Option<String>,
    /// Where to deploy; repeat it for several [default: your profile's]
    #[arg(long, value_parser = region)]
    region: Vec<String>,
    /// The AWS profile [default: as the AWS CLI chooses]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Write the templates and the zip, and call nothing in AWS
    #[arg(long)]
    dry_run: bool,
    /// Where --dry-run writes [default: cfn-submit]
    #[arg(long, value_name = "DIR", requires = "dry_run")]
    output: Option<PathBuf>,
    #[command(flatten)]
    bundle: BundleArgs,
}

pub fn run(args: &SubmitArgs) -> Result<ExitCode> {
    let regions = args.regions();
    ensure!(
        args.bucket.is_none() || regions.len() == 1,
        Misuse("a bucket serves one region; with --bucket, submit to each region in turn".into())
    );
    ensure!(
        !(args.custom_resource && args.role_arn.is_some() && args.permissions_boundary.is_some()),
        Misuse("with --custom-resource and --role-arn, there is no role for --permissions-boundary to bound".into())
    );
    ensure!(
        args.custom_resource || args.role_arn.as_ref().is_none_or(|arn| arn.len() <= LONGEST_ROLE_ARN),
        Misuse(format!("the registry takes a --role-arn of at most {LONGEST_ROLE_ARN} characters"))
    );
    let configuration = args.configuration.as_deref().map(Configuration::read).transpose()?;
    until_signal(async {
        let bundle = args.bundle.build().await?;
        let configuration = configuration.map(|it| it.checked(&bundle.handler.schema, args.custom_resource));
        let configuration = configuration.transpose()?;
        let plan = Plan::new(args, &bundle, configuration.as_ref())?;
        if args.dry_run {
            return plan.write(args.output.as_deref().unwrap_or("cfn-submit".as_ref()));
        }
        submit(&plan, args.profile.as_deref(), &regions).await.map_err(|error| match &configuration {
            Some(configuration) => configuration.redact(error),
            None => error,
        })
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Checks every region before it changes the first.
async fn submit(plan: &Plan<'_>, profile: Option<&str>, regions: &[Option<&str>]) -> Result<()> {
    let mut sessions = Vec::new();
    for region in regions {
        let session = Session::open(profile, *region).await?;
        plan.check(&session).await.with_context(|| format!("in {}", session.region))?;
        sessions.push(session);
    }
    for session in &sessions {
        output::result(plan.carry_out(session).await.with_context(|| format!("in {}", session.region))?)?;
    }
    Ok(())
}

/// The bucket that an earlier `submit` made in the session's region.
pub async fn existing_bucket(session: &Session, handler: &Handler) -> Result<Option<String>> {
    let template = Templates::new(handler, &Choices::default())?.bucket()?;
    Stacks::new(session).own(&template).await?.map(|stack| output_of(&stack, "BucketName")).transpose()
}

impl SubmitArgs {
    /// Each once, in the order given. `None` is the profile's.
    fn regions(&self) -> Vec<Option<&str>> {
        let firsts = self.region.iter().enumerate().filter(|(index, region)| !self.region[..*index].contains(region));
        let regions: Vec<_> = firsts.map(|(_, region)| Some(region.as_str())).collect();
        if regions.is_empty() { vec![None] } else { regions }
    }
}

fn role_arn(text: &str) -> Result<String, &'static str> {
    iam_arn(text, "role/").ok_or("expected an ARN such as arn:aws:iam::123456789012:role/name")
}

fn boundary_arn(text: &str) -> Result<String, &'static str> {
    let arn = if text.is_empty() { Some(String::new()) } else { iam_arn(text, "policy/") };
    arn.ok_or("expected an ARN such as arn:aws:iam::123456789012:policy/name")
}

fn iam_arn(text: &str, kind: &str) -> Option<String> {
    let ["arn", _, "iam", "", _, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..] else { return None };
    // CloudFormation would take double braces for a dynamic reference.
    let is_text = text.bytes().all(|it| it.is_ascii_graphic()) && !text.contains("{{");
    (is_text && resource.strip_prefix(kind).is_some_and(|name| !name.is_empty())).then(|| text.into())
}
