//! The HTTP client that the four types share.

use cfn_resource::{Change, prelude::*};
use reqwest::{Client, Method, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Where the service is, and how to get in.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct Api {
    /// The service's URL.
    url: String,
    /// The key that every call carries.
    api_key: String,
}

impl Api {
    /// Describes what is called `name`, if anything is.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.call(Method::GET, &["items", name], Value::Null).await.found()
    }

    /// The names of all that the service has.
    pub async fn names(&self) -> Result<Vec<String>> {
        self.call(Method::GET, &["items"], Value::Null).await
    }

    /// Asks the service something, and changes nothing.
    pub async fn ask<T: DeserializeOwned>(&self, question: &str, about: Value) -> Result<T> {
        self.call(Method::POST, &[question], about).await
    }

    /// Makes `name`.
    pub async fn create<R: Resource>(&self, name: &str, body: Value) -> Result<Progress<R>> {
        self.write(Method::POST, name, body).await
    }

    /// Changes `name`.
    pub async fn update<R: Resource>(&self, name: &str, body: Value) -> Result<Progress<R>> {
        self.write(Method::PATCH, name, body).await
    }

    /// Removes `name`.
    pub async fn delete<R: Resource>(&self, name: &str) -> Result<Progress<R>> {
        self.write(Method::DELETE, name, Value::Null).await
    }

    async fn write<R: Resource>(&self, method: Method, name: &str, body: Value) -> Result<Progress<R>> {
        self.call::<Value>(method, &["items", name], body).await.map(|_| Progress::Done)
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &[&str], body: Value) -> Result<T> {
        let mut url = Url::parse(&self.url).map_err(Error::invalid)?;
        url.path_segments_mut().map_err(|()| Error::invalid("the URL cannot have a path"))?.pop_if_empty().extend(path);
        let network = |error| Error::new(ErrorCode::NetworkFailure, error);
        let request = Client::builder().no_proxy().build().map_err(network)?.request(method, url);
        let response = request.bearer_auth(&self.api_key).body(body.to_string()).send().await.map_err(network)?;
        match response.status() {
            status if status.is_success() => Ok(serde_json::from_slice(&response.bytes().await.map_err(network)?)?),
            status => Err(Error::from_status(status.as_u16(), format!("the service answered {status}"))),
        }
    }
}

/// Changes as the services log them: each a path, the old value and the new.
pub fn change_log<'c>(changes: impl IntoIterator<Item = &'c Change>) -> Value {
    changes.into_iter().map(|change| json!([change.path.to_string(), change.old, change.new])).collect()
}
