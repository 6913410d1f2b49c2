//! One reconcile of a ClusterStackRelease.

use std::time::Duration;

use kube::ResourceExt;
use serde_json::json;

use super::class::Applier;
use super::handover_copy::{copy_key, original_of, read_copy};
use super::inventory::{applied_values, was_applied};
use super::removal::{finalize, let_go};
use super::upstream::SourceCheck;
use super::{acceptance, extras, handover, provider};
use crate::addon::ReleaseOrigin;
use crate::api::{ClusterStackRelease, ConditionType, annotation, finalizer};
use crate::capi::annotation::DELETE_FOR_MOVE;
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::runtime::{
    Controller, Halt, Permit, Report, Reported, Requeue, Store, edit,
};
use crate::controller::stored_content::Library;
use crate::controller::{content, no_effect, pause};
use crate::key::Key;
use crate::management::{Context, Reader};
use crate::problem::{Next, Problem};
use crate::source::{Fetched, Sources, pins_of};

/// How often a class is checked, and a stalled release tried again.
const RESYNC: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Releases {
    source_check: SourceCheck,
    /// When to try again for an extra chart that could not be fetched, or content that could not be stored.
    content_retry: Option<Duration>,
}

/// Shields every pinned release from eviction, before the first download can cause one.
pub fn protect_pinned(releases: &Store<ClusterStackRelease>, sources: &Sources) {
    for (key, release) in releases.filter(|_, _| true) {
        extras::protect(sources, &release);
        if let Ok(Some(pins)) = pins_of(&release) {
            sources.protect(&key.to_string(), &pins);
        }
    }
}

impl Controller for Releases {
    const KIND: &str = "ClusterStackRelease";
    type Shared = Operator;

    async fn reconcile(
        &mut self,
        operator: &Operator,
        key: &Key,
        permit: &mut Permit,
    ) -> Result<Requeue, Problem> {
        let tracker = operator.dependencies.track(Self::KIND, key);
        let path = Path::of::<ClusterStackRelease>(&key.namespace, &key.name);
        let found = operator
            .management
            .get(&path)
            .await
            .context("reading the ClusterStackRelease")?;
        let Some(mut release): Option<ClusterStackRelease> = found else {
            return restore_or_forget(operator, key).await;
        };
        if let Some(original) = original_of(&release) {
            operator.release_queue.trigger(original);
            return Ok(Requeue::Never);
        }
        if !operator.settings.scope.covers(release.labels()) {
            // The release belongs to another shard, but Clusters of this shard may use it.
            if let Ok(Some(pins)) = pins_of(&release) {
                operator.sources.protect(&key.to_string(), &pins);
            }
            extras::protect(&operator.sources, &release);
            return Ok(Requeue::After(RESYNC));
        }
        let period = SourceCheck::interval(&release).min(RESYNC);
        let mut report = Report::begin(&release);
        let management = &operator.management;
        let reader = tracker.reader(management);
        let is_deleted = release.metadata.deletion_timestamp.is_some();
        if is_deleted && release.annotations().contains_key(DELETE_FOR_MOVE) {
            // clusterctl deletes the class, or leaves it for Clusters of other namespaces.
            let_go(management, &mut release).await?;
            return Ok(Requeue::Never);
        }
        if let Some(why) = pause_of(reader, &release).await? {
            let writer = operator.status_writer();
            return report.halt(writer, &release, &Halt::Paused(why)).await;
        }
        let result = if is_deleted {
            match replace_or_finalize(operator, &mut release).await {
                Ok(()) => return Ok(Requeue::Never),
                Err(problem) => Err(problem),
            }
        } else {
            if operator.releases.get(&copy_key(key)).is_some() {
                handover::clean_up(management, &release).await?;
            }
            let library = operator.library(reader, None);
            let applier = Applier::new(operator);
            (self.install(library, applier, &mut release, &mut report, permit)).await
        };
        if let Err(problem) = &result
            && applied_values(&release) != release.spec.class_values
        {
            report
                .conditions
                .refute(ConditionType::ClassValuesApplied, problem);
        }
        let period = self.content_retry.map_or(period, |it| it.min(period));
        report
            .finish(
                operator.status_writer(),
                &release,
                result.map(|()| Requeue::After(period)),
                period,
            )
            .await
    }
}

/// Handles a release that does not exist. It may be in the middle of being replaced.
async fn restore_or_forget(operator: &Operator, key: &Key) -> Result<Requeue, Problem> {
    match read_copy(&operator.management, key).await? {
        Some(copy) if operator.settings.scope.covers(copy.labels()) => {
            handover::restore(&operator.management, &copy).await?;
        }
        Some(_) => {}
        None => {
            operator.sources.unprotect(&key.to_string());
            extras::unprotect(&operator.sources, key);
        }
    }
    Ok(Requeue::Never)
}

