//! The type configuration of `--configuration`, any part of which may be a secret.

use std::path::Path;

use anyhow::{Error, Result, anyhow, ensure};
use cfn_resource_schema::{DEFAULT_TABLE, Schema, Secrets, TABLE_SETTING, drop_nulls};
use cfn_resource_testkit::{Misuse, read_object};
use serde_json::Value;

/// Lambda allows 4 KB for all of a function's variables, and the table's name is among them.
const LONGEST_FOR_FUNCTION: usize = 3700;
/// What `SetTypeConfiguration` takes, in characters.
const LONGEST_FOR_REGISTRY: usize = 204_800;

pub struct Configuration(pub Value);

impl Configuration {
    pub fn read(path: &Path) -> Result<Self> {
        read_object(path).map(Self)
    }

    /// Checks it as the handler will.
    pub fn checked(self, schema: &Schema, is_for_function: bool) -> Result<Self> {
        let (Self(mut value), name) = (self, schema.type_name());
        let is_taken = schema.document().get("typeConfiguration").is_some();
        ensure!(is_taken, Misuse(format!("{name} has no type configuration; leave out --configuration")));
        drop_nulls(&mut value);
        schema.coerce_configuration(&mut value);
        let invalid = |violation| Misuse(format!("the configuration does not fit {name}: {violation}"));
        schema.validate_configuration(&value).map_err(invalid)?;
        let size = value.to_string().len();
        ensure!(
            !is_for_function || size <= LONGEST_FOR_FUNCTION,
            Misuse(format!("the configuration has {size} bytes; a function has room for {LONGEST_FOR_FUNCTION}"))
        );
        let length = value.to_string().chars().count();
        ensure!(
            length <= LONGEST_FOR_REGISTRY,
            Misuse(format!("the configuration has {length} characters; the registry takes {LONGEST_FOR_REGISTRY}"))
        );
        Ok(Self(value))
    }

    /// The table that a type with a context uses under it.
    pub fn table(&self) -> &str {
        self.0[TABLE_SETTING].as_str().unwrap_or(DEFAULT_TABLE)
    }

    /// AWS quotes what it refuses.
    pub fn redact(&self, error: Error) -> Error {
        let mut secrets = Secrets::default();
        secrets.add_configuration(&self.0);
        let text = format!("{error:#}");
        let redacted = secrets.redact(&text);
        if redacted == text { error } else { anyhow!("{redacted}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_registry_would_refuse_is_refused_before_anything_is_deployed() {
        let schema = Schema::new(serde_json::json!({
            "typeName": "Example::Test::Thing",
            "properties": { "Name": {} },
            "primaryIdentifier": ["/properties/Name"],
            "typeConfiguration": { "properties": { "K": { "type": "string" } } },
        }))
        .unwrap();
        let check =
            |length: usize| Configuration(serde_json::json!({ "K": "é".repeat(length - 8) })).checked(&schema, false);
        assert!(check(204_800).is_ok());
        assert!(check(204_801).err().unwrap().to_string().contains("the registry takes 204800"));
    }

    #[test]
    fn an_error_that_quotes_a_setting_hides_it() {
        let configuration = Configuration(serde_json::json!({ "Key": "open \"sesame\"" }));
        let error = anyhow!("String measured: {}", configuration.0).context("in eu-west-1");
        assert_eq!(configuration.redact(error).to_string(), r#"in eu-west-1: String measured: {"Key":"****"}"#);
    }
}
