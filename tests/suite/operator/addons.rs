//! Which Clusters get addons, when, and with which values.

use serde_json::{Value, json};

use super::{
    CLASS, config_map, decoded, force_addon_reconcile, provision_ready, resources, workload,
};
use crate::support::api_server::User;
use crate::support::cluster::Cluster;
use crate::support::management::{ClusterApi, Management, any_fields_crd, shared_workload};
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::{is_ready, is_true};

const BOTH: [ClusterApi; 2] = [ClusterApi::V1beta1, ClusterApi::V1beta2];

fn written_for(cluster_api: ClusterApi, stack: Stack) -> Stack {
    match cluster_api {
        ClusterApi::V1beta1 => stack.v1beta1(),
        ClusterApi::V1beta2 => stack,
    }
}

#[test]
fn both_forms_install_for_clusters_of_both_api_versions() {
    for cluster_api in BOTH {
        for (stack, mtu) in [
            (Stack::single_chart(), "1450"),
            (Stack::multi_stage(), "1500"),
        ] {
            let site = Site::start_on(Management::shared(cluster_api));
            let stack = written_for(cluster_api, stack);
            let cluster = provision_ready(&site, &stack);

            let name = cluster.object_name("network");
            let expected = json!({
                "apiServer": "https://api.example.org:6443",
                "podRange": "192.168.0.0/16",
                "mtu": mtu,
            });
            assert_eq!(workload().get("ConfigMap", &name)["data"], expected);
            let agent = workload().get("DaemonSet", &name);
            for metadata in [&agent["metadata"], &agent["spec"]["template"]["metadata"]] {
                assert_eq!(
                    metadata["labels"]["clusterstack.x-k8s.io/instance"],
                    "owned"
                );
            }
            let disks = workload().find("StorageClass", &cluster.object_name("disks"));
            assert_eq!(
                disks.map(|disks| disks["parameters"]["region"].clone()),
                (stack.name == "staged").then(|| json!("north"))
            );

            let addon = site.kube.wait_until(ADDON, &cluster.addon(), |addon| {
                is_ready(addon) && addon["spec"]["clusterStack"] == stack.class_name()
            });
            assert_eq!(addon["spec"]["version"], "v1");
            assert!(is_true(&addon, "ClusterReady") && is_true(&addon, "HelmChartApplied"));
            assert_eq!(
                addon["metadata"]["ownerReferences"][0]["uid"],
                site.kube.get("Cluster", &cluster.name)["metadata"]["uid"]
            );
        }
    }
}

#[test]
fn addons_wait_for_the_release_the_control_plane_and_the_kubeconfig() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    let cluster = site.cluster(&stack);
    cluster.create();
    site.install(&stack);
    site.wait_not_ready(ADDON, &cluster.addon(), &["control plane", "initialized"]);

    cluster.initialize();
    site.wait_not_ready(
        ADDON,
        &cluster.addon(),
        &[&cluster.object_name("kubeconfig")],
    );

    cluster.write_kubeconfig(&shared_workload().kubeconfig(User::Operator));
    site.wait_ready(ADDON, &cluster.addon());
}

#[test]
fn a_cluster_that_is_not_ours_is_left_alone() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    let foreign = [
        ("plain", ""),
        ("quick", "quick-start"),
        ("alike", "demo-staged-1-34-v7"),
    ]
    .map(|(name, class)| {
        let cluster = Cluster::new(&site.kube, ClusterApi::V1beta2, name, class);
        cluster.provision(shared_workload());
        if class.is_empty() {
            let no_topology = json!({"spec": {"topology": null}});
            site.kube.patch("Cluster", name, &no_topology);
        }
        (name, site.kube.get("Cluster", name))
    });
    // The operator has met the others by the time it is done with this one.
    let ours = provision_ready(&site, &stack);

    assert_eq!(site.kube.names(ADDON), [ours.addon()]);
    assert_eq!(site.kube.names(RELEASE), [stack.tag()]);
    let requests = site.requests();
    for (name, before) in foreign {
        assert_eq!(site.kube.get("Cluster", name), before);
        let mut about_it = requests.iter().filter(|request| request.uri.contains(name));
        assert!(about_it.all(|request| !request.is_write() && !request.uri.contains("/secrets/")));
    }
}

#[test]
fn a_class_in_another_namespace_is_resolved_there_and_counts_as_used() {
    for cluster_api in BOTH {
        let mut site = Site::prepare(Management::fresh(cluster_api));
        site.operator.remove_flag("--namespace").start();
        let release = |version| written_for(cluster_api, Stack::multi_stage().version(version));
        let (v1, v2) = (release("v1"), release("v2"));
        site.install(&v1);
        let tenant = site.kube.create_namespace("tenant");
        let mut cluster = Cluster::new(&tenant, cluster_api, site.name(), &v1.class_name());
        cluster.class_namespace = Some(site.name().to_owned());
        cluster.provision(shared_workload());
        tenant.wait_until(ADDON, &cluster.addon(), is_ready);
        workload().get("DaemonSet", &cluster.object_name("network"));

        site.install(&v2);
        site.kube.wait_until(STACK, &v1.name, |stack| {
            is_ready(stack) && stack["status"]["usableVersions"] == "v1, v2"
        });
        assert_eq!(site.kube.names(CLASS), [v1.class_name(), v2.class_name()]);

        tenant.delete("Cluster", &cluster.name);
        site.kube.wait_gone(RELEASE, &v1.tag());
    }
}

