//! Finding the copy that stands in for a ClusterStackRelease while that is being replaced.

use kube::ResourceExt;

use crate::api::{FullClusterStackRelease, annotation};
use crate::cluster::Path;
use crate::controller::runtime::Reported;
use crate::digest::digest;
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// Where the copy of a release is. Its name is no release's.
pub fn copy_key(release: &Key) -> Key {
    let name = format!("handover-{}", digest(&release.name));
    Key::new(&release.namespace, name)
}

/// The release that the object is a copy of, if it is one.
pub fn original_of(copy: &FullClusterStackRelease) -> Option<Key> {
    let name = copy.annotations().get(annotation::HANDOVER_OF)?;
    let original = Key::new(copy.namespace_name(), name);
    (copy_key(&original).name == copy.name_any()).then_some(original)
}

/// The copy of a release, from a fresh read.
pub async fn read_copy(
    management: &Management,
    release: &Key,
) -> Result<Option<FullClusterStackRelease>, Problem> {
    let key = copy_key(release);
    let path = Path::of::<FullClusterStackRelease>(&key.namespace, &key.name);
    let copy = management.get(&path).await;
    let copy = copy.context(format!("reading ClusterStackRelease {}", key.name))?;
    Ok(copy.filter(|it| original_of(it).is_some()))
}
