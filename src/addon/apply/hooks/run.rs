//! Running a chart's hooks in order, each once for an install, an upgrade or a revert.

use std::time::Duration;

use jiff::Timestamp;

use super::annotations::has_policy;
use super::job::{poll, start};
use crate::addon::Cache;
use crate::addon::apply::writer::Writer;
use crate::addon::request::Request;
use crate::addon::state::{HookOutcome, HookPhase, HookRecord, Operation, State};
use crate::addon::workload::unless_refused;
use crate::api::annotation::REQUESTED_AT;
use crate::cluster::{self, Completion, Desired, ObjectId, Resolved};
use crate::digest::digest;
use crate::problem::Problem;
use crate::reason::Reason;

/// One install, upgrade, revert or removal of a chart.
pub struct HookRun<'a> {
    chart: &'a str,
    /// Whether it is an install.
    pub is_new: bool,
    /// The hook phases before and after the objects are written.
    pub phases: [HookPhase; 2],
    /// Whether to wait for the hooks. A first install does not, since no pod can run yet.
    is_awaited: bool,
    /// Whether to skip the hooks, because the chart was adopted and its install hooks have already
    /// run.
    is_done: bool,
    /// The release's class name and the run number.
    run: (String, u64),
    /// When the state was created, and how many upgrades of the chart it has seen.
    epoch: (Option<Timestamp>, u64),
    reverts: Option<u64>,
    requested_at: Option<&'a String>,
    timeout: Duration,
}

impl<'a> HookRun<'a> {
    /// The run for the chart's last render.
    pub fn new(chart: &'a str, state: &State, request: &Request<'a>) -> Self {
        let (known, progress) = (&state.charts[chart], state.progress.as_ref());
        let is_awaited = !known.is_new
            || known.is_rolling_back
            || progress.is_some_and(|it| it.operation == Operation::Upgrade);
        // The Go operator has run no upgrade hooks. Helm has run all but those of a revert.
        let was_run_before = if known.is_from_helm() {
            !known.is_rolling_back
        } else {
            !is_awaited
        };
        Self {
            chart,
            is_new: known.is_new,
            phases: if known.is_rolling_back {
                [HookPhase::PreRollback, HookPhase::PostRollback]
            } else {
                [HookPhase::Pre, HookPhase::Post]
            },
            is_awaited,
            is_done: known.is_adopted && was_run_before,
            run: (request.outline.name.class_name(), known.run),
            epoch: (state.created, known.generated.upgrades()),
            reverts: state.reverts,
            requested_at: request.subject.requested_at,
            timeout: request.services.settings.hook_timeout,
        }
    }

    /// The run that removes the chart. It waits for each hook, but no longer than `timeout`.
    pub fn of_removal(
        chart: &'a str,
        state: &State,
        request: &Request<'a>,
        timeout: Duration,
    ) -> Self {
        Self {
            phases: [HookPhase::PreDelete, HookPhase::PostDelete],
            is_awaited: true,
            is_done: false,
            timeout,
            ..Self::new(chart, state, request)
        }
    }

    /// Whether each of the hooks has been started.
    pub fn has_run(&self, phase: HookPhase, hooks: &Resolved, state: &State) -> bool {
        let records = &state.charts[self.chart].hooks;
        let is_started = |hook: &Desired| {
            records
                .iter()
                .any(|it| it.id == hook.id && it.phase == phase)
        };
        self.is_done || hooks.objects.iter().all(is_started)
    }

    /// Starts the hooks in order. It fails for as long as one that is awaited has not succeeded.
    pub async fn run(
        &self,
        phase: HookPhase,
        hooks: &Resolved,
        writer: &mut Writer<'_>,
        cache: &mut Cache,
    ) -> Result<(), Problem> {
        if self.is_done {
            return Ok(());
        }
        writer.log.unresolved.extend_from_slice(&hooks.unresolved);
        cluster::check(&[], &hooks.unresolved)?;
        for hook in &hooks.objects {
            let attempt = self.attempt(hook, phase);
            // If hooks are not awaited, running one in a second phase would replace the object of
            // its first run.
            let is_it =
                |it: &HookRecord| it.id == hook.id && (it.phase == phase || !self.is_awaited);
            let find = |state: &State| {
                state.charts[self.chart]
                    .hooks
                    .iter()
                    .find(|it| is_it(it))
                    .cloned()
            };
            if self.must_start(
                find(&writer.store.state).as_ref(),
                phase,
                &attempt,
                Timestamp::now(),
            ) {
                let record = begin(hook, phase, attempt, writer).await?;
                cache.hook_versions.remove(&hook.id);
                let records = &mut writer.store.state.chart_mut(self.chart).hooks;
                records.retain(|record| !is_it(record));
                records.push(record);
                writer.store.save().await?;
            }
            if self.is_awaited {
                poll_running(self.chart, writer, cache).await?;
                find(&writer.store.state)
                    .map_or(Ok(()), |it| self.result_of(&it, Timestamp::now()))?;
            }
        }
        if self.is_awaited {
            clean_up(self.chart, true, writer).await?;
        }
        Ok(())
    }

