//! Whether `provided.al2023` can start a binary, judged as its loader would.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use object::{
    LittleEndian,
    elf::{self, FileHeader64},
    read::elf::{Dyn, FileHeader, ProgramHeader},
};

/// Amazon Linux 2023's.
pub const LAMBDA_GLIBC: Glibc = Glibc(2, 34);
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
/// The parts of glibc, and the unwinder that Rust's standard library links.
const LIBRARIES: [&str; 9] = [
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
];
const REBUILD: &str = "Install cargo-zigbuild (`pip install cargo-zigbuild`, or `brew install cargo-zigbuild`), \
    run `rustup target add x86_64-unknown-linux-gnu`, and package with `--builder zig`";

/// A release of the GNU C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glibc(pub u32, pub u32);

impl Glibc {
    /// Reads `2.34` or `2.2.5`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for Glibc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "glibc {}.{}", self.0, self.1)
    }
}

/// What an x86-64 Linux program needs of the system in order to start.
#[derive(Debug, Default)]
pub struct Needs {
    loader: Option<String>,
    libraries: Vec<String>,
    versions: Vec<Version>,
}

#[derive(Debug)]
struct Version {
    name: String,
    /// The loader goes on without a weak version. It does not without a strong one, even if only weak symbols use it.
    is_weak: bool,
}

impl Needs {
    /// The needs of `binary`, provided that Lambda meets them.
    pub fn checked(binary: &[u8]) -> Result<Self> {
        ensure!(binary.starts_with(&elf::ELFMAG), "it is not a Linux (ELF) program. {REBUILD}");
        let header = FileHeader64::<LittleEndian>::parse(binary).ok().filter(|header| header.is_little_endian());
        let header = header.with_context(|| format!("it is not a program for x86-64. {REBUILD}"))?;
        match header.e_machine(LittleEndian) {
            elf::EM_X86_64 => {}
            elf::EM_AARCH64 => bail!("it is built for Arm, and handlers run on x86-64. {REBUILD}"),
            other => bail!("it is built for ELF machine {other}, and handlers run on x86-64. {REBUILD}"),
        }
        let is_linux = matches!(header.e_ident.os_abi, elf::ELFOSABI_SYSV | elf::ELFOSABI_GNU);
        ensure!(is_linux, "it is built for another system than Linux. {REBUILD}");
        ensure!(header.e_entry(LittleEndian) != 0, "it is a library or an object file, not a program");
        let needs = Self::read(header, binary).context("it is cut short or damaged")?;
        needs.check()?;
        Ok(needs)
    }

    /// The oldest glibc that the program starts on, unless it is static.
    pub fn glibc(&self) -> Option<Glibc> {
        self.glibc_versions().filter_map(Glibc::parse).max()
    }

    fn read(header: &FileHeader64<LittleEndian>, binary: &[u8]) -> Result<Self> {
        let (endian, mut needs) = (LittleEndian, Self::default());
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        for segment in header.program_headers(endian, binary)? {
            needs.loader = needs.loader.or(segment.interpreter(endian, binary)?.map(text));
        }
        let sections = header.sections(endian, binary)?;
        ensure!(needs.loader.is_none() || !sections.is_empty(), "it has no section table");
        if let Some((entries, link)) = sections.dynamic(endian, binary)? {
            let strings = sections.strings(endian, binary, link)?;
            for entry in entries.iter().filter(|entry| entry.tag32(endian) == Some(elf::DT_NEEDED)) {
                needs.libraries.push(text(entry.string(endian, strings)?));
            }
        }
        if let Some((mut libraries, link)) = sections.gnu_verneed(endian, binary)? {
            let strings = sections.strings(endian, binary, link)?;
            while let Some((_, mut versions)) = libraries.next()? {
                while let Some(version) = versions.next()? {
                    let is_weak = version.vna_flags.get(endian) & elf::VER_FLG_WEAK != 0;
                    needs.versions.push(Version { name: text(version.name(endian, strings)?), is_weak });
                }
            }
        }
        Ok(needs)
    }

    fn check(&self) -> Result<()> {
        if let Some(loader) = self.loader.as_ref().filter(|loader| *loader != LOADER) {
            bail!("it starts through {loader}, which provided.al2023 lacks. {REBUILD}");
        }
        let foreign: Vec<_> = self.libraries.iter().map(String::as_str).filter(|it| !LIBRARIES.contains(it)).collect();
        ensure!(
            foreign.is_empty(),
            "it needs {}, and only glibc and libgcc are sure to be on provided.al2023. Link the library statically: \
             its crate usually has a `vendored` or `static` feature, and rustls can take OpenSSL's place",
            foreign.join(", ")
        );
        if let Some(needed) = self.glibc().filter(|needed| *needed > LAMBDA_GLIBC) {
            bail!("it needs {needed}, and provided.al2023 has {LAMBDA_GLIBC}. {REBUILD}");
        }
        // Such names mark features of later loaders (ABI_DT_RELR came with 2.36), or one build's internals (PRIVATE).
        if let Some(name) = self.glibc_versions().find(|name| Glibc::parse(name).is_none()) {
            bail!("it needs GLIBC_{name}, which {LAMBDA_GLIBC} on provided.al2023 does not offer. {REBUILD}");
        }
        Ok(())
    }

    fn glibc_versions(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().filter(|it| !it.is_weak).filter_map(|it| it.name.strip_prefix("GLIBC_"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needing(versions: &[(&str, bool)]) -> Needs {
        let versions = versions.iter().map(|&(name, is_weak)| Version { name: name.into(), is_weak }).collect();
        Needs { versions, ..Needs::default() }
    }

    #[test]
    fn releases_compare_by_number() {
        let needs = needing(&[("GLIBC_2.9", false), ("GLIBC_2.34", false), ("GLIBC_2.2.5", false), ("GCC_4.2", false)]);
        assert_eq!(needs.glibc(), Some(LAMBDA_GLIBC));
        needs.check().unwrap();
        assert!(needing(&[("GLIBC_2.100", false)]).check().unwrap_err().to_string().contains("needs glibc 2.100"));
    }

    #[test]
    fn a_weak_version_does_not_count() {
        let needs = needing(&[("GLIBC_2.17", false), ("GLIBC_2.39", true)]);
        assert_eq!(needs.glibc(), Some(Glibc(2, 17)));
        needs.check().unwrap();
    }

    #[test]
    fn a_version_without_a_number_is_refused() {
        for name in ["GLIBC_ABI_DT_RELR", "GLIBC_PRIVATE"] {
            assert!(needing(&[(name, false)]).check().unwrap_err().to_string().contains(name));
        }
    }
}
