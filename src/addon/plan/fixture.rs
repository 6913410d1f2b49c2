//! The real choice of charts for a release that has the chart `db`, for tests of the layers above.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::keep::Chooser;
use super::tests::{id, release};
use crate::addon::{Goal, State};
use crate::api::ClusterAddonSpec;
use crate::key::Key;
use crate::release::{Outline, ReleaseName};

static OUTLINE: LazyLock<Outline> = LazyLock::new(|| release(1, "db", "db:x").outline);

/// Returns whether a cluster with these labels is to have `db`, and the removals that are held.
pub fn choose_db(
    state: &mut State,
    goal: &Goal,
    labels: &BTreeMap<String, String>,
    is_installed: bool,
) -> (bool, Vec<String>) {
    state.chart_mut("db").objects = is_installed.then(|| id('x')).into_iter().collect();
    let chooser = Chooser {
        goal,
        cluster: Key::new("team", "web"),
        labels: labels.clone(),
        spec: &ClusterAddonSpec::default(),
    };
    let outline = Outline {
        name: ReleaseName::parse(&goal.revision.origin.release).unwrap(),
        ..OUTLINE.clone()
    };
    let choice = chooser.prepare(&outline, Some(&OUTLINE), state);
    (
        choice.settings.has_chart(&OUTLINE, "db") || state.held_charts.contains("db"),
        choice.held_removals,
    )
}
