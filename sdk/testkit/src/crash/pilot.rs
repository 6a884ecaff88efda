//! Steers operations as CloudFormation would around a fault, and sees whether a lease outlasts it.

use std::time::Duration;

use anyhow::Result;
use cfn_resource_schema::ErrorCode;

use super::case::{Points, Sequel, Strike};
use crate::{Call, Driver, Fault, Operation, Request, Status, Step, driver::Course};

/// How long a dead invocation may keep others out.
const LOCKOUT: Duration = Duration::from_secs(65);

pub(super) struct Pilot<'a> {
    driver: &'a Driver<'a>,
    /// Whether the fault has struck, and [`LOCKOUT`] has not passed since.
    may_be_locked: bool,
    pub(super) has_struck: bool,
}

impl<'a> Pilot<'a> {
    pub(super) fn new(driver: &'a Driver<'a>) -> Self {
        Self { driver, may_be_locked: false, has_struck: false }
    }

    /// Runs an operation in which `strike` happens once.
    pub(super) async fn disturb(
        &mut self,
        request: Request,
        strike: Option<Strike>,
        sequel: Sequel,
    ) -> Result<Operation> {
        let mut points = Points::default();
        self.driver.host().inject_faults(move |call| {
            let point = points.add(call);
            strike.as_ref().filter(|strike| strike.point == point).map(|strike| strike.fault.clone())
        });
        let operation = self.steer(request, sequel).await;
        self.driver.host().inject_faults(|_| None);
        operation
    }

    /// Runs an operation to its end. The outcome is an error if it is locked out for too long.
    pub(super) async fn follow(&mut self, request: Request) -> Result<Operation> {
        self.steer(request, Sequel::Redeliver).await
    }

    /// Delivers the first event of `first` again, and follows it to its first final answer.
    pub(super) async fn deliver_late(&self, first: &Operation) -> Result<Operation> {
        // An operation that was overtaken gets a conflict, however often it is retried.
        let mut course = |step: &Step| match &step.event {
            Ok(event) if event.status == Status::InProgress => Course::Follow,
            _ => Course::Stop,
        };
        self.driver.steer(first.request.clone(), &mut course).await
    }

    /// Lets every lease of the disturbed invocation run out.
    pub(super) fn outwait_leases(&mut self) -> Result<()> {
        if std::mem::take(&mut self.may_be_locked) {
            self.driver.host().advance_clock(LOCKOUT)?;
        }
        Ok(())
    }

    async fn steer(&mut self, request: Request, sequel: Sequel) -> Result<Operation> {
        let (driver, mut is_locked_out) = (self.driver, false);
        let mut course = |step: &Step| {
            if step.invocation.calls.iter().any(|call| call.fault.is_some()) {
                (self.has_struck, self.may_be_locked) = (true, true);
                return match sequel {
                    Sequel::GiveUp => Course::Stop,
                    Sequel::Redeliver if step.event.is_err() => Course::Redeliver,
                    Sequel::Redeliver => Course::Follow,
                };
            }
            if !self.has_struck || !is_turned_away(step) {
                return Course::Follow;
            }
            // One delivery has met the lease. The next must not.
            is_locked_out = !std::mem::take(&mut self.may_be_locked);
            if is_locked_out { Course::Stop } else { Course::FollowAfter(LOCKOUT) }
        };
        let mut operation = driver.steer(request, &mut course).await?;
        if is_locked_out {
            operation.outcome = Err(format!("it was still locked out {} s after the fault", LOCKOUT.as_secs()));
        }
        Ok(operation)
    }
}

/// Whether the store kept an invocation from its work.
fn is_turned_away(step: &Step) -> bool {
    let (Ok(event), calls) = (&step.event, &step.invocation.calls) else { return false };
    let only_waits = event.status == Status::InProgress && !calls.iter().any(wrote_to_store);
    let stayed_in_store = !calls.is_empty() && calls.iter().all(|call| call.is_context_store);
    stayed_in_store && (only_waits || event.failed_with(ErrorCode::ResourceConflict))
}

pub(super) fn wrote_to_store(call: &Call) -> bool {
    let arrived = call.status == Some(200) || matches!(call.fault, Some(Fault::KillAfter | Fault::LoseResponse));
    call.is_context_store && arrived && !["GetItem", "Query"].contains(&call.operation.as_str())
}
