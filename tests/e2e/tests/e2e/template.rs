//! `approval-rule-template`, against the CodeCommit stand-in.

use cfn_resource_schema::Action::{self, Create, Delete, List, Read, Update};
use cfn_resource_testkit::{Fault, Host};
use serde_json::{Value, json};
use stand_ins::Server;

use crate::common::{answer, host, operate, succeed, with};

pub fn template(name: &str, approvals: u32) -> Value {
    let statement = json!({ "Type": "Approvers", "NumberOfApprovalsNeeded": approvals });
    json!({ "Name": name, "Content": { "Version": "2018-11-08", "Statements": [statement] } })
}

pub fn by_hand(server: &Server, name: &str) -> Value {
    let input = json!({ "approvalRuleTemplateName": name, "approvalRuleTemplateContent": template(name, 1)["Content"].to_string() });
    let made = server.call("CodeCommit_20150413.CreateApprovalRuleTemplate", input).unwrap();
    json!({ "Id": made["approvalRuleTemplate"]["approvalRuleTemplateId"] })
}

pub fn names(server: &Server) -> Value {
    server.call("CodeCommit_20150413.ListApprovalRuleTemplates", json!({})).unwrap()["approvalRuleTemplateNames"].take()
}

pub async fn start() -> (Server, Host) {
    let server = Server::start().await;
    let host = host("approval-rule-template", server.url()).await;
    (server, host)
}

/// The outcome, and every call that it took.
async fn calls(host: &Host, action: Action, model: Value) -> (String, String) {
    let operation = operate(host, action, model).await;
    let event = &operation.conclusion().unwrap().json;
    let calls = operation.steps.iter().flat_map(|step| &step.invocation.calls);
    let names: Vec<String> = calls.map(|call| call.operation.replace("ApprovalRuleTemplate", "")).collect();
    (event.get("errorCode").unwrap_or(&event["status"]).as_str().unwrap().into(), names.join(" "))
}

#[tokio::test]
async fn every_operation_takes_the_same_calls_among_a_thousand_templates() {
    let (server, host) = start().await;
    (0..999).for_each(|n| drop(by_hand(&server, &format!("other-{n}"))));
    let created = calls(&host, Create, template("a", 1)).await;
    assert_eq!(
        created.1,
        "GetItem PutItem PutItem GetItem PutItem Get PutItem Create GetItem PutItem PutItem DeleteItem Get PutItem"
    );
    let id = json!({ "Id": succeed(&host, Read, json!({ "Name": "a" })).await["Id"] });
    for (action, model, outcome, expected) in [
        (Read, id.clone(), "SUCCESS", "GetItem Get"),
        (Update, with(template("b", 1), id.clone()), "SUCCESS", "GetItem PutItem Get UpdateName Get Get PutItem"),
        (Read, id.clone(), "SUCCESS", "GetItem Get"),
        (Update, with(template("b", 2), id.clone()), "SUCCESS", "GetItem PutItem Get UpdateContent Get PutItem"),
        (Delete, id.clone(), "SUCCESS", "GetItem PutItem Get Delete Get PutItem"),
        (Read, id.clone(), "NotFound", "GetItem Get"),
        (Delete, id, "NotFound", "GetItem PutItem Get PutItem"),
    ] {
        assert_eq!(calls(&host, action, model).await, (outcome.into(), expected.into()), "{action}");
    }
}

#[tokio::test]
async fn a_template_made_or_renamed_by_hand_is_found_by_a_search_and_remembered() {
    let (server, host) = start().await;
    let ids: Vec<Value> = (0..250).map(|n| by_hand(&server, &format!("t-{n:03}"))).collect();
    let model = succeed(&host, Read, ids[249].clone()).await;
    assert_eq!((&model["Name"], &model["Content"]), (&json!("t-249"), &template("", 1)["Content"]));
    assert!(model["CreationDate"].as_str().unwrap().ends_with('Z'));
    assert_eq!(calls(&host, Read, ids[7].clone()).await.1, "GetItem Get");

    let rename = json!({ "oldApprovalRuleTemplateName": "t-007", "newApprovalRuleTemplateName": "renamed" });
    server.call("CodeCommit_20150413.UpdateApprovalRuleTemplateName", rename).unwrap();
    assert_eq!(succeed(&host, Read, ids[7].clone()).await["Name"], "renamed");
    assert_eq!(calls(&host, Read, ids[7].clone()).await.1, "GetItem Get");
    assert_eq!(answer(&host, List, json!({})).await["resourceModels"].as_array().unwrap().len(), 250);
}

#[tokio::test]
async fn a_description_can_be_set_emptied_and_removed() {
    let (_server, host) = start().await;
    let id = json!({ "Id": succeed(&host, Create, with(template("a", 1), json!({ "Description": "" }))).await["Id"] });
    for (description, read) in [(json!("why"), json!("why")), (Value::Null, Value::Null), (json!(""), Value::Null)] {
        let model = with(with(template("a", 1), id.clone()), json!({ "Description": description }));
        assert_eq!(succeed(&host, Update, model).await["Description"], description);
        assert_eq!(succeed(&host, Read, id.clone()).await["Description"], read);
    }
}

#[tokio::test]
async fn a_store_that_refuses_is_never_not_found() {
    let (server, host) = start().await;
    let id = by_hand(&server, "a");
    for (code, expected) in
        [("ResourceNotFoundException", "GeneralServiceException"), ("AccessDeniedException", "AccessDenied")]
    {
        host.inject_faults(move |call| call.is_context_store.then(|| Fault::Reject { status: 400, code: code.into() }));
        for action in [Read, Delete] {
            let answer = answer(&host, action, id.clone()).await;
            assert_eq!(answer["errorCode"], expected);
            assert!(answer["message"].as_str().unwrap().contains("cfn-resource-context"), "{answer}");
        }
    }
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_finds_its_template() {
    let (server, host) = start().await;
    host.inject_faults(|call| (call.operation == "CreateApprovalRuleTemplate").then_some(Fault::LoseResponse));
    succeed(&host, Create, template("a", 1)).await;
    assert_eq!(server.take_calls().iter().filter(|call| call.starts_with("Create")).count(), 1);
}
