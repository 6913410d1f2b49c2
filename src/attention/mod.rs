//! Decides what needs a person's attention. `clusterstack status` and the metrics share these
//! rules. Nothing here does I/O.
//!
//! Any false condition with the severity `Warning` or `Error` counts, whatever its type. One with
//! `Info` is work in progress, unless it waits for something that only a person brings.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::{Blocker, ClusterAddon, ClusterStackRollout, Condition, ConditionType};
use crate::capi::ClusterView;
use crate::key::Key;
use crate::reason::Reason;
use crate::rollout::Verdict;

/// The reason for an object whose status does not speak of its present spec.
const NOT_SEEN: &str = "NotSeen";

/// The waits that do not end by themselves.
const WAITS_FOR_A_PERSON: [Reason; 10] = [
    Reason::LeftRollout,
    Reason::NoReleaseFound,
    Reason::NotShared,
    Reason::ProviderTemplateNotFound,
    Reason::ReleaseNotFound,
    Reason::RevertFailed,
    Reason::SecretNotFound,
    Reason::ValuesNotFound,
    Reason::VariablesNotReady,
    Reason::WaveBlocked,
];

/// Why an object needs attention.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    /// The type of the condition that says so, or `Rollout` for a rollout's blocker.
    pub condition: String,
    pub reason: String,
    pub message: String,
}

impl Cause {
    pub fn of(condition: &Condition) -> Self {
        Self {
            condition: condition.type_.clone(),
            reason: condition.reason.clone().unwrap_or_default(),
            message: condition.message.clone().unwrap_or_default(),
        }
    }

    pub fn not_seen() -> Self {
        Self::of_ready(NOT_SEEN, "the operator has not reported on it as it is now")
    }

