//! A type with a secret in every kind of place, whose author takes no care of any. It keeps them in CodeCommit.

use std::collections::BTreeMap;

use aws_sdk_codecommit::Client;
use cfn_resource::{Role, prelude::*};
use serde_json::{Value, json};

#[derive(Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Vault", configuration = Settings)]
#[cfn(permissions(create = ["codecommit:*"], read = ["codecommit:*"], list = ["codecommit:*"]))]
struct Vault {
    #[cfn(primary_id)]
    name: String,
    mishap: Option<Mishap>,
    #[cfn(unordered)]
    users: Vec<User>,
    #[cfn(write_only)]
    password: Option<String>,
    #[cfn(write_only)]
    pin: Option<u64>,
    #[cfn(write_only)]
    keys: Option<BTreeMap<String, Vec<String>>>,
    #[cfn(write_only)]
    document: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct User {
    name: String,
    #[cfn(write_only)]
    password: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, Model)]
enum Mishap {
    Refuse,
    Panic,
    Save,
    /// The users are lost, so the resource never settles.
    Forget,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    #[cfn(write_only)]
    api_key: String,
    headers: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Note(String);

impl cfn_resource::Context for Note {
    const ROLE: Role = Role::Hint;
}

/// Tells all in every way, has the mishap, and returns the text to keep.
async fn blab(cx: &mut Cx<Vaults>, want: &Vault) -> Result<String> {
    let (mut model, settings) = (serde_json::to_value(want)?, json!(cx.configuration()));
    let all = format!("{want:?} {:?} {:?} {model} {settings}", cx.configuration(), cx.changes().all());
    tracing::info!("{all}");
    println!("{model:#}\n{:?} {}", settings.to_string(), want.password.as_deref().unwrap_or_default());
    match want.mishap {
        Some(Mishap::Refuse) => return Err(Error::invalid(all)),
        Some(Mishap::Panic) => panic!("{all}"),
        Some(Mishap::Save) => cx.save(Note(model.to_string())).await?,
        Some(Mishap::Forget) => model["Users"] = json!([]),
        None => cx.save(Note("nothing secret".into())).await?,
    }
    Ok(model.to_string())
}

struct Vaults;

impl Resource for Vaults {
    type Model = Vault;
    type Context = Note;
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &VaultKey) -> Result<Option<Vault>> {
        let get = Client::new(cx.aws()).get_approval_rule_template().approval_rule_template_name(&key.name);
        let kept =
            get.send().await.found()?.and_then(|it| it.approval_rule_template?.approval_rule_template_description);
        Ok(kept.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Vault) -> Result<Progress<Self>> {
        let text = blab(cx, want).await?;
        let rule =
            json!({ "Version": "2018-11-08", "Statements": [{ "Type": "Approvers", "NumberOfApprovalsNeeded": 1 }] });
        let create = Client::new(cx.aws()).create_approval_rule_template().approval_rule_template_name(&want.name);
        let created = create.approval_rule_template_content(rule.to_string()).approval_rule_template_description(text);
        // An error's `Debug` has the service's answer, as bytes.
        created.send().await.inspect_err(|error| tracing::warn!("{error:?}"))?;
        Ok(Progress::Done)
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &Vault, want: &Vault) -> Result<Progress<Self>> {
        let text = blab(cx, want).await?;
        let update = Client::new(cx.aws()).update_approval_rule_template_description();
        update.approval_rule_template_name(&want.name).approval_rule_template_description(text).send().await?;
        Ok(Progress::Done)
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &Vault) -> Result<Progress<Self>> {
        Client::new(cx.aws()).delete_approval_rule_template().approval_rule_template_name(&have.name).send().await?;
        Ok(Progress::Done)
    }

    async fn list(&self, cx: &ReadCx<Self>, _: Option<Cursor>) -> Result<Page<Self>> {
        let names = Client::new(cx.aws()).list_approval_rule_templates().send().await?.approval_rule_template_names;
        Ok(Page::keys(names.into_iter().flatten().map(|name| VaultKey { name }), None))
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Vaults)
}
