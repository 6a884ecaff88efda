//! From a call on the wire to the IAM actions that allow it.

use crate::Call;

/// The services whose IAM prefix is not their signing name.
const PREFIXES: [(&str, &str); 5] = [
    ("cloudcontrolapi", "cloudformation"),
    ("email", "ses"),
    ("monitoring", "cloudwatch"),
    ("mturk-requester", "mechanicalturk"),
    ("tagging", "tag"),
];

/// The actions that a call needs, or `None` if its operation does not tell.
pub(super) fn needed_by(call: &Call) -> Option<Vec<String>> {
    let prefix = PREFIXES.iter().find(|(name, _)| *name == call.service).map_or(&*call.service, |(_, prefix)| prefix);
    let names: &[&str] = match (prefix, call.operation.as_str()) {
        _ if call.is_rest() => return None,
        ("unsigned", _) => return None,
        // What these need depends on the items or statements in the request.
        ("dynamodb", "TransactWriteItems" | "ExecuteStatement" | "BatchExecuteStatement" | "ExecuteTransaction") => {
            return None;
        }
        ("sts", "GetCallerIdentity" | "GetSessionToken") => &[],
        ("dynamodb", "TransactGetItems") => &["GetItem"],
        ("kms", "ReEncrypt") => &["ReEncryptFrom", "ReEncryptTo"],
        ("sns" | "sqs", operation) => &[operation.strip_suffix("Batch").unwrap_or(operation)],
        (_, operation) => &[operation],
    };
    Some(names.iter().map(|name| format!("{prefix}:{name}")).collect())
}

/// Whether a declared action, which may have `*` and `?`, covers `action`. IAM ignores case.
pub(super) fn allows(declared: &str, action: &str) -> bool {
    // For each length, whether what was read of `declared` matches that much of `action`.
    let mut matched = vec![false; action.len() + 1];
    matched[0] = true;
    for wanted in declared.bytes() {
        let mut next = vec![wanted == b'*' && matched[0]];
        for (i, byte) in action.bytes().enumerate() {
            next.push(match wanted {
                b'*' => next[i] || matched[i + 1],
                _ => matched[i] && (wanted == b'?' || wanted.eq_ignore_ascii_case(&byte)),
            });
        }
        matched = next;
    }
    matched[action.len()]
}
