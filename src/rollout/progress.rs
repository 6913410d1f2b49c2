//! What a rollout must remember. It is an annotation, which a move and a restore keep.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::policy::Policy;
use super::route::Candidate;
use super::signing::SigningKey;
use super::update::state::{ClusterUpdate, Failure, UpdatePhase};
use crate::api::{ClusterStackRollout, ClusterWrites, annotation};
use crate::digest::digest;
use crate::key::Key;
use crate::management::content::Address;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{ReleaseName, Series};
use crate::stored::StoredAnnotation;
use crate::tailor::StackSettings;
use crate::text::{enumerate, shorten};

/// Format 1 has no `storedSettings`, no `signingKey` and no record of what is proven.
const PROGRESS: StoredAnnotation = StoredAnnotation {
    name: annotation::PROGRESS,
    version: 2,
    damaged: Reason::InvalidSpec,
    remedy: "restore or remove it",
};
/// How many failed targets are not tried again unasked.
const MAX_FAILED: usize = 10;
/// How many failed clusters are remembered by name. A stall with more outlasts them all.
const MAX_BLAMED: usize = 200;
/// The API server allows 256 KiB for all annotations of an object.
const MAX_BYTES: usize = 200 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// When the rollout was made. A move and a restore give it a new `creationTimestamp`.
    pub created: Timestamp,
    /// The target's ClusterStackRelease and revision.
    pub release: String,
    pub target: String,
    /// Counts the retries. A failure of an earlier attempt is forgotten.
    pub attempt: u32,
    /// The attempt with which the rollout last went back to an earlier release. What came before proves nothing of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    returned_at: Option<u32>,
    /// The approvals that the waves had then. Going back needs new ones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    outdated_approvals: BTreeMap<String, String>,
    /// The rollout's `allowRollback`, as it was last seen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    allows_rollback: bool,
    /// Since when its `clusterWrites` has been `External`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) external_since: Option<Timestamp>,
    /// The last value of the annotation that asks for one.
    retry: Option<String>,
    /// The waves that have proven the target.
    passed: BTreeSet<String>,
    /// The targets that have stalled, and why, the latest first.
    failed: Vec<(String, String)>,
    /// If the target has stalled only because these clusters were late, it goes on once they have.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    late: BTreeSet<String>,
    /// The clusters whose failures have stalled the target, and the phase in which each has failed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    blamed: BTreeMap<String, UpdatePhase>,
    /// What a new cluster of each wave starts with: the release that the wave last had, and the key of its settings.
    waves: BTreeMap<String, (String, String)>,
    /// Settings that are empty, or are not stored yet.
    settings: BTreeMap<String, StackSettings>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    stored_settings: BTreeMap<String, Address>,
    /// The waves that still have the settings which the stack had when the rollout was made. Nothing has proven those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unreleased: BTreeSet<String>,
    /// The revisions on the way to the target whose addons have become healthy on some cluster.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) proven: BTreeSet<String>,
    /// Whether some cluster has been through a whole update to the target, with its soak.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_soaked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<SigningKey>,
    /// False until the updates from before there was a key are signed. Until then they count without a signature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) requires_signatures: bool,
}

/// The stack's settings that a new cluster of a wave starts with.
#[derive(Clone, Debug, PartialEq)]
pub enum WaveSettings {
    Inline(StackSettings),
    /// In the rollout's namespace.
    Stored(Address),
}

impl Progress {
    /// None until the rollout has had a target.
    pub fn of(rollout: &ClusterStackRollout) -> Result<Option<Self>, Problem> {
        PROGRESS.read(&rollout.metadata)
    }

    /// The stored progress, or that of a rollout which begins now.
    pub fn resume(rollout: &ClusterStackRollout) -> Result<Self, Problem> {
        Ok(Self::of(rollout)?.unwrap_or_else(|| Self {
            created: rollout
                .creation_timestamp()
                .map_or(Timestamp::MAX, |it| it.0),
            retry: rollout.annotations().get(annotation::RETRY).cloned(),
            // One that has lost its progress takes over the updates that are left. A new one has issued none.
            requires_signatures: rollout.status.as_ref().is_none_or(|it| it.target.is_none()),
            ..Self::default()
        }))
    }

    /// The annotation's text.
    pub fn encode(&self) -> Result<String, Problem> {
        let message = "the rollout's progress does not fit into an annotation; use fewer waves";
        Some(PROGRESS.encode(self))
            .filter(|text| text.len() <= MAX_BYTES)
            .ok_or_else(|| Problem::stall(Reason::TooLarge, message))
    }

    /// Replaces settings by their addresses, and returns them. They must be stored before the progress is.
    pub fn take_settings(&mut self) -> Vec<(Address, StackSettings)> {
        let mut taken = Vec::new();
        for (key, settings) in std::mem::take(&mut self.settings) {
            if let Some(address) = Address::of_settings(&settings) {
                self.stored_settings.insert(key, address);
                taken.push((address, settings));
            } else {
                self.settings.insert(key, settings);
            }
        }
        taken
    }

