//! What one case does, and its name.

use std::fmt;

use crate::{Call, Fault};

/// The operation that is disturbed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scenario {
    Create,
    /// A Create of a name that another resource has.
    CreateTaken,
    /// The Delete that undoes a Create which the stack gave up on.
    CreateRollback,
    Update,
    /// The Update that undoes one which the stack gave up on.
    UpdateRollback,
    Delete,
}

impl Scenario {
    pub(super) const ALL: [Self; 6] =
        [Self::Create, Self::CreateTaken, Self::CreateRollback, Self::Update, Self::UpdateRollback, Self::Delete];

    pub(super) fn is_rollback(self) -> bool {
        matches!(self, Self::CreateRollback | Self::UpdateRollback)
    }

    pub(super) fn needs_update(self) -> bool {
        matches!(self, Self::Update | Self::UpdateRollback)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::CreateTaken => "create_taken",
            Self::CreateRollback => "create_rollback",
            Self::Update => "update",
            Self::UpdateRollback => "update_rollback",
            Self::Delete => "delete",
        }
    }
}

/// How the service and the stack behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum World {
    /// Reads show every write at once.
    Tidy,
    /// Reads show the past for a while after a write.
    Lagging,
    /// Reads lag, and the type runs as a custom resource.
    Custom,
}

impl World {
    pub(super) const ALL: [Self; 3] = [Self::Tidy, Self::Lagging, Self::Custom];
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

impl Point {
    pub(super) fn is_in_store(&self) -> bool {
        self.operation.starts_with("store.")
    }

    /// What happens at such a call could as well happen after the one before it.
    pub(super) fn only_reads_the_store(&self) -> bool {
        self.operation == "store.GetItem"
    }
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

/// A kind of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mishap {
    KillBefore,
    KillAfter,
    LoseResponse,
    Throttle,
    Error500,
}

impl Mishap {
    pub(super) const ALL: [Self; 5] =
        [Self::KillBefore, Self::KillAfter, Self::LoseResponse, Self::Throttle, Self::Error500];

    pub(super) fn at(self, call: &Call) -> Fault {
        let reject = |status, code: &str| Fault::Reject { status, code: code.into() };
        match self {
            Self::KillBefore => Fault::KillBefore,
            Self::KillAfter => Fault::KillAfter,
            Self::LoseResponse => Fault::LoseResponse,
            Self::Throttle => reject(if call.service == Call::NOT_AWS { 429 } else { 400 }, "ThrottlingException"),
            Self::Error500 => reject(500, "InternalFailure"),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::KillBefore => "kill_before",
            Self::KillAfter => "kill_after",
            Self::LoseResponse => "lose_response",
            Self::Throttle => "throttle",
            Self::Error500 => "error_500",
        }
    }
}

/// Who acts between two calls of the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intruder {
    /// Takes the name, from no stack and with no record in our table.
    Stranger,
    /// Another stack, which wants the same name.
    Rival,
    /// The operation's own stack, which stops waiting for a custom resource's Create and sends a Delete.
    Cancellation,
}

#[derive(Clone, Debug)]
pub(super) enum Disturbance {
    /// A rehearsal. It finds the points, and shows that the scenario works undisturbed.
    None,
    /// `second` strikes that many calls after the first fault, be that in a retry or in the rollback.
    Fault {
        point: Point,
        mishap: Mishap,
        second: Option<(usize, Mishap)>,
    },
    Intrusion {
        point: Point,
        intruder: Intruder,
    },
    /// The stack gives up after this many answers.
    Cancel {
        answers: usize,
    },
    /// A custom resource's answer does not arrive, and Lambda delivers the event again.
    LoseAnswer,
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    /// The number of its inputs.
    pub(super) set: u32,
    pub(super) scenario: Scenario,
    pub(super) world: World,
    pub(super) disturbance: Disturbance,
    pub(super) sequel: Sequel,
}

impl Case {
    pub(super) fn is_rehearsal(&self) -> bool {
        matches!(self.disturbance, Disturbance::None)
    }

    pub(super) fn intruder(&self) -> Option<Intruder> {
        if let Disturbance::Intrusion { intruder, .. } = self.disturbance { Some(intruder) } else { None }
    }

    /// The start of the names of this scenario's cases in this world.
    pub(super) fn group(&self) -> String {
        let world = match self.world {
            World::Tidy => "",
            World::Lagging => "_lagging",
            World::Custom => "_custom",
        };
        format!("inputs_{}::{}{world}", self.set, self.scenario.name())
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.operation, self.occurrence)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sequel = match self.sequel {
            Sequel::Redeliver => "redeliver",
            Sequel::GiveUp => "give_up",
        };
        write!(f, "{}::", self.group())?;
        match &self.disturbance {
            Disturbance::None => write!(f, "no_fault::{sequel}"),
            Disturbance::Fault { point, mishap, second: None } => write!(f, "{point}::{}::{sequel}", mishap.name()),
            Disturbance::Fault { point, mishap, second: Some((calls, second)) } => {
                write!(f, "{point}::{}.then.{calls}.{}::{sequel}", mishap.name(), second.name())
            }
            Disturbance::Intrusion { point, intruder: Intruder::Stranger } => write!(f, "{point}::stranger"),
            Disturbance::Intrusion { point, intruder: Intruder::Rival } => write!(f, "{point}::rival"),
            Disturbance::Intrusion { point, intruder: Intruder::Cancellation } => write!(f, "{point}::cancel"),
            Disturbance::Cancel { answers } => write!(f, "answer.{answers}::cancel"),
            Disturbance::LoseAnswer => f.write_str("answer.1::lose"),
        }
    }
}

/// Whether `name` is `prefix`, or goes on from it with further parts.
pub(super) fn is_under(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}
