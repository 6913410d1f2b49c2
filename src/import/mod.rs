//! Turns a running Cluster into the source folder of a stack. It only reads from the clusters.
//!
//! - `live` reads the ClusterClass, its templates, the Helm releases and the Secrets.
//! - `class` makes the class chart, so that moving to it replaces no Machine.
//! - `chart` recovers one addon chart from Helm's record, and checks it. `addons` does so for all.
//! - `secrets` recognizes what must not be written, and `file_search` finds it in a chart's files.
//! - `escape` keeps text from becoming a template.
//! - `stack` puts the files together, and `folder` writes them.

mod addons;
mod chart;
mod class;
mod class_patches;
mod class_secret;
mod credentials;
mod error;
mod escape;
mod file_search;
mod folder;
mod leaves;
mod live;
mod names;
mod references;
mod secrets;
mod stack;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value as Json;

pub use self::addons::Addon;
pub use self::error::Error;
pub use self::escape::to_yaml;
pub use self::folder::{check_free, write_folder};
pub use self::stack::{INCOMPLETE_FOLDER, ImportedStack, KeyContent, SECRET_SUFFIX, STACK_FILE};

use self::addons::{AddonSources, Addons, helm_versions};
use self::chart::{Environment, OriginalChart};
use self::class::ClassChart;
use self::live::LiveClass;
use self::secrets::KnownSecrets;
use self::stack::StackName;
use crate::addon::{Kubeconfig, Workload};
use crate::capi;
use crate::cluster::{LiveLookup, split_api_version};
use crate::helm::{Capabilities, ChartError, Helm, Record};
use crate::key::Key;
use crate::limits::Limits;
use crate::management::Management;
use crate::problem::Problem;
use crate::release::ChartDownloader;

/// What to import.
pub struct Request<'a> {
    pub cluster: Key,
    /// Without it, the kind of the class's infrastructure template says.
    pub provider: Option<&'a str>,
    /// Without it, the stack is named after the class.
    pub name: Option<&'a str>,
    /// The Helm releases to take. All if it is empty.
    pub releases: &'a [Key],
    /// Charts that releases were installed from, to take their subcharts.
    pub charts: &'a [PathBuf],
    pub limits: &'a Limits,
}

/// Reads the Cluster, and builds its stack in memory. It needs a runtime with several threads.
pub async fn import(
    management: &Management,
    request: &Request<'_>,
    downloader: &mut dyn ChartDownloader,
) -> Result<ImportedStack, Error> {
    let (key, limits) = (&request.cluster, request.limits);
    let cluster = management.read_cluster(key, None).await?;
    let cluster = cluster.ok_or_else(|| Error::NoCluster(key.clone()))?;
    let topology = capi::class_of(&cluster).zip(capi::version_of(&cluster));
    let (class, version) = topology.ok_or_else(|| Error::NoTopology(key.clone()))?;
    let class = live::read_class(management, class).await?;
    let name = name_stack(request, &class, version)?;

    let workload = (connect(management, &cluster, limits).await).map_err(Error::Workload)?;
    let releases = live::read_releases(&workload.connection, request.releases, limits).await?;
    let mut known = KnownSecrets::default();
    for objects in releases
        .records
        .iter()
        .filter_map(|it| it.objects(limits).ok())
    {
        objects
            .iter()
            .flatten()
            .for_each(|it| known.learn(&it.object));
    }
    let namespaces = BTreeSet::from([&*key.namespace, &*class.key.namespace]);
    let mut notes = learn_secrets(management, namespaces, &workload, &mut known).await?;

    let records = &releases.records;
    let sources = AddonSources {
        records,
        originals: &read_originals(request, records)?,
        known: &known,
    };
    let mut addons = recover_addons(&sources, &workload, version, downloader, limits)?;
    addons.unreadable.extend(releases.unreadable);
    if helm_versions(records).len() > 1 {
        notes.push(format!(
            "both Helm 3 and Helm 4 have installed releases here, and a stack names one of them; it has `helm: {}`",
            addons.helm
        ));
    }
    let api_version = capi::text(&cluster["apiVersion"]).unwrap_or_default();
    Ok(ImportedStack {
        name,
        cluster: key.clone(),
        cluster_api_version: split_api_version(api_version).1.into(),
        class: ClassChart::new(&class, &known),
        old_class: class.key,
        addons,
        notes,
    })
}

fn name_stack(request: &Request, class: &LiveClass, version: &str) -> Result<StackName, Error> {
    let references = references::template_refs(&class.object);
    let kind = references.first().map_or("", |(_, it)| &it.kind);
    let guessed = (kind
        .trim_end_matches("Template")
        .trim_end_matches("Cluster"))
    .to_lowercase();
    let provider = request.provider.unwrap_or(&guessed);
    let class = class.key.name.as_str();
    let own = class.strip_prefix(&format!("{provider}-")).unwrap_or(class);
    Ok(StackName::new(
        provider,
        request.name.unwrap_or(own),
        version,
    )?)
}

async fn connect(
    management: &Management,
    cluster: &Json,
    limits: &Limits,
) -> Result<Workload, Problem> {
    let kubeconfig = Kubeconfig::read(management.into(), cluster).await?;
    Workload::open(kubeconfig.connect(limits).await?).await
}

/// Returns a note for the Secrets that could not be learned.
async fn learn_secrets(
    management: &Management,
    namespaces: BTreeSet<&str>,
    workload: &Workload,
    known: &mut KnownSecrets,
) -> Result<Vec<String>, Error> {
    let mut notes = Vec::new();
    for namespace in namespaces {
        if let Err(error) = live::read_secrets(management, Some(namespace), known).await {
            notes.push(format!(
                "the files were not compared with the Secrets of the management cluster's namespace {namespace}: {error}"
            ));
        }
    }
    (live::read_secrets(&workload.connection, None, known).await).map_err(Error::Secrets)?;
    if known.is_full() {
        notes.push(
            "the clusters have too many Secrets to compare the files with all of them".into(),
        );
    }
    Ok(notes)
}

fn read_originals(request: &Request, records: &[Record]) -> Result<Vec<OriginalChart>, Error> {
    let read = |path: &PathBuf| {
        let unusable = |why| Error::Chart(path.clone(), why);
        let chart = OriginalChart::read(path, request.limits).map_err(unusable)?;
        if records.iter().any(|it| chart.is_of(it)) {
            return Ok(chart);
        }
        let OriginalChart { name, version, .. } = chart;
        Err(unusable(format!(
            "no release to import has the chart {name} {version}"
        )))
    };
    request.charts.iter().map(read).collect()
}

fn recover_addons(
    sources: &AddonSources,
    workload: &Workload,
    version: &str,
    downloader: &mut dyn ChartDownloader,
    limits: &Limits,
) -> Result<Addons, Error> {
    let (connection, discovery) = (workload.connection.clone(), &workload.discovery);
    let lookup = &LiveLookup::new(connection, discovery.clone(), limits.render_time);
    let environment = |helm: Helm| {
        Ok(Environment {
            helm,
            capabilities: Capabilities::new(version, discovery.api_versions())?.with_helm(helm),
            offline: Capabilities::assumed_by(helm).with_kube_version(version)?,
            lookup,
            limits,
        })
    };
    let environments: Result<Vec<_>, ChartError> = helm_versions(sources.records)
        .into_iter()
        .map(environment)
        .collect();
    let environments = environments.map_err(|error| Error::Version(error.to_string()))?;
    // Lookups and downloads block this thread.
    Ok(tokio::task::block_in_place(|| {
        sources.recover(&environments, downloader)
    }))
}
