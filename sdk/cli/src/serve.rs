//! `cargo cfn serve`.

use std::{future, process::ExitCode, sync::Arc};

use anyhow::Result;
use cfn_resource_testkit::{InvokeApi, Step};

use crate::{
    args::{HostArgs, StateArgs},
    output,
    setup::{Interrupted, until_signal},
};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 3001)]
    port: u16,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &ServeArgs) -> Result<ExitCode> {
    let package = args.host.build.find()?;
    let ended = until_signal(async {
        let handler = package.build(args.host.build.release).await?;
        let host = Arc::new(args.host.start(&package, handler, args.state.open(&package).await?).await?);
        let (observed, verbose) = (host.clone(), args.host.verbose);
        let api = InvokeApi::start(host.clone(), args.port, move |invocation| {
            output::progress(output::step(&observed, &Step::from(invocation.clone()), verbose));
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
