//! Claims on the names that a Create wants, which let it tell its own resource from a stranger's after a crash.

use cfn_resource_schema::{Action, Identifier, Trait};
use serde_json::Value;

use super::record::overtaken;
use crate::{
    Error, ErrorCode, Resource, Result,
    call::{Call, digest},
    context::{
        documents::{Attempt, Claim, Intent, Outcome, Record, TurnedAway},
        ledger::{Access, Held, Ledger, Patience, busy},
    },
    model::IdentifierKind,
};

/// How long after a refused Create its rollback may come.
const ROLLBACK_WITHIN_MS: u64 = 24 * 3600 * 1000;
const TURNED_AWAY_KEPT: usize = 64;

/// The identifiers by which `model` could meet an existing resource.
pub(super) fn names<R: Resource>(call: &Call<R>, model: &Value) -> Vec<Identifier> {
    let chosen = call.schema().identify(model).filter(|_| call.definition.identifier == IdentifierKind::Chosen);
    chosen.into_iter().chain(call.schema().additional_identifiers(model)).collect()
}

fn key<R: Resource>(call: &Call<R>, name: &Identifier) -> String {
    // Another crate in the build may have made JSON objects keep their order.
    let mut model = call.schema().model_of(name);
    model.sort_all_objects();
    model.to_string()
}

#[derive(Default)]
pub(super) struct Claims {
    /// Each with the intent that it had when it was taken.
    held: Vec<(Held<Claim>, Option<Intent>)>,
}

impl Claims {
    /// Leases the names in `input`. The Create counts as turned away until it is bound, so however it fails from
    /// here on, its rollback is recognised.
    pub(super) async fn take<R: Resource>(&mut self, call: &Call<R>, input: &Value) -> Result<()> {
        let (now, request) = (call.clock.now(), request_digest(call, input));
        for name in names(call, input) {
            let prepare = |claim: Option<Claim>| {
                let mut claim = Claim { name: call.schema().model_of(&name), ..claim.unwrap_or_default() };
                let list = &mut claim.turned_away;
                list.retain(|refused| refused.until > now && refused.token != call.token);
                if let Some(request) = request.clone().filter(|_| name.is_primary()) {
                    list.drain(..(list.len() + 1).saturating_sub(TURNED_AWAY_KEPT));
                    list.push(TurnedAway { request, until: now + ROLLBACK_WITHIN_MS, token: call.token.clone() });
                }
                Ok((claim, true))
            };
            if let Access::Held(held) = call.ledger()?.acquire(&key(call, &name), Patience::Brief, prepare).await? {
                let earlier = held.value.intent.clone();
                self.held.push((held, earlier));
            }
        }
        Ok(())
    }

