//! What real Cluster API reports, written by the test.

use serde_json::{Value, json};

use super::life::{Life, job, map};
use super::{CLASS, NONE, reason};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::management::{ClusterApi, Management, any_fields_crd, shared_workload};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::{condition, false_condition_message, is_true};

fn unmet(type_: &str, reason: &str, message: &str) -> Value {
    json!({"conditions": [{"type": type_, "status": "False", "reason": reason, "message": message}]})
}

/// A cluster at v1.34.1 that is moving to v1.34.2, and to a release with only the last stage.
fn upgrading(mut life: Life, control_plane: &Value) -> Life {
    let v1 = life.plain("v1", &[("main", &[&map("settings", "1")])]);
    let stages = Some("AfterClusterUpgrade: [{name: main, action: apply}]");
    let v2 = life.release("v2", stages, &[("main", &[&map("settings", "2")])]);
    life.install(&v1);
    (life.site.kube).patch_status("DemoControlPlane", &life.cluster.name, control_plane);
    life.cluster.version = "v1.34.2".into();
    life.move_to(&v2);
    life
}

#[test]
fn the_last_stage_waits_for_every_version_that_the_control_plane_reports_and_for_the_conditions() {
    let versions = |old: &str| json!({"versions": [{"version": old, "replicas": 1}, {"version": "v1.34.2", "replicas": 2}]});
    let life = upgrading(Life::new(), &versions("v1.34.1"));
    life.not_ready(&["the control plane, which is at v1.34.1"]);
    let (kube, name) = (&life.site.kube, &life.cluster.name);
    kube.patch_status(
        "Cluster",
        name,
        &unmet("WorkerMachinesUpToDate", "NotUpToDate", ""),
    );
    life.site.reconcile(ADDON, &life.cluster.addon());
    kube.patch_status("DemoControlPlane", name, &versions("v1.34.2"));
    life.not_ready(&["WorkerMachinesUpToDate is false"]);
    life.wait_value("settings", "1");
    life.cluster.initialize();
    life.settled();
    life.wait_value("settings", "2");
}

#[test]
fn the_last_stage_waits_for_deployments_then_machines_then_the_nodes_of_pools() {
    let api = ClusterApi::V1beta2;
    let mut crds = api.stand_in_crds();
    crds.extend(
        ["MachineDeployment", "MachinePool", "Machine"]
            .map(|it| any_fields_crd("cluster.x-k8s.io", "v1beta2", it)),
    );
    let site = Site::start_on(Management::on(ApiServer::start(), api, crds));
    let life = upgrading(
        Life::on(shared_workload(), site),
        &json!({"version": "v1.34.1"}),
    );
    let (kube, cluster) = (&life.site.kube, &life.cluster.name);
    let put = |kind: &str, name: &str, is_owned: bool, version: &str| {
        let labels = json!({"cluster.x-k8s.io/cluster-name": cluster, if is_owned { "topology.cluster.x-k8s.io/owned" } else { "other" }: ""});
        let spec = json!({"version": version});
        kube.apply(&json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name, "labels": labels},
            "spec": if kind == "Machine" { spec } else { json!({"template": {"spec": spec}}) },
            "status": {"nodeRefs": (kind == "MachinePool").then(|| [json!({"name": cluster})])},
        }));
    };
    let run_node = |version: &str| {
        life.kube
            .apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": cluster}}));
        life.kube.patch_status(
            "Node",
            cluster,
            &json!({"nodeInfo": {"kubeletVersion": version}}),
        );
    };
    let kinds = ["MachineDeployment", "MachinePool", "Machine"];
    for kind in kinds {
        put(kind, "ours", true, "v1.34.1");
        put(kind, "unmanaged", false, "v1.30.0");
    }
    run_node("v1.34.1-hosted-1");
    kube.patch_status("DemoControlPlane", cluster, &json!({"version": "v1.34.2"}));
    for kind in kinds {
        life.not_ready(&[&format!(": {kind} ours is at v1.34.1")]);
        put(kind, "ours", true, "v1.34.2");
        life.site.request_reconcile(ADDON, &life.cluster.addon());
    }
    life.not_ready(&["Node", "is at v1.34.1"]);
    life.wait_value("settings", "1");
    run_node("v1.34.2-hosted-1");
    life.reconcile();
    life.wait_value("settings", "2");
}

