//! Results go to standard output and progress to standard error, in colour on a terminal.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use cfn_resource_testkit::{Host, Status, Step};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTE: Style = AnsiColor::Yellow.on_default().bold();
const DETAIL: Style = Style::new().dimmed();

/// Prints a result. A reader that has seen enough, such as `head`, is no error.
pub fn result(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn progress(text: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

/// A line of progress that lines up with Cargo's.
pub fn status(verb: &str, detail: impl Display) {
    progress(format_args!("{GOOD}{verb:>12}{GOOD:#} {detail}"));
}

/// Asks a question that only "y" or "yes" answers with yes. Without an answer to read, it is no.
pub async fn confirm(question: String) -> Result<bool> {
    let _ = write!(anstream::stderr().lock(), "{NOTE}{question}{NOTE:#} [y/N] ");
    let (answered, answer) = tokio::sync::oneshot::channel();
    // A thread of its own, which Ctrl-C need not wait for.
    std::thread::spawn(move || answered.send(std::io::stdin().lines().next()));
    Ok(answer.await?.transpose()?.is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str())))
}

pub fn error(error: &anyhow::Error) {
    progress(format_args!("{BAD}error{BAD:#}: {error:#}"));
}

/// One invocation: its answer, then its AWS calls if asked for, then the handler's log. Secrets are hidden.
pub fn step(host: &Host, step: &Step, with_calls: bool) -> String {
    let action = step.invocation.action.map_or("INVOKE", |action| action.as_str());
    let (style, answer) = match &step.event {
        Ok(event) if event.status == Status::Failed => (NOTE, event.to_string()),
        Ok(event) => (GOOD, event.to_string()),
        Err(reason) => (BAD, reason.clone()),
    };
    let mut details = Vec::new();
    if with_calls {
        details.extend(step.invocation.calls.iter().map(|call| format!("-> {}", host.redact(&call.to_string()))));
    }
    // Redacted as a whole, since a secret may span lines.
    details.extend(host.redact(&step.invocation.log).lines().map(|line| format!("| {line}")));
    let details: String = details.iter().map(|line| format!("\n{:13}{DETAIL}{line}{DETAIL:#}", "")).collect();
    format!("{style}{action:>12}{style:#} {}{details}", host.redact(&answer))
}
