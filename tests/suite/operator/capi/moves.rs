//! The steps of `docs/move.md`, with real `clusterctl` and an operator on each side.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Team, await_worker, release};
use crate::support::api_server::User;
use crate::support::capi::{RealCapi, capi_dir, with_clusterctl};
use crate::support::fleet::{NAME, rollout};
use crate::support::installation::shell;
use crate::support::kube::Kube;
use crate::support::management::shared_workload;
use crate::support::process::{Process, scratch};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, SECRET, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;
use crate::support::steps_of;
use crate::support::wait::eventually;

/// One namespace in two management clusters.
struct Move {
    source: Team,
    target: Team,
    folder: TempDir,
}

/// The commands of the page.
struct Steps {
    transfer: String,
    wait: String,
    again: String,
    finish: String,
    back_up: String,
    restore: String,
}

fn steps() -> Steps {
    let [_, transfer, wait, unpause, again, finish, back_up, restore] = steps_of("move.md");
    Steps {
        again: format!("{unpause}{again}"),
        finish: format!("{unpause}{finish}"),
        transfer,
        wait,
        back_up,
        restore,
    }
}

impl Move {
    fn new() -> Self {
        let (source, second) = (Team::new(), &RealCapi::second().installation);
        let mut site = Site::prepare_in(second.management.clone(), source.site.name());
        site.operator.use_kubeconfig(&second.kubeconfig());
        (site.operator).env("GITHUB_API_URL", source.site.github.api_url());
        Self {
            target: Team::on(RealCapi::second(), site, "Fail"),
            source,
            folder: scratch("move"),
        }
    }

    /// Makes the stacks need a Secret, and the addons a Secret and a ConfigMap.
    fn add_references(&self) {
        let site = &self.source.site;
        site.write_token("token", SECRET);
        site.repository.allow(SECRET);
        for stack in site.kube.names(STACK) {
            let spec = json!({"source": {"secretRef": {"name": "token"}}});
            site.kube.patch(STACK, &stack, &json!({"spec": spec}));
        }
        site.repository.make_private();
        let sources = [("network", "Secret", "stringData"), ("storage", "ConfigMap", "data")].map(|(chart, kind, field)| {
            let values = json!({"values.yaml": "size: large"});
            site.kube.apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "values"}, field: values}));
            json!({"chart": chart, "kind": kind, "name": "values", "optional": true})
        });
        let spec = json!({"valuesFrom": sources});
        site.kube
            .patch(ADDON, &self.source.addon(), &json!({"spec": spec}));
        site.wait_ready(ADDON, &self.source.addon());
        for stack in site.kube.names(STACK) {
            site.wait_ready(STACK, &stack);
        }
    }

    /// A Cluster whose release the source no longer has as its newest.
    fn with_cluster() -> (Self, Stack) {
        let mut moving = Self::new();
        let stack = moving.source.offer(release("v1.34.1", "v1", "first"));
        moving.source.bring_up(&stack, "v1.34.1");
        moving.source.offer(release("v1.34.1", "v2", "second"));
        let spec = json!({"spec": {"versions": ["v2"]}});
        moving.source.site.kube.patch(STACK, &stack.series(), &spec);
        moving.add_references();
        (moving, stack)
    }

    fn kubeconfig(&self, name: &str, content: &Value) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content.to_string()).unwrap();
        path
    }

    #[track_caller]
    fn run(&self, script: &str) {
        let target = self.target.site.management.server.kubeconfig(User::Admin);
        let setting = format!(
            "{}cd {}\nNAMESPACE={} TARGET={}\n",
            with_clusterctl(),
            self.folder.path().display(),
            self.source.site.name(),
            self.kubeconfig("target", &target).display()
        );
        shell(&self.source.site.management.server, &(setting + script));
    }

    /// Begins a move, and kills it as it first writes a release to the target, or to the source. Returns its output.
    fn interrupt(&self, is_at_target: bool) -> String {
        let relay = Relay::new();
        let [from, to] = [(&self.source, !is_at_target), (&self.target, is_at_target)].map(
            |(team, is_relayed)| {
                let direct = team.site.management.server.kubeconfig(User::Admin);
                if is_relayed {
                    relay.before(&direct)
                } else {
                    direct
                }
            },
        );
        let mut command = Command::new(capi_dir().join("bin/clusterctl"));
        command
            .args([
                "move",
                "--namespace",
                self.source.site.name(),
                "--to-kubeconfig",
            ])
            .arg(self.kubeconfig("to", &to))
            .env_clear()
            .env("KUBECONFIG", self.kubeconfig("from", &from))
            .env("HOME", self.folder.path())
            .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true");
        let log = self.folder.path().join(format!("{is_at_target}.log"));
        let process = Arc::new(Mutex::new(Process::start(&mut command, &log)));
        let doomed = process.clone();
        relay.overtake("/clusterstackreleases", move || doomed.lock().kill());
        eventually("the interruption", || {
            let mut process = process.lock();
            process.exit_status().map(drop).ok_or_else(|| process.log())
        });
        let output = process.lock().log();
        assert!(relay.has_overtaken(), "{output}");
        output
    }

    /// What must outlast the move: the workload cluster's objects, the pins and the machine.
    fn facts(&self, management: &Kube) -> Value {
        let workload = ["ConfigMap", "Secret"].map(|kind| self.source.workload.list(kind));
        let mut writes = shared_workload().writes();
        writes.retain(|it| it.contains(&format!("/namespaces/{}/", management.namespace())));
        let releases = management.list(RELEASE).into_iter();
        let pins: Vec<_> = releases
            .map(|mut it| it["metadata"]["annotations"]["clusterstack.x-k8s.io/pins"].take())
            .collect();
        json!({"workload": workload, "writes": writes, "pins": pins, "machines": management.names("Machine")})
    }

    /// Waits as the page says, and then until the target has looked at the cluster once more.
    #[track_caller]
    fn assert_arrived(&self, stack: &Stack, before: &Value) {
        self.run(&steps().wait);
        self.target.await_end(stack);
        let addon = self.target.site.reconcile(ADDON, &self.target.addon());
        assert!(is_true(&addon, "InSync"));
        assert_eq!(self.facts(&self.target.site.kube), *before);
        // The target's operator has made no release and written no class: all of it has come with the move.
        assert_eq!(acts(&self.target.site), [""; 0]);
    }
}

