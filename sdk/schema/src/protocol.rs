//! The protocol's vocabulary, shared by handlers and by whatever plays CloudFormation's side.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

/// One of the five things that CloudFormation asks of a resource type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Action {
    /// Make a resource.
    Create,
    /// Describe one.
    Read,
    /// Change one.
    Update,
    /// Remove one.
    Delete,
    /// Name them all.
    List,
}

impl Action {
    /// Every action, in the order that schemas list them.
    pub const ALL: [Self; 5] = [Self::Create, Self::Read, Self::Update, Self::Delete, Self::List];

    /// The spelling in an event, such as `CREATE`.
    pub fn as_str(self) -> &'static str {
        ["CREATE", "READ", "UPDATE", "DELETE", "LIST"][self as usize]
    }

    /// The spelling in a schema's `handlers`, such as `create`.
    pub fn name(self) -> &'static str {
        ["create", "read", "update", "delete", "list"][self as usize]
    }

    /// Whether the action changes a resource, and so may answer `IN_PROGRESS`.
    pub fn mutates(self) -> bool {
        !matches!(self, Self::Read | Self::List)
    }

    /// How long the contract gives one invocation.
    pub fn time_limit(self) -> Duration {
        Duration::from_secs(if self.mutates() { 60 } else { 30 })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Action {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|action| action.as_str().eq_ignore_ascii_case(text));
        found.ok_or("expected CREATE, READ, UPDATE, DELETE or LIST")
    }
}

/// Why an operation failed, in CloudFormation's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ErrorCode {
    /// A service limited the rate of calls. Retriable.
    Throttling,
    /// A call got no response. Retriable.
    NetworkFailure,
    /// A service had a fault of its own. Retriable.
    ServiceInternalError,
    /// The resource is busy for now. Retriable.
    ResourceConflict,
    /// The user's input is wrong.
    InvalidRequest,
    /// A permission is missing.
    AccessDenied,
    /// The credentials are unusable.
    InvalidCredentials,
    /// A permission for tags is missing.
    UnauthorizedTaggingOperation,
    /// Create found the resource already there.
    AlreadyExists,
    /// The resource does not exist. CloudFormation takes this for "deleted".
    NotFound,
    /// Update was asked to change what only a replacement can.
    NotUpdatable,
    /// A lasting quota was hit.
    ServiceLimitExceeded,
    /// The resource never became what was asked.
    NotStabilized,
    /// Any other error of a service.
    GeneralServiceException,
    /// A bug in the handler.
    InternalFailure,
    /// The type configuration is missing or wrong.
    InvalidTypeConfiguration,
}

impl ErrorCode {
    /// The spelling on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Throttling => "Throttling",
            Self::NetworkFailure => "NetworkFailure",
            Self::ServiceInternalError => "ServiceInternalError",
            Self::ResourceConflict => "ResourceConflict",
            Self::InvalidRequest => "InvalidRequest",
            Self::AccessDenied => "AccessDenied",
            Self::InvalidCredentials => "InvalidCredentials",
            Self::UnauthorizedTaggingOperation => "UnauthorizedTaggingOperation",
            Self::AlreadyExists => "AlreadyExists",
            Self::NotFound => "NotFound",
            Self::NotUpdatable => "NotUpdatable",
            Self::ServiceLimitExceeded => "ServiceLimitExceeded",
            Self::NotStabilized => "NotStabilized",
            Self::GeneralServiceException => "GeneralServiceException",
            Self::InternalFailure => "InternalFailure",
            Self::InvalidTypeConfiguration => "InvalidTypeConfiguration",
        }
    }

    /// Whether trying again later may succeed.
    pub fn is_retriable(self) -> bool {
        matches!(self, Self::Throttling | Self::NetworkFailure | Self::ServiceInternalError | Self::ResourceConflict)
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for ErrorCode {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

/// The partition of a region, for ARNs. An event does not say it.
pub fn partition(region: &str) -> &'static str {
    partition_and_suffix(region).0
}

/// The domain of a region's endpoints, such as `amazonaws.com`.
pub fn url_suffix(region: &str) -> &'static str {
    partition_and_suffix(region).1
}

fn partition_and_suffix(region: &str) -> (&'static str, &'static str) {
    const BY_PREFIX: [(&str, (&str, &str)); 7] = [
        ("cn-", ("aws-cn", "amazonaws.com.cn")),
        ("us-gov-", ("aws-us-gov", "amazonaws.com")),
        ("us-iso-", ("aws-iso", "c2s.ic.gov")),
        ("us-isob-", ("aws-iso-b", "sc2s.sgov.gov")),
        ("eu-isoe-", ("aws-iso-e", "cloud.adc-e.uk")),
        ("us-isof-", ("aws-iso-f", "csp.hci.ic.gov")),
        ("eusc-", ("aws-eusc", "amazonaws.eu")),
    ];
    BY_PREFIX.iter().find(|(prefix, _)| region.starts_with(prefix)).map_or(("aws", "amazonaws.com"), |(_, it)| *it)
}

/// The property of the type configuration that names the context table.
pub const TABLE_SETTING: &str = "ContextTable";

/// The context table, unless another is named.
pub const DEFAULT_TABLE: &str = "cfn-resource-context";

/// How long a read may show the past after a write, unless a type states its service's own bound.
pub const DEFAULT_READ_LAG: Duration = Duration::from_secs(10);

/// The words by which a failure says that it could not account for a resource.
pub const MAY_BE_LEFT: &str = "may be left";

/// The words by which a failure says that a resource which exists only as its record has none in this table.
pub const NEVER_RECORDED: &str = "was never recorded in this context table";

/// How the physical ID of a custom resource begins if its Create made nothing.
pub const NOTHING_MADE: &str = "nothing-was-created-";

/// The ways that a type has to know a resource for its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proofs {
    /// The service takes an idempotency token.
    pub token: bool,
    /// The creating call puts a mark on the resource.
    pub mark: bool,
    /// The type has a context, and so a record of each operation.
    pub record: bool,
    /// The author's own search finds what a token made.
    pub search: bool,
}

impl Proofs {
    /// Whether there is any.
    pub fn any(self) -> bool {
        self != Self::default()
    }
}
