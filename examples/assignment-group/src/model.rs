//! The properties of `Example::SSO::AssignmentGroup`.

use cfn_resource::prelude::*;

use crate::pairs::Product;

/// With the 10,000 assignments that a group may have, this keeps its record within the store's limit.
const MAX_ACCOUNTS: usize = 2_000;

/// IAM Identity Center account assignments for one user or group: every permission set in every account.
// Required properties are options because a group whose Create was refused has only its ID.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::SSO::AssignmentGroup", timeout_minutes(create = 720, update = 720, delete = 720))]
#[cfn(permissions(
    create = ["sso:CreateAccountAssignment"],
    read = ["sso:ListAccountAssignments", "sso:ListAccountAssignmentsForPrincipal"],
    update = [
        "sso:CreateAccountAssignment",
        "sso:DeleteAccountAssignment",
        "sso:DescribeAccountAssignmentCreationStatus",
        "sso:DescribeAccountAssignmentDeletionStatus",
        "sso:ListAccountAssignmentCreationStatus",
        "sso:ListAccountAssignmentDeletionStatus",
    ],
    delete = [
        "sso:DeleteAccountAssignment",
        "sso:DescribeAccountAssignmentCreationStatus",
        "sso:DescribeAccountAssignmentDeletionStatus",
        "sso:ListAccountAssignmentCreationStatus",
        "sso:ListAccountAssignmentDeletionStatus",
    ],
))]
pub struct Group {
    /// The ID of the group's record. IAM Identity Center does not know it.
    #[cfn(primary_id, minted)]
    pub resource_id: Option<String>,
    /// The IAM Identity Center instance.
    #[cfn(create_only)]
    #[schemars(required, pattern(r"^arn:aws(-[a-z]{1,5}){0,3}:sso:::instance/(sso)?ins-[a-zA-Z0-9.-]{16}$"))]
    pub instance_arn: Option<String>,
    /// The ID of the user or group in the identity store.
    #[cfn(create_only)]
    #[schemars(required, pattern(r"^([0-9a-f]{10}-)?[A-Fa-f0-9]{8}(-[A-Fa-f0-9]{4}){3}-[A-Fa-f0-9]{12}$"))]
    pub principal_id: Option<String>,
    /// Whether the principal is a user or a group.
    #[cfn(create_only)]
    #[schemars(required)]
    pub principal_type: Option<PrincipalType>,
    /// What the principal may do: each an ARN, or the instanceArn|arn that Ref gives for a permission set.
    #[cfn(unordered)]
    #[schemars(length(max = 200))]
    #[schemars(inner(pattern(
        r"^(arn:[^|]{1,60}\|)?arn:aws(-[a-z]{1,5}){0,3}:sso:::permissionSet/(sso)?ins-[a-zA-Z0-9.-]{16}/ps-[a-zA-Z0-9./-]{16}$"
    )))]
    pub permission_sets: Vec<String>,
    /// Where the principal may do it. Read leaves out an account that lacks one of its assignments.
    #[cfn(unordered)]
    pub targets: Vec<Target>,
}

/// A kind of principal.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PrincipalType {
    Group,
    User,
}

/// Some accounts.
#[derive(Clone, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
pub struct Target {
    /// What the IDs name.
    pub target_type: TargetType,
    /// The accounts' IDs, of 12 digits each.
    #[cfn(unordered)]
    #[schemars(inner(pattern(r"^[0-9]{12}$")))]
    pub target_ids: Vec<String>,
}

/// A kind of target.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TargetType {
    AwsAccount,
}

/// Whose assignments a group holds.
pub struct Principal {
    pub instance_arn: String,
    pub id: String,
    pub kind: PrincipalType,
}

impl Group {
    pub fn principal(&self) -> Result<Principal> {
        match (self.instance_arn.clone(), self.principal_id.clone(), self.principal_type) {
            (Some(instance_arn), Some(id), Some(kind)) => Ok(Principal { instance_arn, id, kind }),
            _ => Err(Error::invalid("InstanceArn, PrincipalId and PrincipalType are required")),
        }
    }

    /// The assignments that this asks for, however they are spelled, grouped or repeated.
    pub fn product(&self) -> Result<Product> {
        let arn = |spelled: &String| match spelled.split_once('|') {
            None => Ok(spelled.clone()),
            Some((instance, arn)) if Some(instance) == self.instance_arn.as_deref() => Ok(arn.to_owned()),
            Some(_) => Err(Error::invalid(format!("the permission set {spelled} is not of InstanceArn's instance"))),
        };
        let accounts = self.targets.iter().flat_map(|target| &target.target_ids);
        if accounts.clone().count() > MAX_ACCOUNTS {
            let message = format!("Targets names more than {MAX_ACCOUNTS} accounts; split the group");
            return Err(Error::new(ErrorCode::ServiceLimitExceeded, message));
        }
        Ok(Product {
            permission_sets: self.permission_sets.iter().map(arn).collect::<Result<_>>()?,
            accounts: accounts.cloned().collect(),
        })
    }

    /// Leaves out the other accounts, and any target that this empties.
    pub fn retain_accounts(&mut self, keep: impl Fn(&str) -> bool) {
        self.targets.retain_mut(|target| {
            let was_empty = target.target_ids.is_empty();
            target.target_ids.retain(|account| keep(account));
            was_empty || !target.target_ids.is_empty()
        });
    }
}
