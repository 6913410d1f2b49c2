//! Applying class charts to the management cluster.

use serde_json::json;

use super::{assert_no_class, class_region, config_map, reason, resources};
use crate::support::management::any_fields_crd;
use crate::support::site::{RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;

const EXTRA: &str = "cluster-class/templates/extra.yaml";

#[test]
fn a_release_becomes_a_class_and_the_go_operators_status() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    let release = site.install(&stack);

    let place = format!("{}/{}", site.name(), stack.class_name());
    let kinds = [
        "ClusterClass",
        "DemoClusterTemplate",
        "DemoControlPlaneTemplate",
    ];
    assert_eq!(
        resources(&release),
        kinds.map(|kind| format!("{kind} {place}"))
    );
    for kind in kinds {
        let metadata = &site.kube.get(kind, &stack.class_name())["metadata"];
        assert_eq!(
            metadata["labels"]["clusterstack.x-k8s.io/instance"],
            "owned"
        );
        assert_eq!(metadata["managedFields"][0]["manager"], "clusterstack");
        assert_eq!(metadata["managedFields"][0]["operation"], "Apply");
    }
    assert!(is_true(&release, "ClusterStackReleaseDownloaded"));
    assert!(is_true(&release, "HelmChartApplied"));
    assert_eq!(release["status"]["kubernetesVersion"], "v1.34.1");
    let finalizer = "clusterstackrelease.clusterstack.x-k8s.io";
    assert_eq!(release["metadata"]["finalizers"], json!([finalizer]));

    let object = site.wait_ready(STACK, &stack.name);
    let owner = &release["metadata"]["ownerReferences"][0];
    assert_eq!(owner["uid"], object["metadata"]["uid"]);
    assert!(is_true(&object, "ClusterStackReleaseAvailable"));
    assert_eq!(
        object["status"]["latestRelease"],
        "demo-staged-1-34-v1 | v1.34.1"
    );
    assert_eq!(object["status"]["summary"][0]["ready"], true);
}

#[test]
fn a_deleted_template_comes_back_and_nothing_else_is_written() {
    let mut site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    site.wait_ready(STACK, &stack.name);
    site.operator.terminate();
    site.kube.delete("DemoClusterTemplate", &stack.class_name());
    let earlier = site.requests().len();

    site.operator.start();
    site.kube
        .wait_for("DemoClusterTemplate", &stack.class_name());
    assert_eq!(class_region(&site, &stack), "north");
    site.operator.terminate();
    let class_writes: Vec<_> = (site.requests().split_off(earlier).into_iter())
        .filter(|request| request.is_write() && request.uri.contains("cluster.x-k8s.io/"))
        .collect();
    assert_eq!(class_writes.len(), 1, "{class_writes:?}");
}

#[test]
fn an_object_of_two_releases_stays_until_the_last_one_goes() {
    let site = Site::start();
    let with_image = |stack: Stack| stack.with(EXTRA, config_map("image"));
    let [v1, v2] = ["v1", "v2"].map(|version| with_image(Stack::multi_stage().version(version)));
    let v3 = Stack::multi_stage().version("v3");
    let other_stack = with_image(Stack::single_chart());
    let ask_for = |stack: &Stack, versions: &[&str]| {
        let patch = json!({"spec": {"versions": versions}});
        site.kube.patch(STACK, &stack.name, &patch);
    };
    let uid = || site.kube.get("ConfigMap", "image")["metadata"]["uid"].clone();
    site.install(&v1);
    let first_uid = uid();
    site.install(&other_stack);

    site.publish(&v2);
    ask_for(&v1, &["v2"]);
    site.kube.wait_gone(RELEASE, &v1.tag());
    assert_eq!(uid(), first_uid);

    site.publish(&v3);
    ask_for(&v1, &["v3"]);
    site.kube.wait_gone(RELEASE, &v2.tag());
    assert_eq!(uid(), first_uid);

    site.install(&Stack::single_chart().version("v2"));
    site.kube.wait_gone(RELEASE, &other_stack.tag());
    assert_eq!(site.kube.find("ConfigMap", "image"), None);
}

#[test]
fn an_object_goes_when_both_of_its_releases_go_at_once() {
    let site = Site::start();
    let release = |version| Stack::multi_stage().version(version);
    site.install(&release("v3"));
    for version in ["v1", "v2"] {
        site.publish(&release(version).with(EXTRA, config_map("image")));
    }
    let ask_for = |versions| {
        site.kube
            .patch(STACK, "staged", &json!({"spec": {"versions": versions}}))
    };
    ask_for(json!(["v1", "v2", "v3"]));
    site.wait_ready(STACK, "staged");
    site.kube.get("ConfigMap", "image");

    ask_for(json!(["v3"]));
    site.kube.wait_gone(RELEASE, &release("v1").tag());
    site.kube.wait_gone(RELEASE, &release("v2").tag());
    assert_eq!(site.kube.find("ConfigMap", "image"), None);
}

#[test]
fn a_missing_api_is_named_and_work_goes_on_when_it_appears() {
    let site = Site::start();
    let api_version = format!("{}.example.org/v1alpha7", site.name());
    let image = format!("{{apiVersion: {api_version}, kind: BootImage, metadata: {{name: base}}}}");
    let stack = Stack::multi_stage().with(EXTRA, image);
    site.publish(&stack);
    site.subscribe(&stack);
    let release = site.wait_not_ready(RELEASE, &stack.tag(), &[&api_version, "BootImage"]);
    assert_eq!(reason(&release, "Ready"), "ApiMissing");
    assert_no_class(&site, &stack);

    let group = format!("{}.example.org", site.name());
    (site.kube).install(&[any_fields_crd(&group, "v1alpha7", "BootImage")]);
    site.wait_ready(STACK, &stack.name);
    assert_eq!(site.kube.names("BootImage"), ["base"]);
}

#[test]
fn nothing_of_a_class_is_applied_if_the_server_refuses_any_of_it() {
    let site = Site::start();
    let stack = Stack::multi_stage().with(EXTRA, config_map("bad") + "data: {'not a key': x}");
    site.publish(&stack);
    site.subscribe(&stack);

    site.wait_not_ready(RELEASE, &stack.tag(), &["ConfigMap", "bad", "not a key"]);
    assert_no_class(&site, &stack);
}
