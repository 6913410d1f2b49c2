//! Which labels choose a cluster's overrides, while a change of them may not remove a chart or a copied Secret.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::addon::goal::LabelChanges;
use crate::addon::state::{NotedLabels, State};
use crate::api::ClusterSelector;
use crate::key::Key;
use crate::release::Outline;
use crate::tailor::{EffectiveSettings, PlannedCopy, StackSettings};

pub(super) type Labels = BTreeMap<String, String>;

/// How many sets of labels are remembered on the way to a target. Tenants can change labels without end.
pub(super) const MAX_ON_THE_WAY: usize = 16;

/// The labels that choose a cluster's overrides, and what comes of them.
pub struct LabelChoice {
    pub labels: Labels,
    pub settings: Arc<EffectiveSettings>,
    /// The charts and copies that the Cluster's present labels would remove. If there are any, `labels` may be those of the last sync.
    pub held_removals: Vec<String>,
    /// Those charts that `settings` lack. They stay at the revision that they have.
    pub(super) held_charts: BTreeSet<String>,
    /// Whether `settings` have a copy that `labels` do not choose.
    pub(super) holds_copies: bool,
}

/// What a cluster has, and a change of its labels could take away.
struct Holdings<'a> {
    outline: &'a Outline,
    cluster: &'a Key,
    charts: Vec<&'a String>,
    copies: Vec<&'a PlannedCopy>,
}

impl<'a> Holdings<'a> {
    /// The installed charts and written copies that one of the `earlier` labels choose.
    fn chosen_by(
        earlier: &[LabelChoice],
        (outline, cluster): (&'a Outline, &'a Key),
        state: &'a State,
    ) -> Self {
        let settings = || earlier.iter().map(|it| &it.settings);
        let is_chosen = |chart: &&String| {
            state.is_installed(chart) && settings().any(|it| it.has_chart(outline, chart))
        };
        let chosen = settings().flat_map(|it| it.given.copies(cluster));
        let chosen: BTreeSet<_> = chosen.map(|it| it.id()).collect();
        Self {
            outline,
            cluster,
            charts: state.charts.keys().filter(is_chosen).collect(),
            copies: (state
                .written_copies()
                .filter(|it| chosen.contains(&it.id())))
            .collect(),
        }
    }

    fn charts_lacking_in(&self, choice: &LabelChoice) -> BTreeSet<String> {
        let lacking =
            (self.charts.iter()).filter(|it| !choice.settings.has_chart(self.outline, it));
        lacking.map(|it| (*it).clone()).collect()
    }

    fn copies_lacking_in(&self, choice: &LabelChoice) -> Vec<PlannedCopy> {
        let chosen = choice.settings.given.copies(self.cluster);
        let lacking =
            (self.copies.iter()).filter(|copy| chosen.iter().all(|it| it.id() != copy.id()));
        lacking.map(|it| (*it).clone()).collect()
    }

    /// Both, named as in `status.heldRemoval`.
    fn lacking_in(&self, choice: &LabelChoice) -> BTreeSet<String> {
        let copies = self.copies_lacking_in(choice).into_iter();
        let copies = copies.map(|it| it.id().to_string());
        self.charts_lacking_in(choice)
            .into_iter()
            .chain(copies)
            .collect()
    }
}

/// Takes the Cluster's present labels, unless they remove a chart or a copy that they may not.
pub(super) fn choose_labels(
    present: Labels,
    changes: &LabelChanges,
    (outline, cluster): (&Outline, &Key),
    state: &State,
    settings_for: impl Fn(&Labels) -> EffectiveSettings,
) -> LabelChoice {
    let choice_of = |labels: Labels| LabelChoice {
        settings: Arc::new(settings_for(&labels)),
        labels,
        held_removals: Vec::new(),
        held_charts: BTreeSet::new(),
        holds_copies: false,
    };
    let now = choice_of(present);
    if earlier_labels(&now.labels, state).all(|it| it == now.labels) {
        return now;
    }

    let mut earlier: Vec<_> = earlier_labels(&now.labels, state).map(choice_of).collect();
    let holdings = Holdings::chosen_by(&earlier, (outline, cluster), state);
    let removed = holdings.lacking_in(&now);
    if removed.iter().all(|it| changes.may_remove(it)) {
        return now;
    }
    // Labels from before the last sync never return, since they would undo all changes since.
    let last = earlier.swap_remove(0);
    let lacking = holdings.lacking_in(&last);
    let is_better = lacking.is_subset(&removed) && lacking != removed;
    let mut choice = if is_better { last } else { now };
    let mut copies = holdings.copies_lacking_in(&choice);
    if !copies.is_empty() {
        // A held copy stays wanted, or a chart's own Secret would take its place.
        copies.extend(choice.settings.given.copies(cluster));
        choice.settings = Arc::new(settings_for(&choice.labels).with_copies(copies));
        choice.holds_copies = true;
    }
    LabelChoice {
        held_removals: removed.into_iter().collect(),
        held_charts: holdings.charts_lacking_in(&choice),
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
