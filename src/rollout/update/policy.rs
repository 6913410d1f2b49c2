//! What the rollouts of a namespace say about one cluster.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::state::{ClusterUpdate, Damage, UpdatePhase};
use super::stored::StoredUpdate;
use crate::addon::{ClusterMove, Demands, NewPods, Revision};
use crate::api::{ClusterWrites, OnFailure};
use crate::capi::ClusterView;
use crate::release::ReleaseName;
use crate::rollout::namespace::{Namespace, Rollout};
use crate::rollout::policy::Policy;
use crate::rollout::progress::WaveSettings;
use crate::rollout::route::{Position, Route, UpgradeStep};
use crate::rollout::signing::SigningKey;

#[derive(Clone, Debug, Default)]
pub struct UpdatePolicy {
    /// Present if a wave selects the cluster, which then keeps its revision until its update.
    pub selection: Option<Selection>,
    /// For the cluster's update. None if its rollout is gone, or did not write it.
    pub rules: Option<Rules>,
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub rollout: String,
    pub wave: String,
    /// The value of the wave's approval annotation.
    pub approval: Option<String>,
    /// The stack's settings that the cluster starts with if it has no revision of its class yet.
    pub settings: Option<WaveSettings>,
    /// Whether the rollout has released those to the wave. If not, they are only for a new cluster.
    pub are_released: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub gate: Gate,
    /// How often the rollout has been retried.
    pub attempt: u32,
    /// Whether the rollout has gone on to another target than the update's.
    pub has_later_target: bool,
    pub on_failure: OnFailure,
    pub cluster_writes: ClusterWrites,
    /// None while the rollout's spec is not accepted. No time counts then, and no update finishes.
    pub proof: Option<Proof>,
    /// The revision of the update's step, while its release still stands for it.
    pub revision: Option<Revision>,
    /// The same for the step that an earlier update has halted in.
    pub halted_revision: Option<Revision>,
    /// The target's revision, if the step ends at a minor version on the way there.
    pub destination: Option<Revision>,
    pub signing_key: Option<SigningKey>,
    /// Whether the update has a valid signature.
    pub is_signed: bool,
}

/// Whether an update may begin, and may write its Cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// The rollout is stalled, suspended or paused, or its spec is not accepted.
    #[default]
    Closed,
    /// The rollout no longer wants this update.
    CalledOff,
}

/// What an update has to show, and in which time.
#[derive(Clone, Debug)]
pub struct Proof {
    /// For each phase.
    pub deadline: Duration,
    pub stable_for: Duration,
    pub grace_period: Duration,
    pub soak: Duration,
    pub demands: Demands,
}

/// Pods fail for a while as they wait for each other, or for a registry. After this long they have failed.
/// A shorter `gracePeriod` shortens it, down to the kubelet's first tries.
const PATIENCE: RangeInclusive<Duration> = Duration::from_secs(15)..=Duration::from_mins(2);

impl UpdatePolicy {
    /// `is_held` is the ClusterAddon's `spec.holdRollouts`.
    pub fn of(
        namespace: &Namespace,
        cluster: &ClusterView,
        is_held: bool,
        stored: Option<&StoredUpdate>,
    ) -> Self {
        let selection = namespace.owner_of(cluster).map(|(rollout, index)| {
            let wave = &rollout.object.spec.waves[index].name;
            let settings = || {
                let series = ReleaseName::parse(&cluster.release.as_ref()?.name)
                    .ok()?
                    .series;
                rollout.progress.as_ref()?.settings_for(wave, &series)
            };
            Selection {
                rollout: rollout.name().into(),
                wave: wave.clone(),
                approval: rollout.approval(wave).cloned(),
                settings: settings(),
                are_released: rollout
                    .progress
                    .as_ref()
                    .is_some_and(|it| it.has_released_to(wave)),
            }
        });
        let rules = stored.and_then(|stored| {
            let rollout = namespace.named(&stored.unverified.rollout)?;
            let update = stored.verified(rollout.progress.as_ref())?;
            let is_in_its_wave = selection
                .as_ref()
                .is_some_and(|it| it.rollout == update.rollout && it.wave == update.wave);
            Some(Rules {
                is_signed: rollout
                    .progress
                    .as_ref()
                    .is_some_and(|it| stored.is_signed(it)),
                ..Rules::of(namespace, rollout, update, is_in_its_wave && !is_held)
            })
        });
        Self { selection, rules }
    }

    /// Who writes the Cluster in its update.
    pub fn cluster_writes(&self) -> ClusterWrites {
        (self.rules.as_ref()).map_or_else(ClusterWrites::default, |it| it.cluster_writes)
    }

    /// Whether the update waits for someone else to write the Cluster, which is `at` this position.
    pub fn awaits_commit(&self, update: &ClusterUpdate, at: &Position) -> bool {
        self.cluster_writes() == ClusterWrites::External && update.is_ready_for_write(at)
    }

    /// Whether it would stop or drop the update. A watch may lag behind whoever issued that, so the rollout is read afresh then.
    pub fn speaks_against(&self, update: &ClusterUpdate) -> bool {
        self.rules.as_ref().is_none_or(|rules| {
            let is_gated = update.phase().is_some_and(|it| it <= UpdatePhase::Cluster);
            !rules.is_signed || (is_gated && rules.gate != Gate::Open)
        })
    }
}

