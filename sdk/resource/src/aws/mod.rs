//! Configures AWS clients from an event: its credentials and its region, and nothing from the function's own role.

mod errors;

use std::{sync::OnceLock, time::Duration};

use aws_credential_types::{
    credential_fn::provide_credentials_fn,
    provider::{SharedCredentialsProvider, error::CredentialsError},
};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::{
    Connector,
    tls::{Provider, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{
    behavior_version::BehaviorVersion,
    http::{HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector, http_client_fn},
    orchestrator::HttpRequest,
};
use aws_smithy_types::{retry::RetryConfig, timeout::TimeoutConfig};
use aws_types::{
    SdkConfig,
    origin::Origin,
    region::Region,
    service_config::{LoadServiceConfig, ServiceConfigKey},
};

use crate::wire::request::Credentials;

const ENDPOINT_VARIABLE: &str = "AWS_ENDPOINT_URL";

/// Whether a client may repeat a call by itself.
#[derive(Clone, Copy)]
pub(crate) enum Retries {
    /// Read and List have no callbacks to retry through, and repeating their calls does no harm.
    InPlace,
    /// A repeated create call could make a second resource. The lifecycle looks first, then calls again.
    Never,
}

pub(crate) fn config(credentials: Option<&Credentials>, region: &str, retries: Retries) -> SdkConfig {
    let mut config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region.to_owned()))
        .credentials_provider(provider(credentials))
        .sleep_impl(TokioSleep::new())
        .http_client(http_client_fn(|_, _| SharedHttpConnector::new(Connections)))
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
    match credentials {
        Some(Credentials { access_key_id: Some(key), secret_access_key: Some(secret), session_token }) => {
            let credentials = aws_credential_types::Credentials::new(key, secret, session_token.clone(), None, "event");
            SharedCredentialsProvider::new(credentials)
        }
        _ => SharedCredentialsProvider::new(provide_credentials_fn(|| async {
            Err(CredentialsError::invalid_configuration("the event has no credentials"))
        })),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads `AWS_ENDPOINT_URL_<SERVICE>`.
#[derive(Debug)]
struct EndpointVariables;

impl LoadServiceConfig for EndpointVariables {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        let service = key.service_id().to_uppercase().replace([' ', '-'], "_");
        (key.env() == ENDPOINT_VARIABLE).then(|| variable(&format!("{ENDPOINT_VARIABLE}_{service}")))?
    }
}

/// The process's connections, which outlive an invocation. Root certificates load with the first HTTPS call.
#[derive(Debug)]
struct Connections;

impl HttpConnector for Connections {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        static PLAIN: OnceLock<Connector> = OnceLock::new();
        static TLS: OnceLock<Connector> = OnceLock::new();
        let builder = || {
            let settings = HttpConnectorSettings::builder().connect_timeout(Duration::from_secs(3)).build();
            // A connection that sat through a long freeze is probably dead at the other end.
            let builder = Connector::builder().pool_idle_timeout(Duration::from_secs(20));
            builder.connector_settings(settings).sleep_impl(TokioSleep::new())
        };
        let connector = if request.uri().starts_with("http://") {
            PLAIN.get_or_init(|| builder().build_http())
        } else {
            TLS.get_or_init(|| builder().tls_provider(Provider::Rustls(CryptoMode::Ring)).build())
        };
        connector.call(request)
    }
}
