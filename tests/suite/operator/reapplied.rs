//! Stacks and releases that are deleted while Clusters use them, and are wanted again.
//! The garbage collector runs, and the operator has the chart's RBAC.

use serde_json::{Value, json};

use super::content::{assert_repairs, entries_of, halt_in_handover, replace_pod};
use super::{CLASS, class_region, in_region, reason};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release, wave};
use crate::support::installation::Installation;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::is_ready;
use crate::support::wait::eventually;

const PROVIDER_API: &str = "infrastructure.clusterstack.x-k8s.io";
const PROVIDER: &str = "DemoImageRelease";
const PINS: &str = "clusterstack.x-k8s.io/pins";

/// A release that a Cluster uses, as it was before anything was deleted.
struct InUse {
    fleet: Fleet<'static>,
    stack: Stack,
    cluster: Cluster,
    subscription: Value,
    release: Value,
    class: Vec<Value>,
}

impl InUse {
    fn new() -> Self {
        let mut site = Installation::shared().site();
        site.operator.start();
        let mut fleet = Fleet::on(site, shared_workload());
        let stack = fleet.offer(release(34, "v1"));
        let [cluster] = fleet.bring_up(["dev"], &stack);
        let mut subscription = cluster_stack(&stack);
        subscription["metadata"]["name"] = stack.series().into();
        // A release that lost its pins would take this content.
        fleet.site.repository.withdraw(&stack.tag());
        fleet.site.publish(&in_region(stack.clone(), "south"));
        Self {
            release: fleet.site.kube.get(RELEASE, &stack.tag()),
            class: class_objects(&fleet, &stack),
            fleet,
            stack,
            cluster,
            subscription,
        }
    }

    /// Returns the provider object, once it is ready.
    fn add_provider(&mut self) -> Value {
        let (kube, tag) = (&self.fleet.site.kube, self.stack.tag());
        let (api_version, kind) = (
            format!("{PROVIDER_API}/v1alpha1"),
            format!("{PROVIDER}Template"),
        );
        kube.apply(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "demo-images", "labels": {"clusterstack.x-k8s.io/aggregate-to-operator": "true"}},
            "rules": [{"apiGroups": [PROVIDER_API], "resources": ["*"], "verbs": ["*"]}],
        }));
        kube.wait_until("ClusterRole", "clusterstack", |role| {
            role["rules"].to_string().contains(r#""verbs":["*"]"#)
        });
        kube.apply(&json!({
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": "images"},
            "spec": {"template": {"spec": {"cloud": "east"}}},
        }));
        self.subscription["spec"]["providerRef"] =
            json!({"apiVersion": api_version, "kind": kind, "name": "images"});
        kube.apply(&self.subscription);
        let made = kube.wait_for(PROVIDER, &tag);
        kube.patch_status(PROVIDER, &tag, &json!({"ready": true}));
        self.fleet.site.wait_ready(RELEASE, &tag);
        made
    }

    fn delete_stack(&self, cascade: &str) {
        let (site, name) = (&self.fleet.site, self.stack.series());
        Installation::shared().shell(&format!(
            "kubectl delete csk {name} --namespace {} --cascade={cascade}",
            site.name()
        ));
        if cascade != "orphan" {
            site.kube.wait_until(RELEASE, &self.stack.tag(), is_deleted);
        }
    }

    fn apply_stack(&mut self, mtu: u32) {
        self.subscription["spec"]["addonValues"] = json!({"cni": {"mtu": mtu}});
        self.fleet.site.kube.apply(&self.subscription);
    }

    /// Waits until the release is in service again, and returns it.
    #[track_caller]
    fn await_as_before(&self, mtu: u32) -> Value {
        let (site, tag) = (&self.fleet.site, self.stack.tag());
        let release = eventually("the release, and no copy of it", || {
            let all = site.kube.list(RELEASE);
            let found = all.iter().find(|it| it["metadata"]["name"] == tag);
            let is_settled = all.iter().all(|it| is_ready(it) && !is_deleted(it));
            (found.filter(|_| is_settled).cloned()).ok_or_else(|| json!(all).to_string())
        });
        (self.fleet).await_applied(&self.cluster, &format!("34-v1 v1.34.1 {mtu}"));
        site.wait_ready(ADDON, &self.cluster.addon());
        let pins = |release: &Value| release["metadata"]["annotations"][PINS].clone();
        assert_eq!(pins(&release), pins(&self.release));
        let entries = entries_of(&release);
        assert!(entries.contains(&entries_of(&self.release)[0]));
        assert_eq!(class_objects(&self.fleet, &self.stack), self.class);
        assert_eq!(class_region(site, &self.stack), "north");
        site.kube.get(RELEASE, &tag)
    }
}

/// With their UIDs and resource versions, which show any write.
fn class_objects(fleet: &Fleet, stack: &Stack) -> Vec<Value> {
    let kinds = [CLASS, "DemoClusterTemplate", "DemoControlPlaneTemplate"];
    (kinds.map(|kind| fleet.site.kube.get(kind, &stack.class_name()))).into()
}

fn is_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

