//! Deleting a Cluster: `cleanupOnDelete`, the stage `BeforeClusterDelete` and their hook.
//!
//! A cleanup reaches into every namespace, so no test here uses the shared workload cluster.

mod guards;
mod settings;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::runtime_hooks::blocks;
use super::{Life, core, end_job, job, map, phases};
use crate::operator::wait_event;
use crate::support::api_server::{ApiServer, User};
use crate::support::cloud::{
    claim, create_load_balancer, create_volume, is_deleting, load_balancer, release_load_balancer,
    release_volume, storage_controllers,
};
use crate::support::fleet::{Fleet, release, wave, with_agent, with_chart};
use crate::support::helm::Major;
use crate::support::https::TlsEndpoint;
use crate::support::installation::Installation;
use crate::support::kube::{Kube, text};
use crate::support::management::{ClusterApi, Management};
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::{condition, is_true};
use crate::support::wait::eventually;

const FINALIZER: &str = "clusterstack.x-k8s.io/cleanup";
const FLAG: &str = "{objects: [{key: flag, apiVersion: v1, kind: ConfigMap, name: flag, namespace: HOME}], conditions: has(flag.metadata)}";

/// A site with hooks, and a workload cluster in which a tenant has the load balancer `shop/front`.
struct Scene {
    life: Life,
    hooks: TlsEndpoint,
    shop: Kube,
    workload: ApiServer,
}

impl Scene {
    fn new() -> Self {
        Self::on(Site::prepare(Management::shared(ClusterApi::V1beta2)))
    }

    /// `site` has not started its operator yet.
    fn on(mut site: Site) -> Self {
        let (workload, hooks) = (ApiServer::audited(), TlsEndpoint::new());
        site.serve_hooks(&hooks);
        site.operator.start();
        let shop = workload.kube("").create_namespace("shop");
        create_load_balancer(&shop, "front");
        Self {
            life: Life::on(&workload, site),
            hooks,
            shop,
            workload,
        }
    }

    fn set_stack_cleanup(&self, stack: &Stack, cleanup: &Value) {
        let kube = &self.life.site.kube;
        let patch = json!({"spec": {"cleanupOnDelete": cleanup}});
        kube.patch(STACK, &stack.name, &patch);
        kube.wait_until(RELEASE, &stack.tag(), |it| {
            it["spec"]["cleanupOnDelete"] == *cleanup
        });
    }

    /// A stack of one chart, with this `cleanupOnDelete`.
    fn stack_with(&mut self, cleanup: &Value) -> Stack {
        let stack = (self.life).plain("v1", &[("ccm", &[&map("controller", "1")])]);
        self.set_stack_cleanup(&stack, cleanup);
        stack
    }

    /// Brings up a Cluster of this name, which the other methods are then about.
    fn bring_up(&mut self, name: &str, stack: &Stack) {
        name.clone_into(&mut self.life.cluster.name);
        self.life.begin_on(&self.workload, stack);
        self.life.settled();
    }

    fn patch_cluster(&self, patch: &Value) {
        (self.life.site.kube).patch("Cluster", &self.life.cluster.name, patch);
    }

    /// Deletes the Cluster, which stays for Cluster API's finalizer.
    fn delete_cluster(&self) {
        self.patch_cluster(&json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}}));
        (self.life.site.kube).delete("Cluster", &self.life.cluster.name);
    }

    /// Ends the deletion, as Cluster API and the garbage collector would.
    fn finish_deletion(&self) {
        self.patch_cluster(&json!({"metadata": {"finalizers": null}}));
        let (kube, addon) = (&self.life.site.kube, self.life.cluster.addon());
        if kube.find(ADDON, &addon).is_some() {
            kube.delete(ADDON, &addon);
        }
        kube.wait_gone(ADDON, &addon);
    }

    fn cluster(&self) -> Value {
        self.life.site.kube.get("Cluster", &self.life.cluster.name)
    }

    fn hold(&self) -> Option<String> {
        blocks(&self.hooks, "before-cluster-delete", &self.cluster())
    }

    #[track_caller]
    fn await_release(&self) {
        eventually("the hook to let go", || self.hold().map_or(Ok(()), Err));
    }

    #[track_caller]
    fn wait_warning(&self, words: &[&str]) {
        let Life { site, cluster, .. } = &self.life;
        wait_event(site, "Cluster", &cluster.name, "Warning", words);
    }

    /// The events about the Cluster so far, each as `reason: message`.
    fn events(&self) -> Vec<String> {
        let mut events = self.life.site.kube.list("Event");
        events.retain(|it| it["involvedObject"]["name"] == self.life.cluster.name);
        let line = |it: &Value| format!("{}: {}", text(&it["reason"]), text(&it["message"]));
        events.iter().map(line).collect()
    }

    /// Waits for a whole reconcile, and checks that the operator has deleted nothing so far.
    #[track_caller]
    fn assert_untouched(&self) {
        self.life.reconcile();
        let mut writes = self.workload.writes();
        writes.retain(|it| it.starts_with("delete") || it.contains("resourcequotas"));
        assert_eq!(writes, [""; 0]);
    }
}

