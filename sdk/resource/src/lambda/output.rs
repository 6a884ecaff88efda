//! The one way out for text. Logs, `println!` and panic messages all pass through redaction here.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Write},
    os::fd::AsFd,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cfn_resource_schema::Secrets;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{OFlags, fcntl_setfl},
    stdio::{dup2_stderr, dup2_stdout},
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

use crate::report::Lines;

struct Output {
    /// The process's real standard output.
    sink: File,
    /// What the process now takes for its standard output and error.
    printed: PipeReader,
    /// The part of a line that has been printed so far.
    partial: Vec<u8>,
    /// Those of the latest invocation and the one before, since a task that outlives its handler goes on in the next.
    secrets: [Arc<Secrets>; 2],
    /// A copy for the type's owner, while an invocation that has one is under way.
    copy: Option<Lines>,
}

static OUTPUT: Mutex<Option<Output>> = Mutex::new(None);

fn output() -> MutexGuard<'static, Option<Output>> {
    OUTPUT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Output {
    fn emit(&mut self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let text = self.secrets[0].redact(&text);
        let text = self.secrets[1].redact(&text);
        // Failing to log must not fail an operation.
        let _ = self.sink.write_all(text.as_bytes());
        self.copy.iter_mut().for_each(|copy| copy.push(&text));
    }

    /// A secret cut in two would not be recognised, so only whole lines go out until the invocation ends.
    fn pass_on(&mut self, everything: bool) {
        let searched = self.partial.len();
        // The pipe never ends; this stops when it is empty.
        let _ = self.printed.read_to_end(&mut self.partial);
        let last_break = self.partial[searched..].iter().rposition(|byte| *byte == b'\n');
        let ready = if everything { self.partial.len() } else { last_break.map_or(0, |last| searched + last + 1) };
        if ready > 0 {
            let rest = self.partial.split_off(ready);
            let ready = std::mem::replace(&mut self.partial, rest);
            self.emit(&ready);
        }
    }
}

/// The pipe that the process prints into. Without a reader, a handler that prints more than it holds would block.
pub(super) struct Pipe(PipeReader);

impl Pipe {
    /// Passes on what is printed, and returns after that or after `patience`.
    pub(super) fn attend(&self, patience: Duration) {
        let patience = Timespec::try_from(patience).ok();
        if poll(&mut [PollFd::new(&self.0, PollFlags::IN)], patience.as_ref()).is_ok_and(|ready| ready > 0) {
            output().iter_mut().for_each(|output| output.pass_on(false));
        }
    }
}

pub(super) fn capture() -> io::Result<Pipe> {
    let (printed, printer) = io::pipe()?;
    fcntl_setfl(&printed, OFlags::NONBLOCK)?;
    let readable = printed.try_clone()?;
    let sink = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    *output() = Some(Output { sink, printed, partial: Vec::new(), secrets: Default::default(), copy: None });
    dup2_stdout(&printer)?;
    dup2_stderr(&printer)?;

    let level =
        ["AWS_LAMBDA_LOG_LEVEL", "RUST_LOG"].into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    let level = level.unwrap_or(LevelFilter::INFO);
    // The runtime traces the raw event, before its secrets are known. AWS clients trace whole bodies, which hold
    // secrets in base64, and those that a service gives back.
    let tell_all = ["lambda_runtime", "aws_smithy_", "aws_sigv4", "aws_runtime", "aws_sdk_"];
    let filter =
        Targets::new().with_default(level).with_targets(tell_all.map(|it| (it, level.min(LevelFilter::DEBUG))));
    let logs = tracing_subscriber::fmt().with_max_level(level).with_writer(|| LogLine);
    // An author's own subscriber stays, and prints through the pipe.
    let _ = tracing::subscriber::set_global_default(logs.with_target(false).without_time().finish().with(filter));
    Ok(Pipe(readable))
}

pub(super) fn hide(secrets: Arc<Secrets>) {
    if let Some(output) = &mut *output() {
        output.secrets.swap(0, 1);
        output.secrets[0] = secrets;
    }
}

/// Keeps a copy of all that is written from now until [`finish`].
pub(super) fn start_copying() {
    for output in output().iter_mut() {
        // What was printed before may be about another account.
        output.pass_on(true);
        output.copy = Some(Lines::default());
    }
}

/// Passes on what is left, since Lambda may freeze the process once it has answered. Returns the copy.
pub(super) fn finish() -> Lines {
    let copy = output().as_mut().and_then(|output| {
        output.pass_on(true);
        output.copy.take()
    });
    copy.unwrap_or_default()
}

/// `tracing` writes each event whole.
struct LogLine;

impl Write for LogLine {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        output().iter_mut().for_each(|output| output.emit(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
