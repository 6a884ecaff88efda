//! The embedded DynamoDB that holds resource contexts.

use std::{env, path::Path, sync::Mutex};

use anyhow::{Context, Result};
use dynoxide::{Database, validation::validate_table_name};
use serde_json::{Value, from_value, json};

use super::lock;
use crate::http::Server;

pub(super) struct Store {
    database: Database,
    server: Server,
    preparing: Mutex<()>,
}

impl Store {
    /// Serves the database in `file`, or one in memory.
    pub(super) fn open(file: Option<&Path>) -> Result<Self> {
        let database = match file {
            Some(file) => Database::new(file.to_str().context("the state folder's path is not UTF-8")?)
                .with_context(|| format!("cannot open the context store {}", file.display()))?,
            None => Database::memory()?,
        };
        database.sweep_ttl()?;
        let server = Server::spawn(0, |listener| dynoxide::server::serve_on(listener, database.clone()))?;
        Ok(Self { database, server, preparing: Mutex::default() })
    }

    pub(super) fn url(&self) -> String {
        self.server.url()
    }

    /// Makes sure of the table that a handler will use under this type configuration.
    pub(super) fn prepare(&self, type_configuration: &Value) -> Result<()> {
        let table = type_configuration["ContextTable"]
            .as_str()
            .map(String::from)
            .or_else(|| env::var("CFN_CONTEXT_TABLE").ok())
            .unwrap_or_else(|| cfn_resource_schema::DEFAULT_TABLE.into());
        let _one_at_a_time = lock(&self.preparing);
        // A name that DynamoDB refuses is for the handler to run into, and to report.
        if validate_table_name(&table).is_ok() && self.database.get_table_metadata(&table)?.is_none() {
            self.create(&table).with_context(|| format!("cannot create the context table `{table}`"))?;
        }
        Ok(())
    }

    /// Drops every table. The next event gets a new one.
    pub(super) fn empty(&self) -> Result<()> {
        let _one_at_a_time = lock(&self.preparing);
        for table in self.database.list_tables(from_value(json!({}))?)?.table_names {
            self.database.delete_table(from_value(json!({"TableName": table}))?)?;
        }
        Ok(())
    }

    fn create(&self, table: &str) -> Result<()> {
        self.database.create_table(from_value(json!({
            "TableName": table,
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
            "AttributeDefinitions": [
                {"AttributeName": "pk", "AttributeType": "S"},
                {"AttributeName": "sk", "AttributeType": "S"},
            ],
        }))?)?;
        self.database.update_time_to_live(from_value(json!({
            "TableName": table,
            "TimeToLiveSpecification": {"AttributeName": "expires", "Enabled": true},
        }))?)?;
        Ok(())
    }
}
