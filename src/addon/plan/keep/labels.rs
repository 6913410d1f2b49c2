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
    /// The charts that the Cluster's present labels would remove. If there are any, `labels` are its earlier ones.
    pub held_removals: Vec<String>,
    /// The charts that have to stay although `settings` lack them, because no one set of labels chooses all.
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
    let on_the_way = state.labels_on_the_way.iter().take(MAX_ON_THE_WAY);
    let noted = [&state.labels].into_iter().chain(on_the_way);
    let earlier: Vec<_> = noted.map(|it| with_noted(&now.labels, it)).collect();
    if earlier.iter().all(|it| *it == now.labels) {
        return now;
    }

    let mut earlier: Vec<_> = earlier.into_iter().map(choice_of).collect();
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
    let latest_with_all = earlier.iter().position(|it| lacking_in(it).is_empty());
    let choice = earlier.swap_remove(latest_with_all.unwrap_or_default());
    LabelChoice {
        held_removals: removed.into_iter().collect(),
        held_charts: lacking_in(&choice),
        ..choice
    }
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
    let before = std::mem::take(&mut state.labels);
    let overrides = stacks.flat_map(|it| &it.addon_overrides);
    let keys = (overrides.filter_map(|it| it.cluster_selector.as_ref()))
        .flat_map(ClusterSelector::keys)
        .cloned()
        .chain(before.keys().filter(|_| keeps_earlier).cloned());
    state.labels = (keys.map(|key| (key.clone(), labels.get(&key).cloned()))).collect();

    let earlier = &mut state.labels_on_the_way;
    if !keeps_earlier {
        earlier.clear();
    } else if with_noted(labels, &before) != *labels && !earlier.contains(&before) {
        earlier.insert(0, before);
        if earlier.len() > MAX_ON_THE_WAY {
            // The last are those with which the cluster set out, and which chose most of its charts.
            earlier.drain(MAX_ON_THE_WAY - 1..earlier.len() - 1);
        }
    }
}
