//! What is observed of one cluster of a rollout.

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::{self, ClusterAddon, ConditionType, HeldRemoval, RevisionRecord};
use crate::capi::annotation::{DELETE_FOR_MOVE, PAUSED};
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ReleaseName;
use crate::rollout::policy::Wave;
use crate::rollout::route::Position;
use crate::rollout::update::guard::SettingsGuard;
use crate::rollout::update::state::{ClusterUpdate, Damage};
use crate::rollout::update::stored::StoredUpdate;
use crate::rollout::window::{Opening, Window};
use crate::text::shorten;

/// The reasons for not being ready that come from a revision's content, so that another revision may cure them.
const CURABLE: [Reason; 14] = [
    Reason::ApiMissing,
    Reason::EmptyRender,
    Reason::HookFailed,
    Reason::HookTimedOut,
    Reason::ImmutableField,
    Reason::InvalidObject,
    Reason::InvalidValues,
    Reason::KubeVersionUnsupported,
    Reason::LimitExceeded,
    Reason::ObjectRejected,
    Reason::PatchFailed,
    Reason::PinnedContentUnavailable,
    Reason::RenderFailed,
    Reason::ValuesTemplateFailed,
];

/// A Cluster of a rollout.
#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub key: &'a Key,
    /// The index of the wave that selects it, or else of the wave of its update.
    pub wave: usize,
    /// Whether a wave selects it, and no older rollout has it.
    pub is_selected: bool,
    /// The older rollout that has it.
    pub claimed_by: Option<&'a str>,
    pub position: Position,
    pub is_paused: bool,
    /// Says which annotation keeps a new version from its control plane or its workers.
    pub upgrade_hold: Option<&'a str>,
    pub addon: Option<&'a AddonFacts>,
    /// Its last update, if the operator has written that.
    pub update: Option<&'a ClusterUpdate>,
    /// Whether it was sent an update that the watch has not shown yet.
    pub is_pending: bool,
}

/// What a rollout needs to know of a ClusterAddon.
#[derive(Clone, Debug, Default)]
pub struct AddonFacts {
    /// An update is written only to this version, and so only on the facts that it was issued for.
    pub resource_version: String,
    pub update: Option<Box<StoredUpdate>>,
    pub guard: Option<Box<SettingsGuard>>,
    pub is_held: bool,
    pub is_paused: bool,
    pub window: Option<Box<api::Window>>,
    /// None while the status says nothing of the present spec, as after a move.
    pub report: Option<AddonReport>,
}

/// What a ClusterAddon's status says.
#[derive(Clone, Debug, Default)]
pub struct AddonReport {
    /// The release and the revision that the status speaks of.
    pub release: String,
    pub revision: String,
    pub is_reachable: bool,
    /// Present if the cluster has come to that revision straight from another release.
    pub arrival: Option<Arrival>,
    /// Why the cluster is not ready and healthy there.
    pub unhealthy_reason: Option<Box<Problem>>,
    pub held_removal: Option<Box<HeldRemoval>>,
}

/// A cluster's move from one release to another.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub at: Timestamp,
    /// Whether it has come from a later release.
    pub is_return: bool,
}

impl Arrival {
    fn of(earlier: &RevisionRecord, attempt: &RevisionRecord) -> Option<Self> {
        (earlier.release != attempt.release).then(|| {
            let [from, to] = [earlier, attempt].map(|it| ReleaseName::parse(&it.release).ok());
            Self {
                at: attempt.started_at.0,
                is_return: (from.zip(to)).is_some_and(|(from, to)| from.is_later_than(&to)),
            }
        })
    }
}

impl AddonFacts {
    pub fn of(addon: &ClusterAddon) -> Self {
        let is_annotated = |name| addon.annotations().contains_key(name);
        Self {
            resource_version: addon.resource_version().unwrap_or_default(),
            update: StoredUpdate::read(&addon.metadata)
                .ok()
                .flatten()
                .map(Box::new),
            guard: SettingsGuard::read(&addon.metadata)
                .ok()
                .flatten()
                .map(Box::new),
            is_held: addon.spec.hold_rollouts,
            is_paused: addon.spec.suspend || is_annotated(PAUSED) || is_annotated(DELETE_FOR_MOVE),
            window: addon.spec.window.clone().map(Box::new),
            report: AddonReport::of(addon),
        }
    }

