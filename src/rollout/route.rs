//! The releases that lead from where a cluster is to the target.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::addon::Revision;
use crate::api::{ClusterStackRelease, annotation};
use crate::capi::ClusterView;
use crate::release::{KubernetesMinor, ReleaseName};
use crate::tailor::StackSettings;

/// What a Cluster asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The ClusterStackRelease of its class.
    pub release: String,
    pub kubernetes: String,
}

impl Position {
    pub fn of(cluster: &ClusterView) -> Self {
        Self {
            release: cluster
                .release
                .as_ref()
                .map_or_else(String::new, |it| it.name.clone()),
            kubernetes: cluster.version.clone(),
        }
    }
}

/// One move of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hop {
    #[serde(flatten)]
    pub to: Position,
    pub revision: String,
    /// Whether it ends at the target.
    pub is_last: bool,
}

/// A ready release.
#[derive(Clone, Debug)]
pub struct Offer {
    pub name: ReleaseName,
    pub kubernetes: String,
    pub revision: String,
    pub settings: StackSettings,
}

impl Offer {
    /// None unless it is ready, and it and its extra charts are held to their content.
    pub fn of(release: &ClusterStackRelease) -> Option<Self> {
        let is_staying = release.metadata.deletion_timestamp.is_none();
        let status = release
            .status
            .as_ref()
            .filter(|it| it.ready && is_staying)?;
        let pins = serde_json::from_str(release.annotations().get(annotation::PINS)?).ok()?;
        let revision =
            Some(Revision::of(release, pins)).filter(|it| it.settings.unpinned().is_none())?;
        Some(Self {
            name: ReleaseName::parse(&release.name_any()).ok()?,
            kubernetes: format!(
                "v{}",
                status.kubernetes_version.as_ref()?.trim_start_matches('v')
            ),
            revision: revision.name(),
            settings: revision.settings,
        })
    }
}

/// The newest of one minor version's releases. Hashes have no order, so with one among them it is the last made.
pub fn newest<'a>(
    releases: impl Iterator<Item = &'a ClusterStackRelease>,
) -> Option<&'a ClusterStackRelease> {
    let named = releases.filter_map(|it| Some((ReleaseName::parse(&it.name_any()).ok()?, it)));
    let named: Vec<_> = named.collect();
    let is_ordered = named.iter().all(|(name, _)| name.version.is_ordered());
    let rank = |(name, release): &(ReleaseName, &ClusterStackRelease)| {
        (
            release.creation_timestamp().filter(|_| !is_ordered),
            name.clone(),
        )
    };
    named.into_iter().max_by_key(rank).map(|(_, it)| it)
}

/// The target, and the newest ready release of each minor version below it.
#[derive(Clone, Debug)]
pub struct Route {
    pub target: Offer,
    between: BTreeMap<KubernetesMinor, Offer>,
}

impl Route {
    pub(super) fn through(target: Offer, between: impl IntoIterator<Item = Offer>) -> Self {
        let between = between
            .into_iter()
            .map(|it| (it.name.series.kubernetes(), it));
        Self {
            target,
            between: between.collect(),
        }
    }

    /// None unless the target is ready. `releases` are those of its namespace.
    pub fn to(target: &ClusterStackRelease, releases: &[&ClusterStackRelease]) -> Option<Self> {
        let target = Offer::of(target)?;
        let mut by_minor = BTreeMap::<_, Vec<_>>::new();
        for release in releases {
            if let Some(Offer { name, .. }) = Offer::of(release)
                && name.series.is_same_stack(&target.name.series)
                && name.series < target.name.series
            {
                by_minor.entry(name.series).or_default().push(*release);
            }
        }
        let newest = by_minor
            .into_values()
            .filter_map(|it| newest(it.into_iter()));
        Some(Self::through(target, newest.filter_map(Offer::of)))
    }

    /// Whether the cluster has a later release than the target. It is never taken back.
    pub fn is_passed_by(&self, from: &Position) -> bool {
        let target = &self.target.name;
        ReleaseName::parse(&from.release).is_ok_and(|own| {
            own > *target && own.version.is_ordered() && target.version.is_ordered()
        })
    }

