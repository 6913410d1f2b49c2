//! The rules of a rollout. The judge keeps its own record of each cluster's revisions, health and soak.
//! From the operator it takes only which updates were issued, and where they stand.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::ResourceExt;
use serde_json::{Value as Json, json};

use crate::addon::Goal;
use crate::api::{Condition, ConditionType, annotation};
use crate::reason::Reason;
use crate::release::{KubernetesVersion, ReleaseName};
use crate::rollout::fixture::{Happening, World, settings_of};
use crate::rollout::update::state::{ClusterUpdate, Damage, UpdatePhase};
use crate::rollout::{Forecast, Policy, Position};

pub const WAVES: [&str; 3] = ["a", "b", "c"];

pub struct WaveRule {
    pub limit: usize,
    pub soak_seconds: u64,
    pub needs_approval: bool,
    /// The hour at which a window of 16 hours opens.
    pub opens: Option<i64>,
}

impl WaveRule {
    pub fn spec(&self, name: &str) -> Json {
        json!({
            "name": name,
            "maxConcurrent": self.limit,
            "soak": format!("{}s", self.soak_seconds),
            "requireApproval": self.needs_approval,
            "window": self.opens.map(|hour| json!({"start": format!("{hour}:00"), "duration": "16h"})),
        })
    }
}

/// What the judge knows of one cluster.
#[derive(Default)]
struct Known {
    /// The numbers of the settings that it may have.
    released: BTreeSet<u64>,
    /// The revisions that a rollout has sent it.
    ordered: BTreeSet<String>,
    /// Whether the operator has seen a rollout select it, and has not seen it leave since.
    is_protected: bool,
    /// Its last update, unless a tenant has edited that.
    update: Option<ClusterUpdate>,
    /// The soak that this update owes, and how long the cluster was seen to be healthy in it.
    owed: Duration,
    watched: Duration,
    last_healthy_look: Option<Duration>,
    has_db: bool,
    /// The release of its class when its reconcile began.
    class: String,
    /// The revision of its last sync, and what kept it from being healthy then.
    last_sync: (String, Option<Reason>),
    /// The faults that its syncs have ever met.
    faults: BTreeSet<String>,
    /// The same when it was sent its update, unless its status was fine then.
    prior_faults: BTreeSet<String>,
    /// Whether its update has failed in a way that one of those may explain.
    has_excuse: bool,
    /// The minor version that its machines were last seen to arrive at.
    machines: String,
}

pub struct Judge {
    rules: [WaveRule; 3],
    max_failures: usize,
    known: Vec<Known>,
    /// The revisions whose addons have been healthy somewhere.
    proven: BTreeSet<String>,
    /// The targets that a cluster has really failed at, and those that a wave has really soaked.
    failed: BTreeSet<String>,
    soaked: BTreeSet<(String, String)>,
    /// The states that the history has reached.
    pub seen: BTreeSet<String>,
}

fn wave_of(world: &World, index: usize) -> Option<usize> {
    world.rollout.as_ref()?;
    WAVES
        .iter()
        .position(|it| *it == world.clusters[index].view.labels["env"])
}

/// Whether the spec is valid, and the rollout's controller has seen it.
fn is_accepted(world: &World) -> bool {
    world.rollout.as_ref().is_some_and(|rollout| {
        let ready = rollout
            .status
            .as_ref()
            .and_then(|it| ConditionType::Ready.find(&it.conditions));
        ready.is_some_and(|it| it.observed_generation == rollout.metadata.generation)
            && Policy::read(&rollout.spec).is_ok()
    })
}

/// The clusters that the forecast lets start at once must be those that the plan after it has started.
pub fn judge_forecast(world: &World, forecast: &[Forecast]) {
    let is_stopped = world.rollout.as_ref().unwrap().spec.suspend
        || world.progress().unwrap().failure().is_some();
    let promised: BTreeSet<_> = (forecast.iter())
        .filter(|it| !is_stopped && (it.when == "now" || it.when.starts_with("with the soak")))
        .map(|it| &it.cluster)
        .collect();
    let started = world.log.iter().filter_map(|it| match it {
        Happening::Ordered(index, update) if !update.has_ended() => {
            Some(&world.clusters[*index].key)
        }
        _ => None,
    });
    assert_eq!(promised, started.collect(), "the forecast is wrong");
}

