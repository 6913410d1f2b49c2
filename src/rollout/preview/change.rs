//! What an update does to one cluster, in a form that can be compared with another cluster's.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;

use super::own_names::OwnNames;
use crate::addon::{FieldChange, ObjectChange};
use crate::class::Replacement;
use crate::digest::digest;
use crate::text::shorten;

/// What is kept of one object's change. A digest stands for the rest, so that it still tells changes apart.
const MAX_FIELDS: usize = 40;
const MAX_TEXT_BYTES: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Change {
    pub outcome: Outcome,
    /// Why the cluster is refused, skipped or unknown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// The Kubernetes version that it gets, if that is a new one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<String>,
    pub machines: BTreeSet<MachineChange>,
    pub objects: Vec<ObjectChange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The preflight would stop the update.
    Refused,
    /// The settings are invalid, or a chart does not render for the cluster as it is now.
    Unrendered,
    #[default]
    Changes,
    /// Something in the cluster keeps its machines from being replaced now, or it lacks a Secret.
    Skipped,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum MachineChange {
    ReplacesControlPlane,
    ReplacesWorkers,
    MayReplaceControlPlane,
    MayReplaceWorkers,
}

impl Change {
    /// `replacement` is None if the classes could not be compared.
    pub fn new(
        objects: Vec<ObjectChange>,
        replacement: Option<&Replacement>,
        kubernetes: Option<String>,
    ) -> Self {
        use MachineChange::{
            MayReplaceControlPlane, MayReplaceWorkers, ReplacesControlPlane, ReplacesWorkers,
        };
        let machines = match replacement {
            Some(Replacement { surely, perhaps }) => {
                let surely = (surely.iter()).map(|it| {
                    if it.is_control_plane {
                        ReplacesControlPlane
                    } else {
                        ReplacesWorkers
                    }
                });
                let perhaps = (perhaps.iter()).map(|it| {
                    if it.is_control_plane {
                        MayReplaceControlPlane
                    } else {
                        MayReplaceWorkers
                    }
                });
                surely.chain(perhaps).collect()
            }
            None => [MayReplaceControlPlane, MayReplaceWorkers].into(),
        };
        Self {
            kubernetes,
            machines,
            objects,
            ..Self::default()
        }
    }

    /// That of a cluster which is refused, skipped or unknown.
    pub fn none(outcome: Outcome, cause: impl Display) -> Self {
        Self {
            outcome,
            cause: cause.to_string(),
            ..Self::default()
        }
    }

    pub fn does_something(&self) -> bool {
        !(self.objects.is_empty() && self.machines.is_empty())
    }

    /// The change, and its twin with placeholders. Both are cut to size.
    pub(super) fn with_masked(self, own_names: &OwnNames) -> (Self, Self) {
        let mut masked = self.clone();
        masked.texts_mut().for_each(|it| *it = own_names.mask(it));
        (self.cut(), masked.cut())
    }

    fn cut(mut self) -> Self {
        for ObjectChange { fields, .. } in &mut self.objects {
            if fields.len() > MAX_FIELDS {
                let rest = fields.split_off(MAX_FIELDS);
                fields.push(FieldChange {
                    is_added: true,
                    path: format!("and {} more lines", rest.len()),
                    value: fingerprint(&rest),
                });
                fields.shrink_to_fit();
            }
            let texts = fields
                .iter_mut()
                .flat_map(|it| [&mut it.path, &mut it.value]);
            for text in texts.filter(|it| it.len() > MAX_TEXT_BYTES) {
                *text = format!("{} {}", shorten(text, MAX_TEXT_BYTES), fingerprint(text));
            }
        }
        self
    }

    /// Whether the two are alike in all but their texts and what they do to each object.
    pub(super) fn has_outline_of(&self, other: &Self) -> bool {
        fn outline(change: &Change) -> impl PartialEq {
            (
                change.outcome,
                &change.kubernetes,
                &change.machines,
                change.objects.len(),
            )
        }
        outline(self) == outline(other)
    }

    /// Every text in which a cluster's own names may stand.
    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.cause]
            .into_iter()
            .chain(self.objects.iter().flat_map(ObjectChange::texts))
    }

    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.cause]
            .into_iter()
            .chain(self.objects.iter_mut().flat_map(ObjectChange::texts_mut))
    }
}

impl Outcome {
    /// Whether the update would fail.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Refused | Self::Unrendered)
    }
}

fn fingerprint(value: &impl Serialize) -> String {
    format!("(digest {})", &digest(value)[..8])
}
