//! A stack's status, from that of its releases.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;

use super::plan::{Owned, Wanted};
use crate::api::{ClusterStack, ClusterStackRelease, Condition, ConditionType, ReleaseSummary};
use crate::controller::release;
use crate::controller::runtime::Report;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::release::newest;
use crate::release::{Series, Version};

const MAX_AVAILABLE_VERSIONS: usize = 100;

type Releases = [(Owned, Arc<ClusterStackRelease>)];

/// Fills in the fields. The available versions stay as they were while the source cannot be listed.
pub fn describe(
    report: &mut Report<ClusterStack>,
    stack: &ClusterStack,
    series: &Series,
    owned: &Releases,
    offered: Option<&BTreeSet<Version>>,
) {
    let class_name = |version: &Version| series.release(version.clone()).class_name();
    let ready = owned
        .iter()
        .map(|(facts, _)| facts)
        .filter(|facts| facts.ready && !facts.is_blocked());
    let usable: Vec<_> = ready
        .clone()
        .map(|facts| facts.version.to_string())
        .collect();
    let latest = newest(ready.filter(|it| it.ban.is_none()), Owned::age).and_then(|newest| {
        owned
            .iter()
            .find(|(facts, _)| facts.version == newest.version)
    });

    let status = &mut report.status;
    status.usable_versions = (!usable.is_empty()).then(|| usable.join(", "));
    status.latest_release = latest.and_then(|(facts, release)| {
        Some(format!(
            "{} | {}",
            class_name(&facts.version),
            release.status.as_ref()?.kubernetes_version.as_ref()?
        ))
    });
    if let Some(offered) = offered {
        let recent = offered
            .iter()
            .skip(offered.len().saturating_sub(MAX_AVAILABLE_VERSIONS));
        status.available_versions = recent.map(Version::to_string).collect();
    }
    let summary = |(facts, release): &(Owned, Arc<ClusterStackRelease>)| ReleaseSummary {
        name: facts.version.to_string(),
        cluster_class: Some(class_name(&facts.version)),
        phase: phase(facts, release).into(),
        ready: facts.ready,
        message: (condition(release, ConditionType::Ready).and_then(|it| it.message.clone()))
            .or_else(|| Some(facts.ban.as_ref()?.message.clone())),
    };
    status.summary = owned.iter().map(summary).collect();

    let lagging = (owned.iter()).filter_map(|(facts, release)| {
        lagging_values(stack, release)
            .map(|it| it.within(format_args!("release {}", facts.version)))
    });
    let lagging = Problem::combine(lagging.collect()).err();
    if lagging.is_some()
        || owned
            .iter()
            .any(|(_, release)| !release.spec.class_values.is_empty())
    {
        report
            .conditions
            .set(ConditionType::ClassValuesApplied, lagging.as_ref());
    } else {
        report.conditions.remove(ConditionType::ClassValuesApplied);
    }

    let none = usable.is_empty().then(|| {
        Problem::wait(
            Reason::NoReleaseReady,
            "no release is ready yet, or each is blocked",
        )
    });
    report
        .conditions
        .set(ConditionType::ClusterStackReleaseAvailable, none.as_ref());
}

/// Why a release's class does not have the stack's `classValues`, if it does not.
fn lagging_values(stack: &ClusterStack, release: &ClusterStackRelease) -> Option<Problem> {
    let mut owners = release.owner_references().iter();
    let is_controlled = owners.any(|it| it.controller == Some(true) && it.name == stack.name_any());
    let wanted = if is_controlled {
        &stack.spec.class_values
    } else {
        &release.spec.class_values
    };
    if release::applied_values(release) == *wanted {
        return None;
    }
    let reported = condition(release, ConditionType::ClassValuesApplied)
        .filter(|it| it.observed_generation == release.metadata.generation)
        .and_then(|it| it.reason.as_ref().zip(it.message.as_ref()));
    Some(match reported {
        Some((reason, message)) => Problem::wait(Reason::parse(reason), message),
        None => Problem::wait(Reason::NotApplied, "its class does not have them yet"),
    })
}

/// A stack is ready when each release that it wants is. A failed listing matters only if nothing else serves.
pub fn readiness(
    series: &Series,
    wanted_by_spec: &Wanted,
    wanted: &BTreeSet<Version>,
    owned: &Releases,
    listing: Option<Problem>,
) -> Result<(), Problem> {
    let release_of = |version: &Version| owned.iter().find(|(facts, _)| facts.version == *version);
    let mut problems: Vec<_> = wanted
        .iter()
        .filter_map(|version| unready(version, release_of(version)))
        .collect();
    problems.sort_by_key(|problem| problem.next != Next::Stall);
    Problem::combine(problems)?;

    if !wanted.is_empty() || owned.iter().any(|(facts, _)| facts.ready) {
        Ok(())
    } else if wanted_by_spec.subscribed {
        let message = format!(
            "the source has no stable release tagged {series}-v<N> that is not blocked; publish one, or check provider, name and kubernetesVersion"
        );
        Err(listing.unwrap_or_else(|| Problem::wait(Reason::NoReleaseFound, message)))
    } else {
        Err(Problem::stall(
            Reason::NoVersions,
            "no release is asked for; add one to spec.versions, or use autoSubscribe on the stable channel",
        ))
    }
}

/// Repeats why a release is not ready. The release does the retrying, so the stack only waits.
fn unready(
    version: &Version,
    release: Option<&(Owned, Arc<ClusterStackRelease>)>,
) -> Option<Problem> {
    if release.is_some_and(|(facts, _)| facts.ready) {
        return None;
    }
    let found = |type_| release.and_then(|(_, release)| condition(release, type_));
    let why = found(ConditionType::Paused).or(found(ConditionType::Ready));
    let why = why.and_then(|it| it.message.as_deref());
    let message = format!(
        "release {version}: {}",
        why.unwrap_or("it is being downloaded and applied")
    );
    Some(match found(ConditionType::Stalled) {
        Some(_) => Problem::stall(Reason::ReleaseStalled, message),
        None => Problem::wait(Reason::ReleaseNotReady, message),
    })
}

/// The Go operator's names for how far a release has come.
fn phase(facts: &Owned, release: &ClusterStackRelease) -> &'static str {
    if facts.ready {
        "done"
    } else if condition(release, ConditionType::ProviderClusterStackReleaseReady)
        .is_some_and(|it| !it.is_true())
    {
        "provider-specific work"
    } else if condition(release, ConditionType::ClusterStackReleaseDownloaded)
        .is_some_and(Condition::is_true)
    {
        "applying Kubernetes objects"
    } else {
        "downloading release assets"
    }
}

fn condition(release: &ClusterStackRelease, type_: ConditionType) -> Option<&Condition> {
    type_.find(&release.status.as_ref()?.conditions)
}
