//! What a handler is given beside the model.

use std::{
    ops::Deref,
    rc::Rc,
    time::{Duration, SystemTime},
};

use serde::de::DeserializeOwned;
use tokio::sync::MutexGuard;

use crate::{
    Changes, Error, ErrorCode, Key, Model, Resource, Result, TagPlan,
    call::Call,
    context::{Stored, documents::Record, leases::Leases},
    handlers::Typed,
    lifecycle,
    model::{TypedKey, from_json},
    scope::{Scope, Search},
};

/// What Read and List get. It cannot record ownership.
pub struct ReadCx<R: Resource> {
    scope: Rc<Scope>,
    context: R::Context,
}

impl<R: Resource> ReadCx<R> {
    pub(crate) fn new(scope: Rc<Scope>) -> Result<Self> {
        Ok(Self { context: Stored::open(scope.context.as_ref())?, scope })
    }

    fn call(&self) -> &Rc<Call> {
        &self.scope.call
    }

    /// The configuration for any AWS client: this request's credentials and region, over shared connections.
    ///
    /// In Read and List a client retries by itself. In the other handlers it does not: a transient error calls the
    /// handler again, after a fresh look at the resource.
    #[cfg(feature = "aws")]
    pub fn aws(&self) -> &aws_types::SdkConfig {
        use crate::aws::Retries;
        let retries = if self.scope.acting.is_some() { Retries::Never } else { Retries::InPlace };
        let credentials = self.call().request.data.caller_credentials.as_ref();
        self.call().aws[retries as usize].get_or_init(|| crate::aws::config(credentials, self.region(), retries))
    }

    /// The type configuration, valid by its schema.
    pub fn configuration(&self) -> &<R::Model as Model>::Configuration {
        self.call().configuration.downcast_ref().expect("the configuration was read into this type")
    }

    /// The resource's context, or the default value if none was saved or the key is not the primary identifier.
    pub fn context(&self) -> &R::Context {
        &self.context
    }

    /// Keeps a hint about the resource that `read` is about to return, if the store is free to take it.
    ///
    /// In `create` and `update` it is stored when the handler returns. [`Cx::save`] stores it at once.
    pub fn remember(&self, context: &R::Context) -> Result<()> {
        self.scope.hint.replace(Some(self.call().storable(context)?));
        Ok(())
    }

    /// Says that the resource that `read` is about to return is still changing. Create and Update then wait for it
    /// up to their full timeout. Called in `create` or `update`, it gives that much time to whatever `read` shows.
    pub fn pending(&self) {
        self.scope.is_pending.set(true);
    }

    /// Finds a resource by paging through [`list`](Resource::list), which must return whole models. Every resource
    /// seen on the way is remembered. Returns `None` only after a complete listing, or when the store already knows.
    /// With a context, a search that runs out of time goes on from the same page when the operation is tried again.
    pub async fn search(&self, key: &Key<R>) -> Result<Option<R::Model>> {
        match self.scope.search {
            Search::Answered => Ok(None),
            Search::Refused => Err(Error::internal("`search` cannot be called from `list`, on which it is built")),
            Search::Allowed => {
                Ok(Box::pin(lifecycle::search(self.call(), &key.to_identifier())).await?.map(Typed::into_model))
            }
        }
    }

    /// A top-level property of a Delete or List request, if it was sent: a filter, say, or a flag that only Delete
    /// uses. CloudFormation promises Delete nothing but the identifier.
    pub fn sent<T: DeserializeOwned>(&self, property: &str) -> Result<Option<T>> {
        let Some(value) = self.call().request.data.resource_properties.get(property) else { return Ok(None) };
        from_json(value, ErrorCode::InvalidRequest).map(Some).map_err(|error| error.context(property))
    }

    /// 32 hex digits, the same in every invocation of one operation and different in any other. Pass it to a service
    /// that takes an idempotency token.
    pub fn token(&self) -> &str {
        &self.scope.token
    }

    /// A name of at most `max_length` letters, digits and hyphens, the same in every invocation of one operation.
    /// It begins with the stack's name and the logical ID where there is room.
    pub fn generated_name(&self, max_length: usize) -> String {
        lifecycle::generated_name(&self.call().request, &self.scope.token, max_length)
    }

