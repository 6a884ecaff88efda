//! Reads a custom resource's event.

use std::time::Duration;

use cfn_resource_schema::{Action, NOTHING_MADE, Schema};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{Error, Result, digest::digest};

/// Only what an answer needs is read at first, so that whatever else is wrong can be answered.
///
/// It has no `Debug`: the properties hold secrets, and anyone with the URL can answer.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Event {
    #[serde(rename = "ResponseURL")]
    pub(super) response_url: String,
    pub(super) stack_id: String,
    pub(super) request_id: String,
    pub(super) logical_resource_id: String,
    pub(super) physical_resource_id: Option<String>,
    request_type: Option<String>,
    resource_properties: Option<Box<RawValue>>,
    old_resource_properties: Option<Box<RawValue>>,
}

/// The properties that are CloudFormation's own.
const TOKEN: &str = "ServiceToken";
const TIMEOUT: &str = "ServiceTimeout";

impl Event {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub(super) fn action(&self) -> Result<Action> {
        match self.request_type.as_deref() {
            Some("Create") => Ok(Action::Create),
            Some("Update") => Ok(Action::Update),
            Some("Delete") => Ok(Action::Delete),
            _ => Err(Error::invalid("RequestType must be Create, Update or Delete")),
        }
    }

    /// The physical ID of a Create that made nothing. It is this resource's own, so no real name is taken for it.
    pub(super) fn marker(&self) -> String {
        format!("{NOTHING_MADE}{}", digest(&[&self.stack_id, &self.logical_resource_id]))
    }

    /// Whether the physical ID is one that a stack makes up when it stops waiting for a Create, such as
    /// `demo-Thing-1A2B3C4D5E6F`. The stack's name and the logical ID may be cut short in it.
    pub(super) fn has_made_up_id(&self) -> bool {
        let id = self.physical_resource_id.as_deref().unwrap_or_default();
        let [suffix, logical_id, stack] = id.rsplitn(3, '-').collect::<Vec<_>>()[..] else { return false };
        let is_start_of = |part: &str, whole: &str| !part.is_empty() && whole.starts_with(part);
        (12..=13).contains(&suffix.len())
            && suffix.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && is_start_of(logical_id, &self.logical_resource_id)
            && is_start_of(stack, self.stack_id.split('/').nth(1).unwrap_or_default())
    }

    /// The region and the account.
    pub(super) fn place(&self) -> Result<(&str, &str)> {
        match self.stack_id.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, _, region, account, ..] => Ok((region, account)),
            _ => Err(Error::invalid("StackId is not an ARN")),
        }
    }

    /// How long the stack waits for an answer, if the template says.
    pub(super) fn timeout(&self) -> Option<Duration> {
        let seconds = &read(self.resource_properties.as_deref()).ok()?[TIMEOUT];
        seconds.as_u64().or_else(|| seconds.as_str()?.parse().ok()).map(Duration::from_secs)
    }

    pub(super) fn model(&self, schema: &Schema) -> Result<Value> {
        model(schema, self.resource_properties.as_deref())
    }

    pub(super) fn old_model(&self, schema: &Schema) -> Result<Value> {
        model(schema, self.old_resource_properties.as_deref())
    }
}

fn read(properties: Option<&RawValue>) -> Result<Value> {
    serde_json::from_str(properties.map_or("{}", RawValue::get))
        .map_err(|error| Error::invalid(format!("the properties cannot be read: {error}")))
}

fn model(schema: &Schema, properties: Option<&RawValue>) -> Result<Value> {
    let mut model = read(properties)?;
    let properties = model.as_object_mut().ok_or_else(|| Error::invalid("the properties are not an object"))?;
    properties.retain(|name, _| name != TOKEN && name != TIMEOUT);
    schema.coerce(&mut model);
    Ok(model)
}
