//! The user's own AWS account, which no command reaches unless it is asked to.

mod backoff;
pub mod stacks;
pub mod upload;

use std::time::Duration;

use anyhow::{Context, Result};
use aws_config::{BehaviorVersion, Region, SdkConfig, retry::RetryConfig};
use aws_sdk_sts::config::ProvideCredentials;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use cfn_resource_testkit::{Account, Handler, Host, HostOptions, Misuse, StateDir};

pub use self::backoff::Backoff;
use crate::{args::HostArgs, output};

/// Temporary credentials last at least 15 minutes.
const REFRESH_EVERY: Duration = Duration::from_secs(5 * 60);

#[derive(clap::Args)]
pub struct AwsArgs {
    /// Act in your real AWS account
    #[arg(long, global = true)]
    pub aws: bool,
    /// The AWS profile [default: as the AWS CLI chooses]
    #[arg(long, global = true, value_name = "NAME", requires = "aws")]
    profile: Option<String>,
}

impl AwsArgs {
    /// Hosts the handler on this machine, acting in the user's account.
    pub async fn start(&self, host: &HostArgs, handler: Handler) -> Result<Host> {
        self.open(host).await?.host(host, handler).await
    }

    pub async fn open(&self, host: &HostArgs) -> Result<Session> {
        let conflict = "--endpoint-url is for local runs; with --aws, set AWS_ENDPOINT_URL";
        anyhow::ensure!(host.endpoint_url.is_none(), Misuse(conflict.into()));
        Session::open(self.profile.as_deref(), host.region.as_deref()).await
    }
}

/// Who the user is, and where.
pub struct Session {
    pub config: SdkConfig,
    pub account: String,
    pub region: String,
}

impl Session {
    /// Finds credentials and a region as the AWS CLI does, and says which account they lead to.
    pub async fn open(profile: Option<&str>, region: Option<&str>) -> Result<Self> {
        let http =
            aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
        let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http);
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        let config = loader.load().await;
        let region = config.region().map(ToString::to_string);
        let region = region.ok_or_else(|| Misuse("no AWS region is configured; pass --region".into()))?;
        let caller = aws_sdk_sts::Client::new(&config).get_caller_identity().send().await;
        let caller = caller.context("cannot find out which AWS account your credentials are for")?;
        let account = caller.account.context("STS named no account")?;
        output::status("Account", format!("{account} in {region}, as {}", caller.arn.unwrap_or_default()));
        Ok(Self { config, account, region })
    }

    /// The configuration of a client that tries each call at least this often.
    pub fn config_with_attempts(&self, attempts: u32) -> SdkConfig {
        let retry = self.config.retry_config().cloned().unwrap_or_else(RetryConfig::standard);
        let attempts = retry.max_attempts().max(attempts);
        self.config.to_builder().retry_config(retry.with_max_attempts(attempts)).build()
    }

    /// The name and value of every CloudFormation export in the region.
    pub async fn exports(&self) -> Result<Vec<(String, String)>> {
        let pages = aws_sdk_cloudformation::Client::new(&self.config).list_exports().into_paginator();
        let exports = pages.items().send().try_collect().await?;
        Ok(exports.into_iter().filter_map(|export| export.name.zip(export.value)).collect())
    }

    /// Hosts the handler, and keeps its credentials fresh.
    pub async fn host(&self, host: &HostArgs, handler: Handler) -> Result<Host> {
        let (config, region) = (self.config.clone(), self.region.clone());
        let account = Account::new(self.account.clone());
        refresh(&config, &account).await?;
        let shared = account.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REFRESH_EVERY).await;
                refresh(&config, &shared).await.unwrap_or_else(|error| output::error(&error));
            }
        });
        Host::start(handler, StateDir::temporary()?, HostOptions { region, account: Some(account), ..host.options() })
            .await
    }
}

async fn refresh(config: &SdkConfig, account: &Account) -> Result<()> {
    let provider = config.credentials_provider().context("no AWS credentials are configured")?;
    let credentials = provider.provide_credentials().await.context("cannot get AWS credentials")?;
    account.set_credentials(credentials.access_key_id(), credentials.secret_access_key(), credentials.session_token());
    Ok(())
}
