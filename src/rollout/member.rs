//! What is observed of one cluster.

use kube::ResourceExt;

use super::route::Position;
use super::turn::Turn;
use crate::api::{self, ClusterAddon, ConditionType};
use crate::capi::annotation::{DELETE_FOR_MOVE, PAUSED};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::shorten;

/// A Cluster of a rollout.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub key: &'a Key,
    /// The place of the wave that selects it, or else of that in which it got its turn.
    pub wave: usize,
    /// The older rollout that has it.
    pub claimed_by: Option<&'a str>,
    pub position: Position,
    pub is_paused: bool,
    /// Whether an annotation keeps a new version from its control plane.
    pub holds_upgrade: bool,
    pub addon: Option<&'a Addon>,
    /// It was sent a turn, which the watch has not shown yet.
    pub is_pending: bool,
}

/// What a rollout needs of a ClusterAddon.
#[derive(Clone, Debug, Default)]
pub struct Addon {
    /// A turn is written only to this version, and so only on the facts that it was given for.
    pub resource_version: String,
    pub turn: Option<Box<Turn>>,
    pub is_held: bool,
    pub is_paused: bool,
    pub window: Option<Box<api::Window>>,
    /// None while the status says nothing of the present spec, as after a move.
    pub report: Option<Report>,
}

/// What a ClusterAddon's status says.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The release and the revision that it speaks of.
    pub release: String,
    pub revision: String,
    pub is_reachable: bool,
    /// Why the cluster is not ready and healthy there.
    pub complaint: Option<String>,
}

impl Addon {
    pub fn of(addon: &ClusterAddon) -> Self {
        let is_annotated = |name| addon.annotations().contains_key(name);
        Self {
            resource_version: addon.resource_version().unwrap_or_default(),
            turn: Turn::of(addon).ok().flatten().map(Box::new),
            is_held: addon.spec.hold_rollouts,
            is_paused: addon.spec.suspend || is_annotated(PAUSED) || is_annotated(DELETE_FOR_MOVE),
            window: addon.spec.window.clone().map(Box::new),
            report: Report::of(addon),
        }
    }
}

impl Report {
    fn of(addon: &ClusterAddon) -> Option<Self> {
        let status = addon.status.as_ref()?;
        let find = |type_: ConditionType| type_.find(&status.conditions);
        let is_current = |it: &&api::Condition| it.observed_generation == addon.metadata.generation;
        // A suspension is the only condition that is written for its spec.
        let is_suspended = find(ConditionType::Suspended)
            .as_ref()
            .is_some_and(is_current);
        find(ConditionType::Ready).filter(|it| is_suspended || is_current(it))?;
        let complaint = [ConditionType::Ready, ConditionType::Healthy]
            .into_iter()
            .find_map(|type_| match find(type_) {
                Some(found) if found.is_true() => None,
                found => Some(shorten(
                    found
                        .and_then(|it| it.message.as_deref())
                        .unwrap_or_default(),
                    300,
                )),
            });
        let revision = status.target_revision.clone().unwrap_or_default();
        let attempt = status.history.iter().find(|it| it.revision == revision);
        Some(Self {
            release: attempt.map_or_else(String::new, |it| it.release.clone()),
            revision,
            is_reachable: find(ConditionType::ClusterReady).is_some_and(api::Condition::is_true),
            complaint,
        })
    }
}

impl Member<'_> {
    /// Why its last revert has not restored it, if it has not.
    pub fn revert_failure(&self) -> Option<Problem> {
        let lack = self.turn()?.revert_failure.as_ref()?;
        Some(Problem::stall(Reason::RevertFailed, lack))
    }

    pub fn turn(&self) -> Option<&Turn> {
        self.addon?.turn.as_deref()
    }
}
