//! A management cluster in memory. It has the real objects, and carries out what the real decisions ask for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::*;
use crate::addon::{Goal, Revision, State, Streak, SyncMode, choose_db, key_for};
use crate::api::{
    ClusterAddon, ClusterAddonStatus, ClusterStack, ClusterStackRelease, ClusterStackRollout,
    Condition, RolloutTarget, annotation,
};
use crate::capi::ClusterView;
use crate::key::Key;
use crate::management::content::Address;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ReleaseName;
use crate::source::Pins;
use crate::tailor::StackSettings;

const HOME: &str = "home";
const NAME: &str = "fleet";

pub struct World {
    pub clock: Clock,
    /// The stacks and releases are for the Kubernetes versions 1.32 to 1.35.
    stacks: Vec<Arc<ClusterStack>>,
    releases: BTreeMap<String, Arc<ClusterStackRelease>>,
    settings: u64,
    /// The settings that the rollout has stored for its waves.
    stored_settings: BTreeMap<Address, StackSettings>,
    pub rollout: Option<ClusterStackRollout>,
    pub namespace: Namespace,
    pub clusters: Vec<Cluster>,
    /// What is wrong with a revision, on any cluster.
    pub fault: fn(&Revision) -> Option<Problem>,
    pub log: Vec<Happening>,
}

pub struct Cluster {
    pub key: Key,
    pub view: ClusterView,
    pub addon: ClusterAddon,
    pub facts: AddonFacts,
    pub state: State,
    pub stopwatch: Stopwatch,
    /// What is wrong with this cluster, at any revision.
    pub fault: Option<Problem>,
    /// The revision whose hook fails on this cluster.
    pub curable_fault: Option<String>,
    /// Why its machines do not arrive, once its Cluster has been written.
    pub late_machines: Option<Problem>,
    /// Present if it has pods that an update changes.
    pub streak: Option<Streak>,
    /// What its tenants have done against an upgrade.
    pub obstacle: Option<Problem>,
    /// Whether the management cluster refuses the write of its Cluster, although not the dry run.
    pub refuses_write: bool,
    /// Whether the chart `db` is installed, which the label `db` asks for.
    pub has_db: bool,
    /// The record after its last reconcile.
    pub record: Record,
}

/// What the decisions have done, most with the index of their cluster.
#[derive(Debug)]
pub enum Happening {
    Ordered(usize, Box<ClusterUpdate>),
    /// With what kept the cluster from being healthy.
    Synced(usize, Box<Goal>, Option<Reason>),
    Moved(Position, Position),
}

/// The number that stands for a revision's settings.
pub fn settings_of(revision: &Revision) -> u64 {
    revision.settings.addon_values["cni"].0["n"]
        .as_u64()
        .unwrap()
}

fn condition(type_: &str, generation: Option<i64>, problem: Option<&Problem>) -> Condition {
    Condition {
        type_: type_.into(),
        status: if problem.is_none() { "True" } else { "False" }.into(),
        last_transition_time: Time(Timestamp::UNIX_EPOCH),
        observed_generation: generation,
        reason: problem.map(|it| it.reason.to_string()),
        message: problem.map(|it| it.message.clone()),
        severity: None,
    }
}

impl World {
    /// Each release is written as `34-v1 v1.34.1`.
    pub fn new(releases: &[&str]) -> Self {
        let stack = |minor| {
            let spec =
                json!({"provider": "p", "name": "s", "kubernetesVersion": format!("1.{minor}")});
            Arc::new(ClusterStack::new(
                &format!("{minor}"),
                serde_json::from_value(spec).unwrap(),
            ))
        };
        let mut world = Self {
            clock: Clock {
                wall: Timestamp::from_second(1_800_000_000).unwrap(),
                uptime: Duration::ZERO,
            },
            stacks: (32..=35).map(stack).collect(),
            releases: BTreeMap::new(),
            settings: 0,
            stored_settings: BTreeMap::new(),
            rollout: None,
            namespace: Namespace::new(Arc::new(Catalog::new(&[], &[])), []),
            clusters: Vec::new(),
            fault: |_| None,
            log: Vec::new(),
        };
        for release in releases {
            world.publish(release);
        }
        world
    }

