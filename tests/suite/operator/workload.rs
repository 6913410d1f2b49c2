//! Applying addon charts to a workload cluster.

use std::net::TcpListener;

use serde_json::json;

use super::{NONE, config_map, provision, provision_ready, reason, resources, workload};
use crate::support::api_server::{ApiServer, Request, User};
use crate::support::kube::{items, text};
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;
use crate::support::status::is_ready;
use crate::support::wait::eventually;

/// A stack whose `network` chart, the first of two, has one more template.
fn network_with(template: impl Into<Vec<u8>>) -> Stack {
    Stack::multi_stage().with("cluster-addon/network/templates/extra.yaml", template)
}

#[test]
fn an_api_service_without_a_backend_stops_nothing_else() {
    let server = ApiServer::start();
    let kube = server.kube("kube-system");
    let api_service = |group: &str| {
        json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": format!("v1.{group}")},
            "spec": {
                "group": group,
                "version": "v1",
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
                "service": {"namespace": "kube-system", "name": "nobody"},
            },
        })
    };
    kube.apply(&api_service("packages.example.org"));
    kube.wait_until("APIService", "v1.packages.example.org", |service| {
        service["status"]["conditions"][0]["reason"] == "ServiceNotFound"
    });
    assert!(kube.get_path("/apis/packages.example.org/v1").is_err());
    let site = Site::start();
    let stack = network_with(api_service("metrics.example.org").to_string());
    site.install(&stack);
    let cluster = site.cluster(&stack);
    cluster.provision(&server);

    site.wait_ready(ADDON, &cluster.addon());
    let words = ["APIService v1.metrics.example.org", "ServiceNotFound"];
    assert!(is_ready(&site.wait_false(
        ADDON,
        &cluster.addon(),
        "Healthy",
        &words
    )));
    kube.get("APIService", "v1.metrics.example.org");
    kube.get("DaemonSet", &cluster.object_name("network"));
    kube.get("StorageClass", &cluster.object_name("disks"));
}

#[test]
fn identity_is_group_kind_namespace_by_scope_and_name() {
    let site = Site::start();
    let name = site.name();
    let stack = network_with(format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: {name}}}}}
---
{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}, namespace: stray}}}}
---
apiVersion: v1
kind: List
items:
  - {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}
  - {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}}}}}"
    ));
    let cluster = provision_ready(&site, &stack);

    let mut listed = resources(&site.kube.get(ADDON, &cluster.addon()));
    listed.retain(|entry| entry.ends_with(name));
    let expected = [
        ("ClusterRole", ""),
        ("ConfigMap", "kube-system"),
        ("ConfigMap", name),
        ("Namespace", ""),
        ("ServiceAccount", "kube-system"),
    ];
    assert_eq!(
        listed,
        expected.map(|(kind, namespace)| format!("{kind} {namespace}/{name}"))
    );
    for (kind, namespace) in expected {
        workload().in_namespace(namespace).get(kind, name);
    }
}

#[test]
fn a_crd_is_served_before_its_objects_in_the_same_chart_or_the_next() {
    let site = Site::start();
    let group = format!("{}.example.org", site.name());
    let crd = |kind| any_fields_crd(&group, "v1", kind).to_string();
    let object = |kind: &str, name: &str| {
        format!("{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: {name}}}}}\n---\n")
    };
    let stack = network_with(object("Route", "same") + &object("Peer", "same") + &crd("Peer"))
        .with("cluster-addon/network/crds/route.yaml", crd("Route"))
        .with(
            "cluster-addon/storage/templates/extra.yaml",
            object("Route", "next"),
        );
    provision_ready(&site, &stack);

    assert_eq!(workload().names("Route"), ["next", "same"]);
    assert_eq!(workload().names("Peer"), ["same"]);
    assert!(
        site.kube
            .list("Event")
            .iter()
            .all(|event| event["type"] == "Normal")
    );
}

#[test]
fn capabilities_and_lookup_answer_from_the_workload_cluster() {
    let site = Site::start();
    let name = site.name();
    let settings = |value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"from": value}});
    workload()
        .create_namespace(name)
        .apply(&settings("workload"));
    site.kube.apply(&settings("management"));
    let group = format!("{name}.example.org");
    workload().install(&[any_fields_crd(&group, "v1", "Probe")]);
    let answers = r#"data:
  kind: {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" | quote }}
  custom: {{ .Capabilities.APIVersions.Has (printf "%s.example.org/v1" $name) | quote }}
  management: {{ .Capabilities.APIVersions.Has "clusterstack.x-k8s.io/v1alpha1" | quote }}
  removed: {{ .Capabilities.APIVersions.Has "policy/v1beta1" | quote }}
  version: {{ .Capabilities.KubeVersion.Version }}
  found: {{ (lookup "v1" "ConfigMap" $name $name).data.from }}
  listed: {{ (lookup "v1" "ConfigMap" $name "").items | len | quote }}
  absent: {{ lookup "v1" "ConfigMap" $name "absent" | toJson | quote }}"#;
    let header = config_map("{{ $name := .Values.clusterName }}{{ $name }}-answers");
    let stack = network_with(header + answers);
    site.install(&stack);
    let mut cluster = site.cluster(&stack);
    cluster.version = "v1.34.77".to_owned();
    cluster.provision(shared_workload());

    site.wait_ready(ADDON, &cluster.addon());
    assert_eq!(
        workload().get("ConfigMap", &cluster.object_name("answers"))["data"],
        json!({
            "kind": "true", "custom": "true", "management": "false", "removed": "false",
            "version": "v1.34.77", "found": "workload", "listed": "1", "absent": "{}",
        })
    );
}

