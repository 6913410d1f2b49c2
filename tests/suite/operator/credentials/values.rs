//! `valuesFrom` in a stack's overrides, and `targetPath`.

use serde_json::json;

use super::{await_token, copy, moves, secret, set_overrides, token, token_from, write_token};
use crate::operator::life::{Life, core, map};
use crate::support::site::ADDON;
use crate::support::status::{condition, is_true};

#[test]
fn an_overrides_values_from_ranks_below_its_values_and_above_earlier_overrides() {
    let mut life = Life::new();
    let all = map(
        "all",
        "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.cloud.region }} {{ .Values.cloud.token }}",
    );
    let v1 = life.plain("v1", &[("cni", &[&all])]);
    let from_map = json!({"chart": "cni", "kind": "ConfigMap", "name": "$(CLUSTER_NAME)"});
    let overrides = json!([
        {"values": {"cni": {"a": "first", "cloud": {"region": "north", "token": "none"}}}},
        {"valuesFrom": [from_map, token_from("$(CLUSTER_NAME)-cloud")], "values": {"cni": {"b": "second"}}},
        {"clusterSelector": {"matchLabels": {"env": "other"}}, "valuesFrom": [token_from("absent")]},
    ]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides);
    let (name, cloud) = (life.cluster.name.clone(), life.cluster.object_name("cloud"));
    let values = json!({"values.yaml": "{a: map, b: map, c: map}"});
    (life.site.kube).apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": values}));

    life.begin(&v1);
    let waiting = life.not_ready(&[&cloud, "addonOverrides[1].valuesFrom[1] of the stack"]);
    assert!(!is_true(&waiting, "Healthy"));
    assert_eq!(life.kube.find("ConfigMap", "all"), None);
    // Neither YAML nor Helm's `--set` reads anything into it.
    write_token(&life.site.kube, &cloud, "a: b,c=[1]");
    life.wait_value(
        "all",
        &format!("map second map north {}", token("a: b,c=[1]")),
    );
    life.site.kube.wait_until("Secret", &cloud, moves);
    life.site.kube.wait_until("ConfigMap", &name, moves);

    write_token(&life.site.kube, "own", "own");
    life.set(&json!({"valuesFrom": [token_from("own")], "values": {"cni": {"c": "own"}}}));
    life.wait_value("all", &format!("map second own north {}", token("own")));
}

#[test]
fn a_value_at_a_target_path_shows_in_no_failure_and_no_image() {
    let mut life = Life::new();
    let checked = r#"{{ with .Values.cloud }}{{ if contains "fail" .token }}{{ fail .token }}{{ end }}{{ end }}"#;
    let pod = "  labels: {note: '{{ (.Values.cloud).token }}'}\nspec: {containers: [{name: a, image: 'agent:1{{ (.Values.cloud).token }}'}]}";
    let v1 = life.plain(
        "v1",
        &[("cni", &[&map("all", checked), &core("Pod", "agent", pod)])],
    );
    (life.kube).apply(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
    );
    life.install(&v1);
    let mut in_list = token_from("cloud");
    in_list["targetPath"] = "servers[0].token".into();
    let patch = json!({"spec": {"valuesFrom": [in_list]}});
    let refusal = (life
        .site
        .kube
        .try_patch(ADDON, &life.cluster.addon(), &patch))
    .unwrap_err();
    assert!(refusal.message.contains("spec.valuesFrom[0].targetPath"));

    life.set(&json!({"valuesFrom": [token_from("cloud")]}));
    let shows_nothing = |cause: &str| {
        let addon =
            life.wait_until(|it| condition(it, "Ready").is_some_and(|it| it["reason"] == cause));
        assert!(!addon.to_string().contains(&token("")), "{addon}");
    };
    for (suffix, cause) in [("fail", "RenderFailed"), ("no!label", "ObjectRejected")] {
        write_token(&life.site.kube, "cloud", suffix);
        shows_nothing(cause);
    }
    let mut binary = secret("cloud", &json!({}));
    binary["data"] = json!({"token": "AP/+gA=="});
    life.site.kube.apply(&binary);
    shows_nothing("InvalidValues");
    write_token(&life.site.kube, "cloud", "tag");
    assert!(
        life.settled()["status"]["software"]
            .to_string()
            .contains("imagesWithheld")
    );
}

#[test]
fn a_rotation_reaches_a_chart_that_is_held_at_settings_which_the_target_has_dropped() {
    let mut life = Life::new();
    let config = core(
        "Secret",
        "config",
        "stringData: {token: '{{ (.Values.cloud).token }}'}",
    );
    let v1 = life.plain("v1", &[("cni", &[&config])]);
    let overrides =
        |name| json!([{"secrets": [copy(name, name)], "valuesFrom": [token_from(name)]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides("old"));
    write_token(&life.site.kube, "old", "1");
    life.install(&v1);

    set_overrides(&life.site, (&v1.name, &v1), &overrides("new"));
    life.not_ready(&["Secret new", "does not exist"]);
    life.site.await_rest(ADDON, &life.cluster.addon());
    write_token(&life.site.kube, "old", "2");
    await_token(&life.kube, "old", "2");
    await_token(&life.kube, "config", "2");

    write_token(&life.site.kube, "new", "3");
    await_token(&life.kube, "config", "3");
    life.kube.wait_gone("Secret", "old");
}
