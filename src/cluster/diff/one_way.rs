//! Describes the changes that a revert cannot fully undo. Nothing here does I/O.

use serde_json::Value as Json;

use super::crd_schema::widen;
use crate::cluster::ObjectId;
use crate::cluster::object::owner::has_keep_policy;
use crate::text::enumerate;

/// What a revert would do about the change from `before` to `after`, in words that follow the object's name.
pub fn one_way_change(id: &ObjectId, before: Option<&Json>, after: &Json) -> Option<String> {
    let Some(before) = before else {
        let stays = id.holds_other_data() || (has_keep_policy(after) && !id.can_refuse_writes());
        return stays.then(|| "is new, and a revert does not delete it".into());
    };
    let changes = |pointer: &str| before.pointer(pointer) != after.pointer(pointer);
    let is_dropped = |type_: &str| before["spec"]["type"] == type_ && changes("/spec/type");
    match (id.group.as_str(), id.kind.as_str()) {
        _ if id.is_crd() => {
            let added = enumerate(widen(&mut before.clone(), after, &|_| true), ", ");
            (!added.is_empty()).then(|| format!("gets the {added}, which a revert keeps"))
        }
        ("", "PersistentVolumeClaim" | "PersistentVolume") if changes("/spec") => {
            Some("changes its spec, and a revert cannot shrink or unbind a volume".into())
        }
        ("", "ConfigMap" | "Secret") if after["immutable"] == true && changes("/immutable") => {
            Some("becomes immutable, so a revert deletes and creates it".into())
        }
        ("", "Service") if is_dropped("LoadBalancer") => {
            Some("gives up its load balancer, and a revert may get another address".into())
        }
        _ => None,
    }
}
