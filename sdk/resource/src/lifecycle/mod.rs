//! Keeps CloudFormation's contract around an author's handlers. `docs/guarantees.md` says what that promises.
//!
//! Create, Update and Delete each have a `step`: one `match` on the operation's [`Stage`](crate::wire::state::Stage),
//! which runs again until the invocation has its answer.

mod act;
mod commands;
mod create;
mod delete;
mod difference;
mod have;
mod input;
mod list;
mod minting;
mod naming;
mod observe;
mod operation;
mod ownership;
mod read;
mod rollback;
mod search;
mod settle;
mod turn;
mod update;

use std::rc::Rc;

use cfn_resource_schema::Action;
pub(crate) use naming::generated_name;
use operation::{Operation, Step};
pub(crate) use search::search;
use serde_json::Value;

use crate::{
    Result,
    call::Call,
    clock::guard,
    wire::{response::Response, state::State},
};

pub(crate) async fn run(call: Rc<Call>, input: Value, state: State) -> Response {
    let deadline = call.deadlines.lifecycle;
    let is_command = !call.request.command.is_null() && call.watch.is_some_and(|watch| watch.is_local());
    // Boxed, so that an invocation does not carry the state of the actions that it is not.
    let answer = match call.request.action {
        Action::Create if is_command => return Box::pin(commands::put(Operation::new(call, input, state))).await,
        _ if is_command => guard(deadline, Box::pin(commands::run(&call))).await,
        Action::Read => guard(deadline, Box::pin(read::read(&call, &input))).await,
        Action::List => guard(deadline, Box::pin(list::list(&call))).await,
        Action::Create | Action::Update | Action::Delete => {
            let mut operation = Operation::new(call, input, state);
            let step = guard(deadline, advance(&mut operation)).await;
            return Box::pin(operation.conclude(step)).await;
        }
    };
    answer.unwrap_or_else(|error| Response::failed(&error, &call.secrets, None))
}

async fn advance(op: &mut Operation) -> Result<Step> {
    match op.action() {
        Action::Create => Box::pin(create::prepare(op)).await?,
        Action::Update => update::prepare(op)?,
        _ => {}
    }
    loop {
        if let Some(answer) = Box::pin(turn::resume(op)).await? {
            return Ok(answer);
        }
        let step = match op.action() {
            Action::Create => Box::pin(create::step(op)).await?,
            Action::Update => Box::pin(update::step(op)).await?,
            _ => Box::pin(delete::step(op)).await?,
        };
        match step {
            Step::Enter(stage) => op.enter(stage),
            answer => return Ok(answer),
        }
    }
}
