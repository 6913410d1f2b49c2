//! Overrides by label, with their patches and image mirrors.

use serde_json::{Value, json};

use super::{await_warnings, label, set_overrides};
use crate::operator::life::{Life, end_job, job, map, workload};
use crate::operator::reason;
use crate::support::api_server::ApiServer;
use crate::support::fleet::{Fleet, release, wave};
use crate::support::kube::{items, text};
use crate::support::management::shared_workload;
use crate::support::real::RealRelease;
use crate::support::required_corpus;
use crate::support::site::{ADDON, STACK, Site};
use crate::support::status::is_ready;

const TOLERATE: &str = "spec: {template: {spec: {tolerations: [{key: edge, operator: Exists}]}}}";

fn pods(object: &Value) -> &Value {
    &object["spec"]["template"]["spec"]
}

#[test]
fn overrides_follow_the_labels_and_a_later_one_wins() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[
            (
                "cni",
                &[&map(
                    "all",
                    "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}",
                )],
            ),
            ("csi", &[&map("csi", "")]),
        ],
    );
    life.install(&v1);
    let weakest = json!({"cni": {"a": "stack", "b": "stack", "c": "stack"}});
    life.site
        .kube
        .patch(STACK, &v1.name, &json!({"spec": {"addonValues": weakest}}));
    let prod = json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "values": {"cni": {"b": "prod", "c": "prod"}}, "disabledCharts": ["csi"]});
    set_overrides(
        &life,
        &v1,
        &json!([{"values": {"cni": {"b": "all"}}}, prod]),
    );
    life.set(&json!({"values": {"cni": {"c": "own"}}}));
    life.wait_value("all", "stack all own");

    label(&life, "prod");
    life.wait_value("all", "stack prod own");
    life.kube.wait_gone("ConfigMap", "csi");
    life.wait_until(|it| {
        is_ready(it) && it["status"]["overrides"] == json!(["0: all", "1: env=prod"])
    });
    let tree = life
        .site
        .operator
        .command(&["status", "-n", life.site.name()])
        .stdout;
    assert!(
        String::from_utf8(tree)
            .unwrap()
            .contains("override 1: env=prod")
    );

    let all_but = json!({"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod,staging"]}]});
    let before = life.site.kube.get(STACK, &v1.name)["spec"]["addonOverrides"].take();
    set_overrides(
        &life,
        &v1,
        &json!([{"clusterSelector": all_but, "disabledCharts": ["cni"]}]),
    );
    life.not_ready(&["addonOverrides[0].clusterSelector", "prod,staging"]);
    life.kube.get("ConfigMap", "all");
    set_overrides(&life, &v1, &before);

    label(&life, "dev");
    life.wait_value("all", "stack all own");
    life.kube.wait_for("ConfigMap", "csi");

    life.set(&json!({"values": {"cni": {"c": null, "mtuu": 1400}}}));
    await_warnings(&life, &["chart cni: no template reads the value mtuu"]);
}

#[test]
fn patches_and_mirrors_reach_hooks_and_a_bad_patch_removes_nothing() {
    let mut life = Life::new();
    let agent = workload("DaemonSet", "agent", "agent", "nginx:1");
    let agent = agent.replace(
        "name: main,",
        "name: main, args: [--helper=docker.io/acme/helper:2],",
    );
    let hook = job("prepare", "acme/prepare:1", "helm.sh/hook: pre-install");
    let v1 = life.plain("v1", &[("cni", &[&agent, &hook, &map("kept", "")])]);
    let patches = json!([{"target": {"kind": "DaemonSet"}, "patch": TOLERATE}, {"target": {"kind": "Deamonset"}, "patch": TOLERATE}]);
    set_overrides(
        &life,
        &v1,
        &json!([{"patches": patches, "imageMirrors": [{"from": "docker.io", "to": "mirror.example.org/hub"}]}]),
    );
    life.site.reconcile(STACK, &v1.name);
    life.begin(&v1);
    let hook = life.kube.wait_for("Job", "prepare");
    assert_eq!(
        pods(&hook)["containers"][0]["image"],
        "mirror.example.org/hub/acme/prepare:1"
    );
    end_job(&life.kube, "prepare", true);
    await_warnings(
        &life,
        &[
            "addonOverrides[0].patches[1] matches no object",
            "docker.io/acme/helper:2",
        ],
    );
    let before = life.kube.get("DaemonSet", "agent");
    assert_eq!(
        pods(&before)["containers"][0]["image"],
        "mirror.example.org/hub/library/nginx:1"
    );
    assert_eq!(pods(&before)["tolerations"][0]["key"], "edge");

    let wrong = json!({"target": {"name": "agent"}, "patch": "[{op: remove, path: /spec/absent}]"});
    let deleting = json!({"target": {"name": "kept"}, "patch": "$patch: delete"});
    life.set(&json!({"patches": [deleting, wrong]}));
    let failed = life.not_ready(&["spec.patches[1]", "DaemonSet agent", "/spec/absent"]);
    assert_eq!(reason(&failed, "Ready"), "PatchFailed");
    assert_eq!(life.kube.get("DaemonSet", "agent"), before);
    life.kube.get("ConfigMap", "kept");

    life.set(&json!({"patches": [deleting]}));
    life.kube.wait_gone("ConfigMap", "kept");
}

