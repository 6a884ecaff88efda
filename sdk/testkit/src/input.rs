//! Reads the JSON files that users write.

use std::{fmt, fs, io, path::Path};

use anyhow::{Result, ensure};
use serde_json::Value;

/// An error in what the user asked for, as opposed to a failure of the handler or the machine.
#[derive(Debug)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// Reads a JSON file in UTF-8 or, with a byte-order mark, UTF-16. The path `-` is standard input.
///
/// Every error is a [`Misuse`] that names the file and quotes none of its content.
pub fn read_json(path: &Path) -> Result<Value> {
    let invalid = |error| Misuse(format!("{} is not valid JSON: {error}", name_of(path)));
    Ok(serde_json::from_str(&read_text(path)?).map_err(invalid)?)
}

/// Like [`read_json`], without parsing the text.
pub fn read_text(path: &Path) -> Result<String> {
    let name = name_of(path);
    let bytes = if is_stdin(path) { read_stdin() } else { fs::read(path) };
    let bytes = bytes.map_err(|error| Misuse(format!("cannot read {name}: {error}")))?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, Misuse(format!("{name} is not valid {}; save it as UTF-8", encoding.name())));
    Ok(text.into_owned())
}

/// Like [`read_json`], for a file that must hold an object.
pub fn read_object(path: &Path) -> Result<Value> {
    let value = read_json(path)?;
    ensure!(value.is_object(), Misuse(format!("{} must hold a JSON object", name_of(path))));
    Ok(value)
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::copy(&mut io::stdin(), &mut bytes)?;
    Ok(bytes)
}