    /// The cluster's next move, or why it has none.
    ///
    /// While its last upgrade `is_unfinished`, it keeps its version, and Cluster API would refuse another.
    pub fn next(&self, from: &Position, is_unfinished: bool) -> Result<Hop, String> {
        let (own, last) = (&from.kubernetes, self.target.name.series.kubernetes());
        let (Some(version), Ok(minor)) = (semver_of(own), own.parse::<KubernetesMinor>()) else {
            return Err(format!("its version {own:?} is no version of Kubernetes"));
        };
        let class = ReleaseName::parse(&from.release).map(|it| it.series.kubernetes());
        if class.ok() != Some(minor) {
            return Err(format!(
                "its version {own} does not fit its release {}",
                from.release
            ));
        }
        let next = if is_unfinished {
            minor
        } else {
            minor.next().min(last)
        };
        let offer = if next == last {
            Some(&self.target)
        } else {
            self.between.get(&next)
        };
        let offer = offer.ok_or_else(|| {
            format!("it needs a ready release for Kubernetes {next} on its way; add a ClusterStack for that")
        })?;
        let is_lower =
            semver_of(&offer.kubernetes).is_some_and(|it| version.cmp_precedence(&it).is_lt());
        let stays = !is_lower || is_unfinished;
        Ok(Hop {
            to: Position {
                release: offer.name.object_name(),
                kubernetes: if stays { own } else { &offer.kubernetes }.clone(),
            },
            revision: offer.revision.clone(),
            is_last: next == last && !(stays && is_lower),
        })
    }

    /// The move that changes only the settings, if those differ.
    pub fn in_place(&self, from: &Position) -> Hop {
        Hop {
            to: from.clone(),
            revision: self.target.revision.clone(),
            is_last: true,
        }
    }

    /// Whether a turn may write this to the Cluster. Tenants can edit a turn, and releases change.
    pub fn allows(&self, from: &Position, hop: &Hop) -> bool {
        let leads_there = |is_unfinished| {
            self.next(from, is_unfinished)
                .is_ok_and(|it| it.to == hop.to)
        };
        !self.is_passed_by(from) && (leads_there(false) || leads_there(true))
    }
}

fn semver_of(version: &str) -> Option<semver::Version> {
    version.trim_start_matches('v').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(release: &str, kubernetes: &str) -> Offer {
        Offer {
            name: ReleaseName::parse(&format!("a-b-{release}")).unwrap(),
            kubernetes: kubernetes.into(),
            revision: String::new(),
            settings: StackSettings::default(),
        }
    }

    #[test]
    fn a_cluster_goes_up_one_minor_at_a_time_and_never_down() {
        let route = Route::through(offer("1-34-v2", "v1.34.3"), [offer("1-33-v5", "v1.33.2")]);
        for (release, version, is_unfinished, expected) in [
            ("1-32-v1", "v1.32.9", false, "1-33-v5 v1.33.2 false"),
            ("1-33-v1", "v1.33.1", true, "1-33-v5 v1.33.1 false"),
            ("1-33-v1", "v1.33.1", false, "1-34-v2 v1.34.3 true"),
            ("1-34-v1", "v1.34.1", false, "1-34-v2 v1.34.3 true"),
            ("1-34-v1", "v1.34.10", false, "1-34-v2 v1.34.10 true"),
            (
                "1-34-v1",
                "v1.34.3+rke2r2",
                false,
                "1-34-v2 v1.34.3+rke2r2 true",
            ),
            ("1-34-v1", "v1.34.1", true, "1-34-v2 v1.34.1 false"),
            (
                "1-31-v1",
                "v1.31.1",
                false,
                "a ready release for Kubernetes 1.32",
            ),
            ("1-33-v1", "v1.32.1", false, "does not fit"),
            ("1-33-v1", "latest", false, "no version"),
        ] {
            let from = Position {
                release: format!("a-b-{release}"),
                kubernetes: version.into(),
            };
            let show = |it: Hop| format!("{} {} {}", it.to.release, it.to.kubernetes, it.is_last);
            let found = route
                .next(&from, is_unfinished)
                .map_or_else(|why| why, show);
            assert!(found.contains(expected), "{from:?}: {found}");
        }
    }
}
