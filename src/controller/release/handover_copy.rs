//! Finding the copy that stands in for a ClusterStackRelease while that is being replaced.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;

use crate::api::{ClusterStackRelease, annotation};
use crate::cluster::Path;
use crate::controller::runtime::Reported;
use crate::digest::digest;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// The namespace and name of a release's copy. No real release can have this name.
///
/// The name is stored. Changing it needs a migration.
pub fn copy_key(release: &Key) -> Key {
    let name = format!("handover-{}", digest(&release.name));
    Key::new(&release.namespace, name)
}

/// The release that the object is a copy of, if it is one.
pub fn original_of(copy: &ClusterStackRelease) -> Option<Key> {
    let name = copy.annotations().get(annotation::HANDOVER_OF)?;
    let original = Key::new(copy.namespace_name(), name);
    (copy_key(&original).name == copy.name_any()).then_some(original)
}

/// The owners of the release that the object is a copy of.
pub fn owners_of_original(copy: &ClusterStackRelease) -> Option<Vec<OwnerReference>> {
    serde_json::from_str(copy.annotations().get(annotation::HANDOVER_OWNERS)?).ok()
}

/// A release from fresh reads, or its copy while it is being replaced. A copy has no status.
pub async fn read_release_or_copy(
    management: &Management,
    release: &Key,
) -> Result<Option<ClusterStackRelease>, Problem> {
    if let Some(found) = read(management, release).await? {
        return Ok(Some(found));
    }
    match read_copy(management, release).await? {
        // The handover may have ended between the two reads.
        None => read(management, release).await,
        copy => Ok(copy),
    }
}

/// The copy of a release, from a fresh read.
pub async fn read_copy(
    management: &Management,
    release: &Key,
) -> Result<Option<ClusterStackRelease>, Problem> {
    let copy = read(management, &copy_key(release)).await?;
    Ok(copy.filter(|it| original_of(it).is_some()))
}

async fn read(management: &Management, key: &Key) -> Result<Option<ClusterStackRelease>, Problem> {
    let path = Path::of::<ClusterStackRelease>(&key.namespace, &key.name);
    (management.get(&path).await).context(format!("reading ClusterStackRelease {}", key.name))
}
