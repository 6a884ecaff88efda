//! The limits on SSO admin's parameters, and its paging.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::ledger::Assignment;
use crate::service::{Call, Fault};

const MAX_PAGE: usize = 100;

/// What the whole of a string must match.
pub(super) type Shape = LazyLock<Regex>;

macro_rules! shapes {
    ($($name:ident = $pattern:literal;)*) => {$(
        pub(super) static $name: Shape =
            LazyLock::new(|| Regex::new(concat!("^(?:", $pattern, ")$")).expect("the pattern is valid"));
    )*};
}

shapes! {
    INSTANCE = "arn:aws(?:-[a-z]{1,5}){0,3}:sso:::instance/(?:sso)?ins-[a-zA-Z0-9.-]{16}";
    PERMISSION_SET = "arn:aws(?:-[a-z]{1,5}){0,3}:sso:::permissionSet/(?:sso)?ins-[a-zA-Z0-9.-]{16}/ps-[a-zA-Z0-9./-]{16}";
    ACCOUNT = "[0-9]{12}";
    TARGET_TYPE = "AWS_ACCOUNT";
    PRINCIPAL_TYPE = "USER|GROUP";
    PRINCIPAL = "(?:[0-9a-f]{10}-)?[A-Fa-f0-9]{8}(?:-[A-Fa-f0-9]{4}){3}-[A-Fa-f0-9]{12}";
    REQUEST_ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    STATUS = "IN_PROGRESS|FAILED|SUCCEEDED";
}

pub(super) fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("ValidationException", message)
}

pub(super) fn missing(member: &str) -> Fault {
    invalid(format!("{member} is required"))
}

fn optional<'a>(call: &Call<'a>, member: &str, shape: &Shape) -> Result<Option<&'a str>, Fault> {
    match call.text(member)? {
        Some(text) if !shape.is_match(text) => Err(invalid(format!("{member} {text:?} must match {}", shape.as_str()))),
        text => Ok(text),
    }
}

pub(super) fn required<'a>(call: &Call<'a>, member: &str, shape: &Shape) -> Result<&'a str, Fault> {
    optional(call, member, shape)?.ok_or_else(|| missing(member))
}

pub(super) fn instance<'a>(call: &Call<'a>) -> Result<&'a str, Fault> {
    required(call, "InstanceArn", &INSTANCE)
}

/// A member of a listing's `Filter`.
pub(super) fn filter<'a>(call: &Call<'a>, member: &str, shape: &Shape) -> Result<Option<&'a str>, Fault> {
    match &call.input["Filter"] {
        input @ (Value::Null | Value::Object(_)) => optional(&Call { input, ..*call }, member, shape),
        _ => Err(Fault::unreadable("Filter must be an object")),
    }
}

pub(super) fn assignment(call: &Call) -> Result<Assignment, Fault> {
    required(call, "TargetType", &TARGET_TYPE)?;
    Ok(Assignment {
        instance: instance(call)?.to_owned(),
        account: required(call, "TargetId", &ACCOUNT)?.to_owned(),
        permission_set: required(call, "PermissionSetArn", &PERMISSION_SET)?.to_owned(),
        principal_type: required(call, "PrincipalType", &PRINCIPAL_TYPE)?.to_owned(),
        principal: required(call, "PrincipalId", &PRINCIPAL)?.to_owned(),
    })
}

/// Where the requested page starts. `read` refuses a position that belongs to another listing.
pub(super) fn start<T>(call: &Call, read: impl FnOnce(String) -> Option<T>) -> Result<Option<T>, Fault> {
    let Some(token) = call.text("NextToken")?.filter(|token| !token.is_empty()) else { return Ok(None) };
    let position = hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok()).and_then(read);
    position.map(Some).ok_or_else(|| invalid("NextToken is not from this listing"))
}

/// One page of `items`, each with its position. A token holds the position of the next.
pub(super) fn page(
    call: &Call,
    member: &str,
    mut items: impl Iterator<Item = (impl ToString, Value)>,
) -> Result<Value, Fault> {
    let size = match call.integer("MaxResults")?.map(usize::try_from) {
        None => MAX_PAGE,
        Some(Ok(size @ 1..=MAX_PAGE)) => size,
        Some(_) => return Err(invalid(format!("MaxResults must be from 1 to {MAX_PAGE}"))),
    };
    let mut reply = json!({});
    reply[member] = items.by_ref().take(size).map(|(_, item)| item).collect();
    if let Some((next, _)) = items.next() {
        reply["NextToken"] = hex::encode(next.to_string()).into();
    }
    Ok(reply)
}
