//! CodeCommit gives a template a lasting ID, but every call takes its name, and the name can change.
//! `KnownNames` bridges the two.

mod model;

use aws_sdk_codecommit::{Client, types::ApprovalRuleTemplate};
use cfn_resource::prelude::*;
use model::{Template, TemplateKey};

struct Templates;

impl Resource for Templates {
    type Model = Template;
    type Context = KnownNames;
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &TemplateKey) -> Result<Option<Template>> {
        match key {
            TemplateKey::Name(name) => get(&Client::new(cx.aws()), name).await,
            TemplateKey::Id(_) => cx.search(key).await,
        }
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Template) -> Result<Progress<Self>> {
        let made = (Client::new(cx.aws()).create_approval_rule_template())
            .approval_rule_template_name(&want.name)
            .set_approval_rule_template_description(want.description.clone())
            .approval_rule_template_content(want.content.to_json()?)
            .send()
            .await?;
        if let Some(id) = made.approval_rule_template.and_then(|made| made.approval_rule_template_id) {
            cx.created(TemplateKey::Id(id));
        }
        Ok(Progress::Done)
    }

    async fn update(&self, cx: &mut Cx<Self>, have: &Template, want: &Template) -> Result<Progress<Self>> {
        let (client, content) = (Client::new(cx.aws()), want.content.to_json()?);
        // The rename is the likeliest to be refused, so it goes before anything else has changed.
        if have.name != want.name {
            let rename = client.update_approval_rule_template_name().old_approval_rule_template_name(&have.name);
            rename.new_approval_rule_template_name(&want.name).send().await?;
        }
        if have.content != want.content {
            let updated = (client.update_approval_rule_template_content().approval_rule_template_name(&want.name))
                .new_rule_content(content)
                .set_existing_rule_content_sha256(have.rule_content_sha256.clone())
                .send()
                .await;
            updated.map_err(|error| match error.as_service_error() {
                // Someone changed it since it was read; the retry reads again.
                Some(stale) if stale.is_invalid_rule_content_sha256_exception() => {
                    Error::from(error).with_code(ErrorCode::ResourceConflict)
                }
                _ => error.into(),
            })?;
        }
        if description(have) != description(want) {
            let describe = client.update_approval_rule_template_description().approval_rule_template_name(&want.name);
            describe.approval_rule_template_description(description(want)).send().await?;
        }
        Ok(Progress::Done)
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &Template) -> Result<Progress<Self>> {
        Client::new(cx.aws()).delete_approval_rule_template().approval_rule_template_name(&have.name).send().await?;
        Ok(Progress::Done)
    }

    async fn list(&self, cx: &ReadCx<Self>, page: Option<Cursor>) -> Result<Page<Self>> {
        let client = Client::new(cx.aws());
        let list = client.list_approval_rule_templates().max_results(100).set_next_token(page.map(String::from));
        let listed = list.send().await?;
        let lookups = listed.approval_rule_template_names().iter().map(|name| get(&client, name));
        Page::fetch(lookups, listed.next_token.clone()).await
    }
}

/// CodeCommit takes `""` for none.
fn description(template: &Template) -> &str {
    template.description.as_deref().unwrap_or_default()
}

async fn get(client: &Client, name: &str) -> Result<Option<Template>> {
    let answer = client.get_approval_rule_template().approval_rule_template_name(name).send().await.found()?;
    let template = |found: Option<_>| found.map(to_model).ok_or_else(|| Error::internal("CodeCommit sent no template"));
    answer.map(|answer| template(answer.approval_rule_template)).transpose()
}

fn to_model(template: ApprovalRuleTemplate) -> Template {
    Template {
        content: model::Content::parse(template.approval_rule_template_content().unwrap_or_default()),
        id: template.approval_rule_template_id,
        name: template.approval_rule_template_name.unwrap_or_default(),
        description: template.approval_rule_template_description.filter(|text| !text.is_empty()),
        rule_content_sha256: template.rule_content_sha256,
        creation_date: template.creation_date.map(|date| date.to_string()),
        last_modified_date: template.last_modified_date.map(|date| date.to_string()),
        last_modified_user: template.last_modified_user,
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Templates)
}
