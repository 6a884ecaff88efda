//! The group's context, which is all that makes it a group.

use cfn_resource::prelude::*;

use crate::{
    model::Group,
    pairs::{Pair, Pairs, Product},
};

/// What a group is, what it owns, and what it has asked the service for.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    /// What Read describes, as the user wrote it.
    pub group: Option<Group>,
    /// What an Update is granting. It becomes `group` before anything is revoked.
    pub next: Option<Product>,
    /// What the group holds, alone or with others. A pair enters just before its grant, having been seen not to be
    /// live, or when it is seen to be live and another group's.
    pub owned: Pairs,
    /// Saved before they are sent, and kept until they are known to be over.
    pub requests: Vec<Request>,
}

impl Context for Holding {
    const ROLE: Role = Role::Truth;
}

impl Holding {
    /// The request about `pair` that may still be under way.
    pub fn request_for(&self, pair: &Pair) -> Option<&Request> {
        self.requests.iter().find(|request| request.pair == *pair)
    }

    /// Whether the group holds `pair` and is not giving it up.
    pub fn keeps(&self, pair: &Pair) -> bool {
        self.owned.contains(pair) && self.request_for(pair).is_none_or(|request| request.change == Change::Grant)
    }

    /// A pair of `wanted` that this group has, or is about to get.
    pub fn overlap(&self, wanted: &Product) -> Result<Option<Pair>> {
        let shown = self.group.as_ref().map(Group::product).transpose()?;
        let reserved = shown.iter().chain(&self.next).find_map(|product| product.overlap(wanted));
        Ok(reserved.or_else(|| wanted.pairs().find(|pair| self.owned.contains(pair))))
    }
}

/// A change that the service may still be making.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub change: Change,
    pub pair: Pair,
    /// Absent until the service's answer is saved, so for good after a crash or a lost answer.
    pub id: Option<String>,
    /// In seconds since the epoch.
    #[serde(default)]
    pub sent_at: u64,
    /// When a request with no ID was first missing from those in progress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_since: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Grant,
    Revoke,
}

impl Request {
    /// Names the assignment in an error about it.
    pub fn blame(&self, error: Error) -> Error {
        let verb = if self.change == Change::Grant { "grant" } else { "revoke" };
        error.context(format!("cannot {verb} {}", self.pair))
    }
}
