//! `cargo cfn package`: a binary that Lambda can start, in the zip that the registry takes.

mod archive;
mod compile;
mod elf;
mod toolchain;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use cfn_resource_schema::lint;
use cfn_resource_testkit::{Handler, Misuse, Package, read_bytes};
use indicatif::HumanBytes;

use self::{elf::Needs, toolchain::Builder};
use crate::{
    lint::show_findings,
    output::{self, warn},
    signals::until_signal,
};

/// Lambda's limit on a function's files, unzipped.
const UNZIPPED_LIMIT: u64 = 250 << 20;
/// Lambda's limit on a zip that does not come from S3. Whether it binds the registry is not documented.
const ZIPPED_LIMIT: u64 = 50 << 20;

#[derive(clap::Args)]
pub struct PackageArgs {
    /// Where to write the zip [default: target/cfn/ORG-SERVICE-RESOURCE.zip]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    bundle: BundleArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Package")]
pub struct BundleArgs {
    /// The resource type's package [default: the one in the current folder]
    #[arg(short, long, value_name = "PKG")]
    pub package: Option<String>,
    /// The Cargo.toml of the package or its workspace
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Take this build of the package's binary, and make none
    #[arg(long, value_name = "FILE")]
    pub binary: Option<PathBuf>,
    /// How to build for Lambda [default: the first that is installed]
    #[arg(long, conflicts_with = "binary")]
    builder: Option<Builder>,
}

/// A resource type, ready to deploy.
pub struct Bundle {
    /// What the binary says about itself.
    pub handler: Handler,
    /// `handler.zip`, which is also the code of a Lambda function.
    pub function_zip: Vec<u8>,
    /// What `RegisterType` takes.
    pub registry_zip: Vec<u8>,
}

pub fn run(args: &PackageArgs) -> Result<ExitCode> {
    if let Some(path) = &args.output {
        ensure!(!path.is_dir(), Misuse(format!("--output: {} is a folder; name a file", path.display())));
    }
    let package = args.bundle.find()?;
    let bundle = until_signal(args.bundle.build_package(&package))?;
    let default = || package.target_dir().join(format!("cfn/{}.zip", bundle.handler.schema.file_stem()));
    let path = args.output.clone().unwrap_or_else(default);
    output::save(&path, &bundle.registry_zip)?;
    let roles =
        if bundle.handler.serves_custom_resources { "resource type and custom resource" } else { "resource type" };
    let size = HumanBytes(bundle.function_zip.len() as u64);
    output::status("Packaged", format_args!("{} ({roles}, {size})", bundle.handler.schema.type_name()));
    output::result(path.display())?;
    Ok(ExitCode::SUCCESS)
}

impl BundleArgs {
    pub fn find(&self) -> Result<Package> {
        Package::find(self.package.as_deref(), self.manifest_path.as_deref())
    }

    /// Builds, checks and zips the package, in memory.
    pub async fn build(&self) -> Result<Bundle> {
        self.build_package(&self.find()?).await
    }

    async fn build_package(&self, package: &Package) -> Result<Bundle> {
        // First, so that an unreadable one costs no build.
        let inputs = archive::test_inputs(&package.inputs_dir())?;
        let binary = match &self.binary {
            Some(path) => path.clone(),
            None => compile::for_lambda(package, self.builder).await?,
        };
        let bootstrap = read_binary(&binary)?;
        let needs = Needs::checked(&bootstrap).with_context(|| format!("Lambda cannot run {}", binary.display()))?;
        let handler = if toolchain::can_run(&needs) {
            let handler = describe(&bootstrap, package).await;
            Handler { command: vec![binary.clone().into()], ..handler.with_context(|| binary.display().to_string())? }
        } else {
            output::status("Describing", "a build for this machine, which cannot run the one for Lambda");
            package.build(false).await?
        };
        let has_errors = show_findings(&lint::check(handler.schema.document()));
        ensure!(!has_errors, "the schema of {} has errors", handler.schema.type_name());
        handler.require_proof()?;

        let function_zip = archive::function(&bootstrap)?;
        if function_zip.len() as u64 > ZIPPED_LIMIT {
            let limit = HumanBytes(ZIPPED_LIMIT);
            warn(&format!("handler.zip is over {limit}, so Lambda takes it only from S3, and the registry may not"));
        }
        let registry_zip = archive::registry(&handler.schema, package.language(), inputs, &function_zip)?;
        Ok(Bundle { handler, function_zip, registry_zip })
    }
}

fn read_binary(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| Misuse(format!("cannot read {}: {error}", path.display()));
    let size = fs::metadata(path).map_err(unreadable)?.len();
    ensure!(
        size <= UNZIPPED_LIMIT,
        "{} is {}, and Lambda's limit is {}; set `strip = true` under [profile.release]",
        path.display(),
        HumanBytes(size),
        HumanBytes(UNZIPPED_LIMIT)
    );
    read_bytes(path, UNZIPPED_LIMIT >> 20)
}

/// Runs a copy of the very bytes that go into the zip. A file from a pipeline has often lost its mode.
async fn describe(bootstrap: &[u8], package: &Package) -> Result<Handler> {
    // Unlike the system's temporary folder, this one is sure to allow execution.
    let dir = package.target_dir();
    let scratch = (fs::create_dir_all(dir).and_then(|()| tempfile::tempdir_in(dir)))
        .with_context(|| format!("cannot write in {}", dir.display()))?;
    let copy = scratch.path().join(archive::BOOTSTRAP);
    (fs::write(&copy, bootstrap).and_then(|()| fs::set_permissions(&copy, Permissions::from_mode(0o700))))
        .with_context(|| format!("cannot write {}", copy.display()))?;
    Handler::describe(&copy).await
}
