//! The differences between two versions of an object.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::path::{FieldPath, Segment, names};

/// The object without its status and the server's bookkeeping. A digest of the result is stored, so
/// changing what is left out needs a migration.
pub fn content(mut object: Json) -> Json {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Json::Object(metadata)) = object.get_mut("metadata") {
        for field in [
            "managedFields",
            "resourceVersion",
            "generation",
            "uid",
            "creationTimestamp",
        ] {
            metadata.remove(field);
        }
        // The server counts a DaemonSet's templates here.
        if let Some(Json::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("deprecated.daemonset.template.generation");
        }
        metadata.retain(|_, value| value.as_object().is_none_or(|map| !map.is_empty()));
    }
    object
}

/// The fields that have another value in `new`, or are in only one of the two.
pub fn differences(old: &Json, new: &Json) -> Vec<FieldPath> {
    let mut found = Vec::new();
    collect(Some(old), Some(new), &mut FieldPath::default(), &mut found);
    found
}

fn collect(
    old: Option<&Json>,
    new: Option<&Json>,
    path: &mut FieldPath,
    found: &mut Vec<FieldPath>,
) {
    let parts = match (old, new) {
        _ if old == new => return,
        (Some(Json::Object(old)), Some(Json::Object(new))) => {
            let added = new.keys().filter(|key| !old.contains_key(*key));
            let part = |key: &String| (Segment::Key(key.clone()), old.get(key), new.get(key));
            Some(old.keys().chain(added).map(part).collect())
        }
        (Some(Json::Array(old)), Some(Json::Array(new))) => pair_items(old, new),
        _ => None,
    };
    let Some(parts) = parts else {
        return found.push(path.clone());
    };
    for (step, old, new) in parts {
        path.within(step, |path| collect(old, new, path, found));
    }
}

type Pair<'a> = (Segment, Option<&'a Json>, Option<&'a Json>);

/// Pairs the items of two lists. None if the lists can only be compared as single values, as when
/// their order differs.
fn pair_items<'a>(old: &'a [Json], new: &'a [Json]) -> Option<Vec<Pair<'a>>> {
    let (Some(old_names), Some(new_names)) = (names(old), names(new)) else {
        let pairs = old.iter().zip(new).enumerate();
        let pairs = pairs.map(|(index, (old, new))| (Segment::Index(index), Some(old), Some(new)));
        return (old.len() == new.len()).then(|| pairs.collect());
    };
    let mut unpaired: BTreeMap<_, _> = new_names.into_iter().zip(0..).collect();
    let partners: Vec<Option<usize>> = (old_names.iter())
        .map(|name| unpaired.remove(name))
        .collect();
    let paired = (Segment::to_items(old).into_iter().zip(old).zip(&partners))
        .map(|((step, old), partner)| (step, Some(old), partner.map(|index| &new[index])));
    let added = (unpaired.into_iter())
        .map(|(name, index)| (Segment::Named(index, name.into()), None, Some(&new[index])));
    (partners.iter().flatten().is_sorted()).then(|| paired.chain(added).collect())
}

/// The JSON merge patch that turns `old` into `new`, unless they are equal.
pub fn merge_patch(old: &Json, new: &Json) -> Option<Json> {
    let (Json::Object(old), Json::Object(new)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let removed = (old.keys())
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Json::Null));
    let changed = new.iter().filter_map(|(key, value)| {
        let old = old.get(key).unwrap_or(&Json::Null);
        Some((key.clone(), merge_patch(old, value)?))
    });
    let patch: Map<_, _> = removed.chain(changed).collect();
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn differences_are_named_by_their_fields() {
        let named = |names: &[&str]| names.iter().map(|name| json!({"name": name})).collect();
        let old = json!({
            "a": {"same": 1, "gone": 1}, "list": [{"b": 1}], "short": [1],
            "env": Json::Array(named(&["x", "y"])), "order": Json::Array(named(&["x", "y"])),
        });
        let new = json!({
            "a": {"same": 1, "new": 1}, "list": [{"b": 2}], "short": [],
            "env": Json::Array(named(&["w", "x", "y"])), "order": Json::Array(named(&["y", "x"])),
        });
        let found = differences(&old, &new);
        assert_eq!(
            found.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["a.gone", "a.new", "env[0]", "list[0].b", "order", "short"]
        );
    }

    #[test]
    fn a_merge_patch_holds_only_the_difference() {
        let old = json!({"same": 1, "gone": 2, "map": {"same": 1, "gone": 2}, "list": [1]});
        let new = json!({"same": 1, "map": {"same": 1}, "list": [1, 2], "new": {}});
        let patch = json!({"gone": null, "map": {"gone": null}, "list": [1, 2], "new": {}});
        assert_eq!(merge_patch(&old, &new), Some(patch));
        assert_eq!(merge_patch(&new, &new), None);
    }
}
