//! Where resources are listed and read: the local handler, or the Cloud Control API.

use anyhow::{Context, Result, anyhow, bail};
use aws_sdk_cloudcontrol::{Client, error::ProvideErrorMetadata, types::ResourceDescription};
use cfn_resource_schema::{Action, ErrorCode, Identifier, Schema};
use cfn_resource_testkit::{Driver, ProgressEvent, Request, Status};
use serde_json::{Value, json};

pub enum Source<'a> {
    Handler(Driver<'a>),
    CloudControl(Client),
}

/// What Read says of an identifier.
pub enum Answer {
    Found(Value),
    NotFound,
    /// Nothing could have that identifier, for this reason.
    Invalid(String),
}

impl Source<'_> {
    /// The primary identifier of every resource.
    pub async fn list(&self, schema: &Schema) -> Result<Vec<Identifier>> {
        let ids: Option<Vec<Identifier>> = match self {
            Self::Handler(driver) => {
                let event = operate(driver, Action::List, json!({})).await?;
                if event.status != Status::Success {
                    bail!("{}", driver.host().redact(&event.to_string()));
                }
                event.models().iter().map(|model| schema.identify(model)).collect()
            }
            Self::CloudControl(client) => {
                let pages = client.list_resources().type_name(schema.type_name()).into_paginator();
                let listed = pages.items().send().try_collect().await?;
                let identify = |listed: &ResourceDescription| {
                    let in_model = model_in(schema, listed).ok().and_then(|model| schema.identify(&model));
                    in_model.or_else(|| schema.parse_physical_id(listed.identifier()?))
                };
                listed.iter().map(identify).collect()
            }
        };
        ids.context("List gave a resource without its primary identifier")
    }

    pub async fn read(&self, schema: &Schema, id: &Identifier) -> Result<Answer> {
        match self {
            Self::Handler(driver) => {
                let event = operate(driver, Action::Read, schema.model_of(id)).await?;
                let said = || driver.host().redact(&event.to_string());
                match (event.status, event.model(), event.error_code()) {
                    (Status::Success, Some(model), _) => Ok(Answer::Found(model.clone())),
                    (_, _, Some(ErrorCode::NotFound)) => Ok(Answer::NotFound),
                    (_, _, Some(ErrorCode::InvalidRequest)) => Ok(Answer::Invalid(said())),
                    _ => bail!("{}", said()),
                }
            }
            Self::CloudControl(client) => {
                let get = client.get_resource().type_name(schema.type_name()).identifier(spelling(schema, id));
                match get.send().await {
                    Ok(got) => {
                        model_in(schema, got.resource_description().context("the answer is empty")?).map(Answer::Found)
                    }
                    Err(error) => match error.code() {
                        Some("ResourceNotFoundException") => Ok(Answer::NotFound),
                        Some("InvalidRequestException" | "ValidationException") => {
                            Ok(Answer::Invalid(error.message().unwrap_or_default().into()))
                        }
                        _ => Err(error.into()),
                    },
                }
            }
        }
    }
}

async fn operate(driver: &Driver<'_>, action: Action, model: Value) -> Result<ProgressEvent> {
    let operation = driver.run(Request::new(action, model).through_cloud_control()).await?;
    operation.conclusion().cloned().map_err(|error| anyhow!(driver.host().redact(&error.to_string())))
}

fn model_in(schema: &Schema, description: &ResourceDescription) -> Result<Value> {
    let properties = description.properties().context("the answer has no properties")?;
    let mut model = Value::Object(serde_json::from_str(properties).context("the properties are no JSON object")?);
    schema.coerce(&mut model);
    Ok(model)
}

/// Cloud Control takes any identifier as JSON, and a primary one also as its parts joined by `|`.
fn spelling(schema: &Schema, id: &Identifier) -> String {
    let joined = id.to_string();
    let is_clear = id.is_primary() && joined == id.to_physical_id() && !joined.starts_with('{');
    if is_clear { joined } else { schema.model_of(id).to_string() }
}
