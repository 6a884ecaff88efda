//! `cargo cfn invoke`.

use std::{path::Path, process::ExitCode};

use anyhow::{Result, anyhow, bail, ensure};
use cfn_resource_schema::Action;
use cfn_resource_testkit::{
    Driver, Host, Misuse, Operation, Request, Status, key_of, read_object, read_object_and_digits, with_identifier,
};
use serde_json::{Value, json};

use crate::{
    args::{HostArgs, StateArgs},
    output,
    signals::until_signal,
};

#[derive(clap::Args)]
pub struct InvokeArgs {
    /// CREATE, READ, UPDATE, DELETE or LIST
    action: Action,
    /// A model in JSON, or a request as `cfn invoke` takes it; `-` is standard input. LIST needs none
    file: Option<std::path::PathBuf>,
    /// The type configuration, in JSON
    #[arg(long, value_name = "FILE")]
    type_configuration: Option<std::path::PathBuf>,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    host: HostArgs,
}

pub fn run(args: &InvokeArgs) -> Result<ExitCode> {
    let (request, configuration) = match (&args.file, args.action) {
        (Some(file), action) => read_request(file, action)?,
        (None, Action::List) => (Request::new(Action::List, json!({})), None),
        (None, action) => bail!(Misuse(format!("{} needs a FILE with the model, or `-`", action.as_str()))),
    };
    let configuration = args.type_configuration.as_deref().map(read_object).transpose()?.or(configuration);
    let package = args.host.build.find()?;
    let configuration = configuration.or(package.type_configuration()?);
    until_signal(async {
        let handler = package.build(args.host.build.release).await?;
        let missing = format!("{} has no {} handler", handler.schema.type_name(), args.action.name());
        ensure!(handler.schema.has_handler(args.action), Misuse(missing));
        let host = args.host.start(&package, handler, args.state.open(&package).await?).await?;
        let driver = Driver::new(&host, configuration)
            .observed_by(|step| output::progress(output::step(&host, step, args.host.verbose)));
        report(&host, &operate(&driver, request).await?)
    })
}

/// Reads a bare model, or the file of AWS's `cfn invoke` with its type configuration.
fn read_request(path: &Path, action: Action) -> Result<(Request, Option<Value>)> {
    let (parsed, file) = read_object_and_digits(path)?;
    if file.get("desiredResourceState").is_none() {
        return Ok((Request::new(action, file), None));
    }
    let part = |file: &Value, key| match &file[key] {
        Value::Null => Ok(None),
        object @ Value::Object(_) => Ok(Some(object.clone())),
        _ => Err(Misuse(format!("{}: `{key}` must be an object or null", path.display()))),
    };
    let request = Request::new(action, part(&file, "desiredResourceState")?.unwrap_or(json!({})));
    Ok((Request { previous: part(&file, "previousResourceState")?, ..request }, part(&parsed, "typeConfiguration")?))
}

/// Runs the request. An Update without a previous state gets one from Read, as under Cloud Control.
async fn operate(driver: &Driver<'_>, mut request: Request) -> Result<Operation> {
    let schema = driver.host().schema();
    if request.action == Action::Update
        && request.previous.is_none()
        && let Some(key) = key_of(schema, &driver.as_received(&request.model))
    {
        let read = driver.run(Request::new(Action::Read, key)).await?;
        let found = read.conclusion().ok().filter(|event| event.status == Status::Success);
        let Some(previous) = found.and_then(|event| event.model()).cloned() else { return Ok(read) };
        if let Some(id) = schema.identify(&previous) {
            request.model = with_identifier(schema, &request.model, &id);
        }
        request.previous = Some(previous);
    }
    driver.run(request).await
}

fn report(host: &Host, operation: &Operation) -> Result<ExitCode> {
    if let Ok(event) = &operation.outcome {
        let mut shown = event.without_write_only(host.schema());
        if let Some(Value::String(message)) = shown.get_mut("message") {
            *message = host.redact(message);
        }
        output::result(format_args!("{shown:#}"))?;
    }
    let event = operation.conclusion().map_err(|error| anyhow!(host.redact(&error.to_string())))?;
    Ok(if event.status == Status::Success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
