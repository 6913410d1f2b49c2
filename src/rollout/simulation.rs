//! The planner and the turns, driven through seeded histories of faults.
//!
//! The world keeps its own record of what has happened, and judges each start and each write by that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use super::member::{Addon, Member, Report};
use super::route::{Offer, Route};
use super::turn::Rules;
use super::{Fleet, Gate, Policy, Position, Progress, Standing, Step, Turn, plan};
use crate::api::{OnFailure, annotation};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ReleaseName;
use crate::tailor::StackSettings;

const HISTORIES: u64 = 10_000;
const HOUR: i64 = 3600;
const WAVES: [&str; 3] = ["a", "b", "c"];
const LAST_MINOR: u32 = 34;

struct Rule {
    limit: usize,
    soak_hours: i64,
    needs_approval: bool,
    /// The hour at which a window of 16 hours opens.
    opens: Option<i64>,
}

struct Cluster {
    key: Key,
    wave: usize,
    position: Position,
    /// The minor version that its machines were last seen to arrive at.
    machines: u64,
    revision: String,
    is_healthy: bool,
    is_paused: bool,
    /// False after a move, until its next reconcile.
    has_status: bool,
    turn: Option<Turn>,
}

struct World {
    random: Rng,
    now: i64,
    rules: Vec<Rule>,
    policy: Policy,
    max_failures: usize,
    on_failure: OnFailure,
    clusters: Vec<Cluster>,
    /// The target's version and settings.
    target: (u32, u32),
    annotations: BTreeMap<String, String>,
    is_suspended: bool,
    progress: Progress,
    has_faults: bool,
    /// When a cluster of a wave first arrived at a target.
    arrivals: BTreeMap<(String, String), i64>,
    /// The targets that have stalled, and that nobody has retried.
    stalled: BTreeSet<String>,
    seen: BTreeSet<String>,
}

fn offer(minor: u32, (version, settings): (u32, u32)) -> Offer {
    Offer {
        name: ReleaseName::parse(&format!("p-s-1-{minor}-v{version}")).unwrap(),
        kubernetes: format!("v1.{minor}.{version}"),
        revision: format!("{minor}.{version}.{settings}"),
        settings: StackSettings::default(),
    }
}

