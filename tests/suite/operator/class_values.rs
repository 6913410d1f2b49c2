//! Changes of a class, by `spec.classValues` or by accepted content, while Clusters use it.

use serde_json::json;

use crate::support::site::{RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;

#[test]
fn class_values_reach_only_releases_that_no_cluster_uses() {
    let frozen = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: frozen-{{ .Chart.Version }}\nimmutable: true\ndata:\n  region: {{ .Values.region }}";
    let site = Site::start();
    let [v1, v2] = ["v1", "v2"].map(|version| {
        Stack::multi_stage()
            .version(version)
            .with("cluster-class/templates/frozen.yaml", frozen)
    });
    let set = |spec| site.kube.patch(STACK, &v1.name, &json!({"spec": spec}));
    let wait_region = |stack: &Stack, region: &str| {
        site.kube
            .wait_until("ConfigMap", &format!("frozen-{}", stack.version), |it| {
                it["data"]["region"] == region
            });
        site.kube
            .wait_until("DemoClusterTemplate", &stack.class_name(), |it| {
                it["spec"]["template"]["spec"]["region"] == region
            });
    };
    site.install(&v1);
    set(json!({"classValues": {"region": "east"}}));
    wait_region(&v1, "east");

    let cluster = site.cluster(&v1);
    cluster.create();
    site.publish(&v2);
    set(json!({"classValues": {"region": "west"}, "versions": ["v1", "v2"]}));
    wait_region(&v2, "west");
    site.wait_false(
        STACK,
        &v1.name,
        "ClassValuesApplied",
        &["release v1", "Clusters use the class"],
    );
    site.wait_ready(STACK, &v1.name);

    // A repair brings back what the Clusters were made from.
    site.kube.delete("ConfigMap", "frozen-v1");
    site.request_reconcile(RELEASE, &v1.tag());
    wait_region(&v1, "east");

    site.kube.delete("Cluster", &cluster.name);
    wait_region(&v1, "west");
    site.kube.wait_until(STACK, &v1.name, |stack| {
        is_true(stack, "ClassValuesApplied")
    });
}

#[test]
fn accepted_content_replaces_an_immutable_object_once_the_last_cluster_has_left() {
    let [old, new] = ["old", "new"].map(|value| {
        let frozen = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: frozen}}\nimmutable: true\ndata: {{value: {value} }}");
        Stack::multi_stage().with("cluster-class/templates/frozen.yaml", frozen)
    });
    let site = Site::start();
    site.install(&old);
    let cluster = site.cluster(&old);
    cluster.create();
    site.publish(&new);
    (site.kube).annotate(
        RELEASE,
        &new.tag(),
        "clusterstack.x-k8s.io/accept-content",
        "",
    );
    site.wait_not_ready(
        RELEASE,
        &new.tag(),
        &["immutable", "Clusters use the class"],
    );
    site.await_rest(RELEASE, &new.tag());

    site.kube.delete("Cluster", &cluster.name);
    site.wait_ready(RELEASE, &new.tag());
    assert_eq!(site.kube.get("ConfigMap", "frozen")["data"]["value"], "new");
}
