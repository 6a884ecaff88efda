//! Finds what ties an input file to one region, account or partition.

use std::sync::LazyLock;

use cfn_resource_schema::Pointer;
use fancy_regex::Regex;
use serde_json::Value;

static KINDS: LazyLock<[(&str, Regex); 3]> = LazyLock::new(|| {
    [
        ("region", r"\b(af|ap|ca|cn|eu|eusc-de|il|me|mx|sa|us)(-gov|-iso[a-z]?)?-(central|(north|south)?(east|west)|north|south)-[1-9][a-z]?\b"),
        // The end of a UUID can be twelve digits too.
        ("account", r"(?<!-[0-9a-fA-F]{4}-)\b[0-9]{12}\b"),
        ("partition", r"\barn:aws(-[a-z]+)*:"),
    ]
    .map(|(kind, pattern)| (kind, Regex::new(pattern).expect("a valid pattern")))
});

/// One sentence for each literal. None quotes the value, which may be a secret.
pub(super) fn find(file: &str, path: &[String], value: &Value) -> Vec<String> {
    let below = |key: String, value| find(file, &[path, &[key]].concat(), value);
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| below(key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(i, item)| below(i.to_string(), item)).collect(),
        Value::String(text) => {
            let found = KINDS.iter().filter(|(_, pattern)| pattern.is_match(text).unwrap_or(false));
            let path = Pointer::new(path).to_model_path();
            found
                .map(|(kind, _)| format!("{file} has a literal {kind} at {path}; write {{{{{kind}}}}} instead"))
                .collect()
        }
        _ => Vec::new(),
    }
}
