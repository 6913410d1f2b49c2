//! Watches the objects that reconciles have read, of any kind.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Cause;
use super::watch::{api, events};
use crate::cluster::Kind;
use crate::key::Key;
use crate::management::{Management, Reader, Track};

/// How long a watch keeps running after nothing needs it.
const LINGER: Duration = Duration::from_mins(10);

/// An object of ours that depends on others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dependent {
    pub kind: &'static str,
    pub key: Key,
}

/// Notes the reads of one reconcile.
pub struct Tracker<'a> {
    index: &'a DependencyIndex,
    dependent: Dependent,
}

impl Track for Tracker<'_> {
    fn depends_on(&self, kind: &Kind, key: Key) {
        self.index.note(&self.dependent, kind, key);
    }
}

impl Tracker<'_> {
    pub fn reader<'a>(&'a self, management: &'a Management) -> Reader<'a> {
        Reader {
            management,
            tracker: Some(self),
        }
    }
}

/// Records which reconcile has read which object. The first read of a kind starts a metadata-only
/// watch.
#[derive(Default)]
pub struct DependencyIndex {
    table: Mutex<Table>,
    new_kind: Notify,
}

#[derive(Default)]
struct Table {
    readers: HashMap<Kind, HashMap<Key, HashSet<Dependent>>>,
    read: HashMap<Dependent, Vec<(Kind, Key)>>,
    unwatched: Vec<Kind>,
}

impl DependencyIndex {
    /// Asks for a reconcile of `dependent` when the object changes. Call it before reading the object.
    fn note(&self, dependent: &Dependent, kind: &Kind, key: Key) {
        let table = &mut *self.table.lock();
        let objects = table.readers.entry(kind.clone()).or_insert_with(|| {
            table.unwatched.push(kind.clone());
            self.new_kind.notify_one();
            HashMap::new()
        });
        if objects
            .entry(key.clone())
            .or_default()
            .insert(dependent.clone())
        {
            table
                .read
                .entry(dependent.clone())
                .or_default()
                .push((kind.clone(), key));
        }
    }

    /// Starts a reconcile, which notes anew what it reads.
    pub fn track(&self, kind: &'static str, key: &Key) -> Tracker<'_> {
        let dependent = Dependent {
            kind,
            key: key.clone(),
        };
        self.forget(&dependent);
        Tracker {
            index: self,
            dependent,
        }
    }

    fn forget(&self, dependent: &Dependent) {
        let table = &mut *self.table.lock();
        for (kind, key) in table.read.remove(dependent).unwrap_or_default() {
            if let Some(objects) = table.readers.get_mut(&kind)
                && let Some(dependents) = objects.get_mut(&key)
                && dependents.remove(dependent)
                && dependents.is_empty()
            {
                objects.remove(&key);
            }
        }
    }

    fn readers(&self, kind: &Kind, key: Option<&Key>) -> Vec<Dependent> {
        let table = self.table.lock();
        let Some(objects) = table.readers.get(kind) else {
            return Vec::new();
        };
        match key {
            Some(key) => objects.get(key).into_iter().flatten().cloned().collect(),
            None => objects.values().flatten().cloned().collect(),
        }
    }

    /// Stops tracking the kind, unless a reconcile still depends on an object of it.
    fn retire(&self, kind: &Kind) -> bool {
        let readers = &mut self.table.lock().readers;
        readers.get(kind).is_some_and(HashMap::is_empty) && readers.remove(kind).is_some()
    }

    /// Runs the watches for ever, and calls `changed` for the readers of each object that changes.
    pub async fn watch(&self, management: &Management, changed: impl Fn(Dependent, Cause)) {
        let mut watches = FuturesUnordered::new();
        loop {
            let kinds = std::mem::take(&mut self.table.lock().unwatched);
            watches.extend(
                kinds
                    .into_iter()
                    .map(|kind| self.watch_kind(management, kind, &changed)),
            );
            tokio::select! {
                () = self.new_kind.notified() => {}
                Some(()) = watches.next() => {}
            }
        }
    }

    async fn watch_kind(
        &self,
        management: &Management,
        kind: Kind,
        changed: &impl Fn(Dependent, Cause),
    ) {
        let api = api::<PartialObjectMeta<DynamicObject>>(management, &kind);
        let events = events(api, Config::default(), |event| {
            let (key, cause) = match event {
                // Only kinds that have a spec count generations, and most writes to those are to the status.
                Event::Apply(object) if object.metadata.generation.is_some() => {
                    (Some(Key::of(&object.metadata)), Cause::Status)
                }
                Event::Apply(object) | Event::Delete(object) => {
                    (Some(Key::of(&object.metadata)), Cause::Change)
                }
                // Anything may have changed or gone while nothing was watching.
                Event::InitDone => (None, Cause::Change),
                Event::Init | Event::InitApply(_) => return,
            };
            self.readers(&kind, key.as_ref())
                .into_iter()
                .for_each(|dependent| changed(dependent, cause));
        });
        let needless = async {
            loop {
                tokio::time::sleep(LINGER).await;
                if self.retire(&kind) {
                    return;
                }
            }
        };
        tokio::select! {
            () = events => {}
            () = needless => {}
        }
    }
}
