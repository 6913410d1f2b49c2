//! What the released version left in the middle of a trial, which had overwritten objects of others.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{CLASS_KINDS, assert_unchanged, fixture, read_all, recorded, site};
use crate::operator::life::{core, map};
use crate::operator::rollouts::reverts::{dead_webhook, outcomes};
use crate::support::api_server::{ApiServer, User};
use crate::support::cluster::Cluster;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, wave, with_agent, with_objects};
use crate::support::kube::documents;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK};
use crate::support::stack::{read_folder, write_folder};
use crate::support::status::is_true;

/// The namespace of the cluster's objects.
const HOME: &str = "released-dev";
const WEBHOOK: &str = "ValidatingWebhookConfiguration";
const THEIRS: [&str; 3] = ["applied", "coredns", "helms"];

/// The recorded objects of the management cluster and of the workload cluster.
fn objects() -> [Vec<Value>; 2] {
    ["management", "workload"].map(|it| recorded(&format!("mid-rollout/{it}.yaml")))
}

/// Brings them back, with the cache. The operator has yet to start.
fn restore(server: &ApiServer) -> (Fleet<'_>, Cluster) {
    let site = site();
    for (server, objects) in [&site.management.server, server].into_iter().zip(objects()) {
        for object in &objects {
            server.restore(object);
        }
    }
    let mut dev = site.cluster(&release(34, "v1"));
    HOME.clone_into(&mut dev.name);
    dev.write_kubeconfig(&server.kubeconfig(User::Operator));
    write_folder(
        &site.operator.cache_dir(),
        &read_folder(&fixture("mid-rollout/cache")),
    );
    (Fleet::on(site, server), dev)
}

/// That version kept no list of what its trial had changed.
#[test]
fn its_trial_has_to_prove_every_workload() {
    let server = ApiServer::start();
    let (mut fleet, dev) = restore(&server);
    run_pods(&fleet.kube(&dev), "agent", 1);
    let stable_for = |time: &str| json!({"spec": {"stableFor": time}});
    fleet.site.kube.patch(ROLLOUT, NAME, &stable_for("1h"));
    fleet.site.github.go_down();
    fleet.site.operator.start();
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| {
        is_true(it, "InSync") && !it["status"]["conditions"].to_string().contains("agent")
    });
    fleet.site.reconcile(ADDON, &dev.addon());
    assert_eq!(fleet.update(&dev)["step"], "Addons");

    fleet.site.kube.patch(ROLLOUT, NAME, &stable_for("1s"));
    fleet.await_step(&dev, "Done");
}

#[test]
fn its_trial_is_reverted_without_the_source_and_the_objects_of_others_stay() {
    let (server, [managed, addons]) = (ApiServer::audited(), objects());
    let ((mut fleet, dev), kube) = (restore(&server), server.kube(HOME));
    let (update, target) = (
        fleet.update(&dev),
        fleet.site.kube.get(ROLLOUT, NAME)["status"]["target"].take(),
    );

    fleet.site.github.go_down();
    fleet.site.operator.start();
    let addon = fleet.site.reconcile(ADDON, &dev.addon());
    assert!(is_true(&addon, "InSync"), "{addon}");
    assert_eq!(
        (fleet.update(&dev), &addon["status"]["targetRevision"]),
        (update, &target["revision"])
    );
    assert_eq!(server.writes(), [""; 0]);

    let hasty = json!({"spec": {"progressDeadline": "3s"}});
    fleet.site.kube.patch(ROLLOUT, NAME, &hasty);
    let addon = (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| {
        outcomes(it) == ["Succeeded", "Reverted", "Succeeded"]
    });
    assert_eq!(
        fleet.await_reason("RolloutFailed")["status"]["target"],
        target
    );
    assert_eq!(fleet.applied(&dev), "34-v1 v1.34.1 1400");
    assert_eq!(
        kube.names("ConfigMap"),
        ["applied", "cni", "coredns", "extra", "helms"]
    );
    assert_eq!(
        kube.find("Deployment", "agent")
            .or(kube.find(WEBHOOK, HOME)),
        None
    );
    assert_unchanged(&kube, &addons, &["Secret"]);
    assert_unchanged(&fleet.site.kube, &managed, &CLASS_KINDS);
    let warnings = addon["status"]["warnings"].to_string();
    assert!(THEIRS.iter().all(|it| warnings.contains(it)), "{warnings}");
}

