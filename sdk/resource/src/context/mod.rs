//! The resource context: what is kept about a resource from one operation to the next.

pub(crate) mod documents;
#[cfg(feature = "dynamodb")]
pub(crate) mod dynamodb;
pub(crate) mod leases;
pub(crate) mod ledger;
mod memory;
pub mod store;

use cfn_resource_schema::Action;
pub(crate) use cfn_resource_schema::TABLE_SETTING;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Error, ErrorCode, Result};

const MAX_CONTEXT_BYTES: usize = 350 * 1024;
/// The JSON parser stops at 128, and the documents around a context take some of that.
const MAX_CONTEXT_DEPTH: usize = 100;

/// What a context is to its resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// There is no context, and no table.
    None,
    /// The service has the truth. The context may be stale or missing, as it is after an import.
    Hint,
    /// The resource exists only as its record. Save before acting.
    Truth,
}

/// A value kept in DynamoDB under a resource's identifier. Needs the `dynamodb` feature.
///
/// Having one also puts each operation on record, so that duplicates change nothing and Creates take turns. A resource
/// with nothing saved gets the default value.
pub trait Context: Serialize + DeserializeOwned + Default + 'static {
    /// Whether this is a hint or the truth.
    const ROLE: Role;

    /// Raise this when the stored form changes, and read the old form in [`migrate`](Self::migrate).
    const VERSION: u32 = 1;

    /// Reads a value that an earlier `version` saved.
    fn migrate(version: u32, value: Value) -> Result<Self> {
        let _ = value;
        Err(Error::internal(format!("there is no migration from version {version}")))
    }
}

impl Context for () {
    const ROLE: Role = Role::None;
}

/// The context for a service that is called by name but identifies by ID, and for any type that wants its operations
/// on record and has nothing of its own to keep.
///
/// The lifecycle remembers each resource's additional identifiers, through renames, and tries them before it asks
/// `read` for an ID. So `read` sees an ID only if the store has never seen it, and can
/// [`search`](crate::ReadCx::search) for it. Every other [hint](Role::Hint) context gets the same help.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct KnownNames;

impl Context for KnownNames {
    const ROLE: Role = Role::Hint;
}

/// An author's context as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(crate) version: u32,
    pub(crate) value: Value,
}

impl Stored {
    pub(crate) fn new<C: Context>(context: &C) -> Result<Self> {
        let value = serde_json::to_value(context)?;
        let size = value.to_string().len();
        if size > MAX_CONTEXT_BYTES {
            let message = format!(
                "the resource is too large: its context takes {} KB, and 350 KB can be stored",
                size.div_ceil(1024)
            );
            return Err(Error::new(ErrorCode::ServiceLimitExceeded, message));
        }
        if cfn_resource_schema::depth(&value) > MAX_CONTEXT_DEPTH {
            let message = format!("the resource's context is nested more than {MAX_CONTEXT_DEPTH} deep");
            return Err(Error::new(ErrorCode::ServiceLimitExceeded, message));
        }
        Ok(Self { version: C::VERSION, value })
    }

    pub(crate) fn open<C: Context>(stored: Option<&Self>) -> Result<C> {
        let Some(Self { version, value }) = stored else { return Ok(C::default()) };
        let opened = match version.cmp(&C::VERSION) {
            std::cmp::Ordering::Equal => C::deserialize(value).map_err(Error::from),
            std::cmp::Ordering::Less => C::migrate(*version, value.clone()),
            std::cmp::Ordering::Greater => Err(newer(*version, C::VERSION)),
        };
        opened
            .map_err(|error| error.with_code(ErrorCode::InternalFailure).context("cannot read the resource's context"))
    }
}

pub(crate) fn newer(stored: u32, known: u32) -> Error {
    Error::internal(format!(
        "a newer version of this resource type wrote it (version {stored}, and this one reads up to {known}); \
         make that version the default again"
    ))
}

pub(crate) fn table_setting_schema() -> Value {
    json!({
        "description": "The DynamoDB table for resource contexts, if not cfn-resource-context. Changing it hides every existing record.",
        "type": "string",
        "pattern": "^[A-Za-z0-9_.-]+$",
        "minLength": 3,
        "maxLength": 255,
    })
}

/// The IAM actions that the lifecycle needs on the table.
pub(crate) fn permissions(role: Role, action: Action) -> &'static [&'static str] {
    match (role, action) {
        (Role::None, _) => &[],
        (_, Action::Create | Action::Update | Action::Delete) => {
            &["dynamodb:DeleteItem", "dynamodb:GetItem", "dynamodb:PutItem"]
        }
        (Role::Hint, _) => &["dynamodb:GetItem", "dynamodb:PutItem"],
        (Role::Truth, Action::Read) => &["dynamodb:GetItem"],
        (Role::Truth, Action::List) => &["dynamodb:Query"],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    struct Anything(Value);

    impl Context for Anything {
        const ROLE: Role = Role::Truth;
    }

    #[test]
    fn a_context_that_could_not_be_read_back_is_not_stored() {
        let nested = |depth| Anything((0..depth).fold(Value::Null, |inner, _| json!([inner])));
        assert!(Stored::new(&nested(100)).is_ok());
        assert!(Stored::new(&nested(101)).unwrap_err().message.contains("more than 100 deep"));
    }
}
