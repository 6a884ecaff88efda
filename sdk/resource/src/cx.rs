//! What a handler is given beside the model.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, btree_map::Entry},
    ops::Deref,
    rc::Rc,
    time::{Duration, SystemTime},
};

use cfn_resource_schema::Identifier;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;

use crate::{
    Changes, Error, ErrorCode, Key, Model, Resource, Result, TagPlan,
    call::Call,
    context::{
        Stored,
        documents::{Attempt, Peers, Record},
        ledger::{Held, Patience},
    },
    lifecycle,
    model::{TypedKey, from_json},
    page::CONCURRENCY,
};

/// What Read and List get. It cannot record ownership.
pub struct ReadCx<R: Resource> {
    pub(crate) call: Rc<Call<R>>,
    pub(crate) context: R::Context,
    pub(crate) may_search: bool,
    #[cfg_attr(not(feature = "aws"), expect(dead_code))]
    pub(crate) is_acting: bool,
    pub(crate) is_pending: Cell<bool>,
    pub(crate) hint: RefCell<Option<Stored>>,
}

impl<R: Resource> ReadCx<R> {
    pub(crate) fn new(call: &Rc<Call<R>>, context: Option<&Stored>) -> Result<Self> {
        Ok(Self {
            call: Rc::clone(call),
            context: Stored::open(context)?,
            may_search: false,
            is_acting: false,
            is_pending: Cell::new(false),
            hint: RefCell::new(None),
        })
    }

    /// The configuration for any AWS client: this request's credentials and region, over shared connections.
    ///
    /// In Read and List a client retries by itself. In the other handlers it does not: a transient error calls the
    /// handler again, after a fresh look at the resource.
    #[cfg(feature = "aws")]
    pub fn aws(&self) -> &aws_types::SdkConfig {
        use crate::aws::Retries;
        let retries = if self.is_acting { Retries::Never } else { Retries::InPlace };
        let credentials = self.call.request.data.caller_credentials.as_ref();
        self.call.aws[retries as usize].get_or_init(|| crate::aws::config(credentials, self.region(), retries))
    }

    /// The type configuration, valid by its schema.
    pub fn configuration(&self) -> &<R::Model as Model>::Configuration {
        &self.call.configuration
    }

    /// The resource's context, or the default value if none was saved or the key is not the primary identifier.
    pub fn context(&self) -> &R::Context {
        &self.context
    }

    /// Keeps a hint about the resource that `read` is about to return, if the store is free to take it.
    pub fn remember(&self, context: &R::Context) -> Result<()> {
        self.hint.replace(Some(self.call.storable(context)?));
        Ok(())
    }

    /// Says that the resource that `read` is about to return is still changing. Create and Update then wait for it
    /// up to their full timeout.
    pub fn pending(&self) {
        self.is_pending.set(true);
    }

    /// Finds a resource by paging through [`list`](Resource::list), which must return whole models. Every resource
    /// seen on the way is remembered. Returns `None` only after a complete listing, or when the store already knows.
    pub async fn search(&self, key: &Key<R>) -> Result<Option<R::Model>> {
        if !self.may_search {
            return Ok(None);
        }
        Box::pin(lifecycle::search(&self.call, &key.to_identifier())).await
    }

    /// A top-level property of a Delete or List request, if it was sent: a filter, say, or a flag that only Delete
    /// uses. CloudFormation promises Delete nothing but the identifier.
    pub fn sent<T: DeserializeOwned>(&self, property: &str) -> Result<Option<T>> {
        let Some(value) = self.call.request.data.resource_properties.get(property) else { return Ok(None) };
        from_json(value, ErrorCode::InvalidRequest).map(Some).map_err(|error| error.context(property))
    }

    /// 32 hex digits, the same in every invocation of one operation and different in any other. Pass it to a service
    /// that takes an idempotency token.
    pub fn token(&self) -> &str {
        &self.call.token
    }

    /// A name of at most `max_length` letters, digits and hyphens, the same in every invocation of one operation.
    /// It begins with the stack's name and the logical ID where there is room.
    pub fn generated_name(&self, max_length: usize) -> String {
        lifecycle::generated_name(&self.call.request, &self.call.token, max_length)
    }

