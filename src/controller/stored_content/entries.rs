//! Which ClusterStackRelease vouches for which stored content.

use std::collections::BTreeSet;

use kube::ResourceExt;

use crate::addon::ReleaseOrigin;
use crate::api::{ClusterStackRelease, finalizer};
use crate::cluster::Path;

use crate::controller::release::original_of;
use crate::controller::runtime::{Reported, edit};
use crate::key::Key;
use crate::management::content::{ContentId, Index};
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::source::pins_of;
use crate::tailor::{ChartPins, StackSettings};

/// The content that a release is pinned to now, with its extra charts.
pub fn own_content(release: &ClusterStackRelease) -> Result<BTreeSet<ContentId>, Problem> {
    ChartPins::of(release)?;
    let own = pins_of(release)?.map(|pins| ReleaseOrigin::of(release).content_id(&pins));
    Ok(charts_of(&StackSettings::of(release)).chain(own).collect())
}

/// The extra charts that settings name.
pub fn charts_of(settings: &StackSettings) -> impl Iterator<Item = ContentId> {
    (settings.pinned_charts()).map(|(chart, pin)| ContentId::of_chart(chart, pin))
}

/// Only a release with our finalizer passes its entries on before it goes.
pub fn can_hold_entries(release: &ClusterStackRelease) -> bool {
    release
        .finalizers()
        .iter()
        .any(|it| it == finalizer::RELEASE)
}

/// Moves the index entries of a release that is being deleted to another release in its namespace.
/// A cluster may still have that content, or roll back to it.
pub async fn pass_entries_on(
    management: &Management,
    release: &ClusterStackRelease,
) -> Result<(), Problem> {
    let entries = Index::of(release).unwrap_or_default().entries;
    if entries.is_empty() {
        return Ok(());
    }
    let path = Path::all::<ClusterStackRelease>(Some(release.namespace_name()));
    let listed = management.list(&path, |it| serde_json::from_value(it).ok());
    let listed: Vec<ClusterStackRelease> = listed.await.context("listing ClusterStackReleases")?;
    let is_absent = |key: &Key| listed.iter().all(|it| it.name_any() != key.name);
    let awaited = listed.iter().filter_map(original_of).find(is_absent);
    let if_heir = |other: ClusterStackRelease| {
        let index = Index::of(&other).ok()?;
        (other.uid() != release.uid() && can_hold_entries(&other)).then_some((other, index))
    };
    let mut heirs: Vec<_> = listed.into_iter().filter_map(if_heir).collect();
    // If all are being deleted, there is no telling which stays longest.
    if let Some(staying) =
        (heirs.iter()).position(|(it, _)| it.metadata.deletion_timestamp.is_none())
    {
        heirs = vec![heirs.swap_remove(staying)];
    } else if let Some(Key { name, .. }) = awaited {
        // The release's copy cannot take the entries: the release may be recreated from an earlier
        // read of the copy.
        let message = format!(
            "the release is being deleted, and leaves its stored content to {name} once that is created again"
        );
        return Err(Problem::retry(Reason::WaitingForDeletion, message));
    }
    for (mut heir, mut index) in heirs {
        for (id, entry) in &entries {
            index.entries.entry(id.clone()).or_insert(*entry);
        }
        edit(management, &mut heir, |it| index.note_in(it)).await?;
    }
    Ok(())
}
