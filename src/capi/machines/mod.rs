//! Whether a cluster's machines have arrived at its topology.
//!
//! The counters of a `MachineDeployment` are stale for some seconds after a change, although its
//! `observedGeneration` is not. So each Machine is also compared with its deployment.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value as Json;

use super::json::{items, text};
use super::status::{condition, control_plane_versions, trails, unmet};
use crate::release::{KubernetesMinor, has_reached};
use crate::text::shorten;

const MAX_MESSAGE_BYTES: usize = 300;

/// What the machines have to show.
#[derive(Clone, Copy)]
pub enum Demand {
    /// The Cluster's version.
    Version,
    /// Also its templates. What has been made since then must be available.
    Replacement { since: Timestamp },
}

/// Takes in the topology's objects, owners first, and collects what has not arrived.
pub struct Arrival<'a> {
    version: &'a str,
    demand: Demand,
    deployments: BTreeMap<String, Deployment>,
    sets: BTreeMap<String, MachineSet>,
    /// The Nodes of the pools. A pool need not have Machines, so only these tell its version.
    pub pool_nodes: BTreeSet<String>,
    groups: Vec<String>,
    machines: Vec<String>,
    /// What Cluster API says about the Machines that it is deleting.
    deletions: Vec<String>,
}

struct Deployment {
    templates: [Json; 4],
    /// How many of its Machines have not been seen with those.
    missing: u64,
}

struct MachineSet {
    deployment: String,
    /// Whether it has its deployment's templates.
    is_current: bool,
    created: Option<Timestamp>,
}

impl<'a> Arrival<'a> {
    pub fn new(version: &'a str, demand: Demand) -> Self {
        Self {
            version,
            demand,
            deployments: BTreeMap::new(),
            sets: BTreeMap::new(),
            pool_nodes: BTreeSet::new(),
            groups: Vec::new(),
            machines: Vec::new(),
            deletions: Vec::new(),
        }
    }

    pub fn awaits_replacement(&self) -> bool {
        matches!(self.demand, Demand::Replacement { .. })
    }

    /// Whether there is a deployment whose `MachineSets` have to be taken in.
    pub fn needs_sets(&self) -> bool {
        !self.deployments.is_empty()
    }

    /// What the control plane is awaited for, in words that follow "waits for the control plane".
    pub fn control_plane_lag(&self, control_plane: &Json) -> Option<String> {
        // A managed control plane may report only its minor version, which a new patch leaves alone.
        let told = text(&control_plane["spec"]["version"]);
        let mut versions = control_plane_versions(control_plane)
            .into_iter()
            .chain(told);
        if let Some(other) = versions.find(|it| !has_reached(it, self.version)) {
            return Some(format!(", which is at {other}, to reach {}", self.version));
        }
        let is_unsettled =
            is_rolling(control_plane) || unmet(control_plane, &["Available"]).is_some();
        (self.awaits_replacement() && is_unsettled).then(|| " to be up to date".into())
    }

    /// Takes in a `MachineDeployment`, a `MachinePool`, a `MachineSet` or a Machine.
    pub fn take(&mut self, kind: &str, object: &Json) {
        let name = text(&object["metadata"]["name"]).unwrap_or_default();
        match kind {
            "MachineSet" => self.take_set(name, object),
            "Machine" => self.take_machine(name, object),
            _ => self.take_group(kind, name, object),
        }
    }

    fn take_group(&mut self, kind: &str, name: &str, group: &Json) {
        let is_pool = kind == "MachinePool";
        let nodes = items(&group["status"]["nodeRefs"]).iter();
        (self.pool_nodes).extend(nodes.filter_map(|it| Some(text(&it["name"])?.to_owned())));
        if !is_pool && self.awaits_replacement() {
            let deployment = Deployment {
                templates: templates(group),
                missing: group["spec"]["replicas"].as_u64().unwrap_or_default(),
            };
            self.deployments.insert(name.into(), deployment);
        }
        let is_unsettled = match self.demand {
            Demand::Version => false,
            Demand::Replacement { since } => {
                is_rolling(group) || (is_pool && has_turned_unready(group, since))
            }
        };
        let lag = self.version_lag(&group["spec"]["template"]["spec"]["version"]);
        let lag = lag.or_else(|| is_unsettled.then(not_up_to_date));
        self.groups
            .extend(lag.map(|why| format!("{kind} {name} {why}")));
    }

