//! A rollout's status and events, from its plan.

use std::collections::BTreeSet;

use crate::api::{
    Blocker, ClusterStackRollout, ConditionType, RolloutTarget, WavePhase, WaveStatus,
};
use crate::controller::runtime::Report;
use crate::event::Event;
use crate::key::Key;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::rollout::{ClusterState, Fleet, Member, Plan, Progress};
use crate::text::enumerate;

const MAX_BLOCKERS: usize = 20;
const MAX_MOVING: usize = 100;
/// The blockers that only repeat a ClusterAddon's conditions. A cluster that is coming up has one too.
const SHOWN_BY_THE_CLUSTER: [Reason; 3] = [
    Reason::ClusterUnreachable,
    Reason::NotReported,
    Reason::Unhealthy,
];

pub fn news(fleet: &Fleet, before: &Progress, after: &Progress) -> Vec<Event> {
    let is_new = before.target != after.target;
    let target = format!("{} at revision {}", after.release, after.target);
    let names = fleet.policy.waves.iter().map(|wave| &wave.name);
    let passed = names.filter(|it| after.has_passed(it) && (is_new || !before.has_passed(it)));
    let passed = passed
        .map(|it| Event::normal(Reason::WavePassed, format!("wave {it} has proven {target}")));
    let aimed = is_new.then(|| Event::normal(Reason::NewTarget, format!("the target is {target}")));
    aimed.into_iter().chain(passed).collect()
}

/// The warning for the clusters that were written ahead of their wave, and are not `known` yet.
pub fn jumps(fleet: &Fleet, plan: &Plan, known: &mut BTreeSet<Key>) -> Option<Event> {
    let jumped =
        (fleet.members.iter()).filter(|it| fleet.ahead_of_wave(it, &plan.progress).is_some());
    let before = std::mem::replace(known, jumped.map(|it| it.key.clone()).collect());
    let new = enumerate(known.difference(&before), ", ");
    (!new.is_empty()).then(|| {
        let message = format!("someone has written Cluster {new} before its wave had cleared that");
        Event::warning(Reason::AheadOfWave, message)
    })
}

