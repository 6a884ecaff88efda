//! Cloud Control's errors.

use std::fmt::Display;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use cfn_resource_schema::ErrorCode;
use serde_json::json;

use super::CONTENT_TYPE;

pub(super) struct Refusal {
    /// Without `Exception`.
    name: &'static str,
    message: String,
}

impl Refusal {
    pub(super) fn new(name: &'static str, message: impl Display) -> Self {
        Self { name, message: message.to_string() }
    }

    pub(super) fn invalid(message: impl Display) -> Self {
        Self::new("InvalidRequest", message)
    }

    /// For a Read or a List, whose failure is the call's own.
    pub(super) fn of_handler(code: Option<ErrorCode>, message: String) -> Self {
        let name = match code {
            None => "HandlerFailure",
            Some(ErrorCode::NotFound) => "ResourceNotFound",
            Some(ErrorCode::InternalFailure) => "HandlerInternalFailure",
            Some(ErrorCode::InvalidTypeConfiguration) => "PrivateType",
            Some(ErrorCode::AccessDenied | ErrorCode::UnauthorizedTaggingOperation) => "AccessDenied",
            Some(ErrorCode::GeneralServiceException) => "GeneralService",
            Some(code) => code.as_str(),
        };
        Self { name, message }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({ "__type": format!("{}Exception", self.name), "Message": self.message });
        (StatusCode::BAD_REQUEST, [CONTENT_TYPE], body.to_string()).into_response()
    }
}
