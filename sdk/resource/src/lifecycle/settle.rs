//! After Create and Update: waits until Read shows what was asked.

use cfn_resource_schema::{Change, Identifier};
use serde_json::Value;

use super::{
    observe::{Reach, Seen},
    operation::{Operation, Step, backoff, elapsed},
};
use crate::{Error, ErrorCode, Resource, Result, TagPlan};

const PATHS_NAMED: usize = 10;

impl<R: Resource> Operation<R> {
    pub(super) async fn settle(&mut self, id: &Identifier) -> Result<Step> {
        match self.observe(id, Reach::KnownNames).await? {
            Some(seen) if !seen.is_pending && self.shortfall(&seen.json).is_none() => {
                if let Some(record) = &mut self.record {
                    record.value.names = self.call.names_of(&seen.json);
                }
                Ok(Step::Done(Some(seen.json)))
            }
            seen => self.not_settled(seen.as_ref()),
        }
    }

    /// Where `observed` falls short of the input, as far as can be told here.
    pub(super) fn unmet(&self, observed: &Value) -> Vec<Change> {
        let mut unmet = self.call.schema().unmet(&self.input, observed);
        // What Read returns has been through the Rust type, which may spell an address, say, in its own way.
        if !unmet.is_empty()
            && let Ok(understood) = self.understood()
        {
            unmet = self.call.schema().unmet(&understood, observed);
        }
        unmet.retain(|change| self.can_tell(change));
        unmet
    }

    /// Whether a difference between the input and a Read means anything at this path.
    pub(super) fn can_tell(&self, change: &Change) -> bool {
        let definition = &self.call.definition;
        !definition.unsettled.iter().any(|pointer| pointer.covers(&change.path)) && !definition.is_about_tags(change)
    }

    pub(super) fn tag_plan(&self, have: Option<&Value>) -> TagPlan {
        let tagging = self.call.definition.tagging.as_ref();
        tagging.map(|tagging| tagging.plan(&self.call.request.data, &self.input, have)).unwrap_or_default()
    }

    /// What `observed` still lacks, for a message.
    fn shortfall(&self, observed: &Value) -> Option<String> {
        let (unmet, plan) = (self.unmet(observed), self.tag_plan(Some(observed)));
        let tags = plan.set.keys().chain(&plan.remove).take(PATHS_NAMED).map(|key| format!("the tag {key}"));
        let all: Vec<String> = (!unmet.is_empty()).then(|| paths(&unmet)).into_iter().chain(tags).collect();
        (!all.is_empty()).then(|| all.join(", "))
    }

    /// A pending resource gets the operation's whole timeout. One that claims to be ready, or is not there, does not.
    pub(super) fn not_settled(&mut self, seen: Option<&Seen<R>>) -> Result<Step> {
        let now = self.call.clock.now();
        let delay = backoff(elapsed(&mut self.state.settling_since, now));
        let reason = match seen {
            Some(seen) if seen.is_pending => {
                self.state.differing_since = None;
                return Ok(Step::Wait(delay, "the resource was still pending".into()));
            }
            Some(seen) => format!(
                "the resource differs from what was asked at {}",
                self.shortfall(&seen.json).unwrap_or_default()
            ),
            None => "the service does not show the resource".into(),
        };
        match R::SETTLE_WITHIN.saturating_sub(elapsed(&mut self.state.differing_since, now)) {
            left if left.is_zero() => {
                let message = format!("after {} seconds {reason}", R::SETTLE_WITHIN.as_secs());
                Err(Error::new(ErrorCode::NotStabilized, message))
            }
            left => Ok(Step::Wait(delay.min(left), reason)),
        }
    }
}

pub(super) fn paths(changes: &[Change]) -> String {
    let named: Vec<String> = changes.iter().take(PATHS_NAMED).map(|change| change.path.to_string()).collect();
    match changes.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
