//! Which rollout, and which of its waves, a Cluster belongs to.

use jiff::Timestamp;
use kube::ResourceExt;

use super::progress::Progress;
use crate::api::{ClusterStack, ClusterStackRollout, Wave};
use crate::capi::ClusterView;
use crate::release::{ReleaseName, Series};

/// The rollouts of one namespace, the oldest first.
pub struct Selections<'a>(Vec<Selection<'a>>);

pub struct Selection<'a> {
    pub rollout: &'a ClusterStackRollout,
    pub progress: Option<Progress>,
    /// Its stack's, or that of its last target if the stack is gone.
    series: Option<Series>,
    /// Whether each selector is sound. If not, the rollout holds all that it might mean.
    is_sound: Vec<bool>,
}

impl<'a> Selections<'a> {
    pub fn new(rollouts: &[&'a ClusterStackRollout], stacks: &[&ClusterStack]) -> Self {
        let selection = |rollout: &&'a ClusterStackRollout| {
            let progress = Progress::of(rollout).ok().flatten();
            let stack = stacks.iter().find(|it| it.name_any() == rollout.spec.stack);
            let earlier = || Some(progress.as_ref()?.release_name()?.series);
            let waves = rollout.spec.waves.iter();
            Selection {
                rollout,
                series: stack.and_then(|it| series_of(it)).or_else(earlier),
                is_sound: waves.map(|it| it.selector.check().is_ok()).collect(),
                progress,
            }
        };
        let staying = (rollouts.iter()).filter(|it| it.metadata.deletion_timestamp.is_none());
        let mut all: Vec<_> = staying.map(selection).collect();
        all.sort_by_cached_key(|it| (it.created(), it.rollout.name_any()));
        Self(all)
    }

    pub fn named(&self, name: &str) -> Option<&Selection<'a>> {
        (self.0.iter()).find(|it| it.rollout.metadata.name.as_deref() == Some(name))
    }

    /// The oldest rollout that selects the Cluster, and its wave there.
    pub fn owner_of(&self, cluster: &ClusterView) -> Option<(&Selection<'a>, &'a Wave)> {
        (self.0.iter()).find_map(|it| Some((it, &it.rollout.spec.waves[it.wave_of(cluster)?])))
    }
}

impl Selection<'_> {
    fn created(&self) -> Timestamp {
        let stored = self.progress.as_ref().map(|it| it.created);
        (stored.or(self.rollout.creation_timestamp().map(|it| it.0))).unwrap_or(Timestamp::MAX)
    }

    /// The place of the first wave that selects the Cluster.
    pub fn wave_of(&self, cluster: &ClusterView) -> Option<usize> {
        let (release, series) = (cluster.release.as_ref()?, self.series.as_ref()?);
        if self.rollout.metadata.namespace.as_ref() != Some(&release.namespace) {
            return None;
        }
        let own = ReleaseName::parse(&release.name).ok()?.series;
        let mut waves = self.rollout.spec.waves.iter().zip(&self.is_sound);
        (own.is_same_stack(series) && own <= *series).then(|| {
            waves.position(|(wave, is_sound)| !is_sound || wave.selector.matches(&cluster.labels))
        })?
    }
}

pub fn series_of(stack: &ClusterStack) -> Option<Series> {
    let spec = &stack.spec;
    Series::new(&spec.provider, &spec.name, &spec.kubernetes_version).ok()
}
