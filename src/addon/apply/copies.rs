//! Writes the copied Secrets. They come before any chart, and follow their originals whatever holds
//! the charts back.

use std::collections::BTreeSet;

use super::writer::Writer;
use crate::addon::Request;
use crate::addon::plan::Plan;
use crate::addon::render::copies::Copies;
use crate::addon::workload::unreachable;
use crate::cluster::{Entry, LiveObjects, ObjectId, OnImmutable, Target};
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
    let wanted: Vec<_> = state.wanted_copies().map(PlannedCopy::id).collect();
    if wanted.is_empty() {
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
    let unwritten = wanted.into_iter().filter(|id| !state.was_written(id));
    let unwritten: Vec<_> = unwritten.collect();
    // Nothing may keep a broken cluster from going back.
    if state.revert.is_none() && unwritten.iter().any(|id| !written.found.contains(id)) {
        plan.postpone();
    }
    // An inventory entry without a receipt keeps `InSync` false.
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
    let Copies {
        objects,
        mut problems,
    } = copies;
    let unwritten = objects.iter().filter(|it| !state.was_written(&it.id));
    let (unwritten, mut live): (Vec<_>, _) = (unwritten.collect(), LiveObjects::default());
    (live.read(&writer.workload.connection, unwritten).await).map_err(unreachable)?;
    let found = objects.iter().filter(|it| live.get(&it.id).is_some());
    let found = found.map(|it| it.id.clone()).collect();

    let mut due = writer.select_due(objects, live, &secrets).await?;
    problems.append(&mut due.blocked);
    problems.append(&mut create_namespaces(&mut due.targets, writer).await?);
    // A Secret's type is immutable, and a copy holds nothing that its original lacks.
    let usual = std::mem::replace(&mut writer.on_immutable, OnImmutable::Recreate);
    let applied = writer.apply(&mut due.targets, &secrets).await;
    writer.on_immutable = usual;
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
