//! Certificate authorities are renewed before they expire, and what trusts them goes on doing so.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::certificates::{age_stored_authority, aged, trusts};
use super::{Life, core, edit_state, map};
use crate::operator::decoded;
use crate::support::api_server::User;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::status::is_true;
use crate::support::wait::eventually;

const GENERATES: &str = r#"{{ $ca := genCA "ca" 300 }}"#;
/// As Cilium does it.
const READS_BACK: &str = r#"{{ $ca := "" }}
    {{- if .Values.crt }}{{ $ca = buildCustomCert .Values.crt .Values.key }}{{ else }}
    {{- with lookup "v1" "Secret" "HOME" "ca" }}{{ $ca = buildCustomCert .data.crt .data.key }}
    {{- else }}{{ $ca = genCA "ca" 300 }}{{ end }}{{ end }}"#;
/// The webhook has no rules, so it is never called.
const WEBHOOK: &str = r"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: HOME}
webhooks:
  - name: app.example.org
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: app, namespace: HOME}
      caBundle: {{ $ca.Cert | b64enc }}";
const HOOKS: &str = "ValidatingWebhookConfiguration";

/// An authority, a leaf that outlives it, a password and a webhook. Few charts store the authority's key.
fn chart(authority: &str, stores_key: bool) -> String {
    let leaf = r#"{{ $leaf := genSignedCert "app" nil (list "app") 3000 $ca }}"#;
    let key = if stores_key {
        ", key: {{ $ca.Key | b64enc }}"
    } else {
        ""
    };
    let ca = ["data: {crt: {{ $ca.Cert | b64enc }}", key, " }"].concat();
    let tls = "data: {crt: {{ $leaf.Cert | b64enc }}, password: {{ randAlphaNum 16 | b64enc }} }";
    let objects = [
        &core("Secret", "ca", &ca),
        &core("Secret", "tls", tls),
        WEBHOOK,
    ];
    format!("{authority}{leaf}\n{}", objects.join("\n---\n"))
}

/// What the cluster holds.
struct Live {
    authority: String,
    bundle: String,
    leaf: String,
    password: String,
}

impl Live {
    fn of(life: &Life) -> Self {
        let secret = |name, key| decoded(&life.kube.get("Secret", name)["data"][key]);
        let hooks = life.kube.get(HOOKS, life.site.name());
        Self {
            authority: secret("ca", "crt"),
            bundle: decoded(&hooks["webhooks"][0]["clientConfig"]["caBundle"]),
            leaf: secret("tls", "crt"),
            password: secret("tls", "password"),
        }
    }
}

/// Writes the authority into the cluster, as the operator would have.
fn put_authority(life: &Life, authority: &str) -> Live {
    let (kube, pem) = (
        life.kube.as_manager("clusterstack"),
        BASE64_STANDARD.encode(authority),
    );
    kube.patch("Secret", "ca", &json!({"data": {"crt": pem}}));
    kube.edit(HOOKS, life.site.name(), |hooks| {
        hooks["webhooks"][0]["clientConfig"]["caBundle"] = pem.clone().into();
    });
    Live::of(life)
}

/// Stops the operator, and makes the authority older in the state and in the cluster.
fn let_days_pass(life: &mut Life, days: i64) -> Live {
    life.site.operator.terminate();
    let mut authority = String::new();
    edit_state(&life.site, &life.cluster, |state| {
        authority = age_stored_authority(state, "cni", days);
        let answers = state["charts"]["cni"]["generated"].get_mut("answers");
        if let Some(read_back) = answers.and_then(|it| it.pointer_mut("/0/1/data/crt")) {
            *read_back = BASE64_STANDARD.encode(&authority).into();
        }
    });
    put_authority(life, &authority)
}

fn lose_state(life: &Life) {
    let name = format!("{}-state", life.cluster.addon());
    life.site.kube.delete("Secret", &name);
}