fn numbers(position: &Position) -> (u64, u64) {
    let version: semver::Version = position.kubernetes[1..].parse().unwrap();
    (version.minor, version.patch)
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut rule = |_| Rule {
            limit: random.usize(1..=2),
            soak_hours: random.i64(0..=1) * 5,
            needs_approval: random.u8(..4) == 0,
            opens: (random.u8(..6) == 0).then(|| random.i64(0..24)),
        };
        let rules: Vec<_> = WAVES.iter().map(&mut rule).collect();
        let wave = |(name, rule): (&&str, &Rule)| {
            json!({
                "name": name, "selector": {}, "maxConcurrent": rule.limit,
                "soak": format!("{}h", rule.soak_hours), "requireApproval": rule.needs_approval,
                "window": rule.opens.map(|hour| json!({"start": format!("{hour}:00"), "duration": "16h"})),
            })
        };
        let max_failures = random.usize(0..=1);
        let spec = json!({
            "stack": "s", "waves": WAVES.iter().zip(&rules).map(wave).collect::<Vec<_>>(),
            "progressDeadline": "3h", "maxFailures": max_failures,
        });
        let cluster = |number| {
            let minor = LAST_MINOR - [0, 0, 0, 1, 2][random.usize(..5)];
            let first = offer(minor, (1, 0));
            Cluster {
                key: Key::new("", format!("{number}")),
                wave: random.usize(..WAVES.len()),
                position: Position {
                    release: first.name.object_name(),
                    kubernetes: first.kubernetes + ["", "7"][random.usize(..2)],
                },
                machines: minor.into(),
                revision: first.revision,
                is_healthy: true,
                is_paused: false,
                has_status: true,
                turn: None,
            }
        };
        Self {
            clusters: (0..5).map(cluster).collect(),
            policy: Policy::read(&serde_json::from_value(spec).unwrap()).unwrap(),
            on_failure: [OnFailure::Revert, OnFailure::Halt][random.usize(..2)],
            random,
            now: 0,
            rules,
            max_failures,
            target: (2 + u32::from(seed.is_multiple_of(2)), 0),
            annotations: BTreeMap::new(),
            is_suspended: false,
            progress: Progress::default(),
            has_faults: true,
            arrivals: BTreeMap::new(),
            stalled: BTreeSet::new(),
            seen: BTreeSet::new(),
        }
    }

    fn time(&self) -> Timestamp {
        Timestamp::from_second(self.now).unwrap()
    }

    fn revision(&self) -> String {
        offer(LAST_MINOR, self.target).revision
    }

    fn approve(&mut self, wave: usize) {
        let name = format!("{}{}", annotation::APPROVE, WAVES[wave]);
        self.annotations.insert(name, self.revision());
    }

    /// Something that people or the world do.
    fn disturb(&mut self) {
        let (place, wave) = (
            self.random.usize(..self.clusters.len()),
            self.random.usize(..WAVES.len()),
        );
        let cluster = &mut self.clusters[place];
        match self.random.u8(..20) {
            0 | 1 => cluster.wave = wave,
            2 => cluster.is_healthy ^= true,
            3 => cluster.is_paused ^= true,
            4 => self
                .clusters
                .iter_mut()
                .for_each(|it| it.has_status = false),
            5 => self.target = (self.random.u32(2..=3), self.random.u32(..2)),
            6 => self.is_suspended = self.random.u8(..3) == 0,
            7 => drop(
                self.annotations
                    .insert(annotation::RETRY.into(), self.now.to_string()),
            ),
            8 => {
                cluster.position.release =
                    offer(numbers(&cluster.position).0.try_into().unwrap(), (1, 0))
                        .name
                        .object_name()
            }
            9..=14 => self.approve(wave),
            _ => {}
        }
    }

    /// One reconcile of the rollout, which may be killed after any write. Returns whether it is done.
    fn reconcile(&mut self) -> bool {
        let addon = |it: &Cluster| Addon {
            turn: it.turn.clone().map(Box::new),
            report: it.has_status.then(|| Report {
                release: it.position.release.clone(),
                revision: it.revision.clone(),
                is_reachable: true,
                complaint: (!it.is_healthy).then(String::new),
            }),
            ..Addon::default()
        };
        let addons: Vec<_> = self.clusters.iter().map(addon).collect();
        let members = self.clusters.iter().zip(&addons).map(|(it, addon)| Member {
            key: &it.key,
            wave: it.wave,
            claimed_by: None,
            position: it.position.clone(),
            is_paused: it.is_paused,
            holds_upgrade: false,
            addon: Some(addon),
            is_pending: false,
        });
        let fleet = Fleet {
            name: "r",
            policy: self.policy.clone(),
            route: Route::through(
                offer(LAST_MINOR, self.target),
                [offer(LAST_MINOR - 1, (1, 0))],
            ),
            members: members.collect(),
            is_suspended: self.is_suspended,
            retry: self.annotations.get(annotation::RETRY),
            annotations: &self.annotations,
        };
        let mut plan = plan(&fleet, self.progress.clone(), self.time());
        if plan.progress.attempt > self.progress.attempt {
            self.stalled.remove(&plan.progress.target);
        }
        self.progress = plan.progress;
        if self.has_faults && self.random.u8(..12) == 0 {
            self.progress = serde_json::from_str(&self.progress.encode().unwrap()).unwrap();
            plan.orders.truncate(self.random.usize(..2));
        }
        self.count_failures();
        for (place, turn) in plan.orders {
            if turn.step == Step::Preflight {
                self.judge_start(place, &turn);
            }
            self.clusters[place].turn = Some(turn);
        }
        plan.standings.iter().all(Standing::is_updated)
    }

    fn count_failures(&mut self) {
        let turns = self.clusters.iter().filter_map(|it| it.turn.as_ref());
        let turns = turns
            .filter(|it| it.target == self.progress.target && it.attempt == self.progress.attempt);
        let steps: Vec<_> = turns
            .filter_map(|it| Some(it.failure.as_ref()?.step))
            .collect();
        if steps.len() > self.max_failures
            || steps.contains(&Step::Finish)
            || steps.contains(&Step::Cluster)
        {
            self.stalled.insert(self.progress.target.clone());
        }
    }

    fn judge_start(&self, place: usize, turn: &Turn) {
        let (cluster, target) = (&self.clusters[place], self.revision());
        let own = cluster.wave;
        let is_busy = |it: &Cluster| {
            it.turn.as_ref().is_some_and(|turn| {
                turn.step.takes_a_place() && (turn.wave == WAVES[own] || it.wave == own)
            })
        };
        assert!(!is_busy(cluster) && turn.wave == WAVES[own]);
        let busy = self.clusters.iter().filter(|it| is_busy(it)).count();
        assert!(busy < self.rules[own].limit, "maxConcurrent is passed");
        assert!(
            !self.is_suspended && !cluster.is_paused && !self.stalled.contains(&target),
            "it is stopped"
        );
        for (index, rule) in self.rules.iter().enumerate().take(own + 1) {
            let approved =
                self.annotations
                    .get(&format!("{}{}", annotation::APPROVE, WAVES[index]));
            assert!(
                !rule.needs_approval || approved == Some(&target),
                "an approval is skipped"
            );
            let arrived = self.arrivals.get(&(WAVES[index].into(), target.clone()));
            let has_soaked = arrived.is_some_and(|at| at + rule.soak_hours * HOUR <= self.now);
            let is_in_turn = |it: &Turn| it.wave == WAVES[index] && !it.step.is_over();
            let is_empty = (self.clusters.iter())
                .all(|it| it.wave != index && !it.turn.as_ref().is_some_and(is_in_turn));
            assert!(
                index == own || has_soaked || is_empty,
                "a soak is shortened"
            );
        }
    }

    /// One reconcile of a ClusterAddon.
    fn work(&mut self, place: usize) {
        let (now, has_faults) = (self.time(), self.has_faults);
        let cluster = &mut self.clusters[place];
        cluster.has_status = true;
        let Some(turn) = cluster.turn.as_mut().filter(|it| !it.step.is_over()) else {
            return;
        };
        let rule = &self.rules[WAVES.iter().position(|it| *it == turn.wave).unwrap()];
        let rules = Rules {
            gate: match self.progress.failure() {
                _ if turn.target != self.progress.target || turn.wave != WAVES[cluster.wave] => {
                    Gate::CalledOff
                }
                None if !self.is_suspended => Gate::Open,
                _ => Gate::Closed,
            },
            attempt: self.progress.attempt,
            has_later_target: turn.target != self.progress.target,
            deadline: self.policy.deadline,
            soak: Duration::from_hours(rule.soak_hours.unsigned_abs()),
            on_failure: self.on_failure,
            attended_since: Timestamp::UNIX_EPOCH,
        };
        turn.follow(&cluster.position, &rules, now);
        let problem = match self.random.u8(..if has_faults { 24 } else { 1 }) {
            1 => Some(Problem::stall(Reason::ObjectRejected, "")),
            2 => Some(Problem::retry(Reason::ClusterUnreachable, "")),
            _ => (!cluster.is_healthy).then(|| Problem::wait(Reason::Unhealthy, "")),
        };
        let (before, outcome) = (turn.step, problem.as_ref().map_or(Ok(()), Err));
        match before {
            Step::Preflight | Step::Cluster if rules.gate != Gate::Open => {}
            Step::Cluster => turn.conclude_write(outcome, &rules, now),
            _ => turn.conclude(outcome, &rules, now),
        }
        match (before, turn.step) {
            (Step::Preflight, Step::Addons) => {
                let is_open = |opens: i64| (self.now / HOUR - opens).rem_euclid(24) < 16;
                assert!(
                    rule.opens.is_none_or(is_open),
                    "it starts outside its window"
                );
            }
            (Step::Cluster, Step::Finish) => {
                let (from, to) = (numbers(&cluster.position), numbers(&turn.hop.to));
                assert!(
                    from <= to && to.0 <= cluster.machines + 1,
                    "{from:?} to {to:?}"
                );
                (cluster.position, cluster.revision) =
                    (turn.hop.to.clone(), turn.hop.revision.clone());
            }
            (Step::Finish, Step::Done) if !turn.hop.is_last => {
                cluster.machines = numbers(&turn.hop.to).0
            }
            (Step::Finish, Step::Soak | Step::Done) => {
                cluster.machines = LAST_MINOR.into();
                (self
                    .arrivals
                    .entry((turn.wave.clone(), turn.target.clone())))
                .or_insert(self.now);
            }
            _ => {}
        }
        self.seen.insert(format!("{:?}", turn.step));
    }

    fn tick(&mut self) -> bool {
        self.now += self.random.i64(HOUR..4 * HOUR);
        for place in 0..self.clusters.len() {
            for _ in 0..if self.has_faults {
                self.random.u8(..6)
            } else {
                5
            } {
                if !self.clusters[place].is_paused {
                    self.work(place);
                }
            }
        }
        self.reconcile()
    }

    /// The faults end, and someone approves a fixed release or a retry.
    fn heal(&mut self) {
        (self.has_faults, self.is_suspended) = (false, false);
        // A cluster that has passed the target proves nothing, so only the newest one is retried.
        if self.target.0 == 3 {
            (self.annotations).insert(annotation::RETRY.into(), "healed".into());
        } else {
            self.target = (4, 0);
        }
        (0..WAVES.len()).for_each(|wave| self.approve(wave));
        for cluster in &mut self.clusters {
            (cluster.is_healthy, cluster.is_paused) = (true, false);
        }
    }
}

#[test]
fn no_history_breaks_a_rule_and_each_ends_when_its_faults_do() {
    let mut seen = BTreeSet::new();
    for seed in 0..HISTORIES {
        let mut world = World::new(seed);
        for _ in 0..world.random.u8(..20) {
            world.disturb();
            world.tick();
        }
        seen.extend((!world.stalled.is_empty()).then(|| "stalled".to_owned()));
        world.heal();
        assert!(
            (0..100).any(|_| world.tick()),
            "history {seed} does not end"
        );
        assert!(
            world
                .clusters
                .iter()
                .all(|it| it.revision == world.revision()),
            "history {seed}"
        );
        seen.append(&mut world.seen);
    }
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
        "stalled",
    ];
    assert_eq!(Vec::from_iter(seen), expected);
}
