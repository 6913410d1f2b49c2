//! What an adoption must not do: change a key, or delete a workload or a Secret.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::objects::ReleaseObjects;
use crate::addon::State;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::Rendered;
use crate::cluster::{self, LiveObjects, ObjectId};

/// The keys of live Secrets that the render would change or remove, each in words. Generated values
/// do not count: they are kept, or are certificates that are due.
pub fn changed_keys(
    rendered: &Rendered,
    occasion: &str,
    live: &LiveObjects,
    policy: DriftPolicy,
    state: &State,
) -> Vec<String> {
    let objects = rendered.resolved.objects.iter();
    let mut secrets: Vec<_> = objects
        .filter(|it| it.id.is("", "Secret"))
        .cloned()
        .collect();
    (state.inherited.clone()).lay_over(secrets.iter_mut().collect(), occasion, Timestamp::now());
    let mut changed = Vec::new();
    for secret in secrets {
        let id = secret.id.clone();
        let Some(live) = live.get(&id).filter(|_| live.is_pretended(&id)) else {
            continue;
        };
        let merged = policy.target(secret, state).request(Some(live)).merged;
        let after = merged.map(|it| it.object).unwrap_or_default();
        let is_generated = |key: &str| {
            let mut landings = rendered.generated.landings_in(&id);
            landings.any(|it| it.rsplit('/').next() == Some(key))
        };
        let keys = live["data"].as_object().into_iter().flatten();
        let keys = keys.filter(|(key, value)| after["data"][key] != **value && !is_generated(key));
        changed.extend(keys.map(|(key, _)| format!("change the key {key} of {id}")));
    }
    changed
}

/// The workloads and Secrets that would be pruned because no chart renders them, each in words.
pub fn deletions(
    leftovers: &BTreeSet<ObjectId>,
    objects: &ReleaseObjects,
) -> impl Iterator<Item = String> {
    let is_lost = |id: &&ObjectId| {
        let is_hook = objects
            .taken
            .get(id)
            .is_some_and(|(_, entry)| entry.is_hook);
        let is_protected = objects
            .live
            .get(id)
            .is_some_and(|it| cluster::is_protected(id, it));
        (id.keeps_pods_running() || id.is("", "Secret")) && !is_hook && !is_protected
    };
    leftovers
        .iter()
        .filter(is_lost)
        .map(|id| format!("delete {id}"))
}
