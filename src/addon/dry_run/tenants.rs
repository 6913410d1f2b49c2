//! What a cluster's own users have done that would keep its machines from being replaced, or break
//! when they are.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::Value as Json;

use crate::addon::plan::upgrade::each_of_topology;
use crate::addon::workload::unless_refused;
use crate::addon::{State, Subject, Workload};
use crate::api::PreflightCheck;
use crate::capi;
use crate::capi::machines::{self, Arrival, Demand};
use crate::cluster::{self, Connection, Entry, ObjectId, Path, Pod};
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::KubernetesMinor;
use crate::text::enumerate;

const DEPRECATED: &str = "apiserver_requested_deprecated_apis{";

/// What the checks have found.
pub struct Tenants {
    /// Why no machine should be replaced now.
    pub obstacle: Option<Problem>,
    /// The checks that could not be made.
    pub notes: Vec<String>,
}

/// Looks at the cluster as if its machines were about to be replaced with some of the version `to`.
///
/// Budgets do not hold a cure, since it may be the earlier update that keeps their pods from running.
pub async fn check_tenants(
    management: &Management,
    subject: Subject<'_>,
    (to, is_cure): (&str, bool),
    workload: &Workload,
    state: &State,
) -> Result<Tenants, Problem> {
    let (mut causes, mut notes, connection) = (Vec::new(), Vec::new(), &workload.connection);
    let from = capi::version_of(subject.cluster).unwrap_or_default();
    for check in [
        PreflightCheck::DisruptionBudgets,
        PreflightCheck::RemovedApis,
    ] {
        let found = match check {
            _ if subject.spec.skip_checks.contains(&check) => continue,
            PreflightCheck::DisruptionBudgets if is_cure => continue,
            PreflightCheck::DisruptionBudgets => closed_budgets(connection, state).await,
            PreflightCheck::RemovedApis => {
                removed_apis(workload, (from, to), state, &mut notes).await
            }
        };
        match unless_refused(found)? {
            Ok(found) if found.is_empty() => {}
            Ok(found) => causes.push(format!(
                "{}; mend that, or add {check:?} to spec.skipChecks of the ClusterAddon",
                enumerate(found, "; ")
            )),
            Err(refusal) => notes.push(format!("the check {check:?} was not made: {refusal}")),
        }
    }
    let blocked =
        (!causes.is_empty()).then(|| Problem::wait(Reason::UpgradeBlocked, causes.join("; ")));
    let obstacle = held_workers(management, subject.cluster).await?.or(blocked);
    Ok(Tenants { obstacle, notes })
}

/// Fails if workers are deferred and behind already. Any update would wait for them in vain.
pub async fn check_deferred(management: &Management, cluster: &Json) -> Result<(), Problem> {
    let Some(hold) = capi::deferred_workers(cluster) else {
        return Ok(());
    };
    let mut arrival = Arrival::new(
        capi::version_of(cluster).unwrap_or_default(),
        Demand::Version,
    );
    for kind in ["MachineDeployment", "MachinePool"] {
        each_of_topology(management, cluster, kind, |it| arrival.take(kind, it)).await?;
    }
    match arrival.lagging().first() {
        Some(lag) => Err(Problem::wait(
            Reason::ClusterHeld,
            format!("{hold}, and {lag}"),
        )),
        None => Ok(()),
    }
}

async fn held_workers(management: &Management, cluster: &Json) -> Result<Option<Problem>, Problem> {
    let mut held = Vec::new();
    let each = |it: &Json| {
        let has_machines = it["spec"]["replicas"] != 0;
        held.extend((has_machines && machines::is_on_delete(it)).then(|| capi::key_of(it).name));
    };
    each_of_topology(management, cluster, "MachineDeployment", each).await?;
    Ok((!held.is_empty()).then(|| {
        let held = enumerate(held, ", ");
        let message = format!("MachineDeployment {held} has the strategy OnDelete, so its machines would never be replaced");
        Problem::wait(Reason::ClusterHeld, message)
    }))
}

