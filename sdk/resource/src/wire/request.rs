//! Reads an event. Null and absent are alike, and unknown keys are ignored.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use cfn_resource_schema::Action;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Result};

/// Lambda's limit on a payload.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 6 << 20;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Credentials {
    pub(crate) access_key_id: Option<String>,
    pub(crate) secret_access_key: Option<String>,
    pub(crate) session_token: Option<String>,
}

impl Credentials {
    pub(crate) fn for_signing(&self) -> Option<aws_credential_types::Credentials> {
        let (key, secret) = (self.access_key_id.as_ref()?, self.secret_access_key.as_ref()?);
        Some(aws_credential_types::Credentials::new(key, secret, self.session_token.clone(), None, "event"))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &str> {
        [&self.access_key_id, &self.secret_access_key, &self.session_token].into_iter().flatten().map(String::as_str)
    }
}

/// One event, whichever envelope it came in. It has no `Debug`, so that it cannot be logged.
pub(crate) struct Request {
    pub(crate) action: Action,
    pub(crate) token: String,
    pub(crate) account: String,
    pub(crate) region: String,
    pub(crate) stack_id: Option<String>,
    pub(crate) callback_context: Value,
    pub(crate) next_token: Option<String>,
    pub(crate) rollback: Option<bool>,
    /// For a Delete: it undoes a Create whose answer the stack never took, and the stack has no earlier resource
    /// under this logical ID. Only the events of a custom resource can say so.
    pub(crate) cancels_create: bool,
    pub(crate) data: RequestData,
    /// From `cargo cfn context`, and honoured only under a local host.
    pub(crate) command: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RequestData {
    pub(crate) resource_properties: Value,
    pub(crate) previous_resource_properties: Value,
    pub(crate) type_configuration: Value,
    pub(crate) stack_tags: Value,
    pub(crate) previous_stack_tags: Value,
    pub(crate) logical_resource_id: Option<String>,
    pub(crate) caller_credentials: Option<Credentials>,
    pub(crate) provider_credentials: Option<Credentials>,
    pub(crate) provider_log_group_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Envelope {
    action: Option<String>,
    bearer_token: Option<String>,
    aws_account_id: Option<String>,
    region: Option<String>,
    stack_id: Option<String>,
    callback_context: Value,
    next_token: Option<String>,
    rollback: Value,
    request_data: Option<RequestData>,
    context_command: Value,

    #[serde(rename = "__COMPRESSED__")]
    compressed: Option<String>,

    // The envelope of a test entrypoint, which people run by hand.
    request: Option<TestRequest>,
    credentials: Option<Credentials>,
    type_configuration: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct TestRequest {
    client_request_token: Option<String>,
    desired_resource_state: Value,
    previous_resource_state: Value,
    type_configuration: Value,
    desired_resource_tags: Value,
    previous_resource_tags: Value,
    logical_resource_identifier: Option<String>,
    aws_account_id: Option<String>,
    region: Option<String>,
    stack_id: Option<String>,
    next_token: Option<String>,
}

impl Request {
    pub(crate) fn parse(event: &str) -> Result<Self> {
        let mut envelope: Envelope = parse(event)?;
        if let Some(compressed) = &envelope.compressed {
            envelope =
                parse(&decompress(compressed).ok_or_else(|| malformed("`__COMPRESSED__` is not gzip in base64"))?)?;
        }
        if let (None, Some(test)) = (&envelope.request_data, envelope.request.take()) {
            envelope = envelope.with_test_request(test);
        }

        let action = envelope.action.ok_or_else(|| malformed("it has no `action`"))?;
        let action: Action = action.parse().map_err(|expected| malformed(&format!("`action`: {expected}")))?;
        let present = |text: Option<String>| text.filter(|text| !text.is_empty());
        let token = present(envelope.bearer_token);
        if token.is_none() && action.mutates() {
            return Err(malformed("it has no `bearerToken`"));
        }
        Ok(Self {
            action,
            token: token.unwrap_or_default(),
            account: envelope.aws_account_id.unwrap_or_default(),
            region: envelope.region.unwrap_or_default(),
            stack_id: present(envelope.stack_id),
            callback_context: envelope.callback_context,
            command: envelope.context_command,
            next_token: present(envelope.next_token),
            rollback: envelope.rollback.as_bool().or_else(|| envelope.rollback.as_str()?.parse().ok()),
            cancels_create: false,
            data: envelope.request_data.ok_or_else(|| malformed("it has no `requestData`"))?,
        })
    }
}

impl Envelope {
    fn with_test_request(self, test: TestRequest) -> Self {
        let type_configuration =
            if test.type_configuration.is_null() { self.type_configuration } else { test.type_configuration };
        Self {
            action: self.action,
            bearer_token: test.client_request_token,
            aws_account_id: test.aws_account_id,
            region: test.region.or(self.region),
            stack_id: test.stack_id,
            callback_context: self.callback_context,
            next_token: test.next_token,
            request_data: Some(RequestData {
                resource_properties: test.desired_resource_state,
                previous_resource_properties: test.previous_resource_state,
                type_configuration,
                stack_tags: test.desired_resource_tags,
                previous_stack_tags: test.previous_resource_tags,
                logical_resource_id: test.logical_resource_identifier,
                caller_credentials: self.credentials,
                ..RequestData::default()
            }),
            ..Self::default()
        }
    }
}

pub(crate) fn malformed(why: &str) -> Error {
    Error::invalid(format!("the event is not a CloudFormation resource request: {why}"))
}

fn parse<T: DeserializeOwned>(event: &str) -> Result<T> {
    if event.len() > MAX_PAYLOAD_BYTES {
        return Err(malformed("it is larger than 6 MB"));
    }
    if !event.trim_start().starts_with('{') {
        return Err(malformed("it is not a JSON object"));
    }
    serde_json::from_str(event).map_err(|error| {
        if !error.is_data() {
            return malformed(&error.to_string());
        }
        // Serde's message would quote the value.
        let again = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(event));
        malformed(&format!("`{}` has the wrong type", again.err().map(|e| e.path().to_string()).unwrap_or_default()))
    })
}

/// Stops just past the limit, which the caller then reports.
fn decompress(base64: &str) -> Option<String> {
    let gzip = BASE64_STANDARD.decode(base64).ok()?;
    std::io::read_to_string(flate2::read::GzDecoder::new(&gzip[..]).take(MAX_PAYLOAD_BYTES as u64 + 1)).ok()
}
