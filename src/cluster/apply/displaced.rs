//! Records the values of other field managers that our writes replace, and restores them. Nothing
//! here does I/O.
//!
//! They are stored for a borrowed object, and for our own object when a trial changes it. A value
//! is restored once the chart no longer sets its field.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::FieldPath;
use crate::cluster::diff::fields::Ownership;

/// A field that someone else had set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Displaced {
    path: FieldPath,
    /// The value to restore. None once it is restored. The record then only keeps the field from
    /// being removed, although the server lists it as ours or as unowned.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Json>,
    /// Who had set it. None for what the server has filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    manager: Option<String>,
}

impl Displaced {
    /// Whether its value has yet to be put back.
    pub fn is_owed(&self) -> bool {
        self.value.is_some()
    }

    pub fn manager(&self) -> Option<&str> {
        self.manager.as_deref()
    }
}

/// What a write is about to do to one field of the live object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The field is ours, or nothing needs to be known of it.
    Irrelevant,
    /// It is someone else's, and this write or a later one may replace it.
    Displaced,
    /// It stays, and has no manager that would keep a later write from removing it.
    Unmanaged,
}

/// Records the live fields that `fate` selects. `fate` gets each field's path, its other manager,
/// and whether it is already recorded.
pub fn record(
    fields: &mut Vec<Displaced>,
    live: &Json,
    ownership: &Ownership,
    fate: impl Fn(&FieldPath, Option<&str>, bool) -> Fate,
) {
    for path in ownership.values() {
        let manager = ownership.manager_of(&path);
        let known = fields.iter().position(|it| it.path.overlaps(&path));
        // A new value from its earlier manager replaces the stored one. Anyone else's is drift.
        let is_theirs = |it: &Displaced| {
            it.path == path && (!it.is_owed() || (manager.is_some() && manager == it.manager()))
        };
        if known.is_some_and(|index| !is_theirs(&fields[index])) {
            continue;
        }
        let value = match fate(&path, manager, known.is_some()) {
            Fate::Displaced => path.get(live).cloned(),
            Fate::Unmanaged if known.is_none() => None,
            Fate::Unmanaged | Fate::Irrelevant => continue,
        };
        let manager = manager.map(Into::into);
        let field = Displaced {
            path,
            value,
            manager,
        };
        match known {
            Some(index) => fields[index] = field,
            None => fields.push(field),
        }
    }
    // A list item comes back before its other fields do.
    fields.sort_by_key(|it| (it.path.depth(), !it.path.is_item_key()));
}

/// The fields that a merge of `rendered` must not remove from the live object.
pub fn spared(fields: &[Displaced], rendered: &Json, live: &Json) -> Vec<FieldPath> {
    let unrendered = fields.iter().filter(|it| it.path.get(rendered).is_none());
    unrendered
        .filter_map(|it| it.path.within_object(live))
        .collect()
}

/// Gives `object` the owed values of the fields that `is_free` picks. Returns whether that has changed it.
pub fn put_back(
    fields: &[Displaced],
    object: &mut Json,
    is_free: impl Fn(&FieldPath) -> bool,
) -> bool {
    let mut has_changed = false;
    for Displaced { path, value, .. } in fields {
        if let Some(value) = value.as_ref().filter(|it| path.get(object) != Some(it))
            && is_free(path)
        {
            has_changed |= path.put(object, value);
        }
    }
    has_changed
}

/// Undoes what our writes have done to the order of lists, which counts for init containers and variables.
pub fn restore_order(fields: &[Displaced], object: &mut Json) {
    for field in fields
        .iter()
        .filter(|it| it.is_owed() && it.path.is_item_key())
    {
        field.path.restore_item_position(object);
    }
}

/// The records to keep after a write. `is_theirs` says whether the write left a field to its owner,
/// given whether its value still had to be restored.
pub fn after_write(
    fields: &[Displaced],
    result: &Json,
    is_theirs: impl Fn(&FieldPath, bool) -> bool,
) -> Vec<Displaced> {
    let rest = |field: &Displaced| {
        let is_back = is_theirs(&field.path, field.is_owed()) && field.path.get(result).is_some();
        let value = field.value.clone().filter(|_| !is_back);
        (is_back || value.is_some()).then(|| Displaced {
            value,
            ..field.clone()
        })
    };
    fields.iter().filter_map(rest).collect()
}
