//! Downloads a ClusterStackRelease, pins it and applies its class.

mod class;
mod policy;
mod provider;
mod record;
mod upstream;

use std::time::Duration;

use kube::ResourceExt;
pub use policy::ClassPolicy;
use serde_json::json;

use self::upstream::Comparison;
use super::interests::Party;
use super::problem::{Context, Problem, enumerate};
use super::queue::{Controller, Key, Place, Requeue};
use super::report::{Report, edit};
use super::{Operator, capi, content, no_effect};
use crate::api::{ClusterStackRelease, ConditionType, annotation, finalizer};
use crate::cluster::Path;
use crate::source::Fetched;

/// How often a class is checked, and a stalled release tried again.
const RESYNC: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Releases {
    comparison: Comparison,
}

/// Shields every pinned release from eviction, before the first download can cause one.
pub fn protect_pinned(operator: &Operator) {
    for (key, release) in operator.releases.filter(|_, _| true) {
        if let Ok(Some(pins)) = content::pins_of(&release) {
            operator.sources.protect(&key.to_string(), &pins);
        }
    }
}

/// Whether the release's class has ever been applied whole.
pub fn was_applied(release: &ClusterStackRelease) -> bool {
    record::Record::of(release).map_or(true, |record| {
        record.inputs.is_some() || record.is_inherited
    })
}

impl Controller for Releases {
    const KIND: &str = "ClusterStackRelease";
    type Shared = Operator;

    async fn pass(
        &mut self,
        operator: &Operator,
        key: &Key,
        place: &mut Place,
    ) -> Result<Requeue, Problem> {
        operator.interests.forget(&Party::Release(key.clone()));
        let path = Path::of::<ClusterStackRelease>(&key.namespace, &key.name);
        let found = operator
            .management
            .get(&path)
            .await
            .doing("reading the ClusterStackRelease")?;
        let Some(mut release): Option<ClusterStackRelease> = found else {
            operator.sources.unprotect(&key.to_string());
            return Ok(Requeue::Never);
        };
        if !operator.settings.scope.covers(release.labels()) {
            // Another shard's, and Clusters of this one may use it.
            if let Ok(Some(pins)) = content::pins_of(&release) {
                operator.sources.protect(&key.to_string(), &pins);
            }
            return Ok(Requeue::After(RESYNC));
        }
        let period = Comparison::interval(&release).min(RESYNC);
        let mut report = Report::begin(&release);
        let result = if release.metadata.deletion_timestamp.is_some() {
            match finalize(operator, key, &mut release).await {
                Ok(()) => return Ok(Requeue::Never),
                Err(problem) => Err(problem),
            }
        } else {
            self.provide(operator, key, &mut release, &mut report, place)
                .await
        };
        report
            .finish(
                operator,
                &release,
                result.map(|()| Requeue::After(period)),
                period,
            )
            .await
    }
}

impl Releases {
    async fn provide(
        &mut self,
        operator: &Operator,
        key: &Key,
        release: &mut ClusterStackRelease,
        report: &mut Report<ClusterStackRelease>,
        place: &mut Place,
    ) -> Result<(), Problem> {
        report.status.cluster_class = Some(content::name_of(release)?.class_name());
        let fetched = self.download(operator, release, report, place).await;
        let fetched = report
            .conditions
            .track(ConditionType::ClusterStackReleaseDownloaded, fetched)?;
        operator.sources.protect(&key.to_string(), &fetched.pins);
        report.status.kubernetes_version =
            Some(fetched.release.metadata().versions.kubernetes.clone());

        let warnings = no_effect::in_release(release, &fetched.release);
        report.conditions.set_warnings(warnings);

        let provided = if let Some(reference) = &release.spec.provider_ref {
            let checked =
                provider::check(operator, &Party::Release(key.clone()), release, reference).await;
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
        let applied = class::apply(operator, release, &fetched, report).await;
        if content::is_pinned(operator, release) {
            let comparison =
                self.comparison
                    .update(operator, release, &fetched.pins, &mut report.conditions);
            place.while_waiting(comparison).await;
        }
        report
            .conditions
            .track(ConditionType::HelmChartApplied, applied)?;
        provided
    }

    /// Gets the pinned content, or gets what the source has and pins that.
    async fn download(
        &mut self,
        operator: &Operator,
        release: &mut ClusterStackRelease,
        report: &mut Report<ClusterStackRelease>,
        place: &mut Place,
    ) -> Result<Fetched, Problem> {
        let accepting = release
            .annotations()
            .contains_key(annotation::ACCEPT_CONTENT);
        let pins = if accepting {
            None
        } else {
            content::pins_of(release)?
        };
        let fetched = place
            .while_waiting(content::fetch(
                operator,
                &Party::Release(Key::of(&release.metadata)),
                release,
                pins.as_ref(),
            ))
            .await?;

        let pinning = pins.is_none() && content::is_pinned(operator, release);
        edit(operator, release, |release| {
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
            self.comparison.pinned_now(release, &mut report.conditions);
        }
        Ok(fetched)
    }
}

/// Removes the class once no Cluster uses it, and lets the release go. The source is not needed for that.
async fn finalize(
    operator: &Operator,
    key: &Key,
    release: &mut ClusterStackRelease,
) -> Result<(), Problem> {
    if !release
        .finalizers()
        .iter()
        .any(|name| name == finalizer::RELEASE)
    {
        return Ok(());
    }
    let users = capi::users_of(operator, key).await?;
    if !users.is_empty() {
        let users = enumerate(users.iter().map(|user| capi::name_for(user, key)), ", ");
        return Err(Problem::wait(
            "InUse",
            format!("the release is being deleted, and stays while it is used by {users}"),
        ));
    }
    class::remove_all(operator, release).await?;
    provider::remove(operator, release).await?;
    edit(operator, release, |release| {
        release
            .finalizers_mut()
            .retain(|name| name != finalizer::RELEASE);
    })
    .await
}
