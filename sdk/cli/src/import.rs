//! `cargo cfn import`: puts resources that exist into a stack, local or in the user's account.

mod account;
mod change_set;
mod choose;
mod draft;
mod files;
mod limits;
mod names;
mod properties;
mod source;
mod wanted;

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail, ensure};
use cfn_resource_schema::{Action, Identifier, Schema};
use cfn_resource_testkit::{
    ContextKind, Handler, Misuse, read_object,
    stack::{Stack, check_name},
    template::Document,
};

use self::{
    account::StackResources,
    change_set::ChangeSet,
    choose::{Chooser, Holders},
    draft::{Draft, TEMPLATE_FILE},
    limits::Room,
    source::Source,
    wanted::Wanted,
};
use crate::{
    args::{HostArgs, StateArgs, bucket_name},
    aws::{AwsArgs, stacks::Stacks},
    output::{self, GOOD},
    signals::until_signal,
    stack::{self, ParameterArgs},
};

/// Hundreds of calls in a row get throttled, and one that gives up wastes them all.
const ATTEMPTS: u32 = 10;

type Parameters = BTreeMap<String, String>;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The stack to import into, which need not exist
    #[arg(long, value_name = "NAME")]
    stack: String,
    /// Where to write template.yaml and resources-to-import.json
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A primary or additional identifier, bare or as JSON; repeat it for several [default: all that List gives]
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<String>,
    /// Import at most this many of those listed, and leave the rest for a later import
    #[arg(long, value_name = "COUNT", conflicts_with = "ids")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    parameters: ParameterArgs,
    /// The type configuration, in JSON, for a local stack
    #[arg(long, value_name = "FILE", conflicts_with = "aws")]
    type_configuration: Option<PathBuf>,
    #[command(flatten)]
    aws: AwsArgs,
    /// Execute the change set, and wait for the stack
    #[arg(long, requires = "aws")]
    execute: bool,
    /// A bucket of yours for a template of over 51,200 bytes [default: the one that `submit` made]
    #[arg(long, value_name = "NAME", requires = "aws", value_parser = bucket_name)]
    bucket: Option<String>,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &ImportArgs) -> Result<ExitCode> {
    check_name(&args.stack)?;
    let is_folder = args.out.is_dir() || !args.out.exists();
    ensure!(is_folder, Misuse(format!("--out takes a folder, and {} is a file", args.out.display())));
    let parameters = args.parameters.read()?;
    if args.aws.aws {
        until_signal(args.import_in_account(&parameters))?;
    } else {
        until_signal(args.import_locally(&parameters))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl ImportArgs {
    async fn import_locally(&self, parameters: &Parameters) -> Result<()> {
        let configuration = self.type_configuration.as_deref().map(read_object).transpose()?;
        let mut stack = Stack::open(&self.stack, stack::options(&self.state, &self.host, configuration))?;
        stack.check_importable()?;
        let type_name = stack.host_chosen_type().await?;
        let driver = stack.driver(&type_name)?;
        let handler = driver.host().handler();
        let wanted = self.wanted(&handler.schema)?;
        let before = stack.template().map_or(Ok(Document::empty()), |text| Document::parse(text, TEMPLATE_FILE))?;
        let chooser = Chooser {
            schema: &handler.schema,
            source: Source::Handler(driver),
            holders: stack.holders(&type_name)?,
            stack: &self.stack,
            stack_tags: stack.tags(),
            room: Room::in_template(&before),
            limit: self.limit(),
        };
        let Some(draft) = self.draft(handler, before, chooser, &wanted).await? else { return Ok(()) };
        let missing = draft.missing_parameters(parameters)?;
        draft.write(&self.out)?;

        let resources = draft.entries.iter().map(|(entry, id)| (entry.logical_resource_id.clone(), id.clone()));
        let resources: Vec<_> = resources.collect();
        stack.import(&draft.template, &resources, parameters).await?;
        for (logical_id, id) in &resources {
            print_change("Import", logical_id, &id.to_physical_id())?;
        }
        output::status("Imported", format!("{} into the local stack {}", resources.len(), self.stack));
        if let Some(missing) = missing {
            output::status("Note", format!("the next `cargo cfn stack apply` needs {missing}"));
        }
        Ok(())
    }

    async fn import_in_account(&self, parameters: &Parameters) -> Result<()> {
        ensure!(self.state.state_dir.is_none(), Misuse("--state-dir is for local stacks, and not for --aws".into()));
        let handler = self.host.build.find()?.build(self.host.build.release).await?;
        let wanted = self.wanted(&handler.schema)?;
        let mut session = self.aws.open(&self.host).await?;
        session.config = session.config_with_attempts(ATTEMPTS);

        let stacks = Stacks::new(&session);
        let existing = account::existing(&stacks, &self.stack).await?;
        let (mut before, mut holders) = (Document::empty(), StackResources::new(&stacks, &handler.schema));
        if let Some(stack) = &existing {
            before = account::template_of(&stacks, stack).await?;
            holders.learn(stack.stack_id().unwrap_or(&self.stack), &self.stack).await?;
        }
        let chooser = Chooser {
            schema: &handler.schema,
            source: Source::CloudControl(aws_sdk_cloudcontrol::Client::new(&session.config)),
            holders,
            stack: &self.stack,
            stack_tags: existing.as_ref().map(account::tags_of).unwrap_or_default(),
            room: Room::in_template(&before),
            limit: self.limit(),
        };
        let Some(draft) = self.draft(&handler, before, chooser, &wanted).await? else { return Ok(()) };
        let missing = draft.missing_parameters(parameters)?;
        draft.write(&self.out)?;
        if let Some(missing) = missing {
            bail!(Misuse(format!("no change set was created; run this again with {missing}")));
        }

        let bucket = self.bucket.as_deref();
        let template_url = change_set::upload_if_long(&session, &handler, bucket, &draft.template).await?;
        let existing = existing.as_ref();
        let change_set = ChangeSet { stack_name: &self.stack, existing, draft: &draft, template_url, parameters };
        let id = change_set.create(&stacks).await?;
        change_set::show(&stacks, &id).await?;
        if self.execute {
            stacks.execute(&id, &self.stack).await?;
            output::status("Imported", format!("{} into the stack {}", draft.entries.len(), self.stack));
        } else {
            output::status(
                "Note",
                "nothing is imported yet; execute that change set, or run this again with --execute",
            );
        }
        Ok(())
    }

    fn wanted(&self, schema: &Schema) -> Result<Vec<Wanted>> {
        let no_read = format!("{} has no read handler, so it cannot be imported", schema.type_name());
        ensure!(schema.has_handler(Action::Read), Misuse(no_read));
        self.ids.iter().map(|text| Wanted::parse(schema, text)).collect()
    }

    fn limit(&self) -> usize {
        self.limit.map_or(usize::MAX, NonZeroUsize::get)
    }

    /// `before` with the chosen resources, unless there are none.
    async fn draft(
        &self,
        handler: &Handler,
        before: Document,
        chooser: Chooser<'_, impl Holders>,
        wanted: &[Wanted],
    ) -> Result<Option<Draft>> {
        let chosen = chooser.choose(wanted).await?;
        if !chosen.is_empty() {
            return Draft::new(&handler.schema, before, &chosen).map(Some);
        }
        output::status("Finished", format!("there is nothing to import into the stack {}", self.stack));
        if handler.context == ContextKind::Truth && wanted.is_empty() {
            output::status("Note", "this type lists only what it has a record of; see `cargo cfn context put`");
        }
        Ok(None)
    }
}

/// Local stacks' names by physical ID.
impl Holders for BTreeMap<String, String> {
    async fn holder_of(&mut self, id: &Identifier) -> Result<Option<String>> {
        Ok(self.get(&id.to_physical_id()).cloned())
    }
}

fn print_change(action: &str, logical_id: &str, physical_id: &str) -> Result<()> {
    output::result(format_args!("{GOOD}{action}{GOOD:#}  {logical_id:24}  {physical_id}"))
}
