//! Rollouts in which Cluster API's own controllers drain and replace the Machines.

mod deletion;
mod import;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::operator::life::workload;
use crate::support::fleet::{NAME, rollout, update_of, wave};
use crate::support::kube::{describe, items, text};
use crate::support::machines::git::Git;
use crate::support::machines::history::{History, Snapshot};
use crate::support::machines::site::{MachineSite, ROLL_TIME};
use crate::support::machines::tenant::{BUDGET, POD, Tenant};
use crate::support::machines::workload::{Workload, is_worker};
use crate::support::machines::{release, with_worker_boot};
use crate::support::site::{ADDON, ROLLOUT, STACK};
use crate::support::stack::{Stack, read_folder};
use crate::support::status::{condition, is_ready, is_true};
use crate::support::wait::{eventually, eventually_after};

/// What a Machine says while the tenant's budget blocks its drain.
const BLOCKED_DRAIN: [&str; 2] = [POD, "disruption budget"];

/// What the target changes.
#[derive(Clone, Copy)]
enum Change {
    NextMinor,
    WorkerTemplate,
}

impl Change {
    fn target(self) -> Stack {
        match self {
            Self::NextMinor => release("v1.34.1", "v1"),
            // The operator looks every ten seconds, so it sees each cluster in the middle of its roll.
            Self::WorkerTemplate => with_worker_boot(release("v1.33.1", "v2"), "20s"),
        }
    }

    fn replaces(self, machine: &Value) -> bool {
        matches!(self, Self::NextMinor) || is_worker(machine)
    }
}

/// Clusters at rest on Kubernetes 1.33, with a target on offer. A rollout takes them by name.
struct Scenario<const N: usize> {
    change: Change,
    history: History,
    clusters: [Workload; N],
    site: MachineSite,
}

impl<const N: usize> Scenario<N> {
    #[track_caller]
    fn new(change: Change, names: [&str; N]) -> Self {
        let first = release("v1.33.1", "v1");
        let site = MachineSite::offering(&[&first, &change.target()]);
        let clusters = site.bring_up(names, &first);
        Self {
            change,
            history: History::record(&site),
            clusters,
            site,
        }
    }

    /// Creates the rollout, with further fields in its spec.
    fn roll_out(&self, mut spec: Value) {
        spec["waves"] = json!([{"name": "all", "selector": {}, "maxConcurrent": 1}]);
        (self.site.kube).apply(&rollout(NAME, &self.change.target(), spec));
    }

    fn has_target_class(&self, cluster: &Value) -> bool {
        cluster["spec"]["topology"]["classRef"]["name"] == self.change.target().class_name()
    }