    pub fn of_ready(reason: &str, message: impl Into<String>) -> Self {
        Self {
            condition: ConditionType::Ready.as_str().into(),
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// The reason as a metric's label. Anyone who may write a status can put any text into it.
    pub fn label(&self) -> &str {
        let is_foreign = matches!(Reason::parse(&self.reason), Reason::Foreign(_));
        if is_foreign && self.reason != NOT_SEEN {
            "Other"
        } else {
            &self.reason
        }
    }

    /// Adds it to `causes`, unless one of them says the same already.
    pub fn add_to(self, causes: &mut Vec<Self>) {
        if !causes.iter().any(|it| it.message.contains(&self.message)) {
            causes.push(self);
        }
    }
}

/// Whether the object is suspended or paused, so that the operator does not report on it.
pub fn is_halted(conditions: &[Condition]) -> bool {
    let halts = [ConditionType::Suspended, ConditionType::Paused];
    halts.iter().any(|it| it.find(conditions).is_some())
}

/// Whether a status is missing that the operator should have written.
pub fn is_unreported(generation: Option<i64>, conditions: &[Condition]) -> bool {
    let ready = ConditionType::Ready.find(conditions);
    !is_halted(conditions) && ready.is_none_or(|it| it.observed_generation != generation)
}

/// The causes of a stack or a release.
pub fn of_object(generation: Option<i64>, conditions: &[Condition]) -> Vec<Cause> {
    let unseen = is_unreported(generation, conditions).then(Cause::not_seen);
    (unseen.into_iter().chain(faults(conditions, |_| false))).collect()
}

/// The causes of a rollout itself. Its blockers count against their clusters.
pub fn of_rollout(rollout: &ClusterStackRollout) -> Vec<Cause> {
    let conditions = (rollout.status.as_ref()).map_or(&[][..], |it| &it.conditions);
    if Verdict::of(rollout) == Verdict::NotReported && !is_halted(conditions) {
        return vec![Cause::not_seen()];
    }
    let mut causes = faults(conditions, |_| false);
    let unnamed = rollout.status.as_ref().map_or(0, |it| it.more_blockers);
    if unnamed > 0 {
        let message = format!(
            "its status has no room to name {unnamed} more clusters that have failed or are left out; `clusterstack rollout plan {}` lists them",
            Key::of(&rollout.metadata).name
        );
        causes.push(Cause::of_ready(Reason::ClustersLeftOut.as_str(), message));
    }
    causes
}

/// The conditions that need attention, the worst first, and each cause once.
fn faults(conditions: &[Condition], also: impl Fn(&Reason) -> bool) -> Vec<Cause> {
    let counts = |it: &&Condition| {
        let reason = Reason::parse(it.reason.as_deref().unwrap_or_default());
        it.is_fault() || WAITS_FOR_A_PERSON.contains(&reason) || also(&reason)
    };
    // A setting without effect stops nothing, and may stay so for good.
    let all = (conditions.iter()).filter(|it| it.type_ != ConditionType::WarningFree.as_str());
    let mut found: Vec<_> = all.filter(counts).collect();
    found.sort_by_key(|it| !it.is_error());
    let mut causes = Vec::new();
    for condition in found {
        Cause::of(condition).add_to(&mut causes);
    }
    causes
}

/// What a ClusterAddon's status contributes to the verdict on its cluster.
#[derive(Clone, Debug)]
pub struct AddonSigns {
    pub faults: Vec<Cause>,
    is_unreported: bool,
    /// Its first install is under way, or all is applied and at most pods have yet to start.
    is_starting: bool,
}

impl AddonSigns {
    pub fn of(addon: &ClusterAddon) -> Self {
        let status = addon.status.as_ref();
        let conditions = status.map_or(&[][..], |it| &it.conditions);
        let is_installed = status.is_some_and(|it| it.revision.is_some());
        // Only a new cluster has yet to get its kubeconfig.
        let is_lost = |it: &Reason| is_installed && *it == Reason::KubeconfigMissing;
        Self {
            faults: faults(conditions, is_lost),
            is_unreported: is_unreported(addon.metadata.generation, conditions),
            is_starting: !is_installed || status.is_some_and(|it| it.ready),
        }
    }

    /// Keeps only the first fault's reason, which is all that the metric needs of 10,000 clusters.
    #[must_use]
    pub fn abridged(mut self) -> Self {
        let first = self.faults.first();
        self.faults = Vec::from_iter(first.map(|it| Cause::of_ready(it.label(), "")));
        self
    }
}

/// The clusters that rollouts name as left out or in the way.
#[derive(Default)]
pub struct Blockers(BTreeMap<Key, Vec<Cause>>);

impl Blockers {
    /// Adds the clusters that the rollout names, of all namespaces or `only` of one.
    pub fn add(&mut self, rollout: &ClusterStackRollout, only: Option<&str>) {
        let name = Key::of(&rollout.metadata);
        for blocker in rollout.status.iter().flat_map(|it| &it.blockers) {
            let Blocker { wave, message, .. } = blocker;
            let (namespace, cluster) = blocker.cluster.split_once('/').unwrap_or_default();
            if only.is_some_and(|it| it != namespace) {
                continue;
            }
            let causes = self.0.entry(Key::new(namespace, cluster)).or_default();
            causes.push(Cause {
                condition: "Rollout".into(),
                reason: blocker.reason.clone(),
                message: format!("in wave {wave} of rollout {name}: {message}"),
            });
        }
    }

    pub fn of(&self, cluster: &Key) -> &[Cause] {
        self.0.get(cluster).map_or(&[], Vec::as_slice)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Key> {
        self.0.keys()
    }
}

/// The causes of a cluster, the most telling first. `addon` is None if it has no ClusterAddon.
pub fn of_cluster(
    cluster: &ClusterView,
    addon: Option<&AddonSigns>,
    blockers: &[Cause],
) -> Vec<Cause> {
    if cluster.deleting {
        return Vec::new();
    }
    let is_unreported = !cluster.paused && addon.is_none_or(|it| it.is_unreported);
    let mut causes = Vec::from_iter(is_unreported.then(Cause::not_seen));
    causes.extend(addon.into_iter().flat_map(|it| it.faults.iter().cloned()));
    // These blockers only repeat the ClusterAddon, and also name a cluster that is still coming up.
    let is_judged = !causes.is_empty() || addon.is_some_and(|it| it.is_starting);
    let is_repeated = |it: &&Cause| match Reason::parse(&it.reason) {
        Reason::Unhealthy | Reason::ClusterUnreachable => is_judged,
        Reason::NotReported => is_unreported,
        _ => false,
    };
    causes.extend(blockers.iter().filter(|it| !is_repeated(it)).cloned());
    causes
}
