//! Who has set which fields of a live object.

use serde_json::Value as Json;

use super::diff::content;
use super::path::FieldPath;
use super::set::FieldSet;
use crate::cluster::FIELD_MANAGER;

/// An object's `metadata.managedFields`.
pub struct Ownership<'a> {
    pub(super) live: &'a Json,
    /// Ours through server-side apply, which removes them once they are left out.
    pub(super) applied: FieldSet,
    /// Ours through any kind of write.
    pub(super) ours: FieldSet,
    pub(super) theirs: FieldSet,
    /// Set through a subresource, as an autoscaler sets `spec.replicas`.
    pub(super) scaled: FieldSet,
    pub(super) all: FieldSet,
    others: Vec<(&'a str, FieldSet)>,
}

impl<'a> Ownership<'a> {
    /// Reads it from the object.
    pub fn of(live: &'a Json) -> Self {
        let [mut applied, mut ours, mut theirs, mut scaled] = Default::default();
        let mut others = Vec::new();
        let entries = live["metadata"]["managedFields"].as_array();
        for entry in entries.into_iter().flatten() {
            let fields = FieldSet::parse(&entry["fieldsV1"]);
            let manager = entry["manager"].as_str().unwrap_or_default();
            let (all, some, is_among_them): (&mut FieldSet, &mut FieldSet, _) = match manager {
                FIELD_MANAGER => (&mut ours, &mut applied, entry["operation"] == "Apply"),
                _ => (&mut theirs, &mut scaled, entry["subresource"].is_string()),
            };
            all.extend(&fields);
            if is_among_them {
                some.extend(&fields);
            }
            others.extend((manager != FIELD_MANAGER).then_some((manager, fields)));
        }
        let mut all = ours.clone();
        all.extend(&theirs);
        Self {
            live,
            applied,
            ours,
            theirs,
            scaled,
            all,
            others,
        }
    }

    /// Whether the server lists any field as ours. A restore may have dropped the list.
    pub fn is_tracked(&self) -> bool {
        !self.ours.is_leaf()
    }

    /// Whether another manager has set anything but the status.
    pub fn is_shared(&self) -> bool {
        let entries = self.live["metadata"]["managedFields"].as_array();
        (entries.into_iter().flatten())
            .any(|entry| entry["manager"] != FIELD_MANAGER && entry["subresource"] != "status")
    }

    /// The path to each value that a write could replace.
    pub fn values(&self) -> Vec<FieldPath> {
        let (object, mut found) = (content(self.live.clone()), Vec::new());
        (self.fields_set_by(&object)).collect_values(
            &object,
            &mut FieldPath::default(),
            &mut found,
        );
        found.retain(|path| {
            let is_free = ["labels", "annotations", "ownerReferences"]
                .iter()
                .any(|key| path.is_under(&["metadata", key]));
            is_free
                || !["apiVersion", "kind", "metadata"]
                    .iter()
                    .any(|key| path.is_under(&[key]))
        });
        found
    }

    /// Whether we have set the field's value, or a part of it.
    pub fn is_ours(&self, path: &FieldPath) -> bool {
        self.ours.at(path, self.live, &self.all).is_some()
    }

    /// Whether the parts of the field have owners of their own.
    pub fn is_granular(&self, path: &FieldPath) -> bool {
        (self.all.at(path, self.live, &self.all)).is_some_and(|set| !set.is_leaf())
    }

    /// Another manager that has set the field. Whoever removes a field leaves no trace.
    pub fn manager_of(&self, path: &FieldPath) -> Option<&'a str> {
        let mut others = self.others.iter().rev();
        let found = others.find(|(_, set)| set.at(path, self.live, &self.all).is_some());
        found.map(|(manager, _)| *manager)
    }

    /// The fields that a manifest sets in this object.
    pub fn fields_set_by(&self, manifest: &Json) -> FieldSet {
        let all = Some(&self.all).filter(|all| !all.is_leaf());
        FieldSet::of(manifest, self.live, all)
    }
}