/// Waits until the cluster will work in 200 days, and checks that it is then left alone.
#[track_caller]
fn await_renewal(life: &mut Life, old: &Live) -> Live {
    eventually("a renewed authority", || {
        let live = Live::of(life);
        let works = [&live.authority, &live.bundle].map(|it| trusts(it, &live.leaf, 200));
        (works == [true; 2]).then_some(()).ok_or(live.bundle)
    });
    life.reconcile();
    let (new, before) = (Live::of(life), workload_writes(life));
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(workload_writes(life), before);
    assert!(!trusts(&old.bundle, &old.leaf, 200));
    assert!(trusts(&new.bundle, &old.leaf, 0) && trusts(&new.bundle, &new.leaf, 200));
    assert_eq!(new.password, old.password);
    new
}

fn workload_writes(life: &Life) -> Vec<String> {
    let mut writes = shared_workload().writes();
    writes.retain(|write| write.contains(life.site.name()));
    writes
}

fn warnings(addon: &Value) -> String {
    addon["status"]["warnings"].to_string()
}

#[test]
fn an_authority_is_renewed_in_the_last_third_of_its_life_and_also_after_its_end() {
    for (authority, days) in [(GENERATES, 210), (READS_BACK, 400)] {
        let mut life = Life::new();
        let found = map("found", r#"{{ lookup "v1" "Secret" "HOME" "ca" | empty }}"#);
        let v1 = life.plain("v1", &[("cni", &[&chart(authority, true), &found])]);
        life.install(&v1);
        life.set(&json!({"values": {"cni": {"any": 1}}}));
        life.wait_value("found", "false");
        life.settled();

        let old = let_days_pass(&mut life, days);
        life.site.operator.start();
        let new = await_renewal(&mut life, &old);
        assert_eq!(new.bundle, new.authority);
        assert!(trusts(&new.bundle, &old.leaf, 200));
        assert_eq!(trusts(&old.bundle, &new.leaf, 0), days < 300);
        let addon = life.settled();
        assert!(is_true(&addon, "Healthy") && !warnings(&addon).contains("authority"));
    }
}

#[test]
fn a_kill_at_any_write_of_a_renewal_leaves_a_chain_that_verifies() {
    let (relay, mut life) = (Relay::new(), Life::new());
    let v1 = life.plain("v1", &[("cni", &[&chart(GENERATES, false)])]);
    life.cluster.class = v1.class_name();
    life.cluster.create();
    (life.cluster).write_kubeconfig(&relay.before(&shared_workload().kubeconfig(User::Operator)));
    life.cluster.initialize();
    life.settled();
    for writes in 0..3 {
        let old = let_days_pass(&mut life, 210);
        relay.stop_after(writes, false);
        life.site.operator.start();
        eventually("the write", || {
            relay.has_stopped().then_some(()).ok_or(String::new())
        });
        life.site.operator.kill();
        let between = Live::of(&life);
        assert!(trusts(&between.bundle, &between.leaf, 0));

        relay.go_on();
        life.site.operator.start();
        let new = await_renewal(&mut life, &old);
        assert!([&old.authority, &new.authority].contains(&&between.authority));
        assert!([&old.leaf, &new.leaf].contains(&&between.leaf));
    }
}

#[test]
fn an_adopted_authority_is_renewed_with_the_key_that_the_cluster_has() {
    for authority in [GENERATES, READS_BACK] {
        let mut life = Life::new();
        let v1 = life.plain("v1", &[("cni", &[&chart(authority, true)])]);
        life.install(&v1);
        let key = |life: &Life| life.kube.get("Secret", "ca")["data"]["key"].take();
        let (first_key, old) = (key(&life), let_days_pass(&mut life, 280));
        lose_state(&life);
        life.site.operator.start();
        let new = await_renewal(&mut life, &old);
        assert!(key(&life) == first_key && new.bundle == new.authority);
        assert!(trusts(&old.bundle, &new.leaf, 0) && trusts(&new.bundle, &old.leaf, 200));
    }
}

#[test]
fn an_adopted_authority_without_a_key_is_replaced_and_the_webhook_trusts_both() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[&chart(GENERATES, false)])]);
    life.install(&v1);
    let old = let_days_pass(&mut life, 280);
    lose_state(&life);
    life.site.operator.start();
    let new = await_renewal(&mut life, &old);
    assert_eq!(new.bundle, new.authority + &old.authority);
}

