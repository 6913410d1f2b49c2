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
    /// The rollout's first wave with clusters has this change.
    Canary,
    /// No cluster of an earlier wave has it.
    Uncovered,
    /// One of an earlier wave may have it: it has moved already, or its change is not known.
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
        let (change, masked) = change.with_masked(&own_names);
        let found = (self.0.iter_mut()).position(|it| it.admit(&change, &masked));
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
    fn admit(&mut self, change: &Change, masked: &Change) -> bool {
        let is_equal = self.change.has_shape_of(change)
            && (self.change.texts().zip(change.texts()))
                .zip(self.masked.texts().zip(masked.texts()))
                .all(|((own, other), (own_masked, other_masked))| {
                    own == other || own_masked == other_masked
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

/// The coverage of each group that changes something. The forecasts are in the order of the waves.
pub fn coverage(groups: &[Group], forecasts: &[Forecast]) -> Vec<Option<Coverage>> {
    let unknown = groups
        .iter()
        .filter(|it| it.change.outcome == Outcome::Unknown);
    let first_unknown = (unknown.filter_map(|it| it.members.first().copied()))
        .chain(forecasts.iter().position(|it| it.has_moved))
        .min();
    let of_group = |group: &Group| {
        let first = group
            .members
            .first()
            .filter(|_| group.change.does_something())?;
        let wave = &forecasts[*first].wave;
        let earlier = forecasts.iter().take_while(|it| it.wave != *wave).count();
        Some(match first_unknown {
            _ if earlier == 0 => Coverage::Canary,
            Some(unknown) if unknown < earlier => Coverage::Unknown,
            _ => Coverage::Uncovered,
        })
    };
    groups.iter().map(of_group).collect()
}
