//! Whether a Cluster's deletion needs work, and for how long that may take. It does no I/O.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::terms::{Halted, Terms};
use crate::api::{CleanupOnDelete, Interval};
use crate::capi::annotation::DELETE_FOR_MOVE;
use crate::capi::{self, ClusterView};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);
/// The timeout of a deletion that only needs its load balancers and volumes named.
const NAMING_TIMEOUT: Duration = Duration::from_secs(30);
/// The work ends this much before the timeout, so that the events are recorded before the Cluster goes.
const REPORTING_TIME: Duration = Duration::from_secs(10);
/// For how long a ClusterAddon that was created again does not speak for the one that it replaces.
const REPLACEMENT_DOUBT: Duration = Duration::from_mins(10);

const ADDON_GONE: &str = "the stack's cleanupOnDelete does not run, because the ClusterAddon is gone and may have opted out of it";
const ADDON_REPLACED: &str = "nothing is cleaned up and no stage runs, because the operator created the ClusterAddon again less than 10 minutes before the deletion, and the earlier one may have opted out";

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// The Cluster is not ours or is being moved, or the work has ended.
    Nothing,
    Suspended,
    /// The time runs, and nothing may be done.
    Paused(Job),
    Work(Job),
}

/// The work that one deletion asks for.
#[derive(Debug, PartialEq)]
pub struct Job {
    pub cleanup: CleanupOnDelete,
    /// Whether the cluster's release is known to have the stage `BeforeClusterDelete`.
    has_stage: bool,
    /// Why the work that the stack asks for is left undone.
    pub withheld: Option<&'static str>,
    /// The Cluster's `deletionTimestamp`, which every replica sees and no restart changes.
    started: Timestamp,
    pub timeout: Duration,
}

impl Job {
    /// Whether it does more than name what stays behind.
    pub fn changes_cluster(&self) -> bool {
        self.cleanup.deletes_anything() || self.has_stage
    }

    /// For how much longer the deletion may be held.
    pub fn time_to_hold(&self, now: Timestamp) -> Duration {
        self.timeout.saturating_sub(age(self.started, now))
    }

    /// For how much longer the work may go on.
    pub fn time_to_work(&self, now: Timestamp) -> Duration {
        (self.time_to_hold(now)).saturating_sub(REPORTING_TIME.min(self.timeout / 4))
    }

    /// How soon to look again. Most deletions are quick, and the others need not be polled as often.
    pub fn poll_interval(&self, now: Timestamp) -> Duration {
        (age(self.started, now) / 8).clamp(Duration::from_secs(1), Duration::from_secs(10))
    }
}