#[test]
fn a_certificate_that_a_release_adds_to_an_adopted_chart_is_trusted() {
    let more = r#"data: {crt: {{ (genSignedCert "more" nil nil 90 $ca).Cert | b64enc }} }"#;
    let more = core("Secret", "more", more);
    for stores_key in [true, false] {
        let (mut life, chart) = (Life::new(), chart(GENERATES, stores_key));
        let v1 = life.plain("v1", &[("cni", &[&chart])]);
        let v2 = life.plain("v2", &[("cni", &[&chart, &more])]);
        life.install(&v1);
        let old = Live::of(&life);
        life.site.operator.terminate();
        lose_state(&life);
        life.site.operator.start();
        life.reconcile();
        assert_eq!(Live::of(&life).leaf, old.leaf);

        life.upgrade(&v2);
        let new = Live::of(&life);
        let added = decoded(&life.kube.get("Secret", "more")["data"]["crt"]);
        for leaf in [&old.leaf, &new.leaf, &added] {
            assert!(trusts(&new.bundle, leaf, 0));
        }
        assert_eq!(new.authority == old.authority, stores_key);
    }
}

#[test]
fn a_chart_that_waits_for_its_upgrade_has_its_authority_renewed_and_nothing_else() {
    let mut life = Life::new();
    let objects = [&*chart(GENERATES, true), &map("pods", "{{ .Values.pods }}")];
    let v1 = life.plain("v1", &[("cni", &objects)]);
    let stuck = "BeforeClusterUpgrade: [{name: cni, action: apply, waitForPreCondition: {conditions: 1 > 2}}]";
    let v2 = life.release("v2", Some(stuck), &[("cni", &objects)]);
    life.install(&v1);
    let pods = life.kube.get("ConfigMap", "pods");
    life.move_to(&v2);
    life.not_ready(&["1 > 2"]);
    let network = json!({"spec": {"clusterNetwork": {"pods": {"cidrBlocks": ["10.99.0.0/16"]}}}});
    (life.site.kube).patch("Cluster", &life.cluster.name, &network);

    let old = let_days_pass(&mut life, 210);
    life.site.operator.start();
    let new = await_renewal(&mut life, &old);
    assert!(trusts(&old.bundle, &new.leaf, 0));
    assert_eq!(life.kube.get("ConfigMap", "pods"), pods);
}

#[test]
fn an_authority_from_the_values_is_warned_of_and_makes_the_cluster_unhealthy_at_its_end() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[&chart(READS_BACK, true)])]);
    life.install(&v1);
    let data = life.kube.get("Secret", "ca")["data"].take();
    let give = |days| {
        let authority = aged(&decoded(&data["crt"]), &decoded(&data["key"]), days);
        let values = json!({"crt": BASE64_STANDARD.encode(&authority), "key": data["key"]});
        life.set(&json!({"values": {"cni": values}}));
        authority
    };

    let given = give(250);
    let addon = life.wait_until(|addon| warnings(addon).contains("expires at"));
    assert!(warnings(&addon).contains("given in the values") && is_true(&addon, "Healthy"));
    assert_eq!(Live::of(&life).bundle, given);

    let given = give(301);
    life.is_false(
        "Healthy",
        &["chart cni", "expired at", "given in the values"],
    );
    assert_eq!(Live::of(&life).bundle, given);

    give(1);
    life.wait_until(|addon| is_true(addon, "Healthy") && !warnings(addon).contains("authority"));
}
