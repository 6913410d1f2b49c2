//! Which objects a stack or a ClusterAddon may take from a Cluster's namespace.

use serde_json::json;

use super::{await_token, copy, moves, secret, set_overrides, token, token_from, write_token};
use crate::operator::life::{Life, map};
use crate::operator::{NONE, reason};
use crate::support::cluster::Cluster;
use crate::support::kube::Kube;
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::site::{ADDON, Site};
use crate::support::status::{false_condition_message, is_ready};

fn share(kube: &Kube, kind: &str, name: &str, value: &str) {
    let labels = json!({"clusterstack.x-k8s.io/share-with-addons": value});
    kube.patch(kind, name, &json!({"metadata": {"labels": labels}}));
}

#[test]
fn a_stack_of_another_namespace_gets_only_what_is_labelled() {
    let mut site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    site.operator.remove_flag("--namespace").start();
    let mut life = Life::on(shared_workload(), site);
    let all = map("all", "{{ .Values.zone }} {{ (.Values.cloud).token }}");
    let v1 = life.plain("v1", &[("cni", &[&all])]);
    let zone = json!({"chart": "cni", "kind": "ConfigMap", "name": "zone", "key": "zone", "targetPath": "zone", "optional": true});
    let overrides =
        json!([{"secrets": [copy("cloud", "cloud")], "valuesFrom": [zone, token_from("values")]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides);

    let tenant = life.site.kube.create_namespace("tenant");
    for name in ["cloud", "values", "own"] {
        write_token(&life.site.kube, name, "of-the-stack");
        write_token(&tenant, name, name);
    }
    tenant.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "zone"}, "data": {"zone": "north"}}));
    share(&tenant, "Secret", "cloud", "false");
    let mut cluster = Cluster::new(
        &tenant,
        ClusterApi::V1beta2,
        life.site.name(),
        &v1.class_name(),
    );
    cluster.class_namespace = Some(life.site.name().into());
    cluster.provision(shared_workload());
    let await_refusal = |object: &str| {
        tenant.wait_until(ADDON, &cluster.addon(), |it| {
            let message = false_condition_message(it, "Ready").unwrap_or_default();
            message.contains(object)
                && message.contains("share-with-addons=true")
                && reason(it, "Ready") == "NotShared"
        })
    };

    await_refusal("Secret cloud");
    assert_eq!(life.kube.names("Secret"), NONE);
    for (kind, name) in [
        ("Secret", "cloud"),
        ("ConfigMap", "zone"),
        ("Secret", "values"),
    ] {
        await_refusal(&format!("{kind} {name}"));
        assert!(!moves(&tenant.get(kind, name)));
        assert_eq!(life.kube.names("ConfigMap"), NONE);
        share(&tenant, kind, name, "true");
        tenant.wait_until(kind, name, moves);
    }
    await_token(&life.kube, "cloud", "cloud");
    life.wait_value("all", &format!("north {}", token("values")));

    // The ClusterAddon is the tenant's own, so what it names needs no label.
    let own = json!({"spec": {"secrets": [copy("own", "own")]}});
    tenant.patch(ADDON, &cluster.addon(), &own);
    await_token(&life.kube, "own", "own");
    tenant.wait_until(ADDON, &cluster.addon(), is_ready);

    share(&tenant, "Secret", "cloud", "no");
    write_token(&tenant, "cloud", "withheld");
    await_refusal("Secret cloud");
    write_token(&tenant, "own", "later");
    await_token(&life.kube, "own", "later");
    await_token(&life.kube, "cloud", "cloud");
}

#[test]
fn the_keys_of_clusters_need_the_label_and_the_operators_state_is_never_given() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[("cni", &[&map("all", "{{ (.Values.cloud).token }}")])],
    );
    life.install(&v1);
    let kube = &life.site.kube;
    let mut account = secret("account", &json!({"token": token("account")}));
    account["type"] = "kubernetes.io/service-account-token".into();
    account["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": "admin"});
    kube.apply(&account);
    let state = format!("{}-state", life.cluster.addon());
    for name in [&*state, "account"] {
        share(kube, "Secret", name, "true");
        life.set(&json!({"secrets": [copy(name, "copy")]}));
        life.not_ready(&[name, "is never given to addons"]);
    }
    assert!(!moves(&kube.get("Secret", "account")));

    let kubeconfig = life.cluster.object_name("kubeconfig");
    let mut value = token_from(&kubeconfig);
    value["key"] = "value".into();
    life.set(&json!({"secrets": null, "valuesFrom": [value]}));
    life.not_ready(&["spec.valuesFrom[0] has the type cluster.x-k8s.io/secret"]);
    life.set(&json!({"secrets": [copy(&kubeconfig, "copy")], "valuesFrom": null}));
    life.not_ready(&["spec.secrets[0] has the type cluster.x-k8s.io/secret"]);
    assert_eq!(life.kube.names("Secret"), NONE);
    assert_eq!(life.kube.get("ConfigMap", "all")["data"]["value"], "");
    share(kube, "Secret", &kubeconfig, "true");
    life.kube.wait_for("Secret", "copy");
}

#[test]
fn a_cluster_addon_takes_a_map_of_values_from_a_secret_of_cluster_apis_type() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[&map("all", "{{ .Values.zone }}")])]);
    life.install(&v1);
    let mut values = secret("values", &json!({"values.yaml": "zone: north"}));
    values["type"] = "cluster.x-k8s.io/secret".into();
    life.site.kube.apply(&values);
    let from = json!({"valuesFrom": [{"chart": "cni", "kind": "Secret", "name": "values"}]});

    set_overrides(&life.site, (&v1.name, &v1), &json!([from]));
    life.not_ready(&["of the stack has the type cluster.x-k8s.io/secret"]);
    assert!(!moves(&life.site.kube.get("Secret", "values")));
    set_overrides(&life.site, (&v1.name, &v1), &json!(null));
    life.set(&from);
    life.wait_value("all", "north");
    life.site.kube.wait_until("Secret", "values", moves);
}
