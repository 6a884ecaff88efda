//! Tells `cargo cfn new` what kind of source this CLI was built from.

use std::path::Path;

fn main() {
    // Cargo puts the first file in every package, and the second at the root of its own git checkouts.
    let origin = if Path::new("Cargo.toml.orig").exists() {
        "package"
    } else if Path::new("../../.cargo-ok").exists() {
        "git"
    } else {
        "checkout"
    };
    println!("cargo::rustc-env=CFN_ORIGIN={origin}");
    println!("cargo::rerun-if-changed=templates/");
}
