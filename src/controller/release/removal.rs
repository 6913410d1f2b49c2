//! Taking a class, or a part of it, out of the management cluster.

use std::time::Duration;

use kube::ResourceExt;

use super::inventory::ClassInventory;
use super::provider;
use super::sharing::other_releases;
use crate::api::{ClusterStackRelease, finalizer};
use crate::cluster::{self, Entry};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::runtime::{Reported, edit};
use crate::controller::stored_content::pass_entries_on;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::text::enumerate;

/// Deletes the class once no Cluster uses it, and removes the finalizer. This does not need the
/// source.
pub async fn finalize(
    management: &Management,
    policy: &ClassPolicy,
    release: &mut ClusterStackRelease,
) -> Result<(), Problem> {
    if !release
        .finalizers()
        .iter()
        .any(|name| name == finalizer::RELEASE)
    {
        return Ok(());
    }
    let key = &Key::of(&release.metadata);
    let users = management.users_of(key).await?;
    if !users.is_empty() {
        let users = enumerate(users.iter().map(|user| name_for(user, key)), ", ");
        return Err(Problem::wait(
            Reason::InUse,
            format!("the release is being deleted, and stays while it is used by {users}"),
        ));
    }
    let mut record = ClassInventory::of(release)?;
    let entries = record.objects.clone().into();
    remove(management, policy, release, &mut record, entries).await?;
    provider::remove(management, release).await?;
    pass_entries_on(management, release).await?;
    let_go(management, release).await
}

/// Removes our finalizer.
pub async fn let_go(
    management: &Management,
    release: &mut ClusterStackRelease,
) -> Result<(), Problem> {
    edit(management, release, |release| {
        release
            .finalizers_mut()
            .retain(|name| name != finalizer::RELEASE);
    })
    .await
}

/// How a message about a release names a Cluster. It hides the names of other tenants' Clusters.
fn name_for(cluster: &Key, release: &Key) -> String {
    if cluster.namespace == release.namespace {
        format!("Cluster {}", cluster.name)
    } else {
        format!("a Cluster in namespace {}", cluster.namespace)
    }
}

/// Deletes the objects that no other release shares, and drops all given objects from the
/// inventory.
pub async fn remove(
    management: &Management,
    policy: &ClassPolicy,
    release: &ClusterStackRelease,
    record: &mut ClassInventory,
    entries: Vec<Entry>,
) -> Result<(), Problem> {
    if entries.is_empty() {
        return Ok(());
    }
    let ids = entries.iter().map(|it| it.id.clone()).collect();
    let others = other_releases(management, policy, release, &ids).await?;
    // Tenants can edit the inventory, so only objects that a class chart may create are deleted.
    let (doomed, spared): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
        policy.check(&entry.id, release.namespace_name()).is_ok()
            && !others.iter().any(|other| other.objects.contains(&entry.id))
    });
    for entry in &spared {
        record.objects.forget(&entry.id);
    }
    let discovery = management.discovery(Duration::ZERO).await?;
    let outcomes = cluster::prune(management, &discovery, &doomed)
        .await
        .context("removing the class")?;
    for outcome in &outcomes {
        outcome.record_in(&mut record.objects);
    }
    // No watch tells when a finalizer has gone.
    cluster::check(&outcomes, &[]).map_err(|problem| Problem {
        next: Next::Retry,
        ..problem
    })
}
