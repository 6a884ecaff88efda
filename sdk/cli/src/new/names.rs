//! Refuses names that would fail later, in the build or at registration.

use std::path::Path;

use cfn_resource_schema::{check_organization, type_name_parts};
use cfn_resource_testkit::Misuse;

/// Cargo's own folders beside a binary, Rust's crates, and the project's dependencies.
const TAKEN_PACKAGES: [&str; 16] = [
    "build",
    "deps",
    "examples",
    "incremental",
    "alloc",
    "core",
    "proc-macro",
    "std",
    "test",
    "cfn-resource",
    "cfn-resource-macros",
    "cfn-resource-schema",
    "cfn-resource-testkit",
    "schemars",
    "serde",
    "serde-json",
];

pub fn type_name(text: &str) -> Result<String, String> {
    let [organization, ..] = type_name_parts(text).map_err(|error| error.to_string())?;
    check_organization(organization).map_err(|reserved| format!("{reserved}; use your organization's name"))?;
    Ok(text.into())
}

/// The name of the package in `dir`.
pub fn package(dir: &Path) -> Result<&str, Misuse> {
    let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_well_formed = name.len() <= 64
        && name.starts_with(|it: char| it.is_ascii_lowercase())
        && name.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '_'));
    let problem = if !is_well_formed {
        "use up to 64 lower-case letters, digits, `-` and `_`, and begin with a letter"
    } else if syn::parse_str::<syn::Ident>(&name.replace('-', "_")).is_err() {
        "it is a Rust keyword"
    } else if TAKEN_PACKAGES.contains(&name.replace('_', "-").as_str()) {
        "Cargo, Rust or a dependency has that name"
    } else {
        return Ok(name);
    };
    Err(Misuse(format!("{dir:?} cannot name a package: {problem}")))
}
