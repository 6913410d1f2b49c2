//! The state of one chart: its objects, generated values and hooks.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::addon::render::generated::Generated;
use crate::cluster::ObjectId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are stored so")]
pub struct ChartState {
    /// The run in which the chart was last rendered. `is_new` says whether it was new to the
    /// cluster then.
    pub run: u64,
    pub is_new: bool,
    /// Whether this run found it installed, so that its install hooks have run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_adopted: bool,
    /// Whether this run installs the chart, and has not fully applied it yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_installing: bool,
    /// Whether a revert has yet to apply it, between its rollback hooks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rolling_back: bool,
    /// The objects that the chart rendered, hooks included. Empty unless it is installed.
    pub objects: BTreeSet<ObjectId>,
    /// The objects that it takes over from Helm, until it is first applied. An interrupted adoption takes them again.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub adopting: BTreeSet<ObjectId>,
    /// The objects of its Helm release that it does not render. A held pod template may need them,
    /// so they are pruned once it has none.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub helm_leftovers: BTreeSet<ObjectId>,
    pub generated: Generated,
    /// The Helm hooks that this run has started.
    pub hooks: Vec<HookRecord>,
    /// None until its objects are first sent, and in a state of format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<Installed>,
}

/// What a chart's live objects were rendered from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    /// The name of the revision.
    pub revision: String,
    /// The Kubernetes version that the Cluster asked for.
    pub kubernetes: String,
    /// The digest of the values that the stack and the ClusterAddon gave.
    pub overrides: String,
    /// Present once the chart is rendered for another revision, until those objects are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_move: Option<BeforeMove>,
}

/// What a [`ChartState`] had of the installed revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BeforeMove {
    pub(super) objects: BTreeSet<ObjectId>,
    pub(super) generated: Generated,
}

impl ChartState {
    fn before_move(&self) -> Option<&BeforeMove> {
        self.installed.as_ref()?.before_move.as_ref()
    }

    /// Whether it has taken over a Helm release, so that nothing counts as its install.
    pub fn is_from_helm(&self) -> bool {
        self.generated.helm_upgrades.is_some()
    }

    /// The delete hooks that have been started.
    pub fn delete_hooks(&self) -> impl Iterator<Item = &HookRecord> {
        self.hooks.iter().filter(|it| it.phase.is_delete())
    }

    /// The objects of the revision that the cluster has.
    pub fn installed_objects(&self) -> &BTreeSet<ObjectId> {
        self.before_move().map_or(&self.objects, |it| &it.objects)
    }

    /// The generated values of the installed revision.
    pub fn installed_generated(&self) -> &Generated {
        self.before_move()
            .map_or(&self.generated, |it| &it.generated)
    }

    /// Records a render of the installed revision. Such a render prunes nothing, so objects are
    /// only added.
    pub fn take_held_render(&mut self, ids: impl Iterator<Item = ObjectId>, rendered: Generated) {
        let (objects, generated) = match self
            .installed
            .as_mut()
            .and_then(|it| it.before_move.as_mut())
        {
            Some(before) => (&mut before.objects, &mut before.generated),
            None => (&mut self.objects, &mut self.generated),
        };
        objects.extend(ids);
        *generated = rendered;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRecord {
    pub id: ObjectId,
    pub phase: HookPhase,
    /// The digest of the attempt. A failed hook is retried when it changes.
    pub attempt: String,
    pub started: Timestamp,
    /// A resource version at which its object existed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    pub outcome: HookOutcome,
    /// What its delete policy still asks for.
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookPhase {
    Pre,
    Post,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
}

impl HookPhase {
    pub fn is_rollback(self) -> bool {
        matches!(self, Self::PreRollback | Self::PostRollback)
    }

    pub fn is_delete(self) -> bool {
        matches!(self, Self::PreDelete | Self::PostDelete)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookOutcome {
    Running,
    Succeeded,
    Failed(String),
}

impl HookOutcome {
    /// Of a hook that was just written. As in Helm, only a Job or a Pod is waited for.
    pub fn at_start(hook: &ObjectId) -> Self {
        if hook.can_finish() {
            Self::Running
        } else {
            Self::Succeeded
        }
    }
}
