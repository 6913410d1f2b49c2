//! Everything in the management cluster that a cluster's addons are rendered from.

use std::sync::Arc;

use serde_json::Value as Json;

use super::values::Overrides;
use crate::addon::{Request, SyncMode};
use crate::capi;
use crate::digest::digest;
use crate::limits::Limits;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Outline, Stage};
use crate::tailor::EffectiveSettings;

pub struct Inputs {
    pub cluster: Json,
    /// Holds an error only if no values template reads the control plane. Otherwise `gather` fails.
    pub control_plane: Result<Option<Json>, Problem>,
    pub infra_cluster: Option<Json>,
    pub overrides: Overrides,
    pub effective: Arc<EffectiveSettings>,
    pub limits: Limits,
    /// The digest of what all charts share.
    shared: String,
}

impl Inputs {
    /// Reads them for the release of `outline`.
    pub async fn gather(
        request: &Request<'_>,
        outline: &Outline,
        effective: Arc<EffectiveSettings>,
    ) -> Result<Self, Problem> {
        if let Some(why) = &effective.fault {
            return Err(Problem::stall(Reason::InvalidSpec, why));
        }
        let (reader, mut cluster) = (request.services.reader, request.subject.cluster.clone());
        let key = capi::key_of(&cluster);
        // Templates are written for the API version of the release's own ClusterClass.
        let version = outline.cluster_api_version.as_deref();
        if version
            .is_some_and(|version| cluster["apiVersion"] != format!("{}/{version}", capi::GROUP))
            && let Some(converted) = reader.management.read_cluster(&key, version).await?
        {
            cluster = converted;
        }
        if let SyncMode::Trial { kubernetes, .. } = &request.goal.mode {
            capi::set_topology(&mut cluster, &outline.name.class_name(), kubernetes);
        }
        let is_gated = !outline.steps(Stage::AfterClusterUpgrade).is_empty()
            || request.goal.mode.is_finish()
            || capi::upgrade_hold(&cluster).is_some();
        let (cluster_ref, reads) = (&cluster, &outline.reads);
        let referenced =
            async |field, name, is_watched: bool| match (is_watched, reads.touches(&[name])) {
                (true, _) => reader.referenced(cluster_ref, field).await,
                (false, true) => reader.untracked().referenced(cluster_ref, field).await,
                (false, false) => Ok(None),
            };
        let (control_plane, infra_cluster, overrides) = tokio::join!(
            referenced(
                "controlPlaneRef",
                "ControlPlane",
                outline.reads_control_plane || is_gated
            ),
            referenced(
                "infrastructureRef",
                "InfraCluster",
                outline.reads_infra_cluster
            ),
            Overrides::gather(reader, &key, &effective.given),
        );
        let read_of = |name, object: &Json| {
            (reads.parts_of(name, object))
                .map_or_else(|| capi::content_digest(object), |it| digest(&it))
        };
        let read = |name, object: &Result<Option<Json>, Problem>, is_read: bool| match object {
            _ if !is_read => Ok(None),
            Ok(object) => Ok(object.as_ref().map(|it| read_of(name, it))),
            Err(problem) => Err(problem.clone()),
        };
        let shared = digest(&(
            read_of("Cluster", &cluster),
            capi::version_of(&cluster),
            read("ControlPlane", &control_plane, outline.reads_control_plane)?,
            read("InfraCluster", &infra_cluster, outline.reads_infra_cluster)?,
            request.subject.requested_at,
            effective.given.copies(&key),
        ));
        Ok(Self {
            cluster,
            control_plane,
            infra_cluster: infra_cluster.unwrap_or_default(),
            overrides,
            effective,
            limits: request.services.settings.limits,
            shared,
        })
    }

    /// The digest of all inputs of the chart's render.
    pub fn digest(&self, chart: &str) -> String {
        digest(&(&self.shared, self.settings_digest(chart)))
    }

    /// The digest of the chart's values, patches and mirrors. It is stored, so changing it needs a
    /// migration.
    pub fn settings_digest(&self, chart: &str) -> String {
        let values = self.overrides.digest(chart);
        (self.effective.digest(chart)).map_or(values.clone(), |rest| digest(&(values, rest)))
    }

    /// The digest of the release and the chart's settings. It is stored with each held pod
    /// template, so changing it needs a migration.
    pub fn occasion(&self, chart: &str, release: &str) -> String {
        digest(&(release, self.settings_digest(chart)))
    }

    /// The Kubernetes version that the Cluster asks for.
    pub fn version(&self) -> &str {
        capi::version_of(&self.cluster).unwrap_or_default()
    }
}
