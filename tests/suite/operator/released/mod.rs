//! The operator takes over what the released version wrote, which `testdata/released` keeps.

mod mid_rollout;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::CLASS;
use crate::support::api_server::{ApiServer, User};
use crate::support::kube::{Kube, documents, text};
use crate::support::management::{ClusterApi, Management};
use crate::support::package_dir;
use crate::support::site::{ADDON, RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::{Stack, read_folder, write_folder};
use crate::support::status::is_true;

const CLASS_KINDS: [&str; 3] = [CLASS, "DemoClusterTemplate", "DemoControlPlaneTemplate"];

fn fixture(name: &str) -> PathBuf {
    package_dir().join("testdata/released").join(name)
}

fn recorded(file: &str) -> Vec<Value> {
    documents(&fs::read_to_string(fixture(file)).unwrap())
}

/// The cache gives content only to the same namespace and source URL, so both are fixed. The site's
/// GitHub answers for that URL as its proxy.
fn site() -> Site {
    let mut site = Site::prepare_in(Management::fresh(ClusterApi::V1beta2), "released");
    (site.operator.env("GITHUB_API_URL", "http://github.invalid"))
        .env("HTTP_PROXY", site.github.api_url())
        .env("NO_PROXY", "127.0.0.1");
    site
}

/// Asks for a reconcile, and waits until one has ended and the object is ready.
#[track_caller]
fn reconcile(site: &Site, kind: &str, name: &str) -> Value {
    site.reconcile(kind, name);
    site.wait_ready(kind, name)
}

/// The recorded objects of these kinds are the same ones, with the same content.
#[track_caller]
fn assert_unchanged(kube: &Kube, objects: &[Value], kinds: &[&str]) {
    for kind in kinds {
        let of_kind: Vec<_> = objects.iter().filter(|it| it["kind"] == *kind).collect();
        assert!(!of_kind.is_empty(), "no {kind} is recorded");
        for before in of_kind {
            let name = text(&before["metadata"]["name"]);
            let now = kube.get(kind, name);
            for field in ["/metadata/uid", "/spec", "/data"] {
                assert_eq!(
                    now.pointer(field),
                    before.pointer(field),
                    "{field} of {kind} {name}"
                );
            }
        }
    }
}

#[test]
fn what_the_released_operator_wrote_opens_whole_without_its_source() {
    let (mut site, server, first) = (site(), ApiServer::audited(), Stack::keyed());
    let (workload, mut cluster) = (server.kube("kube-system"), site.cluster(&first));
    let (managed, addons) = (recorded("management.yaml"), recorded("workload.yaml"));
    for (server, objects) in [(&site.management.server, &managed), (&server, &addons)] {
        for object in objects {
            server.restore(object);
        }
    }
    cluster.write_kubeconfig(&server.kubeconfig(User::Operator));
    write_folder(&site.operator.cache_dir(), &read_folder(&fixture("cache")));
    let pins = |release: Value| {
        let pins = &release["metadata"]["annotations"]["clusterstack.x-k8s.io/pins"];
        serde_json::from_str::<Value>(text(pins)).unwrap()
    };
    let pinned = pins(site.kube.get(RELEASE, &first.tag()));
    let assert_addons_kept =
        || assert_unchanged(&workload, &addons, &["Secret", "Deployment", "Job"]);

    site.github.go_down();
    site.operator.start();
    site.operator.await_addon_reconciles(1);
    let release = reconcile(&site, RELEASE, &first.tag());
    assert!(is_true(&release, "ClassValuesApplied"));
    assert_eq!(pins(release), pinned);
    let addon = reconcile(&site, ADDON, &cluster.addon());
    assert!(is_true(&addon, "InSync"));
    let revision = text(&addon["status"]["revision"]);
    assert_eq!(addon["status"]["targetRevision"], revision);
    let record = &addon["status"]["software"];
    assert_eq!(record["charts"][0]["folder"], "vault");
    assert!(record["charts"][0]["images"][0].is_string() && record["unrecorded"].is_null());
    // The first revision takes no write. The only one gives a file back its last newline.
    let writes = server.writes();
    assert!(
        matches!(&*writes, [it] if it.contains("/vault-settings?")),
        "{writes:?}"
    );
    let file = &workload.get("ConfigMap", "vault-settings")["data"]["vault.conf"];
    assert_eq!(file, "listen 8200\nstorage memory\n");
    assert_addons_kept();
    assert_unchanged(&site.kube, &managed, &CLASS_KINDS);

    // New values make it render and apply the chart, from a state that it has read twice by now.
    site.operator.restart();
    let values = json!({"spec": {"values": {"vault": {"greeting": "welcome"}}}});
    site.kube.patch(ADDON, &cluster.addon(), &values);
    site.wait_ready(ADDON, &cluster.addon());
    assert_eq!(
        workload.get("ConfigMap", "vault-greeting")["data"]["greeting"],
        "welcome"
    );
    assert_addons_kept();
    reconcile(&site, RELEASE, &first.tag());
    assert_unchanged(&site.kube, &managed, &CLASS_KINDS);

    site.github.come_back();
    let second = Stack::keyed()
        .version("v2")
        .without("cluster-addon/vault/templates/greeting.yaml");
    site.publish(&second);
    site.kube
        .patch(STACK, &first.name, &json!({"spec": {"versions": ["v2"]}}));
    site.wait_ready(RELEASE, &second.tag());
    cluster.class = second.class_name();
    site.kube.apply(&cluster.object());
    workload.wait_gone("ConfigMap", "vault-greeting");
    site.wait_ready(ADDON, &cluster.addon());
    assert_addons_kept();
    site.kube.wait_gone(RELEASE, &first.tag());
    super::assert_no_class(&site, &first);
}

#[test]
#[ignore = "rewrites testdata/released, with the binary in CLUSTERSTACK_BIN"]
fn record_what_an_operator_writes() {
    assert!(
        std::env::var_os("CLUSTERSTACK_BIN").is_some(),
        "name the released binary"
    );
    let (mut site, server, stack) = (site(), ApiServer::start(), Stack::keyed());
    site.operator.start();
    site.publish(&stack);
    let mut subscription = cluster_stack(&stack);
    subscription["spec"]["classValues"] = json!({"region": "south"});
    site.kube.apply(&subscription);
    site.wait_ready(STACK, &stack.name);
    let (workload, cluster) = (server.kube("kube-system"), site.cluster(&stack));
    cluster.provision(&server);
    site.wait_ready(ADDON, &cluster.addon());

    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
    let done =
        json!({"succeeded": 1, "startTime": now, "completionTime": now, "conditions": conditions});
    workload.patch_status("Job", "vault-setup", &done);
    // As in any running fleet, drift checks have seen what `lookup` finds.
    for _ in 0..3 {
        reconcile(&site, ADDON, &cluster.addon());
    }
    site.operator.terminate();

    let kinds = [
        STACK,
        RELEASE,
        ADDON,
        "Secret",
        "Cluster",
        "DemoCluster",
        "DemoControlPlane",
    ];
    let managed = read_all(&site.kube, &[&kinds[..], &CLASS_KINDS].concat(), |name| {
        !name.ends_with("-kubeconfig")
    });
    let kinds = ["Namespace", "Secret", "ConfigMap", "Deployment", "Job"];
    let addons = read_all(&workload, &kinds, |name| {
        name == "kube-system" || name.starts_with("vault")
    });
    fs::remove_dir_all(fixture("cache")).ok();
    write_folder(&fixture("cache"), &read_folder(&site.operator.cache_dir()));
    fs::write(fixture("management.yaml"), managed).unwrap();
    fs::write(fixture("workload.yaml"), addons).unwrap();
}

/// The objects with a wanted name, as YAML documents.
pub fn read_all(kube: &Kube, kinds: &[&str], is_wanted: impl Fn(&str) -> bool) -> String {
    let mut documents = Vec::new();
    for kind in kinds {
        for name in kube.names(kind).iter().filter(|name| is_wanted(name)) {
            let mut object = kube.get(kind, name);
            // etcd keeps it beside the object.
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("resourceVersion");
            documents.push(serde_yaml::to_string(&object).unwrap());
        }
    }
    documents.join("---\n")
}