/// Takes the plan into the report, and returns whether the rollout is done.
pub fn describe(
    report: &mut Report<ClusterStackRollout>,
    fleet: &Fleet,
    plan: &Plan,
) -> Result<(), Problem> {
    let (status, conditions) = (&mut report.status, &mut report.conditions);
    status.target = Some(RolloutTarget {
        release: plan.progress.release.clone(),
        revision: plan.progress.target.clone(),
    });
    status.waves = (0..plan.phases.len())
        .map(|it| wave_status(fleet, plan, it))
        .collect();
    status.clusters = status.waves.iter().map(|it| it.clusters).sum();
    status.updated = status.waves.iter().map(|it| it.updated).sum();
    status.ahead = status.waves.iter().map(|it| it.ahead).sum();
    status.moving = moving(fleet, plan);
    status.blockers = blockers(fleet, plan);
    let unnamed = status
        .blockers
        .split_off(status.blockers.len().min(MAX_BLOCKERS));
    let unnamed = unnamed
        .iter()
        .filter(|it| !SHOWN_BY_THE_CLUSTER.contains(&Reason::parse(&it.reason)));
    status.more_blockers = unnamed.count().try_into().unwrap_or(u32::MAX);
    let is_done = plan.states.iter().all(ClusterState::is_settled);
    let current =
        (status.waves.iter().enumerate()).find(|(_, it)| !is_done && it.phase != WavePhase::Passed);
    status.wave = current.map(|(_, it)| it.name.clone());

    let empty = (status.waves.iter()).filter(|it| it.clusters == 0);
    let empty =
        empty.map(|it| format!("wave {} selects no Cluster, so it proves nothing", it.name));
    let all = fleet.members.iter().zip(&plan.states);
    let ahead = all.filter(|(_, state)| **state == ClusterState::Ahead);
    let ahead = ahead.map(|(it, _)| {
        format!(
            "Cluster {} has a later release, so it keeps its revision and settings unless spec.allowRollback is set",
            it.key
        )
    });
    conditions.set_warnings(empty.chain(ahead));
    let is_under_way = (status.waves.iter()).any(|it| it.moving + it.soaking > 0);
    let unrestored = fleet
        .members
        .iter()
        .filter_map(|it| Some(format!("Cluster {}: {}", it.key, it.revert_failure()?)));
    let unrestored = enumerate(unrestored, "; ");
    let result = match (plan.progress.failure(), current) {
        (Some(why), _) if !unrestored.is_empty() => {
            let message = format!(
                "{why}; and the revert has failed for {unrestored}; mend that by hand, or change the target"
            );
            Err(Problem::stall(Reason::RevertFailed, message))
        }
        (Some(why), _) if plan.progress.is_only_late() => {
            let message = format!(
                "{why}; the rollout goes on by itself once the machines have arrived and the step has finished; if they never will, change the target, or run `clusterstack rollout retry {}`",
                fleet.rollout.name()
            );
            Err(Problem::stall(Reason::RolloutFailed, message))
        }
        (Some(why), _) => {
            let message = format!(
                "{why}; change the target, or run `clusterstack rollout retry {}`",
                fleet.rollout.name()
            );
            Err(Problem::stall(Reason::RolloutFailed, message))
        }
        _ if is_done => Ok(()),
        // Its update was called off, so no target has failed and other clusters go on.
        _ if !unrestored.is_empty() => Err(Problem::wait(
            Reason::RevertFailed,
            format!("the revert has failed for {unrestored}"),
        )),
        _ if fleet.is_suspended => Err(Problem::wait(
            Reason::RolloutSuspended,
            "spec.suspend is set",
        )),
        (None, Some((index, wave))) => Err(waiting(fleet, plan, index, wave)),
        (None, None) => {
            let message = format!(
                "every wave has passed, without {}",
                named(fleet, plan, None)
            );
            Err(Problem::wait(Reason::ClustersLeftOut, message))
        }
    };
    let done = Problem::wait(Reason::RolloutComplete, "no cluster has to move");
    let halt = result.as_ref().err().unwrap_or(&done);
    let is_stalled = plan.progress.failure().is_some();
    conditions.set(
        ConditionType::Progressing,
        (is_stalled || !is_under_way).then_some(halt),
    );
    result
}

fn waiting(fleet: &Fleet, plan: &Plan, index: usize, wave: &WaveStatus) -> Problem {
    let (name, release) = (&wave.name, &plan.progress.release);
    let (reason, what) = match wave.phase {
        WavePhase::AwaitingApproval
            if fleet.is_approved(&fleet.policy.waves[index], &plan.progress) =>
        {
            (
                Reason::AwaitingApproval,
                format!(
                    "needs a new approval, since changed labels would remove a chart; see status.blockers, and run `clusterstack rollout approve {} {name}`",
                    fleet.rollout.name()
                ),
            )
        }
        WavePhase::AwaitingApproval => (
            Reason::AwaitingApproval,
            format!(
                "needs an approval for {release}; run `clusterstack rollout approve {} {name}`",
                fleet.rollout.name()
            ),
        ),
        WavePhase::AwaitingCommit => {
            let own = fleet.members.iter().filter(|it| it.wave == index);
            let awaiting = own.filter(|it| fleet.awaits_commit(it)).map(|it| it.key);
            (
                Reason::AwaitingCommit,
                format!(
                    "waits for someone to write Cluster {}; `clusterstack rollout next {}` says what",
                    enumerate(awaiting, ", "),
                    fleet.rollout.name()
                ),
            )
        }
        WavePhase::OutsideWindow => (
            Reason::OutsideWindow,
            "waits for the window of its clusters".into(),
        ),
        WavePhase::Soaking => (
            Reason::Soaking,
            format!("has {release}, and must stay healthy"),
        ),
        WavePhase::Blocked => (
            Reason::WaveBlocked,
            format!(
                "cannot pass, because of {}",
                named(fleet, plan, Some(index))
            ),
        ),
        _ => (Reason::RollingOut, format!("is moving to {release}")),
    };
    Problem::wait(reason, format!("wave {name} {what}"))
}

