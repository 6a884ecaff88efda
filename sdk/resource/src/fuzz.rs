//! The fuzzer's way in: an event's raw text, with no Lambda around it. Nothing is sent to a custom resource's URL.

use std::{sync::Arc, time::Instant};

use cfn_resource_schema::{Identifier, Schema, Secrets};

use crate::{
    Invocation, Provider, Resource,
    call::Watch,
    custom,
    wire::{event::Event, response::Response},
};

/// The text of the progress event, or of a custom resource's reply.
pub async fn answer<R: Resource>(provider: &Provider<R>, event: &str, invocation: Invocation) -> String {
    let text = match Event::parse(event) {
        Event::Registry(request) => {
            serde_json::to_string(&provider.answer(*request, invocation, Some(&Unwatched)).await)
        }
        Event::Custom(event) => {
            serde_json::to_string(&custom::handle(provider, &event, invocation.time_left, &Unwatched).await)
        }
        Event::Unreadable(error) => serde_json::to_string(&Response::unreadable(&error)),
    };
    text.expect("an answer always serializes")
}

struct Unwatched;

impl Watch for Unwatched {
    fn begin(&self, _: Arc<Secrets>, _: Instant) {}

    fn made(&self, _: &Schema, _: Option<&Identifier>) {}

    fn end(&self) {}

    fn is_local(&self) -> bool {
        false
    }
}
