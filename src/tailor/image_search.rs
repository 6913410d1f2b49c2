//! Finding the images of a release's addons, by rendering every chart.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::image::{Image, images_of};
use super::offline::{Error, ExtraChartLoader, Specs};
use crate::helm::Ledger;
use crate::limits::Limits;
use crate::release::offline::Keys;
use crate::release::{ClusterFile, Release};

/// The namespace of the class, and of a Cluster that names none.
pub const NAMESPACE: &str = "default";

/// Under which name an image is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// The name in the chart.
    Original,
    /// The name that the cluster pulls, after `imageMirrors`.
    Pulled,
}

#[derive(Default)]
pub struct FoundImages {
    pub images: BTreeSet<Image>,
    pub warnings: BTreeSet<String>,
}

/// Finds the images that `cluster` gets. Without a cluster, uses a sample Cluster with each
/// override.
pub fn find_images(
    release: &Arc<Release>,
    specs: &Specs,
    cluster: Option<ClusterFile>,
    names: Names,
    loader: &mut dyn ExtraChartLoader,
    limits: &Limits,
) -> Result<FoundImages, Error> {
    let (file, cases) = if let Some(file) = cluster {
        (file, vec![specs.clone()])
    } else {
        let class = specs.class(release, NAMESPACE, limits)?;
        (
            ClusterFile::sample(release, &class, NAMESPACE),
            with_each_override(specs),
        )
    };
    let mut found = FoundImages::default();
    for specs in cases {
        let mut tailored = specs.tailor(release, &file);
        if names == Names::Original {
            tailored.effective.changes.drop_mirrors();
        }
        let (charts, generated) = (tailored.all_charts(), &mut Ledger::default());
        let addons = tailored.render(&charts, generated, Keys::Throwaway, loader, limits)?;
        (found.images).extend(images_of(addons.objects.into_iter().map(|(_, it)| it)));
        found.warnings.extend(addons.warnings);
    }
    Ok(found)
}

/// The specs as they are, and once for each override with a selector, as if that chose every Cluster.
fn with_each_override(specs: &Specs) -> Vec<Specs> {
    let overrides = specs.stack.iter().flat_map(|it| &it.addon_overrides);
    let chosen = overrides
        .enumerate()
        .filter(|(_, it)| it.cluster_selector.is_some());
    let cases = chosen.filter_map(|(index, _)| {
        let mut case = specs.clone();
        case.stack.as_mut()?.addon_overrides[index].cluster_selector = None;
        Some(case)
    });
    [specs.clone()].into_iter().chain(cases).collect()
}
