//! Signed calls in AWS's JSON protocol. The two service crates would more than double a small type's build.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use bytes::Bytes;
use http::{Request, StatusCode};
use serde_json::Value;

use crate::{
    net::{Connections, ENDPOINT_VARIABLE, Failure, service_endpoint, variable},
    wire::request::Credentials,
};

/// Only a call that was turned away is repeated, so nothing arrives twice.
const PAUSES_WHEN_THROTTLED: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(300)];

/// The metadata of a service's API model.
pub(super) struct Service {
    pub(super) id: &'static str,
    pub(super) endpoint_prefix: &'static str,
    pub(super) target_prefix: &'static str,
    pub(super) content_type: &'static str,
}

pub(super) struct Api {
    credentials: aws_credential_types::Credentials,
    region: String,
}

/// A service's error.
#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    body: Value,
}

impl Refusal {
    /// The name may come with a namespace before it.
    pub(super) fn is(failure: &Failure, name: &str) -> bool {
        let kind = failure.downcast_ref::<Self>().and_then(|refusal| refusal.body["__type"].as_str());
        kind.is_some_and(|kind| kind.contains(name))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.status, self.body)
    }
}

impl std::error::Error for Refusal {}

impl Api {
    pub(super) fn new(credentials: &Credentials, region: &str) -> Option<Self> {
        // The region becomes part of a host name.
        let is_region = !region.is_empty() && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        Some(Self { credentials: credentials.for_signing().filter(|_| is_region)?, region: region.into() })
    }

    pub(super) async fn call(
        &self,
        connections: &Connections,
        service: &Service,
        operation: &str,
        input: &Value,
    ) -> Result<(), Failure> {
        let body = Bytes::from(serde_json::to_vec(input)?);
        let mut pauses = PAUSES_WHEN_THROTTLED.into_iter();
        loop {
            let answer = connections.exchange(self.signed(service, operation, body.clone())?).await?;
            if answer.status().is_success() {
                return Ok(());
            }
            let body = serde_json::from_slice(answer.body()).unwrap_or_default();
            let refusal = Failure::from(Refusal { status: answer.status(), body });
            match pauses.next().filter(|_| Refusal::is(&refusal, "Throttling")) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(refusal),
            }
        }
    }

    fn signed(&self, service: &Service, operation: &str, body: Bytes) -> Result<Request<Bytes>, Failure> {
        let url = service_endpoint(service.id).or_else(|| variable(ENDPOINT_VARIABLE)).unwrap_or_else(|| {
            let domain = cfn_resource_schema::url_suffix(&self.region);
            format!("https://{}.{}.{domain}/", service.endpoint_prefix, self.region)
        });
        let target = format!("{}.{operation}", service.target_prefix);
        let headers = [("content-type", service.content_type), ("x-amz-target", &target)];
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder().identity(&identity).region(&self.region).time(SystemTime::now());
        let parameters = parameters.name(service.endpoint_prefix).settings(SigningSettings::default()).build()?;
        let signable = SignableRequest::new("POST", &url, headers.into_iter(), SignableBody::Bytes(&body))?;
        let (signature, _) = sign(signable, &parameters.into())?.into_parts();
        let all = headers.into_iter().chain(signature.headers());
        Ok(all.fold(Request::post(&url), |request, (name, value)| request.header(name, value)).body(body)?)
    }
}
