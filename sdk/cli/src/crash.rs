//! `cargo cfn test --crash`.

use std::{cell::RefCell, path::Path, process::ExitCode, thread};

use anyhow::Result;
use cfn_resource_testkit::{
    Handler, Host, HostOptions, Package, StateDir,
    contract::{Inputs, Report},
    crash::Sweep,
};
use serde_json::Value;

use crate::{
    output,
    test::{Tally, TestArgs, explain},
};

/// A case spends much of its time waiting for a process or a lease.
const HOSTS_PER_CORE: usize = 3;
const MAX_HOSTS: usize = 16;

pub async fn run(
    args: &TestArgs,
    package: &Package,
    handler: &Handler,
    sets: &[Inputs],
    type_configuration: Option<Value>,
) -> Result<ExitCode> {
    let describe = async || Handler::describe(Path::new(&handler.command[0])).await;
    let host = args.host.start(package, describe().await?, StateDir::temporary()?).await?;
    let spare = async || {
        let options = HostOptions { endpoint: package.service(), ..args.host.options() };
        Host::start(describe().await?, StateDir::temporary()?, options).await
    };
    let hosts = match args.host.endpoint_url {
        Some(_) => 1,
        None => MAX_HOSTS.min(HOSTS_PER_CORE * thread::available_parallelism()?.get()),
    };
    output::status("Sweeping", handler.schema.type_name());

    let (tally, replay) = (RefCell::new(Tally::default()), replay_command(args, package)?);
    let tell = |host: &Host, name: &str, report: &Report| {
        if args.host.verbose {
            let steps = report.operations.iter().flat_map(|operation| &operation.steps);
            steps.for_each(|step| output::progress(output::step(host, step, true)));
        }
        tally.borrow_mut().count(name, &report.verdict, |problem| {
            format!("{}\n  replay: {replay} --case {name}", explain(host, name, problem, report))
        })
    };
    let sweep = Sweep { handler, sets, type_configuration, only: args.case.as_deref(), spare_hosts: hosts - 1 };
    sweep.run(host, spare, tell).await?;
    tally.into_inner().conclude()
}

/// This command, with every option that bears on a case.
fn replay_command(args: &TestArgs, package: &Package) -> Result<String> {
    let path = |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let options = [
        ("-p", Some(package.name().to_owned())),
        ("--manifest-path", path(&args.host.build.manifest_path)),
        ("--inputs", path(&args.inputs)),
        ("--type-configuration", path(&args.type_configuration)),
        ("--endpoint-url", args.host.endpoint_url.clone()),
        ("--region", args.host.region.clone()),
        ("--timeout", args.host.timeout.map(|seconds| seconds.to_string())),
    ];
    let mut words = vec!["cargo", "cfn", "test", "--crash"];
    words.extend(options.iter().filter_map(|(name, value)| Some([*name, value.as_deref()?])).flatten());
    words.extend(args.host.build.release.then_some("--release"));
    Ok(shlex::try_join(words)?)
}
