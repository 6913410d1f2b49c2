//! The watches of one cluster, as a reconcile uses them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio_util::task::AbortOnDropHandle;

use super::budget::{Restart, WatchBudget};
use super::follower::{Follower, Phase, State};
use super::signal::{Alarm, Signal};
use super::view::View;
use crate::cluster::object::ObjectId;
use crate::cluster::{Connection, Discovery, Entry, Error, Observation, Outcome};

/// The most watches for one cluster. With a reconcile's requests, this stays within the 100 HTTP/2
/// streams that a server allows at least.
const MAX_WATCHES: usize = 64;

type Observations = BTreeMap<ObjectId, Observation>;

/// How much of a cluster its watches see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Every object is watched.
    Whole,
    /// Some objects have to be polled.
    Partial,
    /// Every object is polled, since the process may open no more sockets.
    OutOfSockets,
}

struct Watch {
    follower: Arc<Follower>,
    _task: AbortOnDropHandle<()>,
}

/// The watches of one cluster. Dropping this stops them.
pub struct Watches {
    signal: Arc<Signal>,
    running: Vec<Watch>,
    sockets: Option<OwnedSemaphorePermit>,
    /// How many periodic checks there have been, from a random start. It picks the watch to check next.
    turn: usize,
}

impl Watches {
    /// Creates the set with no watch running. `wake` triggers a reconcile.
    pub fn new(
        connection: Connection,
        budget: Arc<WatchBudget>,
        wake: Box<dyn Fn(Alarm) + Send + Sync>,
    ) -> Self {
        Self {
            signal: Arc::new(Signal {
                connection,
                budget,
                wake,
                news: Mutex::default(),
            }),
            running: Vec::new(),
            sockets: None,
            turn: fastrand::usize(..MAX_WATCHES),
        }
    }

    /// Whether at least one watch is live, and none has lost its connection.
    pub fn are_unbroken(&self) -> bool {
        let any = |phase| self.followers().any(|it| it.state.lock().phase == phase);
        any(Phase::Live) && !any(Phase::Cut)
    }

    /// Lets the disconnected watches restart. Call it after confirming that the cluster is the same
    /// one.
    pub fn reconnect(&self) {
        for follower in self.followers() {
            let mut state = follower.state.lock();
            if state.phase == Phase::Cut {
                state.phase = Phase::Stopped;
            }
        }
    }

    /// Stops the watches, so that the next observation starts with fresh lists. Refused watches
    /// wait for a periodic check.
    pub fn start_over(&mut self) {
        self.running
            .retain(|it| it.follower.state.lock().phase == Phase::Refused);
    }

    /// Begins a reconcile, which [`Self::finish`] must end.
    pub fn begin(&self) {
        self.signal.news.lock().is_held = true;
    }

    /// When the first change came since the last call. A reconcile asks once it has observed the objects.
    pub fn take_first_change(&self) -> Option<Instant> {
        self.signal.news.lock().since.take()
    }

    /// Returns what the watches know of these objects, and starts any missing watch.
    ///
    /// Also returns the objects that must be read directly: their watch is not current, or they are
    /// missing from it and may only have lost our label.
    pub async fn observe(
        &mut self,
        discovery: &Discovery,
        entries: &[&Entry],
    ) -> (Observations, Vec<ObjectId>) {
        self.follow(discovery, entries, &Observations::new(), &BTreeMap::new());
        join_all(self.followers().map(Follower::listed)).await;
        let (mut seen, mut doubtful) = (Observations::new(), Vec::new());
        for entry in entries {
            match self.seen(&entry.id) {
                None | Some((Phase::Refused, _)) => {}
                Some((Phase::Live, found))
                    if found != Observation::Missing || may_vanish(entry) =>
                {
                    seen.insert(entry.id.clone(), found);
                }
                Some(_) => doubtful.push(entry.id.clone()),
            }
        }
        (seen, doubtful)
    }

    /// Ends a reconcile. Triggers another if the objects have changed since they were `seen`.
    pub fn finish(
        &mut self,
        discovery: &Discovery,
        entries: &[&Entry],
        seen: &Observations,
        outcomes: &[Outcome],
    ) -> Coverage {
        let written = outcomes.iter().filter_map(|outcome| {
            let applied = outcome.applied()?;
            let version = applied.resource_version.as_ref()?.parse().ok()?;
            Some((&outcome.id, (version, &applied.observation)))
        });
        let written: BTreeMap<_, _> = written.collect();
        self.follow(discovery, entries, seen, &written);
        for (id, (version, observation)) in written {
            if let Some(follower) = self.follower_of(id) {
                follower
                    .state
                    .lock()
                    .view
                    .put(&id.name, version, observation.clone());
            }
        }
        self.release(seen);

        let is_watched = |entry: &&Entry| {
            self.seen(&entry.id).is_some_and(|(phase, seen)| {
                matches!(phase, Phase::Listing | Phase::Live | Phase::Pausing)
                    && (matches!(seen, Observation::Present { .. }) || may_vanish(entry))
            })
        };
        match &self.sockets {
            None => Coverage::OutOfSockets,
            Some(_) if entries.iter().all(is_watched) => Coverage::Whole,
            Some(_) => Coverage::Partial,
        }
    }