    /// Present if the status says that no shard looks after the cluster.
    pub fn unmanaged(&self) -> Option<&Problem> {
        let reason = self.report.as_ref()?.unhealthy_reason.as_deref();
        reason.filter(|it| it.reason == Reason::NotManaged)
    }
}

impl AddonReport {
    fn of(addon: &ClusterAddon) -> Option<Self> {
        let status = addon.status.as_ref()?;
        let find = |type_: ConditionType| type_.find(&status.conditions);
        let is_current = |it: &&api::Condition| it.observed_generation == addon.metadata.generation;
        // While the ClusterAddon is suspended, only that condition is written for its spec.
        let is_suspended = find(ConditionType::Suspended)
            .as_ref()
            .is_some_and(is_current);
        find(ConditionType::Ready).filter(|it| is_suspended || is_current(it))?;
        let mut conditions = [ConditionType::Ready, ConditionType::Healthy]
            .into_iter()
            .map(find);
        let unmet = conditions.find(|it| !it.is_some_and(api::Condition::is_true));
        let unhealthy_reason = unmet.map(|condition| {
            let reason = condition
                .and_then(|it| it.reason.as_deref())
                .map_or(Reason::Unhealthy, Reason::parse);
            let message = condition
                .and_then(|it| it.message.as_deref())
                .unwrap_or_default();
            Box::new(Problem::wait(reason, shorten(message, 300)))
        });
        let revision = status.target_revision.clone().unwrap_or_default();
        let attempt = status.history.iter().find(|it| it.revision == revision);
        let earlier = status.history.get(1);
        Some(Self {
            arrival: (earlier.zip(attempt)).and_then(|(earlier, it)| Arrival::of(earlier, it)),
            release: attempt.map_or_else(String::new, |it| it.release.clone()),
            revision,
            is_reachable: find(ConditionType::ClusterReady).is_some_and(api::Condition::is_true),
            unhealthy_reason,
            held_removal: status.held_removal.clone().map(Box::new),
        })
    }

    /// Whether the revision itself cannot be applied.
    pub(super) fn has_curable_fault(&self) -> bool {
        (self.unhealthy_reason.as_ref()).is_some_and(|it| CURABLE.contains(&it.reason))
    }
}

impl<'a> Member<'a> {
    pub(super) fn report(&self) -> Option<&'a AddonReport> {
        self.addon?.report.as_ref()
    }

    pub(super) fn held_removal(&self) -> Option<&'a HeldRemoval> {
        self.report()?.held_removal.as_deref()
    }

    pub(super) fn damage(&self) -> Damage {
        self.update.map(|it| it.damage).unwrap_or_default()
    }

    /// Why it is not ready or not healthy, unless an update has caused that.
    pub(super) fn own_fault(&self) -> Option<Reason> {
        let fault = self.report()?.unhealthy_reason.as_ref()?;
        match self.update {
            // The status may now blame the revert, which has only met the same fault again.
            Some(update) if update.damage != Damage::None => update.prior_fault.clone(),
            _ => Some(fault.reason.clone()),
        }
    }

    /// Why its last revert has not restored it, if it has not.
    pub fn revert_failure(&self) -> Option<Problem> {
        Some(Problem::stall(
            Reason::RevertFailed,
            self.update?.revert_failure()?,
        ))
    }

    /// What keeps any update from it, whatever its health.
    pub fn obstacle(&self) -> Option<Problem> {
        if self.addon.is_some_and(|it| it.is_held) {
            return Some(Problem::wait(
                Reason::ClusterHeld,
                "its ClusterAddon has spec.holdRollouts",
            ));
        }
        if self.is_paused || self.addon.is_some_and(|it| it.is_paused) {
            return Some(Problem::wait(
                Reason::ClusterPaused,
                "it is paused, or its ClusterAddon is suspended",
            ));
        }
        if let Some(problem) = self.addon?.unmanaged() {
            return Some(problem.clone());
        }
        let why = Window::read(self.addon?.window.as_ref()?).err()?;
        Some(Problem::wait(
            Reason::InvalidSpec,
            format!("its ClusterAddon's spec.window.{why}"),
        ))
    }

    /// The state of its own window, or else of the wave's. None if neither has one.
    pub(super) fn opening(&self, wave: &Wave, now: Timestamp) -> Option<Opening> {
        let own = || Some(Window::read(self.addon?.window.as_ref()?).ok()?.at(now));
        own().or_else(|| Some(wave.window.as_ref()?.at(now)))
    }
}
