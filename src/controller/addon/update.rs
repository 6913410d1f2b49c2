//! Gathering the inputs of the [decision](rollout::decide) for one cluster, and storing its record.

use std::sync::Arc;

use crate::addon::State;
use crate::api::{ClusterAddon, ClusterStackRollout, ClusterWrites, ConditionType};
use crate::capi::ClusterView;
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Report, Reported};
use crate::management::Context;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::{
    self, Action, ClassRevision, ClusterUpdate, Finding, Observed, Position, Record, Stopwatch,
    StoredUpdate, UpdatePhase, UpdatePolicy,
};

/// What is remembered of a cluster's update between reconciles.
#[derive(Default)]
pub struct UpdateMemory {
    stopwatch: Stopwatch,
    /// An update that has just written its Cluster. The next reconcile follows at once and stores it,
    /// which saves a write. After a crash, the Cluster's class shows how far the update has come.
    unstored: Option<Box<ClusterUpdate>>,
}

pub struct UpdateReconciler<'a> {
    operator: &'a Operator,
    cluster: &'a ClusterView,
    position: Position,
    is_held: bool,
    /// As the reconcile has found it.
    stored: Option<StoredUpdate>,
    policy: UpdatePolicy,
    record: Record,
    /// What the dry runs have said about a revert.
    pub notes: Vec<String>,
}

impl<'a> UpdateReconciler<'a> {
    pub async fn load(
        operator: &'a Operator,
        addon: &ClusterAddon,
        cluster: &'a ClusterView,
        memory: &UpdateMemory,
    ) -> Result<Self, Problem> {
        let (mut record, stored) = Record::read(addon, memory.stopwatch)?;
        if let Some((stored, unstored)) = record.update.as_mut().zip(memory.unstored.as_deref())
            && stored.issued == unstored.issued
            && stored.trial().is_some()
        {
            stored.clone_from(unstored);
        }
        let mut loaded = Self {
            operator,
            cluster,
            position: Position::of(cluster),
            is_held: addon.spec.hold_rollouts,
            stored,
            policy: UpdatePolicy::default(),
            record,
            notes: Vec::new(),
        };
        // Without a rollout there is no need to hash the namespace's releases.
        if operator
            .rollouts
            .any(|it| it.namespace_name() == loaded.home())
        {
            loaded.policy = loaded.policy_in(&operator.namespace(loaded.home()));
        }
        if (loaded.record.update.as_ref()).is_some_and(|it| loaded.policy.speaks_against(it)) {
            loaded.reread_rollout().await?;
        }
        Ok(loaded)
    }

    /// The namespace of the Cluster's class, and so of its rollouts.
    fn home(&self) -> &'a str {
        self.cluster.release.as_ref().map_or("", |it| &it.namespace)
    }

    fn policy_in(&self, namespace: &rollout::Namespace) -> UpdatePolicy {
        UpdatePolicy::of(namespace, self.cluster, self.is_held, self.stored.as_ref())
    }

    /// Takes the update's rollout from the API server instead of the watch.
    pub async fn reread_rollout(&mut self) -> Result<(), Problem> {
        let (Some(stored), false) = (&self.stored, self.home().is_empty()) else {
            return Ok(());
        };
        let name = &stored.unverified.rollout;
        let read = self
            .operator
            .management
            .get(&Path::of::<ClusterStackRollout>(self.home(), name))
            .await;
        let mut namespace = self.operator.namespace(self.home());
        match read.context("reading the ClusterStackRollout")? {
            Some(rollout) => namespace.insert(Arc::new(rollout)),
            None => namespace.remove(name),
        }
        self.policy = self.policy_in(&namespace);
        Ok(())
    }

    pub fn cluster_writes(&self) -> ClusterWrites {
        self.policy.cluster_writes()
    }

    /// Why the cluster is not ready, if that is only because someone else has yet to write its Cluster.
    pub fn awaited_commit(&self) -> Option<Problem> {
        let update = self.record.update.as_ref()?;
        let is_open = self.policy.rules.as_ref()?.is_open();
        (is_open && self.policy.awaits_commit(update, &self.position)).then(|| {
            let message = format!(
                "the addons are proven, and rollout {} waits for someone to give the Cluster {}",
                update.rollout, update.step.to
            );
            Problem::wait(Reason::AwaitingCommit, message)
        })
    }

    pub fn needs_state(&self) -> bool {
        self.record.needs_state(&self.policy)
    }

    pub fn decide(
        &mut self,
        class: Result<&ClassRevision, &Problem>,
        state: Result<Option<&State>, &Problem>,
        finding: Finding,
    ) -> Action {
        let observed = Observed {
            position: &self.position,
            class,
            state,
            finding,
        };
        let decision = rollout::decide(
            observed,
            std::mem::take(&mut self.record),
            &self.policy,
            self.operator.clock(),
        );
        self.record = decision.record;
        decision.action
    }

    /// Puts the record into the ClusterAddon's annotations.
    pub fn annotate(&self, addon: &mut ClusterAddon) {
        self.record.annotate(&mut addon.metadata, &self.policy);
    }

    /// Puts the rest of the record into the status, with events. `has_synced` is false if the addons were not looked at.
    pub fn describe(&self, report: &mut Report<ClusterAddon>, has_synced: bool) {
        report
            .status
            .held_removal
            .clone_from(&self.record.held_removal);
        let held = self.record.settings_held();
        if has_synced || held.is_some() || self.record.guard.is_none() {
            report
                .conditions
                .raise(ConditionType::SettingsHeld, held.as_ref());
        }
        if let Some((before, after)) = self.stored.as_ref().zip(self.record.update.as_ref()) {
            report.events.extend(rollout::update_events(
                &before.unverified,
                after,
                &self.notes,
            ));
        }
    }

    pub fn memory(&self) -> UpdateMemory {
        UpdateMemory {
            stopwatch: self.record.stopwatch,
            unstored: self
                .record
                .update
                .clone()
                .filter(|_| self.has_switched_class())
                .map(Box::new),
        }
    }

    /// Whether this reconcile has given the Cluster another class, so that its findings are out of date.
    pub fn has_switched_class(&self) -> bool {
        let update = self
            .record
            .update
            .as_ref()
            .filter(|it| it.phase() == Some(UpdatePhase::Finish));
        update.is_some_and(|it| it.step.to.release != self.position.release)
    }
}
