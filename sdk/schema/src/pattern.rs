//! A schema's regular expressions, which CloudFormation reads as Java does.

use std::sync::OnceLock;

use fancy_regex::{Regex, RegexBuilder};

/// Steps of backtracking allowed to a pattern with look-around or back references. Others match in linear time.
const BACKTRACK_LIMIT: usize = 1_000_000;
/// A counted Unicode class such as `\p{L}{1,2048}` is common in schemas and needs more than the default.
const COMPILED_SIZE_LIMIT: usize = 128 << 20;

/// Compiled on first use, so that a cold start pays only for the properties that it was sent.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub(crate) source: String,
    compiled: OnceLock<Result<Regex, String>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }

    pub(crate) fn compile(&self) -> Result<&Regex, &str> {
        let compiled = self.compiled.get_or_init(|| {
            RegexBuilder::new(&from_java(&self.source))
                .backtrack_limit(BACKTRACK_LIMIT)
                .delegate_size_limit(COMPILED_SIZE_LIMIT)
                .build()
                .map_err(|error| error.to_string())
        });
        compiled.as_ref().map_err(String::as_str)
    }

    /// Whether the pattern matches anywhere in `text`, or why that cannot be told.
    pub(crate) fn is_match(&self, text: &str) -> Result<bool, &str> {
        if self.source == ".*" {
            return Ok(true);
        }
        self.compile()?.is_match(text).map_err(|_| "it backtracks too much on this value")
    }
}

/// Java's shorthand and POSIX classes are ASCII, where Rust's are Unicode.
fn from_java(source: &str) -> String {
    const POSIX: [&str; 13] = [
        "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct", "Space", "Upper",
        "XDigit",
    ];
    let mut out = String::with_capacity(source.len());
    let mut rest = source;
    let mut in_class = false;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let Some(escaped) = rest.chars().next().filter(|_| c == '\\') else {
            in_class = c == '[' || in_class && c != ']';
            out.push(c);
            continue;
        };
        rest = &rest[escaped.len_utf8()..];
        let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let class = match (escaped, braced) {
            ('w' | 'W', _) => "word".to_owned(),
            ('d' | 'D', _) => "digit".to_owned(),
            ('s' | 'S', _) => "space".to_owned(),
            ('p' | 'P', Some((name, after))) if POSIX.contains(&name) => {
                rest = after;
                name.to_lowercase()
            }
            ('p' | 'P', Some((name, after))) => {
                rest = after;
                out += &format!("\\{escaped}{{{name}}}{}", hyphen_guard(in_class, rest));
                continue;
            }
            ('u', _) if let Some((code, after)) = code_point(rest) => {
                // Half of a surrogate pair can only be the end of a range; no text holds one.
                let is_start = after.starts_with('-');
                let code = char::from_u32(code).unwrap_or(if is_start { '\u{10000}' } else { '\u{10FFFF}' });
                rest = after;
                out += &format!("\\x{{{:X}}}", u32::from(code));
                continue;
            }
            // Rust reads these two as word boundaries.
            ('<' | '>', _) => {
                out.push(escaped);
                continue;
            }
            _ => {
                out.extend(['\\', escaped]);
                continue;
            }
        };
        let not = if escaped.is_uppercase() { "^" } else { "" };
        out += &format!("[[:{not}{class}:]]{}", hyphen_guard(in_class, rest));
    }
    out
}

/// After a class, a hyphen is a hyphen and not a range.
fn hyphen_guard(in_class: bool, rest: &str) -> &'static str {
    if in_class && rest.starts_with('-') { "\\" } else { "" }
}

/// Reads the digits after `\u`, and a second escape with them if the two are a surrogate pair.
fn code_point(text: &str) -> Option<(u32, &str)> {
    fn unit(text: &str) -> Option<(u16, &str)> {
        let (digits, rest) = text.split_at_checked(4)?;
        Some((u16::from_str_radix(digits, 16).ok()?, rest))
    }
    let (first, rest) = unit(text)?;
    let pair = rest.strip_prefix("\\u").and_then(unit).and_then(|(second, rest)| {
        let decoded = char::decode_utf16([first, second]).next()?.ok()?;
        (decoded.len_utf16() == 2).then_some((decoded.into(), rest))
    });
    Some(pair.unwrap_or((first.into(), rest)))
}