#[test]
fn a_stack_that_is_applied_again_works_as_before_however_it_was_deleted() {
    let mut it = InUse::new();
    for (cascade, mtu) in [("background", 1401), ("foreground", 1402), ("orphan", 1403)] {
        it.delete_stack(cascade);
        it.apply_stack(mtu);
        let release = it.await_as_before(mtu);
        let stack = it.fleet.site.wait_ready(STACK, &it.stack.series());
        let owner = &release["metadata"]["ownerReferences"][0];
        assert_eq!(owner["uid"], stack["metadata"]["uid"], "{cascade}");
    }

    // The new release knows its class, and takes it along.
    let kube = &it.fleet.site.kube;
    kube.delete(STACK, &it.stack.series());
    kube.delete("Cluster", &it.cluster.name);
    kube.wait_gone(RELEASE, &it.stack.tag());
    super::assert_no_class(&it.fleet.site, &it.stack);
}

#[test]
fn a_new_stack_takes_over_a_release_in_use_that_it_does_not_list() {
    let mut it = InUse::new();
    it.fleet.site.publish(&release(34, "v2"));
    it.subscription["spec"]["versions"] = json!(["v2"]);
    it.delete_stack("orphan");
    it.apply_stack(1401);
    it.await_as_before(1401);

    it.delete_stack("background");
    it.subscription["metadata"]["name"] = json!("renamed");
    it.apply_stack(1402);
    it.await_as_before(1402);
}

#[test]
fn a_release_stays_in_deletion_for_a_stack_that_never_had_it() {
    let it = InUse::new();
    let (site, tag) = (&it.fleet.site, it.stack.tag());
    site.publish(&release(34, "v2"));
    let mut older = it.subscription.clone();
    older["metadata"]["name"] = json!("older");
    older["spec"]["versions"] = json!(["v2"]);
    older["spec"]["addonValues"] = json!({"cni": {"mtu": 9000}});
    site.kube.apply(&older);
    site.wait_ready(STACK, "older");
    it.delete_stack("background");

    let mut fork = it.subscription.clone();
    fork["metadata"]["name"] = json!("fork");
    fork["spec"]["source"]["github"]["owner"] = json!("fork");
    site.kube.apply(&fork);
    site.wait_not_ready(STACK, "fork", &["another source"]);
    site.reconcile(STACK, "older");
    site.reconcile(RELEASE, &tag);
    let left = site.wait_not_ready(RELEASE, &tag, &[&it.cluster.name]);
    assert!(is_deleted(&left));
    assert_eq!(left["spec"], it.release["spec"]);
}

#[test]
fn the_provider_object_stays_unless_kubernetes_deletes_it_in_the_foreground() {
    let mut it = InUse::new();
    let made = it.add_provider();
    it.delete_stack("background");
    it.apply_stack(1401);
    let release = it.await_as_before(1401);
    let (kube, tag) = (it.fleet.site.kube.clone(), it.stack.tag());
    let kept = kube.get(PROVIDER, &tag)["metadata"].take();
    assert_eq!(kept["uid"], made["metadata"]["uid"]);
    assert_eq!(kept["ownerReferences"].as_array().unwrap().len(), 1);
    assert_eq!(
        kept["ownerReferences"][0]["uid"],
        release["metadata"]["uid"]
    );

    it.delete_stack("foreground");
    kube.wait_gone(PROVIDER, &tag);
    it.apply_stack(1402);
    kube.wait_for(PROVIDER, &tag);
    kube.patch_status(PROVIDER, &tag, &json!({"ready": true}));
    it.await_as_before(1402);
}

#[test]
fn a_release_that_is_deleted_by_hand_comes_back_after_a_kill_at_any_write() {
    let mut it = InUse::new();
    let made = it.add_provider();
    let (relay, tag) = (Relay::new(), it.stack.tag());
    let kubeconfig = relay.before(&Installation::shared().kubeconfig());
    it.fleet.site.operator.use_kubeconfig(&kubeconfig);
    for writes in 0.. {
        let site = &mut it.fleet.site;
        site.operator.kill();
        site.kube.delete(RELEASE, &tag);
        relay.stop_after(writes, true);
        site.operator.start();
        let was_cut_short = eventually("the write, or the end", || {
            match &site.kube.list(RELEASE)[..] {
                [release] if is_ready(release) && !is_deleted(release) => Ok(false),
                _ if relay.has_stopped() => Ok(true),
                all => Err(json!(all).to_string()),
            }
        });
        site.operator.kill();
        relay.go_on();
        site.operator.start();

        it.await_as_before(1500);
        let kept = it.fleet.site.kube.get(PROVIDER, &tag);
        assert_eq!(kept["metadata"]["uid"], made["metadata"]["uid"]);
        if !was_cut_short {
            assert!(writes >= 6, "only {writes} writes");
            break;
        }
    }
}

