//! Handlers' calls, held to their declared permissions.

use cfn_resource_schema::{Action, Schema};
use cfn_resource_testkit::{
    Call, Operation,
    contract::permissions::{Audit, audit},
};
use serde_json::{Value, json};

use crate::{
    common::operate,
    template::{start, template},
};

/// A real Create of the example, and the example's schema.
async fn created() -> (Value, Operation) {
    let (_server, host) = start().await;
    (host.schema().document().clone(), operate(&host, Action::Create, template("audited", 1)).await)
}

fn declaring(document: &Value, permissions: Value, operation: &Operation) -> Audit {
    let mut document = document.clone();
    document["tagging"]["permissions"] = json!(["*"]);
    document["handlers"]["create"]["permissions"] = permissions;
    audit(&Schema::new(document).unwrap(), [operation].into_iter())
}

#[tokio::test]
async fn a_handler_is_held_to_its_own_permissions() {
    let (document, create) = created().await;
    let own = declaring(&document, document["handlers"]["create"]["permissions"].clone(), &create);
    assert!(own.missing.is_empty() && own.unchecked.is_empty(), "{own:?}");
    assert!(!own.unused.join("\n").contains("dynamodb"), "{own:?}");

    let wrong = declaring(&document, json!(["dynamodb:*", "sqs:CreateQueue"]), &create);
    let missing = wrong.missing.join("\n");
    assert!(missing.contains("create handler") && missing.contains("add codecommit:CreateApprovalRuleTemplate "));
    assert!(
        wrong.unused.iter().any(|remark| remark.starts_with("the create handler declares sqs:CreateQueue, and no"))
    );
    assert!(declaring(&document, json!(["DynamoDB:*item", "codecommit:*Rule?emplate*"]), &create).missing.is_empty());
}

#[tokio::test]
async fn calls_whose_action_has_another_name_or_none() {
    let (document, mut create) = created().await;
    let real = create.steps[0].invocation.calls[0].clone();
    let calls = [
        ("monitoring", "PutMetricAlarm"),
        ("sqs", "SendMessageBatch"),
        ("sts", "GetCallerIdentity"),
        ("IoTSecuredTunneling", "OpenTunnel"),
        ("partnercentral-selling", "GetOpportunity"),
        ("budgets", "CreateBudget"),
        ("s3", "PUT /bucket/secret-key"),
    ];
    create.steps.truncate(1);
    create.steps[0].invocation.calls = Vec::from(calls.map(|(service, operation)| Call {
        service: service.into(),
        operation: operation.into(),
        ..real.clone()
    }));
    let declared = json!([
        "cloudwatch:PutMetricAlarm",
        "sqs:SendMessage",
        "s3:PutObject",
        "iam:PassRole",
        "iot:OpenTunnel",
        "partnercentral:GetOpportunity",
        "budgets:ModifyBudget"
    ]);
    let unchecked = ["CreateBudget requests to budgets", "PUT requests to s3"]
        .map(|what| format!("the create handler sends {what}, whose IAM action cannot be told"))
        .into();
    assert_eq!(declaring(&document, declared, &create), Audit { unchecked, ..Audit::default() });
}