    /// The account that the resource is in.
    pub fn account(&self) -> &str {
        &self.call.request.account
    }

    /// The region that the resource is in.
    pub fn region(&self) -> &str {
        &self.call.request.region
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
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.call.clock.now())
    }
}

/// What Create, Update and Delete get: all of [`ReadCx`], and the right to save.
pub struct Cx<R: Resource> {
    pub(crate) read: ReadCx<R>,
    pub(crate) callback: Option<R::Callback>,
    pub(crate) changes: Changes,
    pub(crate) tags: TagPlan,
    pub(crate) record: Option<Held<Record>>,
    pub(crate) attempt: Option<Held<Attempt>>,
    pub(crate) peers: BTreeMap<String, Held<Peers>>,
    pub(crate) created: Option<Identifier>,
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

    /// Reports that the resource now exists, and its identifier. From here on a failure carries it, so rollback can
    /// delete the resource.
    pub fn created(&mut self, key: Key<R>) {
        let id = key.to_identifier();
        if id.is_primary() && self.call.schema().identify(&self.call.schema().model_of(&id)).is_some() {
            self.call.watch.inspect(|watch| watch.made(self.call.schema(), Some(&id)));
            self.created = Some(id);
        }
    }

    /// Stores the resource's context. It is durable when this returns, so save before the effect that it describes.
    ///
    /// A context over 350 KB, or one that holds a write-only value or a credential, is refused.
    pub async fn save(&mut self, context: R::Context) -> Result<()> {
        let call = Rc::clone(&self.call);
        let stored = Some(call.storable(&context)?);
        match (&mut self.record, &mut self.attempt) {
            (Some(record), _) => {
                record.value.context = stored;
                call.ledger()?.save(record).await?;
            }
            (None, Some(attempt)) => {
                attempt.value.context = stored;
                call.ledger()?.save(attempt).await?;
            }
            (None, None) => return Err(Error::internal("`save` needs a context, and this type's is `()`")),
        }
        self.read.context = context;
        Ok(())
    }

    /// The other resources of this type that may compete with this one, and their contexts: those that have passed
    /// the same `key` here. No other can until this invocation ends, so checking them and then saving is one step.
    ///
    /// The resource needs its record first, which it has throughout if its context is [the truth](crate::Role::Truth).
    pub async fn peers(&mut self, key: &str) -> Result<Vec<(Key<R>, R::Context)>> {
        let call = Rc::clone(&self.call);
        let ledger = call.ledger()?;
        let own = self.record.as_ref().map(|record| record.value.id.clone());
        let own = own.ok_or_else(|| Error::internal("`peers` was called before the resource had an identifier"))?;
        if call.unstorable.appear_in(&key.into()) {
            return Err(Error::internal("the handler tried to use a write-only value or a credential as a key"));
        }
        let peers = match self.peers.entry(key.to_owned()) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(place) => place.insert(ledger.hold(key, Patience::None).await?),
        };
        let others = peers.value.members.iter().filter(|member| **member != own);
        let reads = others.map(async |parts| {
            ledger.get::<Record>(&Identifier { index: 0, parts: parts.clone() }.unambiguous()).await
        });
        let read: Vec<_> = stream::iter(reads).buffered(CONCURRENCY).try_collect().await?;
        let live: Vec<Record> = read.into_iter().filter_map(|read| read.value).filter(Record::is_live).collect();

        // Joining is durable before anything that the caller saves on the strength of it.
        peers.value.members = live.iter().map(|record| record.id.clone()).chain([own]).collect();
        ledger.save(peers).await?;
        let open = |record: &Record| {
            let key = Key::<R>::from_identifier(&record.identifier());
            let key = key.ok_or_else(|| Error::internal("a stored identifier does not fit the model"))?;
            Ok((key, Stored::open(record.context.as_ref())?))
        };
        live.iter().map(open).collect()
    }
}

impl<R: Resource> Deref for Cx<R> {
    type Target = ReadCx<R>;

    fn deref(&self) -> &ReadCx<R> {
        &self.read
    }
}
