//! Applies the drift mode and the ignore rules to one object.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::addon::State;
use crate::api::{ClusterAddonSpec, DriftMode};
use crate::cluster::{Desired, ObjectId, OnDrift, Target};
use crate::helm::Helm;
use crate::release::IgnoreRule;
use crate::tailor::EffectiveSettings;

#[derive(Clone, Copy, Default)]
pub struct DriftPolicy<'a> {
    pub mode: DriftMode,
    pub ignore: &'a [IgnoreRule],
    pub helm: Helm,
}

impl<'a> DriftPolicy<'a> {
    pub fn of(spec: &ClusterAddonSpec, effective: &'a EffectiveSettings) -> Self {
        Self {
            mode: spec.drift.as_ref().map(|it| it.mode).unwrap_or_default(),
            ignore: &effective.ignore,
            helm: effective.helm,
        }
    }

    pub fn on_drift(self) -> OnDrift {
        match self.mode {
            DriftMode::Repair => OnDrift::Repair,
            DriftMode::Report | DriftMode::Off => OnDrift::Report,
        }
    }

    /// Whether neither the drift nor the health of the object counts.
    pub fn ignores(self, id: &ObjectId) -> bool {
        self.rules_for(id).any(|rule| rule.paths.is_empty())
    }

    pub fn ignores_fields_of(self, id: &ObjectId) -> bool {
        self.rules_for(id).any(|rule| !rule.paths.is_empty())
    }

    /// The object as a target whose ignored fields keep their live values.
    pub fn target(self, object: Desired, state: &State) -> Target {
        let paths = self.rules_for(&object.id).flat_map(|rule| &rule.paths);
        let paths: Vec<_> = paths.map(String::as_str).collect();
        let mut target = Target::new(object, &state.inventory).ignoring(&paths);
        (target.helm, target.respects_owners) = (self.helm, true);
        target.undo = state.undo_of(&target.object.id, Timestamp::now());
        target
    }

    /// The ignored paths at which one of the objects has a field.
    pub fn paths_in_use(self, objects: &[Desired]) -> BTreeSet<String> {
        let in_use = objects.iter().flat_map(|object| {
            let paths = self.rules_for(&object.id).flat_map(|rule| &rule.paths);
            paths.filter(|path| object.body.pointer(path).is_some())
        });
        in_use.cloned().collect()
    }

    fn rules_for(self, id: &ObjectId) -> impl Iterator<Item = &'a IgnoreRule> {
        self.ignore.iter().filter(move |rule| matches(rule, id))
    }
}

pub fn matches(rule: &IgnoreRule, id: &ObjectId) -> bool {
    let namespace = id.namespace.as_deref().unwrap_or_default();
    [
        (&rule.group, &*id.group),
        (&rule.kind, &id.kind),
        (&rule.namespace, namespace),
        (&rule.name, &id.name),
    ]
    .into_iter()
    .all(|(wanted, found)| wanted.as_deref().is_none_or(|wanted| wanted == found))
}