    /// The stored settings that it refers to.
    pub fn stored_settings(&self) -> impl Iterator<Item = Address> {
        self.stored_settings.values().copied()
    }

    /// The settings that it holds itself.
    pub fn inline_settings(&self) -> impl Iterator<Item = &StackSettings> {
        self.settings.values()
    }

    /// Takes in the target, the waves and a request to retry. A new target starts from the first wave.
    pub(super) fn aim(
        &mut self,
        target: &Candidate,
        policy: &Policy,
        rollout: &ClusterStackRollout,
        now: Timestamp,
    ) {
        let (spec, retry) = (&rollout.spec, rollout.annotations().get(annotation::RETRY));
        let is_external = spec.cluster_writes == ClusterWrites::External;
        self.external_since = is_external.then(|| self.external_since.unwrap_or(now));
        let goes_back = ReleaseName::parse(&self.release).is_ok_and(|it| {
            it.is_later_than(&target.name) || (spec.allow_rollback && !self.allows_rollback)
        });
        self.allows_rollback = spec.allow_rollback;
        if self.target != target.revision_name {
            self.outdated_approvals.clear();
            (self.release, self.target) = (target.name.object_name(), target.revision_name.clone());
            self.passed.clear();
            self.late.clear();
            self.blamed.clear();
            (self.proven, self.has_soaked) = (BTreeSet::new(), false);
        }
        if goes_back {
            self.turn_back(rollout);
        }
        if self.is_new_retry(retry) {
            self.retry = retry.cloned();
            self.attempt = self.attempt.saturating_add(1);
            (self.proven, self.has_soaked) = (BTreeSet::new(), false);
            self.forget_failure();
        }
        self.passed.retain(|name| policy.wave(name).is_some());
        // A new wave takes over from the last one, which has the settings that are proven most.
        let names = policy.waves.iter().map(|wave| &wave.name);
        let last = names.clone().rev().find_map(|name| self.waves.get(name));
        let last = last.or(self.waves.values().next()).cloned();
        if last.is_none() || !self.unreleased.is_empty() {
            self.unreleased.extend(
                names
                    .clone()
                    .filter(|it| !self.waves.contains_key(*it))
                    .cloned(),
            );
        }
        self.unreleased.retain(|name| policy.wave(name).is_some());
        let last = last.unwrap_or_else(|| self.keep(target));
        let of = |name: &String| (name.clone(), self.waves.get(name).unwrap_or(&last).clone());
        self.waves = names.map(of).collect();
        self.drop_unused_settings();
    }

    /// Starts from the first wave, without the proofs and the approvals of the way forward.
    fn turn_back(&mut self, rollout: &ClusterStackRollout) {
        self.attempt = self.attempt.saturating_add(1);
        self.returned_at = Some(self.attempt);
        self.passed.clear();
        (self.proven, self.has_soaked) = (BTreeSet::new(), false);
        let approval = |(name, value): (&String, &String)| {
            let wave = name.strip_prefix(annotation::APPROVE)?;
            (value.starts_with(&self.target)).then(|| (wave.to_owned(), value.clone()))
        };
        self.outdated_approvals = rollout.annotations().iter().filter_map(approval).collect();
    }

    /// Whether this value of a wave's annotation approves the target.
    ///
    /// What follows a `/` in it only makes it a new approval.
    pub(super) fn is_approval(&self, wave: &str, value: &String) -> bool {
        value.split('/').next() == Some(&self.target)
            && self.outdated_approvals.get(wave) != Some(value)
    }

    /// Whether the update was issued for the present target.
    pub(super) fn is_aim_of(&self, update: &ClusterUpdate) -> bool {
        update.target == self.target
            && (!update.has_ended() || self.returned_at.is_none_or(|it| update.attempt >= it))
    }

    /// Whether this value of the annotation asks for a retry that has not been made.
    pub fn is_new_retry(&self, retry: Option<&String>) -> bool {
        retry.is_some() && retry != self.retry.as_ref()
    }

    fn keep(&mut self, target: &Candidate) -> (String, String) {
        // The key is stored, so changing this digest needs a migration.
        let key = digest(&target.revision.settings);
        if !self.stored_settings.contains_key(&key) {
            (self.settings.entry(key.clone())).or_insert_with(|| target.revision.settings.clone());
        }
        (self.release.clone(), key)
    }

    fn drop_unused_settings(&mut self) {
        let is_used = |key: &String| self.waves.values().any(|(_, used)| used == key);
        self.settings.retain(|key, _| is_used(key));
        self.stored_settings.retain(|key, _| is_used(key));
    }

    /// From now on, a new cluster of the wave gets the target's settings.
    pub(super) fn release_settings_to(&mut self, wave: &str, target: &Candidate) {
        let kept = self.keep(target);
        self.waves.insert(wave.into(), kept);
        self.unreleased.remove(wave);
        self.drop_unused_settings();
    }

