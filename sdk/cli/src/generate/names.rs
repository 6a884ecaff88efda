//! Rust names for a schema's names.

use std::collections::BTreeSet;

use heck::{ToSnakeCase, ToUpperCamelCase};

/// What the preludes and a generated module's own imports already mean.
const IMPORTED: &str = "AsMut AsRef BTreeMap Box Clone Context Copy Cursor Cx Debug Default Deserialize Drop Eq Err \
    Error ErrorCode ExitCode Extend Fn Found From Future Into Iterator JsonSchema KnownNames Map Model None Ok Option \
    Ord Page Progress ReadCx Resource Result Role Self Send Serialize Sized Some String Sync Tag Value Vec";

/// The names that are taken in one scope.
#[derive(Default)]
pub(super) struct Scope(BTreeSet<String>);

impl Scope {
    /// `name`, with a number after it if it is taken.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let numbered = (2..).map(|n| format!("{name}{n}"));
        std::iter::once(name.to_owned()).chain(numbered).find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub(super) fn field(&mut self, property: &str) -> String {
        let name = starting_with_letter(ascii(property).to_snake_case(), "field_");
        // Serde's PascalCase drops the underscore, so `type_` is still `Type`.
        self.claim(&if is_keyword(&name) { name + "_" } else { name })
    }

    pub(super) fn variant(&mut self, value: &str) -> String {
        let name = if value.is_empty() { "Empty".into() } else { camel(value, "V") };
        self.claim(if name == "Self" { "Itself" } else { &name })
    }
}

pub(super) fn is_imported(name: &str) -> bool {
    IMPORTED.split(' ').any(|imported| imported == name)
}

pub(super) fn camel(text: &str, prefix: &str) -> String {
    starting_with_letter(ascii(text).to_upper_camel_case(), prefix)
}

pub(super) fn module(stem: &str) -> String {
    let name = starting_with_letter(ascii(stem).to_snake_case(), "model_").trim_end_matches('_').to_owned();
    if is_keyword(&name) { name + "_" } else { name }
}

/// What `#[serde(rename_all = "PascalCase")]` makes of a field's name.
pub(super) fn on_the_wire(field: &str) -> String {
    let capital = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    field.split('_').filter_map(capital).collect()
}

pub(super) fn is_alphanumeric(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn ascii(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), " ")
}

fn starting_with_letter(name: String, prefix: &str) -> String {
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("{prefix}{name}") }
}

fn is_keyword(name: &str) -> bool {
    name == "gen" || syn::parse_str::<syn::Ident>(name).is_err()
}