#[test]
fn a_rollout_stages_an_override() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let stack = fleet.offer(release(34, "v1"));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &stack);
    fleet.roll_out(
        &stack,
        json!({"waves": [wave("dev", json!({})), wave("prod", json!({"requireApproval": true}))]}),
    );
    fleet.await_done(&stack);
    let before = fleet.applied(&prod);
    let patch = json!({"target": {"kind": "ConfigMap"}, "patch": "data: {value: patched}"});
    (fleet.site.kube).patch(
        STACK,
        &stack.series(),
        &json!({"spec": {"addonOverrides": [{"patches": [patch]}]}}),
    );
    fleet.await_applied(&dev, "patched");
    fleet.await_reason("AwaitingApproval");
    assert_eq!(fleet.applied(&prod), before);
    fleet.steer("approve");
    fleet.await_applied(&prod, "patched");
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn one_override_tailors_a_real_release_for_one_label_and_its_removal_restores_all() {
    let release = RealRelease::read(&required_corpus(), "releases/openstack-scs-1-32-v2");
    let mut site = release.site();
    site.operator.start();
    site.kube.apply(&release.cluster_stack());
    let servers = [(); 2].map(|()| ApiServer::start());
    let [prod, dev] = [("prod", &servers[0]), ("dev", &servers[1])].map(|(name, server)| {
        let mut cluster = release.cluster(&site);
        name.clone_into(&mut cluster.name);
        cluster.provision(server);
        site.kube.patch(
            "Cluster",
            name,
            &json!({"metadata": {"labels": {"env": name}}}),
        );
        cluster
    });
    let snapshot = |addon: &Value, server: &ApiServer| -> Vec<Value> {
        let content = |entry: &Value| {
            let kube = server.kube(entry["namespace"].as_str().unwrap_or_default());
            let it = kube.get(text(&entry["kind"]), text(&entry["name"]));
            json!({"uid": it["metadata"]["uid"], "spec": it["spec"], "data": it["data"]})
        };
        items(&addon["status"]["resources"])
            .iter()
            .map(content)
            .collect()
    };
    let before = [(&prod, &servers[0]), (&dev, &servers[1])]
        .map(|(cluster, server)| snapshot(&site.wait_ready(ADDON, &cluster.addon()), server));

    let hosts = ["quay.io", "registry.k8s.io"];
    let fitted = json!({
        "clusterSelector": {"matchLabels": {"env": "prod"}},
        "patches": [{"target": {"kind": "DaemonSet", "name": "cilium"}, "patch": TOLERATE}],
        "imageMirrors": hosts.map(|it| json!({"from": it, "to": format!("mirror.example.org/{it}")})),
        "extraCharts": [{"name": "second", "chart": "metrics-server", "repository": "https://charts.example.org", "version": "3.13.x", "namespace": "metrics"}],
        "values": {"second": {"apiService": {"create": false}, "rbac": {"create": false}}},
    });
    site.kube.patch(
        STACK,
        "real",
        &json!({"spec": {"addonOverrides": [fitted]}}),
    );
    let settled = |cluster: &str, overrides: Value| {
        site.kube.wait_until(ADDON, cluster, |it| {
            is_ready(it) && it["status"]["overrides"] == overrides
        })
    };
    let addon = settled(&prod.addon(), json!(["0: env=prod"]));
    assert_eq!(addon["status"]["warnings"], Value::Null);
    servers[0]
        .kube("metrics")
        .get("Deployment", "second-metrics-server");
    assert_eq!(
        pods(&servers[0].kube("kube-system").get("DaemonSet", "cilium"))["tolerations"][0]["key"],
        "edge"
    );
    let tailored = snapshot(&addon, &servers[0]);
    let containers = tailored
        .iter()
        .flat_map(|it| ["containers", "initContainers"].map(|list| pods(it)[list].as_array()));
    let images: Vec<_> = containers
        .flatten()
        .flatten()
        .map(|it| text(&it["image"]))
        .collect();
    assert!(
        images.len() > 15
            && images
                .iter()
                .all(|it| it.starts_with("mirror.example.org/")),
        "{images:?}"
    );
    let other = site.kube.wait_until(ADDON, &dev.addon(), |it| {
        is_ready(it) && it["status"]["revision"] == addon["status"]["revision"]
    });
    assert!(snapshot(&other, &servers[1]) == before[1]);

    site.kube
        .patch(STACK, "real", &json!({"spec": {"addonOverrides": null}}));
    assert!(snapshot(&settled(&prod.addon(), Value::Null), &servers[0]) == before[0]);
    assert_eq!(servers[0].kube("metrics").names("Deployment"), [""; 0]);
}
