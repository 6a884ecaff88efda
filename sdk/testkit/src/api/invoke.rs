//! The Lambda Invoke API in front of a host.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::json;

use super::Observer;
use crate::{Host, Invocation, Step, host::Waits};

const JSON: (&str, &str) = ("content-type", "application/json");

/// Synchronous invocations, under any function name.
pub(super) fn router(host: Arc<Host>, observe: Observer) -> Router {
    let invoke = move |event: Bytes| async move {
        // As in Lambda, an invocation runs to its end even if the caller hangs up.
        let task = tokio::spawn(async move {
            let invocation = host
                .invoke_with(event, Waits::Slept)
                .await
                .inspect(|invocation| observe(&Step::from(invocation.clone())));
            respond(&host, invocation)
        });
        task.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/2015-03-31/functions/{name}/invocations", post(invoke))
}

fn respond(host: &Host, invocation: Result<Invocation>) -> Response {
    match invocation.map(|invocation| invocation.result) {
        Ok(Ok(result)) => ([JSON], result).into_response(),
        Ok(Err(error)) => {
            let body = json!({"errorType": "HandlerError", "errorMessage": host.redact(&error.to_string())});
            ([JSON, ("x-amz-function-error", "Unhandled")], body.to_string()).into_response()
        }
        Err(error) => {
            let body = json!({"Type": "Service", "Message": host.redact(&format!("{error:#}"))});
            let headers = [JSON, ("x-amzn-errortype", "ServiceException")];
            (StatusCode::INTERNAL_SERVER_ERROR, headers, body.to_string()).into_response()
        }
    }
}