    /// Compares one watch with a fresh list, a different watch each time. Returns whether it missed
    /// nothing.
    ///
    /// If it missed a change, all watches are dropped. Refused watches are always dropped. The next
    /// reconcile starts them again.
    pub async fn check_one(&mut self) -> Result<bool, Error> {
        let before = self.running.len();
        self.running
            .retain(|it| it.follower.state.lock().phase != Phase::Refused);
        let is_whole = self.running.len() == before;
        self.turn += 1;
        let Some(watch) = self
            .turn
            .checked_rem(self.running.len())
            .map(|it| &self.running[it])
        else {
            return Ok(is_whole);
        };
        if watch.follower.state.lock().phase != Phase::Live {
            return Ok(is_whole);
        }
        let has_told_all = match watch.follower.list().await {
            Err(error) if error.affects_every_request() => return Err(error),
            listed => matches!(listed, Ok((_, false))),
        };
        if !has_told_all {
            self.signal.budget.count(Restart::Missed);
            self.running.clear();
        }
        Ok(has_told_all && is_whole)
    }

    fn followers(&self) -> impl Iterator<Item = &Follower> {
        self.running.iter().map(|watch| &*watch.follower)
    }

    fn follower_of(&self, id: &ObjectId) -> Option<&Follower> {
        self.followers().find(|it| {
            it.scope.kind == id.kind
                && it.scope.group == id.group
                && it.scope.namespace == id.namespace
        })
    }

    /// The phase of the object's watch, and what that has of it.
    fn seen(&self, id: &ObjectId) -> Option<(Phase, Observation)> {
        let state = self.follower_of(id)?.state.lock();
        Some((state.phase, state.view.get(&id.name)?.seen.clone()))
    }

    fn release(&self, seen: &Observations) {
        // Hold the lock throughout, so that each change is either handled here or triggers its own
        // reconcile.
        let mut news = self.signal.news.lock();
        let mut is_behind = false;
        for follower in self.followers() {
            let mut id = follower.scope.clone();
            for slot in follower.state.lock().view.slots() {
                if std::mem::take(&mut slot.is_news) {
                    id.name = slot.name.to_string();
                    is_behind |= seen.get(&id).is_some_and(|it| *it != slot.seen);
                }
            }
        }
        news.is_held = false;
        if is_behind {
            (self.signal.wake)(Alarm::Changed);
        } else {
            news.since = None;
        }
    }

    /// Starts and stops watches until they are those of the entries.
    fn follow(
        &mut self,
        discovery: &Discovery,
        entries: &[&Entry],
        seen: &Observations,
        written: &BTreeMap<&ObjectId, (u64, &Observation)>,
    ) {
        let mut scopes = BTreeMap::<_, (_, Vec<&ObjectId>)>::new();
        for Entry { id, version, .. } in entries {
            if let Ok(Some(kind)) = discovery.locate(&id.group, &id.kind, version) {
                let scope = ObjectId {
                    name: String::new(),
                    ..id.clone()
                };
                let (own, ids) = scopes.entry(scope).or_insert((kind, Vec::new()));
                // The digest of an object holds only in the version that it was written in.
                ids.extend((*own == kind).then_some(id));
            }
        }
        let is_shared = self.signal.connection.is_multiplexed();
        let mut earlier = std::mem::take(&mut self.running);
        if !self.hold_sockets(if is_shared {
            1
        } else {
            scopes.len().clamp(1, MAX_WATCHES)
        }) {
            return;
        }
        for (scope, (kind, ids)) in scopes.into_iter().take(MAX_WATCHES) {
            let (api_version, mut failures) = (kind.api_version(), 0);
            let is_same =
                |it: &Watch| it.follower.scope == scope && it.follower.api_version == api_version;
            if let Some(watch) = earlier
                .iter()
                .position(is_same)
                .map(|it| earlier.swap_remove(it))
            {
                let mut state = watch.follower.state.lock();
                failures = state.failures;
                state.view.slots().retain(|slot| {
                    ids.binary_search_by(|id| (*id.name).cmp(&slot.name))
                        .is_ok()
                });
                let is_whole = state.view.slots().len() == ids.len();
                if state.phase == Phase::Refused || (is_whole && state.phase != Phase::Stopped) {
                    drop(state);
                    self.running.push(watch);
                    continue;
                }
            }
            // Objects that we have just written need no list: all that happens later comes as an event.
            let versions = ids.iter().map(|id| Some(written.get(id)?.0));
            let since = versions.min().flatten();
            let known = ids.iter().map(|id| {
                (
                    &*id.name,
                    seen.get(id).cloned().unwrap_or(Observation::Missing),
                )
            });
            let phase = if since.is_some() {
                Phase::Live
            } else {
                Phase::Listing
            };
            let follower = Arc::new(Follower {
                collection: kind.collection(scope.namespace.as_deref()),
                scope,
                api_version,
                signal: self.signal.clone(),
                state: Mutex::new(State {
                    phase,
                    view: View::new(known),
                    failures,
                }),
                moved: Notify::new(),
            });
            let task = AbortOnDropHandle::new(tokio::spawn(follower.clone().run(since)));
            self.running.push(Watch {
                follower,
                _task: task,
            });
        }
    }

    fn hold_sockets(&mut self, wanted: usize) -> bool {
        if self
            .sockets
            .as_ref()
            .is_none_or(|held| held.num_permits() != wanted)
        {
            self.sockets = None;
            self.sockets = self.signal.budget.take(wanted);
        }
        self.sockets.is_some()
    }
}

/// Whether it is usual for the object to be gone.
fn may_vanish(entry: &Entry) -> bool {
    entry.is_hook || entry.id.is("batch", "Job")
}
