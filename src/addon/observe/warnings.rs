//! Builds `status.warnings`: problems in a cluster's addons that block nothing.

use super::drift_policy::matches;
use crate::addon::plan::Plan;
use crate::addon::{Cache, Request, State};
use crate::release::IgnoreRule;
use crate::tailor::{EffectiveSettings, PlannedCopy};
use crate::text::enumerate;

const MAX_WARNINGS: usize = 50;

/// `status.warnings`.
pub fn warnings(
    request: &Request,
    effective: &EffectiveSettings,
    plan: &Plan,
    state: &State,
    cache: &Cache,
) -> Vec<String> {
    let wanted = plan.wanted();
    let rendered = wanted.iter().filter_map(|chart| cache.applied.get(*chart));
    let rendered = rendered.flat_map(|it| it.warnings.iter().cloned());
    // A render cannot know whether the copy has been written.
    let premature: Vec<_> = (state
        .unwritten_copies()
        .map(PlannedCopy::replacement_warning))
    .collect();
    let rendered = rendered.filter(|warning| !premature.iter().any(|it| warning.ends_with(it)));
    let dropped = (state.inventory.entries()).flat_map(|entry| {
        entry
            .warnings
            .iter()
            .map(|warning| format!("{}: {warning}", entry.id))
    });
    // Only once every chart is applied is it known that a rule does nothing.
    let is_whole = wanted
        .iter()
        .all(|chart| cache.applied.contains_key(*chart));
    let own_rules = (request.subject.spec.drift.as_ref()).map_or(&[][..], |it| &it.ignore);
    let idle = is_whole.then(|| {
        let has_matched =
            |patch: &str| (cache.applied.values()).any(|it| it.matched_patches.contains(patch));
        (effective.changes.unmatched(has_matched)).chain(idle_rules(own_rules, state, cache))
    });
    let settings = (effective.warnings.iter().cloned()).chain(idle.into_iter().flatten());
    // The condition `SettingsHeld` names the others.
    let kept = (plan.kept().iter()).filter(|it| !state.held_charts.contains(*it));
    let kept = kept.map(|chart| format!("chart {chart} is not part of this release, and stays because a rollout's target has it; to remove it, add it to spec.disabledCharts"));
    not_reverted(state)
        .chain(kept)
        .chain(kept_copies(plan, state))
        .chain(settings)
        .chain(rendered)
        .chain(dropped)
        .take(MAX_WARNINGS)
        .collect()
}

/// Says why credentials that were withdrawn are still in the cluster.
fn kept_copies(plan: &Plan, state: &State) -> Option<String> {
    let copies = enumerate(state.kept_copies().map(PlannedCopy::id), ", ");
    (!copies.is_empty()).then(|| {
        let charts = enumerate(plan.kept(), ", ");
        format!("no entry of secrets names {copies} any more; it stays for as long as chart {charts} is kept, which may mount it")
    })
}

/// Warnings for the objects and fields that a revert could not restore.
fn not_reverted(state: &State) -> impl Iterator<Item = String> {
    let changed = state.inventory.entries().filter_map(|entry| {
        let kept = enumerate(entry.provenance.not_reverted(), ", ");
        (!kept.is_empty()).then(|| {
            format!(
                "{} keeps {kept} from a reverted trial, since that cannot go back without loss",
                entry.id
            )
        })
    });
    let added = state.left_behind.iter();
    changed.chain(added.map(|id| {
        format!(
            "{id} is left as a reverted trial wrote it, since it may hold data or be someone else's"
        )
    }))
}

/// The rules that match no object, and the paths that name no field that a chart sets.
fn idle_rules(rules: &[IgnoreRule], state: &State, cache: &Cache) -> Vec<String> {
    let (mut unmatched, mut unset) = (Vec::new(), Vec::new());
    for (index, rule) in rules.iter().enumerate() {
        if state.inventory.entries().any(|it| matches(rule, &it.id)) {
            let is_set = |path: &String| {
                cache
                    .applied
                    .values()
                    .any(|it| it.ignored_paths.contains(path))
            };
            unset.extend(rule.paths.iter().filter(|path| !is_set(path)));
        } else {
            unmatched.push(format!("spec.drift.ignore[{index}]"));
        }
    }
    let (unmatched, unset) = (enumerate(unmatched, ", "), enumerate(unset, ", "));
    let warnings = [
        (!unmatched.is_empty())
            .then(|| format!("no object of status.resources matches {unmatched}")),
        (!unset.is_empty()).then(|| {
            format!("spec.drift.ignore has {unset}, which no chart sets in a matching object")
        }),
    ];
    warnings.into_iter().flatten().collect()
}
