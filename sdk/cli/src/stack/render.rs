//! Puts a stack's events, plan, drift and summary into words. What the engine gives is free of secrets.

use std::{collections::BTreeMap, time::Instant};

use anyhow::Result;
use cfn_resource_testkit::stack::{Drift, Effect, Event, Finding, Plan, Replacement, Summary};

use crate::output::{self, BAD, GOOD, NOTE};

/// Prints a row for each event as it happens.
pub fn events(verbose: bool) -> impl Fn(Event<'_>) + Send + Sync {
    let started = Instant::now();
    move |event| match event {
        Event::Waiting(dir) => output::status("Waiting", format!("for another command in {}", dir.display())),
        Event::Starting(argv) => output::status("Starting", format!("`{}`", argv.join(" "))),
        Event::Step(host, step) if verbose => output::progress(output::step(host, step, true)),
        Event::Step(..) => {}
        Event::Status { logical_id, status, detail } => {
            let style = match status {
                _ if status.ends_with("FAILED") || status.starts_with("ROLLBACK") => BAD,
                _ if status.ends_with("COMPLETE") => GOOD,
                _ => NOTE,
            };
            let (seconds, width) = (started.elapsed().as_secs_f64(), if detail.is_empty() { 0 } else { 20 });
            output::progress(
                format!("{seconds:7.2}s  {logical_id:24}  {style}{status:width$}{style:#}  {detail}").trim_end(),
            );
        }
    }
}

pub fn plan(plan: &Plan) -> Result<()> {
    if plan.is_interrupted {
        output::status("Note", "a command was interrupted; apply finishes its work first, so this plan may be off");
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for resource in &plan.resources {
        let (style, verb, counted) = match resource.effect {
            Effect::Create => (GOOD, "+ create", "to create"),
            Effect::Update(Replacement::Never) => (NOTE, "~ update", "to update"),
            Effect::Update(Replacement::Conditional) => (NOTE, "~ update or replace", "to update or replace"),
            Effect::Update(Replacement::Always) => (BAD, "! replace", "to replace"),
            Effect::Delete => (BAD, "- delete", "to delete"),
            Effect::Retain => (NOTE, "- retain", "to retain outside the stack"),
        };
        *counts.entry(counted).or_default() += 1;
        output::result(format_args!("{style}{verb}{style:#} {} ({})", resource.logical_id, resource.type_name))?;
        for change in &resource.changes {
            let mark = match change.replacement {
                Replacement::Never => String::new(),
                Replacement::Conditional => format!("  {NOTE}may force replacement{NOTE:#}"),
                Replacement::Always => format!("  {BAD}forces replacement{BAD:#}"),
            };
            output::result(format_args!(
                "    {}: {} -> {}{mark}",
                change.path,
                value(&change.old),
                value(&change.new)
            ))?;
        }
        resource.notes.iter().try_for_each(|note| output::result(format_args!("    ({note})")))?;
    }
    output::result(if counts.is_empty() { "No changes to resources.".into() } else { tally(&counts) })
}

pub fn drift(drifts: &[Drift]) -> Result<()> {
    let mut counts = BTreeMap::<_, usize>::new();
    for Drift { logical_id, physical_id, finding } in drifts {
        let (style, status, counted) = match finding {
            Finding::InSync => (GOOD, "IN_SYNC", "in sync"),
            Finding::Modified(..) => (BAD, "MODIFIED", "modified"),
            Finding::Deleted => (BAD, "DELETED", "deleted"),
            Finding::Unknown(_) => (NOTE, "UNKNOWN", "could not be read"),
        };
        *counts.entry(counted).or_default() += 1;
        output::result(format_args!("{style}{status:8}{style:#} {logical_id} ({physical_id})"))?;
        match finding {
            Finding::Modified(differences, notes) => {
                for difference in differences {
                    let (expected, actual) = (value(&difference.expected), value(&difference.found));
                    output::result(format_args!("    {}: expected {expected}, actual {actual}", difference.path))?;
                }
                notes.iter().try_for_each(|note| output::result(format_args!("    ({note})")))?;
            }
            Finding::Unknown(reason) => output::result(format_args!("    Read failed: {reason}"))?,
            Finding::InSync | Finding::Deleted => {}
        }
    }
    output::result(if counts.is_empty() { "The stack has no resources.".into() } else { tally(&counts) })
}

pub fn summary(summary: &Summary) -> Result<()> {
    output::result(format_args!("Stack: {}\nStatus: {}", summary.stack_id, summary.status))?;
    texts("Parameters", &summary.parameters)?;
    texts("Tags", &summary.tags)?;
    if !summary.resources.is_empty() {
        output::result("Resources:")?;
    }
    let names = summary.resources.iter().map(|it| it.logical_id.len()).max().unwrap_or(0);
    let types = summary.resources.iter().map(|it| it.type_name.len()).max().unwrap_or(0);
    for held in &summary.resources {
        let note = held.note.as_ref().map(|note| format!("  {NOTE}{note}{NOTE:#}")).unwrap_or_default();
        output::result(format_args!(
            "  {:names$}  {:types$}  {}{note}",
            held.logical_id, held.type_name, held.physical_id
        ))?;
    }
    texts("Outputs", &summary.outputs)
}

/// Names and values under a heading, unless there are none.
pub fn texts(heading: &str, texts: &BTreeMap<String, String>) -> Result<()> {
    if !texts.is_empty() {
        output::result(format_args!("{heading}:"))?;
    }
    texts.iter().try_for_each(|(name, text)| output::result(format_args!("  {name} = {text}")))
}

fn value(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or("nothing")
}

fn tally(counts: &BTreeMap<&str, usize>) -> String {
    counts.iter().map(|(what, count)| format!("{count} {what}")).collect::<Vec<_>>().join(", ") + "."
}
