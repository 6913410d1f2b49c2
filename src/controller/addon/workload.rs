//! Reaching a Cluster's own API server.

use k8s_openapi::api::core::v1::Namespace;
use serde_json::Value as Json;

use crate::cluster::{self, Connection, Discovery, Path};
use crate::controller::capi::ClusterView;
use crate::controller::interests::Party;
use crate::controller::problem::Problem;
use crate::controller::queue::Place;
use crate::controller::{Operator, capi, content};

pub const UNREACHABLE: &str = "ClusterUnreachable";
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
    /// Each pass connects anew, so a rotated kubeconfig needs no care and an idle cluster holds no connection.
    pub async fn reach(
        operator: &Operator,
        reader: &Party,
        cluster: &Json,
        place: Option<&mut Place>,
    ) -> Result<Self, Problem> {
        if !ClusterView::of(cluster).initialized {
            return Err(Problem::wait(
                "ControlPlaneNotInitialized",
                "waiting for the Cluster's control plane to be initialized",
            ));
        }
        let key = capi::key_of(cluster);
        let name = format!("{}{}", key.name, capi::KUBECONFIG_SUFFIX);
        if name.len() > capi::MAX_NAME_LENGTH {
            let longest = capi::MAX_NAME_LENGTH - capi::KUBECONFIG_SUFFIX.len();
            let message = format!(
                "no Secret can be named <cluster>-kubeconfig for this Cluster; a Cluster's name may have {longest} characters at most"
            );
            return Err(Problem::stall("InvalidCluster", message));
        }
        let secret = content::read_secret(operator, reader, &key.namespace, &name).await?;
        let kubeconfig = secret.and_then(|mut secret| secret.data.remove("value")).ok_or_else(|| {
            Problem::wait("KubeconfigMissing", format!("waiting for Secret {name} with the key `value`, which the control plane provider makes"))
        })?;
        let connection = cluster::connect(&kubeconfig, &operator.settings.limits).await;
        let connection = connection.map_err(|error| {
            let message = format!("the kubeconfig in Secret {name} is refused: {error}");
            Problem::stall("KubeconfigRefused", message)
        })?;
        match place {
            Some(place) => place.while_waiting(Self::greet(connection)).await,
            None => Self::greet(connection).await,
        }
    }

    async fn greet(connection: Connection) -> Result<Self, Problem> {
        let system = Path::all::<Namespace>(None).join(NAMESPACE);
        let system = connection.metadata(&system).await.map_err(unreachable)?;
        let identity = system.and_then(|system| system.uid).ok_or_else(|| {
            Problem::retry(
                UNREACHABLE,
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
    Problem::retry(UNREACHABLE, format!("workload cluster: {error}"))
}
