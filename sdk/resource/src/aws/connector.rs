//! Gives AWS clients the process's connections.

use std::{sync::Arc, time::Duration};

use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::body::SdkBody;
use http::Response;
use http_body_util::BodyExt;
use tokio::sync::Mutex;

use super::{Retries, errors::is_throttling};
use crate::net::{CONNECTIONS, is_tls_refusal};

/// The pauses before each repeat of a throttled call, after which the client's own retries take over.
const PAUSES_MS: [u64; 4] = [30, 60, 120, 240];

#[derive(Clone, Debug)]
pub(super) struct Connector {
    /// Where calls may be repeated, throttled ones queue here and go out again one at a time.
    ///
    /// A client's own retries do not get a page of lookups through a rate limit: they go out side by side, and the
    /// whole process has a quota of about 100 of them.
    queue: Option<Arc<Mutex<()>>>,
}

impl Connector {
    pub(super) fn new(retries: Retries) -> Self {
        Self { queue: matches!(retries, Retries::InPlace).then(Arc::default) }
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let queue = self.queue.clone();
        HttpConnectorFuture::new(async move {
            let copy = queue.as_ref().and_then(|_| request.try_clone());
            let mut response = send(request).await?;
            let (Some(queue), Some(copy), true) = (queue, copy, is_throttled(&response)) else { return Ok(response) };
            let _turn = queue.lock().await;
            for pause in PAUSES_MS {
                let Some(again) = copy.try_clone().filter(|_| is_throttled(&response)) else { break };
                tokio::time::sleep(Duration::from_millis(pause)).await;
                response = send(again).await?;
            }
            Ok(response)
        })
    }
}

/// The body of a failure is read at once, to see what it says.
async fn send(request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
    let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
    let response = CONNECTIONS.send(request.map(BodyExt::boxed_unsync)).await.map_err(|failure| {
        match is_tls_refusal(&failure) {
            // Repeating it would use up the time, and hide the reason.
            true => ConnectorError::other(failure, None),
            false => ConnectorError::io(failure),
        }
    })?;
    let (head, body) = response.into_parts();
    let body = match head.status.is_success() {
        true => SdkBody::from_body_1_x(body),
        false => body.collect().await.map_err(|error| ConnectorError::io(error.into()))?.to_bytes().into(),
    };
    HttpResponse::try_from(Response::from_parts(head, body)).map_err(|error| ConnectorError::other(error.into(), None))
}

fn is_throttled(response: &HttpResponse) -> bool {
    let body = String::from_utf8_lossy(response.body().bytes().unwrap_or_default());
    let name = response.headers().get("x-amzn-errortype").unwrap_or(&body);
    response.status().as_u16() == 429 || !response.status().is_success() && is_throttling(name)
}
