//! What one invocation knows, shared by the lifecycle and the handlers' contexts.

use std::{any::Any, rc::Rc, sync::Arc, time::Duration};

use cfn_resource_schema::{Identifier, Schema, Secrets};
use serde_json::Value;

use crate::{
    Context, Error, ErrorCode, Result,
    clock::{Clock, Deadlines},
    context::{Stored, ledger::Ledger},
    handlers::Handlers,
    mark::Owner,
    model::definition::Definition,
    wire::request::Request,
};

pub(crate) struct Call {
    pub(crate) handlers: Rc<dyn Handlers>,
    pub(crate) definition: Rc<Definition>,
    pub(crate) request: Request,
    /// The type configuration, in the author's type.
    pub(crate) configuration: Box<dyn Any>,
    /// Stands for the bearer token wherever one is needed, so that the real one goes nowhere.
    pub(crate) token: String,
    pub(crate) clock: Clock,
    pub(crate) deadlines: Deadlines,
    pub(crate) secrets: Arc<Secrets>,
    /// The secrets that a context must not hold.
    pub(crate) unstorable: Secrets,
    pub(crate) ledger: Option<Ledger>,
    pub(crate) watch: Option<&'static dyn Watch>,
    #[cfg(feature = "aws")]
    pub(crate) aws: [std::cell::OnceCell<aws_types::SdkConfig>; 2],
}

/// Follows an invocation from outside, to redact its output and to answer if it hangs.
pub(crate) trait Watch {
    fn begin(&self, secrets: Arc<Secrets>, last_moment: std::time::Instant);

    /// What a failure of this Create would have to report.
    fn made(&self, schema: &Schema, id: Option<&Identifier>);

    /// The invocation has its answer.
    fn end(&self);

    /// Whether `cargo cfn` hosts this process, and not Lambda.
    fn is_local(&self) -> bool;
}

impl Call {
    pub(crate) fn schema(&self) -> &Schema {
        &self.definition.schema
    }

    pub(crate) fn ledger(&self) -> Result<&Ledger> {
        self.ledger.as_ref().ok_or_else(|| Error::internal("this resource type has no context"))
    }

    /// The stack and logical ID that the request comes from.
    pub(crate) fn owner(&self) -> Owner {
        Owner::new(self.request.stack_id.as_deref(), self.request.data.logical_resource_id.as_deref())
    }

    /// When reads will show all that has been written so far.
    pub(crate) fn after_lag(&self) -> u64 {
        self.clock.after(self.definition.read_lag)
    }

    /// Waits inside the invocation, for work that has no callbacks. False, at once, if there is no time for it.
    pub(crate) async fn pause(&self, wait: Duration) -> bool {
        let has_time = self.clock.after(wait) <= self.deadlines.waiting;
        if has_time {
            self.clock.sleep(wait).await;
        }
        has_time
    }

    /// The additional identifiers of `model`, as a record keeps them.
    pub(crate) fn names_of(&self, model: &Value) -> Vec<Value> {
        self.schema().additional_identifiers(model).iter().map(|name| self.schema().model_of(name)).collect()
    }

    /// Such as `Example::Test::Widget with Name blue`.
    pub(crate) fn describe(&self, identifier: &Identifier) -> String {
        let pointers = self.schema().identifiers().get(identifier.index).into_iter().flatten();
        let names: Vec<String> = pointers.map(|pointer| pointer.segments().join("/")).collect();
        format!("{} with {} {identifier}", self.schema().type_name(), names.join("|"))
    }

    pub(crate) fn not_found(&self, identifier: &Identifier) -> Error {
        Error::new(ErrorCode::NotFound, format!("there is no {}", self.describe(identifier)))
    }

    pub(crate) fn no_identifier(&self) -> Error {
        let names: Vec<String> =
            self.schema().identifiers()[0].iter().map(|pointer| pointer.segments().join("/")).collect();
        Error::new(ErrorCode::NotFound, format!("the request names no resource: it has no {}", names.join(" and ")))
    }

    pub(crate) fn storable(&self, context: &impl Context) -> Result<Stored> {
        let stored = Stored::new(context)?;
        if self.unstorable.appear_in(&stored.value) {
            return Err(Error::internal("the handler tried to save a write-only value or a credential in its context"));
        }
        Ok(stored)
    }
}
