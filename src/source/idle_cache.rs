//! A bounded map in memory that drops the values that go unused.
//!
//! An idle operator has to free them without any further call. `quick_cache` has no expiry, and
//! `moka` expires entries only during a call, so either would still need the timer below. `moka`
//! also reads a clock that tokio's tests cannot pause.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::digest::Digest;

/// Values by key, of a bounded total weight, each dropped after an idle time.
pub(crate) struct IdleCache<T> {
    table: Arc<Mutex<Table<T>>>,
    capacity: usize,
    idle: Duration,
}

struct Table<T> {
    entries: HashMap<Digest, Entry<T>>,
    weight: usize,
    sweeping: bool,
}

struct Entry<T> {
    value: T,
    weight: usize,
    used: Instant,
}

impl<T> Table<T> {
    fn remove(&mut self, key: Digest) {
        self.weight -= self.entries.remove(&key).map_or(0, |entry| entry.weight);
    }

    fn touch(&mut self, key: Digest) -> Option<&T> {
        let entry = self.entries.get_mut(&key)?;
        entry.used = Instant::now();
        Some(&entry.value)
    }
}

impl<T: Clone + Send + 'static> IdleCache<T> {
    pub fn new(capacity: usize, idle: Duration) -> Self {
        let table = Arc::new(Mutex::new(Table {
            entries: HashMap::new(),
            weight: 0,
            sweeping: false,
        }));
        Self {
            table,
            capacity,
            idle,
        }
    }

    pub fn get(&self, key: Digest) -> Option<T> {
        self.table.lock().touch(key).cloned()
    }

    /// The value of `key`, which is made with a weight of 1 if there is none.
    pub fn get_or_insert_with(&self, key: Digest, make: impl FnOnce() -> T) -> T {
        let mut table = self.table.lock();
        table.touch(key).cloned().unwrap_or_else(|| {
            let value = make();
            self.admit(&mut table, key, value.clone(), 1);
            value
        })
    }

    /// Keeps `value`, at the cost of those that have gone unused the longest.
    pub fn insert(&self, key: Digest, value: T, weight: usize) {
        self.admit(&mut self.table.lock(), key, value, weight);
    }

    pub fn remove(&self, key: Digest) {
        self.table.lock().remove(key);
    }

    fn admit(&self, table: &mut Table<T>, key: Digest, value: T, weight: usize) {
        table.remove(key);
        if weight > self.capacity {
            return;
        }
        while table.weight + weight > self.capacity
            && let Some((&oldest, _)) = table.entries.iter().min_by_key(|(_, entry)| entry.used)
        {
            table.remove(oldest);
        }
        let used = Instant::now();
        let entry = Entry {
            value,
            weight,
            used,
        };
        table.entries.insert(key, entry);
        table.weight += weight;
        if !std::mem::replace(&mut table.sweeping, true) {
            tokio::spawn(sweep(Arc::downgrade(&self.table), self.idle));
        }
    }
}

/// Drops idle entries until none is left.
async fn sweep<T>(table: Weak<Mutex<Table<T>>>, idle: Duration) {
    loop {
        sleep(idle / 4).await;
        let Some(table) = table.upgrade() else { return };
        let mut table = table.lock();
        let is_idle = |_: &Digest, entry: &mut Entry<T>| entry.used.elapsed() >= idle;
        let expired: Vec<_> = table.entries.extract_if(is_idle).collect();
        table.weight -= expired.iter().map(|(_, entry)| entry.weight).sum::<usize>();
        table.entries.shrink_to_fit();
        table.sweeping = !table.entries.is_empty();
        let done = !table.sweeping;
        // Freeing a large value takes time, which readers need not wait for.
        drop(table);
        drop(expired);
        if done {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    fn key(name: char) -> Digest {
        Digest::key(&[&name.to_string()])
    }

    #[tokio::test(start_paused = true)]
    async fn the_longest_unused_value_makes_room() {
        let cache = IdleCache::new(10, MINUTE);
        for (name, weight) in [('a', 4), ('b', 4), ('a', 4), ('c', 4), ('d', 11)] {
            cache.insert(key(name), name, weight);
            sleep(Duration::from_secs(1)).await;
        }
        let kept = "abcd".chars().filter_map(|name| cache.get(key(name)));
        assert_eq!(kept.collect::<String>(), "ac");
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_value_is_freed_without_any_call() {
        let cache = IdleCache::new(10, MINUTE);
        let value = Arc::new(());
        // The second round shows that sweeping starts again.
        for _ in 0..2 {
            cache.insert(key('a'), Arc::clone(&value), 1);
            for _ in 0..4 {
                sleep(MINUTE / 2).await;
                assert!(cache.get(key('a')).is_some());
            }
            sleep(MINUTE * 2).await;
            assert_eq!(Arc::strong_count(&value), 1);
        }
    }
}
