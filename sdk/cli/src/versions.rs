//! `cargo cfn versions`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use aws_smithy_types::DateTime;
use cfn_resource_testkit::Misuse;

use crate::{
    args::{BuildArgs, region},
    aws::Session,
    new::names::type_name,
    output,
    registry::{Registry, VERSION_CAP, Version},
    signals::until_signal,
};

#[derive(clap::Args)]
pub struct VersionsArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// The type, such as Acme::Storage::Volume [default: the package's]
    #[arg(long, global = true, value_name = "NAME", value_parser = type_name)]
    type_name: Option<String>,
    /// The AWS profile [default: as the AWS CLI chooses]
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// The region [default: your profile's]
    #[arg(long, global = true, value_parser = region)]
    region: Option<String>,
    #[command(flatten)]
    build: BuildArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the registered versions, oldest first. This is the default
    List,
    /// Choose the version that stacks use
    SetDefault {
        /// As `list` prints it; leading zeros may be left out
        version: String,
        /// Go ahead even if its schema would break stacks that use the present default
        #[arg(long)]
        allow_breaking: bool,
    },
    /// Remove old versions for good, but never the default
    Prune {
        /// How many of the newest versions to keep, besides the default
        #[arg(long, value_name = "N", default_value_t = 5)]
        keep: usize,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

pub fn run(args: &VersionsArgs) -> Result<ExitCode> {
    // clap misses a conflict between global options that stand on either side of the subcommand.
    ensure!(
        args.type_name.is_none() || args.build.package.is_none(),
        Misuse("pass -p or --type-name, not both".into())
    );
    until_signal(async {
        let type_name = match &args.type_name {
            Some(name) => name.clone(),
            None => args.build.find()?.build(args.build.release).await?.schema.type_name().into(),
        };
        let session = Session::open(args.profile.as_deref(), args.region.as_deref()).await?;
        let registry = Registry::new(&session, &type_name);
        let versions = registry.versions().await?;
        ensure!(!versions.is_empty(), "account {} has not registered {registry}", session.account);
        match args.command.as_ref().unwrap_or(&Command::List) {
            Command::List => list(&registry, &versions)?,
            Command::SetDefault { version, allow_breaking } => {
                let found = versions.iter().find(|it| it.id.trim_start_matches('0') == version.trim_start_matches('0'));
                let found = found.with_context(|| format!("{registry} has no version {version}"))?;
                registry.switch_to(&found.id, *allow_breaking).await?;
            }
            Command::Prune { keep, yes } => prune(&registry, &session.account, &versions, *keep, *yes).await?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn list(registry: &Registry, versions: &[Version]) -> Result<()> {
    versions.iter().try_for_each(|version| output::result(row(version)))?;
    output::status("Listed", format!("{registry}: {} of the usual cap of {VERSION_CAP} versions", versions.len()));
    Ok(())
}

async fn prune(registry: &Registry, account: &str, versions: &[Version], keep: usize, yes: bool) -> Result<()> {
    let mut old: Vec<_> = versions.iter().filter(|version| !version.is_default).collect();
    old.truncate(old.len().saturating_sub(keep));
    if old.is_empty() {
        output::status("Kept", format!("every version of {registry}: there is nothing to prune"));
        return Ok(());
    }
    if !yes {
        old.iter().for_each(|version| output::progress(row(version)));
        let question = format!("Remove the {} listed from {registry}, account {account}, for good?", old.len());
        ensure!(output::confirm(question).await?, "nothing was removed; answer yes, or pass --yes");
    }
    for version in old {
        registry.remove(&version.id).await?;
    }
    Ok(())
}

fn row(version: &Version) -> String {
    let created = version.created.map_or("-".into(), |time| DateTime::from_secs(time.secs()).to_string());
    format!("{}  {created}{}", version.id, if version.is_default { "  default" } else { "" })
}
