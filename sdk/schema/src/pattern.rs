//! A schema's regular expressions, which CloudFormation reads as Java does.

use std::{
    cell::Cell,
    sync::OnceLock,
    time::{Duration, Instant},
};

use fancy_regex::{Regex, RegexBuilder};

/// Steps of backtracking allowed, try after try, to a pattern with look-around or back references. Others need none.
const BACKTRACK_LIMITS: [usize; 5] = [GROWTH, GROWTH.pow(2), GROWTH.pow(3), GROWTH.pow(4), GROWTH.pow(5)];
const GROWTH: usize = 16;
/// Up to this length a step is cheap, and the first try is skipped.
const SHORT: usize = 10_000;
/// For all values that need another try, in one walk over a model. It is a time because one step may scan the whole value.
const PATIENCE: Duration = Duration::from_secs(2);
/// A counted Unicode class such as `\p{L}{1,2048}` is common in schemas and needs more than the default.
const COMPILED_SIZE_LIMIT: usize = 128 << 20;

/// How long a walk has spent on values that backtrack.
#[derive(Default)]
pub(crate) struct Backtracking(Cell<Duration>);

/// Compiled on first use, so that a cold start pays only for the properties that it was sent.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub(crate) source: String,
    /// One for each of the limits, which the library fixes when it compiles.
    compiled: [OnceLock<Result<Box<Regex>, String>>; BACKTRACK_LIMITS.len()],
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: Default::default() }
    }

    pub(crate) fn compile(&self) -> Result<&Regex, &str> {
        self.for_try(1)
    }

    fn for_try(&self, number: usize) -> Result<&Regex, &str> {
        let compiled = self.compiled[number].get_or_init(|| {
            RegexBuilder::new(&from_java(&self.source))
                .backtrack_limit(BACKTRACK_LIMITS[number])
                .delegate_size_limit(COMPILED_SIZE_LIMIT)
                .build()
                .map(Box::new)
                .map_err(|error| error.to_string())
        });
        compiled.as_deref().map_err(String::as_str)
    }

    /// Whether the pattern matches anywhere in `text`, or why that cannot be told.
    pub(crate) fn is_match(&self, text: &str) -> Result<bool, &str> {
        self.is_match_within(text, &Backtracking::default())
    }

    /// As [`Self::is_match`], for one of many values.
    pub(crate) fn is_match_within(&self, text: &str, Backtracking(spent): &Backtracking) -> Result<bool, &str> {
        if self.source == ".*" {
            return Ok(true);
        }
        let first = usize::from(text.len() <= SHORT);
        for number in first..BACKTRACK_LIMITS.len() {
            let (regex, started) = (self.for_try(number)?, Instant::now());
            let (outcome, took) = (regex.is_match(text), started.elapsed());
            if number > first || outcome.is_err() {
                spent.set(spent.get() + took);
            }
            match outcome {
                Ok(matches) => return Ok(matches),
                // A try cannot be interrupted, so one that would take too long is not begun.
                Err(_) if spent.get() + took * GROWTH as u32 > PATIENCE => break,
                Err(_) => {}
            }
        }
        Err("it backtracks too much")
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
