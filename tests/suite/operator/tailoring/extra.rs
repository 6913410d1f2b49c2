//! Charts that a stack adds to those of its release.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{label, set_overrides};
use crate::operator::content::delete_stored_content;
use crate::operator::life::{Life, map};
use crate::operator::reason;
use crate::support::process::scratch;
use crate::support::program;
use crate::support::registry::{Registry, USER};
use crate::support::site::{RELEASE, SECRET};
use crate::support::stack::{Files, Stack, tarball, write_folder};

/// The chart `falco`, whose ConfigMap has this text, a value and a generated key.
fn falco(version: &str, text: &str) -> Vec<u8> {
    let data = format!(
        "data: {{value: '{text} {{{{ .Values.mode }}}}', key: '{{{{ randAlphaNum 20 }}}}'}}"
    );
    tarball(&Files::from([
        (
            "falco/Chart.yaml".into(),
            format!("apiVersion: v2\nname: falco\nversion: {version}").into(),
        ),
        (
            "falco/templates/all.yaml".into(),
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: falco}}\n{data}").into(),
        ),
    ]))
}

fn offer(life: &Life, version: &str, text: &str) {
    let index = format!("entries: {{falco: [{{version: {version}, urls: [falco.tgz]}}]}}");
    let files = Files::from([
        ("index.yaml".into(), index.into()),
        ("falco.tgz".into(), falco(version, text)),
    ]);
    write_folder(life.site.charts_dir(), &files);
}

fn installed(mut life: Life) -> (Life, Stack) {
    let v1 = life.plain("v1", &[("cni", &[&map("own", "")])]);
    life.install(&v1);
    (life, v1)
}

fn extra(life: &Life, repository: &str, version: &str) -> Value {
    json!({"name": "falco", "repository": repository, "version": version, "namespace": life.site.name()})
}

fn with_mode(extra: &Value, mode: &str) -> Value {
    json!([{"extraCharts": [extra], "values": {"falco": {"mode": mode}}}])
}

#[test]
fn an_extra_chart_is_pinned_repaired_and_pruned_and_keeps_its_key() {
    let (mut life, v1) = installed(Life::new());
    offer(&life, "1.0.0", "first");
    let chart = extra(&life, "https://charts.example.org", "1.x");
    set_overrides(&life, &v1, &with_mode(&chart, "quiet"));
    life.wait_value("falco", "first quiet");
    let key = life.kube.get("ConfigMap", "falco")["data"]["key"].clone();
    life.settled();

    offer(&life, "1.1.0", "second");
    life.site.operator.restart();
    life.kube.delete("ConfigMap", "falco");
    set_overrides(&life, &v1, &with_mode(&chart, "loud"));
    life.wait_value("falco", "first loud");
    assert_eq!(life.kube.get("ConfigMap", "falco")["data"]["key"], key);

    life.site.operator.terminate();
    fs::remove_dir_all(life.site.operator.cache_dir()).unwrap();
    delete_stored_content(&life.site.kube);
    set_overrides(&life, &v1, &with_mode(&chart, "other"));
    life.site.operator.start();
    life.not_ready(&["falco", "sha256:"]);
    assert_eq!(
        life.kube.get("ConfigMap", "falco")["data"]["value"],
        "first loud"
    );

    set_overrides(
        &life,
        &v1,
        &with_mode(
            &extra(&life, "https://charts.example.org", "1.1.0"),
            "other",
        ),
    );
    life.wait_value("falco", "second other");
    set_overrides(&life, &v1, &Value::Null);
    life.kube.wait_gone("ConfigMap", "falco");
    life.kube.get("ConfigMap", "own");
}

#[test]
fn a_chart_that_cannot_be_fetched_concerns_only_its_clusters_and_removes_nothing() {
    let (life, v1) = installed(Life::new());
    offer(&life, "1.0.0", "first");
    let absent = extra(&life, "https://charts.example.org", "2.0.0");
    let prod = json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "extraCharts": [absent], "disabledCharts": ["cni"]});
    set_overrides(&life, &v1, &json!([{"values": {"cni": {}}}, prod]));
    life.wait_until(|it| it["status"]["overrides"] == json!(["0: all"]));
    life.settled();
    life.site.wait_ready(RELEASE, &v1.tag());

    label(&life, "prod");
    life.not_ready(&["falco", "2.0.0"]);
    life.kube.get("ConfigMap", "own");
}

#[test]
fn a_login_opens_a_registry_for_its_chart_alone() {
    let (registry, folder) = (Registry::with_tokens(), scratch("chart"));
    let files = [
        ("config.json".into(), registry.docker_config().into()),
        ("falco.tgz".into(), falco("1.0.0", "private")),
    ];
    write_folder(folder.path(), &files.into());
    let repository = format!("oci://{}/charts", registry.host);
    let mut push = Command::new(program("helm"));
    push.args([
        "push",
        "falco.tgz",
        &repository,
        "--plain-http",
        "--registry-config=config.json",
    ]);
    assert!(
        push.env_clear()
            .env("HOME", folder.path())
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let (life, v1) = installed(Life::with(|site| {
        site.operator.remove_flag("--chart-mirror");
    }));

    let mut chart = extra(&life, &repository, "1.0.0");
    set_overrides(&life, &v1, &with_mode(&chart, "on"));
    life.not_ready(&["falco", &registry.host]);
    chart["secretRef"] = json!({"name": "login"});
    set_overrides(&life, &v1, &with_mode(&chart, "on"));
    assert_eq!(
        reason(&life.not_ready(&["Secret login"]), "Ready"),
        "SecretNotFound"
    );
    let login = json!({"username": USER, "password": SECRET});
    (life.site.kube).apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": login}));
    life.wait_value("falco", "private on");
    assert!(
        life.site
            .github
            .requests()
            .iter()
            .all(|it| it.token.is_none())
    );
}

#[test]
fn the_allowed_sources_hold_for_extra_charts() {
    let (life, v1) = installed(Life::with(|site| {
        site.operator.flag("--allowed-source", "github://acme");
    }));
    offer(&life, "1.0.0", "first");
    set_overrides(
        &life,
        &v1,
        &with_mode(&extra(&life, "https://charts.example.org", "1.0.0"), "on"),
    );
    life.not_ready(&["charts.example.org", "--allowed-source"]);
    assert_eq!(life.site.charts.requests(), [""; 0]);
}
