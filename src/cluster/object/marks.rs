//! The label, annotation and field managers that mark an object as ours.
//!
//! They are stored on live objects, so changing any of them needs a migration.

use serde_json::Value as Json;

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "clusterstack";

/// The label, and its value, that marks an object as applied by this operator or the Go operator.
pub const OWNED_LABEL: (&str, &str) = ("clusterstack.x-k8s.io/instance", "owned");

/// The field manager of the Go operator, which applies.
pub const PREDECESSOR: &str = "kubectl";
/// The annotation that keeps a borrowed object from being deleted even if the state is lost.
pub const BORROWED: &str = "clusterstack.x-k8s.io/borrowed";

/// Takes that label off an object or a pod template, with the maps that held nothing else.
pub fn remove_label(object: &mut Json) {
    for (pointer, key) in [
        ("/metadata/labels", OWNED_LABEL.0),
        ("/metadata", "labels"),
        ("", "metadata"),
    ] {
        if let Some(Json::Object(map)) = object.pointer_mut(pointer) {
            map.retain(|name, it| name != key || it.as_object().is_some_and(|it| !it.is_empty()));
        }
    }
}

/// Whether the object carries that label.
pub fn has_our_label(object: &Json) -> bool {
    object["metadata"]["labels"][OWNED_LABEL.0] == OWNED_LABEL.1
}
