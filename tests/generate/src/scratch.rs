//! A workspace of its own under `target/`, where generated modules are compiled many to a binary.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::Case;

/// The source in one binary: enough to make linking cheap, and little enough for the compiler to stay quick.
const BATCH_BYTES: usize = 200_000;

/// A line of Cargo's output. The rest of it can be nested too deep for a `Value`.
#[derive(Deserialize)]
struct Line {
    executable: Option<PathBuf>,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

pub struct Scratch {
    root: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn open() -> Result<Self> {
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
        let root = project.join("target/generate");
        ["harness/src", "passed"].iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
        let lock = File::create(root.join("lock"))?;
        lock.lock()?;
        fs::copy(project.join("Cargo.lock"), root.join("Cargo.lock"))?;
        fs::write(root.join("Cargo.toml"), include_str!("../scratch/workspace.toml"))?;
        fs::write(root.join("harness/Cargo.toml"), include_str!("../scratch/harness.toml"))?;
        fs::write(root.join("harness/src/lib.rs"), include_str!("../scratch/harness.rs"))?;
        Ok(Self { root, _lock: lock })
    }

    fn empty(&self, folder: &str) -> Result<PathBuf> {
        let folder = self.root.join(folder);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    pub fn generate(&self, cases: &[Case]) -> Result<()> {
        let schemas = self.empty("schemas")?;
        let mut command = Command::new(env::current_exe()?.with_file_name("cargo-cfn"));
        command.arg("generate").arg("--out").arg(self.empty("models")?).current_dir(&schemas);
        for case in cases {
            let name = format!("{}.json", case.module);
            fs::copy(&case.file, schemas.join(&name))?;
            command.arg(name);
        }
        let output = command.output().context("cannot run cargo-cfn; build the workspace first")?;
        fs::write(self.root.join("notes.txt"), &output.stderr)?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or(""));
        Ok(())
    }

    fn source(&self, case: &Case) -> Result<String> {
        Ok(fs::read_to_string(self.root.join(format!("models/{}.rs", case.module)))?)
    }

    pub fn has_passed(&self, case: &Case) -> bool {
        let passed = fs::read_to_string(self.root.join("passed").join(&case.module));
        passed.is_ok_and(|passed| self.source(case).is_ok_and(|source| source == passed))
    }

    pub fn record(&self, case: &Case, has_passed: bool) -> Result<()> {
        let source = if has_passed { self.source(case)? } else { String::new() };
        Ok(fs::write(self.root.join("passed").join(&case.module), source)?)
    }

    /// Gives `done` each case's binary as soon as it is built, or the compiler's complaint about its module.
    pub fn compile(
        &self,
        mut cases: Vec<&Case>,
        mut done: impl FnMut(&Case, Result<&Path>) -> Result<()>,
    ) -> Result<()> {
        while !cases.is_empty() {
            let mut batches = self.write_batches(&cases)?;
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["build", "--quiet", "--keep-going", "--message-format=json", "--target-dir=target"]);
            let mut cargo = cargo.current_dir(&self.root).stdout(Stdio::piped()).spawn()?;
            let mut errors = BTreeMap::new();
            for line in BufReader::new(cargo.stdout.take().context("no output")?).lines() {
                let Line { executable, message } = serde_json::from_str(&line?)?;
                if let Some(binary) = executable {
                    let batch = batches.remove(&*binary.file_stem().unwrap_or_default().to_string_lossy());
                    batch.into_iter().flatten().try_for_each(|case| done(case, Ok(&binary)))?;
                    fs::remove_file(binary)?;
                } else if let Some(Diagnostic { rendered: text, .. }) = message.filter(|it| it.level == "error") {
                    let culprit = cases.iter().find(|case| text.contains(&format!("/{}.rs", case.module)));
                    errors.entry(culprit.map(|case| case.module.as_str())).or_insert(text);
                }
            }
            cargo.wait()?;
            // Those that shared a binary with a culprit go round again.
            cases = Vec::new();
            for case in batches.into_values().flatten() {
                match errors.get(&Some(case.module.as_str())) {
                    Some(error) => done(case, Err(anyhow!("does not compile: {error}")))?,
                    None => cases.push(case),
                }
            }
            let is_explained = errors.keys().any(Option::is_some);
            ensure!(cases.is_empty() || is_explained, "the build failed: {}", errors.remove(&None).unwrap_or_default());
        }
        Ok(())
    }

    fn write_batches<'c>(&self, cases: &[&'c Case]) -> Result<BTreeMap<String, Vec<&'c Case>>> {
        let folder = self.empty("harness/src/bin")?;
        let (mut batches, mut cases) = (BTreeMap::new(), cases.iter().peekable());
        while cases.peek().is_some() {
            let (mut batch, mut size, mut modules, mut arms) = (Vec::new(), 0, String::new(), String::new());
            while let Some(case) = cases.next_if(|_| size < BATCH_BYTES) {
                let (source, module) = (self.source(case)?, &case.module);
                let model = source.lines().find_map(|line| line.strip_prefix("pub struct ")?.split(' ').next());
                let model = format!("{module}::{}", model.context("the module has no struct")?);
                let schema = match case.schema.get("primaryIdentifier") {
                    Some(_) => format!("harness::schema::<{model}>()"),
                    None => "Default::default()".into(),
                };
                modules += &format!("#[path = \"../../../models/{module}.rs\"]\npub mod {module};\n");
                arms += &format!("{module:?} => harness::answer({schema}, harness::round_trip::<{model}>),\n");
                size += source.lines().filter(|line| !line.contains("///")).map(str::len).sum::<usize>();
                batch.push(*case);
            }
            let name = format!("batch{:03}", batches.len());
            let main = format!("match std::env::args().nth(1).unwrap().as_str() {{\n{arms}_ => unreachable!(),\n}}");
            let source = format!("#![deny(warnings)]\n{modules}fn main() {{\n{main}\n}}\n");
            fs::write(folder.join(format!("{name}.rs")), source)?;
            batches.insert(name, batch);
        }
        Ok(batches)
    }
}

/// The model's derived `schema`, and the `sample` after a round trip.
pub fn ask(binary: &Path, case: &Case, sample: &Value) -> Result<Value> {
    let mut command = Command::new(binary);
    command.arg(&case.module).env("RUST_BACKTRACE", "0");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let sent = child.stdin.take().context("no input")?.write_all(sample.to_string().as_bytes());
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    sent?;
    Ok(serde_json::from_slice(&output.stdout)?)
}
