//! Rendering an addon chart for one cluster.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::workload::Workload;
use crate::chart::{Capabilities, Manifest};
use crate::cluster::{self, LiveLookup, Resolved};
use crate::controller::operator::off_thread;
use crate::controller::problem::Problem;
use crate::controller::queue::Key;
use crate::controller::{Operator, capi};
use crate::limits::Limits;
use crate::release::{AddonInput, Release, RenderError};
use crate::template::Host;
use crate::template::generated::{Generator, Ledger};

/// What every addon chart of a cluster is rendered from.
pub struct Inputs {
    release: Arc<Release>,
    cluster: Json,
    control_plane: Option<Json>,
    infra_cluster: Option<Json>,
    limits: Limits,
}

/// A chart's objects for one cluster.
pub struct Rendered {
    pub resolved: Resolved,
    pub warnings: Vec<String>,
    /// Must be stored before the objects are applied.
    pub generated: Ledger,
}

impl Inputs {
    /// Reads the objects that values templates see.
    pub async fn gather(
        operator: &Operator,
        key: &Key,
        mut cluster: Json,
        release: Arc<Release>,
    ) -> Result<Arc<Self>, Problem> {
        // Templates are written for the API version of the release's own ClusterClass.
        let version = release.cluster_api_version();
        if version
            .is_some_and(|version| cluster["apiVersion"] != format!("{}/{version}", capi::GROUP))
        {
            cluster = capi::read_cluster(operator, key, version)
                .await?
                .unwrap_or(cluster);
        }
        let referenced =
            async |field, name| match capi::read_referenced(operator, &cluster, field).await {
                Err(_) if !release.values_template_reads(name) => Ok(None),
                read => read,
            };
        let (control_plane, infra_cluster) = tokio::try_join!(
            referenced("controlPlaneRef", "ControlPlane"),
            referenced("infrastructureRef", "InfraCluster")
        )?;
        Ok(Arc::new(Self {
            release,
            cluster,
            control_plane,
            infra_cluster,
            limits: operator.settings.limits,
        }))
    }

    pub async fn render(
        self: &Arc<Self>,
        chart: &str,
        workload: &Workload,
        generated: Ledger,
    ) -> Result<Rendered, Problem> {
        let (inputs, chart, discovery) =
            (self.clone(), chart.to_owned(), workload.discovery.clone());
        let lookup = LiveLookup::new(
            workload.connection.clone(),
            discovery.clone(),
            self.limits.render_time,
        );
        off_thread(move || {
            let version = inputs.cluster["spec"]["topology"]["version"]
                .as_str()
                .unwrap_or_default();
            let capabilities =
                Capabilities::new(version, discovery.api_versions()).map_err(|error| {
                    Problem::stall(
                        "InvalidCluster",
                        format!("spec.topology.version of the Cluster: {error}"),
                    )
                })?;
            let input = AddonInput {
                cluster: &inputs.cluster,
                control_plane: inputs.control_plane.as_ref(),
                infra_cluster: inputs.infra_cluster.as_ref(),
                overrides: &[],
                capabilities: &capabilities,
            };
            let mut generator = Generator::replaying(generated, Timestamp::now());
            let mut host = Host {
                generator: &mut generator,
                lookup: Some(&lookup),
            };
            let mut rendered = inputs
                .release
                .render_addon(&chart, &input, &mut host, &inputs.limits)
                .map_err(|error| {
                    // The same chart may render once the cluster answers, or has what the chart looks for,
                    // and a values template may read a status that is not there yet.
                    if lookup.was_asked() || matches!(error, RenderError::ValuesTemplate(_)) {
                        Problem::retry(error.reason(), error)
                    } else {
                        Problem::stall(error.reason(), error)
                    }
                })?;
            rendered.objects.retain(is_installed);
            Ok(Rendered {
                resolved: cluster::resolve(rendered.objects, &discovery, "kube-system"),
                warnings: rendered.warnings,
                generated: generator.into_ledger(),
            })
        })
        .await?
    }
}

/// Hooks for tests, deletion and rollback are no part of an install.
fn is_installed(manifest: &Manifest) -> bool {
    let events = manifest.object["metadata"]["annotations"]["helm.sh/hook"].as_str();
    events.is_none_or(|events| {
        events
            .split(',')
            .any(|event| event.trim().ends_with("-install"))
    })
}
