//! What is known about a cluster's addons.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::generated::Generated;
use super::inherited::Inherited;
use crate::cluster::{Entry, Inventory, ObjectId};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    version: u32,
    /// The UID of the workload cluster's `kube-system` Namespace.
    pub cluster: String,
    /// None until a release is begun.
    pub progress: Option<Progress>,
    /// One list for all charts, so that an object can move between them.
    pub inventory: Inventory,
    pub charts: BTreeMap<String, ChartState>,
    #[serde(default, skip_serializing_if = "Inherited::is_empty")]
    pub inherited: Inherited,
}

/// How far the cluster has come with one release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The release's class.
    pub release: String,
    /// Counts the moves, since a cluster may come back to a release.
    pub run: u64,
    pub journey: Journey,
    /// The digest of the stages' tasks, and how many of them are finished.
    pub tasks: String,
    pub done: usize,
    pub reached: Milestone,
    /// Whether a first install has ever come to its last step.
    pub was_installed: bool,
    /// The addons were there before this state was. Nothing is known of them, so no `delete` step runs.
    pub is_adopted: bool,
}

/// Which stages a release is reached through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Journey {
    Install,
    Upgrade,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Milestone {
    Begun,
    /// All is done that does not wait for the control plane's upgrade.
    Prepared,
    /// All is done.
    Settled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChartState {
    /// The run that it was last rendered in, and whether it was new to the cluster then.
    pub run: u64,
    pub is_new: bool,
    /// What it rendered, hooks included. Empty unless it is installed.
    pub objects: BTreeSet<ObjectId>,
    pub generated: Generated,
    /// The Helm hooks that this run has started.
    pub hooks: Vec<HookRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRecord {
    pub id: ObjectId,
    pub phase: HookPhase,
    /// Changes when a hook that has failed deserves another try.
    pub attempt: String,
    pub started: Timestamp,
    pub outcome: HookOutcome,
    /// What its delete policy still asks for.
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookPhase {
    Pre,
    Post,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookOutcome {
    Running,
    Succeeded,
    Failed(String),
}

impl State {
    pub fn new(cluster: &str) -> Self {
        Self {
            version: FORMAT,
            cluster: cluster.into(),
            progress: None,
            inventory: Inventory::default(),
            charts: BTreeMap::new(),
            inherited: Inherited::default(),
        }
    }

    pub fn is_installed(&self, chart: &str) -> bool {
        (self.charts.get(chart)).is_some_and(|known| !known.objects.is_empty())
    }

    /// What a chart has generated. One that is not installed also inherits from those that are
    /// and are no longer `shipped`, since their subcharts may have moved into it.
    pub fn generated(&self, chart: &str, shipped: &BTreeSet<String>) -> Generated {
        let own = self.charts.get(chart).map(|known| known.generated.clone());
        if self.is_installed(chart) {
            return own.unwrap_or_default();
        }
        let dropped = (self.charts.iter())
            .filter(|(name, known)| !shipped.contains(*name) && !known.objects.is_empty());
        Generated::merged(dropped.map(|(_, known)| known.generated.clone()).chain(own))
    }

    /// Takes in a chart's render. What it no longer renders stays in the inventory, to be pruned.
    pub fn rendered(&mut self, chart: &str, objects: BTreeSet<ObjectId>) -> &mut ChartState {
        let (run, journey) = (self.progress.as_ref()).map_or((0, Journey::Install), |progress| {
            (progress.run, progress.journey)
        });
        let known = self.charts.entry(chart.into()).or_default();
        if known.run != run || known.objects.is_empty() {
            let is_there = objects.iter().any(|id| self.inventory.contains(id));
            known.is_new = journey == Journey::Install || !is_there;
            known.run = run;
            known.hooks.clear();
        }
        known.objects = objects;
        known
    }

    /// The listed objects that none of the `wanted` charts rendered.
    pub fn stale(&self, wanted: &[&str]) -> Vec<Entry> {
        let charts: Vec<_> = wanted
            .iter()
            .filter_map(|chart| self.charts.get(*chart))
            .collect();
        let entries = self.inventory.entries();
        let stale = entries.filter(|entry| !charts.iter().any(|it| it.objects.contains(&entry.id)));
        stale.cloned().collect()
    }

    /// A chart's listed objects.
    pub fn entries_of(&self, chart: &str) -> Vec<Entry> {
        let ids = self
            .charts
            .get(chart)
            .into_iter()
            .flat_map(|known| &known.objects);
        ids.filter_map(|id| self.inventory.get(id))
            .cloned()
            .collect()
    }

    /// Notes that charts are gone. What they generated stays, for a volume that may have outlived them.
    pub fn uninstall(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.charts.retain(|chart, known| {
            if is_gone(chart) {
                let generated = std::mem::take(&mut known.generated);
                *known = ChartState {
                    generated,
                    ..ChartState::default()
                };
            }
            *known != ChartState::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_chart_inherits_only_from_one_that_the_release_dropped() {
        let stored = r#"{"version": "1", "charts": {"all/charts/db": 0}, "entries": {}}"#;
        let ledger: Generated = serde_json::from_str(stored).unwrap();
        let mut state = State::new("uid");
        state
            .rendered("all", [ObjectId::default()].into())
            .generated = ledger.clone();
        let shipped = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        assert_eq!(state.generated("all", &shipped(&["all"])), ledger);
        assert_eq!(state.generated("cni", &shipped(&["cni"])), ledger);
        assert_eq!(
            state.generated("cni", &shipped(&["all", "cni"])),
            Generated::default()
        );

        state.uninstall(|_| true);
        assert_eq!(
            state.generated("cni", &shipped(&["cni"])),
            Generated::default()
        );
        assert_eq!(state.generated("all", &shipped(&["all"])), ledger);
    }
}
