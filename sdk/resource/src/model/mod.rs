//! From an author's Rust type to its resource schema.

pub(crate) mod definition;
mod dialect;
mod objects;
pub(crate) mod property;

use cfn_resource_schema::{Identifier, Trait, drop_nulls};
pub use property::Property;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, ErrorCode, Result};

/// A resource's properties. Derive it beside `Serialize`, `Deserialize` and `JsonSchema`, on the model and on every
/// struct and enum inside it. Doc comments become descriptions, and `#[schemars(…)]` gives constraints.
///
/// # On the model
///
/// | `#[cfn(…)]` | Meaning |
/// |---|---|
/// | `type_name = "Org::Service::Resource"` | Required |
/// | `permissions(create = ["s3:CreateBucket"], read = […], …)` | What each handler calls. Read's, and the context store's, are added to the others |
/// | `timeout_minutes(create = 30, …)` | How long an operation may take; 120 by default |
/// | `configuration = Settings` | The type configuration: a struct with the same derives |
///
/// Other keywords of the schema go in `#[schemars(extend("sourceUrl" = "https://…"))]`.
///
/// # On a field
///
/// | `#[cfn(…)]` | Meaning |
/// |---|---|
/// | `primary_id` | The identifier, or one part of it. The user chooses it, which makes it create-only |
/// | `primary_id, read_only` | The service assigns it |
/// | `primary_id, minted` | The SDK makes it up. Needs a context that is [the truth](crate::Role::Truth) |
/// | `additional_id`, `additional_id = "Group"` | Another way to name the resource; fields of one group form one identifier |
/// | `read_only`, `write_only`, `create_only`, `conditional_create_only`, `deprecated` | As in CloudFormation, at any depth |
/// | `unordered` | The list's order means nothing. Sets are unordered already |
/// | `attribute_list` | The service adds entries of its own to the list |
/// | `json_text`, `case_insensitive`, `empty_is_absent`, `normalize = function` | How values compare |
/// | `transform = "JSONata"` | The schema's `propertyTransform` |
/// | `ignore_keys = "prefix"` | Such keys of this map, or of the tags, are the service's own |
/// | `tags` | The tags, as a list of [`Tag`](crate::Tag) or a map. `read` puts all that the resource has here. `permissions(tags = […])` on the model gives Create and Update the tag calls. The tag `cfn-owner` carries the resource's mark, unless `ignore_keys` covers it |
/// | `mark` | This text carries the resource's mark, in place of a tag. `want` has it at the end, `read` returns it as it is, and no user sees it in a model |
/// | `from_tag = "key"` | The service keeps this property as a tag; a list is joined by commas |
/// | `generated_name = 32` | If the user gives no value, Create gets a name of at most this length, and Update keeps it |
/// | `opaque` | The field's type does not derive `Model`, and has nothing to mark inside |
///
/// # What marks cannot say
///
/// A schema that exists already may say more than marks and Rust's types can. These are taken as written: nothing is
/// implied, and conflicts are not refused.
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[cfn(identifiers = [["/properties/A/Id", "/properties/B"], …])]` on the model | Every identifier, the primary one first, in place of `primary_id` and `additional_id`. A nested part is a JSON value in the key |
/// | `#[cfn(pointers(write_only = ["/properties/Users/*/Password"], …))]` on the model | More entries for the five pointer lists, such as one use of a shared or recursive type |
/// | `#[cfn(any_name)]` on a field | Its name need not be letters and digits |
/// | `#[schemars(extend("x-verbatim" = { "oneOf": […] }))]` | Keywords that go into the schema unchanged. They cannot hold a `$ref`. On a `Value`, they replace `"type": "object"` |
/// | `#[schemars(extend("x-one-of" = true))]` on an untagged enum | A value must fit exactly one variant |
///
/// # The key
///
/// A model `Queue` gets a type `QueueKey`. With one identifier it is a struct of that identifier's fields. With
/// several it is an enum, whose variants are named after the field or the group; a composite primary one is `Primary`.
pub trait Model: Serialize + DeserializeOwned + JsonSchema + Property + 'static {
    /// Identifies one resource.
    type Key: TypedKey;

    /// The type configuration, or `()`.
    type Configuration: DeserializeOwned + JsonSchema + Property;

    #[doc(hidden)]
    const DECLARATION: Declaration;

    /// The primary identifier. `have` always has it; a `want` lacks one that the service is yet to assign.
    fn key(&self) -> Result<Self::Key> {
        let key = identifier_of(self, 0).and_then(|identifier| Self::Key::from_identifier(&identifier));
        key.ok_or_else(|| Error::internal("the model has no primary identifier"))
    }

    /// Whether `key`, of any of the identifiers, names this resource. Values are compared exactly.
    fn has_key(&self, key: &Self::Key) -> bool {
        let wanted = key.to_identifier();
        identifier_of(self, wanted.index).is_some_and(|own| own.parts == wanted.parts)
    }
}

fn identifier_of<M: Model>(model: &M, index: usize) -> Option<Identifier> {
    let json = to_json(model).ok()?;
    let part = |path: &Segments| path.iter().try_fold(&json, |value, name| value.get(name)).cloned();
    Some(Identifier { index, parts: M::DECLARATION.identifiers.get(index)?.iter().map(part).collect::<Option<_>>()? })
}

type Segments = &'static [&'static str];

#[doc(hidden)]
pub struct Declaration {
    pub type_name: &'static str,
    pub identifier: IdentifierKind,
    pub identifiers: &'static [&'static [Segments]],
    pub pointers: &'static [(Trait, Segments)],
    /// In the order of `Action::ALL`.
    pub handlers: [Handler; 5],
    pub tag_permissions: &'static [&'static str],
}

#[doc(hidden)]
pub struct Handler {
    pub permissions: &'static [&'static str],
    pub timeout_minutes: Option<u32>,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IdentifierKind {
    Chosen,
    Assigned,
    Minted,
}

#[doc(hidden)]
pub trait TypedKey: Sized {
    fn from_identifier(identifier: &Identifier) -> Option<Self>;
    fn to_identifier(&self) -> Identifier;
}

#[doc(hidden)]
pub fn from_part<T: DeserializeOwned>(part: &Value) -> Option<T> {
    T::deserialize(part).ok()
}

#[doc(hidden)]
pub fn to_part(part: &impl Serialize) -> Value {
    serde_json::to_value(part).unwrap_or_default()
}

/// An author's value as it goes on the wire: without nulls.
pub(crate) fn to_json(model: &impl Serialize) -> Result<Value> {
    let mut json = serde_json::to_value(model)?;
    drop_nulls(&mut json);
    Ok(json)
}

/// Serde's own message would quote the value, so the error gives only the path.
pub(crate) fn from_json<T: DeserializeOwned>(json: &Value, code: ErrorCode) -> Result<T> {
    T::deserialize(json).map_err(|_| {
        let Err(error) = serde_path_to_error::deserialize::<_, T>(json) else {
            return Error::new(code, "unreadable input");
        };
        let path = error.path().to_string().replace(['.', '['], "/").replace(']', "");
        let reason = error.inner().to_string();
        let missing = reason.strip_prefix("missing field ").map(|field| format!("also needs {field}"));
        let rule = missing.unwrap_or_else(|| "is not a value that this property can have".into());
        Error::new(code, format!("/{} {rule}", path.trim_start_matches('/')))
    })
}
