//! Chooses how this machine builds for x86-64 Linux.

use std::{env, process::Command};

use anyhow::{Result, anyhow};

use super::elf::{Glibc, LAMBDA_GLIBC, Needs};

pub const GNU: &str = "x86_64-unknown-linux-gnu";
pub const MUSL: &str = "x86_64-unknown-linux-musl";
/// The name under which the `cc` crate, and so `ring`, looks for a cross compiler.
pub const MUSL_CROSS_GCC: &str = "x86_64-linux-musl-gcc";

/// The ways to build, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Builder {
    /// A static binary, with a C compiler for musl
    Musl,
    /// cargo-zigbuild, on any machine
    Zig,
    /// The machine's own toolchain, on x86-64 Linux
    Host,
}

/// What is installed.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The target that `rustc` runs on.
    pub host: String,
    /// Those of [`GNU`] and [`MUSL`] that have a standard library.
    pub targets: Vec<&'static str>,
    pub has_zigbuild: bool,
    /// `musl-gcc`, which compiles for the machine's own architecture only.
    pub has_musl_gcc: bool,
    pub has_musl_cross_gcc: bool,
    /// The user has named a C compiler for musl.
    pub names_musl_cc: bool,
    /// The user has named a linker for musl.
    pub names_musl_linker: bool,
}

/// One way to call Cargo.
#[derive(Debug, PartialEq, Eq)]
pub struct Toolchain {
    pub builder: Builder,
    pub target: &'static str,
    /// Takes the place of `cc`, where that cannot link for the target.
    pub linker: Option<&'static str>,
}

impl Toolchain {
    pub fn subcommand(&self) -> &'static str {
        if self.builder == Builder::Zig { "zigbuild" } else { "build" }
    }

    /// The value of `--target`, in which cargo-zigbuild takes a release of glibc.
    pub fn target_argument(&self) -> String {
        let Glibc(major, minor) = LAMBDA_GLIBC;
        match (self.builder, self.target) {
            (Builder::Zig, GNU) => format!("{GNU}.{major}.{minor}"),
            (_, target) => target.into(),
        }
    }
}

impl Machine {
    /// The toolchain for `wanted`, or else the best there is. The error says what to install.
    pub fn choose(&self, wanted: Option<Builder>) -> Result<Toolchain> {
        let found = match wanted {
            Some(builder) => self.toolchain(builder),
            None => [Builder::Musl, Builder::Zig, Builder::Host].into_iter().find_map(|it| self.toolchain(it)),
        };
        found.ok_or_else(|| {
            let remedy = self.remedy(wanted.unwrap_or(Builder::Zig));
            anyhow!("cannot build for Lambda's x86-64 Linux on {}: {remedy}", self.host)
        })
    }

    fn toolchain(&self, builder: Builder) -> Option<Toolchain> {
        let with = |target, linker| self.targets.contains(&target).then_some(Toolchain { builder, target, linker });
        match builder {
            Builder::Musl if self.has_musl_tools() => {
                with(MUSL, (!self.is_x86_64_linux() && !self.names_musl_linker).then_some(MUSL_CROSS_GCC))
            }
            Builder::Zig if self.has_zigbuild => with(GNU, None).or_else(|| with(MUSL, None)),
            // Whether its glibc is old enough shows only in the binary.
            Builder::Host => with([GNU, MUSL].into_iter().find(|target| self.host == *target)?, None),
            Builder::Musl | Builder::Zig => None,
        }
    }

    fn has_musl_tools(&self) -> bool {
        let compiles_natively = self.is_x86_64_linux() && (self.host == MUSL || self.has_musl_gcc);
        let links = self.is_x86_64_linux() || self.names_musl_linker;
        compiles_natively || self.has_musl_cross_gcc || (self.names_musl_cc && links)
    }

    fn is_x86_64_linux(&self) -> bool {
        [GNU, MUSL].contains(&self.host.as_str())
    }

    fn remedy(&self, builder: Builder) -> String {
        let (has_tools, tools, target) = match builder {
            Builder::Host => return "use `--builder zig`".into(),
            Builder::Musl if self.is_x86_64_linux() => (self.has_musl_tools(), "musl-gcc (package musl-tools)", MUSL),
            Builder::Musl => (self.has_musl_tools(), MUSL_CROSS_GCC, MUSL),
            Builder::Zig => {
                let tools = "cargo-zigbuild (`brew install cargo-zigbuild`, or `pip install cargo-zigbuild`)";
                (self.has_zigbuild, tools, GNU)
            }
        };
        let install = (!has_tools).then(|| format!("install {tools}"));
        let add = (!self.targets.contains(&target)).then(|| format!("run `rustup target add {target}`"));
        Vec::from_iter(install.into_iter().chain(add)).join(", and ")
    }
}