    /// Leases the names that still bear the intent of a Create which was killed just after it was bound.
    pub(super) async fn take_leftovers<R: Resource>(&mut self, call: &Call<R>, input: &Value) -> Result<()> {
        for name in names(call, input) {
            let prepare = |claim: Option<Claim>| {
                let claim = claim.unwrap_or_default();
                let is_leftover = claim.intent.as_ref().is_some_and(|intent| intent.token == call.token);
                Ok((claim, is_leftover))
            };
            if let Access::Held(held) = call.ledger()?.acquire(&key(call, &name), Patience::None, prepare).await? {
                self.held.push((held, None));
            }
        }
        self.resolve(&call.token);
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// When the Create with this token saw its names free, if it may have acted on that.
    pub(super) fn intent(&self, token: &str) -> Option<u64> {
        let mut intents = self.held.iter().filter_map(|(held, _)| held.value.intent.as_ref());
        intents.find(|intent| intent.token == token).map(|intent| intent.at)
    }

    pub(super) fn has_foreign_intent(&self, token: &str) -> bool {
        self.held.iter().filter_map(|(held, _)| held.value.intent.as_ref()).any(|intent| intent.token != token)
    }

    /// Replaces any other Create's intent: the names are free, so that one made nothing.
    pub(super) async fn intend(&mut self, ledger: &Ledger, intent: Intent) -> Result<()> {
        for (held, _) in &mut self.held {
            held.value.intent = Some(intent.clone());
            ledger.save(held).await?;
        }
        Ok(())
    }

    /// This invocation made nothing. An earlier request, ours or another's, may still land.
    pub(super) fn restore(&mut self) {
        self.held.iter_mut().for_each(|(held, earlier)| held.value.intent.clone_from(earlier));
    }

    /// Whether the Create with this token made a resource is now known.
    pub(super) fn resolve(&mut self, token: &str) {
        self.held.iter_mut().for_each(|(held, _)| drop(held.value.intent.take_if(|intent| intent.token == token)));
    }

    /// This Create has its resource, so a Delete with its input is a real one.
    pub(super) fn admit<R: Resource>(&mut self, call: &Call<R>, input: &Value) {
        self.resolve(&call.token);
        let request = request_digest(call, input);
        for (held, _) in &mut self.held {
            held.value.turned_away.retain(|refused| Some(&refused.request) != request.as_ref());
        }
    }

    pub(super) async fn release(&mut self, ledger: &Ledger) -> Result<()> {
        let mut released = Ok(());
        while let Some((held, _)) = self.held.pop() {
            released = released.and(ledger.release(held).await);
        }
        released
    }
}

/// What a Create and its rollback have in common. Only a chosen identifier makes the two look like a real Delete.
fn request_digest<R: Resource>(call: &Call<R>, input: &Value) -> Option<String> {
    let stack = call.request.stack_id.as_deref().filter(|_| call.definition.identifier == IdentifierKind::Chosen)?;
    let mut input = input.clone();
    [Trait::WriteOnly, Trait::ReadOnly].into_iter().for_each(|kind| call.schema().strip(kind, &mut input));
    input.sort_all_objects();
    Some(digest(&[stack, call.request.data.logical_resource_id.as_deref().unwrap_or_default(), &input.to_string()]))
}

/// Fails if this Delete rolls back a Create that did not get `id`.
pub(super) async fn refuse_rollback<R: Resource>(call: &Call<R>, id: &Identifier, input: &Value) -> Result<()> {
    let (Some(ledger), Some(request)) = (&call.ledger, request_digest(call, input)) else { return Ok(()) };
    let attempt = ledger.get::<Attempt>(&call.token).await?;
    if let Some(refusal) = attempt.value.as_ref().and_then(|attempt| attempt.refusal.clone()) {
        return Err(refusal);
    }
    let mut claim = ledger.get::<Claim>(&key(call, id)).await?;
    let list = claim.value.as_ref().map_or(&[][..], |claim| &claim.turned_away);
    let matching: Vec<&TurnedAway> =
        list.iter().filter(|it| it.request == request && it.until > call.clock.now()).collect();
    if matching.is_empty() || call.request.rollback == Some(false) {
        return Ok(());
    }
    // A Create that was killed between its record and its claim did get the name.
    let made_by = ledger.get::<Record>(&id.unambiguous()).await?.value.and_then(|record| record.created_by);
    if matching.last().map(|latest| &latest.token) == made_by.as_ref() {
        return Ok(());
    }
    let message = format!("this stack did not make the {}, so it is left alone", call.describe(id));
    let refusal = Error::new(ErrorCode::NotFound, message);
    if !ledger.replace(&attempt, &Attempt::refused(refusal.clone())).await? {
        return Err(busy());
    }
    // One rollback is all that comes, and a later Delete may follow an import.
    if let Some(mut value) = claim.value.take() {
        value.turned_away.retain(|refused| refused.request != request);
        ledger.replace(&claim, &value).await?;
    }
    Err(refusal)
}

/// Before a resource is renamed or deleted, ends a Create that made it and never got to say so. Delivered again,
/// that Create would find its name free and make a second one.
pub(super) async fn close_interrupted_create<R: Resource>(
    call: &Call<R>,
    record: &Record,
    model: &Value,
) -> Result<()> {
    let create = record.operations.iter().rfind(|logged| logged.action == Action::Create);
    if create.map_or(record.created_by.is_some(), |create| create.outcome == Some(Outcome::Succeeded)) {
        return Ok(());
    }
    let ledger = call.ledger()?;
    let close = async |token: &str| {
        let prepare = |attempt: Option<Attempt>| match attempt.filter(|attempt| attempt.result().is_some()) {
            Some(ended) => Ok((ended, false)),
            None => Ok((Attempt::refused(overtaken()), true)),
        };
        match ledger.acquire(token, Patience::None, prepare).await? {
            Access::Held(attempt) => ledger.release(attempt).await,
            Access::Declined(_) => Ok(()),
        }
    };
    if let Some(token) = &record.created_by {
        close(token).await?;
    }
    for name in names(call, model) {
        let prepare = |claim: Option<Claim>| {
            Ok(claim.map_or((Claim::default(), false), |claim| (claim.clone(), claim.intent.is_some())))
        };
        if let Access::Held(mut claim) = ledger.acquire(&key(call, &name), Patience::None, prepare).await? {
            let token = claim.value.intent.as_ref().map(|intent| intent.token.clone()).unwrap_or_default();
            let closed = close(&token).await.map(|()| claim.value.intent = None);
            closed.and(ledger.release(claim).await)?;
        }
    }
    Ok(())
}
