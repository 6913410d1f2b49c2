//! The flags that choose a management cluster, as `kubectl` has them, and listing its objects.

use std::path::PathBuf;

use kube::Resource;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::capi::{self, ClusterView};
use crate::cli::{Failure, output};
use crate::cluster::{Connection, Discovery, Freshness, Path};
use crate::key::Key;
use crate::management::cluster_kind;
use crate::text::shorten;

/// A parser's error may quote a value of any length.
const MAX_ERROR_BYTES: usize = 300;

/// The namespaces that a look at the fleet covers.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ScopeArgs {
    /// Show this namespace only [default: all]
    #[arg(long, short)]
    pub namespace: Option<String>,
    /// Accepted as kubectl's, and the default
    #[arg(long, short = 'A', conflicts_with = "namespace", hide = true)]
    all_namespaces: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Management cluster", about = None, long_about = None)]
pub struct ManagementArgs {
    /// The kubeconfig [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Its context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ManagementArgs {
    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// A client, and the namespace of its context.
    pub async fn connect(&self) -> Result<(Connection, String), Failure> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let config: Result<Config, Failure> = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path)?;
                Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(Into::into)
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await.map_err(Into::into),
            (None, None) => Config::infer().await.map_err(Into::into),
        };
        let config = config.map_err(|error| {
            format!("no management cluster; set KUBECONFIG or run in a pod: {error}")
        })?;
        let namespace = config.default_namespace.clone();
        tracing::info!(server = %config.cluster_url, "connecting");
        Ok((Connection::new(config)?, namespace))
    }
}

/// Runs the async part of a command.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // Lookups of a render need a thread that goes on while the render waits.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    runtime.block_on(Box::pin(work))
}

/// An object that does not fit its kind, as this version knows it.
pub struct Unreadable {
    pub key: Key,
    pub why: String,
}

/// Passes on each object of one of our kinds, in one namespace or in all. One page of them is in
/// memory at a time. They come from the server's cache, which suits a look at a large fleet.
pub async fn list_each<K: Resource<DynamicType = ()> + DeserializeOwned>(
    management: &Connection,
    namespace: Option<&str>,
    each: impl FnMut(Result<K, Unreadable>),
) -> Result<(), Failure> {
    list_as_of(management, namespace, Freshness::Cached, each).await
}

async fn list_as_of<K: Resource<DynamicType = ()> + DeserializeOwned>(
    management: &Connection,
    namespace: Option<&str>,
    freshness: Freshness,
    mut each: impl FnMut(Result<K, Unreadable>),
) -> Result<(), Failure> {
    let (path, kind) = (Path::all::<K>(namespace), K::kind(&()));
    let parse = |object: Box<RawValue>| {
        each(
            serde_json::from_str(object.get()).map_err(|error| Unreadable {
                key: capi::key_of(&serde_json::from_str(object.get()).unwrap_or_default()),
                why: format!(
                    "the {kind} does not fit this version of clusterstack: {}",
                    shorten(&error.to_string(), MAX_ERROR_BYTES)
                ),
            }),
        );
    };
    let listed = management.list_as_of(&path, freshness, parse).await;
    listed.map_err(|error| format!("listing {kind}s failed: {error}").into())
}

/// The objects of one of our kinds. It warns of each that it cannot read.
pub async fn list<K: Resource<DynamicType = ()> + DeserializeOwned>(
    management: &Connection,
    namespace: Option<&str>,
) -> Result<Vec<K>, Failure> {
    let mut objects = Vec::new();
    let each = |listed| match listed {
        Ok(object) => objects.push(object),
        Err(Unreadable { key, why }) => output::report(output::warnings(&[output::one_line(
            format_args!("{key} is left out: {why}"),
        )])),
    };
    list_as_of(management, namespace, Freshness::Latest, each).await?;
    Ok(objects)
}

/// The same for Clusters. Without Cluster API there are none.
pub async fn list_clusters(
    management: &Connection,
    namespace: Option<&str>,
) -> Result<Vec<(Key, ClusterView)>, Failure> {
    list_clusters_as_of(management, namespace, Freshness::Latest).await
}

/// The same, perhaps from the server's cache.
pub async fn list_clusters_as_of(
    management: &Connection,
    namespace: Option<&str>,
    freshness: Freshness,
) -> Result<Vec<(Key, ClusterView)>, Failure> {
    let discovery = Discovery::fetch(management).await?;
    let Some(kind) = cluster_kind(&discovery, None) else {
        return Ok(Vec::new());
    };
    let (path, mut clusters) = (kind.collection(namespace), Vec::new());
    let keep = |cluster| clusters.push((capi::key_of(&cluster), ClusterView::of(&cluster)));
    management.list_as_of(&path, freshness, keep).await?;
    Ok(clusters)
}
