//! What a cluster's own users have done that would keep its machines from being replaced, or break
//! when they are.

use std::collections::BTreeSet;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::Value as Json;

use crate::addon::plan::upgrade::each_of_topology;
use crate::addon::workload::unless_refused;
use crate::addon::{State, Subject, Workload};
use crate::api::PreflightCheck;
use crate::capi::{self, machines};
use crate::cluster::{self, Connection, ObjectId, Path, Pod};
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
pub async fn check_tenants(
    management: &Management,
    subject: Subject<'_>,
    to: &str,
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
            PreflightCheck::DisruptionBudgets => closed_budgets(connection, state).await,
            PreflightCheck::RemovedApis => removed_apis(connection, from, to).await,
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
async fn removed_apis(
    connection: &Connection,
    from: &str,
    to: &str,
) -> Result<Vec<String>, cluster::Error> {
    let [from, to] = [from, to].map(|it| it.parse::<KubernetesMinor>().ok());
    let mut found = BTreeSet::new();
    if from < to {
        let each = |line: &str| {
            let removed = removed_api(line).filter(|(_, release)| Some(*release) <= to);
            found.extend(removed.map(|(api, release)| {
                format!("a client uses {api}, which Kubernetes {release} removes")
            }));
        };
        connection.each_metric(each).await?;
    }
    Ok(found.into_iter().collect())
}

/// The API that a line of `/metrics` reports as deprecated and in use, and the release that removes it.
fn removed_api(line: &str) -> Option<(String, KubernetesMinor)> {
    let (labels, value) = line.strip_prefix(DEPRECATED)?.split_once("} ")?;
    let label = |name: &str| {
        let mut pairs = labels.split(',').filter_map(|it| it.split_once('='));
        Some(pairs.find(|(key, _)| *key == name)?.1.trim_matches('"'))
    };
    let release = label("removed_release")
        .filter(|_| value != "0")?
        .parse()
        .ok()?;
    let api = format!("{}/{}", label("group")?, label("version")?);
    Some((
        format!("{} of {}", label("resource")?, api.trim_start_matches('/')),
        release,
    ))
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
                Some("things of a.k8s.io/v1beta1 in 1.35"),
            ),
            (line("", "1.35", 1), Some("things of v1beta1 in 1.35")),
            (line("a.k8s.io", "", 1), None),
            (line("a.k8s.io", "1.35", 0), None),
            (format!("# HELP {DEPRECATED}"), None),
        ] {
            let found = removed_api(&line).map(|(api, release)| format!("{api} in {release}"));
            assert_eq!(found.as_deref(), expected, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn no_line_without_a_release_names_an_api(rest in r#"(group|version|resource|[=",} é1.]){0,24}"#) {
            prop_assert_eq!(removed_api(&format!("{DEPRECATED}{rest}")), None);
        }
    }
}