    pub fn publish(&mut self, release: &str) {
        let (name, kubernetes) = release.split_once(' ').unwrap();
        let name = ReleaseName::parse(&format!("p-s-1-{name}"))
            .unwrap()
            .object_name();
        let without_db = json!({"matchExpressions": [{"key": "db", "operator": "DoesNotExist"}]});
        let object = json!({
            "metadata": {"name": name, "namespace": HOME, "annotations": {annotation::PINS: json!(Pins::default()).to_string()}},
            "spec": {
                "addonValues": {"cni": {"n": self.settings}},
                "addonOverrides": [{"clusterSelector": without_db, "disabledCharts": ["db"]}],
            },
            "status": {"ready": true, "kubernetesVersion": kubernetes},
        });
        self.releases
            .insert(name, Arc::new(serde_json::from_value(object).unwrap()));
        self.edit_releases(|_| {});
    }

    pub fn edit_releases(&mut self, mut edit: impl FnMut(&mut ClusterStackRelease)) {
        self.releases
            .values_mut()
            .for_each(|it| edit(Arc::make_mut(it)));
        let releases: Vec<_> = self.releases.values().cloned().collect();
        self.namespace.catalog = Arc::new(Catalog::new(&self.stacks, &releases));
    }

    /// Has the stack of this minor version block one of its versions.
    pub fn block(&mut self, minor: &str, version: &str) {
        let stack = self.stacks.iter_mut().find(|it| it.name_any() == minor);
        let blocked = serde_json::from_value(json!({"version": version})).unwrap();
        (Arc::make_mut(stack.unwrap()).spec.blocked_versions).push(blocked);
        self.edit_releases(|_| {});
    }

    pub fn withdraw(&mut self, minor: &str, version: &str) {
        let withdrawn = Problem::retry(Reason::ReleaseWithdrawn, "");
        self.edit_releases(|it| {
            if it.name_any() == format!("p-s-1-{minor}-{version}") {
                it.status.as_mut().unwrap().conditions =
                    vec![condition("MatchesSource", None, Some(&withdrawn))];
            }
        });
    }

    /// Changes the settings of every stack.
    pub fn set_settings(&mut self, number: u64) {
        self.settings = number;
        self.edit_releases(|it| {
            it.spec.addon_values.get_mut("cni").unwrap().0["n"] = number.into()
        });
    }

    /// Adds a cluster whose label `env` is `wave`, and installs its addons. `at` is written as a release is.
    pub fn add_cluster(&mut self, wave: &str, at: &str) {
        let (index, (class, version)) = (self.clusters.len(), at.split_once(' ').unwrap());
        let key = Key::new(HOME, format!("{wave}{index}"));
        let view = ClusterView::of(&json!({
            "metadata": {"namespace": HOME, "labels": {"env": wave, "db": ""}},
            "spec": {"topology": {"class": format!("p-s-1-{class}"), "version": version}},
        }));
        let mut addon =
            ClusterAddon::new(&key_for(&key).name, crate::api::ClusterAddonSpec::default());
        addon.metadata.namespace = Some(HOME.into());
        self.clusters.push(Cluster {
            key,
            view,
            addon,
            facts: AddonFacts::default(),
            state: State::new(""),
            stopwatch: Stopwatch::default(),
            fault: None,
            curable_fault: None,
            late_machines: None,
            streak: None,
            obstacle: None,
            refuses_write: false,
            has_db: true,
            record: Record::default(),
        });
        self.reconcile(index, usize::MAX);
    }

    /// Creates the rollout or changes its spec. A wave without a selector selects the label `env` by its name.
    pub fn roll_out(&mut self, mut spec: Json) {
        for wave in spec["waves"].as_array_mut().unwrap() {
            let selector = json!({"matchLabels": {"env": wave["name"]}});
            wave.as_object_mut()
                .unwrap()
                .entry("selector")
                .or_insert(selector);
        }
        let spec = serde_json::from_value(spec).unwrap();
        let mut rollout = ClusterStackRollout::new(NAME, spec);
        if let Some(earlier) = self.rollout.take() {
            (rollout.metadata, rollout.status) = (earlier.metadata, earlier.status);
        }
        rollout.metadata.namespace = Some(HOME.into());
        self.rollout = Some(rollout);
        self.edit_rollout(|it| *it.metadata.generation.get_or_insert(0) += 1);
    }

