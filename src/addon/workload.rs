//! Reaching a Cluster's own API server.

use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value as Json;

use crate::capi::{self, ClusterView};
use crate::cluster::{self, Connection, Discovery, Path};
use crate::key::MAX_NAME_LENGTH;
use crate::limits::Limits;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;

/// Where an addon's objects go unless they name a namespace.
pub const NAMESPACE: &str = "kube-system";

/// A workload cluster that answers.
pub struct Workload {
    pub connection: Connection,
    pub discovery: Discovery,
    /// The UID of its `kube-system` Namespace, which a cluster made again under the same name does not have.
    pub identity: String,
}

impl Workload {
    /// Each reconcile connects anew, so a rotated kubeconfig needs no care and an idle cluster holds no connection.
    pub async fn connect(
        reader: Reader<'_>,
        cluster: &Json,
        limits: &Limits,
    ) -> Result<Connection, Problem> {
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
        let connection = cluster::connect(&kubeconfig, limits).await;
        connection.map_err(|error| {
            let message = format!("the kubeconfig in Secret {name} is refused: {error}");
            Problem::stall(Reason::KubeconfigRefused, message)
        })
    }

    /// Asks the cluster which one it is, and which APIs it has.
    pub async fn open(connection: Connection) -> Result<Self, Problem> {
        let system = Path::all::<Namespace>(None).join(NAMESPACE);
        let system = connection.metadata(&system).await.map_err(unreachable)?;
        let identity = system.and_then(|system| system.uid).ok_or_else(|| {
            Problem::retry(
                Reason::ClusterUnreachable,
                "the workload cluster has no Namespace kube-system yet",
            )
        })?;
        Ok(Self {
            discovery: Discovery::fetch(&connection).await.map_err(unreachable)?,
            connection,
            identity,
        })
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub fn unreachable(error: cluster::Error) -> Problem {
    Problem::retry(
        Reason::ClusterUnreachable,
        format!("workload cluster: {error}"),
    )
}
