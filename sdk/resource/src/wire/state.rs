//! The callback context: where an operation stands between two invocations. Times are milliseconds since the epoch.

mod format_1;

use cfn_resource_schema::{Action, Identifier, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Result, mark::Mark};

const FORMAT: u32 = 2;

/// What an operation does next. A `callback` is what the handler passed to `Progress::wait`, as JSON text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Stage {
    /// There is no identifier yet, so there can be no callback.
    #[default]
    Begin,

    /// Create has its resource, and the store does not know yet.
    Binding { id: Identifier, is_adopted: bool, then: Box<Stage> },
    /// Call `create`, for a resource that is known to be this operation's.
    Creating { id: Identifier, callback: Option<String> },
    /// `create` was interrupted after the resource came to exist, or the resource is adopted. Do what is left.
    Finishing { id: Identifier, callback: Option<String>, patience: Patience },

    /// Update or Delete waits for its turn at the record.
    Queued { id: Identifier },
    /// Update or Delete wants a read that it can act on. `is_unsettled` says that the operation before it stopped
    /// half-way, so that no read will do before `trust_at`.
    Looking { id: Identifier, is_unsettled: bool },
    /// Call `update`. `have` is what Read saw first, for a type whose context is the truth.
    Updating { id: Identifier, callback: Option<String>, have: Option<Value> },
    /// Call `delete`, likewise, for the resource that has `mark`.
    Deleting { id: Identifier, callback: Option<String>, have: Option<Value>, mark: Option<Mark> },

    /// `create` or `update` is done. Wait until Read agrees.
    Settling { id: Identifier, patience: Patience },
    /// `delete` is done. Wait until Read no longer finds the resource, which had `mark`. `missed` is the
    /// handler's message if it found nothing to delete.
    Confirming { id: Identifier, since: u64, mark: Option<Mark>, missed: Option<String> },
}

impl Stage {
    pub(crate) fn id(&self) -> Option<&Identifier> {
        match self {
            Self::Begin => None,
            Self::Binding { id, .. }
            | Self::Creating { id, .. }
            | Self::Finishing { id, .. }
            | Self::Queued { id }
            | Self::Looking { id, .. }
            | Self::Updating { id, .. }
            | Self::Deleting { id, .. }
            | Self::Settling { id, .. }
            | Self::Confirming { id, .. } => Some(id),
        }
    }
}

/// How long an operation has waited for Read to show what it asked for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Patience {
    pub(crate) since: u64,
    /// From when `SETTLE_WITHIN` counts: the last time that the resource was pending. `None` if the handler called
    /// `cx.pending`, which gives it the operation's whole timeout.
    pub(crate) differing_since: Option<u64>,
}

impl Patience {
    pub(crate) fn new(now: u64) -> Self {
        Self { since: now, differing_since: Some(now) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    pub(crate) stage: Stage,
    pub(crate) started: u64,
    /// Before this, a read may still show the past.
    pub(crate) trust_at: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) failing_since: Option<u64>,
}

impl State {
    pub(crate) fn decode(context: &Value, schema: &Schema, action: Action, now: u64) -> Result<Self> {
        if context.is_null() || context.as_object().is_some_and(serde_json::Map::is_empty) {
            return Ok(Self { started: now, ..Self::default() });
        }
        let text = context["state"].as_str().unwrap_or_default();
        let state = match context["format"].as_str().and_then(|format| format.parse().ok()) {
            Some(1) => format_1::decode(text, action, now),
            Some(FORMAT) => serde_json::from_str::<Self>(text).ok().filter(|state| state.stage.id().is_some()),
            Some(newer) if newer > FORMAT => {
                return Err(Error::internal(
                    "a newer version of this resource type began the operation; make it the default again",
                ));
            }
            _ => None,
        };
        // A failure reports this identifier, and a rollback then deletes by it.
        let is_whole = |id: &Identifier| schema.identify(&schema.model_of(id)).as_ref() == Some(id);
        state.filter(|state| state.stage.id().is_none_or(is_whole)).ok_or_else(foreign)
    }

    /// Only strings, which come back the same whether or not CloudFormation stringifies the context.
    pub(crate) fn encode(&self) -> Result<Value> {
        Ok(json!({ "format": FORMAT.to_string(), "state": serde_json::to_string(self)? }))
    }
}

pub(crate) fn foreign() -> Error {
    Error::invalid("callbackContext is not one that this resource type gave out")
}
