//! The releases that lead from where a cluster is to the target.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::addon::Revision;
use crate::capi::ClusterView;
use crate::release::{KubernetesMinor, KubernetesVersion, ReleaseName, newest};

/// The class and the Kubernetes version that a Cluster asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The ClusterStackRelease of its class.
    pub release: String,
    pub kubernetes: String,
}

impl Position {
    pub fn of(cluster: &ClusterView) -> Self {
        Self {
            release: (cluster.release.as_ref()).map_or_else(String::new, |it| it.name.clone()),
            kubernetes: cluster.version.clone(),
        }
    }

    /// Whether the Kubernetes version is of an earlier minor version than the class is for.
    pub(super) fn lags_behind_its_class(&self) -> bool {
        let minor = self.kubernetes.parse::<KubernetesMinor>().ok();
        minor.is_some() && minor < self.minor_of_class()
    }

    pub(super) fn is_later_than(&self, release: &ReleaseName) -> bool {
        ReleaseName::parse(&self.release).is_ok_and(|own| own.is_later_than(release))
    }

    fn minor_of_class(&self) -> Option<KubernetesMinor> {
        Some(ReleaseName::parse(&self.release).ok()?.series.kubernetes())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.release, self.kubernetes)
    }
}

/// Where one update takes a cluster. A cluster needs one step for each minor version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeStep {
    #[serde(flatten)]
    pub to: Position,
    /// The name of the revision.
    pub revision: String,
    /// Whether the step ends at the rollout's target.
    pub is_last: bool,
}

/// A release that clusters can be moved to.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: ReleaseName,
    /// None if the release names no patch version.
    pub kubernetes: Option<KubernetesVersion>,
    pub revision: Revision,
    pub revision_name: String,
}

/// The target, and one release for each minor version below it.
#[derive(Clone, Debug)]
pub struct Route {
    pub target: Arc<Candidate>,
    between: BTreeMap<KubernetesMinor, Arc<Candidate>>,
    allows_rollback: bool,
}

impl Route {
    /// Of the `stable` releases of each earlier minor version, it takes the newest that names a patch version.
    pub(super) fn new(
        target: Arc<Candidate>,
        stable: impl Iterator<Item = Arc<Candidate>>,
    ) -> Self {
        let mut by_minor = BTreeMap::<_, Vec<_>>::new();
        for candidate in stable {
            let minor = candidate.name.series.kubernetes();
            by_minor.entry(minor).or_default().push(candidate);
        }
        let between = by_minor.into_iter().filter_map(|(minor, all)| {
            let with_patch = all.iter().filter(|it| it.kubernetes.is_some());
            let best = newest(with_patch, |it| (&it.name.version, ()));
            // The cluster's `NoRoute` then names a release that lacks the version.
            let best = best.or_else(|| newest(all.iter(), |it| (&it.name.version, ())));
            Some((minor, best?.clone()))
        });
        Self {
            target,
            between: between.collect(),
            allows_rollback: false,
        }
    }

    /// The route under a rollout's `allowRollback`.
    pub(super) fn with_rollback(self, allows_rollback: bool) -> Self {
        Self {
            allows_rollback,
            ..self
        }
    }

    /// Whether the cluster has a later release than the target, and keeps it.
    pub fn is_passed_by(&self, from: &Position) -> bool {
        from.is_later_than(&self.target.name) && !(self.allows_rollback && self.leads_back(from))
    }

    /// Whether the target is an earlier release of the cluster's own minor version.
    fn leads_back(&self, from: &Position) -> bool {
        let target = &self.target.name;
        from.is_later_than(target) && from.minor_of_class() == Some(target.series.kubernetes())
    }

    /// The cluster's next step, or why it has none.
    ///
    /// While its last upgrade `is_unfinished`, it keeps its version, since Cluster API would refuse another.
    pub fn next(&self, from: &Position, is_unfinished: bool) -> Result<UpgradeStep, String> {
        let Ok(current) = from.kubernetes.parse::<KubernetesVersion>() else {
            return Err(format!(
                "its version {:?} is not a Kubernetes version",
                from.kubernetes
            ));
        };
        let (minor, last) = (current.minor(), self.target.name.series.kubernetes());
        let keeps_version = match from.minor_of_class() {
            Some(class) if class == minor => is_unfinished,
            // Only its class was raised. The step brings the version that belongs to that.
            Some(class) if class == minor.next() => false,
            _ => {
                return Err(format!(
                    "its version {current} does not fit its release {}",
                    from.release
                ));
            }
        };
        let next = if keeps_version {
            minor
        } else {
            minor.next().min(last)
        };
        let candidate = if next == last {
            Some(&self.target)
        } else {
            self.between.get(&next)
        };
        let candidate = candidate.ok_or_else(|| {
            format!("it needs a ready, stable release for Kubernetes {next} on its way; add a ClusterStack for that")
        })?;
        if from.is_later_than(&candidate.name) && !self.allows_rollback && next != last {
            return Err(format!(
                "it has to finish its upgrade to Kubernetes {next}, and only the earlier release {} is left for that; publish a fixed one, or set spec.allowRollback",
                candidate.name
            ));
        }
        if candidate.kubernetes.is_none() && next != minor {
            return Err(format!(
                "{} names Kubernetes {next} without a patch version, so no Cluster can be upgraded to it; \
                 publish a release with a full version, such as v{next}.1",
                candidate.name
            ));
        }
        let upgrade = candidate
            .kubernetes
            .as_ref()
            .filter(|it| it.is_upgrade_from(&current))
            .filter(|_| next != minor || !self.leads_back(from));
        Ok(UpgradeStep {
            to: Position {
                release: candidate.name.object_name(),
                kubernetes: (upgrade.filter(|_| !keeps_version))
                    .map_or_else(|| from.kubernetes.clone(), ToString::to_string),
            },
            revision: candidate.revision_name.clone(),
            is_last: next == last && !(keeps_version && upgrade.is_some()),
        })
    }

    /// The step that leaves the Cluster as it is, and changes only the addons.
    pub fn in_place(&self, from: &Position) -> UpgradeStep {
        UpgradeStep {
            to: from.clone(),
            revision: self.target.revision_name.clone(),
            is_last: true,
        }
    }

    /// Whether the step is still on the route. Releases come and go while an update runs.
    pub fn allows(&self, from: &Position, step: &UpgradeStep) -> bool {
        let leads_there = |is_unfinished| {
            self.next(from, is_unfinished)
                .is_ok_and(|it| it.to == step.to)
        };
        step.to == *from || (!self.is_passed_by(from) && (leads_there(false) || leads_there(true)))
    }

    /// The target's revision, if the step ends at another release on the way there.
    pub fn destination_after(&self, step: &UpgradeStep) -> Option<Revision> {
        let target = &self.target.revision;
        (step.to.release != target.origin.release).then(|| target.clone())
    }
}
