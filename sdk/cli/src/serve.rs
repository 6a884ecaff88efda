//! `cargo cfn serve`.

use std::{future, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use cfn_resource_testkit::{Api, read_object};

use crate::{
    args::{HostArgs, StateArgs},
    output,
    signals::{Interrupted, until_signal},
};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 3001)]
    port: u16,
    /// The type configuration for Cloud Control requests, in JSON
    #[arg(long, value_name = "FILE")]
    type_configuration: Option<PathBuf>,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &ServeArgs) -> Result<ExitCode> {
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?;
    let package = args.host.build.find()?;
    let configuration = configuration.or(package.type_configuration()?);
    let ended = until_signal(async {
        let handler = package.build(args.host.build.release).await?;
        let host = Arc::new(args.host.start(&package, handler, args.state.open(&package).await?).await?);
        let (observed, verbose) = (host.clone(), args.host.verbose);
        let api = Api::start(host.clone(), args.port, configuration, move |step| {
            output::progress(output::step(&observed, step, verbose));
        })?;
        output::status("Serving", format!("{} until Ctrl-C", host.schema().type_name()));
        output::result(api.url())?;
        future::pending().await
    });
    match ended {
        // A signal is how a server is meant to end.
        Err(error) if error.is::<Interrupted>() => Ok(ExitCode::SUCCESS),
        ended => ended,
    }
}
