//! Renders the files that `cargo generate` also takes.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};
use serde_json::Value;

// Cargo would leave a folder with a Cargo.toml out of the package, so every file's name ends in `.liquid`.
static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// Each file of a new project, with its path inside it.
pub fn render(variables: &Value) -> Result<Vec<(PathBuf, String)>> {
    let (parser, globals) = (liquid::ParserBuilder::new().build()?, liquid::to_object(variables)?);
    let render = |source| anyhow::Ok(parser.parse(&choose(str::from_utf8(source)?, variables)?)?.render(&globals)?);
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

/// Resolves the template's only tags, `if` and `unless` on one variable, which Liquid's core lacks.
fn choose(mut source: &str, variables: &Value) -> Result<String> {
    let is_set = |name: &str| !matches!(variables[name], Value::Null | Value::Bool(false));
    // For each open block: whether this branch is shown, and whether an earlier one was.
    let mut open: Vec<(bool, bool)> = Vec::new();
    let mut chosen = String::new();
    while let Some((before, rest)) = source.split_once("{%") {
        let (tag, after) = rest.split_once("%}").context("a tag has no end")?;
        if open.iter().all(|(is_shown, _)| *is_shown) {
            chosen += if tag.starts_with('-') { before.trim_end() } else { before };
        }
        source = if tag.ends_with('-') { after.trim_start() } else { after };
        let words: Vec<_> = tag.trim_matches('-').split_whitespace().collect();
        match (&words[..], open.last().map(|(is_shown, was_shown)| *is_shown || *was_shown)) {
            ([kind @ ("if" | "unless"), name], _) => open.push((is_set(name) == (*kind == "if"), false)),
            (["elsif", _] | ["else"], Some(was_shown)) => {
                open.pop();
                open.push((!was_shown && words.get(1).is_none_or(|name| is_set(name)), was_shown));
            }
            (["endif" | "endunless"], Some(_)) => drop(open.pop()),
            _ => bail!("unexpected tag `{tag}`"),
        }
    }
    ensure!(open.is_empty(), "a block has no end");
    Ok(chosen + source)
}
