//! What became of a package, noted beside it in S3, because the registry keeps no hash of what it was given.

use anyhow::{Context, Result};
use aws_sdk_s3::{Client, error::ProvideErrorMetadata};
use serde::{Deserialize, Serialize};

use super::reason;

/// The latest attempt to register one package with one set of settings. It is a lead to check, never proof.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub registration_token: String,
    /// Absent until the registration is seen to complete.
    pub outcome: Option<Outcome>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub version: String,
    /// In seconds since 1970. It tells the version from a later one with the same number.
    pub created: Option<i64>,
}

/// The object that holds a receipt.
pub struct ReceiptFile<'a> {
    s3: &'a Client,
    owner: &'a str,
    bucket: &'a str,
    key: String,
}

impl<'a> ReceiptFile<'a> {
    pub fn beside(s3: &'a Client, owner: &'a str, package_url: &'a str, fingerprint: &str) -> Result<Self> {
        let location = package_url.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
        let (bucket, package) = location.with_context(|| format!("{package_url} is not an s3://BUCKET/KEY URL"))?;
        let folder = package.trim_end_matches(|character| character != '/');
        Ok(Self { s3, owner, bucket, key: format!("{folder}receipts/{fingerprint}.json") })
    }

    pub async fn read(&self) -> Result<Option<Receipt>> {
        let unreadable = || format!("cannot read {}", self.url());
        let request = self.s3.get_object().bucket(self.bucket).key(&self.key).expected_bucket_owner(self.owner);
        let object = match request.send().await {
            Ok(object) => object,
            // S3 admits that an object is missing only to those who may list the bucket.
            Err(error) if matches!(error.code(), Some("NoSuchKey" | "AccessDenied")) => return Ok(None),
            Err(error) => return Err(reason(error).context(unreadable())),
        };
        let bytes = object.body.collect().await.with_context(unreadable)?.to_vec();
        serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged; delete it and submit again", self.url()))
    }

    pub async fn write(&self, receipt: &Receipt) -> Result<()> {
        let request = self.s3.put_object().bucket(self.bucket).key(&self.key).expected_bucket_owner(self.owner);
        let written = request.content_type("application/json").body(serde_json::to_vec(receipt)?.into()).send().await;
        written.map(drop).map_err(reason).with_context(|| format!("cannot write {}", self.url()))
    }

    fn url(&self) -> String {
        format!("s3://{}/{}", self.bucket, self.key)
    }
}
