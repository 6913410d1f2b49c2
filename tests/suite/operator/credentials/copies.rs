//! The life of a copied Secret.

use serde_json::{Value, json};

use super::{await_token, copy, moves, secret, set_overrides, token, write_token};
use crate::operator::life::{Life, edit_state, end_job, job, map};
use crate::operator::{NONE, decoded, reason, resources};
use crate::support::api_server::ApiServer;
use crate::support::fleet::{Fleet, release};
use crate::support::installation::Installation;
use crate::support::kube::{items, text};
use crate::support::management::shared_workload;
use crate::support::real::RealRelease;
use crate::support::required_corpus;
use crate::support::site::{ADDON, RELEASE, SECRET, STACK};
use crate::support::stack::Stack;
use crate::support::status::{is_ready, is_true};

/// A release with one ConfigMap, whose stack copies the Secret `cloud`.
fn with_copy(objects: &[&str]) -> (Life, Stack) {
    let mut life = Life::new();
    let agent = map("agent", "{{ .Values.a }}");
    let v1 = life.plain("v1", &[("cni", &[&[&*agent], objects].concat())]);
    let overrides = json!([{"secrets": [copy("cloud", "cloud")]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides);
    (life, v1)
}

#[test]
fn one_override_serves_a_fleet_and_a_cluster_without_its_secret_waits_alone() {
    let mut site = Installation::shared().site();
    site.operator.start();
    let mut fleet = Fleet::on(site, shared_workload());
    let stack = fleet.offer(release(34, "v1"));
    let overrides = json!([{"secrets": [copy("$(CLUSTER_NAME)-cloud", "cloud")]}]);
    set_overrides(&fleet.site, (&stack.series(), &stack), &overrides);
    let (site, original) = (&fleet.site, |name| {
        format!("{}-{name}-cloud", fleet.site.name())
    });

    let late = fleet.create("late", &stack);
    for name in ["one", "two"] {
        write_token(&site.kube, &original(name), name);
    }
    let [one, two] = fleet.bring_up(["one", "two"], &stack);
    await_token(&fleet.kube(&one), "cloud", "one");
    await_token(&fleet.kube(&two), "cloud", "two");
    site.kube.wait_until("Secret", &original("one"), moves);

    let words = [
        &original("late"),
        "addonOverrides[0].secrets[0] of the stack",
        "does not exist",
    ];
    let waiting = site.wait_not_ready(ADDON, &late.addon(), &words);
    assert_eq!(reason(&waiting, "Ready"), "SecretNotFound");
    for condition in ["Healthy", "InSync", "HelmChartApplied"] {
        assert!(!is_true(&waiting, condition), "{condition}");
    }
    assert_eq!(fleet.kube(&late).names("ConfigMap"), NONE);
    let status = site
        .operator
        .command(&["status", "--problems", "-n", site.name()]);
    assert!(String::from_utf8_lossy(&status.stdout).contains("SecretNotFound"));

    write_token(&site.kube, &original("late"), "late");
    await_token(&fleet.kube(&late), "cloud", "late");
    (site.kube).wait_until(ADDON, &late.addon(), |it| {
        is_ready(it) && is_true(it, "Healthy")
    });
}

#[test]
fn a_copy_comes_before_the_first_hook_in_a_namespace_that_is_made_for_it() {
    let mut life = Life::new();
    let hook = job("prepare", "image", "helm.sh/hook: pre-install");
    let v1 = life.plain("v1", &[("cni", &[&hook, &map("agent", "1")])]);
    let overrides =
        json!([{"secrets": [{"name": "pull", "targetNamespace": "$(CLUSTER_NAME)-new"}]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides);
    let config =
        json!({".dockerconfigjson": json!({"auths": {"r": {"auth": SECRET}}}).to_string()});
    let mut original = secret("pull", &config);
    original["type"] = "kubernetes.io/dockerconfigjson".into();
    original["data"] = json!({"binary": "AP/+gA=="});
    original["immutable"] = true.into();
    original["metadata"]["labels"] = json!({"team": "a"});
    let original = life.site.kube.apply(&original);

    life.begin(&v1);
    life.kube.wait_for("Job", "prepare");
    let target = life
        .kube
        .in_namespace(&format!("{}-new", life.cluster.name));
    let copied = target.get("Secret", "pull");
    assert_eq!(
        [&copied["type"], &copied["data"]],
        [&original["type"], &original["data"]]
    );
    assert!(copied["immutable"].is_null() && copied["metadata"]["labels"]["team"].is_null());
    end_job(&life.kube, "prepare", true);
    let listed = format!("Secret {}/pull", target.namespace());
    assert!(resources(&life.settled()).contains(&listed));

    // A type cannot be changed in place.
    life.site.kube.delete("Secret", "pull");
    write_token(&life.site.kube, "pull", "opaque");
    let replaced = await_token(&target, "pull", "opaque");
    assert_eq!(replaced["type"], "Opaque");
    assert_eq!(replaced["data"].as_object().unwrap().len(), 1);
}

#[test]
fn a_copy_is_rotated_repaired_kept_without_its_original_and_pruned() {
    let (mut life, v1) = with_copy(&[]);
    let both = json!({"token": token("1"), "old": SECRET});
    life.site.kube.apply(&secret("cloud", &both));
    life.install(&v1);
    life.reconcile();
    let writes = |life: &Life| {
        life.writes()
            .into_iter()
            .filter(|it| it.contains("/secrets"))
            .count()
    };
    let before = writes(&life);
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(writes(&life), before);

    let rotated = json!({"stringData": {"token": token("2")}, "data": {"old": null}});
    life.site.kube.patch("Secret", "cloud", &rotated);
    assert!(await_token(&life.kube, "cloud", "2")["data"]["old"].is_null());
    (life.kube).patch(
        "Secret",
        "cloud",
        &json!({"stringData": {"token": "edited"}}),
    );
    await_token(&life.kube, "cloud", "2");
    life.wait_event(
        "Warning",
        &["repaired drift", "cloud was changed in data.token"],
    );
    life.kube.delete("Secret", "cloud");
    let copied = await_token(&life.kube, "cloud", "2");
    edit_state(&life.site, &life.cluster, |state| {
        let encoded = text(&copied["data"]["token"]);
        assert!(!state.to_string().contains(SECRET) && !state.to_string().contains(encoded));
    });

    life.site.kube.delete("Secret", "cloud");
    let addon = life.not_ready(&["Secret cloud", "does not exist"]);
    assert!(is_true(&addon, "Healthy"));
    life.set(&json!({"values": {"cni": {"a": "still applied"}}}));
    life.wait_value("agent", "still applied");
    life.reconcile();
    assert_eq!(life.kube.get("Secret", "cloud"), copied);

    set_overrides(&life.site, (&v1.name, &v1), &Value::Null);
    life.kube.wait_gone("Secret", "cloud");
    assert_eq!(resources(&life.settled()).len(), 1);
}

#[test]
fn a_copy_is_taken_back_after_the_state_is_lost() {
    let hook = job(
        "seed",
        "image",
        "helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded",
    );
    let (mut life, v1) = with_copy(&[&hook]);
    write_token(&life.site.kube, "cloud", "1");
    life.begin(&v1);
    end_job(&life.kube, "seed", true);
    life.settled();
    life.kube.wait_gone("Job", "seed");
    let uid = life.uid("Secret", "cloud");

    life.site.operator.terminate();
    (life.site.kube).delete("Secret", &format!("{}-state", life.cluster.addon()));
    write_token(&life.site.kube, "cloud", "2");
    life.site.operator.start();
    assert_eq!(
        await_token(&life.kube, "cloud", "2")["metadata"]["uid"],
        uid
    );
    life.reconcile();
    life.settled();
    assert_eq!(life.kube.names("Job"), NONE);
    set_overrides(&life.site, (&v1.name, &v1), &Value::Null);
    life.kube.wait_gone("Secret", "cloud");
}

#[test]
fn a_bad_name_is_refused_and_a_refused_copy_stops_no_other() {
    let (mut life, v1) = with_copy(&[]);
    let misspelt = json!({"spec": {"addonOverrides": [{"secrets": [{"name": "$(CLUSTERNAME)"}]}]}});
    let refusal = (life.site.kube.try_patch(STACK, &v1.name, &misspelt)).unwrap_err();
    assert!(
        refusal
            .message
            .contains("addonOverrides[0].secrets[0].name")
    );

    write_token(&life.site.kube, "cloud", "1");
    life.install(&v1);
    let nowhere = json!({"name": "cloud", "targetNamespace": "-a"});
    life.set(&json!({"secrets": [copy("cloud", "a..b"), nowhere, copy("cloud", "good")]}));
    life.not_ready(&["Namespace -a", "a..b", "metadata.name"]);
    await_token(&life.kube, "good", "1");
    life.kube.delete("ConfigMap", "agent");
    life.kube.wait_for("ConfigMap", "agent");
    life.set(&json!({"secrets": null}));
    life.kube.wait_gone("Secret", "good");
    life.wait_until(|it| is_ready(it) && is_true(it, "InSync"));
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn one_override_gives_a_real_cloud_controller_the_secret_that_it_mounts() {
    let release = RealRelease::read(&required_corpus(), "releases/openstack-scs2-1-34-v3");
    let (workload, mut site) = (ApiServer::start(), release.site());
    site.operator.start();
    let mut stack = release.cluster_stack();
    stack["spec"]["addonOverrides"] =
        json!([{"secrets": [{"name": "$(CLUSTER_NAME)-cloud", "targetName": "clouds-yaml"}]}]);
    site.kube.apply(&stack);
    site.wait_ready(RELEASE, &release.tag);
    let cluster = release.cluster(&site);
    let clouds = format!("clouds:\n  openstack:\n    auth: {{password: {SECRET}}}\n");
    (site.kube).apply(&secret(
        &cluster.object_name("cloud"),
        &json!({"clouds.yaml": clouds}),
    ));
    cluster.provision(&workload);
    site.wait_ready(ADDON, &cluster.addon());

    let system = workload.kube("kube-system");
    let mut controllers = system.list("DaemonSet");
    controllers.retain(|it| text(&it["metadata"]["name"]).contains("cloud-controller"));
    let volumes = items(&controllers[0]["spec"]["template"]["spec"]["volumes"]).iter();
    let mounted = volumes.filter_map(|it| it["secret"]["secretName"].as_str());
    let mounted: Vec<_> = mounted.map(|name| system.get("Secret", name)).collect();
    let copied = mounted
        .iter()
        .find(|it| it["metadata"]["name"] == "clouds-yaml");
    assert_eq!(decoded(&copied.unwrap()["data"]["clouds.yaml"]), clouds);
}
