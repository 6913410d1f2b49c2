//! Moving between releases, and pruning.

use serde_json::json;

use super::{Life, core, job, map, phases, workload};
use crate::operator::reason;
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::status::is_true;

#[test]
fn what_a_release_drops_is_pruned_forward_and_back() {
    let mut life = Life::new();
    let account = core("ServiceAccount", "agent", "");
    let v1 = life.plain(
        "v1",
        &[
            ("cni", &[&map("agent", "1"), &account]),
            ("csi", &[&map("disks", "1")]),
        ],
    );
    let v2 = life.plain("v2", &[("cni", &[&account, &map("fresh", "2")])]);
    life.install(&v1);
    let uid = life.uid("ServiceAccount", "agent");

    life.upgrade(&v2);
    assert_eq!(life.kube.names("ConfigMap"), ["fresh"]);
    life.wait_event("Normal", &["deleted", "agent", "disks"]);

    life.cluster.version = "v1.34.9".into();
    life.upgrade(&v1);
    assert_eq!(life.kube.names("ConfigMap"), ["agent", "disks"]);
    assert_eq!(life.uid("ServiceAccount", "agent"), uid);
}

#[test]
fn nothing_is_pruned_after_a_failure_or_an_empty_render() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[
            ("cni", &[&map("agent", "1")]),
            ("csi", &[&map("disks", "1")]),
        ],
    );
    let failing = life.plain("v2", &[("cni", &["{{ fail \"no luck\" }}"])]);
    let rejected = life.plain("v3", &[("cni", &[&map("Bad_Name", "1")])]);
    let empty = life.plain(
        "v4",
        &[("cni", &[&map("agent", "4")]), ("csi", &["# nothing"])],
    );
    life.install(&v1);

    for (stack, cause, words) in [
        (&failing, "RenderFailed", ["cni", "no luck"]),
        (&rejected, "ObjectRejected", ["cni", "Bad_Name"]),
        (&empty, "EmptyRender", ["csi", "disabledCharts"]),
    ] {
        life.move_to(stack);
        let addon = life.not_ready(&words);
        assert_eq!(reason(&addon, "Ready"), cause);
        assert_eq!(addon["spec"]["clusterStack"], v1.class_name());
        assert_eq!(life.kube.names("ConfigMap"), ["agent", "disks"]);
    }

    life.set(&json!({"disabledCharts": ["csi"]}));
    assert_eq!(phases(&life.settled()), ["cni done", "csi disabled"]);
    assert_eq!(life.kube.names("ConfigMap"), ["agent"]);
}

#[test]
fn protected_objects_and_those_of_others_are_never_pruned() {
    let mut life = Life::new();
    let name = life.site.name().to_owned();
    let crd = any_fields_crd(&format!("{name}.example.org"), "v1", "Keepsake");
    let claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }";
    let objects = [
        core("Namespace", "HOME", ""),
        serde_yaml::to_string(&crd).unwrap(),
        core("PersistentVolumeClaim", "data", claim),
        core(
            "ConfigMap",
            "kept",
            "  annotations: {helm.sh/resource-policy: keep}",
        ),
        map("unlabelled", "1"),
        map("adopted", "1"),
        map("plain", "1"),
    ];
    let v1 = life.plain(
        "v1",
        &[
            ("cni", &[&map("agent", "1")]),
            ("rest", &objects.each_ref().map(String::as_str)),
        ],
    );
    let v2 = life.plain("v2", &[("cni", &[&map("agent", "2")])]);
    life.install(&v1);
    life.set(&json!({"drift": {"mode": "off"}}));
    life.settled();
    life.kube.patch(
        "ConfigMap",
        "unlabelled",
        &json!({"metadata": {"labels": null}}),
    );
    life.kube.annotate(
        "ConfigMap",
        "adopted",
        "meta.helm.sh/release-name",
        "theirs",
    );

    life.upgrade(&v2);
    assert_eq!(
        life.kube.names("ConfigMap"),
        ["adopted", "agent", "kept", "unlabelled"]
    );
    for (kind, name) in [
        ("Namespace", &*name),
        (
            "CustomResourceDefinition",
            &format!("keepsakes.{name}.example.org"),
        ),
        ("PersistentVolumeClaim", "data"),
    ] {
        assert_eq!(
            life.kube.get(kind, name)["metadata"]["deletionTimestamp"],
            json!(null),
            "{kind}"
        );
    }
}

#[test]
fn an_object_that_moves_to_another_chart_form_or_api_version_stays_the_same_object() {
    let mut life = Life::new();
    let scaler = |version: &str| {
        let spec = "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web} }";
        core("HorizontalPodAutoscaler", "web", spec).replacen(
            "v1",
            &format!("autoscaling/{version}"),
            1,
        )
    };
    let key = core(
        "Secret",
        "key",
        "stringData:\n  key: '{{ randAlphaNum 16 }}'",
    );
    let v1 = life.release(
        "v1",
        None,
        &[(
            "cni",
            &[&map("agent", "1"), &scaler("v1"), &map("old", "1"), &key],
        )],
    );
    let v2 = life.plain(
        "v2",
        &[
            ("cni", &[&map("agent", "2"), &key]),
            ("scale", &[&scaler("v2")]),
        ],
    );
    let stages =
        "BeforeClusterUpgrade: [{name: scale, action: delete}, {name: cni, action: apply}]";
    let v3 = life.release(
        "v3",
        Some(stages),
        &[("cni", &[&map("agent", "3"), &scaler("v1"), &key])],
    );
    life.install(&v1);
    let identity = |life: &Life| {
        let key = life.kube.get("Secret", "key")["data"].clone();
        [
            life.uid("ConfigMap", "agent"),
            life.uid("HorizontalPodAutoscaler", "web"),
            key,
        ]
    };
    let first = identity(&life);

    for stack in [&v2, &v3, &v1] {
        life.upgrade(stack);
        assert_eq!(identity(&life), first, "{}", stack.version);
        assert_eq!(
            life.kube.find("ConfigMap", "old").is_some(),
            stack.version == "v1"
        );
    }
}

