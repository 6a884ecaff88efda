//! Collects the results of a run, and gives them out as text, JSON and JUnit XML.

use std::{fmt, fs::File, io::Write, path::PathBuf, process::ExitCode};

use anstream::adapter::strip_str;
use anyhow::{Context, Result};
use cfn_resource_testkit::{
    Host, Misuse,
    contract::{Report, Verdict},
    report::{self, Difference, labelled, showable},
};
use serde::Serialize;
use serde_json::json;

use super::{TestArgs, junit};
use crate::output::{self, BAD, GOOD};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Passed,
    Failed,
    Skipped,
}

/// One check's result. Every format is made from this, and it holds no secret.
#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub verdict: Standing,
    pub seconds: f64,
    rule: &'static str,
    pub message: Option<String>,
    differences: Vec<Difference>,
    fix: Option<&'static str>,
    pub explanation: Option<String>,
    pub remarks: Vec<String>,
}

/// A failure in full, and the later cases of a sweep that failed for the same cause.
struct Explained {
    text: String,
    cause: Option<(&'static str, &'static str)>,
    alike: Vec<String>,
}

impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        match &self.alike[..] {
            [] => Ok(()),
            [only] => write!(f, "\n{}", labelled("also", only)),
            [first, rest @ ..] => write!(f, "\n{}", labelled("also", &format!("{first} and {} more", rest.len()))),
        }
    }
}

/// Prints each verdict as it comes, and at the end one failure in full for each cause.
pub struct Tally {
    type_name: String,
    is_json: bool,
    is_real: bool,
    junit: Option<(PathBuf, File)>,
    entries: Vec<Entry>,
    failures: Vec<Explained>,
    leftovers: Vec<String>,
}

impl Tally {
    /// Opens the JUnit file at once, so that a wrong path costs no run and no stale file outlives one.
    pub fn new(args: &TestArgs, type_name: &str) -> Result<Self> {
        let open = |path: &PathBuf| match File::create(path) {
            Ok(file) => Ok((path.clone(), file)),
            Err(error) => Err(Misuse(format!("cannot write {}: {error}", path.display()))),
        };
        let junit = args.junit.as_ref().map(open).transpose()?;
        let (entries, failures, leftovers) = Default::default();
        Ok(Self {
            type_name: type_name.into(),
            is_json: args.json,
            is_real: args.aws.aws,
            junit,
            entries,
            failures,
            leftovers,
        })
    }

    pub fn count(&mut self, host: &Host, name: &str, report: &Report, replay: Option<&str>) {
        let show = |text: &String| showable(host, text);
        let mut entry = Entry {
            name: name.into(),
            verdict: Standing::Passed,
            seconds: report.duration.as_secs_f64(),
            rule: report.check.rule,
            message: None,
            differences: Vec::new(),
            fix: None,
            explanation: None,
            remarks: report.remarks.iter().map(show).collect(),
        };
        let mut lines = vec![report::verdict(host, name, &report.verdict)];
        match &report.verdict {
            Verdict::Passed => lines.extend(entry.remarks.iter().map(|remark| labelled("note", remark))),
            Verdict::Skipped(reason) => (entry.verdict, entry.message) = (Standing::Skipped, Some(show(reason))),
            Verdict::Failed(failure) => {
                let mut text = report::explain_as(host, name, report);
                text.extend(replay.map(|replay| format!("\n  replay: {}", showable(host, replay))));
                entry.verdict = Standing::Failed;
                entry.message = Some(show(&failure.message));
                entry.differences = failure.differences.iter().map(|change| Difference::new(host, change)).collect();
                entry.fix = Some(report.fix());
                entry.explanation = Some(strip_str(&text).to_string());
                // Each contract check has a rule of its own, whereas many cases of a sweep break the same one.
                let cause = replay.map(|_| (report.check.rule, report.fix()));
                match self.failures.iter_mut().find(|earlier| cause.is_some() && earlier.cause == cause) {
                    Some(earlier) => earlier.alike.push(name.into()),
                    None => self.failures.push(Explained { text, cause, alike: Vec::new() }),
                }
            }
        }
        // A run must go on to clean up. If the output is broken, `conclude` says so.
        let _ = self.say(&lines.join("\n"));
        self.entries.push(entry);
        report.leftovers.iter().for_each(|left| self.leave(show(left)));
    }

    /// Notes a resource that was not removed.
    pub fn leave(&mut self, resource: String) {
        if !self.leftovers.contains(&resource) {
            self.leftovers.push(resource);
        }
    }

    /// A run in which nothing passed has shown nothing, so it fails.
    pub fn conclude(self, is_interrupted: bool) -> Result<ExitCode> {
        let [passed, failed, skipped] = [Standing::Passed, Standing::Failed, Standing::Skipped]
            .map(|standing| self.entries.iter().filter(|entry| entry.verdict == standing).count());
        let is_good = failed == 0 && passed > 0 && !is_interrupted;
        let style = if is_good { GOOD } else { BAD };
        let cut = if is_interrupted { "; interrupted" } else { "" };
        let failures: String = self.failures.iter().map(|failure| format!("\n{failure}\n")).collect();
        let said =
            self.say(&format!("{failures}\n{style}{passed} passed, {failed} failed, {skipped} skipped{cut}{style:#}"));
        if self.is_real && !self.leftovers.is_empty() {
            let (kind, list) = (&self.type_name, self.leftovers.join("\n  "));
            output::progress(format_args!("{BAD}not removed{BAD:#}: look for these {kind} in your account:\n  {list}"));
        }
        if let Some((path, file)) = &self.junit {
            let xml = junit::document(&self.type_name, &self.entries, is_interrupted)?;
            (&*file).write_all(&xml).with_context(|| format!("cannot write {}", path.display()))?;
        }
        if self.is_json {
            let document = json!({
                "typeName": self.type_name,
                "passed": passed,
                "failed": failed,
                "skipped": skipped,
                "interrupted": is_interrupted,
                "leftovers": self.leftovers,
                "checks": self.entries,
            });
            output::result(format_args!("{document:#}"))?;
        }
        said.map(|()| if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// With `--json`, standard output is for the document alone.
    fn say(&self, text: &str) -> Result<()> {
        if !self.is_json {
            return output::result(text);
        }
        output::progress(text);
        Ok(())
    }
}
