//! Create meets a resource that is already what was asked for, and its type allows taking it on.

use std::rc::Rc;

use cfn_resource_schema::Trait;

use super::journal;
use crate::{
    Result,
    clock::guard,
    context::documents::Record,
    lifecycle::{
        difference::{paths, unmet},
        input,
        observe::{Seen, peek},
        operation::Operation,
    },
    scope::Scope,
};

/// Why `seen` cannot be adopted, if it cannot.
pub(super) async fn obstacle(op: &Operation, seen: &Seen) -> Result<Option<String>> {
    let (call, schema) = (&op.call, op.call.schema());
    let record = peek(call, &seen.id).await?.filter(Record::is_live);
    if record.is_some_and(|record| record.changed.is_some()) || journal::foreign_intent(op).is_some() {
        return Ok(Some("another stack's resource owns it".into()));
    }
    // The resource's own tags must be there. The stack's are added afterwards.
    let mut shown = seen.json.clone();
    if let Some(tagging) = &call.definition.tagging {
        tagging.present(schema, &Default::default(), &mut shown);
    }
    let mut differences = unmet(op, &seen.json);
    let tags = schema.unmet(&op.input, &shown).into_iter().filter(|change| call.definition.is_about_tags(change));
    differences.extend(tags.filter(|change| change.old.is_some()));
    if !differences.is_empty() {
        return Ok(Some(format!("it differs at {}", paths(&differences))));
    }
    let secrets = schema.pointers(Trait::WriteOnly).iter().filter(|pointer| !pointer.select(&op.input).is_empty());
    let secrets = secrets.map(|pointer| pointer.to_model_path()).collect::<Vec<_>>().join(", ");
    if secrets.is_empty() {
        return Ok(None);
    }
    let (scope, want) = (Rc::new(Scope::new(call, None)), input::want(call, &op.input, None)?);
    Ok(match guard(call.deadlines.looking, call.handlers.has_secrets(scope, &want, &seen.model)).await? {
        Some(true) => None,
        Some(false) => Some(format!("it differs at {secrets}")),
        None => Some(format!("there is no way to check its write-only {secrets}")),
    })
}
