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

/// Takes that label off an object or a pod template. Returns whether it had the label.
pub fn remove_label(object: &mut Json) -> bool {
    let Some(Json::Object(metadata)) = object.get_mut("metadata") else {
        return false;
    };
    let labels = metadata.get_mut("labels").and_then(Json::as_object_mut);
    let had_it = labels.is_some_and(|it| it.remove(OWNED_LABEL.0).is_some());
    metadata.retain(|key, it| key != "labels" || it.as_object().is_none_or(|it| !it.is_empty()));
    had_it
}

/// Whether the object carries that label.
pub fn has_our_label(object: &Json) -> bool {
    object["metadata"]["labels"][OWNED_LABEL.0] == OWNED_LABEL.1
}
