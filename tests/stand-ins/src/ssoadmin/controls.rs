//! What a test can set and read by hand. The crate's documentation lists the calls.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::input::{self, ACCOUNT};
use super::ledger::Ledger;
use super::listings::describe;
use crate::service::{Call, Fault};

#[derive(Default)]
pub(super) struct Controls {
    pub deny_principal_listing: bool,
    /// The reason, by account.
    pub failing_grants: HashMap<String, String>,
    pub conflicts_left: u64,
    pub throttled: u64,
    pub most_outstanding: usize,
}

impl Controls {
    pub fn answer(&mut self, call: &Call, ledger: &Ledger) -> Result<Value, Fault> {
        match call.operation {
            "DenyPrincipalListing" => self.deny_principal_listing = call.boolean("Denied")?.unwrap_or(true),
            "FailGrants" => {
                let account = input::required(call, "AccountId", &ACCOUNT)?.to_owned();
                match call.text("Reason")? {
                    Some(reason) => self.failing_grants.insert(account, reason.to_owned()),
                    None => Some(self.failing_grants.remove(&account).ok_or_else(|| input::missing("Reason"))?),
                };
            }
            "ConflictNextWrites" => {
                let count = call.integer("Count")?.ok_or_else(|| input::missing("Count"))?;
                self.conflicts_left = count.try_into().map_err(|_| input::invalid("Count must not be negative"))?;
            }
            "GetAllAssignments" => {
                let all = ledger.by_principal.values().map(|&position| {
                    let assignment = &ledger.requests[position].assignment;
                    let mut item = describe(assignment);
                    item["InstanceArn"] = json!(assignment.instance);
                    item
                });
                return Ok(json!({"AccountAssignments": all.collect::<Value>()}));
            }
            "GetCounters" => {
                return Ok(json!({"Throttled": self.throttled, "MostOutstanding": self.most_outstanding}));
            }
            other => return Err(Fault::unknown_operation(other)),
        }
        Ok(json!({}))
    }
}