    /// The Machines that the target replaces, and that the cluster still has at this moment.
    fn old_machines<'a>(&self, moment: &'a Snapshot, cluster: &Workload) -> Vec<&'a str> {
        (moment.list("Machine"))
            .filter(|it| it["spec"]["clusterName"] == cluster.name)
            .filter(|it| self.change.replaces(it) && self.history.start().contains(it))
            .map(|it| text(&it["metadata"]["name"]))
            .collect()
    }

    /// Waits until the rollout lists the cluster with this reason, and a message with all of `words`.
    #[track_caller]
    fn await_blocker(&self, cluster: &Workload, reason: &str, words: &[&str]) {
        let name = format!("{}/{}", self.site.name(), cluster.name);
        let what = format!("{name} to be listed as {reason}, with {words:?}");
        eventually(&what, || {
            let rollout = self.site.kube.get(ROLLOUT, NAME);
            let is_listed = (items(&rollout["status"]["blockers"]).iter())
                .filter(|it| it["cluster"] == name && it["reason"] == reason)
                .any(|it| has_all(text(&it["message"]), words));
            is_listed.then_some(()).ok_or_else(|| describe(&rollout))
        });
    }

    /// Waits until the cluster's update is done, and its Machines are at rest.
    #[track_caller]
    fn await_updated(&self, cluster: &Workload) {
        eventually_after(ROLL_TIME, &format!("{}'s update", cluster.name), || {
            let addon = self.site.kube.get(ADDON, &cluster.addon());
            if update_of(&addon)["step"] != "Done" {
                return Err(describe(&addon) + &describe(&self.site.kube.get(ROLLOUT, NAME)));
            }
            cluster.check_at_rest()
        });
    }

    /// Waits for the end of the rollout, and checks all that has happened on the way.
    #[track_caller]
    fn finish(&self) {
        for cluster in &self.clusters {
            self.await_updated(cluster);
        }
        self.site.wait_ready(ROLLOUT, NAME);
        for cluster in &self.clusters {
            self.assert_replaced(cluster);
        }
        let moments = self.history.snapshots();
        for moment in &moments {
            self.assert_reports_are_true(moment);
        }
        self.assert_one_rolled_at_a_time(&moments);
    }

    #[track_caller]
    fn assert_replaced(&self, cluster: &Workload) {
        let version = format!("v{}.1", self.change.target().kubernetes);
        for machine in cluster.machines() {
            let is_new = !self.history.start().contains(&machine);
            let shown = describe(&machine);
            assert_eq!(is_new, self.change.replaces(&machine), "{shown}");
            assert_eq!(machine["spec"]["version"], version, "{shown}");
        }
    }

    /// A cluster rolls from the write of its Cluster until its last old Machine has gone.
    #[track_caller]
    fn assert_one_rolled_at_a_time(&self, moments: &[Snapshot]) {
        let mut seen_rolling = BTreeSet::new();
        for moment in moments {
            let rolling: Vec<_> = (self.clusters.iter())
                .filter(|it| self.has_target_class(moment.find("Cluster", &it.name).unwrap()))
                .filter(|it| !self.old_machines(moment, it).is_empty())
                .map(|it| &it.name)
                .collect();
            assert!(rolling.len() <= 1, "{rolling:?} rolled at once");
            seen_rolling.extend(rolling);
        }
        assert_eq!(seen_rolling.len(), N);
    }

    #[track_caller]
    fn assert_reports_are_true(&self, moment: &Snapshot) {
        let mut arrived = 0;
        for cluster in &self.clusters {
            let old = self.old_machines(moment, cluster);
            let step = &update_of(moment.find(ADDON, &cluster.addon()).unwrap())["step"];
            assert!(
                old.is_empty() || (step != "Soak" && step != "Done"),
                "{} was in the step {step} while it still had {old:?}",
                cluster.name
            );
            arrived += u64::from(old.is_empty());
        }
        if let Some(rollout) = moment.find(ROLLOUT, NAME) {
            let updated = rollout["status"]["waves"][0]["updated"].as_u64();
            assert!(
                updated <= Some(arrived) && (!is_ready(rollout) || arrived == N as u64),
                "only {arrived} clusters had no old Machine:\n{}",
                describe(rollout)
            );
        }
    }

    /// Fails if the Cluster's spec or its set of Machines has changed since the rollout began.
    #[track_caller]
    fn assert_untouched(&self, cluster: &Workload, before: &Value) {
        let generation = |it: &Value| it["metadata"]["generation"].clone();
        let now = cluster.cluster();
        assert_eq!(generation(&now), generation(before), "{}", describe(&now));
        let start = self.history.start();
        assert!(cluster.machines().iter().all(|it| start.contains(it)));
    }
}

/// Sets the metadata of the workers in the Cluster's topology.
fn set_worker_metadata(site: &MachineSite, cluster: &Workload, metadata: &Value) -> Value {
    site.kube.edit("Cluster", &cluster.name, |it| {
        it["spec"]["topology"]["workers"]["machineDeployments"][0]["metadata"] = metadata.clone();
    })
}

/// Waits until a Machine says that it cannot evict the tenant's pod.
#[track_caller]
fn await_blocked_drain(cluster: &Workload) {
    eventually_after(ROLL_TIME, "a drain that the budget blocks", || {
        let machines = cluster.machines();
        let is_blocked = |machine: &Value| {
            let message = condition(machine, "Deleting").and_then(|it| it["message"].as_str());
            is_true(machine, "Deleting") && message.is_some_and(|it| has_all(it, &BLOCKED_DRAIN))
        };
        (machines.iter().any(is_blocked).then_some(()))
            .ok_or_else(|| machines.iter().map(describe).collect())
    });
}

