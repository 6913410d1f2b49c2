//! Everything in the management cluster that a cluster's addons are rendered from.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::Value as Json;

use super::values::Overrides;
use crate::api::{ClusterAddon, Values, annotation};
use crate::cluster::digest;
use crate::controller::interests::Party;
use crate::controller::problem::Problem;
use crate::controller::{Operator, capi};
use crate::limits::Limits;
use crate::release::{Outline, Stage};

pub struct Inputs {
    pub cluster: Json,
    /// A failure is kept only if no values template reads the object.
    pub control_plane: Result<Option<Json>, Problem>,
    pub infra_cluster: Option<Json>,
    pub overrides: Overrides,
    pub limits: Limits,
    /// The digest of what all charts share.
    shared: String,
}

impl Inputs {
    /// `reader` gets a pass when any of them changes.
    pub async fn gather(
        operator: &Operator,
        reader: &Party,
        addon: &ClusterAddon,
        mut cluster: Json,
        outline: &Outline,
        stack_values: &BTreeMap<String, Values>,
    ) -> Result<Self, Problem> {
        // Templates are written for the API version of the release's own ClusterClass.
        let version = outline.cluster_api_version.as_deref();
        if version
            .is_some_and(|version| cluster["apiVersion"] != format!("{}/{version}", capi::GROUP))
            && let Some(converted) =
                capi::read_cluster(operator, &capi::key_of(&cluster), version).await?
        {
            cluster = converted;
        }
        let is_gated = !outline.steps(Stage::AfterClusterUpgrade).is_empty();
        let referenced = |field, is_watched: bool| {
            capi::read_referenced(operator, &cluster, field, is_watched.then_some(reader))
        };
        let (control_plane, infra_cluster, overrides) = tokio::join!(
            referenced("controlPlaneRef", outline.reads_control_plane || is_gated),
            referenced("infrastructureRef", outline.reads_infra_cluster),
            Overrides::gather(operator, reader, addon, stack_values),
        );
        let read = |object: &Result<Option<Json>, Problem>, is_read: bool| match object {
            _ if !is_read => Ok(None),
            Ok(object) => Ok(object.as_ref().map(capi::content_digest)),
            Err(problem) => Err(problem.clone()),
        };
        let shared = digest(&(
            capi::content_digest(&cluster),
            read(&control_plane, outline.reads_control_plane)?,
            read(&infra_cluster, outline.reads_infra_cluster)?,
            addon.annotations().get(annotation::REQUESTED_AT),
        ));
        Ok(Self {
            cluster,
            control_plane,
            infra_cluster: infra_cluster.unwrap_or_default(),
            overrides,
            limits: operator.settings.limits,
            shared,
        })
    }

    /// Changes with anything that the chart's render could.
    pub fn digest(&self, chart: &str, apis: &str) -> String {
        digest(&(&self.shared, apis, self.overrides.digest(chart)))
    }

    /// Changes when the release or the chart's values do.
    pub fn occasion(&self, chart: &str, release: &str) -> String {
        digest(&(release, self.overrides.digest(chart)))
    }

    /// The Kubernetes version that the Cluster asks for.
    pub fn version(&self) -> &str {
        self.cluster["spec"]["topology"]["version"]
            .as_str()
            .unwrap_or_default()
    }
}