    pub fn edit_rollout(&mut self, edit: impl FnOnce(&mut ClusterStackRollout)) {
        if let Some(rollout) = &mut self.rollout {
            edit(rollout);
            self.namespace.insert(Arc::new(rollout.clone()));
        }
    }

    pub fn delete_rollout(&mut self) {
        self.rollout = None;
        self.namespace.remove(NAME);
    }

    pub fn progress(&self) -> Option<&Progress> {
        self.namespace.named(NAME)?.progress.as_ref()
    }

    /// Gives the rollout's annotation a value that it has not had.
    fn renew(&mut self, name: String, prefix: &str) {
        let value = format!("{prefix}/{}", self.clock.uptime.as_millis());
        self.clock.uptime += Duration::from_millis(1);
        self.edit_rollout(|it| drop(it.annotations_mut().insert(name, value)));
    }

    pub fn approve(&mut self, wave: &str) {
        let target = self
            .progress()
            .map(|it| it.target.clone())
            .unwrap_or_default();
        self.renew(format!("{}{wave}", annotation::APPROVE), &target);
    }

    pub fn retry(&mut self) {
        self.renew(annotation::RETRY.into(), "");
    }

    pub fn pass(&mut self, seconds: u32) {
        self.clock.uptime += Duration::from_secs(seconds.into());
        self.clock.wall += SignedDuration::from_secs(seconds.into());
    }

    /// One reconcile of the rollout, which is killed after `max_writes` writes to ClusterAddons.
    /// Returns the state of each member, by the index of its cluster.
    pub fn plan(&mut self, max_writes: usize) -> Result<BTreeMap<usize, ClusterState>, Problem> {
        let result = self.plan_and_write(max_writes);
        let (progress, problem) = (self.progress(), result.as_ref().err());
        let is_stalled = progress.is_some_and(|it| it.failure().is_some())
            || problem.is_some_and(|it| it.reason == Reason::InvalidSpec);
        let rollout = self.rollout.as_ref().ok_or_else(Problem::reread)?;
        let mut status = rollout.status.clone().unwrap_or_default();
        status.target = progress.map(|it| RolloutTarget {
            release: it.release.clone(),
            revision: it.target.clone(),
        });
        status.conditions = vec![condition("Ready", rollout.metadata.generation, problem)];
        status
            .conditions
            .extend(is_stalled.then(|| condition("Stalled", None, None)));
        if rollout.status.as_ref() != Some(&status) {
            self.edit_rollout(|it| it.status = Some(status));
        }
        result
    }

    /// What `clusterstack rollout plan` would say now.
    pub fn forecast(&self) -> Result<Vec<Forecast>, Problem> {
        let (fleet, progress) = self.gather()?;
        Ok(forecast(fleet, progress, self.clock.wall).1)
    }

    /// The indexes of the members that are named as `AheadOfWave`.
    pub fn ahead_of_wave(&self) -> Vec<usize> {
        let (fleet, progress) = self.gather().unwrap();
        (0..fleet.members.len())
            .filter(|it| {
                fleet
                    .ahead_of_wave(&fleet.members[*it], &progress)
                    .is_some()
            })
            .collect()
    }

    fn gather(&self) -> Result<(Fleet<'_>, Progress), Problem> {
        let rollout = self.rollout.as_ref().ok_or_else(Problem::reread)?;
        let policy = Policy::read(&rollout.spec)?;
        let mut progress = self
            .progress()
            .cloned()
            .map_or_else(|| Progress::resume(rollout), Ok)?;
        if progress.signing_key.is_none() {
            progress.signing_key = Some(SigningKey::random()?);
        }
        let clusters = self
            .clusters
            .iter()
            .map(|it| (&it.key, &it.view, Some(&it.facts)));
        let fleet = Fleet::gather(&self.namespace, NAME, policy, &progress, clusters)?;
        Ok((fleet, progress))
    }

