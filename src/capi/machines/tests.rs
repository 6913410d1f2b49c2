use serde_json::json;

use super::*;

const TARGET: &str = "v1.34.1";
const ROLLOUT: Demand = Demand::Replacement {
    since: Timestamp::constant(1000, 0),
};

fn with(mut object: Json, fields: &str) -> Json {
    json_patch::merge(
        &mut object,
        &serde_yaml::from_str(&format!("{{{fields}}}")).unwrap(),
    );
    object
}

fn group(name: &str, template: &str) -> Json {
    json!({
        "metadata": {"name": name, "generation": 2, "ownerReferences": [{"kind": "MachineDeployment", "name": "md"}]},
        "spec": {"replicas": 1, "template": {"spec": {"version": TARGET, "infrastructureRef": {"name": template}}}},
        "status": {"observedGeneration": 2, "replicas": 1, "upToDateReplicas": 1, "readyReplicas": 1},
    })
}

fn machine(set: &str, fields: &str) -> Json {
    let machine = json!({
        "metadata": {
            "name": "m",
            "creationTimestamp": "2026-01-01T00:00:00Z",
            "ownerReferences": [{"kind": "MachineSet", "name": set}],
        },
        "spec": {"version": TARGET},
        "status": {"conditions": [{"type": "Available", "status": "True"}, {"type": "UpToDate", "status": "True"}]},
    });
    with(machine, fields)
}

#[test]
fn a_deployment_whose_counters_are_fine_is_judged_by_its_machines() {
    let unready =
        "status: {conditions: [{type: Ready, status: 'False', message: \"* Node:\\n  * no CNI\"}]}";
    let draining = "metadata: {deletionTimestamp: now}, status: {conditions: [{type: Deleting, message: Pod a/b stays}]}";
    let old_and_unready =
        format!("metadata: {{creationTimestamp: '1970-01-01T00:00:01Z'}}, {unready}");
    let kubelet = |version| format!("status: {{nodeInfo: {{kubeletVersion: {version}}}}}");
    for (machines, expected) in [
        (vec![machine("new", "")], ""),
        (vec![machine("old", "")], "Machine m is not up to date"),
        (vec![], "MachineDeployment md lacks 1 of its Machines"),
        (
            vec![machine("new", unready)],
            "Machine m is not available: Node: no CNI",
        ),
        (vec![machine("new", &old_and_unready)], ""),
        (vec![machine("scaled", unready)], ""),
        (
            vec![machine("new", ""), machine("old", draining)],
            "Machine m is being deleted: Pod a/b stays",
        ),
        (vec![machine("new", ""), machine("new", draining)], ""),
        (
            vec![machine("new", &kubelet("v1.33.9"))],
            "Machine m runs kubelet v1.33.9",
        ),
        (vec![machine("new", &kubelet("v1.34.0-eks-1"))], ""),
    ] {
        let mut arrival = Arrival::new(TARGET, ROLLOUT);
        arrival.take("MachineDeployment", &group("md", "b"));
        arrival.take("MachineSet", &group("old", "a"));
        arrival.take("MachineSet", &group("new", "b"));
        let long_ago = "metadata: {creationTimestamp: '1970-01-01T00:00:01Z'}";
        arrival.take("MachineSet", &with(group("scaled", "b"), long_ago));
        for machine in &machines {
            arrival.take("Machine", machine);
        }
        assert_eq!(arrival.lagging().join("; "), expected);
    }
}

#[test]
fn a_pool_is_judged_as_far_as_its_status_shows() {
    for (fields, demand, has_arrived) in [
        ("", ROLLOUT, true),
        ("status: null", ROLLOUT, true),
        ("status: {observedGeneration: 1}", ROLLOUT, false),
        ("status: {replicas: 2}", ROLLOUT, false),
        ("status: {readyReplicas: 0}", ROLLOUT, false),
        (
            "status: {conditions: [{type: InfrastructureReady, status: 'False'}]}",
            ROLLOUT,
            false,
        ),
        (
            "status: {conditions: [{type: RollingOut, status: 'True'}]}",
            ROLLOUT,
            false,
        ),
        (
            "status: {readyReplicas: 0, conditions: [{type: ReplicasReady, status: 'False', lastTransitionTime: '1970-01-01T00:00:01Z'}]}",
            ROLLOUT,
            true,
        ),
        ("status: {readyReplicas: 0}", Demand::Version, true),
        (
            "spec: {template: {spec: {version: v1.33.1}}}",
            Demand::Version,
            false,
        ),
    ] {
        let mut arrival = Arrival::new(TARGET, demand);
        arrival.take("MachinePool", &with(group("pool", "a"), fields));
        assert_eq!(arrival.lagging().is_empty(), has_arrived, "{fields}");
    }
}

#[test]
fn a_control_plane_has_arrived_in_the_words_of_its_provider() {
    for (fields, has_arrived) in [
        ("status: {version: '1.34'}", true),
        ("status: {version: 1.34.3-gke.1000}", true),
        ("status: {version: '1.33'}", false),
        ("spec: {version: v1.34.0}, status: {version: '1.34'}", false),
        (
            "status: {version: v1.34.1, replicas: 4, upToDateReplicas: 3}",
            false,
        ),
        (
            "status: {version: v1.34.1, replicas: 2, updatedReplicas: 2}",
            false,
        ),
        (
            "status: {version: v1.34.1, replicas: 3, upToDateReplicas: 3}",
            true,
        ),
        (
            "status: {conditions: [{type: Available, status: 'False'}]}",
            false,
        ),
    ] {
        let control_plane = with(json!({"spec": {"version": TARGET, "replicas": 3}}), fields);
        let lag = Arrival::new(TARGET, ROLLOUT).control_plane_lag(&control_plane);
        assert_eq!(lag.is_none(), has_arrived, "{fields}");
    }
}