fn age(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

fn deleted_at(cluster: &Json) -> Option<Timestamp> {
    let time = capi::text(&cluster["metadata"]["deletionTimestamp"])?;
    time.parse().ok()
}

pub fn uid_of(cluster: &Json) -> &str {
    capi::text(&cluster["metadata"]["uid"]).unwrap_or_default()
}

pub fn is_finished(cluster: &Json, addon: &Terms) -> bool {
    addon.finished_for.as_deref() == Some(uid_of(cluster))
}

/// `inherited` is the stack's setting. It is None if the release of the Cluster's class does not exist.
pub fn decide(
    cluster: &Json,
    addon: Option<&Terms>,
    inherited: Option<&CleanupOnDelete>,
) -> Decision {
    let (view, halt) = (ClusterView::of(cluster), addon.and_then(|it| it.halt));
    let is_ours = view.release.is_some() && (addon.is_some() || inherited.is_some());
    let is_moved = capi::has_annotation(cluster, DELETE_FOR_MOVE) || halt == Some(Halted::Moved);
    let is_finished = addon.is_some_and(|it| is_finished(cluster, it));
    let Some(started) = deleted_at(cluster).filter(|_| is_ours && !is_moved && !is_finished) else {
        return Decision::Nothing;
    };
    if halt == Some(Halted::Suspended) {
        return Decision::Suspended;
    }
    let cleanup = addon.and_then(|it| it.cleanup.as_ref()).or(inherited);
    let cleanup = cleanup.cloned().unwrap_or_default();
    let timeout = cleanup.timeout.as_ref().and_then(Interval::duration);
    let mut job = Job {
        cleanup,
        has_stage: addon.is_some_and(|it| it.has_stage),
        withheld: None,
        started,
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
    };
    job.withheld = doubt(cluster, addon, started).filter(|_| job.changes_cluster());
    if job.withheld.is_some() {
        (job.cleanup, job.has_stage) = (CleanupOnDelete::default(), false);
    }
    if !job.changes_cluster() {
        job.timeout = job.timeout.min(NAMING_TIMEOUT);
    }
    if view.paused || halt == Some(Halted::Paused) {
        Decision::Paused(job)
    } else {
        Decision::Work(job)
    }
}

/// A ClusterAddon that has gone may have been suspended, or have asked for less than its stack.
fn doubt(cluster: &Json, addon: Option<&Terms>, deleted: Timestamp) -> Option<&'static str> {
    let Some(addon) = addon else {
        return Some(ADDON_GONE);
    };
    let (uid, created) = addon.recreated.as_ref()?;
    let is_recent = uid == uid_of(cluster) && age(*created, deleted) < REPLACEMENT_DOUBT;
    (is_recent && addon.cleanup.is_none()).then_some(ADDON_REPLACED)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{ClusterAddon, annotation};
    use crate::capi::annotation::PAUSED;

    /// Decides for a deleted Cluster whose stack cleans up volumes, changed as the words say.
    fn decide_for(words: &str) -> String {
        let mut cluster = json!({
            "metadata": {"namespace": "a", "uid": "1", "deletionTimestamp": "2026-01-01T00:00:00Z"},
            "spec": {"topology": {"class": "a-b-1-34-v1"}},
        });
        let mut addon = json!({"metadata": {"creationTimestamp": "2025-12-31T23:50:01Z"}, "spec": {"clusterRef": {}}});
        let mut stack = json!({"volumes": true});
        let (finished, recreated) = (annotation::CLEANUP_FINISHED, annotation::RECREATED);
        for word in words.split_whitespace() {
            match word {
                "alive" => cluster["metadata"]["deletionTimestamp"] = Json::Null,
                "foreign" => cluster["spec"]["topology"]["class"] = "quick-start".into(),
                "paused" => cluster["spec"]["paused"] = true.into(),
                "moved" => cluster["metadata"]["annotations"] = json!({DELETE_FOR_MOVE: ""}),
                "addon-moved" => addon["metadata"]["annotations"] = json!({DELETE_FOR_MOVE: ""}),
                "addon-paused" => addon["metadata"]["annotations"] = json!({PAUSED: ""}),
                "finished" => addon["metadata"]["annotations"] = json!({finished: "1"}),
                "finished-before" => addon["metadata"]["annotations"] = json!({finished: "0"}),
                "suspended" => addon["spec"]["suspend"] = true.into(),
                "stage" => {
                    addon["metadata"]["annotations"][annotation::DELETION_STAGE] = "true".into()
                }
                "recreated" => addon["metadata"]["annotations"][recreated] = "1".into(),
                "recreated-before" => addon["metadata"]["annotations"][recreated] = "0".into(),
                "old" => addon["metadata"]["creationTimestamp"] = "2025-12-31T23:50:00Z".into(),
                "own-volumes" => addon["spec"]["cleanupOnDelete"] = json!({"volumes": true}),
                "no-cleanup" => stack = json!({}),
                "own" => addon["spec"]["cleanupOnDelete"] = json!({"timeout": "1h"}),
                "no-addon" => addon = Json::Null,
                "no-release" => stack = Json::Null,
                _ => panic!("{word}"),
            }
        }
        let addon: Option<ClusterAddon> = serde_json::from_value(addon).unwrap();
        let stack: Option<CleanupOnDelete> = serde_json::from_value(stack).unwrap();
        match decide(
            &cluster,
            addon.as_ref().map(Terms::of).as_ref(),
            stack.as_ref(),
        ) {
            Decision::Work(job) if job.withheld.is_some() && !job.changes_cluster() => {
                format!("withhold {:?}", job.timeout)
            }
            Decision::Work(job) if job.cleanup.volumes => format!("clean {:?}", job.timeout),
            Decision::Work(job) => format!("keep {:?}", job.timeout),
            Decision::Paused(_) => "Paused".into(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn only_a_real_deletion_of_a_cluster_of_ours_is_cleaned_up() {
        for (words, expected) in [
            ("", "clean 600s"),
            ("alive", "Nothing"),
            ("foreign", "Nothing"),
            ("no-addon no-release", "Nothing"),
            ("moved", "Nothing"),
            ("addon-moved", "Nothing"),
            ("finished", "Nothing"),
            ("finished-before", "clean 600s"),
            ("suspended", "Suspended"),
            ("suspended addon-paused", "Suspended"),
            ("paused", "Paused"),
            ("addon-paused", "Paused"),
            ("own", "keep 30s"),
            ("own stage", "keep 3600s"),
            ("no-addon", "withhold 30s"),
            ("no-addon no-cleanup", "keep 30s"),
            ("recreated", "withhold 30s"),
            ("recreated no-cleanup", "keep 30s"),
            ("recreated no-cleanup stage", "withhold 30s"),
            ("recreated old", "clean 600s"),
            ("recreated own-volumes", "clean 600s"),
            ("recreated-before", "clean 600s"),
            ("no-release", "keep 30s"),
            ("no-release stage", "keep 600s"),
        ] {
            assert_eq!(decide_for(words), expected, "{words}");
        }
    }

    #[test]
    fn the_work_ends_before_the_hold_does() {
        // The timeout and the deletion's age; the time to work, and to hold.
        for (timeout, age, expected) in [
            (600, 0, (590, 600)),
            (600, 595, (0, 5)),
            (600, 9999, (0, 0)),
            (600, -50, (590, 600)),
            (8, 1, (5, 7)),
        ] {
            let job = Job {
                cleanup: CleanupOnDelete::default(),
                has_stage: true,
                withheld: None,
                started: Timestamp::UNIX_EPOCH,
                timeout: Duration::from_secs(timeout),
            };
            let now = Timestamp::from_second(age).unwrap();
            let (work, hold) = (job.time_to_work(now), job.time_to_hold(now));
            assert_eq!((work.as_secs(), hold.as_secs()), expected);
        }
    }
}
