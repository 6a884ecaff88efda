//! `cargo cfn lint`.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use cfn_resource_schema::{
    Pointer, Schema,
    lint::{self, Finding, Severity},
};
use cfn_resource_testkit::{Misuse, read_object, read_text};
use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, parse_to_ast};
use serde_json::Value;

use crate::output::{self, BAD, NOTE};

const STRICT_JSON: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(clap::Args)]
pub struct LintArgs {
    /// Resource schemas, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also report what would break stacks that use this earlier schema
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
}

pub fn run(args: &LintArgs) -> Result<ExitCode> {
    let old = args.against.as_deref().map(read_schema).transpose()?;
    let texts = args.files.iter().map(|path| read_text(path)).collect::<Result<Vec<_>>>()?;
    let (mut errors, mut warnings) = (0, 0);
    for (path, text) in args.files.iter().zip(texts) {
        for (line, finding) in findings(&text, old.as_ref())? {
            let count = if finding.is_error() { &mut errors } else { &mut warnings };
            *count += 1;
            output::result(format_args!("{}:{line}: {}", path.display(), in_words(&finding)))?;
        }
    }
    let counted = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let [files, found @ ..] =
        [counted(args.files.len(), "file"), counted(errors, "error"), counted(warnings, "warning")];
    output::status("Checked", format_args!("{files}: {}", found.join(", ")));
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints findings as another command's progress, and says whether one is an error.
pub fn show_findings(findings: &[Finding]) -> bool {
    findings.iter().map(in_words).for_each(output::progress);
    findings.iter().any(Finding::is_error)
}

fn in_words(finding: &Finding) -> String {
    let style = if finding.is_error() { BAD } else { NOTE };
    format!("{style}{finding}{style:#}\n  fix: {}", finding.fix)
}

/// Reads a file that must be a resource schema, though it need not be a clean one.
pub fn read_schema(path: &Path) -> Result<Schema> {
    let unusable = |error| Misuse(format!("{} is not a usable resource schema: {error}", path.display()));
    Ok(Schema::new(read_object(path)?).map_err(unusable)?)
}

/// Each finding with its line, in the order of the file.
fn findings(text: &str, old: Option<&Schema>) -> Result<Vec<(usize, Finding)>> {
    let document: Value = match serde_json::from_str(text) {
        Ok(document) => document,
        Err(why) => {
            let fix = "Correct the syntax. JSON has no comments and no trailing commas.";
            return Ok(vec![(why.line(), error("invalid-json", "", &why.to_string(), fix))]);
        }
    };
    let mut outline = Outline::default();
    if let Some(root) = parse_to_ast(text, &CollectOptions::default(), &STRICT_JSON)?.value {
        outline.add(String::new(), root.start(), &root);
    }
    let changes = old.map(|old| lint::against(old.document(), &document)).unwrap_or_default();
    let located = lint::check(&document).into_iter().chain(changes).map(|it| (outline.offset(&it.pointer), it));
    let mut all: Vec<_> = located.chain(outline.duplicates.iter().cloned()).collect();
    all.sort();
    let breaks: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    Ok(all.into_iter().map(|(offset, it)| (1 + breaks.partition_point(|end| *end < offset), it)).collect())
}

fn error(rule: &'static str, pointer: &str, message: &str, fix: &str) -> Finding {
    Finding { severity: Severity::Error, rule, pointer: pointer.into(), message: message.into(), fix: fix.into() }
}

/// Where in the text each JSON pointer is, and which keys the text repeats.
#[derive(Default)]
struct Outline {
    offsets: HashMap<String, usize>,
    duplicates: Vec<(usize, Finding)>,
}

impl Outline {
    fn add(&mut self, pointer: String, offset: usize, value: &ast::Value) {
        let mut keys = HashSet::new();
        for member in value.as_object().into_iter().flat_map(|object| &object.properties) {
            let (key, start) = (member.name.as_str(), member.name.start());
            let below = format!("{pointer}{}", Pointer::new([key]).to_model_path());
            if !keys.insert(key) {
                let message = "appears twice, and the earlier value is lost";
                self.duplicates.push((start, error("duplicate-key", &below, message, "Merge the two, or remove one.")));
            }
            self.add(below, start, &member.value);
        }
        for (index, item) in value.as_array().into_iter().flat_map(|array| &array.elements).enumerate() {
            self.add(format!("{pointer}/{index}"), item.start(), item);
        }
        self.offsets.insert(pointer, offset);
    }

    /// What is missing is placed at the nearest thing that would hold it.
    fn offset(&self, pointer: &str) -> usize {
        let mut ancestors = std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0));
        ancestors.find_map(|pointer| self.offsets.get(pointer).copied()).unwrap_or_default()
    }
}
