use std::fs;
use std::ops::Range;

use super::*;

const CREATE: &str = "CreateAccountAssignment";
const DELETE: &str = "DeleteAccountAssignment";
const BY_PAIR: &str = "ListAccountAssignments";
const BY_PRINCIPAL: &str = "ListAccountAssignmentsForPrincipal";
const OTHER_INSTANCE: &str = "arn:aws:sso:::instance/ssoins-2222222222222222";

/// Input that suits every write and listing.
pub(crate) fn grant(account: u64) -> Value {
    json!({
        "InstanceArn": "arn:aws:sso:::instance/ssoins-1111111111111111",
        "PermissionSetArn": "arn:aws:sso:::permissionSet/ssoins-1111111111111111/ps-1111111111111111",
        "PrincipalType": "GROUP",
        "PrincipalId": "0123456789-aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee",
        "TargetType": "AWS_ACCOUNT",
        "TargetId": format!("{account:012}"),
        "AccountId": format!("{account:012}"),
    })
}

fn with(mut input: Value, member: &str, value: impl Into<Value>) -> Value {
    input[member] = value.into();
    input
}

/// A reply, or a fault's code.
type Outcome = Result<Value, &'static str>;

struct Bench {
    service: SsoAdmin,
    millis: u64,
}

impl Bench {
    fn open(state_dir: Option<&Path>) -> Self {
        let service = SsoAdmin::open(state_dir).unwrap();
        Self { millis: service.last_change().as_millis() as u64, service }
    }

    fn holding(accounts: Range<u64>) -> Self {
        let mut bench = Self::open(None);
        accounts.for_each(|account| _ = bench.by_hand(CREATE, grant(account)));
        bench
    }

    fn call(&mut self, operation: &str, input: &Value, by_hand: bool) -> Outcome {
        let now = Duration::from_millis(self.millis);
        self.service.answer(&Call { operation, input, now, by_hand }).map_err(|fault| fault.code)
    }

    fn ask(&mut self, operation: &str, input: Value) -> Outcome {
        self.call(operation, &input, false)
    }

    fn by_hand(&mut self, operation: &str, input: Value) -> Value {
        self.call(operation, &input, true).unwrap()
    }

    /// Makes a request, and returns the input that describes it.
    fn start(&mut self, operation: &str, account: u64) -> Value {
        let kind = if operation == CREATE { "Creation" } else { "Deletion" };
        let status = &self.ask(operation, grant(account)).unwrap()[format!("AccountAssignment{kind}Status")];
        assert_eq!((&status["Status"], status.get("FailureReason")), (&json!("IN_PROGRESS"), None));
        with(grant(account), &format!("AccountAssignment{kind}RequestId"), status["RequestId"].clone())
    }

    fn status(&mut self, kind: &str, request: &Value) -> Value {
        let member = format!("AccountAssignment{kind}Status");
        self.ask(&format!("Describe{member}"), request.clone()).unwrap()[member].take()
    }

    fn live(&mut self) -> usize {
        self.by_hand("GetAllAssignments", json!({}))["AccountAssignments"].as_array().unwrap().len()
    }

    fn page_sizes(&mut self, operation: &str, member: &str, mut input: Value) -> Vec<usize> {
        let mut sizes = Vec::new();
        loop {
            let reply = self.ask(operation, input.clone()).unwrap();
            sizes.push(reply[member].as_array().unwrap().len());
            let Some(token) = reply.get("NextToken") else { return sizes };
            input["NextToken"] = token.clone();
        }
    }
}

#[test]
fn a_request_takes_half_a_second_and_holds_its_assignment_meanwhile() {
    let mut bench = Bench::open(None);
    let request = bench.start(CREATE, 1);
    bench.millis = 499;
    assert_eq!((bench.status("Creation", &request)["Status"].take(), bench.live()), (json!("IN_PROGRESS"), 0));
    assert_eq!(bench.ask(CREATE, grant(1)), Err("ConflictException"));
    assert_eq!(bench.ask(DELETE, grant(1)), Err("ConflictException"));
    bench.millis = 500;
    assert_eq!((bench.status("Creation", &request)["Status"].take(), bench.live()), (json!("SUCCEEDED"), 1));
    bench.start(DELETE, 1);
    assert_eq!(bench.live(), 1);
    bench.millis = 1000;
    assert_eq!(bench.live(), 0);
}

