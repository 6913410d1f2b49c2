//! Evicts one pod of a workload whose running pods need not have read a change.

use crate::addon::Cache;
use crate::addon::apply::evict::evict;
use crate::addon::apply::writer::Writer;
use crate::addon::goal::NewPods;
use crate::addon::scope::{Scope, last_written};
use crate::addon::state::evidence::Eviction;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

/// Fails until each such workload has a pod that is younger than the change. One workload is
/// disturbed at a time, and the caller has found the cluster healthy.
pub async fn ensure(
    new_pods: NewPods,
    scope: &Scope,
    writer: &mut Writer<'_>,
    cache: &Cache,
) -> Result<(), Problem> {
    for (workload, unread) in scope.stale.iter().filter(|_| new_pods == NewPods::Evict) {
        let subject = format!("the change of {}", enumerate(unread, ", "));
        let lack = |why: String| {
            Problem::wait(Reason::NotChecked, format!("{subject} is unproven: {why}"))
        };
        let written = last_written(unread, writer).await?;
        let written = written.ok_or_else(|| lack("it cannot be read".into()))?;
        let youngest = cache.pods.as_ref().and_then(|it| it.youngest_of(workload));
        let Some(evidence) = &mut writer.store.state.evidence else {
            continue;
        };
        let is_it = |it: &Eviction| it.workload == *workload && it.written == written;
        let eviction = match (youngest, evidence.evictions.iter_mut().find(|it| is_it(it))) {
            (_, Some(chosen)) => {
                chosen.is_proven |= youngest.is_some_and(|it| it.created >= written);
                chosen.clone()
            }
            (Some(pod), None) if pod.created < written => {
                let chosen = Eviction {
                    workload: workload.clone(),
                    written,
                    pod: pod.name.clone(),
                    uid: pod.uid.clone(),
                    is_proven: false,
                };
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
        let Err(refusal) = evicted else {
            return Err(lack(format!("{workload} has no new pod yet")));
        };
        // The pod may be gone by the next try, without a successor.
        if let Some(evidence) = &mut writer.store.state.evidence {
            evidence.evictions.retain(|it| !is_it(it));
        }
        return Err(lack(format!(
            "{refusal}; allow it, or set spec.replacePods to false"
        )));
    }
    Ok(())
}
