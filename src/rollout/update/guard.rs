//! Remembering that a rollout has had a cluster, so that the end of the rollout releases nothing.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::api::annotation;
use crate::digest::digest;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::stored::StoredAnnotation;
use crate::tailor::StackSettings;

const GUARD: StoredAnnotation = StoredAnnotation {
    name: annotation::SETTINGS_GUARD,
    version: 1,
    damaged: Reason::InvalidSpec,
    remedy: "restore it, or remove it to release the stack's settings",
};

/// An annotation of a ClusterAddon. While it is there, the stack's settings reach the cluster only in an update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingsGuard {
    /// The rollout that selects the cluster, or did so last.
    pub rollout: String,
    /// Present once no rollout selects the cluster: the digest of the stack's settings at that moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
}

impl SettingsGuard {
    pub fn of_selected(rollout: &str) -> Self {
        Self {
            rollout: rollout.into(),
            held: None,
        }
    }

    pub fn read(addon: &ObjectMeta) -> Result<Option<Self>, Problem> {
        GUARD.read(addon)
    }

    /// The annotation's name and value.
    pub fn annotation(&self) -> (String, String) {
        (GUARD.name.into(), GUARD.encode(self))
    }

    /// The guard of a cluster that no rollout selects. None once the stack's settings have changed again.
    pub(super) fn without_rollout(mut self, stack: &StackSettings) -> Option<Self> {
        // The digest is stored, so changing it needs a migration. Chart pins stay out, since no user changes them.
        let settings = digest(&(&stack.addon_values, &stack.addon_overrides));
        (*self.held.get_or_insert_with(|| settings.clone()) == settings).then_some(self)
    }
}
