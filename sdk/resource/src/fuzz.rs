//! The fuzzer's way in: an event's raw text, which need not be JSON.

use crate::{Invocation, Provider, Resource};

/// The text of the progress event, or of a custom resource's reply.
pub async fn answer<R: Resource>(provider: &Provider<R>, event: &str, invocation: Invocation) -> String {
    provider.responder.handle(event, invocation).await.to_string()
}
