//! Compares the AWS calls that each handler made with the `permissions` that it declares.

mod actions;

use std::collections::{BTreeMap, BTreeSet};

use cfn_resource_schema::Schema;

use self::actions::{allows, needed_by};
use crate::{Call, Operation};

/// The SDK declares these for the context store, and needs some of them only after a fault.
const STORE_ACTIONS: [&str; 4] = ["dynamodb:DeleteItem", "dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query"];
/// An action that other calls need, and that is no call of its own.
const PASS_ROLE: &str = "iam:PassRole";

/// What the comparison found, each as a sentence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// Actions that a handler needs and does not declare. In a stack those calls are denied.
    pub missing: Vec<String>,
    /// Actions that a handler declares and was not seen to need.
    pub unused: Vec<String>,
    /// Calls whose action cannot be told from the request.
    pub unchecked: Vec<String>,
}

/// Holds each handler that ran in `operations` to its own `permissions`.
pub fn audit<'o>(schema: &Schema, operations: impl Iterator<Item = &'o Operation>) -> Audit {
    let mut handlers = BTreeMap::new();
    for operation in operations {
        let action = operation.request.action;
        handlers.entry(action.name()).or_insert((action, Vec::new())).1.extend(operation.calls());
    }
    let has_store = handlers.values().flat_map(|(_, calls)| calls).any(|call| call.is_context_store);
    let mut audit = Audit::default();
    for (handler, (action, calls)) in handlers {
        audit.compare(handler, &schema.permissions(action), &calls, has_store);
    }
    audit
}

impl Audit {
    fn compare(&mut self, handler: &str, declared: &[&str], calls: &[&Call], has_store: bool) {
        let mut needed = BTreeSet::new();
        let mut unmapped = BTreeSet::new();
        for call in calls {
            match needed_by(call) {
                Some(actions) => needed.extend(actions),
                None => drop(unmapped.insert((call.service.as_str(), call.operation.as_str()))),
            }
        }
        let missing = needed.iter().filter(|action| !declared.iter().any(|declared| allows(declared, action)));
        self.missing.extend(missing.map(|action| {
            format!("the {handler} handler makes a call that it does not declare; add {action} to its permissions")
        }));

        let excused = STORE_ACTIONS.into_iter().filter(|_| has_store).chain([PASS_ROLE]);
        let may_be_used = |declared: &str| {
            let prefix = declared.split(':').next().unwrap_or_default();
            needed.iter().any(|action| allows(declared, action))
                || excused.clone().any(|action| action.eq_ignore_ascii_case(declared))
                || unmapped.iter().any(|(service, _)| allows(prefix, service))
        };
        let unused = declared.iter().filter(|declared| !may_be_used(declared));
        self.unused.extend(unused.map(|action| {
            format!("the {handler} handler declares {action}, and no call used it; keep it if a rarer path needs it")
        }));

        // A REST path holds the model's values, which may be secret and differ from call to call.
        let kinds: BTreeSet<_> = unmapped
            .iter()
            .map(|(service, operation)| (service, operation.split(' ').next().unwrap_or_default()))
            .collect();
        self.unchecked.extend(kinds.into_iter().map(|(service, kind)| {
            format!("the {handler} handler sends {kind} requests to {service}, whose IAM action cannot be told")
        }));
    }
}
