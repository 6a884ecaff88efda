//! The two zips. Their bytes depend on nothing but their entries.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Cursor, ErrorKind, Write},
    path::Path,
};

use anyhow::Result;
use cfn_resource_schema::{Schema, pretty};
use cfn_resource_testkit::{Misuse, read_text};
use serde_json::{Value, json};
use zip::{CompressionMethod, DateTime, ZipWriter, write::SimpleFileOptions};

/// The file that a `provided` runtime starts.
pub const BOOTSTRAP: &str = "bootstrap";

/// Text files, by their names in the zip.
pub type Texts = BTreeMap<String, String>;

/// The function's code.
pub fn function(bootstrap: &[u8]) -> Result<Vec<u8>> {
    zipped([(BOOTSTRAP, bootstrap)], CompressionMethod::Deflated, 0o755)
}

/// What `RegisterType` takes.
pub fn registry(schema: &Schema, language: &str, mut texts: Texts, function_zip: &[u8]) -> Result<Vec<u8>> {
    let project = json!({
        "artifact_type": "RESOURCE",
        "typeName": schema.type_name(),
        "language": language,
        "runtime": "provided.al2023",
        "entrypoint": BOOTSTRAP,
        "testEntrypoint": BOOTSTRAP,
        // Without this, the registry speaks protocol 1.0.0 to the handler.
        "settings": { "protocolVersion": "2.0.0" },
    });
    let metadata = json!({ "cli-version": env!("CARGO_PKG_VERSION"), "plugin-name": env!("CARGO_PKG_NAME") });
    texts.insert(".rpdk-config".into(), pretty(&project));
    texts.insert(".cfn_metadata.json".into(), pretty(&metadata));
    texts.insert("schema.json".into(), pretty(schema.document()));
    texts.extend(configuration_schema(schema.document()).map(|it| ("configuration-schema.json".into(), pretty(&it))));
    let texts = texts.iter().map(|(name, text)| (name.as_str(), text.as_bytes()));
    zipped(texts.chain([("handler.zip", function_zip)]), CompressionMethod::Stored, 0o644)
}

/// The JSON files in `dir` and the `overrides.json` beside it, as UTF-8 with LF however they were saved.
pub fn test_inputs(dir: &Path) -> Result<Texts> {
    let listing = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<_>>),
    };
    let mut files = Vec::new();
    for entry in listing.map_err(|error| Misuse(format!("cannot read {}: {error}", dir.display())))? {
        let name = entry.file_name().to_string_lossy().into_owned();
        // What editors and file managers leave behind is no part of the source.
        if name.ends_with(".json") && !name.starts_with('.') {
            files.push((format!("inputs/{name}"), entry.path()));
        }
    }
    let overrides = dir.with_file_name("overrides.json");
    files.extend(overrides.exists().then(|| ("overrides.json".into(), overrides)));
    files.into_iter().map(|(name, path)| Ok((name, read_text(&path)?.replace("\r\n", "\n")))).collect()
}

/// The type's configuration as a schema of its own.
fn configuration_schema(document: &Value) -> Option<Value> {
    let mut schema = document.get("typeConfiguration")?.as_object()?.clone();
    schema.insert("definitions".into(), document.get("definitions").cloned().unwrap_or_else(|| json!({})));
    schema.insert("typeName".into(), document["typeName"].clone());
    Some(schema.into())
}

fn zipped<'a>(
    entries: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    method: CompressionMethod,
    mode: u32,
) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(name, options.compression_method(method).unix_permissions(mode))?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}
