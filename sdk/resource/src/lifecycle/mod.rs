//! Keeps CloudFormation's contract around an author's handlers. `docs/guarantees.md` explains the order of writes.

mod adopt;
mod binding;
mod claims;
mod commands;
mod create;
mod delete;
mod list;
mod minting;
mod naming;
mod observe;
mod operation;
mod read;
mod record;
mod settle;
mod update;

use std::rc::Rc;

use cfn_resource_schema::Action;
pub(crate) use list::search;
pub(crate) use naming::generated_name;
use operation::Operation;
#[cfg(feature = "custom-resource")]
pub(crate) use operation::backoff;
use serde_json::Value;

use crate::{
    Resource,
    call::{Call, guard},
    wire::{response::Response, state::State},
};

pub(crate) async fn run<R: Resource>(call: Rc<Call<R>>, input: Value, state: State) -> Response {
    let deadline = call.deadlines.lifecycle;
    // Boxed, so that an invocation does not carry the state of the four actions that it is not.
    let is_command = !call.request.command.is_null() && call.watch.is_some_and(|watch| watch.is_local());
    let answer = match call.request.action {
        Action::Create if is_command => return Box::pin(commands::put(Operation::new(call, input, state))).await,
        _ if is_command => guard(deadline, Box::pin(commands::run(&call))).await,
        Action::Read => guard(deadline, Box::pin(read::read(&call, &input))).await,
        Action::List => guard(deadline, Box::pin(list::list(&call))).await,
        action => {
            let mut operation = Operation::new(call, input, state);
            let step = match action {
                Action::Create => guard(deadline, Box::pin(operation.create())).await,
                Action::Update => guard(deadline, Box::pin(operation.update())).await,
                _ => guard(deadline, Box::pin(operation.delete())).await,
            };
            return operation.conclude(step).await;
        }
    };
    answer.unwrap_or_else(|error| Response::failed(&error, &call.secrets, None))
}
