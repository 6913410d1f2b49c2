//! Keeping the view of one kind in one namespace current.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::budget::Restart;
use super::events::{Event, Events};
use super::signal::{Alarm, Signal, pause_after};
use super::view::View;
use crate::cluster::object::ObjectId;
use crate::cluster::object::marks::OWNED_LABEL;
use crate::cluster::{Error, Observation, Path};

/// A watch that lasts this long counts as successful, however it ends.
const PROVEN: Duration = Duration::from_secs(20);
/// A watch takes this many events at once, some more for each object, and then one per `EVENT_INTERVAL`.
const BURST: u32 = 50;
const BURST_PER_OBJECT: u32 = 5;
const EVENT_INTERVAL: Duration = Duration::from_millis(500);
/// A watch that exceeds that rate pauses for this long, and then lists again.
const FLOOD_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// The first list is under way.
    Listing,
    /// The view is current.
    Live,
    /// The view is stale. It will list again by itself, and then ask for a reconcile.
    Pausing,
    /// It has ended with its connection.
    Cut,
    /// The watch was cut, and may now be restarted.
    Stopped,
    /// It has ended because the server said no.
    Refused,
}

pub(super) struct State {
    pub phase: Phase,
    pub view: View,
    /// How many watches in a row have ended early.
    pub failures: u32,
}

pub(super) struct Follower {
    /// The ID of its objects, without a name.
    pub scope: ObjectId,
    pub api_version: String,
    pub collection: Path,
    pub signal: Arc<Signal>,
    pub state: Mutex<State>,
    /// Told of each new phase.
    pub moved: Notify,
}

/// Why a watch request is over.
enum End {
    /// Its time was up, and another can go on from this resource version.
    Timeout(u64),
    Flooded,
}

impl Follower {
    /// Follows from a resource version or else from a list, until it fails. Then it asks for a reconcile.
    pub async fn run(self: Arc<Self>, mut since: Option<u64>) {
        let mut allowance = Instant::now();
        loop {
            let began = Instant::now();
            let end = self.follow(since.take(), &mut allowance).await;
            let has_worked = began.elapsed() >= PROVEN;
            if has_worked {
                self.state.lock().failures = 0;
            }
            match end {
                Ok(End::Timeout(version)) if has_worked => since = Some(version),
                Ok(End::Flooded) => {
                    self.enter(Phase::Pausing, Some(Restart::Flooded));
                    sleep(FLOOD_PAUSE).await;
                }
                Err(error) if error.status() == Some(StatusCode::GONE) => {
                    self.enter(Phase::Pausing, Some(Restart::Expired));
                    self.back_off().await;
                }
                Err(error) if is_lasting(&error) => {
                    tracing::debug!(collection = %self.collection, %error, "a watch is refused");
                    self.enter(Phase::Refused, None);
                    return (self.signal.wake)(Alarm::Broken);
                }
                Ok(End::Timeout(_)) | Err(_) => {
                    self.enter(Phase::Cut, Some(Restart::Cut));
                    self.back_off().await;
                    return (self.signal.wake)(Alarm::Broken);
                }
            }
        }
    }

    async fn back_off(&self) {
        let failures = {
            let state = &mut *self.state.lock();
            state.failures = state.failures.saturating_add(1);
            state.failures
        };
        sleep(pause_after(failures - 1)).await;
    }

    /// Returns the phase that it leaves.
    fn enter(&self, phase: Phase, restart: Option<Restart>) -> Phase {
        let left = std::mem::replace(&mut self.state.lock().phase, phase);
        self.moved.notify_waiters();
        if let Some(restart) = restart {
            self.signal.budget.count(restart);
        }
        left
    }

    /// Waits until the first list has ended, one way or the other.
    pub async fn listed(&self) {
        let moved = self.moved.notified();
        if self.state.lock().phase == Phase::Listing {
            moved.await;
        }
    }