    /// The settings for a new cluster of the wave. Those of another minor version do not fit it.
    pub fn settings_for(&self, wave: &str, series: &Series) -> Option<WaveSettings> {
        let (release, key) = self.waves.get(wave)?;
        series.version_of(release)?;
        let stored = self
            .stored_settings
            .get(key)
            .copied()
            .map(WaveSettings::Stored);
        stored.or_else(|| self.settings.get(key).cloned().map(WaveSettings::Inline))
    }

    /// Whether the wave's settings are those that it has run with this release.
    pub(super) fn has_settings_for(&self, wave: &str, release: &str) -> bool {
        self.has_released_to(wave) && self.waves.get(wave).is_some_and(|(own, _)| own == release)
    }

    /// Whether the wave's settings are ones that the rollout has released to it.
    pub(super) fn has_released_to(&self, wave: &str) -> bool {
        !self.unreleased.contains(wave)
    }

    pub fn has_passed(&self, wave: &str) -> bool {
        self.passed.contains(wave)
    }

    pub(super) fn pass(&mut self, wave: &str) {
        self.passed.insert(wave.into());
    }

    /// The update's failure, if that speaks against the target.
    ///
    /// A cluster that had a fault before its update may fail because of that fault. This must not stall
    /// the others, if nothing was applied or if the same addons have been healthy on another cluster.
    pub(super) fn failure_in<'a>(&self, update: &'a ClusterUpdate) -> Option<&'a Failure> {
        let failure = update.failure()?;
        let is_harmless =
            failure.phase == UpdatePhase::Preflight || self.proven.contains(&update.step.revision);
        (update.prior_fault.is_none() || !is_harmless).then_some(failure)
    }

    /// Why the target has stalled, if it has. That outlasts the updates that failed.
    pub fn failure(&self) -> Option<&str> {
        let mut failed = self.failed.iter();
        failed.find_map(|(target, why)| (*target == self.target).then_some(&**why))
    }

    /// Whether this revision has stalled the rollout, and has not been retried.
    pub fn has_stalled_on(&self, revision: &str) -> bool {
        self.failed.iter().any(|(target, _)| target == revision)
    }

    /// Whether the target's stall ends by itself, once its late clusters have arrived.
    pub fn is_only_late(&self) -> bool {
        !self.late.is_empty()
    }

    /// Stalls the target until these clusters have gone on, unless it has stalled for good.
    pub(super) fn wait_for_late<'a>(&mut self, clusters: impl Iterator<Item = &'a Key>, why: &str) {
        if self.failure().is_none() || self.is_only_late() {
            let mut late = std::mem::take(&mut self.late);
            late.extend(clusters.map(ToString::to_string));
            self.forget_failure();
            self.fail(why);
            self.late = late;
        }
    }

    /// The clusters because of which the target has stalled, as far as they are known.
    pub(super) fn stalling_clusters(&self) -> impl Iterator<Item = &String> {
        self.late.iter().chain(self.blamed.keys())
    }

    /// Notes the clusters that have failed.
    pub(super) fn blame(&mut self, failures: &[(&Key, &Failure)]) {
        (self.blamed).extend(failures.iter().map(|(key, it)| (key.to_string(), it.phase)));
        if self.blamed.len() > MAX_BLAMED {
            self.blamed.clear();
        }
    }

    /// Forgets the failures of clusters that are gone. The stall ends if no more than `allowed` are left.
    ///
    /// A failure after the write of the Cluster stays until some cluster has been through a whole
    /// update. The next cluster would meet it too, and could not be reverted.
    pub(super) fn forget_failures_of(&mut self, gone: &BTreeSet<String>, allowed: usize) {
        if self.has_soaked {
            self.forgive_late(gone.iter());
        }
        let before = self.blamed.len();
        self.blamed.retain(|cluster, phase| {
            !gone.contains(cluster) || (*phase > UpdatePhase::Cluster && !self.has_soaked)
        });
        if self.blamed.len() == before {
            return;
        }
        let left = std::mem::take(&mut self.blamed);
        self.forget_failure();
        if left.len() > allowed || left.values().any(|it| it.is_fatal()) {
            let clusters = enumerate(left.keys(), ", ");
            self.fail(&format!("the update of Cluster {clusters} has failed"));
            self.blamed = left;
        }
    }

    /// Takes in the clusters that have finished their step.
    pub(super) fn forgive_late<'a>(&mut self, clusters: impl Iterator<Item = &'a String>) {
        if self.is_only_late() {
            for cluster in clusters {
                self.late.remove(cluster);
            }
            if self.late.is_empty() {
                self.forget_failure();
            }
        }
    }

    fn forget_failure(&mut self) {
        self.failed.retain(|(failed, _)| *failed != self.target);
        self.late.clear();
        self.blamed.clear();
    }

    /// Stalls the target until a retry.
    pub(super) fn fail(&mut self, why: &str) {
        if self.is_only_late() {
            self.forget_failure();
        }
        if self.failure().is_none() {
            self.failed
                .insert(0, (self.target.clone(), shorten(why, 800)));
            self.failed.truncate(MAX_FAILED);
        }
    }
}
