//! What one case does, and its name.

use std::fmt;

use crate::{Call, Fault};

/// The operation that a fault interrupts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scenario {
    Create,
    /// A Create of a name that another resource has.
    CreateTaken,
    Update,
    Delete,
}

impl Scenario {
    pub(super) const ALL: [Self; 4] = [Self::Create, Self::CreateTaken, Self::Update, Self::Delete];

    fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::CreateTaken => "create_taken",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// What CloudFormation does after the invocation that met the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sequel {
    Redeliver,
    GiveUp,
}

impl Sequel {
    pub(super) const ALL: [Self; 2] = [Self::Redeliver, Self::GiveUp];
}

/// A call, known by its operation and not by its position, which varies among concurrent calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Point {
    operation: String,
    occurrence: usize,
}

/// Gives each call of an operation its point.
#[derive(Default)]
pub(super) struct Points(Vec<Point>);

impl Points {
    pub(super) fn add(&mut self, call: &Call) -> Point {
        let service = if call.is_context_store { "store" } else { &call.service };
        // The path of a REST call may hold an ID that is new each time.
        let operation = format!("{service}.{}", call.operation.split(' ').next().unwrap_or_default());
        let occurrence = 1 + self.0.iter().filter(|point| point.operation == operation).count();
        let point = Point { operation, occurrence };
        self.0.push(point.clone());
        point
    }
}

#[derive(Clone, Debug)]
pub(super) struct Strike {
    pub(super) point: Point,
    pub(super) fault: Fault,
    fault_name: &'static str,
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    /// The number of its inputs.
    pub(super) set: u32,
    pub(super) scenario: Scenario,
    /// A rehearsal has none. It finds the points, and shows that the scenario works undisturbed.
    pub(super) strike: Option<Strike>,
    pub(super) sequel: Sequel,
}

impl Case {
    /// This case with each fault at `point`, and each sequel.
    pub(super) fn variations(&self, point: &Point) -> Vec<Self> {
        let reject = |status, code: &str| Fault::Reject { status, code: code.into() };
        let is_aws = point.operation.split('.').next() != Some(Call::NOT_AWS);
        let faults = [
            ("kill_before", Fault::KillBefore),
            ("kill_after", Fault::KillAfter),
            ("lose_response", Fault::LoseResponse),
            ("throttle", reject(if is_aws { 400 } else { 429 }, "ThrottlingException")),
            ("error_500", reject(500, "InternalFailure")),
        ];
        let strikes = faults.map(|(fault_name, fault)| Strike { point: point.clone(), fault, fault_name });
        let with = |strike: &Strike| Sequel::ALL.map(|sequel| Self { strike: Some(strike.clone()), sequel, ..*self });
        strikes.iter().flat_map(with).collect()
    }

    /// The start of the names of this scenario's cases.
    pub(super) fn group(&self) -> String {
        format!("inputs_{}::{}", self.set, self.scenario.name())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::", self.group())?;
        match &self.strike {
            Some(Strike { point, fault_name, .. }) => {
                write!(f, "{}.{}::{fault_name}", point.operation, point.occurrence)?;
            }
            None => f.write_str("no_fault")?,
        }
        f.write_str(match self.sequel {
            Sequel::Redeliver => "::redeliver",
            Sequel::GiveUp => "::give_up",
        })
    }
}

/// Whether `name` is `prefix`, or goes on from it with further parts.
pub(super) fn is_under(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}
