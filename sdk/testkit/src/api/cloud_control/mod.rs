//! The Cloud Control API for one type.

mod input;
mod patch;
mod refusal;
mod requests;

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, Response},
    routing::post,
};
use cfn_resource_schema::{Action, ErrorCode, Identifier, Schema, Trait, drop_nulls};
use serde_json::{Value, json};

use self::{
    input::Input,
    refusal::Refusal,
    requests::{Requests, Stage},
};
use super::Observer;
use crate::{Driver, Host, Operation, Request, Status, Step, driver::Course, host::lock};

const CONTENT_TYPE: (&str, &str) = ("content-type", "application/x-amz-json-1.0");
const LONGEST_MESSAGE: usize = 2048;

struct CloudControl {
    host: Arc<Host>,
    type_configuration: Option<Value>,
    observe: Observer,
    requests: Mutex<Requests>,
    /// Held from looking a client token up until it is on record.
    admission: tokio::sync::Mutex<()>,
    /// Requests run one at a time: each skips its waits on the one clock, which would end the others' leases.
    turn: tokio::sync::Mutex<()>,
}

pub(super) fn router(host: Arc<Host>, type_configuration: Option<Value>, observe: Observer) -> Router {
    let (requests, admission, turn) = Default::default();
    let api = CloudControl { host, type_configuration, observe, requests, admission, turn };
    Router::new().route("/", post(answer)).with_state(Arc::new(api))
}

async fn answer(State(api): State<Arc<CloudControl>>, headers: HeaderMap, body: Bytes) -> Result<Response, Refusal> {
    let target = headers.get("x-amz-target").and_then(|target| target.to_str().ok()).unwrap_or_default();
    let input = Input(serde_json::from_slice(&body).unwrap_or_default());
    let mut output = match target.strip_prefix("CloudApiService.").unwrap_or_default() {
        "CreateResource" => api.admit(Action::Create, input).await?,
        "UpdateResource" => api.admit(Action::Update, input).await?,
        "DeleteResource" => api.admit(Action::Delete, input).await?,
        "GetResource" => api.get(&input).await?,
        "ListResources" => api.list(&input).await?,
        "GetResourceRequestStatus" => json!({ "ProgressEvent": api.requests().find(&input)? }),
        "CancelResourceRequest" => json!({ "ProgressEvent": api.requests().cancel(&input)? }),
        "ListResourceRequests" => api.requests().page(&input)?,
        _ => return Err(Refusal::new("UnknownOperation", "only Cloud Control and Lambda's Invoke are served here")),
    };
    drop_nulls(&mut output);
    Ok(([CONTENT_TYPE], output.to_string()).into_response())
}

impl CloudControl {
    fn schema(&self) -> &Schema {
        self.host.schema()
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        lock(&self.requests)
    }