/// A `StatefulSet` whose pod is on a node, and so holds the claim `data-db-0`.
fn database() -> Value {
    let pod = json!({
        "nodeName": "worker",
        // No kubelet would confirm that it has stopped.
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": "example.org/db:1"}],
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "db"},
        "spec": {
            "selector": {"matchLabels": {"app": "db"}},
            "template": {"metadata": {"labels": {"app": "db"}}, "spec": pod},
            "volumeClaimTemplates": [claim("data")],
        },
    })
}

#[test]
fn the_cloud_releases_everything_before_the_stage_removes_its_controller() {
    let mut scene = Scene::new();
    let _controllers = storage_controllers(&scene.workload);
    let shop = scene.shop.clone();
    create_volume(&shop, "data", "data-db-0", "Delete");
    create_volume(&shop, "archive", "archive", "Retain");
    shop.create(&claim("archive"));
    shop.create(&database());

    let ingress = core(
        "Service",
        "ingress",
        "spec: {type: LoadBalancer, ports: [{port: 80}]}",
    );
    let goodbye = job("goodbye", "example.org/bye:1", "helm.sh/hook: pre-install");
    let detach = job("detach", "example.org/bye:1", "helm.sh/hook: pre-delete");
    scene.life.helm = Some(Major::V3);
    let stages = format!(
        "AfterControlPlaneInitialized: [{{name: ccm, action: apply}}], BeforeClusterDelete: [{{name: ccm, action: apply}}, \
         {{name: farewell, action: apply, waitForPostCondition: {FLAG}}}, {{name: ccm, action: delete}}]"
    );
    let charts: [(&str, &[&str]); 2] = [
        ("ccm", &[&map("controller", "1"), &ingress, &detach]),
        ("farewell", &[&map("farewell", "1"), &goodbye]),
    ];
    let stack = scene.life.release("v1", Some(&stages), &charts);
    scene.set_stack_cleanup(&stack, &json!({"loadBalancers": true, "volumes": true}));
    scene.bring_up("prod", &stack);
    scene.life.set(&json!({"enabledCharts": ["farewell"]}));
    scene.life.settled();
    let home = scene.life.kube.clone();
    assert_eq!(home.names("ConfigMap"), ["controller"]);
    shop.wait_for("Pod", "db-0");
    for volume in ["data", "archive"] {
        shop.wait_until("PersistentVolume", volume, |it| {
            it["status"]["phase"] == "Bound"
        });
    }

    // A Git tool deletes both, in either order.
    (scene.life.site.kube).delete(ADDON, &scene.life.cluster.addon());
    scene.delete_cluster();
    let addon = scene.life.not_ready(&["shop/front", "disk-data"]);
    assert_eq!(condition(&addon, "Healthy").unwrap()["status"], "Unknown");
    assert!(scene.hold().unwrap().contains("shop/front"));
    shop.wait_until("ResourceQuota", "clusterstack-no-load-balancers", |it| {
        it["status"]["used"].is_object()
    });
    release_load_balancer(&shop, "front");
    assert!(shop.try_apply(&load_balancer("front")).is_err());

    scene.life.site.operator.restart();
    scene.life.not_ready(&["release PersistentVolume data"]);
    assert_eq!(home.names("ConfigMap"), ["controller"]);
    assert_eq!(home.names("Job"), [""; 0]);
    release_volume(&shop, "data");

    let addon = scene.life.not_ready(&["BeforeClusterDelete", "goodbye"]);
    assert_eq!(addon["spec"]["hook"], "BeforeClusterDelete");
    end_job(&home, "goodbye", true);
    let addon = scene.life.not_ready(&["has(flag.metadata)"]);
    let expected = [
        "ccm done",
        "farewell waitingForPostCondition",
        "ccm Pending",
    ];
    assert_eq!(phases(&addon), expected);
    assert_eq!(home.names("Service"), [""; 0]);
    assert!(scene.hold().is_some());
    home.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "flag"}}));
    scene.life.not_ready(&["chart ccm", "detach"]);
    assert!(home.find("ConfigMap", "controller").is_some());
    end_job(&home, "detach", true);

    scene.await_release();
    assert_eq!(home.names("ConfigMap"), ["farewell", "flag"]);
    assert_eq!(shop.names("PersistentVolumeClaim"), [""; 0]);
    let expected = [
        "CleanedUp: the cleanup has finished",
        "LeftBehind: these volumes may stay behind in the cloud: PersistentVolume archive (disk-archive, claim shop/archive, Retain)",
    ];
    assert_eq!(scene.events(), expected);
    (scene.life.site.kube).wait_gone(ADDON, &scene.life.cluster.addon());
}

