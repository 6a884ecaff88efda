//! Whom a handler acts as: nobody, or the user in a real account.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::lock;
use crate::process::{ACCESS_KEY_ID, SECRET_ACCESS_KEY, SESSION_TOKEN};

/// A real AWS account. Clones share their credentials.
#[derive(Clone)]
pub struct Account {
    /// The twelve digits.
    pub id: String,
    credentials: Arc<Mutex<Value>>,
}

impl Account {
    /// An account that has no credentials yet.
    pub fn new(id: String) -> Self {
        Self { id, credentials: Arc::default() }
    }

    /// Gives later events these credentials.
    pub fn set_credentials(&self, access_key_id: &str, secret_access_key: &str, session_token: Option<&str>) {
        *lock(&self.credentials) = on_the_wire(access_key_id, secret_access_key, session_token);
    }

    pub(super) fn credentials(&self) -> Value {
        lock(&self.credentials).clone()
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").field("id", &self.id).finish_non_exhaustive()
    }
}

pub(super) fn dummy_credentials() -> Value {
    on_the_wire(ACCESS_KEY_ID, SECRET_ACCESS_KEY, Some(SESSION_TOKEN))
}

fn on_the_wire(access_key_id: &str, secret_access_key: &str, session_token: Option<&str>) -> Value {
    json!({ "accessKeyId": access_key_id, "secretAccessKey": secret_access_key, "sessionToken": session_token })
}
