//! Which revision a cluster gets while no update gives it one.

use super::policy::Selection;
use crate::addon::{Goal, Revision, State};
use crate::api::annotation;
use crate::management::content::Address;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ReleaseName;
use crate::rollout::progress::WaveSettings;

/// The revision that the Cluster's class stands for now, with the stack's current settings.
#[derive(Clone, Debug)]
pub struct ClassRevision {
    pub revision: Revision,
    /// False for a release in a local folder. That has only its present content, so nothing can be held.
    pub is_pinned: bool,
}

/// What to sync a cluster to.
#[derive(Clone, Debug)]
pub struct ChosenGoal {
    pub goal: Goal,
    /// If present, the revision's settings are first to be replaced by those stored here.
    pub stored_settings: Option<Address>,
}

/// The revision of a cluster that a wave selects: the one that it has, or else its class with the wave's settings.
pub(super) fn of_selected(
    class: &Revision,
    state: Option<&State>,
    selection: &Selection,
) -> (Revision, Option<Address>) {
    if let Some(current) = state.and_then(|it| it.current_revision(&class.origin.release)) {
        // Other credentials make no other revision, and apply at once.
        return (
            Revision {
                origin: class.origin.clone(),
                ..current.clone()
            },
            None,
        );
    }
    if !selection.are_released && state.is_some_and(|it| it.revision_before_trial().is_some()) {
        return (of_held(class, state), None);
    }
    match &selection.settings {
        Some(WaveSettings::Inline(settings)) => (
            Revision {
                settings: settings.clone(),
                ..class.clone()
            },
            None,
        ),
        Some(WaveSettings::Stored(address)) => {
            let is_current = Address::of_settings(&class.settings) == Some(*address);
            (class.clone(), (!is_current).then_some(*address))
        }
        None => (class.clone(), None),
    }
}

/// The revision of a cluster to which no settings are released: its class with the settings that it has.
pub(super) fn of_held(class: &Revision, state: Option<&State>) -> Revision {
    let series = |it: &Revision| {
        ReleaseName::parse(&it.origin.release)
            .ok()
            .map(|it| it.series)
    };
    let current = state.and_then(|it| {
        it.current_revision(&class.origin.release)
            .or_else(|| it.revision_before_trial())
    });
    // The settings of another minor version's stack do not fit this class.
    match current.filter(|it| series(it) == series(class)) {
        Some(current) => Revision {
            settings: current.settings.clone(),
            ..class.clone()
        },
        None => class.clone(),
    }
}

/// Fails if the cluster would get other settings, or keep those of a failed trial, only because its own are lost.
pub(super) fn check_settings_not_lost(state: &State, target: &Revision) -> Result<(), Problem> {
    (state.history.lost_settings(target, state.revert_target())).map_or(Ok(()), |address| {
        Err(lost_settings(
            "that the cluster has or goes back to",
            &address.to_string(),
        ))
    })
}

impl ChosenGoal {
    /// The error for stored settings that cannot be read from the rollout's namespace.
    pub fn settings_lost(address: Address, namespace: &str) -> Problem {
        lost_settings(
            "for the cluster's wave",
            &format!("{address} of namespace {namespace}"),
        )
    }
}

fn lost_settings(which: &str, place: &str) -> Problem {
    let message = format!(
        "the stack's settings {which} are missing or damaged in {place}, so nothing is written; restore that Secret, \
         or take the cluster out of its rollout and remove the annotation {} to give it the stack's current settings",
        annotation::SETTINGS_GUARD
    );
    Problem::retry(Reason::StateDamaged, message)
}
