//! Objects that carry our label, and that no state knows.

use serde_json::json;

use super::{
    assert_in_sync, assert_left_alone, deployment, installed, upgrade_to, workload_writes,
};
use crate::operator::life::{Life, core, end_job, job, map};
use crate::operator::{NONE, decoded};
use crate::support::site::ADDON;

/// A password, a CA with a certificate, a pod that depends on the password, and an install hook.
fn objects(version: &str) -> Vec<String> {
    let generate = r#"{{ $password := randAlphaNum 20 }}{{ $ca := genCA "ca" 365 }}{{ $cert := genSignedCert "app" nil nil 365 $ca }}"#;
    vec![
        format!(
            "{generate}\n{}",
            core(
                "Secret",
                "password",
                "stringData: {password: '{{ $password }}'}"
            )
        ),
        core(
            "Secret",
            "tls",
            "data: {ca.crt: '{{ b64enc $ca.Cert }}', tls.crt: '{{ b64enc $cert.Cert }}', tls.key: '{{ b64enc $cert.Key }}'}",
        ),
        deployment(
            "app",
            "",
            "",
            "env: [{name: CHECKSUM, value: '{{ sha256sum $password }}'}]",
        ),
        job(
            "setup",
            "a",
            "helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded",
        ),
        map("plain", version),
    ]
}

fn running() -> Life {
    let life = installed(&objects("1"));
    end_job(&life.kube, "setup", true);
    life.kube.wait_gone("Job", "setup");
    life
}

/// Deletes the ClusterAddon, and its state as the garbage collector would.
fn forget(life: &mut Life) {
    life.site.operator.kill();
    life.site.kube.delete(ADDON, &life.cluster.addon());
    life.site.kube.wait_gone(ADDON, &life.cluster.addon());
    life.site
        .kube
        .delete("Secret", &format!("{}-state", life.cluster.addon()));
}

#[test]
fn a_deleted_cluster_addon_comes_back_and_writes_nothing() {
    let mut life = running();
    let generated = |life: &Life| (life.kube.list("Secret"), life.kube.list("Deployment"));
    let (before, writes) = (generated(&life), workload_writes(&life));
    forget(&mut life);
    life.site.operator.start();
    life.settled();
    assert_in_sync(&assert_left_alone(&mut life));
    assert_eq!(workload_writes(&life), writes);

    upgrade_to(&mut life, "v2", &objects("2"));
    life.wait_value("plain", "2");
    assert!(generated(&life) == before, "a generated value has changed");
    assert_eq!(life.kube.names("Job"), NONE);

    // What was adopted is remembered, so it can be put back.
    life.kube.delete("Secret", "password");
    life.reconcile();
    let password = &life.kube.get("Secret", "password")["data"]["password"];
    assert_eq!(decoded(password), decoded(&before.0[0]["data"]["password"]));
}

#[test]
fn adopted_objects_are_repaired_and_pruned_like_any_other() {
    let mut life = running();
    let before = life.kube.list("Secret");
    forget(&mut life);
    life.kube
        .patch("ConfigMap", "plain", &json!({"data": {"value": "edited"}}));
    life.kube.delete("Deployment", "app");
    life.site.operator.start();
    life.settled();
    life.wait_value("plain", "1");
    life.kube.get("Deployment", "app");
    assert!(life.kube.list("Secret") == before, "a Secret has changed");
    assert_eq!(life.kube.names("Job"), NONE);

    upgrade_to(&mut life, "v2", &[map("plain", "2")]);
    assert_eq!(life.kube.names("Secret"), NONE);
}

#[test]
fn a_kept_secret_keeps_its_password_when_its_chart_returns() {
    let secret = "  annotations: {helm.sh/resource-policy: keep}\nstringData: {password: '{{ randAlphaNum 20 }}'}";
    let (secret, plain) = (core("Secret", "kept", secret), map("plain", "1"));
    let mut life = Life::new();
    let with = life.plain("v1", &[("base", &[&plain]), ("database", &[&secret])]);
    let without = life.plain("v2", &[("base", &[&plain])]);
    life.install(&with);
    let before = life.kube.get("Secret", "kept");
    life.upgrade(&without);
    forget(&mut life);
    life.site.operator.start();
    life.settled();

    life.upgrade(&with);
    assert_eq!(life.kube.get("Secret", "kept")["data"], before["data"]);
}
