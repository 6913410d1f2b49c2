//! Both decisions, driven through seeded histories of faults and edits. The `judge` holds each to the rules.

mod judge;

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use self::judge::{Judge, WAVES, WaveRule, judge_forecast};
use super::ClusterState;
use super::fixture::{World, settings_of};
use crate::addon::Streak;
use crate::api::annotation;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

const CLUSTERS: usize = 4;
const QUICK_HISTORIES: u64 = 200;

struct History {
    random: Rng,
    world: World,
    judge: Judge,
    spec: Json,
    /// The numbers of the last release and of the last settings.
    version: u32,
    settings: u64,
    /// The clusters that a watch or their own request would bring a reconcile.
    due: BTreeSet<usize>,
    has_faults: bool,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let rules = WAVES.map(|_| WaveRule {
            limit: random.usize(1..=3),
            soak_seconds: random.u64(0..=1) * 60,
            needs_approval: random.u8(..4) == 0,
            opens: (random.u8(..8) == 0).then(|| random.i64(0..24)),
        });
        let max_failures = random.usize(0..=1);
        let spec = json!({
            "stack": "34",
            "waves": WAVES.iter().zip(&rules).map(|(name, rule)| rule.spec(name)).collect::<Vec<_>>(),
            "progressDeadline": "1m",
            "stableFor": "40s",
            "gracePeriod": "40s",
            "maxFailures": max_failures,
            "onFailure": random.choice(["Revert", "Halt"]),
        });
        let mut world = World::new(&[
            "32-v1 v1.32.1",
            "33-v1 v1.33.1",
            "34-v1 v1.34.1",
            "34-v2 v1.34.2",
        ]);
        // Every third number stands for settings that break any cluster.
        world.fault = |it| (settings_of(it) % 3 == 1).then(|| Problem::wait(Reason::Unhealthy, ""));
        for _ in 0..CLUSTERS {
            let minor = 34 - [0, 0, 0, 0, 0, 0, 1, 2][random.usize(..8)];
            let at = format!("{minor}-v1 v1.{minor}.{}", [1, 17][random.usize(..2)]);
            world.add_cluster(WAVES[random.usize(..WAVES.len())], &at);
        }
        world.log.clear();
        world.roll_out(spec.clone());
        let judge = Judge::new(&world, rules, max_failures);
        Self {
            random,
            world,
            judge,
            spec,
            version: 2,
            settings: 0,
            due: BTreeSet::new(),
            has_faults: true,
        }
    }

    fn apply_spec(&mut self, edit: impl FnOnce(&mut Json)) {
        let mut spec = self.spec.clone();
        edit(&mut spec);
        self.world.roll_out(spec);
    }

    fn approve(&mut self) {
        for wave in WAVES {
            self.world.approve(wave);
        }
    }

    fn publish(&mut self, suffix: &str) {
        self.version += 1;
        self.world
            .publish(&format!("34-v{0}{suffix} v1.34.{0}", self.version));
    }

    /// Something that the platform team, its tools or the world do to the whole fleet.
    fn disturb_fleet(&mut self) {
        match self.random.u8(..16) {
            0 => self.publish(""),
            // An override for one wave cannot be applied, until the next release mends that.
            15 => {
                let wave = WAVES[self.random.usize(..WAVES.len())];
                let clusters = self.world.clusters.iter_mut();
                for cluster in clusters.filter(|it| it.view.labels["env"] == wave) {
                    cluster.curable_fault = Some(cluster.revision().name());
                }
            }
            1 => self.publish("-alpha.1"),
            2 => self.world.publish(
                ["33-v0-sha.abc1234 v1.33.1", "33-v2-rc.1 v1.33.2"][self.random.usize(..2)],
            ),
            3 | 4 => {
                self.settings += 1;
                self.world.set_settings(self.settings);
                self.judge.settings_changed(&self.world, self.settings);
            }
            5 => self.apply_spec(|it| it["waves"][2]["maxConcurrent"] = "none".into()),
            6 => self.apply_spec(|it| it["suspend"] = true.into()),
            7 | 8 => self.apply_spec(|_| {}),
            9 => self.world.delete_rollout(),
            10 => self.world.retry(),
            // Sources are lost, and come back.
            11 => self
                .world
                .edit_releases(|it| it.status.as_mut().unwrap().ready = self.random.u8(..3) > 0),
            12 => self.world.clock.wall += SignedDuration::from_hours(self.random.i64(-30..30)),
            // A move or a restore.
            13 => {
                for cluster in &mut self.world.clusters {
                    cluster.edit_addon(|it| it.status = None);
                    cluster.stopwatch = super::Stopwatch::default();
                }
            }
            _ => self.approve(),
        }
        self.due.extend(0..CLUSTERS);
    }

    /// Something that happens to one cluster, or that its tenant does.
    fn disturb_cluster(&mut self) {
        let index = self.random.usize(..CLUSTERS);
        let (cluster, random) = (&mut self.world.clusters[index], &mut self.random);
        match random.u8(..17) {
            13 => cluster.obstacle = Some(Problem::wait(Reason::UpgradeBlocked, "")),
            14 => cluster.streak = Some(Streak::after(Some("a restart".into()))),
            15 => (cluster.obstacle, cluster.late_machines) = (None, None),
            0 | 1 => drop(cluster.view.labels.insert(
                "env".into(),
                ["a", "b", "c", "none"][random.usize(..4)].into(),
            )),
            2 => drop(cluster.view.labels.remove("db")),
            3 => cluster.fault = Some(Problem::wait(Reason::Unhealthy, "")),
            4 => {
                cluster.fault = random.choice([
                    Problem::retry(Reason::ClusterUnreachable, ""),
                    Problem::stall(Reason::ObjectRejected, ""),
                    Problem::stall(Reason::HookFailed, ""),
                    Problem::retry(Reason::PinnedContentUnavailable, ""),
                ])
            }
            5 | 6 => cluster.fault = None,
            11 => cluster.late_machines = Some(Problem::wait(Reason::WaitingForControlPlane, "")),
            12 => cluster.refuses_write = true,
            7 => cluster.view.paused ^= true,
            8 => cluster.edit_addon(|it| it.spec.hold_rollouts ^= true),
            9 => {
                let class = format!("p-s-1-{}-v1", &cluster.view.version[3..5]);
                cluster.view.release = Some(Key::new("home", class));
                self.judge.lost_protection(index, self.settings);
            }
            10 => {
                let failure = json!({"step": "Finish", "message": ""});
                let fields = [
                    json!({"step": "Done", "wave": "a"}),
                    json!({"step": "Ended", "failure": failure, "attempt": random.u32(..3)}),
                ];
                cluster.forge(&fields[random.usize(..2)]);
                self.judge.forged(index);
            }
            _ => {
                cluster
                    .edit_addon(|it| drop(it.annotations_mut().remove(annotation::SETTINGS_GUARD)));
                self.judge.lost_protection(index, self.settings);
            }
        }
        self.due.insert(index);
    }

    /// After how many steps the operator is killed.
    fn lifetime(&mut self, steps: usize) -> usize {
        if self.has_faults && self.random.u8(..12) == 0 {
            self.random.usize(..steps)
        } else {
            usize::MAX
        }
    }

    /// Returns whether every cluster is at the target.
    fn tick(&mut self) -> bool {
        self.world.pass(if self.has_faults {
            self.random.u32(5..50)
        } else {
            30
        });
        let max_writes = self.lifetime(2);
        // A forecast costs as much as a plan, so only some plans are compared with theirs.
        let forecast = (self.random.u8(..8) == 0).then(|| self.world.forecast());
        let states = self.world.plan(max_writes);
        if let (Some(Ok(forecast)), usize::MAX) = (forecast, max_writes) {
            judge_forecast(&self.world, &forecast);
        }
        self.due.extend(
            self.judge
                .after_plan(&mut self.world, states.is_ok() && max_writes == usize::MAX),
        );
        for index in std::mem::take(&mut self.due) {
            let is_delayed = self.has_faults && self.random.u8(..6) == 0;
            let max_actions = if is_delayed { 0 } else { self.lifetime(6) };
            if self.world.reconcile(index, max_actions) {
                self.due.insert(index);
            }
            self.judge
                .after_reconcile(&mut self.world, index, max_actions);
        }
        self.due.is_empty()
            && states
                .is_ok_and(|it| it.len() == CLUSTERS && it.values().all(ClusterState::is_settled))
    }

    /// The faults end, and someone publishes a fixed release or retries.
    fn heal(&mut self) {
        self.has_faults = false;
        self.world.fault = |_| None;
        self.world
            .edit_releases(|it| it.status.as_mut().unwrap().ready = true);
        self.apply_spec(|_| {});
        for cluster in &mut self.world.clusters {
            (cluster.fault, cluster.view.paused) = (None, false);
            (cluster.late_machines, cluster.refuses_write) = (None, false);
            (cluster.curable_fault, cluster.obstacle) = (None, None);
            cluster.edit_addon(|it| it.spec.hold_rollouts = false);
            if cluster.view.labels["env"] == "none" {
                cluster.view.labels.insert("env".into(), "c".into());
            }
        }
        self.due.extend(0..CLUSTERS);
        self.tick();
        if self.random.bool() {
            self.publish("")
        } else {
            self.world.retry()
        }
    }

    fn run(&mut self) {
        for _ in 0..self.random.u8(..16) {
            match self.random.u8(..5) {
                0 | 1 => self.disturb_fleet(),
                2 | 3 => self.disturb_cluster(),
                _ => {}
            }
            self.tick();
        }
        self.heal();
        let ends = (0..100).any(|round| {
            if round % 4 == 1 {
                self.approve();
                self.world.clock.wall += SignedDuration::from_hours(5);
            }
            self.tick()
        });
        assert!(
            ends,
            "a cluster is left out for ever: {:?}",
            self.world.plan(0)
        );
        let target = &self.world.progress().unwrap().target;
        assert!(
            self.world
                .clusters
                .iter()
                .all(|it| it.revision().name() == *target
                    && it.has_db == it.view.labels.contains_key("db"))
        );
    }
}

