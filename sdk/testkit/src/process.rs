//! Child processes that end with their owner, and the environments they get.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io,
    os::unix::fs::FileExt,
    process::{ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// How long a process has to end after a signal.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) const ACCESS_KEY_ID: &str = "LOCALACCESSKEYID";
pub(crate) const SECRET_ACCESS_KEY: &str = "local-secret-access-key";
pub(crate) const SESSION_TOKEN: &str = "local-session-token";

/// A command without the variables that `cargo run` sets for one package.
///
/// Build scripts watch those, so a nested Cargo that inherited them would rebuild.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    remove_variables(&mut command, |name| {
        name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") || name == "OUT_DIR"
    });
    command.stdin(Stdio::null());
    command
}

/// A command that has dummy AWS credentials and cannot find the user's.
pub(crate) fn command_without_aws(argv: &[impl AsRef<OsStr>]) -> Result<Command> {
    let (program, arguments) = argv.split_first().context("the command is empty")?;
    let mut command = command(program);
    remove_variables(&mut command, |name| name.starts_with("AWS_"));
    command.args(arguments).envs([
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY_ID),
        ("AWS_SECRET_ACCESS_KEY", SECRET_ACCESS_KEY),
        ("AWS_SESSION_TOKEN", SESSION_TOKEN),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    Ok(command)
}

/// Keeps from `command` each inherited variable whose upper-case name is `unwanted`.
pub(crate) fn remove_variables(command: &mut Command, unwanted: impl Fn(&str) -> bool) {
    for (name, _) in env::vars_os() {
        if unwanted(&name.to_string_lossy().to_uppercase()) {
            command.env_remove(name);
        }
    }
}

/// A child in a process group of its own. Dropping it ends the whole group.
pub(crate) struct Process {
    child: Child,
    group: Pid,
    stop_signal: Signal,
}

impl Process {
    /// Starts `command`. A drop sends `stop_signal`, and kills whatever outlasts it.
    pub(crate) fn spawn(command: &mut Command, stop_signal: Signal) -> Result<Self> {
        let program = command.as_std().get_program().display().to_string();
        let child = command.process_group(0).spawn().with_context(|| format!("cannot run `{program}`"))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).context("the child has no process ID")?;
        Ok(Self { child, group, stop_signal })
    }

    /// Also ends the group if we are killed outright, provided that the returned watchdog is kept.
    ///
    /// It reads a pipe that only we hold open, and signals its own group when that closes.
    pub(crate) fn watchdog(&self) -> io::Result<Child> {
        let mut command = Command::new("sh");
        command.args(["-c", "read -r _; kill -s TERM 0"]).process_group(self.group.as_raw_pid());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Signalling fails only when the group is already gone.
        let _ = kill_process_group(self.group, self.stop_signal);
        let deadline = Instant::now() + GRACE;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

/// Collects a child's output in an unnamed file.
///
/// Unlike a pipe, a file never blocks the child, and holds all that it wrote before it answered.
pub(crate) struct Capture {
    file: File,
    taken: u64,
}

impl Capture {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().context("cannot create a temporary file")?, taken: 0 })
    }

    /// Captures both output streams of `command`, interleaved.
    pub(crate) fn all_of(command: &mut Command) -> Result<Self> {
        let capture = Self::new()?;
        command.stdout(capture.writer()?).stderr(capture.writer()?);
        Ok(capture)
    }

    pub(crate) fn writer(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// What was written since the last call.
    pub(crate) fn take(&mut self) -> Result<String> {
        let end = self.file.metadata()?.len();
        let mut bytes = vec![0; usize::try_from(end.saturating_sub(self.taken))?];
        self.file.read_exact_at(&mut bytes, self.taken)?;
        self.taken = end;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
