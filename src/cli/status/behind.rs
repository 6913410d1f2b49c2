//! `clusterstack status --behind`: the clusters that are not on the newest release of their stack.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use kube::ResourceExt;
use serde::Serialize;

use crate::api::ClusterStackRelease;
use crate::cli::Failure;
use crate::cli::args::management::{list, list_clusters};
use crate::cli::output::{self, Format};
use crate::cluster::Connection;
use crate::key::Key;
use crate::release::{ReleaseName, newest};

#[derive(Serialize)]
struct Behind {
    namespace: String,
    name: String,
    release: String,
    /// The newest ready release of its minor version, and of any.
    #[serde(rename = "newestOfMinor")]
    newest_of_minor: String,
    newest: String,
}

pub async fn print(
    management: &Connection,
    namespace: Option<&str>,
    format: Format,
) -> Result<ExitCode, Failure> {
    let clusters = list_clusters(management, namespace).await?;
    let homes: BTreeSet<_> = (clusters.iter())
        .filter_map(|(_, it)| Some(&it.release.as_ref()?.namespace))
        .collect();
    let mut releases = BTreeMap::new();
    for home in homes {
        releases.insert(
            home,
            list::<ClusterStackRelease>(management, Some(home)).await?,
        );
    }
    let behind = clusters.iter().filter_map(|(key, cluster)| {
        let release = cluster.release.as_ref()?;
        compare(key, &release.name, &releases[&release.namespace])
    });
    let behind: Vec<_> = behind.collect();
    match format {
        Format::Json => output::print_json(&serde_json::json!({"items": behind}))?,
        Format::Text if behind.is_empty() => output::report("no cluster is behind\n"),
        Format::Text => {
            let head = [
                "NAMESPACE",
                "CLUSTER",
                "RELEASE",
                "NEWEST OF ITS MINOR",
                "NEWEST",
            ];
            let rows = behind.into_iter().map(|it| {
                [
                    it.namespace,
                    it.name,
                    it.release,
                    it.newest_of_minor,
                    it.newest,
                ]
            });
            output::print(output::table(head, rows))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(cluster: &Key, release: &str, releases: &[ClusterStackRelease]) -> Option<Behind> {
    let own = ReleaseName::parse(release).ok()?.series;
    let candidate = |it: &ClusterStackRelease| {
        let counts = it.name_any() == release || it.status.as_ref()?.ready;
        let name = ReleaseName::parse(&it.name_any()).ok()?;
        (counts && name.series.is_same_stack(&own) && name.series >= own)
            .then(|| (name, it.creation_timestamp()))
    };
    let candidates: Vec<_> = releases.iter().filter_map(candidate).collect();
    let newest_of = |series| {
        let of_series = candidates.iter().filter(|(name, _)| name.series == series);
        newest(of_series, |(name, created)| (&name.version, created))
            .map(|(name, _)| name.object_name())
    };
    let last = candidates
        .iter()
        .map(|(name, _)| name.series.clone())
        .max()?;
    Some(Behind {
        namespace: cluster.namespace.clone(),
        name: cluster.name.clone(),
        release: release.into(),
        newest: newest_of(last).filter(|it| it != release)?,
        newest_of_minor: newest_of(own).unwrap_or_default(),
    })
}
