//! Reads and repairs a type's context store, through its own binary.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use cfn_resource_schema::{Action, Identifier};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Driver, Misuse, Request};

const EXPORT_FORMAT: u64 = 1;

/// Keeps a restore's events well inside Lambda's 6 MB, each item being sent with the one that it replaces.
const BATCH_BYTES: usize = 1 << 20;

/// One resource's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordSummary {
    /// The primary identifier.
    pub id: Identifier,
    /// `live`, or `gone` for a tombstone.
    pub standing: String,
    /// The additional identifiers that it may have, each as a model.
    pub names: Vec<Value>,
    /// The operation that began last, if it has not finished.
    pub unfinished: Option<Action>,
}

/// A Create that may have made a resource, and has not said so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    /// The identifier that the resource would have, as a model.
    pub name: Option<Value>,
    /// The Create's hashed token, which is what its handler had as `cx.token()`.
    pub token: String,
    /// When it set out, in milliseconds since the epoch.
    pub at: u64,
}

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    item: Value,
    record: Option<RecordSummary>,
    intent: Option<Intent>,
    unreadable: Option<String>,
}

/// All that the store holds for one type in one account and region.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Every record, tombstones included.
    pub records: Vec<RecordSummary>,
    /// Every open intent.
    pub intents: Vec<Intent>,
    /// Why each unreadable item is so.
    pub unreadable: Vec<String>,
    scope: String,
    entries: Vec<Entry>,
}

impl Listing {
    fn named<'l>(&'l self, name: &str) -> Result<Vec<&'l Entry>> {
        let is_named = |entry: &&Entry| {
            entry.record.as_ref().is_some_and(|record| record.id.to_string() == name)
                || entry.intent.as_ref().is_some_and(|intent| intent.token == name)
                || entry.item["key"] == name
        };
        let found: Vec<&Entry> = self.entries.iter().filter(is_named).collect();
        ensure!(!found.is_empty(), "{} has no record or intent {name}", self.scope);
        let records: Vec<String> =
            found.iter().filter(|it| it.record.is_some()).map(|it| it.item["key"].to_string()).collect();
        ensure!(
            records.len() <= 1,
            Misuse(format!("{name} is ambiguous; give one of the keys {}", records.join(", ")))
        );
        Ok(found)
    }

    /// The stored documents for an identifier, an intent's token or an item's key.
    pub fn show(&self, name: &str) -> Result<Vec<Value>> {
        let body = |entry: &Entry| serde_json::from_str(entry.item["body"].as_str()?).ok();
        Ok(self.named(name)?.into_iter().map(|entry| body(entry).unwrap_or_else(|| entry.item.clone())).collect())
    }

    /// Everything, as [`Contexts::restore`] takes it.
    pub fn export(&self) -> Value {
        let items: Vec<&Value> = self.entries.iter().map(|entry| &entry.item).collect();
        json!({ "exportFormat": EXPORT_FORMAT, "scope": self.scope, "items": items })
    }

    /// The items of `export` that are missing or different here, each with the one that is here.
    fn differences<'l>(&'l self, export: &'l Value) -> Result<Vec<(Option<&'l Value>, &'l Value)>> {
        let (EXPORT_FORMAT, Some(items)) = (export["exportFormat"].as_u64().unwrap_or(0), export["items"].as_array())
        else {
            bail!(Misuse("the file is not an export of this version of `cargo cfn context`".into()));
        };
        ensure!(
            export["scope"] == self.scope,
            Misuse(format!("the export is of {}, not of \"{}\"", export["scope"], self.scope))
        );
        let here: HashMap<&Value, &Value> =
            self.entries.iter().map(|entry| (&entry.item["key"], &entry.item)).collect();
        Ok(items
            .iter()
            .map(|new| (here.get(&new["key"]).copied(), new))
            .filter(|(old, new)| *old != Some(new))
            .collect())
    }

    /// The keys that restoring `export` would overwrite.
    pub fn overwritten_by(&self, export: &Value) -> Result<Vec<String>> {
        let differences = self.differences(export)?.into_iter();
        Ok(differences.filter_map(|(old, _)| old?["key"].as_str().map(str::to_owned)).collect())
    }
}

/// The context store of the type that a driver drives.
pub struct Contexts<'a>(&'a Driver<'a>);

impl<'a> Contexts<'a> {
    /// The store that `driver`'s events lead to.
    pub fn new(driver: &'a Driver<'a>) -> Self {
        Self(driver)
    }

    /// Reads everything.
    pub async fn list(&self) -> Result<Listing> {
        let (mut listing, mut after) = (Listing::default(), Value::Null);
        loop {
            let mut page = self.command(json!({ "name": "scan", "after": after })).await?;
            listing.scope =
                serde_json::from_value(page["scope"].take()).context("the handler has no context commands")?;
            for entry in Vec::<Entry>::deserialize(page["entries"].take())? {
                listing.records.extend(entry.record.clone());
                listing.intents.extend(entry.intent.clone());
                listing.unreadable.extend(entry.unreadable.clone());
                listing.entries.push(entry);
            }
            after = page["next"].take();
            if after.is_null() {
                return Ok(listing);
            }
        }
    }

    /// Records what exists already, and returns its identifier.
    pub async fn put(&self, model: Value) -> Result<Identifier> {
        let answer = self.send(Request::new(Action::Create, model), json!({ "name": "put" })).await?;
        self.0.host().schema().identify(&answer["resourceModel"]).context("the handler gave no identifier")
    }

    /// Removes what [`Listing::show`] shows, unless it has changed since `listing`.
    pub async fn forget(&self, listing: &Listing, name: &str) -> Result<()> {
        for entry in listing.named(name)? {
            self.command(json!({ "name": "forget", "item": entry.item })).await?;
        }
        Ok(())
    }

    /// Writes the items of `export` that `listing` lacks or has otherwise, and says how many.
    pub async fn restore(&self, listing: &Listing, export: &Value) -> Result<usize> {
        let differences = listing.differences(export)?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (index, (old, new)) in differences.iter().enumerate() {
            batch.push(json!({ "old": old, "new": new }));
            // Each item is two calls, so small ones count for more than their size.
            bytes += batch[batch.len() - 1].to_string().len().max(4096);
            if bytes >= BATCH_BYTES || index + 1 == differences.len() {
                self.command(json!({ "name": "restore", "items": std::mem::take(&mut batch) })).await?;
                bytes = 0;
            }
        }
        Ok(differences.len())
    }

    async fn command(&self, command: Value) -> Result<Value> {
        Ok(self.send(Request::new(Action::Read, json!({})), command).await?["result"].take())
    }

    async fn send(&self, request: Request, command: Value) -> Result<Value> {
        let mut event = self.0.event(&request, &request.model, &Value::Null);
        event["contextCommand"] = command;
        let invocation = self.0.host().invoke(event.to_string().into()).await?;
        let answer: Value = serde_json::from_slice(&invocation.result.map_err(|error| anyhow::anyhow!("{error}"))?)?;
        ensure!(
            answer["status"] == "SUCCESS",
            "{}",
            answer["message"].as_str().unwrap_or("the handler gave no reason")
        );
        Ok(answer)
    }
}
