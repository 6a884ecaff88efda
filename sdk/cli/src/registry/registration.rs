//! Registers a package once, however often it is submitted and wherever a run is cut short.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use aws_sdk_cloudformation::{
    operation::describe_type::DescribeTypeOutput,
    types::{LoggingConfig, RegistrationStatus, RegistryType},
};
use serde_json::json;

use super::{
    Registry, VERSION_CAP, reason,
    receipt::{Outcome, Receipt, ReceiptFile},
};
use crate::{aws::Backoff, hash::sha256, output};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// As long as AWS's own waiter waits.
const PATIENCE: Duration = Duration::from_secs(60 * 60);

/// An uploaded package, and the settings to register it with.
pub struct Registration {
    /// `s3://BUCKET/KEY`.
    pub package_url: String,
    pub package_sha256: String,
    pub execution_role_arn: Option<String>,
    pub log_role_arn: String,
    pub log_group: String,
}

/// The version that holds a package.
pub struct Registered {
    pub arn: String,
    pub version: String,
    /// False if an earlier run had already finished registering it.
    pub is_new: bool,
}

enum Ending {
    Complete {
        version: String,
    },
    Failed {
        reason: String,
    },
    /// The registry does not know the token, or no longer.
    Unknown {
        reason: String,
    },
}

impl Registry {
    /// Gives the version that holds this package with these settings, and registers one if there is none.
    pub async fn register(&self, registration: Registration) -> Result<Registered> {
        let Registration { package_url, package_sha256, execution_role_arn, log_role_arn, log_group } = &registration;
        let target = [&self.account, &self.region, &self.type_name];
        let fingerprint =
            sha256(json!([target, package_sha256, execution_role_arn, log_role_arn, log_group]).to_string());
        let file = ReceiptFile::beside(&self.s3, &self.account, package_url, &fingerprint)?;

        let earlier = file.read().await?;
        if let Some(receipt) = &earlier
            && let Some(registered) = self.resume(&registration, receipt, &file).await?
        {
            return Ok(registered);
        }

        // A run that was cut short before it wrote its receipt sends the same token again, and so gets the same
        // registration. Once an attempt is on the receipt and has come to nothing, the token moves on.
        let spent = earlier.map(|receipt| receipt.registration_token);
        let client_token = sha256(json!([fingerprint, package_url, spent]).to_string());
        self.wait_for_others().await?;
        output::status("Registering", self);
        let token = match self.start(&registration, client_token).await {
            Ok(token) => token,
            Err(error) => return Err(self.refusal(error).await),
        };
        file.write(&Receipt { registration_token: token.clone(), outcome: None }).await?;
        match self.wait(&token).await? {
            Ending::Complete { version } => {
                let described = self.describe(Some(&version)).await?;
                let gone = || format!("version {version} of {self} was registered and is now gone; submit again");
                record(&file, &token, &version, described.with_context(gone)?).await
            }
            Ending::Failed { reason } | Ending::Unknown { reason } => Err(self.refusal(anyhow!(reason)).await),
        }
    }

    /// The version that an earlier attempt led to, if the registry still has it.
    async fn resume(
        &self,
        registration: &Registration,
        receipt: &Receipt,
        file: &ReceiptFile<'_>,
    ) -> Result<Option<Registered>> {
        let token = &receipt.registration_token;
        let version = match &receipt.outcome {
            Some(outcome) => outcome.version.clone(),
            None => match self.wait(token).await? {
                Ending::Complete { version } => version,
                Ending::Failed { reason } | Ending::Unknown { reason } => {
                    output::status("Retrying", format!("after an attempt that ended with: {reason}"));
                    return Ok(None);
                }
            },
        };
        let described = self.describe(Some(&version)).await?.filter(|it| registration.has_settings_of(it));
        match (described, &receipt.outcome) {
            (Some(described), None) => record(file, token, &version, described).await.map(Some),
            (Some(described), Some(outcome)) if outcome.created == created(&described) => {
                Ok(Some(Registered { arn: arn(described)?, version, is_new: false }))
            }
            _ => Ok(None),
        }
    }

