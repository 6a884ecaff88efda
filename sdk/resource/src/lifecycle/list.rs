//! The List action, and the search that is built on it.

use std::{collections::BTreeSet, rc::Rc};

use cfn_resource_schema::{Action, Identifier};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use serde_json::Value;

use super::{
    adopt,
    read::{present, remember},
};
use crate::{
    Cursor, Error, ErrorCode, Page, ReadCx, Resource, Result, Role,
    call::{Call, guard},
    context::documents::{Document, Record},
    model::{TypedKey, to_json},
    page::CONCURRENCY,
    resource::has_list,
    wire::response::Response,
};

/// How often a search starts over because names changed under it.
const SEARCHES: usize = 3;

pub(super) async fn list<R: Resource>(call: &Rc<Call<R>>) -> Result<Response> {
    let schema = call.schema();
    let cursor = call.request.next_token.clone();
    if call.definition.role == Role::Truth && !has_list::<R>() {
        if cursor.as_ref().is_some_and(|cursor| !cursor.starts_with(Record::PREFIX)) {
            return Err(Cursor::foreign());
        }
        let (records, next_token) = call.ledger()?.list::<Record>(cursor.as_deref()).await?;
        let live = records.iter().filter(|(_, record)| record.is_live());
        let resource_models = live.map(|(_, record)| schema.model_of(&record.identifier())).collect();
        return Ok(Response::Page { resource_models, next_token });
    }
    let (page, items) = fetch(call, cursor.map(Cursor)).await?;
    let shown = items.into_iter().map(async |mut item| {
        let Some(id) = schema.identify(&item) else { return Ok(None) };
        present(call, &mut item);
        adopt::is_released(call, &id).await.map(|is_released| (!is_released).then_some(item))
    });
    let resource_models =
        stream::iter(shown).buffered(CONCURRENCY).try_filter_map(|item| ready(Ok(item))).try_collect().await?;
    Ok(Response::Page { resource_models, next_token: page.next.map(String::from) })
}

/// A page, and its items as JSON with the whole models first. Remembers each item's names.
async fn fetch<R: Resource>(call: &Rc<Call<R>>, cursor: Option<Cursor>) -> Result<(Page<R>, Vec<Value>)> {
    let schema = call.schema();
    let cx = ReadCx::new(call, None)?;
    let page = guard(call.deadlines.looking, call.resource.list(&cx, cursor.clone())).await?;
    if page.next.is_some() && page.next == cursor {
        return Err(Error::internal("the type's `list` returned the cursor that it was given, so it would never end"));
    }
    let keys = page.keys.iter().map(|key| Ok(schema.model_of(&key.to_identifier())));
    let items: Vec<Value> = page.models.iter().map(to_json).chain(keys).collect::<Result<_>>()?;
    let ids: Option<Vec<Identifier>> = items.iter().map(|item| schema.identify(item)).collect();
    let ids =
        ids.ok_or_else(|| Error::internal("the type's `list` returned an item without its primary identifier"))?;

    let writes = ids.iter().zip(&items).map(|(id, item)| remember(call, id, item, None, None));
    stream::iter(writes).buffer_unordered(CONCURRENCY).all(ready).await;
    Ok((page, items))
}

pub(crate) async fn search<R: Resource>(call: &Rc<Call<R>>, wanted: &Identifier) -> Result<Option<R::Model>> {
    if !has_list::<R>() || call.request.action == Action::List {
        return Err(Error::internal("`search` needs a `list` handler, and cannot be called from it"));
    }
    for _ in 0..SEARCHES {
        let (mut cursor, mut shifted) = (None, false);
        let mut cursors = BTreeSet::new();
        loop {
            let (mut page, items) =
                fetch(call, cursor).await.map_err(|error| error.not_found_as(ErrorCode::GeneralServiceException))?;
            if !page.keys.is_empty() {
                return Err(Error::internal("`search` needs `list` to return whole models"));
            }
            if let Some(index) =
                items.iter().position(|item| call.schema().identify_by(wanted.index, item).as_ref() == Some(wanted))
            {
                read_ahead(call, page.next, cursors.len() + 1).await;
                return Ok(Some(page.models.swap_remove(index)));
            }
            shifted |= page.shifted;
            cursor = page.next;
            match &cursor {
                None => break,
                Some(next) if cursors.insert(next.0.clone()) => {}
                Some(_) => return Err(Error::internal("the type's `list` goes round in a circle")),
            }
        }
        if !shifted {
            return Ok(None);
        }
    }
    let message = format!("resources kept changing during the search for {}; try again", call.describe(wanted));
    Err(Error::new(ErrorCode::ResourceConflict, message))
}

/// Remembers as many pages again as a search took, so that importing everything costs two listings at most, and not
/// one for each page.
async fn read_ahead<R: Resource>(call: &Rc<Call<R>>, mut cursor: Option<Cursor>, pages: usize) {
    if call.definition.role != Role::Hint || call.request.action != Action::Read {
        return;
    }
    let ahead = async {
        for _ in 0..pages {
            let Some(next) = cursor else { break };
            cursor = fetch(call, Some(next)).await?.0.next;
        }
        Ok(())
    };
    let half_time = call.clock.started + call.deadlines.total / 2;
    if let Err(error) = guard(half_time, ahead).await {
        tracing::debug!("stopped reading ahead: {error}");
    }
}
