//! One resource type of every kind, with every proof, with and without `update`. All of them keep things in
//! [`Service`], and each Create takes two calls. None has recovery code.

mod handlers;
mod models;
mod service;

use std::{fmt, rc::Rc};

use cfn_resource::{KnownNames, Resource, Result};
use futures_util::future::LocalBoxFuture;
use handlers::{Fixed, FixedSearching, Place, Things, Updating, UpdatingSearching};
use models::{Chosen, ChosenMarked, Minted, Named, NamedMarked, Nameless, NamelessMarked, Profiled, Shape};
use serde_json::Value;
pub use service::{Service, Thing};

/// The way to the service.
pub trait Transport {
    /// Makes one call. `origin` is what `cx.origin` gave.
    fn call<'a>(
        &'a self,
        origin: String,
        method: &'a str,
        path: String,
        body: Value,
    ) -> LocalBoxFuture<'a, Result<Value>>;
}

/// Where a type's identifier comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// The user chooses it.
    Chosen,
    /// As `Chosen`, in two parts of which one has a default.
    Profiled,
    /// As `Chosen`, for a resource that exists only as its record.
    Recorded,
    /// As `Named`, on a service that cannot look an ID up, so that `read` searches.
    Searched,
    /// The service assigns it, and a unique name finds it too.
    Named,
    /// The service assigns it, and takes any number of equal resources.
    Nameless,
    /// The SDK makes it up.
    Minted,
}

/// How a type knows a resource for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// It does not.
    None,
    /// By the service's idempotency token.
    Token,
    /// By a mark.
    Mark,
    /// By its record.
    Record,
    /// By its own search.
    Search,
    /// By both.
    MarkAndRecord,
}

/// One type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Where its identifier comes from.
    pub identity: Identity,
    /// How it knows a resource for its own.
    pub proof: Proof,
    /// Whether it has `update`.
    pub updates: bool,
}

/// Does something with a type, whichever it is.
pub trait Visitor {
    /// What comes of it.
    type Output;

    /// Gets the type's handlers.
    fn visit<R: Resource>(self, resource: R) -> Self::Output;
}

impl Kind {
    /// Every identity with every proof that it can have.
    pub fn all() -> Vec<Self> {
        let proofs = [Proof::None, Proof::Token, Proof::Mark, Proof::Record, Proof::Search, Proof::MarkAndRecord];
        let identities = [Identity::Chosen, Identity::Named, Identity::Nameless];
        let pairs = identities.into_iter().flat_map(|identity| proofs.map(|proof| (identity, proof)));
        let pairs = pairs.chain([(Identity::Minted, Proof::Record)]);
        pairs.flat_map(|(identity, proof)| [true, false].map(|updates| Self { identity, proof, updates })).collect()
    }

    /// The kind that is shown as `name`, such as `named-mark-updating`.
    pub fn named(name: &str) -> Option<Self> {
        let special =
            [(Identity::Profiled, Proof::Mark), (Identity::Recorded, Proof::Record), (Identity::Searched, Proof::Mark)];
        let special = special.map(|(identity, proof)| Self { identity, proof, updates: true });
        Self::all().into_iter().chain(special).find(|kind| kind.to_string() == name)
    }

    /// Whether its resources carry a mark.
    pub fn has_mark(self) -> bool {
        matches!(self.proof, Proof::Mark | Proof::MarkAndRecord)
    }

    /// Whether it has a context.
    pub fn has_store(self) -> bool {
        matches!(self.proof, Proof::Record | Proof::MarkAndRecord)
    }

    /// Gives `visitor` this kind's handlers.
    pub fn with<V: Visitor>(self, transport: Rc<dyn Transport>, visitor: V) -> V::Output {
        let things = Things { transport, kind: self };
        match self.identity {
            Identity::Chosen => self.with_models::<Chosen, ChosenMarked, V>(things, visitor),
            Identity::Named | Identity::Searched => self.with_models::<Named, NamedMarked, V>(things, visitor),
            Identity::Nameless => self.with_models::<Nameless, NamelessMarked, V>(things, visitor),
            Identity::Minted => self.with_context::<Minted, Place, false, V>(things, visitor),
            Identity::Recorded => visitor.visit(Updating::<Chosen, Place, false>::new(things)),
            Identity::Profiled => visitor.visit(Updating::<Profiled, (), false>::new(things)),
        }
    }

    fn with_models<Plain: Shape, Marked: Shape, V: Visitor>(self, things: Things, visitor: V) -> V::Output {
        match self.proof {
            Proof::None => self.with_context::<Plain, (), false, V>(things, visitor),
            Proof::Token => self.with_context::<Plain, (), true, V>(things, visitor),
            Proof::Mark => self.with_context::<Marked, (), false, V>(things, visitor),
            Proof::Record => self.with_context::<Plain, KnownNames, false, V>(things, visitor),
            Proof::MarkAndRecord => self.with_context::<Marked, KnownNames, false, V>(things, visitor),
            Proof::Search if self.updates => visitor.visit(UpdatingSearching::<Plain, (), false>::new(things)),
            Proof::Search => visitor.visit(FixedSearching::<Plain, (), false>::new(things)),
        }
    }

    fn with_context<M: Shape, C: cfn_resource::Context, const TOKEN: bool, V: Visitor>(
        self,
        things: Things,
        visitor: V,
    ) -> V::Output {
        match self.updates {
            true => visitor.visit(Updating::<M, C, TOKEN>::new(things)),
            false => visitor.visit(Fixed::<M, C, TOKEN>::new(things)),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = format!("{:?}-{:?}-{}", self.identity, self.proof, if self.updates { "updating" } else { "fixed" });
        f.write_str(&name.to_lowercase())
    }
}
