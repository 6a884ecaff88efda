//! What is tested: a package, or any program with a schema.

use std::path::PathBuf;

use anyhow::Result;
use cfn_resource_testkit::{Endpoint, Handler, Misuse, Package};

use super::TestArgs;
use crate::lint::read_schema;

pub enum Subject {
    Package(Package),
    Program { handler: Handler, inputs: PathBuf },
}

impl Subject {
    pub fn find(args: &TestArgs) -> Result<Self> {
        let (Some(command), Some(path)) = (&args.command, &args.schema) else {
            return args.host.build.find().map(Self::Package);
        };
        let words = shlex::split(command).ok_or_else(|| Misuse("--command has an unfinished quote".into()))?;
        let program = words.first().ok_or_else(|| Misuse("--command is empty".into()))?;
        // What follows `=` in `NAME=VALUE program` may be a secret.
        let name = program.split('=').next().unwrap_or_default();
        which::which(program).map_err(|_| Misuse(format!("--command: `{name}` is not a program that can be run")))?;
        let schema = read_schema(path)?;
        let handler = Handler::from_schema(words.into_iter().map(Into::into).collect(), schema);
        Ok(Self::Program { handler, inputs: path.with_file_name("inputs") })
    }

    pub async fn handler(&self, args: &TestArgs) -> Result<Handler> {
        match self {
            Self::Package(package) => package.build(args.host.build.release).await,
            Self::Program { handler, .. } => handler.try_clone(),
        }
    }

    pub fn package(&self) -> Option<&Package> {
        match self {
            Self::Package(package) => Some(package),
            Self::Program { .. } => None,
        }
    }

    pub fn service(&self) -> Option<Endpoint> {
        self.package()?.service()
    }

    pub fn inputs_dir(&self) -> PathBuf {
        match self {
            Self::Package(package) => package.inputs_dir(),
            Self::Program { inputs, .. } => inputs.clone(),
        }
    }
}
