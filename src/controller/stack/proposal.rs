//! The releases that a stack would have once a change is applied, for `clusterstack rollout plan`.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use serde_json::json;

use crate::addon::ReleaseOrigin;
use crate::api::{
    Channel, ClusterStack, ClusterStackRelease, ClusterStackReleaseSpec, ClusterStackReleaseStatus,
    annotation,
};
use crate::controller::content::Downloader;
use crate::controller::runtime::Reported;
use crate::management::{Bans, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Release, Series, Version};
use crate::source::Sources;
use crate::tailor::{ChartPins, StackSettings};

/// A stack, and what a rollout asks of it.
pub struct StackProposal<'a> {
    pub management: &'a Management,
    pub sources: &'a Sources,
    pub stack: &'a ClusterStack,
    /// Whether the stack comes from a file. If not, the operator has seen its spec.
    pub is_edited: bool,
    /// The rollout's `spec.version`.
    pub version: Option<Version>,
}

impl StackProposal<'_> {
    /// Does to `releases` what the controllers would. Returns the content of a release that it has added.
    pub async fn apply_to(
        &self,
        releases: &mut Vec<ClusterStackRelease>,
    ) -> Result<Option<Arc<Release>>, Problem> {
        let spec = &self.stack.spec;
        let series = spec
            .series()
            .map_err(|why| Problem::stall(Reason::InvalidSpec, why))?;
        let own = releases
            .iter_mut()
            .filter(|it| series.version_of(&it.name_any()).is_some());
        for release in own.filter(|_| self.is_edited) {
            release.spec.addon_values.clone_from(&spec.addon_values);
            release
                .spec
                .addon_overrides
                .clone_from(&spec.addon_overrides);
            self.pin_charts(release).await?;
        }
        let target = self
            .target(&series)
            .await?
            .map(|it| series.release(it).object_name());
        let Some(name) = target.filter(|name| releases.iter().all(|it| it.name_any() != *name))
        else {
            return Ok(None);
        };
        let installed = self.install(&name).await;
        let (object, release) =
            installed.map_err(|it| it.within(format_args!("release {name}")))?;
        releases.push(object);
        Ok(Some(release))
    }

    /// The version that the stack would install for the rollout.
    async fn target(&self, series: &Series) -> Result<Option<Version>, Problem> {
        let spec = &self.stack.spec;
        let mut wanted: BTreeSet<Version> = spec
            .versions
            .iter()
            .filter_map(|it| it.parse().ok())
            .collect();
        match &self.version {
            Some(named) if spec.auto_subscribe || wanted.contains(named) => {
                wanted = [named.clone()].into()
            }
            None if self.is_edited => {
                wanted.retain(|it| {
                    it.is_stable() || (it.is_ordered() && spec.channel == Channel::Custom)
                });
                if spec.auto_subscribe && spec.channel == Channel::Stable {
                    wanted.extend(self.published(series).await?);
                }
            }
            _ => return Ok(None),
        }
        let bans = Bans::new([self.stack], None);
        wanted.retain(|it| !bans.has(&series.release(it.clone()).object_name()));
        Ok(wanted.pop_last().filter(|_| !spec.suspend))
    }

    async fn published(&self, series: &Series) -> Result<Vec<Version>, Problem> {
        let (namespace, spec) = (self.stack.namespace_name(), self.stack.spec.source.as_ref());
        let (source, _) = self.downloader().open_source(namespace, spec).await?;
        let listed = source.list(Duration::ZERO).await?;
        let versions =
            (listed.iter().filter(|it| !it.prerelease)).filter_map(|it| series.version_of(&it.tag));
        Ok(versions.filter(Version::is_stable).collect())
    }

    async fn install(&self, name: &str) -> Result<(ClusterStackRelease, Arc<Release>), Problem> {
        let mut object =
            ClusterStackRelease::new(name, ClusterStackReleaseSpec::of(&self.stack.spec));
        object.metadata.namespace = self.stack.namespace();
        let opened = self
            .downloader()
            .open(&ReleaseOrigin::of(&object), false)
            .await?;
        let fetched = Box::pin(opened.fetch(None)).await?;
        if opened.source.is_pinned() {
            (object.annotations_mut())
                .insert(annotation::PINS.into(), json!(fetched.pins).to_string());
        }
        object.status = Some(ClusterStackReleaseStatus {
            ready: true,
            kubernetes_version: Some(fetched.release.metadata().versions.kubernetes.clone()),
            ..ClusterStackReleaseStatus::default()
        });
        self.pin_charts(&mut object).await?;
        Ok((object, fetched.release))
    }

    async fn pin_charts(&self, release: &mut ClusterStackRelease) -> Result<(), Problem> {
        let mut pins = ChartPins::of(release)?;
        for chart in StackSettings::of(release).extra_charts() {
            if let Entry::Vacant(pin) = pins.charts.entry(chart.label()) {
                let fetch = self
                    .downloader()
                    .fetch_extra(self.stack.namespace_name(), chart, None);
                let fetched = Box::pin(fetch).await;
                let (_, digest) =
                    fetched.map_err(|it| it.within(format_args!("extra chart {}", chart.name)))?;
                pin.insert(digest);
            }
        }
        pins.note_in(release);
        Ok(())
    }

    fn downloader(&self) -> Downloader<'_> {
        Downloader {
            sources: self.sources,
            allowed_sources: &[],
            reader: Reader::from(self.management),
        }
    }
}