    /// Identifies one attempt at a hook. A failed hook is retried when this digest changes. It is
    /// stored in the state and in an annotation, so changing it needs a migration.
    fn attempt(&self, hook: &Desired, phase: HookPhase) -> String {
        let attempt = digest(&(
            &self.run.0,
            self.run.1,
            phase,
            &hook.digest,
            self.requested_at,
        ));
        // A hook that was started under state format 1 keeps its digest.
        match (self.epoch, self.reverts) {
            ((None, 0), None) => attempt,
            (epoch, None) => digest(&(attempt, epoch)),
            (epoch, Some(reverts)) => digest(&(attempt, epoch, reverts)),
        }
    }

    fn must_start(
        &self,
        known: Option<&HookRecord>,
        phase: HookPhase,
        attempt: &str,
        now: Timestamp,
    ) -> bool {
        known.is_none_or(|record| {
            let is_lost = match record.outcome {
                HookOutcome::Running => self.is_awaited && self.is_overdue(record, now),
                HookOutcome::Succeeded => false,
                HookOutcome::Failed(_) => record.phase == phase,
            };
            is_lost && record.attempt != attempt
        })
    }

    fn is_overdue(&self, record: &HookRecord, now: Timestamp) -> bool {
        let age = now.duration_since(record.started);
        age.is_positive() && age.unsigned_abs() >= self.timeout
    }

    fn result_of(&self, record: &HookRecord, now: Timestamp) -> Result<(), Problem> {
        let (id, limit) = (&record.id, self.timeout);
        let advice = if record.phase.is_delete() {
            format!(
                "to run it again, set the annotation {REQUESTED_AT}; to go on without it, add the chart to spec.skipDeleteHooks"
            )
        } else {
            format!("to run it again, fix its values or set the annotation {REQUESTED_AT}")
        };
        Err(match &record.outcome {
            HookOutcome::Succeeded => return Ok(()),
            HookOutcome::Failed(why) => {
                Problem::stall(Reason::HookFailed, format!("the hook {id} {why}; {advice}"))
            }
            HookOutcome::Running if self.is_overdue(record, now) => Problem::stall(
                Reason::HookTimedOut,
                format!(
                    "the hook {id} has not finished within {limit:?} (--helm-hook-timeout); {advice}"
                ),
            ),
            HookOutcome::Running => Problem::wait(
                Reason::WaitingForHook,
                format!("waiting for the hook {id} to finish"),
            ),
        })
    }
}

/// Polls the hooks that nothing awaits, and follows the delete policies.
pub async fn follow(writer: &mut Writer<'_>, cache: &mut Cache) -> Result<(), Problem> {
    let charts: Vec<_> = writer.store.state.charts.keys().cloned().collect();
    for chart in charts {
        poll_running(&chart, writer, cache).await?;
        clean_up(&chart, cache.applied.contains_key(&chart), writer).await?;
    }
    Ok(())
}

async fn begin(
    hook: &Desired,
    phase: HookPhase,
    attempt: String,
    writer: &mut Writer<'_>,
) -> Result<HookRecord, Problem> {
    let resource_version = start(hook, &attempt, writer).await?;
    writer.observations.seen.remove(&hook.id);
    writer.log.is_active = true;
    Ok(HookRecord {
        id: hook.id.clone(),
        phase,
        attempt,
        started: Timestamp::now(),
        resource_version,
        outcome: HookOutcome::at_start(&hook.id),
        delete_on_success: has_policy(hook, "hook-succeeded"),
        delete_on_failure: has_policy(hook, "hook-failed"),
    })
}

