//! What stands in for the AWS services that a handler calls.

use std::{io, path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use reqwest::Url;
use rustix::process::Signal;
use tokio::{net::TcpStream, process::Child, time::sleep};

use super::StateDir;
use crate::{
    Misuse,
    http::listen,
    process::{Capture, Process, command_without_aws},
};

/// Long enough for a command that has to compile first.
const START_LIMIT: Duration = Duration::from_secs(15 * 60);

/// Where a handler's AWS calls go, other than those of the context store.
#[derive(Clone, Debug)]
pub enum Endpoint {
    /// A server that is already running, at an `http://` URL.
    Url(String),
    /// A server that the host starts and stops.
    Command {
        /// The program and its arguments, in which `{port}` and `{state}` are filled in.
        argv: Vec<String>,
        /// The folder to run it in.
        dir: PathBuf,
    },
}

pub(super) struct Service {
    /// Without a trailing slash.
    pub(super) url: String,
    _process: Option<(Process, io::Result<Child>)>,
}

impl Service {
    pub(super) async fn start(endpoint: &Endpoint, state: &StateDir) -> Result<Self> {
        let (argv, dir) = match endpoint {
            Endpoint::Url(url) => return Self::at(url),
            Endpoint::Command { argv, dir } => (argv, dir),
        };
        if !argv.iter().any(|argument| argument.contains("{port}")) {
            bail!(Misuse("the `service` command in [package.metadata.cfn] needs `{port}` in an argument".into()));
        }
        let address = listen(0)?.local_addr()?;
        let (port, state) = (address.port().to_string(), state.service_dir()?.display().to_string());
        let argv: Vec<_> = argv.iter().map(|it| it.replace("{port}", &port).replace("{state}", &state)).collect();

        let mut command = command_without_aws(&argv)?;
        let mut output = Capture::all_of(command.current_dir(dir))?;
        let mut process = Process::spawn(&mut command, Signal::TERM)?;
        // A watchdog can fail to join a group that has ended already, which is reported below.
        let watchdog = process.watchdog();
        let listening = async {
            while TcpStream::connect(address).await.is_err() {
                sleep(Duration::from_millis(5)).await;
            }
        };
        let problem = tokio::select! {
            () = listening => return Ok(Self { url: format!("http://{address}"), _process: Some((process, watchdog)) }),
            status = process.wait() => format!("ended ({}) before it listened", status?),
            () = sleep(START_LIMIT) => format!("did not listen within {} s", START_LIMIT.as_secs()),
        };
        bail!("the service `{}` {problem} on {address}\n{}", argv.join(" "), output.take()?.trim_end())
    }

    fn at(url: &str) -> Result<Self> {
        match Url::parse(url) {
            Ok(url) if url.scheme() == "http" && url.query().is_none() && url.authority().find('@').is_none() => {
                Ok(Self { url: url.as_str().trim_end_matches('/').into(), _process: None })
            }
            _ => bail!(Misuse("--endpoint-url must be a plain http:// URL, such as http://127.0.0.1:5000".into())),
        }
    }
}