#[test]
fn any_provider_control_plane_and_distribution_works_unchanged() {
    for cluster_api in BOTH {
        let site = Site::start_on(Management::shared(cluster_api));
        let group = format!("{}.example.org", site.name());
        let mut crd = any_fields_crd(&group, "v3", "NestedControlPlane");
        crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta1": "v3"});
        site.kube.install(&[crd]);
        let facts = config_map("{{ .Values.clusterName }}-facts")
            + "data:\n  version: {{ .Capabilities.KubeVersion.Version }}\n  host: {{ .Values.host }}";
        let mut stack = written_for(cluster_api, Stack::multi_stage())
            .with("cluster-addon/storage/templates/facts.yaml", facts)
            .replace(
                "cluster-addon/storage/Chart.yaml",
                "name:",
                "kubeVersion: '>=1.34.0-0'\nname:",
            )
            .replace(
                "cluster-addon/storage/overwrite.yaml",
                "region:",
                "host: {{ .ControlPlane.spec.hostCluster }}\nregion:",
            );
        stack.provider = "agent".to_owned();
        site.install(&stack);

        let mut cluster = site.cluster(&stack);
        cluster.version = "v1.34.4+rke2r1".to_owned();
        cluster.control_plane = json!({
            "apiVersion": format!("{group}/v3"),
            "kind": "NestedControlPlane",
            "spec": {"hostCluster": "basement"},
        });
        cluster.provision(shared_workload());
        site.wait_ready(ADDON, &cluster.addon());
        assert_eq!(
            workload().get("ConfigMap", &cluster.object_name("facts"))["data"],
            json!({"version": "v1.34.4+rke2r1", "host": "basement"})
        );
    }
}

#[test]
fn a_key_that_a_values_template_misses_gives_a_warning() {
    let site = Site::start();
    let template = "cluster-addon/storage/overwrite.yaml";
    let stack = Stack::multi_stage().replace(template, "spec.region", "spec.zone");
    let cluster = provision_ready(&site, &stack);

    let warnings = site.kube.get(ADDON, &cluster.addon())["status"]["warnings"].to_string();
    assert!(warnings.contains(".InfraCluster.spec.zone"), "{warnings}");
    workload().get("StorageClass", &cluster.object_name("disks"));
}

#[test]
fn generated_values_stay_with_their_cluster_through_reconciles_and_restarts() {
    let mut site = Site::start();
    let certificate = r#"{{- $ca := genCA "network" 365 }}
{{- $cert := genSignedCert "agent" nil (list "agent.example.org") 30 $ca }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Values.clusterName }}-tls
data:
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}"#;
    let stack = Stack::multi_stage().with("cluster-addon/network/templates/tls.yaml", certificate);
    let cluster = provision_ready(&site, &stack);
    let generated = |cluster: &Cluster| -> [Value; 2] {
        ["network", "tls"]
            .map(|suffix| workload().get("Secret", &cluster.object_name(suffix))["data"].clone())
    };
    let first = generated(&cluster);
    assert!(decoded(&first[1]["ca.crt"]).starts_with("-----BEGIN CERTIFICATE-----"));

    let settings = cluster.object_name("network");
    force_addon_reconcile(&site, &cluster, &workload(), &settings);
    assert_eq!(generated(&cluster), first);
    site.operator.restart();
    // Even a Secret that is gone comes back with the same content.
    workload().delete("Secret", &cluster.object_name("tls"));
    force_addon_reconcile(&site, &cluster, &workload(), &settings);
    workload().wait_for("Secret", &cluster.object_name("tls"));
    assert_eq!(generated(&cluster), first);

    let mut other = site.cluster(&stack);
    other.name += "-other";
    other.provision(shared_workload());
    site.wait_ready(ADDON, &other.addon());
    let [key, tls] = generated(&other);
    assert_ne!(key["key"], first[0]["key"]);
    assert_ne!(tls["ca.crt"], first[1]["ca.crt"]);
}

#[test]
fn a_cluster_addon_that_the_user_wrote_beforehand_is_adopted() {
    let site = Site::start();
    let stack = Stack::single_chart();
    let cluster = site.cluster(&stack);
    let written = site.kube.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": ADDON,
        "metadata": {"name": cluster.addon()},
        "spec": {"clusterRef": {"kind": "Cluster", "name": cluster.name}},
    }));
    provision_ready(&site, &stack);

    let addon = site.kube.get(ADDON, &cluster.addon());
    assert_eq!(addon["metadata"]["uid"], written["metadata"]["uid"]);
    assert_eq!(
        addon["metadata"]["ownerReferences"][0]["name"],
        cluster.name
    );
    assert_eq!(resources(&addon).len(), 3);
}

#[test]
fn a_finished_delete_step_is_neither_repeated_nor_undone() {
    let site = Site::start();
    let stages = "addonStages:
  AfterControlPlaneInitialized:
    - {name: storage, action: apply}
    - {name: network, action: delete}
    - {name: network, action: apply}
    - {name: storage, action: delete}
";
    let stack = Stack::multi_stage().with("clusteraddon.yaml", stages);
    let cluster = provision_ready(&site, &stack);
    let name = cluster.object_name("network");
    let agent = workload().get("DaemonSet", &name);

    force_addon_reconcile(&site, &cluster, &workload(), &name);
    assert_eq!(workload().get("DaemonSet", &name), agent);
    assert_eq!(
        workload().find("StorageClass", &cluster.object_name("disks")),
        None
    );
}
