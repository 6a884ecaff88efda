//! One set of store tests, run on the memory store and on DynamoDB.

use aws_sdk_dynamodb::{
    config::{BehaviorVersion, Credentials, Region, SharedCredentialsProvider},
    types::{AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType},
};
use aws_types::SdkConfig;
use cfn_resource::{
    ErrorCode,
    store::{DynamoDbStore, Item, MemoryStore, Revision, Store},
};

pub async fn dynamodb() -> SdkConfig {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(format!("http://{}", listener.local_addr().unwrap()))
        .region(Region::new("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("dummy", "dummy", None, None, "test")))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
        .build();
    tokio::spawn(dynoxide::server::serve_on(listener, dynoxide::Database::memory().unwrap()));
    let mut create = aws_sdk_dynamodb::Client::new(&config)
        .create_table()
        .table_name("contexts")
        .billing_mode(BillingMode::PayPerRequest);
    for (name, kind) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
        let attribute = AttributeDefinition::builder().attribute_name(name).attribute_type(ScalarAttributeType::S);
        let key = KeySchemaElement::builder().attribute_name(name).key_type(kind);
        create = create.attribute_definitions(attribute.build().unwrap()).key_schema(key.build().unwrap());
    }
    create.send().await.unwrap();
    config
}

fn item(key: &str, writer: &str, sequence: u64) -> Item {
    let revision = Revision { writer: writer.into(), sequence };
    Item { key: key.into(), format: 1, revision, body: format!("\"{writer} é\""), lease: None, expires: None }
}

async fn an_item_comes_back_whole_and_only_from_its_partition(store: impl Store) {
    let full = Item {
        lease: Some(1_800_000_000_123),
        expires: Some(4_000_000_000),
        body: "x".repeat(380_000),
        ..item("k", "a", 1)
    };
    assert!(store.put("p", full.clone(), None).await.unwrap());
    assert_eq!(store.get("p", "k").await.unwrap(), Some(full));
    assert_eq!(store.get("q", "k").await.unwrap(), None);
}

async fn a_write_needs_the_revision_that_it_expects(store: impl Store) {
    let first = item("k", "a", 1);
    assert!(!store.put("p", item("k", "b", 1), Some(&first.revision)).await.unwrap());
    assert!(store.put("p", first.clone(), None).await.unwrap());
    assert!(!store.put("p", item("k", "b", 1), None).await.unwrap());
    assert!(store.put("p", item("k", "b", 1), Some(&first.revision)).await.unwrap());
    assert!(!store.put("p", item("k", "c", 1), Some(&first.revision)).await.unwrap());
    assert_eq!(store.get("p", "k").await.unwrap(), Some(item("k", "b", 1)));
}

async fn a_write_can_be_repeated_but_cannot_undo_a_later_one(store: impl Store) {
    for (sequence, goes_through) in [(1, true), (1, true), (10, true), (9, false)] {
        assert_eq!(store.put("p", item("k", "a", sequence), None).await.unwrap(), goes_through);
    }
}

async fn only_the_last_writer_removes_an_item(store: impl Store) {
    store.put("p", item("k", "a", 1), None).await.unwrap();
    for (writer, goes_through, remains) in [("b", false, true), ("a", true, false), ("a", true, false)] {
        assert_eq!(store.delete("p", "k", writer).await.unwrap(), goes_through);
        assert_eq!(store.get("p", "k").await.unwrap().is_some(), remains);
    }
}

async fn a_listing_comes_in_order_and_in_pages(store: impl Store) {
    for (partition, key) in [("p", "r#3"), ("p", "c#1"), ("p", "r#1"), ("p", "s"), ("q", "r#0"), ("p", "r#2")] {
        store.put(partition, item(key, "a", 1), None).await.unwrap();
    }
    let keys = |items: Vec<Item>| items.into_iter().map(|item| item.key).collect::<Vec<_>>();
    let (first, next) = store.list("p", "r#", None, 2).await.unwrap();
    let (second, end) = store.list("p", "r#", next.as_deref(), 2).await.unwrap();
    assert_eq!((keys(first), keys(second), end), (vec!["r#1".into(), "r#2".into()], vec!["r#3".into()], None));
    assert_eq!(store.list("p", "", None, 100).await.unwrap().0.len(), 5);
}

macro_rules! on_both {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test]
            async fn memory() {
                super::$test(super::MemoryStore::default()).await;
            }

            #[tokio::test]
            async fn dynamodb() {
                super::$test(super::DynamoDbStore::new(&super::dynamodb().await, "contexts")).await;
            }
        }
    )*};
}

on_both!(
    an_item_comes_back_whole_and_only_from_its_partition,
    a_write_needs_the_revision_that_it_expects,
    a_write_can_be_repeated_but_cannot_undo_a_later_one,
    only_the_last_writer_removes_an_item,
    a_listing_comes_in_order_and_in_pages
);

#[tokio::test]
async fn a_missing_table_is_named_and_is_not_not_found() {
    let error = DynamoDbStore::new(&dynamodb().await, "elsewhere").get("p", "k").await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::GeneralServiceException);
    assert!(error.message().contains("table elsewhere"), "{error}");
}
