//! Connects to a workload cluster's API server. `session` keeps the connection and its watches open
//! between reconciles.

pub mod session;

use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::capi::{self, ClusterView};
use crate::cluster::{self, Connection, Discovery, Entry, Path, Watches};
use crate::key::MAX_NAME_LENGTH;
use crate::limits::Limits;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;

/// The kubeconfig that Cluster API keeps for a Cluster.
pub struct Kubeconfig {
    secret: String,
    content: Vec<u8>,
}

impl Kubeconfig {
    /// Reads it, once the Cluster has a control plane.
    pub async fn read(reader: Reader<'_>, cluster: &Json) -> Result<Self, Problem> {
        if !ClusterView::of(cluster).initialized {
            return Err(Problem::wait(
                Reason::ControlPlaneNotInitialized,
                "waiting for the Cluster's control plane to be initialized",
            ));
        }
        let key = capi::key_of(cluster);
        let name = format!("{}{}", key.name, capi::KUBECONFIG_SUFFIX);
        if name.len() > MAX_NAME_LENGTH {
            let longest = MAX_NAME_LENGTH - capi::KUBECONFIG_SUFFIX.len();
            let message = format!(
                "no Secret can be named <cluster>-kubeconfig for this Cluster; a Cluster's name may have {longest} characters at most"
            );
            return Err(Problem::stall(Reason::InvalidCluster, message));
        }
        let secret = reader.secret(&key.namespace, &name).await?;
        let kubeconfig = secret.and_then(|mut secret| secret.data.remove("value")).ok_or_else(|| {
            Problem::wait(Reason::KubeconfigMissing, format!("waiting for Secret {name} with the key `value`, which the control plane provider makes"))
        })?;
        Ok(Self {
            secret: name,
            content: kubeconfig,
        })
    }

    /// A digest that changes when the kubeconfig is rotated.
    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(&self.content).into()
    }

    /// Prepares a connection. Nothing is sent yet.
    pub async fn connect(&self, limits: &Limits) -> Result<Connection, Problem> {
        cluster::connect(&self.content, limits)
            .await
            .map_err(|error| {
                let message = format!(
                    "the kubeconfig in Secret {} is refused: {error}",
                    self.secret
                );
                Problem::stall(Reason::KubeconfigRefused, message)
            })
    }
}

/// A workload cluster that answers.
pub struct Workload {
    pub connection: Connection,
    pub discovery: Discovery,
    /// The UID of its `kube-system` Namespace, which a cluster made again under the same name does not have.
    pub identity: String,
    /// None if it is polled.
    pub watches: Option<Watches>,
    /// False while the identity and the APIs are those of an earlier reconcile.
    pub(super) is_fresh: bool,
}

impl Workload {
    /// Asks the cluster which one it is, and which APIs it has.
    pub async fn open(connection: Connection) -> Result<Self, Problem> {
        let system = Path::all::<Namespace>(None).join("kube-system");
        let (system, discovery) =
            tokio::try_join!(connection.metadata(&system), Discovery::fetch(&connection))
                .map_err(unreachable)?;
        let identity = system.and_then(|system| system.uid).ok_or_else(|| {
            Problem::retry(
                Reason::ClusterUnreachable,
                "the workload cluster has no Namespace kube-system yet",
            )
        })?;
        Ok(Self {
            connection,
            discovery,
            identity,
            watches: None,
            is_fresh: true,
        })
    }

    /// Where a listed object is, if its kind is served.
    pub(super) fn path_of(&self, Entry { id, version, .. }: &Entry) -> Option<Path> {
        Some(id.path(self.discovery.locate(&id.group, &id.kind, version).ok()??))
    }

    /// A listed object, unless it is gone or cannot be read.
    pub(super) async fn read(&self, entry: &Entry) -> Result<Option<Json>, Problem> {
        Ok(unless_refused(self.get(entry).await)?.unwrap_or_default())
    }

    /// Like [`Self::read`], where a refusal must not pass for an object that is gone.
    pub(super) async fn must_read(&self, entry: &Entry) -> Result<Option<Json>, Problem> {
        unless_refused(self.get(entry).await)?.map_err(|refusal| {
            Problem::retry(
                Reason::RequestFailed,
                format!("reading {}: {refusal}", entry.id),
            )
        })
    }

    async fn get(&self, entry: &Entry) -> Result<Option<Json>, cluster::Error> {
        match self.path_of(entry) {
            Some(path) => self.connection.get(&path).await,
            None => Ok(None),
        }
    }

    /// Reads the cluster's identity and APIs again, at most once per reconcile. Fails if the
    /// identity has changed.
    pub(super) async fn refresh(&mut self) -> Result<(), Problem> {
        if self.is_fresh {
            return Ok(());
        }
        let now = Self::open(self.connection.clone()).await?;
        if now.identity != self.identity {
            self.watches = None;
            return Err(Problem::reread());
        }
        (self.discovery, self.is_fresh) = (now.discovery, true);
        Ok(())
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub fn unreachable(error: cluster::Error) -> Problem {
    Problem::retry(
        Reason::ClusterUnreachable,
        format!("workload cluster: {error}"),
    )
}

/// Fails if the cluster is lost, and leaves the refusal of this one request to the caller.
pub fn unless_refused<T>(
    answer: Result<T, cluster::Error>,
) -> Result<Result<T, cluster::Error>, Problem> {
    match answer {
        Err(error) if error.affects_every_request() => Err(unreachable(error)),
        answer => Ok(answer),
    }
}
