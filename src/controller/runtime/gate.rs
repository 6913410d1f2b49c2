//! A semaphore that serves its waiters by rank.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// A waiter's rank, and a number that orders waiters of equal rank.
type Ticket = (Instant, u64);

/// A semaphore with ranked waiters. It has no places until it is opened.
#[derive(Default)]
pub(super) struct Gate(Mutex<State>);

#[derive(Default)]
struct State {
    places: usize,
    taken: usize,
    tickets: u64,
    waiting: BTreeMap<Ticket, oneshot::Sender<Place>>,
}

/// A place in the semaphore. Dropping it admits the first waiter.
pub(super) struct Place(Arc<Gate>);

/// Removes a waiter from the queue when its wait is cancelled.
struct InLine<'a>(&'a Gate, Ticket);

impl Gate {
    pub fn open(&self, places: usize) {
        self.0.lock().places = places;
    }

    pub fn waiting(&self) -> usize {
        self.0.lock().waiting.len()
    }

    pub fn is_idle(&self) -> bool {
        self.0.lock().taken == 0
    }

    /// The earliest rank goes first.
    pub async fn enter(self: &Arc<Self>, rank: Instant) -> Option<Place> {
        let (sender, place) = oneshot::channel();
        let _in_line = {
            let state = &mut *self.0.lock();
            if state.taken < state.places {
                state.taken += 1;
                return Some(Place(self.clone()));
            }
            state.tickets += 1;
            state.waiting.insert((rank, state.tickets), sender);
            InLine(self, (rank, state.tickets))
        };
        place.await.ok()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        if let Some((_, next)) = state.waiting.pop_first() {
            drop(state);
            // If that waiter has just left, the place is dropped again and goes to the next.
            drop(next.send(Self(self.0.clone())));
        } else {
            state.taken -= 1;
        }
    }
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        self.0.0.lock().waiting.remove(&self.1);
    }
}
