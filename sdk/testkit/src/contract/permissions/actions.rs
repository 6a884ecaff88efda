//! From a call on the wire to the IAM actions that allow it.

use crate::Call;

/// The signing names that are not their service's IAM prefix.
const PREFIXES: [(&str, &str); 6] = [
    ("IoTSecuredTunneling", "iot"),
    ("cloudcontrolapi", "cloudformation"),
    ("monitoring", "cloudwatch"),
    ("mturk-requester", "mechanicalturk"),
    ("partnercentral-*", "partnercentral"),
    ("tagging", "tag"),
];

/// Operations that have no action of their name. What some need depends on the items or statements in the request.
const UNTOLD: [(&str, &[&str]); 10] = [
    ("bcm-pricing-calculator", &["Batch*"]),
    ("budgets", &["*Budget", "*Budgets", "*Notification*", "*Subscriber*", "*PerformanceHistory"]),
    ("cassandra", &["*Keyspace*", "*Table*", "*Type*", "ListTagsForResource"]),
    (
        "dms",
        &[
            "*DataProviders",
            "*InstanceProfiles",
            "*MigrationProjects",
            "ModifyDataProvider",
            "ModifyInstanceProfile",
            "ModifyMigrationProject",
            "*MetadataModelAssessments",
            "*MetadataModelConversions",
            "*MetadataModelExports*",
            "*ExportAsScript",
            "*ExtensionPack*",
            "ModifyConversionConfiguration",
        ],
    ),
    ("dynamodb", &["TransactWriteItems", "*ExecuteStatement", "ExecuteTransaction"]),
    ("glue", &["Batch*DataQuality*", "ListDataQualityStatistic*", "GetUnfiltered*"]),
    ("iotfleetwise", &["Batch*"]),
    ("route53resolver", &["Batch*"]),
    ("timestream", &["Query"]),
    ("verifiedpermissions", &["Batch*"]),
];

/// The actions that a call needs, or `None` if its operation does not tell.
pub(super) fn needed_by(call: &Call) -> Option<Vec<String>> {
    let prefix =
        PREFIXES.iter().find(|(name, _)| allows(name, &call.service)).map_or(&*call.service, |(_, prefix)| prefix);
    let mut untold = UNTOLD.iter().filter(|(service, _)| *service == prefix).flat_map(|(_, operations)| *operations);
    let names: &[&str] = match (prefix, call.operation.as_str()) {
        (Call::NOT_AWS, _) => &[],
        _ if call.is_rest() || untold.any(|operation| allows(operation, &call.operation)) => return None,
        ("unsigned", _) => return None,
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