#[test]
fn an_annotated_upgrade_changes_nothing_until_the_control_plane_is_told_and_going_back_runs_no_hook()
 {
    const HOLD: &str = "before-upgrade.hook.cluster.cluster.x-k8s.io/backup";
    let mut life = Life::new();
    let hook = job("migrate", "a", "helm.sh/hook: pre-upgrade");
    let settings = |name: &str| {
        map(
            "settings",
            &format!("{name} {{{{ .Capabilities.KubeVersion.Version }}}}"),
        )
    };
    let v1 = life.plain("v1", &[("main", &[&settings("one"), &hook])]);
    let v2 = life.plain("v2", &[("main", &[&settings("two")])]);
    life.cluster.control_plane["spec"]["version"] = "v1.34.1".into();
    life.install(&v1);
    (life.site.kube).annotate("Cluster", &life.cluster.name, HOLD, "");

    for stack in [&v1, &v2] {
        life.cluster.version = "v1.34.2".into();
        life.move_to(stack);
        assert_eq!(
            reason(&life.not_ready(&[HOLD]), "Ready"),
            "WaitingForUpgrade"
        );
        life.kube.delete("ConfigMap", "settings");
        life.reconcile();
        life.wait_value("settings", "one v1.34.1");
        life.cluster.version = "v1.34.1".into();
        life.upgrade(&v1);
    }
    assert_eq!(life.kube.names("Job"), NONE);

    // Without its Runtime SDK, Cluster API ignores the annotation.
    life.cluster.version = "v1.34.2".into();
    life.move_to(&v2);
    life.not_ready(&[HOLD]);
    let told = json!({"spec": {"version": "v1.34.2"}});
    life.site
        .kube
        .patch("DemoControlPlane", &life.cluster.name, &told);
    life.wait_value("settings", "two v1.34.2");
}

#[test]
fn false_conditions_of_a_class_and_a_cluster_are_repeated_without_the_objects_in_them() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    site.install(&stack);
    let failed = unmet(
        "VariablesReady",
        "VariableDiscoveryFailed",
        "no such extension",
    );
    site.kube.patch_status(CLASS, &stack.class_name(), &failed);
    site.wait_not_ready(RELEASE, &stack.tag(), &["variables", "no such extension"]);
    site.wait_not_ready(STACK, &stack.name, &["no such extension"]);
    site.kube
        .patch_status(CLASS, &stack.class_name(), &json!({"conditions": []}));
    site.wait_ready(STACK, &stack.name);

    let cluster = site.cluster(&stack);
    cluster.create();
    let message = format!("the patch fails on {}: no such path", cluster.object());
    let report = |reason| {
        site.kube.patch_status(
            "Cluster",
            &cluster.name,
            &unmet("TopologyReconciled", reason, &message),
        )
    };
    report("ReconcileFailed");
    let words = [
        "Cluster API cannot reconcile",
        "the patch fails on {…}: no such path",
    ];
    site.wait_not_ready(ADDON, &cluster.addon(), &words);
    // Such a message may quote our own, so `Ready` must not quote it.
    report("ClusterUpgrading");
    site.kube.wait_until(ADDON, &cluster.addon(), |it| {
        let says = |type_| false_condition_message(it, type_).map(|it| it.contains("no such path"));
        ["Ready", "TopologyReconciled"].map(says) == [Some(false), Some(true)]
    });
    cluster.provision(shared_workload());
    assert!(
        condition(
            &site.wait_ready(ADDON, &cluster.addon()),
            "TopologyReconciled"
        )
        .is_none()
    );
}

#[test]
fn a_release_waits_for_its_class_to_be_reconciled_where_clusterctl_installed_cluster_api() {
    let mut crds = ClusterApi::V1beta2.stand_in_crds();
    for crd in &mut crds {
        crd["metadata"]["labels"]["cluster.x-k8s.io/provider"] = "cluster-api".into();
    }
    let site = Site::start_on(Management::on(
        ApiServer::audited(),
        ClusterApi::V1beta2,
        crds,
    ));
    let stack = Stack::multi_stage();
    site.publish(&stack);
    site.subscribe(&stack);
    let release = site.wait_not_ready(RELEASE, &stack.tag(), &["has not reconciled"]);
    assert_eq!(reason(&release, "Ready"), "ClassNotReconciled");
    let generation = site.kube.get(CLASS, &stack.class_name())["metadata"]["generation"].take();
    let status = json!({"observedGeneration": generation});
    site.kube.patch_status(CLASS, &stack.class_name(), &status);
    site.wait_ready(STACK, &stack.name);
}

#[test]
fn a_subscription_installs_what_its_own_namespaces_clusters_name() {
    let site = Site::start();
    let stacks = ["v1", "v2", "v3", "v4"].map(|it| Stack::multi_stage().version(it));
    for stack in &stacks {
        site.publish(stack);
    }
    site.cluster(&stacks[0]).create();
    let (home, class) = (site.name(), stacks[2].class_name());
    let elsewhere = site.kube.create_namespace(&format!("{home}-other"));
    Cluster::new(&elsewhere, site.management.cluster_api, "other", &class).create();
    let mut mistyped = site.cluster(&Stack::multi_stage().version("v9"));
    mistyped.name = "mistyped".into();
    mistyped.create();
    let mut subscription = cluster_stack(&stacks[0]);
    (
        subscription["spec"]["versions"],
        subscription["spec"]["autoSubscribe"],
    ) = (json!([]), json!(true));
    site.kube.apply(&subscription);
    site.wait_ready(STACK, "staged");
    assert_eq!(site.kube.names(RELEASE), [stacks[0].tag(), stacks[3].tag()]);

    mistyped.class = stacks[1].class_name();
    mistyped.create();
    site.wait_ready(RELEASE, &stacks[1].tag());
}

