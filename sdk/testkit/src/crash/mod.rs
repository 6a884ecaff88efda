//! The crash sweep: every fault at every AWS call of every operation that changes something.
//!
//! Each scenario is first rehearsed without a fault, which shows the calls that it makes. Each case then injects one
//! fault, goes on as CloudFormation would, and checks through Read and List what is left.

mod case;
mod pilot;
mod scenarios;
mod stage;

use std::{cell::RefCell, collections::VecDeque};

use anyhow::{Result, ensure};
use cfn_resource_schema::Action;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use self::{
    case::{Case, Scenario, Sequel, is_under},
    stage::{Findings, Stage},
};
use crate::{
    ContextKind, Driver, Handler, Host, Misuse,
    contract::{Check, Inputs, Report, Verdict},
};

/// How many cases make it worth starting another host.
const CASES_PER_HOST: usize = 10;

/// What the report of every case refers to.
const SWEEP: &Check = &Check::outside_suite(
    "crash",
    "A fault at any AWS call loses, doubles and damages no resource",
    "Make the step that was struck safe to repeat, and call `cx.created` as soon as something exists.",
);

/// What to sweep.
pub struct Sweep<'a> {
    /// What every host runs.
    pub handler: &'a Handler,
    /// The models to create and update.
    pub sets: &'a [Inputs],
    /// Sent with every event. Each case gets a `ContextTable` of its own.
    pub type_configuration: Option<Value>,
    /// Only the case with this name, or those whose names begin with these `::` parts.
    pub only: Option<&'a str>,
    /// How many more hosts may run at once, each with a service of its own. With 0 there is just the one service, so
    /// the sweep ends at a case that cannot be cleaned up.
    pub spare_hosts: usize,
}

struct Job<'a> {
    case: Case,
    inputs: &'a Inputs,
    findings: Findings,
}

struct Played {
    report: Report,
    findings: Findings,
    is_clean: bool,
}

impl<'a> Sweep<'a> {
    /// Runs the cases on `host` and on others from `start`, and gives `tell` each one's name and report as it ends.
    ///
    /// A case whose fault never struck is skipped. A rehearsal is told of only if it fails, and ends the sweep,
    /// or if the handler makes no AWS call, which leaves no other case.
    pub async fn run(
        &self,
        host: Host,
        start: impl AsyncFn() -> Result<Host>,
        tell: impl Fn(&Host, &str, &Report) -> Result<()>,
    ) -> Result<()> {
        let Some(jobs) = self.rehearse(&host, &tell).await? else { return Ok(()) };
        if let Some(only) = self.only {
            let advice = "a case is named like inputs_1::create::store.PutItem.1::kill_after::redeliver";
            ensure!(!jobs.is_empty(), Misuse(format!("there is no case `{only}`; {advice}")));
        }
        let spares = (0..self.spare_hosts.min(jobs.len() / CASES_PER_HOST)).map(|_| None);
        let queue = RefCell::new(jobs);
        let next = || queue.borrow_mut().pop_front();
        let work = async |mut slot: Option<Host>| {
            while let Some(job) = next() {
                let host = match slot.take() {
                    Some(host) => host,
                    None => start().await?,
                };
                let played = self.play(&host, &job).await;
                tell(&host, &job.case.to_string(), &played.report)?;
                if played.is_clean {
                    slot = Some(host);
                } else if self.spare_hosts == 0 {
                    for job in std::iter::from_fn(next) {
                        let verdict = Verdict::Skipped("an earlier case could not be cleaned up".into());
                        tell(
                            &host,
                            &job.case.to_string(),
                            &Report::new(SWEEP, Some(job.case.set), verdict, Vec::new()),
                        )?;
                    }
                }
            }
            anyhow::Ok(())
        };
        try_join_all([Some(host)].into_iter().chain(spares).map(&work)).await.map(drop)
    }

    /// The cases to run, unless a scenario fails even without a fault.
    async fn rehearse(
        &self,
        host: &Host,
        tell: &impl Fn(&Host, &str, &Report) -> Result<()>,
    ) -> Result<Option<VecDeque<Job<'a>>>> {
        let (mut jobs, mut undisturbed) = (VecDeque::new(), Vec::new());
        for (inputs, scenario) in self.sets.iter().flat_map(|inputs| Scenario::ALL.map(|it| (inputs, it))) {
            let case = Case { set: inputs.number, scenario, strike: None, sequel: Sequel::Redeliver };
            let group = case.group();
            let is_wanted = self.only.is_none_or(|only| is_under(only, &group) || is_under(&group, only));
            if !is_wanted || (scenario == Scenario::Update && !host.schema().has_handler(Action::Update)) {
                continue;
            }
            let mut job = Job { case, inputs, findings: Findings::default() };
            for sequel in Sequel::ALL {
                job.case.sequel = sequel;
                let Played { report, findings, .. } = self.play(host, &job).await;
                let name = job.case.to_string();
                if report.verdict != Verdict::Passed || self.only == Some(&name) {
                    return tell(host, &name, &report).map(|()| None);
                }
                job.findings = findings;
                undisturbed.push((name, report));
            }
            let cases = job.findings.points.iter().flat_map(|point| job.case.variations(point));
            let wanted = cases.filter(|case| self.only.is_none_or(|only| is_under(&case.to_string(), only)));
            jobs.extend(wanted.map(|case| Job { case, inputs, findings: job.findings.clone() }));
        }
        if jobs.is_empty() && self.only.is_none() {
            for (name, mut report) in undisturbed {
                report
                    .remarks
                    .push("no fault was injected: the handler makes no AWS call, and none to `cx.origin`".into());
                tell(host, &name, &report)?;
            }
        }
        Ok(Some(jobs))
    }

    async fn play(&self, host: &Host, job: &Job<'_>) -> Played {
        let (driver, outsider) = (self.driver(host), self.driver(host));
        let mut stage = Stage::new(job, self.handler, &driver);
        let (verdict, is_clean) = match stage.play(&outsider).await {
            Ok(()) if stage.pilot.has_struck || job.case.strike.is_none() => (Verdict::Passed, true),
            Ok(()) => (Verdict::Skipped("the fault never struck, as the call was not made this time".into()), true),
            Err(error) => {
                let mut problem = format!("{error:#}");
                let evidence = stage.trial.take_operations();
                let cleaned = stage.clean_up().await;
                if let Err(error) = &cleaned {
                    problem += &format!("\ncould not clean up: {error:#}");
                }
                let verdict = Verdict::Failed(host.redact(&problem).into());
                let report = Report::new(SWEEP, Some(job.case.set), verdict, evidence);
                // What a record has lost track of, List cannot show.
                let is_clean = cleaned.is_ok() && self.handler.context != ContextKind::Truth;
                return Played { report, findings: stage.findings, is_clean };
            }
        };
        let report = Report::new(SWEEP, Some(job.case.set), verdict, stage.trial.take_operations());
        Played { report, findings: stage.findings, is_clean }
    }

    /// With an empty table, a case makes the same calls in a sweep and alone.
    fn driver<'h>(&self, host: &'h Host) -> Driver<'h> {
        let mut configuration = self.type_configuration.clone();
        if self.handler.context != ContextKind::None {
            configuration.get_or_insert(json!({}))["ContextTable"] = format!("case-{:016x}", fastrand::u64(..)).into();
        }
        Driver::new(host, configuration)
    }
}
