//! The Lambda Invoke API in front of a host.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::json;

use crate::{Host, Invocation, host::PAYLOAD_LIMIT, http::Server};

const JSON: (&str, &str) = ("content-type", "application/json");

/// Serves synchronous Lambda invocations under any function name, until it is dropped.
pub struct InvokeApi(Server);

impl InvokeApi {
    /// Listens on loopback; port 0 picks a free one. `observe` sees each invocation before it is answered.
    pub fn start(host: Arc<Host>, port: u16, observe: impl Fn(&Invocation) + Send + Sync + 'static) -> Result<Self> {
        let observe = Arc::new(observe);
        let invoke = move |event: Bytes| async move {
            // As in Lambda, an invocation runs to its end even if the caller hangs up.
            let task = tokio::spawn(async move {
                let invocation = host.invoke(event).await.inspect(|invocation| observe(invocation));
                respond(&host, invocation)
            });
            task.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        let router = Router::new()
            .route("/2015-03-31/functions/{name}/invocations", post(invoke))
            .layer(DefaultBodyLimit::max(PAYLOAD_LIMIT));
        Ok(Self(Server::route(port, router)?))
    }

    /// The endpoint to give a Lambda client.
    pub fn url(&self) -> String {
        self.0.url()
    }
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
