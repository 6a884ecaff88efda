//! Serves the stand-ins on loopback until it is stopped.

use std::path::PathBuf;

use clap::Parser;
use stand_ins::Server;

/// Local stand-ins for the AWS services that the examples call. Prints its URL once it is ready.
#[derive(Parser)]
struct Args {
    /// The port on 127.0.0.1; 0 picks a free one.
    #[arg(long)]
    port: u16,
    /// Keep the services' state in this folder, so that it lasts between runs.
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let server = Server::bind(args.port, args.state_dir.as_deref()).await?;
    println!("{}", server.url());
    std::future::pending().await
}
