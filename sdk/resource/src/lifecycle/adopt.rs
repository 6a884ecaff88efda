//! Create meets a resource that is already what was asked for, and its type allows taking it on.

use cfn_resource_schema::{Identifier, Trait};

use super::{observe::Seen, operation::Operation, settle::paths};
use crate::{ReadCx, Resource, Result, call::guard, context::documents::Record};

impl<R: Resource> Operation<R> {
    /// Why `seen` cannot be adopted, if it cannot.
    pub(super) async fn obstacle_to_adoption(&self, want: &R::Model, seen: &Seen<R>) -> Result<Option<String>> {
        let (call, schema) = (&self.call, self.call.schema());
        let record = self.peek(&seen.id).await?.filter(Record::is_live);
        if record.is_some_and(|record| record.changed.is_some()) || self.claims.has_foreign_intent(&call.token) {
            return Ok(Some("another stack's resource owns it".into()));
        }
        // The resource's own tags must be there. The stack's are added afterwards.
        let mut shown = seen.json.clone();
        if let Some(tagging) = &call.definition.tagging {
            tagging.present(schema, &Default::default(), &mut shown);
        }
        let mut differences = self.unmet(&seen.json);
        let tags = schema.unmet(&self.input, &shown).into_iter().filter(|change| call.definition.is_about_tags(change));
        differences.extend(tags.filter(|change| change.old.is_some()));
        if !differences.is_empty() {
            return Ok(Some(format!("it differs at {}", paths(&differences))));
        }
        let secrets =
            schema.pointers(Trait::WriteOnly).iter().filter(|pointer| !pointer.select(&self.input).is_empty());
        let secrets = secrets.map(|pointer| pointer.to_model_path()).collect::<Vec<_>>().join(", ");
        if secrets.is_empty() {
            return Ok(None);
        }
        let cx = ReadCx::new(call, None)?;
        Ok(match guard(call.deadlines.looking, call.resource.has_secrets(&cx, want, &seen.model)).await? {
            Some(true) => None,
            Some(false) => Some(format!("it differs at {secrets}")),
            None => Some(format!("there is no way to check its write-only {secrets}")),
        })
    }

    /// Whether this operation's resource was adopted and then released, which hides it.
    pub(super) fn is_released(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.value.is_released())
    }
}

/// A released resource still stands, and must read as deleted all the same.
pub(super) async fn is_released<R: Resource>(call: &crate::call::Call<R>, id: &Identifier) -> Result<bool> {
    let (true, Some(ledger)) = (R::ADOPTS, &call.ledger) else { return Ok(false) };
    Ok(ledger.get::<Record>(&id.unambiguous()).await?.value.is_some_and(|record| record.is_released()))
}
