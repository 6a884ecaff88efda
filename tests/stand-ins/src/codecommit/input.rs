//! The limits on CodeCommit's parameters, and its paging.

use serde_json::{Value, json};

use crate::service::{Call, Fault};

pub(super) const DESCRIPTION: &str = "approvalRuleTemplateDescription";
const MAX_NAME: usize = 100;
const MAX_DESCRIPTION: usize = 1000;
const MAX_PAGE: usize = 100;

pub(super) fn name<'a>(call: &'a Call, member: &str) -> Result<&'a str, Fault> {
    match call.text(member)? {
        None => Err(Fault::new("ApprovalRuleTemplateNameRequiredException", format!("{member} is required"))),
        Some(name) if (1..=MAX_NAME).contains(&name.chars().count()) => Ok(name),
        Some(_) => {
            let message = format!("{member} must have 1 to {MAX_NAME} characters");
            Err(Fault::new("InvalidApprovalRuleTemplateNameException", message))
        }
    }
}

pub(super) fn repository<'a>(call: &'a Call) -> Result<&'a str, Fault> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    match call.text("repositoryName")? {
        None => Err(Fault::new("RepositoryNameRequiredException", "repositoryName is required")),
        Some(name) if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(allowed) => Ok(name),
        Some(_) => {
            let message = format!("repositoryName must have 1 to {MAX_NAME} letters, digits, '_', '.' or '-'");
            Err(Fault::new("InvalidRepositoryNameException", message))
        }
    }
}

/// An empty description is none.
pub(super) fn description(call: &Call) -> Result<Option<String>, Fault> {
    let description = call.text(DESCRIPTION)?.filter(|text| !text.is_empty());
    if description.is_some_and(|text| text.chars().count() > MAX_DESCRIPTION) {
        return Err(invalid_description(format!("a description has at most {MAX_DESCRIPTION} characters")));
    }
    Ok(description.map(str::to_owned))
}

pub(super) fn invalid_description(message: impl Into<String>) -> Fault {
    Fault::new("InvalidApprovalRuleTemplateDescriptionException", message)
}

/// The requested page of sorted `names`. A token holds the last name seen, so a name that moves behind it is missed.
pub(super) fn page<'a>(call: &Call, member: &str, names: impl Iterator<Item = &'a String>) -> Result<Value, Fault> {
    let size = match call.integer("maxResults")?.map(usize::try_from) {
        None => MAX_PAGE,
        Some(Ok(size @ 1..)) => size.min(MAX_PAGE),
        Some(_) => return Err(Fault::new("InvalidMaxResultsException", "maxResults must be at least 1")),
    };
    let last_seen = match call.text("nextToken")?.map(hex::decode) {
        None => Vec::new(),
        Some(Ok(name)) if !name.is_empty() => name,
        Some(_) => return Err(Fault::new("InvalidContinuationTokenException", "nextToken is not from a listing")),
    };
    let mut rest = names.skip_while(|name| name.as_bytes() <= last_seen.as_slice());
    let page: Vec<_> = rest.by_ref().take(size).collect();
    let mut reply = json!({member: page});
    if let (Some(last), Some(_)) = (page.last(), rest.next()) {
        reply["nextToken"] = hex::encode(last).into();
    }
    Ok(reply)
}
