//! What an update does to one cluster, in a form that can be compared with another cluster's.

use std::collections::BTreeSet;

use serde::Serialize;

use super::own_names::OwnNames;
use crate::addon::{FieldChange, ObjectChange, Prediction};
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
    pub hooks: Vec<String>,
    pub objects: Vec<ObjectChange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The preflight would stop the update.
    Refused,
    #[default]
    Changes,
    /// Something in the cluster keeps its machines from being replaced now.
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
        prediction: Prediction,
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
            hooks: prediction.hooks,
            objects: prediction.objects,
            ..Self::default()
        }
    }

    /// That of a cluster which is refused, skipped or unknown.
    pub fn none(outcome: Outcome, cause: impl ToString) -> Self {
        Self {
            outcome,
            cause: cause.to_string(),
            ..Self::default()
        }
    }

    pub fn does_something(&self) -> bool {
        !(self.objects.is_empty() && self.machines.is_empty() && self.hooks.is_empty())
    }

    /// The change, and its twin with placeholders. Both are cut to size, and in an order that no own name decides.
    pub(super) fn with_masked(mut self, own_names: &OwnNames) -> (Self, Self) {
        self.objects
            .sort_by_cached_key(|it| own_names.mask(&it.id.to_string()));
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

    /// Whether the two differ in nothing but their [texts](Self::texts).
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        fn shape(change: &Change) -> impl PartialEq {
            let counts = (change.hooks.len(), change.objects.len());
            (change.outcome, &change.kubernetes, &change.machines, counts)
        }
        let is_alike = |(own, other): (&ObjectChange, &ObjectChange)| {
            (own.action, own.restarts, &own.id.group, &own.id.kind)
                == (
                    other.action,
                    other.restarts,
                    &other.id.group,
                    &other.id.kind,
                )
                && own.id.namespace.is_some() == other.id.namespace.is_some()
                && (own.fields.iter().map(|it| it.is_added))
                    .eq(other.fields.iter().map(|it| it.is_added))
        };
        shape(self) == shape(other) && self.objects.iter().zip(&other.objects).all(is_alike)
    }

    /// Every text in which a cluster's own names may stand.
    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        let of_objects = self.objects.iter().flat_map(|it| {
            let fields = it.fields.iter().flat_map(|it| [&it.path, &it.value]);
            it.id.namespace.iter().chain([&it.id.name]).chain(fields)
        });
        [&self.cause]
            .into_iter()
            .chain(&self.hooks)
            .chain(of_objects)
    }

    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let of_objects = self.objects.iter_mut().flat_map(|it| {
            let fields = it
                .fields
                .iter_mut()
                .flat_map(|it| [&mut it.path, &mut it.value]);
            it.id
                .namespace
                .iter_mut()
                .chain([&mut it.id.name])
                .chain(fields)
        });
        [&mut self.cause]
            .into_iter()
            .chain(&mut self.hooks)
            .chain(of_objects)
    }
}

fn fingerprint(value: &impl Serialize) -> String {
    format!("(digest {})", &digest(value)[..8])
}
