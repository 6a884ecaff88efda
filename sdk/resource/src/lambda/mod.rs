//! The Lambda function around a provider.

mod output;
mod watchdog;

use std::{
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use cfn_resource_schema::{Identifier, Schema, Secrets};
use lambda_runtime::{LambdaEvent, Runtime, service_fn};

use self::watchdog::Audience;
use crate::{
    Context, Provider, Resource, Role,
    call::Watch,
    clock::Clock,
    net::{CONNECTIONS, Failure, variable},
    provider::Responder,
    report::Report,
    wire::{event::Event, request::Request, response::Response},
};

/// Serves a resource type as a Lambda function. Call it as the whole of `main`.
///
/// Everything that the process prints or logs through `tracing` is redacted, and sent to the type's log group.
/// `AWS_LAMBDA_LOG_LEVEL` or `RUST_LOG` sets the level. With the argument `--describe` the program prints its schema
/// for `cargo cfn` and ends.
pub fn run<R: Resource>(resource: R) -> ExitCode {
    const {
        assert!(
            cfg!(feature = "dynamodb") || matches!(R::Context::ROLE, Role::None),
            "a resource type with a context needs `features = [\"dynamodb\"]` on its cfn-resource dependency",
        );
    }
    let outcome = Provider::new(resource).map_err(Failure::from).and_then(|provider| {
        if std::env::args().nth(1).is_some_and(|argument| argument == "--describe") {
            println!("{}", provider.responder.definition.describe()?);
            return Ok(());
        }
        if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
            return Err("this is a Lambda function; run it with `cargo cfn invoke` or `cargo cfn test`".into());
        }
        serve(&provider.responder)
    });
    outcome.map_or_else(
        |failure| {
            eprintln!("error: {failure}");
            output::finish();
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn serve(responder: &Responder) -> Result<(), Failure> {
    watchdog::start(output::capture()?)?;
    let handler = service_fn(async |LambdaEvent { payload, context }: LambdaEvent<Event>| {
        let real_now = SystemTime::now();
        let offset = context
            .client_context
            .as_ref()
            .filter(|_| Process.is_local())
            .and_then(|client| client.custom.get("clockOffsetMs"));
        let now = real_now + Duration::from_millis(offset.and_then(|offset| offset.parse().ok()).unwrap_or(0));
        let clock = Clock::new(now, Process.is_local().then(|| variable("CFN_WAIT_URL")).flatten());
        let time_left = context.deadline().duration_since(real_now).unwrap_or_default();
        match payload {
            Event::Registry(request) => {
                Ok(Some(serve_registry(responder, *request, clock, time_left, context.request_id).await))
            }
            #[cfg(feature = "custom-resource")]
            Event::Custom(event) => {
                // Failing makes Lambda deliver the event again, which is the stack's last chance of an answer.
                Box::pin(serve_stack(responder, event, clock, time_left, context.request_id)).await.map(|()| None)
            }
            Event::Unreadable(error) => Ok::<_, Failure>(Some(Response::unreadable(&error))),
        }
    });
    runtime()?.block_on(Runtime::new(handler).run())
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

async fn serve_registry(
    responder: &Responder,
    request: Request,
    clock: Clock,
    time_left: Duration,
    request_id: String,
) -> Response {
    let report = Report::of(&request, responder.definition.schema.type_name(), time_left).map(Arc::new);
    watchdog::expect(request_id, report.clone().map(Audience::Owner));
    if report.is_some() {
        output::start_copying();
    }
    let response = responder.answer(request, clock, time_left, Some(&Process)).await;
    let lines = output::finish();
    if let Some(report) = report {
        Box::pin(report.deliver(&CONNECTIONS, lines, response.failure())).await;
    }
    response
}

#[cfg(feature = "custom-resource")]
async fn serve_stack(
    responder: &Responder,
    event: crate::custom::Event,
    clock: Clock,
    time_left: Duration,
    request_id: String,
) -> Result<(), Failure> {
    let (event, deadline) = (Arc::new(event), tokio::time::Instant::now() + time_left);
    watchdog::expect(request_id, Some(Audience::Stack(Arc::clone(&event))));
    let reply = crate::custom::handle(responder, &event, clock, time_left, Some(&Process)).await;
    output::finish();
    reply.send(&CONNECTIONS, deadline).await
}

struct Process;

impl Watch for Process {
    fn begin(&self, secrets: Arc<Secrets>, last_moment: Instant) {
        output::hide(secrets);
        watchdog::arm(last_moment);
    }

    fn made(&self, schema: &Schema, id: Option<&Identifier>) {
        watchdog::report(id.map(|id| (id.clone(), schema.model_of(id))));
    }

    fn end(&self) {
        watchdog::stand_down();
        // What `print!` left in the buffer must go out while its secrets are still known.
        let _ = std::io::Write::flush(&mut std::io::stdout());
    }

    fn is_local(&self) -> bool {
        // CloudFormation cannot set variables.
        std::env::var_os("CFN_LOCAL").is_some()
    }
}
