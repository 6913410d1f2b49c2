//! The record of a cluster's charts and images, through the cluster's life.

use serde_json::{Value, json};

use super::{json_of, run};
use crate::operator::life::{Life, core, edit_state, end_job, job, workload};
use crate::support::kube::items;
use crate::support::site::{ADDON, SECRET};
use crate::support::stack::Stack;

const STAGES: &str = "addonStages:
  AfterControlPlaneInitialized: [{name: cni, action: apply}, {name: csi, action: apply}]
  BeforeClusterUpgrade: [{name: cni, action: apply}, {name: csi, action: apply}]";

/// Offers a release whose chart `cni` wraps `net` under an alias, beside a subchart that is off.
fn offer(life: &mut Life, version: &str, net: &str, own: &str) -> Stack {
    let wrapper = format!(
        "apiVersion: v2\nname: wrapper\nversion: {version}\ndependencies:
- {{name: net, version: {net}, alias: main}}
- {{name: unused, version: 1.0.0, condition: unused.enabled}}"
    );
    let chart = |name, version| format!("apiVersion: v2\nname: {name}\nversion: {version}");
    let pods = |name, image: &str| workload("Deployment", name, name, image);
    let driver = format!("driver:{{{{ .Values.tag | default \"{version}\" }}}}");
    let files = [
        ("cni/Chart.yaml", wrapper),
        ("cni/values.yaml", "unused: {enabled: false}".into()),
        ("cni/templates/all.yaml", own.into()),
        ("cni/charts/net/Chart.yaml", chart("net", net)),
        (
            "cni/charts/net/templates/all.yaml",
            pods("net", &format!("quay.io/net:{net}")),
        ),
        ("cni/charts/unused/Chart.yaml", chart("unused", "1.0.0")),
        (
            "cni/charts/unused/templates/all.yaml",
            pods("unused", "unused"),
        ),
        ("csi/Chart.yaml", chart("csi", version)),
        ("csi/templates/all.yaml", pods("driver", &driver)),
    ];
    let bare = Stack::multi_stage()
        .version(version)
        .without("cluster-addon/");
    let stack = files.iter().fold(bare, |stack, (path, text)| {
        stack.with(
            &format!("cluster-addon/{path}"),
            text.replace("HOME", life.site.name()),
        )
    });
    let stack = stack.with("clusteraddon.yaml", STAGES);
    life.offer(&stack);
    stack
}

#[track_caller]
fn await_record(life: &Life, charts: &[&Value]) {
    let expected = json!({"charts": charts});
    life.wait_until(|it| it["status"]["software"] == expected);
}

/// Leaves the cluster as an earlier operator would have, and after a move, which drops the status.
fn forget_record(life: &mut Life) {
    life.site.operator.kill();
    edit_state(&life.site, &life.cluster, |state| {
        state.as_object_mut().unwrap().remove("software").unwrap();
    });
    drop_status(life);
}

fn drop_status(life: &Life) {
    let status = json!({"software": null, "history": null, "conditions": null, "ready": false});
    (life.site.kube).patch_status(ADDON, &life.cluster.addon(), &status);
}

