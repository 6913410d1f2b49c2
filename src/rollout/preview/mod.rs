//! The changes of a whole fleet, with equal ones in one group, for `clusterstack rollout plan --diff`.

mod change;
mod own_names;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use self::change::{Change, MachineChange, Outcome};
pub use self::own_names::OwnNames;
use super::fleet::forecast::Forecast;
use crate::addon::ObjectChange;

/// How many different notes a group keeps.
const MAX_NOTES: usize = 50;
/// Each cluster is compared with each group, so this bounds both the time and the memory.
const MAX_GROUPS: usize = 2000;

/// What was found out about one cluster.
pub struct Previewed {
    pub change: Change,
    /// They do not tell two changes apart.
    pub notes: Vec<String>,
    pub own_names: OwnNames,
}

/// Clusters whose changes are equal, apart from their own names and addresses.
pub struct Group {
    /// Where the members differ, it has placeholders.
    pub change: Change,
    /// The first member's change, with a placeholder wherever it has one of its own names.
    masked: Change,
    /// The indexes of the members' forecasts.
    pub members: BTreeSet<usize>,
    /// Each with the number of members that it is for.
    pub notes: BTreeMap<String, usize>,
}

/// What the waves before a group's first prove for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Coverage {
    /// The rollout's first wave has this change.
    Canary,
    /// No cluster of an earlier wave has it.
    Uncovered,
    /// One of an earlier wave may have it: it has moved already, has further updates to come, or its change is not known.
    Unknown,
}

/// Sorts the clusters into groups as they come, and keeps one change for each group.
#[derive(Default)]
pub struct Groups(Vec<Group>);

impl Groups {
    /// `member` is the index of the cluster's forecast.
    pub fn add(&mut self, member: usize, previewed: Previewed) {
        let Previewed {
            change,
            notes,
            own_names,
        } = previewed;
        let (mut change, mut masked) = change.with_masked(&own_names);
        let mut found = (self.0.iter_mut()).position(|it| it.admit(&mut change, &mut masked));
        if found.is_none() && self.0.len() >= MAX_GROUPS {
            let outcome = Some(change.outcome).filter(|it| it.is_failure());
            change = Change::none(
                outcome.unwrap_or(Outcome::Unknown),
                "the fleet has too many different changes to keep them all",
            );
            masked.clone_from(&change);
            found = self.0.iter().rposition(|it| it.change == change);
        }
        let index = found.unwrap_or_else(|| {
            self.0.push(Group {
                change,
                masked,
                members: BTreeSet::new(),
                notes: BTreeMap::new(),
            });
            self.0.len() - 1
        });
        let group = &mut self.0[index];
        group.members.insert(member);
        for note in BTreeSet::from_iter(notes) {
            let note = if group.notes.contains_key(&note) {
                note
            } else {
                own_names.mask(&note)
            };
            if group.notes.len() < MAX_NOTES || group.notes.contains_key(&note) {
                *group.notes.entry(note).or_default() += 1;
            }
        }
    }

    /// The groups by their outcome, and the larger ones first.
    pub fn finish(mut self) -> Vec<Group> {
        (self.0).sort_by_key(|it| {
            (
                it.change.outcome,
                Reverse(it.members.len()),
                it.members.first().copied(),
            )
        });
        self.0
    }
}

impl Group {
    /// Returns whether the change is the group's.
    ///
    /// Each text must be the same either as it is, or with placeholders. So a cluster that happens
    /// to be named like a word of the change stays with the others.
    fn admit(&mut self, change: &mut Change, masked: &mut Change) -> bool {
        let is_equal = self.change.has_outline_of(change)
            && (self.change.cause == change.cause || self.masked.cause == masked.cause)
            && (0..change.objects.len()).all(|index| {
                // A cluster's own names may put its objects in another order.
                let own = (&self.change.objects[index], &self.masked.objects[index]);
                let mut rest = index..change.objects.len();
                rest.find(|it| are_equal(own, (&change.objects[*it], &masked.objects[*it])))
                    .inspect(|twin| {
                        change.objects.swap(index, *twin);
                        masked.objects.swap(index, *twin);
                    })
                    .is_some()
            });
        if is_equal {
            for ((own, other), masked) in self
                .change
                .texts_mut()
                .zip(change.texts())
                .zip(masked.texts())
            {
                if own != other {
                    own.clone_from(masked);
                }
            }
        }
        is_equal
    }

    /// Its changes of objects that `other` lacks, each with only the fields that `other` lacks, and
    /// whether `other` has the object at all.
    pub fn beyond(&self, other: &Self) -> Vec<(ObjectChange, bool)> {
        let others = || other.change.objects.iter().zip(&other.masked.objects);
        let beyond = |(own, masked): (&ObjectChange, &ObjectChange)| {
            let twin = others().find(|it| {
                it.0.action == own.action && (it.0.id == own.id || it.1.id == masked.id)
            });
            let Some((twin, masked_twin)) = twin else {
                return Some((own.clone(), false));
            };
            let fields = (own.fields.iter().zip(&masked.fields)).filter(|(own, masked)| {
                !twin.fields.contains(own) && !masked_twin.fields.contains(masked)
            });
            let fields: Vec<_> = fields.map(|(own, _)| own.clone()).collect();
            (!fields.is_empty()).then(|| {
                (
                    ObjectChange {
                        fields,
                        ..own.clone()
                    },
                    true,
                )
            })
        };
        let all = self.change.objects.iter().zip(&self.masked.objects);
        all.filter_map(beyond).collect()
    }
}

/// Each side is an object's change, and its twin with placeholders.
fn are_equal(own: (&ObjectChange, &ObjectChange), other: (&ObjectChange, &ObjectChange)) -> bool {
    fn shape(it: &ObjectChange) -> impl PartialEq {
        (
            it.action,
            it.restarts,
            it.fields.len(),
            &it.id.kind,
            &it.id.group,
            it.id.namespace.is_some(),
        )
    }
    shape(own.0) == shape(other.0)
        && (own.0.fields.iter().zip(&other.0.fields))
            .all(|(own, other)| own.is_added == other.is_added)
        && (own.0.texts().zip(other.0.texts()))
            .zip(own.1.texts().zip(other.1.texts()))
            .all(|(plain, masked)| plain.0 == plain.1 || masked.0 == masked.1)
}

/// The coverage of each group that changes something. The forecasts are in the order of the waves.
pub fn coverage(groups: &[Group], forecasts: &[Forecast]) -> Vec<Option<Coverage>> {
    let unknown = groups
        .iter()
        .filter(|it| it.change.outcome == Outcome::Unknown);
    // Only a cluster's next update is previewed.
    let has_other_changes = |it: &Forecast| it.has_moved || it.steps.len() > 1;
    let first_unknown = (unknown.filter_map(|it| it.members.first().copied()))
        .chain(forecasts.iter().position(has_other_changes))
        .map(|it| forecasts[it].wave_index)
        .min();
    let of_group = |group: &Group| {
        let first = (group.members.first()).filter(|_| group.change.does_something())?;
        Some(match forecasts[*first].wave_index {
            0 => Coverage::Canary,
            wave if first_unknown.is_some_and(|it| it < wave) => Coverage::Unknown,
            _ => Coverage::Uncovered,
        })
    };
    groups.iter().map(of_group).collect()
}
