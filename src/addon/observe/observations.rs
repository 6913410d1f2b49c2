//! The live objects that a reconcile has observed, and their drift and health.
//!
//! An object is in sync if its content is what our last write left. Any other object is a "suspect"
//! until its chart is rendered and the two are compared. Nothing here does I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::drift_policy::DriftPolicy;
use crate::addon::State;
use crate::addon::state::HookOutcome;
use crate::api::DriftMode;
use crate::cluster::{
    self, Ailment, Drift, Entry, Inventory, ObjectId, Observation, Tenure, Verdict,
};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::PlannedCopy;
use crate::text::enumerate;

/// The fewest objects that must all be missing before the cluster counts as wiped.
const FEWEST_FOR_WIPE: usize = 3;

#[derive(Default)]
pub struct Observations<'a> {
    pub policy: DriftPolicy<'a>,
    /// What was last seen of each object.
    pub seen: BTreeMap<ObjectId, Observation>,
    /// The digest of each live object that others have changed, and that still equals its render.
    pub compared: BTreeMap<ObjectId, String>,
    /// Drift that is not repaired yet.
    pub drifted: BTreeMap<ObjectId, Drift>,
    /// What is wrong with each workload's pods.
    pub of_pods: BTreeMap<ObjectId, Ailment>,
    /// What an update has found wrong with the workloads and Nodes that it has read itself.
    pub of_update: BTreeMap<ObjectId, Ailment>,
}

/// Whether the live objects are as they are rendered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyncState {
    /// Drift is not checked.
    Off,
    /// Every object was checked and matches its render.
    InSync,
    /// An object differs from its render.
    OutOfSync(Problem),
    /// An object could not be compared.
    Unknown(Problem),
}

