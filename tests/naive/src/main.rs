//! Creates a CodeCommit template, then writes an ID-to-name item. It is right for as long as nothing goes wrong.

use std::env;

use aws_sdk_dynamodb::{
    config::{BehaviorVersion, Credentials, Region, SharedCredentialsProvider, retry::RetryConfig},
    error::ProvideErrorMetadata,
    types::{AttributeDefinition, AttributeValue::S, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType},
};
use aws_types::{SdkConfig, app_name::AppName};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value, json};

const TABLE: &str = "template-names";
const CONTENT: &str = r#"{"Version":"2018-11-08","Statements":[{"Type":"Approvers","NumberOfApprovalsNeeded":1}]}"#;

/// A CloudFormation error code, and a message.
struct Failure(&'static str, String);

impl<E: ProvideErrorMetadata> From<E> for Failure {
    fn from(error: E) -> Self {
        let code = match error.code() {
            Some("ApprovalRuleTemplateNameAlreadyExistsException") => "AlreadyExists",
            Some("ApprovalRuleTemplateDoesNotExistException") => "NotFound",
            Some("ThrottlingException") => "Throttling",
            _ => "ServiceInternalError",
        };
        Self(code, error.message().unwrap_or("the call got no answer").into())
    }
}

struct Templates {
    codecommit: aws_sdk_codecommit::Client,
    dynamodb: aws_sdk_dynamodb::Client,
}

impl Templates {
    async fn create(&self, model: &Value) -> Result<Value, Failure> {
        self.make_table().await?;
        let name = text(&model["Name"]);
        let create = self.codecommit.create_approval_rule_template().approval_rule_template_name(name);
        let made = create.approval_rule_template_content(CONTENT).send().await?;
        let id = made.approval_rule_template.and_then(|made| made.approval_rule_template_id).unwrap_or_default();
        let put = self.dynamodb.put_item().table_name(TABLE).item("id", S(id.clone()));
        put.item("name", S(name.into())).send().await?;
        Ok(json!({"status": "SUCCESS", "resourceModel": {"Id": id, "Name": name}}))
    }

    async fn read(&self, model: &Value) -> Result<Value, Failure> {
        let model = self.get(&self.name_of(model).await?).await?;
        Ok(json!({"status": "SUCCESS", "resourceModel": model}))
    }

    async fn delete(&self, model: &Value) -> Result<Value, Failure> {
        let name = self.name_of(model).await?;
        self.codecommit.delete_approval_rule_template().approval_rule_template_name(name).send().await?;
        self.dynamodb.delete_item().table_name(TABLE).key("id", S(text(&model["Id"]).into())).send().await?;
        Ok(json!({"status": "SUCCESS"}))
    }

    async fn list(&self) -> Result<Value, Failure> {
        let mut models = Vec::new();
        for name in self.codecommit.list_approval_rule_templates().send().await?.approval_rule_template_names() {
            models.push(self.get(name).await?);
        }
        Ok(json!({"status": "SUCCESS", "resourceModels": models}))
    }

    async fn get(&self, name: &str) -> Result<Value, Failure> {
        let found = self.codecommit.get_approval_rule_template().approval_rule_template_name(name).send().await?;
        Ok(json!({"Id": found.approval_rule_template.and_then(|it| it.approval_rule_template_id), "Name": name}))
    }

    async fn name_of(&self, model: &Value) -> Result<String, Failure> {
        let missing = || Failure("NotFound", "there is no such template".into());
        let id = model["Id"].as_str().ok_or_else(missing)?;
        let get = self.dynamodb.get_item().table_name(TABLE).key("id", S(id.into())).consistent_read(true);
        get.send().await?.item.and_then(|item| item.get("name")?.as_s().ok().cloned()).ok_or_else(missing)
    }

    async fn make_table(&self) -> Result<(), Failure> {
        let key = KeySchemaElement::builder().attribute_name("id").key_type(KeyType::Hash);
        let attribute = AttributeDefinition::builder().attribute_name("id").attribute_type(ScalarAttributeType::S);
        let create = (self.dynamodb.create_table().table_name(TABLE).billing_mode(BillingMode::PayPerRequest))
            .key_schema(key.build().expect("it is complete"))
            .attribute_definitions(attribute.build().expect("it is complete"));
        match create.send().await {
            Err(error) if error.code() != Some("ResourceInUseException") => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

async fn handle(LambdaEvent { payload: event, .. }: LambdaEvent<Value>) -> Result<Value, Error> {
    let (caller, model) = (&event["requestData"]["callerCredentials"], &event["requestData"]["resourceProperties"]);
    let [key, secret, token] = ["accessKeyId", "secretAccessKey", "sessionToken"].map(|name| text(&caller[name]));
    let credentials = Credentials::new(key, secret, Some(token.into()), None, "event");
    let config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(text(&event["region"]).to_owned()))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .endpoint_url(env::var("AWS_ENDPOINT_URL")?)
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
        .retry_config(RetryConfig::disabled())
        .build();
    // The local host sends calls with this name to its embedded DynamoDB.
    let store = config.to_builder().app_name(AppName::new("cfn-resource-context")?).build();
    let templates = Templates {
        codecommit: aws_sdk_codecommit::Client::new(&config),
        dynamodb: aws_sdk_dynamodb::Client::new(&store),
    };
    let result = match text(&event["action"]) {
        "CREATE" => templates.create(model).await,
        "READ" => templates.read(model).await,
        "DELETE" => templates.delete(model).await,
        "LIST" => templates.list().await,
        _ => Err(Failure("NotUpdatable", "a template can only be replaced".into())),
    };
    Ok(result
        .unwrap_or_else(|Failure(code, message)| json!({"status": "FAILED", "errorCode": code, "message": message})))
}

fn description() -> Value {
    let handler = json!({"permissions": ["codecommit:*", "dynamodb:*"]});
    let schema = json!({
        "typeName": "Example::Test::Naive",
        "description": "An approval rule template, handled naively",
        "properties": {"Id": {"type": "string"}, "Name": {"type": "string"}},
        "additionalProperties": false,
        "required": ["Name"],
        "primaryIdentifier": ["/properties/Id"],
        "additionalIdentifiers": [["/properties/Name"]],
        "readOnlyProperties": ["/properties/Id"],
        "createOnlyProperties": ["/properties/Name"],
        "handlers": {"create": handler, "read": handler, "delete": handler, "list": handler},
    });
    json!({"schema": schema, "identifier": "assigned", "context": "none"})
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    if env::args().any(|argument| argument == "--describe") {
        println!("{}", description());
        return Ok(());
    }
    lambda_runtime::run(service_fn(handle)).await
}
