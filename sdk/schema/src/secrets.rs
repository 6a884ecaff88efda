//! Keeps known secret values out of text that people will read.

use std::{borrow::Cow, ops::Range};

use serde_json::Value;

use crate::{Schema, Trait, fragments::Fragments, needles::Needles};

const MASK: &str = "****";

/// Shorter secrets are hidden only as whole words: a secret `a` must not garble every message.
const SHORT: usize = 6;

/// Values that must not be shown, each in the spellings that `Debug`, JSON, XML and URLs give it. A part of
/// one is hidden too if it has 12 bytes, as when a service quotes the start of a value.
///
/// Backslashes are left out of every search, since each further round of quoting only adds more of them.
#[derive(Clone, Default)]
pub struct Secrets {
    values: Needles,
    fragments: Fragments,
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
        self.fragments.insert(&bare(text.trim()));
        self.add_whole(text);
    }

    /// Adds a secret whose parts are of no use, such as a signing credential. Only the whole is hidden.
    pub fn add_whole(&mut self, text: &str) {
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        self.values.insert(&bare(text));
        if text.bytes().all(is_plain) {
            return;
        }
        let in_url = percent_encoded(text);
        self.values.insert(&in_url);
        if text.contains(' ') {
            self.values.insert(&in_url.replace("%20", "+"));
        }
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return;
        }
        let json = unquoted(Value::from(text).to_string());
        for quoted in [text, &unquoted(format!("{text:?}")), &ascii_only(&json), &json] {
            self.values.insert(&bare(quoted));
            // As in the `Debug` of an HTTP body.
            self.values.insert(&bare(&quoted.as_bytes().escape_ascii().to_string()));
        }
        // Logs are handled line by line, and a key file has many.
        let lines = text.lines().map(|line| bare(line.trim()));
        lines.filter(|line| line.len() >= SHORT).for_each(|line| self.values.insert(&line));
    }

    /// `text` with every secret in it replaced by `****`.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut hidden = self.places_in(text);
        if let Some((plain, origins)) = without_entities(text) {
            hidden.extend(self.places_in(&plain).into_iter().map(|place| origins[place.start]..origins[place.end]));
        }
        hidden.sort_by_key(|place| place.start);
        let (mut out, mut done) = (String::new(), 0);
        for Range { start, end } in hidden {
            // Secrets may overlap, and replacing one must not leave a part of another.
            if out.is_empty() || start > done && text[done..start].contains(|it| it != '\\') {
                out += &text[done..start];
                out += MASK;
            }
            done = done.max(end);
        }
        if out.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(out + &text[done..]) }
    }

    fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        // Where each backslash was taken out of the text that is searched.
        let gaps: Vec<usize> = text.match_indices('\\').enumerate().map(|(earlier, (at, _))| at - earlier).collect();
        let in_text = |at: usize| at + gaps.partition_point(|gap| *gap <= at);
        let searched = bare(text);
        let whole = self.values.find(&searched).map(|(at, secret)| at..at + secret.len());
        let place = |found: Range<usize>| {
            let (start, end) =
                (text.floor_char_boundary(in_text(found.start)), text.ceil_char_boundary(in_text(found.end - 1) + 1));
            let is_in_word =
                || text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
            (found.len() >= SHORT || !is_in_word()).then_some(start..end)
        };
        whole.chain(self.fragments.find(&searched)).filter_map(place).collect()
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
        self.values.find(&bare(text)).any(|(_, secret)| secret.len() >= SHORT)
    }

    /// Drops the secrets that `public` shows anyway.
    pub fn except(mut self, public: &Value) -> Self {
        self.values.remove_those_in(&bare(&public.to_string()));
        self
    }
}

/// `text` with XML's entities read, and for each of its bytes and its end the place in `text`. `None` if it has none.
fn without_entities(text: &str) -> Option<(String, Vec<usize>)> {
    let mut starts = text.match_indices('&').map(|(at, _)| at);
    let mut done = starts.find(|at| entity(&text[*at..]).is_some())?;
    let (mut plain, mut origins) = (text[..done].to_owned(), Vec::from_iter(0..done));
    while let Some(next) = text[done..].chars().next() {
        let (character, length) = entity(&text[done..]).unwrap_or((next, next.len_utf8()));
        plain.push(character);
        origins.resize(plain.len(), done);
        done += length;
    }
    origins.push(done);
    Some((plain, origins))
}

/// The character of the entity that `text` begins with, and the entity's length.
fn entity(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix('&')?;
    let name = &rest[..rest.bytes().take(10).position(|byte| byte == b';')?];
    let character = match name {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        _ => {
            let number = name.strip_prefix('#')?;
            let code = number.strip_prefix(['x', 'X']).map_or(number.parse(), |hex| u32::from_str_radix(hex, 16));
            char::from_u32(code.ok()?)?
        }
    };
    Some((character, name.len() + 2))
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte)
}

fn percent_encoded(text: &str) -> String {
    let mut out = String::with_capacity(text.len() * 2);
    for byte in text.bytes() {
        if is_plain(byte) {
            out.push(byte.into());
        } else {
            out += &format!("%{byte:02X}");
        }
    }
    out
}

fn unquoted(quoted: String) -> String {
    quoted[1..quoted.len() - 1].to_owned()
}

fn bare(text: &str) -> Cow<'_, str> {
    if text.contains('\\') { text.replace('\\', "").into() } else { text.into() }
}

/// JSON as Python and many services write it.
fn ascii_only(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte.into()),
            _ => out += &format!("\\u{unit:04x}"),
        }
    }
    out
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