#[test]
#[ignore = "rewrites testdata/released, with the binary in CLUSTERSTACK_BIN"]
fn record_what_an_operator_writes() {
    assert!(
        std::env::var_os("CLUSTERSTACK_BIN").is_some(),
        "name the released binary"
    );
    let (mut site, server) = (site(), ApiServer::start());
    let extra = site.offer_extra_chart("extra", &map("extra", "1").replace("HOME", HOME));
    site.operator.start();
    let mut fleet = Fleet::on(site, &server);
    let first = fleet.offer(release(34, "v1"));

    let settings = json!({"addonValues": {"cni": {"mtu": 1400}}, "addonOverrides": [{"extraCharts": [extra]}]});
    fleet
        .site
        .kube
        .patch(STACK, &first.series(), &json!({"spec": settings}));
    fleet.site.kube.wait_until(RELEASE, &first.tag(), |it| {
        it.to_string().contains("chart-pins")
    });
    let [dev] = fleet.bring_up(["dev"], &first);

    let kube = fleet.kube(&dev);
    let object = |text: String| documents(&text.replace("HOME", HOME)).remove(0);
    kube.as_manager("kubeadm")
        .create(&object(map("coredns", "theirs")));
    kube.as_manager("flux")
        .apply(&object(map("applied", "theirs")));
    let helms =
        "  annotations: {meta.helm.sh/release-name: dns, meta.helm.sh/release-namespace: team}";
    kube.as_manager("helm")
        .create(&object(core("ConfigMap", "helms", helms)));
    // The server tells its times in seconds.
    sleep(Duration::from_secs(2));

    let mut objects = THEIRS.map(|name| map(name, "ours")).to_vec();
    objects.extend([map("comes", "1"), dead_webhook("", "configmaps")]);
    let bad = fleet.offer(with_objects(
        with_agent(release(34, "v2")),
        &objects.join("\n---\n"),
    ));
    fleet.roll_out(&bad, json!({"waves": [wave("dev", json!({}))]}));
    fleet.await_reason("RollingOut");
    let is_on_trial =
        |it: &Value| is_true(it, "InSync") && outcomes(it) == ["Progressing", "Succeeded"];
    fleet.site.kube.wait_until(ADDON, &dev.addon(), is_on_trial);
    fleet.site.operator.terminate();

    let kinds = [
        STACK,
        RELEASE,
        ROLLOUT,
        ADDON,
        "Secret",
        "Cluster",
        "DemoCluster",
        "DemoControlPlane",
    ];
    let managed = read_all(
        &fleet.site.kube,
        &[&kinds[..], &CLASS_KINDS].concat(),
        |name| !name.ends_with("-kubeconfig"),
    );
    let addons = [
        read_all(&kube, &["Namespace"], |name| {
            [HOME, "kube-system"].contains(&name)
        }),
        read_all(
            &kube,
            &["Secret", "ConfigMap", "Deployment", WEBHOOK],
            |_| true,
        ),
    ];
    fs::remove_dir_all(fixture("mid-rollout")).ok();
    write_folder(
        &fixture("mid-rollout/cache"),
        &read_folder(&fleet.site.operator.cache_dir()),
    );
    fs::write(fixture("mid-rollout/management.yaml"), managed).unwrap();
    fs::write(fixture("mid-rollout/workload.yaml"), addons.join("---\n")).unwrap();
}
