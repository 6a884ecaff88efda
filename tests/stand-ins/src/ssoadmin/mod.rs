//! SSO admin's account assignments, after the API model in botocore.
//!
//! The model gives no delay, limit or failure text. Those here are assumptions, which the crate's documentation states.

mod bucket;
mod controls;
mod input;
mod ledger;
mod listings;
#[cfg(test)]
pub(crate) mod tests;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use uuid::Uuid;

use self::bucket::Bucket;
use self::controls::Controls;
use self::ledger::{Assignment, Kind, Ledger, Request};
use crate::service::{Call, Fault, Service};

const MAX_OUTSTANDING_CREATES: usize = 10;

pub(crate) struct SsoAdmin {
    ledger: Ledger,
    bucket: Bucket,
    controls: Controls,
}

impl Service for SsoAdmin {
    fn target_prefix(&self) -> &'static str {
        "SWBExternalService"
    }

    fn message_member(&self) -> &'static str {
        "Message"
    }

    fn last_change(&self) -> Duration {
        self.ledger.last_change
    }

    fn answer(&mut self, call: &Call) -> Result<Value, Fault> {
        self.ledger.advance_to(call.now)?;
        if !call.by_hand && !self.bucket.take(call.now) {
            return Err(self.throttle("Rate exceeded"));
        }
        match call.operation {
            "CreateAccountAssignment" => self.write(call, Kind::Creation),
            "DeleteAccountAssignment" => self.write(call, Kind::Deletion),
            "DescribeAccountAssignmentCreationStatus" => self.describe(call, Kind::Creation),
            "DescribeAccountAssignmentDeletionStatus" => self.describe(call, Kind::Deletion),
            "ListAccountAssignmentCreationStatus" => listings::requests(call, &self.ledger, Kind::Creation),
            "ListAccountAssignmentDeletionStatus" => listings::requests(call, &self.ledger, Kind::Deletion),
            "ListAccountAssignments" => listings::for_pair(call, &self.ledger),
            "ListAccountAssignmentsForPrincipal" if self.controls.deny_principal_listing && !call.by_hand => {
                Err(Fault::new("AccessDeniedException", "only the management account may list by principal"))
            }
            "ListAccountAssignmentsForPrincipal" => listings::for_principal(call, &self.ledger),
            _ if call.by_hand => self.controls.answer(call, &self.ledger),
            other => Err(Fault::unknown_operation(other)),
        }
    }
}

impl SsoAdmin {
    pub fn open(state_dir: Option<&Path>) -> anyhow::Result<Self> {
        let ledger = Ledger::open(state_dir)?;
        let controls = Controls { most_outstanding: ledger.in_flight().count(), ..Controls::default() };
        Ok(Self { ledger, bucket: Bucket::default(), controls })
    }

    fn write(&mut self, call: &Call, kind: Kind) -> Result<Value, Fault> {
        let assignment = input::assignment(call)?;
        let in_progress = !call.by_hand;
        if in_progress {
            self.admit(kind, &assignment)?;
        }
        let failure = self.controls.failing_grants.get(&assignment.account);
        let failure = failure.filter(|_| in_progress && kind == Kind::Creation).cloned();
        let id = Uuid::new_v4().to_string();
        let request = Request { id, kind, assignment, created: call.now, in_progress, failure };
        let reply = reply(self.ledger.submit(request)?);
        self.controls.most_outstanding = self.controls.most_outstanding.max(self.ledger.in_flight().count());
        Ok(reply)
    }

    fn admit(&mut self, kind: Kind, assignment: &Assignment) -> Result<(), Fault> {
        let conflict = || Err(Fault::new("ConflictException", "a conflicting operation is in progress"));
        if self.controls.conflicts_left > 0 {
            self.controls.conflicts_left -= 1;
            return conflict();
        }
        if self.ledger.in_flight().any(|request| request.assignment == *assignment) {
            return conflict();
        }
        let creates = self.ledger.in_flight().filter(|request| request.kind == Kind::Creation).count();
        if kind == Kind::Creation && creates >= MAX_OUTSTANDING_CREATES {
            return Err(self.throttle(format!("{MAX_OUTSTANDING_CREATES} assignments are being created already")));
        }
        Ok(())
    }

    fn throttle(&mut self, message: impl Into<String>) -> Fault {
        self.controls.throttled += 1;
        Fault::new("ThrottlingException", message)
    }

    fn describe(&self, call: &Call, kind: Kind) -> Result<Value, Fault> {
        let instance = input::instance(call)?;
        let member = format!("AccountAssignment{}RequestId", kind.name());
        let id = input::required(call, &member, &input::REQUEST_ID)?;
        let request = self.ledger.find(id);
        let request = request.filter(|request| request.kind == kind && request.assignment.instance == instance);
        request.map(reply).ok_or_else(|| Fault::new("ResourceNotFoundException", format!("{member} {id} is unknown")))
    }
}

fn reply(request: &Request) -> Value {
    let mut status = listings::summarize(request);
    status["TargetType"] = json!("AWS_ACCOUNT");
    status["TargetId"] = json!(request.assignment.account);
    status["PermissionSetArn"] = json!(request.assignment.permission_set);
    status["PrincipalType"] = json!(request.assignment.principal_type);
    status["PrincipalId"] = json!(request.assignment.principal);
    if let (false, Some(reason)) = (request.in_progress, &request.failure) {
        status["FailureReason"] = json!(reason);
    }
    json!({format!("AccountAssignment{}Status", request.kind.name()): status})
}
