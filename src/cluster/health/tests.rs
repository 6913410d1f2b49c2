//! The states that real controllers report, and the verdict on each.

use serde_json::{Value as Json, json};

use super::{Readiness, ailment};
use crate::cluster::ObjectId;

/// Each row has a kind, the object's spec and status at generation 3, and what is found. `T(…)`,
/// `F(…)` and `U(…)` stand for a true, a false and an unknown condition.
const TABLE: &str = "
    apps/Deployment  | replicas: 2 | replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 |
    apps/Deployment  | replicas: 0 | observedGeneration: 3 |
    apps/Deployment  | replicas: 2 | | Progressing: has 0 of 2 pods updated
    apps/Deployment  | replicas: 0 | observedGeneration: 2 | Progressing: has not been seen by its controller since it changed
    apps/Deployment  | replicas: 2 | updatedReplicas: 2, availableReplicas: 1 | Progressing: has 1 of 2 pods available
    apps/Deployment  | replicas: 2 | updatedReplicas: 2, availableReplicas: 2, readyReplicas: 1 | Progressing: has 1 of 2 pods ready
    apps/Deployment  | replicas: 1 | replicas: 2, updatedReplicas: 1, availableReplicas: 1, readyReplicas: 1 | Progressing: has 1 more pods than it should
    apps/Deployment  | replicas: 0 | conditions: [F(Available)] | Progressing: is not Available
    apps/Deployment  | paused: true | replicas: 1 | Progressing: is paused, and has 0 of 1 pods updated
    apps/Deployment  | paused: true | replicas: 1, updatedReplicas: 1, availableReplicas: 1, readyReplicas: 1 |
    apps/Deployment  | | conditions: [F(Progressing, reason: ProgressDeadlineExceeded)] | Degraded: makes no progress (ProgressDeadlineExceeded)
    apps/Deployment  | | conditions: [T(ReplicaFailure, reason: FailedCreate, message: quota)] | Degraded: reports ReplicaFailure (FailedCreate: quota)
    apps/DaemonSet   | | desiredNumberScheduled: 0 | Progressing: has not been seen by its controller since it changed
    apps/DaemonSet   | | observedGeneration: 3, desiredNumberScheduled: 0 |
    apps/DaemonSet   | | AGENTS, currentNumberScheduled: 1 | Progressing: has 1 of 2 pods scheduled
    apps/DaemonSet   | | AGENTS, currentNumberScheduled: 2, numberAvailable: 2, numberReady: 2 | Progressing: has 0 of 2 pods updated
    apps/DaemonSet   | | AGENTS, currentNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 | Progressing: has 1 of 2 pods available
    apps/DaemonSet   | | AGENTS, currentNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2, numberReady: 2 |
    apps/DaemonSet   | ON_DELETE | AGENTS, currentNumberScheduled: 2, numberAvailable: 2, numberReady: 2 |
    apps/DaemonSet   | ON_DELETE | AGENTS, currentNumberScheduled: 2, numberAvailable: 1 | Progressing: has 1 of 2 pods available
    apps/StatefulSet | replicas: 2 | readyReplicas: 2 |
    apps/StatefulSet | replicas: 2 | readyReplicas: 1 | Progressing: has 1 of 2 pods ready
    apps/StatefulSet | replicas: 1 | replicas: 2, readyReplicas: 2 | Progressing: has 1 more pods than it should
    apps/StatefulSet | replicas: 2 | readyReplicas: 2, updatedReplicas: 1, updateRevision: b | Progressing: has 1 of 2 pods updated
    apps/StatefulSet | replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}} | readyReplicas: 2, updatedReplicas: 1, updateRevision: b |
    apps/StatefulSet | ON_DELETE | readyReplicas: 1, updateRevision: b |
    apps/StatefulSet | ON_DELETE | replicas: 1 | Progressing: has 0 of 1 pods ready
    apps/ReplicaSet  | | availableReplicas: 1, readyReplicas: 1 |
    apps/ReplicaSet  | | conditions: [T(ReplicaFailure)] | Degraded: reports ReplicaFailure
    batch/Job        | | | Progressing: has not started
    batch/Job        | | startTime: then, active: 1, failed: 2 | Progressing: has not succeeded yet
    batch/Job        | | startTime: then, failed: 3 | Degraded: has failed 3 times, and never succeeded
    batch/Job        | | startTime: then, failed: 3, succeeded: 1 | Progressing: has not succeeded yet
    batch/Job        | | failed: 3, conditions: [T(Complete)] |
    batch/Job        | suspend: true | conditions: [T(Suspended)] |
    batch/Job        | | conditions: [T(Failed, reason: DeadlineExceeded)] | Failed: has failed (DeadlineExceeded)
    batch/CronJob    | suspend: true | |
    /Pod             | | phase: Succeeded |
    /Pod             | | phase: Failed, reason: Evicted | Failed: has failed (Evicted)
    /Pod             | | phase: Running, conditions: [T(Ready)], containerStatuses: [{restartCount: 9}] |
    /Pod             | | phase: Pending | Progressing: is not Ready yet
    /Pod             | | conditions: [F(PodScheduled, reason: Unschedulable)] | Progressing: is not PodScheduled (Unschedulable)
    /Pod             | | conditions: [F(Ready, reason: ContainersNotReady)], containerStatuses: [{state: {running: {}}, lastState: CRASH}] | Progressing: is not Ready (ContainersNotReady)
    /Pod             | | containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}] | Progressing: is not Ready yet
    /Pod             | | containerStatuses: [{state: {waiting: {reason: ImagePullBackOff, message: no a}}}] | Degraded: is in ImagePullBackOff (no a)
    /Pod             | | containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}] | Degraded: is in ErrImagePull
    /Pod             | | containerStatuses: [{state: {waiting: {reason: InvalidImageName}}}] | Degraded: is in InvalidImageName
    /Pod             | | containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}] | Degraded: is in CreateContainerConfigError
    /Pod             | | containerStatuses: [{name: a, state: CRASH}] | Degraded: has crashed (container a ended with OOMKilled and exit code 137)
    /Pod             | | initContainerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}, lastState: CRASH}] | Degraded: is in CrashLoopBackOff (container a ended with OOMKilled and exit code 137)
    /Pod             | | initContainerStatuses: [{state: {terminated: {exitCode: 0}}}] | Progressing: is not Ready yet
    /PersistentVolumeClaim | | phase: Bound |
    /PersistentVolumeClaim | | phase: Pending | Progressing: is not bound
    /PersistentVolumeClaim | | phase: Lost | Failed: has lost its volume
    apiextensions.k8s.io/CustomResourceDefinition | | conditions: [T(Established)] |
    apiextensions.k8s.io/CustomResourceDefinition | | | Progressing: is not Established yet
    apiextensions.k8s.io/CustomResourceDefinition | | conditions: [F(NamesAccepted)] | Degraded: is not NamesAccepted
    apiregistration.k8s.io/APIService | | conditions: [F(Available, reason: MissingEndpoints)] | Progressing: is not Available (MissingEndpoints)
    /Service         | type: LoadBalancer | loadBalancer: {} |
    /ConfigMap       | | conditions: [F(Ready)] |
    networking.k8s.io/Ingress | | loadBalancer: {} |
    autoscaling/HorizontalPodAutoscaler | | conditions: [F(ScalingActive, reason: FailedGetResourceMetric)] |
    policy/PodDisruptionBudget | | conditions: [F(DisruptionAllowed)] |
    example.org/Thing | | |
    example.org/Thing | | conditions: [T(Ready), F(Degraded), T(Progressing), F(Other)] |
    example.org/Thing | | conditions: [U(Ready, reason: Starting)] | Progressing: is not Ready (Starting)
    example.org/Thing | | conditions: [F(Available)] | Progressing: is not Available
    example.org/Thing | | conditions: [T(Ready), T(Reconciling)] | Progressing: reports Reconciling
    example.org/Thing | | conditions: [T(Available), T(Degraded)] | Degraded: reports Degraded
    example.org/Thing | | conditions: [T(Degraded), T(Progressing)] | Progressing: reports Degraded
    example.org/Thing | | conditions: [F(Ready), T(Stalled, reason: Bad)] | Failed: reports Stalled (Bad)
    example.org/Thing | | observedGeneration: 2, conditions: [T(Stalled)] | Progressing: has not been seen by its controller since it changed
    example.org/Thing | | conditions: [T(Ready, observedGeneration: 2)] | Progressing: has not been seen by its controller since it changed
    example.org/Thing | | conditions: [T(Ready, observedGeneration: 3), T(Degraded, observedGeneration: 2)] |
