//! Charts that stay installed although the settings of the moment would remove them. Nothing here does I/O.

mod labels;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use self::labels::LabelChoice;
use self::labels::{Labels, choose_labels, earlier_labels, note_labels, note_labels_of_trial};
use super::Plan;
use crate::addon::goal::{Goal, SyncMode};
use crate::addon::state::State;
use crate::addon::state::revision::Revision;
use crate::api::ClusterAddonSpec;
use crate::key::Key;
use crate::release::Outline;
use crate::tailor::EffectiveSettings;

/// What decides which charts a cluster has, beside its state and its release.
pub struct Chooser<'a> {
    pub goal: &'a Goal,
    pub cluster: Key,
    /// The Cluster's present labels.
    pub labels: Labels,
    pub spec: &'a ClusterAddonSpec,
}

impl Chooser<'_> {
    pub fn choose(&self, revision: &Revision, outline: &Outline, state: &State) -> LabelChoice {
        let (changes, subject) = (&self.goal.label_changes, (outline, &self.cluster));
        choose_labels(self.labels.clone(), changes, subject, state, |labels| {
            self.settings(revision, outline, labels)
        })
    }

    fn settings(
        &self,
        revision: &Revision,
        outline: &Outline,
        labels: &Labels,
    ) -> EffectiveSettings {
        EffectiveSettings::new(outline, &revision.settings, labels, self.spec)
            .of_stack_in(&revision.origin.namespace)
    }

    /// The settings to render a revision that the cluster has. They have the copies that it has,
    /// whichever the entries name by now.
    pub fn installed_settings(
        &self,
        revision: &Revision,
        outline: &Outline,
        state: &State,
    ) -> EffectiveSettings {
        let labels = self.choose(revision, outline, state).labels;
        (self.settings(revision, outline, &labels))
            .with_copies(state.replacing_copies().cloned().collect())
    }

    /// The settings that earlier labels chose for a revision, if they have the chart.
    pub fn earlier_settings(
        &self,
        chart: &str,
        revision: &Revision,
        outline: &Outline,
        state: &State,
    ) -> Vec<Arc<EffectiveSettings>> {
        let settings = earlier_labels(&self.labels, state)
            .map(|it| self.settings(revision, outline, &it))
            .map(|it| it.with_copies(state.replacing_copies().cloned().collect()));
        (settings
            .filter(|it| it.has_chart(outline, chart))
            .map(Arc::new))
        .collect()
    }

    /// Chooses for the goal, and notes in the state what later choices depend on.
    pub fn prepare(
        &self,
        outline: &Outline,
        destination: Option<&Outline>,
        state: &mut State,
    ) -> LabelChoice {
        let Self { goal, spec, .. } = self;
        let choice = self.choose(&goal.revision, outline, state);
        let ahead = (goal.destination.as_ref().zip(destination))
            .map(|(revision, outline)| (outline, self.choose(revision, outline, state)));
        note_charts_to_keep(
            state,
            (outline, &choice.settings),
            ahead.as_ref().map(|(outline, it)| (*outline, it)),
            &spec.disabled_charts,
        );
        state.held_charts.clone_from(&choice.held_charts);
        let revisions = [&goal.revision].into_iter().chain(&goal.destination);
        let stacks = revisions.map(|it| &it.settings);
        if matches!(goal.mode, SyncMode::Trial { .. }) {
            // A revert must find the kept charts and the last labels as they were before the trial.
            note_labels_of_trial(state, stacks, &choice.labels);
        } else {
            let release = outline.name.object_name();
            state.kept_charts.retain(|it, _| *it == release);
            let is_on_the_way = state.kept_charts.contains_key(&release);
            let keeps_earlier =
                is_on_the_way || !state.held_charts.is_empty() || choice.holds_copies;
            note_labels(state, stacks, &choice.labels, keeps_earlier);
        }
        choice
    }
}

/// Notes the installed charts that this release lacks and the `destination` has. They stay for as
/// long as the cluster has this release, unless its ClusterAddon has them `disabled`.
/// The release gets an entry even if there are none.
fn note_charts_to_keep(
    state: &mut State,
    release: (&Outline, &EffectiveSettings),
    destination: Option<(&Outline, &LabelChoice)>,
    disabled: &[String],
) {
    let name = release.0.name.object_name();
    if let Some((outline, there)) = destination {
        let wanted = |(outline, settings)| {
            let plan = Plan::for_cluster(outline, settings, state, None);
            plan.wanted()
                .iter()
                .map(|it| (*it).to_owned())
                .collect::<BTreeSet<_>>()
        };
        let needed = &wanted((outline, &there.settings)) | &there.held_charts;
        let kept = &needed - &wanted(release);
        state.kept_charts.insert(name.clone(), kept);
    }
    if let Some(mut kept) = state.kept_charts.remove(&name) {
        kept.retain(|chart| state.is_installed(chart) && !disabled.contains(chart));
        state.kept_charts.insert(name, kept);
    }
}
