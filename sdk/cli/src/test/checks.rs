//! Runs the contract checks, and sees to it that Ctrl-C leaves nothing unmentioned in a real account.

use std::{
    collections::BTreeSet,
    pin::pin,
    process::ExitCode,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Result, ensure};
use cfn_resource_schema::{Action, ErrorCode, Schema};
use cfn_resource_testkit::{
    Driver, Host, Misuse, Step,
    contract::{Inputs, Suite},
    report::{labelled, showable},
};
use serde_json::Value;

use super::{Tally, TestArgs};
use crate::{output, signals::Signals};

pub async fn run(
    args: &TestArgs,
    host: &Host,
    sets: &[Inputs],
    configuration: Option<Value>,
    earlier_schema: Option<&Schema>,
    mut tally: Tally,
    signals: &mut Signals,
) -> Result<ExitCode> {
    output::status("Testing", host.schema().type_name());
    // What the check that is running has made.
    let made = Mutex::new(BTreeSet::new());
    let made = || made.lock().unwrap_or_else(PoisonError::into_inner);
    let driver = Driver::new(host, configuration).observed_by(|step| {
        made().extend(created(host, step));
        if args.host.verbose {
            output::progress(output::step(host, step, true));
        }
    });
    let cancelled = Arc::new(AtomicBool::new(false));
    let filter = args.filter.as_deref().unwrap_or_default();
    let suite = Suite::new(&driver, sets).filter(filter).against(earlier_schema).cancelled_by(cancelled.clone());

    let (ended, is_cut_short) = {
        let mut checks = pin!(async {
            let reports = suite.run(|report| {
                made().clear();
                tally.count(host, &report.name(), report, None);
            });
            Ok(reports.await.len())
        });
        match signals.or(&mut checks).await {
            Err(interrupted) if args.aws.aws => {
                cancelled.store(true, Ordering::SeqCst);
                output::status("Stopping", "and cleaning up; press Ctrl-C again to quit at once");
                (Err(interrupted), signals.or(&mut checks).await.is_err())
            }
            ended => (ended, false),
        }
    };
    ensure!(!matches!(ended, Ok(0)), Misuse(format!("no check has `{filter}` in its name")));
    if is_cut_short {
        made().iter().for_each(|id| tally.leave(format!("{} (it may still exist)", showable(host, id))));
        let unknown = "quit before cleaning up; a Create that had not answered yet may have made a resource too";
        output::progress(labelled("note", unknown));
    }
    let code = tally.conclude(ended.is_err())?;
    ended.map(|_| code)
}

/// The identifier that a Create reported, unless it is that of someone else's resource.
fn created(host: &Host, step: &Step) -> Option<String> {
    let event = step.event.as_ref().ok().filter(|event| !event.failed_with(ErrorCode::AlreadyExists))?;
    let model = event.model().filter(|_| step.invocation.action == Some(Action::Create))?;
    Some(host.schema().identify(model)?.to_string())
}
