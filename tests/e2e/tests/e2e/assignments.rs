//! `assignment-group`, against the SSO admin stand-in.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use cfn_resource_schema::Action::{self, Create, Delete, List, Read, Update};
use cfn_resource_testkit::{Contexts, Driver, Fault, Host};
use serde_json::{Value, json};
use stand_ins::Server;

use crate::common::{answer, cfn, host, operate, succeed, with};

const INSTANCE: &str = "arn:aws:sso:::instance/ssoins-0123456789abcdef";
const PRINCIPAL: &str = "01234567-89ab-cdef-0123-456789abcdef";
const GRANT: &str = "CreateAccountAssignment";
const REVOKE: &str = "DeleteAccountAssignment";

fn arn(set: u32) -> String {
    format!("arn:aws:sso:::permissionSet/ssoins-0123456789abcdef/ps-{set:016}")
}

fn target(accounts: impl IntoIterator<Item = u32>) -> Value {
    let ids: Vec<String> = accounts.into_iter().map(|account| format!("{account:012}")).collect();
    json!({ "TargetType": "AWS_ACCOUNT", "TargetIds": ids })
}

fn group(sets: Range<u32>, accounts: Range<u32>) -> Value {
    json!({
        "InstanceArn": INSTANCE,
        "PrincipalId": PRINCIPAL,
        "PrincipalType": "GROUP",
        "PermissionSets": sets.map(arn).collect::<Vec<_>>(),
        "Targets": [target(accounts)],
    })
}

fn pairs(sets: Range<u32>, accounts: Range<u32>) -> BTreeSet<(u32, u32)> {
    sets.flat_map(|set| accounts.clone().map(move |account| (set, account))).collect()
}

fn id_of(model: &Value) -> Value {
    json!({ "ResourceId": model["ResourceId"].as_str().unwrap() })
}

struct World {
    server: Server,
    host: Host,
}

impl World {
    async fn start() -> Self {
        let server = Server::start().await;
        Self { host: host("assignment-group", server.url()).await, server }
    }

    /// One world for each way of listing.
    async fn both() -> [Self; 2] {
        let denied = Self::start().await;
        denied.call("DenyPrincipalListing", json!({}));
        [Self::start().await, denied]
    }

    fn call(&self, operation: &str, input: Value) -> Value {
        self.server.call(&format!("SWBExternalService.{operation}"), input).unwrap()
    }

    fn by_hand(&self, operation: &str, set: u32, account: u32) {
        let principal = json!({ "InstanceArn": INSTANCE, "PrincipalId": PRINCIPAL, "PrincipalType": "GROUP" });
        let pair =
            json!({ "PermissionSetArn": arn(set), "TargetType": "AWS_ACCOUNT", "TargetId": format!("{account:012}") });
        self.call(operation, with(principal, pair));
    }

    fn live(&self) -> BTreeSet<(u32, u32)> {
        let number = |text: &Value| text.as_str().unwrap().rsplit('-').next().unwrap().parse().unwrap();
        let all = self.call("GetAllAssignments", json!({}));
        let all = all["AccountAssignments"].as_array().unwrap();
        all.iter().map(|it| (number(&it["PermissionSetArn"]), number(&it["AccountId"]))).collect()
    }

    /// The grants and revocations since the last time this was asked.
    fn writes(&self) -> Vec<String> {
        self.server.take_calls().into_iter().filter(|call| call == GRANT || call == REVOKE).collect()
    }

    async fn create(&self, model: Value) -> Value {
        id_of(&succeed(&self.host, Create, model).await)
    }

    async fn succeed(&self, action: Action, id: &Value, model: Value) -> Value {
        // The last operation's calls must not count against this one's rate.
        self.host.advance_clock(Duration::from_secs(1)).unwrap();
        succeed(&self.host, action, with(model, id.clone())).await
    }

    async fn read(&self, id: &Value) -> Value {
        self.succeed(Read, id, json!({})).await
    }

    async fn delete(&self, id: &Value) {
        self.succeed(Delete, id, json!({})).await;
    }

    async fn fail(&self, action: Action, model: Value, code: &str, message: &str) -> Value {
        let answer = answer(&self.host, action, model).await;
        assert_eq!(answer["errorCode"], code, "{answer}");
        assert!(answer["message"].as_str().unwrap().contains(message), "{answer}");
        answer
    }

    /// A Create that fails, and its rollback.
    async fn refuse(&self, model: Value, code: &str, message: &str) {
        let failure = self.fail(Create, model, code, message).await;
        succeed(&self.host, Delete, id_of(&failure["resourceModel"])).await;
    }