    fn plan_and_write(
        &mut self,
        max_writes: usize,
    ) -> Result<BTreeMap<usize, ClusterState>, Problem> {
        let (fleet, progress) = self.gather()?;
        let mut plan = plan(&fleet, progress, self.clock.wall);
        let index_of = |member: &Member| {
            self.clusters
                .iter()
                .position(|it| it.key == *member.key)
                .unwrap()
        };
        let indexes: Vec<_> = fleet.members.iter().map(index_of).collect();
        let writes: Vec<_> = plan.writes(&fleet.members).take(max_writes).collect();

        self.stored_settings.extend(plan.progress.take_settings());
        if self.progress() != Some(&plan.progress) {
            let text = plan.progress.encode()?;
            self.edit_rollout(|it| {
                drop(
                    it.annotations_mut()
                        .insert(annotation::PROGRESS.into(), text),
                )
            });
        }
        for (member, annotations, _) in writes {
            self.clusters[indexes[member]]
                .edit_addon(|it| it.annotations_mut().extend(annotations));
        }
        let orders = plan.orders.into_iter().take(max_writes);
        self.log.extend(
            orders.map(|(member, update)| Happening::Ordered(indexes[member], Box::new(update))),
        );
        Ok(indexes.into_iter().zip(plan.states).collect())
    }

    /// One reconcile of a ClusterAddon, which is killed after `max_actions`. Returns whether it asks for another.
    pub fn reconcile(&mut self, index: usize, max_actions: usize) -> bool {
        let cluster = &mut self.clusters[index];
        // A pause and a kill lose the stopwatch.
        let stopwatch = std::mem::take(&mut cluster.stopwatch);
        if cluster.view.paused {
            return false;
        }
        let (mut record, stored) = Record::read(&cluster.addon, stopwatch).unwrap();
        let policy = UpdatePolicy::of(
            &self.namespace,
            &cluster.view,
            cluster.addon.spec.hold_rollouts,
            stored.as_ref(),
        );
        let position = Position::of(&cluster.view);
        let class = ClassRevision {
            revision: Revision::of(&self.releases[&position.release], Pins::default()),
            is_pinned: true,
        };
        let (mut finding, mut status) = (Finding::Nothing, ClusterAddonStatus::default());
        for _ in 0..max_actions {
            let state = Ok(Some(&cluster.state).filter(|_| record.needs_state(&policy)));
            let decision = decide(
                Observed {
                    position: &position,
                    class: Ok(&class),
                    state,
                    finding,
                },
                record,
                &policy,
                self.clock,
            );
            record = decision.record;
            finding = match decision.action {
                Action::DryRun(goal, _) => {
                    let problem = (cluster.obstacle.clone())
                        .or_else(|| cluster.fault.clone())
                        .or_else(|| (self.fault)(&goal.revision));
                    Finding::DryRun(
                        problem
                            .filter(|it| {
                                ![Reason::Unhealthy, Reason::HookFailed].contains(&it.reason)
                            })
                            .map_or(Attempt::Passed, Attempt::Failed),
                    )
                }
                Action::Store => {
                    cluster.edit_addon(|it| record.annotate(&mut it.metadata, &policy));
                    Finding::Stored
                }
                Action::Sync(chosen) => {
                    let ChosenGoal {
                        mut goal,
                        stored_settings,
                    } = chosen.unwrap();
                    if let Some(address) = stored_settings {
                        goal.revision.settings = self.stored_settings[&address].clone();
                    }
                    let is_late = goal.mode.is_finish();
                    let problem = (cluster.fault_at(&goal.revision))
                        .or_else(|| (self.fault)(&goal.revision))
                        .or_else(|| cluster.late_machines.clone().filter(|_| is_late));
                    let reason = problem.as_ref().map(|it| it.reason.clone());
                    let result = cluster.sync(&goal, problem, self.clock.wall, &mut status);
                    self.log
                        .push(Happening::Synced(index, Box::new(goal), reason));
                    Finding::Synced(result)
                }
                Action::Reread => Finding::Reread,
                Action::WriteCluster(_) if cluster.refuses_write => {
                    Finding::ClusterWritten(Attempt::Refused("a webhook denies it".into()))
                }
                Action::WriteCluster(to) => {
                    (cluster.view.release, cluster.view.version) =
                        (Some(Key::new(HOME, &to.release)), to.kubernetes.clone());
                    (self.log)
                        .extend((position != to).then(|| Happening::Moved(position.clone(), to)));
                    Finding::ClusterWritten(Attempt::Passed)
                }
                Action::Wait(time) => {
                    status.held_removal.clone_from(&record.held_removal);
                    cluster.edit_addon(|it| {
                        record.annotate(&mut it.metadata, &policy);
                        it.status = Some(status);
                    });
                    (cluster.stopwatch, cluster.record) = (record.stopwatch, record);
                    return time.is_some();
                }
            };
        }
        true
    }

