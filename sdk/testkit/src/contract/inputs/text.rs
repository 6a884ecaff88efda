//! Draws strings that fit a format, a pattern and a length.

use std::collections::HashMap;

use cfn_resource_schema::Schema;
use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

use super::placeholders::uuid;

const ATTEMPTS: usize = 300;
/// Long enough that drawn names do not collide.
const USUAL_LENGTH: usize = 10;
const MAX_LENGTH: usize = 1 << 16;

/// Remembers compiled patterns.
#[derive(Default)]
pub(super) struct Texts(HashMap<String, (Option<Hir>, Option<Schema>)>);

impl Texts {
    pub(super) fn draw(&mut self, rules: &Value, rng: &mut Rng) -> Option<String> {
        let pattern = rules["pattern"].as_str().unwrap_or(".*");
        let (shape, judge) = self.0.entry(pattern.into()).or_insert_with(|| compile(pattern));
        let min = rules["minLength"].as_u64().map_or(0, |n| n as usize);
        let max = rules["maxLength"].as_u64().map_or(MAX_LENGTH, |n| n as usize);
        let usual = USUAL_LENGTH.max(min).min(max).min(MAX_LENGTH);
        let (shape, judge) = (shape.as_ref()?, judge.as_ref()?);
        let example = rules["format"].as_str().and_then(|format| formatted(format, rng));
        let drawn = (0..ATTEMPTS).map(|attempt| {
            let length = if attempt < 4 { usual } else { rng.usize(..=usual.max(20)) };
            let mut writer = Writer { rng, text: Vec::new(), length, attempt };
            writer.write(shape);
            // A pattern need not match all of a value.
            while attempt % 3 == 2 && writer.text.len() < min.min(MAX_LENGTH) {
                writer.text.push(writer.rng.lowercase());
            }
            String::from_iter(writer.text)
        });
        let fits = |text: &String| {
            (min.max(1).min(max)..=max).contains(&text.chars().count())
                && judge.validate_input(&json!({ "Text": text })).is_ok()
        };
        example.into_iter().chain(drawn).find(fits)
    }
}

/// The pattern's shape, and a schema that judges a value as the real one will.
fn compile(pattern: &str) -> (Option<Hir>, Option<Schema>) {
    let properties = json!({ "Text": { "pattern": pattern } });
    let judge = json!({ "typeName": "", "properties": properties, "primaryIdentifier": ["/properties/Text"] });
    (regex_syntax::parse(&simplified(pattern)).ok(), Schema::new(judge).ok())
}

/// The pattern without look-around, which is left to the judge, and without Java's own spellings.
fn simplified(pattern: &str) -> String {
    let mut kept = String::new();
    let (mut skipped_depth, mut in_class) = (0, false);
    let mut chars = pattern.char_indices();
    while let Some((at, c)) = chars.next() {
        let escaped = if c == '\\' { chars.next().map(|(_, c)| c) } else { None };
        in_class = c == '[' || in_class && c != ']';
        let looks = ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|start| pattern[at..].starts_with(start));
        match c {
            '(' if !in_class && (looks || skipped_depth > 0) => skipped_depth += 1,
            ')' if !in_class && skipped_depth > 0 => skipped_depth -= 1,
            _ if skipped_depth > 0 => {}
            '\\' if matches!(escaped, Some('<' | '>')) => kept.extend(escaped),
            '\\' if escaped == Some('Z') => {}
            '-' if in_class && ["\\w", "\\d", "\\s", "\\S"].iter().any(|class| kept.ends_with(class)) => kept += "\\-",
            _ => kept.extend([c].into_iter().chain(escaped)),
        }
    }
    ["Alnum", "Alpha", "Digit", "Graph", "Print", "XDigit"]
        .iter()
        .fold(kept, |kept, name| kept.replace(&format!("\\p{{{name}}}"), &format!("[[:{}:]]", name.to_lowercase())))
}

fn formatted(format: &str, rng: &mut Rng) -> Option<String> {
    let word: String = (0..USUAL_LENGTH).map(|_| rng.lowercase()).collect();
    let date = format!("2040-{:02}-{:02}", rng.u8(1..=12), rng.u8(1..=28));
    let time = format!("{:02}:{:02}:00Z", rng.u8(..24), rng.u8(..60));
    Some(match format {
        "date-time" => format!("{date}T{time}"),
        "date" => date,
        "time" => time,
        "email" => format!("{word}@example.com"),
        "hostname" => format!("{word}.example.com"),
        "uri" | "uri-reference" | "iri" => format!("https://example.com/{word}"),
        "ipv4" => format!("192.0.2.{}", rng.u8(1..255)),
        "ipv6" => format!("2001:db8::{:x}", rng.u16(1..)),
        "uuid" => uuid(rng),
        "arn" => format!("arn:aws:example:us-east-1:{}:{word}", crate::host::ACCOUNT_ID),
        _ => return None,
    })
}

struct Writer<'r> {
    rng: &'r mut Rng,
    text: Vec<char>,
    /// The length to aim for.
    length: usize,
    /// Early attempts keep to lower-case letters, which most services accept.
    attempt: usize,
}

impl Writer<'_> {
    fn write(&mut self, shape: &Hir) {
        match shape.kind() {
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
            HirKind::Literal(literal) => self.text.extend(String::from_utf8_lossy(&literal.0).chars()),
            HirKind::Class(Class::Unicode(class)) => {
                let has = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
                let tiers = [char::is_ascii_lowercase, char::is_ascii_alphanumeric, char::is_ascii_graphic];
                let mut pools = tiers[self.attempt * tiers.len() / ATTEMPTS..]
                    .iter()
                    .map(|tier| ('!'..='~').filter(tier).filter(has).collect::<Vec<_>>());
                let pool = pools.find(|pool| !pool.is_empty()).unwrap_or_default();
                self.text.extend(self.rng.choice(pool).or(class.iter().next().map(|range| range.start())));
            }
            HirKind::Repetition(repetition) => {
                let least = repetition.min.saturating_add(self.rng.u32(..3) * u32::from(self.attempt % 2 == 1));
                for count in 0..repetition.max.unwrap_or(u32::MAX) {
                    let before = self.text.len();
                    if before > MAX_LENGTH || count >= least && before >= self.length {
                        break;
                    }
                    self.write(&repetition.sub);
                    if self.text.len() == before {
                        break;
                    }
                }
            }
            HirKind::Capture(capture) => self.write(&capture.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.write(part)),
            HirKind::Alternation(parts) => {
                let chosen = self.rng.usize(..parts.len());
                self.write(&parts[chosen]);
            }
        }
    }
}