/// The clusters that are in the way, with their reasons.
fn named(fleet: &Fleet, plan: &Plan, wave: Option<usize>) -> String {
    let all = fleet.members.iter().zip(&plan.states);
    let own = all.filter(|(member, _)| wave.is_none_or(|it| it == member.wave));
    let told = own.filter_map(|(member, state)| {
        let reason = match state {
            ClusterState::Ahead if wave.is_some() => {
                "it has a later release, so it proves nothing".into()
            }
            _ => state.problem()?.reason.to_string(),
        };
        Some(format!("Cluster {} ({reason})", member.key))
    });
    Some(enumerate(told, ", "))
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| "clusters that are held or paused".into())
}

fn wave_status(fleet: &Fleet, plan: &Plan, index: usize) -> WaveStatus {
    let count = |test: fn(&ClusterState) -> bool| {
        let all = fleet.members.iter().zip(&plan.states);
        let found = all.filter(|(member, state)| member.wave == index && test(state));
        found.count().try_into().unwrap_or(u32::MAX)
    };
    WaveStatus {
        name: fleet.policy.waves[index].name.clone(),
        phase: plan.phases[index],
        clusters: count(|_| true),
        updated: count(ClusterState::is_at_target),
        ahead: count(|it| *it == ClusterState::Ahead),
        moving: count(|it| matches!(it, ClusterState::Moving)),
        soaking: count(|it| *it == ClusterState::Soaking),
        failed: count(|it| matches!(it, ClusterState::Failed(_))),
        skipped: count(|it| matches!(it, ClusterState::Skipped(_))),
    }
}

fn moving(fleet: &Fleet, plan: &Plan) -> Vec<String> {
    let in_state = |wanted| {
        let all = fleet.members.iter().zip(&plan.states);
        (all.filter(move |(_, state)| **state == wanted)).map(|(member, _)| member.key.to_string())
    };
    let all = in_state(ClusterState::Moving).chain(in_state(ClusterState::Soaking));
    all.take(MAX_MOVING).collect()
}

fn blockers(fleet: &Fleet, plan: &Plan) -> Vec<Blocker> {
    let rank = |(member, state): &(&Member, &ClusterState)| match state {
        ClusterState::Failed(_) => (0, member.wave),
        ClusterState::Awaited(_) => (1, member.wave),
        _ if member.is_paused && state.is_outstanding() => (1, member.wave),
        _ if fleet.ahead_of_wave(member, &plan.progress).is_some() => (1, member.wave),
        _ => (2, member.wave),
    };
    let mut all: Vec<_> = fleet.members.iter().zip(&plan.states).collect();
    all.sort_by_key(rank);
    let blocker = |(member, state): (&Member, &ClusterState)| {
        // A cluster that is paused or loses its shard during its update keeps its place.
        let paused = || {
            member.obstacle().filter(|it| {
                state.is_outstanding()
                    && [Reason::ClusterPaused, Reason::NotManaged].contains(&it.reason)
            })
        };
        let problem = (member.revert_failure().or_else(|| state.problem())).or_else(paused);
        let problem = match (fleet.ahead_of_wave(member, &plan.progress), problem) {
            (Some(jump), Some(other)) if other.next == Next::Wait && other != jump => {
                Problem::wait(
                    Reason::AheadOfWave,
                    format!("{jump}; {}: {other}", other.reason),
                )
            }
            (jump, other) => other.or(jump)?,
        };
        Some(Blocker {
            cluster: member.key.to_string(),
            wave: fleet.policy.waves[member.wave].name.clone(),
            reason: problem.reason.to_string(),
            message: problem.message,
        })
    };
    all.into_iter().filter_map(blocker).collect()
}
