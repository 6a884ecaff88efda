//! What the store holds. `docs/context.md` describes the format, which every later version must open.

use cfn_resource_schema::{Action, Identifier};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::Stored;
use crate::Error;

/// The version of everything in this file.
pub(crate) const FORMAT: u32 = 1;

/// How many operations a record remembers, to recognise their late duplicates.
const OPERATIONS_KEPT: usize = 64;
/// A remembered failure is cut to this, as JSON, so that 64 of them leave room for the largest context.
const FAILURE_BYTES_KEPT: usize = 400;
const NAMES_KEPT: usize = 8;

pub(crate) trait Document: Serialize + DeserializeOwned {
    const PREFIX: &str;

    /// Whether it must stay until it is removed. Others expire.
    fn is_permanent(&self) -> bool;

    /// Whether it says nothing, and is removed when released.
    fn is_empty(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Standing {
    Live,
    /// Seen to be gone: a tombstone.
    Gone,
    /// Adopted and then let go. It still stands, and reads as deleted.
    Released,
}

/// One resource, under its primary identifier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub(crate) id: Vec<Value>,
    pub(crate) standing: Standing,
    /// Additional identifiers that it may have, each as a model, the likeliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) names: Vec<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Stored>,
    /// The hashed token of the Create that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) created_by: Option<String>,
    /// That Create found it, and did not make it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) adopted: bool,
    /// The latest moment at which an operation can have changed it. A record that only Read or List wrote has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed: Option<u64>,
    /// Oldest first. Only the last may go on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) operations: Vec<Logged>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Logged {
    pub(crate) token: String,
    pub(crate) action: Action,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outcome {
    Succeeded,
    Failed(Error),
}

impl Outcome {
    pub(crate) fn failed(mut error: Error) -> Self {
        error.message.truncate(error.message.floor_char_boundary(FAILURE_BYTES_KEPT));
        while Value::from(error.message.as_str()).to_string().len() > FAILURE_BYTES_KEPT {
            error.message.pop();
        }
        Self::Failed(error)
    }
}

/// Where an operation stands with a record.
pub(crate) enum Turn<'r> {
    New,
    Current,
    Finished(&'r Outcome),
    /// It never finished, and another has begun since.
    Overtaken,
}

impl Record {
    pub(crate) fn new(id: &Identifier, standing: Standing) -> Self {
        let id = id.parts.clone();
        Self {
            id,
            standing,
            names: vec![],
            context: None,
            created_by: None,
            adopted: false,
            changed: None,
            operations: vec![],
        }
    }

    pub(crate) fn identifier(&self) -> Identifier {
        Identifier { index: 0, parts: self.id.clone() }
    }

    pub(crate) fn is_live(&self) -> bool {
        self.standing == Standing::Live
    }

    pub(crate) fn is_released(&self) -> bool {
        self.standing == Standing::Released
    }

    pub(crate) fn turn(&self, token: &str) -> Turn<'_> {
        let Some(index) = self.operations.iter().position(|logged| logged.token == token) else { return Turn::New };
        match &self.operations[index].outcome {
            Some(outcome) => Turn::Finished(outcome),
            None if index + 1 == self.operations.len() => Turn::Current,
            None => Turn::Overtaken,
        }
    }

    pub(crate) fn begin(&mut self, token: &str, action: Action) {
        self.operations.drain(..(self.operations.len() + 1).saturating_sub(OPERATIONS_KEPT));
        self.operations.push(Logged { token: token.to_owned(), action, outcome: None });
    }

    /// The action of the last operation, if it has not finished.
    pub(crate) fn unfinished(&self) -> Option<Action> {
        self.operations.last().filter(|last| last.outcome.is_none()).map(|last| last.action)
    }

    pub(crate) fn finish(&mut self, outcome: Outcome) {
        if let Some(last) = self.operations.last_mut() {
            last.outcome = Some(outcome);
        }
    }

    /// Keeps the names: a tombstone is checked under them, as some services give out an ID again.
    pub(crate) fn bury(&mut self) {
        if !self.is_released() {
            self.standing = Standing::Gone;
        }
        self.context = None;
    }

    /// Notes the names that the resource was seen under, and keeps the others as possible.
    pub(crate) fn seen_as(&mut self, names: Vec<Value>) {
        if !self.is_released() {
            self.standing = Standing::Live;
        }
        let older = std::mem::replace(&mut self.names, names);
        self.may_become(older);
    }

    pub(crate) fn may_become(&mut self, names: Vec<Value>) {
        let new: Vec<Value> = names.into_iter().filter(|name| !self.names.contains(name)).collect();
        self.names.extend(new);
        if self.names.len() > NAMES_KEPT {
            // The first is where it was last seen, and the last is where it is going.
            self.names.drain(NAMES_KEPT / 2..self.names.len() - NAMES_KEPT / 2);
        }
    }
}

impl Document for Record {
    const PREFIX: &str = "resource#";