#[test]
fn the_stages_run_around_the_control_planes_upgrade_and_the_other_charts_do_not_wait() {
    let mut life = Life::new();
    let stages = "AfterControlPlaneInitialized: [{name: a, action: apply}, {name: b, action: apply}, {name: c, action: apply}],
        BeforeClusterUpgrade: [{name: a, action: apply}], AfterClusterUpgrade: [{name: b, action: apply}]";
    let [v1, v2] = ["v1", "v2"].map(|version| {
        let [a, b, c] = ["a", "b", "c"].map(|name| map(name, version));
        life.release(
            version,
            Some(stages),
            &[("a", &[&a]), ("b", &[&b]), ("c", &[&c])],
        )
    });
    life.install(&v1);
    let report = |life: &Life, version: &str| {
        (life.site.kube).patch_status(
            "DemoControlPlane",
            &life.cluster.name,
            &json!({"version": version}),
        );
    };
    let values = |life: &Life| {
        ["a", "b", "c"].map(|name| life.kube.get("ConfigMap", name)["data"]["value"].clone())
    };
    report(&life, "v1.34.1");

    life.cluster.version = "v1.34.2".into();
    life.move_to(&v2);
    let addon = life.not_ready(&["control plane", "v1.34.1", "v1.34.2"]);
    assert_eq!(phases(&addon), ["a done", "b Pending"]);
    assert_eq!(addon["spec"]["hook"], "AfterClusterUpgrade");
    assert_eq!(values(&life), ["v2", "v1", "v2"]);

    report(&life, "v1.34.2");
    assert_eq!(life.settled()["spec"]["hook"], json!(null));
    assert_eq!(values(&life), ["v2"; 3]);
}

#[test]
fn an_immutable_change_stalls_until_recreating_is_allowed() {
    let mut life = Life::new();
    let release = |life: &mut Life, version: &str, image: &str| {
        let objects = [
            workload("Deployment", "web", version, image),
            job("setup", version, ""),
        ];
        life.plain(version, &[("cni", &[&objects[0], &objects[1]])])
    };
    let [v1, v2, invalid] = [("v1", "a"), ("v2", "a"), ("v3", "")]
        .map(|(version, image)| release(&mut life, version, image));
    life.install(&v1);
    let first = life.uid("Deployment", "web");

    life.move_to(&v2);
    let addon = life.not_ready(&[
        "web: spec.selector is immutable",
        "setup: spec.template is immutable",
        "recreateOnImmutableChange",
    ]);
    assert!(is_true(&addon, "Stalled"));
    assert_eq!(life.uid("Deployment", "web"), first);

    life.set(&json!({"recreateOnImmutableChange": true}));
    life.settled();
    life.wait_event("Warning", &["deleted and created", "web"]);
    let second = life.uid("Deployment", "web");
    assert_ne!(second, first);

    // Its successor would be refused, so it is not deleted.
    life.move_to(&invalid);
    life.not_ready(&["image: Required value"]);
    assert_eq!(life.uid("Deployment", "web"), second);
}

#[test]
fn addons_render_for_a_newer_patch_version() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[(
            "cni",
            &[&map("facts", "{{ .Capabilities.KubeVersion.Version }}")],
        )],
    );
    life.install(&v1);
    life.cluster.version = "v1.34.7".into();
    life.move_to(&v1);
    life.wait_value("facts", "v1.34.7");
}

#[test]
fn a_delete_step_removes_what_its_chart_renders_where_nothing_is_known_of_it() {
    let mut life = Life::new();
    let v1 = life.release(
        "v1",
        None,
        &[("all", &[&map("agent", "1"), &map("proxy", "1")])],
    );
    let gone = "waitForPostCondition: {conditions: 'false'}";
    let stages = format!("BeforeClusterUpgrade: [{{name: proxy, action: delete, {gone}}}]");
    let v2 = life.release("v2", Some(&stages), &[("proxy", &[&map("proxy", "1")])]);
    life.install(&v1);

    life.move_to(&v2);
    life.not_ready(&["waitForPostCondition"]);
    assert_eq!(life.kube.names("ConfigMap"), ["agent"]);
}

#[test]
fn of_two_charts_that_render_one_object_the_last_decides_and_they_do_not_take_turns() {
    let mut life = Life::new();
    let second = format!(
        "{{{{ if not .Values.quiet }}}}\n{}\n{{{{ end }}}}",
        map("shared", "b")
    );
    let v1 = life.plain(
        "v1",
        &[
            ("a", &[&map("shared", "a")]),
            ("b", &[&second, &map("own", "b")]),
        ],
    );
    life.install(&v1);
    let written = shared_workload()
        .kube(life.site.name())
        .get("ConfigMap", "shared");
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(life.kube.get("ConfigMap", "shared"), written);
    assert_eq!(written["data"]["value"], "b");

    life.set(&json!({"values": {"b": {"quiet": true}}}));
    life.wait_value("shared", "a");
}