    fn driver(&self) -> Driver<'_> {
        Driver::new(&self.host, self.type_configuration.clone()).observed_by(|step| (self.observe)(step))
    }

    fn supports(&self, action: Action, input: &Input) -> Result<(), Refusal> {
        let (asked, served) = (input.required("TypeName", 196)?, self.schema().type_name());
        if asked != served {
            return Err(Refusal::new("TypeNotFound", format!("{asked} is not served here; {served} is")));
        }
        if !self.schema().has_handler(action) {
            return Err(Refusal::new("UnsupportedAction", format!("{served} has no {} handler", action.name())));
        }
        Ok(())
    }

    async fn get(&self, input: &Input) -> Result<Value, Refusal> {
        self.supports(Action::Read, input)?;
        let model = self.read(&input.identifier(self.schema())?).await?;
        Ok(json!({ "TypeName": self.schema().type_name(), "ResourceDescription": self.describe(&model) }))
    }

    async fn read(&self, id: &Identifier) -> Result<Value, Refusal> {
        let request = Request::new(Action::Read, self.schema().model_of(id)).through_cloud_control();
        let read = self.result_of(self.driver().run(request).await);
        Ok(read.map_err(|(code, message)| Refusal::of_handler(code, message))?["resourceModel"].take())
    }

    async fn list(&self, input: &Input) -> Result<Value, Refusal> {
        self.supports(Action::List, input)?;
        // The API reserves it, and still bounds it.
        input.max_results()?;
        let filter = if input.0["ResourceModel"].is_null() { json!({}) } else { input.model("ResourceModel")? };
        let next_token = input.optional("NextToken", 4096)?.map(Into::into);
        let request = Request { next_token, ..Request::new(Action::List, filter).through_cloud_control() };
        let page = self.result_of(self.driver().run_one_page(request).await);
        let page = page.map_err(|(code, message)| Refusal::of_handler(code, message))?;
        let models = page["resourceModels"].as_array().into_iter().flatten();
        Ok(json!({
            "TypeName": self.schema().type_name(),
            "ResourceDescriptions": models.map(|model| self.describe(model)).collect::<Value>(),
            "NextToken": page["nextToken"].as_str().filter(|token| !token.is_empty()),
        }))
    }

    fn describe(&self, model: &Value) -> Value {
        json!({ "Identifier": self.identify(model), "Properties": model.to_string() })
    }

    fn identify(&self, model: &Value) -> Option<String> {
        self.schema().identify(model).map(|id| id.to_physical_id())
    }

    /// The successful event, or the handler's code and a message. Neither has a secret.
    fn result_of(&self, operation: Result<Operation>) -> Result<Value, (Option<ErrorCode>, String)> {
        let shown = |message: String| format!("{:.LONGEST_MESSAGE$}", self.host.redact(&message));
        let operation = operation.map_err(|error| (None, shown(format!("{error:#}"))))?;
        let event = operation.conclusion().map_err(|error| (None, shown(error.to_string())))?;
        match event.status {
            Status::Success => Ok(event.without_write_only(self.schema())),
            _ => Err((event.error_code(), shown(event.json["message"].as_str().unwrap_or_default().into()))),
        }
    }

    /// Checks a Create, an Update or a Delete, and starts it.
    async fn admit(self: &Arc<Self>, action: Action, input: Input) -> Result<Value, Refusal> {
        self.supports(action, &input)?;
        let _admission = self.admission.lock().await;
        if let Some(earlier) = self.requests().repeated(action, &input)? {
            return Ok(json!({ "ProgressEvent": earlier }));
        }
        let request = self.request_for(action, &input).await?.through_cloud_control();
        let identifier = self.identify(&request.model).filter(|_| action != Action::Create);
        let mut requests = self.requests();
        identifier.iter().try_for_each(|identifier| requests.refuse_overlap(identifier))?;
        // The request's token is shown, and the handler's is a secret.
        let index = requests.add(action, input, &Request::new_token(), identifier);
        tokio::spawn(Arc::clone(self).carry_out(index, request));
        Ok(json!({ "ProgressEvent": requests.all[index] }))
    }

    async fn request_for(&self, action: Action, input: &Input) -> Result<Request, Refusal> {
        let schema = self.schema();
        let request = match action {
            Action::Delete => return Ok(Request::new(action, schema.model_of(&input.identifier(schema)?))),
            Action::Create => Request::new(action, input.model("DesiredState")?),
            _ => {
                let patch: Vec<_> = input.document("PatchDocument", "a JSON Patch")?;
                let present = self.read(&input.identifier(schema)?).await?;
                let desired = patch::desired_state(schema, &present, &patch)?;
                Request::update(present, desired)
            }
        };
        let mut chosen = request.model.clone();
        schema.coerce(&mut chosen);
        schema.strip(Trait::ReadOnly, &mut chosen);
        schema.validate_input(&chosen).map_err(|violation| Refusal::invalid(format!("the property {violation}")))?;
        Ok(request)
    }

    async fn carry_out(self: Arc<Self>, index: usize, request: Request) {
        let _turn = self.turn.lock().await;
        let is_cancelled = || self.requests().all[index].operation_status == Stage::CancelInProgress;
        if is_cancelled() {
            return self.requests().all[index].reach(Stage::CancelComplete);
        }
        let mut was_stopped = false;
        let mut steering = |step: &Step| {
            let Ok(event) = &step.event else { return Course::Follow };
            // A Create that gives up its identifier has made nothing.
            if event.model().is_some() || (request.action == Action::Create && event.status == Status::Failed) {
                self.requests().all[index].identifier = event.model().and_then(|model| self.identify(model));
            }
            was_stopped = event.status == Status::InProgress && is_cancelled();
            if was_stopped { Course::Stop } else { Course::Follow }
        };
        let result = self.result_of(self.driver().steer(request.clone(), &mut steering).await);
        let progress = &mut self.requests().all[index];
        match result {
            _ if was_stopped => progress.reach(Stage::CancelComplete),
            Ok(event) => {
                progress.resource_model = event.get("resourceModel").map(Value::to_string);
                progress.reach(Stage::Success);
            }
            Err((code, message)) => {
                progress.error_code = Some(match code {
                    // The API has no such code.
                    Some(ErrorCode::InvalidTypeConfiguration) => ErrorCode::InvalidRequest,
                    code => code.unwrap_or(ErrorCode::InternalFailure),
                });
                progress.status_message = Some(message);
                progress.reach(Stage::Failed);
            }
        }
    }
}
