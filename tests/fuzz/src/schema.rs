//! Compiling and linting a schema, on `{"old", "new"}`: two versions of it.

use cfn_resource_schema::{Action, Schema, lint, pretty};
use serde_json::Value;

pub fn check(input: &Value) {
    let (old, new) = (&input["old"], &input["new"]);
    assert_eq!(serde_json::from_str::<Value>(&pretty(new)).unwrap(), *new, "a schema does not read back");

    let findings = lint::check(new);
    let breaks = lint::against(old, new);
    for finding in findings.iter().chain(&breaks) {
        assert!(!finding.to_string().contains(char::is_control), "a finding holds a control character");
    }
    assert_eq!(lint::against(new, new), [], "a schema breaks itself");

    let compiled = Schema::new(new.clone());
    assert!(compiled.is_ok() || findings.iter().any(lint::Finding::is_error), "the linter passes {compiled:?}");
    let Ok(schema) = compiled else { return };
    for action in Action::ALL {
        let _ = (schema.timeout(action), schema.permissions(action), schema.has_handler(action));
    }
    // Any JSON will do as a model, to run the patterns on.
    let _ = (schema.validate_input(old), schema.validate_input(&input["model"]));
}
