//! Puts what a check found into words.
//!
//! The text has ANSI styles, which `anstream` strips where they are not wanted. Secrets are hidden.

mod difference;
mod steps;

use anstyle::{AnsiColor, Style};

pub use self::{difference::Difference, steps::step};
use crate::{
    Host,
    contract::{Report, Verdict},
};

/// The style of what went well.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
/// The style of what went wrong.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// The style of what deserves a look.
pub const NOTE: Style = AnsiColor::Yellow.on_default().bold();
const LABEL: Style = AnsiColor::Cyan.on_default().bold();
const STRONG: Style = Style::new().bold();
const DETAIL: Style = Style::new().dimmed();

/// How many differences are shown from each end of too many.
const DIFFERENCES_SHOWN: usize = 5;
const MODEL_WIDTH: usize = 100;

/// A report in full. For a failure: the rule, the differing paths, the calls and logs, and the likely fix.
pub fn explain(host: &Host, report: &Report) -> String {
    explain_as(host, &report.name(), report)
}

/// Like [`explain`], under another name, such as that of a case of the crash sweep.
pub fn explain_as(host: &Host, name: &str, report: &Report) -> String {
    let mut lines = Vec::new();
    if let Verdict::Failed(failure) = &report.verdict {
        let message = showable(host, &failure.message);
        let (headline, rest) = message.split_once('\n').unwrap_or((&message, ""));
        lines.push(format!("{BAD}error[{name}]{BAD:#}: {STRONG}{headline}{STRONG:#}"));
        lines.extend(rest.lines().map(|line| format!("{:7}{line}", "")));
        lines.push(labelled("rule", report.check.rule));
        let show = |change: &_| Difference::new(host, change).render();
        for difference in abridged(&failure.differences, DIFFERENCES_SHOWN, |_| false, show) {
            lines.push(labelled("at", &difference.unwrap_or_else(|count| format!("{count} more paths"))));
        }
        if !report.operations.is_empty() {
            lines.push(format!("{LABEL}calls{LABEL:#}:"));
            lines.extend(steps::trail(host, &report.operations));
        }
        lines.push(labelled("help", report.fix()));
    } else {
        lines.push(verdict(host, name, &report.verdict));
    }
    lines.extend(report.remarks.iter().map(|remark| labelled("note", &showable(host, remark))));
    lines.extend(report.leftovers.iter().map(|left| labelled("left", &showable(host, left))));
    lines.join("\n")
}

/// A verdict in one line.
pub fn verdict(host: &Host, name: &str, verdict: &Verdict) -> String {
    match verdict {
        Verdict::Passed => format!("{GOOD}PASS{GOOD:#} {name}"),
        Verdict::Skipped(reason) => format!("{NOTE}SKIP{NOTE:#} {name}: {}", showable(host, reason)),
        Verdict::Failed(_) => format!("{BAD}FAIL{BAD:#} {name}"),
    }
}

/// `text` under a label, as [`explain`] sets its parts.
pub fn labelled(label: &str, text: &str) -> String {
    format!("{LABEL}{label:>5}{LABEL:#}: {}", text.replace('\n', "\n       "))
}

/// Text from a handler, without secrets and without codes that would steer a terminal.
pub fn showable(host: &Host, text: &str) -> String {
    // A secret may hold such a code, and removing one may join the halves of a secret.
    let text = host.redact(text);
    // Line by line, or a code that never ends would swallow the rest.
    let lines: Vec<_> = text.lines().map(|line| anstream::adapter::strip_str(line).to_string()).collect();
    host.redact(&lines.join("\n"))
}

/// Only for text that is already redacted: half a secret would not be recognised.
fn shortened(text: &str) -> String {
    text.char_indices().nth(MODEL_WIDTH).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// Shows `ends` items from each end and the notable ones. Each run of others becomes an `Err` with its length.
fn abridged<T>(
    items: &[T],
    ends: usize,
    is_notable: impl Fn(&T) -> bool,
    show: impl Fn(&T) -> String,
) -> impl Iterator<Item = Result<String, usize>> {
    let middle = ends..items.len().saturating_sub(ends);
    let mut shown = Vec::new();
    for (index, item) in items.iter().enumerate() {
        match shown.last_mut() {
            _ if middle.len() < 2 || !middle.contains(&index) || is_notable(item) => shown.push(Ok(show(item))),
            Some(Err(count)) => *count += 1,
            _ => shown.push(Err(1)),
        }
    }
    shown.into_iter()
}
