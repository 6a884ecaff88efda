//! Reads the files that users write.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Result, ensure};
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

/// Room for the largest event, saved as UTF-16.
const MAX_MIB: u64 = 16;

/// An error in what the user asked for, as opposed to a failure of the handler or the machine.
#[derive(Debug)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// Reads a JSON file of at most 16 MiB, in UTF-8 or, with a byte-order mark, UTF-16. The path `-` is standard input.
///
/// Every error is a [`Misuse`] that names the file and quotes none of its content. A repeated key is one.
pub fn read_json(path: &Path) -> Result<Value> {
    read_large_json(path, MAX_MIB)
}

/// Like [`read_json`], with a limit of your own.
pub fn read_large_json(path: &Path, max_mib: u64) -> Result<Value> {
    parse_json(&decode(path, max_mib)?, path)
}

/// Like [`read_json`], without parsing the text.
pub fn read_text(path: &Path) -> Result<String> {
    decode(path, MAX_MIB)
}

/// Like [`read_json`], for a file that must hold an object.
pub fn read_object(path: &Path) -> Result<Value> {
    parse_object(&read_text(path)?, path)
}

/// What [`read_object`] gives, and the same with each number as the text that was written.
///
/// That is how a stack sends numbers. Parsed, `1.10` would become `1.1`, and a long one would lose digits.
pub fn read_object_and_digits(path: &Path) -> Result<(Value, Value)> {
    fn with_digits(json: &str) -> serde_json::Result<Value> {
        match json.trim_start().as_bytes().first() {
            Some(b'{') => (serde_json::from_str::<BTreeMap<String, &RawValue>>(json)?.into_iter())
                .map(|(key, member)| Ok((key, with_digits(member.get())?)))
                .collect(),
            Some(b'[') => {
                serde_json::from_str::<Vec<&RawValue>>(json)?.iter().map(|it| with_digits(it.get())).collect()
            }
            Some(b'-' | b'0'..=b'9') => Ok(json.into()),
            _ => serde_json::from_str(json),
        }
    }
    let text = read_text(path)?;
    Ok((parse_object(&text, path)?, with_digits(&text)?))
}

/// Reads a file of at most `max_mib` MiB. It may be a pipe or a device, whose size is not known beforehand.
pub fn read_bytes(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let (name, limit, mut bytes) = (name_of(path), max_mib << 20, Vec::new());
    let too_large = || Misuse(format!("{name} is larger than the limit of {max_mib} MiB"));
    let read = if is_stdin(path) {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)
    } else {
        ensure!(!path.metadata().is_ok_and(|file| file.len() > limit), too_large());
        File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
    };
    let size = read.map_err(|error| Misuse(format!("cannot read {name}: {error}")))?;
    ensure!(size as u64 <= limit, too_large());
    Ok(bytes)
}

fn decode(path: &Path, max_mib: u64) -> Result<String> {
    let bytes = read_bytes(path, max_mib)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, Misuse(format!("{} is not valid {}; save it as UTF-8", name_of(path), encoding.name())));
    Ok(text.into_owned())
}

pub(crate) fn parse_object(text: &str, source: &Path) -> Result<Value> {
    let value = parse_json(text, source)?;
    ensure!(value.is_object(), Misuse(format!("{} must hold a JSON object", name_of(source))));
    Ok(value)
}

fn parse_json(text: &str, source: &Path) -> Result<Value> {
    let parsed = serde_json::from_str::<UniqueKeys>(text).and_then(|_| serde_json::from_str(text));
    Ok(parsed.map_err(|error| Misuse(format!("{} is not valid JSON: {error}", name_of(source))))?)
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Any JSON in which no object repeats a key. `Value` would keep the last and lose the others.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = members.next_key::<String>()? {
            if !keys.insert(key) {
                return Err(de::Error::custom("a key appears twice in one object, the second time"));
            }
            members.next_value::<Self>()?;
        }
        Ok(self)
    }
}