/// A reconcile finds a hook pending at most once. If a second poll saw it end, the chart would
/// already be waiting for it, and no running hook would be left to bring the next reconcile.
async fn poll_running(
    chart: &str,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    for record in &mut writer.store.state.chart_mut(chart).hooks {
        let (id, attempt) = (&record.id, &record.attempt);
        if record.outcome != HookOutcome::Running || writer.log.pending_hooks.contains(attempt) {
            continue;
        }
        let since = (cache.hook_versions.get(id)).or(record.resource_version.as_ref());
        let polled = unless_refused(poll(&writer.workload, id, attempt, since).await)?;
        // If the hook cannot be read, the hook timeout ends the wait.
        let (completion, version) = polled.unwrap_or((Completion::Pending, None));
        cache
            .hook_versions
            .extend(version.map(|it| (id.clone(), it)));
        record.outcome = match completion {
            Completion::Pending => {
                writer.log.pending_hooks.insert(attempt.clone());
                continue;
            }
            Completion::Succeeded => HookOutcome::Succeeded,
            Completion::Failed(why) => HookOutcome::Failed(why),
        };
        cache.hook_versions.remove(id);
        writer.observations.seen.remove(id);
        writer.log.is_active = true;
    }
    Ok(())
}

/// The hooks to delete under their delete policy. Objects that a Job may need stay until all hooks
/// have started and succeeded.
fn due_for_deletion(records: &[HookRecord], all_started: bool) -> Vec<ObjectId> {
    let is_over = all_started
        && records
            .iter()
            .all(|it| it.outcome == HookOutcome::Succeeded);
    let due = records.iter().filter(|record| match record.outcome {
        HookOutcome::Running => false,
        HookOutcome::Succeeded => record.delete_on_success && (is_over || record.id.can_finish()),
        HookOutcome::Failed(_) => record.delete_on_failure,
    });
    due.map(|record| record.id.clone()).collect()
}

async fn clean_up(chart: &str, all_started: bool, writer: &mut Writer<'_>) -> Result<(), Problem> {
    let state = &writer.store.state;
    let due = due_for_deletion(&state.charts[chart].hooks, all_started);
    if due.is_empty() {
        return Ok(());
    }
    // The chart may have a plain object of the same name, which has taken its place.
    let entries = due.iter().filter_map(|id| state.inventory.get(id));
    let entries: Vec<_> = entries.filter(|entry| entry.is_hook).cloned().collect();
    let outcomes = writer.delete(&entries).await?;
    let is_left = |id: &ObjectId| {
        entries.iter().any(|entry| entry.id == *id)
            && !outcomes.iter().any(|it| it.id == *id && it.result.is_ok())
    };
    for record in &mut writer.store.state.chart_mut(chart).hooks {
        if due.contains(&record.id) && !is_left(&record.id) {
            (record.delete_on_success, record.delete_on_failure) = (false, false);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use HookOutcome::{Failed, Running, Succeeded};

    use super::*;

    fn record(kind: &str, outcome: HookOutcome) -> HookRecord {
        HookRecord {
            id: ObjectId {
                kind: kind.into(),
                ..ObjectId::default()
            },
            phase: HookPhase::Pre,
            attempt: "first".into(),
            started: Timestamp::UNIX_EPOCH,
            resource_version: None,
            outcome,
            delete_on_success: true,
            delete_on_failure: false,
        }
    }

    #[test]
    fn a_hook_runs_again_only_if_it_is_lost_and_something_has_changed() {
        let run = HookRun {
            phases: [HookPhase::Pre, HookPhase::Post],
            chart: "cni",
            is_new: false,
            is_awaited: true,
            is_done: false,
            run: (String::new(), 2),
            epoch: (None, 1),
            reverts: None,
            requested_at: None,
            timeout: Duration::from_secs(10),
        };
        for (outcome, attempt, age, expected) in [
            (Succeeded, "second", 99, false),
            (Failed(String::new()), "first", 0, false),
            (Failed(String::new()), "second", 0, true),
            (Running, "second", 9, false),
            (Running, "first", 10, false),
            (Running, "second", 10, true),
        ] {
            let (known, now) = (record("Pod", outcome), Timestamp::from_second(age).unwrap());
            assert_eq!(
                run.must_start(Some(&known), HookPhase::Pre, attempt, now),
                expected,
                "{known:?}"
            );
        }
    }

    #[test]
    fn what_a_hook_may_need_stays_until_the_last_has_succeeded() {
        let due = |last, all_started| {
            let records = [
                record("Secret", Succeeded),
                record("Pod", Succeeded),
                record("Pod", last),
            ];
            due_for_deletion(&records, all_started).len()
        };
        assert_eq!(
            [
                due(Running, true),
                due(Succeeded, false),
                due(Succeeded, true)
            ],
            [1, 2, 3]
        );
    }
}
