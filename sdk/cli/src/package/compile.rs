//! An optimised build for Lambda that holds no path of this machine.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use cargo_config2::Config;
use cfn_resource_testkit::Package;

use super::toolchain::{Builder, GNU, MUSL, MUSL_CROSS_GCC, Machine};
use crate::output::{self, warn};

/// Where the `cc` crate looks for the user's choice of a cross compiler.
const MUSL_CC_VARIABLES: [&str; 3] = ["CC_x86_64-unknown-linux-musl", "CC_x86_64_unknown_linux_musl", "TARGET_CC"];

/// Builds the package's binary with its release profile, and gives the path.
pub async fn for_lambda(package: &Package, builder: Option<Builder>) -> Result<PathBuf> {
    let config = Config::load().context("cannot read Cargo's configuration")?;
    let sysroot = PathBuf::from(ask_rustc(&config, "--print=sysroot")?.trim_end());
    let toolchain = survey(&config, &sysroot)?.choose(builder)?;
    let target = toolchain.target_argument();

    // Cargo takes flags from one source only, so ours must carry those that it would have taken.
    let mut flags = config.rustflags(toolchain.target)?.unwrap_or_default();
    if flags.flags.iter().any(|flag| flag.ends_with("target-cpu=native")) {
        warn("rustflags has target-cpu=native, so the binary may use instructions that Lambda's processors lack");
    }
    flags.flags.extend(remappings(&config, package, &sysroot)?);
    let flags = flags.encode()?;

    output::status("Building", format_args!("{} for {target} with `cargo {}`", package.name(), toolchain.subcommand()));
    let linker = toolchain.linker.map(|linker| ("CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_LINKER", linker));
    let built = package.compile(toolchain.subcommand(), |cargo| {
        cargo.args(["--release", "--target", &target]).env("CARGO_ENCODED_RUSTFLAGS", flags).envs(linker)
    });
    built.await
}

fn survey(config: &Config, sysroot: &Path) -> Result<Machine> {
    let is_on_path = |program| which::which(program).is_ok();
    Ok(Machine {
        host: config.host_triple()?.into(),
        targets: [GNU, MUSL].into_iter().filter(|it| sysroot.join(format!("lib/rustlib/{it}/lib")).is_dir()).collect(),
        has_zigbuild: is_on_path("cargo-zigbuild"),
        has_musl_gcc: is_on_path("musl-gcc"),
        has_musl_cross_gcc: is_on_path(MUSL_CROSS_GCC),
        names_musl_cc: MUSL_CC_VARIABLES.iter().any(|name| env::var_os(name).is_some()),
        names_musl_linker: config.linker(MUSL)?.is_some(),
    })
}

/// Flags that give fixed names to the folders whose paths end up in panic messages and `tracing` call sites.
fn remappings(config: &Config, package: &Package, sysroot: &Path) -> Result<Vec<String>> {
    let mut folders = vec![(package.workspace_dir(), "/source".to_owned()), (package.target_dir(), "/target".into())];
    folders.extend(config.cargo_home().map(|home| (home, "/cargo".into())));
    // With the rust-src component, rustc names the standard library's files there, and without it under /rustc.
    let library = sysroot.join("lib/rustlib/src/rust");
    let version = ask_rustc(config, "-vV")?;
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: "));
    folders.extend(commit.map(|commit| (library.as_path(), format!("/rustc/{commit}"))));
    // The last match wins, so a folder must follow any that holds it.
    folders.sort();
    Ok(folders.iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())).collect())
}

fn ask_rustc(config: &Config, option: &str) -> Result<String> {
    let output = Command::from(config.rustc()).arg(option).output().context("cannot run rustc")?;
    ensure!(output.status.success(), "`rustc {option}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}
