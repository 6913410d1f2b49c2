//! A cluster's life on real releases.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::certificates::{age_stored_authority, trusts};
use super::{edit_state, settled};
use crate::operator::decoded;
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::kube::{Kube, items, text};
use crate::support::real::RealRelease;
use crate::support::required_corpus;
use crate::support::site::{ADDON, RELEASE, Site};

const PATH: [&str; 4] = ["1-30-v1", "1-30-v3", "1-31-v2", "1-32-v2"];
const PROTECTED: [&str; 3] = [
    "Namespace",
    "CustomResourceDefinition",
    "PersistentVolumeClaim",
];

/// Every object with our label, of any kind that `kinds` has ever been given.
fn ours(server: &ApiServer, addon: &Value, kinds: &mut Vec<String>) -> BTreeMap<String, Value> {
    kinds.extend(
        items(&addon["status"]["resources"])
            .iter()
            .map(|entry| text(&entry["kind"]).to_owned()),
    );
    kinds.sort();
    kinds.dedup();
    let mut objects = BTreeMap::new();
    for kind in kinds
        .iter()
        .filter(|kind| !PROTECTED.contains(&kind.as_str()))
    {
        for object in server.kube("").list(kind) {
            let metadata = &object["metadata"];
            if metadata["labels"]["clusterstack.x-k8s.io/instance"] == "owned" {
                objects.insert(
                    format!("{kind} {} {}", metadata["namespace"], metadata["name"]),
                    object,
                );
            }
        }
    }
    objects
}

/// An object without what its server has filled in for itself, and without generated values.
fn comparable(name: &str, object: &Value) -> Value {
    let mut object = object.clone();
    let mut metadata = object["metadata"].take();
    let mut annotations = metadata["annotations"]
        .take()
        .as_object()
        .cloned()
        .unwrap_or_default();
    annotations.remove("deprecated.daemonset.template.generation");
    object["metadata"] = json!({"labels": metadata["labels"], "annotations": annotations});
    object["status"] = Value::Null;
    if name.starts_with("Service ") && object["spec"]["clusterIP"] != "None" {
        (object["spec"]["clusterIP"], object["spec"]["clusterIPs"]) = (Value::Null, Value::Null);
    }
    if name.starts_with("Secret ") {
        let values = object["data"]
            .as_object_mut()
            .into_iter()
            .flat_map(|data| data.values_mut());
        values
            .filter(|value| decoded(value).starts_with("-----BEGIN"))
            .for_each(|value| *value = "generated".into());
    }
    object
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn each_step_of_the_real_path_ends_as_a_fresh_install_does_and_certificates_last_until_renewed() {
    let corpus = required_corpus();
    let releases =
        PATH.map(|step| RealRelease::read(&corpus, format!("releases/openstack-scs-{step}")));
    let mut site = releases[0].site();
    site.operator.start();
    let (server, mut cluster) = (ApiServer::start(), releases[0].cluster(&site));
    let (mut kinds, mut previous) = (Vec::new(), BTreeMap::<String, Value>::new());
    let certificates = |server: &ApiServer| {
        ["cilium-ca", "hubble-server-certs"]
            .map(|name| server.kube("kube-system").get("Secret", name)["data"].clone())
    };
    let mut kept = [Value::Null, Value::Null];

    for (step, release) in releases.iter().enumerate() {
        println!("{}", release.tag);
        if step > 0 {
            release.publish(&site);
        }
        let mut stack = release.cluster_stack();
        stack["metadata"]["name"] = release.tag.as_str().into();
        site.kube.apply(&stack);
        site.wait_ready(RELEASE, &release.tag);
        cluster = release.cluster(&site);
        cluster.provision(&server);
        let objects = ours(&server, &settled(&site, &cluster), &mut kinds);
        let current = certificates(&server);
        assert!(step == 0 || current[0] == kept[0], "a new authority");
        // The second release's Cilium asks for a certificate that lasts one year, not three.
        assert!(step <= 1 || current[1] == kept[1], "a new certificate");
        kept = current;
        for (name, object) in objects
            .iter()
            .filter(|(name, _)| previous.contains_key(*name))
        {
            assert_eq!(
                object["metadata"]["uid"], previous[name]["metadata"]["uid"],
                "{name}"
            );
        }

        if step > 0 {
            // The same names in another namespace, since charts print the Cluster's name.
            let (fresh_server, mut fresh_site) = (ApiServer::start(), release.site());
            fresh_site.operator.start();
            fresh_site.kube.apply(&stack);
            let mut fresh = release.cluster(&fresh_site);
            fresh.name.clone_from(&cluster.name);
            fresh.provision(&fresh_server);
            let expected = ours(&fresh_server, &settled(&fresh_site, &fresh), &mut kinds);
            assert_eq!(
                objects.keys().collect::<Vec<_>>(),
                expected.keys().collect::<Vec<_>>()
            );
            for (name, object) in &objects {
                assert_eq!(
                    comparable(name, object),
                    comparable(name, &expected[name]),
                    "{name}"
                );
            }
            assert!(
                certificates(&fresh_server)[0] != certificates(&server)[0],
                "a shared authority"
            );
        }
        previous = objects;
    }

    // Time passes, as far as the operator can tell: the leaf is in the last third of its life.
    site.operator.terminate();
    edit_state(&site, &cluster, |state| {
        for entry in state["charts"]["cni"]["generated"]["entries"]
            .as_object_mut()
            .unwrap()
            .values_mut()
        {
            if entry["certificate"]["role"] == "leaf" {
                entry["certificate"]["notBefore"] = "2000-01-01T00:00:00Z".into();
            }
        }
    });
    site.operator.start();
    let [authority, leaf] = kept;
    let renewed = (server.kube("kube-system")).wait_until("Secret", "hubble-server-certs", |it| {
        it["data"]["tls.crt"] != leaf["tls.crt"]
    });
    assert!(
        renewed["data"]["ca.crt"] == authority["ca.crt"] && certificates(&server)[0] == authority
    );
    site.wait_ready(ADDON, &cluster.addon());
    assert_cilium_renews_its_authority(&mut site, &cluster, &server.kube("kube-system"));
}

/// Cilium reads its authority back, which lasts 1,095 days.
fn assert_cilium_renews_its_authority(site: &mut Site, cluster: &Cluster, kube: &Kube) {
    let data = |name| kube.get("Secret", name)["data"].take();
    let (before, leaf) = (
        data("cilium-ca"),
        data("hubble-server-certs")["tls.crt"].take(),
    );
    site.operator.terminate();
    let mut old = String::new();
    edit_state(site, cluster, |state| {
        old = age_stored_authority(state, "cni", 1000);
        let aged = BASE64_STANDARD.encode(&old);
        let text = state.to_string().replace(text(&before["ca.crt"]), &aged);
        *state = serde_json::from_str(&text).unwrap();
    });
    site.operator.start();
    site.reconcile(ADDON, &cluster.addon());
    let (after, hubble) = (data("cilium-ca"), data("hubble-server-certs"));
    assert!(after["ca.key"] == before["ca.key"] && after["ca.crt"] == hubble["ca.crt"]);
    let (new, leaves) = (
        decoded(&after["ca.crt"]),
        [&leaf, &hubble["tls.crt"]].map(decoded),
    );
    for leaf in leaves {
        assert!(trusts(&new, &leaf, 200) && trusts(&old, &leaf, 0) && !trusts(&old, &leaf, 200));
    }
}