    /// Lists the objects into the view. Returns the version of the list, and whether it has changed anything.
    pub async fn list(&self) -> Result<(u64, bool), Error> {
        let (mut listed, selector) = (BTreeMap::new(), selector());
        let newest = self.state.lock().view.newest();
        let each = |object| listed.extend(self.observe(object));
        let version = (self
            .signal
            .connection
            .list_each(&self.collection, &selector, each))
        .await?;
        let version = version
            .and_then(|it| it.parse().ok())
            .ok_or_else(unordered)?;
        let view = &mut self.state.lock().view;
        // The resource version went back, as after an etcd restore. The view would ignore events
        // until the versions caught up.
        let is_rewound = version < newest;
        if is_rewound {
            view.forget_versions();
        }
        Ok((version, view.put_list(version, listed) || is_rewound))
    }

    async fn follow(&self, since: Option<u64>, allowance: &mut Instant) -> Result<End, Error> {
        let mut version = if let Some(since) = since {
            since
        } else {
            // Boxed, so that an idle watch does not hold the memory of a request.
            let (version, has_changed) = Box::pin(self.list()).await?;
            // During the pause, a reconcile may have read a change that has since been undone.
            let left = self.enter(Phase::Live, None);
            if left == Phase::Pausing {
                (self.signal.wake)(Alarm::Broken);
            }
            if has_changed {
                // A first list does not show when the change was made.
                self.signal
                    .changed((left != Phase::Listing).then(std::time::Instant::now));
            }
            version
        };
        let objects = u32::try_from(self.state.lock().view.slots().len()).unwrap_or(u32::MAX);
        let burst = EVENT_INTERVAL
            * objects
                .saturating_mul(BURST_PER_OBJECT)
                .saturating_add(BURST);
        let mut events = Events::open(
            &self.signal.connection,
            &self.collection,
            &selector(),
            version,
        )
        .await?;
        while let Some(event) = events.next().await? {
            version = self.take(event)?;
            let now = Instant::now();
            *allowance = (*allowance).max(now) + EVENT_INTERVAL;
            if *allowance - now > burst {
                return Ok(End::Flooded);
            }
        }
        Ok(End::Timeout(version))
    }

    /// Returns the event's resource version.
    fn take(&self, event: Event) -> Result<u64, Error> {
        let (object, exists) = match event {
            Event::Added(object) | Event::Modified(object) => (object, true),
            Event::Deleted(object) => (object, false),
            Event::Bookmark(object) | Event::Error(object) => return version_of(&object),
        };
        let version = version_of(&object)?;
        if let Some((name, seen)) = self.observe(object) {
            let seen = if exists { seen } else { Observation::Missing };
            if self.state.lock().view.put(&name, version, seen) {
                self.signal.changed(Some(std::time::Instant::now()));
            }
        }
        Ok(version)
    }

    /// None for an object that has our label and is not in the view.
    fn observe(&self, mut object: Json) -> Option<(String, Observation)> {
        let name = object["metadata"]["name"].as_str()?.to_owned();
        self.state.lock().view.get(&name)?;
        // The items of a built-in kind's list lack these, and the digest covers them.
        object["apiVersion"] = self.api_version.as_str().into();
        object["kind"] = self.scope.kind.as_str().into();
        Some((name, Observation::of(&self.scope, object)))
    }
}

fn selector() -> String {
    format!("{}={}", OWNED_LABEL.0, OWNED_LABEL.1)
}

fn version_of(object: &Json) -> Result<u64, Error> {
    let version = object["metadata"]["resourceVersion"].as_str();
    version.and_then(|it| it.parse().ok()).ok_or_else(unordered)
}

/// The error for resource versions that are not numbers, as an aggregated API may use. Events then
/// cannot be ordered against our writes.
fn unordered() -> Error {
    Error::local("its resource versions are not numbers")
}

/// Whether a retry would fail the same way, unlike after a server restart or overload.
fn is_lasting(error: &Error) -> bool {
    let passes =
        |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    !error.affects_every_request() && !error.status().is_some_and(passes)
}