#[test]
fn the_inventory_follows_a_held_and_a_half_failed_upgrade() {
    let mut life = Life::new();
    let hook = job("migrate", "migrate:2", "helm.sh/hook: pre-upgrade");
    let refused = workload("Deployment", "extra", "extra", "extra:2").replace(
        "replicas: 2",
        "replicas: {{ .Values.replicas | default -1 }}",
    );
    let v1 = offer(&mut life, "v1", "1.16.2", "");
    let v2 = offer(
        &mut life,
        "v2",
        "1.17.0",
        &format!("{hook}\n---\n{refused}"),
    );
    life.install(&v1);
    let hub = |name| format!("docker.io/library/{name}");
    let named = |name, version| json!({"name": name, "version": version});
    let mut cni = json!({
        "folder": "cni", "name": "wrapper", "version": "v1",
        "subcharts": [named("net", "1.16.2")], "images": ["quay.io/net:1.16.2"],
    });
    let csi =
        json!({"folder": "csi", "name": "csi", "version": "v1", "images": [hub("driver:v1")]});
    await_record(&life, &[&cni, &csi]);
    let home = life.site.name().to_owned();
    let shown = format!(
        "1 cluster: {home}/{home}\n  cni: chart wrapper v1\n    subchart net 1.16.2\n    image quay.io/net:1.16.2\n"
    );
    assert_eq!(run(&life.site, "inventory --chart net@<1.17"), (0, shown));
    assert_eq!(
        run(&life.site, "inventory --chart unused"),
        (0, String::new())
    );
    assert_eq!(run(&life.site, "inventory --chart net@new").0, 2);

    // A hook holds both charts at v1. The record comes back even so.
    life.move_to(&v2);
    life.not_ready(&["waiting for the hook"]);
    let mut with_hook = cni.clone();
    with_hook["images"] = json!([hub("migrate:2"), "quay.io/net:1.16.2"]);
    await_record(&life, &[&with_hook, &csi]);
    forget_record(&mut life);
    let found = json_of(&life.site, "inventory --image other");
    assert_eq!(found["unknown"][0]["name"], home);
    life.site.operator.start();
    life.site.reconcile(ADDON, &life.cluster.addon());
    await_record(&life, &[&with_hook, &csi]);

    end_job(&life.kube, "migrate", true);
    life.not_ready(&["extra"]);
    cni = json!({
        "folder": "cni", "name": "wrapper", "version": "v2", "subcharts": [named("net", "1.17.0")],
        "earlier": [named("net", "1.16.2"), named("wrapper", "v1")], "partial": true,
        "images": [hub("migrate:2"), "quay.io/net:1.17.0"],
    });
    await_record(&life, &[&cni, &csi]);
    let found = json_of(&life.site, "inventory --chart net@<1.17");
    assert_eq!(found["items"][0]["charts"], json!([cni]));
    assert_eq!(
        found["unknown"][0]["reason"],
        "chart cni is applied in part"
    );

    life.set(&json!({"values": {"cni": {"replicas": 1}}}));
    life.settled();
    let found = json_of(&life.site, "inventory");
    let images = ["driver:v2", "extra:2", "migrate:2"].map(hub);
    assert_eq!(items(&found["images"])[..3], images);
    assert_eq!(found["unknown"], json!([]));
    assert_eq!(run(&life.site, "inventory --chart net@<1.17").1, "");
}

#[test]
fn the_record_has_mirrored_names_and_no_secret_and_needs_no_write_at_rest() {
    let mut life = Life::new();
    let v1 = offer(&mut life, "v1", "1.16.2", "");
    life.install(&v1);
    life.site.kube.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "tag"},
        "stringData": {"values.yaml": format!("tag: {SECRET}")},
    }));
    life.set(&json!({
        "valuesFrom": [{"chart": "csi", "kind": "Secret", "name": "tag"}],
        "imageMirrors": [{"from": "quay.io", "to": "mirror.example/quay"}],
    }));
    let cni = json!({
        "folder": "cni", "name": "wrapper", "version": "v1",
        "subcharts": [{"name": "net", "version": "1.16.2"}],
        "images": ["mirror.example/quay/net:1.16.2"],
    });
    let csi = json!({"folder": "csi", "name": "csi", "version": "v1", "imagesWithheld": true});
    await_record(&life, &[&cni, &csi]);

    life.site.await_rest(ADDON, &life.cluster.addon());
    life.site.operator.kill();
    let before = life.site.requests().len();
    let found = json_of(&life.site, "inventory --image driver");
    assert_eq!(found["unknown"][0]["name"], life.cluster.name);
    let asked = life.site.requests().split_off(before);
    assert!(
        asked
            .iter()
            .all(|it| !it.uri.contains("secrets") || it.verb == "watch")
    );

    // The record is in the state, so one write brings a lost status back.
    drop_status(&life);
    let written = life.writes().len();
    life.site.operator.start();
    await_record(&life, &[&cni, &csi]);
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(life.writes().len(), written + 1, "{:?}", life.writes());

    life.set(&json!({"disabledCharts": ["csi"]}));
    await_record(&life, &[&cni]);
}

