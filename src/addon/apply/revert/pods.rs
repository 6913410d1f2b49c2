//! Deleting the broken pods of a failed trial that no controller will replace.

use jiff::Timestamp;

use crate::addon::Cache;
use crate::addon::apply::writer::Writer;
use crate::addon::goal::SyncMode;
use crate::addon::workload::unless_refused;
use crate::cluster::{self, Entry, ObjectId, Undo, Unready};
use crate::event::Event;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// Deletes the stuck pods, and returns a problem while pods are not ready. The status of an
/// `OnDelete` workload does not show them.
pub async fn replace_stuck(
    mode: &SyncMode,
    cache: &Cache,
    writer: &mut Writer<'_>,
) -> Result<Option<Problem>, Problem> {
    let (state, policy) = (&writer.store.state, writer.observations.policy);
    // Until its chart is applied, a workload has the failed template, and a good pod would count as
    // outdated.
    let is_rendered = |id: &ObjectId| {
        let mut charts = cache.applied.keys().chain(&writer.log.reached);
        charts.any(|chart| state.is_rendered_by(&[chart], id))
    };
    let is_suspect = |entry: &&Entry| {
        let id = &entry.id;
        id.may_keep_old_pods()
            && entry.is_applied()
            && is_rendered(id)
            && !policy.ignores(id)
            && (mode.is_repair() || state.undo_of(id, Timestamp::now()) != Undo::Nothing)
    };
    let workloads: Vec<_> = state
        .inventory
        .entries()
        .filter(is_suspect)
        .cloned()
        .collect();
    let (mut pods, mut unread) = (Vec::new(), Vec::new());
    for entry in workloads {
        let Some(live) = writer.workload.read(&entry).await? else {
            continue;
        };
        let listed = cluster::unready_pods(&writer.workload.connection, &entry.id, &live);
        match unless_refused(listed.await)? {
            Ok(unready) => pods.extend(unready),
            Err(refusal) => unread.push(format!(
                "the pods of {} cannot be read: {refusal}",
                entry.id
            )),
        }
    }
    let cause = "made from a template that is no longer wanted, and not replaced by a controller";
    let left = [unread, delete_outdated(pods, cause, writer).await?].concat();
    Ok((!left.is_empty()).then(|| Problem::wait(Reason::Unhealthy, enumerate(left, "; "))))
}

/// Deletes the outdated ones, with an event that gives this cause. Returns what is wrong with each pod.
pub(super) async fn delete_outdated(
    pods: Vec<Unready>,
    cause: &str,
    writer: &mut Writer<'_>,
) -> Result<Vec<String>, Problem> {
    let (mut deleted, mut unready) = (Vec::new(), Vec::new());
    for pod in pods {
        let mut told = format!("{} {}", pod.id, pod.why);
        if pod.is_outdated && pod.metadata.deletion_timestamp.is_none() {
            writer.prepare_write().await?;
            let connection = &writer.workload.connection;
            match unless_refused(connection.delete(&pod.path, &pod.metadata).await)? {
                Ok(()) => deleted.push(pod.id),
                Err(refusal) => told = format!("{told}, and cannot be deleted: {refusal}"),
            }
        }
        unready.push(told);
    }
    if !deleted.is_empty() {
        let message = format!("deleted {}: not ready, {cause}", enumerate(deleted, ", "));
        (writer.log.events).push(Event::warning(Reason::PodsDeleted, message));
        writer.log.is_active = true;
    }
    Ok(unready)
}