    /// Injects `fault` into the `nth` call of `operation`, counting from 1.
    fn fault_at(&self, operation: &'static str, nth: usize, fault: Fault) {
        let mut seen = 0;
        self.host.inject_faults(move |call| {
            seen += usize::from(call.operation == operation);
            (call.operation == operation && seen == nth).then(|| fault.clone())
        });
    }
}

fn reject(code: &str) -> Fault {
    Fault::Reject { status: 400, code: code.into() }
}

#[tokio::test]
async fn a_large_group_goes_out_in_batches_within_the_limits() {
    let world = World::start().await;
    let created = operate(&world.host, Create, group(0..20, 0..25)).await;
    let id = id_of(&created.conclusion().unwrap().json["resourceModel"]);
    assert_eq!(world.live(), pairs(0..20, 0..25));
    assert_eq!(world.writes().len(), 500);
    let grants =
        created.steps.iter().map(|step| step.invocation.calls.iter().filter(|it| it.operation == GRANT).count());
    assert_eq!(grants.max(), Some(10));
    assert!(created.steps.len() < 70, "{} invocations", created.steps.len());

    assert_eq!(world.read(&id).await, with(group(0..20, 0..25), id.clone()));
    world.delete(&id).await;
    assert_eq!(world.live(), BTreeSet::new());
    assert_eq!(world.call("GetCounters", json!({}))["MostOutstanding"], 10);
}

#[tokio::test]
async fn the_largest_group_can_be_recorded_once_and_read_in_time() {
    let world = World::start().await;
    pairs(0..20, 0..500).into_iter().for_each(|(set, account)| world.by_hand(GRANT, set, account));
    let folder = tempfile::tempdir().unwrap();
    let run = async |words: [&str; 2], model: Value| {
        let file = folder.path().join("model.json");
        std::fs::write(&file, model.to_string()).unwrap();
        let mut command = cfn(&words);
        command.arg(file).args(["-p", "assignment-group", "--endpoint-url", world.server.url(), "--state-dir"]);
        command.arg(folder.path().join("state"));
        let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    };
    let id = run(["context", "put"], group(0..20, 0..500)).await.unwrap();
    let key = json!({ "ResourceId": id.trim() });
    let read: Value = serde_json::from_str(&run(["invoke", "READ"], key.clone()).await.unwrap()).unwrap();
    assert_eq!(read["resourceModel"], with(group(0..20, 0..500), key));
    assert!(run(["context", "put"], group(0..1, 0..1)).await.unwrap_err().contains(id.trim()));
    assert!(run(["context", "put"], group(0..1, 500..501)).await.unwrap_err().contains("Targets"));
    assert_eq!(world.writes(), [""; 0]);
}

#[tokio::test]
async fn a_group_that_read_could_not_check_is_refused_before_any_grant() {
    let [allowed, denied] = World::both().await;
    allowed.refuse(group(0..20, 0..501), "ServiceLimitExceeded", "10020 assignments, and Read can check 10000").await;
    allowed.refuse(group(0..1, 0..2001), "ServiceLimitExceeded", "2000 accounts").await;
    denied.refuse(group(0..1, 0..301), "ServiceLimitExceeded", "Read can check 300").await;
    assert_eq!((allowed.writes(), denied.writes()), (vec![], vec![]));

    let id = denied.create(group(0..1, 0..1)).await;
    denied.fail(Update, with(group(0..1, 0..301), id.clone()), "ServiceLimitExceeded", "is denied").await;
    assert_eq!(denied.read(&id).await, with(group(0..1, 0..1), id));
}

#[tokio::test]
async fn only_a_denial_makes_read_go_pair_by_pair() {
    let world = World::start().await;
    let id = world.create(group(0..1, 0..1)).await;
    world.fault_at("ListAccountAssignmentsForPrincipal", 1, reject("ValidationException"));
    world.fail(Read, id, "InvalidRequest", "ValidationException").await;
}

#[tokio::test]
async fn throttling_and_conflicts_back_off_and_keep_the_progress() {
    let world = World::start().await;
    world.call("ConflictNextWrites", json!({ "Count": 12 }));
    let (mut calls, throttled) = (0, reject("ThrottlingException"));
    world.host.inject_faults(move |call| {
        let counts = !call.is_context_store && !call.operation.starts_with("List");
        calls += usize::from(counts);
        (counts && calls % 3 == 0).then(|| throttled.clone())
    });
    let id = world.create(group(0..3, 0..8)).await;
    assert_eq!((world.live(), world.writes().len()), (pairs(0..3, 0..8), 24 + 12));
    world.call("ConflictNextWrites", json!({ "Count": 12 }));
    world.delete(&id).await;
    assert_eq!((world.live(), world.writes().len()), (BTreeSet::new(), 24 + 12));
}

