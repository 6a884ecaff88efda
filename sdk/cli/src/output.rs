//! Results go to standard output and progress to standard error, in colour on a terminal.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anyhow::{Context, Result};
pub use cfn_resource_testkit::report::{BAD, GOOD, NOTE, step};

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
