//! Lets a revert write workloads when the trial has broken the pods of one of our webhooks.
//!
//! The webhook may guard the Deployment that serves it, so waiting would never end.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::addon::apply::writer::Writer;
use crate::addon::render::values::Secrets;
use crate::addon::workload::unreachable;
use crate::cluster::{Entry, Target, Undo};
use crate::problem::Problem;

/// The API server takes a moment to see a change to its webhooks and policies.
pub const ADMISSION_LAG: Duration = Duration::from_millis(1200);

/// Writes the targets. If one of our webhooks is down and blocks a write that undoes a trial, the
/// write is retried with that webhook's `failurePolicy` set to `Ignore`. Custom resources wait for
/// the webhook instead.
pub async fn apply(
    mut targets: Vec<Target>,
    secrets: &Secrets,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    let (first_outcome, first_refusal) = (writer.log.outcomes.len(), writer.log.refused.len());
    let applied = writer.apply(&mut targets, secrets).await;
    let mut dead = BTreeSet::new();
    for (target, refusal) in &writer.log.refused[first_refusal..] {
        let is_urgent = target.undo != Undo::Nothing && !target.object.id.is_for_a_controller();
        let webhook = refusal
            .admitter
            .as_ref()
            .filter(|it| it.is_down && is_urgent);
        dead.extend(webhook.map(|it| it.name.clone()));
    }
    let relaxed = if dead.is_empty() {
        Vec::new()
    } else {
        relax(&dead, writer).await?
    };
    if relaxed.is_empty() {
        return applied;
    }
    let refused = writer.log.refused.split_off(first_refusal);
    let mut again: Vec<_> = refused.into_iter().map(|(target, _)| target).collect();
    let failed = writer
        .log
        .outcomes
        .extract_if(first_outcome.., |it| it.result.is_err());
    failed.for_each(drop);
    tokio::time::sleep(ADMISSION_LAG).await;
    let applied = writer.apply(&mut again, secrets).await;
    for (entry, before) in relaxed {
        set_failure_policies(&entry, writer, |name| {
            Some(policy_of(&before, name)?.clone())
        })
        .await?;
        writer.store.state.inventory.insert(entry);
    }
    applied
}

/// Sets `failurePolicy: Ignore` on the `dead` webhooks. Returns the entry and the earlier content
/// of each changed configuration.
async fn relax(
    dead: &BTreeSet<String>,
    writer: &mut Writer<'_>,
) -> Result<Vec<(Entry, Json)>, Problem> {
    let entries = writer.store.state.inventory.entries();
    let configurations =
        entries.filter(|it| it.id.kind.ends_with("WebhookConfiguration") && it.is_applied());
    let mut relaxed = Vec::new();
    for entry in configurations.cloned().collect::<Vec<_>>() {
        let live = writer.workload.read(&entry).await?;
        let Some(live) =
            live.filter(|live| dead.iter().any(|name| policy_of(live, name).is_some()))
        else {
            continue;
        };
        // Drop the receipt, so that the next reconcile restores the configuration if this one is
        // interrupted.
        (writer.store.state.inventory).announce([Entry::new(entry.id.clone(), &entry.version)]);
        writer.prepare_write().await?;
        set_failure_policies(&entry, writer, |name| {
            dead.contains(name).then(|| "Ignore".into())
        })
        .await?;
        relaxed.push((entry, live));
    }
    Ok(relaxed)
}

fn policy_of<'a>(configuration: &'a Json, name: &str) -> Option<&'a Json> {
    let mut webhooks = configuration["webhooks"].as_array()?.iter();
    webhooks.find(|it| it["name"] == name)?.get("failurePolicy")
}

async fn set_failure_policies(
    entry: &Entry,
    writer: &Writer<'_>,
    policy: impl Fn(&str) -> Option<Json>,
) -> Result<(), Problem> {
    let workload = &writer.workload;
    let (Some(path), Some(mut live)) = (workload.path_of(entry), workload.read(entry).await?)
    else {
        return Ok(());
    };
    for webhook in live["webhooks"].as_array_mut().into_iter().flatten() {
        if let Some(policy) = webhook["name"].as_str().and_then(&policy) {
            webhook["failurePolicy"] = policy;
        }
    }
    let patch = json!({
        "metadata": {"resourceVersion": live["metadata"]["resourceVersion"]},
        "webhooks": live["webhooks"],
    });
    match workload.connection.patch(&path, &patch).await {
        Ok(_) => Ok(()),
        Err(error) if error.affects_every_request() => Err(unreachable(error)),
        // A reread clears the cached comparisons, so that the configuration is applied again.
        Err(_) => Err(Problem::reread()),
    }
}
