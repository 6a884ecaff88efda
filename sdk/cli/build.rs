//! Tells `cargo cfn new` what kind of source this CLI was built from.

use std::path::Path;

fn main() {
    // Cargo puts the first file in every package, and the second at the root of its own git checkouts.
    // Naming the folder makes Cargo run this again when a shared target folder is used from another.
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let origin = if here.join("Cargo.toml.orig").exists() {
        "package"
    } else if here.join("../../.cargo-ok").exists() {
        "git"
    } else {
        "checkout"
    };
    println!("cargo::rustc-env=CFN_ORIGIN={origin}");
    println!("cargo::rerun-if-changed=templates/");
}
