//! A class whose inputs have not changed is left alone.

use serde_json::json;

use crate::support::management::any_fields_crd;
use crate::support::site::{RELEASE, STACK, Site};
use crate::support::stack::Stack;

const EXTRA: &str = "cluster-class/templates/extra.yaml";

fn map(name: &str, value: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: \"{value}\"\n"
    )
}

#[test]
fn two_releases_that_render_one_object_differently_do_not_take_turns() {
    let site = Site::start();
    let [v1, v2] = ["v1", "v2"].map(|it| {
        Stack::multi_stage()
            .version(it)
            .with(EXTRA, map("shared", it))
    });
    site.install(&v1);
    site.publish(&v2);
    let both = json!({"spec": {"versions": ["v1", "v2"]}});
    site.kube.patch(STACK, &v1.name, &both);
    site.wait_ready(RELEASE, &v2.tag());
    let written = site.kube.get("ConfigMap", "shared");
    for stack in [&v1, &v2, &v1] {
        site.reconcile(RELEASE, &stack.tag());
    }
    assert_eq!(site.kube.get("ConfigMap", "shared"), written);

    let edit = json!({"data": {"value": "edited"}});
    site.kube.patch("ConfigMap", "shared", &edit);
    site.request_reconcile(RELEASE, &v2.tag());
    (site.kube).wait_until("ConfigMap", "shared", |it| it["data"]["value"] != "edited");
}

#[test]
fn a_new_api_does_not_rewrite_a_class_in_use() {
    let mut site = Site::start();
    let group = format!("{}.example.org", site.name());
    let served = format!("{{{{ .Capabilities.APIVersions.Has `{group}/v1` }}}}");
    let stack = Stack::multi_stage().with(EXTRA, map("served", &served));
    site.install(&stack);
    let cluster = site.cluster(&stack);
    cluster.create();
    site.operator.terminate();
    site.kube.install(&[any_fields_crd(&group, "v1", "Image")]);
    site.kube.annotate("ConfigMap", "served", "touched", "yes");
    site.operator.start();
    site.kube.wait_until(RELEASE, &stack.tag(), |it| {
        (it["status"]["resources"].to_string()).contains("now renders differently")
    });
    assert_eq!(
        site.kube.get("ConfigMap", "served")["data"]["value"],
        "false"
    );

    site.kube.delete("Cluster", &cluster.name);
    site.request_reconcile(RELEASE, &stack.tag());
    (site.kube).wait_until("ConfigMap", "served", |it| it["data"]["value"] == "true");
}

#[test]
fn values_count_as_applied_while_a_dropped_object_waits_for_its_finalizer() {
    let site = Site::start();
    let dropped = format!(
        "{{{{ if eq .Values.region `north` }}}}\n{}{{{{ end }}}}",
        map("north", "1")
    );
    let stack = Stack::multi_stage().with(EXTRA, dropped);
    site.install(&stack);
    let set_finalizers = |names: &[&str]| {
        (site.kube).patch(
            "ConfigMap",
            "north",
            &json!({"metadata": {"finalizers": names}}),
        )
    };
    set_finalizers(&["example.org/hold"]);
    let east = json!({"spec": {"classValues": {"region": "east"}}});
    site.kube.patch(STACK, &stack.name, &east);
    site.wait_not_ready(RELEASE, &stack.tag(), &["example.org/hold"]);

    site.cluster(&stack).create();
    set_finalizers(&[]);
    site.wait_ready(RELEASE, &stack.tag());
    assert_eq!(super::class_region(&site, &stack), "east");
}

#[test]
fn a_lost_object_that_refers_to_a_random_name_comes_back_with_a_name_that_exists() {
    let site = Site::start();
    let objects = format!(
        "{{{{- $name := randAlpha 8 | lower }}}}\n{}---\n{}",
        map("n-{{ $name }}", "1"),
        map("pointer", "n-{{ $name }}")
    );
    let stack = Stack::multi_stage().with(EXTRA, objects);
    site.install(&stack);
    site.kube.delete("ConfigMap", "pointer");
    site.reconcile(RELEASE, &stack.tag());
    let pointer = site.kube.wait_for("ConfigMap", "pointer");
    (site.kube).wait_for("ConfigMap", pointer["data"]["value"].as_str().unwrap());
}
