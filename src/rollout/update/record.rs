//! What one decision for a cluster leaves for the next, and where that is stored.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::guard::SettingsGuard;
use super::policy::UpdatePolicy;
use super::state::ClusterUpdate;
use super::stopwatch::Stopwatch;
use super::stored::StoredUpdate;
use crate::api::{ClusterAddon, HeldRemoval, annotation};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::enumerate;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Stored in annotations.
    pub update: Option<ClusterUpdate>,
    pub guard: Option<SettingsGuard>,
    /// Stored in the status.
    pub held_removal: Option<HeldRemoval>,
    /// Whether the goal lacks the stack's settings although no rollout selects the cluster.
    pub holds_settings: bool,
    pub stopwatch: Stopwatch,
}

impl Record {
    /// The record of a ClusterAddon, and its update as that is stored.
    pub fn read(
        addon: &ClusterAddon,
        stopwatch: Stopwatch,
    ) -> Result<(Self, Option<StoredUpdate>), Problem> {
        let stored = match StoredUpdate::read(&addon.metadata) {
            Err(problem) if problem.reason == Reason::NewerFormat => return Err(problem),
            // Without its update, the cluster returns to its class.
            stored => stored.unwrap_or_default(),
        };
        let record = Self {
            update: stored.as_ref().map(|it| it.unverified.clone()),
            guard: SettingsGuard::read(&addon.metadata)?,
            held_removal: addon.status.as_ref().and_then(|it| it.held_removal.clone()),
            holds_settings: false,
            stopwatch,
        };
        Ok((record, stored))
    }

    /// Puts the update and the guard into the annotations of their ClusterAddon.
    pub fn annotate(&self, addon: &mut ObjectMeta, policy: &UpdatePolicy) {
        let (name, key) = (
            Key::of(addon),
            policy.rules.as_ref().and_then(|it| it.signing_key.as_ref()),
        );
        let mut annotations = addon.annotations.take().unwrap_or_default();
        if let Some(update) = &self.update {
            annotations.extend(update.annotations(&name, key));
        } else {
            annotations.remove(annotation::UPDATE);
            annotations.remove(annotation::UPDATE_SIGNATURE);
        }
        annotations.remove(annotation::SETTINGS_GUARD);
        annotations.extend(self.guard.as_ref().map(SettingsGuard::annotation));
        addon.annotations = Some(annotations).filter(|it| !it.is_empty());
    }

    /// Whether the revision may be another than the class's, so that the decision needs the addons' state.
    pub fn needs_state(&self, policy: &UpdatePolicy) -> bool {
        policy.selection.is_some() || self.update.is_some() || self.guard.is_some()
    }

    /// The cause for the condition `SettingsHeld`, if that is true.
    pub fn settings_held(&self) -> Option<Problem> {
        let held = self.held_removal.as_ref();
        let removal = held.map(|it| format!("the change of labels that removes {}", it.describe()));
        let guard = self.guard.as_ref()?;
        if guard.held.is_none() {
            let advice = if held?.has_only_charts() {
                "; spec.disabledCharts removes it at once"
            } else {
                ""
            };
            let message = format!(
                "{} waits for the cluster's wave in rollout {}{advice}",
                removal?, guard.rollout
            );
            return Some(Problem::wait(Reason::WaitingForRollout, message));
        }
        let settings = self
            .holds_settings
            .then(|| "the stack's current settings".to_owned());
        let what = enumerate(settings.into_iter().chain(removal), " and ");
        (!what.is_empty()).then(|| held_since_rollout(guard, &what))
    }
}

/// Why a cluster that no rollout selects lacks `what`, for the condition `SettingsHeld`.
fn held_since_rollout(guard: &SettingsGuard, what: &str) -> Problem {
    let message = format!(
        "rollout {} no longer selects the cluster, and had not released {what} to it; change the stack's settings, \
         select the cluster in a rollout, or remove the annotation {} to go on",
        guard.rollout,
        annotation::SETTINGS_GUARD
    );
    Problem::wait(Reason::LeftRollout, message)
}