#[test]
fn charts_are_applied_in_order_and_none_waits_for_a_pod() {
    let site = Site::start();
    let order = ["cni", "metrics-server", "csi", "ccm"];
    let steps = order.map(|name| json!({"name": name, "action": "apply"}));
    let stages = json!({
        "apiVersion": "clusteraddonconfig.x-k8s.io/v1alpha1",
        "clusterAddonVersion": "clusteraddons.clusterstack.x-k8s.io/v1alpha1",
        "addonStages": {"AfterControlPlaneInitialized": steps},
    });
    let mut stack = Stack::multi_stage().with("clusteraddon.yaml", stages.to_string());
    for chart in order {
        for (path, content) in stack.folder("cluster-addon/network") {
            let content = String::from_utf8(content)
                .unwrap()
                .replace("}}-network", &format!("}}}}-{chart}"));
            stack = stack.with(&format!("cluster-addon/{chart}/{path}"), content);
        }
    }
    let cluster = provision_ready(&site, &stack);

    let mut written: Vec<_> = (shared_workload().requests().into_iter())
        .filter(Request::is_write)
        .filter_map(|request| {
            (order.into_iter()).find(|chart| request.uri.contains(&cluster.object_name(chart)))
        })
        .collect();
    written.dedup();
    assert_eq!(written, order);
    assert_eq!(workload().names("Pod"), NONE);
    assert_eq!(
        site.kube.get(ADDON, &cluster.addon())["status"]["stages"],
        json!(order.map(|name| json!({"stage": "AfterControlPlaneInitialized", "name": name, "action": "apply", "phase": "done"})))
    );
}

#[test]
fn a_chart_whose_kube_version_excludes_the_cluster_is_not_applied() {
    let site = Site::start();
    let chart = "cluster-addon/storage/Chart.yaml";
    let stack = Stack::multi_stage().replace(chart, "name:", "kubeVersion: '<1.34.5'\nname:");
    site.install(&stack);
    let mut cluster = site.cluster(&stack);
    cluster.version = "v1.34.8".to_owned();
    cluster.provision(shared_workload());

    site.wait_not_ready(ADDON, &cluster.addon(), &["storage", "<1.34.5", "1.34.8"]);
    assert_eq!(
        workload().find("StorageClass", &cluster.object_name("disks")),
        None
    );
}

#[test]
fn one_rejected_object_is_listed_and_the_rest_of_its_chart_is_applied() {
    let site = Site::start();
    let rejected = format!("{}-bad", site.name());
    let stack = network_with(config_map(&rejected) + "data: {'not a key': x}");
    let cluster = provision(&site, &stack);

    let addon = site.wait_not_ready(ADDON, &cluster.addon(), &[&rejected, "not a key"]);
    assert_eq!(reason(&addon, "Ready"), "ObjectRejected");
    let mut failed = items(&addon["status"]["resources"]).to_vec();
    failed.retain(|entry| entry["status"] != "synced");
    assert_eq!(failed.len(), 1, "{failed:?}");
    assert_eq!(failed[0]["name"], rejected);
    assert!(text(&failed[0]["error"]).contains("not a key"));
    for kind in ["ConfigMap", "Secret", "DaemonSet"] {
        workload().get(kind, &cluster.object_name("network"));
    }
}

#[test]
fn a_workload_cluster_that_never_answers_holds_up_no_other() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut kubeconfig = shared_workload().kubeconfig(User::Operator);
    let address = silent.local_addr().unwrap();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{address}"));
    let mut dead = site.cluster(&stack);
    dead.name += "-dead";
    dead.create();
    dead.write_kubeconfig(&kubeconfig);
    dead.initialize();
    silent.set_nonblocking(true).unwrap();
    let connection = eventually("the operator to call", || {
        silent.accept().map_err(|error| error.to_string())
    });

    provision_ready(&site, &stack);
    assert!(!is_ready(&site.kube.get(ADDON, &dead.addon())));
    drop((silent, connection));
    site.wait_false(
        ADDON,
        &dead.addon(),
        "ClusterReady",
        &[&address.to_string()],
    );
}