    /// Lets registrations that are under way end first, so that versions are numbered in the order of submission.
    async fn wait_for_others(&self) -> Result<()> {
        let request = self.client.list_type_registrations().r#type(RegistryType::Resource).type_name(&self.type_name);
        let request = request.registration_status_filter(RegistrationStatus::InProgress);
        let pages = match request.into_paginator().send().try_collect().await {
            Ok(pages) => pages,
            // The only error that this call could give for a type that was never registered.
            Err(error) if error.as_service_error().is_some_and(|it| it.is_cfn_registry_exception()) => Vec::new(),
            Err(error) => return Err(reason(error).context(format!("cannot list the registrations of {self}"))),
        };
        for token in pages.iter().flat_map(|page| page.registration_token_list()) {
            output::status("Waiting", format!("for registration {token}, which is under way"));
            self.wait(token).await?;
        }
        Ok(())
    }

    async fn start(&self, registration: &Registration, client_token: String) -> Result<String> {
        let request = (self.client.register_type().r#type(RegistryType::Resource).type_name(&self.type_name))
            .schema_handler_package(&registration.package_url)
            .set_execution_role_arn(registration.execution_role_arn.clone())
            .logging_config(registration.logging())
            .client_request_token(client_token);
        request.send().await.map_err(reason)?.registration_token.context("the registry gave no registration token")
    }

    async fn wait(&self, token: &str) -> Result<Ending> {
        let (started, mut backoff, mut shown) = (Instant::now(), Backoff::starting_at(FIRST_PAUSE), String::new());
        loop {
            let seen = match self.client.describe_type_registration().registration_token(token).send().await {
                Ok(seen) => seen,
                Err(error) if error.as_service_error().is_some_and(|it| it.is_cfn_registry_exception()) => {
                    return Ok(Ending::Unknown { reason: reason(error).to_string() });
                }
                Err(error) => {
                    return Err(reason(error).context(format!("lost sight of registration {token}; submit again")));
                }
            };
            let description = seen.description().unwrap_or("the registry gave no description");
            match seen.progress_status() {
                Some(RegistrationStatus::Complete) => {
                    let version = seen.type_version_arn().and_then(|arn| arn.rsplit('/').next());
                    return Ok(Ending::Complete { version: version.context("the registry named no version")?.into() });
                }
                Some(RegistrationStatus::Failed) => return Ok(Ending::Failed { reason: description.into() }),
                _ if description == shown => {}
                _ => {
                    output::status("Waiting", description);
                    shown = description.into();
                }
            }
            ensure!(started.elapsed() < PATIENCE, "registration {token} is still under way; submit again to wait on");
            backoff.pause().await;
        }
    }

    /// The cap is not checked beforehand, because an account's quota can be higher.
    async fn refusal(&self, reason: anyhow::Error) -> anyhow::Error {
        let refusal = reason.context(format!("cannot register {}", self.type_name));
        match self.versions().await {
            Ok(versions) if versions.len() >= VERSION_CAP => anyhow!(
                "{refusal:#}\nIt has {} versions, and the usual cap is {VERSION_CAP}. To make room, run \
                 this with the same profile: `cargo cfn versions prune --type-name {} --region {}`",
                versions.len(),
                self.type_name,
                self.region
            ),
            _ => refusal,
        }
    }
}

impl Registration {
    fn logging(&self) -> LoggingConfig {
        LoggingConfig::builder().log_role_arn(&self.log_role_arn).log_group_name(&self.log_group).build()
    }

    fn has_settings_of(&self, version: &DescribeTypeOutput) -> bool {
        version.execution_role_arn == self.execution_role_arn && version.logging_config == Some(self.logging())
    }
}

/// Notes the version itself, which outlasts the registry's memory of the registration.
async fn record(
    file: &ReceiptFile<'_>,
    token: &str,
    version: &str,
    described: DescribeTypeOutput,
) -> Result<Registered> {
    let outcome = Outcome { version: version.into(), created: created(&described) };
    file.write(&Receipt { registration_token: token.into(), outcome: Some(outcome) }).await?;
    Ok(Registered { arn: arn(described)?, version: version.into(), is_new: true })
}

fn created(version: &DescribeTypeOutput) -> Option<i64> {
    version.time_created.map(|time| time.secs())
}

fn arn(version: DescribeTypeOutput) -> Result<String> {
    version.arn.context("the registry gave the version no ARN")
}