fn simulate(seeds: Range<u64>) {
    let mut seen = BTreeSet::new();
    let breaks_a_rule = |seed: &u64| {
        let mut history = History::new(*seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| history.run()));
        seen.append(&mut history.judge.seen);
        outcome.is_err()
    };
    let broken: Vec<_> = seeds.filter(breaks_a_rule).take(10).collect();
    assert!(broken.is_empty(), "these seeds break a rule: {broken:?}");
    let expected = [
        "Addons",
        "Cluster",
        "Done",
        "Ended",
        "Finish",
        "Left",
        "Preflight",
        "Revert",
        "Soak",
        "held",
        "stalled",
    ];
    assert_eq!(
        Vec::from_iter(seen),
        expected,
        "the histories do not reach every state"
    );
}

#[test]
fn no_history_breaks_a_rule_and_each_ends_when_its_faults_do() {
    simulate(0..QUICK_HISTORIES);
}

/// Further histories, in two halves that run side by side. `make soak` sets `HISTORIES`.
mod slow {
    use super::{QUICK_HISTORIES, simulate};

    fn histories() -> u64 {
        std::env::var("HISTORIES").map_or(2000, |count| count.parse().unwrap())
    }

    #[test]
    fn nor_do_further_histories() {
        simulate(QUICK_HISTORIES..histories() / 2);
    }

    #[test]
    fn nor_do_the_last_histories() {
        simulate(histories() / 2..histories());
    }
}
