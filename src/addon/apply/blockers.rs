//! Deletes an obsolete object early if it keeps its replacement from being written or from running.
//!
//! Other objects are pruned only after every chart is applied.

use super::remove::{remove, without_rendered};
use super::revert::webhooks::ADMISSION_LAG;
use super::writer::Writer;
use crate::addon::Workload;
use crate::addon::plan::Plan;
use crate::addon::render::Renderer;
use crate::addon::workload::unreachable;
use crate::cluster::{self, Entry, Refusal, Target, Tenure, Undo};
use crate::problem::Problem;

/// Deletes the webhooks, policies, quotas and APIServices that a failed trial has added, and gives
/// back what it has borrowed, such as the settings of DNS. Returns whether any has gone.
pub async fn remove_failed_additions(
    plan: &Plan<'_>,
    renderer: &Renderer<'_>,
    writer: &mut Writer<'_>,
) -> Result<bool, Problem> {
    let state = &writer.store.state;
    let is_added = |entry: &Entry| {
        let is_borrowed = entry.provenance.tenure == Tenure::Borrowed;
        (entry.id.can_refuse_writes() || is_borrowed) && state.is_failed_addition(entry)
    };
    if !state.inventory.entries().any(is_added) {
        return Ok(false);
    }
    let added = state.stale(&plan.staying()).into_iter().filter(is_added);
    remove_early(added.collect(), plan.wanted(), renderer, writer).await
}

/// Deletes the objects that no chart renders any more and that block this reconcile. Returns
/// whether any was removed.
pub async fn remove_blockers(
    plan: &Plan<'_>,
    renderer: &Renderer<'_>,
    writer: &mut Writer<'_>,
) -> Result<bool, Problem> {
    let (state, refused) = (&writer.store.state, &writer.log.refused);
    let is_denied = (refused.iter()).any(|(target, refusal)| {
        target.undo != Undo::Nothing && refusal.admitter.as_ref().is_some_and(|it| !it.is_down)
    });
    let mut blockers = Vec::new();
    for entry in state.stale(&plan.staying()) {
        let id = &entry.id;
        // A policy engine takes its rules from custom resources.
        let is_failed_rule =
            is_denied && id.is_for_a_controller() && state.is_failed_addition(&entry);
        if is_failed_rule
            || !refusals_caused_by(&entry, state.trial().is_some(), refused, &writer.workload)
                .await?
                .is_empty()
            || holds_a_host_port(&entry, writer).await?
        {
            blockers.push(entry);
        }
    }
    remove_early(blockers, plan.wanted(), renderer, writer).await
}

/// The indexes in `refused` of the writes that would succeed without this object.
pub async fn refusals_caused_by(
    entry: &Entry,
    is_trial: bool,
    refused: &[(Target, Refusal)],
    workload: &Workload,
) -> Result<Vec<usize>, Problem> {
    let id = &entry.id;
    let is_alike = |(target, _): &(Target, Refusal)| {
        id.can_refuse_writes() || target.object.id.is(&id.group, &id.kind)
    };
    // A trial deletes no custom resource early: a revert could not restore what the resource
    // manages.
    let may_go = !is_trial
        || id.is_stateless()
        || id.can_refuse_writes()
        || id.is("networking.k8s.io", "Ingress");
    if !may_go || !refused.iter().any(is_alike) {
        return Ok(Vec::new());
    }
    let Some(live) = workload.read(entry).await? else {
        return Ok(Vec::new());
    };
    let is_caused = |index: &usize| {
        let (target, refusal) = &refused[*index];
        cluster::causes_refusal(id, &live, &target.object, refusal)
    };
    Ok((0..refused.len()).filter(is_caused).collect())
}

/// Whether a pod of another of our workloads waits for a host port that the `outgoing` workload
/// holds.
async fn holds_a_host_port(outgoing: &Entry, writer: &Writer<'_>) -> Result<bool, Problem> {
    let runs_pods = |it: &Entry| it.id.is("apps", "DaemonSet") || it.id.is("apps", "Deployment");
    let is_ailing = |it: &&Entry| {
        let seen = writer.observations.seen.get(&it.id);
        runs_pods(it) && it.id != outgoing.id && seen.is_some_and(|seen| seen.ailment(it).is_some())
    };
    let (workload, entries) = (&writer.workload, writer.store.state.inventory.entries());
    let ailing: Vec<_> = entries.filter(is_ailing).collect();
    if !runs_pods(outgoing) || ailing.is_empty() {
        return Ok(false);
    }
    let Some(outgoing) = workload.read(outgoing).await? else {
        return Ok(false);
    };
    for entry in ailing {
        let successor = workload.read(entry).await?;
        let Some(successor) = successor.filter(|it| cluster::share_a_host_port(it, &outgoing))
        else {
            continue;
        };
        match cluster::waits_for_host_port(&workload.connection, &successor).await {
            Ok(true) => return Ok(true),
            Err(error) if error.affects_every_request() => return Err(unreachable(error)),
            _ => {}
        }
    }
    Ok(false)
}

async fn remove_early(
    doomed: Vec<Entry>,
    wanted: &[&str],
    renderer: &Renderer<'_>,
    writer: &mut Writer<'_>,
) -> Result<bool, Problem> {
    let (state, target) = (&writer.store.state, renderer.revision.name());
    // A chart that is not at the target revision yet may render the object again.
    let is_behind = |chart: &&str| {
        let installed = state
            .charts
            .get(*chart)
            .and_then(|it| it.installed.as_ref());
        installed.is_none_or(|it| it.revision != target)
    };
    let behind: Vec<_> = wanted.iter().copied().filter(is_behind).collect();
    let doomed = without_rendered(doomed, &behind, renderer, writer).await?;
    let removed = remove(&doomed, writer).await;
    let has_gone = |entry: &&Entry| !writer.store.state.inventory.contains(&entry.id);
    let gone: Vec<_> = doomed.iter().filter(has_gone).collect();
    if gone.iter().any(|it| it.id.can_refuse_writes()) {
        tokio::time::sleep(ADMISSION_LAG).await;
    }
    if gone.is_empty() {
        removed.map(|()| false)
    } else {
        Ok(true)
    }
}
