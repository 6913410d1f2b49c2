//! Decides whether to create, update, repair, keep or prune each object. Nothing here does I/O.

use std::collections::BTreeMap;
use std::fmt;

use super::compare::Comparison;
use super::fields::FieldPath;
use crate::cluster::{Desired, Foreign, Inventory, ObjectId, Refusal};
use crate::text::enumerate;

/// What to do with one object, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It is rendered and does not exist.
    Create,
    /// The render has changed since the last apply.
    Update,
    /// It is rendered as before, and someone has changed it.
    Repair(Drift),
    /// It is not written.
    Keep(KeepReason),
    /// It is listed and no longer rendered.
    Prune,
}

/// How a live object departs from what was applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    /// It is gone.
    Deleted,
    /// It has other values in these fields.
    Changed(Vec<FieldPath>),
    /// It was pruned and exists again, as after a restore.
    Returned,
}

/// Why an object is not written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeepReason {
    /// It is rendered as before, and nothing suggests that it has changed.
    Unchanged,
    /// It was compared, and is as it is rendered.
    Equal,
    /// The object is a Job that is gone, as happens after `ttlSecondsAfterFinished`.
    Finished,
    /// It has drifted, and repairs are off.
    Reported(Drift),
    /// The object cannot be written until these finalizers are removed from the one that is being
    /// deleted.
    Terminating(Vec<String>),
    /// The live object cannot be read, so a write might overwrite anything.
    Unreadable(Refusal),
    /// It is someone else's.
    Foreign(Foreign),
}

/// Whether drift is repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDrift {
    /// Write the object again.
    Repair,
    /// Leave it.
    Report,
}

/// The changes that bring a cluster to a render.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ChangeSet(BTreeMap<ObjectId, Change>);

impl ChangeSet {
    /// A rendered object that is not among the `observed` is taken to be as the inventory says.
    /// A listed object is pruned unless it is rendered, or `is_wanted` by another chart.
    pub fn new<'a>(
        rendered: impl IntoIterator<Item = &'a Desired>,
        inventory: &Inventory,
        observed: &BTreeMap<ObjectId, Comparison>,
        on_drift: OnDrift,
        is_wanted: impl Fn(&ObjectId) -> bool,
    ) -> Self {
        let unwanted = inventory.entries().filter(|entry| !is_wanted(&entry.id));
        let mut changes: BTreeMap<_, _> =
            unwanted.map(|it| (it.id.clone(), Change::Prune)).collect();
        for object in rendered {
            let change = decide(object, inventory, observed.get(&object.id), on_drift);
            changes.insert(object.id.clone(), change);
        }
        Self(changes)
    }

    /// The change to an object that is rendered or pruned.
    pub fn get(&self, id: &ObjectId) -> Option<&Change> {
        self.0.get(id)
    }

    /// The objects to prune.
    pub fn pruned(&self) -> impl Iterator<Item = &ObjectId> {
        (self.0.iter()).filter_map(|(id, change)| (*change == Change::Prune).then_some(id))
    }
}

fn decide(
    object: &Desired,
    inventory: &Inventory,
    observed: Option<&Comparison>,
    on_drift: OnDrift,
) -> Change {
    let drifted = |drift| match on_drift {
        OnDrift::Repair => Change::Repair(drift),
        OnDrift::Report => Change::Keep(KeepReason::Reported(drift)),
    };
    let has_run = || {
        let entry = inventory.get(&object.id);
        object.id.is("batch", "Job")
            && entry.is_some_and(|it| it.is_current(object) || it.was_sent_unterminated(object))
    };
    match (observed, inventory.is_current(object)) {
        (Some(Comparison::Equal { .. }), _) => Change::Keep(KeepReason::Equal),
        (Some(Comparison::Foreign(owner)), _) => Change::Keep(KeepReason::Foreign(owner.clone())),
        (Some(Comparison::Unreadable(why)), _) => Change::Keep(KeepReason::Unreadable(why.clone())),
        (Some(Comparison::Missing | Comparison::Terminating(_)), _) if has_run() => {
            Change::Keep(KeepReason::Finished)
        }
        (Some(Comparison::Terminating(finalizers)), _) => {
            Change::Keep(KeepReason::Terminating(finalizers.clone()))
        }
        (Some(Comparison::Missing), true) => drifted(Drift::Deleted),
        (Some(Comparison::Differs(fields)), true) => drifted(Drift::Changed(fields.clone())),
        (None, true) => Change::Keep(KeepReason::Unchanged),
        (None, false) if inventory.contains(&object.id) => Change::Update,
        (Some(Comparison::Differs(_)), false) => Change::Update,
        (None | Some(Comparison::Missing), false) => Change::Create,
    }
}

impl Change {
    /// Whether the object is sent.
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Repair(_))
    }
}

