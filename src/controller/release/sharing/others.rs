//! What the other releases have applied.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::api::ClusterStackRelease;
use crate::cluster::{Entry, Inventory, ObjectId, Path};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::release::handover_copy::original_of;
use crate::controller::release::inventory::ClassInventory;
use crate::controller::runtime::Reported;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// Another release, with the objects that it shares.
pub struct OtherRelease {
    pub key: Key,
    pub objects: Inventory,
}

/// Whether a release of another namespace could have an object of this one's class.
pub fn may_share_across_namespaces(policy: &ClassPolicy, release: &ClusterStackRelease) -> bool {
    ClassInventory::of(release)
        .is_ok_and(|record| (record.objects.entries()).any(|it| policy.spans_namespaces(&it.id)))
}

/// Reads the other releases that have one of these objects and are not being removed.
pub async fn other_releases(
    management: &Management,
    policy: &ClassPolicy,
    release: &ClusterStackRelease,
    ids: &BTreeSet<ObjectId>,
) -> Result<Vec<OtherRelease>, Problem> {
    let own = ClassInventory::of(release)?.objects;
    let own_key = Key::of(&release.metadata);
    let if_other = |other: Json| {
        let other: ClusterStackRelease = serde_json::from_value(other).ok()?;
        let key = original_of(&other).unwrap_or_else(|| Key::of(&other.metadata));
        let record = ClassInventory::of(&other).ok().filter(|_| key != own_key)?;
        // Another tenant's inventory counts only for objects that its chart may create.
        let mut entries: Vec<Entry> = record.objects.into();
        entries.retain(|entry| policy.check(&entry.id, other.namespace_name()).is_ok());
        // Two releases that are deleted together must not each leave a shared object to the other.
        let may_go = other.metadata.deletion_timestamp.is_some()
            && entries.iter().any(|it| own.contains(&it.id));
        entries.retain(|entry| ids.contains(&entry.id));
        let objects = (!entries.is_empty()).then(|| entries.into())?;
        Some((OtherRelease { key, objects }, may_go))
    };
    let namespace = if ids.iter().any(|id| policy.spans_namespaces(id)) {
        management.namespace()
    } else {
        Some(release.namespace_name())
    };
    let path = Path::all::<ClusterStackRelease>(namespace);
    let others = management.list(&path, if_other).await;
    let mut staying = Vec::new();
    for (other, may_go) in others.context("listing ClusterStackReleases")? {
        if !may_go || management.is_in_use(&other.key).await? {
            staying.push(other);
        }
    }
    Ok(staying)
}
