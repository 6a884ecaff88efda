//! What the store holds. `docs/context.md` describes the format, which every later version must open.

use cfn_resource_schema::{Action, Identifier};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::Stored;
use crate::{Error, mark::Owner};

/// The version of everything in this file.
pub(crate) const FORMAT: u32 = 1;

/// How many operations a record remembers, to recognise their late duplicates.
const OPERATIONS_KEPT: usize = 64;
/// A remembered failure is cut to this, as JSON, so that 64 of them leave room for the largest context.
const FAILURE_BYTES_KEPT: usize = 400;
const NAMES_KEPT: usize = 8;
const OWNERS_KEPT: usize = 16;
const INPUTS_KEPT: usize = 16;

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
    /// The stack and logical ID of that Create.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<Owner>,
    /// Those that made or deleted an earlier resource with this identifier.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) former_owners: Vec<Owner>,
    /// Some stack that the record did not name had the resource before this one, and never deleted it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_unnamed_former_owner: bool,
    /// Where the context is the truth: hashes of the last input that was applied, and of those tried since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) inputs: Vec<String>,
    /// That Create found it, and did not make it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) adopted: bool,
    /// The latest moment at which an operation can have changed it. A record that only Read or List wrote has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed: Option<u64>,
    /// From when reads show what the last operation has written, for a duplicate that brings an older callback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trust_at: Option<u64>,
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
            owner: None,
            former_owners: vec![],
            has_unnamed_former_owner: false,
            inputs: vec![],
            adopted: false,
            changed: None,
            trust_at: None,
            operations: vec![],
        }
    }

    pub(crate) fn identifier(&self) -> Identifier {
        Identifier { index: 0, parts: self.id.clone() }
    }

    pub(crate) fn is_live(&self) -> bool {
        self.standing == Standing::Live
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.standing == Standing::Gone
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

    /// Begins the record of a new resource under this identifier, made by the Create with this token.
    pub(crate) fn pass_to(&mut self, token: &str, owner: Owner) {
        let earlier = std::mem::replace(self, Self::new(&self.identifier(), Standing::Live));
        self.former_owners = earlier.former_owners;
        self.has_unnamed_former_owner = earlier.owner.is_none()
            && earlier
                .operations
                .last()
                .is_some_and(|last| (last.action, &last.outcome) != (Action::Delete, &Some(Outcome::Succeeded)));
        if let Some(former) = earlier.owner {
            self.add_former_owner(former);
        }
        self.former_owners.retain(|former| *former != owner);
        (self.created_by, self.owner, self.operations) = (Some(token.to_owned()), Some(owner), earlier.operations);
        self.begin(token, Action::Create);
    }

    /// Whether the resource that `owner` knows under this identifier may be an earlier one.
    pub(crate) fn has_passed_from(&self, owner: &Owner) -> bool {
        self.former_owners.contains(owner)
            || self.has_unnamed_former_owner && owner.is_a_stack() && self.owner.as_ref() != Some(owner)
    }

    pub(crate) fn add_former_owner(&mut self, owner: Owner) {
        if owner.is_a_stack() && !self.former_owners.contains(&owner) {
            self.former_owners.drain(..(self.former_owners.len() + 1).saturating_sub(OWNERS_KEPT));
            self.former_owners.push(owner);
        }
    }

    pub(crate) fn was_asked_for(&mut self, input: String) {
        self.inputs.retain(|earlier| *earlier != input);
        self.inputs.push(input);
        if self.inputs.len() > INPUTS_KEPT {
            // The first is what was last applied.
            self.inputs.remove(1);
        }
    }

    pub(crate) fn has_succeeded(&self, token: &str) -> bool {
        matches!(self.turn(token), Turn::Finished(Outcome::Succeeded))
    }

    /// The action of the last operation, if it has not finished.
    pub(crate) fn unfinished(&self) -> Option<Action> {
        self.operations.last().filter(|last| last.outcome.is_none()).map(|last| last.action)
    }

    pub(crate) fn finish(&mut self, outcome: Outcome) {
        if outcome == Outcome::Succeeded {
            self.inputs.drain(..self.inputs.len().saturating_sub(1));
        }
        if let Some(last) = self.operations.last_mut() {
            last.outcome = Some(outcome);
        }
    }

    /// Keeps the names: a tombstone is checked under them, as some services give out an ID again.
    pub(crate) fn mark_deleted(&mut self) {
        if !self.is_released() {
            self.standing = Standing::Gone;
        }
        self.context = None;
    }

    /// Notes the names that the resource was seen under, and keeps the others as possible.
    pub(crate) fn seen_as(&mut self, names: Vec<Value>) {
        if self.is_gone() {
            // What has the identifier of a deleted resource is not what that one's Create made.
            (self.standing, self.created_by, self.adopted) = (Standing::Live, None, false);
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
    /// What the handler passed to `cx.created`, until the record has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) made: Option<Vec<Value>>,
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

    pub(crate) fn bound_id(&self) -> Option<Identifier> {
        self.id.clone().map(|parts| Identifier { index: 0, parts })
    }

    pub(crate) fn made_id(&self) -> Option<Identifier> {
        self.made.clone().map(|parts| Identifier { index: 0, parts })
    }

    /// The resource that the token is tied to, or why it has none. `None` while that is open.
    pub(crate) fn result(&self) -> Option<Result<Identifier, Error>> {
        self.bound_id().map(Ok).or_else(|| self.refusal.clone().map(Err))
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
    /// Creates that did not get the name, whose rollback must not delete what has it. These are read and no longer
    /// written, since [`LatestCreate`] says the same.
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

/// The last Create that began under a stack and logical ID, for a rollback that has no identifier.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct LatestCreate {
    pub(crate) token: String,
    /// A hash of its input, less write-only values.
    pub(crate) request: String,
    pub(crate) at: u64,
    /// Its stack no longer waits for it, so it must stop.
    pub(crate) is_cancelled: bool,
    /// Its rollback has come, and found nothing.
    pub(crate) is_undone: bool,
    /// The token of the rollback that failed in order to say that something may be left.
    pub(crate) warned_by: Option<String>,
}

impl Document for LatestCreate {
    const PREFIX: &str = "owner#";

    fn is_permanent(&self) -> bool {
        false
    }
}

/// How far a search for one identifier got before it was cut short.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Bookmark {
    /// The page to go on with. `None` is the first.
    pub(crate) cursor: Option<String>,
    /// Names changed under the pages so far.
    pub(crate) shifted: bool,
    pub(crate) at: u64,
}

impl Document for Bookmark {
    const PREFIX: &str = "search#";

    fn is_permanent(&self) -> bool {
        false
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
    use crate::{ErrorCode, context::MAX_CONTEXT_BYTES, digest::digest};

    #[test]
    fn the_largest_record_fits_an_item() {
        let id = Identifier { index: 0, parts: vec![json!("😀".repeat(Identifier::MAX_LENGTH))] };
        let mut record = Record::new(&id, Standing::Live);
        for n in 0..2 * OWNERS_KEPT {
            record.pass_to(&digest(&[]), Owner::new(Some(&n.to_string()), None));
        }
        (0..2 * INPUTS_KEPT).for_each(|n| record.was_asked_for(digest(&[&n.to_string()])));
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
