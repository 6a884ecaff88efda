//! The contract checks, and a scenario of this type's own.

use cfn_resource_testkit::{Fault, scenario};
use serde_json::json;

cfn_resource_testkit::contract_tests!();

#[test]
fn a_rename_onto_a_taken_name_changes_nothing_and_throttling_is_waited_out() {
    let stack = scenario!();
    let template = |name: &str, approvals: u32| {
        let statement = json!({ "Type": "Approvers", "NumberOfApprovalsNeeded": approvals });
        json!({ "Name": name, "Content": { "Version": "2018-11-08", "Statements": [statement] } })
    };
    let first = stack.create(template("first", 1)).unwrap();
    stack.create(template("second", 1)).unwrap();
    assert!(stack.update(&first, template("second", 2)).unwrap_err().message.contains("AlreadyExists"));
    assert_eq!(stack.read(&first).unwrap(), first);

    // Minutes of backoff, on the simulated clock.
    let mut refusals = 0..12;
    stack.host().inject_faults(move |call| {
        let is_refused = call.operation == "DeleteApprovalRuleTemplate" && refusals.next().is_some();
        is_refused.then(|| Fault::Reject { status: 400, code: "ThrottlingException".into() })
    });
    stack.delete(&first).unwrap();
    assert_eq!(stack.list().unwrap().len(), 1);
}
