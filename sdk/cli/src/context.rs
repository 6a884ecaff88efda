//! `cargo cfn context`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use aws_smithy_types::DateTime;
use cfn_resource_testkit::{ContextKind, Contexts, Driver, Listing, Misuse, read_large_json, read_object};
use serde_json::Value;

use crate::{
    args::{HostArgs, StateArgs},
    aws::AwsArgs,
    output::{self, NOTE},
    signals::until_signal,
};

/// An export is read whole.
const LARGEST_EXPORT_MIB: u64 = 256;

#[derive(clap::Args)]
pub struct ContextArgs {
    #[command(subcommand)]
    command: Command,
    /// Do not ask before forgetting or overwriting
    #[arg(short, long, global = true)]
    yes: bool,
    /// The type configuration, in JSON
    #[arg(long, global = true, value_name = "FILE")]
    type_configuration: Option<PathBuf>,
    #[command(flatten)]
    aws: AwsArgs,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print live records and pending intents
    List {
        /// Print tombstones too
        #[arg(long)]
        all: bool,
    },
    /// Print what is stored for a resource or an intent
    Show {
        /// A primary identifier, or an intent's token
        name: String,
    },
    /// Record what already exists, and print the identifier to import it by
    Put {
        /// Its model, in JSON; `-` is standard input
        file: PathBuf,
    },
    /// Remove a record or an intent, and leave the resource alone
    Forget {
        /// A primary identifier, or an intent's token
        name: String,
    },
    /// Print every item, as JSON
    Export,
    /// Write an export back
    Restore {
        /// What `export` printed
        file: PathBuf,
    },
}

pub fn run(args: &ContextArgs) -> Result<ExitCode> {
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?;
    let file = match &args.command {
        Command::Put { file } => read_object(file)?,
        Command::Restore { file } => read_large_json(file, LARGEST_EXPORT_MIB)?,
        _ => Value::Null,
    };
    let package = args.host.build.find()?;
    let configuration = if args.aws.aws { configuration } else { configuration.or(package.type_configuration()?) };
    until_signal(async {
        let handler = package.build(args.host.build.release).await?;
        ensure!(handler.context != ContextKind::None, Misuse(format!("{} has no context", handler.schema.type_name())));
        let host = match args.aws.aws {
            true => args.aws.start(&args.host, handler).await?,
            false => args.host.start(&package, handler, args.state.open(&package).await?).await?,
        };
        args.carry_out(&Contexts::new(&Driver::new(&host, configuration)), file).await
    })?;
    Ok(ExitCode::SUCCESS)
}

impl ContextArgs {
    async fn carry_out(&self, contexts: &Contexts<'_>, file: Value) -> Result<()> {
        match &self.command {
            Command::List { all } => list(&contexts.list().await?, *all),
            Command::Show { name } => {
                contexts.list().await?.show(name)?.iter().try_for_each(|it| output::result(format!("{it:#}")))
            }
            Command::Put { .. } => output::result(contexts.put(file).await?),
            Command::Export => output::result(format!("{:#}", contexts.list().await?.export())),
            Command::Forget { name } => {
                let listing = contexts.list().await?;
                listing.show(name)?.iter().for_each(|document| output::progress(format!("{document:#}")));
                self.ask(format!(
                    "Forget {name}? A stack that relies on this record will take its resource for deleted."
                ))
                .await?;
                contexts.forget(&listing, name).await?;
                output::status("Forgot", name);
                Ok(())
            }
            Command::Restore { .. } => {
                let listing = contexts.list().await?;
                let overwritten = listing.overwritten_by(&file)?;
                if !overwritten.is_empty() {
                    overwritten.iter().for_each(|key| output::status("Differs", key));
                    self.ask(format!("Overwrite these {} with the export's?", overwritten.len())).await?;
                }
                output::status("Restored", format!("{} items", contexts.restore(&listing, &file).await?));
                output::status("Note", "a record made after the export and since lost now reads as deleted");
                Ok(())
            }
        }
    }

    async fn ask(&self, question: String) -> Result<()> {
        ensure!(self.yes || output::confirm(question).await?, "nothing was changed; answer `y`, or pass --yes");
        Ok(())
    }
}

fn list(listing: &Listing, with_tombstones: bool) -> Result<()> {
    for record in listing.records.iter().filter(|record| with_tombstones || record.standing != "gone") {
        let names = record.names.iter().map(|name| format!("\t{name}"));
        let unfinished = record.unfinished.map(|action| format!("\t{action} has not finished"));
        output::result(format!("{}\t{}{}", record.standing, record.id, names.chain(unfinished).collect::<String>()))?;
    }
    for intent in &listing.intents {
        let name = intent.name.as_ref().map_or("no name".into(), Value::to_string);
        let since = DateTime::from_secs((intent.at / 1000).cast_signed());
        output::result(format!("{NOTE}intent{NOTE:#}\t{}\t{name}\tsince {since}", intent.token))?;
    }
    ensure!(listing.unreadable.is_empty(), "{}", listing.unreadable.join("\n"));
    Ok(())
}
