//! Reverts, judged by the pods that run afterwards.

use super::{assert_reverted, canary, dead_webhook, release_of, release_with_pods, workload};
use crate::support::helm::Helm;
use crate::support::kube::Kube;
use crate::support::node::{BUSYBOX, BUSYBOX_2, MISSING_IMAGE, NodeSite, pods};
use crate::support::stack::Stack;
use crate::support::status::false_condition_message;
use crate::support::wait::eventually;

#[test]
#[ignore = "needs a node: make test-node"]
fn a_release_whose_image_cannot_be_pulled_is_reverted_and_the_earlier_pods_run() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let good = fleet.offer(release_with_pods("v1", BUSYBOX));
    let [dev] = fleet.bring_up(["dev"], &good);
    let kube = fleet.kube(&dev);
    pods::wait_running(&kube, 2, BUSYBOX);
    let earlier = kube.names("Pod");

    let bad = fleet.offer(release_with_pods("v2", MISSING_IMAGE));
    fleet.roll_out(&bad, canary("10m"));
    assert_eq!(pods::image(&pods::wait_pull_failure(&kube)), MISSING_IMAGE);
    fleet.roll_out(&bad, canary("3s"));

    let failed = fleet.await_reason("RolloutFailed");
    let message = false_condition_message(&failed, "Ready").unwrap();
    assert!(message.contains("web"), "{message}");
    fleet.await_step(&dev, "Ended");
    pods::wait_running(&kube, 2, BUSYBOX);
    assert_eq!(kube.names("Pod"), earlier);
    assert_eq!(fleet.class_of(&dev), good.class_name());
    assert_reverted(fleet, &dev);

    let mended = fleet.offer(release_with_pods("v3", BUSYBOX_2));
    fleet.roll_out(&mended, canary("10m"));
    fleet.await_done(&mended);
    pods::wait_running(&kube, 2, BUSYBOX_2);
}

/// Installs the first release's chart with Helm in a namespace of its own, and upgrades to the second.
fn upgrade_with_helm<'a>(
    node: &'a NodeSite,
    releases: [&Stack; 2],
    between: impl Fn(&Kube),
) -> Helm<'a> {
    let helm = Helm::new(node.server(), "addon", "with-helm");
    let deploy = |stack: &Stack| {
        helm.deploy(&stack.folder("cluster-addon/cni"), "home: with-helm")
            .unwrap()
    };
    deploy(releases[0]);
    between(&helm.kube);
    deploy(releases[1]);
    helm
}

#[test]
#[ignore = "needs a node: make test-node"]
fn a_webhook_whose_pods_never_start_goes_first_where_helm_is_stuck() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let web = |image| workload("Deployment", "web", image, "", "");
    let good = fleet.offer(release_of("v1", &[web(BUSYBOX)]));
    let [dev] = fleet.bring_up(["dev"], &good);
    let kube = fleet.kube(&dev);
    pods::wait_running(&kube, 1, BUSYBOX);

    let bad = fleet.offer(release_of("v2", &[web(BUSYBOX_2), dead_webhook()]));
    fleet.roll_out(&bad, canary("10m"));
    pods::wait_pull_failure(&kube);
    fleet.roll_out(&bad, canary("3s"));
    assert_reverted(fleet, &dev);
    pods::wait_running(&kube, 1, BUSYBOX);
    assert_eq!(kube.find("ValidatingWebhookConfiguration", "guard"), None);

    let helm = upgrade_with_helm(&node, [&good, &bad], |_| {});
    assert!(
        helm.roll_back()
            .unwrap_err()
            .contains("failed calling webhook")
    );
}

