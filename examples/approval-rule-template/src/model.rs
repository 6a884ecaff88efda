//! The properties of `Example::CodeCommit::ApprovalRuleTemplate`.

use cfn_resource::prelude::*;

/// A CodeCommit approval rule template: who must approve pull requests in the repositories that use it.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::CodeCommit::ApprovalRuleTemplate")]
#[cfn(permissions(
    create = ["codecommit:CreateApprovalRuleTemplate"],
    read = ["codecommit:GetApprovalRuleTemplate", "codecommit:ListApprovalRuleTemplates"],
    update = [
        "codecommit:UpdateApprovalRuleTemplateContent",
        "codecommit:UpdateApprovalRuleTemplateDescription",
        "codecommit:UpdateApprovalRuleTemplateName",
    ],
    delete = ["codecommit:DeleteApprovalRuleTemplate"],
    list = ["codecommit:GetApprovalRuleTemplate", "codecommit:ListApprovalRuleTemplates"],
))]
pub struct Template {
    /// The ID that CodeCommit gave the template. It stays the same through a rename.
    #[cfn(primary_id, read_only)]
    pub id: Option<String>,
    /// The template's name, unique in the account and region. It can be changed in place.
    #[cfn(additional_id)]
    #[schemars(length(min = 1, max = 100))]
    pub name: String,
    /// What the template is for.
    // It also carries the mark, by which a Create whose answer was lost knows its template from a stranger's.
    #[cfn(mark)]
    #[schemars(length(max = 1000))]
    pub description: Option<String>,
    /// The approval rule.
    pub content: Content,
    /// The SHA-256 of the rule's content.
    #[cfn(read_only)]
    pub rule_content_sha256: Option<String>,
    /// When the template was made, in RFC 3339 form.
    #[cfn(read_only)]
    pub creation_date: Option<String>,
    /// When the template was last changed, in RFC 3339 form.
    #[cfn(read_only)]
    pub last_modified_date: Option<String>,
    /// The ARN of whoever last changed the template.
    #[cfn(read_only)]
    pub last_modified_user: Option<String>,
}

/// An approval rule, in the form that CodeCommit takes as JSON.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct Content {
    /// The version of the rule language: 2018-11-08.
    pub version: String,
    /// The branches that the rule applies to, such as refs/heads/main. All of them if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_references: Option<Vec<String>>,
    /// What a pull request needs.
    #[schemars(length(min = 1))]
    pub statements: Vec<Statement>,
}

impl Content {
    /// The rule as CodeCommit takes it. A schema cannot state its limit.
    pub fn to_json(&self) -> Result<String> {
        let json = serde_json::to_string(self)?;
        match json.chars().count() {
            ..=3000 => Ok(json),
            length => Err(Error::invalid(format!("Content has {length} characters as JSON; CodeCommit takes 3,000"))),
        }
    }

    /// Reads what CodeCommit holds. A rule that someone wrote by hand in another form reads as one with no
    /// statements, which shows as drift, and does not stop the search for other templates.
    pub fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or(Self {
            version: String::new(),
            destination_references: None,
            statements: vec![],
        })
    }
}

/// One requirement of an approval rule.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct Statement {
    /// The kind of requirement: Approvers.
    pub r#type: String,
    /// How many approvals a pull request needs.
    #[schemars(range(min = 1))]
    pub number_of_approvals_needed: u32,
    /// Whose approvals count, as ARNs or CodeCommitApprovers: patterns. Anyone's if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_pool_members: Option<Vec<String>>,
}
