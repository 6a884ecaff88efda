//! The trait that an author implements.

use std::{
    pin::Pin,
    task::{self, Poll},
    time::Duration,
};

use cfn_resource_schema::DEFAULT_READ_LAG;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Change, Context, Cursor, Cx, Error, Model, Page, ReadCx, Result};

/// The key of a resource's model: `QueueKey` for a model `Queue`.
pub type Key<R> = <<R as Resource>::Model as Model>::Key;

/// A resource type's handlers.
///
/// Any handler may run twice for one event, or be killed half-way, so each looks at what is there and then acts.
/// Their futures run on one thread and need not be `Send`.
///
/// A type needs a proof that a resource is its own. That is a mark (from `#[cfn(tags)]` or `#[cfn(mark)]` in the
/// model), [an idempotency token](Self::CREATE_IS_IDEMPOTENT), a [context](Self::Context), or
/// [a search](Self::find_created). `docs/guarantees.md` says what each settles.
#[allow(async_fn_in_trait)]
pub trait Resource: Sized + 'static {
    /// The resource's properties.
    type Model: Model;

    /// What is kept about a resource between operations: `()` for nothing, [`KnownNames`](crate::KnownNames), or a
    /// [`Context`] of your own.
    type Context: Context;

    /// What [`Progress::wait`] carries to the next invocation. It lasts for one operation.
    type Callback: Serialize + DeserializeOwned;

    /// Set this if [`create`](Self::create) passes [`token`](ReadCx::token) to the service as an idempotency token.
    /// An interrupted Create is then finished by `create` and not by `update`, and a type without a context leaves
    /// it to the service to refuse an additional identifier that is taken.
    const CREATE_IS_IDEMPOTENT: bool = false;

    /// Set this to admit that the service allows no proof of ownership. `cargo cfn test` and `package` refuse such a
    /// type otherwise. It never takes over or rolls back what it cannot prove to be its own, and says what may be left.
    const HAS_NO_PROOF: bool = false;

    /// How long after a write a read may still show the past. Until then, neither absence nor an old value ends an
    /// operation. Use zero for a service whose reads never lag. Over 30 seconds needs a context.
    const READ_LAG: Duration = DEFAULT_READ_LAG;

    /// Set this to let Create take on a resource that exists already and is just what was asked for. Needs a
    /// [hint](crate::Role::Hint) context. Delete and rollback then release such a resource, and never delete it.
    const ADOPTS: bool = false;

    /// How long a resource that is not [pending](ReadCx::pending) may differ from what was asked before the
    /// operation fails.
    const SETTLE_WITHIN: Duration = Duration::from_secs(110);

    /// Describes the resource, or returns `None` if it does not exist.
    ///
    /// Only `None` becomes `NotFound`; use [`found`](crate::Found::found) on the call that tells. This also runs
    /// before and after the other handlers.
    async fn read(&self, cx: &ReadCx<Self>, key: &Key<Self>) -> Result<Option<Self::Model>>;

    /// Makes the resource. `want` is valid, and its identifiers were free a moment ago.
    ///
    /// The first call must be one that the service refuses for a name that is taken, and must carry the mark: the tags
    /// of [`Cx::tags`], or the marked property of `want`. Right after it, pass the identifier to [`Cx::created`] if
    /// the service assigns it or if more calls follow. If this is interrupted after the resource came to exist,
    /// [`update`](Self::update) finishes the work. Return [`Progress::wait`] only once the resource is made.
    async fn create(&self, cx: &mut Cx<Self>, want: &Self::Model) -> Result<Progress<Self>>;

    /// Turns `have`, which was just read, into `want`. No create-only property differs.
    ///
    /// Without this handler, CloudFormation replaces the resource on any change.
    #[allow(unused_variables)]
    fn update(
        &self,
        cx: &mut Cx<Self>,
        have: &Self::Model,
        want: &Self::Model,
    ) -> impl Future<Output = Result<Progress<Self>>> {
        NotWritten(std::marker::PhantomData)
    }

    /// Removes `have`, which was just read. The operation ends when `read` no longer finds it, so remove what `read`
    /// looks for last.
    async fn delete(&self, cx: &mut Cx<Self>, have: &Self::Model) -> Result<Progress<Self>>;

    /// Returns one page of resources. A type whose context is [the truth](crate::Role::Truth) is listed from the
    /// store unless it has this handler.
    #[allow(unused_variables)]
    fn list(&self, cx: &ReadCx<Self>, page: Option<Cursor>) -> impl Future<Output = Result<Page<Self>>> {
        NotWritten(std::marker::PhantomData)
    }

    /// Finds what a [`create`](Self::create) with this [`token`](ReadCx::token) made, by something of your own that
    /// the creating call carried. It is asked when such a call may have taken effect without an answer.
    ///
    /// Return a model with its primary identifier, and only on proof: equal values may be a stranger's.
    #[allow(unused_variables)]
    fn find_created(&self, cx: &ReadCx<Self>, want: &Self::Model) -> impl Future<Output = Result<Option<Self::Model>>> {
        NotWritten(std::marker::PhantomData)
    }

    /// Whether `change`, to a `conditional_create_only` property, can be made to `have` in place. This is asked
    /// before `update` has had any effect, and `false` answers `NotUpdatable`.
    #[allow(unused_variables)]
    async fn can_update(&self, cx: &ReadCx<Self>, have: &Self::Model, change: &Change) -> Result<bool> {
        Ok(true)
    }

    /// Whether `found` has the write-only values of `want`, by a fingerprint say. `None`, for no way to tell, keeps
    /// a Create that has such a value from [adopting](Self::ADOPTS) it.
    #[allow(unused_variables)]
    async fn has_secrets(&self, cx: &ReadCx<Self>, want: &Self::Model, found: &Self::Model) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Saves a context that owns what `existing` describes, changing nothing in the service. `cargo cfn context put`
    /// calls this, so that a resource which exists [only as a record](crate::Role::Truth) can be imported. The record
    /// is kept only if `read` then shows all of `existing`.
    #[allow(unused_variables)]
    async fn record(&self, cx: &mut Cx<Self>, existing: &Self::Model) -> Result<()> {
        Err(Error::invalid("this resource type cannot record what already exists: it has no `record` handler"))
    }

    /// Whether `found` is what an interrupted `create(want)` left behind, on a service where nobody else can have made
    /// such a resource in the meantime.
    ///
    /// It is asked only if the type has no mark and no [`find_created`](Self::find_created), the name was free before
    /// our own call, and the create-only values match. With the default answer, the resource is left and reported.
    #[allow(unused_variables)]
    fn could_have_made(&self, want: &Self::Model, found: &Self::Model) -> bool {
        false
    }
}