#[test]
#[ignore = "needs a node: make test-node"]
fn the_broken_pod_of_a_stateful_set_is_replaced_where_helm_leaves_it() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let database = |image| {
        [workload(
            "StatefulSet",
            "database",
            image,
            "replicas: 2",
            "",
        )]
    };
    let good = fleet.offer(release_of("v1", &database(BUSYBOX)));
    let [dev] = fleet.bring_up(["dev"], &good);
    let kube = fleet.kube(&dev);
    let untouched = pods::wait_running(&kube, 2, BUSYBOX).remove(0);

    let bad = fleet.offer(release_of("v2", &database(MISSING_IMAGE)));
    fleet.roll_out(&bad, canary("10m"));
    pods::wait_pull_failure(&kube);
    fleet.roll_out(&bad, canary("3s"));
    assert_reverted(fleet, &dev);
    let running = kube.list("Pod");
    assert!(
        running.len() == 2 && running.iter().all(pods::is_ready),
        "{}",
        pods::table(&running)
    );
    assert_eq!(running[0]["metadata"]["uid"], untouched["metadata"]["uid"]);

    let helm = upgrade_with_helm(&node, [&good, &bad], |kube| {
        drop(pods::wait_running(kube, 2, BUSYBOX))
    });
    let broken = pods::wait_pull_failure(&helm.kube);
    helm.roll_back().unwrap();
    helm.kube.wait_until("StatefulSet", "database", |it| {
        it["status"]["observedGeneration"] == 3
    });
    assert_eq!(
        helm.kube.get("Pod", "database-1")["metadata"]["uid"],
        broken["metadata"]["uid"]
    );
}

#[test]
#[ignore = "needs a node: make test-node"]
fn pods_and_jobs_that_other_controllers_keep_are_replaced_too() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let objects = |image: &str| {
        let job = format!(
            "{{template: {{spec: {{restartPolicy: Never, containers: [{{name: main, image: '{image}'}}]}} }} }}"
        );
        vec![
            workload(
                "DaemonSet",
                "agent",
                image,
                "updateStrategy: {type: OnDelete}",
                "",
            ),
            workload("ReplicaSet", "bare", image, "", ""),
            format!(
                "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: backup, namespace: HOME}}, spec: {{schedule: '0 0 29 2 *', concurrencyPolicy: Forbid, jobTemplate: {{spec: {job} }} }} }}"
            ),
        ]
    };
    let good = fleet.offer(release_of("v1", &objects(BUSYBOX)));
    let [dev] = fleet.bring_up(["dev"], &good);
    let kube = fleet.kube(&dev);
    let earlier = pods::wait_running(&kube, 2, BUSYBOX);

    let bad = fleet.offer(release_of("v2", &objects(MISSING_IMAGE)));
    fleet.roll_out(&bad, canary("10m"));
    kube.wait_until("CronJob", "backup", |it| {
        it.to_string().contains(MISSING_IMAGE)
    });
    // As when a node restarts, and the schedule comes round.
    for pod in &earlier {
        kube.delete("Pod", pods::name(pod));
    }
    node.shell(&format!(
        "kubectl -n {} create job backup-1 --from=cronjob/backup",
        dev.name
    ));
    eventually("three broken pods", || {
        let all = kube.list("Pod");
        (all.len() == 3 && all.iter().all(|it| pods::image(it) == MISSING_IMAGE))
            .then_some(())
            .ok_or_else(|| pods::table(&all))
    });
    node.fleet.roll_out(&bad, canary("3s"));
    assert_reverted(&node.fleet, &dev);
    pods::wait_running(&kube, 2, BUSYBOX);
    assert_eq!(kube.find("Job", "backup-1"), None);
}

#[test]
#[ignore = "needs a node: make test-node"]
fn a_renamed_daemon_set_gets_the_host_port_of_its_predecessor() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let agent = |name, image| {
        [workload(
            "DaemonSet",
            name,
            image,
            "",
            "ports: [{containerPort: 8080, hostPort: 18080}]",
        )]
    };
    let first = fleet.offer(release_of("v1", &agent("old", BUSYBOX)));
    let [dev] = fleet.bring_up(["dev"], &first);
    pods::wait_running(&fleet.kube(&dev), 1, BUSYBOX);
    let second = fleet.offer(release_of("v2", &agent("new", BUSYBOX_2)));
    fleet.roll_out(&second, canary("10m"));
    fleet.await_done(&second);
    pods::wait_running(&fleet.kube(&dev), 1, BUSYBOX_2);
}
