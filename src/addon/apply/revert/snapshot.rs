//! Saves and restores the `RollbackSnapshot`, and tracks a revert's progress. Nothing here does
//! I/O.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::addon::Revision;
use crate::addon::goal::SyncMode;
use crate::addon::state::{HookOutcome, HookRecord, Revert, RollbackSnapshot, State};
use crate::api::RevisionOutcome;
use crate::cluster::{Entry, ObjectId, Undo};
use crate::problem::Problem;
use crate::reason::Reason;

/// The time limit for a revert that no rollout watches, for example because the rollout was
/// deleted.
const DEADLINE: SignedDuration = SignedDuration::from_hours(1);
/// Once the earlier CRDs and webhooks have run for so long, their refusal of a custom resource is final.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_secs(10);
/// The longest wait for the workloads before a refusal is final. The refused resource may be what
/// keeps them from running.
const UNSETTLED_FOR: SignedDuration = SignedDuration::from_mins(1);

impl State {
    /// The cluster's revision of this release, ignoring any trial. None until the first install has
    /// succeeded, since new settings may be needed to fix that install.
    pub fn current_revision(&self, release: &str) -> Option<&Revision> {
        self.history.applied.as_ref()?;
        let names = [self.revert_target(), self.history.latest()]
            .into_iter()
            .flatten();
        (names.filter_map(|name| self.history.get(name))).find(|it| it.origin.release == release)
    }

    /// The revision that the cluster has apart from any trial, of whichever release.
    pub fn revision_before_trial(&self) -> Option<&Revision> {
        self.history.applied.as_ref()?;
        self.history
            .get(self.revert_target().or(self.history.latest())?)
    }

    /// The name of the revision that a revert would bring back. None outside a trial.
    pub fn revert_target(&self) -> Option<&str> {
        self.way_back.as_ref().map(|it| &*it.revision)
    }

    /// Makes `target` the target revision. Depending on the `SyncMode` and the target, this saves,
    /// restores or drops the `RollbackSnapshot`. Returns whether it rolled back.
    pub fn begin_or_roll_back(
        &mut self,
        target: &Revision,
        mode: &SyncMode,
        now: Timestamp,
    ) -> bool {
        let (latest, name) = (self.history.latest().map(str::to_owned), target.name());
        let (is_trial, is_new) = (mode.is_trial(), latest.as_ref() != Some(&name));
        let back = self.way_back.take();
        let returns = |back: &RollbackSnapshot| {
            let earlier = self.history.get(&back.revision);
            is_new && earlier.is_some_and(|it| it.origin.release == target.origin.release)
        };
        let goes_back = back.as_deref().is_some_and(returns);
        if !goes_back && (*mode == SyncMode::Full || (is_trial && back.is_none())) {
            self.trial_adoptions.retain(|it| it.is_undone);
        }
        if is_new {
            self.end_revert(RevisionOutcome::RevertFailed, now);
            self.left_behind.clear();
        }
        if let Some(back) = back.as_deref().filter(|_| goes_back) {
            let tried = latest.filter(|it| *it != back.revision && !is_trial);
            self.revert = tried.map(|from| Revert {
                from,
                since: now,
                calm_since: None,
                idle_since: None,
            });
            self.restore(back.clone());
        }
        if is_trial {
            self.way_back = back.or_else(|| self.snapshot());
        }
        self.history.begin(target, now);
        goes_back
    }

    fn snapshot(&self) -> Option<Box<RollbackSnapshot>> {
        Some(Box::new(RollbackSnapshot {
            revision: self.history.latest()?.into(),
            progress: self.progress.clone()?,
            charts: self.charts.clone(),
            inherited: self.inherited.clone(),
        }))
    }

