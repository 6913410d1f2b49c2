//! What is remembered of one pod: enough to tell a setback, and a crash loop.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::cluster::{Ailment, Pod, Verdict};

/// The fewest restarts that make a crash loop.
const CRASH_LOOP: u32 = 3;
/// After this long without a restart, a series is over. That is long enough to show a leak in a soak,
/// and short enough to bear with a pod that loses its leader election now and then.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(1);
/// How long a crash loop is reported after its last restart. One reconcile may fail in between.
const REPORTED_FOR: Duration = Duration::from_mins(1);

#[derive(Clone, Default)]
pub struct PodRecord {
    ready_since: Option<Timestamp>,
    /// A node's reboot restarts them all, so each is counted by itself.
    containers: Box<[Restarts]>,
}

#[derive(Clone, Copy, Default)]
struct Restarts {
    total: u32,
    series: Option<Series>,
}

/// Restarts that have followed each other closely.
#[derive(Clone, Copy)]
struct Series {
    count: u32,
    first: Instant,
    last: Instant,
}

impl PodRecord {
    pub fn of(pod: &Pod) -> Self {
        let without_series = |total| Restarts {
            total,
            series: None,
        };
        Self {
            ready_since: pod.ready_since(),
            containers: pod.restarts().map(without_series).collect(),
        }
    }

    /// Takes in the pod as it is now. Returns its setback since the last look, in words that follow its name.
    pub fn note(&mut self, pod: &Pod, now: Instant) -> Option<String> {
        let (before, mut has_restarted) = (std::mem::replace(self, Self::of(pod)), false);
        for (index, container) in self.containers.iter_mut().enumerate() {
            let earlier = before.containers.get(index).copied().unwrap_or_default();
            let series = earlier.series.filter(|it| now - it.last < FORGOTTEN_AFTER);
            let new = container.total.saturating_sub(earlier.total);
            has_restarted |= new > 0;
            let longer = (new > 0).then(|| Series {
                count: new.saturating_add(series.map_or(0, |it| it.count)),
                first: series.map_or(now, |it| it.first),
                last: now,
            });
            container.series = longer.or(series);
        }
        if has_restarted {
            return Some(format!("has restarted{}", pod.last_crash()));
        }
        let has_faltered = before.ready_since.is_some() && before.ready_since != self.ready_since;
        has_faltered.then(|| "has stopped being ready".into())
    }

    /// Many pods crash a few times while they wait for another. So the restarts must also go on for a while.
    pub fn crash_loop(&self, pod: &Pod, patience: Duration, now: Instant) -> Option<Ailment> {
        let mut all = self.containers.iter().filter_map(|it| it.series);
        let Series { count, .. } = all.find(|it| {
            it.count >= CRASH_LOOP && it.last - it.first >= patience && now - it.last < REPORTED_FOR
        })?;
        Some(Verdict::Failed.because(format!(
            "is in a crash loop, with {count} restarts{}",
            pod.last_crash()
        )))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(restarts: u32, ready_since: Option<i64>) -> Pod {
        let ready = json!({
            "type": "Ready",
            "status": if ready_since.is_some() { "True" } else { "False" },
            "lastTransitionTime": Timestamp::from_second(ready_since.unwrap_or(0)).unwrap(),
        });
        let status =
            json!({"conditions": [ready], "containerStatuses": [{"restartCount": restarts}]});
        serde_json::from_value(json!({"status": status})).unwrap()
    }

    #[test]
    fn a_restart_or_a_lapse_between_two_looks_is_a_setback() {
        for (before, after, expected) in [
            (pod(7, Some(1)), pod(7, Some(1)), None),
            (pod(0, None), pod(0, Some(1)), None),
            (pod(0, Some(1)), pod(1, Some(1)), Some("has restarted")),
            (
                pod(0, Some(1)),
                pod(0, None),
                Some("has stopped being ready"),
            ),
            (
                pod(0, Some(1)),
                pod(0, Some(5)),
                Some("has stopped being ready"),
            ),
        ] {
            let setback = PodRecord::of(&before).note(&after, Instant::now());
            assert_eq!(setback.as_deref(), expected, "{after:?}");
        }
    }

    #[test]
    fn only_restarts_that_go_on_are_a_crash_loop() {
        for (seconds, expected) in [
            (&[20, 50, 90, 150][..], true),
            (&[0, 10, 30, 70], false),
            (&[0, 300], false),
            (&[0, 300, 600], true),
            (&[0, 1800, 3600], true),
            (&[0, 3600, 7200], false),
        ] {
            let (start, mut record) = (Instant::now(), PodRecord::default());
            let found = (1..).zip(seconds).any(|(restarts, at)| {
                let (pod, now) = (pod(restarts, Some(0)), start + Duration::from_secs(*at));
                record.note(&pod, now);
                (record.crash_loop(&pod, Duration::from_mins(2), now)).is_some()
            });
            assert_eq!(found, expected, "{seconds:?}");
        }
    }

    #[test]
    fn the_restarts_of_several_containers_do_not_add_up() {
        let (start, mut record) = (Instant::now(), PodRecord::default());
        for (minutes, counts) in [(0, [1, 1, 1]), (3, [2, 1, 1]), (6, [2, 2, 1])] {
            let statuses = counts.map(|it| json!({"restartCount": it}));
            let pod = json!({"status": {"containerStatuses": statuses}});
            let pod = serde_json::from_value(pod).unwrap();
            let now = start + Duration::from_mins(minutes);
            assert!(record.note(&pod, now).is_some());
            assert!((record.crash_loop(&pod, Duration::from_mins(2), now)).is_none());
        }
    }
}