impl Judge {
    pub fn new(world: &World, rules: [WaveRule; 3], max_failures: usize) -> Self {
        let known = world.clusters.iter().map(|it| Known {
            released: [0].into(),
            has_db: true,
            machines: it.view.version.clone(),
            ..Known::default()
        });
        Self {
            rules,
            max_failures,
            known: known.collect(),
            proven: BTreeSet::new(),
            failed: BTreeSet::new(),
            soaked: BTreeSet::new(),
            seen: BTreeSet::new(),
        }
    }

    /// New settings are released at once to the clusters that no rollout has.
    pub fn settings_changed(&mut self, world: &World, number: u64) {
        for (index, known) in self.known.iter_mut().enumerate() {
            if wave_of(world, index).is_none() || !known.is_protected {
                known.released.insert(number);
            }
        }
    }

    /// A person has chosen the cluster's class, or has released its settings.
    pub fn lost_protection(&mut self, index: usize, latest_settings: u64) {
        self.known[index].released.extend(0..=latest_settings);
        self.known[index].is_protected = false;
    }

    pub fn forged(&mut self, index: usize) {
        self.known[index].update = None;
    }

    /// Returns the clusters that were sent an update.
    pub fn after_plan(&mut self, world: &mut World, is_complete: bool) -> Vec<usize> {
        let is_new = world.progress().is_none();
        for (index, known) in self.known.iter_mut().enumerate() {
            known.is_protected |= is_complete && wave_of(world, index).is_some();
            // The updates of a deleted rollout are nothing to a new one of its name.
            known.update.take_if(|_| is_new);
        }
        if let Some(progress) = world.progress().filter(|it| it.failure().is_some()) {
            assert!(
                self.failed.contains(&progress.target),
                "the rollout stalls although no cluster has failed"
            );
            self.seen.insert("stalled".into());
        }
        let mut ordered = Vec::new();
        for happening in std::mem::take(&mut world.log) {
            let Happening::Ordered(index, update) = happening else {
                unreachable!()
            };
            if !update.has_ended() {
                self.judge_start(world, index, &update);
            }
            self.known[index].update = Some(*update);
            ordered.push(index);
        }
        ordered
    }

