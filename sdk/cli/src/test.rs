//! `cargo cfn test`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use cfn_resource_testkit::{
    Driver, Host, StateDir,
    contract::{CHECKS, Inputs, Report, Verdict},
    read_object,
};

use crate::{
    args::HostArgs,
    crash,
    output::{self, BAD, GOOD, NOTE},
    setup::until_signal,
};

/// How many invocations a failure shows from each end of a long operation.
const STEPS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct TestArgs {
    /// The folder of inputs_N_create.json and inputs_N_update.json [default: the package's inputs/]
    #[arg(long, value_name = "DIR")]
    pub inputs: Option<PathBuf>,
    /// The type configuration, in JSON
    #[arg(long, value_name = "FILE")]
    pub type_configuration: Option<PathBuf>,
    /// Run the crash sweep instead: every fault at every AWS call
    #[arg(long)]
    crash: bool,
    /// Only this case of the sweep, or those whose names begin with these `::` parts
    #[arg(long, value_name = "NAME", requires = "crash")]
    pub case: Option<String>,
    #[command(flatten)]
    pub host: HostArgs,
}

pub fn run(args: &TestArgs) -> Result<ExitCode> {
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?;
    let package = args.host.build.find()?;
    until_signal(async {
        let handler = package.build(args.host.build.release).await?;
        let sets = Inputs::load(&args.inputs.clone().unwrap_or_else(|| package.inputs_dir()), &handler.schema, &cfn_resource_testkit::contract::Placeholders::new("us-east-1", "123456789012"))?;
        if args.crash {
            return crash::run(args, &package, &handler, &sets, configuration).await;
        }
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
    let mut tally = Tally::default();
    for inputs in sets {
        for check in CHECKS {
            let name = format!("inputs_{}::{}", inputs.number, check.name);
            let report = check.run(driver, inputs).await;
            tally.count(&name, &report.verdict, |problem| {
                explain(driver.host(), &name, &format!("{}\n{problem}", check.rule), &report)
            })?;
        }
    }
    tally.conclude()
}

/// Prints each verdict as it comes, and the failures in full at the end.
#[derive(Default)]
pub struct Tally {
    passed: usize,
    skipped: usize,
    failures: Vec<String>,
}

impl Tally {
    pub fn count(&mut self, name: &str, verdict: &Verdict, explain: impl FnOnce(&str) -> String) -> Result<()> {
        output::result(match verdict {
            Verdict::Passed => {
                self.passed += 1;
                format!("{GOOD}PASS{GOOD:#} {name}")
            }
            Verdict::Skipped(reason) => {
                self.skipped += 1;
                format!("{NOTE}SKIP{NOTE:#} {name}: {reason}")
            }
            Verdict::Failed(problem) => {
                self.failures.push(explain(problem));
                format!("{BAD}FAIL{BAD:#} {name}")
            }
        })
    }

    /// A run in which nothing passed has shown nothing, so it fails.
    pub fn conclude(self) -> Result<ExitCode> {
        let Self { passed, skipped, failures } = self;
        failures.iter().try_for_each(output::result)?;
        let failed = failures.len();
        let (style, code) =
            if failed == 0 && passed > 0 { (GOOD, ExitCode::SUCCESS) } else { (BAD, ExitCode::FAILURE) };
        output::result(format_args!("\n{style}{passed} passed, {failed} failed, {skipped} skipped{style:#}"))?;
        Ok(code)
    }
}

/// What broke, and the invocations that led there.
pub fn explain(host: &Host, name: &str, problem: &str, report: &Report) -> String {
    let mut lines = vec![format!("\n{BAD}{name}{BAD:#}: {}", problem.replace('\n', "\n  "))];
    for steps in report.operations.iter().map(|operation| &operation.steps) {
        let has_fault = steps.iter().flat_map(|step| &step.invocation.calls).any(|call| call.fault.is_some());
        let hidden = if has_fault { 0..0 } else { STEPS_SHOWN..steps.len().saturating_sub(STEPS_SHOWN) };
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
