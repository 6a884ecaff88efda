//! Steers operations as CloudFormation would around a fault, and sees whether a lease outlasts it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use cfn_resource_schema::ErrorCode;

use super::case::{Case, Disturbance, Mishap, Point, Points, Sequel, World};
use crate::{
    Call, Driver, Fault, Operation, Request, Status, Step,
    custom::Delivery,
    driver::{Course, Steering},
    host::lock,
};

/// How long a dead invocation may keep others out.
const LOCKOUT: Duration = Duration::from_secs(65);

/// The faults that are still to strike.
#[derive(Default)]
struct Script {
    points: Points,
    first: Option<(Point, Mishap)>,
    second: Option<(usize, Mishap)>,
}

impl Script {
    fn fault_for(&mut self, call: &Call) -> Option<Fault> {
        if self.first.is_some() {
            let here = self.points.add(call);
            return self.first.take_if(|(point, _)| *point == here).map(|(_, mishap)| mishap.at(call));
        }
        self.second.as_mut()?.0 -= 1;
        self.second.take_if(|(calls, _)| *calls == 0).map(|(_, mishap)| mishap.at(call))
    }
}

pub(super) struct Pilot<'a> {
    driver: &'a Driver<'a>,
    case: &'a Case,
    script: Arc<Mutex<Script>>,
    /// Whether a fault has struck, and [`LOCKOUT`] has not passed since.
    may_be_locked: bool,
    /// Whether the case's disturbance has happened.
    pub(super) has_struck: bool,
}

impl<'a> Pilot<'a> {
    pub(super) fn new(driver: &'a Driver<'a>, case: &'a Case) -> Self {
        Self { driver, case, script: Arc::default(), may_be_locked: false, has_struck: false }
    }

    /// Runs the operation that the case is about, with its faults.
    pub(super) async fn disturb(&mut self, request: Request, mut delivery: Delivery) -> Result<Operation> {
        let mut cancel_after = None;
        match &self.case.disturbance {
            Disturbance::Fault { point, mishap, second } => {
                *lock(&self.script) =
                    Script { first: Some((point.clone(), *mishap)), second: *second, ..Script::default() };
            }
            Disturbance::Cancel { answers } => cancel_after = Some(*answers),
            Disturbance::LoseAnswer => (delivery.loses_answer, self.has_struck) = (true, true),
            Disturbance::None | Disturbance::Intrusion { .. } => {}
        }
        let operation = self.steer(request, delivery, self.case.sequel, cancel_after).await;
        // Its call was not made this time, and must not be looked for in another operation.
        if lock(&self.script).first.is_some() {
            self.end_faults();
        }
        operation
    }

    /// Runs an operation to its end. The outcome is an error if it is locked out for too long.
    pub(super) async fn follow(&mut self, request: Request, delivery: Delivery) -> Result<Operation> {
        self.steer(request, delivery, Sequel::Redeliver, None).await
    }

    /// Calls off a second fault that has not struck yet.
    pub(super) fn end_faults(&self) {
        *lock(&self.script) = Script::default();
    }

    /// Delivers the first event of `first` again, and follows it to its first final answer.
    pub(super) async fn deliver_late(&self, first: &Operation) -> Result<Operation> {
        // An operation that was overtaken gets a conflict, however often it is retried.
        let mut course = |step: &Step| match &step.event {
            Ok(event) if event.status == Status::InProgress => Course::Follow,
            _ => Course::Stop,
        };
        self.send(first.request.clone(), Delivery::default(), &mut course).await
    }

    /// Lets every lease of the disturbed invocation run out.
    pub(super) fn outwait_leases(&mut self) -> Result<()> {
        if std::mem::take(&mut self.may_be_locked) {
            self.driver.host().advance_clock(LOCKOUT)?;
        }
        Ok(())
    }

    /// Runs an operation by the protocol of the case's world.
    pub(super) async fn send(&self, request: Request, delivery: Delivery, steering: Steering<'_>) -> Result<Operation> {
        match self.case.world {
            World::Custom => self.driver.steer_custom(request, delivery, steering).await,
            World::Tidy | World::Lagging => self.driver.steer(request, steering).await,
        }
    }

    async fn steer(
        &mut self,
        request: Request,
        delivery: Delivery,
        sequel: Sequel,
        cancel_after: Option<usize>,
    ) -> Result<Operation> {
        let (mut has_struck, mut may_be_locked) = (self.has_struck, self.may_be_locked);
        let (mut answers, mut is_locked_out) = (0, false);
        let has_faults = matches!(self.case.disturbance, Disturbance::Fault { .. });
        let mut course = |step: &Step| {
            answers += 1;
            if step.invocation.calls.iter().any(|call| call.fault.is_some()) {
                let is_first = !std::mem::replace(&mut has_struck, true);
                may_be_locked = true;
                return match sequel {
                    Sequel::GiveUp if is_first => Course::Stop,
                    _ if step.event.is_err() => Course::Redeliver,
                    _ => Course::Follow,
                };
            }
            if cancel_after == Some(answers) {
                has_struck = true;
                return Course::Stop;
            }
            if !(has_faults && has_struck && is_turned_away(step)) {
                return Course::Follow;
            }
            // One delivery has met the lease. The next must not.
            is_locked_out = !std::mem::take(&mut may_be_locked);
            if is_locked_out { Course::Stop } else { Course::FollowAfter(LOCKOUT) }
        };
        let (host, script) = (self.driver.host(), Arc::clone(&self.script));
        host.inject_faults(move |call| lock(&script).fault_for(call));
        let operation = self.send(request, delivery, &mut course).await;
        host.inject_faults(|_| None);
        (self.has_struck, self.may_be_locked) = (has_struck, may_be_locked);

        let mut operation = operation?;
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