    fn judge_start(&mut self, world: &World, index: usize, update: &ClusterUpdate) {
        let (rollout, cluster, own) = (
            world.rollout.as_ref().unwrap(),
            &world.clusters[index],
            wave_of(world, index).expect("a cluster starts that no wave selects"),
        );
        let updates = || {
            self.known
                .iter()
                .enumerate()
                .filter_map(|(index, it)| Some((index, it.update.as_ref()?)))
        };
        assert!(
            ReleaseName::parse(&update.step.to.release)
                .unwrap()
                .version
                .is_stable(),
            "a pre-release is rolled out"
        );
        assert!(
            !rollout.spec.suspend && !cluster.view.paused && !cluster.addon.spec.hold_rollouts,
            "a stopped cluster starts"
        );

        let is_current =
            |it: &ClusterUpdate| it.target == update.target && it.attempt >= update.attempt;
        let failures = updates()
            .filter(|(_, it)| is_current(it))
            .filter(|(index, _)| !self.known[*index].has_excuse)
            .filter_map(|(_, it)| it.failure());
        let failures: Vec<_> = failures.collect();
        assert!(
            failures.len() <= self.max_failures && !failures.iter().any(|it| it.phase.is_fatal()),
            "a stalled rollout goes on"
        );

        let moving = updates().filter(|(other, it)| {
            it.is_moving() && (it.wave == WAVES[own] || wave_of(world, *other) == Some(own))
        });
        assert!(
            moving.count() < self.rules[own].limit,
            "maxConcurrent is passed"
        );
        let is_on_trial =
            updates().any(|(_, it)| it.is_moving() && it.step.revision == update.step.revision);
        assert!(
            !is_on_trial || self.proven.contains(&update.step.revision),
            "an unproven revision goes to a second cluster"
        );

        let is_first = self
            .soaked
            .iter()
            .all(|(_, target)| *target != update.target);
        let mut owed = self.rules[own].soak_seconds;
        for (wave, rule) in self.rules.iter().enumerate().take(own + 1) {
            let approval =
                rollout
                    .annotations()
                    .get(&format!("{}{}", annotation::APPROVE, WAVES[wave]));
            assert!(
                !rule.needs_approval || approval.is_some_and(|it| it.starts_with(&update.target)),
                "an approval is skipped"
            );
            let is_empty = (0..self.known.len()).all(|it| wave_of(world, it) != Some(wave));
            let has_soaked = self
                .soaked
                .contains(&(WAVES[wave].into(), update.target.clone()));
            assert!(wave == own || is_empty || has_soaked, "a wave is skipped");
            if is_first {
                owed = owed.max(rule.soak_seconds);
            }
        }
        let known = &mut self.known[index];
        known.ordered.insert(update.step.revision.clone());
        let conditions = &cluster.addon.status.as_ref().unwrap().conditions;
        known.prior_faults.clone_from(&known.faults);
        if conditions.iter().all(Condition::is_true) {
            known.prior_faults.clear();
        }
        (known.owed, known.watched) = (
            Duration::from_secs(if update.step.is_last { owed } else { 0 }),
            Duration::ZERO,
        );
    }

    pub fn after_reconcile(&mut self, world: &mut World, index: usize, max_actions: usize) {
        let mut has_looked = false;
        let moved_from = world.log.iter().find_map(|it| match it {
            Happening::Moved(from, _) => Some(from.clone()),
            _ => None,
        });
        let position = moved_from.unwrap_or_else(|| Position::of(&world.clusters[index].view));
        self.known[index].class = position.release;
        for happening in std::mem::take(&mut world.log) {
            match happening {
                Happening::Synced(_, goal, fault) => {
                    self.judge_sync(world, index, &goal, fault);
                    has_looked = true;
                }
                Happening::Moved(from, to) => self.judge_move(world, index, &from, &to),
                Happening::Ordered(..) => unreachable!(),
            }
        }
        let (cluster, known) = (&world.clusters[index], &mut self.known[index]);
        let is_healthy = known.last_sync.1.is_none();
        if has_looked {
            let look = (is_healthy && is_accepted(world)).then_some(world.clock.uptime);
            if let Some((last, now)) =
                std::mem::replace(&mut known.last_healthy_look, look).zip(look)
                && known
                    .update
                    .as_ref()
                    .is_some_and(|it| it.phase() == Some(UpdatePhase::Soak))
            {
                known.watched += now.saturating_sub(last);
            }
            if max_actions == usize::MAX {
                known.is_protected = wave_of(world, index).is_some();
            }
        }
        // Outside an update, Cluster API itself refuses a version while the machines are behind.
        if known
            .update
            .as_ref()
            .is_none_or(|it| it.was_overruled(&Position::of(&cluster.view)))
        {
            known.machines.clone_from(&cluster.view.version);
        }
        self.seen
            .extend(cluster.record.settings_held().map(|_| "held".into()));
        if let Some(before) = known.update.take() {
            known.update = cluster.update().cloned();
            if let Some(after) = cluster.update() {
                self.judge_transition(world, index, &before, after);
            }
        }
    }