#[test]
fn class_values_count_as_applied_only_once_the_class_has_them() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    site.install(&stack);
    let set = |region| {
        site.kube.patch(
            STACK,
            &stack.name,
            &json!({"spec": {"classValues": {"region": region}}}),
        )
    };
    set("south");
    site.kube
        .wait_until(STACK, &stack.name, |it| is_true(it, "ClassValuesApplied"));
    let template = site.kube.get("DemoClusterTemplate", &stack.class_name());
    assert!(template["spec"].to_string().contains("south"), "{template}");
    site.kube
        .annotate(RELEASE, &stack.tag(), "cluster.x-k8s.io/paused", "");
    site.kube
        .wait_until(RELEASE, &stack.tag(), |it| is_true(it, "Paused"));
    set("west");
    site.wait_false(
        STACK,
        &stack.name,
        "ClassValuesApplied",
        &["does not have them yet"],
    );
}

#[test]
fn validate_names_what_the_server_would_drop_refuse_or_not_know_and_stores_nothing() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    let validate = |stack: &Stack, namespace| {
        site.operator
            .command_on("validate", stack, &["--server", "-n", namespace])
    };
    let objects = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, lables: {}}, datta: {}, data: {'no key': b}}
---
{apiVersion: example.org/v1, kind: Unserved, metadata: {name: b}}";
    let (status, text) = validate(
        &stack
            .clone()
            .with("cluster-class/templates/extra.yaml", objects),
        site.name(),
    );
    assert_eq!(status, Some(1), "{text}");
    for words in [
        r#"cluster-class/templates/extra.yaml: ConfigMap a: unknown field "datta""#,
        r#"ConfigMap a: unknown field "metadata.lables", which"#,
        "ConfigMap a: the API server refuses it: data[no key]",
        "Unserved",
        "has 4 faults",
    ] {
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(
        [site.kube.names(CLASS), site.kube.names("ConfigMap")],
        [NONE, NONE]
    );

    let (status, text) = validate(&stack, "absent");
    assert!(
        status == Some(1) && text.contains("not found") && !text.contains("is valid"),
        "{text}"
    );
    site.install(&stack);
    assert_eq!(validate(&stack, site.name()).0, Some(0));
}

#[test]
fn diff_refuses_a_class_that_the_cluster_does_not_fit() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("main", &[&map("settings", "1")])]);
    life.install(&v1);
    let name = life.cluster.name.as_str();
    let diff = |stack: &Stack| {
        life.site
            .operator
            .command_on("diff", stack, &["--cluster", name, "-n", life.site.name()])
    };
    let v2 = v1.clone().version("v2");
    let (status, text) = diff(&v2);
    assert!(
        status == Some(0) && text.contains("no machine would be replaced"),
        "{text}"
    );
    let (_, text) = diff(&v2.clone().replace(
        "cluster-class/templates/templates.yaml",
        "replicas: 3",
        "replicas: 5",
    ));
    assert!(text.contains("the machines of the control plane"), "{text}");

    life.site.publish(&v2);
    (life.site.kube).patch(
        STACK,
        &v1.name,
        &json!({"spec": {"versions": ["v1", "v2"]}}),
    );
    life.site.wait_ready(RELEASE, &v2.tag());
    let relay = Relay::new();
    relay.refuse(Some("dryRun"));
    life.site.route_through(&relay);
    let (status, text) = diff(&v2);
    assert!(
        status == Some(0) && text.contains("was not tried"),
        "{text}"
    );

    let topology = json!({"workers": {"machineDeployments": [{"name": "a", "class": "big"}]}, "variables": [{"name": "old"}]});
    life.site
        .kube
        .patch("Cluster", name, &json!({"spec": {"topology": topology}}));
    let variables = "\nspec:\n  variables: [{name: zone, required: true}]\n";
    let (status, text) = diff(&v2.version("v3").replace(
        "cluster-class/templates/cluster-class.yaml",
        "\nspec:\n",
        variables,
    ));
    assert_eq!(status, Some(1), "{text}");
    for words in [
        "(worker class big)",
        "requires the variable zone",
        "sets the variable old",
    ] {
        assert!(text.contains(words), "{text}");
    }
}
