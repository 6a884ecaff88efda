//! Where contexts are kept. Only tests need this module: a deployed handler uses DynamoDB by itself.

pub use futures_util::future::LocalBoxFuture as StoreFuture;

#[cfg(feature = "dynamodb")]
pub use super::dynamodb::DynamoDbStore;
pub use super::memory::MemoryStore;
use crate::Result;

/// Which write made an item what it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    /// Unique to one invocation.
    pub writer: String,
    /// Counts that invocation's writes.
    pub sequence: u64,
}

/// One stored item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// Unique within its partition.
    pub key: String,
    /// The version of the record format.
    pub format: u32,
    /// The last write.
    pub revision: Revision,
    /// The content, as JSON.
    pub body: String,
    /// Until when only the last writer may write, in milliseconds since the epoch.
    pub lease: Option<u64>,
    /// When the store may drop the item, in seconds since the epoch.
    pub expires: Option<u64>,
}

/// Items in partitions, with consistent reads and conditional writes.
///
/// A write names the revision that it `expects`, or `None` for no item. It also goes through over an earlier write
/// of the same writer, or over itself, so it can be repeated when its answer was lost.
pub trait Store {
    /// The item with this key.
    fn get<'a>(&'a self, partition: &'a str, key: &'a str) -> StoreFuture<'a, Result<Option<Item>>>;

    /// Writes an item. False if someone else has written since.
    fn put<'a>(
        &'a self,
        partition: &'a str,
        item: Item,
        expects: Option<&'a Revision>,
    ) -> StoreFuture<'a, Result<bool>>;

    /// Removes an item that `writer` wrote last. False if someone else has written since.
    fn delete<'a>(&'a self, partition: &'a str, key: &'a str, writer: &'a str) -> StoreFuture<'a, Result<bool>>;

    /// Up to `limit` items whose key has this prefix, in order, after the key `after`. With the key to go on after,
    /// if there may be more.
    fn list<'a>(
        &'a self,
        partition: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: u16,
    ) -> StoreFuture<'a, Result<(Vec<Item>, Option<String>)>>;
}
