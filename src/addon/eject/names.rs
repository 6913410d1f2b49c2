//! Charts that share a release name. For Helm a release is one chart, and an upgrade with one of
//! them would delete the objects of the others.

use std::collections::BTreeMap;

use crate::addon::Workload;
use crate::addon::render::Rendered;
use crate::addon::render::earlier::{Earlier, InstalledRender};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// Names such charts after their folders, where that changes none of their objects. Fails if two
/// still share a name.
pub async fn separate(
    charts: &mut [(&str, InstalledRender)],
    earlier: &mut Earlier<'_>,
    workload: &Workload,
) -> Result<(), Problem> {
    let shared = sharing(charts);
    for (chart, installed) in charts.iter_mut() {
        if !shared.values().flatten().any(|it| it == chart) {
            continue;
        }
        // A folder's name may be no release name, and then the chart does not render.
        let renamed = match earlier.try_render(chart, Some(chart), workload).await {
            Err(problem) if problem.reason == Reason::ClusterUnreachable => return Err(problem),
            renamed => renamed.unwrap_or_default(),
        };
        if let Some(renamed) =
            renamed.filter(|it| digests(&it.rendered).eq(digests(&installed.rendered)))
        {
            *installed = renamed;
        }
    }
    let refusals = sharing(charts).into_iter().map(|(release, charts)| {
        let message = format!(
            "the charts {} share the release name {release}, and their objects depend on it, so an upgrade of one would delete the others'; give each its own releaseName in clusteraddon.yaml",
            charts.join(", ")
        );
        Problem::stall(Reason::NotEjected, message)
    });
    Problem::combine(refusals.collect())
}

fn digests(rendered: &Rendered) -> impl Iterator<Item = &String> {
    rendered.resolved.objects.iter().map(|it| &it.digest)
}

/// The releases that have several charts.
fn sharing<'a>(charts: &[(&'a str, InstalledRender)]) -> BTreeMap<Key, Vec<&'a str>> {
    let mut releases = BTreeMap::<_, Vec<_>>::new();
    for (chart, installed) in charts {
        let release = installed.inputs.effective.helm_release(chart);
        releases.entry(release).or_default().push(*chart);
    }
    releases.retain(|_, charts| charts.len() > 1);
    releases
}
