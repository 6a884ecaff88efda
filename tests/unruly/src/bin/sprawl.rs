//! A type in memory with a property of each shape that could cost more than its size.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use cfn_resource::prelude::*;

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Sprawl")]
struct Sprawl {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    #[cfn(write_only)]
    passwords: Option<Vec<String>>,
    /// Printed, with no line break after it.
    print: Option<String>,
    /// Logged, a line for each.
    log: Option<Vec<String>>,
    /// Create fails with this reason.
    refuse: Option<String>,
    ordered: Option<Vec<Rule>>,
    #[cfn(unordered)]
    unordered: Option<Vec<Rule>>,
    unique: Option<BTreeSet<u64>>,
    map: Option<BTreeMap<Name, u64>>,
    tree: Option<Tree>,
    #[cfn(tags)]
    tags: Option<Vec<Tag>>,
    /// Each `a` before a `!` doubles the work.
    exponential: Option<BTreeMap<Exponential, Exponential>>,
    /// Each place in the value scans all that follows.
    #[schemars(pattern("(?=.*x)b"))]
    quadratic: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Rule {
    name: Option<String>,
    port: Option<u64>,
    #[cfn(unordered)]
    groups: Option<Vec<u64>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Model)]
struct Name(#[schemars(pattern("^(?!aws:)[a-z0-9-]+$"))] String);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Model)]
struct Exponential(#[schemars(pattern(r"^(((a+)\3?)+|a+![0-9]*)$"))] String);

#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
enum Tree {
    All(Vec<Tree>),
    Any(Vec<Tree>),
    Leaf(u64),
}

#[derive(Default)]
struct Handlers(RefCell<Option<Sprawl>>);

impl Handlers {
    fn put(&self, want: &Sprawl) -> Result<Progress<Self>> {
        self.0.replace(Some(Sprawl { id: Some("only".into()), ..want.clone() }));
        Ok(Progress::Done)
    }
}

impl Resource for Handlers {
    type Model = Sprawl;
    type Context = ();
    type Callback = ();

    const CREATE_IS_IDEMPOTENT: bool = true;

    async fn read(&self, _: &ReadCx<Self>, _: &SprawlKey) -> Result<Option<Sprawl>> {
        Ok(self.0.borrow().clone())
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Sprawl) -> Result<Progress<Self>> {
        want.print.iter().for_each(|text| print!("{text}"));
        want.log.iter().flatten().for_each(|line| tracing::info!("{line}"));
        if let Some(reason) = &want.refuse {
            return Err(Error::invalid(reason));
        }
        cx.created(SprawlKey { id: "only".into() });
        self.put(want)
    }

    async fn update(&self, _: &mut Cx<Self>, _: &Sprawl, want: &Sprawl) -> Result<Progress<Self>> {
        self.put(want)
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &Sprawl) -> Result<Progress<Self>> {
        self.0.take();
        Ok(Progress::Done)
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Handlers::default())
}
