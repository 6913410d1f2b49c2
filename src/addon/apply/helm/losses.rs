//! What an adoption must not do: change a key, or delete a workload for want of a value.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::addon::State;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::Rendered;
use crate::cluster::{LiveObjects, ObjectId};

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

/// The workloads and Secrets among the objects that no chart renders, each in words.
pub fn deletions(leftovers: &BTreeSet<ObjectId>) -> impl Iterator<Item = String> {
    let needed = (leftovers.iter()).filter(|id| id.keeps_pods_running() || id.is("", "Secret"));
    needed.map(|id| format!("delete {id}"))
}
