//! Results go to standard output or a file, and progress to standard error, in colour on a terminal.

use std::{
    fmt::Display,
    fs::{self, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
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
    std::thread::spawn(move || answered.send(io::stdin().lines().next()));
    Ok(answer.await?.transpose()?.is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str())))
}

pub fn error(error: &anyhow::Error) {
    progress(format_args!("{BAD}error{BAD:#}: {error:#}"));
}

pub fn warn(text: &str) {
    progress(format_args!("{NOTE}warning{NOTE:#}: {text}"));
}

/// Writes a result to `path` in one step, so that an interruption leaves the old file or the new one.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let dir = path.parent().unwrap_or(&path);
        fs::create_dir_all(dir)?;
        // The umask narrows this, as for any new file.
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