#[test]
fn the_record_keeps_an_ignored_image_and_has_the_hook_of_a_new_chart_but_no_looked_up_value() {
    let mut life = Life::new();
    let v1 = offer(&mut life, "v1", "1.16.2", "");
    let tag = r#"{{ (lookup "v1" "Secret" "HOME" "tag").data.tag | b64dec }}"#;
    let private = workload("Deployment", "private", "private", "private:TAG").replace("TAG", tag);
    let v2 = offer(&mut life, "v2", "1.17.0", &private);
    life.install(&v1);
    life.kube.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tag"}, "stringData": {"tag": SECRET}}));
    let image = "/spec/template/spec/containers/0/image";
    life.set(&json!({"drift": {"ignore": [{"name": "net", "paths": [image]}]}}));
    life.move_to(&v2);
    let charts = life.settled()["status"]["software"]["charts"].take();
    assert_eq!(charts[0]["images"], json!(["quay.io/net:1.16.2"]));
    assert_eq!(charts[0]["imagesWithheld"], true);

    let hook = job("seed", "seed:1", "helm.sh/hook: pre-install");
    let stages = STAGES.replace("}]", "}, {name: db, action: apply}]");
    let v3 = (v2.version("v3").with("clusteraddon.yaml", stages))
        .with(
            "cluster-addon/db/Chart.yaml",
            "apiVersion: v2\nname: db\nversion: v3",
        )
        .with(
            "cluster-addon/db/templates/all.yaml",
            hook.replace("HOME", life.site.name()),
        );
    life.offer(&v3);
    life.move_to(&v3);
    let db = json!({"folder": "db", "name": "db", "version": "v3", "partial": true, "images": ["docker.io/library/seed:1"]});
    life.wait_until(|it| it["status"]["software"]["charts"][2] == db);
}

#[test]
fn a_charts_own_secret_hides_no_image_or_name_and_shows_in_no_later_message() {
    let mut life = Life::new();
    let own = r#"{{ $own := (lookup "v1" "Secret" "HOME" "own").data }}"#;
    let secret = core("Secret", "own", "data: {{ toJson $own }}");
    let label = "  labels: {a: '{{ if .Values.leak }}{{ b64dec $own.password }} quay.io{{ end }}'}";
    let own = format!(
        "{own}\n{secret}\n---\n{}",
        core("ConfigMap", "labelled", label)
    );
    let hook = job(
        "seed-{{ randAlpha 8 | lower }}",
        "seed",
        "helm.sh/hook: pre-upgrade",
    );
    let v1 = offer(&mut life, "v1", "1.16.2", &own);
    let v2 = offer(&mut life, "v2", "1.17.0", &format!("{own}\n---\n{hook}"));
    let data = json!({"password": SECRET, "host": "quay.io", "namespace": life.site.name()});
    (life.kube).apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": data}));
    let charts = life.install(&v1)["status"]["software"]["charts"].take();
    assert_eq!(charts[0]["images"], json!(["quay.io/net:1.16.2"]));

    life.set(&json!({"values": {"cni": {"leak": true}}}));
    life.not_ready(&["(hidden) quay.io"]);
    // This render has the Secret from the state, and looks nothing up.
    life.site.operator.restart();
    life.reconcile();
    life.not_ready(&["(hidden) quay.io"]);

    life.set(&json!({"values": null}));
    life.settled();
    life.move_to(&v2);
    let waiting = life.not_ready(&["seed-"]);
    assert!(!waiting.to_string().contains("(hidden)"), "{waiting}");
}
