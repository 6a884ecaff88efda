//! Finds a resource by paging through the author's `list`.

use std::{collections::BTreeSet, rc::Rc, time::Duration};

use cfn_resource_schema::{Action, Identifier};

use super::{
    list::{Item, Page, fetch},
    observe::observe_name,
};
use crate::{
    Cursor, Error, ErrorCode, Result, Role,
    call::Call,
    clock::guard,
    context::{documents::Bookmark, ledger::Snapshot},
    handlers::Typed,
    mark::Mark,
};

/// How often a search starts over because names changed under it.
const SEARCHES: usize = 3;
/// A search that was cut short goes on where it stopped if it is tried again this soon.
const RESUME_WITHIN: Duration = Duration::from_secs(10 * 60);

/// `None` only after a complete listing, which may have taken several invocations.
pub(crate) async fn search(call: &Rc<Call>, wanted: &Identifier) -> Result<Option<Typed>> {
    if !call.definition.has_list {
        return Err(Error::internal("`search` needs a `list` handler"));
    }
    let key = format!("{}{}", wanted.index, wanted.unambiguous());
    let saved = match &call.ledger {
        Some(ledger) if call.definition.role == Role::Hint => Some(ledger.get::<Bookmark>(&key).await?),
        _ => None,
    };
    let recent = saved.as_ref().and_then(|it| it.value.clone()).filter(|it| call.clock.since(it.at) < RESUME_WITHIN);
    let mut pages = Pages::from(recent.unwrap_or_default());
    let outcome = find(call, &mut pages, wanted).await;

    let is_cut_short = outcome.as_ref().is_err_and(|error| error.code.is_retriable());
    let place = if is_cut_short { pages.place } else { Bookmark::default() };
    if let Some(saved) =
        saved.filter(|saved| saved.value.as_ref().and_then(|it| it.cursor.as_ref()) != place.cursor.as_ref())
    {
        save(call, &saved, Bookmark { at: call.clock.now(), ..place }).await;
    }
    outcome
}

async fn find(call: &Rc<Call>, pages: &mut Pages, wanted: &Identifier) -> Result<Option<Typed>> {
    while let Some(items) = pages.next(call).await? {
        for item in items {
            let model = item.model.ok_or_else(|| Error::internal("`search` needs `list` to return whole models"))?;
            if call.schema().identify_by(wanted.index, &item.json).as_ref() == Some(wanted) {
                read_ahead(call, pages).await;
                return Ok(Some(model));
            }
        }
    }
    Ok(None)
}

/// Best effort: without it, the next search only starts from the beginning.
async fn save(call: &Call, saved: &Snapshot<Bookmark>, place: Bookmark) {
    if let Err(error) = async { call.ledger()?.replace(saved, &place).await }.await {
        tracing::warn!("could not note how far a search got: {error}");
    }
}

/// The first resource whose mark `is_wanted`.
pub(super) async fn find_marked(call: &Rc<Call>, is_wanted: impl Fn(&Mark) -> bool) -> Result<Option<Identifier>> {
    let mut pages = Pages::from(Bookmark::default());
    while let Some(items) = pages.next(call).await? {
        // Many services leave tags out of their listings, and then each resource has to be read.
        let shows_marks =
            |item: &Item| item.mark.is_some() || call.definition.carrier.iter().any(|it| it.is_in(&item.json));
        let is_whole = items.iter().any(shows_marks);
        for Item { id, mark, .. } in items {
            let mark = if is_whole { mark } else { observe_name(call, &id).await?.and_then(|seen| seen.mark) };
            if mark.as_ref().is_some_and(&is_wanted) {
                return Ok(Some(id));
            }
        }
    }
    Ok(None)
}

/// Remembers as many pages again as a search took, so that importing everything costs two listings at most, and not
/// one for each page.
async fn read_ahead(call: &Rc<Call>, pages: &mut Pages) {
    if call.definition.role != Role::Hint || call.request.action != Action::Read {
        return;
    }
    let (mut cursor, count) = (pages.place.cursor.clone().map(Cursor), pages.seen.len().max(1));
    let ahead = async {
        for _ in 0..count {
            let Some(next) = cursor else { break };
            cursor = fetch(call, Some(next)).await?.next;
        }
        Ok(())
    };
    if let Err(error) = guard(call.deadlines.half_time, ahead).await {
        tracing::debug!("stopped reading ahead: {error}");
    }
}

/// A walk through every page, which starts over if names changed under it.
struct Pages {
    /// The page that comes next.
    place: Bookmark,
    seen: BTreeSet<String>,
    walks: usize,
    has_ended: bool,
}

impl From<Bookmark> for Pages {
    fn from(place: Bookmark) -> Self {
        Self { place, seen: BTreeSet::new(), walks: 1, has_ended: false }
    }
}

impl Pages {
    async fn next(&mut self, call: &Rc<Call>) -> Result<Option<Vec<Item>>> {
        if self.has_ended {
            if !self.place.shifted {
                return Ok(None);
            }
            *self = Self { walks: self.walks + 1, ..Self::from(Bookmark::default()) };
            if self.walks > SEARCHES {
                let message =
                    format!("{} resources kept changing during a search; try again", call.schema().type_name());
                return Err(Error::new(ErrorCode::ResourceConflict, message));
            }
        }
        // This stops a little before the handler that searches does, so that there is time to note the place.
        let page = guard(call.deadlines.acting, fetch(call, self.place.cursor.clone().map(Cursor))).await;
        let Page { items, next, shifted } =
            page.map_err(|error| error.not_found_as(ErrorCode::GeneralServiceException))?;
        self.place.shifted |= shifted;
        self.place.cursor = next.map(String::from);
        match &self.place.cursor {
            None => self.has_ended = true,
            Some(next) if self.seen.insert(next.clone()) => {}
            Some(_) => return Err(Error::internal("the type's `list` goes round in a circle")),
        }
        Ok(Some(items))
    }
}
