//! `cargo cfn test`.

mod checks;
mod crash;
mod inputs;
mod junit;
mod subject;
mod tally;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cfn_resource_testkit::{StateDir, read_object};

use self::{inputs::InputArgs, subject::Subject, tally::Tally};
use crate::{args::HostArgs, aws::AwsArgs, lint::read_schema, signals::with_signals};

#[derive(clap::Args)]
pub struct TestArgs {
    /// Only the checks whose names contain this
    #[arg(conflicts_with = "crash")]
    filter: Option<String>,
    /// Test this program, in any language, in place of a package. It must speak the Lambda Runtime API
    #[arg(long, value_name = "CMD", requires = "schema", conflicts_with_all = ["package", "manifest_path", "release"])]
    command: Option<String>,
    /// The resource schema of --command
    #[arg(long, value_name = "FILE", requires = "command")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputArgs,
    /// The type configuration, in JSON
    #[arg(long, value_name = "FILE")]
    type_configuration: Option<PathBuf>,
    /// Also fail on changes that would break stacks that use this earlier schema
    #[arg(long, value_name = "OLD", conflicts_with_all = ["filter", "crash"])]
    against: Option<PathBuf>,
    /// Also save the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the results as one JSON document
    #[arg(long)]
    json: bool,
    /// Run the crash sweep instead: every fault at every AWS call
    #[arg(long, conflicts_with = "aws")]
    crash: bool,
    /// Only this case of the sweep, or those whose names begin with these `::` parts
    #[arg(long, value_name = "NAME", requires = "crash")]
    case: Option<String>,
    #[command(flatten)]
    aws: AwsArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &TestArgs) -> Result<ExitCode> {
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?;
    let earlier = args.against.as_deref().map(read_schema).transpose()?;
    let values = args.inputs.values()?;
    let subject = Subject::find(args)?;
    let configuration = match subject.package() {
        Some(package) if !args.aws.aws => configuration.or(package.type_configuration()?),
        _ => configuration,
    };
    with_signals(async |signals| {
        let prepare = async {
            let handler = subject.handler(args).await?;
            let session = if args.aws.aws { Some(args.aws.open(&args.host).await?) } else { None };
            let host = match &session {
                Some(session) => session.host(&args.host, handler.try_clone()?).await?,
                None => args.host.start_with(subject.service(), handler.try_clone()?, StateDir::temporary()?).await?,
            };
            let sets = args.inputs.load(&subject, &host, &values, session.as_ref()).await?;
            Ok((handler, host, sets))
        };
        let (handler, host, sets) = signals.or(prepare).await?;
        let tally = Tally::new(args, host.schema().type_name())?;
        if args.crash {
            signals.or(crash::run(args, &subject, &handler, host, &sets, configuration, tally)).await
        } else {
            checks::run(args, &host, &sets, configuration, earlier.as_ref(), tally, signals).await
        }
    })
}