/// Handles a release that is being deleted.
async fn replace_or_finalize(
    operator: &Operator,
    release: &mut ClusterStackRelease,
) -> Result<(), Problem> {
    let management = &operator.management;
    if handover::replace_if_wanted(management, release).await? {
        return Ok(());
    }
    finalize(management, &operator.settings.class_policy, release).await
}

async fn pause_of(
    reader: Reader<'_>,
    release: &ClusterStackRelease,
) -> Result<Option<Problem>, Problem> {
    let annotated = pause::by_annotation(release);
    let (None, Ok(name)) = (&annotated, content::name_of(release)) else {
        return Ok(annotated);
    };
    let class = Key::new(release.namespace_name(), name.class_name());
    Ok(reader
        .class(class)
        .await?
        .as_ref()
        .and_then(pause::by_class))
}

impl Releases {
    async fn install(
        &mut self,
        library: Library<'_>,
        applier: Applier<'_>,
        release: &mut ClusterStackRelease,
        report: &mut Report<ClusterStackRelease>,
        permit: &mut Permit,
    ) -> Result<(), Problem> {
        let downloader = library.downloader;
        let class = Key::new(
            release.namespace_name(),
            content::name_of(release)?.class_name(),
        );
        report.status.cluster_class = Some(class.name.clone());
        let is_accepting = release
            .annotations()
            .contains_key(annotation::ACCEPT_CONTENT);
        let fetched = self.download(library, release, report, permit).await;
        let fetched = report
            .conditions
            .track(ConditionType::ClusterStackReleaseDownloaded, fetched)?;
        (downloader.sources).protect(&Key::of(&release.metadata).to_string(), &fetched.pins);
        report.status.kubernetes_version =
            Some(fetched.release.metadata().versions.kubernetes.clone());

        let unfetched = extras::pin(downloader, release, is_accepting, permit).await?;
        let keep = Box::pin(library.keep(release, &fetched));
        let unstored = permit.while_waiting(keep).await?;
        let is_retried = !unfetched.is_empty() || unstored.iter().any(|it| it.next != Next::Stall);
        let longer = |last: Duration| (last * 2).min(RESYNC);
        self.content_retry =
            is_retried.then(|| self.content_retry.map_or(Duration::from_secs(1), longer));
        let warnings = unfetched.into_iter().chain(unstored).map(|it| it.message);
        (report.conditions)
            .set_warnings(warnings.chain(no_effect::in_release(release, &fetched.release)));

        let provided = if let Some(reference) = &release.spec.provider_ref {
            let checked = provider::check(downloader.reader, release, reference).await;
            report
                .conditions
                .track(ConditionType::ProviderClusterStackReleaseReady, checked)
        } else {
            report
                .conditions
                .remove(ConditionType::ProviderClusterStackReleaseReady);
            Ok(())
        };
        // Once the class exists, Clusters may depend on it, whatever becomes of the provider object.
        if !was_applied(release) {
            provided.clone()?;
        }
        let applied = applier.apply(release, &fetched, report).await;
        if downloader.is_pinned(release) {
            let comparison = self.source_check.update(
                downloader,
                release,
                &fetched.pins,
                &mut report.conditions,
            );
            permit.while_waiting(comparison).await;
        }
        report
            .conditions
            .track(ConditionType::HelmChartApplied, applied)?;
        provided?;
        acceptance::check(downloader.reader, class).await
    }

    /// Gets the pinned content, or gets what the source has and pins that.
    async fn download(
        &mut self,
        library: Library<'_>,
        release: &mut ClusterStackRelease,
        report: &mut Report<ClusterStackRelease>,
        permit: &mut Permit,
    ) -> Result<Fetched, Problem> {
        let downloader = library.downloader;
        let accepting = release
            .annotations()
            .contains_key(annotation::ACCEPT_CONTENT);
        let pins = if accepting { None } else { pins_of(release)? };
        let fetched = permit
            .while_waiting(Box::pin(
                library.fetch(&ReleaseOrigin::of(release), pins.as_ref()),
            ))
            .await?;

        let pinning = pins.is_none() && downloader.is_pinned(release);
        edit(downloader.reader.management, release, |release| {
            release.annotations_mut().remove(annotation::ACCEPT_CONTENT);
            if pinning {
                release
                    .annotations_mut()
                    .insert(annotation::PINS.into(), json!(fetched.pins).to_string());
            }
            if !release
                .finalizers()
                .iter()
                .any(|name| name == finalizer::RELEASE)
            {
                release.finalizers_mut().push(finalizer::RELEASE.into());
            }
        })
        .await?;
        if pinning {
            self.source_check
                .pinned_now(release, &mut report.conditions);
        }
        Ok(fetched)
    }
}
