//! Reads a custom resource's event.

use std::time::Duration;

use cfn_resource_schema::{Action, Schema};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{Error, Result, call::digest};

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
        format!("nothing-was-created-{}", digest(&[&self.stack_id, &self.logical_resource_id]))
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