#[test]
fn without_a_cleanup_events_name_what_may_stay_behind() {
    let mut scene = Scene::new();
    create_volume(&scene.shop, "data", "data-db-0", "Delete");
    let stack = scene
        .life
        .plain("v1", &[("ccm", &[&map("controller", "1")])]);
    scene.bring_up("prod", &stack);
    assert!(scene.life.settled()["metadata"]["finalizers"].is_null());
    scene.life.site.operator.await_metric("clusters{", 1.0..);
    scene.delete_cluster();
    scene.await_release();
    scene.life.site.operator.await_metric("clusters{", ..1.0);
    let expected = [
        "LeftBehind: these load balancers may stay behind in the cloud: Service shop/front (front.lb.example.org)",
        "LeftBehind: these volumes may stay behind in the cloud: PersistentVolume data (disk-data, claim shop/data-db-0)",
    ];
    assert_eq!(scene.events(), expected);

    scene.life.site.operator.restart();
    scene.life.kube.delete("ConfigMap", "controller");
    scene.assert_untouched();
    scene.life.not_ready(&["nothing left to do"]);
    assert_eq!(scene.life.kube.names("ConfigMap"), [""; 0]);
    assert_eq!(scene.events(), expected);
    scene.finish_deletion();

    // The ClusterAddon and the kubeconfig have gone before the operator looks.
    scene.bring_up("swept", &stack);
    scene.life.site.operator.kill();
    scene.delete_cluster();
    scene.life.site.kube.delete(ADDON, "cluster-addon-swept");
    scene.life.site.kube.delete("Secret", "swept-kubeconfig");
    scene.life.site.operator.start();
    assert_eq!(scene.hold(), None);
    scene.wait_warning(&["any load balancer or volume", "kubeconfig Secret is gone"]);
}

#[test]
fn a_move_a_pause_a_suspension_or_a_doubt_about_the_cluster_cleans_nothing() {
    let mut scene = Scene::new();
    let stack = scene.stack_with(&json!({"loadBalancers": true}));
    let kube = scene.life.site.kube.clone();

    scene.bring_up("moved", &stack);
    let first = scene.life.settled()["metadata"].take();
    assert_eq!(first["finalizers"], json!([FINALIZER]));
    kube.delete(ADDON, "cluster-addon-moved");
    scene
        .life
        .wait_until(|it| it["metadata"]["uid"] != first["uid"] && is_true(it, "Ready"));
    let annotation = "clusterctl.cluster.x-k8s.io/delete-for-move";
    kube.annotate("Cluster", "moved", annotation, "");
    scene.delete_cluster();
    assert_eq!(scene.hold(), None);
    scene.assert_untouched();
    scene.finish_deletion();

    scene.bring_up("ejected", &stack);
    scene.life.set(&json!({"suspend": true}));
    scene
        .life
        .wait_until(|it| it["metadata"]["finalizers"].is_null());
    scene.delete_cluster();
    assert_eq!(scene.hold(), None);
    scene.assert_untouched();
    assert_eq!(scene.events(), [""; 0]);
    scene.finish_deletion();

    scene.bring_up("paused", &stack);
    scene.patch_cluster(&json!({"spec": {"paused": true}}));
    scene.delete_cluster();
    scene.assert_untouched();
    kube.annotate(ADDON, "cluster-addon-paused", "cluster.x-k8s.io/paused", "");
    scene.patch_cluster(&json!({"spec": {"paused": null}}));
    scene.life.wait_until(|it| is_true(it, "Paused"));
    assert!(scene.hold().unwrap().contains("cluster.x-k8s.io/paused"));
    scene.assert_untouched();
    scene.finish_deletion();

    scene.bring_up("first", &stack);
    scene.bring_up("twin", &stack);
    scene.delete_cluster();
    scene.await_release();
    scene.wait_warning(&["another Cluster leads to the same workload cluster"]);
    scene.assert_untouched();
    scene.finish_deletion();

    // The kubeconfig changes while the operator is down.
    scene.life.cluster.name = "first".into();
    scene.life.site.operator.kill();
    let other = ApiServer::audited();
    create_load_balancer(&other.kube("default"), "other");
    (scene.life.cluster).write_kubeconfig(&other.kubeconfig(User::Operator));
    scene.delete_cluster();
    scene.life.site.operator.start();
    scene.await_release();
    scene.wait_warning(&["leads to another workload cluster"]);
    assert_eq!(other.writes(), [""; 0]);
}

