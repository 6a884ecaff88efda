//! Calls a handler that changes something, and lends it the operation's leases meanwhile.

use std::{pin::pin, rc::Rc};

use cfn_resource_schema::Identifier;
use futures_util::future::{Either, join, select};
use tokio::sync::Mutex;

use super::{input, operation::Operation};
use crate::{
    Result,
    clock::guard,
    handlers::{Pause, Work},
    scope::{Acting, Scope},
    wire::state::Patience,
};

pub(super) struct Acted {
    /// The wait that the handler asked for, or `None` if it is done.
    pub(super) result: Result<Option<Pause>>,
    /// What it passed to `cx.created`.
    pub(super) created: Option<Identifier>,
    /// For the wait that follows, if it is done.
    pub(super) patience: Patience,
}

pub(super) async fn act(op: &mut Operation, work: Work<'_>, callback: Option<&str>) -> Acted {
    let call = Rc::clone(&op.call);
    let context = op.leases.context().and_then(|context| context.clone());
    let id = op.state.stage.id().cloned().or_else(|| input::chosen(&call, &op.input));
    let acting = Acting { id, leases: Mutex::new(std::mem::take(&mut op.leases)), ..Acting::default() };
    let scope = Rc::new(Scope { acting: Some(acting), context, ..Scope::new(&call, None) });
    let acting = scope.acting.as_ref().expect("it was just set");

    let handler = call.handlers.act(Rc::clone(&scope), work, callback);
    let run = async {
        // The handler comes first, so one that returns right after `cx.created` costs no write here.
        match select(handler, pin!(acting.on_created.notified())).await {
            Either::Left((result, _)) => result,
            Either::Right(((), handler)) => join(store_created(&scope, acting), handler).await.1,
        }
    };
    let result = guard(call.deadlines.acting, run).await;

    op.leases = std::mem::take(&mut *acting.leases.lock().await);
    op.state.trust_at = call.after_lag();
    if let (Some(hint), Some(context)) = (scope.hint.take(), op.leases.context()) {
        *context = Some(hint);
    }
    let mut patience = Patience::new(call.clock.now());
    patience.differing_since.take_if(|_| scope.is_pending.get());
    Acted { result: acting.misuse.take().map_or(result, Err), created: acting.created.take(), patience }
}

/// Writes the identifier down while `create` goes on with its further calls, so that a crash in those loses nothing.
async fn store_created(scope: &Scope, acting: &Acting) {
    let mut leases = acting.leases.lock().await;
    let (Some(ledger), Some(attempt)) = (&scope.call.ledger, &mut leases.attempt) else { return };
    attempt.value.made = acting.created.borrow().as_ref().map(|id| id.parts.clone());
    if let Err(error) = ledger.save(attempt).await {
        tracing::warn!("could not write to the context table: {error}");
    }
}