    fn restore(&mut self, mut back: RollbackSnapshot) {
        let is_earlier =
            |hook: &&HookRecord| back.charts.values().any(|it| it.hooks.contains(hook));
        let hooks = self.charts.values().flat_map(|chart| &chart.hooks);
        let unfinished = hooks.filter(|it| it.outcome != HookOutcome::Succeeded && !is_earlier(it));
        (self.abandoned_hooks).extend(unfinished.map(|it| it.id.clone()));
        for (name, chart) in &mut back.charts {
            let was_upgraded = self.charts.get(name).is_none_or(|tried| {
                (tried.run, tried.generated.upgrades()) != (chart.run, chart.generated.upgrades())
            });
            chart.is_rolling_back =
                was_upgraded && !chart.objects.is_empty() && self.revert.is_some();
            chart.hooks.retain(|it| !it.phase.is_rollback());
        }
        self.undo_adoptions(|_| true);
        // A chart that the trial added keeps its keys, for a volume that may outlive it.
        self.uninstall(|_| true);
        for (name, chart) in back.charts {
            if !chart.objects.is_empty() || !self.charts.contains_key(&name) {
                self.charts.insert(name, chart);
            }
        }
        (self.progress, self.inherited) = (Some(back.progress), back.inherited);
        self.reverts = Some(self.reverts.unwrap_or_default().saturating_add(1));
    }

    /// How a write of this object must undo the changes of an earlier trial.
    pub(in crate::addon) fn undo_of(&self, id: &ObjectId, now: Timestamp) -> Undo {
        let trial = self
            .inventory
            .get(id)
            .and_then(|it| it.provenance.trial.as_deref());
        let has_lasted =
            |since: Option<Timestamp>, time| since.is_some_and(|it| now.duration_since(it) >= time);
        let change = self.evidence.as_ref().and_then(|it| it.changes.get(id));
        let is_failed_late = self.failed_late.is_some() && change.is_some_and(|it| it.is_late);
        match &self.revert {
            _ if is_failed_late => Undo::WhatIsAccepted,
            _ if trial.is_none() || trial == self.history.latest() => Undo::Nothing,
            Some(revert)
                if !id.is_for_a_controller()
                    || has_lasted(revert.calm_since, SETTLED_AFTER)
                    || has_lasted(revert.idle_since, UNSETTLED_FOR) =>
            {
                Undo::WhatIsAccepted
            }
            // A later target may be refused for its own fault, and that refusal must be reported.
            _ => Undo::Trial,
        }
    }

    /// Whether the object was added by the trial of a revision that is no longer the target.
    pub(in crate::addon) fn is_failed_addition(&self, entry: &Entry) -> bool {
        entry.provenance.is_added && self.undo_of(&entry.id, Timestamp::now()) != Undo::Nothing
    }

    /// The revision that is on trial, if one is.
    pub(in crate::addon) fn trial(&self) -> Option<&str> {
        self.history.latest().filter(|_| self.way_back.is_some())
    }

    /// Ends the revert if `lack` is None, meaning that the cluster has recovered. Returns an error
    /// once the revert has failed or timed out.
    pub(in crate::addon) fn judge_revert(
        &mut self,
        lack: Option<&Problem>,
        mode: &SyncMode,
        now: Timestamp,
    ) -> Result<(), Problem> {
        let (Some(revert), Some(lack)) = (&self.revert, lack) else {
            self.end_revert(RevisionOutcome::Reverted, now);
            return Ok(());
        };
        let has_failed = match mode {
            SyncMode::Revert { has_failed } => *has_failed,
            _ => now.duration_since(revert.since) >= DEADLINE,
        };
        if !has_failed {
            return Ok(());
        }
        self.note_revert(RevisionOutcome::RevertFailed, now);
        Err(Problem::stall(
            Reason::RevertFailed,
            format!("the revert has not restored the cluster: {lack}"),
        ))
    }

    fn end_revert(&mut self, outcome: RevisionOutcome, now: Timestamp) {
        self.note_revert(outcome, now);
        self.revert = None;
        for chart in self.charts.values_mut().filter(|it| it.is_rolling_back) {
            chart.is_rolling_back = false;
            let hooks = chart.hooks.extract_if(.., |it| it.phase.is_rollback());
            (self.abandoned_hooks).extend(
                hooks
                    .filter(|it| it.outcome != HookOutcome::Succeeded)
                    .map(|it| it.id),
            );
        }
    }

    fn note_revert(&mut self, outcome: RevisionOutcome, now: Timestamp) {
        let from = self.revert.as_ref().map(|it| &it.from);
        let attempt = (self.history.attempts.iter_mut()).find(|it| Some(&it.revision) == from);
        if let Some(attempt) = attempt.filter(|it| it.outcome != outcome) {
            (attempt.outcome, attempt.finished_at) = (outcome, Some(Time(now)));
        }
    }
}
