//! The List action, and the pages that it shares with searches.

use std::rc::Rc;

use cfn_resource_schema::Identifier;
use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use serde_json::Value;

use super::read::{is_released, present, remember};
use crate::{
    Cursor, Error, Result, Role,
    call::Call,
    clock::guard,
    context::documents::{Document, Record},
    handlers::Typed,
    mark::Mark,
    page::CONCURRENCY,
    scope::{Scope, Search},
    wire::response::Response,
};

pub(super) struct Item {
    pub(super) id: Identifier,
    /// Without the mark.
    pub(super) json: Value,
    pub(super) mark: Option<Mark>,
    /// `None` if the handler listed only its key.
    pub(super) model: Option<Typed>,
}

pub(super) struct Page {
    pub(super) items: Vec<Item>,
    pub(super) next: Option<Cursor>,
    /// Something was listed and then not there, so it may have been renamed.
    pub(super) shifted: bool,
}

pub(super) async fn list(call: &Rc<Call>) -> Result<Response> {
    let cursor = call.request.next_token.clone();
    if call.definition.role == Role::Truth && !call.definition.has_list {
        if cursor.as_ref().is_some_and(|cursor| !cursor.starts_with(Record::PREFIX)) {
            return Err(Cursor::foreign());
        }
        let (records, next_token) = call.ledger()?.list::<Record>(cursor.as_deref()).await?;
        let live = records.iter().filter(|(_, record)| record.is_live());
        let resource_models = live.map(|(_, record)| call.schema().model_of(&record.identifier())).collect();
        return Ok(Response::Page { resource_models, next_token });
    }
    let page = fetch(call, cursor.map(Cursor)).await?;
    let shown = page.items.into_iter().map(async |Item { id, mut json, .. }| {
        present(call, &mut json);
        is_released(call, &id).await.map(|is_released| (!is_released).then_some(json))
    });
    let resource_models =
        stream::iter(shown).buffered(CONCURRENCY).try_filter_map(|item| ready(Ok(item))).try_collect().await?;
    Ok(Response::Page { resource_models, next_token: page.next.map(String::from) })
}

/// One page of the author's `list`. Remembers each item's names.
pub(super) async fn fetch(call: &Rc<Call>, cursor: Option<Cursor>) -> Result<Page> {
    let schema = call.schema();
    let scope = Rc::new(Scope { search: Search::Refused, ..Scope::new(call, None) });
    let listing = guard(call.deadlines.looking, call.handlers.list(scope, cursor.clone())).await?;
    if listing.next.is_some() && listing.next == cursor {
        return Err(Error::internal("the type's `list` returned the cursor that it was given, so it would never end"));
    }
    let models = listing.models.into_iter().map(|found| (found.json, Some(found.model)));
    let keys = listing.keys.iter().map(|key| (schema.model_of(key), None));
    let item = |(mut json, model): (Value, Option<Typed>)| {
        Some(Item { id: schema.identify(&json)?, mark: call.definition.take_mark(&mut json), json, model })
    };
    let items: Option<Vec<Item>> = models.chain(keys).map(item).collect();
    let items =
        items.ok_or_else(|| Error::internal("the type's `list` returned an item without its primary identifier"))?;

    let writes = items.iter().map(|item| remember(call, &item.id, &item.json, None, None));
    stream::iter(writes).buffer_unordered(CONCURRENCY).all(ready).await;
    Ok(Page { items, next: listing.next, shifted: listing.shifted })
}
