//! Waits for the start and the end of Cluster API's upgrade of a cluster's machines.

use std::collections::BTreeSet;

use http::StatusCode;
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Node;
use serde_json::Value as Json;

use crate::addon::render::inputs::Inputs;
use crate::addon::workload::unreachable;
use crate::addon::{Request, State, SyncMode, Workload};
use crate::capi::machines::{Arrival, Demand, pool_node_lag};
use crate::capi::status::{control_plane_versions, is_topology_unseen, unmet};
use crate::capi::{self, text};
use crate::cluster::{self, Path};
use crate::key::Key;
use crate::management::{Context, DISCOVERY_MAX_AGE, Management, capi_kind};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::has_reached;
use crate::text::enumerate;

/// How far the API server's clock may be behind ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);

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
        Some(from) if !has_reached(from, inputs.version()) => {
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
/// A rollout that has moved the Cluster also waits until each Machine has its new templates, and is available.
pub async fn await_end(
    request: &Request<'_>,
    inputs: &Inputs,
    workload: &Workload,
    state: &State,
) -> Result<(), Problem> {
    let (management, target) = (request.services.reader.management, inputs.version());
    let (demand, subject) = match request.goal.mode {
        SyncMode::Full | SyncMode::Revert { .. } => (Demand::Version, "AfterClusterUpgrade"),
        SyncMode::Finish { .. } => {
            // Once they have arrived, a machine that an autoscaler adds is none of the update's business.
            let awaited = state.evidence.as_ref().filter(|it| !it.is_late());
            let since = awaited.and_then(|it| it.machines_since?.checked_sub(CLOCK_SKEW).ok());
            let demand = since.map_or(Demand::Version, |since| Demand::Replacement { since });
            (demand, "the rollout")
        }
        SyncMode::Trial { .. } => {
            let message = "a rollout is trying this revision; the rest follows once it has written the Cluster";
            return Err(Problem::wait(Reason::WaitingForRollout, message));
        }
    };
    let mut arrival = Arrival::new(target, demand);
    let control_plane = inputs.control_plane.as_ref().map_err(Problem::clone)?;
    let is_unseen = arrival.awaits_replacement() && is_topology_unseen(request.subject.cluster);
    let control_plane_lag = (control_plane.as_ref())
        .and_then(|it| arrival.control_plane_lag(it))
        .or_else(|| is_unseen.then(|| " to be up to date".into()));
    let is_listed = list_machines(management, &inputs.cluster, &mut arrival).await?;
    if let Some(lag) = control_plane_lag {
        let waiting = format!("{subject} waits for the control plane{lag}");
        let message = enumerate([&waiting].into_iter().chain(arrival.deletions()), "; ");
        return Err(Problem::wait(Reason::WaitingForControlPlane, message));
    }
    let pool_nodes = std::mem::take(&mut arrival.pool_nodes);
    let mut lagging = arrival.lagging();
    if !is_listed {
        // These tell less: they are true until Cluster API gets to a deployment, and false for a
        // roll that has nothing to do with a version.
        let types = ["ControlPlaneMachinesUpToDate", "WorkerMachinesUpToDate"];
        let unmet = (types.iter()).filter(|it| unmet(&inputs.cluster, &[it]).is_some());
        lagging.extend(unmet.map(|it| format!("the Cluster's {it} is false")));
    }
    if lagging.is_empty() {
        lagging.extend(lagging_node(pool_nodes, target, workload).await?);
    }
    if lagging.is_empty() {
        return Ok(());
    }
    let lagging = enumerate(lagging, ", ");
    let message = format!("{subject} waits for the machines to reach {target}: {lagging}");
    Err(Problem::wait(Reason::WaitingForWorkers, message))
}

/// Shows `arrival` the topology's objects. Returns false if some are not served or may not be read.
///
/// The Cluster's conditions then have to do. They lag behind a change of templates, so a rollout
/// that replaces machines waits for the right to read instead.
async fn list_machines(
    management: &Management,
    cluster: &Json,
    arrival: &mut Arrival<'_>,
) -> Result<bool, Problem> {
    let has_pools =
        !capi::items(&cluster["spec"]["topology"]["workers"]["machinePools"]).is_empty();
    let mut is_whole = true;
    for kind in ["MachineDeployment", "MachinePool", "MachineSet", "Machine"] {
        if kind == "MachineSet" && !arrival.needs_sets() {
            continue;
        }
        match each_of_topology(management, cluster, kind, |it| arrival.take(kind, it)).await? {
            Listing::Whole => {}
            _ if kind == "MachinePool" && !has_pools => {}
            Listing::Forbidden(refusal) if arrival.awaits_replacement() => {
                let message = format!(
                    "the rollout cannot see the machines arrive until the operator's roles let it list {kind}s: {refusal}"
                );
                return Err(Problem::wait(Reason::WaitingForWorkers, message));
            }
            _ if kind == "MachineDeployment" => return Ok(false),
            _ => is_whole = false,
        }
    }
    Ok(is_whole)
}

/// How a list of a topology's objects went.
pub enum Listing {
    Whole,
    /// The kind is not served, or the Cluster's name is none that a label can have.
    Impossible,
    Forbidden(cluster::Error),
}

/// Passes on the objects of one kind that the Cluster's topology has.
pub async fn each_of_topology(
    management: &Management,
    cluster: &Json,
    kind: &str,
    mut each: impl FnMut(&Json),
) -> Result<Listing, Problem> {
    let Key { namespace, name } = capi::key_of(cluster);
    let discovery = management.discovery(DISCOVERY_MAX_AGE).await?;
    let Some(served) = capi_kind(&discovery, kind, None) else {
        return Ok(Listing::Impossible);
    };
    let selector = format!("cluster.x-k8s.io/cluster-name={name},topology.cluster.x-k8s.io/owned");
    let path = served.collection(Some(&namespace));
    match (management.list_each(&path, &selector, |it: Json| each(&it))).await {
        Err(error) if error.status() == Some(StatusCode::BAD_REQUEST) => Ok(Listing::Impossible),
        Err(error) if error.status() == Some(StatusCode::FORBIDDEN) => {
            tracing::warn!(kind, %error, "the topology's objects cannot be listed; check the operator's roles");
            Ok(Listing::Forbidden(error))
        }
        listed => (listed.map(|_| Listing::Whole)).context(format!("listing {kind}s")),
    }
}

async fn lagging_node(
    names: BTreeSet<String>,
    target: &str,
    workload: &Workload,
) -> Result<Option<String>, Problem> {
    for name in names {
        let path = Path::all::<Node>(None).join(&name);
        let node: Option<Json> = workload.connection.get(&path).await.map_err(unreachable)?;
        if let Some(have) = node.as_ref().and_then(|it| pool_node_lag(it, target)) {
            return Ok(Some(format!("Node {name} is at {have}")));
        }
    }
    Ok(None)
}
