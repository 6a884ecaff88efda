//! The contract checks, on handlers that deserve to fail them.

mod faulty;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use cfn_resource_schema::Action;
use cfn_resource_testkit::{
    Driver, Request,
    contract::{CHECKS, Inputs, Report, Suite, Verdict},
};
use serde_json::json;

use self::faulty::{Fault, Faulty};
use super::{
    run,
    script::{Script, respond, success},
};

fn sets() -> Vec<Inputs> {
    let set = |number, name, zone| Inputs {
        number,
        create: json!({"Name": name, "Zone": zone, "Size": 1, "Note": "n", "Password": "open-sesame", "Tags": {}}),
        update: json!({"Name": name, "Zone": zone, "Size": 2, "Tags": {}}),
        is_drawn: false,
        literals: Vec::new(),
    };
    vec![set(1, "a", "east"), set(2, "b", "west")]
}

async fn check(handler: &Faulty, sets: &[Inputs], filter: &str) -> Report {
    Suite::new(&Driver::new(&handler.host, None), sets).filter(filter).run(|_| {}).await.remove(0)
}

#[track_caller]
fn assert_fails(report: &Report, complaint: &str) {
    let Verdict::Failed(failure) = &report.verdict else { panic!("{}: {:?}", report.name(), report.verdict) };
    assert!(failure.to_string().contains(complaint), "{}: {failure}", report.name());
}

/// Each check, a fault that it is for, and what it must say.
const FAULTS: &[(&str, Fault, &str)] = &[
    ("create_delete", Fault::DeleteNeedsModel, "DELETE must succeed"),
    ("create_create", Fault::RefusalHasModel, "a rollback would delete the first resource"),
    ("create_read", Fault::ReadOmitsNote, "Note: expected \"n\", found nothing"),
    ("create_list", Fault::ListsNothing, "LIST does not include"),
    ("create_from_read", Fault::ReadsInternalForm, "no input for CREATE"),
    ("create_redelivered", Fault::IgnoresToken, "a redelivered CREATE must succeed"),
    ("create_late_duplicate", Fault::IgnoresToken, "the token of a finished CREATE"),
    ("create_rollback", Fault::KeepsUnfinished, "after the rollback"),
    ("create_replacement", Fault::OnePerLogicalId, "while the old resource exists"),
    ("callback_fresh_process", Fault::KeepsMemory, "CREATE must succeed"),
    ("read_attributes", Fault::ReadOmitsArn, "but READ did not"),
    ("read_by_each_identifier", Fault::ReadNeedsId, "READ must succeed"),
    ("read_fresh_process", Fault::KeepsMemory, "a fresh process does not see"),
    ("read_emptied_store", Fault::NeedsHint, "READ needs the hint"),
    ("update_read", Fault::UpdateIsNotSaved, "Size: expected 2, found 1"),
    ("update_list", Fault::ListOmitsUpdated, "after UPDATE"),
    ("update_without_create", Fault::UpdateMisnamesAbsence, "UPDATE must fail with NotFound"),
    ("update_removes_properties", Fault::UpdateMerges, "Note: expected nothing, found \"n\""),
    ("update_redelivered", Fault::TrustsPrevious, "a redelivered UPDATE must succeed"),
    ("update_rollback", Fault::TrustsPrevious, "rolling back an UPDATE that changed nothing"),
    ("delete_read", Fault::DeleteDoesNothing, "READ must fail with NotFound"),
    ("delete_update", Fault::UpdateMisnamesAbsence, "UPDATE must fail with NotFound"),
    ("delete_delete", Fault::DeleteMisnamesAbsence, "DELETE must fail with NotFound"),
    ("delete_list", Fault::ListsDeleted, "LIST still includes"),
    ("delete_create", Fault::DeleteDoesNothing, "CREATE must succeed"),
    ("delete_by_each_identifier", Fault::DeleteNeedsId, "DELETE must succeed"),
    ("delete_with_properties", Fault::DeleteRefusesModel, "DELETE must succeed"),
    ("delete_without_create", Fault::DeleteNeedsId, "DELETE must fail with NotFound"),
    ("delete_redelivered", Fault::DeleteMisnamesAbsence, "a redelivered DELETE"),
    ("list_read", Fault::ListsPhantom, "but READ gave"),
    ("list_pages", Fault::PagesOverlap, "more than once"),
    ("cloud_control", Fault::NeedsStrings, "CREATE must succeed"),
    ("stack_tags", Fault::ReturnsStackTags, "Tags"),
    ("reads_cover_properties", Fault::ReadOmitsNote, "no READ returned /properties/Note"),
    ("permissions", Fault::UndeclaredCall, "add dynamodb:DescribeTimeToLive"),
];

/// These judge the inputs, whatever the handler does.
const INPUT_CHECKS: [(&str, &str); 4] = [
    ("create_taggable", "no /Tags"),
    ("update_tag_updatable", "no /Tags"),
    ("inputs_cover_properties", "no input sets /properties/Note"),
    ("inputs_are_portable", "us-east-1"),
];