    /// The account that the resource is in.
    pub fn account(&self) -> &str {
        &self.call().request.account
    }

    /// The region that the resource is in.
    pub fn region(&self) -> &str {
        &self.call().request.region
    }

    /// The region's partition, for ARNs: `aws`, `aws-cn` and so on.
    pub fn partition(&self) -> &'static str {
        cfn_resource_schema::partition(self.region())
    }

    /// Where to call a service that is not AWS's, given its scheme and host, such as `https://api.example.com`.
    ///
    /// That is `origin` itself, except in a local run without `--aws`. There it is the gateway, which leads to the
    /// package's `service` or to `--endpoint-url`, shows each call and injects the crash sweep's faults.
    pub fn origin(&self, origin: &str) -> String {
        crate::net::variable("CFN_GATEWAY_URL").unwrap_or_else(|| origin.into())
    }

    /// The time. Use it for budgets of your own: local runs skip waits by moving this clock.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.call().clock.now())
    }
}

/// What Create, Update and Delete get: all of [`ReadCx`], and the right to save.
pub struct Cx<R: Resource> {
    pub(crate) read: ReadCx<R>,
    pub(crate) callback: Option<R::Callback>,
    pub(crate) changes: Changes,
    pub(crate) tags: TagPlan,
}

impl<R: Resource> Cx<R> {
    /// What this handler last passed to [`Progress::wait`](crate::Progress::wait), or `None` the first time.
    pub fn callback(&self) -> Option<&R::Callback> {
        self.callback.as_ref()
    }

    /// In `update`, what differs between `have` and `want`. Empty in other handlers.
    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// In `create` and `update`, the tags to set and remove: the stack's and the resource's, less what is in place.
    pub fn tags(&self) -> &TagPlan {
        &self.tags
    }

    /// Reports that the resource now exists, and its primary identifier. From here on a failure carries it, so
    /// rollback can delete the resource. With a context, it is written to the store while the handler goes on.
    ///
    /// Any other key, or one that is not this resource's, fails the operation when the handler returns.
    pub fn created(&mut self, key: Key<R>) {
        self.scope.report_created(key.to_identifier());
    }

    /// Stores the resource's context. It is durable when this returns, so save before the effect that it describes.
    ///
    /// A context over 350 KB, or one that holds a write-only value or a credential, is refused.
    pub async fn save(&mut self, context: R::Context) -> Result<()> {
        let call = self.call();
        let ledger = call.ledger().map_err(|_| Error::internal("`save` needs a context, and this type's is `()`"))?;
        self.leases().await.save_context(ledger, call.storable(&context)?).await?;
        self.scope.hint.take();
        self.read.context = context;
        Ok(())
    }

    /// The other resources of this type that may compete with this one, and their contexts: those that have passed
    /// the same `key` here. No other can until this invocation ends, so checking them and then saving is one step.
    ///
    /// The resource needs its record first, which it has throughout if its context is [the truth](crate::Role::Truth).
    pub async fn peers(&mut self, key: &str) -> Result<Vec<(Key<R>, R::Context)>> {
        if self.call().unstorable.appear_in(&key.into()) {
            return Err(Error::internal("the handler tried to use a write-only value or a credential as a key"));
        }
        let live = self.leases().await.join_peers(self.call().ledger()?, key).await?;
        let open = |record: &Record| {
            let key = Key::<R>::from_identifier(&record.identifier());
            let key = key.ok_or_else(|| Error::internal("a stored identifier does not fit the model"))?;
            Ok((key, Stored::open(record.context.as_ref())?))
        };
        live.iter().map(open).collect()
    }

    async fn leases(&self) -> MutexGuard<'_, Leases> {
        self.scope.acting.as_ref().expect("a `Cx` is made only for a handler that acts").leases.lock().await
    }
}

impl<R: Resource> Deref for Cx<R> {
    type Target = ReadCx<R>;

    fn deref(&self) -> &ReadCx<R> {
        &self.read
    }
}
