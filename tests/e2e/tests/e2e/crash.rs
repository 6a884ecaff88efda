//! `cargo cfn test --crash`, on the examples and on a handler that deserves to fail it.

use crate::common::cfn;

/// What a command that must exit with `status` printed, on both streams.
#[track_caller]
fn run(arguments: &[&str], status: i32) -> String {
    let output = cfn(arguments).output().unwrap();
    let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    printed
}

fn passes_the_sweep(arguments: &[&str], cases: &[&str]) {
    let printed = run(&[&["test", "--crash"], arguments].concat(), 0);
    assert!(printed.contains(" 0 failed, 0 skipped"), "{printed}");
    for case in cases {
        assert!(printed.contains(&format!("PASS inputs_1::{case}\n")), "no {case} in:\n{printed}");
    }
}

#[test]
fn approval_rule_template_passes() {
    let cases = [
        "create::codecommit.CreateApprovalRuleTemplate.1::kill_after::give_up",
        "create_taken::store.PutItem.1::lose_response::redeliver",
        "update::codecommit.UpdateApprovalRuleTemplateName.1::error_500::give_up",
        "delete::codecommit.DeleteApprovalRuleTemplate.1::throttle::redeliver",
        "create_lagging::codecommit.CreateApprovalRuleTemplate.1::stranger",
        "create_custom::codecommit.CreateApprovalRuleTemplate.1::cancel",
        "create_custom::answer.1::lose",
        "update_rollback_lagging::codecommit.UpdateApprovalRuleTemplateContent.1::lose_response::redeliver",
    ];
    passes_the_sweep(&["-p", "approval-rule-template"], &cases);
}

/// The whole sweep takes minutes, so this runs each operation in one world.
#[test]
fn assignment_group_passes() {
    let cases = [
        ("create_lagging", "sso.CreateAccountAssignment.1::kill_after::give_up"),
        ("update_lagging", "sso.DeleteAccountAssignment.1::lose_response::redeliver"),
        ("delete", "sso.DeleteAccountAssignment.1::kill_before::give_up"),
    ];
    for (scenario, case) in cases {
        let arguments = ["-p", "assignment-group", "--case", &format!("inputs_1::{scenario}")];
        passes_the_sweep(&arguments, &[&format!("{scenario}::{case}")]);
    }
}

#[test]
fn a_naive_handler_fails_once_for_each_cause_and_the_printed_command_replays_it() {
    let printed = run(&["test", "--crash", "-p", "naive", "--case", "inputs_1::create"], 1);
    // It made nothing yet, so this one does no harm.
    assert!(printed.contains("PASS inputs_1::create::store.CreateTable.1::kill_before::redeliver\n"), "{printed}");
    let count = |start: &str| printed.lines().filter(|line| line.starts_with(start)).count();
    let causes = count("error[");
    assert!(count("FAIL ") > 2 * causes && (1..=4).contains(&causes), "{printed}");
    assert_eq!((count("  replay: "), count(" help: ")), (causes, causes));

    let command = printed.lines().find_map(|line| line.strip_prefix("  replay: cargo ")).unwrap();
    assert!(run(&command.split(' ').collect::<Vec<_>>(), 1).contains("0 passed, 1 failed, 0 skipped"));

    let case = "inputs_1::create::store.PutItem.1::kill_before::redeliver";
    let replayed = run(&["test", "--crash", "-p", "naive", "--case", case], 1);
    for text in [
        &format!("FAIL {case}"),
        "leaked: ",
        "-> codecommit:CreateApprovalRuleTemplate 200",
        "-> dynamodb:PutItem no answer (context store) <== FAULT: killed before the call",
        "CREATE FAILED AlreadyExists",
        "Give the type a proof",
    ] {
        assert!(replayed.contains(text), "no {text:?} in:\n{replayed}");
    }
}

#[test]
fn a_case_that_does_not_exist_is_a_wrong_call() {
    let case = "inputs_1::create::store.PutItem.9::kill_before::redeliver";
    assert!(run(&["test", "--crash", "-p", "naive", "--case", case], 2).contains("there is no case"));
}