";

fn yaml_map(entries: &str) -> Json {
    let words = [
        ("T(", "{status: 'True', type: "),
        ("F(", "{status: 'False', type: "),
        ("U(", "{status: Unknown, type: "),
        (")", "}"),
        ("AGENTS", "observedGeneration: 3, desiredNumberScheduled: 2"),
        ("ON_DELETE", "updateStrategy: {type: OnDelete}"),
        (
            "CRASH",
            "{terminated: {reason: OOMKilled, exitCode: 137, message: a secret}}",
        ),
    ];
    let text = (words.iter()).fold(entries.to_owned(), |text, (word, it)| {
        text.replace(word, it)
    });
    serde_yaml::from_str(&format!("{{{text}}}")).unwrap()
}

#[test]
fn each_state_has_its_verdict_and_its_cause() {
    for row in TABLE.trim().lines() {
        let [kind, spec, status, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let (group, kind) = kind.split_once('/').unwrap();
        let id = ObjectId {
            group: group.into(),
            kind: kind.into(),
            ..ObjectId::default()
        };
        let object = serde_json::json!({"metadata": {"generation": 3}, "spec": yaml_map(spec), "status": yaml_map(status)});
        let found = ailment(&id, &object).map(|it| format!("{:?}: {}", it.verdict, it.why));
        assert_eq!(found.unwrap_or_default(), expected, "{row}");
    }
}

#[test]
fn a_workload_that_was_only_scaled_is_no_worse_than_before() {
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let id = ObjectId {
            group: "apps".into(),
            kind: kind.into(),
            namespace: None,
            name: "app".into(),
        };
        let of = |ready: u8, wanted: u8| {
            let workload = match kind {
                "DaemonSet" => {
                    json!({"status": {"numberReady": ready, "desiredNumberScheduled": wanted}})
                }
                _ => json!({"spec": {"replicas": wanted}, "status": {"readyReplicas": ready}}),
            };
            Readiness::of(&id, &workload)
        };
        let is_worse = |(ready, wanted)| of(ready, wanted).is_worse_than(of(2, 3));
        assert_eq!([(1, 3), (0, 2), (0, 1)].map(is_worse), [true; 3], "{kind}");
        assert_eq!(
            [(2, 3), (2, 5), (1, 2), (0, 0)].map(is_worse),
            [false; 4],
            "{kind}"
        );
    }
}