/// How far a handler got.
pub enum Progress<R: Resource> {
    /// The handler has made its calls. The lifecycle now waits until `read` shows their effect.
    Done,
    /// Call this handler again later.
    Wait {
        /// How much later, rounded up to whole seconds.
        delay: Duration,
        /// What [`Cx::callback`] gives then.
        callback: R::Callback,
    },
}

impl<R: Resource> Progress<R> {
    /// Calls this handler again in `seconds`, with `callback`.
    pub fn wait(seconds: u64, callback: R::Callback) -> Self {
        Self::Wait { delay: Duration::from_secs(seconds), callback }
    }
}

/// The future of an optional handler that the author left out. It has no size, which no `async fn`'s future can
/// say, so the schema declares exactly the handlers that were written.
struct NotWritten<T>(std::marker::PhantomData<T>);

impl<T> Future for NotWritten<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Result<T>> {
        Poll::Ready(Err(Error::invalid("this resource type has no such handler")))
    }
}

pub(crate) fn has_update<R: Resource>() -> bool {
    fn size<A, B, C, D, F>(_: fn(A, B, C, D) -> F) -> usize {
        size_of::<F>()
    }
    size(R::update) > 0
}

pub(crate) fn has_list<R: Resource>() -> bool {
    fn size<A, B, C, F>(_: fn(A, B, C) -> F) -> usize {
        size_of::<F>()
    }
    size(R::list) > 0
}

pub(crate) fn has_search<R: Resource>() -> bool {
    fn size<A, B, C, F>(_: fn(A, B, C) -> F) -> usize {
        size_of::<F>()
    }
    size(R::find_created) > 0
}
