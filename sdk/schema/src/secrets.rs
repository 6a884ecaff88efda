//! Keeps known secret values out of text that people will read.

use std::{borrow::Cow, collections::BTreeSet};

use serde_json::Value;

use crate::{Schema, Trait};

const MASK: &str = "****";

/// Shorter secrets are hidden only as whole words: a secret `a` must not garble every message.
const SHORT: usize = 6;

/// Values that must not be shown, each in the spellings that `Debug`, JSON and URLs give it.
#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
}

impl Secrets {
    /// Adds every string and number in `value`.
    pub fn add(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text(text),
            Value::Number(number) => self.add_text(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add(item)),
            Value::Object(map) => map.values().for_each(|item| self.add(item)),
            Value::Bool(_) | Value::Null => {}
        }
    }

    /// Adds the write-only values of `model`.
    pub fn add_write_only(&mut self, schema: &Schema, model: &Value) {
        let pointers = schema.pointers(Trait::WriteOnly).iter();
        pointers.flat_map(|pointer| pointer.select(model)).for_each(|value| self.add(value));
    }

    /// Adds a type configuration's text. Any setting may be a `{{resolve:…}}` secret, marked or not.
    pub fn add_configuration(&mut self, configuration: &Value) {
        let settings = configuration.as_object().into_iter().flatten();
        let unmarked = settings.filter(|(name, value)| *name != crate::TABLE_SETTING && !value.is_number());
        unmarked.for_each(|(_, value)| self.add(value));
    }

    /// Adds one secret.
    pub fn add_text(&mut self, text: &str) {
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        self.values.insert(text.to_owned());
        if text.bytes().all(is_plain) {
            return;
        }
        let unquote = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let percent = |byte: u8| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") };
        let (debug, json) = (unquote(format!("{text:?}")), unquote(Value::from(text).to_string()));
        // An error that quotes a JSON body is itself logged with `Debug`.
        let twice = [&debug, &json].map(|once| unquote(format!("{once:?}")));
        self.values.extend(twice.into_iter().chain([debug, json, text.bytes().map(percent).collect()]));
        // Logs are handled line by line, and a key file has many.
        self.values.extend(text.lines().map(str::trim).filter(|line| line.len() >= SHORT).map(str::to_owned));
    }

    /// `text` with every secret in it replaced by `****`.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut spans = Vec::new();
        for secret in &self.values {
            let found = text.match_indices(secret.as_str()).map(|(start, _)| (start, start + secret.len()));
            spans.extend(found.filter(|(start, end)| {
                secret.len() >= SHORT
                    || !text[..*start].ends_with(char::is_alphanumeric)
                        && !text[*end..].starts_with(char::is_alphanumeric)
            }));
        }
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        // Secrets may overlap, and replacing one must not leave a part of another.
        spans.sort_unstable();
        let (mut out, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                out += &text[done..start];
                out += MASK;
            }
            done = done.max(end);
        }
        Cow::Owned(out + &text[done..])
    }

    /// Whether a string in `value` is a secret or holds one. Short secrets are left out: they turn up by chance.
    pub fn appear_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.appear_in_text(text),
            Value::Array(items) => items.iter().any(|item| self.appear_in(item)),
            Value::Object(map) => map.iter().any(|(key, item)| self.appear_in_text(key) || self.appear_in(item)),
            _ => false,
        }
    }

    fn appear_in_text(&self, text: &str) -> bool {
        self.values.iter().any(|secret| secret.len() >= SHORT && text.contains(secret.as_str()))
    }

    /// Drops the secrets that `public` shows anyway.
    pub fn except(mut self, public: &Value) -> Self {
        let public = public.to_string();
        self.values.retain(|secret| !public.contains(secret.as_str()));
        self
    }
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte)
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
