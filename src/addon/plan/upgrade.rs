//! Waits for the start and the end of Cluster API's upgrade of a cluster's machines.

use k8s_openapi::api::core::v1::Node;
use serde_json::Value as Json;

use crate::addon::render::inputs::Inputs;
use crate::addon::workload::unreachable;
use crate::addon::{Request, State, SyncMode, Workload};
use crate::capi::status::{
    control_plane_versions, is_replacing_machines, is_topology_unseen, unmet,
};
use crate::capi::{self, items, text};
use crate::cluster::Path;
use crate::management::{Context, DISCOVERY_MAX_AGE, Management, capi_kind};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::is_same_version;
use crate::text::enumerate;

/// Fails while an annotation keeps the Cluster's new version from its control plane.
pub fn await_start(inputs: &Inputs, state: &State) -> Result<(), Problem> {
    let was_installed = state.progress.as_ref().is_some_and(|it| it.was_installed);
    let Some(annotation) = capi::upgrade_hold(&inputs.cluster).filter(|_| was_installed) else {
        return Ok(());
    };
    // Without the Runtime SDK, Cluster API ignores the annotation, and the control plane shows that.
    let control_plane = inputs.control_plane.as_ref().ok().and_then(Option::as_ref);
    let told = control_plane
        .and_then(|it| text(&it["spec"]["version"]).or_else(|| control_plane_versions(it).pop()));
    let mut installed = state.charts.values().filter_map(|it| it.installed.as_ref());
    match told.or_else(|| Some(&installed.next()?.kubernetes)) {
        Some(from) if !is_same_version(from, inputs.version()) => {
            let message = format!(
                "the Cluster's annotation {annotation} holds back the upgrade from {from} to {}; remove it to go on",
                inputs.version()
            );
            Err(Problem::wait(Reason::WaitingForUpgrade, message))
        }
        _ => Ok(()),
    }
}

/// Fails until the control plane and the workers have the Cluster's version.
///
/// A rollout also waits for machines that a class replaces at the same version.
pub async fn await_end(
    request: &Request<'_>,
    inputs: &Inputs,
    workload: &Workload,
) -> Result<(), Problem> {
    let (management, target) = (request.services.reader.management, inputs.version());
    let (is_rollout, subject) = match request.goal.mode {
        SyncMode::Full | SyncMode::Revert { .. } => (false, "AfterClusterUpgrade"),
        SyncMode::Finish => (true, "the rollout"),
        SyncMode::Trial { .. } => {
            let message = "a rollout is trying this revision; the rest follows once it has written the Cluster";
            return Err(Problem::wait(Reason::WaitingForRollout, message));
        }
    };
    let control_plane = inputs.control_plane.as_ref().map_err(Problem::clone)?;
    let mut running = control_plane.iter().flat_map(control_plane_versions);
    if let Some(other) = running.find(|it| !is_same_version(it, target)) {
        let message = format!(
            "{subject} waits for the control plane, which is at {other}, to reach {target}"
        );
        return Err(Problem::wait(Reason::WaitingForControlPlane, message));
    }
    if is_rollout
        && (is_topology_unseen(request.subject.cluster)
            || control_plane.iter().any(is_replacing_machines))
    {
        let message = format!("{subject} waits for the control plane to be up to date");
        return Err(Problem::wait(Reason::WaitingForControlPlane, message));
    }
    let lagging = match lagging_workers(management, inputs, workload, is_rollout).await? {
        Some(lagging) => enumerate(lagging, ", "),
        None => ["ControlPlaneMachinesUpToDate", "WorkerMachinesUpToDate"]
            .into_iter()
            .find(|type_| unmet(&inputs.cluster, &[type_]).is_some())
            .map_or_else(String::new, |type_| {
                format!("the Cluster's {type_} is false")
            }),
    };
    if lagging.is_empty() {
        return Ok(());
    }
    let message = format!("{subject} waits for the machines to reach {target}: {lagging}");
    Err(Problem::wait(Reason::WaitingForWorkers, message))
}

/// The topology's objects that are at another version. None if they are not served or may not be read.
///
/// The Cluster's conditions tell less: they are true until Cluster API gets to a deployment, and
/// false for a rollout that has nothing to do with a version.
async fn lagging_workers(
    management: &Management,
    inputs: &Inputs,
    workload: &Workload,
    counts_replacements: bool,
) -> Result<Option<Vec<String>>, Problem> {
    let (cluster, target) = (capi::key_of(&inputs.cluster), inputs.version());
    let discovery = management.discovery(DISCOVERY_MAX_AGE).await?;
    let selector = format!(
        "cluster.x-k8s.io/cluster-name={},topology.cluster.x-k8s.io/owned",
        cluster.name
    );
    let (mut lagging, mut pool_nodes) = (Vec::new(), Vec::new());
    for name in ["MachineDeployment", "MachinePool", "Machine"] {
        let kind = match capi_kind(&discovery, name, None) {
            Some(kind) => kind,
            None if name == "MachineDeployment" => return Ok(None),
            None => continue,
        };
        let if_lagging = |object: Json| {
            let nodes = items(&object["status"]["nodeRefs"]).iter();
            pool_nodes.extend(nodes.filter_map(|node| text(&node["name"]).map(str::to_owned)));
            let spec = object["spec"]["template"]
                .get("spec")
                .unwrap_or(&object["spec"]);
            let subject = format!("{name} {}", capi::key_of(&object).name);
            match text(&spec["version"]).filter(|it| !is_same_version(it, target)) {
                Some(version) => Some(format!("{subject} is at {version}")),
                None => (counts_replacements && is_replacing_machines(&object))
                    .then(|| format!("{subject} is not up to date")),
            }
        };
        let path = kind.collection(Some(&cluster.namespace));
        match management.list_labelled(&path, &selector, if_lagging).await {
            Err(error) if matches!(error.status().map(u16::from), Some(400 | 403)) => {
                return Ok(None);
            }
            listed => lagging.extend(listed.context(format!("listing {name}s"))?),
        }
        if !lagging.is_empty() {
            return Ok(Some(lagging));
        }
    }
    // A pool need not have Machines, so only its Nodes tell how far it is.
    for name in pool_nodes {
        let path = Path::all::<Node>(None).join(&name);
        let node: Option<Json> = workload.connection.get(&path).await.map_err(unreachable)?;
        let version = node
            .as_ref()
            .and_then(|it| text(&it["status"]["nodeInfo"]["kubeletVersion"]));
        // Managed pools add a suffix of their own, as in `v1.33.1-eks-1`.
        let [have, want] =
            [version.unwrap_or(target), target].map(|it| it.split('-').next().unwrap_or(it));
        if !is_same_version(have, want) {
            return Ok(Some(vec![format!("Node {name} is at {have}")]));
        }
    }
    Ok(Some(Vec::new()))
}
