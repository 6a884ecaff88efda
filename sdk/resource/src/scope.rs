//! What passes between the lifecycle and one call of a handler, behind its `cx`.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use cfn_resource_schema::Identifier;
use tokio::sync::{Mutex, Notify};

use crate::{
    Error,
    call::Call,
    context::{Stored, leases::Leases},
    model::IdentifierKind,
};

/// What `cx.search` does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    Allowed,
    /// The record's names were just tried, or it says that the resource is gone.
    Answered,
    /// The handler is `list`, on which a search is built.
    Refused,
}

pub(crate) struct Scope {
    pub(crate) call: Rc<Call>,
    /// The operation's own, except when a rollback looks for what its Create made.
    pub(crate) token: String,
    pub(crate) context: Option<Stored>,
    pub(crate) search: Search,
    /// Only for Create, Update and Delete.
    pub(crate) acting: Option<Acting>,
    pub(crate) is_pending: Cell<bool>,
    pub(crate) hint: RefCell<Option<Stored>>,
}

#[derive(Default)]
pub(crate) struct Acting {
    /// The identifier, unless the service is yet to assign it.
    pub(crate) id: Option<Identifier>,
    /// The operation's, for as long as the handler runs.
    pub(crate) leases: Mutex<Leases>,
    pub(crate) created: RefCell<Option<Identifier>>,
    pub(crate) on_created: Notify,
    /// What was wrong with a key that `cx.created` got.
    pub(crate) misuse: RefCell<Option<Error>>,
}

impl Scope {
    pub(crate) fn new(call: &Rc<Call>, context: Option<&Stored>) -> Self {
        Self {
            call: Rc::clone(call),
            token: call.token.clone(),
            context: context.cloned(),
            search: Search::Allowed,
            acting: None,
            is_pending: Cell::new(false),
            hint: RefCell::new(None),
        }
    }

    pub(crate) fn report_created(&self, id: Identifier) {
        let (Some(acting), schema) = (&self.acting, self.call.schema()) else { return };
        let known = acting.created.borrow().clone().or_else(|| acting.id.clone());
        let is_respelt = |known: &Identifier| {
            self.call.definition.identifier == IdentifierKind::Chosen
                && schema.unmet(&schema.model_of(known), &schema.model_of(&id)).is_empty()
        };
        let problem = match known {
            _ if !id.is_primary() => "an additional identifier, and it needs the primary one".into(),
            _ if schema.identify(&schema.model_of(&id)).is_none() => "an identifier with an empty part".into(),
            Some(known) if known != id && !is_respelt(&known) => format!("{id}, but the resource is {known}"),
            _ => {
                if self.call.request.action == cfn_resource_schema::Action::Create {
                    self.call.watch.inspect(|watch| watch.made(schema, Some(&id)));
                }
                acting.created.replace(Some(id));
                return acting.on_created.notify_one();
            }
        };
        acting.misuse.replace(Some(Error::internal(format!("the type's handler gave `cx.created` {problem}"))));
    }
}
