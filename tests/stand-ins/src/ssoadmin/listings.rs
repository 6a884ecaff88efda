//! The paged listings of assignments and of requests.

use serde_json::{Value, json};

use super::input::{self, ACCOUNT, PERMISSION_SET, PRINCIPAL, PRINCIPAL_TYPE, STATUS};
use super::ledger::{Assignment, Index, Kind, Ledger, Request, key};
use crate::service::{Call, Fault, timestamp};

pub(super) fn describe(assignment: &Assignment) -> Value {
    json!({
        "AccountId": assignment.account,
        "PermissionSetArn": assignment.permission_set,
        "PrincipalType": assignment.principal_type,
        "PrincipalId": assignment.principal,
    })
}

/// All that a listing says of a request: not which assignment it is for.
pub(super) fn summarize(request: &Request) -> Value {
    json!({"RequestId": request.id, "Status": request.status(), "CreatedDate": timestamp(request.created)})
}

pub(super) fn for_pair(call: &Call, ledger: &Ledger) -> Result<Value, Fault> {
    let account = input::required(call, "AccountId", &ACCOUNT)?;
    let permission_set = input::required(call, "PermissionSetArn", &PERMISSION_SET)?;
    assignments(call, ledger, &ledger.by_pair, &key(&[input::instance(call)?, account, permission_set]))
}

pub(super) fn for_principal(call: &Call, ledger: &Ledger) -> Result<Value, Fault> {
    let mut parts = vec![
        input::instance(call)?,
        input::required(call, "PrincipalType", &PRINCIPAL_TYPE)?,
        input::required(call, "PrincipalId", &PRINCIPAL)?,
    ];
    parts.extend(input::filter(call, "AccountId", &ACCOUNT)?);
    assignments(call, ledger, &ledger.by_principal, &key(&parts))
}

fn assignments(call: &Call, ledger: &Ledger, index: &Index, prefix: &str) -> Result<Value, Fault> {
    let start = input::start(call, |key| key.starts_with(prefix).then_some(key))?;
    let items = index
        .range(start.unwrap_or_else(|| prefix.to_owned())..)
        .take_while(|(key, _)| key.starts_with(prefix))
        .map(|(key, &position)| (key, describe(&ledger.requests[position].assignment)));
    input::page(call, "AccountAssignments", items)
}

pub(super) fn requests(call: &Call, ledger: &Ledger, kind: Kind) -> Result<Value, Fault> {
    let instance = input::instance(call)?;
    let status = input::filter(call, "Status", &STATUS)?;
    let mut start = input::start(call, |position| position.parse().ok())?.unwrap_or(0);
    if status == Some("IN_PROGRESS") {
        // Clients poll this, so it does not walk the history.
        start = start.max(ledger.oldest_in_flight().unwrap_or(ledger.requests.len()));
    }
    let items = (ledger.requests.iter().enumerate().skip(start))
        .filter(|(_, request)| request.kind == kind && request.assignment.instance == instance)
        .filter(|(_, request)| status.is_none_or(|status| status == request.status()))
        .map(|(position, request)| (position, summarize(request)));
    input::page(call, &format!("AccountAssignments{}Status", kind.name()), items)
}