    fn take_set(&mut self, name: &str, set: &Json) {
        let owner = owner(set, "MachineDeployment");
        if let Some((owner, deployment)) = owner.and_then(|it| self.deployments.get_key_value(it)) {
            let set = MachineSet {
                deployment: owner.clone(),
                is_current: deployment.templates == templates(set),
                created: created(set),
            };
            self.sets.insert(name.into(), set);
        }
    }

    fn take_machine(&mut self, name: &str, machine: &Json) {
        let set = owner(machine, "MachineSet").and_then(|it| self.sets.get(it));
        let mut lag = self.version_lag(&machine["spec"]["version"]);
        let is_deleted = !machine["metadata"]["deletionTimestamp"].is_null();
        if let Demand::Replacement { since } = self.demand {
            let is_outdated = set.is_some_and(|it| !it.is_current)
                || condition(machine, &["UpToDate"]).is_some_and(|it| it["status"] == "False");
            lag = lag.or_else(|| is_outdated.then(not_up_to_date));
            if lag.is_none() && !is_deleted {
                if let Some(owner) = set.and_then(|it| self.deployments.get_mut(&it.deployment)) {
                    owner.missing = owner.missing.saturating_sub(1);
                }
                // An older Machine may have been broken before, and an older set has only been scaled up.
                let is_new = (created(machine)
                    .into_iter()
                    .chain(set.and_then(|it| it.created)))
                .all(|it| it >= since);
                lag = (self.kubelet_lag(machine))
                    .or_else(|| unavailability(machine).filter(|_| is_new));
            }
        }
        match (lag, condition(machine, &["Deleting", "DrainingSucceeded"])) {
            (Some(_), Some(deleting)) if is_deleted => {
                let told = format!("Machine {name} is being deleted{}", quote(deleting));
                self.deletions.push(told);
            }
            (lag, _) => (self.machines).extend(lag.map(|why| format!("Machine {name} {why}"))),
        }
    }

    fn version_lag(&self, version: &Json) -> Option<String> {
        let other = text(version).filter(|it| !has_reached(it, self.version))?;
        Some(format!("is at {other}"))
    }

    /// An update in place changes the Machine before its Node. An image may have any patch version.
    fn kubelet_lag(&self, machine: &Json) -> Option<String> {
        let kubelet = text(&machine["status"]["nodeInfo"]["kubeletVersion"])?;
        let minor = self.version.parse::<KubernetesMinor>().ok()?;
        (!has_reached(kubelet, &minor.to_string())).then(|| format!("runs kubelet {kubelet}"))
    }

    /// The Machines that Cluster API is deleting, each with its own message. A drain can hang for ever.
    pub fn deletions(&self) -> &[String] {
        &self.deletions
    }

    /// Everything that has not arrived, the most telling first.
    pub fn lagging(self) -> Vec<String> {
        let short = self.deployments.iter().filter(|(_, it)| it.missing > 0);
        let short = short.map(|(name, it)| {
            format!(
                "MachineDeployment {name} lacks {} of its Machines",
                it.missing
            )
        });
        let mut all = [self.deletions, self.groups, self.machines].concat();
        if all.is_empty() {
            all.extend(short);
        }
        all
    }
}

