//! Running Helm hooks, each once for a release.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::Work;
use crate::api::annotation;
use crate::cluster::{
    self, Completion, Desired, Entry, Inventory, ObjectId, OnImmutable, Outcome, Refusal, Resolved,
    Target, digest,
};
use crate::controller::addon::hooks::has_policy;
use crate::controller::addon::plan::Plan;
use crate::controller::addon::state::{HookOutcome, HookPhase, HookRecord, Journey};
use crate::controller::addon::values::Secrets;
use crate::controller::addon::workload::{Workload, unreachable};
use crate::controller::outcome;
use crate::controller::problem::Problem;

/// Marks a hook's object, so that a crash just after creating it does not run it twice.
const ATTEMPT: &str = "clusterstack.x-k8s.io/hook-attempt";

impl Work<'_> {
    /// Starts the hooks in order. An upgrade awaits each; a first install cannot, for no pod runs yet.
    pub(super) async fn run_hooks(
        &mut self,
        chart: &str,
        phase: HookPhase,
        hooks: &Resolved,
        plan: &Plan<'_>,
        secrets: &Secrets,
    ) -> Result<(), Problem> {
        let progress = plan.progress();
        let is_awaited = progress.journey == Journey::Upgrade;
        // The chart was there before this state was, and its hooks have run.
        if !is_awaited && (self.store.state.charts.get(chart)).is_some_and(|it| it.is_adopted) {
            return Ok(());
        }
        self.unresolved.extend_from_slice(&hooks.unresolved);
        outcome::check(&[], &hooks.unresolved)?;
        for hook in &hooks.objects {
            let request = self.at.addon.annotations().get(annotation::REQUESTED_AT);
            let attempt = digest(&(
                &progress.release,
                progress.run,
                phase,
                &hook.digest,
                request,
            ));
            let created = self.store.state.created;
            let attempt = created.map_or(attempt.clone(), |created| digest(&(attempt, created)));
            // Unawaited, a second run would take the object from under the first.
            let is_it = |record: &HookRecord| {
                record.id == hook.id && (record.phase == phase || !is_awaited)
            };
            let known = self
                .hook_records(chart)
                .iter()
                .find(|record| is_it(record))
                .cloned();
            let is_lost = |record: &HookRecord| match record.outcome {
                HookOutcome::Running => is_awaited && self.is_overdue(record),
                HookOutcome::Succeeded => false,
                HookOutcome::Failed(_) => record.phase == phase,
            };
            if known.is_none_or(|record| is_lost(&record) && record.attempt != attempt) {
                let record = self.start_hook(hook, phase, attempt, secrets).await?;
                let records = self.hook_records(chart);
                records.retain(|record| !is_it(record));
                records.push(record);
                self.store.save().await?;
            }
            if is_awaited {
                self.poll_hooks(chart).await?;
                let record = self
                    .hook_records(chart)
                    .iter()
                    .find(|record| is_it(record))
                    .cloned();
                record.map_or(Ok(()), |record| self.await_hook(&record))?;
            }
        }
        if is_awaited {
            self.clean_up_hooks(chart, true).await?;
        }
        Ok(())
    }

    /// Looks after the hooks that nothing awaits, and the delete policies.
    pub(super) async fn follow_hooks(&mut self) -> Result<(), Problem> {
        let charts: Vec<_> = self.store.state.charts.keys().cloned().collect();
        for chart in charts {
            self.poll_hooks(&chart).await?;
            self.clean_up_hooks(&chart, self.memory.applied.contains_key(&chart))
                .await?;
        }
        Ok(())
    }

    fn hook_records(&mut self, chart: &str) -> &mut Vec<HookRecord> {
        &mut self
            .store
            .state
            .charts
            .entry(chart.into())
            .or_default()
            .hooks
    }

    fn is_overdue(&self, record: &HookRecord) -> bool {
        let age = Timestamp::now().duration_since(record.started);
        age.is_positive() && age.unsigned_abs() >= self.at.operator.settings.helm_hook_timeout
    }

    fn await_hook(&self, record: &HookRecord) -> Result<(), Problem> {
        let (id, limit) = (&record.id, self.at.operator.settings.helm_hook_timeout);
        let advice = format!(
            "to run it again, fix its values or set the annotation {}",
            annotation::REQUESTED_AT
        );
        Err(match &record.outcome {
            HookOutcome::Succeeded => return Ok(()),
            HookOutcome::Failed(why) => {
                Problem::stall("HookFailed", format!("the hook {id} {why}; {advice}"))
            }
            HookOutcome::Running if self.is_overdue(record) => Problem::stall(
                "HookTimedOut",
                format!(
                    "the hook {id} has not finished within {limit:?} (--helm-hook-timeout); {advice}"
                ),
            ),
            HookOutcome::Running => Problem::wait(
                "WaitingForHook",
                format!("waiting for the hook {id} to finish"),
            ),
        })
    }

    async fn start_hook(
        &mut self,
        hook: &Desired,
        phase: HookPhase,
        attempt: String,
        secrets: &Secrets,
    ) -> Result<HookRecord, Problem> {
        self.store.state.inventory.announce([Entry::of_hook(hook)]);
        self.store.confirm().await?;
        let failed = |error: cluster::Error| {
            if error.affects_every_request() {
                return unreachable(error);
            }
            Problem::retry(
                "ObjectRejected",
                format!("the hook {}: {}", hook.id, Refusal::new(&hook.id, &error)),
            )
        };
        let workload = &mut self.at.workload;
        let connection = &workload.connection;
        let mut live: Option<Json> = connection.get(&hook.path()).await.map_err(failed)?;
        let mut resource_version = live.as_ref().and_then(cluster::resource_version);
        if !live.as_ref().is_some_and(|live| is_attempt(live, &attempt)) {
            if let Some(old) = &live
                && must_make_room(hook, old)?
            {
                (cluster::remove_now(connection, &hook.path(), old).await).map_err(failed)?;
                live = None;
            }
            let mut target = Target::new(hook.clone(), &Inventory::default());
            target.object.body["metadata"]["annotations"][ATTEMPT] = attempt.as_str().into();
            target.live = live.take();
            let (targets, discovery) = ([target], &mut workload.discovery);
            let outcomes = cluster::apply(connection, discovery, &targets, OnImmutable::Refuse);
            let outcomes = outcomes.await.map_err(unreachable)?;
            outcome::check(&outcomes, &[]).map_err(|problem| secrets.hide_in(problem))?;
            resource_version = (outcomes.iter().find_map(Outcome::applied))
                .and_then(|applied| applied.resource_version.clone());
        }
        self.memory.hook_versions.remove(&hook.id);
        self.seen.remove(&hook.id);
        self.memory.stir();
        Ok(HookRecord {
            id: hook.id.clone(),
            phase,
            attempt,
            started: Timestamp::now(),
            resource_version,
            outcome: if hook.id.can_finish() {
                HookOutcome::Running
            } else {
                HookOutcome::Succeeded
            },
            delete_on_success: has_policy(hook, "hook-succeeded"),
            delete_on_failure: has_policy(hook, "hook-failed"),
        })
    }

    async fn poll_hooks(&mut self, chart: &str) -> Result<(), Problem> {
        let (workload, state) = (&self.at.workload, &mut self.store.state);
        let records = state
            .charts
            .get_mut(chart)
            .into_iter()
            .flat_map(|known| &mut known.hooks);
        for record in records.filter(|record| record.outcome == HookOutcome::Running) {
            let known = self.memory.hook_versions.get(&record.id);
            let since = known.or(record.resource_version.as_ref());
            let (completion, version) = match poll(workload, record, since).await {
                Ok(polled) => polled,
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                // The time limit ends the wait for one that cannot be read.
                Err(_) => continue,
            };
            (self.memory.hook_versions).extend(version.map(|it| (record.id.clone(), it)));
            record.outcome = match completion {
                Completion::Pending => continue,
                Completion::Succeeded => HookOutcome::Succeeded,
                Completion::Failed(why) => HookOutcome::Failed(why),
            };
            self.seen.remove(&record.id);
            self.memory.hook_versions.remove(&record.id);
            self.memory.stir();
        }
        Ok(())
    }

    /// Follows the delete policies. What a Job may need stays until `all_started` hooks have succeeded.
    async fn clean_up_hooks(&mut self, chart: &str, all_started: bool) -> Result<(), Problem> {
        let records = self.hook_records(chart);
        let is_over = all_started
            && records
                .iter()
                .all(|record| record.outcome == HookOutcome::Succeeded);
        let is_due = |record: &HookRecord| match record.outcome {
            HookOutcome::Running => false,
            HookOutcome::Succeeded => {
                record.delete_on_success && (is_over || record.id.can_finish())
            }
            HookOutcome::Failed(_) => record.delete_on_failure,
        };
        let due: Vec<ObjectId> = records
            .iter()
            .filter(|it| is_due(it))
            .map(|it| it.id.clone())
            .collect();
        if due.is_empty() {
            return Ok(());
        }
        // Once it is gone, nothing else would tell how it ended.
        self.store.save().await?;
        // The chart may have a plain object of the same name, which has taken its place.
        let entries = due
            .iter()
            .filter_map(|id| self.store.state.inventory.get(id));
        let entries: Vec<_> = entries.filter(|entry| entry.is_hook).cloned().collect();
        let outcomes = self.remove(&entries).await?;
        let is_left = |id: &ObjectId| {
            entries.iter().any(|entry| entry.id == *id)
                && !outcomes.iter().any(|it| it.id == *id && it.result.is_ok())
        };
        for record in self.hook_records(chart) {
            if due.contains(&record.id) && !is_left(&record.id) {
                (record.delete_on_success, record.delete_on_failure) = (false, false);
            }
        }
        Ok(())
    }
}

