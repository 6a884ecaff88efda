//! Coercion, validation, comparison and secrets, on `{"schema", "old", "new"}`.

use cfn_resource_schema::{Schema, Secrets, Trait, drop_nulls};
use serde_json::Value;

pub fn check(input: &Value) {
    let Ok(schema) = Schema::new(input["schema"].clone()) else { return };
    let [old, new] = ["old", "new"].map(|name| coerced(&schema, &input[name]));
    compare(&schema, &old, &new);
    hide(&schema, &old);

    let mut configuration = input["new"].clone();
    schema.coerce_configuration(&mut configuration);
    let _ = schema.validate_configuration(&configuration);
}

fn coerced(schema: &Schema, sent: &Value) -> Value {
    let mut sent = sent.clone();
    drop_nulls(&mut sent);
    let mut once = sent.clone();
    schema.coerce(&mut once);
    let is_valid = schema.validate_input(&once).is_ok();
    assert!(once == sent || schema.validate_input(&sent).is_err(), "coercion changed a valid model");
    assert!(!is_valid || schema.validate_output(&once).is_ok(), "a valid input is no valid output");

    let mut twice = once.clone();
    schema.coerce(&mut twice);
    assert_eq!(once, twice, "coercion is not idempotent");
    once
}

fn compare(schema: &Schema, old: &Value, new: &Value) {
    let changes = schema.changes(old, new);
    assert_eq!(changes.is_empty(), schema.changes(new, old).is_empty(), "sameness is not symmetric");
    assert!(changes.iter().all(|change| change.old.is_some() || change.new.is_some()), "a change of nothing");
    let _ = schema.touching(Trait::CreateOnly, &changes);

    let unmet = schema.unmet(old, new);
    assert_eq!(unmet.len(), schema.to_do(new, old).len(), "`to_do` and `unmet` disagree");
    assert!(!changes.is_empty() || unmet.is_empty(), "the same model does not meet what was asked");
    schema.complete(&mut old.clone(), new.clone());
}

fn hide(schema: &Schema, model: &Value) {
    let mut secrets = Secrets::default();
    secrets.add_write_only(schema, model);
    let mut stripped = model.clone();
    schema.strip(Trait::WriteOnly, &mut stripped);
    for pointer in schema.pointers(Trait::WriteOnly) {
        assert!(pointer.select(&stripped).is_empty(), "a write-only value outlived stripping");
        let texts = pointer.select(model).into_iter().filter_map(Value::as_str).map(str::trim);
        // A short secret, or one that looks like the mask, can turn up by chance.
        for secret in texts.filter(|text| text.len() >= 6 && !text.contains('*')) {
            let message = format!("{secret} in {secret:?} in {model}{secret}");
            assert!(!secrets.redact(&message).contains(secret), "a secret outlived redaction");
            assert!(secrets.appear_in(model), "a secret is not seen in its own model");
        }
    }
}
