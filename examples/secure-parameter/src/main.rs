//! The user chooses the name and the service finds the parameter by it, so this type needs no context.
//! Its tags carry the mark that tells its own parameter from another's.

mod model;

use aws_sdk_ssm::{
    Client,
    operation::put_parameter::builders::PutParameterFluentBuilder,
    types::{self, ParameterStringFilter, ParameterType, ResourceTypeForTagging::Parameter as PARAMETER},
};
use cfn_resource::prelude::*;
use model::{Parameter, ParameterKey};

const PAGE_SIZE: i32 = 50;

struct Parameters;

impl Resource for Parameters {
    type Model = Parameter;
    type Context = ();
    type Callback = ();

    async fn read(&self, cx: &ReadCx<Self>, key: &ParameterKey) -> Result<Option<Parameter>> {
        let ssm = Client::new(cx.aws());
        let Some(found) = ssm.get_parameter().name(&key.name).send().await.found()? else { return Ok(None) };
        let found = found.parameter.ok_or_else(|| Error::internal("the service sent no parameter"))?;
        // A plain parameter of this name is not ours to show, overwrite or delete.
        if found.r#type != Some(ParameterType::SecureString) {
            return Ok(None);
        }

        // Only this call has the description and the key. It may lag behind, and may give empty pages first.
        let describe = ssm.describe_parameters().parameter_filters(filter("Name", &key.name)?);
        let (mut pages, mut described) = (describe.into_paginator().page_size(PAGE_SIZE).send(), None);
        while described.is_none()
            && let Some(page) = pages.try_next().await?
        {
            described = page.parameters.and_then(|mut parameters| parameters.pop());
        }
        let described = described.filter(|described| described.version == found.version);
        let changed = || Error::new(ErrorCode::ResourceConflict, "the parameter has only just changed");
        let described = described.ok_or_else(changed)?;

        let tags = ssm.list_tags_for_resource().resource_type(PARAMETER).resource_id(&key.name).send().await;
        let tags = match tags {
            // This call's word for a parameter that has gone meanwhile.
            Err(error) if error.as_service_error().is_some_and(|it| it.is_invalid_resource_id()) => {
                return Err(changed());
            }
            answer => answer?.tag_list,
        };
        Ok(Some(Parameter {
            name: key.name.clone(),
            value: None,
            description: described.description.filter(|text| !text.is_empty()),
            key_id: described.key_id,
            tags: tags.map(|tags| tags.into_iter().map(|tag| Tag { key: tag.key, value: tag.value }).collect()),
            version: Some(found.version),
        }))
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Parameter) -> Result<Progress<Self>> {
        put(&Client::new(cx.aws()), want).set_tags(tags_to_set(cx)?).send().await?;
        Ok(Progress::Done)
    }

    async fn update(&self, cx: &mut Cx<Self>, _: &Parameter, want: &Parameter) -> Result<Progress<Self>> {
        let (ssm, changes) = (Client::new(cx.aws()), cx.changes());
        // Every write makes a version, and the service keeps only 100.
        let mut must_write = changes.touch("/Description")? || changes.touch("/KeyId")?;
        if !must_write && changes.touch("/Value")? {
            must_write = !holds(&ssm, want).await?;
            // That read may be older than the Update which this one rolls back, so it counts only the second time.
            if !must_write && cx.callback().is_none() {
                return Ok(Progress::wait(Self::READ_LAG.as_secs(), ()));
            }
        }
        if must_write {
            // Left out, the old description would stay.
            put(&ssm, want).description(want.description.as_deref().unwrap_or_default()).overwrite(true).send().await?;
        }
        if !cx.tags().remove.is_empty() {
            let remove = ssm.remove_tags_from_resource().resource_type(PARAMETER).resource_id(&want.name);
            remove.set_tag_keys(Some(cx.tags().remove.iter().cloned().collect())).send().await?;
        }
        if let Some(tags) = tags_to_set(cx)? {
            ssm.add_tags_to_resource()
                .resource_type(PARAMETER)
                .resource_id(&want.name)
                .set_tags(Some(tags))
                .send()
                .await?;
        }
        Ok(Progress::Done)
    }

    async fn delete(&self, cx: &mut Cx<Self>, have: &Parameter) -> Result<Progress<Self>> {
        Client::new(cx.aws()).delete_parameter().name(&have.name).send().await?;
        Ok(Progress::Done)
    }

    async fn list(&self, cx: &ReadCx<Self>, page: Option<Cursor>) -> Result<Page<Self>> {
        let list = Client::new(cx.aws()).describe_parameters().parameter_filters(filter("Type", "SecureString")?);
        let listed = list.max_results(PAGE_SIZE).set_next_token(page.map(String::from)).send().await?;
        let names = listed.parameters.into_iter().flatten().filter_map(|parameter| parameter.name);
        Ok(Page::keys(names.map(|name| ParameterKey { name }), listed.next_token))
    }
}

fn put(ssm: &Client, want: &Parameter) -> PutParameterFluentBuilder {
    (ssm.put_parameter().r#type(ParameterType::SecureString).name(&want.name))
        .set_value(want.value.clone())
        .set_description(want.description.clone())
        .set_key_id(want.key_id.clone())
}

/// Whether the parameter has the wanted value already, as it does when an event is delivered again.
async fn holds(ssm: &Client, want: &Parameter) -> Result<bool> {
    let found = ssm.get_parameter().name(&want.name).with_decryption(true).send().await?;
    Ok(found.parameter.and_then(|parameter| parameter.value) == want.value)
}

/// `None` if there is none to set.
fn tags_to_set(cx: &Cx<Parameters>) -> Result<Option<Vec<types::Tag>>> {
    let tags = cx.tags().set.iter().map(|(key, value)| types::Tag::builder().key(key).value(value).build());
    Ok(Some(tags.collect::<Result<Vec<_>, _>>()?).filter(|tags| !tags.is_empty()))
}

fn filter(key: &str, value: &str) -> Result<ParameterStringFilter> {
    Ok(ParameterStringFilter::builder().key(key).option("Equals").values(value).build()?)
}

fn main() -> ExitCode {
    cfn_resource::run(Parameters)
}
