//! A service that keeps named JSON items and their tags behind an API key. Each story adds its quirk.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use serde_json::{Map, Value, json};

pub const API_KEY: &str = "story-api-key";

pub type Reply = Result<Value, StatusCode>;

/// Answers a call in place of [`Service::answer`].
pub type Quirk = Box<dyn FnMut(&mut Service, &Call) -> Reply + Send>;

pub struct Call {
    pub method: Method,
    pub path: String,
    pub body: Value,
}

#[derive(Default)]
pub struct Service {
    pub items: BTreeMap<String, Value>,
    /// The tags of the one item that a story has.
    pub tags: Map<String, Value>,
    pub writes: Vec<(String, Value)>,
}

impl Service {
    pub fn answer(&mut self, call: &Call) -> Reply {
        let Some(name) = call.path.strip_prefix("/items/") else {
            return Ok(self.items.keys().cloned().collect());
        };
        match (call.method.as_str(), self.items.contains_key(name)) {
            ("POST", true) => Err(StatusCode::CONFLICT),
            ("POST", false) | ("PATCH", true) => {
                self.items.insert(name.into(), call.body["Item"].clone());
                self.tags.extend(call.body["Set"].as_object().cloned().unwrap_or_default());
                let removed = call.body["Remove"].as_array().cloned().unwrap_or_default();
                self.tags.retain(|key, _| !removed.contains(&json!(key)));
                Ok(json!({}))
            }
            ("DELETE", _) => self.items.remove(name).ok_or(StatusCode::NOT_FOUND),
            _ => self.items.get(name).cloned().ok_or(StatusCode::NOT_FOUND),
        }
    }
}

pub fn router(service: Arc<Mutex<Service>>, quirk: Quirk) -> Router {
    let quirk = Arc::new(Mutex::new(quirk));
    Router::new().fallback(move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
        if headers.get("authorization").is_none_or(|given| *given != format!("Bearer {API_KEY}")) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let call = Call { method, path: uri.path().into(), body: serde_json::from_str(&body).unwrap() };
        let mut service = service.lock().unwrap();
        if call.method != Method::GET && call.path.starts_with("/items/") {
            service.writes.push((call.method.to_string(), call.body.clone()));
        }
        quirk.lock().unwrap()(&mut service, &call).map(|answer| answer.to_string())
    })
}
