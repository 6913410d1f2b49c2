//! Whether a Cluster's deletion needs work, and for how long that may take. It does no I/O.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::finalizer;
use crate::api::{CleanupOnDelete, ClusterAddon, ClusterStackRelease, Interval, annotation};
use crate::capi::annotation::DELETE_FOR_MOVE;
use crate::capi::{self, ClusterView};
use crate::controller::pause;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);
/// The timeout of a deletion that only needs its load balancers and volumes named.
const NAMING_TIMEOUT: Duration = Duration::from_secs(30);
/// The work ends this much before the timeout, so that the events are recorded before the Cluster goes.
const REPORTING_TIME: Duration = Duration::from_secs(10);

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
    /// Whether the cluster's release may have the stage `BeforeClusterDelete`.
    pub may_have_stage: bool,
    /// The Cluster's `deletionTimestamp`, which every replica sees and no restart changes.
    started: Timestamp,
    pub timeout: Duration,
}

impl Job {
    /// Whether it does more than name what stays behind.
    pub fn changes_cluster(&self) -> bool {
        self.cleanup.deletes_anything() || self.may_have_stage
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

pub fn age(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

pub fn deleted_at(cluster: &Json) -> Option<Timestamp> {
    let time = capi::text(&cluster["metadata"]["deletionTimestamp"])?;
    time.parse().ok()
}

pub fn uid_of(cluster: &Json) -> &str {
    capi::text(&cluster["metadata"]["uid"]).unwrap_or_default()
}

/// `release` is the one of the Cluster's class, if it exists.
pub fn decide(
    cluster: &Json,
    addon: Option<&ClusterAddon>,
    release: Option<&ClusterStackRelease>,
) -> Decision {
    let view = ClusterView::of(cluster);
    let is_ours = view.release.is_some() && (addon.is_some() || release.is_some());
    let annotated = |name: &str| addon.and_then(|it| it.annotations().get(name));
    let is_moved =
        capi::has_annotation(cluster, DELETE_FOR_MOVE) || annotated(DELETE_FOR_MOVE).is_some();
    let is_finished =
        annotated(annotation::CLEANUP_FINISHED).is_some_and(|it| it == uid_of(cluster));
    let Some(started) = deleted_at(cluster).filter(|_| is_ours && !is_moved && !is_finished) else {
        return Decision::Nothing;
    };
    if addon.is_some_and(|it| it.spec.suspend) {
        return Decision::Suspended;
    }
    // A ClusterAddon that has gone may have been suspended, or have asked for less than its stack.
    let cleanup = addon.map(|it| it.cleanup_on_delete(release));
    let cleanup = cleanup.unwrap_or_default();
    let timeout = cleanup.timeout.as_ref().and_then(Interval::duration);
    let mut job = Job {
        cleanup,
        may_have_stage: addon.is_some_and(finalizer::is_set),
        started,
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
    };
    if !job.changes_cluster() {
        job.timeout = job.timeout.min(NAMING_TIMEOUT);
    }
    if view.paused || addon.and_then(pause::by_annotation).is_some() {
        Decision::Paused(job)
    } else {
        Decision::Work(job)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::finalizer::CLEANUP;
    use crate::capi::annotation::PAUSED;

    /// Decides for a deleted Cluster whose stack cleans up volumes, changed as the words say.
    fn decide_for(words: &str) -> String {
        let mut cluster = json!({
            "metadata": {"namespace": "a", "uid": "1", "deletionTimestamp": "2026-01-01T00:00:00Z"},
            "spec": {"topology": {"class": "a-b-1-34-v1"}},
        });
        let mut addon = json!({"metadata": {}, "spec": {"clusterRef": {}}});
        let mut release = json!({"metadata": {}, "spec": {"cleanupOnDelete": {"volumes": true}}});
        let finished = annotation::CLEANUP_FINISHED;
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
                "stage" => addon["metadata"]["finalizers"] = json!([CLEANUP]),
                "own" => addon["spec"]["cleanupOnDelete"] = json!({"timeout": "1h"}),
                "no-addon" => addon = Json::Null,
                "no-release" => release = Json::Null,
                _ => panic!("{word}"),
            }
        }
        let addon: Option<ClusterAddon> = serde_json::from_value(addon).unwrap();
        let release: Option<ClusterStackRelease> = serde_json::from_value(release).unwrap();
        match decide(&cluster, addon.as_ref(), release.as_ref()) {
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
            ("no-addon", "keep 30s"),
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
                may_have_stage: true,
                started: Timestamp::UNIX_EPOCH,
                timeout: Duration::from_secs(timeout),
            };
            let now = Timestamp::from_second(age).unwrap();
            let (work, hold) = (job.time_to_work(now), job.time_to_hold(now));
            assert_eq!((work.as_secs(), hold.as_secs()), expected);
        }
    }
}
