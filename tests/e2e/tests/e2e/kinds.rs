//! The crash sweep on every kind of type, over HTTP, and the bench that other tests of those types share.
//!
//! By default the sweep runs on the identities and proofs that the examples lack. `KINDS=all` runs
//! every combination, and `KINDS=named-mark-fixed` one.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
};

use ::kinds::{Identity, Kind, Proof, Service};
use axum::http::{Method, StatusCode, Uri};
use cfn_resource_testkit::{
    Driver, Endpoint, Host, HostOptions, Operation, Request,
    contract::{Inputs, Report, Verdict},
    crash::Sweep,
    report::explain_as,
};
use serde_json::{Value, json};

use crate::common::{host_with_variables, serve, with};

/// Sees each call first, and may answer it in the service's place.
type Quirk = Box<dyn FnMut(&mut Service, &str, &str) -> Option<Result<Value, u16>> + Send>;

/// One kind of type, with a service of its own.
pub struct Things {
    pub host: Host,
    pub url: String,
    kind: Kind,
    service: Arc<Mutex<Service>>,
    quirk: Arc<Mutex<Quirk>>,
}

pub fn thing(name: &str) -> Value {
    json!({ "Name": name, "Size": 1, "Note": "first", "Secret": "hunter22" })
}

impl Things {
    pub async fn start(kind: &str) -> Self {
        let (service, quirk) =
            (Arc::<Mutex<Service>>::default(), Arc::new(Mutex::new(Box::new(|_: &mut _, _: &_, _: &_| None) as Quirk)));
        let (shared, first) = (service.clone(), quirk.clone());
        let answer = async move |method: Method, uri: Uri, body: String| {
            let (service, body) = (&mut *shared.lock().unwrap(), serde_json::from_str(&body).unwrap());
            let answer = first.lock().unwrap()(service, method.as_str(), uri.path());
            let answer = answer.unwrap_or_else(|| service.answer(method.as_str(), uri.path(), &body));
            answer.map(|body| body.to_string()).map_err(|status| StatusCode::from_u16(status).unwrap())
        };
        let url = serve(axum::Router::new().fallback(answer)).await;
        let options = HostOptions { endpoint: Some(Endpoint::Url(url.clone())), ..HostOptions::default() };
        let host = host_with_variables("kinds", &[("KIND", kind)], options).await;
        Self { host, url, kind: Kind::named(kind).unwrap(), service, quirk }
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }

    pub fn quirk(&self, quirk: impl FnMut(&mut Service, &str, &str) -> Option<Result<Value, u16>> + Send + 'static) {
        *self.quirk.lock().unwrap() = Box::new(quirk);
    }

    /// A thing named `a`, if this kind has names.
    pub fn input(&self) -> Value {
        let mut input = thing("a");
        if matches!(self.kind.identity, Identity::Nameless | Identity::Minted) {
            input.as_object_mut().unwrap().remove("Name");
        }
        input
    }

    /// Makes a thing with the same values as [`thing`], and returns its ID.
    pub fn by_hand(&self, name: &str) -> String {
        self.service().answer("POST", "/things", &thing(name)).unwrap()["Id"].as_str().unwrap().into()
    }

    pub fn ids(&self) -> Vec<String> {
        self.service().things.keys().cloned().collect()
    }

    pub async fn run(&self, request: Request) -> Operation {
        Driver::new(&self.host, None).run(request).await.unwrap()
    }

    pub async fn answer(&self, request: Request) -> Value {
        self.run(request).await.conclusion().unwrap().json.clone()
    }
}

const SAMPLE: [&str; 4] = ["chosen-none-fixed", "named-search-updating", "named-token-fixed", "nameless-mark-fixed"];

/// What nothing can spare a kind, as the start of a failure's message and a part of its case's name.
fn cannot_help(kind: Kind) -> Option<(&'static str, &'static str)> {
    match (kind.identity, kind.proof) {
        // A Delete that comes twice takes whatever has the name by then.
        (Identity::Chosen, Proof::None | Proof::Token | Proof::Search) => Some(("harmed", "::delete")),
        // A Create that comes twice makes two.
        (Identity::Nameless, Proof::None) => Some(("doubled", "::create")),
        _ => None,
    }
}

async fn sweep(kind: Kind) {
    let start = async || Things::start(&kind.to_string()).await;
    let first = start().await;
    let handler = first.host.handler().try_clone().unwrap();
    let mut update = with(first.input(), json!({ "Size": 2, "Secret": "hunter23" }));
    update.as_object_mut().unwrap().remove("Note");
    if kind.identity == Identity::Named {
        update["Name"] = json!("b");
    }
    let sets = [Inputs { number: 1, create: first.input(), update, is_drawn: false, literals: Vec::new() }];

    let (passed, unavoidable, remarks) = (RefCell::new(0), RefCell::new(0), RefCell::new(BTreeSet::new()));
    let tell = |host: &Host, name: &str, report: &Report| {
        remarks.borrow_mut().extend(report.remarks.iter().cloned());
        match (&report.verdict, cannot_help(kind)) {
            (Verdict::Passed, _) => *passed.borrow_mut() += 1,
            (Verdict::Failed(failure), Some((cause, case)))
                if failure.message.contains(cause) && name.contains(case) =>
            {
                *unavoidable.borrow_mut() += 1;
            }
            _ => panic!("{kind}: {}", explain_as(host, name, report)),
        }
        Ok(())
    };
    let sweep = Sweep { handler: &handler, sets: &sets, type_configuration: None, only: None, spare_hosts: 3 };
    sweep.run(first.host, async || Ok(start().await.host), tell).await.unwrap();
    let (passed, unavoidable, remarks) = (passed.take(), unavoidable.take(), remarks.take());
    println!("{kind}: {passed} passed, {unavoidable} cannot; {remarks:?}");
    assert_eq!(unavoidable > 0, cannot_help(kind).is_some(), "{kind}");
    assert!(passed > 100 || unavoidable > 0, "{kind}");
    // A mark leaves nothing in doubt, so long as there is a delivery to look for it.
    assert!(!kind.has_mark() || !remarks.iter().any(|remark| remark.contains("an answer said so")), "{kind}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_type_passes_the_sweep_where_its_proofs_allow() {
    let kinds = match std::env::var("KINDS").as_deref() {
        Ok("all") => Kind::all(),
        Ok(names) => names.split(',').map(|name| Kind::named(name).unwrap()).collect(),
        Err(_) => SAMPLE.map(|name| Kind::named(name).unwrap()).into(),
    };
    for kind in kinds {
        sweep(kind).await;
    }
}
