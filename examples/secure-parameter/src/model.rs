//! The properties of `Example::SSM::SecureParameter`.

use cfn_resource::prelude::*;

/// An encrypted parameter in Parameter Store, for which CloudFormation has no type of its own.
#[derive(Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::SSM::SecureParameter")]
#[cfn(permissions(
    create = ["ssm:PutParameter", "kms:Encrypt"],
    read = ["ssm:DescribeParameters", "ssm:GetParameter", "ssm:ListTagsForResource"],
    update = ["ssm:PutParameter", "kms:Decrypt", "kms:Encrypt"],
    delete = ["ssm:DeleteParameter"],
    list = ["ssm:DescribeParameters"],
    tags = ["ssm:AddTagsToResource", "ssm:ListTagsForResource", "ssm:RemoveTagsFromResource"],
))]
pub struct Parameter {
    /// The parameter's name, such as /shop/database/password. With slashes it begins with one, and has up to 15 levels.
    // The service's 1,011 characters include the start of the ARN.
    #[cfn(primary_id)]
    #[schemars(length(min = 1, max = 967), pattern("^([A-Za-z0-9_.-]+|(/[A-Za-z0-9_.-]+){1,15})$"))]
    pub name: String,
    /// The secret, of up to 4 KB. Pass it as a dynamic reference or a NoEcho parameter.
    #[cfn(write_only)]
    #[schemars(required, length(min = 1, max = 4096))]
    pub value: Option<String>,
    /// What the parameter is for.
    #[cfn(empty_is_absent)]
    #[schemars(length(max = 1024))]
    pub description: Option<String>,
    /// The KMS key that encrypts the value, as an ID, an alias or an ARN.
    #[schemars(length(min = 1, max = 256), pattern("^[A-Za-z0-9:/_-]+$"), extend("default" = "alias/aws/ssm"))]
    pub key_id: Option<String>,
    /// The parameter's tags. The stack's are added to them.
    #[cfn(tags)]
    #[schemars(length(max = 50))]
    pub tags: Option<Vec<Tag>>,
    /// Counts the writes to the parameter.
    #[cfn(read_only)]
    pub version: Option<i64>,
}
