//! A failure as the user of a stack will see it: a code and a message.

use std::fmt;

use cfn_resource_schema::ErrorCode;
use serde::{Deserialize, Serialize};

/// What a handler returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a handler failed.
///
/// The code decides what happens next. A [retriable](ErrorCode::is_retriable) one calls the handler again later.
/// `NetworkFailure`, `ServiceInternalError` and `InternalFailure` also mean that the call may have taken effect.
/// Write-only values, credentials and type configuration are removed from the message before anyone sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub(crate) code: ErrorCode,
    pub(crate) message: String,
}

impl Error {
    /// A failure with this code. Write the message for the person who deploys the stack.
    pub fn new(code: ErrorCode, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }

    /// The user's input is wrong.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    /// The handler has a bug, or the service answered something impossible.
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorCode::InternalFailure, message)
    }

    /// A request got no answer, or only part of one, and may have taken effect. The message has every cause.
    pub fn network(error: impl std::error::Error + 'static) -> Self {
        Self::new(ErrorCode::NetworkFailure, crate::net::explain(&error))
    }

    /// The failure that an HTTP status usually means.
    pub fn from_status(status: u16, message: impl fmt::Display) -> Self {
        let code = match status {
            400 | 413 | 422 => ErrorCode::InvalidRequest,
            401 => ErrorCode::InvalidCredentials,
            403 => ErrorCode::AccessDenied,
            404 | 410 => ErrorCode::NotFound,
            408 => ErrorCode::NetworkFailure,
            409 | 412 | 423 => ErrorCode::ResourceConflict,
            429 => ErrorCode::Throttling,
            500..=599 => ErrorCode::ServiceInternalError,
            _ => ErrorCode::GeneralServiceException,
        };
        Self::new(code, message)
    }

    /// The code that CloudFormation gets.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// The message, not yet redacted.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same message under another code.
    #[must_use]
    pub fn with_code(self, code: ErrorCode) -> Self {
        Self { code, ..self }
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self::new(self.code, format!("{doing}: {}", self.message))
    }

    /// Whether the failed call may have had its effect all the same.
    pub fn is_ambiguous(&self) -> bool {
        matches!(self.code, ErrorCode::NetworkFailure | ErrorCode::ServiceInternalError | ErrorCode::InternalFailure)
    }

    /// Only the lifecycle says `NotFound`: a stray one may be about anything, and would be taken for "deleted".
    pub(crate) fn not_found_as(self, code: ErrorCode) -> Self {
        if self.code == ErrorCode::NotFound { self.with_code(code) } else { self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format!("unexpected JSON: {error}"))
    }
}

/// Marks the one call whose "not found" means that the resource does not exist.
pub trait Found<T> {
    /// Turns `NotFound` into `None`, and keeps every other error.
    fn found(self) -> Result<Option<T>>;
}

impl<T, E: Into<Error>> Found<T> for Result<T, E> {
    fn found(self) -> Result<Option<T>> {
        match self.map_err(Into::into) {
            Err(error) if error.code == ErrorCode::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}
