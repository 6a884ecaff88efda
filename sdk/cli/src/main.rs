//! `cargo cfn`: arguments and output over `cfn-resource-testkit`.

mod args;
mod aws;
mod context;
mod docs;
mod generate;
mod hash;
mod import;
mod invoke;
mod lint;
mod new;
mod output;
mod package;
mod registry;
mod schema;
mod serve;
mod setup;
mod signals;
mod stack;
mod submit;
mod test;
mod versions;

use std::process::ExitCode;

use cfn_resource_testkit::Misuse;

use crate::{
    args::{Cli, Command},
    signals::Interrupted,
};

fn main() -> ExitCode {
    let result = match Cli::from_env().command {
        Command::New(args) => new::run(&args),
        Command::Generate(args) => generate::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Lint(args) => lint::run(&args),
        Command::Invoke(args) => invoke::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Context(args) => context::run(&args),
        Command::Stack(args) => stack::run(&args),
        Command::Import(args) => import::run(&args),
        Command::Docs(args) => docs::run(&args),
        Command::Package(args) => package::run(&args),
        Command::Submit(args) => submit::run(&args),
        Command::Versions(args) => versions::run(&args),
    };
    result.unwrap_or_else(|error| {
        if let Some(interrupted) = error.downcast_ref::<Interrupted>() {
            return interrupted.exit_code();
        }
        output::error(&error);
        ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
    })
}
