//! The request's model: checking it, filling it in, and the names that it asks for.

use cfn_resource_schema::{Identifier, Trait};
use serde_json::{Value, json};

use super::{generated_name, operation::Operation};
use crate::{Error, ErrorCode, Result, call::Call, digest::digest, handlers::Typed, mark::Mark, model::IdentifierKind};

/// Drops read-only values, which are not the user's to set, and checks the rest.
pub(super) fn validate(op: &mut Operation) -> Result<()> {
    let (schema, definition) = (op.call.schema(), &op.call.definition);
    schema.strip(Trait::ReadOnly, &mut op.input);
    let checked = check(&op.call, &op.input);
    if let Some(id) = op.state.stage.id() {
        schema.set_identifier(id, &mut op.input);
    }
    checked?;
    if !definition.may_drop_input {
        return Ok(());
    }
    // Serde passes over what belongs to another variant, and the handler would never see it.
    let is_blank = |value: &Value| [json!(""), json!([]), json!({}), json!(false), json!(0)].contains(value);
    let mut changes = schema.changes(&op.input, &understood(&op.call, &op.input)?).into_iter();
    match changes.find(|change| change.new.is_none() && !change.old.iter().all(is_blank)) {
        Some(lost) => Err(Error::invalid(format!("the property {} does not go with those beside it", lost.path))),
        None => Ok(()),
    }
}

fn check(call: &Call, input: &Value) -> Result<()> {
    let definition = &call.definition;
    call.schema().validate_input(input).map_err(|violation| Error::invalid(format!("the property {violation}")))?;
    if let Some(tagging) = &definition.tagging {
        tagging.validate(input)?;
    }
    if let Some(carrier) = definition.carrier.as_ref().filter(|carrier| carrier.is_forged_in(input)) {
        return Err(Error::invalid(format!("{carrier} is the type's own to write; leave it out")));
    }
    definition.refuse_ignored_keys(input)
}

/// Gives a Create's input the names that it leaves out: generated ones, and the defaults of its identifiers' parts.
pub(super) fn fill_names(call: &Call, token: &str, input: &mut Value) {
    if !input.is_object() {
        return;
    }
    for (pointer, length) in &call.definition.generated_names {
        if pointer.select(input).is_empty() {
            pointer.set(input, generated_name(&call.request, token, *length).into());
        }
    }
    for pointer in call.schema().identifiers().iter().flatten() {
        if let (Some(default), []) = (call.schema().default_at(pointer), &pointer.select(input)[..]) {
            pointer.set(input, default.clone());
        }
    }
}

/// `input` as the model's Rust type spells it.
pub(super) fn understood(call: &Call, input: &Value) -> Result<Value> {
    call.handlers.to_json(&call.handlers.parse(input, ErrorCode::InvalidRequest)?)
}

/// The desired state for a handler, with `mark` in it if a text property carries that.
pub(super) fn want(call: &Call, input: &Value, mark: Option<&Mark>) -> Result<Typed> {
    match (&call.definition.carrier, mark) {
        (Some(carrier), Some(mark)) if carrier.is_text() => {
            let mut marked = input.clone();
            carrier.put_in_model(mark, &mut marked);
            call.handlers.parse(&marked, ErrorCode::InvalidRequest)
        }
        _ => call.handlers.parse(input, ErrorCode::InvalidRequest),
    }
}

/// The identifier that the user chose, if the type has such.
pub(super) fn chosen(call: &Call, input: &Value) -> Option<Identifier> {
    call.schema().identify(input).filter(|_| call.definition.identifier == IdentifierKind::Chosen)
}

/// The identifiers by which `input` could meet an existing resource.
pub(super) fn names(call: &Call, input: &Value) -> Vec<Identifier> {
    chosen(call, input).into_iter().chain(call.schema().additional_identifiers(input)).collect()
}

/// A hash of what the template says, which is the same in each event that repeats it. No secret goes into it.
pub(super) fn fingerprint(call: &Call, input: &Value) -> String {
    let mut input = input.clone();
    call.schema().strip(Trait::WriteOnly, &mut input);
    call.schema().strip(Trait::ReadOnly, &mut input);
    for (pointer, _) in &call.definition.generated_names {
        pointer.remove(&mut input);
    }
    // Another crate in the build may have made JSON objects keep their order.
    input.sort_all_objects();
    digest(&[&input.to_string()])
}
