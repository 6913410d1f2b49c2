//! Caches of watched objects. They may be stale, so no deletion relies on them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::watch::events;
use crate::key::Key;

/// What the controllers need to know of each object of a kind.
pub struct Store<T> {
    objects: RwLock<BTreeMap<Key, Arc<T>>>,
    synced: watch::Sender<bool>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self {
            objects: RwLock::default(),
            synced: watch::Sender::new(false),
        }
    }
}

/// A store of one listing, which no watch keeps current.
impl<T> FromIterator<(Key, T)> for Store<T> {
    fn from_iter<I: IntoIterator<Item = (Key, T)>>(objects: I) -> Self {
        let objects = objects.into_iter().map(|(key, it)| (key, Arc::new(it)));
        Self {
            objects: RwLock::new(objects.collect()),
            synced: watch::Sender::new(true),
        }
    }
}

impl<T> Store<T> {
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.objects.read().get(key).cloned()
    }

    pub fn filter(&self, wanted: impl Fn(&Key, &T) -> bool) -> Vec<(Key, Arc<T>)> {
        let objects = self.objects.read();
        let found = objects.iter().filter(|(key, object)| wanted(key, object));
        found
            .map(|(key, object)| (key.clone(), object.clone()))
            .collect()
    }

    pub fn count(&self) -> usize {
        self.objects.read().len()
    }

    pub fn any(&self, wanted: impl Fn(&T) -> bool) -> bool {
        self.objects.read().values().any(|it| wanted(it))
    }

    pub fn keys(&self, wanted: impl Fn(&Key, &T) -> bool) -> Vec<Key> {
        self.filter(wanted)
            .into_iter()
            .map(|(key, _)| key)
            .collect()
    }

    pub async fn synced(&self) {
        // The sender is a field of `self`, so it cannot go away.
        let _ = self.synced.subscribe().wait_for(|synced| *synced).await;
    }

    /// Declares the store complete although nothing was listed, because the kind is not installed.
    pub fn mark_synced(&self) {
        self.synced.send_replace(true);
    }

    /// Keeps the store current for ever, and calls `changed` with each object's old and new view.
    /// An object that `view` cannot read counts as absent, and holds up no other.
    pub async fn follow<K>(
        &self,
        api: Api<K>,
        config: watcher::Config,
        view: impl Fn(K) -> Option<T>,
        changed: impl Fn(&Key, Option<&T>, Option<&T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let put = |key: Key, new: Option<T>| {
            let new = new.map(Arc::new);
            let old = match new.clone() {
                Some(new) => self.objects.write().insert(key.clone(), new),
                None => self.objects.write().remove(&key),
            };
            changed(&key, old.as_deref(), new.as_deref());
        };
        let mut unlisted = BTreeSet::new();
        events(api, config, |event| match event {
            Event::Init => unlisted = self.objects.read().keys().cloned().collect(),
            Event::InitApply(object) | Event::Apply(object) => {
                let key = Key::of(object.meta());
                unlisted.remove(&key);
                put(key, view(object));
            }
            Event::Delete(object) => put(Key::of(object.meta()), None),
            Event::InitDone => {
                for key in std::mem::take(&mut unlisted) {
                    put(key, None);
                }
                self.mark_synced();
            }
        })
        .await;
    }
}
