//! The crash sweep: every fault at every call of every operation that changes something, with reads that lag,
//! with others who want the same name, and as a custom resource.
//!
//! Each scenario is first rehearsed undisturbed, which shows the calls that it makes. Each case then disturbs it in
//! one way, goes on as CloudFormation would, and checks through Read and List what is left.

mod case;
mod cause;
mod intrusion;
mod pilot;
mod scenarios;
mod stage;
mod variations;

use std::{cell::RefCell, collections::VecDeque};

use anyhow::{Result, ensure};
use cfn_resource_schema::Action;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use self::{
    case::{Case, Disturbance, Scenario, Sequel, World, is_under},
    cause::{SWEEP, diagnose},
    stage::{Findings, Stage},
    variations::variations,
};
use crate::{
    ContextKind, Driver, Handler, Host, Misuse,
    contract::{Inputs, Report, Verdict},
    key_of,
};

/// How many cases make it worth starting another host.
const CASES_PER_HOST: usize = 10;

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
    /// A case whose fault never struck is skipped. A rehearsal that fails has no further cases, and a Create
    /// that fails undisturbed ends the sweep.
    pub async fn run(
        &self,
        host: Host,
        start: impl AsyncFn() -> Result<Host>,
        tell: impl Fn(&Host, &str, &Report) -> Result<()>,
    ) -> Result<()> {
        let Some(jobs) = self.rehearse(&host, &tell).await? else { return Ok(()) };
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

    /// The cases to run, unless a scenario fails in a way that leaves no sense in going on.
    async fn rehearse(
        &self,
        host: &Host,
        tell: &impl Fn(&Host, &str, &Report) -> Result<()>,
    ) -> Result<Option<VecDeque<Job<'a>>>> {
        let is_wanted = |name: &str| self.only.is_none_or(|only| is_under(name, only));
        let (mut jobs, mut has_told) = (VecDeque::new(), false);
        for mut job in self.rehearsals() {
            let mut sound = Vec::new();
            for sequel in Sequel::ALL {
                if sequel == Sequel::GiveUp && self.only.is_some_and(|only| only.ends_with("::redeliver")) {
                    continue;
                }
                job.case.sequel = sequel;
                let Played { mut report, findings, is_clean } = self.play(host, &job).await;
                let (name, has_passed) = (job.case.to_string(), report.verdict == Verdict::Passed);
                if has_passed && findings.points.is_empty() && job.case.scenario == Scenario::Create {
                    let remark = "no fault was injected: the handler makes no AWS call, and none to `cx.origin`";
                    report.remarks.push(remark.into());
                }
                if !has_passed || is_wanted(&name) {
                    tell(host, &name, &report)?;
                    has_told = true;
                }
                let is_plain_create = (job.case.scenario, job.case.world) == (Scenario::Create, World::Tidy);
                match has_passed {
                    true => job.findings = findings,
                    false if !is_clean || is_plain_create && sound.is_empty() => return Ok(None),
                    false => break,
                }
                sound.push(sequel);
            }
            let cases = variations(&job.case, &job.findings, self.handler, self.wants_a_name(&job));
            let wanted = cases.into_iter().filter(|case| sound.contains(&case.sequel) && is_wanted(&case.to_string()));
            jobs.extend(wanted.map(|case| Job { case, inputs: job.inputs, findings: job.findings.clone() }));
        }
        if let Some(only) = self.only {
            let advice = "a case is named like inputs_1::create::store.PutItem.1::kill_after::redeliver";
            ensure!(has_told || !jobs.is_empty(), Misuse(format!("there is no case `{only}`; {advice}")));
        }
        Ok(Some(jobs))
    }

    /// Each scenario that the type has, in each world, with each set of inputs.
    fn rehearsals(&self) -> Vec<Job<'a>> {
        let mut jobs = Vec::new();
        for inputs in self.sets {
            for (world, scenario) in World::ALL.into_iter().flat_map(|world| Scenario::ALL.map(|it| (world, it))) {
                let (disturbance, sequel) = (Disturbance::None, Sequel::Redeliver);
                let case = Case { set: inputs.number, scenario, world, disturbance, sequel };
                let group = case.group();
                if self.only.is_none_or(|only| is_under(only, &group) || is_under(&group, only))
                    && (!scenario.needs_update() || self.handler.schema.has_handler(Action::Update))
                    && (world != World::Custom || self.handler.serves_custom_resources)
                {
                    jobs.push(Job { case, inputs, findings: Findings::default() });
                }
            }
        }
        jobs
    }

    /// Whether the scenario's operation gives its resource a name that it did not have.
    fn wants_a_name(&self, job: &Job) -> bool {
        let [first, second] = [&job.inputs.create, &job.inputs.update].map(|it| key_of(&self.handler.schema, it));
        if job.case.scenario.needs_update() { first != second } else { first.is_some() }
    }

    async fn play(&self, host: &Host, job: &Job<'_>) -> Played {
        let (driver, outsider) = (self.driver(host), self.driver(host));
        let mut stage = Stage::new(job, self.handler, &driver, &outsider);
        let played = stage.play().await;
        let operations = stage.trial.take_operations();
        let (check, verdict, is_clean) = match played {
            Ok(()) if stage.pilot.has_struck || job.case.is_rehearsal() => (SWEEP, Verdict::Passed, true),
            Ok(()) => {
                (SWEEP, Verdict::Skipped("the fault never struck, as the call was not made this time".into()), true)
            }
            Err(error) => {
                let mut problem = format!("{error:#}");
                let cleaned = stage.clean_up().await;
                if let Err(error) = &cleaned {
                    problem += &format!("\ncould not clean up: {error:#}");
                }
                // What a record has lost track of, List cannot show.
                let is_clean = cleaned.is_ok() && self.handler.context != ContextKind::Truth;
                (diagnose(&error, &job.case, self.handler), Verdict::Failed(host.redact(&problem).into()), is_clean)
            }
        };
        let report = Report { remarks: stage.remarks, ..Report::new(check, Some(job.case.set), verdict, operations) };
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
