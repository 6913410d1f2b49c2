//! Writes the copied Secrets. They come before any chart, and follow their originals whatever holds
//! the charts back.

use std::collections::BTreeSet;

use super::writer::Writer;
use crate::addon::Request;
use crate::addon::plan::Plan;
use crate::addon::render::copies::Copies;
use crate::addon::workload::unreachable;
use crate::cluster::{Entry, LiveObjects, ObjectId, Target};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::tailor::PlannedCopy;

/// Writes the wanted copies, and postpones the plan while the cluster lacks one of them. Returns
/// what is wrong, and fails only if that ends the reconcile.
pub async fn write_wanted(
    request: &Request<'_>,
    plan: &mut Plan<'_>,
    writer: &mut Writer<'_>,
) -> Result<Vec<Problem>, Problem> {
    let state = &writer.store.state;
    if state.wanted_copies().next().is_none() {
        return Ok(Vec::new());
    }
    let copies = Copies::read(request, state.wanted_copies(), &writer.workload.discovery).await;
    let mut written = write(copies, writer).await?;
    for problem in &mut written.problems {
        // A chart may be about to adopt the Helm release that has the Secret.
        if problem.reason == Reason::OwnedByOther && request.adopts_helm_releases() {
            problem.next = Next::Retry;
        }
    }

    let state = &mut writer.store.state;
    let mut unwritten: Vec<_> = state.unwritten_copies().map(PlannedCopy::id).collect();
    // A chart that went on would give up the Secret that it has written, and get nothing for it.
    let is_awaited =
        |id| !written.found.contains(id) || (state.is_of_a_chart(id) && state.was_written(id));
    // Nothing may keep a broken cluster from going back.
    if state.revert.is_none() && unwritten.iter().any(is_awaited) {
        plan.postpone();
    }
    // The entry of a chart's own Secret keeps its receipt, which a repair goes by.
    unwritten.retain(|id| !state.was_written(id));
    (state.inventory).announce(unwritten.into_iter().map(|id| Entry::new(id, "v1")));
    Ok(written.problems)
}

/// Keeps the copies current that are no longer wanted and not pruned yet. A failure blocks nothing.
pub async fn refresh_outgoing(
    request: &Request<'_>,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    writer.store.state.drop_removed_copies();
    let (state, discovery) = (&writer.store.state, &writer.workload.discovery);
    if state.outgoing_copies().next().is_none() {
        return Ok(());
    }
    let copies = Copies::read(request, state.outgoing_copies(), discovery).await;
    for problem in write(copies, writer).await?.problems {
        tracing::info!(error = problem.message, "an outgoing copy is not refreshed");
    }
    Ok(())
}

struct Written {
    problems: Vec<Problem>,
    /// The Secrets that were there before our first write, so that a pod can mount them already.
    found: BTreeSet<ObjectId>,
}

async fn write(copies: Copies, writer: &mut Writer<'_>) -> Result<Written, Problem> {
    let (secrets, state) = (copies.secrets(), &writer.store.state);
    let (objects, mut problems) = (copies.objects, copies.problems);
    let unwritten = objects.iter().filter(|it| !state.has_copy(&it.id));
    let (unwritten, mut live): (Vec<_>, _) = (unwritten.cloned().collect(), LiveObjects::default());
    (live.read(&writer.workload.connection, &unwritten).await).map_err(unreachable)?;
    let found = objects.iter().filter(|it| live.get(&it.id).is_some());
    let found = found.map(|it| it.id.clone()).collect();

    let mut due = writer.select_due(objects, live, &secrets).await?;
    problems.append(&mut due.blocked);
    problems.append(&mut create_namespaces(&mut due.targets, writer).await?);
    let applied = writer.apply(&mut due.targets, &secrets).await;
    for copy in &unwritten {
        if writer.store.state.inventory.is_current(copy) {
            writer.store.state.note_copied(&copy.id);
        }
    }
    match applied {
        Err(problem) if problem.ends_reconcile() => return Err(problem),
        applied => problems.extend(applied.err()),
    }
    Ok(Written { problems, found })
}

/// Creates the namespaces of the new copies, and drops the targets whose namespace is refused.
async fn create_namespaces(
    targets: &mut Vec<Target>,
    writer: &mut Writer<'_>,
) -> Result<Vec<Problem>, Problem> {
    let new = targets.iter().filter(|it| it.live.is_none());
    let namespaces: BTreeSet<_> = new
        .filter_map(|it| it.object.id.namespace.clone())
        .collect();
    let mut problems = Vec::new();
    for name in namespaces {
        match writer.create_namespace(&name).await {
            Ok(()) => {}
            Err(problem) if problem.ends_reconcile() => return Err(problem),
            Err(problem) => {
                targets.retain(|it| it.object.id.namespace.as_ref() != Some(&name));
                problems.push(problem);
            }
        }
    }
    Ok(problems)
}
