//! Classes under Cluster API's webhooks and its ClusterClass controller.

use serde_json::json;

use super::{Team, cluster, release, with_class_spec};
use crate::operator::reason;
use crate::support::api_server::User;
use crate::support::kube::documents;
use crate::support::process::scratch;
use crate::support::site::{ADDON, RELEASE, STACK, cluster_stack};
use crate::support::stack::Stack;
use crate::support::stack::write_folder;
use crate::support::status::{false_condition_message, is_true};

/// Runs a command on the release as the administrator. Gives its exit status and all that it printed.
fn run(team: &Team, command: &str, stack: &Stack, arguments: &[&str]) -> (Option<i32>, String) {
    let (folder, server) = (scratch("kubeconfig"), &team.site.management.server);
    let kubeconfig = server.write_kubeconfig(User::Admin, folder.path().join("kubeconfig"));
    let common = [
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
        "-n",
        team.site.name(),
    ];
    (team.site.operator).command_on(command, stack, &[&common, arguments].concat())
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn new_class_values_replace_immutable_templates_until_a_cluster_uses_them() {
    let mut team = Team::new();
    let stack = team.offer(Stack::docker());
    let (kube, worker) = (
        team.site.kube.clone(),
        format!("{}-worker", stack.class_name()),
    );
    let set = |values| {
        kube.patch(
            STACK,
            &stack.series(),
            &json!({"spec": {"classValues": values}}),
        )
    };
    let image = || {
        kube.get("DockerMachineTemplate", &worker)["spec"]["template"]["spec"]["customImage"].take()
    };

    set(json!({"image": "example.org/node:b", "pullPolicy": "Always"}));
    kube.wait_until(STACK, &stack.series(), |it| {
        is_true(it, "ClassValuesApplied")
    });
    assert_eq!(image(), "example.org/node:b");
    let control_plane = kube.get("KubeadmControlPlaneTemplate", &stack.class_name());
    assert!(control_plane["spec"].to_string().contains("Always"));
    team.site.wait_ready(RELEASE, &stack.tag());

    team.bring_up(&stack, "v1.34.1");
    set(json!({"image": "example.org/node:c"}));
    (team.site).wait_false(
        STACK,
        &stack.series(),
        "ClassValuesApplied",
        &["Clusters use the class"],
    );

    team.site.publish(&stack.clone().replace(
        "cluster-class/templates/templates.yaml",
        "node:a",
        "node:d",
    ));
    kube.annotate(
        RELEASE,
        &stack.tag(),
        "clusterstack.x-k8s.io/accept-content",
        "",
    );
    let refused = team
        .site
        .wait_not_ready(RELEASE, &stack.tag(), &["immutable"]);
    assert_eq!(
        false_condition_message(&refused, "Ready").unwrap(),
        format!(
            "DockerMachineTemplate {}/{}-control-plane: spec.template.spec is immutable, and Clusters use the class; publish the change as a new version",
            team.site.name(),
            stack.class_name()
        )
    );
    assert_eq!(image(), "example.org/node:b");
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn what_cluster_api_finds_wrong_with_a_class_or_a_topology_is_repeated() {
    let mut team = Team::new();
    let external = "{patches: [{name: a, external: {discoverVariablesExtension: lost.none, generatePatchesExtension: lost.none}}]}";
    let undiscovered = with_class_spec(Stack::docker(), external);
    team.ask_for(&undiscovered);
    let words = ["cannot use the variables", "lost.none"];
    let found = team
        .site
        .wait_not_ready(RELEASE, &undiscovered.tag(), &words);
    assert_eq!(reason(&found, "Ready"), "VariablesNotReady");
    team.site
        .wait_not_ready(STACK, &undiscovered.series(), &words);
    let events = team.site.kube.list("Event");
    assert!(
        events.iter().all(|it| it["reason"] != "Ready"),
        "{events:#?}"
    );

    let selector = "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DockerClusterTemplate, matchResources: {infrastructureCluster: true}}";
    let patch = format!(
        "{{selector: {selector}, jsonPatches: [{{op: remove, path: /spec/nothing/here}}]}}"
    );
    let spec = format!("{{patches: [{{name: astray, definitions: [{patch}]}}]}}");
    let broken = team.offer(with_class_spec(Stack::docker().version("v2"), &spec));
    (team.site.kube).apply(&cluster(team.site.name(), &broken.class_name(), "v1.34.1"));
    team.not_ready(&[
        "Cluster API cannot reconcile",
        "astray",
        "to be initialized",
    ]);
    (team.site).wait_false(ADDON, &team.addon(), "TopologyReconciled", &["astray"]);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_subscription_installs_the_release_that_a_waiting_cluster_names_unless_it_is_paused() {
    let team = Team::new();
    let [v1, v2] = ["v1", "v2"].map(|it| release("v1.34.1", it, it));
    for stack in [&v1, &v2] {
        team.site.publish(stack);
    }
    (team.site.kube).apply(&cluster(team.site.name(), &v1.class_name(), "v1.34.1"));
    let mut subscription = cluster_stack(&v2);
    subscription["metadata"]["annotations"] = json!({"cluster.x-k8s.io/paused": ""});
    (
        subscription["spec"]["versions"],
        subscription["spec"]["autoSubscribe"],
    ) = (json!([]), json!(true));
    team.site.kube.apply(&subscription);
    team.site
        .kube
        .wait_until(STACK, "real", |it| is_true(it, "Paused"));
    assert_eq!(team.site.kube.names(RELEASE), [""; 0]);

    team.site
        .kube
        .patch(STACK, "real", &json!({"metadata": {"annotations": null}}));
    team.await_end(&v1);
    team.site.wait_ready(STACK, "real");
    assert_eq!(team.site.kube.names(RELEASE), [v1.tag(), v2.tag()]);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn validate_tries_the_class_on_the_server_and_leaves_nothing() {
    let team = Team::new();
    let (status, text) = run(&team, "validate", &Stack::docker(), &["--server"]);
    assert_eq!(status, Some(0), "{text}");

    let spec = "{varaibles: [], patches: [{name: empty}]}";
    let (status, text) = run(
        &team,
        "validate",
        &with_class_spec(Stack::docker(), spec),
        &["--server"],
    );
    assert_eq!(status, Some(1), "{text}");
    for words in [
        r#"templates/cluster-class.yaml: ClusterClass docker-real-1-34-v1: unknown field "spec.varaibles""#,
        "the API server refuses it: spec.patches[0]",
        "has 2 faults",
    ] {
        assert!(text.contains(words), "{text}");
    }
    for kind in [
        "ClusterClass",
        "DockerMachineTemplate",
        "KubeadmControlPlaneTemplate",
    ] {
        assert_eq!(team.site.kube.names(kind), [""; 0]);
    }
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn diff_tries_the_clusters_change_and_says_which_machines_go() {
    let mut team = Team::new();
    let first = team.offer(Stack::docker());
    team.bring_up(&first, "v1.34.1");
    let before = team.site.kube.get("Cluster", team.site.name())["spec"].take();
    let with = |version, old, new| {
        Stack::docker()
            .version(version)
            .replace("cluster-class/values.yaml", old, new)
    };
    let variable = "spec: {variables: [{name: zone, required: true, schema: {openAPIV3Schema: {type: string}}}]}";
    for (stack, expected, words) in [
        (
            release("v1.34.1", "v2", "second"),
            0,
            "no machine would be replaced",
        ),
        (with("v3", "default-worker", "renamed"), 1, "default-worker"),
        (with("v4", "spec: {}", variable), 1, "zone"),
        (
            with("v5", "node:a", "node:b"),
            0,
            "the machines of MachineDeployment pool (worker class default-worker) would be replaced",
        ),
        (
            with("v6", "IfNotPresent", "Always"),
            0,
            "the machines of the control plane would be replaced",
        ),
        (
            release("v1.35.0", "v1", "next"),
            0,
            "every machine would be replaced, to go from v1.34.1 to v1.35.0",
        ),
    ] {
        for is_installed in [false, true] {
            if is_installed {
                team.offer(stack.clone());
            }
            let (status, text) = run(&team, "diff", &stack, &["--cluster", team.site.name()]);
            assert!(status == Some(expected) && text.contains(words), "{text}");
            assert_eq!(text.contains("was not asked"), !is_installed, "{text}");
        }
    }
    assert_eq!(
        team.site.kube.get("Cluster", team.site.name())["spec"],
        before
    );
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_generated_cluster_gets_its_machines_and_addons() {
    let mut team = Team::new();
    let variables =
        "{variables: [{name: size, required: true, schema: {openAPIV3Schema: {type: integer}}}]}";
    let stack = team.offer(with_class_spec(
        release("v1.34.1", "v1", "first"),
        variables,
    ));
    let folder = scratch("release");
    write_folder(folder.path(), &stack.pack());
    let arguments = [
        "generate",
        "cluster",
        team.site.name(),
        &folder.path().to_string_lossy(),
        "--set=size=3",
    ];
    let printed = String::from_utf8(team.site.operator.command(&arguments).stdout).unwrap();
    team.site.kube.apply(&documents(&printed)[0]);
    team.await_end(&stack);
}
