//! An author's handlers without their types, so that the lifecycle is written and compiled once for all of them.

use std::{any::Any, rc::Rc, time::Duration};

use cfn_resource_schema::Identifier;
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Change, Changes, Context, Cursor, Cx, Error, ErrorCode, Key, Model, Progress, ReadCx, Resource, Result, TagPlan,
    context::Stored,
    model::{TypedKey, from_json, to_json},
    scope::Scope,
};

type Answer<'a, T> = LocalBoxFuture<'a, Result<T>>;

/// A model in the author's type.
pub(crate) struct Typed(Box<dyn Any>);

impl Typed {
    const ONE_TYPE: &str = "a provider's models are all of its own type";

    fn get<M: Model>(&self) -> &M {
        self.0.downcast_ref().expect(Self::ONE_TYPE)
    }

    pub(crate) fn into_model<M: Model>(self) -> M {
        *self.0.downcast().expect(Self::ONE_TYPE)
    }
}

/// What a handler returned, also as JSON.
pub(crate) struct Found {
    pub(crate) model: Typed,
    pub(crate) json: Value,
}

impl Found {
    fn new<M: Model>(model: M) -> Result<Self> {
        Ok(Self { json: to_json(&model)?, model: Typed(Box::new(model)) })
    }
}

/// A [`Page`](crate::Page).
pub(crate) struct Listing {
    pub(crate) models: Vec<Found>,
    pub(crate) keys: Vec<Identifier>,
    pub(crate) next: Option<Cursor>,
    pub(crate) shifted: bool,
}

/// A call of a handler that may change something.
pub(crate) enum Work<'a> {
    Create { want: &'a Typed, tags: TagPlan },
    Update { have: &'a Typed, want: &'a Typed, changes: Vec<Change>, tags: TagPlan },
    Delete { have: &'a Typed },
    Record { existing: &'a Typed },
}

/// A [`Progress::Wait`], with the callback as JSON text: `()` is null, which must differ from none.
pub(crate) struct Pause {
    pub(crate) delay: Duration,
    pub(crate) callback: String,
}

pub(crate) trait Handlers {
    fn configuration(&self, settings: &Value) -> Result<Box<dyn Any>>;
    /// `code` is that of the error if `json` does not fit the model.
    fn parse(&self, json: &Value, code: ErrorCode) -> Result<Typed>;
    fn to_json(&self, model: &Typed) -> Result<Value>;
    fn context_version(&self) -> u32;
    /// Fails for a context that this version cannot read, and so must not overwrite.
    fn check_context(&self, stored: Option<&Stored>) -> Result<()>;

    fn read<'a>(&'a self, scope: Rc<Scope>, id: &'a Identifier) -> Answer<'a, Option<Found>>;
    fn list(&self, scope: Rc<Scope>, cursor: Option<Cursor>) -> Answer<'_, Listing>;
    fn act<'a>(&'a self, scope: Rc<Scope>, work: Work<'a>, callback: Option<&'a str>) -> Answer<'a, Option<Pause>>;
    fn find_created<'a>(&'a self, scope: Rc<Scope>, want: &'a Typed) -> Answer<'a, Option<Found>>;
    fn can_update<'a>(&'a self, scope: Rc<Scope>, have: &'a Typed, change: &'a Change) -> Answer<'a, bool>;
    fn has_secrets<'a>(&'a self, scope: Rc<Scope>, want: &'a Typed, found: &'a Typed) -> Answer<'a, Option<bool>>;
    fn could_have_made(&self, want: &Typed, found: &Typed) -> bool;
}

pub(crate) struct Erased<R>(pub(crate) R);

impl<R: Resource> Handlers for Erased<R> {
    fn configuration(&self, settings: &Value) -> Result<Box<dyn Any>> {
        // `()` reads only null.
        let none = <R::Model as Model>::Configuration::deserialize(Value::Null);
        Ok(Box::new(none.or_else(|_| from_json(settings, ErrorCode::InvalidTypeConfiguration))?))
    }

