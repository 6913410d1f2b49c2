//! The connection to the management cluster, with what is cached of its APIs.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use parking_lot::RwLock;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::content::ContentStore;
use super::context::Context;
use crate::api::ClusterAddon;
use crate::capi::{self, ClusterView};
use crate::cluster::{Connection, Discovery, Kind, Path};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// The CRD watch refreshes discovery when Cluster API changes, so a reconcile may use an old answer.
pub const DISCOVERY_MAX_AGE: Duration = Duration::from_mins(5);

type Labels = BTreeMap<String, String>;

/// The management cluster, or one namespace of it.
pub struct Management {
    /// The content and settings that it stores.
    pub content: ContentStore,
    connection: Connection,
    namespace: Option<String>,
    discovery: tokio::sync::Mutex<Option<(Instant, Arc<Discovery>)>>,
    /// Cluster API's labels on the CRDs that a watch has seen.
    crds: RwLock<BTreeMap<String, Labels>>,
}

impl Deref for Management {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Management {
    /// `namespace` is the one to work in, if not all.
    pub fn new(connection: Connection, namespace: Option<String>) -> Self {
        Self {
            content: ContentStore::new(connection.clone()),
            connection,
            namespace,
            discovery: tokio::sync::Mutex::default(),
            crds: RwLock::default(),
        }
    }

    /// The one namespace to work in, if not all.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Whether objects of this namespace are worked on.
    pub fn watches(&self, namespace: &str) -> bool {
        self.namespace().is_none_or(|own| own == namespace)
    }

    /// The APIs, as they were at most `max_age` before this call.
    pub async fn discovery(&self, max_age: Duration) -> Result<Arc<Discovery>, Problem> {
        let asked = Instant::now();
        let mut cached = self.discovery.lock().await;
        if let Some((_, discovery)) = cached.as_ref().filter(|(at, _)| *at + max_age >= asked) {
            return Ok(discovery.clone());
        }
        let at = Instant::now();
        let discovery = Discovery::fetch(self).await;
        let discovery = Arc::new(discovery.context("listing the management cluster's APIs")?);
        *cached = Some((at, discovery.clone()));
        Ok(discovery)
    }

    /// Takes in Cluster API's labels on a CRD from a watch, or that the CRD is gone.
    pub fn note_crd(&self, name: &str, labels: Option<&Labels>) {
        let mut known = self.crds.write();
        match labels {
            Some(labels) => known.insert(name.into(), labels.clone()),
            None => known.remove(name),
        };
    }

    /// A CRD's labels, or at least those of Cluster API. None if it does not exist.
    pub(super) async fn crd_labels(&self, name: &str) -> Result<Option<Labels>, Problem> {
        if let Some(known) = self.crds.read().get(name) {
            return Ok(Some(known.clone()));
        }
        let path = Path::all::<CustomResourceDefinition>(None).join(name);
        let read = (self.metadata(&path).await).context(format!("reading the CRD {name}"))?;
        Ok(read.map(|crd| crd.labels.unwrap_or_default()))
    }

    /// Whether Cluster API was installed with its controllers, so that a class will get a status.
    pub async fn reconciles_classes(&self) -> Result<bool, Problem> {
        let labels = self.crd_labels(capi::CLASS_CRD).await?;
        Ok(labels.is_some_and(|labels| labels.contains_key(capi::PROVIDER_LABEL)))
    }

    /// Reads a Cluster, in `version` where that is served.
    pub async fn read_cluster(
        &self,
        key: &Key,
        version: Option<&str>,
    ) -> Result<Option<Json>, Problem> {
        let discovery = self.discovery(DISCOVERY_MAX_AGE).await?;
        let Some(kind) = cluster_kind(&discovery, version) else {
            return Ok(None);
        };
        let path = kind.collection(Some(&key.namespace)).join(&key.name);
        (self.get(&path).await).context(format!("reading Cluster {key}"))
    }

    /// Reads the ClusterAddon of this name.
    pub async fn read_addon(&self, key: &Key) -> Result<Option<ClusterAddon>, Problem> {
        let path = Path::of::<ClusterAddon>(&key.namespace, &key.name);
        (self.get(&path).await).context("reading the ClusterAddon")
    }

    /// Whether a Cluster uses the release, from a fresh read.
    pub async fn is_in_use(&self, release: &Key) -> Result<bool, Problem> {
        Ok(!self.users_of(release).await?.is_empty())
    }

    /// Lists the Clusters that use a release. It reads from the API server, as a deletion requires.
    pub async fn users_of(&self, release: &Key) -> Result<Vec<Key>, Problem> {
        let discovery = self.discovery(Duration::ZERO).await?;
        let Some(kind) = cluster_kind(&discovery, None) else {
            let message = "Clusters are served neither as v1beta2 nor as v1beta1";
            return match self.crd_labels(capi::CLUSTER_CRD).await? {
                Some(_) => Err(Problem::retry(Reason::ApiMissing, message)),
                None => Ok(Vec::new()),
            };
        };
        let if_user = |cluster: Json| {
            (ClusterView::of(&cluster).release.as_ref() == Some(release))
                .then(|| capi::key_of(&cluster))
        };
        let path = kind.collection(self.namespace());
        self.list(&path, if_user).await.context("listing Clusters")
    }
}

/// The Cluster kind in the `wanted` version where that is served, or else in the newest one that is understood.
pub fn cluster_kind<'a>(discovery: &'a Discovery, wanted: Option<&str>) -> Option<&'a Kind> {
    capi_kind(discovery, "Cluster", wanted)
}

/// Like `cluster_kind`, for any of Cluster API's core kinds.
pub fn capi_kind<'a>(
    discovery: &'a Discovery,
    name: &str,
    wanted: Option<&str>,
) -> Option<&'a Kind> {
    let in_version = |version: &str| {
        (discovery.versions_of(capi::GROUP, name)).find(|kind| kind.version == version)
    };
    wanted
        .into_iter()
        .chain(["v1beta2", "v1beta1"])
        .find_map(in_version)
}
