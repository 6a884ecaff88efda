//! `cargo cfn test --crash`.

use std::{cell::RefCell, path::PathBuf, process::ExitCode, thread};

use anyhow::Result;
use cfn_resource_testkit::{
    Handler, Host, HostOptions, StateDir,
    contract::{Inputs, Report},
    crash::Sweep,
};
use serde_json::Value;

use super::{Subject, Tally, TestArgs};
use crate::output;

/// A case spends much of its time waiting for a process or a lease.
const HOSTS_PER_CORE: usize = 3;
const MAX_HOSTS: usize = 16;

pub async fn run(
    args: &TestArgs,
    subject: &Subject,
    handler: &Handler,
    host: Host,
    sets: &[Inputs],
    type_configuration: Option<Value>,
    tally: Tally,
) -> Result<ExitCode> {
    handler.require_proof()?;
    let spare = async || {
        let options = HostOptions { endpoint: subject.service(), ..args.host.options() };
        Host::start(handler.try_clone()?, StateDir::temporary()?, options).await
    };
    let hosts = match args.host.endpoint_url {
        Some(_) => 1,
        None => MAX_HOSTS.min(HOSTS_PER_CORE * thread::available_parallelism()?.get()),
    };
    output::status("Sweeping", handler.schema.type_name());

    let (tally, replay) = (RefCell::new(tally), replay_command(args, subject)?);
    let tell = |host: &Host, name: &str, report: &Report| {
        if args.host.verbose {
            let steps = report.operations.iter().flat_map(|operation| &operation.steps);
            steps.for_each(|step| output::progress(output::step(host, step, true)));
        }
        tally.borrow_mut().count(host, name, report, Some(&format!("{replay} --case {name}")));
        Ok(())
    };
    let sweep = Sweep { handler, sets, type_configuration, only: args.case.as_deref(), spare_hosts: hosts - 1 };
    sweep.run(host, spare, tell).await?;
    tally.into_inner().conclude(false)
}

/// This command, with every option that bears on a case. What `--value` gave may be secret, and is left out.
fn replay_command(args: &TestArgs, subject: &Subject) -> Result<String> {
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let mut options = vec![
        ("-p", subject.package().map(|package| package.name().to_owned())),
        ("--manifest-path", path(&args.host.build.manifest_path)),
        ("--command", args.command.clone()),
        ("--schema", path(&args.schema)),
        ("--inputs", path(&args.inputs.inputs)),
        ("--seed", args.inputs.seed.map(|seed| seed.to_string())),
        ("--type-configuration", path(&args.type_configuration)),
        ("--endpoint-url", args.host.endpoint_url.clone()),
        ("--region", args.host.region.clone()),
        ("--timeout", args.host.timeout.map(|seconds| seconds.to_string())),
    ];
    options.extend(args.inputs.values()?.iter().map(|(name, _)| ("--value", Some(format!("{name}=****")))));
    let mut words = vec!["cargo", "cfn", "test", "--crash"];
    words.extend(options.iter().filter_map(|(name, value)| Some([*name, value.as_deref()?])).flatten());
    words.extend(args.host.build.release.then_some("--release"));
    Ok(shlex::try_join(words)?)
}
