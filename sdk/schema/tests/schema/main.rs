//! The schema crate, through its public API.

mod comparison;
mod laws;
mod lint;
mod secrets;
#[cfg(feature = "transform")]
mod transform;
mod values;
#[cfg(not(feature = "transform"))]
mod without_transform;

use cfn_resource_schema::Schema;
use serde_json::{Value, json};

/// A schema with the property `P`, and these keywords at the top.
fn schema_with(property: Value, top: Value) -> Schema {
    let mut document = json!({
        "typeName": "Example::Test::Thing",
        "properties": { "Id": { "type": "string" }, "P": property },
        "additionalProperties": false,
        "primaryIdentifier": ["/properties/Id"],
    });
    document.as_object_mut().unwrap().extend(top.as_object().unwrap().clone());
    Schema::new(document).unwrap()
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}
