//! Refuses names that would fail later, in the build or at registration.

use std::path::Path;

use cfn_resource_testkit::Misuse;

const RESERVED_ORGANIZATIONS: [&str; 6] = ["alexa", "amzn", "amazon", "aws", "custom", "dev"];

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
    let parts: Vec<_> = text.split("::").collect();
    let is_part = |part: &&str| (2..=64).contains(&part.len()) && part.chars().all(|it| it.is_ascii_alphanumeric());
    if parts.len() != 3 || !parts.iter().all(is_part) {
        return Err("a type's name is like Acme::Storage::Volume: three parts, each 2 to 64 letters or digits".into());
    }
    if RESERVED_ORGANIZATIONS.iter().any(|reserved| reserved.eq_ignore_ascii_case(parts[0])) {
        return Err(format!("CloudFormation reserves `{}`; begin with your own organization", parts[0]));
    }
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
