//! Puts a package or a template in a bucket, under the hash of its content.

use anyhow::{Context, Result};
use aws_sdk_s3::{Client, types::ChecksumMode};
use aws_smithy_types::base64;
use cfn_resource_schema::Schema;
use sha2::{Digest, Sha256};

use super::Session;
use crate::{hash::sha256, output};

pub struct Object<'a> {
    pub bytes: &'a [u8],
    pub sha256: String,
    pub key: String,
}

impl<'a> Object<'a> {
    pub fn new(schema: &Schema, bytes: &'a [u8], extension: &str) -> Self {
        let sha256 = sha256(bytes);
        Self { bytes, key: format!("{}/{sha256}.{extension}", schema.file_stem()), sha256 }
    }

    /// Gives the object's `s3://` URL. The bucket must be the session's account's own.
    pub async fn upload(&self, session: &Session, bucket: &str) -> Result<String> {
        let (s3, url) = (Client::new(&session.config), format!("s3://{bucket}/{}", self.key));
        let checksum = base64::encode(Sha256::digest(self.bytes));
        let head = s3.head_object().bucket(bucket).key(&self.key).expected_bucket_owner(&session.account);
        // The answer to HEAD has no body, so any error is left for the upload to explain.
        let present = head.checksum_mode(ChecksumMode::Enabled).send().await;
        if present.is_ok_and(|object| object.checksum_sha256() == Some(&checksum)) {
            output::status("Unchanged", &url);
            return Ok(url);
        }
        output::status("Uploading", format!("{url} ({})", indicatif::HumanBytes(self.bytes.len() as u64)));
        let put = s3.put_object().bucket(bucket).key(&self.key).expected_bucket_owner(&session.account);
        put.checksum_sha256(checksum).body(self.bytes.to_vec().into()).send().await.with_context(|| {
            format!(
                "cannot upload to the bucket {bucket}, which must be in account {} and {}",
                session.account, session.region
            )
        })?;
        Ok(url)
    }
}
