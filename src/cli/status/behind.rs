//! `clusterstack status --behind`: the clusters that are not on the newest release of their stack.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use serde::Serialize;

use crate::api::{ClusterStack, ClusterStackRelease};
use crate::cli::Failure;
use crate::cli::args::management::{list, list_clusters};
use crate::cli::output::{self, Format};
use crate::cluster::Connection;
use crate::management::{Bans, NewerReleases};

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
        let stacks: Vec<ClusterStack> = list(management, Some(home)).await?;
        let own: Vec<ClusterStackRelease> = list(management, Some(home)).await?;
        releases.insert(home, (Bans::new(&stacks, &own), own));
    }
    let behind = clusters.iter().filter_map(|(key, cluster)| {
        let release = cluster.release.as_ref()?;
        let (bans, releases) = &releases[&release.namespace];
        let newer = NewerReleases::than(&release.name, releases, bans)?;
        Some(Behind {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            release: release.name.clone(),
            newest_of_minor: newer.of_minor,
            newest: newer.of_stack,
        })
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