/// The version of a pool's Node, if that is behind. What follows a hyphen is left out, since a
/// managed pool has its own suffix, as in `v1.33.1-eks-4f2a1b0`.
pub fn pool_node_lag<'a>(node: &'a Json, version: &'a str) -> Option<&'a str> {
    let kubelet = text(&node["status"]["nodeInfo"]["kubeletVersion"])?;
    let [have, want] = [kubelet, version].map(|it| it.split('-').next().unwrap_or(it));
    (!has_reached(have, want)).then_some(have)
}

fn not_up_to_date() -> String {
    "is not up to date".into()
}

/// What a `MachineDeployment` or a `MachineSet` makes its Machines from. A change of these replaces them.
fn templates(group: &Json) -> [Json; 4] {
    let spec = &group["spec"]["template"]["spec"];
    [
        &spec["infrastructureRef"]["name"],
        &spec["bootstrap"]["configRef"]["name"],
        &spec["version"],
        &spec["failureDomain"],
    ]
    .map(Json::clone)
}

fn owner<'a>(object: &'a Json, kind: &str) -> Option<&'a str> {
    let mut owners = items(&object["metadata"]["ownerReferences"]).iter();
    text(&owners.find(|it| it["kind"] == kind)?["name"])
}

/// Whether a control plane, a deployment or a pool says that it has machines to replace, or has yet to say.
fn is_rolling(group: &Json) -> bool {
    let status = &group["status"];
    let mut counts = ["upToDateReplicas", "updatedReplicas"].into_iter();
    let up_to_date = counts.find_map(|field| status[field].as_u64());
    let all = (status["replicas"].as_u64()).max(group["spec"]["replicas"].as_u64());
    trails(group, status)
        || (up_to_date.is_some() && up_to_date < all)
        || condition(group, &["RollingOut"]).is_some_and(|it| it["status"] == "True")
}

/// A pool calls all its machines up to date, whatever their image. Only their readiness shows a roll.
fn has_turned_unready(pool: &Json, since: Timestamp) -> bool {
    let ready = pool["status"]["readyReplicas"].as_u64();
    let is_unready = (ready.is_some() && ready < pool["spec"]["replicas"].as_u64())
        || unmet(pool, &["InfrastructureReady"]).is_some();
    let was_unready = ["ReplicasReady", "MachinesReady", "InfrastructureReady"]
        .iter()
        .any(|type_| {
            let unmet = condition(pool, &[type_]).filter(|it| it["status"] == "False");
            unmet
                .and_then(|it| time(&it["lastTransitionTime"]))
                .is_some_and(|it| it < since)
        });
    is_unready && !was_unready
}

fn created(object: &Json) -> Option<Timestamp> {
    time(&object["metadata"]["creationTimestamp"])
}

fn time(field: &Json) -> Option<Timestamp> {
    text(field)?.parse().ok()
}

fn unavailability(machine: &Json) -> Option<String> {
    let available = condition(machine, &["Available"]).or_else(|| condition(machine, &["Ready"]));
    if available.is_some_and(|it| it["status"] == "True") {
        return None;
    }
    // `Available` only refers to `Ready`, which has the cause.
    let cause = condition(machine, &["Ready"]).map(quote);
    Some(format!("is not available{}", cause.unwrap_or_default()))
}

/// The condition's message or reason on one line, after a colon.
fn quote(condition: &Json) -> String {
    let told = text(&condition["message"]).or_else(|| text(&condition["reason"]));
    told.map_or_else(String::new, |told| {
        let words = told.split_whitespace().filter(|it| *it != "*");
        let line = words.collect::<Vec<_>>().join(" ");
        format!(": {}", shorten(&line, MAX_MESSAGE_BYTES))
    })
}

/// Whether the deployment replaces a Machine only once someone deletes it.
pub fn is_on_delete(deployment: &Json) -> bool {
    let spec = &deployment["spec"];
    [&spec["rollout"]["strategy"], &spec["strategy"]]
        .iter()
        .any(|it| it["type"] == "OnDelete")
}

#[cfg(test)]
mod tests;
