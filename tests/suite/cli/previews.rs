//! `--stack` and `--addon`: a change of settings, as a pull request would show it.

use serde_json::json;

use super::{CLUSTER, Desk, assert_contains, find};
use crate::support::kube::documents;
use crate::support::stack::Stack;

const STACK: &str = "\
apiVersion: clusterstack.x-k8s.io/v1alpha1
kind: ClusterStack
metadata: {name: staged}
spec:
  provider: demo
  name: staged
  kubernetesVersion: '1.34'
";

const OVERRIDES: &str = "  addonOverrides:
    - clusterSelector: {matchLabels: {env: prod}}
      disabledCharts: [network, storage]
      imageMirrors: [{from: docker.io, to: mirror.example.org}]
      values: {web: {tag: '2'}}
";

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: 'nginx:{{ .Values.tag }}'}]} }";

fn desk() -> (Desk, String) {
    let desk = Desk::new();
    let stack = Stack::multi_stage()
        .replace(
            "clusteraddon.yaml",
            "addonStages:",
            "charts: {web: {optional: true, namespace: web}}\naddonStages:",
        )
        .with(
            "cluster-addon/web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        )
        .with("cluster-addon/web/values.yaml", "tag: '1'")
        .with("cluster-addon/web/templates/pod.yaml", POD);
    desk.write(
        "cluster.yaml",
        CLUSTER.replace("{name: prod}", "{name: prod, labels: {env: prod}}"),
    );
    desk.write("old.yaml", STACK);
    desk.write("new.yaml", format!("{STACK}{OVERRIDES}"));
    let addon = json!({"apiVersion": "clusterstack.x-k8s.io/v1alpha1", "kind": "ClusterAddon", "metadata": {"name": "cluster-addon-prod"}, "spec": {"clusterRef": {"kind": "Cluster", "name": "prod"}, "enabledCharts": ["web"]}});
    desk.write("addon.yaml", addon.to_string());
    let release = desk.release(&stack);
    (desk, release)
}

#[test]
fn render_diff_and_images_show_what_the_files_ask_for() {
    let (desk, release) = desk();
    let printed = desk
        .run(&[
            "render",
            &release,
            "--cluster=cluster.yaml",
            "--stack=new.yaml",
            "--addon=addon.yaml",
        ])
        .success();
    assert_contains(&printed, "# Default namespace: web\n");
    let objects = documents(&printed);
    assert_eq!(
        (
            objects.len(),
            &find(&objects, "Pod")["spec"]["containers"][0]["image"]
        ),
        (1, &json!("mirror.example.org/library/nginx:2"))
    );

    let diff = desk
        .run(&[
            "diff",
            &release,
            &release,
            "--cluster=cluster.yaml",
            "--stack=old.yaml",
            "--stack=new.yaml",
            "--addon=addon.yaml",
        ])
        .success();
    for part in [
        "# change Pod web/web",
        "-  - image: nginx:1",
        "+  - image: mirror.example.org/library/nginx:2",
        "# prune ",
    ] {
        assert_contains(&diff, part);
    }

    let images = desk
        .run(&["images", &release, "--stack=new.yaml"])
        .success();
    assert_contains(&images, "docker.io/library/nginx:1\n");
    assert_contains(&images, "mirror.example.org/library/nginx:2\n");
}

#[test]
fn a_typing_error_is_named() {
    let (desk, release) = desk();
    let render = |old: &str, new: &str| {
        desk.write(
            "typo.yaml",
            format!("{STACK}{}", OVERRIDES.replace(old, new)),
        );
        desk.run(&[
            "render",
            &release,
            "--cluster=cluster.yaml",
            "--stack=typo.yaml",
            "--addon=addon.yaml",
        ])
    };
    assert_contains(
        &render("imageMirrors", "imageMirror").failure(),
        "typo.yaml: a ClusterStack has no field spec.addonOverrides[0].imageMirror",
    );
    assert_contains(
        &render("docker.io", "'https://docker.io'").failure(),
        "spec.addonOverrides.0.imageMirrors.0.from",
    );
    assert_eq!(
        render("tag:", "tga:").stderr,
        "warning: chart web: no template reads the value tga (did you mean tag?)\n"
    );
    assert_contains(
        &desk
            .run(&["images", &release, "--stack=addon.yaml"])
            .failure(),
        "must hold one ClusterStack, and has 0",
    );
}
