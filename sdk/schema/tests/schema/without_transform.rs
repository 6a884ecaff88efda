//! A build that cannot evaluate `propertyTransform`.

use serde_json::json;

use crate::schema_with;

#[test]
fn the_difference_stands_and_the_reason_names_the_feature() {
    let schema = schema_with(json!({}), json!({ "propertyTransform": { "/properties/P": "$lowercase(P)" } }));
    let (unmet, reasons) = schema.unmet_after_transforms(&json!({ "P": "A" }), &json!({ "P": "a" }));
    assert_eq!(unmet[0].path, "/P");
    assert!(reasons[0].contains("`transform` feature"), "{reasons:?}");
}
