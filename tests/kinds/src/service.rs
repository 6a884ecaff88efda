//! A service that keeps things under IDs of its own. A thing may also have a name, which is then unique.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// What the service keeps.
#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    /// As a read shows it.
    pub fields: Value,
    /// Set by a call of its own, and never shown.
    pub secret: Value,
}

/// The whole state, which a test may copy, read and change.
#[derive(Clone, Debug, Default)]
pub struct Service {
    /// By ID.
    pub things: BTreeMap<String, Thing>,
    /// How many things have ever been made.
    pub made: usize,
    /// A POST overwrites the thing that has its name, where it would otherwise be refused.
    pub upserts: bool,
    /// The answer to each idempotency key.
    answers: BTreeMap<String, Value>,
}

impl Service {
    /// The ID of the thing at `/things/ID` or `/names/NAME`, or under those.
    pub fn id_at(&self, path: &str) -> Option<String> {
        let mut parts = path.split('/').skip(1);
        let (field, value) = (if parts.next()? == "names" { "Name" } else { "Id" }, parts.next()?);
        self.things.iter().find(|(_, thing)| thing.fields[field] == value).map(|(id, _)| id.clone())
    }

    /// The body of the answer, or its HTTP status if that is a failure.
    pub fn answer(&mut self, method: &str, path: &str, body: &Value) -> Result<Value, u16> {
        match (method, path) {
            ("GET", "/things") => return Ok(self.things.values().map(|thing| thing.fields.clone()).collect()),
            ("POST", "/things") => return self.create(body),
            _ => {}
        }
        let id = self.id_at(path).ok_or(404_u16)?;
        if self.holder_of(body).is_some_and(|holder| holder != id) {
            return Err(422);
        }
        let thing = self.things.get_mut(&id).ok_or(404_u16)?;
        match method {
            "PUT" if path.ends_with("/secret") => thing.secret = body.clone(),
            "PUT" => ["Name", "Size", "Note"].into_iter().for_each(|field| thing.fields[field] = body[field].clone()),
            "DELETE" => return self.things.remove(&id).map(|thing| thing.fields).ok_or(404),
            _ => {}
        }
        Ok(thing.fields.clone())
    }

    fn create(&mut self, body: &Value) -> Result<Value, u16> {
        let key = body["IdempotencyKey"].as_str();
        if let Some(answer) = key.and_then(|key| self.answers.get(key)) {
            return Ok(answer.clone());
        }
        let id = match self.holder_of(body) {
            Some(id) if self.upserts => id,
            Some(_) => return Err(409),
            None => {
                self.made += 1;
                format!("thing-{}", self.made)
            }
        };
        let mut fields = json!({ "Id": id, "Zone": "first-zone" });
        for field in ["Name", "Profile", "Size", "Note", "Zone", "Reference"] {
            if !body[field].is_null() {
                fields[field] = body[field].clone();
            }
        }
        self.answers.extend(key.map(|key| (key.to_owned(), fields.clone())));
        self.things.insert(id, Thing { fields: fields.clone(), secret: Value::Null });
        Ok(fields)
    }

    fn holder_of(&self, body: &Value) -> Option<String> {
        self.id_at(&format!("/names/{}", body["Name"].as_str()?))
    }
}