fn has_all(message: &str, words: &[&str]) -> bool {
    words.iter().all(|word| message.contains(word))
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn three_clusters_go_up_one_minor_one_at_a_time() {
    let scenario = Scenario::new(Change::NextMinor, ["a", "b", "c"]);
    scenario.roll_out(json!({}));
    scenario.finish();
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn through_git_a_bad_release_gets_no_commit_and_a_good_one_goes_up_a_minor_in_two_waves() {
    let scenario = Scenario::new(Change::NextMinor, ["canary", "prod1", "prod2"]);
    let (site, good) = (&scenario.site, scenario.change.target());
    let manifests = scenario.clusters.each_ref().map(|cluster| {
        let mut manifest = cluster.manifest(&release("v1.33.1", "v1"));
        manifest["metadata"]["labels"] =
            json!({"env": cluster.name.trim_end_matches(char::is_numeric)});
        manifest
    });
    let git = Git::sync(&site.management, &manifests);
    let run = |arguments: &[&str]| {
        let output = site
            .operator
            .command(&[&["rollout"], arguments, &[NAME, "-n", site.name()]].concat());
        assert!(
            output.status.success() || arguments == ["status"],
            "{output:?}"
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    // The pipeline, until the rollout is as wanted.
    let mut shown = BTreeSet::new();
    let mut commit_until = |is_wanted: &dyn Fn(&Value) -> bool| {
        eventually_after(ROLL_TIME * 3, "the end of the pipeline", || {
            run(&["next", "--write", &git.folder().to_string_lossy()]);
            shown.extend(run(&["status"]).lines().map(String::from));
            git.assert_no_sync_has_failed();
            std::thread::sleep(std::time::Duration::from_secs(1));
            let rollout = site.kube.get(ROLLOUT, NAME);
            is_wanted(&rollout)
                .then_some(())
                .ok_or_else(|| describe(&rollout))
        });
    };
    let roll_out = |version: &str, deadline: &str| {
        let waves = [wave("canary", json!({})), wave("prod", json!({}))];
        let spec = json!({"version": version, "clusterWrites": "External", "progressDeadline": deadline, "waves": waves});
        site.kube.apply(&rollout(NAME, &good, spec));
    };

    let stuck = workload("Deployment", "agent", "agent", "agent:1").replace("HOME", site.name());
    site.publish(
        &(good.clone().version("v2")).with("cluster-addon/network/templates/agent.yaml", stuck),
    );
    (site.kube).patch(
        STACK,
        &good.series(),
        &json!({"spec": {"versions": ["v1", "v2"]}}),
    );
    (site.kube).wait_until("Cluster", "prod2", |it| {
        it["metadata"]["labels"]["env"] == "prod"
    });
    let files = read_folder(git.folder());
    roll_out("v2", "20s");
    commit_until(&|it| is_true(it, "Stalled"));
    scenario.await_blocker(
        &scenario.clusters[0],
        "ClusterFailed",
        &["step Addons", "agent"],
    );
    assert_eq!(read_folder(git.folder()), files);

    roll_out("v1", "1h");
    commit_until(&is_ready);
    scenario.finish();
    let is_rolling = |line: &String| {
        has_all(
            line,
            &[
                "/prod1",
                "Finish",
                "/2 up to date",
                "the rollout waits for the",
            ],
        )
    };
    assert!(shown.iter().any(is_rolling), "{shown:#?}");
    for cluster in &scenario.clusters {
        let managers = cluster.cluster()["metadata"]["managedFields"].take();
        assert!(
            items(&managers)
                .iter()
                .all(|it| it["manager"] != "clusterstack")
        );
    }
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_new_worker_template_rolls_one_cluster_at_a_time() {
    let scenario = Scenario::new(Change::WorkerTemplate, ["a", "b", "c"]);
    scenario.roll_out(json!({}));
    scenario.finish();
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_cluster_with_deferred_workers_is_skipped_until_they_are_released() {
    let scenario = Scenario::new(Change::NextMinor, ["deferred", "other"]);
    let [deferred, other] = &scenario.clusters;
    let deferral = json!({"annotations": {"topology.cluster.x-k8s.io/defer-upgrade": ""}});
    let before = set_worker_metadata(&scenario.site, deferred, &deferral);
    scenario.roll_out(json!({}));
    scenario.await_blocker(deferred, "ClusterHeld", &[]);
    scenario.await_updated(other);
    scenario.assert_untouched(deferred, &before);

    set_worker_metadata(&scenario.site, deferred, &Value::Null);
    scenario.finish();
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_cluster_whose_budget_allows_no_disruption_is_skipped_until_the_budget_goes() {
    let scenario = Scenario::new(Change::WorkerTemplate, ["blocked", "other"]);
    let [blocked, other] = &scenario.clusters;
    let tenant = Tenant::on(blocked);
    tenant.create_budget();
    let before = blocked.cluster();
    scenario.roll_out(json!({}));
    scenario.await_blocker(blocked, "UpgradeBlocked", &[BUDGET]);
    scenario.await_updated(other);
    scenario.assert_untouched(blocked, &before);
    assert!(tenant.has_pod());

    tenant.delete_budget();
    scenario.finish();
    assert!(!tenant.has_pod());
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_drain_that_hangs_is_named_and_the_rollout_goes_on_once_it_ends() {
    let scenario = Scenario::new(Change::WorkerTemplate, ["hanging", "next"]);
    let (site, [hanging, next]) = (&scenario.site, &scenario.clusters);
    let tenant = Tenant::on(hanging);
    let before = next.cluster();
    // Long enough for the drain to begin.
    scenario.roll_out(json!({"progressDeadline": "80s"}));
    // Preflight is over by then, and the drain starts only when the new worker has booted.
    (site.kube).wait_until("Cluster", &hanging.name, |it| scenario.has_target_class(it));
    tenant.create_budget();
    await_blocked_drain(hanging);

    site.wait_not_ready(ADDON, &hanging.addon(), &BLOCKED_DRAIN);
    let words = [&["not done within 80s"], &BLOCKED_DRAIN[..]].concat();
    scenario.await_blocker(hanging, "ClusterFailed", &words);
    scenario.assert_untouched(next, &before);
    assert!(tenant.has_pod());

    tenant.delete_budget();
    scenario.finish();
    assert!(!tenant.has_pod());
}