    fn parse(&self, json: &Value, code: ErrorCode) -> Result<Typed> {
        Ok(Typed(Box::new(from_json::<R::Model>(json, code)?)))
    }

    fn to_json(&self, model: &Typed) -> Result<Value> {
        to_json(model.get::<R::Model>())
    }

    fn context_version(&self) -> u32 {
        R::Context::VERSION
    }

    fn check_context(&self, stored: Option<&Stored>) -> Result<()> {
        Stored::open::<R::Context>(stored).map(drop)
    }

    fn read<'a>(&'a self, scope: Rc<Scope>, id: &'a Identifier) -> Answer<'a, Option<Found>> {
        Box::pin(async move {
            let key = Key::<R>::from_identifier(id).ok_or_else(|| {
                Error::invalid(format!("{} cannot exist: the identifier has the wrong type", scope.call.describe(id)))
            })?;
            self.0.read(&ReadCx::new(scope)?, &key).await?.map(Found::new).transpose()
        })
    }

    fn list(&self, scope: Rc<Scope>, cursor: Option<Cursor>) -> Answer<'_, Listing> {
        Box::pin(async move {
            let page = self.0.list(&ReadCx::new(scope)?, cursor).await?;
            Ok(Listing {
                models: page.models.into_iter().map(Found::new).collect::<Result<_>>()?,
                keys: page.keys.iter().map(TypedKey::to_identifier).collect(),
                next: page.next,
                shifted: page.shifted,
            })
        })
    }

    fn act<'a>(&'a self, scope: Rc<Scope>, work: Work<'a>, callback: Option<&'a str>) -> Answer<'a, Option<Pause>> {
        Box::pin(async move {
            let callback = (callback.map(serde_json::from_str).transpose())
                .map_err(|_| Error::internal("the callback context is from another version of this resource type"))?;
            let changes = Changes { all: Vec::new(), definition: Rc::clone(&scope.call.definition) };
            let mut cx = Cx { read: ReadCx::new(scope)?, callback, changes, tags: TagPlan::default() };
            let progress = match work {
                Work::Create { want, tags } => {
                    cx.tags = tags;
                    self.0.create(&mut cx, want.get()).await?
                }
                Work::Update { have, want, changes, tags } => {
                    (cx.changes.all, cx.tags) = (changes, tags);
                    self.0.update(&mut cx, have.get(), want.get()).await?
                }
                Work::Delete { have } => self.0.delete(&mut cx, have.get()).await?,
                Work::Record { existing } => self.0.record(&mut cx, existing.get()).await.map(|()| Progress::Done)?,
            };
            Ok(match progress {
                Progress::Done => None,
                Progress::Wait { delay, callback } => {
                    Some(Pause { delay, callback: serde_json::to_string(&callback)? })
                }
            })
        })
    }

    fn find_created<'a>(&'a self, scope: Rc<Scope>, want: &'a Typed) -> Answer<'a, Option<Found>> {
        Box::pin(
            async move { self.0.find_created(&ReadCx::new(scope)?, want.get()).await?.map(Found::new).transpose() },
        )
    }

    fn can_update<'a>(&'a self, scope: Rc<Scope>, have: &'a Typed, change: &'a Change) -> Answer<'a, bool> {
        Box::pin(async move { self.0.can_update(&ReadCx::new(scope)?, have.get(), change).await })
    }

    fn has_secrets<'a>(&'a self, scope: Rc<Scope>, want: &'a Typed, found: &'a Typed) -> Answer<'a, Option<bool>> {
        Box::pin(async move { self.0.has_secrets(&ReadCx::new(scope)?, want.get(), found.get()).await })
    }

    fn could_have_made(&self, want: &Typed, found: &Typed) -> bool {
        self.0.could_have_made(want.get(), found.get())
    }
}
