//! Turns the result of running the plan into revision history and status. Nothing here does I/O.

use std::time::Duration;

use jiff::Timestamp;

use super::observations::{Observations, SyncState};
use super::pod_watch::Streak;
use super::summary::{self, Assessment, Problems, Timing};
use super::warnings::warnings;
use crate::addon::apply::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::state::HookOutcome;
use crate::addon::{Cache, Phase, Request, State, SyncMode};
use crate::api::RevisionOutcome;
use crate::cluster::{Entry, ObjectId};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::tailor::EffectiveSettings;

/// How the warning begins that says what an update still waits for.
pub const LACKS_PROOF: &str = "the rollout's update lacks proof: ";

/// The result of one pass through the plan.
pub struct Walked {
    pub problems: Problems,
    /// Whether the cluster's APIs changed during the pass, so that an earlier chart may now render
    /// differently.
    pub has_new_apis: bool,
    pub findings: Findings,
}

/// What an update has found, other than problems.
#[derive(Default)]
pub struct Findings {
    /// None if there is nothing that has to be stable.
    pub streak: Option<Streak>,
    /// The changes that no pod will prove.
    pub unproven: Vec<String>,
}

/// Records the target revision's progress. A revert is complete only once the cluster is healthy.
pub fn conclude(
    problems: &mut Problems,
    mode: &SyncMode,
    observations: &Observations,
    state: &mut State,
) {
    let now = Timestamp::now();
    if state.revert.is_some() {
        let is_workload = |id: &ObjectId| {
            id.group == "apps" && state.charts.values().any(|it| it.objects.contains(id))
        };
        let are_running = observations.unhealthy_among(state, is_workload).is_none();
        let is_idle = problems
            .applying
            .iter()
            .all(|it| it.reason == Reason::ObjectRejected || it.reason == Reason::ImmutableField);
        if let Some(revert) = &mut state.revert {
            revert.idle_since = is_idle.then(|| revert.idle_since.unwrap_or(now));
            revert.calm_since = (is_idle && are_running).then(|| revert.calm_since.unwrap_or(now));
        }
        let unhealthy =
            || first_unhealthy(observations, state, |_| true, problems.pods.clone(), now);
        let lack = problems.blocker().or_else(unhealthy);
        problems.revert = state.judge_revert(lack.as_ref(), mode, now).err();
    }
    let outcome = match problems.outcome() {
        _ if problems.revert.is_some() => RevisionOutcome::Failed,
        RevisionOutcome::Succeeded if state.revert.is_some() => RevisionOutcome::Progressing,
        outcome => outcome,
    };
    state.conclude(outcome, now);
}