impl Rules {
    pub fn is_open(&self) -> bool {
        self.gate == Gate::Open
    }

    /// What the update asks of the cluster. Its changes are recorded even while there is no [`Proof`].
    pub(super) fn demands(&self, update: &ClusterUpdate) -> Demands {
        (self.proof.as_ref()).map_or_else(|| least_demands(update), |it| it.demands.clone())
    }

    fn of(
        namespace: &Namespace,
        rollout: &Rollout,
        update: &ClusterUpdate,
        is_wanted: bool,
    ) -> Self {
        let (progress, policy) = (rollout.progress.as_ref(), rollout.accepted_policy());
        let has_later_target = progress.is_some_and(|it| it.target != update.target);
        let revision_of =
            |step: &UpgradeStep| namespace.catalog.revision(&step.to.release, &step.revision);
        let is_needed = !update.has_ended() || update.halted_in.is_some() || update.may_go_on();
        let route = (progress.filter(|_| is_needed))
            .and_then(|it| namespace.catalog.route_to(&it.release)?.ok())
            .filter(|it| it.target.revision_name == update.target)
            .map(|it| it.with_rollback(rollout.object.spec.allow_rollback));
        let bans = &namespace.catalog.bans;
        let is_banned =
            bans.has(&update.step.to.release) || progress.is_some_and(|it| bans.has(&it.release));
        let gate = match &route {
            _ if policy.is_none() => Gate::Closed,
            _ if !is_wanted || has_later_target || is_banned => Gate::CalledOff,
            Some(route) if !rollout.is_stopped() => Gate::of(route, update),
            _ => Gate::Closed,
        };
        Self {
            gate,
            attempt: progress.map_or(0, |it| it.attempt),
            has_later_target,
            on_failure: rollout.object.spec.on_failure,
            cluster_writes: rollout.object.spec.cluster_writes,
            proof: policy.map(|it| Proof::of(it, update)),
            revision: is_needed.then(|| revision_of(&update.step)).flatten(),
            halted_revision: update.halted_in.as_ref().and_then(revision_of),
            destination: route.and_then(|it| it.destination_after(&update.step)),
            signing_key: progress.and_then(|it| it.signing_key.clone()),
            is_signed: false,
        }
    }

    /// The rules that an update would have if its rollout let it start now.
    pub(in crate::rollout) fn at_start(
        namespace: &Namespace,
        policy: &Policy,
        route: &Route,
        update: &ClusterUpdate,
    ) -> Self {
        let step = &update.step;
        Self {
            gate: Gate::of(route, update),
            proof: Some(Proof::of(policy, update)),
            revision: namespace.catalog.revision(&step.to.release, &step.revision),
            destination: route.destination_after(step),
            ..Self::default()
        }
    }
}

impl Gate {
    fn of(route: &Route, update: &ClusterUpdate) -> Self {
        if route.allows(&update.from, &update.step) {
            Self::Open
        } else {
            Self::CalledOff
        }
    }
}

impl Proof {
    /// The soak, the checks and the metrics are for the target only, not for the minor versions on the way.
    fn of(policy: &Policy, update: &ClusterUpdate) -> Self {
        let names = update.stands_in_for.iter().chain([&update.wave]);
        let waves = names.filter_map(|it| policy.wave(it));
        let at_target = waves.clone().filter(|_| update.step.is_last);
        let later = policy.waves.iter().skip_while(|it| it.name != update.wave);
        let later = later.skip(1).filter(|_| update.is_first);
        let demands = Demands {
            new_pods: match (update.is_first, policy.replaces_pods) {
                (true, true) => NewPods::Evict,
                (true, false) => NewPods::Forbidden,
                (false, _) => NewPods::NotNeeded,
            },
            replaces_pods: policy.replaces_pods,
            patience: (policy.grace_period).clamp(*PATIENCE.start(), *PATIENCE.end()),
            checks: at_target.clone().flat_map(|it| it.checks.clone()).collect(),
            helm_tests: waves.clone().any(|it| it.helm_tests),
            metrics: at_target
                .clone()
                .flat_map(|it| it.metrics.clone())
                .collect(),
            metrics_to_check: (waves.clone().chain(later))
                .flat_map(|it| it.metrics.clone())
                .collect(),
            ..least_demands(update)
        };
        Self {
            deadline: policy.deadline,
            stable_for: policy.stable_for,
            grace_period: policy.grace_period,
            soak: at_target.map(|it| it.soak).max().unwrap_or_default(),
            demands,
        }
    }
}

/// The demands that do not depend on the rollout's spec.
fn least_demands(update: &ClusterUpdate) -> Demands {
    let (from, to) = (&update.from, &update.step.to);
    let cluster_move = if from.kubernetes == to.kubernetes {
        (from != to || update.damage == Damage::UnfinishedUpgrade)
            .then_some(ClusterMove::SameKubernetes)
    } else {
        Some(ClusterMove::NewKubernetes)
    };
    Demands {
        update: update.issued,
        cluster_move,
        patience: *PATIENCE.end(),
        ..Demands::default()
    }
}
