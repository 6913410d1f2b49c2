//! Evicts one pod of a workload whose running pods need not have read a change.

use jiff::{SignedDuration, Timestamp};

use crate::addon::Cache;
use crate::addon::apply::evict::{Departure, evict};
use crate::addon::apply::writer::Writer;
use crate::addon::goal::NewPods;
use crate::addon::scope::{Scope, last_written, unread_changes};
use crate::addon::state::evidence::Eviction;
use crate::cluster::ObjectId;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// A workload that is healthy for this long without a successor of its evicted pod has been scaled down.
const NO_SUCCESSOR_AFTER: SignedDuration = SignedDuration::from_secs(30);

/// Fails until each such workload has a pod that is younger than the change. One workload is
/// disturbed at a time, and the caller has found the cluster healthy.
pub async fn ensure(
    new_pods: NewPods,
    is_repair: bool,
    scope: &Scope,
    writer: &mut Writer<'_>,
    cache: &Cache,
) -> Result<(), Problem> {
    for (workload, unread) in scope.stale.iter().filter(|_| new_pods == NewPods::Evict) {
        let Some(live) = scope.workloads.get(workload) else {
            continue;
        };
        let subject = format!("the change of {}", enumerate(unread, ", "));
        let lack = |why: String| {
            Problem::wait(Reason::NotChecked, format!("{subject} is unproven: {why}"))
        };
        let changed = last_written(unread, writer).await?;
        let changed = changed.ok_or_else(|| lack("the time of its write is not known".into()))?;
        // A revert dates the workload's configuration by all of these, and the eviction has to agree with it.
        let evidence = writer.store.state.evidence.as_deref();
        let has_mattered = |id: &ObjectId| evidence.is_some_and(|it| it.has_mattered(id));
        let dated = unread_changes(workload, live, has_mattered);
        let written = last_written(&dated, writer).await?.unwrap_or(changed);
        let youngest = cache.pods.as_ref().and_then(|it| it.youngest_of(workload));
        let is_rendered = writer.store.state.inventory.contains(workload);
        let Some(evidence) = &mut writer.store.state.evidence else {
            continue;
        };
        let may_get_new_pods = is_repair
            || evidence.is_open(workload)
            || (!is_rendered && evidence.open_changes().any(|it| it.id.is_custom_resource()));
        let is_it = |it: &Eviction| it.is_for(workload, written);
        let eviction = match (youngest, evidence.evictions.iter_mut().find(|it| is_it(it))) {
            (_, Some(chosen)) => {
                chosen.is_proven |=
                    youngest.is_some_and(|it| it.created >= changed && it.uid != chosen.uid);
                chosen.clone()
            }
            (Some(pod), None) if may_predate(pod.created, changed, may_get_new_pods) => {
                let chosen = Eviction::new(workload, written, (&pod.name, &pod.uid));
                evidence.evictions.push(chosen.clone());
                chosen
            }
            (_, None) => continue,
        };
        if eviction.is_proven {
            continue;
        }
        let purpose = format!("so that a new pod of {workload} proves {subject}");
        let namespace = workload.namespace.as_deref().unwrap_or_default();
        let evicted = evict((namespace, &eviction.pod, &eviction.uid), &purpose, writer).await?;
        let evidence = writer.store.state.evidence.as_mut();
        if let Some(evictions) = evidence.map(|it| &mut it.evictions) {
            evictions.retain_mut(|it| !is_it(it) || still_stands(it, &evicted));
        }
        return Err(lack(match evicted {
            Departure::Refused(why) => format!("{why}; allow it, or set spec.replacePods to false"),
            Departure::Going | Departure::Gone => format!("{workload} has no new pod yet"),
        }));
    }
    Ok(())
}

/// Whether a pod may have started before a change. Both times are whole seconds, so a pod of the
/// change's own second counts as new only if the update itself may have brought it: through a new
/// template, through an operator's custom resource, or by deleting broken pods in a repair.
fn may_predate(created: Timestamp, changed: Timestamp, may_get_new_pods: bool) -> bool {
    created < changed || (created == changed && !may_get_new_pods)
}

/// Whether the choice of the pod can still lead to a new one. If not, the next look chooses again.
fn still_stands(eviction: &mut Eviction, departure: &Departure) -> bool {
    let now = Timestamp::now();
    match departure {
        Departure::Going => true,
        Departure::Gone => {
            now.duration_since(*eviction.gone_since.get_or_insert(now)) < NO_SUCCESSOR_AFTER
        }
        Departure::Refused(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_of_the_same_second_proves_a_change_only_if_the_update_may_have_brought_it() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let may =
            |may_get_new_pods| [9, 10, 11].map(|it| may_predate(at(it), at(10), may_get_new_pods));
        assert_eq!(may(false), [true, true, false]);
        assert_eq!(may(true), [true, false, false]);
    }
}
