//! Answers for a generated model: with its derived schema, and with a sample that went through its Rust type.

use std::marker::PhantomData;

use cfn_resource::{
    Provider,
    prelude::*,
    serde_json::{self, Value, json},
};

struct Probe<M>(PhantomData<M>);

impl<M: Model + 'static> Resource for Probe<M> {
    type Model = M;
    type Context = ();
    type Callback = ();

    async fn read(&self, _: &ReadCx<Self>, _: &M::Key) -> Result<Option<M>> {
        unreachable!()
    }

    async fn create(&self, _: &mut Cx<Self>, _: &M) -> Result<Progress<Self>> {
        unreachable!()
    }

    async fn update(&self, _: &mut Cx<Self>, _: &M, _: &M) -> Result<Progress<Self>> {
        unreachable!()
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &M) -> Result<Progress<Self>> {
        unreachable!()
    }

    async fn list(&self, _: &ReadCx<Self>, _: Option<Cursor>) -> Result<Page<Self>> {
        unreachable!()
    }
}

pub fn schema<M: Model + 'static>() -> Value {
    Provider::new(Probe::<M>(PhantomData)).unwrap().schema().clone()
}

pub fn round_trip<M: Serialize + serde::de::DeserializeOwned>(sample: &Value) -> Value {
    serde_json::to_value(M::deserialize(sample).unwrap()).unwrap()
}

pub fn answer(schema: Value, round_trip: fn(&Value) -> Value) {
    let sample = serde_json::from_reader(std::io::stdin().lock()).unwrap();
    println!("{}", json!({ "schema": schema, "sample": round_trip(&sample) }));
}
