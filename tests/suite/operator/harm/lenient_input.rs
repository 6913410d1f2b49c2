//! Manifests that Helm installs, and that server-side apply would refuse or read otherwise.

use serde_json::{Value, json};

use super::{
    Pair, assert_in_sync, assert_left_alone, container, container_mut, crd, deployment,
    install_class_beside_helm, install_crd, object, pod, upgrade_to,
};
use crate::operator::life::{core, end_job, job, map};
use crate::operator::wait_event;
use crate::support::kube::items;
use crate::support::site::{RELEASE, Site};

fn repeated_keys(argument: &str) -> Vec<String> {
    let with =
        |name, pod, rest: &str| deployment(name, "", pod, &format!("args: [{argument}], {rest}"));
    vec![
        with(
            "variables",
            "",
            "env: [{name: MODE, value: slow}, {name: ZONE, value: a}, {name: MODE, value: fast}]",
        ),
        with(
            "ports",
            "",
            "ports: [{name: web, containerPort: 80}, {name: metrics, containerPort: 80}]",
        ),
        with(
            "secrets",
            "imagePullSecrets: [{name: pull}, {name: pull}]",
            "",
        ),
        with(
            "hosts",
            "hostAliases: [{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [b]}]",
            "",
        ),
    ]
}

fn misplaced() -> String {
    deployment(
        "misplaced",
        "",
        "securityContext: {privileged: true, runAsUser: 7}",
        "",
    )
}

#[track_caller]
fn assert_warns(addon: &Value, words: [&str; 2]) {
    let warnings = &addon["status"]["warnings"];
    let has_all = |warning: &Value| words.iter().all(|word| warning.to_string().contains(word));
    assert!(
        items(warnings).iter().any(has_all),
        "no {words:?} in {warnings:#}"
    );
}

#[test]
fn a_list_key_given_twice_is_installed_upgraded_and_repaired() {
    let mut pair = Pair::new();
    pair.deploy("v1", &repeated_keys("one"));
    pair.assert_equal();
    assert_in_sync(&assert_left_alone(&mut pair.life));
    pair.deploy("v2", &repeated_keys("two"));
    pair.assert_equal();

    pair.life.kube.edit("Deployment", "variables", |live| {
        container_mut(live)["env"][2]["value"] = "edited".into();
    });
    pair.life.kube.edit("Deployment", "ports", |live| {
        container_mut(live)["args"] = json!(["edited"]);
    });
    pair.life.kube.delete("Deployment", "hosts");
    pair.life.reconcile();
    pair.assert_equal();

    // Helm's patch would delete both entries here.
    let once = deployment("variables", "", "", "env: [{name: MODE, value: fast}]");
    upgrade_to(&mut pair.life, "v3", &[once]);
    let live = pair.life.kube.get("Deployment", "variables");
    assert_eq!(
        container(&live)["env"],
        json!([{"name": "MODE", "value": "fast"}])
    );
    assert_eq!(container(&live)["args"], Value::Null);
}

#[test]
fn an_unknown_field_is_dropped_with_a_warning() {
    let mut pair = Pair::new();
    pair.in_both(|kube| install_crd(kube, &crd("Shelf", &[("v1", "size: {type: integer}")])));
    let objects = |size: u8| {
        [
            misplaced(),
            deployment(
                "capital",
                &format!("replicas: {size}"),
                "",
                "WorkingDir: /srv",
            ),
            core(
                "ConfigMap",
                "top",
                &format!("immutible: true\ndata: {{size: '{size}'}}"),
            ),
            core("ServiceAccount", "account", "  lables: {team: a}"),
            object(
                "HOME.example.org/v1",
                "Shelf",
                "custom",
                &format!("spec: {{size: {size}, colour: red}}"),
            ),
        ]
    };
    let assert_all_named = |addon: &Value| {
        assert_warns(addon, ["misplaced", "privileged"]);
        assert_warns(addon, ["capital", "WorkingDir"]);
        assert_warns(addon, ["top", "immutible"]);
        assert_warns(addon, ["account", "lables"]);
        assert_warns(addon, ["custom", "colour"]);
    };
    assert_all_named(&pair.deploy("v1", &objects(1)));
    pair.assert_equal();
    assert_all_named(&pair.deploy("v2", &objects(2)));
    pair.assert_equal();

    let addon = assert_left_alone(&mut pair.life);
    assert_in_sync(&addon);
    assert_all_named(&addon);
}

