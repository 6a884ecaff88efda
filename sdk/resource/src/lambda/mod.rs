//! The Lambda function around a provider.

mod output;
mod watchdog;

use std::{
    convert::Infallible,
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use cfn_resource_schema::Secrets;
use lambda_runtime::{LambdaEvent, Runtime, service_fn};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};

use crate::{Context, Invocation, Provider, Resource, Role, call::Watch};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Serves a resource type as a Lambda function. Call it as the whole of `main`.
///
/// Everything that the process prints or logs through `tracing` is redacted. `AWS_LAMBDA_LOG_LEVEL` or `RUST_LOG`
/// sets the level. With the argument `--describe` the program prints its schema for `cargo cfn` and ends.
pub fn run<R: Resource>(resource: R) -> ExitCode {
    const {
        assert!(
            cfg!(feature = "dynamodb") || matches!(R::Context::ROLE, Role::None),
            "a resource type with a context needs `features = [\"dynamodb\"]` on its cfn-resource dependency",
        );
    }
    let outcome = Provider::new(resource).map_err(Failure::from).and_then(|provider| {
        if std::env::args().nth(1).is_some_and(|argument| argument == "--describe") {
            println!("{}", provider.definition.describe()?);
            return Ok(());
        }
        if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
            return Err("this is a Lambda function; run it with `cargo cfn invoke` or `cargo cfn test`".into());
        }
        serve(&provider)
    });
    outcome.map_or_else(
        |failure| {
            eprintln!("error: {failure}");
            output::drain();
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn serve<R: Resource>(provider: &Provider<R>) -> Result<(), Failure> {
    output::capture()?;
    watchdog::start()?;
    let handler = service_fn(async |LambdaEvent { payload, context }: LambdaEvent<Payload>| {
        let real_now = SystemTime::now();
        let offset = context
            .client_context
            .as_ref()
            .filter(|_| Process.is_local())
            .and_then(|client| client.custom.get("clockOffsetMs"));
        let invocation = Invocation {
            now: real_now + Duration::from_millis(offset.and_then(|offset| offset.parse().ok()).unwrap_or(0)),
            time_left: context.deadline().duration_since(real_now).unwrap_or_default(),
        };
        watchdog::expect(context.request_id);
        let response =
            provider.respond(payload.0.as_deref().map_or("", RawValue::get), invocation, Some(&Process)).await;
        watchdog::stand_down();
        // What `print!` left in the buffer must go out while its secrets are still known.
        let _ = std::io::Write::flush(&mut std::io::stdout());
        output::drain();
        Ok::<_, Infallible>(response)
    });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(Runtime::new(handler).run())
}

/// An event that always deserializes, so that a malformed one gets a progress event and not a function error.
struct Payload(Option<Box<RawValue>>);

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Box::deserialize(deserializer).ok()))
    }
}

struct Process;

impl Watch for Process {
    fn begin(&self, secrets: Arc<Secrets>, last_moment: Instant) {
        output::hide(secrets);
        watchdog::arm(last_moment);
    }

    fn made(&self, model: Option<Value>) {
        watchdog::report(model);
    }

    fn is_local(&self) -> bool {
        // CloudFormation cannot set variables.
        std::env::var_os("CFN_LOCAL").is_some()
    }
}
