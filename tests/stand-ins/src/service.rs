//! What every service has in common: a call, its answer, and the JSON protocol's errors.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

pub(crate) const MESSAGE: &str = "message";

/// One AWS service.
pub(crate) trait Service: Send {
    /// The part of `X-Amz-Target` before the dot.
    fn target_prefix(&self) -> &'static str;

    /// The member of an exception that holds its text.
    fn message_member(&self) -> &'static str {
        MESSAGE
    }

    /// A time that the clock must not start before, given the state that was loaded.
    fn last_change(&self) -> Duration {
        Duration::ZERO
    }

    fn answer(&mut self, call: &Call) -> Result<Value, Fault>;
}

pub(crate) struct Call<'a> {
    pub operation: &'a str,
    pub input: &'a Value,
    /// The simulated time, since the Unix epoch. It never goes back.
    pub now: Duration,
    /// Whether it came through `Server::call`, not from a client.
    pub by_hand: bool,
}

/// A time as the JSON protocol writes it: seconds, with milliseconds as the fraction.
pub(crate) fn timestamp(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

impl<'a> Call<'a> {
    pub fn text(&self, member: &str) -> Result<Option<&'a str>, Fault> {
        self.member(member, "a string", Value::as_str)
    }

    pub fn integer(&self, member: &str) -> Result<Option<i64>, Fault> {
        self.member(member, "an integer", Value::as_i64)
    }

    pub fn boolean(&self, member: &str) -> Result<Option<bool>, Fault> {
        self.member(member, "a boolean", Value::as_bool)
    }

    pub fn timestamp(&self) -> f64 {
        timestamp(self.now)
    }

    fn member<T>(&self, name: &str, kind: &str, read: fn(&'a Value) -> Option<T>) -> Result<Option<T>, Fault> {
        match &self.input[name] {
            Value::Null => Ok(None),
            value => read(value).map(Some).ok_or_else(|| Fault::unreadable(format!("{name} must be {kind}"))),
        }
    }
}

/// A service's refusal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// The exception's name, such as `ApprovalRuleTemplateDoesNotExistException`.
    pub code: &'static str,
    /// What was wrong.
    pub message: String,
}

impl Fault {
    const INTERNAL: &str = "InternalFailure";

    pub(crate) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(crate) fn unreadable(message: impl Into<String>) -> Self {
        Self::new("SerializationException", message)
    }

    pub(crate) fn unknown_operation(name: &str) -> Self {
        Self::new("UnknownOperationException", format!("there is no stand-in for the operation {name:?}"))
    }

    pub(crate) fn is_internal(&self) -> bool {
        self.code == Self::INTERNAL
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::new(Self::INTERNAL, format!("{error:#}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Fault {}
