//! A template's content: JSON inside a string.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::service::Fault;

const MAX_LENGTH: usize = 3000;

// Fields are in neither the documented nor the alphabetical order, to catch a client that compares text.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Content {
    statements: Vec<Statement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    destination_references: Option<Vec<String>>,
    version: Version,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Statement {
    number_of_approvals_needed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_pool_members: Option<Vec<String>>,
    r#type: StatementType,
}

#[derive(Serialize, Deserialize)]
enum Version {
    #[serde(rename = "2018-11-08")]
    Current,
}

#[derive(Serialize, Deserialize)]
enum StatementType {
    Approvers,
}

/// Checks the content, and gives it back with the same meaning in other text.
pub(super) fn rewritten(text: Option<&str>) -> Result<String, Fault> {
    let invalid = |why: String| Fault::new("InvalidApprovalRuleTemplateContentException", why);
    let fits = |text: &str| text.chars().count() <= MAX_LENGTH;

    let Some(text) = text.filter(|text| !text.is_empty()) else {
        return Err(Fault::new("ApprovalRuleTemplateContentRequiredException", "the content is required"));
    };
    if !fits(text) {
        return Err(invalid(format!("the content has more than {MAX_LENGTH} characters")));
    }
    let content: Content = serde_json::from_str(text).map_err(|error| invalid(format!("invalid content: {error}")))?;
    if content.statements.is_empty() {
        return Err(invalid("the content has no statement".into()));
    }
    // The limit holds for replies too.
    let spaced = serde_json::to_string_pretty(&content).ok().filter(|text| fits(text));
    Ok(spaced.map_or_else(|| serde_json::to_string(&content), Ok).map_err(anyhow::Error::from)?)
}

pub(super) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
