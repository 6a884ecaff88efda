//! The invocations that led to a verdict.

use cfn_resource_schema::Trait;

use super::{BAD, DETAIL, GOOD, NOTE, abridged, shortened, showable};
use crate::{Host, Operation, Status, Step};

/// How many operations, invocations of one, and calls or log lines of one, are shown from each end of too many.
const OPERATIONS_SHOWN: usize = 6;
const STEPS_SHOWN: usize = 3;
const LINES_SHOWN: usize = 10;

/// One invocation: its answer, then its AWS calls if asked for, then the handler's log. Secrets are hidden.
pub fn step(host: &Host, step: &Step, with_calls: bool) -> String {
    render(host, step, with_calls, usize::MAX)
}

/// Each request with its invocations. The middle of anything long is left out, but never a fault or a broken rule.
pub(super) fn trail(host: &Host, operations: &[Operation]) -> Vec<String> {
    let show = |operation: &Operation| {
        let steps = abridged(&operation.steps, STEPS_SHOWN, is_notable, |step| render(host, step, true, LINES_SHOWN));
        let steps = steps.map(|step| step.unwrap_or_else(|count| gap(count, "invocations")));
        [request(host, operation)].into_iter().chain(steps).collect::<Vec<_>>().join("\n")
    };
    let operations = abridged(operations, OPERATIONS_SHOWN, |operation| operation.steps.iter().any(is_notable), show);
    operations.map(|operation| operation.unwrap_or_else(|count| gap(count, "operations"))).collect()
}

fn is_notable(step: &Step) -> bool {
    !step.violations.is_empty() || step.invocation.calls.iter().any(|call| call.fault.is_some())
}

fn gap(count: usize, what: &str) -> String {
    format!("{DETAIL}{:>12} {count} more {what}{DETAIL:#}", "...")
}

fn request(host: &Host, operation: &Operation) -> String {
    let mut model = operation.request.model.clone();
    host.schema().strip(Trait::WriteOnly, &mut model);
    let rollback = if operation.request.rollback { " (rollback)" } else { "" };
    let (action, model) = (operation.request.action.as_str(), shortened(&showable(host, &model.to_string())));
    format!("{DETAIL}{:>12}{DETAIL:#} {action} {model}{rollback}", "sending")
}

fn render(host: &Host, step: &Step, with_calls: bool, lines_shown: usize) -> String {
    let action = step.invocation.action.map_or("INVOKE", |action| action.as_str());
    let (style, answer) = match &step.event {
        Ok(event) if !step.violations.is_empty() => (BAD, event.to_string()),
        Ok(event) if event.status == Status::Failed => (NOTE, event.to_string()),
        Ok(event) => (GOOD, event.to_string()),
        Err(reason) => (BAD, reason.clone()),
    };
    let calls = if with_calls { step.invocation.calls.as_slice() } else { &[] };
    let calls = abridged(calls, lines_shown, |call| call.fault.is_some(), |call| showable(host, &call.to_string()));
    let calls = calls.map(|call| format!("-> {}", call.unwrap_or_else(|count| format!("... {count} more calls"))));
    // Redacted as a whole, since a secret may span lines.
    let log = showable(host, &step.invocation.log);
    let log: Vec<_> = log.lines().collect();
    let log = abridged(&log, lines_shown, |_| false, ToString::to_string);
    let log = log.map(|line| format!("| {}", line.unwrap_or_else(|count| format!("... {count} more lines"))));
    let details: String = calls.chain(log).map(|line| format!("\n{:13}{DETAIL}{line}{DETAIL:#}", "")).collect();
    format!("{style}{action:>12}{style:#} {}{details}", showable(host, &answer))
}
