//! `cargo cfn test`.

use std::process::ExitCode;

use anyhow::Result;
use cfn_resource_testkit::{
    Driver, Host, StateDir,
    contract::{CHECKS, Check, Inputs, Report, Verdict},
    read_object,
};

use crate::{
    args::HostArgs,
    output::{self, BAD, GOOD, NOTE},
    setup::until_signal,
};

/// How many invocations a failure shows from each end of a long operation.
const STEPS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct TestArgs {
    /// The folder of inputs_N_create.json and inputs_N_update.json [default: the package's inputs/]
    #[arg(long, value_name = "DIR")]
    inputs: Option<std::path::PathBuf>,
    /// The type configuration, in JSON
    #[arg(long, value_name = "FILE")]
    type_configuration: Option<std::path::PathBuf>,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &TestArgs) -> Result<ExitCode> {
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?;
    let package = args.host.build.find()?;
    until_signal(async {
        let handler = package.build(args.host.build.release).await?;
        let sets = Inputs::load(&args.inputs.clone().unwrap_or_else(|| package.inputs_dir()), &handler.schema)?;
        let host = args.host.start(&package, handler, StateDir::temporary()?).await?;
        output::status("Testing", host.schema().type_name());
        let driver = Driver::new(&host, configuration).observed_by(|step| {
            if args.host.verbose {
                output::progress(output::step(&host, step, true));
            }
        });
        run_checks(&driver, &sets).await
    })
}

async fn run_checks(driver: &Driver<'_>, sets: &[Inputs]) -> Result<ExitCode> {
    let (mut passed, mut skipped, mut failures) = (0, 0, Vec::new());
    for inputs in sets {
        for check in CHECKS {
            let name = format!("inputs_{}::{}", inputs.number, check.name);
            let report = check.run(driver, inputs).await;
            output::result(match &report.verdict {
                Verdict::Passed => {
                    passed += 1;
                    format!("{GOOD}PASS{GOOD:#} {name}")
                }
                Verdict::Skipped(reason) => {
                    skipped += 1;
                    format!("{NOTE}SKIP{NOTE:#} {name}: {reason}")
                }
                Verdict::Failed(problem) => {
                    failures.push(explain(driver.host(), &name, check, problem, &report));
                    format!("{BAD}FAIL{BAD:#} {name}")
                }
            })?;
        }
    }
    failures.iter().try_for_each(output::result)?;
    let (style, code) = if failures.is_empty() { (GOOD, ExitCode::SUCCESS) } else { (BAD, ExitCode::FAILURE) };
    output::result(format_args!("\n{style}{passed} passed, {} failed, {skipped} skipped{style:#}", failures.len()))?;
    Ok(code)
}

/// The rule, how it was broken, and the invocations that led there.
fn explain(host: &Host, name: &str, check: &Check, problem: &str, report: &Report) -> String {
    let mut lines = vec![format!("\n{BAD}{name}{BAD:#}: {}", check.rule)];
    lines.extend(problem.lines().map(|line| format!("  {line}")));
    for steps in report.operations.iter().map(|operation| &operation.steps) {
        let hidden = STEPS_SHOWN..steps.len().saturating_sub(STEPS_SHOWN);
        for (index, step) in steps.iter().enumerate() {
            if !hidden.contains(&index) {
                lines.push(output::step(host, step, true));
            } else if index == hidden.start {
                lines.push(format!("{:>12} {} more", "...", hidden.len()));
            }
        }
    }
    lines.join("\n")
}
