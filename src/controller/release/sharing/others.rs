//! What the other releases have applied.

use serde_json::Value as Json;

use crate::api::FullClusterStackRelease;
use crate::cluster::{Entry, Inventory, Path};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::release::handover_copy::original_of;
use crate::controller::release::inventory::ClassInventory;
use crate::controller::runtime::Reported;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// Another release, with the objects of its class.
pub struct OtherRelease {
    pub key: Key,
    pub objects: Inventory,
}

/// The releases that stay, from a fresh read.
pub async fn other_releases(
    management: &Management,
    policy: &ClassPolicy,
    release: &FullClusterStackRelease,
) -> Result<Vec<OtherRelease>, Problem> {
    let own_key = Key::of(&release.metadata);
    let if_other = |other: Json| {
        let other: FullClusterStackRelease = serde_json::from_value(other).ok()?;
        let key = original_of(&other).unwrap_or_else(|| Key::of(&other.metadata));
        let record = ClassInventory::of(&other).ok().filter(|_| key != own_key)?;
        // Another tenant's record holds on to nothing that its chart could not have created.
        let mut entries: Vec<Entry> = record.objects.into();
        entries.retain(|entry| policy.check(&entry.id, other.namespace_name()).is_ok());
        let objects = entries.into();
        let is_deleted = other.metadata.deletion_timestamp.is_some();
        Some((OtherRelease { key, objects }, is_deleted))
    };
    let path = Path::all::<FullClusterStackRelease>(management.namespace());
    let others = management.list(&path, if_other).await;
    let (own, mut staying) = (ClassInventory::of(release)?.objects, Vec::new());
    for (other, is_deleted) in others.context("listing ClusterStackReleases")? {
        // Two releases that go together must not each leave a shared object to the other.
        // Only one that shares an object is worth a listing of the Clusters.
        let is_going = is_deleted
            && other.objects.entries().any(|it| own.contains(&it.id))
            && !management.is_in_use(&other.key).await?;
        if !is_going {
            staying.push(other);
        }
    }
    Ok(staying)
}