#[test]
fn a_version_that_is_asked_for_again_in_the_middle_of_its_removal_comes_back() {
    let mut it = InUse::new();
    let [v2, v3] = ["v2", "v3"].map(|version| it.fleet.offer(release(34, version)));
    let (site, tag) = (&it.fleet.site, v2.tag());
    let pins = site.kube.get(RELEASE, &tag)["metadata"]["annotations"][PINS].take();
    let hold = |names: &[&str]| {
        let patch = json!({"metadata": {"finalizers": names}});
        (site.kube).patch("DemoClusterTemplate", &v2.class_name(), &patch);
    };
    let ask_for = |versions: &[&str]| {
        (site.kube).patch(
            STACK,
            &v3.series(),
            &json!({"spec": {"versions": versions}}),
        );
    };
    hold(&["example.org/hold"]);
    ask_for(&["v1", "v3"]);
    site.wait_not_ready(RELEASE, &tag, &["example.org/hold"]);

    let late = it.fleet.create("late", &v2);
    ask_for(&["v1", "v2", "v3"]);
    eventually("the new release", || {
        let found = site.kube.find(RELEASE, &tag);
        (found.filter(|it| !is_deleted(it))).ok_or(String::new())
    });
    hold(&[]);
    let release = site.wait_ready(RELEASE, &tag);
    assert_eq!(release["metadata"]["annotations"][PINS], pins);
    assert_eq!(class_objects(&it.fleet, &v2).len(), 3);
    site.wait_ready(ADDON, &late.addon());
}

#[test]
fn another_finalizer_is_waited_for() {
    let it = InUse::new();
    let (site, tag) = (&it.fleet.site, it.stack.tag());
    let finalizers = |change: fn(&mut Vec<Value>)| {
        site.kube.edit(RELEASE, &tag, |release| {
            change(release["metadata"]["finalizers"].as_array_mut().unwrap());
        })
    };
    finalizers(|all| all.push("example.org/backup".into()));
    site.kube.delete(RELEASE, &tag);
    let held = site.wait_not_ready(RELEASE, &tag, &["example.org/backup"]);
    assert_eq!(reason(&held, "Ready"), "WaitingForDeletion");
    finalizers(|all| all.retain(|name| name != "example.org/backup"));
    it.await_as_before(1500);
}

#[test]
fn a_rollout_keeps_its_target_and_its_passed_waves_and_goes_on() {
    let mut it = InUse::new();
    let [prod] = it.fleet.bring_up(["prod"], &it.stack);
    let v2 = it.fleet.offer(release(34, "v2"));
    let waves = [
        wave("dev", json!({})),
        wave("prod", json!({"requireApproval": true})),
    ];
    it.fleet.roll_out(&v2, json!({"waves": waves}));
    let site = &it.fleet.site;
    let progress = |rollout: &Value| {
        rollout["metadata"]["annotations"]["clusterstack.x-k8s.io/progress"].clone()
    };
    let before = progress(&it.fleet.await_reason("AwaitingApproval"));
    let update = it.fleet.update(&it.cluster);

    it.delete_stack("background");
    site.kube.wait_until(RELEASE, &v2.tag(), is_deleted);
    it.fleet.await_reason("StackNotFound");
    it.subscription["spec"]["versions"] = json!(["v1", "v2"]);
    site.kube.apply(&it.subscription);
    it.fleet.await_reason("AwaitingApproval");
    assert_eq!(progress(&site.kube.get(ROLLOUT, NAME)), before);
    assert_eq!(it.fleet.update(&it.cluster), update);

    it.fleet.steer("approve");
    it.fleet.await_done(&v2);
    assert_eq!(it.fleet.class_of(&prod), v2.class_name());
}

#[test]
fn a_release_comes_back_with_its_stored_content_while_the_source_is_down() {
    let mut it = InUse::new();
    it.fleet.site.github.go_down();
    it.delete_stack("background");
    replace_pod(&mut it.fleet.site);
    it.apply_stack(1401);
    it.await_as_before(1401);
    replace_pod(&mut it.fleet.site);
    assert_repairs(&it.fleet.kube(&it.cluster), "cni");
}

#[test]
fn a_release_that_goes_waits_to_leave_its_stored_content_to_one_that_is_being_replaced() {
    let mut it = InUse::new();
    let v2 = it.fleet.offer(release(34, "v2"));
    let (site, kube) = (&it.fleet.site, it.fleet.site.kube.clone());
    let topology = json!({"classRef": {"name": v2.class_name()}});
    kube.patch(
        "Cluster",
        &it.cluster.name,
        &json!({"spec": {"topology": topology}}),
    );
    it.fleet.await_applied(&it.cluster, "34-v2 v1.34.1 1500");
    site.wait_ready(ADDON, &it.cluster.addon());
    site.github.go_down();

    let site = &mut it.fleet.site;
    halt_in_handover(site, &v2.tag());
    kube.patch(STACK, &v2.series(), &json!({"spec": {"versions": ["v2"]}}));
    kube.delete(RELEASE, &it.stack.tag());
    site.wait_not_ready(RELEASE, &it.stack.tag(), &["stored content", &v2.tag()]);

    kube.delete("ResourceQuota", "quota");
    kube.wait_gone(RELEASE, &it.stack.tag());
    let entries = entries_of(&site.wait_ready(RELEASE, &v2.tag()));
    assert!(entries.len() == 2 && entries.contains(&entries_of(&it.release)[0]));
}
