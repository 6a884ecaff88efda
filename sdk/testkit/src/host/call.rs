//! The record of one AWS call.

use std::fmt;

use axum::http::request::Parts;

use super::Fault;

/// One call that a handler made through the gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The service's signing name, such as `dynamodb`, or `http` for one that is not AWS's.
    pub service: String,
    /// The operation, such as `GetItem`; for a REST service, the method and path.
    pub operation: String,
    /// Whether the context store made the call, rather than the author's code.
    pub is_context_store: bool,
    /// The HTTP status, unless the handler got no answer.
    pub status: Option<u16>,
    /// The fault that was injected into it.
    pub fault: Option<Fault>,
}

impl Call {
    /// The `service` of a call to any API that is not AWS's.
    pub(crate) const NOT_AWS: &str = "http";

    pub(super) fn of(request: &Parts, body: &[u8]) -> Self {
        let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        // The credential scope is key/date/region/service/aws4_request.
        let scope = header("authorization").strip_prefix("AWS4-").and_then(|signature| signature.split('/').nth(3));
        let is_presigned = request.uri.query().is_some_and(|query| query.contains("X-Amz-Credential="));
        let is_for_aws = is_presigned || request.headers.keys().any(|name| name.as_str().starts_with("x-amz-"));
        let service = scope.unwrap_or(if is_for_aws { "unsigned" } else { Self::NOT_AWS });
        let path = request.uri.path();
        let json_operation = header("x-amz-target").rsplit_once('.');
        let cbor_operation = path.rsplit_once("/operation/").filter(|_| !header("smithy-protocol").is_empty());
        let operation = match json_operation.or(cbor_operation) {
            Some((_, operation)) => operation.into(),
            None => form_action(body)
                .filter(|_| header("content-type").starts_with("application/x-www-form-urlencoded"))
                .or_else(|| form_action(request.uri.query().filter(|_| path == "/")?.as_bytes()))
                .unwrap_or_else(|| format!("{} {path}", request.method)),
        };
        let is_context_store = header("x-amz-user-agent").contains("app/cfn-resource-context");
        Self { service: service.into(), operation, is_context_store, status: None, fault: None }
    }

    /// Whether the request named no operation, so that only its method and path are known.
    pub(crate) fn is_rest(&self) -> bool {
        self.operation.contains(' ')
    }
}

fn form_action(body: &[u8]) -> Option<String> {
    str::from_utf8(body).ok()?.split('&').find_map(|pair| pair.strip_prefix("Action=")).map(String::from)
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.map_or("no answer".into(), |status| status.to_string());
        let origin = if self.is_context_store { " (context store)" } else { "" };
        write!(f, "{}:{} {status}{origin}", self.service, self.operation)?;
        self.fault.as_ref().map_or(Ok(()), |fault| write!(f, " <== FAULT: {fault}"))
    }
}
