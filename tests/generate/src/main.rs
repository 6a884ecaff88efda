//! Generates models for a folder of schemas, compiles them, and checks each against its schema.

mod meaning;
mod scratch;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, ensure};
use cfn_resource_testkit::read_object;
use clap::Parser;
use serde_json::Value;

use crate::scratch::Scratch;

/// Type names, each with what makes it awkward.
const AWKWARD: &str = include_str!("../awkward.txt");

#[derive(Parser)]
struct Args {
    /// A folder of resource schemas
    schemas: PathBuf,
    /// Check only this many, and the awkward ones
    #[arg(long)]
    sample: Option<usize>,
    /// Chooses the schemas of a sample, and the models drawn
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Skip those whose code is what it was when they last passed
    #[arg(long)]
    resume: bool,
}

struct Case {
    file: PathBuf,
    schema: Value,
    module: String,
}

impl Case {
    fn read(file: PathBuf) -> Result<Self> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let module = format!("m{}", stem.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), ""));
        Ok(Self { schema: read_object(&file)?, module, file })
    }

    fn type_name(&self) -> &str {
        self.schema["typeName"].as_str().unwrap_or_default()
    }
}

fn choose(folder: &Path, sample: Option<usize>, seed: u64) -> Result<Vec<Case>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    ensure!(!files.is_empty(), "{} has no schemas", folder.display());
    fastrand::Rng::with_seed(seed).shuffle(&mut files);
    let mut cases = files.into_iter().map(Case::read).collect::<Result<Vec<_>>>()?;
    if let Some(sample) = sample {
        let mut rest = cases.split_off(sample.min(cases.len()));
        for name in AWKWARD.lines().filter_map(|line| line.split_whitespace().next()) {
            match rest.iter().position(|case| case.type_name() == name) {
                Some(index) => cases.push(rest.swap_remove(index)),
                None => ensure!(cases.iter().any(|case| case.type_name() == name), "there is no schema of {name}"),
            }
        }
    }
    Ok(cases)
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let cases = choose(&args.schemas, args.sample, args.seed)?;
    let scratch = Scratch::open()?;
    let started = Instant::now();
    scratch.generate(&cases)?;
    println!("generated {} in {:.1} s", cases.len(), started.elapsed().as_secs_f64());

    let pending: Vec<&Case> = cases.iter().filter(|case| !(args.resume && scratch.has_passed(case))).collect();
    let (skipped, mut failed) = (cases.len() - pending.len(), 0);
    let mut remarks = BTreeMap::<&str, usize>::new();
    scratch.compile(pending, |case, binary| {
        let outcome =
            binary.and_then(|binary| meaning::check(&case.schema, args.seed, |it| scratch::ask(binary, case, it)));
        scratch.record(case, outcome.is_ok())?;
        match outcome {
            Ok(own) => own.into_iter().for_each(|remark| *remarks.entry(remark).or_default() += 1),
            Err(error) => {
                failed += 1;
                println!("FAILED {} ({}): {error:#}", case.type_name(), case.module);
            }
        }
        Ok(())
    })?;
    remarks.iter().for_each(|(remark, count)| println!("{count} {remark}"));
    let seconds = started.elapsed().as_secs();
    println!("{} passed ({skipped} of them earlier), {failed} failed, in {seconds} s", cases.len() - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
