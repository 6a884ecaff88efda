//! Which cases follow from a rehearsal.

use super::{
    case::{Case, Disturbance, Intruder, Mishap, Point, Scenario, Sequel, World},
    stage::Findings,
};
use crate::{ContextKind, Handler};

/// How many cases with two faults each scenario gets in each world, and the seed that picks them.
const SECOND_FAULTS: usize = 8;
const SEED: u64 = 1;
/// Later callbacks only poll.
const CANCELLED_CALLBACKS: usize = 3;

/// `wants_a_name` says whether the operation gives its resource a name that someone else could take first.
pub(super) fn variations(rehearsal: &Case, findings: &Findings, handler: &Handler, wants_a_name: bool) -> Vec<Case> {
    let Case { scenario, world, .. } = *rehearsal;
    let case = |disturbance, sequel| Case { disturbance, sequel, ..*rehearsal };
    let mut cases = Vec::new();

    for point in &findings.points {
        for (mishap, sequel) in faults(rehearsal, point) {
            cases.push(case(Disturbance::Fault { point: point.clone(), mishap, second: None }, sequel));
        }
        for intruder in intruders(rehearsal, handler, point, wants_a_name) {
            cases.push(case(Disturbance::Intrusion { point: point.clone(), intruder }, Sequel::Redeliver));
        }
    }
    if world == World::Custom && !findings.points.is_empty() {
        cases.push(case(Disturbance::LoseAnswer, Sequel::Redeliver));
    }
    if !scenario.is_rollback() {
        for answers in 1..=findings.callbacks.min(CANCELLED_CALLBACKS) {
            cases.push(case(Disturbance::Cancel { answers }, Sequel::GiveUp));
        }
    }

    let mut rng = fastrand::Rng::with_seed(SEED + scenario as u64 * 10 + world as u64);
    for _ in 0..SECOND_FAULTS {
        let Some(point) = rng.choice(&findings.points).cloned() else { break };
        let [mishap, second] = [(); 2].map(|()| Mishap::ALL[rng.usize(..Mishap::ALL.len())]);
        let second = Some((rng.usize(1..=findings.points.len()), second));
        let sequel = if rng.bool() || scenario.is_rollback() { Sequel::Redeliver } else { Sequel::GiveUp };
        let drawn = case(Disturbance::Fault { point, mishap, second }, sequel);
        if cases.iter().all(|other| other.to_string() != drawn.to_string()) {
            cases.push(drawn);
        }
    }
    cases
}

/// A tidy world has every fault at every call. The others repeat those that lag or the protocol can bear on.
fn faults(rehearsal: &Case, point: &Point) -> Vec<(Mishap, Sequel)> {
    let mishaps: &[Mishap] = match rehearsal.world {
        World::Tidy if !rehearsal.scenario.is_rollback() => &Mishap::ALL,
        _ if point.only_reads_the_store() => &[],
        World::Tidy if point.is_in_store() => &[Mishap::KillAfter],
        World::Custom if point.is_in_store() && rehearsal.scenario == Scenario::Create => &[Mishap::KillAfter],
        World::Lagging | World::Custom if point.is_in_store() => &[],
        _ => &[Mishap::KillAfter, Mishap::LoseResponse, Mishap::Throttle],
    };
    // Nothing undoes a rollback, so it is always taken to its end.
    let sequels: &[Sequel] = if rehearsal.scenario.is_rollback() { &[Sequel::Redeliver] } else { &Sequel::ALL };
    mishaps.iter().flat_map(|mishap| sequels.iter().map(|sequel| (*mishap, *sequel))).collect()
}

fn intruders(rehearsal: &Case, handler: &Handler, point: &Point, wants_a_name: bool) -> Vec<Intruder> {
    if point.only_reads_the_store() {
        return Vec::new();
    }
    // What exists only as a record cannot be made without one.
    let has_strangers = handler.context != ContextKind::Truth && wants_a_name && !point.is_in_store();
    let stranger = has_strangers.then_some(Intruder::Stranger);
    let rival = (rehearsal.world == World::Tidy || !point.is_in_store()).then_some(Intruder::Rival);
    let cancellation = (rehearsal.world == World::Custom).then_some(Intruder::Cancellation);
    let intruders = match rehearsal.scenario {
        Scenario::Create => vec![stranger, rival, cancellation],
        Scenario::Update => vec![stranger],
        Scenario::Delete => vec![rival],
        Scenario::CreateTaken | Scenario::CreateRollback | Scenario::UpdateRollback => vec![],
    };
    intruders.into_iter().flatten().collect()
}
