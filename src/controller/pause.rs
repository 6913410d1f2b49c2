//! What pauses one of our objects. `clusterctl move` pauses only Clusters and ClusterClasses.

use kube::ResourceExt;
use serde_json::Value as Json;

use crate::capi::annotation::{DELETE_FOR_MOVE, PAUSED};
use crate::capi::has_annotation;
use crate::problem::Problem;
use crate::reason::Reason;

/// Why the object's own annotations pause it, if they do.
pub fn by_annotation(object: &impl ResourceExt) -> Option<Problem> {
    let has = |name| object.annotations().contains_key(name);
    if has(PAUSED) {
        let message = format!("the annotation {PAUSED} is set; remove it to go on");
        Some(Problem::wait(Reason::PausedAnnotation, message))
    } else if has(DELETE_FOR_MOVE) {
        let message = format!(
            "clusterctl move is deleting it here; if it is to stay, remove the annotation {DELETE_FOR_MOVE}"
        );
        Some(Problem::wait(Reason::DeletedForMove, message))
    } else {
        None
    }
}

/// Why a ClusterClass pauses what it belongs to, if it does.
pub fn by_class(class: &Json) -> Option<Problem> {
    let name = class["metadata"]["name"].as_str().unwrap_or_default();
    let message = format!(
        "ClusterClass {name} is paused, as during clusterctl move; finish the move, or remove its annotation {PAUSED}"
    );
    let is_paused = has_annotation(class, PAUSED) || has_annotation(class, DELETE_FOR_MOVE);
    is_paused.then(|| Problem::wait(Reason::ClassPaused, message))
}
