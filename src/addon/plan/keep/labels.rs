//! Which labels choose a cluster's overrides, while a change of them may not remove a chart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::addon::goal::LabelChanges;
use crate::addon::state::{NotedLabels, State};
use crate::api::ClusterSelector;
use crate::release::Outline;
use crate::tailor::{EffectiveSettings, StackSettings};

pub(super) type Labels = BTreeMap<String, String>;

/// How many sets of labels are remembered on the way to a target. Tenants can change labels without end.
pub(super) const MAX_ON_THE_WAY: usize = 16;

/// The labels that choose a cluster's overrides, and what comes of them.
pub struct LabelChoice {
    pub labels: Labels,
    pub settings: Arc<EffectiveSettings>,
    /// The charts that the Cluster's present labels would remove. If there are any, `labels` may be those of the last sync.
    pub held_removals: Vec<String>,
    /// Those of them that `settings` lack. They stay at the revision that they have.
    pub(super) held_charts: BTreeSet<String>,
}

/// Takes the Cluster's present labels, unless they remove a chart that they may not.
pub(super) fn choose_labels(
    present: Labels,
    changes: &LabelChanges,
    outline: &Outline,
    state: &State,
    settings_for: impl Fn(&Labels) -> EffectiveSettings,
) -> LabelChoice {
    let choice_of = |labels: Labels| LabelChoice {
        settings: Arc::new(settings_for(&labels)),
        labels,
        held_removals: Vec::new(),
        held_charts: BTreeSet::new(),
    };
    let now = choice_of(present);
    if earlier_labels(&now.labels, state).all(|it| it == now.labels) {
        return now;
    }

    let mut earlier: Vec<_> = earlier_labels(&now.labels, state).map(choice_of).collect();
    let has = |choice: &LabelChoice, chart: &str| choice.settings.has_chart(outline, chart);
    let chosen: Vec<_> = (state.charts.keys())
        .filter(|chart| state.is_installed(chart) && earlier.iter().any(|it| has(it, chart)))
        .collect();
    let lacking_in = |choice: &LabelChoice| -> BTreeSet<String> {
        let lacking = chosen.iter().filter(|chart| !has(choice, chart));
        lacking.map(|it| (*it).clone()).collect()
    };
    let removed = lacking_in(&now);
    if removed.iter().all(|it| changes.may_remove(it)) {
        return now;
    }
    // Labels from before the last sync never return, since they would undo all changes since.
    let last = earlier.swap_remove(0);
    let lacking = lacking_in(&last);
    let is_better = lacking.is_subset(&removed) && lacking != removed;
    let choice = if is_better { last } else { now };
    LabelChoice {
        held_removals: removed.into_iter().collect(),
        held_charts: lacking_in(&choice),
        ..choice
    }
}

/// The labels of the last sync, and then the others that the cluster has had on its way.
pub(super) fn earlier_labels(present: &Labels, state: &State) -> impl Iterator<Item = Labels> {
    let on_the_way = state.labels_on_the_way.iter().rev().take(MAX_ON_THE_WAY);
    let noted = [&state.labels].into_iter().chain(on_the_way);
    noted.map(|it| with_noted(present, it))
}

fn with_noted(present: &Labels, noted: &NotedLabels) -> Labels {
    let mut labels = present.clone();
    for (key, value) in noted {
        match value {
            Some(value) => labels.insert(key.clone(), value.clone()),
            None => labels.remove(key),
        };
    }
    labels
}

/// Notes the labels that have chosen the overrides, so that a later change of them shows.
///
/// A release on the way may ignore a label that chooses a chart at both ends, so a change of that
/// label is accepted there. With `keeps_earlier`, the labels from before are therefore remembered too.
pub(super) fn note_labels<'a>(
    state: &mut State,
    stacks: impl Iterator<Item = &'a StackSettings>,
    labels: &Labels,
    keeps_earlier: bool,
) {
    let before = std::mem::replace(&mut state.labels, selector_labels(stacks, labels));
    if keeps_earlier {
        let values = before
            .keys()
            .map(|it| (it.clone(), labels.get(it).cloned()));
        state.labels.extend(values);
        if with_noted(labels, &before) != *labels {
            remember(state, before);
        }
    } else {
        state.labels_on_the_way.clear();
    }
}

/// Remembers the labels of a trial, and leaves those of the last sync for a revert to find.
pub(super) fn note_labels_of_trial<'a>(
    state: &mut State,
    stacks: impl Iterator<Item = &'a StackSettings>,
    labels: &Labels,
) {
    let noted = selector_labels(stacks, labels);
    if noted
        .iter()
        .any(|(key, it)| state.labels.get(key) != Some(it))
    {
        // Those of the last sync go first, where nothing displaces them.
        remember(state, state.labels.clone());
        remember(state, noted);
    }
}

fn selector_labels<'a>(
    stacks: impl Iterator<Item = &'a StackSettings>,
    labels: &Labels,
) -> NotedLabels {
    let overrides = stacks.flat_map(|it| &it.addon_overrides);
    let selectors = overrides.filter_map(|it| it.cluster_selector.as_ref());
    let keys = selectors.flat_map(ClusterSelector::keys);
    keys.map(|key| (key.clone(), labels.get(key).cloned()))
        .collect()
}

fn remember(state: &mut State, labels: NotedLabels) {
    let all = &mut state.labels_on_the_way;
    if !all.contains(&labels) {
        all.push(labels);
    }
    // The first stay: the cluster set out with them, and they chose most of its charts.
    let surplus = all.len().saturating_sub(MAX_ON_THE_WAY);
    all.drain(1..=surplus);
}
