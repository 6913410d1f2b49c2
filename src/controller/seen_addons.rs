//! Which Clusters have had a ClusterAddon, so that a replacement can be told from a first one.
//!
//! A reconcile's own memory would not do: a suspended ClusterAddon has none.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::key::Key;

/// For each ClusterAddon the UID of its Cluster, where that is known.
#[derive(Default)]
pub struct SeenAddons(Mutex<BTreeMap<Key, Option<String>>>);

impl SeenAddons {
    pub fn note(&self, addon: &Key, cluster_uid: Option<String>) {
        self.0.lock().insert(addon.clone(), cluster_uid);
    }

    /// Notes a ClusterAddon that may have been deleted while no operator was watching.
    pub fn suspect(&self, addon: Key) {
        self.0.lock().entry(addon).or_default();
    }

    pub fn forget(&self, addon: &Key) {
        self.0.lock().remove(addon);
    }

    /// Whether the Cluster with this UID may have had the ClusterAddon before.
    pub fn has(&self, addon: &Key, cluster_uid: &str) -> bool {
        let seen = self.0.lock();
        (seen.get(addon)).is_some_and(|uid| uid.as_deref().is_none_or(|it| it == cluster_uid))
    }
}
