//! The handlers, written once. The SDK sees which optional ones a type has, so each set of those is a type.

use std::{marker::PhantomData, rc::Rc};

use cfn_resource::prelude::*;
use serde_json::{Value, from_value, json, to_value};

use crate::{Identity, Kind, Proof, Transport, models::Shape};

/// The context of a type that exists as its record, and has nothing else to keep.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Place;

impl Context for Place {
    const ROLE: Role = Role::Truth;
}

pub(crate) struct Things {
    pub(crate) transport: Rc<dyn Transport>,
    pub(crate) kind: Kind,
}

impl Things {
    async fn call<R: Resource>(&self, cx: &ReadCx<R>, method: &str, path: String, body: Value) -> Result<Value> {
        self.transport.call(cx.origin("http://127.0.0.1:9"), method, path, body).await
    }

    async fn read<M: Shape, R: Resource<Model = M>>(&self, cx: &ReadCx<R>, key: &M::Key) -> Result<Option<M>> {
        if self.kind.identity == Identity::Searched && M::path(key).starts_with("/things/") {
            return cx.search(key).await;
        }
        let mut found = self.call(cx, "GET", M::path(key), Value::Null).await.found()?;
        if self.kind.identity == Identity::Minted {
            // It exists as long as its record does.
            found.get_or_insert(json!({ "Name": M::path(key).strip_prefix("/names/"), "Size": 0 }));
        }
        Ok(found.map(from_value).transpose()?)
    }

    async fn create<M: Shape, R: Resource<Model = M>>(&self, cx: &mut Cx<R>, want: &M) -> Result<Progress<R>> {
        let mut body = to_value(want)?;
        match (self.kind.proof, self.kind.identity) {
            (Proof::Token, _) | (_, Identity::Minted) => body["IdempotencyKey"] = cx.token().into(),
            (Proof::Search, _) => body["Reference"] = cx.token().into(),
            _ => {}
        }
        let made: M = from_value(self.call(cx, "POST", "/things".into(), body).await.map_err(name_is_taken)?)?;
        cx.created(made.key()?);
        self.set_secret(cx, &made, want).await
    }

    async fn update<M: Shape, R: Resource>(&self, cx: &Cx<R>, have: &M, want: &M) -> Result<Progress<R>> {
        let (old, new) = (to_value(have)?, to_value(want)?);
        if ["Name", "Size", "Note"].iter().any(|field| old[field] != new[field]) {
            self.call(cx, "PUT", M::path(&have.key()?), new).await?;
        }
        if cx.changes().touch("/Secret")? { self.set_secret(cx, have, want).await } else { Ok(Progress::Done) }
    }

    async fn set_secret<M: Shape, R: Resource>(&self, cx: &Cx<R>, thing: &M, want: &M) -> Result<Progress<R>> {
        let secret = to_value(want)?["Secret"].take();
        self.call(cx, "PUT", M::path(&thing.key()?) + "/secret", secret).await.map(|_| Progress::Done)
    }

    async fn delete<M: Shape, R: Resource>(&self, cx: &Cx<R>, have: &M) -> Result<Progress<R>> {
        match self.call(cx, "DELETE", M::path(&have.key()?), Value::Null).await {
            Err(error) if error.code() != ErrorCode::NotFound || self.kind.identity != Identity::Minted => Err(error),
            _ => Ok(Progress::Done),
        }
    }

    async fn list<R: Resource>(&self, cx: &ReadCx<R>) -> Result<Vec<Value>> {
        Ok(from_value(self.call(cx, "GET", "/things".into(), Value::Null).await?)?)
    }
}

fn name_is_taken(error: Error) -> Error {
    if error.code() == ErrorCode::ResourceConflict { error.with_code(ErrorCode::AlreadyExists) } else { error }
}

macro_rules! handlers {
    ($name:ident: $($optional:ident)*) => {
        pub(crate) struct $name<M, C, const TOKEN: bool>(Things, PhantomData<(M, C)>);

        impl<M, C, const TOKEN: bool> $name<M, C, TOKEN> {
            pub(crate) fn new(things: Things) -> Self {
                Self(things, PhantomData)
            }
        }

        impl<M: Shape, C: Context, const TOKEN: bool> Resource for $name<M, C, TOKEN> {
            type Model = M;
            type Context = C;
            type Callback = ();

            const CREATE_IS_IDEMPOTENT: bool = TOKEN;

            async fn read(&self, cx: &ReadCx<Self>, key: &M::Key) -> Result<Option<M>> {
                self.0.read(cx, key).await
            }

            async fn create(&self, cx: &mut Cx<Self>, want: &M) -> Result<Progress<Self>> {
                self.0.create(cx, want).await
            }

            async fn delete(&self, cx: &mut Cx<Self>, have: &M) -> Result<Progress<Self>> {
                self.0.delete(cx, have).await
            }

            async fn list(&self, cx: &ReadCx<Self>, _: Option<Cursor>) -> Result<Page<Self>> {
                let models: Vec<M> = from_value(self.0.list(cx).await?.into())?;
                Ok(Page::models(models, None))
            }

            $(handlers!(@$optional);)*
        }
    };
    (@update) => {
        async fn update(&self, cx: &mut Cx<Self>, have: &M, want: &M) -> Result<Progress<Self>> {
            self.0.update(cx, have, want).await
        }
    };
    (@find_created) => {
        async fn find_created(&self, cx: &ReadCx<Self>, _: &M) -> Result<Option<M>> {
            let found = self.0.list(cx).await?.into_iter().find(|thing| thing["Reference"] == cx.token());
            Ok(found.map(from_value).transpose()?)
        }
    };
}

handlers!(Fixed:);
handlers!(Updating: update);
handlers!(FixedSearching: find_created);
handlers!(UpdatingSearching: update find_created);