pub fn assessment(
    request: &Request,
    effective: &EffectiveSettings,
    plan: &Plan,
    Walked {
        problems,
        has_new_apis,
        findings: Findings { streak, unproven },
    }: &Walked,
    writer: &Writer,
    is_watched: bool,
    cache: &mut Cache,
) -> Assessment {
    let (state, observations) = (&writer.store.state, &writer.observations);
    let mut hooks = state.charts.values().flat_map(|chart| &chart.hooks);
    // Skip overdue renewals: this reconcile has already failed to render those charts.
    let (now, renders) = (Timestamp::now(), cache.applied.values());
    let renewals = renders.chain(cache.held.values()).map(|it| it.until);
    let renewal = renewals.filter(|until| *until > now).min();
    let timing = Timing {
        is_awaiting: problems.waiting.is_some()
            || problems.proof.is_some()
            || problems.pods.is_some()
            || state.revert.is_some()
            || (problems.applying.iter()).any(|it| it.reason == Reason::WaitingForDeletion)
            || hooks.any(|record| record.outcome == HookOutcome::Running),
        is_unsettled: (!is_watched && observations.unhealthy(state).is_some())
            || observations.has_unwatched_trouble()
            || problems.control_plane.is_some(),
        idle_for: cache.idle_for(),
        ailing_for: (cache.pods.as_ref().map(|it| it.age()))
            .filter(|_| !observations.of_pods.is_empty()),
        drift_interval: request.services.settings.drift_interval,
        since_drift_check: (cache.checked.as_ref()).map_or(Duration::ZERO, |(at, _)| at.elapsed()),
        until_renewal: renewal.map(|at| now.duration_until(at).unsigned_abs()),
    };
    let (is_settled, sync_state) = (
        plan.progress().reached == Phase::Settled,
        observations.sync_state(state),
    );
    let is_done = is_settled && !timing.is_awaiting && problems.all().is_empty();
    cache.settled_on = is_done.then(|| request.intent(effective));
    let may_rest = is_done
        && is_watched
        && !timing.is_unsettled
        && timing
            .ailing_for
            .is_none_or(|it| it >= timing.drift_interval)
        && !has_new_apis
        && matches!(sync_state, SyncState::InSync | SyncState::Off)
        && state.lately_pruned(now).next().is_none();
    let mode = &request.goal.mode;
    let counts = |id: &ObjectId| counts_toward(mode, plan, state, cache, id);
    let unhealthy = first_unhealthy(observations, state, counts, None, now);
    let blocker = blocker(mode, problems, unhealthy, state.revert.is_some());
    let lack = (problems.proof.iter()).map(|it| format!("{LACKS_PROOF}{it}"));
    let of_update = lack.chain(unproven.iter().cloned());
    let pending = (problems.pods.clone())
        .or_else(|| state.missing_copies())
        .or_else(|| not_installed(state));
    let unready = || {
        problems
            .all()
            .into_iter()
            .chain(observations.missing())
            .collect()
    };
    Assessment {
        rest: may_rest.then(|| timing.rest()),
        heeds_status: !is_settled
            || problems.control_plane.is_some()
            || request.outline.reads_control_plane
            || request.outline.reads_infra_cluster
            || request.outline.reads.touches(&["Cluster", "status"]),
        stage: plan.stage(),
        is_settled,
        unapplied: problems.all().into_iter().next(),
        waiting: problems.waiting.clone(),
        unhealthy: first_unhealthy(observations, state, |_| true, pending, now),
        is_changing: request.goal.demands.is_some() || writer.log.is_active,
        sync_state,
        resources: summary::resources(&writer.log, observations, state),
        warnings: of_update
            .chain(warnings(request, effective, plan, state, cache))
            .collect(),
        result: (problems.revert.clone()).map_or_else(|| Problem::combine(unready()), Err),
        blocker,
        streak: streak.clone(),
        has_arrived: state.evidence.as_ref().is_some_and(|it| it.is_late()),
        requeue_after: timing.requeue_after(),
    }
}

/// Whether the object's health says something about the goal. What a trial has not pruned yet does not.
pub fn counts_toward(
    mode: &SyncMode,
    plan: &Plan,
    state: &State,
    cache: &Cache,
    id: &ObjectId,
) -> bool {
    if !mode.is_trial() || !state.inventory.contains(id) {
        return true;
    }
    let mut charts =
        (plan.wanted().iter()).filter(|it| !mode.is_repair() || cache.applied.contains_key(**it));
    !state.abandoned_hooks.contains(id) && charts.any(|chart| state.is_rendered_by(&[chart], id))
}

/// What a rollout has to wait for, or to give up on.
fn blocker(
    mode: &SyncMode,
    problems: &Problems,
    unhealthy: Option<Problem>,
    is_reverting: bool,
) -> Option<Problem> {
    let (unapplied, lack) = (problems.blocker(), problems.proof.clone());
    let pods = problems.pods.clone().filter(|_| is_reverting);
    if *mode == SyncMode::Full {
        // Neither a problem of the operator's own nor a pod that is starting hides a failure.
        let (failed_check, lack) = match lack {
            Some(it) if it.reason == Reason::CheckFailed => (Some(it), None),
            lack => (None, lack),
        };
        return failed_check.or(unhealthy).or(unapplied).or(pods).or(lack);
    }
    // A step's wait is mostly for a workload, and would sit out that one's crash loop.
    let is_only_waiting = unapplied.is_some() && unapplied == problems.waiting;
    let failing = (unhealthy.clone()).filter(|it| is_only_waiting && it.next != Next::Wait);
    failing.or(unapplied).or(unhealthy).or(pods).or(lack)
}

/// Why the cluster is unhealthy: an object that `counts` selects, else `pending`, else an expired
/// CA.
fn first_unhealthy(
    observations: &Observations,
    state: &State,
    counts: impl Fn(&ObjectId) -> bool,
    pending: Option<Problem>,
    now: Timestamp,
) -> Option<Problem> {
    (observations.unhealthy_among(state, counts))
        .or(pending)
        .or_else(|| state.expired_authorities(now))
}

/// Keeps `Healthy` from being true until the target revision is applied, even if an earlier
/// revision still runs.
fn not_installed(state: &State) -> Option<Problem> {
    let message = if state.inventory.entries().any(Entry::is_applied) {
        "the target revision is not applied whole yet"
    } else {
        "no addon is applied yet"
    };
    (!state.history.is_at_target()).then(|| Problem::wait(Reason::NotInstalled, message))
}