#[test]
fn a_cluster_of_another_class_or_without_a_control_plane_is_not_held() {
    let hooks = TlsEndpoint::new();
    let site = Site::start_with(|site| site.serve_hooks(&hooks));
    let stack = Stack::multi_stage();
    site.install(&stack);
    let cleanup = json!({"spec": {"cleanupOnDelete": {"loadBalancers": true}}});
    let finalizer = json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}});
    let mut cluster = site.cluster(&stack);
    cluster.create();
    site.wait_not_ready(ADDON, &cluster.addon(), &["control plane"]);
    site.kube.patch(ADDON, &cluster.addon(), &cleanup);
    let (unborn, addon) = (cluster.name.clone(), cluster.addon());
    for (name, class) in [("plain", "quick-start"), ("lookalike", "a-b-1-34-v1")] {
        (cluster.name, cluster.class) = (name.into(), class.into());
        cluster.create();
        cluster.initialize();
    }
    for name in [&unborn, "plain", "lookalike"] {
        site.kube.patch("Cluster", name, &finalizer);
        site.kube.delete("Cluster", name);
        let cluster = site.kube.get("Cluster", name);
        assert_eq!(blocks(&hooks, "before-cluster-delete", &cluster), None);
    }
    site.wait_not_ready(ADDON, &addon, &["nothing left to do"]);
    let events = site.kube.list("Event");
    assert!(
        events
            .iter()
            .all(|it| it["involvedObject"]["kind"] != "Cluster")
    );
}

#[test]
fn a_stuck_finalizer_or_a_dead_cluster_holds_a_deletion_only_until_its_timeout() {
    let mut scene = Scene::new();
    scene.shop.create(&claim("data"));
    let stack = scene.stack_with(&json!({"volumes": true, "timeout": "1h"}));
    let own = json!({"cleanupOnDelete": {"loadBalancers": true, "timeout": "20s"}});

    // The ClusterAddon's annotation still says which workload cluster it is.
    scene.bring_up("stuck", &stack);
    scene.life.set(&own);
    scene.life.settled();
    scene.life.site.operator.kill();
    let damage = json!({"data": {"state.json.gz": "AAAA"}});
    (scene.life.site.kube).patch("Secret", "cluster-addon-stuck-state", &damage);
    scene.delete_cluster();
    scene.life.site.operator.start();
    scene.shop.wait_until("Service", "front", is_deleting);
    scene.await_release();
    scene.wait_warning(&["timeout of 20s", "release Service shop/front"]);
    scene.wait_warning(&["may stay behind", "shop/front"]);
    assert!(!is_deleting(
        &scene.shop.get("PersistentVolumeClaim", "data")
    ));
    scene.finish_deletion();

    // Without the hook, Cluster API does not wait.
    scene.bring_up("hurried", &stack);
    scene
        .life
        .set(&json!({"cleanupOnDelete": {"loadBalancers": true}}));
    scene.delete_cluster();
    scene.life.not_ready(&["shop/front"]);
    scene.finish_deletion();
    scene.wait_warning(&["the Cluster has gone first"]);
    scene.wait_warning(&["may stay behind", "shop/front"]);

    scene.bring_up("dead", &stack);
    scene.life.set(&own);
    scene.workload.kill();
    scene.delete_cluster();
    scene.wait_warning(&["any load balancer or volume", "cannot be reached"]);
    scene.life.is_false("ClusterReady", &["cannot be reached"]);
    scene.await_release();
}

