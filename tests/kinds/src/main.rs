//! The kind that the variable `KIND` names, as a Lambda function that calls the service over HTTP.

use std::rc::Rc;

use cfn_resource::prelude::*;
use futures_util::future::LocalBoxFuture;
use kinds::{Kind, Transport, Visitor};
use serde_json::Value;

struct Http(reqwest::Client);

impl Transport for Http {
    fn call<'a>(
        &'a self,
        origin: String,
        method: &'a str,
        path: String,
        body: Value,
    ) -> LocalBoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let request = self.0.request(method.parse().map_err(Error::internal)?, origin + &path);
            let response = request.body(body.to_string()).send().await.map_err(Error::network)?;
            let (status, body) = (response.status(), response.bytes().await.map_err(Error::network)?);
            if !status.is_success() {
                return Err(Error::from_status(
                    status.as_u16(),
                    format!("{status}: {}", String::from_utf8_lossy(&body)),
                ));
            }
            Ok(serde_json::from_slice(&body)?)
        })
    }
}

struct Run;

impl Visitor for Run {
    type Output = ExitCode;

    fn visit<R: Resource>(self, resource: R) -> ExitCode {
        cfn_resource::run(resource)
    }
}

fn main() -> ExitCode {
    let name = std::env::var("KIND").unwrap_or_else(|_| "chosen-mark-updating".into());
    let Some(kind) = Kind::named(&name) else {
        eprintln!("there is no kind {name}");
        return ExitCode::FAILURE;
    };
    kind.with(Rc::new(Http(reqwest::Client::new())), Run)
}