#[tokio::test]
async fn a_failed_grant_gives_its_reason_and_is_rolled_back() {
    let world = World::start().await;
    world.call("FailGrants", json!({ "AccountId": "000000000002", "Reason": "the account is suspended" }));
    world.refuse(group(0..2, 0..3), "GeneralServiceException", "000000000002: the account is suspended").await;
    assert_eq!(world.live(), BTreeSet::new());

    let id = world.create(group(0..2, 0..1)).await;
    world.fail(Update, with(group(0..2, 1..3), id.clone()), "GeneralServiceException", "suspended").await;
    assert_eq!(world.live(), pairs(0..2, 0..2));
    assert_eq!(world.read(&id).await, with(group(0..2, 0..1), id.clone()));
    world.succeed(Update, &id, group(0..2, 0..1)).await;
    assert_eq!(world.live(), pairs(0..2, 0..1));
}

#[tokio::test]
async fn update_grants_first_and_touches_only_the_difference() {
    for world in World::both().await {
        let id = world.create(group(0..3, 0..6)).await;
        world.writes();
        world.succeed(Update, &id, group(1..4, 3..9)).await;
        assert_eq!(world.writes(), [[GRANT; 12], [REVOKE; 12]].concat());
        assert_eq!(world.live(), pairs(1..4, 3..9));
        world.succeed(Update, &id, group(2..4, 3..9)).await;
        assert_eq!((world.writes(), world.live()), (vec![REVOKE.into(); 6], pairs(2..4, 3..9)));
    }
}

#[tokio::test]
async fn an_assignment_that_exists_is_refused_and_never_revoked() {
    for world in World::both().await {
        world.by_hand(GRANT, 1, 11);
        world.refuse(group(0..2, 0..12), "AlreadyExists", "000000000011").await;
        assert_eq!(world.writes(), [""; 0]);

        let id = world.create(group(0..1, 11..12)).await;
        world.fail(Update, with(group(0..2, 11..12), id.clone()), "AlreadyExists", &arn(1)).await;
        world.delete(&id).await;
        assert_eq!(world.live(), [(1, 11)].into());
    }
}

#[tokio::test]
async fn an_assignment_that_a_stranger_makes_meanwhile_is_never_revoked() {
    let world = std::sync::Arc::new(World::start().await);
    let stranger = std::sync::Arc::downgrade(&world);
    world.host.inject_faults(move |call| {
        if call.operation == GRANT {
            stranger.upgrade().unwrap().by_hand(GRANT, 1, 11);
        }
        None
    });
    world.refuse(group(0..2, 0..12), "AlreadyExists", "000000000011").await;
    assert_eq!(world.live(), [(1, 11)].into());
}

#[tokio::test]
async fn groups_share_an_assignment_and_the_last_to_let_go_revokes_it() {
    let world = World::start().await;
    let first = world.create(group(0..1, 0..2)).await;
    world.writes();
    let second = world.create(group(0..1, 1..3)).await;
    assert_eq!((world.writes(), world.live()), (vec![GRANT.into()], pairs(0..1, 0..3)));
    world.delete(&first).await;
    assert_eq!(world.live(), pairs(0..1, 1..3));
    world.delete(&second).await;
    assert_eq!(world.live(), BTreeSet::new());
}

#[tokio::test]
async fn two_racing_groups_both_get_the_assignments() {
    let world = World::start().await;
    let (first, second) = tokio::join!(world.create(group(0..2, 0..2)), world.create(group(0..2, 0..2)));
    world.delete(&first).await;
    assert_eq!(world.live(), pairs(0..2, 0..2));
    world.delete(&second).await;
    assert_eq!(world.live(), BTreeSet::new());
}

#[tokio::test]
async fn an_account_that_moves_between_groups_has_access_at_the_end_in_any_order_and_after_a_rollback() {
    for (order, rollback_order) in ["gain", "lose", "together"].into_iter().flat_map(|it| [(it, "gain"), (it, "lose")])
    {
        let world = World::start().await;
        let (left, right) = (world.create(group(0..1, 0..2)).await, world.create(group(0..1, 2..3)).await);
        world.host.set_lag(Duration::from_secs(5));
        let shift = async |order, (loser, less), (gainer, more)| {
            let (lose, gain) = (world.succeed(Update, loser, less), world.succeed(Update, gainer, more));
            match order {
                "gain" => drop((gain.await, lose.await)),
                "lose" => drop((lose.await, gain.await)),
                _ => drop(tokio::join!(lose, gain)),
            }
            assert_eq!(world.live(), pairs(0..1, 0..3), "{order}");
        };
        shift(order, (&left, group(0..1, 0..1)), (&right, group(0..1, 1..3))).await;
        shift(rollback_order, (&right, group(0..1, 2..3)), (&left, group(0..1, 0..2))).await;
        world.delete(&left).await;
        assert_eq!(world.live(), pairs(0..1, 2..3));
    }
}

