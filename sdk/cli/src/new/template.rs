//! Renders the files that `cargo generate` also takes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use serde_json::Value;

// Cargo would leave a folder with a Cargo.toml out of the package, so every file's name ends in `.liquid`.
static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// Each file of a new project, with its path inside it.
pub fn render(variables: &Value) -> Result<Vec<(PathBuf, String)>> {
    let (parser, globals) = (liquid::ParserBuilder::with_stdlib().build()?, liquid::to_object(variables)?);
    let render = |source| anyhow::Ok(parser.parse(str::from_utf8(source)?)?.render(&globals)?);
    let (mut files, mut dirs) = (Vec::new(), vec![&TEMPLATE]);
    while let Some(dir) = dirs.pop() {
        dirs.extend(dir.dirs());
        for file in dir.files().filter(|file| file.path().extension().is_some_and(|it| it == "liquid")) {
            let text = render(file.contents()).with_context(|| format!("cannot render {}", file.path().display()))?;
            files.push((file.path().with_extension(""), text));
        }
    }
    Ok(files)
}
