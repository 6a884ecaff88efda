//! CodeCommit's approval rule templates, after the API model in botocore.
//!
//! Where the model is silent, this takes the reading that is hardest on a client: content comes back
//! rewritten, pages are short, and a template's own name counts as taken.

mod content;
mod input;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::folder::Folder;
use crate::service::{Call, Fault, Service};

const MAX_TEMPLATES: usize = 1000;
const MAX_TEMPLATES_PER_REPOSITORY: usize = 25;
const CALLER: &str = "arn:aws:iam::123456789012:user/stand-in";
const NAME: &str = "approvalRuleTemplateName";

#[derive(Clone, Serialize, Deserialize)]
struct Template {
    id: String,
    name: String,
    description: Option<String>,
    content: String,
    created: f64,
    modified: f64,
    repositories: BTreeSet<String>,
}

impl Template {
    fn reply(&self) -> Value {
        let mut template = json!({
            "approvalRuleTemplateId": self.id,
            "approvalRuleTemplateName": self.name,
            "approvalRuleTemplateContent": self.content,
            "ruleContentSha256": content::sha256(&self.content),
            "creationDate": self.created,
            "lastModifiedDate": self.modified,
            "lastModifiedUser": CALLER,
        });
        if let Some(description) = &self.description {
            template["approvalRuleTemplateDescription"] = json!(description);
        }
        json!({"approvalRuleTemplate": template})
    }
}

pub(crate) struct CodeCommit {
    by_name: BTreeMap<String, Template>,
    folder: Option<Folder>,
}

impl Service for CodeCommit {
    fn target_prefix(&self) -> &'static str {
        "CodeCommit_20150413"
    }

    fn answer(&mut self, call: &Call) -> Result<Value, Fault> {
        match call.operation {
            "CreateApprovalRuleTemplate" => self.create(call),
            "GetApprovalRuleTemplate" => Ok(self.find(call, NAME)?.reply()),
            "UpdateApprovalRuleTemplateName" => self.rename(call),
            "UpdateApprovalRuleTemplateDescription" => self.update_description(call),
            "UpdateApprovalRuleTemplateContent" => self.update_content(call),
            "DeleteApprovalRuleTemplate" => self.delete(call),
            "ListApprovalRuleTemplates" => input::page(call, "approvalRuleTemplateNames", self.by_name.keys()),
            "AssociateApprovalRuleTemplateWithRepository" => self.associate(call),
            "DisassociateApprovalRuleTemplateFromRepository" => self.disassociate(call),
            "ListRepositoriesForApprovalRuleTemplate" => {
                input::page(call, "repositoryNames", self.find(call, NAME)?.repositories.iter())
            }
            "ListAssociatedApprovalRuleTemplatesForRepository" => {
                input::page(call, "approvalRuleTemplateNames", self.associated_with(input::repository(call)?))
            }
            other => Err(Fault::unknown_operation(other)),
        }
    }
}

impl CodeCommit {
    pub fn open(state_dir: Option<&Path>) -> anyhow::Result<Self> {
        let folder = state_dir.map(|dir| Folder::open(dir.join("codecommit"))).transpose()?;
        let templates: Vec<Template> = folder.as_ref().map(Folder::load).transpose()?.unwrap_or_default();
        Ok(Self { by_name: templates.into_iter().map(|template| (template.name.clone(), template)).collect(), folder })
    }

    fn create(&mut self, call: &Call) -> Result<Value, Fault> {
        let content = content::rewritten(call.text("approvalRuleTemplateContent")?)?;
        let description = input::description(call)?;
        let name = self.free_name(call, NAME)?;
        if self.by_name.len() >= MAX_TEMPLATES {
            let message = format!("a region holds at most {MAX_TEMPLATES} approval rule templates");
            return Err(Fault::new("NumberOfRuleTemplatesExceededException", message));
        }
        let (id, now) = (Uuid::new_v4().to_string(), call.timestamp());
        let repositories = BTreeSet::new();
        self.modify(call, Template { id, name, description, content, created: now, modified: now, repositories })
    }