    /// Lets `rounds` times ten seconds pass, with a reconcile of everything in each.
    pub fn run(&mut self, rounds: usize) -> BTreeMap<usize, ClusterState> {
        for _ in 0..rounds {
            self.plan(usize::MAX).ok();
            self.pass(10);
            for index in 0..self.clusters.len() {
                self.reconcile(index, usize::MAX);
            }
        }
        self.plan(usize::MAX).unwrap_or_default()
    }
}

impl Cluster {
    pub fn edit_addon(&mut self, edit: impl FnOnce(&mut ClusterAddon)) {
        let before = self.addon.clone();
        edit(&mut self.addon);
        if self.addon != before {
            self.facts = AddonFacts::of(&self.addon);
        }
    }

    /// The update in its annotation, whoever has written that.
    pub fn update(&self) -> Option<&ClusterUpdate> {
        Some(&self.facts.update.as_ref()?.unverified)
    }

    /// Changes the fields of that annotation, as a tenant could.
    pub fn forge(&mut self, fields: &Json) {
        self.edit_addon(|addon| {
            if let Some(text) = addon.annotations_mut().get_mut(annotation::UPDATE) {
                let mut update: Json = text.parse().unwrap();
                json_patch::merge(&mut update, fields);
                *text = update.to_string();
            }
        });
    }

    fn fault_at(&self, revision: &Revision) -> Option<Problem> {
        let failing = self
            .curable_fault
            .as_ref()
            .filter(|it| **it == revision.name());
        (self.fault.clone()).or(failing.map(|_| Problem::stall(Reason::HookFailed, "")))
    }

    /// The revision that it was last synced to.
    pub fn revision(&self) -> &Revision {
        self.state
            .history
            .get(self.state.history.latest().unwrap())
            .unwrap()
    }

    fn sync(
        &mut self,
        goal: &Goal,
        problem: Option<Problem>,
        now: Timestamp,
        status: &mut ClusterAddonStatus,
    ) -> Result<SyncResult, Problem> {
        let unreachable = problem
            .as_ref()
            .filter(|it| it.reason == Reason::ClusterUnreachable);
        let unapplied = problem.as_ref().filter(|it| it.reason != Reason::Unhealthy);
        if unreachable.is_none() {
            self.state.note_sync(goal, unapplied.is_none(), now);
        }
        status.target_revision = self.state.history.latest().map(Into::into);
        status.history.clone_from(&self.state.history.attempts);
        let is_trial = matches!(goal.mode, SyncMode::Trial { .. });
        let on_trial = is_trial.then(|| Problem::wait(Reason::WaitingForRollout, ""));
        let unreverted = (goal.mode == SyncMode::Revert { has_failed: true } && problem.is_some())
            .then(|| Problem::stall(Reason::RevertFailed, ""));
        let unready = unreverted.as_ref().or(unapplied).or(on_trial.as_ref());
        status.conditions = vec![
            condition("Ready", None, unready),
            condition("Healthy", None, problem.as_ref()),
            condition("ClusterReady", None, unreachable),
        ];
        unreachable.cloned().map_or(Ok(()), Err)?;
        let (wants_db, held_removals) =
            choose_db(&mut self.state, goal, &self.view.labels, self.has_db);
        // A trial removes nothing.
        self.has_db = wants_db || (self.has_db && is_trial);
        Ok(SyncResult {
            has_arrived: problem
                .as_ref()
                .is_none_or(|it| it.reason == Reason::Unhealthy),
            blocker: problem,
            topology: None,
            streak: self.streak.clone().filter(|_| goal.demands.is_some()),
            held_removals,
        })
    }
}
