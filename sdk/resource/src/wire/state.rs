//! The callback context: where an operation stands between two invocations.

use cfn_resource_schema::{Identifier, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Result};

const FORMAT: u32 = 1;

/// What the next invocation does first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Phase {
    /// Nothing has been done.
    #[default]
    Begin,
    /// Create has seen that the chosen name is free.
    Checked,
    /// Call the operation's own handler.
    Act,
    /// Create was interrupted after the resource came to exist; finish it.
    Recover,
    /// The handler is done; wait until Read agrees.
    Settle,
}

/// Times are milliseconds since the epoch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct State {
    pub(crate) phase: Phase,
    pub(crate) started: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<Identifier>,
    /// Create knows the identifier, and the store does not yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unbound: bool,
    /// Create did not make its resource.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) adopting: bool,
    /// A call has failed that may have taken effect all the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failing_since: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) settling_since: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) differing_since: Option<u64>,
    /// The author's value, as JSON text: `()` is null, which must differ from none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) callback: Option<String>,
    /// What Read saw first, for a type whose context is the truth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) have: Option<Value>,
}

impl State {
    pub(crate) fn decode(context: &Value, schema: &Schema, now: u64) -> Result<Self> {
        if context.is_null() || context.as_object().is_some_and(serde_json::Map::is_empty) {
            return Ok(Self { started: now, ..Self::default() });
        }
        let foreign = || Error::invalid("callbackContext is not one that this resource type gave out");
        let format: u32 = context["format"].as_str().and_then(|format| format.parse().ok()).ok_or_else(foreign)?;
        if format > FORMAT {
            return Err(Error::internal(
                "a newer version of this resource type began the operation; make it the default again",
            ));
        }
        let state = context["state"].as_str().and_then(|state| serde_json::from_str::<Self>(state).ok());
        // A failure reports this identifier, and a rollback then deletes by it.
        let is_whole = |id: &Identifier| schema.identify(&schema.model_of(id)).as_ref() == Some(id);
        state.filter(|state| state.id.as_ref().is_some_and(is_whole)).ok_or_else(foreign)
    }

    /// Whether Create has a chosen identifier, and surely no resource under it.
    pub(crate) fn has_made_nothing(&self) -> bool {
        self.phase == Phase::Checked && !self.uncertain
    }

    /// Only strings, which come back the same whether or not CloudFormation stringifies the context.
    pub(crate) fn encode(&self) -> Result<Value> {
        Ok(json!({ "format": FORMAT.to_string(), "state": serde_json::to_string(self)? }))
    }
}