/// The budgets that would hold a drain for ever. Those of the addons are left out, since the update may mend them.
async fn closed_budgets(
    connection: &Connection,
    state: &State,
) -> Result<Vec<String>, cluster::Error> {
    let if_closed = |budget: Json| {
        let key = capi::key_of(&budget);
        let id = ObjectId {
            group: "policy".into(),
            kind: "PodDisruptionBudget".into(),
            namespace: Some(key.namespace),
            name: key.name,
        };
        let is_closed = budget["status"]["disruptionsAllowed"].as_i64().unwrap_or(0) == 0
            // Without a selector it matches no pod, and with an empty one all.
            && !budget["spec"]["selector"].is_null();
        (is_closed && !state.inventory.contains(&id)).then_some((id, budget))
    };
    let mut found = Vec::new();
    for (id, budget) in connection
        .list(&Path::all::<PodDisruptionBudget>(None), if_closed)
        .await?
    {
        let lets_unready_go = budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow";
        let (mut has_pods, mut holds_a_pod) = (false, false);
        let each = |pod: Pod| {
            has_pods = true;
            holds_a_pod |= pod.is_drained() && (pod.ready_since().is_some() || !lets_unready_go);
        };
        cluster::each_selected_pod(connection, &budget, each).await?;
        let expects_pods = budget["status"]["expectedPods"].as_i64() > Some(0);
        if holds_a_pod || (expects_pods && !has_pods) {
            found.push(format!("{id} allows no disruption"));
        }
    }
    Ok(found)
}

/// The APIs that this process of the API server has been asked for, and that are gone in the version `to`.
///
/// One that the addons have used gets only a note, since the metric cannot tell the operator from another client.
async fn removed_apis(
    Workload {
        connection,
        discovery,
        ..
    }: &Workload,
    (from, to): (&str, &str),
    state: &State,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, cluster::Error> {
    let [from, to] = [from, to].map(|it| it.parse::<KubernetesMinor>().ok());
    let mut found = BTreeSet::new();
    if from < to {
        let each =
            |line: &str| found.extend(RemovedApi::read(line).filter(|it| Some(it.release) <= to));
        connection.each_metric(each).await?;
    }
    let (own, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|api| {
        let mut entries =
            (state.inventory.entries()).chain(state.pruned.iter().map(|it| &it.entry));
        entries.any(|Entry { id, version, .. }| {
            let kind = discovery
                .locate(&id.group, &id.kind, version)
                .ok()
                .flatten();
            kind.is_some_and(|it| {
                (&it.group, version, &it.plural) == (&api.group, &api.version, &api.resource)
            })
        })
    });
    notes.extend(
        own.iter()
            .map(|it| format!("the addons have used {it}, so its other clients cannot be found")),
    );
    Ok(others
        .iter()
        .map(|it| format!("a client uses {it}"))
        .collect())
}

/// An API that is deprecated and in use.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RemovedApi {
    group: String,
    version: String,
    resource: String,
    /// The first that lacks it.
    release: KubernetesMinor,
}

impl RemovedApi {
    /// The one that a line of `/metrics` reports.
    fn read(line: &str) -> Option<Self> {
        let (labels, value) = line.strip_prefix(DEPRECATED)?.split_once("} ")?;
        let label = |name: &str| {
            let mut pairs = labels.split(',').filter_map(|it| it.split_once('='));
            Some(pairs.find(|(key, _)| *key == name)?.1.trim_matches('"'))
        };
        Some(Self {
            group: label("group")?.into(),
            version: label("version")?.into(),
            resource: label("resource")?.into(),
            release: label("removed_release")
                .filter(|_| value != "0")?
                .parse()
                .ok()?,
        })
    }
}

impl fmt::Display for RemovedApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let api = format!("{}/{}", self.group, self.version);
        let (resource, release) = (&self.resource, self.release);
        write!(
            f,
            "{resource} of {}, which Kubernetes {release} removes",
            api.trim_start_matches('/')
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_line_of_the_metrics_names_the_api_and_its_last_release() {
        let line = |group, release, value| {
            format!(
                r#"{DEPRECATED}group="{group}",removed_release="{release}",resource="things",subresource="",version="v1beta1"}} {value}"#
            )
        };
        for (line, expected) in [
            (
                line("a.k8s.io", "1.35", 1),
                Some("things of a.k8s.io/v1beta1, which Kubernetes 1.35 removes"),
            ),
            (
                line("", "1.35", 1),
                Some("things of v1beta1, which Kubernetes 1.35 removes"),
            ),
            (line("a.k8s.io", "", 1), None),
            (line("a.k8s.io", "1.35", 0), None),
            (format!("# HELP {DEPRECATED}"), None),
        ] {
            let found = RemovedApi::read(&line).map(|it| it.to_string());
            assert_eq!(found.as_deref(), expected, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn no_line_without_a_release_names_an_api(rest in r#"(group|version|resource|[=",} é1.]){0,24}"#) {
            prop_assert_eq!(RemovedApi::read(&format!("{DEPRECATED}{rest}")), None);
        }
    }
}
