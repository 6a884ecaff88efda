//! Makes any service's reads lag behind its writes, by giving a read the answer that it got a moment ago.

use std::{collections::HashMap, time::Duration};

use axum::{
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, request::Parts},
};

use super::Call;

/// How the names of AWS's operations begin when they change nothing.
const READING_VERBS: [&str; 8] = ["BatchGet", "Describe", "Get", "Head", "List", "Lookup", "Query", "Search"];

pub(super) type Answer = (StatusCode, HeaderMap, Bytes);

/// A request to the service, as far as lag is concerned.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    is_read: bool,
    operation: String,
    uri: String,
    body: Bytes,
}

impl Question {
    pub(super) fn of(call: &Call, request: &Parts, body: &Bytes) -> Self {
        let is_read = match call.is_rest() {
            true => [Method::GET, Method::HEAD].contains(&request.method),
            false => READING_VERBS.iter().any(|verb| call.operation.starts_with(verb)),
        };
        Self { is_read, operation: call.operation.clone(), uri: request.uri.to_string(), body: body.clone() }
    }

    fn mentions(&self, text: &str) -> bool {
        self.uri.contains(text) || String::from_utf8_lossy(&self.body).contains(text)
    }
}

struct Exchange {
    at: Duration,
    question: Question,
    answer: Answer,
}

/// Times are those of the simulated clock. With a `window` of zero, nothing lags and nothing is kept.
#[derive(Default)]
pub(super) struct Lag {
    window: Duration,
    /// The latest true answer to each read, and how many writes had been made by then.
    reads: HashMap<Question, (Exchange, usize)>,
    writes: Vec<Exchange>,
}

impl Lag {
    pub(super) fn new(window: Duration) -> Self {
        Self { window, ..Self::default() }
    }

    /// What a read gets in place of the truth, if anything. No such answer is older than the window.
    pub(super) fn stale_answer(&self, question: &Question, now: Duration) -> Option<Answer> {
        let is_recent = |exchange: &Exchange| now < exchange.at + self.window;
        if let Some((earlier, writes_then)) = self.reads.get(question) {
            return (is_recent(earlier) && *writes_then < self.writes.len()).then(|| earlier.answer.clone());
        }
        // Nobody has asked for a new ID before, but a path that ends in one would have led nowhere.
        let id = question.operation.strip_prefix("GET ")?.rsplit('/').next()?;
        let gave_out_id = |write: &Exchange| {
            write.question.operation.starts_with("POST ")
                && !write.question.mentions(id)
                && has_value(&write.answer.2, id)
        };
        let is_new = self.writes.iter().find(|write| gave_out_id(write)).is_some_and(is_recent);
        is_new.then(|| (StatusCode::NOT_FOUND, HeaderMap::new(), Bytes::from_static(b"{}")))
    }

    /// Takes note of what the service really answered.
    pub(super) fn note(&mut self, question: Question, answer: &Answer, now: Duration) {
        if self.window.is_zero() {
            return;
        }
        let exchange = Exchange { at: now, question: question.clone(), answer: answer.clone() };
        if question.is_read {
            self.reads.insert(question, (exchange, self.writes.len()));
        } else {
            self.writes.push(exchange);
        }
    }
}

/// Whether a JSON object has `id` as one of its values, as a string or a number.
fn has_value(json: &[u8], id: &str) -> bool {
    let object: serde_json::Map<_, _> = serde_json::from_slice(json).unwrap_or_default();
    object.values().any(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned) == id)
}
