//! Runs the checks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, bail, ensure};
use cfn_resource_schema::{Action, Schema};

use super::{
    CHECKS, Check, Failure, Inputs, Method, Report, Scenario, Trial, Verdict, lifecycle,
    report::full_name,
    whole_run::{Review, Run},
};
use crate::{Driver, Request, Status};

/// A run of [`CHECKS`] on one handler.
pub struct Suite<'a> {
    driver: &'a Driver<'a>,
    sets: &'a [Inputs],
    filter: String,
    earlier_schema: Option<&'a Schema>,
    cancelled: Arc<AtomicBool>,
}

impl<'a> Suite<'a> {
    /// Every check, on each of `sets`.
    pub fn new(driver: &'a Driver<'a>, sets: &'a [Inputs]) -> Self {
        Self { driver, sets, filter: String::new(), earlier_schema: None, cancelled: Arc::default() }
    }

    /// Runs only the checks whose [`Report::name`] contains `substring`.
    pub fn filter(self, substring: impl Into<String>) -> Self {
        Self { filter: substring.into(), ..self }
    }

    /// Makes `schema_lint` also fail on changes that would break the stacks of an earlier schema.
    pub fn against(self, earlier_schema: Option<&'a Schema>) -> Self {
        Self { earlier_schema, ..self }
    }

    /// Once `flag` is set, stops after the invocation in flight and cleans up. Later checks get no report.
    pub fn cancelled_by(self, flag: Arc<AtomicBool>) -> Self {
        Self { cancelled: flag, ..self }
    }

    /// Runs the checks one by one, and shows `on_result` each report. A check deletes what it made, pass or fail.
    pub async fn run(self, mut on_result: impl FnMut(&Report)) -> Vec<Report> {
        let mut reports = Vec::new();
        let per_set = self.sets.iter().flat_map(|inputs| CHECKS.iter().map(move |check| (check, Some(inputs))));
        for (check, inputs) in per_set.chain(CHECKS.iter().map(|check| (check, None))) {
            if self.is_cancelled() || !full_name(check, inputs.map(|it| it.number)).contains(&self.filter) {
                continue;
            }
            let started = Instant::now();
            let mut report = match (&check.method, inputs) {
                (Method::Play(scenario), Some(inputs)) => self.play(check, *scenario, inputs).await,
                (Method::ReviewInputs(review), None) => self.review(check, *review, &[]),
                (Method::ReviewOperations(review), None) if self.filter.is_empty() => {
                    self.review(check, *review, &reports)
                }
                (Method::ReviewOperations(review), None) => self.review_tours(check, *review).await,
                _ => continue,
            };
            report.duration = started.elapsed();
            on_result(&report);
            reports.push(report);
        }
        reports
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    async fn play(&self, check: &'static Check, scenario: Scenario, inputs: &Inputs) -> Report {
        let (host, number) = (self.driver.host(), Some(inputs.number));
        if let Some(action) = check.needs.iter().find(|action| !host.schema().has_handler(**action)) {
            let verdict = Verdict::Skipped(format!("the type has no {} handler", action.name()));
            return Report::new(check, number, verdict, Vec::new());
        }
        let mut trial = Trial::new(self.driver, inputs);
        (trial.sets, trial.cancelled) = (self.sets, Some(&*self.cancelled));
        let result = match spare_strangers(&mut trial).await {
            Ok(()) => scenario(&mut trial).await,
            Err(error) => Err(error),
        };
        let was_cancelled = self.is_cancelled();
        let hide = |lines: &[String]| lines.iter().map(|line| host.redact(line)).collect::<Vec<_>>();
        let leftovers = hide(&trial.clean_up().await);
        let verdict = match result {
            Err(error) if !was_cancelled => Verdict::Failed(Failure::of(&error, host)),
            _ if !leftovers.is_empty() => Verdict::Failed(String::from("DELETE failed in the clean-up").into()),
            Err(_) => Verdict::Skipped("the run was cancelled".into()),
            Ok(verdict) => verdict,
        };
        Report {
            leftovers,
            remarks: hide(&trial.remarks),
            ..Report::new(check, number, verdict, trial.take_operations())
        }
    }

    fn review(&self, check: &'static Check, review: Review, reports: &[Report]) -> Report {
        let host = self.driver.host();
        let (earlier_schema, is_filtered) = (self.earlier_schema, !self.filter.is_empty());
        let mut run = Run { host, sets: self.sets, reports, earlier_schema, is_filtered, remarks: Vec::new() };
        let verdict = review(&mut run).unwrap_or_else(|error| Verdict::Failed(Failure::of(&error, host)));
        Report { remarks: run.remarks, ..Report::new(check, None, verdict, Vec::new()) }
    }

    /// Gathers operations of its own, as those of a filtered run prove too little.
    async fn review_tours(&self, check: &'static Check, review: Review) -> Report {
        let mut tours = Vec::new();
        for inputs in self.sets {
            let tour = self.play(check, |trial| Box::pin(lifecycle::tour(trial)), inputs).await;
            if tour.verdict != Verdict::Passed {
                return Report { inputs: None, ..tour };
            }
            tours.push(tour);
        }
        let report = self.review(check, review, &tours);
        Report { operations: tours.into_iter().flat_map(|tour| tour.operations).collect(), ..report }
    }
}

/// Refuses inputs that name an existing resource, which a faulty Create might report as its own.
pub(super) async fn spare_strangers(trial: &mut Trial<'_>) -> Result<()> {
    for key in trial.keys() {
        let read = trial.attempt(Request::new(Action::Read, key.clone())).await?;
        if read.status == Status::Success {
            bail!("{key} exists already, and this check did not make it; delete it, or choose another name");
        }
        let is_safe = trial.is_absent(&read) || !trial.host().is_in_account();
        ensure!(is_safe, "cannot tell whether {key} exists already: READ gave {read}");
    }
    Ok(())
}
