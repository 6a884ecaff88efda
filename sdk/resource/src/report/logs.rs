//! An invocation's output, on its way to CloudWatch Logs.

use std::{collections::VecDeque, time::SystemTime};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Report,
    api::{Refusal, Service},
};
use crate::{
    clock::epoch_ms,
    net::{Connections, Failure},
    wire::request::Request,
};

const LOGS: Service = Service {
    id: "CloudWatch Logs",
    endpoint_prefix: "logs",
    target_prefix: "Logs_20140328",
    content_type: "application/x-amz-json-1.1",
};

// The limits of PutLogEvents.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_EVENTS: usize = 10_000;
const BYTES_PER_EVENT: usize = 26;
const STREAM_NAME_CHARS: usize = 512;

/// Longer text becomes several events.
const EVENT_BYTES: usize = 250_000;
/// Past this the oldest lines go, since the latest say how the invocation ended.
const KEPT_BYTES: usize = 4 << 20;

#[derive(Serialize)]
struct Event {
    timestamp: u64,
    message: String,
}

impl Event {
    fn size(&self) -> usize {
        self.message.len() + BYTES_PER_EVENT
    }
}

/// Redacted text, in the order in which it was written.
#[derive(Default)]
pub(crate) struct Lines {
    events: VecDeque<Event>,
    size: usize,
    dropped: usize,
}

impl Lines {
    pub(crate) fn push(&mut self, text: &str) {
        // A batch must be in order, even if the clock is set back.
        let timestamp = epoch_ms(SystemTime::now()).max(self.events.back().map_or(0, |last| last.timestamp));
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (message, after) = rest.split_at(rest.floor_char_boundary(EVENT_BYTES));
            let event = Event { timestamp, message: message.into() };
            self.size += event.size();
            self.events.push_back(event);
            rest = after;
        }
        while self.size > KEPT_BYTES
            && let Some(oldest) = self.events.pop_front()
        {
            self.size -= oldest.size();
            self.dropped += 1;
        }
    }

    fn next_batch(&mut self) -> Option<Vec<Event>> {
        if self.dropped > 0 {
            let message = format!("{} earlier events were dropped, since there were over 4 MB", self.dropped);
            self.events.push_front(Event { timestamp: self.events.front()?.timestamp, message });
            self.dropped = 0;
        }
        let mut size = 0;
        let fitting = self.events.iter().take(BATCH_EVENTS).take_while(|event| {
            size += event.size();
            size <= BATCH_BYTES
        });
        let count = fitting.count();
        (count > 0).then(|| self.events.drain(..count).collect())
    }
}

/// One stream for each resource of a stack, and one for all that happens outside stacks.
pub(super) fn stream_name(request: &Request) -> String {
    let name = match (&request.stack_id, &request.data.logical_resource_id) {
        (Some(arn), Some(resource)) => {
            format!("{}/{resource}", arn.split_once(":stack/").map_or(arn.as_str(), |(_, stack)| stack))
        }
        _ => format!("{}-{}", request.account, request.region),
    };
    format!("{:.STREAM_NAME_CHARS$}", name.replace([':', '*'], "_"))
}

pub(super) async fn deliver(report: &Report, connections: &Connections, mut lines: Lines) -> Result<(), Failure> {
    let call = async |operation: &str, input: &Value| report.api.call(connections, &LOGS, operation, input).await;
    // Another invocation may be making the same thing.
    let create = async |operation: &str, input: &Value| match call(operation, input).await {
        Err(failure) if ["ResourceAlreadyExists", "OperationAborted"].iter().any(|it| Refusal::is(&failure, it)) => {
            Ok(())
        }
        other => other,
    };
    let is_missing =
        |result: &Result<(), Failure>| result.as_ref().is_err_and(|it| Refusal::is(it, "ResourceNotFound"));
    let group = json!({ "logGroupName": report.group });
    let stream = json!({ "logGroupName": report.group, "logStreamName": report.stream });
    while let Some(events) = lines.next_batch() {
        let mut batch = stream.clone();
        batch["logEvents"] = serde_json::to_value(events)?;
        // Most streams exist, so asking first would cost most invocations a call.
        let mut put = call("PutLogEvents", &batch).await;
        if is_missing(&put) {
            let mut created = create("CreateLogStream", &stream).await;
            if is_missing(&created) {
                create("CreateLogGroup", &group).await?;
                created = create("CreateLogStream", &stream).await;
            }
            created?;
            put = call("PutLogEvents", &batch).await;
        }
        put?;
    }
    Ok(())
}
