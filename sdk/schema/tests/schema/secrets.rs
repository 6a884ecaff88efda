use cfn_resource_schema::Secrets;
use serde_json::json;

fn hiding(values: serde_json::Value) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add(&values);
    secrets
}

#[test]
fn a_secret_is_hidden_in_every_spelling() {
    let secret = "pa\"ss wörd\u{1}\nsecond line";
    let secrets = hiding(json!(secret));
    let json = json!(secret).to_string();
    for text in [
        secret.to_owned(),
        format!("{secret:?}"),
        format!("{json:?}"),
        json,
        "pa%22ss%20w%C3%B6rd%01%0Asecond%20line".into(),
    ] {
        assert_eq!(secrets.redact(&text).trim_matches(['"', '\\']), "****", "{text}");
    }
    assert_eq!(secrets.redact("only the second line"), "only the ****");
}

#[test]
fn overlapping_secrets_leave_nothing_of_each_other() {
    assert_eq!(hiding(json!(["abcdefgh", "efghijkl"])).redact("<abcdefghijkl>"), "<****>");
}

#[test]
fn a_short_secret_does_not_garble_other_words() {
    assert_eq!(hiding(json!(["a", 42])).redact("a name has pin=42, not 1420"), "**** name has pin=****, not 1420");
}