/// The operator's writes to the management cluster, other than status, events and records on our own objects.
fn acts(site: &Site) -> Vec<String> {
    let writes = site.requests().into_iter().filter(|it| {
        let is_record = it.verb == "patch" && it.uri.contains("clusterstack.x-k8s.io");
        it.is_write() && !is_record && !it.uri.contains("/events") && !it.uri.contains("-state?")
    });
    writes.map(|it| format!("{} {}", it.verb, it.uri)).collect()
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_cluster_is_created_upgraded_through_two_minors_moved_and_deleted() {
    let mut moving = Move::new();
    let versions = ["v1.32.1", "v1.33.1", "v1.34.1"];
    let stacks = versions.map(|it| moving.source.offer(release(it, "v1", "addons")));
    let (source, target) = (&moving.source, &moving.target);
    source.bring_up(&stacks[0], versions[0]);
    let key = source.workload.get("Secret", "key");
    for (stack, version) in stacks.iter().zip(versions).skip(1) {
        source.move_to(stack, version);
        source.await_end(stack);
        assert_eq!(source.applied(), [&*format!("addons {version}"); 2]);
        assert_eq!(source.control_plane_version(), version);
    }
    assert_eq!(source.workload.get("Secret", "key"), key);
    moving.add_references();
    let (before, earlier_acts) = (moving.facts(&source.site.kube), acts(&source.site));

    moving.run(&steps().transfer);
    moving.assert_arrived(&stacks[2], &before);
    assert!(
        !earlier_acts.is_empty(),
        "the audit log shows no installation"
    );
    assert_eq!(acts(&source.site), earlier_acts);
    for kind in [STACK, RELEASE, ADDON, "ClusterClass", "Secret", "ConfigMap"] {
        assert_eq!(source.site.kube.names(kind), [""; 0], "{kind}");
    }

    let kube = &target.site.kube;
    kube.delete("Cluster", target.site.name());
    kube.wait_gone("Cluster", target.site.name());
    kube.wait_gone(ADDON, &target.addon());
    kube.wait_gone("Secret", &format!("{}-state", target.addon()));
    for stack in &stacks {
        kube.delete(STACK, &stack.series());
        kube.wait_gone("ClusterClass", &stack.class_name());
    }
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_fleet_is_moved_while_its_source_is_down_and_the_target_repairs_drift() {
    let (moving, stack) = Move::with_cluster();
    let (source, site) = (&moving.source, &moving.source.site);
    // A rollout holds the cluster at settings that the stack no longer has.
    let set_name = |name: &str| {
        let spec = json!({"addonValues": {"network": {"release": name}}});
        site.kube
            .patch(STACK, &stack.series(), &json!({"spec": spec}));
    };
    set_name("held");
    (source.workload).wait_until("ConfigMap", "network", |it| {
        it["data"]["value"] == "held v1.34.1"
    });
    site.wait_ready(ADDON, &source.addon());
    let waves = json!([{"name": "all", "selector": {}, "requireApproval": true}]);
    site.kube.apply(&rollout(
        NAME,
        &stack,
        json!({"version": "v1", "waves": waves}),
    ));
    site.kube
        .wait_until(ROLLOUT, NAME, |it| it["status"]["target"].is_object());
    set_name("unapproved");
    site.kube.wait_until(ROLLOUT, NAME, |it| {
        it["status"].to_string().contains("AwaitingApproval")
    });
    site.wait_ready(STACK, &stack.series());
    site.reconcile(ADDON, &source.addon());
    let before = moving.facts(&site.kube);

    site.github.go_down();
    moving.run(&steps().transfer);
    moving.assert_arrived(&stack, &before);
    assert_eq!(site.kube.names("Secret"), [""; 0]);
    for chart in ["network", "storage"] {
        let had = source.workload.get("ConfigMap", chart);
        source.workload.delete("ConfigMap", chart);
        assert_eq!(
            source.workload.wait_for("ConfigMap", chart)["data"],
            had["data"]
        );
    }
    assert_eq!(source.applied()[0], "held v1.34.1");
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_move_that_is_killed_while_it_copies_is_run_again() {
    let (moving, stack) = Move::with_cluster();
    let before = moving.facts(&moving.source.site.kube);
    assert!(!moving.interrupt(true).contains("Deleting objects"));
    for team in [&moving.source, &moving.target] {
        assert!(is_true(
            &team.site.reconcile(STACK, &stack.series()),
            "Paused"
        ));
    }
    moving.run(&steps().again);
    moving.assert_arrived(&stack, &before);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_move_that_is_killed_while_it_deletes_is_finished_in_the_target() {
    let (moving, stack) = Move::with_cluster();
    let (before, earlier_acts) = (
        moving.facts(&moving.source.site.kube),
        acts(&moving.source.site),
    );
    assert!(
        moving
            .interrupt(false)
            .contains("Deleting objects from the source cluster")
    );
    moving.run(&steps().finish);
    moving.assert_arrived(&stack, &before);
    assert!(is_true(
        &moving.source.site.reconcile(STACK, &stack.series()),
        "Paused"
    ));
    assert_eq!(acts(&moving.source.site), earlier_acts);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_backup_is_restored_into_another_management_cluster_without_the_source() {
    let (mut moving, stack) = Move::with_cluster();
    let before = moving.facts(&moving.source.site.kube);
    moving.run(&steps().back_up);
    let site = &mut moving.source.site;
    site.kube
        .wait_until(STACK, &stack.series(), |it| !is_true(it, "Paused"));
    await_worker(&site.kube, &json!("v1.34.1"));
    site.operator.kill();
    (site.kube).patch("Cluster", site.name(), &json!({"spec": {"paused": true}}));

    site.github.go_down();
    moving.run(&steps().restore);
    moving.assert_arrived(&stack, &before);
}
