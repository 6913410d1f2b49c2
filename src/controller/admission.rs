//! The rules that need more than one object, which CEL in a CRD cannot state.
//!
//! Answers come from fresh reads, so that a process on standby can give them too.

use serde_json::Value as Json;

use super::release::{original_of, owners_of_original, read_release_or_copy};
use super::rollout::validate_wave;
use super::scope::Scope;
use crate::api::ClusterStackRelease;
use crate::capi::annotation::{DELETE_FOR_MOVE, NO_VERSION_CHECK};
use crate::capi::{self, ClusterView};
use crate::cluster::{FIELD_MANAGER, Path};
use crate::key::Key;
use crate::management::{Context, Management, Reader};
use crate::problem::Problem;
use crate::release::{KubernetesMinor, KubernetesVersion, ReleaseName};

/// Returns the reason to deny the change that an admission request describes, if there is one.
pub async fn validate(
    management: &Management,
    scope: &Scope,
    kind: &str,
    request: &Json,
) -> Result<Option<String>, Problem> {
    // The first is null for a creation, and the second for a deletion.
    let (old, new) = (&request["oldObject"], &request["object"]);
    // A preflight tries the write before any wave has cleared it.
    let is_preflight =
        request["dryRun"] == true && request["options"]["fieldManager"] == FIELD_MANAGER;
    let object = if new.is_null() { old } else { new };
    let (key, labels) = (capi::key_of(object), capi::labels_of(object));
    // `clusterctl move` deletes what it has copied, whatever uses it.
    let is_deletion = new.is_null() && !capi::has_annotation(old, DELETE_FOR_MOVE);
    match kind {
        _ if !management.watches(&key.namespace) => Ok(None),
        _ if scope.filters_out(&labels) => Ok(None),
        "Cluster" if !new.is_null() => match validate_cluster(management, old, new).await? {
            None if !is_preflight => validate_wave(management, old, new).await,
            refusal => Ok(refusal),
        },
        "ClusterStackRelease" if is_deletion => validate_deletion(management, &[key]).await,
        "ClusterStack" if is_deletion => {
            let if_its_own = |release: Json| {
                let release: ClusterStackRelease = serde_json::from_value(release).ok()?;
                // While a release is being replaced, only its copy is listed.
                let (release, owners) = match original_of(&release) {
                    Some(original) => (original, owners_of_original(&release)?),
                    None => (
                        Key::of(&release.metadata),
                        release.metadata.owner_references?,
                    ),
                };
                let stacks = owners.iter().filter(|owner| owner.kind == "ClusterStack");
                (stacks.map(|owner| &owner.name).eq([&key.name])).then_some(release)
            };
            let path = Path::all::<ClusterStackRelease>(Some(&key.namespace));
            let releases = management.list(&path, if_its_own).await;
            validate_deletion(
                management,
                &releases.context("listing ClusterStackReleases")?,
            )
            .await
        }
        _ => Ok(None),
    }
}

async fn validate_deletion(
    management: &Management,
    releases: &[Key],
) -> Result<Option<String>, Problem> {
    for release in releases {
        // The message names no Cluster, since anyone who can reach the port can send a request.
        if management.is_in_use(release).await? {
            return Ok(Some(format!(
                "the release {} is used by Clusters, which `clusterstack status` shows; move or delete those first",
                release.name
            )));
        }
    }
    Ok(None)
}

/// Checks a Cluster's Kubernetes version against its release. Cluster API decides which version
/// changes are allowed.
async fn validate_cluster(
    management: &Management,
    old: &Json,
    new: &Json,
) -> Result<Option<String>, Problem> {
    let (before, after) = (ClusterView::of(old), ClusterView::of(new));
    // A Cluster that already breaks the rules must stay writable, or it could never be deleted.
    let is_unchanged =
        before.release == after.release && capi::version_of(old) == capi::version_of(new);
    // A move or a restore creates the Cluster paused, with the spec that it had before.
    let is_exempt = is_unchanged || (old.is_null() && after.paused);
    let key = after
        .release
        .filter(|it| !is_exempt && management.watches(&it.namespace));
    let Some((key, version)) = key.zip(capi::version_of(new)) else {
        return Ok(None);
    };
    let release = read_release_or_copy(management, &key).await?;
    let (Some(release), Ok(name)) = (release, ReleaseName::parse(&key.name)) else {
        return Ok(None);
    };
    let status = release.status.unwrap_or_default();
    let request = Versions {
        release: &name,
        named: status.kubernetes_version.as_deref(),
        before: capi::version_of(old),
        version,
        is_going_back: capi::has_annotation(new, NO_VERSION_CHECK),
    };
    let Some(refusal) = request.refusal() else {
        return Ok(None);
    };
    let reader = Reader::from(management);
    let class = reader
        .class(Key::new(&key.namespace, name.class_name()))
        .await?;
    Ok((!class.is_some_and(|it| capi::class::decides_versions(&it))).then_some(refusal))
}

/// The Kubernetes versions of one request.
struct Versions<'a> {
    release: &'a ReleaseName,
    /// The version in the release's metadata.
    named: Option<&'a str>,
    /// The Cluster's version before and after the request.
    before: Option<&'a str>,
    version: &'a str,
    is_going_back: bool,
}

impl Versions<'_> {
    fn refusal(&self) -> Option<String> {
        let minor = self.release.series.kubernetes();
        let has_minor = |text: &str| text.parse::<KubernetesMinor>().ok() == Some(minor);
        let patch = |text: &str| Some(text.parse::<KubernetesVersion>().ok()?.patch());
        // Cluster API allows no new version while an upgrade is stuck. So a release with the fix
        // must accept the version that the Cluster already has.
        let reached = self.before.filter(|it| has_minor(it));
        let lowest = self.named.and_then(patch).map(|named| {
            reached
                .and_then(patch)
                .map_or(named, |reached| reached.min(named))
        });
        let is_older = !self.is_going_back && patch(self.version) < lowest;
        (!has_minor(self.version) || is_older).then(|| {
            format!(
                "spec.topology.version is {}, but the release {} is for {} or a later patch of it",
                self.version,
                self.release.object_name(),
                self.named.map_or_else(|| minor.to_string(), str::to_owned)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_enters_a_minor_version_at_its_releases_patch_and_then_takes_any_release_of_it() {
        for (before, version, is_going_back, is_allowed) in [
            (None, "v1.32.4", false, true),
            (None, "v1.32.10+rke2r1", false, true),
            (None, "v1.32.3", false, false),
            (None, "v1.33.4", false, false),
            (None, "latest", false, false),
            (Some("v1.31.9"), "v1.32.3", false, false),
            (Some("v1.30.1"), "v1.32.4", false, true),
            (Some("v1.32.1"), "v1.32.1", false, true),
            (Some("v1.32.1"), "v1.32.2", false, true),
            (Some("v1.32.2"), "v1.32.1", false, false),
            (Some("v1.33.0"), "v1.32.1", true, true),
            (Some("v1.33.0"), "v1.31.1", true, false),
        ] {
            let request = Versions {
                release: &ReleaseName::parse("a-b-1-32-v1").unwrap(),
                named: Some("v1.32.4"),
                before,
                version,
                is_going_back,
            };
            assert_eq!(
                request.refusal().is_none(),
                is_allowed,
                "{before:?} to {version}"
            );
        }
    }
}
