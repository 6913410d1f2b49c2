//! Reaching a Cluster's own API server.

use k8s_openapi::api::core::v1::Namespace;

use crate::cluster::{self, Connection, Discovery, Path};
use crate::controller::problem::Problem;
use crate::controller::queue::{Key, Place};
use crate::controller::{Operator, capi, content};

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
        cluster: &Key,
        place: &mut Place,
    ) -> Result<Self, Problem> {
        let name = format!("{}{}", cluster.name, capi::KUBECONFIG_SUFFIX);
        let secret = content::read_secret(operator, &cluster.namespace, &name).await?;
        let kubeconfig = secret.and_then(|mut secret| secret.data.remove("value")).ok_or_else(|| {
            Problem::wait("KubeconfigMissing", format!("waiting for Secret {name} with the key `value`, which the control plane provider makes"))
        })?;
        let connection = cluster::connect(&kubeconfig, &operator.settings.limits)
            .await
            .map_err(|error| {
                Problem::stall(
                    "KubeconfigRefused",
                    format!("the kubeconfig in Secret {name} is refused: {error}"),
                )
            })?;

        let system = Path::all::<Namespace>(None).join("kube-system");
        let system = place
            .while_waiting(connection.metadata(&system))
            .await
            .map_err(unreachable)?;
        let identity = system.and_then(|system| system.uid).ok_or_else(|| {
            Problem::retry(
                "ClusterUnreachable",
                "the workload cluster has no Namespace kube-system yet",
            )
        })?;
        let discovery = place
            .while_waiting(Discovery::fetch(&connection))
            .await
            .map_err(unreachable)?;
        Ok(Self {
            connection,
            discovery,
            identity,
        })
    }
}

#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub fn unreachable(error: cluster::Error) -> Problem {
    Problem::retry(UNREACHABLE, format!("workload cluster: {error}"))
}

pub const UNREACHABLE: &str = "ClusterUnreachable";
