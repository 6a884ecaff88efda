//! One resource type for each kind of identifier. Each Create takes two calls, and none has recovery code.

use std::marker::PhantomData;

use cfn_resource::prelude::*;

use super::service::{Thing, World};

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Assigned")]
pub struct AssignedModel {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    #[cfn(additional_id)]
    name: String,
    size: u32,
    label: Option<String>,
    #[cfn(write_only)]
    secret: Option<String>,
}

pub struct Assigned(pub World);

impl Assigned {
    async fn get(&self, name: &str) -> Result<Option<AssignedModel>> {
        let model = |Thing { id, size, label, .. }| AssignedModel {
            id: Some(id),
            name: name.into(),
            size,
            label,
            secret: None,
        };
        Ok(self.0.get(name).await?.map(model))
    }
}

impl Resource for Assigned {
    type Model = AssignedModel;
    type Context = KnownNames;
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &AssignedModelKey) -> Result<Option<AssignedModel>> {
        match key {
            AssignedModelKey::Name(name) => self.get(name).await,
            AssignedModelKey::Id(_) => cx.search(key).await,
        }
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &AssignedModel) -> Result<Progress<Self>> {
        self.0.create(&want.name, want.size, cx.token()).await?;
        self.0.set(&want.name, want.size, &want.label).await.map(|()| Progress::Done)
    }

    async fn update(&self, _: &mut Cx<Self>, have: &AssignedModel, want: &AssignedModel) -> Result<Progress<Self>> {
        if have.name != want.name {
            self.0.rename(&have.name, &want.name).await?;
        }
        self.0.set(&want.name, want.size, &want.label).await.map(|()| Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, have: &AssignedModel) -> Result<Progress<Self>> {
        self.0.delete(&have.name).await.map(|()| Progress::Done)
    }

    async fn list(&self, _: &ReadCx<Self>, _: Option<Cursor>) -> Result<Page<Self>> {
        Page::fetch(self.0.list().await?.iter().map(|name| self.get(name)), None).await
    }

    /// What is made by hand in these tests has another size.
    fn could_have_made(&self, want: &AssignedModel, found: &AssignedModel) -> bool {
        want.size == found.size
    }
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Chosen")]
pub struct ChosenModel {
    #[cfn(primary_id)]
    name: String,
    size: u32,
    label: Option<String>,
    #[cfn(write_only)]
    secret: Option<String>,
}

pub struct Chosen<C>(World, PhantomData<C>);

pub fn chosen<C>(world: World) -> Chosen<C> {
    Chosen(world, PhantomData)
}

impl<C: Context> Resource for Chosen<C> {
    type Model = ChosenModel;
    type Context = C;
    type Callback = ();

    async fn read(&self, _: &ReadCx<Self>, key: &ChosenModelKey) -> Result<Option<ChosenModel>> {
        let model = |Thing { size, label, .. }| ChosenModel { name: key.name.clone(), size, label, secret: None };
        Ok(self.0.get(&key.name).await?.map(model))
    }

    fn could_have_made(&self, want: &ChosenModel, found: &ChosenModel) -> bool {
        want.size == found.size
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &ChosenModel) -> Result<Progress<Self>> {
        self.0.create(&want.name, want.size, cx.token()).await?;
        self.0.set(&want.name, want.size, &want.label).await.map(|()| Progress::Done)
    }

    async fn update(&self, _: &mut Cx<Self>, _: &ChosenModel, want: &ChosenModel) -> Result<Progress<Self>> {
        self.0.set(&want.name, want.size, &want.label).await.map(|()| Progress::Done)
    }

    async fn delete(&self, _: &mut Cx<Self>, have: &ChosenModel) -> Result<Progress<Self>> {
        self.0.delete(&have.name).await.map(|()| Progress::Done)
    }
}

#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Minted")]
pub struct MintedModel {
    #[cfn(primary_id, minted)]
    id: Option<String>,
    name: String,
    size: u32,
    label: Option<String>,
    #[cfn(write_only)]
    secret: Option<String>,
}

/// The service knows the thing by the minted identifier, and only the record knows its name.
#[derive(Default, Serialize, Deserialize)]
pub struct Title(String);

impl Context for Title {
    const ROLE: Role = Role::Truth;
}

pub struct Minted(pub World);

impl Minted {
    async fn converge(&self, cx: &mut Cx<Self>, want: &MintedModel) -> Result<Progress<Self>> {
        let id = want.id.as_deref().unwrap();
        if cx.peers("titles").await?.iter().any(|(_, title)| title.0 == want.name) {
            return Err(Error::new(ErrorCode::AlreadyExists, "another record has this title"));
        }
        cx.save(Title(want.name.clone())).await?;
        if self.0.get(id).await?.is_none() {
            self.0.create(id, want.size, cx.token()).await?;
        }
        self.0.set(id, want.size, &want.label).await.map(|()| Progress::Done)
    }
}

impl Resource for Minted {
    type Model = MintedModel;
    type Context = Title;
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &MintedModelKey) -> Result<Option<MintedModel>> {
        let (size, label) = self.0.get(&key.id).await?.map_or((0, None), |thing| (thing.size, thing.label));
        Ok(Some(MintedModel { id: Some(key.id.clone()), name: cx.context().0.clone(), size, label, secret: None }))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &MintedModel) -> Result<Progress<Self>> {
        self.converge(cx, want).await
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &MintedModel, want: &MintedModel) -> Result<Progress<Self>> {
        self.converge(cx, want).await
    }

    async fn delete(&self, _: &mut Cx<Self>, have: &MintedModel) -> Result<Progress<Self>> {
        self.0.delete(have.id.as_deref().unwrap()).await.found().map(|_| Progress::Done)
    }
}