#[test]
fn nulls_and_values_that_the_server_rewrites_end_as_with_helm() {
    let mut pair = Pair::new();
    let properties = "size: {type: integer}, title: {type: string}, mode: {type: string, default: auto},
        tags: {type: array, items: {type: string} }, quota: {type: object, additionalProperties: {type: string} }";
    pair.in_both(|kube| install_crd(kube, &crd("Basket", &[("v1", properties)])));
    let basket = |name, spec: &str| {
        object(
            "HOME.example.org/v1",
            "Basket",
            name,
            &format!("spec: {{ {spec} }}"),
        )
    };
    let nulls = "size: 1, title: null, mode: null, tags: null, quota: null";
    let values = "size: 2, title: a, mode: manual, tags: [a], quota: {disk: big, none: null}";
    let objects = |first, second, data: &str| {
        [
            basket("first", first),
            basket("second", second),
            core(
                "ConfigMap",
                "bare",
                &format!(
                    "  labels:\n  annotations:\n  creationTimestamp: null\ndata: {{ {data} }}"
                ),
            ),
            deployment(
                "bare",
                "replicas: null, strategy: {}",
                "volumes: null, tolerations: [], nodeSelector: {}",
                "env: [{name: A, value: null}], resources: null",
            ),
            deployment(
                "amounts",
                "",
                "hostNetwork: false",
                "resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {cpu: 0} }",
            ),
            core(
                "Service",
                "bare",
                "spec: {clusterIP: '', ports: [{port: 80, nodePort: null, targetPort: null}]}\nstatus: {}",
            ),
        ]
    };
    pair.deploy("v1", &objects(nulls, values, "none: null, some: a"));
    pair.assert_equal();
    assert_eq!(
        pair.life.kube.get("Basket", "first")["spec"],
        json!({"size": 1, "mode": "auto"})
    );
    assert_in_sync(&assert_left_alone(&mut pair.life));

    pair.deploy("v2", &objects(values, nulls, "some: a"));
    pair.assert_equal();
    assert_in_sync(&assert_left_alone(&mut pair.life));
}

#[test]
fn a_hook_with_a_generated_name_runs_once_for_each_release() {
    let mut pair = Pair::new();
    let objects = |version| {
        // Helm fails on the default policy, which needs a name to delete.
        let annotations =
            "helm.sh/hook: 'post-install,pre-upgrade', helm.sh/hook-delete-policy: hook-failed";
        let hook = job("NAME", "a", annotations);
        [
            hook.replace("name: NAME", "generateName: prepare-"),
            map("plain", version),
        ]
    };
    pair.deploy("v1", &objects("1"));
    let Pair { mut life, helm } = pair;
    let first = life.kube.names("Job");
    assert_eq!(first.len(), helm.kube.names("Job").len());
    assert!(first[0].starts_with("prepare-"), "{first:?}");
    end_job(&life.kube, &first[0], true);
    assert_left_alone(&mut life);

    let v2 = super::release(&mut life, "v2", &objects("2"));
    life.move_to(&v2);
    life.not_ready(&["waiting for the hook Job", "prepare-"]);
    life.site.operator.restart();
    life.reconcile();
    let mut second = life.kube.names("Job");
    second.retain(|name| *name != first[0]);
    assert_eq!(second.len(), 1, "{second:?}");
    life.wait_value("plain", "1");
    end_job(&life.kube, &second[0], true);
    life.settled();
    life.wait_value("plain", "2");
    let chart = v2.folder(&format!("cluster-addon/{}", super::CHART));
    helm.deploy(&chart, "").expect("Helm's success");
    assert_eq!(helm.kube.names("Job").len(), 2);
}

#[test]
fn a_class_is_read_as_leniently_with_a_warning_event() {
    let mut site = Site::start();
    let mut objects = repeated_keys("one");
    objects.extend([
        misplaced(),
        core("ConfigMap", "bare", "  labels:\ndata: {none: null}"),
    ]);
    let stack = install_class_beside_helm(&site, &objects);
    let live = site.kube.get("Deployment", "misplaced");
    assert_eq!(pod(&live)["securityContext"], json!({"runAsUser": 7}));
    wait_event(
        &site,
        RELEASE,
        &stack.tag(),
        "Warning",
        &["misplaced", "privileged"],
    );

    let before = site.requests().len();
    site.operator.restart();
    site.reconcile(RELEASE, &stack.tag());
    let mut writes = site.requests().split_off(before);
    writes.retain(|it| {
        it.is_write()
            && ["/deployments", "/configmaps"]
                .iter()
                .any(|kind| it.uri.contains(kind))
    });
    assert!(writes.is_empty(), "{writes:#?}");
}