/// Formats the drift to follow the object's name in a message. Field values are never shown.
impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deleted => f.write_str("was deleted"),
            Self::Returned => f.write_str("was pruned and has come back"),
            Self::Changed(fields) if fields.is_empty() => f.write_str("was changed"),
            Self::Changed(fields) => write!(f, "was changed in {}", enumerate(fields, ", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::object::inventory::Receipt;
    use crate::cluster::{Entry, Kind};
    use crate::digest::digest;

    fn object(kind: &str, name: &str) -> Desired {
        let id = ObjectId {
            group: if kind == "Job" { "batch" } else { "" }.into(),
            kind: kind.into(),
            namespace: None,
            name: name.into(),
        };
        Desired {
            id,
            kind: Kind::of::<k8s_openapi::api::core::v1::ConfigMap>(),
            source: String::new(),
            body: json!({}),
            digest: "now".into(),
            has_generated_name: false,
        }
    }

    /// `sent` is the digest that was last applied, and empty for an object that is only listed.
    fn listed(object: &Desired, sent: &str) -> Entry {
        let receipt = (!sent.is_empty()).then(|| Receipt {
            sent: sent.into(),
            ..Receipt::default()
        });
        Entry {
            receipt,
            ..Entry::of(object)
        }
    }

    #[test]
    fn each_object_gets_the_change_that_its_history_and_live_state_ask_for() {
        use {Change::*, Comparison::*, KeepReason as Why, OnDrift::Report};
        let (repair, changed) = (OnDrift::Repair, || Drift::Changed(Vec::new()));
        let differs = || Some(Differs(Vec::new()));
        let equal = || {
            Some(Equal {
                entry: Box::default(),
                content: String::new(),
            })
        };
        let refusal = Refusal::default();
        #[rustfmt::skip]
        let table = [
            ("ConfigMap", None, None, repair, Create),
            ("ConfigMap", None, Some(Missing), Report, Create),
            ("ConfigMap", None, differs(), repair, Update),
            ("ConfigMap", None, equal(), repair, Keep(Why::Equal)),
            ("ConfigMap", Some(""), None, repair, Update),
            ("ConfigMap", Some("earlier"), differs(), Report, Update),
            ("ConfigMap", Some("earlier"), equal(), repair, Keep(Why::Equal)),
            ("ConfigMap", Some("earlier"), Some(Missing), Report, Create),
            ("ConfigMap", Some("earlier"), Some(Unreadable(refusal.clone())), repair, Keep(Why::Unreadable(refusal))),
            ("ConfigMap", Some("now"), None, repair, Keep(Why::Unchanged)),
            ("ConfigMap", Some("now"), differs(), repair, Repair(changed())),
            ("ConfigMap", Some("now"), differs(), Report, Keep(Why::Reported(changed()))),
            ("ConfigMap", Some("now"), Some(Missing), repair, Repair(Drift::Deleted)),
            ("ConfigMap", Some("now"), Some(Terminating(Vec::new())), repair, Keep(Why::Terminating(Vec::new()))),
            ("Job", Some("now"), Some(Missing), repair, Keep(Why::Finished)),
            ("Job", Some("earlier"), Some(Missing), repair, Create),
        ];
        for (row, (kind, sent, live, on_drift, expected)) in table.into_iter().enumerate() {
            let object = object(kind, "a");
            let inventory = Vec::from_iter(sent.map(|sent| listed(&object, sent))).into();
            let observed = live
                .map(|live| (object.id.clone(), live))
                .into_iter()
                .collect();
            let changes = ChangeSet::new([&object], &inventory, &observed, on_drift, |_| false);
            assert_eq!(changes.get(&object.id), Some(&expected), "row {row}");
        }
    }

    #[test]
    fn a_job_that_ran_without_its_last_newline_is_not_run_again_for_it() {
        let mut job = object("Job", "a");
        let mut entry = listed(&job, &digest(&json!({"args": ["a\n", "b"]})));
        entry.receipt.as_mut().unwrap().owned = Some("format 1".into());
        let observed = [(job.id.clone(), Comparison::Missing)].into();
        let finished = Change::Keep(KeepReason::Finished);
        for (last, expected) in [("b\n", finished), ("c\n", Change::Create)] {
            job.body = json!({"args": ["a\n", last]});
            let inventory = vec![entry.clone()].into();
            let changes = ChangeSet::new([&job], &inventory, &observed, OnDrift::Repair, |_| false);
            assert_eq!(changes.get(&job.id), Some(&expected));
        }
    }

    #[test]
    fn only_what_no_chart_wants_is_pruned() {
        let [rendered, elsewhere, dropped] = ["a", "b", "c"].map(|name| object("ConfigMap", name));
        let inventory = Vec::from([&rendered, &elsewhere, &dropped].map(|it| listed(it, "now")));
        let changes = ChangeSet::new(
            [&rendered],
            &inventory.into(),
            &BTreeMap::new(),
            OnDrift::Repair,
            |id| *id == elsewhere.id,
        );
        assert_eq!(changes.pruned().collect::<Vec<_>>(), [&dropped.id]);
    }
}