#[test]
fn a_replica_that_does_no_work_lets_go_at_the_timeout() {
    let mut scene = Scene::new();
    let stack = scene.stack_with(&json!({"loadBalancers": true, "timeout": "10s"}));
    scene.bring_up("prod", &stack);
    (scene
        .life
        .site
        .operator
        .flag("--shard-selector", "shard=other"))
    .restart();
    scene.delete_cluster();
    assert!(scene.hold().unwrap().contains("10s at most"));
    scene.await_release();
    let deleted: Timestamp = text(&scene.cluster()["metadata"]["deletionTimestamp"])
        .parse()
        .unwrap();
    let held = Timestamp::now().duration_since(deleted).unsigned_abs();
    assert!(
        (Duration::from_secs(10)..Duration::from_secs(20)).contains(&held),
        "{held:?}"
    );
    assert!(!is_deleting(&scene.shop.get("Service", "front")));
}

#[test]
fn halfway_through_an_upgrade_the_applied_release_has_the_stage_and_a_failing_step_times_out() {
    let mut scene = Scene::new();
    let install = "AfterControlPlaneInitialized: [{name: ccm, action: apply}]";
    let stages = format!(
        "{install}, BeforeClusterDelete: [{{name: farewell, action: apply}}, {{name: broken, action: apply}}, {{name: ccm, action: delete}}]"
    );
    let charts: [(&str, &[&str]); 3] = [
        ("ccm", &[&map("controller", "1")]),
        ("farewell", &[&map("farewell", "1")]),
        ("broken", &[&map("NOT_A_NAME", "1")]),
    ];
    let v1 = scene.life.release("v1", Some(&stages), &charts);
    let stages = format!(
        "{install}, BeforeClusterUpgrade: [{{name: ccm, action: apply, waitForPostCondition: {FLAG}}}]"
    );
    let v2 = (scene.life).release("v2", Some(&stages), &[("ccm", &[&map("controller", "2")])]);
    scene.bring_up("prod", &v1);
    scene
        .life
        .set(&json!({"cleanupOnDelete": {"timeout": "20s"}}));
    scene.life.move_to(&v2);
    scene.life.not_ready(&["has(flag.metadata)"]);

    scene.delete_cluster();
    scene.wait_warning(&["timeout of 20s", "chart broken", "NOT_A_NAME"]);
    scene.wait_warning(&["may stay behind", "shop/front"]);
    scene.await_release();
    assert_eq!(
        scene.life.kube.names("ConfigMap"),
        ["controller", "farewell"]
    );
    assert!(!is_deleting(&scene.shop.get("Service", "front")));
}

#[test]
fn deleting_the_namespace_ends_the_work_and_leaves_no_finalizer() {
    let mut scene = Scene::on(Installation::shared().site());
    let stack = scene.stack_with(&json!({"loadBalancers": true, "timeout": "1h"}));
    scene.bring_up("prod", &stack);
    scene.patch_cluster(&json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}}));
    let site = &scene.life.site;
    site.kube.delete("Namespace", site.name());
    site.kube.wait_gone(ADDON, "cluster-addon-prod");
    assert_eq!(scene.hold(), None);
    // The namespace takes no more events.
    assert!(site.operator.log().contains("kubeconfig Secret is gone"));
    scene.finish_deletion();
    site.kube.wait_gone("Namespace", site.name());
}

#[test]
fn a_revision_on_trial_stays_as_it_is_and_the_earlier_one_has_the_stage() {
    let workload = ApiServer::start();
    let mut fleet = Fleet::on(Site::start(), &workload);
    let with_stage = |version: &str| {
        let stack = with_chart(release(34, version), "farewell", &map("farewell", version));
        let stage = "addonStages:\n  BeforeClusterDelete: [{name: farewell, action: apply}]";
        stack.replace("clusteraddon.yaml", "addonStages:", stage)
    };
    let v1 = fleet.offer(with_stage("v1"));
    let [dev] = fleet.bring_up(["dev"], &v1);
    fleet.offer(with_agent(with_stage("v2")));
    fleet.roll_out(&v1, json!({"waves": [wave("dev", json!({}))]}));
    let (site, home) = (&fleet.site, fleet.kube(&dev));
    home.wait_for("Deployment", "agent");

    let finalizer = json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}});
    site.kube.patch("Cluster", &dev.name, &finalizer);
    site.kube.delete("Cluster", &dev.name);
    site.wait_not_ready(ADDON, &dev.addon(), &["nothing left to do"]);
    site.reconcile(ADDON, &dev.addon());
    assert_eq!(home.get("ConfigMap", "farewell")["data"]["value"], "v1");
    assert_eq!(fleet.applied(&dev), "34-v2 v1.34.1 1500");
    let topology = &site.kube.get("Cluster", &dev.name)["spec"]["topology"];
    assert_eq!(topology["classRef"]["name"], v1.class_name());
}