/// Whether this machine can start a program that Lambda can.
pub fn can_run(needs: &Needs) -> bool {
    (env::consts::OS, env::consts::ARCH) == ("linux", "x86_64") && needs.glibc() <= own_glibc()
}

fn own_glibc() -> Option<Glibc> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    Glibc::parse(str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc ")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARM_MAC: &str = "aarch64-apple-darwin";

    fn machine(host: &str, targets: &[&'static str]) -> Machine {
        Machine { host: host.into(), targets: targets.into(), ..Machine::default() }
    }

    fn call(machine: &Machine, wanted: Option<Builder>) -> String {
        let chosen = machine.choose(wanted).unwrap();
        format!("{} {} {}", chosen.subcommand(), chosen.target_argument(), chosen.linker.unwrap_or("-"))
    }

    fn refusal(machine: &Machine, wanted: Option<Builder>) -> String {
        machine.choose(wanted).unwrap_err().to_string()
    }

    #[test]
    fn an_arm_mac_is_told_just_what_it_lacks() {
        let lacks = |machine| {
            let text = refusal(&machine, None);
            [text.contains("install cargo-zigbuild"), text.contains("rustup target add x86_64-unknown-linux-gnu")]
        };
        assert_eq!(lacks(machine(ARM_MAC, &[])), [true, true]);
        assert_eq!(lacks(machine(ARM_MAC, &[GNU, MUSL])), [true, false]);
        assert_eq!(lacks(Machine { has_zigbuild: true, ..machine(ARM_MAC, &[]) }), [false, true]);
    }

    #[test]
    fn zig_builds_for_lambdas_glibc_or_else_for_musl() {
        let mac = |targets| Machine { has_zigbuild: true, ..machine(ARM_MAC, targets) };
        assert_eq!(call(&mac(&[GNU, MUSL]), None), "zigbuild x86_64-unknown-linux-gnu.2.34 -");
        assert_eq!(call(&mac(&[MUSL]), None), "zigbuild x86_64-unknown-linux-musl -");
    }

    #[test]
    fn a_cross_compiler_also_links_unless_the_user_names_a_linker() {
        let mac = Machine { has_musl_cross_gcc: true, has_zigbuild: true, ..machine(ARM_MAC, &[MUSL]) };
        assert_eq!(call(&mac, None), "build x86_64-unknown-linux-musl x86_64-linux-musl-gcc");
        assert_eq!(call(&Machine { names_musl_linker: true, ..mac }, None), "build x86_64-unknown-linux-musl -");

        let own = Machine { names_musl_cc: true, ..machine(ARM_MAC, &[MUSL]) };
        assert!(refusal(&own, Some(Builder::Musl)).ends_with("install x86_64-linux-musl-gcc"));
        assert_eq!(call(&Machine { names_musl_linker: true, ..own }, None), "build x86_64-unknown-linux-musl -");
    }

    #[test]
    fn arm_linux_cannot_use_its_own_musl_gcc() {
        let arm = Machine { has_musl_gcc: true, ..machine("aarch64-unknown-linux-gnu", &[MUSL]) };
        assert!(refusal(&arm, None).contains("install cargo-zigbuild"));
        assert!(refusal(&arm, Some(Builder::Host)).ends_with("use `--builder zig`"));
    }

    #[test]
    fn linux_takes_musl_only_with_a_c_compiler_for_it() {
        let bare = machine(GNU, &[GNU, MUSL]);
        assert_eq!(call(&bare, None), "build x86_64-unknown-linux-gnu -");
        assert!(refusal(&bare, Some(Builder::Musl)).contains("musl-tools"));
        assert_eq!(call(&machine(MUSL, &[MUSL]), None), "build x86_64-unknown-linux-musl -");

        let full = Machine { has_musl_gcc: true, has_zigbuild: true, ..bare };
        assert_eq!(call(&full, None), "build x86_64-unknown-linux-musl -");
        assert_eq!(call(&full, Some(Builder::Host)), "build x86_64-unknown-linux-gnu -");
        assert_eq!(call(&Machine { targets: vec![GNU], ..full }, None), "zigbuild x86_64-unknown-linux-gnu.2.34 -");
    }
}
