//! Watches on the objects that passes have read, of whatever kind those turn out to be.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::queue::Key;
use super::{Operator, mirror, triggers};
use crate::cluster::Kind;

/// How long a watch goes on that nobody needs.
const LINGER: Duration = Duration::from_mins(10);

/// An object of ours that depends on others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    Stack(Key),
    Release(Key),
    Addon(Key),
}

/// Who has read what. A kind is watched, by its metadata alone, from its first reader on.
#[derive(Default)]
pub struct Interests {
    table: Mutex<Table>,
    new_kind: Notify,
}

#[derive(Default)]
struct Table {
    readers: HashMap<Kind, HashMap<Key, HashSet<Party>>>,
    read: HashMap<Party, Vec<(Kind, Key)>>,
    unwatched: Vec<Kind>,
}

impl Interests {
    /// Asks for a pass over `party` when the object changes. Call it before reading the object.
    pub fn note(&self, party: &Party, kind: &Kind, key: Key) {
        let table = &mut *self.table.lock();
        let objects = table.readers.entry(kind.clone()).or_insert_with(|| {
            table.unwatched.push(kind.clone());
            self.new_kind.notify_one();
            HashMap::new()
        });
        if objects
            .entry(key.clone())
            .or_default()
            .insert(party.clone())
        {
            table
                .read
                .entry(party.clone())
                .or_default()
                .push((kind.clone(), key));
        }
    }

    /// Starts a pass, which notes anew what it reads.
    pub fn forget(&self, party: &Party) {
        let table = &mut *self.table.lock();
        for (kind, key) in table.read.remove(party).unwrap_or_default() {
            if let Some(objects) = table.readers.get_mut(&kind)
                && let Some(parties) = objects.get_mut(&key)
                && parties.remove(party)
                && parties.is_empty()
            {
                objects.remove(&key);
            }
        }
    }

    fn readers(&self, kind: &Kind, key: Option<&Key>) -> Vec<Party> {
        let table = self.table.lock();
        let Some(objects) = table.readers.get(kind) else {
            return Vec::new();
        };
        match key {
            Some(key) => objects.get(key).into_iter().flatten().cloned().collect(),
            None => objects.values().flatten().cloned().collect(),
        }
    }

    /// Drops the kind unless something of it is being read.
    fn retire(&self, kind: &Kind) -> bool {
        let readers = &mut self.table.lock().readers;
        readers.get(kind).is_some_and(HashMap::is_empty) && readers.remove(kind).is_some()
    }
}

/// Runs the watches, for ever.
pub async fn watch(operator: &Operator) {
    let interests = &operator.interests;
    let mut watches = FuturesUnordered::new();
    loop {
        let kinds = std::mem::take(&mut interests.table.lock().unwatched);
        watches.extend(kinds.into_iter().map(|kind| watch_kind(operator, kind)));
        tokio::select! {
            () = interests.new_kind.notified() => {}
            Some(()) = watches.next() => {}
        }
    }
}

async fn watch_kind(operator: &Operator, kind: Kind) {
    let api = triggers::api::<PartialObjectMeta<DynamicObject>>(operator, &kind);
    let events = mirror::events(api, Config::default(), |event| {
        let key = match event {
            Event::Apply(object) | Event::Delete(object) => Some(Key::of(&object.metadata)),
            // Anything may have changed or gone while nothing was watching.
            Event::InitDone => None,
            Event::Init | Event::InitApply(_) => return,
        };
        for party in operator.interests.readers(&kind, key.as_ref()) {
            match party {
                Party::Stack(key) => operator.stack_queue.trigger(key),
                Party::Release(key) => operator.release_queue.trigger(key),
                Party::Addon(key) => operator.addon_queue.trigger(key),
            }
        }
    });
    let needless = async {
        loop {
            tokio::time::sleep(LINGER).await;
            if operator.interests.retire(&kind) {
                return;
            }
        }
    };
    tokio::select! {
        () = events => {}
        () = needless => {}
    }
}
