//! The rules that need more than one object, which CEL in a CRD cannot state.
//!
//! Answers come from fresh reads, so that a process on standby can give them too.

use kube::ResourceExt;
use serde_json::Value as Json;

use super::scope::Scope;
use crate::api::ClusterStackRelease;
use crate::capi::{self, ClusterView};
use crate::cluster::Path;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::release::{KubernetesMinor, ReleaseName};

/// `clusterctl move` deletes what it has copied, whatever uses it.
const MOVING: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

/// Why the change must be refused, if it must. `old` is null for a creation, and `new` for a deletion.
pub async fn validate(
    management: &Management,
    scope: &Scope,
    kind: &str,
    old: &Json,
    new: &Json,
) -> Result<Option<String>, Problem> {
    let object = if new.is_null() { old } else { new };
    let (key, labels) = (capi::key_of(object), capi::labels_of(object));
    let is_deletion = new.is_null() && old["metadata"]["annotations"][MOVING].is_null();
    match kind {
        _ if !management.watches(&key.namespace) => Ok(None),
        _ if scope.filters_out(&labels) => Ok(None),
        "Cluster" if !new.is_null() => validate_cluster(management, old, new).await,
        "ClusterStackRelease" if is_deletion => validate_deletion(management, &[key]).await,
        "ClusterStack" if is_deletion => {
            let if_its_own = |release: Json| {
                let owners = release["metadata"]["ownerReferences"].as_array()?;
                let stacks = owners
                    .iter()
                    .filter(|owner| owner["kind"] == "ClusterStack");
                let names: Vec<_> = stacks.map(|owner| &owner["name"]).collect();
                (names == [key.name.as_str()]).then(|| capi::key_of(&release))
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
        // No name is given, since anyone who reaches the port can ask.
        if management.is_in_use(release).await? {
            return Ok(Some(format!(
                "the release {} is used by Clusters, which `clusterstack status` shows; move or delete those first",
                release.name
            )));
        }
    }
    Ok(None)
}

async fn validate_cluster(
    management: &Management,
    old: &Json,
    new: &Json,
) -> Result<Option<String>, Problem> {
    let version = |cluster: &Json| {
        cluster["spec"]["topology"]["version"]
            .as_str()
            .map(str::to_owned)
    };
    let (before, after) = (ClusterView::of(old).release, ClusterView::of(new).release);
    // A Cluster that is against the rules already must stay writable, or it could never be deleted.
    let is_unchanged = before == after && version(old) == version(new);
    let Some(key) = after.filter(|key| !is_unchanged && management.watches(&key.namespace)) else {
        return Ok(None);
    };
    let path = Path::of::<ClusterStackRelease>(&key.namespace, &key.name);
    let release: Option<ClusterStackRelease> =
        (management.get(&path).await).context("reading the ClusterStackRelease")?;
    Ok(release.and_then(|release| {
        let named = release
            .status
            .as_ref()
            .and_then(|status| status.kubernetes_version.as_deref());
        let before = before.map(|key| key.name);
        validate_versions(
            &release.name_any(),
            named,
            before.as_deref(),
            &version(new)?,
        )
    }))
}

/// `named` is the Kubernetes version in the release's metadata, and `before` the release so far.
fn validate_versions(
    release: &str,
    named: Option<&str>,
    before: Option<&str>,
    version: &str,
) -> Option<String> {
    let minor_of = |name: &str| Some(ReleaseName::parse(name).ok()?.series.kubernetes());
    let minor = minor_of(release)?;
    let patch = |text: &str| {
        Some(
            semver::Version::parse(text.trim_start_matches('v'))
                .ok()?
                .patch,
        )
    };
    let is_older = patch(version)
        .zip(named.and_then(patch))
        .is_some_and(|(own, named)| own < named);
    if version.parse::<KubernetesMinor>().ok() != Some(minor) || is_older {
        let named = named.map_or_else(|| minor.to_string(), str::to_owned);
        return Some(format!(
            "spec.topology.version is {version}, but the release {release} is for {named} or a later patch of it"
        ));
    }
    let before = before
        .and_then(minor_of)
        .filter(|before| minor > before.next())?;
    Some(format!(
        "the class may move up by one minor version at a time: from {before} to {}, not to {minor}",
        before.next()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_keeps_to_its_releases_minor_version_and_moves_up_one_at_a_time() {
        for (before, version, refused) in [
            (None, "v1.32.4", None),
            (None, "v1.32.10+rke2r1", None),
            (None, "v1.32.3", Some("is for v1.32.4")),
            (None, "v1.33.4", Some("is for v1.32.4")),
            (None, "latest", Some("is for v1.32.4")),
            (Some("a-b-1-31-v9"), "v1.32.4", None),
            (Some("a-b-1-33-v1"), "v1.32.4", None),
            (Some("a-b-1-30-v1"), "v1.32.4", Some("from 1.30 to 1.31")),
        ] {
            let found = validate_versions("a-b-1-32-v1", Some("v1.32.4"), before, version);
            assert_eq!(found.is_some(), refused.is_some(), "{version}: {found:?}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(refused.unwrap_or_default())
            );
        }
    }
}
