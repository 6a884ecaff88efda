//! The progress event. Each variant has just the keys that the contract allows it.

use cfn_resource_schema::{ErrorCode, Secrets};
use serde::Serialize;
use serde_json::Value;

use crate::Error;

/// A stack's events show about this much of a reason.
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Serialize)]
#[serde(tag = "status", rename_all_fields = "camelCase")]
pub(crate) enum Response {
    #[serde(rename = "IN_PROGRESS")]
    InProgress { callback_context: Value, callback_delay_seconds: u64, resource_model: Value },
    #[serde(rename = "SUCCESS")]
    Success {
        #[serde(skip_serializing_if = "Option::is_none")]
        resource_model: Option<Value>,
    },
    #[serde(rename = "SUCCESS")]
    Page {
        resource_models: Vec<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        next_token: Option<String>,
    },
    #[serde(rename = "SUCCESS")]
    Command { result: Value },
    #[serde(rename = "FAILED")]
    Failed {
        error_code: ErrorCode,
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        resource_model: Option<Value>,
    },
}

impl Response {
    /// `made` identifies what a failed Create leaves for rollback to delete.
    pub(crate) fn failed(error: &Error, secrets: &Secrets, made: Option<Value>) -> Self {
        let Error { code, message } = presentable(error, secrets);
        Self::Failed { error_code: code, message, resource_model: made }
    }

    /// The answer to an event that cannot be read.
    pub(crate) fn unreadable(error: &Error) -> Self {
        tracing::error!(outcome = error.code.as_str(), "{}", error.message);
        Self::failed(error, &Secrets::default(), None)
    }

    pub(crate) fn failure(&self) -> Option<ErrorCode> {
        if let Self::Failed { error_code, .. } = self { Some(*error_code) } else { None }
    }

    pub(crate) fn outcome(&self) -> &'static str {
        let status = if matches!(self, Self::InProgress { .. }) { "IN_PROGRESS" } else { "SUCCESS" };
        self.failure().map_or(status, ErrorCode::as_str)
    }
}

/// `error` with a message that is redacted, not too long and not empty.
pub(crate) fn presentable(error: &Error, secrets: &Secrets) -> Error {
    match secrets.redact(&error.message).trim() {
        "" => Error::new(error.code, format!("the handler failed with {} and gave no reason", error.code)),
        message => Error::new(error.code, format!("{message:.MAX_MESSAGE_CHARS$}")),
    }
}
