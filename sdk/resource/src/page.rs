//! What List returns, and where it goes on from.

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Key, Resource, Result};

/// How many calls a page's fetch, or a batch of store writes, has under way.
pub(crate) const CONCURRENCY: usize = 16;

/// Where a listing goes on: the `next` of the page before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor(pub(crate) String);

impl Cursor {
    /// A `next` that holds several values, such as a parent and a service's token.
    pub fn encode(position: &impl Serialize) -> Result<String> {
        Ok(serde_json::to_string(position)?)
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|_| Self::foreign())
    }

    pub(crate) fn foreign() -> Error {
        Error::invalid("nextToken is not one that this resource type gave out")
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.0
    }
}

/// One page of a listing. It may be empty without being the last.
pub struct Page<R: Resource> {
    pub(crate) models: Vec<R::Model>,
    pub(crate) keys: Vec<Key<R>>,
    pub(crate) next: Option<Cursor>,
    /// Something was listed and then not there, so it may have been renamed.
    pub(crate) shifted: bool,
}

impl<R: Resource> Page<R> {
    /// A page of whole models. `next` is `None` on the last page.
    pub fn models(models: impl IntoIterator<Item = R::Model>, next: Option<String>) -> Self {
        let next = next.filter(|next| !next.is_empty()).map(Cursor);
        Self { models: models.into_iter().collect(), keys: Vec::new(), next, shifted: false }
    }

    /// A page of primary identifiers, which is all that CloudFormation asks for.
    pub fn keys(keys: impl IntoIterator<Item = Key<R>>, next: Option<String>) -> Self {
        Self { keys: keys.into_iter().collect(), ..Self::models([], next) }
    }

    /// A page for a service that lists only names: runs `lookups` 16 at a time, and leaves out what has vanished.
    pub async fn fetch(
        lookups: impl IntoIterator<Item = impl Future<Output = Result<Option<R::Model>>>>,
        next: Option<String>,
    ) -> Result<Self> {
        let fetched: Vec<Option<R::Model>> = stream::iter(lookups).buffered(CONCURRENCY).try_collect().await?;
        Ok(Self { shifted: fetched.iter().any(Option::is_none), ..Self::models(fetched.into_iter().flatten(), next) })
    }
}
