//! Real releases, on the real CRDs of Cluster API and its providers.

use serde_json::{Value, json};

use super::{CLASS, NONE, decoded, force_addon_reconcile, reason};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::kube::{items, text};
use crate::support::real::RealRelease;
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::status::is_true;
use crate::support::{operator, path_from, required_corpus};

/// Its class needs a version of the OpenStack provider's API that is no longer served.
const OUTDATED: &str = "openstack-scs-1-27-v3";
const WITH_CILIUM: &str = "openstack-scs-1-32-v2";

fn subscribe(release: &RealRelease) -> Site {
    println!("{}", release.tag);
    let mut site = release.site();
    site.operator.start();
    site.kube.apply(&release.cluster_stack());
    site
}

/// Takes a release all the way to a new workload cluster, and checks that its objects are there.
fn install(release: &RealRelease, workload: &ApiServer) -> (Site, Cluster, Value) {
    let site = subscribe(release);
    site.wait_ready(STACK, "real");
    assert_eq!(site.kube.names(CLASS), [release.class_name()]);
    let cluster = release.cluster(&site);
    cluster.provision(workload);

    let addon = site.wait_ready(ADDON, &cluster.addon());
    assert_eq!(addon["status"]["warnings"], Value::Null);
    for entry in items(&addon["status"]["resources"]) {
        let kube = workload.kube(entry["namespace"].as_str().unwrap_or_default());
        kube.get(text(&entry["kind"]), text(&entry["name"]));
    }
    let deployments = workload.kube("kube-system").names("Deployment");
    assert!(
        deployments
            .iter()
            .any(|name| name.ends_with("metrics-server"))
    );
    (site, cluster, addon)
}

/// The releases are split over two tests only so that they run side by side.
fn install_every_other(first: usize) {
    let corpus = required_corpus();
    let mut releases = RealRelease::all(&corpus);
    releases.retain(|release| release.tag != OUTDATED);
    assert!(releases.iter().any(|release| release.tag == WITH_CILIUM));
    for release in releases.iter().skip(first).step_by(2) {
        let workload = ApiServer::audited();
        let (mut site, cluster, addon) = install(release, &workload);
        let before = workload.writes().len();
        site.reconcile(ADDON, &cluster.addon());
        site.operator.restart();
        site.reconcile(ADDON, &cluster.addon());
        assert_eq!(workload.writes()[before..], NONE);
        assert!(is_true(&site.wait_ready(ADDON, &cluster.addon()), "InSync"));
        if release.tag == WITH_CILIUM {
            assert_eq!(items(&addon["status"]["resources"]).len(), 53);
            assert_cilium_keeps_its_certificates(&site, &cluster, &workload);
        }
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn every_even_release_installs_its_addons_and_then_leaves_them_alone() {
    install_every_other(0);
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn every_odd_release_installs_its_addons_and_then_leaves_them_alone() {
    install_every_other(1);
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_outdated_release_names_the_api_that_it_lacks() {
    let corpus = required_corpus();
    let site = subscribe(&RealRelease::read(&corpus, format!("releases/{OUTDATED}")));
    let words = [
        "infrastructure.cluster.x-k8s.io/v1alpha7",
        "OpenStackClusterTemplate",
    ];
    assert_eq!(
        reason(&site.wait_not_ready(RELEASE, OUTDATED, &words), "Ready"),
        "ApiMissing"
    );
    assert_eq!(site.kube.names(CLASS), NONE);
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_broken_release_names_the_expected_and_the_found_asset() {
    let corpus = required_corpus();
    let release = RealRelease::read(&corpus, "broken/openstack-scs2-1-34-v2");
    let words = [
        "openstack-scs2-1-34-cluster-class-v2.tgz",
        "openstack-scs2-1-33-cluster-class-v2.tgz",
    ];
    subscribe(&release).wait_not_ready(RELEASE, &release.tag, &words);
}

/// The release's first install has left its certificates on the cluster, and a repair keeps them.
fn assert_cilium_keeps_its_certificates(site: &Site, cluster: &Cluster, server: &ApiServer) {
    let workload = server.kube("kube-system");
    let secrets = || ["cilium-ca", "hubble-server-certs"].map(|name| workload.get("Secret", name));
    let (first, earlier) = (secrets(), server.writes().len());
    assert!(decoded(&first[0]["data"]["ca.crt"]).starts_with("-----BEGIN CERTIFICATE-----"));
    assert_eq!(first[1]["data"]["ca.crt"], first[0]["data"]["ca.crt"]);

    force_addon_reconcile(site, cluster, &workload, "cilium-config");
    site.reconcile(ADDON, &cluster.addon());
    assert!(secrets() == first, "Cilium's Secrets have changed");
    let mut writes = server.writes().split_off(earlier);
    writes.retain(|write| !write.contains("/cilium-config"));
    assert_eq!(writes, NONE);
}

#[test]
#[ignore = "needs CORPUS_DIR and EARLIER_BIN; `make test-upgrade` runs it"]
fn the_upgrade_from_an_earlier_operator_restarts_no_pod_and_replaces_no_key() {
    let earlier = path_from("EARLIER_BIN").expect("this test needs EARLIER_BIN");
    let mut releases = RealRelease::all(&required_corpus());
    releases.retain(|release| release.tag != OUTDATED);
    for release in releases {
        let (server, mut site) = (ApiServer::start(), release.site());
        site.operator.program.clone_from(&earlier);
        site.operator.start();
        site.kube.apply(&release.cluster_stack());
        let cluster = release.cluster(&site);
        cluster.provision(&server);
        site.wait_ready(ADDON, &cluster.addon());
        site.operator.terminate();
        let everywhere = server.kube("");
        let pods_and_keys = || {
            let kinds = ["DaemonSet", "Deployment", "StatefulSet", "Secret"];
            let objects = kinds.into_iter().flat_map(|kind| everywhere.list(kind));
            let part = |it: Value| json!([it["metadata"]["uid"], it["spec"], it["data"]]);
            objects.map(part).collect::<Vec<_>>()
        };
        let before = pods_and_keys();

        site.operator.program = operator::binary();
        site.operator.start();
        site.reconcile(ADDON, &cluster.addon());
        assert!(is_true(&site.wait_ready(ADDON, &cluster.addon()), "InSync"));
        assert!(pods_and_keys() == before, "{}", release.tag);
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_generated_cluster_of_every_release_is_stored_whole() {
    for release in RealRelease::all(&required_corpus()) {
        let site = release.site();
        let cluster = release.generate_cluster(&site);
        assert!(text(&cluster["apiVersion"]).ends_with(release.cluster_api().version()));
        let stored = site.kube.apply(&cluster);
        assert_eq!(stored["spec"], cluster["spec"], "{}", release.tag);
    }
}
