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
        format!("{:?}", format!("{json:?}")),
        json,
        r#"pa\"ss w\u00f6rd\u0001\nsecond line"#.into(),
        r#"pa\\\"ss w\xc3\xb6rd\\u0001\\nsecond line"#.into(),
        "pa%22ss+w%C3%B6rd%01%0Asecond+line".into(),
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

#[test]
fn every_place_of_every_secret_is_found_as_a_plain_search_finds_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |lengths: std::ops::Range<usize>| -> String {
        (0..random.usize(lengths)).map(|_| ['a', 'b', 'A'][random.usize(..5) % 3]).collect()
    };
    for _ in 0..300 {
        let (values, text) = (Vec::from_iter((0..30).map(|_| word(6..10))), word(0..80));
        let covers = |at: usize, value: &String| (0..=at).any(|i| text[i..].starts_with(value) && at < i + value.len());
        let shown = text.char_indices().filter(|(at, _)| !values.iter().any(|value| covers(*at, value)));
        let (secrets, shown) = (hiding(json!(values)), String::from_iter(shown.map(|(_, letter)| letter)));
        assert_eq!(secrets.redact(&text).replace('*', ""), shown);
        assert_eq!(secrets.appear_in(&json!([text])), shown != text);
        assert_eq!(secrets.except(&json!(text)).redact(&text), text);
    }
}

#[test]
fn a_long_secret_is_hidden_whole() {
    for length in [127, 128, 129, 1000] {
        let secret = String::from_iter(('à'..).take(length));
        assert_eq!(hiding(json!(secret)).redact(&format!("<{secret}>")), "<****>");
    }
}