impl Observations<'_> {
    /// Whether the object may have drifted: it was observed, and is missing, unreadable or changed
    /// since our last write.
    pub fn is_suspect(&self, entry: &Entry) -> bool {
        let differs = match self.seen.get(&entry.id) {
            None => false,
            Some(Observation::Present { content, .. }) => {
                !entry.is_unchanged(content) && self.compared.get(&entry.id) != Some(content)
            }
            // A missing Job may have finished and been cleaned up between two checks.
            Some(Observation::Missing) => !entry.id.is("batch", "Job"),
            Some(Observation::Unreadable(_)) => true,
        };
        differs
            && entry.is_applied()
            && self.policy.mode != DriftMode::Off
            && !self.policy.ignores(&entry.id)
    }

    /// Notes that the live object has this content, which equals its render.
    pub fn note_equal(&mut self, entry: &Entry, content: &str) {
        if let Some(Observation::Present { content: seen, .. }) = self.seen.get_mut(&entry.id) {
            content.clone_into(seen);
        }
        if entry.is_unchanged(content) {
            self.compared.remove(&entry.id);
        } else {
            self.compared.insert(entry.id.clone(), content.into());
        }
    }

    /// Notes the health of workloads that an update has just read.
    pub fn judge_read<'w>(&mut self, live: impl IntoIterator<Item = (&'w ObjectId, &'w Json)>) {
        let ailment = |(id, live): (&ObjectId, _)| Some((id.clone(), cluster::ailment(id, live)?));
        self.of_update.extend(live.into_iter().filter_map(ailment));
    }

    /// Notes something without a namespace that an update has to wait for.
    pub fn note_unready(&mut self, kind: &str, name: &str, why: &str) {
        let id = ObjectId {
            kind: kind.into(),
            name: name.into(),
            ..ObjectId::default()
        };
        self.of_update.insert(id, Verdict::Progressing.because(why));
    }

    /// Notes that an update may not list a kind, which proves nothing.
    pub fn note_unlisted(&mut self, kind: &str, refusal: &cluster::Error) {
        self.note_unready(kind, "list", &format!("cannot be read: {refusal}"));
    }

    /// Whether it has seen trouble of whose end no watch would tell: a read that failed, or what only
    /// an update looks at.
    pub fn has_unwatched_trouble(&self) -> bool {
        let is_unreadable =
            |(id, seen)| matches!(seen, &Observation::Unreadable(_)) && !self.policy.ignores(id);
        !self.of_update.is_empty() || self.seen.iter().any(is_unreadable)
    }

    /// Whether nothing that was installed is left, as after a restore to before the install.
    pub fn is_wiped(&self, inventory: &Inventory) -> bool {
        let entries = || {
            inventory
                .entries()
                .filter(|it| !it.id.is("", "Namespace") && it.provenance.tenure != Tenure::Borrowed)
        };
        self.policy.mode == DriftMode::Repair
            && entries().all(|entry| self.seen.get(&entry.id) == Some(&Observation::Missing))
            && entries().filter(|entry| self.is_suspect(entry)).count() >= FEWEST_FOR_WIPE
    }

    /// The suspects that a chart renders, and that no comparison has cleared or confirmed.
    fn suspects<'s>(
        &'s self,
        state: &'s State,
    ) -> impl Iterator<Item = (&'s ObjectId, &'s Observation)> {
        let open = state.inventory.entries().filter(|entry| {
            self.is_suspect(entry)
                && !self.drifted.contains_key(&entry.id)
                && (state.has_copy(&entry.id)
                    || (state.charts.values())
                        .any(|chart| chart.installed_objects().contains(&entry.id)))
        });
        open.map(|entry| (&entry.id, &self.seen[&entry.id]))
    }

    /// Counts a missing object as drift, also where its chart did not render.
    pub fn confirm_missing(&mut self, state: &State) {
        let missing = (self.suspects(state)).filter(|(_, seen)| **seen == Observation::Missing);
        let missing: Vec<_> = missing
            .map(|(id, _)| (id.clone(), Drift::Deleted))
            .collect();
        self.drifted.extend(missing);
    }

    /// The unrepaired drift, if it includes a deleted object.
    pub fn missing(&self) -> Option<Problem> {
        (self.drift()).filter(|_| self.drifted.values().any(|it| *it == Drift::Deleted))
    }

    fn drift(&self) -> Option<Problem> {
        let drifted = self
            .drifted
            .iter()
            .map(|(id, drift)| format!("{id} {drift}"));
        let advice = match self.policy.mode {
            DriftMode::Report => "; spec.drift.mode is report, so it is not repaired",
            DriftMode::Repair | DriftMode::Off => "",
        };
        listed(drifted).map(|drifted| Problem::stall(Reason::Drifted, drifted + advice))
    }

    pub fn sync_state(&self, state: &State) -> SyncState {
        let entries = || state.inventory.entries();
        let contested =
            entries().flat_map(|entry| entry.conceded().map(|it| format!("{it} of {}", entry.id)));
        let unapplied = entries().filter(|entry| !entry.is_applied() && !entry.is_hook);
        let unapplied: BTreeSet<_> = (unapplied.map(|entry| entry.id.clone()))
            .chain(state.unwritten_copies().map(PlannedCopy::id))
            .collect();
        let unchecked = self.suspects(state).map(|(id, seen)| match seen {
            Observation::Unreadable(why) => format!("{id} cannot be compared: {why}"),
            _ if state.has_copy(id) => format!("{id} has changed, and its original cannot be had"),
            _ => format!("{id} has changed, and cannot be compared until its chart renders"),
        });
        if self.policy.mode == DriftMode::Off {
            SyncState::Off
        } else if let Some(drift) = self.drift() {
            SyncState::OutOfSync(drift)
        } else if let Some(contested) = listed(contested) {
            let advice = "so it is left alone; set that value in the chart, or list the field in spec.drift.ignore";
            SyncState::OutOfSync(Problem::stall(
                Reason::Contested,
                format!("{contested}, {advice}"),
            ))
        } else if let Some(unapplied) = listed(unapplied.iter().map(ToString::to_string)) {
            let message = format!("not applied as rendered: {unapplied}; see the condition Ready");
            SyncState::OutOfSync(Problem::wait(Reason::NotApplied, message))
        } else if let Some(unchecked) = listed(unchecked) {
            SyncState::Unknown(Problem::wait(Reason::NotChecked, unchecked))
        } else {
            SyncState::InSync
        }
    }

    /// Why the addons are unhealthy, if they are.
    pub fn unhealthy(&self, state: &State) -> Option<Problem> {
        self.unhealthy_among(state, |_| true)
    }

    /// Like [`Self::unhealthy`], for the objects that `counts` selects. The problem is a wait, a
    /// retry or a stall as the worst of them is progressing, degraded or failed.
    pub fn unhealthy_among(
        &self,
        state: &State,
        counts: impl Fn(&ObjectId) -> bool,
    ) -> Option<Problem> {
        let own = self
            .ailing(state)
            .map(|(entry, ailment)| (&entry.id, ailment));
        let mut all: BTreeMap<_, _> = own.collect();
        all.extend(self.of_update.iter().map(|(id, it)| (id, it.clone())));
        for (id, pod) in &self.of_pods {
            let own = all.remove(id);
            let own = own.unwrap_or_else(|| Verdict::Progressing.because("is not well"));
            let verdict = own.verdict.max(pod.verdict);
            all.insert(id, verdict.because(format!("{}: {}", own.why, pod.why)));
        }
        for record in state.charts.values().flat_map(|chart| &chart.hooks) {
            if let HookOutcome::Failed(why) = &record.outcome {
                all.insert(&record.id, Verdict::Failed.because(why));
            }
        }
        let mut all: Vec<_> = all.into_iter().filter(|(id, _)| counts(id)).collect();
        all.sort_by_key(|(_, it)| Reverse(it.verdict));
        let problem = match all.first()?.1.verdict {
            Verdict::Progressing => Problem::wait,
            Verdict::Degraded => Problem::retry,
            Verdict::Failed => Problem::stall,
        };
        let reasons: Vec<_> = (all.iter().map(|(id, it)| format!("{id} {}", it.why))).collect();
        Some(problem(Reason::Unhealthy, reasons.join("; ")))
    }

    /// The unhealthy workloads that have pods, which may tell why.
    pub fn ailing_workloads<'s>(&self, state: &'s State) -> Vec<&'s Entry> {
        let ailing = self.ailing(state).filter(|(_, it)| it.has_pods);
        ailing.map(|(entry, _)| entry).collect()
    }

    fn ailing<'s>(&self, state: &'s State) -> impl Iterator<Item = (&'s Entry, Ailment)> {
        let entries = state.inventory.entries();
        let judged = entries.filter(|it| !self.policy.ignores(&it.id) && !state.is_test(&it.id));
        judged.filter_map(|entry| Some((entry, self.seen.get(&entry.id)?.ailment(entry)?)))
    }
}

fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    Some(enumerate(items, "; ")).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A state whose chart has applied three ConfigMaps, each with the content `written`.
    fn state() -> State {
        let entry = |name| json!({"kind": "ConfigMap", "name": name, "version": "v1", "receipt": {"sent": "", "content": "written"}});
        let mut state = State::new("uid");
        state.inventory =
            serde_json::from_value(["a", "b", "c"].map(entry).to_vec().into()).unwrap();
        let ids = state.inventory.entries().map(|it| it.id.clone()).collect();
        state.rendered("chart", ids);
        state
    }

    /// Each of `seen` is a content, `missing` or `unreadable`. The content `equal` was compared before.
    fn observations(mode: DriftMode, seen: [&str; 3]) -> Observations<'static> {
        let mut observations = Observations::default();
        observations.policy.mode = mode;
        for (entry, seen) in state().inventory.entries().zip(seen) {
            observations.note_equal(entry, "equal");
            let observation = match seen {
                "missing" => Observation::Missing,
                "unreadable" => Observation::Unreadable("forbidden".into()),
                content => Observation::Present {
                    content: content.into(),
                    ailment: None,
                },
            };
            observations.seen.insert(entry.id.clone(), observation);
        }
        observations.confirm_missing(&state());
        observations
    }

    #[test]
    fn a_cluster_is_in_sync_only_if_every_object_was_seen_to_be() {
        for (mode, seen, expected) in [
            (DriftMode::Repair, ["written", "equal", "written"], "InSync"),
            (
                DriftMode::Repair,
                ["written", "other", "written"],
                "Unknown",
            ),
            (
                DriftMode::Repair,
                ["written", "unreadable", "written"],
                "Unknown",
            ),
            (
                DriftMode::Repair,
                ["missing", "unreadable", "written"],
                "OutOfSync",
            ),
            (
                DriftMode::Report,
                ["missing", "written", "written"],
                "OutOfSync",
            ),
            (DriftMode::Off, ["missing", "other", "written"], "Off"),
        ] {
            let found = format!("{:?}", observations(mode, seen).sync_state(&state()));
            assert!(found.starts_with(expected), "{seen:?}: {found}");
        }
    }

    #[test]
    fn a_failed_read_needs_a_poll_unless_its_object_is_ignored() {
        let ignore = [serde_json::from_value(json!({"kind": "ConfigMap", "name": "a"})).unwrap()];
        for (seen, expected) in [
            (["written", "other", "missing"], false),
            (["unreadable", "written", "written"], false),
            (["written", "unreadable", "written"], true),
        ] {
            let mut observations = observations(DriftMode::Repair, seen);
            observations.policy.ignore = &ignore;
            assert_eq!(observations.has_unwatched_trouble(), expected, "{seen:?}");
        }
    }

    #[test]
    fn a_cluster_is_empty_only_if_every_object_is_known_to_be_gone() {
        let is_wiped = |mode, last| {
            observations(mode, ["missing", "missing", last]).is_wiped(&state().inventory)
        };
        assert!(is_wiped(DriftMode::Repair, "missing"));
        assert!(!is_wiped(DriftMode::Repair, "unreadable"));
        assert!(!is_wiped(DriftMode::Report, "missing"));
    }
}
