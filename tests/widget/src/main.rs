//! A resource type that calls no service, so that what is measured or tested is the SDK alone.

mod model;

use std::{cell::RefCell, collections::BTreeMap};

use cfn_resource::prelude::*;
use model::{Widget, WidgetKey};

#[derive(Default)]
struct Widgets(RefCell<BTreeMap<String, Widget>>);

impl Widgets {
    fn put(&self, id: &str, widget: &Widget) {
        let mut widget = widget.clone();
        widget.id = Some(id.to_owned());
        self.0.borrow_mut().insert(id.to_owned(), widget);
    }
}

impl Resource for Widgets {
    type Model = Widget;
    type Context = ();
    type Callback = ();

    const CREATE_IS_IDEMPOTENT: bool = true;

    async fn read(&self, _: &ReadCx<Self>, key: &WidgetKey) -> Result<Option<Widget>> {
        Ok(self.0.borrow().get(&key.id).cloned())
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Widget) -> Result<Progress<Self>> {
        let id = format!("widget-{}", cx.token());
        self.put(&id, want);
        cx.created(WidgetKey { id });
        Ok(Progress::Done)
    }

    async fn update(&self, _: &mut Cx<Self>, have: &Widget, want: &Widget) -> Result<Progress<Self>> {
        self.put(have.id.as_deref().unwrap_or_default(), want);
        Ok(Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, have: &Widget) -> Result<Progress<Self>> {
        self.0.borrow_mut().remove(have.id.as_deref().unwrap_or_default());
        Ok(Progress::Done)
    }

    async fn list(&self, _: &ReadCx<Self>, _: Option<Cursor>) -> Result<Page<Self>> {
        Ok(Page::keys(self.0.borrow().keys().map(|id| WidgetKey { id: id.clone() }), None))
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Widgets::default())
}