    fn rename(&mut self, call: &Call) -> Result<Value, Fault> {
        let mut template = self.find(call, "oldApprovalRuleTemplateName")?.clone();
        let old_name = std::mem::replace(&mut template.name, self.free_name(call, "newApprovalRuleTemplateName")?);
        let reply = self.modify(call, template)?;
        self.by_name.remove(&old_name);
        Ok(reply)
    }

    fn update_description(&mut self, call: &Call) -> Result<Value, Fault> {
        if call.text(input::DESCRIPTION)?.is_none() {
            return Err(input::invalid_description("a description is required; an empty one clears it"));
        }
        let template = Template { description: input::description(call)?, ..self.find(call, NAME)?.clone() };
        self.modify(call, template)
    }

    fn update_content(&mut self, call: &Call) -> Result<Value, Fault> {
        let content = content::rewritten(call.text("newRuleContent")?)?;
        let template = self.find(call, NAME)?.clone();
        if call.text("existingRuleContentSha256")?.is_some_and(|hash| hash != content::sha256(&template.content)) {
            return Err(Fault::new("InvalidRuleContentSha256Exception", "the hash is not that of the present content"));
        }
        self.modify(call, Template { content, ..template })
    }

    fn delete(&mut self, call: &Call) -> Result<Value, Fault> {
        let name = input::name(call, NAME)?;
        // The model marks the ID as required, yet documents a bare 200 for a template that is gone.
        let Some(template) = self.by_name.get(name) else { return Ok(json!({})) };
        if !template.repositories.is_empty() {
            let message = format!("the approval rule template {name} is associated with a repository");
            return Err(Fault::new("ApprovalRuleTemplateInUseException", message));
        }
        if let Some(folder) = &self.folder {
            folder.remove(&template.id)?;
        }
        let reply = json!({"approvalRuleTemplateId": template.id});
        self.by_name.remove(name);
        Ok(reply)
    }

    fn associate(&mut self, call: &Call) -> Result<Value, Fault> {
        let repository = input::repository(call)?;
        let mut template = self.find(call, NAME)?.clone();
        let is_new = template.repositories.insert(repository.to_owned());
        if is_new && self.associated_with(repository).count() >= MAX_TEMPLATES_PER_REPOSITORY {
            let message = format!("a repository takes at most {MAX_TEMPLATES_PER_REPOSITORY} approval rule templates");
            return Err(Fault::new("MaximumRuleTemplatesAssociatedWithRepositoryException", message));
        }
        self.save(template).map(|()| json!({}))
    }

    fn disassociate(&mut self, call: &Call) -> Result<Value, Fault> {
        let mut template = self.find(call, NAME)?.clone();
        template.repositories.remove(input::repository(call)?);
        self.save(template).map(|()| json!({}))
    }

    fn associated_with<'a>(&'a self, repository: &'a str) -> impl Iterator<Item = &'a String> {
        self.by_name
            .iter()
            .filter(move |(_, template)| template.repositories.contains(repository))
            .map(|(name, _)| name)
    }

    fn find(&self, call: &Call, member: &str) -> Result<&Template, Fault> {
        let name = input::name(call, member)?;
        self.by_name.get(name).ok_or_else(|| {
            Fault::new(
                "ApprovalRuleTemplateDoesNotExistException",
                format!("no approval rule template is named {name}"),
            )
        })
    }

    fn free_name(&self, call: &Call, member: &str) -> Result<String, Fault> {
        let name = input::name(call, member)?;
        if self.by_name.contains_key(name) {
            let message = format!("an approval rule template named {name} already exists");
            return Err(Fault::new("ApprovalRuleTemplateNameAlreadyExistsException", message));
        }
        Ok(name.to_owned())
    }

    fn modify(&mut self, call: &Call, mut template: Template) -> Result<Value, Fault> {
        // The clock may start earlier after a restart, but a template's history runs forwards.
        template.modified = template.modified.max(call.timestamp());
        let reply = template.reply();
        self.save(template).map(|()| reply)
    }

    /// Disk first, so that a failed write changes nothing.
    fn save(&mut self, template: Template) -> Result<(), Fault> {
        if let Some(folder) = &self.folder {
            folder.save(&template.id, &template)?;
        }
        self.by_name.insert(template.name.clone(), template);
        Ok(())
    }
}