#[tokio::test]
async fn a_correct_handler_passes_every_check_and_nothing_is_left() {
    let handler = Faulty::start(Fault::None).await;
    let reports = Suite::new(&Driver::new(&handler.host, None), &sets()).run(|_| {}).await;
    for report in &reports {
        assert_eq!(report.verdict, Verdict::Passed, "{}", report.name());
    }
    assert!(CHECKS.iter().all(|check| reports.iter().any(|report| report.check.name == check.name)));
    assert_eq!(handler.resources(), 0);
}

#[tokio::test]
async fn each_check_fails_on_the_fault_that_it_is_for() {
    for (name, fault, complaint) in FAULTS {
        let is_whole_run = matches!(*name, "reads_cover_properties" | "permissions");
        let filter = if is_whole_run { name.to_string() } else { format!("inputs_1::{name}") };
        assert_fails(&check(&Faulty::start(*fault).await, &sets(), &filter).await, complaint);
    }
    let tested: Vec<_> = FAULTS.iter().map(|it| it.0).chain(INPUT_CHECKS.map(|it| it.0)).collect();
    // These two judge the type itself, and fail in `lint.rs` and `ownership.rs`.
    assert!(
        CHECKS
            .iter()
            .all(|check| tested.contains(&check.name) || ["schema_lint", "ownership_proof"].contains(&check.name))
    );
}

#[tokio::test]
async fn poor_inputs_fail_unless_they_were_drawn() {
    let (handler, model) = (Faulty::start(Fault::None).await, json!({"Name": "a"}));
    let literals = vec!["us-east-1 is a literal".into()];
    let mut poor = [Inputs { number: 1, create: model.clone(), update: model, is_drawn: false, literals }];
    for (name, complaint) in INPUT_CHECKS {
        assert_fails(&check(&handler, &poor, name).await, complaint);
    }
    poor[0].is_drawn = true;
    let report = check(&handler, &poor, "inputs_cover_properties").await;
    assert_eq!(report.verdict, Verdict::Passed);
    assert!(report.remarks.contains(&"no input sets /properties/Note".into()));
}

#[tokio::test]
async fn a_resource_that_was_there_before_is_left_alone() {
    let (handler, sets) = (Faulty::start(Fault::RefusalHasModel).await, sets());
    let driver = Driver::new(&handler.host, None);
    driver.run(Request::new(Action::Create, sets[0].create.clone())).await.unwrap();
    let reports = Suite::new(&driver, &sets[..1]).run(|_| {}).await;
    assert_fails(&reports[0], "exists already");
    assert!(reports.iter().flat_map(|report| &report.operations).all(|it| it.request.action == Action::Read));
    assert_eq!(handler.resources(), 1);
}

#[tokio::test]
async fn a_cancelled_run_stops_at_once_and_cleans_up() {
    let (handler, flag) = (Faulty::start(Fault::None).await, Arc::new(AtomicBool::new(false)));
    let driver = Driver::new(&handler.host, None).observed_by(|_| {
        flag.fetch_or(handler.resources() > 0, Ordering::Relaxed);
    });
    let reports = Suite::new(&driver, &sets()).cancelled_by(flag.clone()).run(|_| {}).await;
    let [report] = &reports[..] else { panic!("{} reports", reports.len()) };
    assert_eq!(report.verdict, Verdict::Skipped("the run was cancelled".into()));
    assert!(report.operations.iter().all(|operation| operation.steps.len() == 1));
    assert_eq!(handler.resources(), 0);
}

#[tokio::test]
async fn what_cannot_be_deleted_is_named() {
    let report = check(&Faulty::start(Fault::DeleteNeedsModel).await, &sets(), "inputs_1::create_read").await;
    assert_fails(&report, "clean-up");
    assert!(report.leftovers[0].contains("id-1"), "{:?}", report.leftovers);
}

#[test]
fn an_overlong_identifier_or_token_breaks_the_wire_rules() {
    let named = |length| success(json!({"Name": "é".repeat(length)}));
    let page = json!({"status": "SUCCESS", "resourceModels": []});
    let paged = crate::common::with(page.clone(), json!({"nextToken": "t".repeat(4097)}));
    let script = Script::new(&[named(1024), named(1025), respond(paged), respond(page)]);
    run(&mut script.invoke("CREATE", &json!({})), 0);
    run(&mut script.invoke("CREATE", &json!({})), 1).says("must fit 1024 characters");
    run(&mut script.invoke("LIST", &json!({})), 1).says("must fit 4096 characters");
}

#[test]
fn missing_or_invalid_inputs_are_a_wrong_call() {
    let script = Script::new(&[""]);
    let test = || run(&mut script.cfn("plain", &["test", "--inputs", &script.path("")]), 2);
    script.write("inputs_1_create.json", r#"{"Name": "a"}"#);
    test().says("inputs_1_update.json");
    script.write("inputs_1_update.json", r#"{"Name": "a", "Size": "big"}"#);
    test().says("inputs_1_update.json does not fit the schema").says("Size");
    script.write("inputs_1_update.json", r#"{"Name": "b"}"#);
    test().says("changes the primary identifier");
}
