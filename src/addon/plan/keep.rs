//! Charts that stay installed although the settings of the moment would remove them. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Plan;
use crate::addon::goal::{Goal, LabelChanges, SyncMode};
use crate::addon::state::State;
use crate::addon::state::revision::Revision;
use crate::api::{ClusterAddonSpec, ClusterSelector};
use crate::release::Outline;
use crate::tailor::{EffectiveSettings, StackSettings};

type Labels = BTreeMap<String, String>;

/// The labels that choose a cluster's overrides, and what comes of them.
pub struct LabelChoice {
    pub labels: Labels,
    pub settings: Arc<EffectiveSettings>,
    /// The charts that the Cluster's present labels would remove. If there are any, `labels` are its earlier ones.
    pub held_removals: Vec<String>,
}

/// What decides which charts a cluster has, beside its state and its release.
pub struct Chooser<'a> {
    pub goal: &'a Goal,
    /// The Cluster's present labels.
    pub labels: Labels,
    pub spec: &'a ClusterAddonSpec,
}

impl Chooser<'_> {
    pub fn choose(&self, revision: &Revision, outline: &Outline, state: &State) -> LabelChoice {
        let changes = &self.goal.label_changes;
        choose_labels(self.labels.clone(), changes, outline, state, |labels| {
            EffectiveSettings::new(outline, &revision.settings, labels, self.spec)
        })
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
            ahead
                .as_ref()
                .map(|(outline, it)| (*outline, &*it.settings)),
            &spec.disabled_charts,
        );
        // A revert must find both as they were before the trial.
        if !matches!(goal.mode, SyncMode::Trial { .. }) {
            let (release, stack) = (outline.name.object_name(), &goal.revision.settings);
            state.kept_charts.retain(|it, _| *it == release);
            let is_on_the_way = goal.destination.is_some() || !state.kept_charts.is_empty();
            let is_held_ahead = ahead.is_some_and(|(_, it)| !it.held_removals.is_empty());
            let charts_for = |labels: &Labels| {
                let settings = EffectiveSettings::new(outline, stack, labels, spec);
                let named = outline.charts.iter().chain(&settings.added);
                let charts = named.filter(|it| settings.has_chart(outline, it));
                charts.cloned().collect::<BTreeSet<_>>()
            };
            // A release on the way may lack the charts that a label chooses at both ends. So there a
            // change counts as accepted only if it has added or removed a chart, and removes none later.
            // At rest the destination is not known, and any value that is gone may have chosen a kept chart.
            note_labels(state, stack, &choice.labels, |undone, had_value| {
                let may_remove_later = is_held_ahead || (had_value && goal.destination.is_none());
                is_on_the_way
                    && (may_remove_later || charts_for(undone) == charts_for(&choice.labels))
            });
        }
        choice
    }
}

fn set_label(labels: &mut Labels, key: &str, value: Option<&String>) {
    match value {
        Some(value) => labels.insert(key.into(), value.clone()),
        None => labels.remove(key),
    };
}

/// Takes the Cluster's present labels, unless they remove a chart that they may not.
fn choose_labels(
    present: Labels,
    changes: &LabelChanges,
    outline: &Outline,
    state: &State,
    settings_for: impl Fn(&Labels) -> EffectiveSettings,
) -> LabelChoice {
    let mut earlier = present.clone();
    for (key, value) in &state.labels {
        set_label(&mut earlier, key, value.as_ref());
    }
    let now = settings_for(&present);
    if earlier != present {
        let before = settings_for(&earlier);
        let is_removed = |chart: &&String| {
            state.is_installed(chart)
                && before.has_chart(outline, chart)
                && !now.has_chart(outline, chart)
        };
        let removed: Vec<_> = state.charts.keys().filter(is_removed).cloned().collect();
        if !removed.iter().all(|it| changes.may_remove(it)) {
            return LabelChoice {
                labels: earlier,
                settings: Arc::new(before),
                held_removals: removed,
            };
        }
    }
    LabelChoice {
        labels: present,
        settings: Arc::new(now),
        held_removals: Vec::new(),
    }
}

