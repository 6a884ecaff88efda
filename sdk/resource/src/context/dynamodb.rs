//! The store on DynamoDB.

use std::{collections::HashMap, time::Duration};

use aws_sdk_dynamodb::{
    Client,
    config::{AppName, retry::RetryConfig, timeout::TimeoutConfig},
    error::{ProvideErrorMetadata, SdkError},
    types::AttributeValue,
};
use aws_types::SdkConfig;

use super::store::{Item, Revision, Store, StoreFuture};
use crate::{Error, ErrorCode, Result};

type Attributes = HashMap<String, AttributeValue>;

/// Keeps items in a table with the string keys `pk` and `sk`.
#[derive(Clone, Debug)]
pub struct DynamoDbStore {
    client: Client,
    table: String,
}

impl DynamoDbStore {
    /// The store in `table`.
    pub fn new(config: &SdkConfig, table: impl Into<String>) -> Self {
        let config = aws_sdk_dynamodb::config::Builder::from(config)
            // Every write here can be repeated, so the client may retry by itself.
            .retry_config(RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(25)))
            .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(4)).build())
            // A local host tells the store's calls from an author's own by this name.
            .app_name(AppName::new("cfn-resource-context").expect("a valid app name"))
            .build();
        Self { client: Client::from_conf(config), table: table.into() }
    }

    fn failure(&self, error: impl Into<Error>) -> Error {
        let error: Error = error.into();
        match error.code {
            ErrorCode::NotFound => Error::new(
                ErrorCode::GeneralServiceException,
                format!(
                    "the DynamoDB table {}, which holds this type's resource contexts, does not exist in this \
                     account and region; create or restore it, or correct ContextTable in the type configuration",
                    self.table
                ),
            ),
            _ => error.context(format!("the context table {}", self.table)),
        }
    }

    fn written<T, E>(&self, result: Result<T, SdkError<E>>) -> Result<bool>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        match result {
            Ok(_) => Ok(true),
            Err(error) if error.code() == Some("ConditionalCheckFailedException") => Ok(false),
            Err(error) => Err(self.failure(error)),
        }
    }

    fn decode(&self, mut attributes: Attributes) -> Result<Item> {
        let number = |name: &str| attributes.get(name)?.as_n().ok()?.parse::<u64>().ok();
        let (format, sequence, lease, expires) =
            (number("format"), number("sequence"), number("lease"), number("expires"));
        let mut text = |name: &str| match attributes.remove(name) {
            Some(AttributeValue::S(text)) => Some(text),
            _ => None,
        };
        let key = text("sk").unwrap_or_default();
        let Some(format) = format.and_then(|format| format.try_into().ok()) else {
            return Err(self.failure(Error::internal(format!("the item {key} has no `format`"))));
        };
        // A newer format may lack these. The reader then refuses it by its version.
        let revision = Revision { writer: text("writer").unwrap_or_default(), sequence: sequence.unwrap_or_default() };
        Ok(Item { key, format, revision, body: text("body").unwrap_or_default(), lease, expires })
    }
}

fn text(value: impl Into<String>) -> AttributeValue {
    AttributeValue::S(value.into())
}

fn number(value: u64) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

fn key_of(partition: &str, key: &str) -> Attributes {
    [("pk".to_owned(), text(partition)), ("sk".to_owned(), text(key))].into()
}

impl Store for DynamoDbStore {
    fn get<'a>(&'a self, partition: &'a str, key: &'a str) -> StoreFuture<'a, Result<Option<Item>>> {
        Box::pin(async move {
            let get = self.client.get_item().table_name(&self.table).set_key(Some(key_of(partition, key)));
            let found = get.consistent_read(true).send().await.map_err(|error| self.failure(error))?;
            found.item.map(|attributes| self.decode(attributes)).transpose()
        })
    }

    fn put<'a>(
        &'a self,
        partition: &'a str,
        item: Item,
        expects: Option<&'a Revision>,
    ) -> StoreFuture<'a, Result<bool>> {
        Box::pin(async move {
            let mut attributes = key_of(partition, &item.key);
            let numbers = [
                ("format", Some(item.format.into())),
                ("sequence", Some(item.revision.sequence)),
                ("lease", item.lease),
                ("expires", item.expires),
            ];
            attributes.extend(numbers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), number(value?)))));
            attributes
                .extend([("writer".to_owned(), text(&item.revision.writer)), ("body".to_owned(), text(item.body))]);

            let put = (self.client.put_item().table_name(&self.table).set_item(Some(attributes)))
                .expression_attribute_names("#w", "writer")
                .expression_attribute_names("#s", "sequence")
                .expression_attribute_values(":w", text(item.revision.writer))
                .expression_attribute_values(":s", number(item.revision.sequence));
            let put = match expects {
                None => put.condition_expression("attribute_not_exists(pk) OR (#w = :w AND #s <= :s)"),
                Some(expected) => put
                    .condition_expression("(#w = :ew AND #s = :es) OR (#w = :w AND #s <= :s)")
                    .expression_attribute_values(":ew", text(&expected.writer))
                    .expression_attribute_values(":es", number(expected.sequence)),
            };
            self.written(put.send().await)
        })
    }

    fn delete<'a>(&'a self, partition: &'a str, key: &'a str, writer: &'a str) -> StoreFuture<'a, Result<bool>> {
        Box::pin(async move {
            let delete = (self.client.delete_item().table_name(&self.table).set_key(Some(key_of(partition, key))))
                .condition_expression("attribute_not_exists(pk) OR #w = :w")
                .expression_attribute_names("#w", "writer")
                .expression_attribute_values(":w", text(writer));
            self.written(delete.send().await)
        })
    }

    fn list<'a>(
        &'a self,
        partition: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: u16,
    ) -> StoreFuture<'a, Result<(Vec<Item>, Option<String>)>> {
        Box::pin(async move {
            let query = self.client.query().table_name(&self.table).expression_attribute_values(":p", text(partition));
            // DynamoDB refuses an empty string as a key's value.
            let query = match prefix {
                "" => query.key_condition_expression("pk = :p"),
                _ => query
                    .key_condition_expression("pk = :p AND begins_with(sk, :k)")
                    .expression_attribute_values(":k", text(prefix)),
            };
            let query = query.set_exclusive_start_key(after.map(|after| key_of(partition, after)));
            let page =
                query.limit(limit.into()).consistent_read(true).send().await.map_err(|error| self.failure(error))?;
            let next = page.last_evaluated_key.and_then(|key| key.get("sk")?.as_s().ok().cloned());
            Ok((page.items.into_iter().flatten().map(|item| self.decode(item)).collect::<Result<_>>()?, next))
        })
    }
}
