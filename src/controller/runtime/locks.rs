//! Locks on sets of things, so that only reconciles which need the same thing wait for each other.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Locks<K> {
    held: Mutex<BTreeSet<K>>,
    freed: Notify,
}

/// Frees its keys when it is dropped.
pub struct LockGuard<'a, K: Ord> {
    locks: &'a Locks<K>,
    keys: BTreeSet<K>,
}

impl<K: Ord + Clone> Locks<K> {
    /// Takes all the keys at once, so that two callers cannot each wait for the other.
    pub async fn lock(&self, keys: BTreeSet<K>) -> LockGuard<'_, K> {
        loop {
            let freed = self.freed.notified();
            {
                let mut held = self.held.lock();
                if held.is_disjoint(&keys) {
                    held.extend(keys.iter().cloned());
                    return LockGuard { locks: self, keys };
                }
            }
            freed.await;
        }
    }
}

impl<K: Ord> Drop for LockGuard<'_, K> {
    fn drop(&mut self) {
        (self.locks.held.lock()).retain(|key| !self.keys.contains(key));
        self.locks.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_a_common_key_makes_a_caller_wait() {
        let locks = Locks::default();
        let first = locks.lock([1, 2].into()).now_or_never().unwrap();
        let mut second = Box::pin(locks.lock([2, 3].into()));
        assert!(second.as_mut().now_or_never().is_none());
        assert!(locks.lock([3].into()).now_or_never().is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
    }
}
