//! One resource type in the CloudFormation registry of an account and region.

mod receipt;
mod registration;

use std::error::Error;

use anyhow::{Context, Result, anyhow, ensure};
use aws_sdk_cloudformation::{
    Client,
    error::ProvideErrorMetadata,
    operation::describe_type::DescribeTypeOutput,
    types::{DeprecatedStatus, RegistryType, ThirdPartyType},
};
use aws_smithy_types::DateTime;
use cfn_resource_schema::lint;
use serde_json::Value;

pub use self::registration::Registration;
use crate::{aws::Session, lint::show_findings, output};

/// How many versions the registry holds at a time, unless the account's quota was raised.
pub const VERSION_CAP: usize = 50;
/// Polling and pruning make many calls in a row, and one that is throttled should not end the command.
const MIN_ATTEMPTS: u32 = 6;

pub struct Registry {
    client: Client,
    s3: aws_sdk_s3::Client,
    account: String,
    region: String,
    type_name: String,
}

/// A version that has not been deregistered.
pub struct Version {
    pub id: String,
    pub created: Option<DateTime>,
    pub is_default: bool,
}

impl Registry {
    pub fn new(session: &Session, type_name: &str) -> Self {
        Self {
            client: Client::new(&session.config_with_attempts(MIN_ATTEMPTS)),
            s3: aws_sdk_s3::Client::new(&session.config),
            account: session.account.clone(),
            region: session.region.clone(),
            type_name: type_name.into(),
        }
    }

    /// Has stacks use another version, unless its schema would break them.
    pub async fn switch_to(&self, version: &str, allow_breaking: bool) -> Result<()> {
        let described = self.describe(Some(version)).await?;
        let described = described.with_context(|| format!("{self} has no version {version}"))?;
        self.check_against_default(&schema_of(&described)?, allow_breaking).await?;
        self.set_default(version).await
    }

    /// Sets the type configuration, which all versions share. An error may quote it, so the caller redacts that.
    pub async fn configure(&self, configuration: &Value) -> Result<()> {
        let request = self.client.set_type_configuration().r#type(ThirdPartyType::Resource).type_name(&self.type_name);
        let request = request.configuration_alias("default").configuration(configuration.to_string());
        request.send().await.map_err(reason).context("the registry did not take the configuration")?;
        output::status("Configured", self);
        Ok(())
    }

    /// Every version, oldest first. There is none if the type is not registered.
    pub async fn versions(&self) -> Result<Vec<Version>> {
        // ListTypeVersions has no error of its own for an unknown type.
        if self.describe(None).await?.is_none() {
            return Ok(Vec::new());
        }
        let request = self.client.list_type_versions().r#type(RegistryType::Resource).type_name(&self.type_name);
        let pages = request.deprecated_status(DeprecatedStatus::Live).into_paginator().send().try_collect().await;
        let pages = pages.map_err(reason).with_context(|| format!("cannot list the versions of {self}"))?;
        let mut versions = Vec::new();
        for summary in pages.into_iter().flat_map(|page| page.type_version_summaries.unwrap_or_default()) {
            let id = summary.version_id.context("the registry listed a version without an ID")?;
            let is_default = summary.is_default_version == Some(true);
            versions.push(Version { id, created: summary.time_created, is_default });
        }
        versions.sort_by_key(|version| (version.created, version.id.clone()));
        Ok(versions)
    }

    /// Deregisters a version for good, unless it is the default by now.
    pub async fn remove(&self, version: &str) -> Result<()> {
        let Some(described) = self.describe(Some(version)).await? else {
            output::status("Skipped", format!("version {version}, which is already gone"));
            return Ok(());
        };
        // The registry refuses to remove the default only while there are others. After that, it removes the type.
        if described.is_default_version.context("the registry did not say whether the version is the default")? {
            output::status("Kept", format!("version {version}, which has become the default"));
            return Ok(());
        }
        let request = self.client.deregister_type().r#type(RegistryType::Resource).type_name(&self.type_name);
        let removed = request.version_id(version).send().await;
        removed.map_err(reason).with_context(|| format!("cannot remove version {version} of {self}"))?;
        output::status("Removed", format!("version {version}"));
        Ok(())
    }

    /// Has stacks use this version.
    pub async fn set_default(&self, version: &str) -> Result<()> {
        let request = self.client.set_type_default_version().r#type(RegistryType::Resource).type_name(&self.type_name);
        let set = request.version_id(version).send().await;
        set.map_err(reason).with_context(|| format!("cannot make version {version} the default of {self}"))?;
        output::status("Default", format!("is version {version} of {self}"));
        Ok(())
    }

    /// Shows what `schema` would do to the stacks that use the default version, and refuses to break them.
    pub async fn check_against_default(&self, schema: &Value, allow_breaking: bool) -> Result<()> {
        let Some(default) = self.describe(None).await? else { return Ok(()) };
        let is_breaking = show_findings(&lint::against(&schema_of(&default)?, schema));
        ensure!(
            allow_breaking || !is_breaking,
            "this schema would break stacks that use the default version of {}; \
             pass --allow-breaking if no stack depends on what changed",
            self.type_name
        );
        Ok(())
    }

    /// A version, or else the default one. What was deregistered counts as absent.
    async fn describe(&self, version: Option<&str>) -> Result<Option<DescribeTypeOutput>> {
        let request = self.client.describe_type().r#type(RegistryType::Resource).type_name(&self.type_name);
        match request.set_version_id(version.map(Into::into)).send().await {
            Ok(found) => Ok((found.deprecated_status != Some(DeprecatedStatus::Deprecated)).then_some(found)),
            Err(error) if error.as_service_error().is_some_and(|it| it.is_type_not_found_exception()) => Ok(None),
            Err(error) => Err(reason(error).context(format!("cannot look up {self}"))),
        }
    }
}

impl std::fmt::Display for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.type_name, self.region)
    }
}

fn schema_of(described: &DescribeTypeOutput) -> Result<Value> {
    let text = described.schema().context("the registry returned no schema")?;
    serde_json::from_str(text).context("the registry returned a schema that is not JSON")
}

/// What the service said, without the SDK's wrapping, or else why it could not be asked.
fn reason(error: impl ProvideErrorMetadata + Error + Send + Sync + 'static) -> anyhow::Error {
    match error.code().zip(error.message()) {
        Some((code, message)) => anyhow!("{message} ({code})"),
        None => error.into(),
    }
}