#[tokio::test]
async fn a_delete_whose_properties_contradict_a_restored_record_fails_with_the_remedy() {
    for is_of_format_1 in [false, true] {
        let world = World::start().await;
        let driver = Driver::new(&world.host, None);
        let contexts = Contexts::new(&driver);
        let id = world.create(group(0..1, 0..1)).await;
        let mut export = contexts.list().await.unwrap().export();
        if is_of_format_1 {
            export = serde_json::from_str(&export.to_string().replace("inputs", "unheardOf")).unwrap();
        }
        world.succeed(Update, &id, group(0..1, 1..2)).await;
        world.create(group(0..1, 0..1)).await;
        contexts.restore(&contexts.list().await.unwrap(), &export).await.unwrap();

        world.fail(Delete, with(group(0..1, 1..2), id), "GeneralServiceException", "context restore").await;
        assert_eq!(world.live(), pairs(0..1, 0..2));
    }
}

#[tokio::test]
async fn drift_does_not_pass_for_an_old_record() {
    let world = World::start().await;
    let id = world.create(group(0..1, 0..2)).await;
    world.by_hand(REVOKE, 0, 1);
    world.succeed(Delete, &id, group(0..1, 0..2)).await;
    assert_eq!(world.live(), BTreeSet::new());
}

#[tokio::test]
async fn read_keeps_the_spelling_and_shows_drift_which_update_and_delete_see_through() {
    for world in World::both().await {
        let sets = json!([format!("{INSTANCE}|{}", arn(1)), arn(0), arn(1)]);
        let spelled = json!({ "PermissionSets": sets, "Targets": [target([2, 0]), target([1]), target([0])] });
        let model = with(group(0..0, 0..0), spelled);
        let id = world.create(model.clone()).await;
        assert_eq!(world.writes().len(), 6);
        assert_eq!(world.read(&id).await, with(model.clone(), id.clone()));

        world.by_hand(REVOKE, 1, 0);
        assert_eq!(world.read(&id).await["Targets"], json!([target([2]), target([1])]));
        world.succeed(Update, &id, model).await;
        assert_eq!((world.writes(), world.live()), (vec![GRANT.into()], pairs(0..2, 0..3)));

        world.by_hand(REVOKE, 1, 0);
        world.succeed(Update, &id, group(0..2, 1..3)).await;
        assert_eq!(world.live(), pairs(0..2, 1..3));
        world.by_hand(REVOKE, 1, 1);
        world.by_hand(GRANT, 1, 0);
        world.delete(&id).await;
        assert_eq!(world.live(), [(1, 0)].into());
    }
}

#[tokio::test]
async fn a_group_with_no_live_grant_still_exists() {
    let world = World::start().await;
    let id = world.create(group(0..1, 0..1)).await;
    world.by_hand(REVOKE, 0, 0);
    assert_eq!(world.read(&id).await["Targets"], json!([]));
    assert_eq!(answer(&world.host, List, json!({})).await["resourceModels"], json!([id]));
    world.delete(&id).await;
    assert_eq!(answer(&world.host, Read, id).await["errorCode"], "NotFound");
}

#[tokio::test]
async fn a_permission_set_of_another_instance_is_refused() {
    let world = World::start().await;
    let sets = json!({ "PermissionSets": [format!("{}|{}", INSTANCE.replace("0123", "4444"), arn(0))] });
    world.refuse(with(group(0..0, 0..1), sets), "InvalidRequest", "not of InstanceArn's instance").await;
}

#[tokio::test]
async fn a_grant_whose_answer_is_lost_is_not_made_again() {
    let world = World::start().await;
    world.fault_at(GRANT, 2, Fault::LoseResponse);
    let id = world.create(group(0..2, 0..2)).await;
    assert_eq!((world.writes().len(), world.live()), (4, pairs(0..2, 0..2)));
    world.fault_at(REVOKE, 2, Fault::LoseResponse);
    world.delete(&id).await;
    assert_eq!((world.writes().len(), world.live()), (4, BTreeSet::new()));
}

#[tokio::test]
async fn a_rollback_waits_for_grants_in_flight_whose_ids_were_never_saved() {
    let world = World::start().await;
    let mut has_granted = false;
    world.host.inject_faults(move |call| {
        let follows_grant = std::mem::replace(&mut has_granted, call.operation == GRANT);
        (follows_grant && call.is_context_store).then(|| reject("AccessDeniedException"))
    });
    world.refuse(group(0..2, 0..2), "AccessDenied", "cfn-resource-context").await;
    assert_eq!(world.writes(), [[GRANT; 4], [REVOKE; 4]].concat());
    assert_eq!(world.live(), BTreeSet::new());
}
