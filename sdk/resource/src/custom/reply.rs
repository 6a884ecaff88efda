//! The answer that a stack waits for, and its delivery.

use std::time::Duration;

use bytes::Bytes;
use cfn_resource_schema::{Identifier, Schema, Trait};
use http::{Request, StatusCode, header::CONTENT_TYPE};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Event, Failed};
use crate::net::{Connections, Failure, explain};

const MAX_BYTES: usize = 4096;
/// The longest physical ID that CloudFormation takes.
const MAX_ID_BYTES: usize = 1024;
const LONGEST_ATTEMPT: Duration = Duration::from_secs(5);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Reply<'e> {
    #[serde(skip)]
    url: &'e str,
    status: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
    physical_resource_id: String,
    stack_id: &'e str,
    request_id: &'e str,
    logical_resource_id: &'e str,
    #[serde(skip_serializing_if = "Map::is_empty")]
    data: Map<String, Value>,
}

/// The physical ID that stands for `id`, unless it is too long for one.
pub(super) fn physical_id(id: &Identifier) -> Option<String> {
    Some(id.to_physical_id()).filter(|text| text.len() <= MAX_ID_BYTES)
}

impl<'e> Reply<'e> {
    fn new(event: &'e Event, status: &'static str, id: Option<String>) -> Self {
        let sent = || event.physical_resource_id.clone().filter(|sent| !sent.is_empty());
        Self {
            url: &event.response_url,
            status,
            reason: String::new(),
            physical_resource_id: id.or_else(sent).unwrap_or_else(|| event.marker()),
            stack_id: &event.stack_id,
            request_id: &event.request_id,
            logical_resource_id: &event.logical_resource_id,
            data: Map::new(),
        }
    }

    /// `made` is the identifier of a new resource. The read-only values of `model` become attributes.
    pub(super) fn success(event: &'e Event, schema: &Schema, made: Option<&Identifier>, model: &Value) -> Self {
        let mut reply = Self::new(event, "SUCCESS", made.and_then(physical_id));
        let mut attributes = Vec::new();
        for pointer in schema.pointers(Trait::ReadOnly).iter().filter(|it| !it.segments().contains(&"*".into())) {
            let values = pointer.select(model).into_iter();
            values.for_each(|value| flatten(pointer.segments().join("."), value, &mut attributes));
        }
        // A stack names an attribute that it misses, whereas too long an answer fails with no reason.
        attributes.sort_by_cached_key(|(name, value)| name.len() + value.to_string().len());
        for (name, value) in attributes {
            reply.data.insert(name.clone(), value);
            if reply.body().len() > MAX_BYTES {
                tracing::warn!("the attribute {name} is left out, since an answer holds only {MAX_BYTES} bytes");
                reply.data.remove(&name);
            }
        }
        reply
    }

    /// The stack deletes any new ID that a failure reports. Under the old ID, it sends an Update to roll back.
    pub(crate) fn failure(event: &'e Event, Failed { error, made, spared_original }: Failed) -> Self {
        let reported = made.as_ref().and_then(physical_id);
        let left = made.filter(|_| reported.is_none()).map(|id| format!("{id} was made and must be deleted by hand. "));
        let mut reply = Self::new(event, "FAILED", reported.or_else(|| spared_original.then(|| event.marker())));
        reply.reason = format!("{}{error}", left.unwrap_or_default());
        // Escaping makes a character up to six bytes long.
        while let excess @ 1.. = reply.body().len().saturating_sub(MAX_BYTES)
            && !reply.reason.is_empty()
        {
            let kept = reply.reason.len().saturating_sub(excess.div_ceil(6));
            reply.reason.truncate(reply.reason.floor_char_boundary(kept));
        }
        reply
    }

    fn body(&self) -> Bytes {
        serde_json::to_vec(self).unwrap_or_default().into()
    }

    /// Tries until `deadline`, unless the answer is refused for good.
    pub(crate) async fn send(&self, connections: &Connections, deadline: Instant) -> Result<(), Failure> {
        tracing::info!(answer = self.status, physical_id = self.physical_resource_id, reason = self.reason);
        let mut pause = Duration::from_millis(100);
        loop {
            // The URL is signed for an empty content type.
            let request = Request::put(self.url).header(CONTENT_TYPE, "").body(self.body())?;
            let attempt = timeout_at(deadline.min(Instant::now() + LONGEST_ATTEMPT), connections.exchange(request));
            let (why, is_final) = match attempt.await.unwrap_or_else(|late| Err(late.into())) {
                Ok(answer) if answer.status().is_success() => return Ok(()),
                Ok(answer) => (answer.status().to_string(), is_final(answer.status())),
                Err(failure) => (explain(&*failure), false),
            };
            if is_final || Instant::now() + pause >= deadline {
                return Err(format!("could not answer the stack: {why}").into());
            }
            tracing::warn!("will try again to answer the stack: {why}");
            sleep(pause).await;
            pause = LONGEST_ATTEMPT.min(pause * 2);
        }
    }
}

/// S3 calls a stalled upload a bad request, so that is tried again too.
fn is_final(status: StatusCode) -> bool {
    matches!(status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

/// `Fn::GetAtt` gives strings and lists of strings, and reaches into an object by a dotted name.
fn flatten(name: String, value: &Value, attributes: &mut Vec<(String, Value)>) {
    let text = |value: &Value| if value.is_string() { value.clone() } else { value.to_string().into() };
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| flatten(format!("{name}.{key}"), member, attributes));
        }
        Value::Array(items) => attributes.push((name, items.iter().map(text).collect())),
        scalar => attributes.push((name, text(scalar))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn attributes_are_text_under_dotted_names_and_the_largest_give_way() {
        let names = ["Id", "Endpoint", "Ports", "Policy"];
        let schema = Schema::new(json!({
            "typeName": "Example::Test::Thing",
            "properties": { "Id": {}, "Name": {}, "Endpoint": {}, "Ports": {}, "Policy": {} },
            "primaryIdentifier": ["/properties/Id"],
            "readOnlyProperties": names.map(|name| format!("/properties/{name}")),
        }));
        let event = json!({ "ResponseURL": "", "StackId": "s", "RequestId": "r", "LogicalResourceId": "l" });
        let event = Event::parse(&event.to_string()).unwrap();
        let model =
            json!({ "Id": "1", "Name": "n", "Endpoint": { "Tls": true }, "Ports": [80], "Policy": "p".repeat(4000) });
        let reply = Reply::success(&event, &schema.unwrap(), None, &model);
        assert_eq!(Value::from(reply.data), json!({ "Id": "1", "Endpoint.Tls": "true", "Ports": ["80"] }));
    }

    #[test]
    fn an_empty_physical_id_is_not_repeated() {
        let mut event = json!({ "ResponseURL": "", "StackId": "s", "RequestId": "r", "LogicalResourceId": "l" });
        event["PhysicalResourceId"] = "".into();
        let event = Event::parse(&event.to_string()).unwrap();
        assert_eq!(Reply::failure(&event, crate::Error::invalid("no").into()).physical_resource_id, event.marker());
    }
}
