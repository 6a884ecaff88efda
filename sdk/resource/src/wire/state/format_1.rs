//! Opens the callback context of an operation that began under format 1.

use cfn_resource_schema::{Action, Identifier};
use serde::Deserialize;
use serde_json::Value;

use super::{Patience, Stage, State};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Phase {
    Begin,
    Checked,
    Act,
    Recover,
    Settle,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    phase: Phase,
    started: u64,
    id: Identifier,
    #[serde(default)]
    unbound: bool,
    #[serde(default)]
    adopting: bool,
    failing_since: Option<u64>,
    settling_since: Option<u64>,
    differing_since: Option<u64>,
    callback: Option<String>,
    have: Option<Value>,
}

pub(super) fn decode(text: &str, action: Action, now: u64) -> Option<State> {
    let old: Stored = serde_json::from_str(text).ok()?;
    let (id, callback, have) = (old.id.clone(), old.callback, old.have);
    let since = old.settling_since.unwrap_or(now);
    let patience = Patience { since, differing_since: old.differing_since.or(Some(now)) };
    let mut stage = match (action, old.phase) {
        // It had seen the name free, which proves nothing about what has that name now.
        (Action::Create, Phase::Begin | Phase::Checked) => Stage::Begin,
        (Action::Create, Phase::Act) => Stage::Creating { id, callback },
        (Action::Create, Phase::Recover) => Stage::Finishing { id, callback, patience },
        (Action::Update, Phase::Act) => Stage::Updating { id, callback, have },
        (Action::Delete, Phase::Act) => Stage::Deleting { id, callback, have, mark: None },
        (Action::Delete, Phase::Settle) => Stage::Confirming { id, since, mark: None, missed: None },
        (_, Phase::Settle) => Stage::Settling { id, patience },
        (_, Phase::Begin) => Stage::Queued { id },
        _ => return None,
    };
    if old.unbound {
        stage = Stage::Binding { id: old.id, is_adopted: old.adopting, then: Box::new(stage) };
    }
    Some(State { stage, started: old.started, trust_at: now, failing_since: old.failing_since })
}
