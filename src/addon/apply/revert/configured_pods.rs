//! Replaces the pods that have started with a failed trial's configuration or `OnDelete` template.
//! No controller does that, and such a pod may be ready.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::pods::delete_outdated;
use crate::addon::Goal;
use crate::addon::apply::evict::{Departure, evict};
use crate::addon::apply::writer::Writer;
use crate::addon::scope::{last_written, system_users, unread_changes};
use crate::addon::state::evidence::{Change, Eviction, Evidence};
use crate::addon::workload::unless_refused;
use crate::cluster::{self, Entry, ObjectId, Pod, Unready};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// The most pods of one workload that a reconcile deletes.
const MAX_AT_ONCE: usize = 100;

/// Deletes those that are not ready. If the trial has evicted a pod of their workload, it also evicts
/// the ready ones, one at a time. Returns a problem until none is left.
///
/// It acts only in a revert or a repair, whose charts the caller has applied.
pub async fn replace(goal: &Goal, writer: &mut Writer<'_>) -> Result<Option<Problem>, Problem> {
    let (mode, state) = (&goal.mode, &writer.store.state);
    // A trial without demands has halted, and its pods are left for someone to look at.
    let undoes_all = state.revert.is_some() || (mode.is_repair() && goal.demands.is_some());
    // A repair writes the charts that wait for the machines only in its finish.
    let repairs_late = goal.is_damaged && mode.is_finish() && goal.demands.is_some();
    let undoes_late = repairs_late || state.failed_late.is_some();
    let is_undone = |it: &&Change| it.has_mattered() && (undoes_all || (undoes_late && it.is_late));
    let Some(evidence) = state.evidence.as_deref() else {
        return Ok(None);
    };
    let undone = evidence.changes.iter().filter(is_undone);
    let undone: Vec<_> = undone.map(|it| it.id.clone()).collect();
    if undone.is_empty() {
        return Ok(None);
    }
    let mut left = Vec::new();
    for id in candidates(&undone, evidence, writer).await? {
        if let Some(live) = writer.workload.read(&Entry::new(id.clone(), "v1")).await? {
            left.extend(replace_of(&id, &live, &undone, goal, writer).await?);
        }
    }
    Ok((!left.is_empty()).then(|| Problem::wait(Reason::Unhealthy, enumerate(left, "; "))))
}

/// The workloads that may have such pods: those that are unhealthy, and those of which one was evicted.
async fn candidates(
    undone: &[ObjectId],
    evidence: &Evidence,
    writer: &Writer<'_>,
) -> Result<BTreeSet<ObjectId>, Problem> {
    let (observations, undone) = (&writer.observations, Vec::from_iter(undone));
    let rendered = observations.ailing_workloads(&writer.store.state);
    let rendered = (rendered.into_iter().map(|it| &it.id)).filter(|id| id.keeps_pods_running());
    let system = system_users(&undone, &writer.workload.connection).await;
    let system = unless_refused(system)?.unwrap_or_default();
    let system = (system.iter())
        .filter(|(id, live)| {
            cluster::ailment(id, live).is_some() && !observations.policy.ignores(id)
        })
        .map(|(id, _)| id);
    let evicted = evidence.evictions.iter().map(|it| &it.workload);
    Ok(rendered.chain(system).chain(evicted).cloned().collect())
}

async fn replace_of(
    id: &ObjectId,
    live: &Json,
    undone: &[ObjectId],
    goal: &Goal,
    writer: &mut Writer<'_>,
) -> Result<Option<String>, Problem> {
    let rewritten = unread_changes(id, live, |it| undone.contains(it));
    let restored = match last_written(&rewritten, writer).await {
        Ok(Some(restored)) => restored,
        Ok(None) => return Ok(None),
        Err(problem) if problem.ends_reconcile() => return Err(problem),
        Err(problem) => return Ok(Some(problem.message)),
    };
    let Some(evidence) = writer.store.state.evidence.as_mut() else {
        return Ok(None);
    };
    let trials = evidence.undone_trials(id, restored);
    // A healthy pod is evicted only while a rollout is watching, and only a rollout knows of damage.
    let may_evict = goal.is_damaged && (goal.demands.as_ref()).is_none_or(|it| it.replaces_pods);
    // Until the controller has seen the restored template, it would make the next pod from the failed one.
    if live["status"]["observedGeneration"] != live["metadata"]["generation"] {
        return Ok(None);
    }
    let (mut broken, mut running, mut is_whole) =
        (Vec::new(), None, cluster::ailment(id, live).is_none());
    let (mut chosen, mut is_harmed) = (None, false);
    let each = |pod: Pod| {
        let created: Timestamp = pod.metadata.creation_timestamp.unwrap_or_default();
        is_whole &= pod.has_ended() || (pod.is_active() && pod.ready_since().is_some());
        if created >= restored || !pod.is_active() {
            return;
        }
        let is_of_trial = may_evict && trials.iter().any(|it| it.contains(&created));
        if is_of_trial {
            chosen = Some(Eviction::new(
                id,
                restored,
                (&pod.metadata.name, &pod.metadata.uid),
            ));
        }
        match pod.unready_since() {
            // One that was well until the earlier content came back has another trouble.
            Some(since) if is_of_trial || since <= restored => {
                is_harmed |= !evidence.was_broken_before(id, since);
                broken.extend((broken.len() < MAX_AT_ONCE).then(|| Unready::outdated(&pod)));
            }
            None if is_of_trial => running = Some(pod),
            _ => {}
        }
    };
    let listed = cluster::each_pod(&writer.workload.connection, id, live, each).await;
    if let Err(refusal) = unless_refused(listed)? {
        return Ok(Some(format!("the pods of {id} cannot be read: {refusal}")));
    }
    // In a later trial the successors start with that one's content, which may have to be undone in turn.
    if let Some(evidence) = (writer.store.state.evidence.as_mut()).filter(|_| goal.mode.is_trial())
        && !evidence.evictions.iter().any(|it| it.is_for(id, restored))
    {
        evidence.evictions.extend(chosen);
    }
    if !broken.is_empty() {
        let cause = "and started with a configuration that is no longer wanted";
        let unready = delete_outdated(broken, cause, writer).await?;
        // A pod that has been unready since before the update is replaced too, but nothing waits for that.
        if is_harmed || running.is_some() {
            return Ok(Some(enumerate(unready, "; ")));
        }
    }
    let Some(pod) = running else {
        return Ok(None);
    };
    let (metadata, why) = (&pod.metadata, "has started with what a failed trial wrote");
    if is_whole {
        let purpose = format!("which {why}");
        let place = (&*metadata.namespace, &*metadata.name, &*metadata.uid);
        if let Departure::Refused(refusal) = evict(place, &purpose, writer).await? {
            return Ok(Some(refusal));
        }
    }
    Ok(Some(format!("{} {why}", pod.id())))
}
