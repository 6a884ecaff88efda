//! Configures AWS clients from an event: its credentials and its region, and nothing from the function's own role.

mod connector;
mod errors;

use std::time::Duration;

use aws_credential_types::{
    credential_fn::provide_credentials_fn,
    provider::{SharedCredentialsProvider, error::CredentialsError},
};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::client::{
    behavior_version::BehaviorVersion,
    http::{SharedHttpConnector, http_client_fn},
};
use aws_smithy_types::{retry::RetryConfig, timeout::TimeoutConfig};
use aws_types::{
    SdkConfig,
    origin::Origin,
    region::Region,
    service_config::{LoadServiceConfig, ServiceConfigKey},
};

use self::connector::Connector;
use crate::{
    net::{ENDPOINT_VARIABLE, service_endpoint, variable},
    wire::request::Credentials,
};

/// Whether a client may repeat a call by itself.
#[derive(Clone, Copy)]
pub(crate) enum Retries {
    /// Read and List have no callbacks to retry through, and repeating their calls does no harm.
    InPlace,
    /// A repeated create call could make a second resource. The lifecycle looks first, then calls again.
    Never,
}

pub(crate) fn config(credentials: Option<&Credentials>, region: &str, retries: Retries) -> SdkConfig {
    let connector = SharedHttpConnector::new(Connector::new(retries));
    let mut config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region.to_owned()))
        .credentials_provider(provider(credentials))
        .sleep_impl(TokioSleep::new())
        .http_client(http_client_fn(move |_, _| connector.clone()))
        .service_config(EndpointVariables);
    config = match retries {
        Retries::Never => config.retry_config(RetryConfig::disabled()),
        Retries::InPlace => {
            let backoff = RetryConfig::standard().with_initial_backoff(Duration::from_millis(100));
            config
                .retry_config(backoff.with_max_attempts(8).with_max_backoff(Duration::from_secs(2)))
                .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(8)).build())
        }
    };
    // Without this, some clients put their own number of attempts in place of ours.
    config.insert_origin("retry_config", Origin::shared_config());
    config.set_endpoint_url(variable(ENDPOINT_VARIABLE));
    config.build()
}

fn provider(credentials: Option<&Credentials>) -> SharedCredentialsProvider {
    match credentials.and_then(Credentials::for_signing) {
        Some(credentials) => SharedCredentialsProvider::new(credentials),
        None => SharedCredentialsProvider::new(provide_credentials_fn(|| async {
            Err(CredentialsError::invalid_configuration("the event has no credentials"))
        })),
    }
}

/// Reads `AWS_ENDPOINT_URL_<SERVICE>`.
#[derive(Debug)]
struct EndpointVariables;

impl LoadServiceConfig for EndpointVariables {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        (key.env() == ENDPOINT_VARIABLE).then(|| service_endpoint(key.service_id()))?
    }
}