    fn judge_sync(&mut self, world: &World, index: usize, goal: &Goal, fault: Option<Reason>) {
        let (known, settings) = (&mut self.known[index], settings_of(&goal.revision));
        let (name, release) = (goal.revision.name(), &goal.revision.origin.release);
        assert!(
            *release == known.class || known.ordered.contains(&name),
            "a cluster gets a release that was not released to it"
        );
        match &fault {
            None => self.proven.insert(name.clone()),
            Some(fault) => known.faults.insert(fault.to_string()),
        };
        known.last_sync = (name, fault);
        if !known.released.contains(&settings) {
            assert!(
                known.ordered.contains(&goal.revision.name()),
                "a cluster gets settings that were not released to it"
            );
            known.released.insert(settings);
        }
        let had_db = std::mem::replace(&mut known.has_db, world.clusters[index].has_db);
        let may_remove = known
            .update
            .as_ref()
            .is_some_and(|it| !it.removes.is_empty());
        let is_protected = known.is_protected && wave_of(world, index).is_some();
        assert!(
            !had_db || known.has_db || may_remove || !is_protected,
            "a label removes a chart outside an update"
        );
    }

    fn judge_move(&self, world: &World, index: usize, from: &Position, to: &Position) {
        let known = &self.known[index];
        let [from_version, to_version, machines] =
            [&from.kubernetes, &to.kubernetes, &known.machines]
                .map(|it| it.parse::<KubernetesVersion>().unwrap());
        assert!(
            !from_version.is_upgrade_from(&to_version),
            "{from} goes down to {to}"
        );
        assert!(
            to_version.minor() <= machines.minor().next(),
            "{to} skips a minor version"
        );
        assert_eq!(
            ReleaseName::parse(&to.release).unwrap().series.kubernetes(),
            to_version.minor()
        );
        let update = known
            .update
            .as_ref()
            .expect("a Cluster is written without an update");
        let progress = world.progress().unwrap();
        assert!(
            update.step.to == *to
                && update.target == progress.target
                && progress.failure().is_none()
        );
        assert!(
            is_accepted(world) && !world.rollout.as_ref().unwrap().spec.suspend,
            "a stopped rollout writes a Cluster"
        );
        assert_eq!(
            known.last_sync,
            (update.step.revision.clone(), None),
            "a Cluster is written before its addons are healthy"
        );
    }

    fn judge_transition(
        &mut self,
        world: &World,
        index: usize,
        before: &ClusterUpdate,
        after: &ClusterUpdate,
    ) {
        let known = &mut self.known[index];
        self.seen.insert(after.step_name());
        if let Some(failure) = after.failure().filter(|_| before.failure().is_none()) {
            let fault = known.last_sync.1.as_ref().map(Reason::as_str);
            known.has_excuse = match failure.phase {
                UpdatePhase::Preflight => !known.prior_faults.is_empty(),
                UpdatePhase::Addons => fault.is_some_and(|it| known.prior_faults.contains(it)),
                _ => false,
            };
            // A dry run that the cluster's own, earlier fault refuses says nothing about the target.
            let is_its_own = known.has_excuse && before.damage == Damage::None;
            if !is_its_own || failure.phase != UpdatePhase::Preflight {
                self.failed.insert(after.target.clone());
            }
        }
        if before.phase() == Some(UpdatePhase::Preflight) && after.phase() > before.phase() {
            let rule = &self.rules[WAVES.iter().position(|it| *it == after.wave).unwrap()];
            // A clock that jumps back may reopen a window that has closed.
            let hour = world.clock.wall.max(after.issued).as_second() / 3600;
            assert!(
                rule.opens
                    .is_none_or(|opens| (hour - opens).rem_euclid(24) < 16),
                "a cluster starts outside its window"
            );
        }
        if after.is_done() || after.phase() == Some(UpdatePhase::Soak) {
            known.machines.clone_from(&after.step.to.kubernetes);
        }
        if after.is_done() && !before.is_done() && after.step.is_last {
            assert!(
                known.watched >= known.owed,
                "a soak of {:?} ends after {:?}",
                known.owed,
                known.watched
            );
            self.soaked
                .insert((after.wave.clone(), after.target.clone()));
        }
    }
}
