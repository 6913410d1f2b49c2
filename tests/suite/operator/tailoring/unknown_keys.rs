//! Misspelt keys that would widen a selector if they were dropped.

use serde_json::{Value, json};

use crate::operator::reason;
use crate::support::fleet::{Fleet, NAME, release, rollout, with_chart};
use crate::support::installation::shell;
use crate::support::management::{ClusterApi, Management, our_crds, shared_workload};
use crate::support::process::scratch;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK, Site, cluster_stack};
use crate::support::stack::Stack;

const SELECTOR: &str = "{matchLabels: {env: dev}}";

fn object(kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": "clusterstack.x-k8s.io/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

/// Overrides that would remove something, each with the place of its fault and a part of the advice.
fn bad_overrides() -> Vec<(Value, &'static str, &'static str)> {
    let off = |selector: Value| json!({"clusterSelector": selector, "disabledCharts": ["csi"]});
    let delete = "{$patch: delete}";
    let expression = json!({"key": "env", "operator": "Exists", "value": "dev"});
    vec![
        (
            off(json!({"env": "dev"})),
            "addonOverrides[0].clusterSelector",
            SELECTOR,
        ),
        (
            off(json!({"matchLabels": {"env": "prod"}, "matchExpression": []})),
            "addonOverrides[0].clusterSelector",
            SELECTOR,
        ),
        (
            off(json!({"matchExpressions": [expression]})),
            "addonOverrides[0].clusterSelector",
            "key, operator and values",
        ),
        (
            json!({"selector": {"matchLabels": {"env": "dev"}}, "disabledCharts": ["csi"]}),
            "addonOverrides[0]",
            SELECTOR,
        ),
        (
            json!({"patches": [{"target": {"kind": "ConfigMap", "labels": {"a": "b"}}, "patch": delete}]}),
            "addonOverrides[0].patches[0].target",
            "labelSelector",
        ),
        (
            json!({"patches": [{"target": {"kind": "ConfigMap"}, "name": "a", "patch": delete}]}),
            "addonOverrides[0].patches[0]",
            "only target and patch",
        ),
    ]
}

fn bad_objects() -> Vec<(Value, &'static str, &'static str)> {
    let stack = Stack::multi_stage();
    let drift = json!({"ignore": [{"kind": "Deployment", "path": ["/spec/replicas"]}]});
    let mut overrides = bad_overrides();
    overrides.push((
        json!({"drift": drift}),
        "addonOverrides[0].drift.ignore[0]",
        "name and paths",
    ));
    let mut objects = Vec::new();
    for (bad, place, advice) in overrides {
        let mut subscription = cluster_stack(&stack);
        subscription["spec"]["addonOverrides"] = json!([bad]);
        objects.push((subscription, place, advice));
        objects.push((
            object(RELEASE, &json!({"addonOverrides": [bad]})),
            place,
            advice,
        ));
    }
    let addon = |field: &str, value: Value| {
        object(ADDON, &json!({"clusterRef": {"name": "a"}, field: value}))
    };
    let waves = |wave: Value| rollout(NAME, &stack, json!({"waves": [wave]}));
    let window = json!({"day": ["Sat"], "start": "22:00", "duration": "1h"});
    objects.extend([
        (addon("drift", drift), "drift.ignore[0]", "name and paths"),
        (
            addon(
                "patches",
                json!([{"target": {"kinds": ["Job"]}, "patch": "{}"}]),
            ),
            "patches[0].target",
            "labelSelector",
        ),
        (
            waves(json!({"name": "a", "selector": {"env": "dev"}})),
            "waves[0].selector",
            SELECTOR,
        ),
        (
            waves(json!({"name": "a", "selector": {}, "window": window})),
            "waves[0].window",
            "only days",
        ),
    ]);
    objects
}

#[test]
fn the_api_server_refuses_them_with_and_without_strict_validation() {
    let management = Management::shared(ClusterApi::V1beta2);
    let kube = management
        .server
        .kube("default")
        .create_namespace("unknown-keys");
    let (folder, objects) = (scratch("objects"), bad_objects());
    for (index, (bad, place, advice)) in objects.iter().enumerate() {
        let message = kube.try_apply(bad).expect_err(place).message;
        assert!(
            message.contains(&format!("spec.{place}")) && message.contains(advice),
            "{message}"
        );
        std::fs::write(folder.path().join(format!("{index}.json")), bad.to_string()).unwrap();
    }
    for validation in ["strict", "warn", "ignore"] {
        let files = folder.path().display();
        let create = format!("kubectl create -n unknown-keys --validate={validation} -f {files}");
        let printed = shell(&management.server, &format!("! {create} 2>&1"));
        assert_eq!(
            printed.matches("it has an unknown key").count(),
            objects.len(),
            "{printed}"
        );
    }

    // Every known key passes, and so does a null for one.
    let target = json!({"group": "", "version": "v1", "kind": "a", "name": "a", "namespace": "a", "labelSelector": "a", "annotationSelector": "a"});
    let mut good = cluster_stack(&Stack::multi_stage());
    good["spec"]["addonOverrides"] = json!([
        {"clusterSelector": {}, "patches": [{"target": target, "patch": "{}"}]},
        {"clusterSelector": {"matchLabels": null}, "drift": {"ignore": [{"namespace": "a"}]}, "values": {"a": {"b": 1}}},
    ]);
    kube.create(&good);
}

#[test]
fn the_cli_names_the_place_and_the_right_form() {
    let (site, stack, folder) = (Site::start(), Stack::multi_stage(), scratch("objects"));
    let (file, cluster) = (
        folder.path().join("object.json"),
        folder.path().join("cluster.json"),
    );
    std::fs::write(&cluster, site.cluster(&stack).object().to_string()).unwrap();
    let [path, cluster] = [&file, &cluster].map(|it| it.to_str().unwrap());
    for (bad, place, advice) in bad_objects() {
        let flag = match bad["kind"].as_str() {
            Some(STACK) => "--stack",
            Some(ADDON) => "--addon",
            _ => continue,
        };
        std::fs::write(&file, bad.to_string()).unwrap();
        let (status, printed) =
            (site.operator).command_on("render", &stack, &["--cluster", cluster, flag, path]);
        assert_ne!(status, Some(0), "{printed}");
        assert!(
            printed.contains(place) && printed.contains(advice),
            "{printed}"
        );
    }
}

fn without_rules(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.remove("x-kubernetes-validations");
            fields.values_mut().for_each(without_rules);
        }
        Value::Array(items) => items.iter_mut().for_each(without_rules),
        _ => {}
    }
}