/// Notes the labels that have chosen the overrides, so that a later change of them shows.
/// A label keeps its earlier value if `may_undo` accepts the labels with that value. It is
/// also told whether the label was there at all.
fn note_labels(
    state: &mut State,
    stack: &StackSettings,
    labels: &Labels,
    may_undo: impl Fn(&Labels, bool) -> bool,
) {
    let earlier = std::mem::replace(&mut state.labels, selector_labels(stack, labels));
    let mut kept = labels.clone();
    for (key, value) in earlier {
        let mut undone = kept.clone();
        set_label(&mut undone, &key, value.as_ref());
        if may_undo(&undone, value.is_some()) {
            kept = undone;
            state.labels.insert(key, value);
        }
    }
}

/// The value of each label that a selector of the overrides looks at. None for one that is absent.
fn selector_labels(stack: &StackSettings, labels: &Labels) -> BTreeMap<String, Option<String>> {
    let selectors = stack
        .addon_overrides
        .iter()
        .filter_map(|it| it.cluster_selector.as_ref());
    let keys = selectors.flat_map(ClusterSelector::keys);
    keys.map(|key| (key.clone(), labels.get(key).cloned()))
        .collect()
}

/// Notes the installed charts that this release lacks and the `destination` has. They stay for as
/// long as the cluster has this release, unless its ClusterAddon has them `disabled`.
fn note_charts_to_keep(
    state: &mut State,
    release: (&Outline, &EffectiveSettings),
    destination: Option<(&Outline, &EffectiveSettings)>,
    disabled: &[String],
) {
    let name = release.0.name.object_name();
    let mut kept = state.kept_charts.remove(&name).unwrap_or_default();
    if let Some(destination) = destination {
        let wanted = |(outline, settings)| {
            let plan = Plan::for_cluster(outline, settings, state, None);
            plan.wanted()
                .iter()
                .map(|it| (*it).to_owned())
                .collect::<BTreeSet<_>>()
        };
        kept = &wanted(destination) - &wanted(release);
    }
    kept.retain(|chart| state.is_installed(chart) && !disabled.contains(chart));
    if !kept.is_empty() {
        state.kept_charts.insert(name, kept);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::super::Task;
    use super::super::tests::{id, release};
    use super::*;
    use crate::api::ClusterStackRelease;
    use crate::source::Pins;

    /// The extra chart `db` is for the label `db: on`, and the chart `b` is off for `lean: on`.
    fn stack() -> StackSettings {
        let extra =
            json!({"name": "db", "repository": "https://charts.example.org", "version": "1"});
        let overrides = json!([
            {"clusterSelector": {"matchLabels": {"db": "on"}}, "extraCharts": [extra]},
            {"clusterSelector": {"matchLabels": {"lean": "on"}}, "disabledCharts": ["b"]},
        ]);
        serde_json::from_value(json!({"addonOverrides": overrides})).unwrap()
    }

    fn labels(keys: &str) -> Labels {
        keys.split_whitespace()
            .map(|it| (it.into(), "on".into()))
            .collect()
    }

    fn with_charts(charts: &str) -> State {
        let mut state = State::new("");
        for chart in charts.split(' ') {
            state.chart_mut(chart).objects.insert(id('x'));
        }
        state
    }

    fn settings(outline: &Outline, labels: &Labels) -> EffectiveSettings {
        EffectiveSettings::new(outline, &stack(), labels, &ClusterAddonSpec::default())
    }

    #[test]
    fn a_change_of_labels_waits_only_if_it_would_remove_an_installed_chart() {
        let outline = release(1, "a b", "a:x b:y").outline;
        let only =
            |charts: &[&str]| LabelChanges::MayRemove(charts.iter().map(|&it| it.into()).collect());
        for (installed, before, now, changes, held) in [
            ("a b db", "db", "bd", only(&[]), "db"),
            ("a b db", "db", "db lean", only(&[]), "b"),
            ("a b db", "db", "lean", only(&["db"]), "b db"),
            ("a b db", "db", "lean", only(&["b", "db"]), ""),
            ("a b db", "db", "", LabelChanges::Apply, ""),
            ("a b db", "db", "db other", only(&[]), ""),
            ("a b", "db", "", only(&[]), ""),
            ("a", "lean", "db", only(&[]), ""),
        ] {
            let mut state = with_charts(installed);
            state.labels = selector_labels(&stack(), &labels(before));
            let choice = choose_labels(labels(now), &changes, &outline, &state, |it| {
                settings(&outline, it)
            });
            assert_eq!(choice.held_removals.join(" "), held, "{before} to {now}");
            assert!(
                choice
                    .held_removals
                    .iter()
                    .all(|it| choice.settings.has_chart(&outline, it))
            );
            assert_eq!(
                choice.labels == labels(now),
                held.is_empty(),
                "{before} to {now}"
            );
        }
    }

    /// Syncs a cluster with these labels to the settings `here`, perhaps on its way to `there`.
    /// Returns the removals that are held.
    fn sync(state: &mut State, keys: &str, here: &Json, there: Option<&Json>) -> Vec<String> {
        let revision = |overrides: &Json| {
            let spec = json!({"addonOverrides": overrides});
            let release = ClusterStackRelease::new("", serde_json::from_value(spec).unwrap());
            Revision::of(&release, Pins::default())
        };
        let goal = Goal {
            label_changes: LabelChanges::MayRemove(Vec::new()),
            destination: there.map(revision),
            ..Goal::new(revision(here))
        };
        let chooser = Chooser {
            goal: &goal,
            labels: labels(keys),
            spec: &ClusterAddonSpec::default(),
        };
        let outline = release(2, "a", "a:x").outline;
        let choice = chooser.prepare(&outline, Some(&outline), state);
        choice.held_removals
    }

    #[test]
    fn a_change_of_labels_on_the_way_does_not_slip_past_the_hold() {
        let extra = |name: &str| json!([{"name": name, "repository": "https://charts.example.org", "version": "1"}]);
        let with = json!({"matchLabels": {"db": "on"}});
        let without = json!({"matchExpressions": [{"key": "db", "operator": "DoesNotExist"}]});
        let ends = json!([{"clusterSelector": with, "extraCharts": extra("db")}]);
        for (at_start, between, on_the_way, is_resting) in [
            ("db", json!([]), "bd", true),
            ("db", json!([{"clusterSelector": with}]), "bd", true),
            (
                "db",
                json!([{"clusterSelector": without, "disabledCharts": ["db"]}]),
                "bd",
                true,
            ),
            (
                "db",
                json!([{"clusterSelector": without, "extraCharts": extra("other")}]),
                "bd",
                false,
            ),
            (
                "db",
                json!([{"clusterSelector": without, "extraCharts": extra("other")}]),
                "bd",
                true,
            ),
            ("", ends.clone(), "db", false),
        ] {
            let mut state = with_charts("a db");
            sync(&mut state, at_start, &ends, None);
            sync(&mut state, at_start, &between, Some(&ends));
            sync(
                &mut state,
                on_the_way,
                &between,
                Some(&ends).filter(|_| !is_resting),
            );
            assert_eq!(sync(&mut state, "bd", &ends, None), ["db"], "{between}");
        }
    }

    #[test]
    fn a_release_on_the_way_removes_no_chart_that_the_destination_has() {
        let destination = release(3, "a b", "a:x b:y").outline;
        for (stages, charts, there, disabled, staying) in [
            ("a", "a:x", "db", "", "a b db"),
            ("a|-b", "a:x b:y", "db", "", "a b db"),
            ("a", "a:x", "lean", "", "a"),
            ("a", "a:x", "db", "db", "a b"),
        ] {
            let between = release(2, stages, charts).outline;
            let (here, there) = (
                settings(&between, &labels("")),
                settings(&destination, &labels(there)),
            );
            let mut state = with_charts("a b db old");
            let first = Plan::new(
                &release(1, "a", "a:x").outline,
                &[],
                &state,
                Some("earlier"),
            )
            .progress()
            .clone();
            state.progress = Some(first);
            note_charts_to_keep(
                &mut state,
                (&between, &here),
                Some((&destination, &there)),
                &[disabled.into()],
            );
            // The cluster may rest there, and the rollout may be deleted.
            note_charts_to_keep(&mut state, (&between, &here), None, &[]);

            let mut plan = Plan::for_cluster(&between, &here, &state, None);
            while let Some(task) = plan.next() {
                assert_ne!(task, Task::Delete("b"));
                plan.finish(true);
            }
            assert_eq!(plan.staying().join(" "), staying, "{stages}");
            assert!(plan.is_removing("old") && staying.split(' ').all(|it| !plan.is_removing(it)));
        }
    }
}