    fn is_permanent(&self) -> bool {
        self.standing != Standing::Gone
    }
}

/// Ties a token to its resource, for an operation that does not begin with a primary identifier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Attempt {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<Vec<Value>>,
    /// It ended without a resource, and must not make one when it is delivered again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refusal: Option<Error>,
    /// When a Create with no name to claim set out to make its resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) intent: Option<u64>,
    /// Saved before there was an identifier to save it under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Stored>,
}

impl Attempt {
    pub(crate) fn bound(id: &Identifier) -> Self {
        Self { id: Some(id.parts.clone()), ..Self::default() }
    }

    pub(crate) fn refused(error: Error) -> Self {
        Self { refusal: Some(error), ..Self::default() }
    }

    /// The resource that the token is tied to, or why it has none. `None` while that is open.
    pub(crate) fn result(&self) -> Option<Result<Identifier, Error>> {
        let bound = self.id.clone().map(|parts| Ok(Identifier { index: 0, parts }));
        bound.or_else(|| self.refusal.clone().map(Err))
    }
}

impl Document for Attempt {
    const PREFIX: &str = "operation#";

    fn is_permanent(&self) -> bool {
        self.intent.is_some()
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A name that a Create wants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Claim {
    pub(crate) name: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) intent: Option<Intent>,
    /// Creates that wanted the name and have not got it. Their rollback must not delete what has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) turned_away: Vec<TurnedAway>,
}

/// This Create saw the name free, and may have made a resource under it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Intent {
    pub(crate) token: String,
    pub(crate) at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnedAway {
    /// A hash of the stack, the logical ID and the input, less write-only values.
    pub(crate) request: String,
    pub(crate) until: u64,
    /// The Create's hashed token.
    #[serde(default)]
    pub(crate) token: String,
}

impl Document for Claim {
    const PREFIX: &str = "claim#";

    fn is_permanent(&self) -> bool {
        self.intent.is_some()
    }

    fn is_empty(&self) -> bool {
        self.intent.is_none() && self.turned_away.is_empty()
    }
}

/// The resources that may compete for something, such as the grants of one principal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Peers {
    pub(crate) members: Vec<Vec<Value>>,
}

impl Document for Peers {
    const PREFIX: &str = "peers#";

    fn is_permanent(&self) -> bool {
        true
    }
}

/// Tells this store from another, or from itself emptied. Minted identifiers begin with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoreIdentity {
    pub(crate) identity: String,
}

impl Document for StoreIdentity {
    const PREFIX: &str = "store";

    fn is_permanent(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{ErrorCode, call::digest, context::MAX_CONTEXT_BYTES};

    #[test]
    fn the_largest_record_fits_an_item() {
        let id = Identifier { index: 0, parts: vec![json!("😀".repeat(Identifier::MAX_LENGTH))] };
        let mut record = Record::new(&id, Standing::Live);
        record.context = Some(Stored { version: 1, value: json!("x".repeat(MAX_CONTEXT_BYTES - 2)) });
        record.may_become((0..20).map(|n| json!({ "Name": format!("{n:01024}") })).collect());
        for _ in 0..2 * OPERATIONS_KEPT {
            record.begin(&digest(&[]), Action::Update);
            record.finish(Outcome::failed(Error::new(ErrorCode::UnauthorizedTaggingOperation, "\"".repeat(500))));
        }
        let keys_and_attributes = 1500;
        assert!(serde_json::to_string(&record).unwrap().len() + keys_and_attributes <= 400 * 1024);
    }
}
