//! What a resource type may be called.

use crate::SchemaError;

const RESERVED: [&str; 6] = ["Alexa", "AMZN", "Amazon", "AWS", "Custom", "Dev"];

/// The organization, the service and the resource in a name such as `Acme::Storage::Volume`.
pub fn type_name_parts(name: &str) -> Result<[&str; 3], SchemaError> {
    let is_part = |part: &&str| (2..=64).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let parts = <[&str; 3]>::try_from(name.split("::").collect::<Vec<_>>()).ok();
    parts.filter(|parts| parts.iter().all(is_part)).ok_or_else(|| {
        SchemaError::new(format!(
            "{name:?} is no type name: that is like Acme::Storage::Volume, three parts of 2 to 64 letters or digits"
        ))
    })
}

/// Refuses the first parts of a type name that CloudFormation keeps for itself.
pub fn check_organization(organization: &str) -> Result<(), SchemaError> {
    match RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(organization)) {
        true => Err(SchemaError::new(format!("CloudFormation reserves `{organization}::`"))),
        false => Ok(()),
    }
}