#[test]
fn granting_twice_succeeds_and_revoking_what_is_missing_fails() {
    let mut bench = Bench::holding(1..2);
    let (again, missing) = (bench.start(CREATE, 1), bench.start(DELETE, 2));
    bench.millis = 500;
    assert_eq!((bench.status("Creation", &again)["Status"].take(), bench.live()), (json!("SUCCEEDED"), 1));
    let status = bench.status("Deletion", &missing);
    assert_eq!(status["Status"], "FAILED");
    assert!(status["FailureReason"].as_str().unwrap().contains("not found"));
}

#[test]
fn a_request_is_known_only_by_its_own_kind_and_instance() {
    let mut bench = Bench::open(None);
    let request = bench.start(CREATE, 1);
    let id = request["AccountAssignmentCreationRequestId"].clone();
    let elsewhere = with(request, "InstanceArn", OTHER_INSTANCE);
    assert_eq!(bench.ask("DescribeAccountAssignmentCreationStatus", elsewhere), Err("ResourceNotFoundException"));
    let deletion = with(grant(1), "AccountAssignmentDeletionRequestId", id);
    assert_eq!(bench.ask("DescribeAccountAssignmentDeletionStatus", deletion), Err("ResourceNotFoundException"));
}

#[test]
fn the_bucket_holds_20_and_gains_20_a_second() {
    let mut bench = Bench::open(None);
    for (millis, allowed) in [(0, 20), (49, 0), (50, 1), (550, 10), (60_000, 20)] {
        bench.millis = millis;
        let throttled = (0..30).filter(|_| bench.ask(BY_PAIR, grant(1)) == Err("ThrottlingException")).count();
        assert_eq!(30 - throttled, allowed, "at {millis} ms");
    }
    assert_eq!(bench.by_hand("GetCounters", json!({}))["Throttled"], 150 - 51);
}

#[test]
fn ten_outstanding_creates_stop_only_a_clients_creates() {
    let mut bench = Bench::open(None);
    (0..10).for_each(|account| _ = bench.start(CREATE, account));
    assert_eq!(bench.ask(CREATE, grant(10)), Err("ThrottlingException"));
    bench.start(DELETE, 11);
    assert_eq!(bench.by_hand(CREATE, grant(0))["AccountAssignmentCreationStatus"]["Status"], "SUCCEEDED");
    bench.millis = 500;
    bench.start(CREATE, 10);
    assert_eq!(bench.by_hand("GetCounters", json!({})), json!({"Throttled": 1, "MostOutstanding": 11}));
}

#[test]
fn assignments_are_filtered_and_paged() {
    let mut bench = Bench::holding(0..200);
    bench.by_hand(CREATE, with(grant(7), "PrincipalType", "USER"));
    bench.by_hand(CREATE, with(grant(7), "InstanceArn", OTHER_INSTANCE));
    let mut sizes = |operation, input| bench.page_sizes(operation, "AccountAssignments", input);
    assert_eq!(sizes(BY_PRINCIPAL, grant(0)), [100, 100]);
    assert_eq!(sizes(BY_PRINCIPAL, with(grant(0), "Filter", json!({"AccountId": "000000000007"}))), [1]);
    assert_eq!(sizes(BY_PAIR, with(grant(7), "MaxResults", 1)), [1, 1]);
    assert_eq!(sizes(BY_PAIR, grant(200)), [0]);

    let next = with(grant(0), "NextToken", bench.ask(BY_PRINCIPAL, grant(0)).unwrap()["NextToken"].take());
    bench.by_hand(DELETE, grant(0));
    assert_eq!(bench.ask(BY_PRINCIPAL, next.clone()).unwrap()["AccountAssignments"][0]["AccountId"], "000000000100");
    assert_eq!(bench.ask(BY_PAIR, next), Err("ValidationException"));
}

