//! The widget's model, which has a property of each kind, on a shelf that lists one to a page.

#[path = "../../../widget/src/model.rs"]
mod model;

use std::{cell::RefCell, rc::Rc};

use cfn_resource::prelude::*;
use model::{Widget, WidgetKey};

/// A widget's identifier is its place.
#[derive(Clone, Default)]
pub struct Shelf(pub Rc<RefCell<Vec<Option<Widget>>>>);

impl Shelf {
    fn swap(&self, have: &Widget, want: Option<&Widget>) -> Result<Progress<Self>> {
        let mut shelf = self.0.borrow_mut();
        let place = shelf.iter_mut().find(|place| place.as_ref().is_some_and(|widget| widget.id == have.id));
        *place.ok_or_else(|| Error::new(ErrorCode::NotFound, "no such widget"))? = want.cloned();
        Ok(Progress::Done)
    }
}

impl Resource for Shelf {
    type Model = Widget;
    type Context = ();
    type Callback = ();

    async fn read(&self, _: &ReadCx<Self>, key: &WidgetKey) -> Result<Option<Widget>> {
        Ok(self.0.borrow().iter().flatten().find(|widget| widget.id.as_ref() == Some(&key.id)).cloned())
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Widget) -> Result<Progress<Self>> {
        let (mut widget, id) = (want.clone(), self.0.borrow().len().to_string());
        widget.id = Some(id.clone());
        self.0.borrow_mut().push(Some(widget));
        cx.created(WidgetKey { id });
        Ok(Progress::Done)
    }

    async fn update(&self, _: &mut Cx<Self>, have: &Widget, want: &Widget) -> Result<Progress<Self>> {
        self.swap(have, Some(want))
    }

    async fn delete(&self, _: &mut Cx<Self>, have: &Widget) -> Result<Progress<Self>> {
        self.swap(have, None)
    }

    async fn list(&self, _: &ReadCx<Self>, page: Option<Cursor>) -> Result<Page<Self>> {
        let place: usize = page.map_or(Ok(0), |page| page.decode())?;
        let Some(widget) = self.0.borrow().get(place).cloned() else { return Ok(Page::models([], None)) };
        Ok(Page::models(widget, Some(Cursor::encode(&(place + 1))?)))
    }
}
