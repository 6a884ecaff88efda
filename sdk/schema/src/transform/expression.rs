//! Evaluates the JSONata of a `propertyTransform`, within limits.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use bumpalo::Bump;
use jsonata_rs::{Error, JsonAta};
use serde_json::Value;

const MAX_MILLISECONDS: usize = 1000;
const MAX_DEPTH: usize = 200;
/// The parser recurses without a limit, so the length bounds it, and the stack has room for that length.
const MAX_LENGTH: usize = 4096;
const STACK_BYTES: usize = 256 << 20;

/// The result, which JSONata may leave undefined, or why there is none. The reason shows nothing of `context`.
pub(super) fn evaluate(source: &str, context: &Value) -> Result<Option<Value>, String> {
    if source.len() > MAX_LENGTH {
        return Err(format!("it is longer than {MAX_LENGTH} bytes"));
    }
    let (source, context, (sender, receiver)) = (source.to_owned(), context.to_string(), mpsc::channel());
    // The library panics on what it does not implement, and does not watch the clock inside a regular expression.
    let worker =
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(run(&source, &context))));
    worker.map_err(|error| format!("no thread could be started: {error}"))?;
    match receiver.recv_timeout(Duration::from_millis(2 * MAX_MILLISECONDS as u64)) {
        Ok(result) => result,
        Err(RecvTimeoutError::Timeout) => Err(too_slow()),
        Err(RecvTimeoutError::Disconnected) => Err("it uses JSONata that `jsonata-rs` does not implement".into()),
    }
}

fn too_slow() -> String {
    format!("it takes longer than {MAX_MILLISECONDS} ms")
}

fn run(source: &str, context: &str) -> Result<Option<Value>, String> {
    let arena = Bump::new();
    let expression = JsonAta::new(source, &arena).map_err(|error| format!("it does not parse: {error}"))?;
    match expression.evaluate_timeboxed(Some(context), Some(MAX_DEPTH), Some(MAX_MILLISECONDS)) {
        Ok(result) if result.is_undefined() => Ok(None),
        Ok(result) => {
            serde_json::from_str(&result.serialize(false)).map_err(|_| "its result is not JSON".into()).map(Some)
        }
        Err(Error::U1001Timeout) => Err(too_slow()),
        Err(Error::U1001StackOverflow) => Err(format!("it nests deeper than {MAX_DEPTH}")),
        // The error's text may quote a write-only value.
        Err(error) => Err(format!("it fails with the JSONata error {}", error.code())),
    }
}