#[test]
fn requests_are_filtered_and_paged() {
    let mut bench = Bench::holding(0..150);
    bench.start(CREATE, 150);
    bench.start(DELETE, 0);
    bench.by_hand(DELETE, grant(999));
    for (kind, status, expected) in [
        ("Creation", None, &[100, 51][..]),
        ("Creation", Some("SUCCEEDED"), &[100, 50]),
        ("Creation", Some("IN_PROGRESS"), &[1]),
        ("Creation", Some("FAILED"), &[0]),
        ("Deletion", None, &[2]),
        ("Deletion", Some("FAILED"), &[1]),
    ] {
        let operation = format!("ListAccountAssignment{kind}Status");
        let input = with(grant(0), "Filter", json!({"Status": status}));
        let sizes = bench.page_sizes(&operation, &format!("AccountAssignments{kind}Status"), input);
        assert_eq!(sizes, expected, "{kind} {status:?}");
    }
}

#[test]
fn input_outside_the_model_is_refused() {
    let mut bench = Bench::open(None);
    let joined = format!("{OTHER_INSTANCE}|{}", grant(1)["PermissionSetArn"].as_str().unwrap());
    for (operation, member, value) in [
        (CREATE, "InstanceArn", Value::Null),
        (CREATE, "PermissionSetArn", json!(joined)),
        (CREATE, "TargetId", json!("1234567890123")),
        (CREATE, "TargetType", json!("AWS_OU")),
        (DELETE, "PrincipalType", json!("USERS")),
        (DELETE, "PrincipalId", json!("admins")),
        (BY_PAIR, "MaxResults", json!(0)),
        (BY_PAIR, "MaxResults", json!(101)),
        (BY_PAIR, "NextToken", json!("more")),
        (BY_PRINCIPAL, "Filter", json!({"AccountId": "1"})),
    ] {
        assert_eq!(bench.ask(operation, with(grant(1), member, value)), Err("ValidationException"), "{member}");
    }
}

#[test]
fn controls_bind_clients_until_undone_and_are_out_of_their_reach() {
    let mut bench = Bench::open(None);
    assert_eq!(bench.ask("DenyPrincipalListing", json!({})), Err("UnknownOperationException"));
    bench.by_hand("DenyPrincipalListing", json!({}));
    assert_eq!(bench.ask(BY_PRINCIPAL, grant(1)), Err("AccessDeniedException"));
    bench.by_hand("DenyPrincipalListing", json!({"Denied": false}));
    assert!(bench.ask(BY_PRINCIPAL, grant(1)).is_ok());

    bench.by_hand("ConflictNextWrites", json!({"Count": 2}));
    assert_eq!(bench.ask(CREATE, grant(1)), Err("ConflictException"));
    assert_eq!(bench.ask(DELETE, grant(2)), Err("ConflictException"));

    bench.by_hand("FailGrants", with(grant(1), "Reason", "suspended"));
    let request = bench.start(CREATE, 1);
    bench.start(CREATE, 2);
    bench.millis = 500;
    let status = bench.status("Creation", &request);
    assert_eq!((&status["Status"], &status["FailureReason"], bench.live()), (&json!("FAILED"), &json!("suspended"), 1));
    bench.by_hand("FailGrants", grant(1));
    bench.start(CREATE, 1);
    bench.millis = 1000;
    assert_eq!(bench.live(), 2);
}

#[test]
fn state_lasts_through_a_write_that_was_cut_short() {
    let dir = tempfile::tempdir().unwrap();
    let mut bench = Bench::open(Some(dir.path()));
    let done = bench.start(CREATE, 1);
    bench.millis = 600;
    let pending = bench.start(CREATE, 2);
    drop(bench);
    let journal = dir.path().join("ssoadmin/journal.jsonl");
    fs::write(&journal, fs::read_to_string(&journal).unwrap() + r#"{"Subm"#).unwrap();

    let mut bench = Bench::open(Some(dir.path()));
    assert_eq!(bench.millis, 600);
    assert_eq!(bench.status("Creation", &done)["Status"], "SUCCEEDED");
    assert_eq!(bench.status("Creation", &pending)["Status"], "IN_PROGRESS");
    bench.millis = 1100;
    assert_eq!(bench.live(), 2);
    drop(bench);
    assert_eq!(Bench::open(Some(dir.path())).live(), 2);

    fs::write(&journal, "damaged\n").unwrap();
    assert!(SsoAdmin::open(Some(dir.path())).err().unwrap().to_string().contains("journal.jsonl"));
}
