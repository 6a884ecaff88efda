//! The benchmark's baseline: parses the event as a JSON value and returns its `resourceProperties`.

use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::Value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_runtime::run(service_fn(properties)).await
}

async fn properties(mut event: LambdaEvent<Value>) -> Result<Value, Error> {
    Ok(event.payload["requestData"]["resourceProperties"].take())
}
