//! What the rollouts of a namespace say to one cluster.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use super::fleet::Namespace;
use super::policy::Policy;
use super::progress::{Progress, WaveSettings};
use super::route::{Position, Route};
use super::selection::Selections;
use super::turn::{Gate, Rules, Turn};
use crate::api::{ClusterStackRollout, ConditionType};
use crate::capi::ClusterView;
use crate::reason::Reason;
use crate::release::{ReleaseName, Wait};

#[derive(Default)]
pub struct Guidance {
    /// Whether a wave selects it, so that it keeps its revision until its turn.
    pub is_selected: bool,
    /// The stack's settings that it starts with if it has no revision of its class yet.
    pub settings: Option<WaveSettings>,
    /// For its turn. None if that turn's rollout is gone.
    pub rules: Option<Rules>,
    /// False until the rollout's own controller has accepted the spec as it is.
    pub is_understood: bool,
    /// What must hold at the end of that turn.
    pub checks: Vec<Wait>,
}

impl Guidance {
    /// `is_held` is the ClusterAddon's `spec.holdRollouts`.
    pub fn of(
        namespace: &Namespace,
        cluster: &ClusterView,
        is_held: bool,
        turn: Option<&Turn>,
        attended_since: Timestamp,
    ) -> Self {
        let selections = Selections::new(&namespace.rollouts, &namespace.stacks);
        let (owner, position) = (selections.owner_of(cluster), Position::of(cluster));
        let settings = owner.and_then(|(selection, wave)| {
            let series = ReleaseName::parse(&position.release).ok()?.series;
            selection
                .progress
                .as_ref()?
                .settings_for(&wave.name, &series)
        });
        let mut guidance = Self {
            is_selected: owner.is_some(),
            settings,
            ..Self::default()
        };
        let Some((turn, selection)) =
            turn.and_then(|it| Some((it, selections.named(&it.rollout)?)))
        else {
            return guidance;
        };
        let (rollout, progress) = (selection.rollout, selection.progress.as_ref());
        let is_in_its_wave = owner.is_some_and(|(it, wave)| {
            it.rollout.name_any() == turn.rollout && wave.name == turn.wave
        });
        // While the spec is not understood, no step runs out and no soak ends.
        let mut rules = Rules {
            gate: Gate::Closed,
            attempt: progress.map_or(0, |it| it.attempt),
            has_later_target: progress.is_some_and(|it| it.target != turn.target),
            deadline: Duration::MAX,
            soak: Duration::MAX,
            on_failure: rollout.spec.on_failure,
            attended_since,
        };
        guidance.is_understood = is_accepted(rollout);
        if let Some(policy) = Policy::read(&rollout.spec)
            .ok()
            .filter(|_| guidance.is_understood)
        {
            let wave = policy.wave(&turn.wave);
            (rules.deadline, rules.soak) =
                (policy.deadline, wave.map_or(Duration::ZERO, |it| it.soak));
            let checks = wave
                .filter(|_| turn.hop.is_last)
                .map(|it| it.checks.clone());
            guidance.checks = checks.unwrap_or_default();
            rules.gate = match progress {
                _ if is_held || !is_in_its_wave => Gate::CalledOff,
                Some(progress) => gate(namespace, rollout, progress, turn),
                None => Gate::Closed,
            };
        }
        guidance.rules = Some(rules);
        guidance
    }
}

fn is_accepted(rollout: &ClusterStackRollout) -> bool {
    let ready = (rollout.status.as_ref()).and_then(|it| ConditionType::Ready.find(&it.conditions));
    ready.is_some_and(|it| {
        it.observed_generation == rollout.metadata.generation
            && it.reason.as_deref() != Some(Reason::InvalidSpec.as_str())
    })
}

fn gate(
    namespace: &Namespace,
    rollout: &ClusterStackRollout,
    progress: &Progress,
    turn: &Turn,
) -> Gate {
    if progress.target != turn.target {
        return Gate::CalledOff;
    }
    let conditions = rollout.status.as_ref().map_or(&[][..], |it| &it.conditions);
    let has = |type_: ConditionType| type_.find(conditions).is_some();
    let is_stopped = rollout.spec.suspend
        || has(ConditionType::Stalled)
        || has(ConditionType::Paused)
        || progress.failure().is_some();
    let target = namespace
        .releases
        .iter()
        .find(|it| it.name_any() == progress.release);
    let route = target.and_then(|it| Route::to(it, &namespace.releases));
    match route.filter(|it| it.target.revision == progress.target && !is_stopped) {
        Some(route) if turn.hop.to == turn.from || route.allows(&turn.from, &turn.hop) => {
            Gate::Open
        }
        Some(_) => Gate::CalledOff,
        None => Gate::Closed,
    }
}