#[test]
fn one_that_is_stored_all_the_same_is_an_error_and_removes_nothing() {
    let mut ours = our_crds();
    ours.iter_mut().for_each(without_rules);
    let management = Management::fresh(ClusterApi::V1beta2);
    management.server.kube("default").install(&ours);
    let mut fleet = Fleet::on(Site::start_on(management), shared_workload());
    let csi = "{apiVersion: v1, kind: ConfigMap, metadata: {name: csi, namespace: HOME}}";
    let stack = with_chart(release(34, "v1"), "csi", csi).replace(
        "clusteraddon.yaml",
        "action: apply}]",
        "action: apply}, {name: csi, action: apply}]",
    );
    let stack = fleet.offer(stack);
    let [cluster] = fleet.bring_up(["prod"], &stack);
    let (site, workload) = (&fleet.site, fleet.kube(&cluster));
    let installed = workload.list("ConfigMap");
    assert_eq!(installed.len(), 2);
    let set = |overrides: Value| {
        (site.kube).patch(
            STACK,
            &stack.series(),
            &json!({"spec": {"addonOverrides": overrides}}),
        );
    };

    for (bad, place, advice) in bad_overrides() {
        set(json!([bad]));
        let addon = site.wait_not_ready(ADDON, &cluster.addon(), &[place, "unknown key", advice]);
        assert_eq!(reason(&addon, "Ready"), "InvalidSpec");
        if bad["patches"].is_null() {
            site.wait_not_ready(STACK, &stack.series(), &[place, advice]);
        }
        assert_eq!(
            site.kube.get(RELEASE, &stack.tag())["spec"]["addonOverrides"],
            json!([bad])
        );
        assert_eq!(workload.list("ConfigMap"), installed);
        set(Value::Null);
        site.wait_ready(ADDON, &cluster.addon());
    }
    assert_eq!(workload.list("ConfigMap"), installed);

    let v2 = fleet.offer(release(34, "v2"));
    fleet.roll_out(
        &v2,
        json!({"waves": [{"name": "dev", "selector": {"env": "dev"}}]}),
    );
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["waves[0].selector", SELECTOR]);
    assert_eq!(fleet.class_of(&cluster), stack.class_name());
}
