//! Which ClusterStackRelease vouches for which stored content.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;

use crate::addon::Origin;
use crate::api::{FullClusterStackRelease, finalizer};
use crate::cluster::Path;
use crate::controller::content::pins_of;
use crate::controller::runtime::{Reported, Store, edit};
use crate::management::content::{ContentId, Index};
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::tailor::{ChartPins, StackSettings};

/// The ClusterStackReleases that are known.
pub trait ReleaseLookup: Sync {
    fn in_namespace(&self, namespace: &str) -> Vec<Arc<FullClusterStackRelease>>;
}

impl ReleaseLookup for Store<FullClusterStackRelease> {
    fn in_namespace(&self, namespace: &str) -> Vec<Arc<FullClusterStackRelease>> {
        let found = self.filter(|key, _| key.namespace == namespace);
        found.into_iter().map(|(_, release)| release).collect()
    }
}

impl ReleaseLookup for Arc<FullClusterStackRelease> {
    fn in_namespace(&self, namespace: &str) -> Vec<Arc<FullClusterStackRelease>> {
        Vec::from_iter((self.namespace_name() == namespace).then(|| self.clone()))
    }
}

/// The content that a release is pinned to now, with its extra charts.
pub fn own_content(release: &FullClusterStackRelease) -> Result<BTreeSet<ContentId>, Problem> {
    ChartPins::of(release)?;
    let own = pins_of(release)?.map(|pins| Origin::of(release).content_id(&pins));
    Ok(charts_of(&StackSettings::of(release)).chain(own).collect())
}

/// The extra charts that settings name.
pub fn charts_of(settings: &StackSettings) -> impl Iterator<Item = ContentId> {
    (settings.pinned_charts()).map(|(chart, pin)| ContentId::of_chart(chart, pin))
}

/// Only a release with our finalizer passes its entries on before it goes.
pub fn can_hold_entries(release: &FullClusterStackRelease) -> bool {
    release
        .finalizers()
        .iter()
        .any(|it| it == finalizer::RELEASE)
}

/// Leaves the entries of a release that is about to go to another one of its namespace.
/// A cluster may still have that content, or go back to it.
pub async fn pass_entries_on(
    management: &Management,
    release: &FullClusterStackRelease,
) -> Result<(), Problem> {
    let entries = Index::of(release).unwrap_or_default().entries;
    if entries.is_empty() {
        return Ok(());
    }
    let if_heir = |other| {
        let other: FullClusterStackRelease = serde_json::from_value(other).ok()?;
        let index = Index::of(&other).ok()?;
        (other.uid() != release.uid() && can_hold_entries(&other)).then_some((other, index))
    };
    let path = Path::all::<FullClusterStackRelease>(Some(release.namespace_name()));
    let mut heirs =
        (management.list(&path, if_heir).await).context("listing ClusterStackReleases")?;
    // If all are being deleted, there is no telling which stays longest.
    if let Some(staying) =
        (heirs.iter()).position(|(it, _)| it.metadata.deletion_timestamp.is_none())
    {
        heirs = vec![heirs.swap_remove(staying)];
    }
    for (mut heir, mut index) in heirs {
        for (id, entry) in &entries {
            index.entries.entry(id.clone()).or_insert(*entry);
        }
        edit(management, &mut heir, |it| index.note_in(it)).await?;
    }
    Ok(())
}