fn is_attempt(live: &Json, attempt: &str) -> bool {
    live["metadata"]["annotations"][ATTEMPT] == attempt
}

/// Whether the object that has the hook's name is deleted first. A Job that is left over has run,
/// and its success must not pass for this run's.
fn must_make_room(hook: &Desired, live: &Json) -> Result<bool, Problem> {
    if !hook.id.can_finish() {
        let is_replaced = has_policy(hook, "before-hook-creation");
        return Ok(is_replaced && !cluster::is_protected(&hook.id, live));
    }
    cluster::is_ours(live).then_some(true).ok_or_else(|| {
        let id = &hook.id;
        Problem::retry(
            "ObjectRejected",
            format!("the hook {id} cannot run: an object that is not ours has its name"),
        )
    })
}

/// How this very run of the hook has ended, and the resource version at which that was seen.
async fn poll(
    workload: &Workload,
    HookRecord { id, attempt, .. }: &HookRecord,
    since: Option<&String>,
) -> Result<(Completion, Option<String>), cluster::Error> {
    let Some(kind) = workload.discovery.locate(&id.group, &id.kind, "v1")? else {
        return Ok((Completion::Pending, None));
    };
    let (connection, collection) = (
        &workload.connection,
        kind.collection(id.namespace.as_deref()),
    );
    let completion_of = |object: Option<Json>| {
        let object = object.filter(|object| is_attempt(object, attempt));
        object.as_ref().map(cluster::completion)
    };
    let (live, version) = connection.get_with_version(&collection, &id.name).await?;
    if let Some(completion) = completion_of(live) {
        return Ok((completion, version));
    }
    // Its time to live may have taken it between two looks.
    let last = match since {
        Some(since) => connection.last_state(&collection, &id.name, since).await?,
        None => None,
    };
    let ended = completion_of(last).filter(|it| *it != Completion::Pending);
    let unseen = || Completion::Failed("was deleted before it was seen to succeed".into());
    Ok((ended.unwrap_or_else(unseen), None))
}
